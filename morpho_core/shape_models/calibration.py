"""The error of a patch, measured in trials whose true surface is known.

A posterior's spread has the right pattern but not the right size. The expected error of a vertex is
√(floor² + (factor · deviation)²), where the floor is the residual on preserved bone, and the factor
is the one that reproduces the trials' errors.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

from morpho_core.execution.parallel import map_in_parallel
from morpho_core.landmarks.procrustes import SimilarityTransform
from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import Progress
from morpho_core.numerics.farthest_points import order_farthest_points
from morpho_core.registration.nonrigid.deformation_fit import (
    Deformation,
    DeformationPrior,
    fit_deformation,
)
from morpho_core.registration.nonrigid.dense import FINE_NORMAL_LENGTH
from morpho_core.registration.nonrigid.oriented_points import OrientedPoints
from morpho_core.registration.nonrigid.pose_search import Pose, PoseHypothesis, search_poses
from morpho_core.registration.nonrigid.pose_selection import rank_poses
from morpho_core.surfaces.geometry import mesh_geometry
from morpho_core.surfaces.geometry.closest_point import find_closest_points
from morpho_core.surfaces.geometry.mesh_geometry import compute_lengths

from .landmark_anchors import compute_robust_mean
from .measures import compute_area_and_volume
from .model import ShapeModel
from .scan_fit import GLOBAL_STEPS, LOCAL_STEPS, ScanFit, focus_points, measure_residuals

MIN_TRIAL_INDIVIDUALS = 3
_MAX_TRIAL_COUNT = 12
_HOLD_OUT_COUNT = 4
_HOLD_OUT_FRACTION_RANGE = (0.03, 0.3)
_HOLD_OUT_POINT_COUNT = 12_000
_TRIAL_DRAW_COUNT = 10
_MAX_MEASURED_POINTS = 1500
_FACTOR_RANGE = (0.3, 100.0)
# The floor is a multiple of the median residual, which matrix and plaster do not inflate.
_FLOOR_RATIO = 1.6
_IDENTITY = SimilarityTransform(np.eye(3), 1.0, np.zeros(3))
_TRIAL_HYPOTHESIS = PoseHypothesis((0.8, 1.25), 1000)
# The trace of a rotation by 60°.
_MIN_ROTATION_TRACE = 2.0


@dataclass(frozen=True, eq=False)
class PatchTrial:
    """One trial's mean two-way patch `error`, its `floor`, and its vertices' `deviations`.

    A left-out reference also has `landmark_errors` (landmarks, 3), which may be NaN, and the
    `measure_errors` of the patch's area and volume. A hidden region may have a `gap_shift`: the
    mean distance by which hiding it moves the vertices in the scan's own gap.
    """

    error: float
    floor: float
    deviations: FloatArray
    reference_index: int = -1
    landmark_errors: FloatArray | None = None
    measure_errors: FloatArray | None = None
    gap_shift: float = 0.0


def compute_floor(deformation: Deformation, points: OrientedPoints) -> float:
    return _FLOOR_RATIO * float(np.median(np.abs(measure_residuals(deformation, points))))


def compute_normal_deviations(displacements: FloatArray, normals: FloatArray) -> FloatArray:
    """Return the RMS of (draws, vertices, 3) `displacements` along the vertices' `normals`."""
    deviations: FloatArray = np.sqrt(np.mean(np.vecdot(displacements, normals) ** 2, axis=0))
    return deviations


def fit_deviation_factor(trials: list[PatchTrial]) -> float:
    """Return the factor at which the trials' expected errors match their errors, on a log scale."""
    trials = [trial for trial in trials if len(trial.deviations) and trial.error > 0]

    def compute_bias(factor: float) -> float:
        return sum(
            float(np.log(np.hypot(trial.floor, factor * trial.deviations).mean() / trial.error))
            for trial in trials
        )

    low, high = _FACTOR_RANGE
    if not trials:
        return 1.0
    if compute_bias(low) >= 0 or compute_bias(high) <= 0:
        return low if compute_bias(low) >= 0 else high
    return float(brentq(compute_bias, low, high))


def compute_jackknife_error(trials: list[PatchTrial]) -> float:
    """Return the delete-d jackknife's error of the gap's position, from the trials' shifts.

    Hidden regions have bone on most sides, so their errors miss that of a shaft's missing end.
    """
    if not trials:
        return 0.0
    # Smaller regions would call for a larger factor, which would magnify the fit's own noise.
    fraction = _HOLD_OUT_FRACTION_RANGE[1]
    mean_square = np.mean([trial.gap_shift**2 for trial in trials])
    return float(np.sqrt(mean_square * (1 - fraction) / fraction))


def run_reference_trials(
    model: ShapeModel, gap_mask: BoolArray, progress: Progress
) -> list[PatchTrial]:
    """Cut the vertices in `gap_mask` from references, and fit each without its individual."""
    # The template fits itself better than any other scan can.
    rows = np.flatnonzero(np.array(model.names) != model.template_name)
    rows = rows[np.unique(model.individual_indices[rows], return_index=True)[1]]
    rows = np.random.default_rng(0).permutation(rows)
    is_undigitised = np.isnan(model.landmarks[rows, :, 0]).all(axis=1)
    rows = rows[np.argsort(is_undigitised, kind="stable")][:_MAX_TRIAL_COUNT]
    template = model.template

    def run_trial(row: int) -> PatchTrial:
        others_mask = model.individual_indices != model.individual_indices[row]
        features = model.scan_points[row].astype(np.float64)
        points = OrientedPoints.from_arrays(features[:, :3], features[:, 3:])
        truth = template.surface.replace_vertices(model.shapes[row].astype(np.float64))
        nearest = template.evaluate_points(truth.mesh.vertices).find_nearest(
            points, FINE_NORMAL_LENGTH
        )
        removed_mask = gap_mask[template.samples[nearest].nearest_corners]
        face_mask = gap_mask[model.faces].any(axis=1)
        true_patch = replace(truth.mesh, faces=model.faces[face_mask])
        prior = model.create_prior(others_mask)
        # Starting from the true pose would hide the error of finding it.
        transform = _find_trial_pose(prior, points[~removed_mask])
        trial, fitted = _run_trial(
            prior,
            points,
            removed_mask,
            gap_mask,
            true_patch,
            float(model.residuals[row]),
            transform,
        )
        estimates = model.anchors.interpolate_positions(fitted)
        estimates += compute_robust_mean(model.landmark_offsets[others_mask])
        return replace(
            trial,
            reference_index=row,
            landmark_errors=estimates - model.landmarks[row],
            measure_errors=_compute_measure_errors(model, row, fitted, gap_mask, removed_mask),
        )

    return map_in_parallel(run_trial, rows.tolist(), progress, "Measuring the error")


def run_hold_out_trials(
    fit: ScanFit, progress: Progress, search_pose: bool = False
) -> list[PatchTrial]:
    """Hide regions of the scan's own preserved bone, as large as its gap, and fit the rest.

    With `search_pose`, each trial finds its own pose, as a scan without landmarks must, and
    records how far the scan's own gap then moves.
    """
    prior, points = fit.deformation.prior, fit.points[:_HOLD_OUT_POINT_COUNT]
    areas, vertices = (
        mesh_geometry.compute_vertex_areas(fit.surface.mesh),
        fit.surface.mesh.vertices,
    )
    preserved_mask = ~fit.gap.inside & ~fit.gap.projection.beyond_boundary
    fraction = np.clip(areas[fit.gap.inside].sum() / areas.sum(), *_HOLD_OUT_FRACTION_RANGE)
    centers = points.positions[order_farthest_points(points.positions, _HOLD_OUT_COUNT + 1)[1:]]

    def run_trial(center: FloatArray) -> PatchTrial:
        distances = compute_lengths(points.positions - center)
        radius = np.quantile(distances, fraction)
        removed_mask = distances < radius
        trial, fitted = _run_trial(
            prior,
            points,
            removed_mask,
            preserved_mask & (compute_lengths(vertices - center) < radius),
            fit.bone.mesh,
            transform=_find_trial_pose(prior, points[~removed_mask]) if search_pose else _IDENTITY,
        )
        if not (search_pose and fit.gap.inside.any()):
            return trial
        shifts = compute_lengths(fitted - vertices)[fit.gap.inside]
        return replace(trial, gap_shift=float(shifts.mean()))

    return map_in_parallel(run_trial, list(centers), progress, "Measuring the error")


def _compute_measure_errors(
    model: ShapeModel, row: int, fitted: FloatArray, gap_mask: BoolArray, removed_mask: BoolArray
) -> FloatArray:
    """Return the errors of a reference's area and volume, with `fitted` vertices in its gap."""
    (area, volume), removed_fraction = model.scan_measures[row], removed_mask.mean()
    registered = Mesh(model.shapes[row], model.faces)
    patch_area = mesh_geometry.compute_vertex_areas(Mesh(fitted, model.faces))[gap_mask].sum()
    completed = Mesh(np.where(gap_mask[:, None], fitted, registered.vertices), model.faces)
    registered_volume = compute_area_and_volume(registered)[1]
    volume_error = compute_area_and_volume(completed)[1] - registered_volume
    # The registered surface lacks structures that the template does not share with the scan.
    volume_error += removed_fraction * (registered_volume - volume)
    return np.array([patch_area - removed_fraction * area, volume_error])


def _find_trial_pose(prior: DeformationPrior, points: OrientedPoints) -> SimilarityTransform:
    """Return the pose that a search finds near the true one, which is the identity."""
    poses = search_poses(prior.template.pose_grid, points, [_TRIAL_HYPOTHESIS])
    poses = [pose for pose in poses if np.trace(pose.transform.rotation) > _MIN_ROTATION_TRACE]
    return rank_poses(prior, points, poses[:1] or [Pose(_IDENTITY)])[0].transform


def _run_trial(
    prior: DeformationPrior,
    points: OrientedPoints,
    removed_mask: BoolArray,
    gap_mask: BoolArray,
    truth: Mesh,
    truth_residual: float = 0.0,
    transform: SimilarityTransform = _IDENTITY,
) -> tuple[PatchTrial, FloatArray]:
    """Fit the points that are not removed. `truth` is `truth_residual` from the true surface.

    The fit starts from the pose `transform`. Its vertices are returned in the frame of `points`.
    """
    preserved, removed = (
        points[~removed_mask].apply_transform(transform),
        points.positions[removed_mask],
    )
    coarse = fit_deformation(prior, preserved, GLOBAL_STEPS)
    focused = focus_points(preserved, transform(removed))
    steps = [replace(step, match_count=min(step.match_count, len(focused))) for step in LOCAL_STEPS]
    deformation = fit_deformation(prior, focused, steps[1:], initial=coarse)
    floor = compute_floor(deformation, preserved)
    vertices = transform.invert()(deformation.vertices)
    fitted = replace(prior.template.surface.mesh, vertices=vertices)
    patch = replace(fitted, faces=fitted.faces[gap_mask[fitted.faces].any(axis=1)])
    if not len(patch.faces) or not len(removed):
        return PatchTrial(floor, floor, np.empty(0)), vertices
    indices = np.flatnonzero(gap_mask)
    indices = indices[:: 1 + len(indices) // _MAX_MEASURED_POINTS]
    errors = (
        find_closest_points(patch, removed[:_MAX_MEASURED_POINTS]).distances.mean(),
        np.hypot(
            find_closest_points(truth, fitted.vertices[indices]).distances.mean(), truth_residual
        ),
    )
    draws = deformation.draw_displacements(_TRIAL_DRAW_COUNT, np.random.default_rng(0))
    normals = mesh_geometry.compute_vertex_normals(fitted) @ transform.rotation
    deviations = compute_normal_deviations(draws[:, indices], normals[indices])
    return PatchTrial(float(np.mean(errors)), floor, deviations), vertices
