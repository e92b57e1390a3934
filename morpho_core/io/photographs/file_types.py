"""Recognising photographs by name, without importing their libraries."""

from pathlib import Path

# Starts each of a sample's notes about reading its photographs.
NOTE_PREFIX = "Photographs: "
JPEG_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif")
PHOTOGRAPH_SUFFIXES = (*JPEG_SUFFIXES, ".png", ".tif", ".tiff", ".bmp")


def is_photograph_file(path: Path) -> bool:
    return path.suffix.lower() in PHOTOGRAPH_SUFFIXES
