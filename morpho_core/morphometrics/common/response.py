"""The response of an analysis: Procrustes shape, form, size or measurements."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from scipy.linalg.lapack import dpstrf

from morpho_core.io.common.numbers import is_mostly_numbers, parse_numbers
from morpho_core.landmarks.procrustes import compute_centroid_size, gpa
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.sample import Sample, Status
from morpho_core.model.scheme import Scheme
from morpho_core.model.versioning import stored_as
from morpho_core.statistics.cells import average_cells, combine_codes

from .columns import CENTROID_SIZE, read_factor, read_numbers

SpaceKind = Literal["shape", "form", "size", "measurements"]

# Variances below this fraction of the largest are rounding error.
_RANK_TOLERANCE = 1e-13
_MIN_RELATIVE_DEVIATION = 1e-10


@dataclass(frozen=True, eq=False)
class ResponseSpace:
    """What the variables of a response mean, so that a stored result can name and draw them.

    The variables of shape are tangent coordinates, x1, y1, z1, x2 and so on, and form appends log
    centroid size. `consensus` is at unit size, and `mean_size` in `unit`. `faces` is set where the
    points are the vertices of corresponding meshes. `template` is the one specimen with a scan
    that is nearest the consensus, in its own frame.
    """

    kind: Annotated[SpaceKind, stored_as("kind")]
    mean: Annotated[FloatArray, stored_as("mean")]
    measurements: Annotated[tuple[str, ...], stored_as("measurements")] = ()
    scaling: Annotated[str, stored_as("scaling")] = "none"
    consensus: Annotated[FloatArray | None, stored_as("consensus")] = None
    mean_size: Annotated[float, stored_as("mean_size")] = 1.0
    unit: Annotated[str, stored_as("unit")] = ""
    scheme: Annotated[Scheme | None, stored_as("scheme")] = None
    faces: Annotated[IntArray | None, stored_as("faces")] = None
    template: Annotated[Sample | None, stored_as("template")] = None

    @property
    def has_shape(self) -> bool:
        return self.kind in ("shape", "form")

    @property
    def title(self) -> str:
        """The response as the object of a sentence: "shape", "size", "the measurements"."""
        if self.kind != "measurements":
            return self.kind
        return self.measurements[0] if len(self.measurements) == 1 else "the measurements"

    def list_variable_names(self) -> list[str]:
        if self.consensus is None:
            return list(self.measurements)
        point_count, dimensions = self.consensus.shape if self.has_shape else (0, 0)
        axes = "xyz"[:dimensions]
        names = [f"{axis}{index + 1}" for index in range(point_count) for axis in axes]
        return names if self.kind == "shape" else [*names, "log_size"]

    def to_landmarks(self, variables: FloatArray) -> FloatArray:
        """Convert (..., variables) of shape or form to (..., landmarks, d), in `unit`."""
        assert self.consensus is not None
        shape = (*variables.shape[:-1], *self.consensus.shape)
        size = np.exp(variables[..., -1:, None]) if self.kind == "form" else self.mean_size
        points: FloatArray = size * variables[..., : self.consensus.size].reshape(shape)
        return points

    def describe_variables(self, specimen_count: int) -> str:
        """Return the first sentence of a methods paragraph."""
        specimens = format_count(specimen_count, "specimen")
        if self.consensus is None:
            scaling = {"log": ", as natural logarithms", "standardize": ", at unit variance"}
            return (
                f"The data were {format_list(self.measurements, 20)} of {specimens}"
                f"{scaling.get(self.scaling, '')}."
            )
        point_count, dimensions = self.consensus.shape
        noun = "landmarks" if self.faces is None else "corresponding mesh vertices"
        points = f"{point_count:,} {noun} in {dimensions}D on {specimens}"
        if self.kind == "size":
            return f"The data were the natural logarithm of the centroid size of {points}."
        size = ", with log centroid size as a further variable" if self.kind == "form" else ""
        return (
            f"The {points} were superimposed by generalised Procrustes analysis (Rohlf and Slice "
            f"1990) and projected onto the tangent space{size}."
        )


@dataclass(frozen=True, eq=False)
class Response:
    """The `values` (rows, variables) of the specimens of `sample`, which all have positions.

    `log_sizes` is `None` without landmarks. `landmark_indices` gives each landmark's index in the
    user's sample: they differ in the run on preserved landmarks alone. Specimens outside
    `sample.complete` hold a posterior draw.
    """

    sample: Sample
    values: FloatArray
    log_sizes: FloatArray | None
    space: ResponseSpace
    landmark_indices: IntArray

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def centered(self) -> FloatArray:
        centered: FloatArray = self.values - self.values.mean(axis=0)
        return centered

    @cached_property
    def scores(self) -> FloatArray:
        """`centered` in an orthonormal basis with at most as many columns as there are rows.

        Distances, angles and sums of squares are unchanged.
        """
        if self.values.shape[1] <= len(self):
            return self.centered
        factor, pivots, rank, _ = dpstrf(self.centered @ self.centered.T, lower=1)
        scores: FloatArray = np.tril(factor[:, :rank])[np.argsort(pivots)]
        return scores

    @cached_property
    def principal_axes(self) -> FloatArray:
        """(components, variables): every principal axis of `centered` with nonzero variance."""
        return compute_principal_axes(self.centered)

    def select_rows(self, rows: IntArray) -> Response:
        """Return these rows, in the same superimposition."""
        log_sizes = None if self.log_sizes is None else self.log_sizes[rows]
        sample = self.sample.select(rows)
        return replace(self, sample=sample, values=self.values[rows], log_sizes=log_sizes)

    def average_individuals(self, factor_titles: Sequence[str] = ()) -> Response:
        """Return one row for each individual in each combination of these factors' levels."""
        codes = [read_factor(self.sample, title).codes for title in factor_titles]
        return self.average_rows(combine_codes([self.sample.individual_indices, *codes]))

    def require_one_row_per_individual(self, factor_titles: Sequence[str] = ()) -> Response:
        """Return individuals' means, or raise `MorphoError` if a factor varies within one."""
        for title in factor_titles:
            individuals = self.sample.individual_indices
            cells = combine_codes([individuals, read_factor(self.sample, title).codes])
            first_rows = np.unique(cells, return_index=True)[1]
            for individual in np.flatnonzero(np.bincount(individuals[first_rows]) > 1)[:1]:
                name = self.sample.individuals[int(np.argmax(individuals == individual))]
                raise MorphoError(
                    f"Individual “{name}” has more than one value of “{title}”, and this analysis "
                    "needs independent individuals. Correct the cells, or use a linear model, "
                    "which tests such a factor within individuals."
                )
        return self.average_individuals()

    def average_rows(self, cells: IntArray) -> Response:
        """Return the mean of each cell, numbered from 0, under the name of its first specimen."""
        first_rows = np.unique(cells, return_index=True)[1]
        if len(first_rows) == len(self):
            return self
        sample, values = self.sample.select(first_rows), average_cells(self.values, cells)
        columns = {
            title: _merge_cells(texts, cells, first_rows)
            for title, texts in self.sample.columns.items()
        }
        sample, log_sizes = replace(sample, columns=columns, masked_coordinates=None), None
        if self.log_sizes is not None:
            log_sizes = average_cells(self.log_sizes, cells)
            is_estimated = average_cells(self.sample.estimated_mask.astype(float), cells) > 0
            sample = replace(sample, status=np.where(is_estimated, Status.ESTIMATED, sample.status))
            if self.space.has_shape:
                shapes = self.space.to_landmarks(values)
                scales = np.exp(log_sizes) / compute_centroid_size(shapes)
                sample = replace(
                    sample, coordinates=shapes * scales[:, None, None], meshes=(), photographs=()
                )
        return replace(self, sample=sample, values=values, log_sizes=log_sizes)


def _merge_cells(texts: tuple[str, ...], cells: IntArray, first_rows: IntArray) -> tuple[str, ...]:
    """Return each cell's mean of numbers that differ, and otherwise its first text."""
    merged = [texts[row] for row in first_rows]
    if is_mostly_numbers(texts) and not (parsed := parse_numbers(texts)).unreadable.any():
        differs = average_cells(1.0 * (parsed.values != parsed.values[first_rows][cells]), cells)
        means = average_cells(parsed.values, cells)
        if differs.any():
            return tuple("" if np.isnan(mean) else f"{mean:.15g}" for mean in means)
    return tuple(merged)


def compute_principal_axes(deviations: FloatArray) -> FloatArray:
    """Return the right singular vectors of `deviations` with nonzero singular values, as rows.

    The largest element of each is positive.
    """
    is_wide = deviations.shape[1] > len(deviations)
    gram = deviations @ deviations.T if is_wide else deviations.T @ deviations
    eigenvalues, vectors = np.linalg.eigh(gram)
    axes = vectors[:, eigenvalues > _RANK_TOLERANCE * eigenvalues[-1]].T[::-1]
    if is_wide:
        axes = axes @ deviations
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    signs = np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1))
    return np.asarray(axes * signs)


def build_shape_response(
    sample: Sample,
    kind: SpaceKind = "shape",
    landmark_indices: IntArray | None = None,
    faces: IntArray | None = None,
) -> Response:
    """Superimpose `sample`, whose landmarks all have positions."""
    fit = gpa(sample)
    log_sizes = np.log(fit.centroid_sizes)
    values = log_sizes[:, None] if kind == "size" else fit.tangent.reshape(len(sample), -1)
    if kind == "form":
        values = np.column_stack([values, log_sizes])
    _require_variation(values, kind)
    template = None
    if faces is None and (scan_rows := np.flatnonzero([*map(bool, sample.meshes)])).size:
        distances = np.linalg.norm(fit.aligned[scan_rows] - fit.consensus, axis=(1, 2))
        template = sample.select(scan_rows[np.argmin(distances + ~sample.complete[scan_rows])])
    space = ResponseSpace(
        kind,
        values.mean(axis=0),
        consensus=fit.consensus / np.linalg.norm(fit.consensus),
        mean_size=float(np.exp(log_sizes.mean())),
        unit=sample.unit,
        scheme=sample.scheme if faces is None else None,
        faces=faces,
        template=template,
    )
    if landmark_indices is None:
        landmark_indices = np.arange(sample.landmark_count)
    return Response(sample, values, log_sizes, space, landmark_indices)


def build_measurement_response(sample: Sample, titles: Sequence[str], scaling: str) -> Response:
    """Read the columns `titles`, which have no empty cell, and may include the centroid size."""
    sizes = compute_centroid_size(sample.coordinates) if sample.landmark_count else None
    columns = []
    for title in titles:
        if title == CENTROID_SIZE and title not in sample.columns and sizes is not None:
            column = np.log(sizes) if scaling == "log" else sizes
        else:
            column = read_numbers(sample, title, logarithm=scaling == "log")
        if scaling == "standardize":
            _require_variation(column, f"“{title}”")
            column = (column - column.mean()) / column.std(ddof=1)
        columns.append(column)
    values = np.column_stack(columns)
    _require_variation(values, "measurements")
    space = ResponseSpace("measurements", values.mean(axis=0), tuple(titles), scaling)
    log_sizes = None if sizes is None else np.log(sizes)
    return Response(sample, values, log_sizes, space, np.arange(sample.landmark_count))


def _require_variation(values: FloatArray, title: str) -> None:
    if np.ptp(values, axis=0).max() <= _MIN_RELATIVE_DEVIATION * np.abs(values[0]).max():
        raise MorphoError(f"All specimens have the same {title}, so there is nothing to analyse.")
