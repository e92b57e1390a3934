"""Fitting a template one way to a posed, broken scan, and finding what the scan preserves."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.progress import SILENT, Progress
from morpho_core.registration.nonrigid.deformation_fit import (
    Deformation,
    DeformationPrior,
    FitStep,
    LandmarkConstraints,
    compute_residuals,
    fit_deformation,
)
from morpho_core.registration.nonrigid.dense import (
    FINE_NORMAL_LENGTH,
    find_boundary_points,
    sample_scan,
)
from morpho_core.registration.nonrigid.open_surface import OpenSurface
from morpho_core.registration.nonrigid.oriented_points import FaceSamples, OrientedPoints
from morpho_core.registration.nonrigid.pose_search import compute_radius
from morpho_core.surfaces.geometry import mesh_geometry

from .gap_detection import SurfaceGap, exclude_possible_fractures, find_fracture_faces, find_gap

GLOBAL_STEPS = (
    *(FitStep(20, 0.12, 800),) * 3,
    *(FitStep(60, 0.08, 1200),) * 3,
    *(FitStep(120, 0.05, 2000),) * 2,
)
LOCAL_STEPS = (FitStep(250, FINE_NORMAL_LENGTH, 3500),) * 3
_LANDMARK_STEPS = (FitStep(20, 0.0, 0),)
# The final steps sample the bone more densely within about this distance of the gap.
_FOCUS_WIDTH = 0.25
_MIN_FOCUS_WEIGHT = 0.1
_MAX_FOCUS_POINTS = 400
_RESIDUAL_POINT_COUNT = 3000
# A point of the scan matches within this fraction of the scan's radius, and this cosine of normals.
_MAX_MATCH_DISTANCE = 0.025
_MIN_MATCH_COSINE = 0.85


@dataclass(frozen=True, eq=False)
class ScanFit:
    """A fit in the template's frame. `surface` is the deformed template.

    `points` are on the preserved `bone`, and `fracture_mask` marks its faces that close a break.
    """

    deformation: Deformation
    surface: OpenSurface
    bone: OpenSurface
    points: OrientedPoints
    gap: SurfaceGap
    fracture_mask: BoolArray


def fit_scan(
    prior: DeformationPrior,
    bone: OpenSurface,
    landmarks: LandmarkConstraints | None = None,
    missing_anchors: FaceSamples | None = None,
    progress: Progress = SILENT,
) -> ScanFit:
    """Fit the template to `bone`. `missing_anchors` are the landmarks known to be missing."""
    points, boundary_points = sample_scan(bone), find_boundary_points(bone)

    def locate_missing(vertices: FloatArray) -> FloatArray:
        if missing_anchors is None:
            return np.empty((0, 3))
        return missing_anchors.evaluate_points(vertices).positions

    def locate_gap(deformation: Deformation) -> tuple[OpenSurface, SurfaceGap, BoolArray]:
        surface = prior.template.surface.replace_vertices(deformation.vertices)
        gap = find_gap(surface, bone, locate_missing(deformation.vertices))
        return surface, gap, find_fracture_faces(surface, bone, gap)

    initial = fit_landmarks(prior, landmarks) if landmarks else None
    missing_points = locate_missing(initial.vertices if initial else prior.mean)
    deformation = fit_deformation(
        prior,
        exclude_possible_fractures(points, bone, missing_points),
        GLOBAL_STEPS,
        landmarks=landmarks,
        boundary_points=boundary_points,
        initial=initial,
        progress=progress.create_subrange(0, 0.35),
    )
    progress(0.35, "Finding the gap")
    surface, gap, fracture_mask = locate_gap(deformation)
    if 0 < fracture_mask.mean() < 1:
        preserved = replace(bone.mesh, faces=bone.mesh.faces[~fracture_mask])
        points = sample_scan(OpenSurface(preserved, mesh_geometry.find_twins(preserved)))
    deformation = fit_deformation(
        prior,
        focus_points(points, surface.mesh.vertices[gap.inside]),
        LOCAL_STEPS,
        landmarks=landmarks,
        boundary_points=boundary_points,
        initial=deformation,
        progress=progress.create_subrange(0.5, 0.85),
    )
    progress(0.85, "Finding the gap")
    surface, gap, fracture_mask = locate_gap(deformation)
    return ScanFit(deformation, surface, bone, points, gap, fracture_mask)


def fit_landmarks(prior: DeformationPrior, landmarks: LandmarkConstraints) -> Deformation:
    """Deform the template by `landmarks` alone."""
    return fit_deformation(prior, prior.template.points, _LANDMARK_STEPS, landmarks=landmarks)


def focus_points(points: OrientedPoints, gap_points: FloatArray) -> OrientedPoints:
    """Thin out `points` with their distance from `gap_points`."""
    if not len(gap_points):
        return points
    tree = KDTree(gap_points[:: 1 + len(gap_points) // _MAX_FOCUS_POINTS])
    distances = tree.query(points.positions, eps=0.2, distance_upper_bound=3 * _FOCUS_WIDTH)[0]
    weights = np.maximum(np.exp(-((distances / _FOCUS_WIDTH) ** 2)), _MIN_FOCUS_WEIGHT)
    return points[np.random.default_rng(0).random(len(points)) < weights]


def measure_residuals(deformation: Deformation, points: OrientedPoints) -> FloatArray:
    """Return the distances of the last `points`, which a fit reaches last, from the fitted surface.

    They are positive inside that surface. Those beyond the template's boundary are left out.
    """
    fitted, queries = deformation.evaluate_points(), points[-_RESIDUAL_POINT_COUNT:]
    matches = fitted[fitted.find_nearest(queries, FINE_NORMAL_LENGTH)]
    distances: FloatArray = np.vecdot(matches.positions - queries.positions, matches.normals)
    return distances if matches.on_boundary.all() else distances[~matches.on_boundary]


def compute_matched_fraction(fit: ScanFit) -> float:
    """Return the fraction of the scan's area, less its breaks, that the fitted surface matches."""
    fitted, queries = fit.deformation.evaluate_points(), fit.points[-_RESIDUAL_POINT_COUNT:]
    matches = fitted[fitted.find_nearest(queries, FINE_NORMAL_LENGTH)]
    max_distance = _MAX_MATCH_DISTANCE * min(compute_radius(queries.positions), 1)
    matched_mask = compute_residuals(queries, matches) < max_distance
    return float(
        np.mean(matched_mask & (np.vecdot(queries.normals, matches.normals) > _MIN_MATCH_COSINE))
    )
