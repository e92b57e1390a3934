"""The statistics of shape."""
