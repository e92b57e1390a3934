"""Reconstructing the missing landmarks of a sample."""
