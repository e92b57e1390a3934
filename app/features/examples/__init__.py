"""Simulated and real example data."""
