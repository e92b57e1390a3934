"""Aligning a collection of surfaces, and the distances between them."""
