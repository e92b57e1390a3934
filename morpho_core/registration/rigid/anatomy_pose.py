"""Matching two specimens by the landmarks that both have."""

import numpy as np

from morpho_core.landmarks.procrustes import (
    SimilarityTransform,
    count_spanned_dimensions,
    fit_similarity,
)
from morpho_core.model.arrays import FloatArray
from morpho_core.model.orientation import Anatomy
from morpho_core.model.sample import Sample

# A reflection needs this many landmarks, and at most this fraction of the squared residuals.
_MIN_REFLECTED_COUNT, _MAX_RESIDUAL_RATIO = 5, 0.5
_NEGLIGIBLE_RESIDUAL = 1e-6


def get_anatomy(sample: Sample, specimen_index: int) -> Anatomy:
    coordinates, mesh = sample.coordinates[specimen_index], sample.meshes[specimen_index]
    return Anatomy(coordinates, sample.scheme.names, mesh if mesh and len(mesh.faces) else None)


def match_landmarks(source: Anatomy, target: Anatomy) -> tuple[FloatArray, FloatArray]:
    """Return the positions of the landmarks that both have.

    They are matched by name or, if the names differ but the counts are equal, by order.
    """
    source_points, target_points = source.landmarks, target.landmarks
    target_indices = {name: index for index, name in enumerate(target.landmark_names)}
    pairs = [
        (index, target_indices[name])
        for index, name in enumerate(source.landmark_names)
        if name in target_indices
    ]
    if len(pairs) == len(source_points) or len(source_points) != len(target_points):
        source_indices, matched_indices = np.array(pairs, np.intp).reshape(-1, 2).T
        source_points, target_points = source_points[source_indices], target_points[matched_indices]
    present_mask = ~np.isnan(source_points[:, 0] + target_points[:, 0])
    return source_points[present_mask], target_points[present_mask]


def fit_landmark_pose(
    source: Anatomy, target: Anatomy, min_count: int = 3, scale: bool = True
) -> SimilarityTransform | None:
    """Return the fit of `source` to `target`, reflected if it is clearly the other side.

    Returns `None` if they share fewer than `min_count` landmarks, or only collinear ones.
    """
    source_points, target_points = match_landmarks(source, target)
    if len(source_points) < min_count:
        return None
    if min(map(count_spanned_dimensions, (source_points, target_points))) < 2:
        return None
    fits = [
        fit_similarity(source_points, target_points, allow_reflection=allow_reflection)
        for allow_reflection in (False, True)
    ]
    proper, best = (np.sum((fit(source_points) - target_points) ** 2) for fit in fits)
    is_reflected = len(source_points) >= _MIN_REFLECTED_COUNT and bool(
        best + _NEGLIGIBLE_RESIDUAL * target_points.var(axis=0).sum() < _MAX_RESIDUAL_RATIO * proper
    )
    return fit_similarity(source_points, target_points, scale=scale, allow_reflection=is_reflected)
