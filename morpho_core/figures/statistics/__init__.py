"""Figures of the statistics of shape."""
