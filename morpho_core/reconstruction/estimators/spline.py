"""Thin plate spline substitution (Neeser et al. 2009)."""

import numpy as np

from morpho_core.landmarks.spline import require_spline_knots
from morpho_core.model.arrays import BoolArray, FloatArray

from .damage_patterns import split_landmark_indices, take_landmarks
from .reference import AlignedReference


def estimate_by_spline(
    points: FloatArray, missing_mask: BoolArray, reference: AlignedReference
) -> FloatArray:
    """Warp the mean form exactly onto the observed landmarks, and return its missing ones.

    For a stack of `points`, `missing_mask` may have a row for each, with equally many missing.
    """
    observed_indices, missing_indices = split_landmark_indices(missing_mask)
    require_spline_knots(reference.mean_form[observed_indices])
    system, (landmark_count, dimensions) = reference.spline_system, points.shape[-2:]
    affine_indices = np.tile(np.arange(landmark_count, len(system)), (len(observed_indices), 1))
    knot_indices = np.hstack([observed_indices, affine_indices])[:, :, None]
    # Each missing landmark is a weighted sum of the observed ones.
    weights = np.linalg.solve(
        system[knot_indices, knot_indices.mT], system[knot_indices, missing_indices[:, None]]
    )[:, : observed_indices.shape[1]]
    observed = take_landmarks(points.reshape(-1, landmark_count, dimensions), observed_indices)
    center = observed[:, :1]
    estimates: FloatArray = center + weights.mT @ (observed - center)
    return estimates.reshape(*points.shape[:-2], -1, dimensions)
