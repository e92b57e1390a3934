"""Dental topography."""
