"""Tables of coordinates whose header names no axes, as MorphoJ and R write."""

import re
from collections.abc import Sequence
from itertools import islice, pairwise, zip_longest

from morpho_core.io.common.column_order import ROW_ORDERS, choose_arrangement, get_orders
from morpho_core.io.common.grid import CellGrid
from morpho_core.io.common.numbers import is_empty
from morpho_core.io.common.read_context import ReadContext
from morpho_core.io.common.sample_builder import build_sample
from morpho_core.io.common.settings import SPECIMEN_COLUMN_LAYOUTS
from morpho_core.model.sample import Sample

from .headers import (
    AxisColumns,
    count_filled_cells,
    find_specimen_column,
    is_counting_row,
    is_landmark_title,
    is_numeric,
)
from .long import read_long_table
from .rows import SAMPLED_ROW_COUNT, find_header
from .wide import read_wide_rows

_MIN_WIDE_COLUMNS = 6
_MAX_INTEGER_DIGITS = 17
# MorphoJ's RawCoord1 and ProcCoord1, and R's V1, X1 and X1.2.
_SERIES_TITLE = re.compile(r"(\w*coord\w*?|v|x)[ _.]?[0-9]+(\.[0-9]+)?", re.IGNORECASE)


def read_unlabeled_table(context: ReadContext, grid: CellGrid) -> Sample | None:
    """Read `grid`, or return `None` if its numeric columns have titles of their own."""
    start, titles, numeric_indices = _find_numeric_block(grid)
    layout = context.settings.layout
    if layout in SPECIMEN_COLUMN_LAYOUTS and not numeric_indices:
        raise context.create_error("has no columns of numbers.")
    if layout not in SPECIMEN_COLUMN_LAYOUTS and len(numeric_indices) < 2:
        return None
    if layout == "auto" and not _are_placeholders([titles[index] for index in numeric_indices]):
        return None
    if layout == "long" or (layout == "auto" and len(numeric_indices) <= 3):
        return _read_point_rows(context, grid, start, titles, numeric_indices)
    if layout == "auto" and len(numeric_indices) < _MIN_WIDE_COLUMNS:
        return None
    return _read_matrix(context, grid, start, titles, numeric_indices)


def _are_placeholders(titles: Sequence[str]) -> bool:
    """Whether `titles` only count the columns. Measurements may be titled 1, 2, 3, 4 too."""
    if is_counting_row(titles):
        return [title.strip() for title in titles[:4]] != ["1", "2", "3", "4"]
    return all(not title.strip() or _SERIES_TITLE.fullmatch(title) for title in titles)


def _read_point_rows(
    context: ReadContext, grid: CellGrid, start: int, titles: list[str], numeric_indices: list[int]
) -> Sample:
    rows = grid.head[start:]
    if context.settings.layout == "auto" and _is_slider_table(rows, numeric_indices):
        problem = "This looks like a slider table, not landmarks."
        raise context.create_ambiguity_error(problem, "layout")
    first_index = numeric_indices[0]
    if len(numeric_indices) == 2 and _has_integer_x_column(context, rows, titles, first_index - 1):
        numeric_indices = [first_index - 1, *numeric_indices]
    dimension_count = 2 if context.settings.dimensions == "2" else 3
    context.notes.append("No header names the axes. Each row was read as one landmark.")
    axes = AxisColumns([""], [numeric_indices[-dimension_count:]])
    return read_long_table(context, grid, start, titles, axes)


def _read_matrix(
    context: ReadContext, grid: CellGrid, start: int, titles: list[str], numeric_indices: list[int]
) -> Sample:
    numeric_titles = [titles[index].strip() for index in numeric_indices]
    orders = get_orders(context.settings.layout)
    if context.settings.layout == "auto":
        if is_landmark_title(titles[0]):
            orders = ("side_by_side",)
        elif find_specimen_column(titles) is not None or "coord" in numeric_titles[0].casefold():
            orders = ROW_ORDERS
    # MorphoJ's rows start with a name. R's start with one only below a header.
    has_names_only = numeric_indices[0] > 0 and not any(numeric_titles)
    if numeric_indices[0] and (not titles[0].strip() or is_landmark_title(titles[0])):
        titles = ["specimen", *titles[1:]]
    matrix, row_names, columns = read_wide_rows(context, grid, start, titles, numeric_indices)
    arrangement = choose_arrangement(context, matrix, orders, prefer_specimen_rows=has_names_only)
    coordinates = arrangement.reshape_matrix(matrix)
    if arrangement.has_specimen_rows:
        return build_sample(context, coordinates, row_names, columns=columns)
    if arrangement.order == "side_by_side":
        return build_sample(context, coordinates, labels=row_names)
    return build_sample(context, coordinates, numeric_titles)


def _find_numeric_block(grid: CellGrid) -> tuple[int, list[str], list[int]]:
    """Return the first data row, the titles, and the indices of possible coordinate columns."""
    start, titles = find_header(grid.head)
    rows = [
        row
        for row in grid.head[start : start + SAMPLED_ROW_COUNT]
        if count_filled_cells(row) > 1 or len(titles) == 1
    ]
    columns = list(islice(zip_longest(*rows, fillvalue=""), len(titles)))
    runs: list[list[int]] = [[]]
    for index, cells in enumerate(columns):
        if count_filled_cells(cells) and (is_numeric(cells) or all(map(is_empty, cells))):
            runs[-1].append(index)
        else:
            runs.append([])
    indices = max(runs, key=len)
    series_indices = [index for index in indices if _SERIES_TITLE.fullmatch(titles[index].strip())]
    if len(series_indices) > 1:
        return start, titles, series_indices
    last_columns = [columns[index] for index in indices[-2:]]
    while len(indices) > 2 and _is_identifier_column(columns[indices[0]], last_columns):
        indices = indices[1:]
    return start, titles, indices


def _parse_integers(cells: Sequence[str]) -> list[int]:
    """Return the cells as non-negative integers, or `[]` if any is not one."""
    if all(cell.strip().isdecimal() and len(cell) <= _MAX_INTEGER_DIGITS for cell in cells):
        return list(map(int, cells))
    return []


def _is_identifier_column(
    cells: Sequence[str], coordinate_columns: Sequence[Sequence[str]]
) -> bool:
    """Whether `cells` are integers that count the rows, or that precede non-integer columns."""
    numbers = _parse_integers(cells)
    is_counting = all(later in (earlier + 1, numbers[0]) for earlier, later in pairwise(numbers))
    if is_counting and len(numbers) > 2 and numbers[1] == numbers[0] + 1:
        return True
    has_decimals = [bool(re.search("[.,]", c)) for column in coordinate_columns for c in column]
    return any(numbers) and sum(has_decimals) > 0.8 * len(has_decimals)


def _is_slider_table(rows: Sequence[Sequence[str]], numeric_indices: Sequence[int]) -> bool:
    """Whether each row has a semilandmark's number between those of its two neighbours."""
    triples = [
        _parse_integers([row[index] for index in numeric_indices if index < len(row)])
        for row in rows
    ]
    if any(len(triple) != 3 for triple in triples):
        return False
    return 2 * sum(after - slider == 1 for _, slider, after in triples) > len(triples)


def _has_integer_x_column(
    context: ReadContext, rows: Sequence[Sequence[str]], titles: Sequence[str], column_index: int
) -> bool:
    """Whether integers before two coordinates are x (CT slices) rather than point numbers."""
    if column_index < 0 or titles[column_index]:
        return False
    numbers = _parse_integers([row[column_index] for row in rows if len(row) > column_index + 1])
    if not numbers:
        return False
    if context.settings.dimensions != "auto":
        return context.settings.dimensions == "3"
    if all(later >= earlier or later == numbers[0] for earlier, later in pairwise(numbers)):
        return False
    problem = "The first numbers may be each point's x, or its label."
    raise context.create_ambiguity_error(problem, "dimensions")
