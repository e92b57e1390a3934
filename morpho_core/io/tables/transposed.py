"""Tables with one column per specimen and a first column of axis labels, as Viewbox writes."""

from collections.abc import Iterator, Sequence

import numpy as np

from morpho_core.io.common.grid import CellGrid, NumberedRow
from morpho_core.io.common.read_context import ReadContext
from morpho_core.io.common.sample_builder import build_sample
from morpho_core.io.common.settings import SPECIMEN_COLUMN_LAYOUTS
from morpho_core.model.sample import Sample

from .headers import count_filled_cells, find_axes


def read_transposed_table(context: ReadContext, grid: CellGrid) -> Sample | None:
    """Read `grid`, or return `None` if its rows are not labelled with axes."""
    grid = _drop_leading_column(grid)
    is_requested = context.settings.layout in SPECIMEN_COLUMN_LAYOUTS
    has_axis_labels = len(find_axes([row[0] for row in grid.head]).labels) > 1
    if not (is_requested or has_axis_labels or _has_leading_x_block(grid.head)):
        return None
    row_labels = [cells[0] for _, cells in grid.iterate_rows()]
    axes = find_axes(row_labels)
    if len(axes.labels) < 2 or 2 * len(axes.flat_indices) < len(row_labels):
        return None
    names = list(filter(None, axes.labels))
    if not is_requested and names and 2 * len(set(names)) <= len(names):
        # A column of groups, such as Site X and Site Y.
        return None
    axes.check_complete(context)
    width = max(map(_measure_filled_width, grid.head))
    if width < 2:
        return None
    context.check_counts(width - 1, len(axes.labels))

    coordinate_rows = set(axes.flat_indices)
    values, text_rows = {}, []
    for index, (line, cells) in enumerate(grid.iterate_rows()):
        if index not in coordinate_rows:
            if 2 * count_filled_cells(cells[1:]) >= width - 1:
                text_rows.append(cells[:width])
        elif len(cells) < width or count_filled_cells(cells[width:]):
            problem = f"the row has {len(cells)} cells, but others have {width}."
            raise context.create_error(problem, line)
        else:
            values[index] = context.parse_cells(cells[1:width], [line])
    coordinates = np.array([[values[row] for row in rows] for rows in axes.column_indices])
    # R writes no title above the row labels.
    if text_rows and len(text_rows[0]) == width - 1:
        text_rows[0] = ["", *text_rows[0]]
    text_rows = [row + [""] * (width - len(row)) for row in text_rows]
    return build_sample(
        context,
        coordinates.transpose(2, 0, 1),
        text_rows[0][1:] if text_rows else (),
        axes.labels,
        columns={row[0].strip(): row[1:] for row in text_rows[1:] if row[0].strip()},
        unit=axes.unit,
    )


def _drop_leading_column(grid: CellGrid) -> CellGrid:
    """Drop a blank or counter column that precedes the axis labels."""
    if len(find_axes([row[1] for row in grid.head if len(row) > 1]).labels) < 2:
        return grid

    def iterate_rows() -> Iterator[NumberedRow]:
        for line, cells in grid.iterate_rows():
            if count_filled_cells(cells[1:]):
                yield line, cells[1:]

    return CellGrid(iterate_rows)


def _has_leading_x_block(head: Sequence[Sequence[str]]) -> bool:
    """Whether most row labels start or end in x: every x may precede the first y."""
    return 2 * sum("x" in (row[0][:1] + row[0][-1:]).lower() for row in head) > len(head)


def _measure_filled_width(row: Sequence[str]) -> int:
    return max(number for number, cell in enumerate(row, 1) if cell.strip())
