"""Wide tables, which have one row per specimen. CSV and xlsx exports use this layout."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from operator import itemgetter
from pathlib import Path

import numpy as np

from morpho_core.io.common import limits
from morpho_core.io.common.column_order import Arrangement, check_unambiguous, filter_arrangements
from morpho_core.io.common.conventions import parse_unit
from morpho_core.io.common.grid import CellGrid
from morpho_core.io.common.grouping import find_group_column, find_individual_column
from morpho_core.io.common.metadata import (
    LISTED_STATUSES,
    assign_status,
    format_landmark_numbers,
    format_semilandmark_cell,
    parse_semilandmark_cell,
)
from morpho_core.io.common.read_context import ReadContext
from morpho_core.io.common.sample_builder import build_sample
from morpho_core.io.common.settings import SPECIMEN_COLUMN_LAYOUTS
from morpho_core.model.arrays import FloatArray
from morpho_core.model.sample import Sample, make_names_unique
from morpho_core.model.table import Cell

from .headers import AxisColumns, argsort_numbered_labels, find_specimen_column, is_landmark_title
from .measurements import (
    INDIVIDUAL_BY_TITLE,
    KEEP_BLANKS_TITLE,
    has_merged_labels,
    pop_constant_column,
    split_name_column,
)
from .plain_rows import RowBatch, read_plain_rows
from .rows import check_row_count, iterate_data_rows
from .sections import SECTION_TITLE, find_section_labels
from .spreadsheets import write_rows

_STATUS_TITLES = {f"{name}_landmarks": status for name, status in LISTED_STATUSES.items()}
_ORDER_TITLE = "landmark_order"
_SEMILANDMARKS_TITLE = "semilandmarks"
_SEMILANDMARK_FIELD = re.compile("(curves|surface points): ")
_GROUP_BY_TITLE = "grouped_by"
_FRAME = re.compile("LPS|RAS")
# R titles the columns of a (landmarks, axes, specimens) array with the axis, a dot and a name.
_R_ARRAY_TITLE = re.compile(r"([xyz]|[xv]?[123])\..+", re.IGNORECASE)
_CELL_BATCH_SIZE = 5000
# Shapes of fewer landmarks can be superimposed well by chance.
_MIN_DECISIVE_LANDMARKS = 5


def iterate_row_batches(
    context: ReadContext,
    grid: CellGrid,
    start: int,
    titles: Sequence[str],
    numeric_indices: Sequence[int],
) -> Iterator[RowBatch]:
    """Yield the numbers, the other columns' cells and the line numbers of each batch of rows."""
    text_indices = sorted(set(range(len(titles))) - set(numeric_indices))
    # The extra index makes `itemgetter` return a tuple for a single column too.
    get_numeric_cells = itemgetter(*numeric_indices, numeric_indices[0])
    rows = iterate_data_rows(context, grid, start, titles, numeric_indices)
    while batch := list(islice(rows, 1 + _CELL_BATCH_SIZE // len(titles))):
        lines = [line for line, _ in batch]
        cells = [cell for _, row in batch for cell in get_numeric_cells(row)[:-1]]
        values = context.parse_cells(cells, lines).reshape(len(batch), -1)
        yield values, [[row[index] for _, row in batch] for index in text_indices], lines


def read_wide_rows(
    context: ReadContext,
    grid: CellGrid,
    start: int,
    titles: Sequence[str],
    numeric_indices: Sequence[int],
) -> tuple[FloatArray, Sequence[str], dict[str, list[str]]]:
    """Return the matrix of numbers, the row names, and the other columns by title."""
    max_rows = min(limits.MAX_SPECIMENS, 3 * limits.MAX_POINTS // len(numeric_indices))
    check_row_count(context, grid, start, max_rows, "specimens of this size")
    batches: list[FloatArray] = [np.empty((0, len(numeric_indices)))]
    text_rows: list[Sequence[str]] = []
    lines: list[int] = []
    arguments = context, grid, start, titles, numeric_indices
    plain_rows = read_plain_rows(*arguments)
    for values, columns, batch_lines in (
        [plain_rows] if plain_rows else iterate_row_batches(*arguments)
    ):
        batches.append(values)
        lines += batch_lines
        text_rows += zip(*columns, strict=True) if columns else [()] * len(values)
        context.check_counts(len(text_rows), len(numeric_indices) // 3)
    text_indices = sorted(set(range(len(titles))) - set(numeric_indices))
    text_titles = [titles[index] for index in text_indices]
    values = plain_rows[0] if plain_rows else np.concatenate(batches)
    if section_labels := find_section_labels(context, grid, start, titles):
        indices = [index for index, line in enumerate(lines) if line in section_labels]
        text_rows = [(*text_rows[index], section_labels[lines[index]]) for index in indices]
        values, text_titles = values[indices], [*text_titles, SECTION_TITLE]
    return values, *split_name_column(context, text_titles, text_rows)


def read_wide_table(
    context: ReadContext, grid: CellGrid, start: int, titles: list[str], axes: AxisColumns
) -> Sample:
    axes.check_complete(context)
    values, names, columns = read_wide_rows(context, grid, start, titles, axes.flat_indices)
    coordinates = values.reshape(len(values), len(axes.labels), len(axes.column_indices[0]))
    if _has_landmark_rows(context, titles, axes, values):
        context.notes.append("Each row was read as a landmark, with the specimens side by side.")
        return build_sample(context, coordinates.swapaxes(0, 1), axes.labels, names, unit=axes.unit)
    labels = axes.labels
    if pop_constant_column(columns, _ORDER_TITLE):
        order = np.argsort([indices[0] for indices in axes.column_indices])
        coordinates, labels = coordinates[:, order], [labels[index] for index in order]
    statuses = np.zeros(coordinates.shape[:2], np.uint8)
    for title, status in _STATUS_TITLES.items():
        for row, numbers in zip(statuses, columns.pop(title, ()), strict=False):
            assign_status(row, numbers, status)
    unit, frame = pop_conventions(columns)
    group_by = pop_constant_column(columns, _GROUP_BY_TITLE)
    individual_by = pop_constant_column(columns, INDIVIDUAL_BY_TITLE)
    semilandmarks = pop_constant_column(columns, _SEMILANDMARKS_TITLE, _SEMILANDMARK_FIELD.match)
    scheme = parse_semilandmark_cell(semilandmarks, labels)
    if semilandmarks and scheme is None:
        context.notes.append("Curves were left out: the landmarks have changed since the export.")
    sample = build_sample(
        context,
        coordinates,
        names,
        labels,
        scheme=scheme,
        status=statuses,
        columns=columns,
        unit=axes.unit or unit,
        frame=frame,
    )
    return replace(
        sample,
        group_by=group_by if group_by in columns else "",
        individual_by=individual_by if individual_by in columns else "",
    )


def _has_landmark_rows(
    context: ReadContext, titles: Sequence[str], axes: AxisColumns, values: FloatArray
) -> bool:
    """Whether each group of x, y and z columns is a specimen rather than a landmark."""
    if context.settings.layout != "auto":
        return context.settings.layout in SPECIMEN_COLUMN_LAYOUTS
    if find_specimen_column(titles, allow_generic=False) is not None or not values.size:
        return False
    if is_landmark_title(titles[0]):
        return True
    dimension_count = len(axes.column_indices[0])
    by_row = Arrangement("interleaved", dimension_count)
    by_column = Arrangement("side_by_side", dimension_count)
    candidates = filter_arrangements(values, [by_row, by_column])
    has_name_title = find_specimen_column(titles) is not None
    if candidates == [by_column] and has_name_title and all(map(str.isdecimal, axes.labels)):
        # The header and the geometry disagree.
        check_unambiguous(context, values, [by_row, by_column])
    if not has_name_title and _R_ARRAY_TITLE.fullmatch(titles[max(axes.flat_indices)].strip()):
        if candidates == [by_row] and len(axes.labels) < _MIN_DECISIVE_LANDMARKS <= len(values):
            candidates.append(by_column)
        check_unambiguous(context, values, candidates)
    return candidates == [by_column]


def pop_conventions(columns: dict[str, list[str]]) -> tuple[str, str]:
    """Remove and return the unit and the frame. A geological unit or a video frame stays."""
    unit = pop_constant_column(columns, "unit", parse_unit)
    return unit, pop_constant_column(columns, "frame", _FRAME.fullmatch)


def write_wide_table(sample: Sample, path: Path) -> None:
    is_numbered = all(name.isdecimal() for name in sample.scheme.names)
    axis_titles = [
        f"{axis}{name}" if is_numbered else f"{name}_{axis}"
        for name in sample.scheme.names
        for axis in "xyz"[: sample.dimensions]
    ]
    metadata = _build_metadata_columns(sample)
    user_titles = make_names_unique(["specimen", *metadata, *sample.columns])[1 + len(metadata) :]
    columns = [sample.names, *sample.columns.values(), *metadata.values()]

    def build_row(index: int) -> list[Cell]:
        return [*(cells[index] for cells in columns), *sample.coordinates[index].ravel().tolist()]

    header = ["specimen", *user_titles, *metadata, *axis_titles]
    write_rows(path, "Data", header, map(build_row, range(len(sample))))


def _build_metadata_columns(sample: Sample) -> dict[str, list[str]]:
    """Return the extra columns that restore what reading would not infer."""
    constants = {}
    if sample.landmark_count:
        constants = {"unit": sample.unit, "frame": sample.frame}
        constants[_SEMILANDMARKS_TITLE] = format_semilandmark_cell(sample.scheme)
        if sample.group_by != find_group_column(sample):
            constants[_GROUP_BY_TITLE] = sample.group_by
    if sample.individual_by != find_individual_column(sample):
        constants[INDIVIDUAL_BY_TITLE] = sample.individual_by
    # Reading would sort landmarks that are named 7, 2 and 5.
    if argsort_numbered_labels(sample.scheme.names) != list(range(sample.landmark_count)):
        constants[_ORDER_TITLE] = "as listed"
    if any(has_merged_labels(title, cells) for title, cells in sample.columns.items()):
        constants[KEEP_BLANKS_TITLE] = "as written"
    columns = {title: [value] * len(sample) for title, value in constants.items() if value}
    for title, status in _STATUS_TITLES.items():
        if (sample.status == status).any():
            columns[title] = [format_landmark_numbers(row, status) for row in sample.status]
    return columns
