"""The poses in which a piece's fracture faces fit those of a target.

One crease of each determines a pose. Every such pose is scored on the creases around it, and the
best are refined on ever more creases, and last on the surfaces too.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.progress import SILENT, Progress
from morpho_core.numerics.farthest_points import sample_farthest_points

from ..transforms import (
    convert_twist,
    create_transform,
    measure_rotation_angle,
    measure_separation,
    transform_points,
)
from . import search_kernels as kernels
from .contact_surface import POINT_DENSITY, ContactSurface
from .creases import compute_agreement

_MAX_CELL_COUNT = 700_000
# Lengths are in length scales.
_MIN_CELL_SIZE = 0.6
_GRID_MARGIN = 3.0
_MIN_POSE_SEPARATION = 2.0
_ANCHOR_COUNT = 80
_MAX_POSE_COUNT = 250_000
# For each round: the poses retained, the creases around each anchor, and the tolerances.
_ROUNDS = (
    (_MAX_POSE_COUNT, 20, (0.9,)),
    (8000, 28, (1.0, 0.7, 0.5)),
    (2000, 90, (1.0, 0.8, 0.6, 0.5)),
    (400, 400, (1.2, 1.0, 0.8, 0.6, 0.5)),
)
_SURFACE_POSE_COUNT = 40
_SURFACE_POINT_COUNT = 4000
_SURFACE_TOLERANCES = (1.0, 0.8, 0.6, 0.5, 0.4, 0.3, 0.3, 0.25, 0.25, 0.25)
_ROUGH_TOLERANCES = (4.0, 4.0, 3.0, 3.0, 2.0, 2.0, 1.5, 1.5)
_ROUGH_START_COUNT = 16
_DAMPING = np.diag([4.0, 4.0, 4.0, 0.2, 0.2, 0.2])
_MAX_MATCH_COUNT = 6
# Nested shells touch widely, but along no crease: this limits the area for each unit of crease.
_MAX_CONTACT_WIDTH = 6.0


@dataclass(frozen=True)
class Match:
    """`transform` moves the piece. Its length and areas are in length scales.

    `crease_length` is that along which the intact surfaces continue across the join. The areas
    are those in contact, facing the target at a small distance, and inside the target.
    """

    transform: FloatArray
    crease_length: float
    contact_area: float
    near_area: float
    overlap_area: float

    @property
    def score(self) -> float:
        """The geometric mean of length and area, less for a loose fit or an overlap."""
        area = min(self.contact_area, _MAX_CONTACT_WIDTH * self.crease_length)
        extent = float(np.sqrt(self.crease_length * area))
        tightness = (self.contact_area + 4) / (self.near_area + 6)
        return extent * tightness**2 - 0.5 * self.overlap_area


@dataclass(frozen=True)
class SearchRange:
    """The largest rotation, in degrees, and displacement of the centroid from the present pose."""

    max_angle: float
    max_distance: float


class FractureTarget:
    """The placed pieces, with grids of their nearest free crease and nearest point."""

    def __init__(self, surface: ContactSurface) -> None:
        self.surface, self.length_scale = surface, surface.length_scale
        positions = surface.points[:, :3]
        origin = positions.min(axis=0) - _GRID_MARGIN * self.length_scale
        self.to_grid = create_transform(np.eye(3) / self.length_scale, origin, np.zeros(3))
        self.creases = _remove_joined_creases(self.convert_features(surface.creases))
        points = self.convert_features(surface.points)
        self.features = np.vstack([self.creases, points])
        extents = points[:, :3].max(axis=0) + _GRID_MARGIN
        self.spacing = max(_MIN_CELL_SIZE, float(extents.prod() / _MAX_CELL_COUNT) ** (1 / 3))
        self.grids = np.full((2, *np.ceil(extents / self.spacing).astype(int)), -1, np.int32)
        for grid, rows in zip(
            self.grids, np.split(np.arange(len(self.features)), [len(self.creases)]), strict=True
        ):
            if len(rows):
                cells, remainders = np.divmod(self.features[rows, :3] / self.spacing, 1)
                # Of several features in one cell, the most central is written last.
                order = np.argsort(-np.abs(remainders - 0.5).sum(axis=1))
                grid[*cells[order].astype(int).T] = rows[order]
                nearest = distance_transform_edt(
                    grid < 0, return_distances=False, return_indices=True
                )
                grid[:] = grid[*nearest]

    def convert_features(self, features: FloatArray) -> FloatArray:
        """Return (n, 9) points or creases in the grid's frame."""
        converted = np.pad(features, [(0, 0), (0, 9 - features.shape[1])])
        converted[:, :3] = transform_points(self.to_grid, features[:, :3])
        return converted


def find_matches(
    piece: ContactSurface,
    target: FractureTarget,
    search_range: SearchRange | None = None,
    progress: Progress = SILENT,
) -> list[Match]:
    """Return distinct poses of `piece` against `target`, best first. Its present pose is tried."""
    search = _Search(piece, target, search_range)
    poses = np.concatenate([search.refine_present_pose(), search.match_creases(progress)])
    progress.check_cancelled()
    matches = search.score_poses(poses)
    matches.sort(key=lambda match: -match.score)
    transforms = np.array([match.transform for match in matches]).reshape(-1, 4, 4)
    min_separation = _MIN_POSE_SEPARATION * piece.length_scale
    indices = _select_distinct(transforms, piece.probes, min_separation, _MAX_MATCH_COUNT)
    return [matches[index] for index in indices]


class _Search:
    """The search for one piece, in the frame of the target's grid."""

    def __init__(
        self, piece: ContactSurface, target: FractureTarget, search_range: SearchRange | None
    ) -> None:
        self._target, self._range = target, search_range
        self._is_open = not (piece.is_closed and target.surface.is_closed)
        self._creases = target.convert_features(piece.creases)
        points = target.convert_features(piece.sample_points(_SURFACE_POINT_COUNT))
        self._sources = np.vstack([self._creases, points])
        self._point_area = len(piece.points) / POINT_DENSITY / len(points)
        self._probes = transform_points(target.to_grid, piece.probes)
        self._center = points[:, :3].mean(axis=0)

    def refine_present_pose(self) -> FloatArray:
        """Refine the present pose, and with a range also poses around it. This needs no creases."""
        twists = np.zeros((_ROUGH_START_COUNT if self._range else 1, 6))
        if self._range:
            distance = self._range.max_distance / self._target.length_scale
            deviations = np.repeat([np.radians(self._range.max_angle), distance], 3) / 5
            twists[1:] = np.random.default_rng(0).normal(0, deviations, twists[1:].shape)
        poses = convert_twist(twists, self._center)
        return np.concatenate([poses[:1], self._refine_on_surface(poses, _ROUGH_TOLERANCES)[0]])

    def match_creases(self, progress: Progress) -> FloatArray:
        if not (len(self._creases) and len(self._target.creases)):
            return np.empty((0, 4, 4))
        anchors = self._creases[sample_farthest_points(self._creases[:, :3], _ANCHOR_COUNT)]
        poses, anchor_indices = self._create_poses(anchors)
        neighbor_count = min(_ROUNDS[-1][1], len(self._creases))
        tree = KDTree(self._creases[:, :3])
        neighbors = tree.query(anchors[:, :3], np.arange(1, neighbor_count + 1))[1]
        for pose_count, crease_count, tolerances in _ROUNDS:
            progress.check_cancelled()
            poses, anchor_indices = poses[:pose_count], anchor_indices[:pose_count]
            subsets = np.array(neighbors[:, :crease_count], order="C")
            poses, scores = self._refine_poses(
                poses, anchors[anchor_indices, :3], subsets, anchor_indices, tolerances
            )
            order = np.argsort(-scores[:, kernels.CREASE], kind="stable")[: _ROUNDS[1][0]]
            poses, anchor_indices = poses[order], anchor_indices[order]
        indices = _select_distinct(poses, self._probes, _MIN_POSE_SEPARATION, _SURFACE_POSE_COUNT)
        return poses[indices]

    def score_poses(self, poses: FloatArray) -> list[Match]:
        poses, scores = self._refine_on_surface(poses, _SURFACE_TOLERANCES)
        scores[:, kernels.CONTACT :] *= self._point_area
        if self._is_open:
            # Open scans may have no fracture faces, and touch along their edges alone.
            scores[:, [kernels.CONTACT, kernels.NEAR]] += scores[:, [kernels.CREASE]]
        valid_mask = self._is_in_range(poses)
        to_grid = self._target.to_grid
        transforms = np.linalg.inv(to_grid) @ poses[valid_mask] @ to_grid
        rows = zip(transforms, scores[valid_mask].tolist(), strict=True)
        return [Match(transform, *row) for transform, row in rows]

    def _create_poses(self, anchors: FloatArray) -> tuple[FloatArray, IntArray]:
        """Pair each anchor with each of the target's creases, in the four ways that fit."""
        sources, targets = _list_both_signs(anchors), _list_both_signs(self._target.creases)
        source_frames = _compute_frames(sources[:, 3:6], sources[:, 6:])
        target_frames = _compute_frames(targets[:, 6:], targets[:, 3:6])
        valid_mask = np.ones((len(sources), len(targets)), bool)
        if self._range:
            traces = source_frames.reshape(-1, 9) @ target_frames.reshape(-1, 9).T
            valid_mask &= traces > 1 + 2 * np.cos(np.radians(self._range.max_angle + 15))
        pairs = np.argwhere(valid_mask)
        if len(pairs) > _MAX_POSE_COUNT:
            pairs = np.random.default_rng(0).choice(pairs, _MAX_POSE_COUNT, replace=False)
        rows, columns = pairs.T
        rotations = target_frames[columns].mT @ source_frames[rows]
        poses = create_transform(rotations, sources[rows, :3], targets[columns, :3])
        near_mask = self._is_in_range(poses, tolerance=2)
        return poses[near_mask], rows[near_mask] % len(anchors)

    def _is_in_range(self, poses: FloatArray, tolerance: float = 1) -> BoolArray:
        if self._range is None:
            return np.ones(len(poses), bool)
        distances = measure_separation(poses, np.eye(4), self._center[None])
        max_distance = tolerance * self._range.max_distance / self._target.length_scale
        max_angle = tolerance * self._range.max_angle
        return (distances <= max_distance) & (measure_rotation_angle(poses) <= max_angle)

    def _refine_on_surface(
        self, poses: FloatArray, tolerances: tuple[float, ...]
    ) -> tuple[FloatArray, FloatArray]:
        subsets = np.arange(len(self._sources))[None]
        pivots = np.tile(self._center, (len(poses), 1))
        return self._refine_poses(poses, pivots, subsets, np.zeros(len(poses), np.intp), tolerances)

    def _refine_poses(
        self,
        poses: FloatArray,
        pivots: FloatArray,
        subsets: IntArray,
        subset_indices: IntArray,
        tolerances: tuple[float, ...],
    ) -> tuple[FloatArray, FloatArray]:
        """Take a step for each of `tolerances` but the last, at which the poses are scored."""
        target, scores = self._target, np.empty(0)
        for step, tolerance in enumerate(tolerances, 1):
            systems = np.zeros((len(poses) * (step < len(tolerances)), 6, 7))
            scores = np.zeros((len(poses), 4))
            centers = np.matvec(poses[:, :3, :3], pivots) + poses[:, :3, 3]
            kernels.accumulate_contacts(
                self._sources,
                len(self._creases),
                subsets,
                subset_indices,
                poses,
                centers,
                target.features,
                target.grids,
                target.spacing,
                target.surface.max_depth / target.length_scale,
                tolerance,
                systems,
                scores,
            )
            if len(systems):
                twists = np.linalg.solve(systems[..., :6] + _DAMPING, systems[..., 6:])[..., 0]
                poses = convert_twist(twists, centers) @ poses
        return poses, scores


def _list_both_signs(creases: FloatArray) -> FloatArray:
    """Either side of a crease may be the fracture."""
    return np.vstack([creases, creases * np.repeat([1, 1, -1], 3)])


def _compute_frames(first: FloatArray, second: FloatArray) -> FloatArray:
    return np.stack([first, second, np.cross(first, second)], axis=1)


def _remove_joined_creases(creases: FloatArray) -> FloatArray:
    first, second = KDTree(creases[:, :3]).query_pairs(1.0, output_type="ndarray").T
    joined_mask = compute_agreement(creases[first], creases[second]) > 0.85
    return np.delete(creases, np.append(first[joined_mask], second[joined_mask]), axis=0)


def _select_distinct(
    poses: FloatArray, probes: FloatArray, min_separation: float, max_count: int
) -> list[int]:
    """Return the indices of the first poses that are `min_separation` from all earlier ones."""
    indices: list[int] = []
    remaining = np.arange(len(poses))
    while len(remaining) and len(indices) < max_count:
        indices.append(int(remaining[0]))
        separations = measure_separation(poses[remaining], poses[remaining[0]], probes)
        remaining = remaining[separations > min_separation]
    return indices
