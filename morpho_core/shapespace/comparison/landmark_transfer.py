"""Mapping landmarks from the digitised specimens of a sample onto the others."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Annotated, Any, ClassVar

import numpy as np

from morpho_core.execution.pairwise import LOCAL_BACKEND, PairBackend
from morpho_core.execution.parallel import limit_blas_threads, map_in_parallel
from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample, Status
from morpho_core.model.settings import declare_setting
from morpho_core.model.table import Cell, SelectionKey, Table, append_unit, format_length
from morpho_core.model.versioning import stored_as
from morpho_core.shape_models.citations import LUETHI
from morpho_core.shape_models.landmark_prediction import LandmarkPredictor
from morpho_core.shapespace import citations

from .collection import SurfaceCollection, prepare_collection, to_scan_sample
from .landmark_averaging import MAX_SOURCE_COUNT, PairwiseEstimates, estimate_pairwise
from .landmark_mapping import (
    find_fillable_landmarks,
    project_landmarks,
    register_collection,
    update_orientation,
)
from .landmark_sources import group_replicates, group_targets, pool_sources
from .orientation import orient_collection
from .oriented_result import MAPPING_PROCEDURE, OrientedResult
from .settings import OrientationSettings


class TransferSettings(OrientationSettings):
    """The settings of `transfer_landmarks`."""

    sources: tuple[str, ...] = declare_setting(
        "sources",
        (),
        "Transfer from",
        "The digitised specimens to copy. Each target follows those most like it.",
        source="specimen",
        unset="All that are digitised",
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class LandmarkTransfer(OrientedResult):
    """The result of `transfer_landmarks`.

    Arrays have a row for each usable specimen, and then for each of the `reference_count`
    references. `mapped_points` (specimens, landmarks, 3) are the predicted landmarks in each scan's
    own coordinates, or NaN; and `expected_errors` their mean distances from the true ones.
    `absent_mask` is true where no bone was found, and `source_mask` where a landmark was a source.
    A result of version 0.1.0 has neither mask, and its points count as estimates.
    """

    kind: ClassVar[str] = "landmark-transfer"

    settings: Annotated[TransferSettings, stored_as("settings")]
    mapped_points: Annotated[FloatArray, stored_as("carried")]
    source_names: Annotated[tuple[tuple[str, ...], ...], stored_as("guides")]
    absent_mask: Annotated[BoolArray | None, stored_as("absent")] = None
    source_mask: Annotated[BoolArray | None, stored_as("source_mask")] = None
    expected_errors: Annotated[FloatArray | None, stored_as("expected_errors")] = None
    predictor: Annotated[LandmarkPredictor | None, stored_as("predictor")] = None
    reference_count: Annotated[int, stored_as("reference_count")] = 0
    template_name: Annotated[str, stored_as("template_name")] = ""
    pairwise: Annotated[PairwiseEstimates | None, stored_as("pairwise")] = None

    @property
    def target_count(self) -> int:
        return len(self.collection) - self.reference_count

    @cached_property
    def filled_mask(self) -> BoolArray:
        """(specimens, landmarks): true where a missing landmark received a position."""
        return self.collection.sample.missing & ~np.isnan(self.mapped_points[..., 0])

    @cached_property
    def _pooled_sample(self) -> Sample:
        sample, filled_mask = self.collection.sample, self.filled_mask
        new_status = Status.ESTIMATED if self.absent_mask is None else Status.PLACED
        return replace(
            sample,
            coordinates=np.where(filled_mask[..., None], self.mapped_points, sample.coordinates),
            status=np.where(filled_mask, new_status, sample.status),
        )

    @cached_property
    def sample(self) -> Sample:
        """The usable specimens with the transferred landmarks. Existing positions are unchanged."""
        return self._pooled_sample.select(range(self.target_count))

    @cached_property
    def aligned_sample(self) -> Sample:
        """`sample` in the common frame and all of one side, as a Procrustes fit needs."""
        return self.align_scans(self._pooled_sample).select(range(self.target_count))

    @cached_property
    def errors(self) -> FloatArray:
        """(specimens, landmarks): from each observed landmark to its transfer; otherwise NaN."""
        sample = self.collection.sample
        distances = np.linalg.norm(self.mapped_points - sample.coordinates, axis=2)
        return np.where(sample.observed_mask, distances, np.nan)

    def apply_corrections(
        self, corrected: Sample, names: Collection[str] | None = None
    ) -> LandmarkTransfer:
        """Place the landmarks again with more sources, without registering any scan again.

        Parameters
        ----------
        corrected : Sample
            Any of the specimens of `sample`. Their observed landmarks become sources, and those
            that are now missing or distorted stay missing.
        names : collection of str, optional
            The specimens to update, each in about 0.1 s. By default, all.

        Returns
        -------
        LandmarkTransfer
        """
        if self.source_mask is None or self.absent_mask is None:
            raise MorphoError("This transfer is from version 0.1.0. Run it again to correct it.")
        given = self.collection.input_sample
        if corrected.landmark_count != given.landmark_count:
            raise MorphoError(
                f"`corrected` has {corrected.landmark_count} landmarks; expected "
                f"{given.landmark_count}."
            )
        rows = [self.collection.get_index(name) for name in corrected.names]
        input_rows = [given.index(name) for name in corrected.names]
        coordinates, status = given.coordinates.copy(), given.status.copy()
        source_mask, absent_mask = self.source_mask.copy(), self.absent_mask.copy()
        observed_mask = corrected.observed_mask
        source_mask[rows] |= observed_mask & ~given.observed_mask[input_rows]
        absent_mask[rows] |= corrected.missing & self.filled_mask[rows]
        absent_mask[rows] &= ~observed_mask
        coordinates[input_rows] = np.where(
            observed_mask[..., None], corrected.coordinates, coordinates[input_rows]
        )
        status[input_rows] = np.where(observed_mask, Status.OBSERVED, status[input_rows])
        given = replace(given, coordinates=coordinates, status=status)
        result = replace(
            self,
            collection=replace(self.collection, input_sample=given),
            source_mask=source_mask,
            absent_mask=absent_mask,
        )
        return _place_landmarks(result, self.collection.names if names is None else names, SILENT)

    @property
    def has_errors(self) -> bool:
        return bool(np.isfinite(self.errors).any())

    def headline(self) -> str:
        missing_count = int(self.sample.missing.sum())
        if self.filled_mask.any():
            landmarks = format_count(int(self.filled_mask.sum()), "landmark")
            specimens = format_count(int(self.filled_mask.any(axis=1).sum()), "specimen")
            clauses = [f"{landmarks} placed on {specimens}"]
        else:
            clauses = ["No landmarks placed" if missing_count else "No landmarks were missing"]
        if missing_count:
            clauses.append(f"{missing_count:,} left missing")
        if self.has_errors:
            error = format_length(float(np.nanmean(self.errors)), self.sample.unit)
            clauses.append(f"tested error {error}")
        elif self.expected_errors is not None and self.filled_mask.any():
            error = format_length(
                float(self.expected_errors[self.filled_mask].mean()), self.sample.unit
            )
            clauses.append(f"expected error about {error}")
        return "; ".join(clauses)

    def explain_result(self) -> str:
        text = (
            "The source's own digitising error is copied to every scan, and may add to this. To "
            "test it, transfer from two individuals, or use Measurement error."
        )
        if self.has_errors:
            text = (
                "The error is tested between the digitised individuals. Expect more on any that "
                "are unlike them."
            )
        if self.absent_mask is not None and self.absent_mask.any():
            landmarks = format_count(int(self.absent_mask.sum()), "landmark")
            names = format_list(
                list(compress(self.collection.names, self.absent_mask.any(axis=1))), 3
            )
            text += (
                f" No bone was found for {landmarks} of {names}. Reconstruct those, or digitise "
                "them if the bone is there."
            )
        return text

    def tabulate_landmark_errors(self) -> Table:
        rows = [
            (name, int(np.isfinite(errors).sum()), _compute_mean_error(errors))
            for name, errors in zip(self.sample.scheme.names, self.errors.T, strict=True)
        ]
        columns = ["Landmark", "Specimens checked", append_unit("Mean error", self.sample.unit)]
        keys = [SelectionKey(landmark=index) for index in range(len(rows))]
        return Table("Error by landmark", columns, rows, keys)

    def tabulate_specimens(self) -> Table:
        sample = self.collection.sample
        columns: dict[str, Sequence[Cell]] = {
            "Specimen": sample.names,
            "Landmarks placed": self.filled_mask.sum(axis=1).tolist(),
            "From": [", ".join(names) for names in self.source_names],
            append_unit("Mean error", sample.unit): list(map(_compute_mean_error, self.errors)),
        }
        if self.expected_errors is not None:
            errors = np.where(self.filled_mask, self.expected_errors, np.nan)
            title = append_unit("Expected error", sample.unit)
            columns[title] = list(map(_compute_mean_error, errors))
        if self.absent_mask is not None and self.absent_mask.any():
            columns["No bone found for"] = [
                ", ".join(compress(sample.scheme.names, mask)) for mask in self.absent_mask
            ]
        rows = list(zip(*columns.values(), strict=True))
        return Table("Specimens", list(columns), rows, list(map(SelectionKey, sample.names)))

    def tabulate_placed_points(self) -> Table:
        """List the placed landmarks, the least certain first."""
        sample, errors = self.collection.sample, self.expected_errors
        assert errors is not None
        order = np.argsort(-errors[self.filled_mask], kind="stable")
        indices = np.argwhere(self.filled_mask)[order].tolist()
        rows = [
            (sample.names[row], sample.scheme.names[index], float(errors[row, index]))
            for row, index in indices
        ]
        columns = ["Specimen", "Landmark", append_unit("Expected error", sample.unit)]
        keys = [SelectionKey(sample.names[row], index) for row, index in indices]
        return Table("Placed landmarks", columns, rows, keys)

    def tables(self) -> list[Table]:
        tables = [self.tabulate_specimens()]
        if self.expected_errors is not None and self.filled_mask.any():
            tables.append(self.tabulate_placed_points())
        if self.has_errors:
            tables.append(self.tabulate_landmark_errors())
        return [*tables, self.tabulate_orientation(), *self.collection.tabulate_exclusions()]

    def describe_procedure(self) -> str:
        sample = self.collection.sample
        origin = "digitised" if sample.observed_mask.any() else "automatically placed"
        sentences = [self.describe_orientation()]
        if self.source_mask is None:
            source_count = len({name for names in self.source_names for name in names})
            sentences += [
                MAPPING_PROCEDURE,
                f"The {origin} landmarks of {format_count(source_count, 'specimen')} were mapped "
                "onto the others, as the weighted mean of their images from up to 5 of the most "
                "similar, projected onto the scan.",
            ]
        else:
            sources = format_count(int(self.source_mask.any(axis=1).sum()), "specimen")
            sentences += [
                f"Each scan was registered to {self.template_name} under a multiscale "
                "Gaussian-process (Matérn) prior, matching points by position and normal (Lüthi "
                f"et al. 2018). The {origin} landmarks of {sources} were carried to the others by "
                "that correspondence, with more weight on specimens of similar local shape, and "
                "projected onto the scan.",
            ]
        if self.pairwise:
            sentences.append(
                "On whole scans they were first averaged, at a cross-validated weight of "
                f"{self.pairwise.weight:.0%}, with their images from up to {MAX_SOURCE_COUNT} of "
                f"the most similar specimens. {MAPPING_PROCEDURE}"
            )
        sentences.append(f"This placed {format_count(int(self.filled_mask.sum()), 'landmark')}.")
        if self.absent_mask is not None and self.absent_mask.any():
            landmarks = format_count(int(self.absent_mask.sum()), "landmark")
            sentences.append(f"There was no preserved bone for {landmarks}, left missing.")
        if self.has_errors:
            sentences.append(
                "The error is the mean distance from each digitised landmark to its transfer from "
                "other individuals."
            )
        return " ".join(sentences)

    def list_citations(self) -> list[str]:
        return [citations.AUTO3DGM, LUETHI] if self.template_name else [citations.AUTO3DGM]


def _compute_mean_error(errors: FloatArray) -> float | None:
    return None if np.isnan(errors).all() else float(np.nanmean(errors))


def transfer_landmarks(
    scans: Sample, reference: Sample | None = None, **settings: Any
) -> LandmarkTransfer:
    """Place the missing landmarks of scans, from the specimens that are digitised.

    Parameters
    ----------
    scans : Sample
        Scans in any pose, with NaN where 3D landmarks are missing, or with no landmarks at all.
        Estimates are never sources. Automatically placed landmarks are sources only if the sample
        has no digitised ones.
    reference : Sample, optional
        Other digitised scans to transfer from. Without it, some of `scans` must be digitised.
        An individual's repeated digitisations of one scan are averaged: in `reference`, and in
        `scans` if none of its landmarks is missing.
    **settings
        `sources`, the names of the specimens to transfer from (default: all that are digitised),
        and the settings of orientation that `compare_surfaces` takes.

    Returns
    -------
    LandmarkTransfer
        Its `sample` has the new landmarks as `Status.PLACED`, and leaves missing those for which
        no bone was found. Its `errors` (usable specimens, landmarks) are the distances from the
        digitised landmarks to their transfers from other individuals, in the scans' unit.
        Its `expected_errors` are those of each point, and `apply_corrections` refines them all.
    """
    parsed = TransferSettings.from_values(**settings)
    return transfer_in_sample(to_scan_sample(scans), parsed, reference=reference)


@limit_blas_threads()
def transfer_in_sample(
    scans: Sample,
    settings: TransferSettings,
    progress: Progress = SILENT,
    backend: PairBackend = LOCAL_BACKEND,
    reference: Sample | None = None,
) -> LandmarkTransfer:
    """Run `transfer_landmarks` with parsed settings."""
    pooled, source_names = pool_sources(scans, reference, settings.sources)
    target_count = len(group_targets(scans))
    if pooled.dimensions != 3 or not pooled.preserved_mask.any():
        raise MorphoError("No scan has landmarks to transfer. Digitise one of them first.")
    if pooled.scheme.pairs:
        # Reflecting a bilateral structure would swap its left and right landmarks.
        settings = settings.model_copy(update={"mirror": False})
    collection = prepare_collection(pooled, progress.create_subrange(0, 0.2), backend.cache)
    source_mask = _select_sources(collection, source_names)
    orientation = orient_collection(
        collection, settings, backend, progress.create_subrange(0.2, 0.3)
    )
    sources = np.where(source_mask[..., None], collection.sample.coordinates, np.nan)
    registration = register_collection(
        collection,
        orientation,
        sources,
        settings.mirror,
        progress.create_subrange(0.3, 0.8),
        backend.executor,
    )
    predictor = LandmarkPredictor.from_registration(registration, len(collection))
    updated = update_orientation(orientation, registration)
    whole_mask = (updated.rotations == orientation.rotations).all(axis=(1, 2))
    for row in range(len(collection)):
        whole_mask[row] &= (
            row in registration.scans and not registration.scans[row].missing_fraction
        )
    prediction = predictor.predict_landmarks(sources, collection.sample.individual_indices)
    pairwise = estimate_pairwise(
        collection,
        orientation,
        sources,
        prediction,
        whole_mask,
        progress.create_subrange(0.8, 0.95),
    )
    warnings = [*collection.get_warnings(), *orientation.get_warnings(collection.names)]
    if target_count < len(scans) or (
        reference and len(group_replicates(reference)) < len(reference)
    ):
        warnings.append("Repeated digitisations of a source scan were averaged.")
    if failures := registration.failures:
        names = format_list(collection.names[row] for row in failures)
        warnings.append(
            f"No landmarks were placed on {names}, which could not be registered. "
            f"{next(iter(failures.values()))} Check its orientation in the gallery."
        )
    result = LandmarkTransfer(
        settings=settings,
        inputs=get_fingerprints(scans=scans, reference=reference),
        warnings=tuple(warnings),
        collection=collection,
        orientation=updated,
        mapped_points=np.full_like(collection.sample.coordinates, np.nan),
        source_names=(),
        absent_mask=np.zeros_like(source_mask),
        source_mask=source_mask,
        predictor=predictor,
        pairwise=pairwise,
        reference_count=sum(index >= target_count for index in collection.input_indices),
        template_name=collection.names[registration.template_index],
    )
    if not result.target_count:
        raise MorphoError(f"None of the scans can be used. {warnings[0]}")
    return _place_landmarks(result, collection.names, progress.create_subrange(0.95, 1))


def _select_sources(collection: SurfaceCollection, source_names: Sequence[str]) -> BoolArray:
    """Return the (specimens, landmarks) mask of the landmarks to transfer."""
    sample = collection.sample
    has_observed = collection.input_sample.observed_mask.any()
    usable_mask = sample.observed_mask if has_observed else sample.preserved_mask
    indices = [collection.get_index(name) for name in source_names]
    if names := [sample.names[index] for index in indices if not usable_mask[index].any()]:
        raise MorphoError(
            f"There are no digitised landmarks on {format_list(names)}. Choose a digitised "
            "specimen."
        )
    if not usable_mask.any():
        raise MorphoError("No specimen with landmarks has a usable scan. Digitise another.")
    is_chosen = np.isin(np.arange(len(sample)), indices) | (not indices)
    source_mask: BoolArray = usable_mask & is_chosen[:, None]
    return source_mask


def _place_landmarks(
    result: LandmarkTransfer, names: Collection[str], progress: Progress
) -> LandmarkTransfer:
    """Predict the landmarks from the result's sources, and update the specimens in `names`."""
    predictor, source_mask = result.predictor, result.source_mask
    assert predictor and source_mask is not None and result.absent_mask is not None
    sample, individuals = result.collection.sample, result.collection.sample.individual_indices
    sources = np.where(source_mask[..., None], sample.coordinates, np.nan)
    prediction = predictor.predict_landmarks(sources, individuals)
    if result.pairwise:
        prediction = result.pairwise.blend_prediction(prediction)
    fill_mask = find_fillable_landmarks(sample) & ~result.absent_mask
    fill_mask[result.target_count :] = False
    requested = np.where((fill_mask | sample.observed_mask)[..., None], prediction.points, np.nan)

    def project_row(row: int) -> tuple[FloatArray, BoolArray]:
        scan = sample.meshes[row] or result.collection.shapes[row].mesh
        return project_landmarks(scan, predictor, row, requested[row])

    rows = [sample.index(name) for name in names]
    points, absent_mask = result.mapped_points.copy(), result.absent_mask.copy()
    outputs = map_in_parallel(project_row, rows, progress, "Placing the landmarks")
    for row, (projected, is_absent) in zip(rows, outputs, strict=True):
        points[row] = projected
        absent_mask[row] |= is_absent & fill_mask[row]
    points[absent_mask] = np.nan
    distances = predictor.compute_shape_distances()
    distances[:, ~source_mask.any(axis=1)] = np.nan
    np.fill_diagonal(distances, np.nan)
    source_names = tuple(
        tuple(sample.names[index] for index in nearest if not np.isnan(distances[row, index]))
        for row, nearest in enumerate(np.argsort(distances)[:, :MAX_SOURCE_COUNT])
    )
    return replace(
        result,
        mapped_points=points,
        absent_mask=absent_mask,
        expected_errors=np.where(np.isnan(points[..., 0]), np.nan, prediction.expected_errors),
        source_names=source_names,
    )
