"""Deforming a surface to fit another."""
