"""The rigid pose of a whole or broken scan on a template: ICP from many random starts.

Each round keeps the best poses of the previous one, and refines them on more points.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial.transform import Rotation

from morpho_core.landmarks.procrustes import SimilarityTransform
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.progress import SILENT, Progress
from morpho_core.surfaces.geometry.mesh_geometry import normalize_vectors

from .oriented_points import OrientedPoints
from .pose_search_kernels import refine_poses

_CELL_COUNT = 60_000
_GRID_MARGIN = 0.15
_MIN_DIRECTION_COSINE = 0.8
# For each round: the fraction of the starts retained, the point count and the robust scales.
_ROUNDS = (
    (1.0, 48, np.geomspace(0.6, 0.15, 8)),
    (0.12, 160, np.geomspace(0.2, 0.08, 10)),
    (0.012, 700, np.geomspace(0.1, 0.05, 14)),
)
_MIN_RETAINED_COUNT = 6
# Poses whose points differ by less than this fraction of the scan's radius are the same.
_MIN_POSE_DISTANCE = 0.25
_SCALE, _COST = 12, 16


@dataclass(frozen=True)
class PoseHypothesis:
    """A family of `start_count` starts, with a scale from scan to template in `scale_range`.

    With `is_inverted`, the scan's normals point inward. `cost_factor` above 1 penalises it.
    """

    scale_range: tuple[float, float]
    start_count: int
    is_reflected: bool = False
    is_inverted: bool = False
    cost_factor: float = 1.0


@dataclass(frozen=True)
class Pose:
    """`transform` maps the scan to the template. `cost` runs from 0, a perfect fit, to about 1."""

    transform: SimilarityTransform
    cost: float = 0.0
    is_inverted: bool = False
    cost_factor: float = 1.0

    @property
    def is_reflected(self) -> bool:
        return bool(np.linalg.det(self.transform.rotation) < 0)

    def transform_points(self, points: OrientedPoints) -> OrientedPoints:
        """Return the scan's `points` in the template's frame, with outward normals."""
        moved = points.apply_transform(self.transform)
        if self.is_inverted:
            moved.features[:, 3:] *= -1
        return moved


class PoseGrid:
    """For each of 26 directions and each cell, the nearest template point with such a normal."""

    def __init__(self, points: OrientedPoints) -> None:
        self.points = points
        origin = points.positions.min(axis=0) - _GRID_MARGIN
        extents = points.positions.max(axis=0) + _GRID_MARGIN - origin
        spacing = (extents.prod() / _CELL_COUNT) ** (1 / 3)
        shape = tuple(np.ceil(extents / spacing).astype(int))
        cells = ((points.positions - origin) / spacing).astype(int)
        self.frame = np.append(origin, spacing)
        self.indices: IntArray = np.zeros((27, *shape), np.int32)
        directions = normalize_vectors(np.array(list(product((-1.0, 0, 1), repeat=3))))
        for nearest, cosines in zip(self.indices, directions @ points.normals.T, strict=True):
            rows = np.flatnonzero(cosines >= min(_MIN_DIRECTION_COSINE, cosines.max()))
            rows = rows[np.argsort(cosines[rows])]
            occupants = np.full(shape, -1)
            occupants[*cells[rows].T] = rows
            sources = distance_transform_edt(
                occupants < 0, return_distances=False, return_indices=True
            )
            nearest[:] = occupants[*sources]


def compute_radius(positions: FloatArray) -> float:
    """Return the RMS distance of `positions` from their mean."""
    return float(np.sqrt(positions.var(axis=0).sum()))


def search_poses(
    grid: PoseGrid,
    points: OrientedPoints,
    hypotheses: Sequence[PoseHypothesis],
    seed: int = 0,
    progress: Progress = SILENT,
) -> list[Pose]:
    """Return distinct poses of a scan's uniform `points`, in order of penalised cost."""
    rng = np.random.default_rng(seed)
    center, radius = points.positions.mean(axis=0), compute_radius(points.positions)
    features = np.hstack([(points.positions - center) / radius, points.normals])
    candidates: list[Pose] = []
    for hypothesis in progress.track_items(hypotheses, "Finding the pose"):
        rows = _create_starts(grid, hypothesis, radius, rng)
        for fraction, point_count, robust_scales in _ROUNDS:
            retained_count = max(_MIN_RETAINED_COUNT, int(fraction * hypothesis.start_count))
            rows = rows[np.argsort(rows[:, _COST], kind="stable")[:retained_count]]
            subset = features[:point_count]
            refine_poses(
                subset, grid.points.features, grid.indices, grid.frame, robust_scales, rows
            )
        for row in rows:
            rotation, scale = row[:9].reshape(3, 3), float(row[_SCALE] / radius)
            transform = SimilarityTransform(rotation, scale, row[9:12] - scale * center @ rotation)
            factor = hypothesis.cost_factor
            candidates.append(Pose(transform, factor * row[_COST], hypothesis.is_inverted, factor))
    return select_distinct_poses(candidates, points)


def select_distinct_poses(poses: Sequence[Pose], points: OrientedPoints) -> list[Pose]:
    """Sort `poses` by cost, and drop each that puts `points` where a better one does."""
    distinct: list[tuple[Pose, FloatArray]] = []
    for pose in sorted(poses, key=lambda pose: pose.cost):
        moved = pose.transform(points.positions[:50])
        min_squared = (_MIN_POSE_DISTANCE * compute_radius(moved)) ** 2 * len(moved)
        if all(np.sum((moved - other) ** 2) > min_squared for _, other in distinct):
            distinct.append((pose, moved))
    return [pose for pose, _ in distinct]


def _create_starts(
    grid: PoseGrid, hypothesis: PoseHypothesis, radius: float, rng: np.random.Generator
) -> FloatArray:
    start_count, positions = hypothesis.start_count, grid.points.positions
    rotations = Rotation.random(start_count, rng=rng).as_matrix()
    if hypothesis.is_reflected:
        rotations[:, 0] *= -1
    bounds = radius * np.array(hypothesis.scale_range)
    scales = bounds[0] * (bounds[1] / bounds[0]) ** rng.beta(2, 2, start_count)
    # The larger a part is, the nearer its centroid lies to that of the whole.
    fractions = np.sqrt(np.clip(1 - (scales / compute_radius(positions)) ** 2, 0.02, 1))
    center = positions.mean(axis=0)
    translations = center + fractions[:, None] * (rng.choice(positions, start_count) - center)
    constants = np.tile([*bounds, -1.0 if hypothesis.is_inverted else 1.0, 0], (start_count, 1))
    return np.column_stack([rotations.reshape(-1, 9), translations, scales, constants])
