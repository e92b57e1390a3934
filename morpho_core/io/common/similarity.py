"""Procrustes residuals between pairs of shapes, as evidence of how files should be read."""

from collections.abc import Sequence

import numpy as np

from morpho_core.model.arrays import FloatArray

MIN_SHARED_LANDMARKS = 3

_MAX_SAMPLED_PAIRS = 30


def compute_pair_residuals(pairs: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Superimpose each of `pairs` on its shared landmarks, with scaling and reflection.

    `pairs` has shape (2, pairs, landmarks, dimensions), with NaN where missing. Returns the
    residual sums of squares relative to the first shape's, and per degree of freedom. Pairs that
    share too few landmarks, or whose first shape is a point, are omitted.
    """
    is_shared = (np.abs(pairs) < 1e100).all(axis=(0, 3))
    is_usable = is_shared.sum(axis=1) >= MIN_SHARED_LANDMARKS
    mask = is_shared[is_usable, :, None]
    shared_counts = mask.sum(axis=1, keepdims=True)
    shapes = np.where(mask, pairs[:, is_usable], 0.0)
    shapes = np.where(mask, shapes - shapes.sum(axis=2, keepdims=True) / shared_counts, 0.0)
    target_squares, source_squares = np.maximum((shapes**2).sum(axis=(2, 3)), 1e-300)
    traces = np.linalg.svd(shapes[0].mT @ shapes[1], compute_uv=False).sum(axis=1)
    residuals = np.maximum(target_squares - traces * (traces / source_squares), 0.0)
    dimension_count = pairs.shape[3]
    parameter_count = dimension_count * (dimension_count + 1) // 2 + 1
    degrees_of_freedom = shared_counts.ravel() * dimension_count - parameter_count
    has_size = target_squares > 1e-300
    return (residuals / target_squares)[has_size], (residuals / degrees_of_freedom)[has_size]


def compute_median_residual(pairs: Sequence[tuple[FloatArray, FloatArray]]) -> float:
    """Return the median relative residual of the first `pairs` of shapes; NaN without any."""
    residuals = [
        residual
        for pair in pairs[:_MAX_SAMPLED_PAIRS]
        if pair[0].shape == pair[1].shape
        for residual in compute_pair_residuals(np.stack(pair)[:, None])[0]
    ]
    return float(np.median(residuals)) if residuals else float("nan")
