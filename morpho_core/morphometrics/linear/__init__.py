"""Linear models, and the analyses that are built on them."""
