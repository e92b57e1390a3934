"""Simulated volumes with known geometry, and the real DICOM series."""

import tarfile

import numpy as np
from scipy.special import ndtr

from tests.shared_data import get_data_path


def compute_radii(shape, center):
    """Return each voxel's distance from `center`, which is a slice, row and column."""
    return np.sqrt(
        sum((axis - c) ** 2 for axis, c in zip(np.indices(shape, sparse=True), center, strict=True))
    )


def render_solid(distances, noise=0.0):
    """Return 16-bit values of 1,100 inside and 100 outside a blurred signed distance field."""
    values = 100 + 1000 * ndtr(-distances / 0.7)
    return np.round(values + np.random.default_rng(0).normal(0, noise, values.shape)).astype(
        np.uint16
    )


def extract_tilted_series(directory):
    with tarfile.open(get_data_path("ct/phantom_dicom/tilted_series.tar.xz")) as archive:
        archive.extractall(directory, filter="data")
    return directory
