"""The similarity transform between two scans in any pose, and a scan's plane of symmetry."""

from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from morpho_core.landmarks.procrustes import SimilarityTransform
from morpho_core.model.arrays import FloatArray
from morpho_core.model.mesh import Mesh
from morpho_core.registration.nonrigid.open_surface import OpenSurface
from morpho_core.registration.nonrigid.oriented_points import FaceSamples, OrientedPoints
from morpho_core.registration.nonrigid.pose_search import (
    Pose,
    PoseGrid,
    PoseHypothesis,
    compute_radius,
    search_poses,
)

_POINT_COUNT = 4000
# A larger mesh is sampled on every n-th face.
_MAX_FACE_COUNT = 100_000
_START_COUNT = 300
_SCALE_RANGE = (0.85, 1.18)
# A mirror image is accepted only if it fits this much better, so that symmetric bones keep sides.
_REFLECTION_COST_FACTOR = 1.15

_samples: WeakKeyDictionary[Mesh, ScanSample] = WeakKeyDictionary()


class ScanSample:
    """Uniform `points` of a scan with outward normals, centred and scaled to unit radius."""

    def __init__(self, mesh: Mesh) -> None:
        faces = mesh.faces[:: len(mesh.faces) // _MAX_FACE_COUNT + 1]
        # No boundary is needed, so every half-edge is given a twin.
        surface = OpenSurface(Mesh(mesh.vertices, faces), np.zeros(faces.size, np.intp))
        points = FaceSamples.from_surface(surface, _POINT_COUNT).evaluate_points(mesh.vertices)
        scale = 1 / (compute_radius(points.positions) or 1.0)
        self.normalization = SimilarityTransform(
            np.eye(3), scale, -scale * points.positions.mean(axis=0)
        )
        positions = self.normalization(points.positions)
        sign = np.copysign(1, np.vdot(positions, points.normals))
        self.points = OrientedPoints.from_arrays(positions, sign * points.normals)

    @cached_property
    def grid(self) -> PoseGrid:
        return PoseGrid(self.points)


def sample_scan(mesh: Mesh) -> ScanSample:
    """Return the sample of `mesh`, which is cached while `mesh` lives."""
    if mesh not in _samples:
        _samples[mesh] = ScanSample(mesh)
    return _samples[mesh]


def find_surface_pose(source: Mesh, target: Mesh, is_partial: bool = False) -> Pose:
    """Return the best pose of `source` on `target`, between their own coordinates.

    It may reflect. With `is_partial`, `source` may be a part of the bone, at the same scale.
    """
    source_sample, target_sample = sample_scan(source), sample_scan(target)
    hypotheses = []
    for is_reflected, factor in ((False, 1.0), (True, _REFLECTION_COST_FACTOR)):
        hypotheses.append(PoseHypothesis(_SCALE_RANGE, _START_COUNT, is_reflected, False, factor))
        if is_partial:
            scale = float(target_sample.normalization.scale / source_sample.normalization.scale)
            scale_range = scale * _SCALE_RANGE[0], scale * _SCALE_RANGE[1]
            hypotheses.append(
                PoseHypothesis(scale_range, 5 * _START_COUNT, is_reflected, False, factor)
            )
    pose = search_poses(target_sample.grid, source_sample.points, hypotheses)[0]
    steps = source_sample.normalization, pose.transform, target_sample.normalization.invert()
    return Pose(compose_transforms(*steps), pose.cost / pose.cost_factor)


def find_mirror_normal(mesh: Mesh) -> tuple[FloatArray, float]:
    """Return the normal of the best plane of symmetry, and the cost of that reflection."""
    sample = sample_scan(mesh)
    hypothesis = PoseHypothesis((1.0, 1.0), _START_COUNT, is_reflected=True)
    pose = search_poses(sample.grid, sample.points, [hypothesis])[0]
    rotation = pose.transform.rotation
    return np.linalg.eigh(rotation + rotation.T)[1][:, 0], pose.cost


def compose_transforms(*transforms: SimilarityTransform) -> SimilarityTransform:
    """Return the transform that applies `transforms` from first to last."""
    combined, *others = transforms
    for other in others:
        combined = SimilarityTransform(
            combined.rotation @ other.rotation,
            combined.scale * other.scale,
            other(combined.translation),
        )
    return combined
