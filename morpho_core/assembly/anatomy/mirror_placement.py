"""Placing bodies on the mirror image of the placed pieces, which must span the midline."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from morpho_core.landmarks.procrustes import SimilarityTransform
from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import Progress
from morpho_core.registration.nonrigid.deformation_fit import DeformationPrior
from morpho_core.registration.nonrigid.oriented_points import OrientedPoints
from morpho_core.registration.nonrigid.pose_search import Pose, PoseHypothesis, search_poses
from morpho_core.registration.nonrigid.template import Template, create_template

from ..placement import Placement
from ..transforms import convert_similarity, create_reflection
from .surface_placement import find_body_poses, find_shared_points, resolve_poses, sample_bodies

_MODE_COUNT = 120
_START_COUNT = 3000
# The amplitude of asymmetry, relative to that of the differences between individuals.
_ASYMMETRY_AMPLITUDE = 0.3
# The fraction of the surface that must lie on its own mirror image.
_MIN_SYMMETRIC_FRACTION = 0.3


@dataclass(frozen=True, eq=False)
class _Symmetry:
    """`reflection` is in the scan's frame, and `pose` maps the scan to its reflected `template`."""

    template: Template
    reflection: FloatArray
    pose: Pose
    symmetric_mask: BoolArray


def find_midline_reflection(mesh: Mesh, progress: Progress) -> FloatArray | None:
    """Return the reflection in the midline plane of a whole or broken `mesh`, if it has one."""
    symmetry = _find_symmetry(mesh, sample_bodies([mesh])[0].points, progress)
    return symmetry.reflection if symmetry else None


def place_on_mirror_image(meshes: Sequence[Mesh], progress: Progress) -> list[Placement]:
    """Return the placement of each of `meshes` but the first, opposite its counterpart on that."""
    bodies = sample_bodies(meshes)
    symmetry = _find_symmetry(meshes[0], bodies[0].points, progress.create_subrange(0, 0.3))
    if symmetry is None:
        raise MorphoError(
            "No midline was found in the placed pieces. First place enough of both sides, or use "
            "a reference."
        )
    prior = DeformationPrior(symmetry.template, amplitude=_ASYMMETRY_AMPLITUDE, is_adaptive=True)
    scale = float(symmetry.pose.transform.scale)
    hypothesis = PoseHypothesis((scale, scale), _START_COUNT, is_reflected=True)
    poses = find_body_poses(prior, bodies[1:], hypothesis, progress.create_subrange(0.3, 0.7))
    return resolve_poses(
        prior,
        bodies,
        [[symmetry.pose], *poses],
        progress.create_subrange(0.7, 1),
        first_mask=symmetry.symmetric_mask,
    )


def _find_symmetry(mesh: Mesh, points: OrientedPoints, progress: Progress) -> _Symmetry | None:
    template, to_template = create_template(mesh, _MODE_COUNT, False, progress)
    scale, center = float(to_template.scale), points.positions.mean(axis=0)
    hypothesis = PoseHypothesis((scale, scale), _START_COUNT, is_reflected=True)
    to_scan = np.linalg.inv(convert_similarity(to_template))
    symmetries = []
    for candidate in search_poses(template.pose_grid, points, [hypothesis], progress=progress):
        # The nearest reflection in a plane: the pose may also rotate or slide.
        matrix = to_scan @ convert_similarity(candidate.transform)
        normal = np.linalg.eigh(matrix[:3, :3] + matrix[:3, :3].T)[1][:, 0]
        reflection = create_reflection(normal, (center + matrix[:3] @ np.append(center, 1)) / 2)
        combined = np.linalg.solve(to_scan, reflection)
        pose = Pose(SimilarityTransform(combined[:3, :3].T / scale, scale, combined[:3, 3]), 1e-3)
        mask = find_shared_points(pose.transform_points(points), template.points)
        symmetries.append(_Symmetry(template, reflection, pose, mask))
    best = max(symmetries, key=lambda symmetry: symmetry.symmetric_mask.mean())
    return best if best.symmetric_mask.mean() >= _MIN_SYMMETRIC_FRACTION else None
