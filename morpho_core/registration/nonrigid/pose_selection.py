"""Choosing among rigid poses by how well the template can be deformed to each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from morpho_core.landmarks.procrustes import SimilarityTransform, fit_similarity
from morpho_core.model.progress import SILENT, Progress

from .deformation_fit import DeformationPrior, FitStep, compute_residuals, fit_deformation
from .oriented_points import OrientedPoints
from .pose_search import Pose, PoseHypothesis, compute_radius, search_poses, select_distinct_poses
from .template import Template

_STEPS = (FitStep(12, 0.15, 500),) * 3 + (FitStep(30, 0.1, 700),) * 3
_MATCHED_POINT_COUNT = 8000
_SCORED_POINT_COUNT = 1500
_NORMAL_LENGTH = 0.1
# The residual at which a point's cost is a half, as a fraction of the scan's radius.
_COST_SCALE = 0.03
_MAX_CANDIDATE_COUNT = 6
_MAX_RIGID_COST_RATIO = 1.35
# A scan's radius as a fraction of the template's: whole, broken, and broken at the expected scale.
_WHOLE_RADIUS_RANGE = (0.8, 1.2)
_BROKEN_RADIUS_RANGE = (0.4, 1.15)
_PLAUSIBLE_RADIUS_RANGE = (0.08, 1.4)
_SIZE_TOLERANCE = 1.25
_WHOLE_START_COUNT = 300
_BROKEN_START_COUNT = 2000
_UNEXPECTED_COST_FACTOR = 1.15


def find_whole_poses(
    prior: DeformationPrior, points: OrientedPoints, allow_reflection: bool = True
) -> list[Pose]:
    """Return the poses of a whole scan of any size, best first.

    A scan is never reflected onto a symmetric template, since that would swap its sides.
    """
    template = prior.template
    low, high = np.array(_WHOLE_RADIUS_RANGE) * template.radius / compute_radius(points.positions)
    hypotheses = [
        PoseHypothesis((low, high), _WHOLE_START_COUNT, is_reflected)
        for is_reflected in _list_sides(template, allow_reflection)
    ]
    poses = search_poses(template.pose_grid, points, hypotheses)
    return rank_poses(prior, points, poses, two_way=True)


def find_partial_poses(
    prior: DeformationPrior,
    points: OrientedPoints,
    expected_scale: float | None = None,
    seed: int = 0,
    progress: Progress = SILENT,
    allow_reflection: bool = True,
) -> list[Pose]:
    """Return the poses of a whole or broken scan, best first.

    `expected_scale`, from scan to template, is preferred, but any size is tried. So are inward
    normals if the scan is open, since its volume then has no reliable sign.
    """
    template = prior.template
    whole_scale = template.radius / compute_radius(points.positions)
    free_range = (_BROKEN_RADIUS_RANGE[0] * whole_scale, _BROKEN_RADIUS_RANGE[1] * whole_scale)
    ranges = [(free_range, 1.0)]
    low, high = _PLAUSIBLE_RADIUS_RANGE
    if expected_scale and low < expected_scale / whole_scale < high:
        expected_range = (expected_scale / _SIZE_TOLERANCE, expected_scale * _SIZE_TOLERANCE)
        ranges = [(expected_range, 1.0), (free_range, _UNEXPECTED_COST_FACTOR)]
    hypotheses = []
    for is_reflected in _list_sides(template, allow_reflection):
        for scale_range, factor in ranges:
            hypotheses.append(
                PoseHypothesis(scale_range, _BROKEN_START_COUNT, is_reflected, cost_factor=factor)
            )
        if points.on_boundary.any():
            hypotheses.append(
                PoseHypothesis(
                    ranges[0][0],
                    _BROKEN_START_COUNT // 2,
                    is_reflected,
                    is_inverted=True,
                    cost_factor=_UNEXPECTED_COST_FACTOR,
                )
            )
    poses = search_poses(template.pose_grid, points, hypotheses, seed, progress)
    return rank_poses(prior, points, poses)


def rank_poses(
    prior: DeformationPrior, points: OrientedPoints, poses: Sequence[Pose], two_way: bool = False
) -> list[Pose]:
    """Refine the leading `poses` by a coarse non-rigid fit, and sort them by its cost."""
    max_cost = _MAX_RIGID_COST_RATIO * poses[0].cost
    candidates = [pose for pose in poses[:_MAX_CANDIDATE_COUNT] if pose.cost <= max_cost]
    subset = points[:_MATCHED_POINT_COUNT]
    if prior.is_adaptive:
        # An adaptive prior would bend until any pose fitted.
        prior = replace(prior, is_adaptive=False)
    return select_distinct_poses(
        [_refine_pose(prior, subset, pose, two_way) for pose in candidates], points
    )


def _list_sides(template: Template, allow_reflection: bool) -> tuple[bool, ...]:
    return (False, True) if allow_reflection and not template.is_symmetric else (False,)


def _refine_pose(
    prior: DeformationPrior, points: OrientedPoints, pose: Pose, two_way: bool
) -> Pose:
    posed = pose.transform_points(points)
    fitted = fit_deformation(prior, posed, _STEPS, two_way=two_way).evaluate_points()
    scored = posed[:_SCORED_POINT_COUNT]
    nearest = fitted.find_nearest(scored, _NORMAL_LENGTH)
    relative = compute_residuals(scored, fitted[nearest]) / compute_radius(scored.positions)
    relative = (
        (relative / _COST_SCALE) ** 2 + 1 - np.vecdot(scored.normals, fitted.normals[nearest])
    )
    cost = pose.cost_factor * float(np.mean(relative / (1 + relative)))
    step = fit_similarity(fitted.positions[nearest], prior.template.points.positions[nearest])
    return replace(pose, transform=compose_transforms(pose.transform, step), cost=cost)


def compose_transforms(
    first: SimilarityTransform, second: SimilarityTransform
) -> SimilarityTransform:
    """Return the transform that applies `first` and then `second`."""
    return SimilarityTransform(
        first.rotation @ second.rotation, first.scale * second.scale, second(first.translation)
    )
