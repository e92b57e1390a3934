"""Dense registration of a template to a whole scan, from any pose, size and side."""

from dataclasses import replace

import numpy as np

from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.progress import SILENT, Progress
from morpho_core.surfaces.geometry import mesh_geometry

from .deformation_fit import (
    Deformation,
    DeformationPrior,
    FitStep,
    compute_residuals,
    fit_deformation,
)
from .open_surface import OpenSurface
from .oriented_points import (
    FaceSamples,
    OrientedPoints,
    evaluate_boundary_points,
    sample_natural_boundary,
)
from .pose_search import Pose
from .template import Template

SCAN_SAMPLE_COUNT = 45_000
FINE_NORMAL_LENGTH = 0.03
_STEPS = (
    *(FitStep(30, 0.1, 800),) * 3,
    *(FitStep(60, 0.08, 1000),) * 3,
    *(FitStep(120, 0.06, 1500),) * 3,
    *(FitStep(250, 0.045, 2000),) * 2,
    *(FitStep(500, FINE_NORMAL_LENGTH, 2500),) * 2,
)
# A vertex farther from the scan than this multiple of the median follows its neighbours.
_PROJECTION_OUTLIER_RATIO = 6.0
_MIN_PROJECTION_SCALE = 0.005


def sample_scan(surface: OpenSurface) -> OrientedPoints:
    """Return uniform points of a scan, of which every contiguous slice is uniform too."""
    samples = FaceSamples.from_surface(surface, SCAN_SAMPLE_COUNT)
    return samples.evaluate_points(surface.mesh.vertices)


def pose_surface(surface: OpenSurface, pose: Pose) -> OpenSurface:
    """Return `surface` in the template's frame, with outward normals."""
    posed = surface.replace_vertices(pose.transform(surface.mesh.vertices))
    return posed.flip_orientation() if pose.is_reflected != pose.is_inverted else posed


def find_boundary_points(surface: OpenSurface) -> OrientedPoints:
    return evaluate_boundary_points(sample_natural_boundary(surface), surface.mesh.vertices)


def register_surface(
    template: Template, surface: OpenSurface, points: OrientedPoints, progress: Progress = SILENT
) -> Deformation:
    """Deform `template` onto a posed, whole `surface`, of which `points` are the samples."""
    return fit_deformation(
        DeformationPrior(template, is_adaptive=True),
        points,
        _STEPS,
        two_way=True,
        boundary_points=find_boundary_points(surface),
        progress=progress,
    )


def measure_distances(queries: OrientedPoints, points: OrientedPoints) -> FloatArray:
    """Return the residuals of `queries` from `points`, less those beyond an open edge."""
    matches = points[points.find_nearest(queries, FINE_NORMAL_LENGTH)]
    distances = compute_residuals(queries, matches)
    return distances if matches.on_boundary.all() else distances[~matches.on_boundary]


def compute_surface_offsets(
    template: Template, vertices: FloatArray, points: OrientedPoints
) -> FloatArray:
    """Return the displacements that put `vertices` on the scan, where it has a similar normal."""
    mesh = replace(template.surface.mesh, vertices=vertices)
    queries = OrientedPoints.from_arrays(vertices, mesh_geometry.compute_vertex_normals(mesh))
    matches = points[points.find_nearest(queries, FINE_NORMAL_LENGTH)]
    distances = compute_residuals(queries, matches)
    scale = max(_PROJECTION_OUTLIER_RATIO * float(np.median(distances)), _MIN_PROJECTION_SCALE)
    weights = np.maximum(np.vecdot(queries.normals, matches.normals), 0) ** 2
    weights *= ~matches.on_boundary / (1 + (distances / scale) ** 2) ** 2
    heights = np.vecdot(matches.positions - vertices, matches.normals)
    weighted = weights[:, None] * np.column_stack(
        [heights[:, None] * matches.normals, np.ones(len(heights))]
    )
    # Averaging over the incident faces keeps the mesh from folding where matches disagree.
    sums = mesh_geometry.sum_at_vertices(mesh, weighted[mesh.faces].mean(axis=1)) + 2 * weighted
    offsets: FloatArray = sums[:, :3] / (sums[:, 3:] + 0.2)
    return offsets


def project_oriented_points(surface: OpenSurface, queries: OrientedPoints) -> FaceSamples:
    """Return the closest points of `surface`, never on the far side of a thin wall."""

    def locate_points(positions: FloatArray) -> tuple[FaceSamples, BoolArray]:
        closest = surface.locator(positions)
        samples = FaceSamples.from_faces(surface, closest.faces, closest.barycentric)
        normals = samples.evaluate_points(surface.mesh.vertices).normals
        return samples, np.vecdot(normals, queries.normals) < 0

    samples, opposed_mask = locate_points(queries.positions)
    if not opposed_mask.any():
        return samples
    points, positions = sample_scan(surface), queries.positions.copy()
    matches = points[points.find_nearest(queries, FINE_NORMAL_LENGTH)]
    heights = np.vecdot(matches.positions - positions, matches.normals)
    positions += (opposed_mask * heights)[:, None] * matches.normals
    # Where the match's tangent plane still leads to the far side, the match itself is used.
    opposed_mask &= locate_points(positions)[1]
    return locate_points(np.where(opposed_mask[:, None], matches.positions, positions))[0]
