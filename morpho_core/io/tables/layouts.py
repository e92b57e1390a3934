"""Detecting a table's layout: wide, long, transposed, unlabeled, or without landmarks."""

import re
from collections.abc import Sequence
from dataclasses import replace

from morpho_core.io.common.conventions import parse_unit
from morpho_core.io.common.grid import CellGrid
from morpho_core.io.common.numbers import is_empty, is_number
from morpho_core.io.common.read_context import ReadContext
from morpho_core.io.common.settings import SPECIMEN_COLUMN_LAYOUTS
from morpho_core.model.sample import Sample

from .headers import (
    AxisColumns,
    count_filled_cells,
    count_numbers,
    fill_right,
    find_axes,
    find_numbered_axes,
    find_spanning_labels,
    find_specimen_column,
    is_counting_row,
    is_landmark_title,
)
from .imagej import is_imagej_table, read_imagej_table
from .long import read_long_table
from .measurements import read_measurements
from .rows import SAMPLED_ROW_COUNT, align_titles, find_header
from .transposed import read_transposed_table
from .unlabeled import read_unlabeled_table
from .wide import read_wide_table

_MAX_TITLE_ROWS = 30
_MAX_SAMPLED_CELLS = 40
_POINT_TITLE = re.compile(r"|coord\w*|pos\w*|lm|point", re.IGNORECASE)
_SLICER_HEADERS: dict[tuple[str, ...], str] = {
    ("label", "l", "p", "s"): "LPS",
    ("label", "r", "a", "s"): "RAS",
}


def read_grid(context: ReadContext, grid: CellGrid) -> Sample:
    """Read the landmarks of `grid`, or its columns if it has no landmarks."""
    layout = context.settings.layout
    if not grid.head:
        raise context.create_error("is empty.")
    if layout == "measurements" or (layout == "auto" and _is_distance_matrix(grid)):
        return read_measurements(context, grid)
    for read_layout in (
        _read_with_axis_titles,
        _read_with_spanning_header,
        read_transposed_table,
        read_unlabeled_table,
    ):
        if (sample := read_layout(context, grid)) is not None:
            return sample
    return read_measurements(context, grid)


def _is_distance_matrix(grid: CellGrid) -> bool:
    """Whether the row names are also the column titles."""
    titles, *rows = grid.head
    names = {row[0] for row in rows if row and row[0]}
    return len(names) > 3 and names <= {*titles[1:]} and not all(map(is_number, names))


def _read_with_axis_titles(context: ReadContext, grid: CellGrid) -> Sample | None:
    head = grid.head
    allows_long = context.settings.layout not in SPECIMEN_COLUMN_LAYOUTS
    for index, row in enumerate(head[:_MAX_TITLE_ROWS]):
        sampled_cells = row[:_MAX_SAMPLED_CELLS]
        if 2 * count_numbers(sampled_cells) > len(sampled_cells):
            continue
        titles, start = align_titles(row, head[index + 1 :]), index + 1
        frame = _SLICER_HEADERS.get(tuple(title.strip().casefold() for title in titles[:4]))
        if frame and allows_long:
            axes = AxisColumns([""], [[1, 2, 3]])
            return read_long_table(context, grid, start, titles, axes, frame)
        if allows_long and is_imagej_table(titles, head[start:]):
            return read_imagej_table(context, grid, start, titles)
        axes = find_numbered_axes(titles) or find_axes(titles)
        if allows_long and _has_derived_coordinates(titles, axes, head[start:]):
            axes = _select_plain_axes(titles, axes)
        if len(axes.labels) > 1:
            titles, start, axes = _merge_second_header(head, index, titles, axes)
            return read_wide_table(context, grid, start, titles, axes)
        if axes.labels and _POINT_TITLE.fullmatch(axes.labels[0]) and allows_long:
            if start < len(head) and _is_second_header(head[start], titles, axes):
                start += 1
            return read_long_table(context, grid, start, titles, axes)
    return None


def _has_derived_coordinates(
    titles: Sequence[str], axes: AxisColumns, data_rows: Sequence[Sequence[str]]
) -> bool:
    """Whether a long table has further columns beside `x y`, such as `x_px y_px`."""
    x_titles = {titles[indices[0]].strip().casefold() for indices in axes.column_indices}
    if len(x_titles) < max(2, len(axes.labels)):
        return False
    if "" not in axes.labels or any(map(str.isdecimal, axes.labels)):
        return False
    if any(map(is_landmark_title, titles)):
        return True
    name_index = find_specimen_column(titles)
    if name_index is None:
        return False
    names = [row[name_index] for row in data_rows if name_index < len(row)]
    return 3 * len(set(names)) <= len(names)


def _select_plain_axes(titles: Sequence[str], axes: AxisColumns) -> AxisColumns:
    """Return the x, y and z whose titles have no label, preferring a length unit to pixels."""
    candidates = [
        AxisColumns([""], [indices], find_axes([titles[index] for index in indices]).unit)
        for label, indices in zip(axes.labels, axes.column_indices, strict=True)
        if not label
    ]
    return min(candidates, key=lambda candidate: candidate.unit == "px")


def _read_with_spanning_header(context: ReadContext, grid: CellGrid) -> Sample | None:
    """Read a wide table whose only header has one label over each group of coordinates."""
    head = grid.head
    start, titles = find_header(head)
    # Numbers in the header, or its blank cells, may have made it pass for data or for a title.
    stop = start if any(titles) else start + 1
    for index in range(max(0, stop - 2), stop):
        data_rows = head[index + 1 : index + 1 + SAMPLED_ROW_COUNT]
        if axes := find_spanning_labels(head[index], data_rows):
            padding = [""] * (max(map(len, data_rows)) - len(head[index]))
            return read_wide_table(context, grid, index + 1, head[index] + padding, axes)
    return None


def _merge_second_header(
    head: list[list[str]], index: int, titles: list[str], axes: AxisColumns
) -> tuple[list[str], int, AxisColumns]:
    """Return the titles, first data row and axes, given a second header next to `head[index]`.

    The second header may have the landmarks' names over `x y z x y z`, or titles of its own.
    """
    has_names = any(label and not label.isdecimal() for label in axes.labels)
    start = index + 1
    if start < len(head) and _is_second_header(head[start], titles, axes):
        start += 1
    if has_names:
        return titles, start, axes
    for other_index in (index - 1, index + 1):
        if not 0 <= other_index < len(head):
            continue
        if any(axes.labels) and count_numbers(head[other_index][:_MAX_SAMPLED_CELLS]):
            continue
        row = [cell.strip() for cell in head[other_index]] + [""] * len(titles)
        labels = _find_labels_in_row(row, axes)
        if labels and not (any(axes.labels) and any(map(is_number, labels))):
            titles = [title.strip() or cell for title, cell in zip(titles, row, strict=False)]
            return titles, max(start, other_index + 1), replace(axes, labels=labels)
    return titles, start, axes


def _find_labels_in_row(row: Sequence[str], axes: AxisColumns) -> list[str]:
    """Return one distinct label for each landmark of `axes` from a header row, or `[]`."""
    row_axes = find_axes(row)
    if sorted(row_axes.column_indices) == sorted(axes.column_indices):
        by_column = dict(zip(map(min, row_axes.column_indices), row_axes.labels, strict=True))
        labels = [by_column[min(indices)] for indices in axes.column_indices]
    else:
        cells = fill_right(row)
        label_sets = [{cells[index] for index in indices} for indices in axes.column_indices]
        if max(map(len, label_sets)) > 1:
            return []
        labels = [label_set.pop() for label_set in label_sets]
    return labels if len(set(labels)) == len(labels) else []


def _is_second_header(row: Sequence[str], titles: Sequence[str], axes: AxisColumns) -> bool:
    """Whether the row below the header titles or numbers the coordinate columns again."""
    coordinate_indices = sorted(axes.flat_indices)
    cells = [row[index] for index in coordinate_indices if index < len(row)]
    if not count_filled_cells(cells) or any(parse_unit(cell.strip(" ()[]")) for cell in cells):
        return False
    has_numbers = count_numbers(cells[:_MAX_SAMPLED_CELLS]) > 0
    if not has_numbers and sorted(find_axes(row).flat_indices) == coordinate_indices:
        return True
    coordinate_set = set(coordinate_indices)
    names_specimen = any(
        cell.strip() not in ("", title.strip()) and find_specimen_column([cell]) is None
        for index, (title, cell) in enumerate(zip(titles, row, strict=False))
        if index not in coordinate_set
    )
    if names_specimen:
        return False
    filled_cells = [cell for cell in cells if cell.strip()]
    is_sparse = len(filled_cells) == len(axes.labels)
    if (len(cells) > 4 or is_sparse) and is_counting_row(filled_cells):
        return True
    return not any(is_empty(cell) or re.match(r"\W*[0-9]", cell) for cell in filled_cells)
