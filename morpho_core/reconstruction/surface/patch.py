"""The patch from one reference: a shape model's fit, with only smooth bending as its prior."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from morpho_core.execution.parallel import limit_blas_threads
from morpho_core.landmarks.procrustes import fit_similarity
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import Progress
from morpho_core.model.versioning import stored_as
from morpho_core.registration.nonrigid.deformation_fit import DeformationPrior, LandmarkConstraints
from morpho_core.registration.nonrigid.dense import pose_surface, sample_scan
from morpho_core.registration.nonrigid.open_surface import OpenSurface
from morpho_core.registration.nonrigid.pose_search import Pose
from morpho_core.registration.nonrigid.template import create_template, orient_outward
from morpho_core.shape_models.calibration import run_hold_out_trials
from morpho_core.shape_models.completion import PosteriorSpread, build_completion
from morpho_core.shape_models.model import FIT_MODE_COUNT
from morpho_core.shape_models.patch import build_patch
from morpho_core.shape_models.posing import find_landmark_poses
from morpho_core.shape_models.scan_fit import ScanFit, fit_landmarks, fit_scan

_MAX_REFERENCE_VERTICES = 120_000
_OBSERVED_TOLERANCE = 0.025
_ESTIMATED_TOLERANCE = 0.06
# The initial amplitude of the bending of a mirror image, relative to that of another individual.
_MIRROR_AMPLITUDE = 0.3
# The median residuals at which a reference is unusable: of the surface, and of the landmarks.
_MAX_SURFACE_RESIDUAL = 0.025
_MAX_LANDMARK_RESIDUAL = 0.35
_PROBE_COUNT = 2000
_MIRROR = np.diag([-1.0, 1, 1])


@dataclass(frozen=True, eq=False, kw_only=True)
class GapFilling:
    """A patch and the statistics of its fit, in the damaged specimen's unit.

    For each vertex of `patch`, `scan_indices` is the vertex of the scan that it repeats, or −1, and
    `depths` its distance from the bone. `landmark_residual` is the mean distance between bone and
    reference when that is warped by landmarks alone, and `surface_residual` the median once it is
    fitted. With `ends_at_boundary`, the reference has an open edge within the gap. With
    `over_fracture`, the scan is closed beneath much of the patch. `fracture_faces` of the scan are
    left out of the joined surface. They and the `vertex_errors` are `None` in version 0.1.0.
    """

    patch: Annotated[Mesh, stored_as("patch")]
    scan_indices: Annotated[IntArray, stored_as("borrowed")]
    depths: Annotated[FloatArray, stored_as("depths")]
    reflected: Annotated[bool, stored_as("reflected")]
    landmark_residual: Annotated[float, stored_as("landmark_misfit")]
    surface_residual: Annotated[float, stored_as("surface_misfit")]
    radius: Annotated[float, stored_as("radius")]
    ends_at_boundary: Annotated[bool, stored_as("ends_at_edge")]
    over_fracture: Annotated[bool, stored_as("over_fracture")]
    fracture_faces: Annotated[IntArray | None, stored_as("fracture_faces")] = None
    vertex_errors: Annotated[FloatArray | None, stored_as("vertex_errors")] = None


@limit_blas_threads()
def fill_gap(
    mesh: Mesh,
    landmarks: FloatArray,
    estimated: BoolArray,
    reference_mesh: Mesh | None,
    reference_landmarks: FloatArray,
    progress: Progress,
) -> GapFilling | None:
    """Compute the patch from `reference_mesh`, or from the mirror image if that is `None`.

    Landmarks that are NaN in either specimen are ignored, and `estimated` ones get less weight.
    The result is `None` if the reference cannot be fitted.
    """
    progress(0, "Reading the surfaces")
    surface = OpenSurface.from_mesh(mesh, progress)
    outward, is_flipped = orient_outward(surface)
    template, to_template = create_template(
        reference_mesh or mesh,
        FIT_MODE_COUNT,
        None if reference_mesh else False,
        progress,
        _MAX_REFERENCE_VERTICES,
    )
    known_mask = ~np.isnan(reference_landmarks[:, 0])
    sources, targets = to_template(reference_landmarks[known_mask]), landmarks[known_mask]
    shared_mask = ~np.isnan(targets[:, 0])
    missing_mask = estimated[known_mask] | ~shared_mask
    progress(0.1)
    if reference_mesh:
        prior = DeformationPrior(template, is_adaptive=True)
        points = sample_scan(outward)
        pose = find_landmark_poses(prior, points, targets[shared_mask], sources[shared_mask])[0]
    else:
        template = replace(
            template, surface=replace(template.surface, has_natural_boundaries=False)
        )
        prior = DeformationPrior(template, amplitude=_MIRROR_AMPLITUDE, is_adaptive=True)
        transform = fit_similarity(targets[shared_mask] @ _MIRROR, sources[shared_mask])
        pose = Pose(replace(transform, rotation=_MIRROR @ transform.rotation))
    pose = replace(pose, is_inverted=pose.is_inverted != is_flipped)

    anchors = template.locate_points(sources)
    targets = (
        pose.transform(targets) + anchors.evaluate_points(template.vertices).positions - sources
    )
    tolerances = np.where(missing_mask, _ESTIMATED_TOLERANCE, _OBSERVED_TOLERANCE)
    constraints = LandmarkConstraints(
        anchors[shared_mask], targets[shared_mask], tolerances[shared_mask]
    )
    residuals = (targets - anchors.evaluate_points(template.vertices).positions)[~missing_mask]
    if np.median(np.linalg.norm(residuals, axis=1)) > _MAX_LANDMARK_RESIDUAL:
        return None
    bone, step_progress = pose_surface(surface, pose), progress.create_subrange(0.25, 0.6)
    fit = fit_scan(prior, bone, constraints, anchors[missing_mask], step_progress)
    surface_residual = float(np.median(_measure_distances(fit, fit.deformation.vertices)))
    if surface_residual > _MAX_SURFACE_RESIDUAL:
        return None
    landmark_residual = _measure_distances(fit, fit_landmarks(prior, constraints).vertices).mean()

    trials = []
    if fit.gap.inside.any():
        trials = run_hold_out_trials(fit, progress.create_subrange(0.6, 0.9))
    progress(0.9, "Joining the patch to the bone")
    guide_mask = missing_mask & shared_mask & fit.gap.inside[anchors.nearest_corners]
    sewn = build_patch(fit, targets[guide_mask])
    spread = PosteriorSpread.from_trials(fit, trials, seed=0)
    completion = build_completion(mesh, surface, pose, fit, sewn, spread)
    radius = float(1 / pose.transform.scale)
    return GapFilling(
        patch=completion.patch,
        scan_indices=completion.scan_indices,
        depths=completion.depths,
        reflected=pose.is_reflected,
        landmark_residual=float(landmark_residual * radius),
        surface_residual=surface_residual * radius,
        radius=radius,
        ends_at_boundary=bool((template.surface.on_long_boundary & fit.gap.inside).any()),
        over_fracture=len(completion.fracture_faces) > 0,
        fracture_faces=completion.fracture_faces,
        vertex_errors=completion.vertex_errors,
    )


def _measure_distances(fit: ScanFit, vertices: FloatArray) -> FloatArray:
    """Return the distances to the bone from the template at `vertices`, outside the gap."""
    samples = fit.deformation.prior.template.samples[:_PROBE_COUNT]
    projection = fit.bone.project_points(samples.evaluate_points(vertices).positions)
    mask = ~projection.beyond_boundary & ~fit.gap.inside[samples.nearest_corners]
    return projection.distances[mask] if mask.any() else projection.distances
