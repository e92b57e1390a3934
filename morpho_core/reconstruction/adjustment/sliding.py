"""Sliding a sample's curve and surface semilandmarks by bending energy."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import batched

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.execution.parallel import limit_blas_threads, map_in_parallel
from morpho_core.landmarks.handedness import detect_reflections, find_reflected_minority
from morpho_core.landmarks.procrustes import gpa
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample, Status, as_sample
from morpho_core.model.scheme import find_semilandmarks
from morpho_core.reconstruction.estimators.requirements import select_complete_references

from .relaxation import FINAL_TOLERANCE, PRELIMINARY_TOLERANCE, BendingEnergy
from .result import require_any_success
from .sliding_result import Sliding, SlidingSettings
from .specimen_sliding import PreparedSpecimen, SlidSpecimen, prepare_specimen, slide_batch

MAX_LANDMARKS = 3000
# Specimens slide together for speed, while their stiffness matrices have this many entries in all.
_MAX_BATCH_ENTRIES = 1 << 21


def slide(
    specimens: Sample | ArrayLike,
    reference: Sample | ArrayLike | None = None,
    *,
    curves: Iterable[Sequence[int]] | None = None,
    surface_points: Iterable[int] | None = None,
    meshes: Sequence[Mesh | None] | None = None,
    missing: str = "lost",
) -> Sliding:
    """Slide semilandmarks to minimise the bending energy from a target (Bookstein 1991).

    Only landmarks on preserved bone determine the result. They are projected onto the scan, if
    there is one.

    Parameters
    ----------
    specimens : Sample or array_like of shape ([specimens,] landmarks, dimensions)
        NaN where missing.
    reference : Sample or array_like of shape ([specimens,] landmarks, dimensions), optional
        The target is the mean of its complete specimens. By default, that of `specimens`.
    curves : iterable of sequences of int, optional
        Each curve's indices in order, including both fixed ends. A closed curve ends on its first
        index. By default, the scheme's.
    surface_points : iterable of int, optional
        The indices of the surface semilandmarks. By default, the scheme's.
    meshes : sequence of Mesh or None, optional
        One scan for each specimen. By default, the sample's own.
    missing : {"lost", "unplaced"}, default "lost"
        Whether missing surface points are estimated in a gap, or placed on the scan.

    Returns
    -------
    Sliding
        With the slid `sample`.

    Examples
    --------
    >>> import morpho_core as mc
    >>> target = [[0, 0], [1, 0], [2, 0], [1, 2]]
    >>> result = mc.slide([[0, 0], [0.6, 0], [2, 0], [1, 2]], target, curves=[[0, 1, 2]])
    >>> result.sample.coordinates[0, 1].round(2).tolist()
    [1.0, 0.0]
    """
    sample = as_sample(specimens)
    scheme = sample.scheme
    if curves is not None:
        scheme = replace(scheme, curves=tuple(tuple(map(int, curve)) for curve in curves))
    if surface_points is not None:
        scheme = replace(scheme, surface_points=tuple(map(int, surface_points)))
    sample = replace(sample, scheme=scheme, meshes=tuple(meshes or sample.meshes))
    reference_sample = None if reference is None else as_sample(reference)
    return slide_sample(sample, reference_sample, SlidingSettings.from_values(missing=missing))


@limit_blas_threads()
def slide_sample(
    specimens: Sample,
    reference: Sample | None,
    settings: SlidingSettings,
    progress: Progress = SILENT,
) -> Sliding:
    """Slide `specimens` toward the mean of `reference`, or toward their own if that is `None`."""
    inputs = get_fingerprints(specimens=specimens, reference=reference)
    target_specimens = _select_target_specimens(specimens, reference)
    if not (specimens.scheme.curves or specimens.scheme.surface_points):
        source = target_specimens.scheme
        scheme = replace(
            specimens.scheme, curves=source.curves, surface_points=source.surface_points
        )
        specimens = replace(specimens, scheme=scheme)
    _require_semilandmarks(specimens)

    slider = _SampleSlider(specimens, settings)
    all_rows = range(len(specimens))
    energy = BendingEnergy(gpa(target_specimens.coordinates).consensus)
    target_size = len(target_specimens)
    # Placing the missing surface points may complete any specimen.
    mean_rows = all_rows if settings.missing == "unplaced" else np.flatnonzero(specimens.complete)
    if reference is None and len(mean_rows) > 1:
        # One update is enough: the mean of slid specimens is stationary to first order.
        outcomes = slider.slide_rows(
            list(mean_rows), energy, PRELIMINARY_TOLERANCE, progress.create_subrange(0, 0.5)
        )
        progress = progress.create_subrange(0.5, 1)
        shapes = [
            outcome.points
            for outcome in outcomes
            if isinstance(outcome, SlidSpecimen)
            and not outcome.is_free.any()
            and not detect_reflections(outcome.points, energy.target)
        ]
        if shapes:
            energy, target_size = BendingEnergy(gpa(shapes).consensus), len(shapes)
    outcomes = slider.slide_rows(all_rows, energy, FINAL_TOLERANCE, progress)
    failures = [outcome for outcome in outcomes if isinstance(outcome, str)]
    require_any_success(failures, specimens)

    slid = {
        row: outcome for row, outcome in enumerate(outcomes) if isinstance(outcome, SlidSpecimen)
    }
    coordinates, status = specimens.coordinates.copy(), specimens.status.copy()
    projected_mask = np.zeros(status.shape, bool)
    before, after = np.full((2, len(specimens)), np.nan)
    for row, outcome in slid.items():
        coordinates[row], projected_mask[row] = outcome.points, outcome.is_projected
        status[row, specimens.missing[row] & outcome.is_free] = Status.ESTIMATED
        status[row, specimens.missing[row] & outcome.is_projected] = Status.PLACED
        before[row], after[row] = outcome.energy_before, outcome.energy_after
    return Sliding(
        settings=settings,
        inputs=inputs,
        warnings=(*failures, *_list_warnings(specimens, slid)),
        before=specimens,
        sample=replace(specimens, coordinates=coordinates, status=status),
        adjusted_rows=np.array(list(slid)),
        energy_before=before,
        energy_after=after,
        reference_size=0 if reference is None else target_size,
        own_mean_size=target_size if reference is None else 0,
        projected_mask=projected_mask,
    )


def _list_warnings(specimens: Sample, slid: dict[int, SlidSpecimen]) -> list[str]:
    warnings = []
    if names := [specimens.names[row] for row, outcome in slid.items() if not outcome.converged]:
        warnings.append(
            f"The sliding of {format_list(names)} did not converge. Check that the semilandmarks "
            "are in order, and that fixed landmarks surround them."
        )
    if names := [specimens.names[row] for row, outcome in slid.items() if outcome.off_scan_count]:
        off_scan_count = sum(outcome.off_scan_count for outcome in slid.values())
        warnings.append(
            f"In {format_list(names)}, {format_count(off_scan_count, 'semilandmark')} lay too far "
            "from the scan to be projected onto it. Move them, or mark them missing."
        )
    return warnings


def _require_one_side(specimens: Sample) -> None:
    if (is_reflected := find_reflected_minority(specimens.coordinates)).any():
        names = format_list(specimens.names[row] for row in np.flatnonzero(is_reflected))
        raise MorphoError(
            f"The sample mixes mirror images: {names} against the rest. Mirror "
            f"{'it' if is_reflected.sum() == 1 else 'them'} first, in the sample's Checks tab."
        )


def _select_target_specimens(specimens: Sample, reference: Sample | None) -> Sample:
    """Return the complete specimens whose mean is the initial target."""
    if not len(specimens) or not 0 < specimens.landmark_count <= MAX_LANDMARKS:
        raise MorphoError(f"Sliding needs specimens with landmarks, at most {MAX_LANDMARKS:,}.")
    if reference is None and (len(specimens) == 1 or not specimens.complete.any()):
        raise MorphoError(
            f"{format_list(specimens.names, 2)} cannot slide without a shape to slide toward. "
            "Choose complete specimens, with no estimated landmarks, as the reference."
        )
    if reference is None:
        _require_one_side(specimens.select(specimens.complete))
    return select_complete_references(specimens, specimens if reference is None else reference)


def _require_semilandmarks(specimens: Sample) -> None:
    on_curve, on_surface = find_semilandmarks(specimens.scheme)
    if not (on_curve | on_surface).any():
        raise MorphoError(
            "None of these landmarks is a semilandmark. Give their curves or surface points under "
            "Edit ▸ Landmark template."
        )
    if on_surface.any() and specimens.dimensions == 2:
        raise MorphoError("Surface points need 3D landmarks. In 2D, put them on curves.")


class _SampleSlider:
    def __init__(self, sample: Sample, settings: SlidingSettings) -> None:
        self._sample, self._settings = sample, settings
        # Complete specimens without a scan, whose preparation does not depend on the target.
        self._prepared: dict[int, PreparedSpecimen] = {}
        # The points of each row after its latest slide, from which the next one starts.
        self._slid_points: dict[int, FloatArray] = {}

    def slide_rows(
        self, rows: Sequence[int], energy: BendingEnergy, tolerance: float, progress: Progress
    ) -> list[SlidSpecimen | str]:
        """Return each row's outcome, or the reason why it was not slid."""
        sample = self._sample
        rows_by_constraints: dict[object, list[int]] = {}
        for row in rows:
            key = row if sample.meshes[row] else sample.preserved_mask[row].tobytes()
            rows_by_constraints.setdefault(key, []).append(row)
        batch_size = _MAX_BATCH_ENTRIES // sample.coordinates[0].size ** 2 + 1
        batches = [
            batch
            for group in rows_by_constraints.values()
            for batch in batched(group, batch_size, strict=False)
        ]
        outcomes: dict[int, SlidSpecimen | str] = {}
        for batch_outcomes in map_in_parallel(
            lambda batch: self._slide_batch(batch, energy, tolerance, progress),
            batches,
            progress,
            "Sliding",
        ):
            outcomes |= batch_outcomes
        return [outcomes[row] for row in rows]

    def _slide_batch(
        self, rows: Sequence[int], energy: BendingEnergy, tolerance: float, progress: Progress
    ) -> dict[int, SlidSpecimen | str]:
        sample, batch = self._sample, []
        outcomes: dict[int, SlidSpecimen | str] = {}
        for row in rows:
            try:
                specimen = self._prepared.get(row) or prepare_specimen(
                    sample, row, energy, self._settings
                )
            except MorphoError as error:
                outcomes[row] = f"{sample.names[row]} was not slid. {error}"
                continue
            batch.append(specimen)
            if sample.complete[row] and sample.meshes[row] is None:
                self._prepared[row] = specimen
        if batch:
            slid_rows = [specimen.row for specimen in batch]
            spacing = np.array([self._slid_points.get(row, energy.target) for row in slid_rows])
            slid = slide_batch(sample, batch, spacing, energy, tolerance, progress)
            for row, outcome in zip(slid_rows, slid, strict=True):
                outcomes[row], self._slid_points[row] = outcome, outcome.points
        return outcomes
