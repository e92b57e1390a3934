"""Figures of dimorphism results."""
