"""Cropping and measuring tooth crowns, with the help of their collection."""
