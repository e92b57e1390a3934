"""Placing bodies by where their surfaces lie on a shape model, or on one reference scan."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from morpho_core.execution.parallel import map_in_parallel
from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import Progress
from morpho_core.registration.nonrigid.deformation_fit import DeformationPrior, compute_residuals
from morpho_core.registration.nonrigid.open_surface import OpenSurface
from morpho_core.registration.nonrigid.oriented_points import FaceSamples, OrientedPoints
from morpho_core.registration.nonrigid.pose_search import (
    Pose,
    PoseHypothesis,
    search_poses,
    select_distinct_poses,
)
from morpho_core.registration.nonrigid.pose_selection import find_partial_poses, rank_poses
from morpho_core.shape_models.model import ShapeModel
from morpho_core.surfaces.geometry.mesh_geometry import compute_face_areas, find_twins

from ..placement import Placement
from ..transforms import convert_similarity, create_transform, transform_points
from .calibration import DEFAULT_ERROR_FACTOR, estimate_error_factor
from .joint_fit import fit_bodies, move_points

_TOTAL_POINT_COUNT = 40_000
_MIN_POINT_COUNT = 1500
_START_COUNT = 3000
_SCALE_TOLERANCE = 1.1
_MAX_SEARCH_COUNT = 5
_GOOD_COST = 0.35
# A pose is certain if every other costs this much more, and is no fit at all above the maximum.
_MIN_COST_RATIO = 1.2
_MAX_COST = 0.55
# Two bodies cannot both be right if this fraction of one lies on the other. A small piece in its
# true position has much of its surface near its neighbours.
_MAX_SHARED_FRACTION = 0.65
_SHARED_DISTANCE = 0.03
_NORMAL_LENGTH = 0.1
_MAX_CANDIDATE_COUNT = 4


@dataclass(frozen=True, eq=False)
class SampledBody:
    """Uniform `points`, of which the first `fair_count` have the density common to all bodies."""

    points: OrientedPoints
    fair_count: int


def sample_bodies(meshes: Sequence[Mesh]) -> list[SampledBody]:
    areas = np.array([compute_face_areas(mesh).sum() for mesh in meshes])
    bodies = []
    for mesh, fraction in zip(meshes, areas / areas.sum(), strict=True):
        fair_count = max(int(_TOTAL_POINT_COUNT * fraction), 200)
        surface = OpenSurface(mesh, find_twins(mesh))
        samples = FaceSamples.from_surface(surface, max(fair_count, _MIN_POINT_COUNT))
        bodies.append(SampledBody(samples.evaluate_points(mesh.vertices), fair_count))
    return bodies


def place_on_model(
    meshes: Sequence[Mesh], model: ShapeModel, progress: Progress
) -> list[Placement]:
    """Return the placement of each of `meshes` but the first, which stays."""
    bodies, prior, expected_scale = (
        sample_bodies(meshes),
        model.create_prior(),
        model.expected_scale,
    )
    first_poses = _repeat_search(
        lambda seed: find_partial_poses(
            prior, bodies[0].points, expected_scale, seed, progress.create_subrange(0, 0.2)
        ),
        bodies[0].points,
    )
    # The first body fixes the size. If it leaves the side open, the others decide that.
    alternatives = []
    for is_reflected in {pose.is_reflected for pose in first_poses}:
        same_side = [pose for pose in first_poses if pose.is_reflected == is_reflected]
        scale = float(same_side[0].transform.scale)
        hypothesis = PoseHypothesis(
            (scale / _SCALE_TOLERANCE, scale * _SCALE_TOLERANCE),
            _START_COUNT,
            is_reflected,
            same_side[0].is_inverted,
        )
        others = find_body_poses(prior, bodies[1:], hypothesis, progress.create_subrange(0.2, 0.5))
        alternatives.append([same_side, *others])
    weights = [body.fair_count for body in bodies]
    poses = min(alternatives, key=lambda lists: np.dot(weights, [row[0].cost for row in lists]))
    return resolve_poses(prior, bodies, poses, progress.create_subrange(0.5, 1), model)


def find_body_poses(
    prior: DeformationPrior,
    bodies: Sequence[SampledBody],
    hypothesis: PoseHypothesis,
    progress: Progress,
) -> list[list[Pose]]:
    """Return each body's poses on the template, best first."""

    def search_body(points: OrientedPoints, seed: int) -> list[Pose]:
        progress.check_cancelled()
        poses = search_poses(prior.template.pose_grid, points, [hypothesis], seed)
        return rank_poses(prior, points, poses)

    return map_in_parallel(
        lambda body: _repeat_search(partial(search_body, body.points), body.points),
        bodies,
        progress,
        "Finding each piece's position",
    )


def _repeat_search(search: Callable[[int], list[Pose]], points: OrientedPoints) -> list[Pose]:
    """Pool the poses that `search` finds from new seeds, until one fits well."""
    poses: list[Pose] = []
    for seed in range(_MAX_SEARCH_COUNT):
        poses = select_distinct_poses([*poses, *search(seed)], points)
        if poses[0].cost < _GOOD_COST:
            break
    return poses


def resolve_poses(
    prior: DeformationPrior,
    bodies: Sequence[SampledBody],
    poses: Sequence[Sequence[Pose]],
    progress: Progress,
    model: ShapeModel | None = None,
    first_mask: BoolArray | None = None,
) -> list[Placement]:
    """Fit the bodies whose pose is certain, and return the others' candidates.

    The references of `model` calibrate the errors. `first_mask` selects the points of the first
    body that the template can match.
    """
    candidates, certain = _select_poses(bodies, poses)
    if not candidates[0]:
        reason = "The placed pieces do not fit the reference."
        return [Placement(None, reason=reason)] * (len(bodies) - 1)
    reason = "It fits the reference in several positions."
    if 0 not in certain:
        certain, reason = [0], "The placed pieces fit the reference in several positions."
    certain.sort()
    weights = [bodies[index].fair_count for index in certain]
    scale = np.average([candidates[index][0].transform.scale for index in certain], weights=weights)
    transforms = [
        np.array([_rescale_pose(pose, body, scale) for pose in row]).reshape(-1, 4, 4)
        for body, row in zip(bodies, candidates, strict=True)
    ]
    to_world = np.linalg.inv(transforms[0][0])
    placements = [
        Placement(
            None,
            reason=reason if row else "It fits no free part of the reference.",
            candidates=to_world @ matrices,
            supports=np.array([row[0].cost / pose.cost for pose in row]),
        )
        for row, matrices in zip(candidates, transforms, strict=True)
    ]
    if len(certain) > 1:
        points = [_orient_points(bodies[index], candidates[index][0]) for index in certain]
        if first_mask is not None:
            points[0] = points[0][first_mask[: len(points[0])]]
        initial = np.array([transforms[index][0] for index in certain])
        fitted, errors = fit_bodies(prior, points, initial, progress.create_subrange(0, 0.2))
        factor = DEFAULT_ERROR_FACTOR
        if model:
            posed = list(
                map(transform_points, fitted, (body.positions for body in points), strict=True)
            )
            factor = estimate_error_factor(model, posed, progress.create_subrange(0.2, 1))
        for index, transform, error in zip(certain, fitted, errors, strict=True):
            placements[index] = Placement(to_world @ transform, float(factor * error / scale))
    return placements[1:]


def find_shared_points(points: OrientedPoints, other: OrientedPoints) -> BoolArray:
    """Return which `points` lie on the surface of `other`, in the template's unit."""
    matches = other[other.find_nearest(points, _NORMAL_LENGTH)]
    mask: BoolArray = np.vecdot(points.normals, matches.normals) > 0.8
    mask &= np.linalg.norm(matches.positions - points.positions, axis=1) < 2 * _SHARED_DISTANCE
    mask &= compute_residuals(points, matches) < _SHARED_DISTANCE
    return mask


def _select_poses(
    bodies: Sequence[SampledBody], poses: Sequence[Sequence[Pose]]
) -> tuple[list[list[Pose]], list[int]]:
    """Return each body's plausible poses, and the bodies that have just one.

    Each certain body, largest first, excludes the others' poses that would share its surface.
    """
    remaining = [[pose for pose in row if pose.cost < _MAX_COST] for row in poses]
    certain: list[int] = []

    def list_plausible(row: Sequence[Pose]) -> list[Pose]:
        plausible = [pose for pose in row if pose.cost < _MIN_COST_RATIO * row[0].cost]
        return plausible[:_MAX_CANDIDATE_COUNT]

    def is_free(body: SampledBody, pose: Pose, occupied: OrientedPoints) -> bool:
        shared_mask = find_shared_points(pose.transform_points(body.points[:300]), occupied)
        return bool(shared_mask.mean() < _MAX_SHARED_FRACTION)

    while unique := [
        index
        for index, row in enumerate(remaining)
        if index not in certain and len(list_plausible(row)) == 1
    ]:
        chosen = max(unique, key=lambda index: (index == 0, bodies[index].fair_count))
        certain.append(chosen)
        occupied = remaining[chosen][0].transform_points(bodies[chosen].points)
        for index, body in enumerate(bodies):
            if index not in certain:
                remaining[index] = [
                    pose for pose in remaining[index] if is_free(body, pose, occupied)
                ]
    return list(map(list_plausible, remaining)), certain


def _rescale_pose(pose: Pose, body: SampledBody, scale: float) -> FloatArray:
    """Return the matrix of `pose` at `scale`, with the body's centroid where it was."""
    center = body.points.positions.mean(axis=0)
    target = transform_points(convert_similarity(pose.transform), center[None])[0]
    return create_transform(scale * pose.transform.rotation.T, center, target)


def _orient_points(body: SampledBody, pose: Pose) -> OrientedPoints:
    points = move_points(np.eye(4), body.points[: body.fair_count])
    points.features[:, 3:] *= -1 if pose.is_inverted else 1
    return points
