"""Landmark arrays saved by R (.rda, .rds), as geomorph, Morpho and shapes lay them out."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from morpho_core.io.common.read_context import ReadContext
from morpho_core.io.common.sample_builder import build_sample
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import format_list
from morpho_core.model.sample import Sample, make_names_unique

from .r_objects import RArray, RList, RValue, RVector, load_r_file

# Matches uncompressed workspaces only; other files are recognised by suffix.
SIGNATURE = re.compile(r"\ARD[AXB][23]\n")

_AXIS_NAMES = (["x", "y"], ["x", "y", "z"])
_MIN_COPY_CORRELATION = 0.9


@dataclass(frozen=True)
class _LandmarkArray:
    """`coordinates` is (specimens, landmarks, dimensions). `siblings` share its parent list."""

    title: str
    coordinates: FloatArray
    names: list[str]
    labels: list[str]
    siblings: list[tuple[str, RValue]]


def read_r_data(context: ReadContext) -> Sample | dict[str, Sample]:
    """Read each landmarks x dimensions x specimens array, or failing that each matrix."""
    entries: list[tuple[str, RValue]] = [(context.source.stem, load_r_file(context))]
    arrays = list(_iterate_arrays(entries)) or list(_iterate_matrices(entries))
    if not arrays:
        raise context.create_error(
            "holds no array of landmarks × 2 or 3 × specimens. In R, make one with "
            "geomorph's arrayspecs, or write a data frame as CSV."
        )
    originals: list[_LandmarkArray] = []
    copy_titles = []
    # Raw coordinates are larger than their Procrustes fit, so they are retained.
    for array in sorted(arrays, key=lambda array: -np.nansum(_compute_radii(array))):
        if any(_has_same_specimens(array, original) for original in originals):
            copy_titles.append(array.title)
        else:
            originals.append(array)
    if copy_titles:
        context.notes.append(
            f"Left out as other versions of the same specimens: {format_list(copy_titles)}."
        )
    if len(originals) == 1:
        return _build_array_sample(context, originals[0])
    arrays = [array for array in arrays if any(array is original for original in originals)]
    samples = {}
    for title, array in zip(make_names_unique(a.title for a in arrays), arrays, strict=True):
        source = replace(context.source, path=f"{context.source.path}/{title}.rda")
        array_context = replace(context, source=source, notes=list(context.notes))
        samples[title] = _build_array_sample(array_context, array)
    return samples


def _iterate_arrays(entries: list[tuple[str, RValue]]) -> Iterator[_LandmarkArray]:
    for number, (title, value) in enumerate(entries, 1):
        if isinstance(value, RList):
            yield from _iterate_arrays(value.items)
        elif isinstance(value, RArray) and value.values.ndim == 3:
            shape = value.values.shape
            # The alternative to R's convention is specimens x landmarks x dimensions.
            has_last_axes = [name.lower() for name in value.dimnames[2]] in _AXIS_NAMES
            order = (2, 0, 1) if shape[1] in (2, 3) and not has_last_axes else (0, 1, 2)
            coordinates = value.values.transpose(order)
            # Smaller arrays are stacks of rotation matrices.
            if coordinates.shape[2] in (2, 3) and _has_landmark_count(coordinates):
                names, labels = value.dimnames[order[0]], value.dimnames[order[1]]
                yield _LandmarkArray(title or str(number), coordinates, names, labels, entries)


def _has_landmark_count(coordinates: FloatArray) -> bool:
    specimen_count, landmark_count, dimension_count = coordinates.shape
    if not specimen_count or landmark_count != dimension_count:
        return bool(specimen_count and landmark_count > dimension_count)
    return not np.allclose(coordinates[0] @ coordinates[0].T, np.eye(dimension_count))


def _iterate_matrices(entries: list[tuple[str, RValue]]) -> Iterator[_LandmarkArray]:
    """Yield the landmarks x dimensions matrices. Those of one list and shape are one sample."""
    matrices_by_shape: dict[tuple[int, ...], list[tuple[str, RArray]]] = {}
    for title, value in entries:
        if isinstance(value, RList):
            yield from _iterate_matrices(value.items)
        elif isinstance(value, RArray) and _is_coordinate_matrix(value.values):
            matrices_by_shape.setdefault(value.values.shape, []).append((title, value))
    for matrices in matrices_by_shape.values():
        names = [title for title, _ in matrices]
        labels = matrices[0][1].dimnames[0]
        coordinates = np.stack([_order_rows(matrix, labels) for _, matrix in matrices])
        yield _LandmarkArray(names[0] or "landmarks", coordinates, names, labels, [])


def _order_rows(matrix: RArray, labels: list[str]) -> FloatArray:
    indices = {label: index for index, label in enumerate(matrix.dimnames[0])}
    if len(indices) != len(matrix.values) or indices.keys() != set(labels):
        return matrix.values
    return matrix.values[[indices[label] for label in labels]]


def _is_coordinate_matrix(values: FloatArray) -> bool:
    """Matrices of links and sliders have the same shape, but hold small landmark numbers."""
    if values.ndim != 2 or values.shape[1] not in (2, 3) or len(values) < 3:
        return False
    return not np.isin(values, np.arange(1, values.size + 1)).all()


def _compute_radii(array: _LandmarkArray) -> FloatArray:
    """Return each landmark's distance from its specimen's centroid; NaN for incomplete ones."""
    with np.errstate(all="ignore"):
        centered = array.coordinates - array.coordinates.mean(axis=1, keepdims=True)
        return np.asarray(np.linalg.norm(centered, axis=2))


def _has_same_specimens(first: _LandmarkArray, second: _LandmarkArray) -> bool:
    """Compare names or, without them, shape variation, which superimposition preserves."""
    if first.coordinates.shape != second.coordinates.shape:
        return False
    if first.names and second.names:
        return first.names == second.names
    radii = np.stack([_compute_radii(first), _compute_radii(second)])
    radii = radii[:, np.isfinite(radii).all(axis=(0, 2))]
    if radii.shape[1] < 2:
        return False
    with np.errstate(all="ignore"):
        radii /= np.linalg.norm(radii, axis=2, keepdims=True)
        residuals = radii - radii.mean(axis=1, keepdims=True)
        return bool(np.corrcoef(residuals.reshape(2, -1))[0, 1] > _MIN_COPY_CORRELATION)


def _build_array_sample(context: ReadContext, array: _LandmarkArray) -> Sample:
    columns = dict(_iterate_columns(array, array.siblings, []))
    index_tables = [
        title
        for title, value in array.siblings
        if isinstance(value, RArray) and value.values.ndim == 2
    ]
    if index_tables:
        context.notes.append(f"Matrices were left out: {format_list(index_tables)}.")
    return build_sample(context, array.coordinates, array.names, array.labels, columns=columns)


def _iterate_columns(
    array: _LandmarkArray, entries: list[tuple[str, RValue]], row_names: list[str]
) -> Iterator[tuple[str, list[str]]]:
    """Yield the vectors with a value for each specimen, matched by name where both have names."""
    for title, value in entries:
        if isinstance(value, RList) and value.is_data_frame:
            yield from _iterate_columns(
                array, value.items, value.row_names or _find_ids(array, value)
            )
        elif title and isinstance(value, RVector):
            cells_by_name = dict(zip(value.names or row_names, value.cells, strict=False))
            if _has_most_names(array, cells_by_name):
                yield title, [cells_by_name.get(name, "") for name in array.names]
            elif len(value.cells) == len(array.coordinates):
                yield title, value.cells


def _has_most_names(array: _LandmarkArray, names: Iterable[str]) -> bool:
    return 2 * len(set(array.names).intersection(names)) > len(array.names)


def _find_ids(array: _LandmarkArray, data_frame: RList) -> list[str]:
    """Return the column of `data_frame` that holds the specimens' names, if there is one."""
    for _, column in data_frame.items:
        if isinstance(column, RVector) and _has_most_names(array, column.cells):
            return column.cells
    return []
