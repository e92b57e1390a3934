"""Photographs: their files, and the scales that convert pixels to lengths."""
