"""Indexing a stack of specimens that each lack the same number of landmarks."""

import numpy as np

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray


def split_landmark_indices(missing_mask: BoolArray) -> tuple[IntArray, IntArray]:
    """Return the observed and the missing indices, as (patterns, landmarks) arrays.

    `missing_mask` is one pattern (landmarks,), or a stack with equally many missing in each.
    """
    masks = np.atleast_2d(missing_mask)
    order = masks.argsort(axis=1, kind="stable")
    observed_count = masks.shape[1] - np.count_nonzero(masks[0])
    return order[:, :observed_count], order[:, observed_count:]


def take_landmarks(points: FloatArray, indices: IntArray) -> FloatArray:
    """Return each specimen's landmarks at its row of `indices`, or at the only row."""
    return points[np.arange(len(points))[:, None], indices]
