"""Linear distances, angles and indices between landmarks, as columns of a table."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import Result, get_fingerprints
from morpho_core.model.sample import Sample, as_sample
from morpho_core.model.settings import Settings, declare_setting
from morpho_core.model.table import Cell, SelectionKey, Table
from morpho_core.model.versioning import stored_as
from morpho_core.numerics.farthest_points import sample_farthest_points
from morpho_core.reconstruction.estimators.reference import AlignedReference

from .common.runner import MIN_REFERENCE_COUNT, draw_estimated_landmarks

MAX_MEASUREMENTS = 2000
_DEFAULT_LANDMARK_COUNT = 4
_DRAW_COUNT = 400


class MeasurementSettings(Settings):
    """The settings of `measure_landmarks`."""

    landmarks: tuple[str, ...] = declare_setting(
        "landmarks",
        (),
        "Between landmarks",
        "Every distance between the ticked landmarks is measured.",
        source="landmark",
        unset="Four far apart",
    )
    angles: bool = declare_setting(
        "angles", False, "Angles", "The angle at each landmark, between each two others."
    )
    indices: bool = declare_setting(
        "indices",
        False,
        "Indices",
        "For each two distances, 100 times the shorter over the longer.",
    )
    seed: int = declare_setting(
        "seed", 1, "Random seed", "For the draws of estimated landmarks.", ge=0, advanced=True
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class LandmarkMeasurements(Result):
    """The result of `measure_landmarks`.

    `values` (specimens, measurements) is NaN where a landmark is not preserved, and has the
    `titles`. `estimates` has the 2.5%, 50% and 97.5% quantiles, along its last axis, of those that
    rest on estimated landmarks. `sample` is a table of the specimens' columns and `values`.
    """

    kind: ClassVar[str] = "landmark-measurements"

    settings: Annotated[MeasurementSettings, stored_as("settings")]
    specimens: Annotated[Sample, stored_as("specimens")]
    landmark_names: Annotated[tuple[str, ...], stored_as("landmark_names")]
    titles: Annotated[tuple[str, ...], stored_as("titles")]
    values: Annotated[FloatArray, stored_as("values")]
    estimates: Annotated[FloatArray, stored_as("estimates")]

    @cached_property
    def sample(self) -> Sample:
        columns = {
            title: tuple("" if np.isnan(value) else f"{value:.8g}" for value in column)
            for title, column in zip(self.titles, self.values.T, strict=True)
        }
        return replace(self.specimens, columns=self.specimens.columns | columns)

    def headline(self) -> str:
        measurements = format_count(len(self.titles), "measurement")
        return f"{measurements} taken on {format_count(len(self.specimens), 'specimen')}."

    def explain_result(self) -> str:
        if not (absent_count := int(np.isnan(self.values).sum())):
            return ""
        text = f"{format_count(absent_count, 'cell')} left empty, for unpreserved landmarks."
        if np.isfinite(self.estimates).any():
            text += " The table “Estimated values” gives intervals where it was estimated."
        return text

    def tabulate_values(self) -> Table:
        names = self.specimens.names
        rows: list[list[Cell]] = [
            [name, group, *(None if np.isnan(value) else value for value in row)]
            for name, group, row in zip(
                names, self.specimens.groups, self.values.tolist(), strict=True
            )
        ]
        return Table(
            "Measurements",
            ["Specimen", "Group", *self.titles],
            rows,
            list(map(SelectionKey, names)),
        )

    def tables(self) -> list[Table]:
        rows = [
            (self.specimens.names[row], self.titles[column], *self.estimates[row, column].tolist())
            for row, column in np.argwhere(np.isfinite(self.estimates[..., 1])).tolist()
        ]
        columns = ["Specimen", "Measurement", "95% interval from", "Median", "95% interval to"]
        return [
            self.tabulate_values(),
            *([Table("Estimated values", columns, rows)] if rows else []),
        ]

    def describe_procedure(self) -> str:
        kinds = ["straight-line distances"]
        if self.settings.angles:
            kinds.append("angles")
        if self.settings.indices:
            kinds.append("indices (100 times one distance over another)")
        text = (
            f"All {format_list(kinds)} between landmarks {format_list(self.landmark_names, 12)} "
            f"were computed for {format_count(len(self.specimens), 'specimen')}, from landmarks on "
            "preserved bone."
        )
        if np.isfinite(self.estimates).any():
            text += (
                f" Those that rest on estimated landmarks are reported separately, over "
                f"{_DRAW_COUNT} draws from their posterior under a Bayesian shape model of the "
                "complete specimens."
            )
        return text


def measure_landmarks(
    sample: Sample | ArrayLike, *, progress: Progress = SILENT, **settings: Any
) -> LandmarkMeasurements:
    """Measure the distances between landmarks, and optionally their angles and indices.

    Parameters
    ----------
    sample : Sample or array_like of shape (specimens, landmarks, 2 or 3)
        In their own size, not superimposed.
    progress : Progress, optional
        Reports progress, and allows cancellation.
    **settings
        `landmarks`, the names of those to measure between (default: four that are far apart);
        `angles` and `indices` (default False); and `seed`.

    Returns
    -------
    LandmarkMeasurements
        Its `sample` is a table that `estimate_dimorphism` takes. Distances are in the sample's
        unit, and angles in degrees.

    Examples
    --------
    >>> import morpho_core as mc
    >>> mc.measure_landmarks([[0, 0], [3, 0], [0, 4]]).values.tolist()
    [[3.0, 4.0, 5.0]]
    """
    sample, options = as_sample(sample), MeasurementSettings.from_values(**settings)
    indices = _select_landmarks(sample, options)
    names = tuple(sample.scheme.names[index] for index in indices)
    points = sample.without_estimates().coordinates[:, indices]
    design = _MeasurementDesign(points, options)
    values = design.compute_values(points)
    estimates = np.full((*values.shape, 3), np.nan)
    is_drawn = sample.estimated_mask[:, indices].any(axis=1) & ~sample.missing.any(axis=1)
    if is_drawn.any() and sample.complete.sum() >= MIN_REFERENCE_COUNT:
        reference = AlignedReference.from_coordinates(
            sample.coordinates[sample.complete], sample.scheme
        )
        rng = np.random.default_rng(options.seed)
        for row in progress.track_items(np.flatnonzero(is_drawn).tolist(), "Drawing landmarks"):
            specimen = sample.select(row)
            draws = specimen.coordinates.repeat(_DRAW_COUNT, axis=0)
            draws[:, specimen.estimated_mask[0]] = draw_estimated_landmarks(
                specimen, reference, _DRAW_COUNT, rng, SILENT
            )
            drawn_values = design.compute_values(draws[:, indices])
            estimates[row] = np.quantile(drawn_values, (0.025, 0.5, 0.975), axis=0).T
        estimates[np.isfinite(values)] = np.nan
    return LandmarkMeasurements(
        settings=options,
        inputs=get_fingerprints(sample=sample),
        specimens=Sample(
            names=sample.names,
            columns=sample.columns,
            group_by=sample.group_by,
            individual_by=sample.individual_by,
            unit=sample.unit,
        ),
        landmark_names=names,
        titles=design.list_titles(names, sample.unit),
        values=values,
        estimates=estimates,
    )


def _select_landmarks(sample: Sample, settings: MeasurementSettings) -> list[int]:
    names = sample.scheme.names
    if unknown_names := [name for name in settings.landmarks if name not in names]:
        raise MorphoError(
            f"There is no landmark {format_list(unknown_names)}. There are {format_list(names)}."
        )
    indices = sorted(set(map(names.index, settings.landmarks)))
    if not settings.landmarks and sample.landmark_count:
        row = int(sample.preserved_mask.sum(axis=1).argmax())
        preserved = np.flatnonzero(sample.preserved_mask[row])
        points = sample.coordinates[row, preserved]
        indices = preserved[sample_farthest_points(points, _DEFAULT_LANDMARK_COUNT)].tolist()
    if len(indices) < (min_count := 3 if settings.angles or settings.indices else 2):
        raise MorphoError(f"Choose at least {min_count} landmarks; there are {len(indices)}.")
    pair_count = len(indices) * (len(indices) - 1) // 2
    count = pair_count * (len(indices) - 1 if settings.angles else 1)
    count += pair_count * (pair_count - 1) // 2 if settings.indices else 0
    if count > MAX_MEASUREMENTS:
        raise MorphoError(
            f"{len(indices)} landmarks give {count:,} measurements, and the limit is "
            f"{MAX_MEASUREMENTS:,}. Choose fewer landmarks."
        )
    return indices


class _MeasurementDesign:
    """The landmark `pairs`, angle `triples` with the vertex second, and `ratios` of two pairs."""

    def __init__(self, points: FloatArray, settings: MeasurementSettings) -> None:
        indices = range(points.shape[1])
        self.pairs: IntArray = np.array(list(combinations(indices, 2)))
        triples = [
            (first, vertex, last)
            for vertex in (indices if settings.angles else ())
            for first, last in self.pairs.tolist()
            if vertex not in (first, last)
        ]
        self.triples = np.array(triples, int).reshape(-1, 3)
        distances = self._compute_distances(points)
        means = np.nansum(distances, axis=0) / np.maximum(np.isfinite(distances).sum(axis=0), 1)
        ratios = list(combinations(np.argsort(means), 2)) if settings.indices else []
        self.ratios = np.array(ratios, int).reshape(-1, 2)

    def _compute_distances(self, points: FloatArray) -> FloatArray:
        differences = points[:, self.pairs[:, 0]] - points[:, self.pairs[:, 1]]
        return np.asarray(np.linalg.norm(differences, axis=2))

    def compute_values(self, points: FloatArray) -> FloatArray:
        distances = self._compute_distances(points)
        first, last = (
            points[:, self.triples[:, end]] - points[:, self.triples[:, 1]] for end in (0, 2)
        )
        # Coincident landmarks have no angle or index.
        with np.errstate(divide="ignore", invalid="ignore"):
            norms = np.linalg.norm(first, axis=2) * np.linalg.norm(last, axis=2)
            angles = np.degrees(np.arccos(np.clip(np.vecdot(first, last) / norms, -1, 1)))
            ratios = 100 * distances[:, self.ratios[:, 0]] / distances[:, self.ratios[:, 1]]
        values = np.hstack([distances, angles, ratios])
        return np.where(np.isfinite(values), values, np.nan)

    def list_titles(self, names: tuple[str, ...], unit: str) -> tuple[str, ...]:
        spans = [f"{names[first]}–{names[last]}" for first, last in self.pairs]
        return (
            *(f"Distance {span} ({unit})" if unit else f"Distance {span}" for span in spans),
            *(f"Angle {'–'.join(names[index] for index in triple)} (°)" for triple in self.triples),
            *(f"Index {spans[first]} / {spans[last]}" for first, last in self.ratios),
        )
