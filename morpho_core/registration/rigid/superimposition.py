"""Superimposing one specimen on another, and the distances that remain between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from morpho_core.landmarks.procrustes import SimilarityTransform
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.mesh import Mesh
from morpho_core.model.orientation import Anatomy
from morpho_core.model.view_settings import Superimposition
from morpho_core.registration.nonrigid.pose_search import compute_radius
from morpho_core.surfaces.geometry.closest_point import SurfaceLocator
from morpho_core.surfaces.geometry.mesh_geometry import compute_face_normals, compute_vertex_areas

from .anatomy_pose import fit_landmark_pose
from .surface_pose import compose_transforms, find_surface_pose, sample_scan

_ITERATION_COUNT = 30
# Matches beyond this multiple of the median distance are parts that only one scan has.
_OUTLIER_RATIO = 3
# As a fraction of the scan's radius.
_STEP_TOLERANCE = 1e-5


@dataclass(frozen=True)
class DistanceSummary:
    mean: float
    root_mean_square: float
    percentile_95: float
    maximum: float

    @classmethod
    def from_distances(cls, distances: FloatArray, weights: FloatArray) -> DistanceSummary:
        """Summarize `distances`, ignoring those whose weight is 0."""
        return cls(
            float(np.average(distances, weights=weights)),
            float(np.sqrt(np.average(distances**2, weights=weights))),
            float(np.quantile(distances, 0.95, weights=weights, method="inverted_cdf")),
            float(distances[weights > 0].max()),
        )


def superimpose_specimens(
    source: Anatomy, target: Anatomy, method: Superimposition, match_size: bool
) -> SimilarityTransform:
    """Return the transform of `source` onto `target`. It reflects a bone of the other side."""
    if method == "none":
        return SimilarityTransform(np.eye(3), 1.0, np.zeros(3))
    if method == "landmarks":
        if transform := fit_landmark_pose(source, target, scale=match_size):
            return transform
        raise MorphoError("They share fewer than three landmarks. Superimpose them by surface.")
    if not (source.mesh and target.mesh):
        raise MorphoError("One of them has no scan. Superimpose them by landmarks.")
    # The smaller scan is fitted to the larger, of which it may be a part.
    scales = [sample_scan(mesh).normalization.scale for mesh in (source.mesh, target.mesh)]
    if scales[0] >= scales[1]:
        return _fit_surface(source.mesh, target.mesh, match_size)
    return _fit_surface(target.mesh, source.mesh, match_size).invert()


def measure_surface_distances(
    meshes: Sequence[Mesh], other: Mesh
) -> tuple[list[FloatArray], DistanceSummary]:
    """Return each vertex's distance to the closest point of `other`, and a summary by area."""
    locator = SurfaceLocator(other)
    distances = [locator(mesh.vertices).distances for mesh in meshes]
    areas = np.concatenate([compute_vertex_areas(mesh) for mesh in meshes])
    return distances, DistanceSummary.from_distances(np.concatenate(distances), areas)


def _fit_surface(source: Mesh, target: Mesh, match_size: bool) -> SimilarityTransform:
    """Refine the best pose by point-to-plane iterative closest points (Chen & Medioni 1992)."""
    sample = sample_scan(source)
    points = sample.normalization.invert()(sample.points.positions)
    transform = find_surface_pose(source, target, is_partial=True).transform
    if not match_size:
        center = points.mean(axis=0)
        translation = transform(center) - center @ transform.rotation
        transform = SimilarityTransform(transform.rotation, 1.0, translation)
    locator, face_normals = SurfaceLocator(target), compute_face_normals(target)
    for _ in range(_ITERATION_COUNT):
        moved = transform(points)
        closest = locator(moved)
        normals = face_normals[closest.faces]
        step = solve_point_to_plane(moved, closest.positions, normals, match_size)
        transform = compose_transforms(transform, step)
        if np.abs(step(moved) - moved).max() < _STEP_TOLERANCE * compute_radius(moved):
            break
    return transform


def solve_point_to_plane(
    points: FloatArray, targets: FloatArray, normals: FloatArray, match_size: bool = True
) -> SimilarityTransform:
    """Return the linearised step that moves `points` onto the planes through their `targets`."""
    distances = np.linalg.norm(targets - points, axis=1)
    inliers = distances <= _OUTLIER_RATIO * np.median(distances)
    center, radius, normals = points.mean(axis=0), compute_radius(points), normals[inliers]
    offsets = (points[inliers] - center) / radius
    residuals = np.vecdot((targets - points)[inliers], normals) / radius
    growth = np.vecdot(offsets, normals) * match_size
    design = np.column_stack([np.cross(offsets, normals), normals, growth])
    step = np.linalg.lstsq(design, residuals, rcond=1e-6)[0]
    rotation, scale = Rotation.from_rotvec(step[:3]).as_matrix().T, float(np.exp(step[6]))
    translation = center + radius * step[3:6] - scale * center @ rotation
    return SimilarityTransform(rotation, scale, translation)
