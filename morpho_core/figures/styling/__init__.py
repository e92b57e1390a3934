"""Applying a figure style to a finished figure, and style files."""
