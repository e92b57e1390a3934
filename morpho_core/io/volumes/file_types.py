"""Recognising volume files by name and signature, without importing their libraries."""

from contextlib import suppress
from pathlib import Path

VOLUME_SUFFIXES = (".nrrd", ".nhdr", ".nii", ".nii.gz", ".mha", ".mhd")
IMAGE_SUFFIXES = (".tif", ".tiff", ".png", ".bmp")
DICOM_SUFFIXES = (".dcm", ".dicom", ".dic", ".ima")
_DICOM_PREAMBLE_BYTES = 128


def get_volume_suffix(path: Path) -> str:
    """Return the entry of `VOLUME_SUFFIXES` that `path` ends in, or ""."""
    return next((suffix for suffix in VOLUME_SUFFIXES if path.name.lower().endswith(suffix)), "")


def is_image_file(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def is_dicom_file(path: Path) -> bool:
    """Return whether `path` has a DICOM suffix or signature. Scanners often write no suffix."""
    if path.suffix.lower() in DICOM_SUFFIXES:
        return True
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_DICOM_PREAMBLE_BYTES + 4)[_DICOM_PREAMBLE_BYTES:] == b"DICM"
    return False
