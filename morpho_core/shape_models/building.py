"""Building a shape model from a sample of scans."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample
from morpho_core.surfaces.geometry import mesh_geometry

from .landmark_anchors import LandmarkAnchors
from .model import ShapeModel
from .sample_registration import SampleRegistration, register_scans
from .scan_registration import RegistrationRequest
from .settings import ShapeModelSettings

MAX_SCAN_COUNT = 1000
_MAX_MISSING_FRACTION = 0.1
_MAX_TEMPLATE_ATTEMPTS = 2


def build_shape_model(
    sample: Sample | Sequence[Mesh],
    *,
    progress: Progress = SILENT,
    executor: Executor | None = None,
    **settings: Any,
) -> ShapeModel:
    """Build a statistical model of a bone's surface from whole scans.

    Parameters
    ----------
    sample : Sample or sequence of Mesh
        From 1 to 1,000 scans in any pose, left and right mixed, with landmarks on some, all or
        none. A scan that registers badly is excluded, and named in the result's `exclusions`.
    progress : Progress, optional
        Reports progress and signals cancellation. By default it does neither.
    executor : Executor, optional
        Where the scans are registered, such as a `Cluster`. By default, on this computer's cores.
    **settings
        `template`, the name of the scan whose mesh the model keeps; and `symmetry`, which is
        "detect" (the default), "midline" or "paired".

    Returns
    -------
    ShapeModel

    References
    ----------
    Lüthi M, Gerig T, Jud C, Vetter T (2018). Gaussian process morphable models. IEEE Transactions
    on Pattern Analysis and Machine Intelligence 40:1860–1873.
    """
    if not isinstance(sample, Sample):
        sample = Sample(meshes=tuple(sample))
    return build_sample_model(
        sample, ShapeModelSettings.from_values(**settings), progress, executor
    )


def build_sample_model(
    sample: Sample,
    settings: ShapeModelSettings,
    progress: Progress = SILENT,
    executor: Executor | None = None,
) -> ShapeModel:
    registration = _register_sample(sample, settings, progress, executor)
    exclusions = {
        name: registration.failures.get(row, "It has no scan.")
        for row, name in enumerate(sample.names)
        if row not in registration.scans
    }
    rows, scans = list(registration.scans), list(registration.scans.values())
    observed = np.where(sample.observed_mask[..., None], sample.coordinates, np.nan)
    template_mesh = sample.meshes[registration.template_index]
    return ShapeModel(
        settings=settings,
        inputs=get_fingerprints(reference=sample),
        warnings=_describe_exclusions(exclusions),
        names=tuple(sample.names[row] for row in rows),
        individuals=tuple(sample.individuals[row] for row in rows),
        template_name=sample.names[registration.template_index],
        exclusions=exclusions,
        faces=registration.template.surface.mesh.faces,
        is_symmetric=registration.template.is_symmetric,
        shapes=np.array([scan.vertices for scan in scans], np.float32),
        scan_points=np.array([scan.points for scan in scans]),
        scan_measures=np.array([scan.measures for scan in scans]),
        landmarks=np.array([registration.scans[row].transform(observed[row]) for row in rows]),
        sizes=np.array([1 / scan.transform.scale for scan in scans]),
        residuals=np.array([scan.residual for scan in scans]),
        pose_costs=np.array([scan.pose_cost for scan in scans]),
        reflected_mask=np.array([np.linalg.det(scan.transform.rotation) < 0 for scan in scans]),
        anchors=LandmarkAnchors.from_registration(registration),
        scheme=sample.scheme,
        unit=sample.unit or (template_mesh.unit if template_mesh else ""),
    )


def _register_sample(
    sample: Sample, settings: ShapeModelSettings, progress: Progress, executor: Executor | None
) -> SampleRegistration:
    """Register a template to each scan. If most fail, the template is at fault and is replaced."""
    if sample.landmark_count and sample.dimensions != 3:
        raise MorphoError("The scans' landmarks have 2 coordinates; expected 3.")
    landmarks = np.where(sample.observed_mask[..., None], sample.coordinates, np.nan)
    requests = {
        row: RegistrationRequest(replace(mesh, name=sample.names[row]), landmarks[row])
        for row, mesh in enumerate(sample.meshes)
        if mesh is not None
    }
    if not requests:
        raise MorphoError("The reference has no scans. Open a directory of meshes of whole bones.")
    if len(requests) > MAX_SCAN_COUNT:
        raise MorphoError(
            f"There are {len(requests):,} scans; a model takes at most {MAX_SCAN_COUNT:,}."
        )
    is_symmetric, attempts = {"midline": True, "paired": False}.get(settings.symmetry), []
    for index in _list_template_candidates(sample, list(requests), settings)[
        :_MAX_TEMPLATE_ATTEMPTS
    ]:
        attempts.append(
            register_scans(requests, index, is_symmetric, progress, executor, _MAX_MISSING_FRACTION)
        )
        if 2 * len(attempts[-1].scans) > len(requests):
            break
    return max(attempts, key=lambda attempt: len(attempt.scans))


def _list_template_candidates(
    sample: Sample, rows: list[int], settings: ShapeModelSettings
) -> list[int]:
    """Sort `rows`: by how typical their area is for their radius."""
    if settings.template:
        if (row := sample.index(settings.template)) not in rows:
            raise MorphoError(f"{settings.template} has no scan. Choose another template.")
        return [row]
    ratios = np.array([_compute_area_ratio(mesh) for mesh in sample.meshes if mesh is not None])
    if np.isnan(ratios).all():
        return rows[:1]
    deviations = np.abs(np.log(ratios / np.nanmedian(ratios)))
    return [rows[index] for index in np.argsort(deviations, kind="stable")]


def _compute_area_ratio(mesh: Mesh) -> float:
    areas = np.nan_to_num(mesh_geometry.compute_face_areas(mesh), posinf=0)
    if not areas.sum() > 0:
        return np.nan
    centers = mesh_geometry.compute_face_centers(mesh)[areas > 0]
    return float(areas.sum() / np.trace(np.cov(centers.T, aweights=areas[areas > 0], ddof=0)))


def _describe_exclusions(exclusions: dict[str, str]) -> tuple[str, ...]:
    """Return a warning for each reason, or one for all if there are many."""
    if len(exclusions) <= 2:
        return tuple(f"{name} was left out. {reason}" for name, reason in exclusions.items())
    return (
        f"{format_count(len(exclusions), 'specimen')} could not be registered and were left out: "
        f"{format_list(exclusions)}. {next(iter(exclusions))}: {next(iter(exclusions.values()))}",
    )
