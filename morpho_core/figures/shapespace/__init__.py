"""Figures of comparison results."""
