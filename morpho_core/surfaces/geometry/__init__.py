"""Geometric queries and operators on one mesh."""
