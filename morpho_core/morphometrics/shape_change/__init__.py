"""Differences of shape, as the data of pictures."""
