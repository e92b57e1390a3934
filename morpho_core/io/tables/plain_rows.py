"""A fast path for wide tables, which parses each row's block of numbers without splitting it."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from pydantic_core import from_json

from morpho_core.io.common.grid import CellGrid, NumberedRow, unescape_formula
from morpho_core.io.common.read_context import ReadContext
from morpho_core.model.arrays import FloatArray

from .rows import iterate_data_rows

# The numbers, the other columns' cells and the line numbers of some rows.
type RowBatch = tuple[FloatArray, list[list[str]], list[int]]

_MIN_NUMERIC_COLUMNS = 200
# The block keeps this many cells, so that a row is never taken for a comment.
_RETAINED_CELL_COUNT = 3


def read_plain_rows(
    context: ReadContext,
    grid: CellGrid,
    start: int,
    titles: Sequence[str],
    numeric_indices: Sequence[int],
) -> RowBatch | None:
    """Return all rows from `start` on, or `None` if any of them needs the general reader.

    The numeric columns must be adjacent, and hold only numbers with a decimal point, NA or nothing.
    """
    first, stop = min(numeric_indices), max(numeric_indices) + 1
    first_row = next(islice(grid.iterate_rows(), start, None), None)
    if (
        grid.delimiter in ("", " ")
        or first_row is None
        or not _MIN_NUMERIC_COLUMNS <= len(numeric_indices) == stop - first
        or context.settings.decimal == "comma"
    ):
        return None
    delimiter, values_by_line = grid.delimiter, {}

    def iterate_short_rows() -> Iterator[NumberedRow]:
        for line, text in islice(enumerate(grid.iterate_lines(), 1), first_row[0] - 1, None):
            if text.isspace():
                continue
            *leading, rest = text.rstrip("\n").split(delimiter, first)
            block, *trailing = rest.rsplit(delimiter, len(titles) - stop)
            values_by_line[line] = _parse_block(block, delimiter, stop - first)
            cells = [*leading, *block.split(delimiter, _RETAINED_CELL_COUNT)[:-1], *trailing]
            (row,) = csv.reader(
                [delimiter.join(cells)], delimiter=delimiter, skipinitialspace=True, strict=True
            )
            if len(row) != len(short_titles) or not "".join(row).strip():
                raise ValueError(f"Line {line} is not a plain row.")
            yield line, list(map(unescape_formula, row))

    retained_stop = first + _RETAINED_CELL_COUNT
    short_titles = [*titles[:retained_stop], *titles[stop:]]
    # A row that is skipped is left to the general reader too, which notes it.
    trial = replace(context, notes=[])
    try:
        rows = list(iterate_data_rows(trial, CellGrid(iterate_short_rows), 0, short_titles))
    except ValueError, TypeError, OverflowError, csv.Error:
        return None
    # The first row differs if it has a line break in a quoted cell.
    if len(rows) < len(values_by_line) or rows[0][1][:first] != first_row[1][:first]:
        return None
    lines, order = [line for line, _ in rows], np.subtract(numeric_indices, first)
    values = np.empty((len(rows), len(order)))
    for row_values, line in zip(values, lines, strict=True):
        values_by_line.pop(line).take(order, out=row_values)
    text_indices = [*range(first), *range(retained_stop, len(short_titles))]
    return values, [[cells[index] for _, cells in rows] for index in text_indices], lines


def _parse_block(block: str, delimiter: str, count: int) -> FloatArray:
    """Parse `count` numbers as a JSON array, which is several times as fast as `float`."""
    # These would be decimal commas, strings, true, false, null or Infinity.
    if any(character in block for character in ',"ulI' if character != delimiter):
        raise ValueError("The block holds more than numbers.")
    block = block.replace(delimiter, ",")
    try:
        numbers = from_json(f"[{block}]")
    except ValueError:
        filled = f",{block},".replace("NA", "NaN").replace(",,", ",NaN,").replace(",,", ",NaN,")
        numbers = from_json(f"[{filled[1:-1]}]")
    values = np.fromiter(numbers, np.float64, len(numbers))
    if len(values) != count or np.isinf(values).any():
        raise ValueError(f"Expected {count} finite numbers, and found {len(values)}.")
    return values
