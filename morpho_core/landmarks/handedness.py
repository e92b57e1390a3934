"""Distinguishing a configuration from its mirror image."""

import numpy as np

from morpho_core.model.arrays import BoolArray, FloatArray

from .procrustes import center_points, compute_centroid_size, normalize_shapes

# Reflection must reduce the squared residual by this factor...
_MIN_RESIDUAL_RATIO = 3.0
# ...and by more than chance does for nearly flat configurations, at unit centroid size.
_MIN_GAIN = 0.05


def is_closer_when_reflected(points: FloatArray, target: FloatArray) -> BoolArray:
    """Return whether a reflection of `points` (..., landmarks, d) fits `target` any better."""
    return np.asarray(np.linalg.det(center_points(points).mT @ center_points(target)) < 0)


def detect_reflections(configurations: FloatArray, target: FloatArray) -> BoolArray:
    """Return whether each configuration (..., landmarks, d) clearly fits best when reflected."""
    # With the target centred, the others need not be.
    cross_covariance = np.swapaxes(configurations, -1, -2) @ normalize_shapes(target)
    is_reflected = np.array(np.linalg.det(cross_covariance) < 0)
    if is_reflected.any():
        singular_values = np.linalg.svd(cross_covariance, compute_uv=False)
        singular_values /= compute_centroid_size(configurations)[..., None]
        residual = np.maximum(2 - 2 * singular_values.sum(axis=-1), 0)
        gain = 4 * singular_values[..., -1]
        landmark_count, dimensions = target.shape
        # Few landmarks fit either way by chance, so they must gain more.
        min_gain = _MIN_GAIN * (dimensions + 1) / max(landmark_count - dimensions, 1)
        is_reflected &= (residual + gain > _MIN_RESIDUAL_RATIO * residual) & (gain > min_gain)
    return is_reflected


def find_reflected_minority(configurations: FloatArray) -> BoolArray:
    """Return a mask of the complete configurations that are mirror images of the majority."""
    opposite = detect_reflections(configurations, configurations[0])
    return ~opposite if 2 * opposite.sum() > len(opposite) else opposite
