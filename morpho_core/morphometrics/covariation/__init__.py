"""Two-block PLS, integration and modularity."""
