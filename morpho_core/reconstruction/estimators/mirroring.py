"""Mirroring the preserved side. A spline estimates landmarks with no preserved partner."""

import numpy as np

from morpho_core.landmarks.procrustes import count_spanned_dimensions, fit_similarity
from morpho_core.landmarks.symmetry import reflect_points
from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.errors import MorphoError

from .reference import AlignedReference
from .spline import estimate_by_spline


def find_mirrorable_landmarks(missing_mask: BoolArray, reference: AlignedReference) -> BoolArray:
    return missing_mask & ~missing_mask[reference.partner_indices]


def estimate_by_reflected_relabelling(
    points: FloatArray, missing_mask: BoolArray, reference: AlignedReference
) -> FloatArray:
    """Reflect, swap partners, and superimpose on the landmarks observed in both copies."""
    shared_mask = ~missing_mask & ~missing_mask[reference.partner_indices]
    _require_plane(points[..., shared_mask, :], reference, "on the midline or on both sides")
    mirror_image = reflect_points(points, np.eye(points.shape[-1])[0])[
        ..., reference.partner_indices, :
    ]
    to_specimen = fit_similarity(
        mirror_image[..., shared_mask, :], points[..., shared_mask, :], scale=False
    )
    return _fill_missing_landmarks(points, missing_mask, to_specimen(mirror_image), reference)


def estimate_by_midline_plane(
    points: FloatArray, missing_mask: BoolArray, reference: AlignedReference
) -> FloatArray:
    """Reflect in the plane that best fits the midline landmarks (Neeser et al. 2009)."""
    midline_points = points[~missing_mask & (reference.partner_indices == np.arange(len(points)))]
    _require_plane(midline_points, reference, "on the midline")
    centroid = midline_points.mean(axis=0)
    normal = np.linalg.svd(midline_points - centroid)[2][-1]
    mirror_image = reflect_points(points - centroid, normal)[reference.partner_indices] + centroid
    return _fill_missing_landmarks(points, missing_mask, mirror_image, reference)


def _require_plane(
    anchor_points: FloatArray, reference: AlignedReference, location_text: str
) -> None:
    if not reference.pairs:
        raise MorphoError(
            "Mirroring needs left and right landmarks, and these have no symmetry pairs. "
            "Set the pairs in the Landmarks table, or choose another method."
        )
    dimensions = anchor_points.shape[-1]
    if count_spanned_dimensions(anchor_points) < dimensions - 1:
        raise MorphoError(
            f"Mirroring needs {dimensions} well-spread landmarks that are preserved "
            f"{location_text}. Choose another method."
        )


def _fill_missing_landmarks(
    points: FloatArray,
    missing_mask: BoolArray,
    mirror_image: FloatArray,
    reference: AlignedReference,
) -> FloatArray:
    mirrored_mask = find_mirrorable_landmarks(missing_mask, reference)
    completed = np.where(mirrored_mask[:, None], mirror_image, points)
    if (remaining_mask := missing_mask & ~mirrored_mask).any():
        completed[..., remaining_mask, :] = estimate_by_spline(completed, remaining_mask, reference)
    return completed[..., missing_mask, :]
