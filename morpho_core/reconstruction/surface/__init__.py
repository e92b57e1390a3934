"""Completing a damaged surface."""
