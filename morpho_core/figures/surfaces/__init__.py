"""Figures of dental topography."""
