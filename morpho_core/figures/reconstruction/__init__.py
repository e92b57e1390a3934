"""Figures of reconstruction results."""
