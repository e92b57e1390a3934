"""The pose of a broken scan on a shape model, from its surface or from its landmarks."""

from dataclasses import replace

import numpy as np

from morpho_core.landmarks.procrustes import count_spanned_dimensions, fit_similarity
from morpho_core.model.arrays import FloatArray
from morpho_core.model.progress import Progress
from morpho_core.registration.nonrigid.deformation_fit import DeformationPrior
from morpho_core.registration.nonrigid.oriented_points import OrientedPoints
from morpho_core.registration.nonrigid.pose_search import Pose
from morpho_core.registration.nonrigid.pose_selection import find_partial_poses, rank_poses

# The typical distance between a landmark and its position on the mean, once superimposed.
_LANDMARK_RESIDUAL = 0.05
_SWAPPED_COST_RATIO = 1.5
_MIRROR = np.diag([-1.0, 1, 1])
# A runner-up is an alternative if its cost is within this factor of the best.
_AMBIGUOUS_COST_RATIO = 1.2
_MAX_ALTERNATIVE_COUNT = 4


def find_plausible_poses(
    prior: DeformationPrior,
    points: OrientedPoints,
    scan_landmarks: FloatArray,
    template_landmarks: FloatArray,
    expected_scale: float,
    seed: int,
    progress: Progress,
) -> list[Pose]:
    """Return the best pose and its alternatives. Three landmarks replace the search."""
    if can_determine_pose(scan_landmarks):
        poses = find_landmark_poses(prior, points, scan_landmarks, template_landmarks)
    else:
        poses = find_partial_poses(prior, points, expected_scale, seed, progress)
    max_cost = _AMBIGUOUS_COST_RATIO * poses[0].cost
    return [pose for pose in poses[:_MAX_ALTERNATIVE_COUNT] if pose.cost <= max_cost]


def can_determine_pose(landmarks: FloatArray) -> bool:
    return count_spanned_dimensions(landmarks) >= 2


def find_landmark_poses(
    prior: DeformationPrior,
    points: OrientedPoints,
    scan_landmarks: FloatArray,
    template_landmarks: FloatArray,
) -> list[Pose]:
    """Superimpose the landmarks. The surfaces decide the side, if those cannot, and the normals."""
    poses = []
    for mirror in (np.eye(3), _MIRROR):
        transform = fit_similarity(scan_landmarks @ mirror, template_landmarks)
        transform = replace(transform, rotation=mirror @ transform.rotation)
        residuals = transform(scan_landmarks) - template_landmarks
        cost = float(np.sqrt(np.vecdot(residuals, residuals).mean())) + _LANDMARK_RESIDUAL
        poses.append(Pose(transform, cost))
    if prior.template.is_symmetric:
        # The surface fits either way, so only the landmarks can show that the sides are swapped.
        poses = [poses[_SWAPPED_COST_RATIO * poses[1].cost < poses[0].cost]]
    if points.on_boundary.any():
        poses += [replace(pose, is_inverted=True) for pose in poses]
    return rank_poses(prior, points, sorted(poses, key=lambda pose: pose.cost))
