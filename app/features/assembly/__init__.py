"""Arranging the fragments of one specimen in the 3D view."""
