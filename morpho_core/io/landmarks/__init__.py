"""One module for each landmark format."""
