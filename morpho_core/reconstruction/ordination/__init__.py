"""Principal components of a sample, with a fossil projected onto them."""
