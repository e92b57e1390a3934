"""Reconstructing a broken scan from a shape model of whole ones."""
