"""Plates of lettered panels, and animations of a 3D view."""
