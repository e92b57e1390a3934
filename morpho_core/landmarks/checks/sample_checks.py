"""Checking a sample for digitising errors and distortion."""

from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.landmarks.robust_fit import MIN_LANDMARKS_TO_FIT, compute_nanmedian, compute_norms
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.sample import Sample, as_sample

from .duplicate_checks import check_duplicates
from .expectation import compute_expectation
from .mesh_checks import check_mesh, compute_mesh_radius
from .repairs import Fault, Finding, build_exclusion
from .residual_checks import check_residuals
from .shape_checks import ShapeCheck
from .shear_checks import check_lone_specimen
from .size_checks import check_sizes

_MAX_REFERENCE_COUNT = 200
# Beyond this a coordinate is a code for "missing", and its square would overflow.
_MAX_COORDINATE = 1e40


def check_sample(
    landmarks: Sample | ArrayLike,
    reference: Sample | ArrayLike | None = None,
    progress: Progress = SILENT,
) -> list[Finding]:
    """Find probable errors in a sample, without changing it.

    Estimated landmarks are treated as missing.

    Parameters
    ----------
    landmarks : Sample or array_like of shape ([specimens,] landmarks, dimensions)
        The specimens to check, NaN where missing. A sample's meshes are checked too.
    reference : Sample or array_like of shape ([specimens,] landmarks, dimensions), optional
        What to compare them with. By default, each other.
    progress : Progress, optional
        Reports progress, and allows cancellation.

    Returns
    -------
    list of Finding
        The most serious first. Pass their repairs to `repaired`.

    Examples
    --------
    >>> import morpho_core as mc
    >>> points = mc.simulated_crania().coordinates.copy()
    >>> points[3] *= 10
    >>> [(finding.specimen, finding.fault) for finding in mc.check_sample(points)]
    [('Specimen 4', 'scale')]
    """
    sample = as_sample(landmarks).without_estimates()
    if reference is not None:
        reference = as_sample(reference).without_estimates()
        if reference.coordinates.shape[1:] != sample.coordinates.shape[1:]:
            raise MorphoError(
                f"The sample has {sample.landmark_count} landmarks in {sample.dimensions}D, but "
                f"the reference has {reference.landmark_count} in {reference.dimensions}D."
            )
    if np.nanmax(np.abs(sample.coordinates), initial=0) > _MAX_COORDINATE:
        bounded = np.clip(sample.coordinates, -_MAX_COORDINATE, _MAX_COORDINATE)
        sample = replace(sample, coordinates=bounded)
    mesh_fraction = 0.5 if sample.has_meshes else 0.0
    rows = progress.create_subrange(0, mesh_fraction).track_items(range(len(sample)))
    findings = [finding for row in rows if (finding := check_mesh(sample, row))]
    off_mesh_names = {finding.specimen for finding in findings if not finding.landmarks}
    comparison_progress = progress.create_subrange(mesh_fraction, 0.9)
    for finding in _compare_specimens(sample, reference, comparison_progress):
        if finding.specimen in off_mesh_names:
            # The mesh does not have the landmarks' error, so their repair must not move it.
            repairs = tuple(replace(repair, parts="landmarks") for repair in finding.repairs)
            finding = replace(finding, repairs=repairs)
        findings.append(finding)
    findings += check_duplicates(sample, progress.create_subrange(0.9, 1))
    faults = get_args(Fault)
    return sorted(
        findings, key=lambda finding: (faults.index(finding.fault), sample.index(finding.specimen))
    )


def compute_extents(sample: Sample) -> FloatArray:
    """Return median radii: zero where most landmarks coincide, NaN where too few are present."""
    extents = np.full(len(sample), np.nan)
    usable = (~sample.missing).sum(axis=1) >= MIN_LANDMARKS_TO_FIT
    for rows in np.array_split(np.flatnonzero(usable), len(sample) // 100 + 1):
        if len(rows):
            points = sample.coordinates[rows]
            radii = compute_norms(points - compute_nanmedian(points, 1)[:, None])
            extents[rows] = compute_nanmedian(radii, 1)
    return extents


def _compare_specimens(
    sample: Sample, reference: Sample | None, progress: Progress
) -> Iterator[Finding]:
    extents = compute_extents(sample)
    for name in np.array(sample.names, object)[extents == 0]:
        message = "Most of its landmarks lie in one spot, as when zeros stand for missing values."
        yield Finding("unlike", name, message, (build_exclusion(name),))
    rows = np.flatnonzero(extents > 0)
    if not len(rows):
        sizes = np.array(list(map(compute_mesh_radius, progress.track_items(sample.meshes))))
        yield from check_sizes(sample.names, sample.groups, sizes, sizes > 0, "the other meshes")
        return

    points, is_reference, label = _append_reference(sample, rows, reference)
    if len(points) < 2:
        if finding := check_lone_specimen(sample, rows[0]):
            yield finding
        return
    individuals = len(sample) + np.arange(len(points))
    if len(np.unique(sample.individual_indices[rows])) > 2:
        individuals[: len(rows)] = sample.individual_indices[rows]
    expectation = compute_expectation(
        points, is_reference, individuals, progress.create_subrange(0, 0.6)
    )
    check = ShapeCheck(sample, expectation, label)
    is_compared = ~np.isnan(expectation.expected[..., 0] + expectation.fitted[..., 0])
    has_fit = is_compared.sum(axis=1) >= MIN_LANDMARKS_TO_FIT
    sizes = np.where(has_fit, expectation.fits.radii, np.nan)
    is_valid = is_compared.copy()
    for model_row in progress.create_subrange(0.6, 0.7).track_items(range(len(rows))):
        for finding in check.check_specimen(rows[model_row], model_row):
            if finding.fault == "unlike" or finding.expected is None:
                # A failed fit gives no size.
                sizes[model_row], is_valid[model_row] = np.nan, False
            is_valid[model_row, list(finding.landmarks)] = False
            yield finding
    yield from check_residuals(
        check, rows, is_compared, is_valid, individuals, progress.create_subrange(0.7, 1)
    )
    if reference is None or "" in (sample.unit, reference.unit) or sample.unit == reference.unit:
        # The rows of the reference have no name, and are not reported.
        padding = [""] * (len(points) - len(rows))
        names = [sample.names[row] for row in rows] + padding
        groups = np.array(sample.groups)[rows].tolist() + padding
        size_findings = check_sizes(names, groups, sizes, is_reference, label)
        yield from (finding for finding in size_findings if finding.specimen)


def _append_reference(
    sample: Sample, rows: IntArray, reference: Sample | None
) -> tuple[FloatArray, BoolArray, str]:
    """Return the points of `rows` and of the reference, the mask of references, and their label."""
    points = sample.coordinates if len(rows) == len(sample) else sample.coordinates[rows]
    if reference is not None and len(usable := np.flatnonzero(compute_extents(reference) > 0)):
        added = reference.coordinates[usable[:: len(usable) // _MAX_REFERENCE_COUNT + 1]]
        points = np.concatenate([points, added])
        return points, np.arange(len(points)) >= len(rows), "the reference"
    if len(rows) == 2:
        return points, np.array([True, False]), sample.names[rows[0]]
    return points, np.ones(len(rows), bool), "the other specimens"
