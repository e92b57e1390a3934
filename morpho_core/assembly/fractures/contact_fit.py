"""Closing the joins of several rigid bodies at once, by robust iterated closest points."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.progress import SILENT, Progress
from morpho_core.surfaces.geometry.mesh_geometry import normalize_vectors

from ..transforms import compute_expected_error, convert_twist, transform_features
from .contact_surface import POINT_DENSITY, ContactSurface
from .creases import compute_agreement

_MAX_ITERATION_COUNT = 14
_MAX_POINTS_PER_JOIN = 1200
_MIN_AGREEMENT = 0.7
_MIN_MATCH_COUNT = 8
# Lengths are in length scales.
_SELECTION_DISTANCE = 1.5
_MAX_MATCH_DISTANCE = 1.0
_MIN_NOISE = 0.004
_CONVERGED_STEP = 0.003
# Residuals within a square of this side count as one observation.
_CORRELATION_LENGTH = 4.0
_OUTLIER_RATIO = 3.0
# Wear opens a groove along a join, so the distance across it counts less than a step.
_GROOVE_WEIGHT = 0.1
_DAMPING = np.repeat([1.0, 0.01], 3)


@dataclass(frozen=True)
class ContactFit:
    """For each body: its motion, and that pose's expected error, relative to the fixed bodies."""

    transforms: FloatArray
    expected_errors: FloatArray


@dataclass(frozen=True)
class _Join:
    """The points or creases of the body `source` that lie near the body `target`.

    `weight` is the number of independent observations that each stands for.
    """

    source: int
    target: int
    features: FloatArray
    weight: float


def fit_contacts(
    bodies: Sequence[ContactSurface], free_mask: BoolArray, progress: Progress = SILENT
) -> ContactFit:
    """Move the `bodies` in `free_mask`, which must already be nearly in contact."""
    length_scale, centers = bodies[0].length_scale, np.array([body.center for body in bodies])
    joins = [
        join
        for source, target in permutations(range(len(bodies)), 2)
        if free_mask[source] or free_mask[target]
        for join in _select_joins(bodies, source, target)
    ]
    transforms = np.tile(np.eye(4), (len(bodies), 1, 1))
    radius = max(np.sqrt(body.probes.var(axis=0).sum()) for body in bodies)
    free = np.flatnonzero(np.repeat(free_mask, 6))
    prior = np.diag(np.tile(_DAMPING / np.repeat([1, length_scale**2], 3), int(free_mask.sum())))
    for _ in range(_MAX_ITERATION_COUNT):
        progress.check_cancelled()
        system = np.zeros((6 * len(bodies), 6 * len(bodies) + 1))
        for join in joins:
            _add_equations(system, join, bodies[join.target], transforms, centers)
        covariance = np.linalg.inv(system[np.ix_(free, free)] + prior)
        twists = (covariance @ system[free, -1]).reshape(-1, 6)
        transforms[free_mask] = convert_twist(twists, centers[free_mask]) @ transforms[free_mask]
        if (np.abs(twists) * np.repeat([radius, 1], 3)).max() < _CONVERGED_STEP * length_scale:
            break
    errors = np.zeros(len(bodies))
    for position, index in enumerate(np.flatnonzero(free_mask).tolist()):
        block = slice(6 * position, 6 * position + 6)
        offsets = bodies[index].probes - centers[index]
        errors[index] = compute_expected_error(covariance[block, block], offsets)
    return ContactFit(transforms, errors)


def _select_joins(bodies: Sequence[ContactSurface], source: int, target: int) -> list[_Join]:
    first, second = bodies[source], bodies[target]
    max_distance = _SELECTION_DISTANCE * first.length_scale
    low, high = second.point_tree.mins - max_distance, second.point_tree.maxes + max_distance
    joins = []
    # Both bodies of a join seek matches, so each observation is made twice.
    for features, weight in (
        (first.points, 1 / (2 * POINT_DENSITY * _CORRELATION_LENGTH**2)),
        (first.fine_creases, len(first.creases) / (3 * _CORRELATION_LENGTH)),
    ):
        if features is first.fine_creases:
            weight /= max(len(features), 1)
        features = features[((features[:, :3] > low) & (features[:, :3] < high)).all(axis=1)]
        rows = _match_features(features, second, max_distance)[0]
        if len(rows) >= _MIN_MATCH_COUNT:
            step = 1 + len(rows) // _MAX_POINTS_PER_JOIN
            joins.append(_Join(source, target, features[rows[::step]], weight * step))
    return joins


def _match_features(
    features: FloatArray, target: ContactSurface, max_distance: float
) -> tuple[IntArray, FloatArray]:
    """Return the rows of `features` that face the nearest of their kind, and those nearest."""
    is_crease = features.shape[1] == 9
    tree = target.crease_tree if is_crease else target.point_tree
    distances, indices = tree.query(features[:, :3], distance_upper_bound=max_distance)
    rows = np.flatnonzero(np.isfinite(distances))
    matches = (target.fine_creases if is_crease else target.points)[indices[rows]]
    facing_mask = compute_agreement(features[rows], matches) > _MIN_AGREEMENT
    return rows[facing_mask], matches[facing_mask]


def _add_equations(
    system: FloatArray,
    join: _Join,
    target: ContactSurface,
    transforms: FloatArray,
    centers: FloatArray,
) -> None:
    """Add the normal equations of one join to `system`, whose last column is the gradient."""
    to_target = np.linalg.inv(transforms[join.target]) @ transforms[join.source]
    sources = transform_features(to_target, join.features)
    rows, matches = _match_features(sources, target, _MAX_MATCH_DISTANCE * target.length_scale)
    if len(rows) < _MIN_MATCH_COUNT:
        return
    sources = transform_features(transforms[join.target], sources[rows])
    matches = transform_features(transforms[join.target], matches)
    if sources.shape[1] == 6:
        directions = [(matches[:, 3:] - sources[:, 3:], 1.0)]
    else:
        signs = np.sign(np.vecdot(sources[:, 3:6], matches[:, 6:]))[:, None]
        directions = [
            (matches[:, 3:6] + sources[:, 3:6], 1.0),
            (matches[:, 3:6] - signs * matches[:, 6:], _GROOVE_WEIGHT),
        ]
    positions, offsets = sources[:, :3], matches[:, :3] - sources[:, :3]
    arms = positions - centers[[join.source, join.target], None]
    columns = (6 * np.array([[join.source], [join.target]]) + np.arange(6)).ravel()
    for vectors, factor in directions:
        normals = normalize_vectors(vectors)
        residuals = np.vecdot(offsets, normals)
        noise = max(1.48 * float(np.median(np.abs(residuals))), _MIN_NOISE * target.length_scale)
        weights = 1 / (1 + (residuals / (_OUTLIER_RATIO * noise)) ** 2) ** 2
        moments = np.cross(arms, normals)
        design = np.hstack([moments[0], normals, -moments[1], -normals, residuals[:, None]])
        products = (design[:, :12].T * weights) @ design * (factor * join.weight / noise**2)
        system[np.ix_(columns, np.append(columns, -1))] += products
