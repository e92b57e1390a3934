"""Diffusion maps of a collection."""
