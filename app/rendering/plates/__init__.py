"""Resolving, drawing, captioning and exporting plates."""
