"""Gaps and interpenetration between pieces, measured quickly enough to follow a drag."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.table import format_length

from .fractures.contact_surface import ContactSurface
from .fractures.creases import compute_agreement
from .transforms import transform_features, transform_points

_MAX_POINT_COUNT = 2500
# Lengths are in length scales.
_MAX_GAP = 4.0
_TOLERANCE = 0.25
_MIN_AGREEMENT = 0.7
_MIN_FACING_COUNT = 5


@dataclass(frozen=True)
class Gaps:
    """`segments` (n, 2, 3) run from a piece to the surfaces that it faces or lies inside.

    Their `distances` are negative inside. Those smaller than `tolerance` count as contact.
    """

    segments: FloatArray
    distances: FloatArray
    tolerance: float

    @property
    def median_gap(self) -> float | None:
        """The median width of the joins where they do not overlap, or None if there are none."""
        widths = self.distances[self.distances > -self.tolerance]
        return max(float(np.median(widths)), 0.0) if len(widths) >= _MIN_FACING_COUNT else None

    @property
    def max_depth(self) -> float:
        """The depth of the overlap, less the two deepest points, or 0 if within the tolerance."""
        depth = -float(np.sort(self.distances)[2]) if len(self.distances) > 2 else 0.0
        return depth if depth > self.tolerance else 0.0

    def describe_contact(self, unit: str) -> str:
        gap, depth = self.median_gap, self.max_depth
        overlap = f"Overlap up to {format_length(depth, unit)}." if depth else "No overlap."
        if gap is None:
            return overlap if depth else "It touches no other piece."
        return f"Median gap {format_length(gap, unit)}. {overlap}"


def measure_gaps(
    surfaces: Sequence[ContactSurface],
    transforms: FloatArray,
    moving: Sequence[int],
    others: Sequence[int],
) -> Gaps:
    """Measure from the pieces at `moving` to those at `others`, each posed by its transform."""
    segments, distances = [np.empty((0, 2, 3))], [np.empty(0)]
    for index in moving:
        surface = surfaces[index]
        point_sets = [surface.points[: _MAX_POINT_COUNT // len(moving)]]
        if not surface.is_closed:
            point_sets.append(surface.creases[:: 1 + len(surface.creases) // _MAX_POINT_COUNT])
        for features in point_sets:
            posed = transform_features(transforms[index], features)
            ends, signed = np.zeros((len(posed), 3)), np.full(len(posed), np.inf)
            for other in others:
                local = transform_features(np.linalg.inv(transforms[other]), posed)
                local_ends, local_distances = _measure_distances(local, surfaces[other])
                nearer_mask = local_distances < signed
                signed[nearer_mask] = local_distances[nearer_mask]
                ends[nearer_mask] = transform_points(transforms[other], local_ends[nearer_mask])
            segments.append(np.stack([posed[:, :3], ends], axis=1)[np.isfinite(signed)])
            distances.append(signed[np.isfinite(signed)])
    tolerance = _TOLERANCE * surfaces[0].length_scale
    return Gaps(np.concatenate(segments), np.concatenate(distances), tolerance)


def _measure_distances(
    features: FloatArray, other: ContactSurface
) -> tuple[FloatArray, FloatArray]:
    """Return the opposite points and signed distances: infinite unless facing or inside `other`."""
    is_crease, max_gap = features.shape[1] == 9, _MAX_GAP * other.length_scale
    tree, targets = other.point_tree, other.points
    ends, distances = features[:, :3].copy(), np.full(len(features), np.inf)
    near_mask = ((ends > tree.mins - max_gap) & (ends < tree.maxes + max_gap)).all(axis=1)
    if is_crease:
        tree, targets = other.crease_tree, other.fine_creases
    if not near_mask.any() or not len(targets):
        return ends, distances
    features = features[near_mask]
    lengths, indices = tree.query(features[:, :3], eps=0.1)
    matches = targets[indices]
    axes = matches[:, 3:].reshape(len(matches), -1, 3)
    heights = np.matvec(axes, features[:, :3] - matches[:, :3])
    signed = np.linalg.norm(heights, axis=1) if is_crease else heights[:, 0]
    # Beyond an edge, the nearest point's normal says nothing about the side.
    valid_mask = np.abs(signed) > 0.8 * lengths - other.length_scale / 2
    is_facing = (compute_agreement(features, matches) > _MIN_AGREEMENT) & (lengths < max_gap)
    # Within the sample spacing, a point may seem inside one face while it lies on the next.
    is_inside = -signed > np.maximum(0.8 * lengths, 0.7 * other.length_scale)
    valid_mask &= (is_facing | is_inside) & (-signed < other.max_depth)
    ends[near_mask] -= np.vecmat(heights, axes)
    distances[near_mask] = np.where(valid_mask, signed, np.inf)
    return ends, distances
