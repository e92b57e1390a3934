"""Phylogenetic comparative analyses, under Brownian motion."""
