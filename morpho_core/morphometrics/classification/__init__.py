"""Canonical variates, between-group PCA, and the classification of fossils."""
