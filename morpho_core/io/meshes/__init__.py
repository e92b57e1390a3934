"""One module for each mesh format."""
