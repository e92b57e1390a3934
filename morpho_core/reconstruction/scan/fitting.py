"""Fitting a shape model to a whole or broken scan."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.execution.parallel import limit_blas_threads
from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.concatenation import adopt_scheme
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample, Status
from morpho_core.reconstruction.estimators.requirements import merge_schemes, reorder_reference
from morpho_core.reconstruction.surface.specimen import build_specimen, validate_scan
from morpho_core.registration.nonrigid.deformation_fit import LandmarkConstraints
from morpho_core.registration.nonrigid.dense import pose_surface, sample_scan
from morpho_core.registration.nonrigid.open_surface import OpenSurface
from morpho_core.registration.nonrigid.pose_search import Pose
from morpho_core.registration.nonrigid.template import orient_outward
from morpho_core.shape_models import calibration
from morpho_core.shape_models.completion import PosteriorSpread, build_completion
from morpho_core.shape_models.landmark_anchors import compute_robust_mean
from morpho_core.shape_models.model import ShapeModel
from morpho_core.shape_models.patch import build_patch
from morpho_core.shape_models.posing import can_determine_pose, find_plausible_poses
from morpho_core.shape_models.repeat_detection import find_repeated_references
from morpho_core.shape_models.scan_fit import ScanFit, compute_matched_fraction, fit_scan
from morpho_core.surfaces.geometry.closest_point import find_closest_points

from .landmark_estimates import (
    DEFAULT_OFFSET_DEVIATION,
    DEGREES_OF_FREEDOM,
    estimate_landmarks,
)
from .point_pairs import build_pair_constraints, unpack_point_pairs
from .result import ShapeModelFit
from .settings import ShapeModelFitSettings

# A scan is refused above this pose cost, or above a multiple of the references' if that is greater.
_MAX_POSE_COST = 0.34
_MAX_DIGITISED_POSE_COST = 0.7
_POSE_COST_RATIO = 1.3
_DOUBTFUL_MATCHED_FRACTION = 0.75
_DOUBTFUL_DIFFICULTY = 1.6
_DOUBTFUL_SIZE_RATIO = 1.5
# A given landmark farther than this from the fitted model's is probably mislabelled.
_MAX_LANDMARK_RESIDUAL = 0.25


def fit_shape_model(
    model: ShapeModel,
    mesh: Mesh,
    landmarks: Sample | ArrayLike | None = None,
    *,
    progress: Progress = SILENT,
    **settings: Any,
) -> ShapeModelFit:
    """Pose a whole or broken scan on a shape model, place its landmarks, and fill its gaps.

    Parameters
    ----------
    model : ShapeModel
        From `build_shape_model`. A reference with the name or the surface of `mesh` is left out of
        it, unless it is the only one.
    mesh : Mesh
        The scan, in any pose, unit and side. None of its vertices is moved.
    landmarks : Sample or array_like of shape (landmarks, 3), optional
        Any of the model's landmarks on `mesh`, and NaN for the others. Three fix the pose.
    progress : Progress, optional
        Reports progress and signals cancellation. By default it does neither.
    **settings
        `pose`, the rank of the pose to use when several fit (default 1); `point_pairs`, three or
        more rough matches that set the pose, each as x, y and z on `mesh` and then on
        `model.mean_mesh`, in one flat sequence (default none); and `seed` (default 0).

    Returns
    -------
    ShapeModelFit

    Raises
    ------
    MorphoError
        If the scan is of another bone.
    """
    specimen = Sample(meshes=(mesh,)) if landmarks is None else build_specimen(landmarks, mesh)
    return fit_specimen(model, specimen, ShapeModelFitSettings.from_values(**settings), progress)


def find_own_references(
    specimen: Sample, names: tuple[str, ...], individuals: tuple[str, ...]
) -> BoolArray:
    """Return the mask of the references that are `specimen`, or scans of its individual."""
    labels = {specimen.names[0].casefold(), specimen.individuals[0].casefold()}
    # Default names repeat between samples, so they identify nothing.
    labels = {label for label in labels if not label.removeprefix("specimen ").isdigit()}
    pairs = zip(names, individuals, strict=True)
    return np.array([not labels.isdisjoint(map(str.casefold, pair)) for pair in pairs])


@limit_blas_threads()
def fit_specimen(
    model: ShapeModel, damaged: Sample, settings: ShapeModelFitSettings, progress: Progress = SILENT
) -> ShapeModelFit:
    """Fit `model` to the one specimen of `damaged`."""
    inputs = get_fingerprints(damaged=damaged, model=model)
    own_mask = find_own_references(damaged, model.names, model.individuals)
    if own_mask.any() and not own_mask.all():
        model = model.select_references(~own_mask)
    specimen = _match_scheme(damaged.without_estimates(), model)
    scan = validate_scan(specimen)
    progress(0, "Preparing the model")
    prior, surface = model.create_prior(), OpenSurface.from_mesh(scan, progress)
    # Automatically placed points would only repeat the model's own opinion.
    given = np.where(specimen.observed_mask[0, :, None], specimen.coordinates[0], np.nan)
    given = given[: len(model.scheme)]
    offsets = compute_robust_mean(model.landmark_offsets)
    used_mask = ~np.isnan(given + offsets)[:, 0]
    outward, is_flipped = orient_outward(surface)
    scan_points = given[used_mask]
    template_points = model.expected_scale * model.mean_landmarks[used_mask]
    uses_point_pairs = bool(settings.point_pairs) and not can_determine_pose(scan_points)
    if uses_point_pairs:
        scan_points, template_points = unpack_point_pairs(settings.point_pairs, scan, model)
    poses = find_plausible_poses(
        prior,
        sample_scan(outward),
        scan_points,
        template_points,
        model.expected_scale,
        settings.seed,
        progress.create_subrange(0.03, 0.15),
    )
    _require_same_bone(scan.name, model, poses[0], can_determine_pose(scan_points))
    if settings.pose > len(poses):
        raise MorphoError(
            f"Pose {settings.pose} was requested, but {scan.name} has only "
            f"{format_count(len(poses), 'plausible pose')}. Set Pose to 1."
        )
    pose = poses[settings.pose - 1]
    pose = replace(pose, is_inverted=pose.is_inverted != is_flipped)
    given = pose.transform(given)
    constraints = None
    bone = pose_surface(surface, pose)
    if uses_point_pairs:
        constraints = build_pair_constraints(model, template_points, pose.transform(scan_points))
    if used_mask.any():
        _require_consistent_landmarks(model, fit_scan(prior, bone, constraints), given - offsets)
        tolerances = np.full(used_mask.sum(), DEFAULT_OFFSET_DEVIATION)
        targets = (given - offsets)[used_mask]
        constraints = LandmarkConstraints(model.anchors.samples[used_mask], targets, tolerances)
    step_progress = progress.create_subrange(0.15, 0.3)
    fit = fit_scan(prior, bone, constraints, progress=step_progress)
    if (repeat_mask := find_repeated_references(model, fit)).any():
        # Its own bone would fit better than any trial does, and the errors would be too small.
        rest_progress = progress.create_subrange(0.3, 1)
        refit = _fit_without_repeats(model, repeat_mask, damaged, settings, rest_progress)
        return replace(refit, inputs=inputs)
    matched_fraction = compute_matched_fraction(fit)

    spread = _calibrate_spread(model, fit, settings.seed, progress.create_subrange(0.3, 0.93))
    progress(0.93, "Sewing the patch")
    status = specimen.status[0, : len(model.scheme)]
    status = np.where(status == Status.PLACED, Status.MISSING, status)
    estimates = estimate_landmarks(model, fit, spread, given, status)
    positions = estimates.positions
    patch_mask = (estimates.status == Status.ESTIMATED) & model.anchors.surface_mask
    patch_mask &= fit.gap.inside[model.anchors.samples.nearest_corners]
    sewn = build_patch(fit, positions[patch_mask])
    if len(sewn.mesh.faces):
        positions[patch_mask] = find_closest_points(sewn.mesh, positions[patch_mask]).positions

    to_scan = pose.transform.invert()
    linear_map = to_scan.scale * to_scan.rotation
    scale_matrices = np.zeros((specimen.landmark_count, 3, 3))
    scale_matrices[: len(positions)] = linear_map.T @ estimates.covariances @ linear_map
    if len(positions):
        is_observed = specimen.observed_mask[..., None]
        coordinates = np.where(is_observed, specimen.coordinates, to_scan(positions))
        specimen = replace(specimen, coordinates=coordinates, status=estimates.status[None])
    if not (specimen.unit or scan.unit) and _compute_size_ratio(model, pose) < _DOUBTFUL_SIZE_RATIO:
        specimen = replace(specimen, unit=model.unit)
    warnings = _describe_doubts(model, specimen, poses, pose, matched_fraction, spread)
    return ShapeModelFit(
        settings=settings,
        inputs=inputs,
        warnings=tuple(warnings),
        model=model,
        sample=specimen,
        scale_matrices=scale_matrices * (1 - 2 / DEGREES_OF_FREEDOM),
        degrees_of_freedom=DEGREES_OF_FREEDOM,
        completion=build_completion(scan, surface, pose, fit, sewn, spread),
        pose_matrices=np.array([_build_matrix(candidate, model.size) for candidate in poses]),
        pose_costs=np.array([candidate.cost for candidate in poses]),
        matched_fraction=matched_fraction,
        residual=float(spread.floor * to_scan.scale),
        trial_names=tuple(
            model.names[trial.reference_index] if trial.reference_index >= 0 else ""
            for trial in spread.trials
        ),
        trial_errors=to_scan.scale * np.array([trial.error for trial in spread.trials]),
        used_landmark_count=int(used_mask.sum()),
        uses_bayesian_method=estimates.uses_landmarks,
    )


def _fit_without_repeats(
    model: ShapeModel,
    repeat_mask: BoolArray,
    damaged: Sample,
    settings: ShapeModelFitSettings,
    progress: Progress,
) -> ShapeModelFit:
    """Fit without the references in `repeat_mask` and, if any remain, their individuals."""
    individual_mask = np.isin(model.individual_indices, model.individual_indices[repeat_mask])
    own_mask = repeat_mask if individual_mask.all() else individual_mask
    fit = fit_specimen(model.select_references(~own_mask), damaged, settings, progress)
    names = tuple(compress(model.names, repeat_mask))
    warning = (
        f"{damaged.names[0]} has the same surface as {format_list(names)} in the reference. That "
        "individual was left out, since a specimen cannot be its own reference."
    )
    return replace(
        fit, repeated_names=(*names, *fit.repeated_names), warnings=(warning, *fit.warnings)
    )


def _match_scheme(specimen: Sample, model: ShapeModel) -> Sample:
    """Return `specimen` with the model's landmarks, in its order."""
    landmark_count = len(model.scheme)
    if not landmark_count:
        return specimen
    if specimen.missing.all():
        return adopt_scheme(specimen, model.scheme)
    if specimen.landmark_count != landmark_count:
        raise MorphoError(
            f"{specimen.names[0]} has {format_count(specimen.landmark_count, 'landmark')}, but the "
            f"references have {landmark_count}. Give it the same landmarks in the same order, with "
            "those that are not placed marked missing."
        )
    specimen = reorder_reference(model.scheme, specimen)
    reference = Sample(model.landmarks[:1], scheme=model.scheme)
    return replace(specimen, scheme=merge_schemes(specimen, reference))


def _require_same_bone(name: str, model: ShapeModel, pose: Pose, has_landmarks: bool) -> None:
    max_cost = _MAX_DIGITISED_POSE_COST if has_landmarks else _MAX_POSE_COST
    max_cost = max(max_cost, _POSE_COST_RATIO * float(np.median(model.pose_costs)))
    if (cost := pose.cost / pose.cost_factor) <= max_cost:
        return
    advice = "brush out matrix and plaster, or place three landmarks on it"
    if not len(model.scheme):
        advice += " and on one reference"
    if has_landmarks:
        advice = "check the order and the sides of its landmarks or matched points"
    raise MorphoError(
        f"{name} looks like another bone than the references, or like that of a distant species: "
        f"in its best pose, its mismatch is {cost:.0%}, and the limit is {max_cost:.0%}. If it is "
        f"the same bone, {advice}."
    )


def _calibrate_spread(
    model: ShapeModel, fit: ScanFit, seed: int, progress: Progress
) -> PosteriorSpread:
    if len(set(model.individuals)) >= calibration.MIN_TRIAL_INDIVIDUALS:
        trials = calibration.run_reference_trials(model, fit.gap.inside, progress)
    else:
        trials = calibration.run_hold_out_trials(fit, progress, search_pose=True)
    return PosteriorSpread.from_trials(fit, trials, seed)


def _build_matrix(pose: Pose, size: float) -> FloatArray:
    """Return the homogeneous matrix that maps column vectors from the scan to the mean mesh."""
    transform, matrix = pose.transform, np.eye(4)
    matrix[:3, :3] = size * transform.scale * transform.rotation.T
    matrix[:3, 3] = size * transform.translation
    return matrix


def _compute_size_ratio(model: ShapeModel, pose: Pose) -> float:
    """Return the larger of the scan's and the references' sizes, divided by the smaller."""
    return float(np.exp(abs(np.log(model.expected_scale / pose.transform.scale))))


def _describe_doubts(
    model: ShapeModel,
    specimen: Sample,
    poses: list[Pose],
    pose: Pose,
    matched_fraction: float,
    spread: PosteriorSpread,
) -> list[str]:
    warnings = []
    if len(poses) > 1:
        warnings.append(
            f"The pose is ambiguous: {len(poses)} fit about equally well. Compare them in the 3D "
            "view and choose one under Next step, or set it with Match points."
        )
    if pose.is_reflected and model.is_symmetric:
        warnings.append(
            f"The left and right landmarks of {specimen.names[0]} are swapped, or its scan is a "
            "mirror image. The new landmarks follow its labels."
        )
    if matched_fraction < _DOUBTFUL_MATCHED_FRACTION:
        warnings.append(
            f"Only {matched_fraction:.0%} of the scan matches the model; the rest was ignored. "
            "Check the pose, and brush out matrix, plaster and crushed bone."
        )
    if spread.difficulty > _DOUBTFUL_DIFFICULTY:
        warnings.append(
            f"The scan fits {spread.difficulty:.1f} times worse than the references do, so it may "
            "be unlike them in the gap too. The errors were widened, and may still be too small."
        )
    if _compute_size_ratio(model, pose) > _DOUBTFUL_SIZE_RATIO:
        ratio = model.expected_scale / pose.transform.scale
        warnings.append(
            f"{specimen.names[0]} is {ratio:.2g} times the references' size. Check its unit. The "
            "results are in its own unit."
        )
    return warnings


def _require_consistent_landmarks(model: ShapeModel, fit: ScanFit, targets: FloatArray) -> None:
    """Compare with a `fit` to the surface alone: a constrained one would bend to a wrong point."""
    residuals = targets - model.anchors.interpolate_positions(fit.surface.mesh.vertices)
    if len(indices := np.flatnonzero(np.linalg.norm(residuals, axis=1) > _MAX_LANDMARK_RESIDUAL)):
        names = format_list(model.scheme.names[index] for index in indices)
        raise MorphoError(
            f"These landmarks lie far from where the scan's surface puts them: {names}. Correct "
            "them, or mark them missing."
        )
