"""Heading rows that divide a table into sections, as printed tables do for taxa."""

import re
from collections.abc import Sequence
from itertools import islice

from morpho_core.io.common.grid import CellGrid
from morpho_core.io.common.read_context import ReadContext

from .headers import count_filled_cells

SECTION_TITLE = "section"

_PARENTHESES = re.compile(r"\(.*\)")


def find_section_labels(
    context: ReadContext, grid: CellGrid, start: int, titles: Sequence[str]
) -> dict[int, str]:
    """Return the heading above each data row, by line number; nothing without two sections.

    The first heading is at the index `start`, or above a header that each section repeats.
    """
    if len(titles) < 2 or start >= len(grid.head):
        return {}
    heading = _parse_heading(grid.head[start])
    repeats_header = not heading and start > 1
    if repeats_header:
        heading = _parse_heading(grid.head[start - 2])
    if not heading:
        return {}
    labels, first_cells, pending_heading = {}, set(), ""
    for line, cells in islice(grid.iterate_rows(), start, None):
        if text := _parse_heading(cells):
            pending_heading = text
            heading = heading if repeats_header else text
        elif cells == titles:
            heading = pending_heading or heading
        else:
            labels[line], pending_heading = heading, ""
            first_cells.add(cells[0].strip())
    headings = set(labels.values())
    # Where data rows start with the same text, the row was a specimen without values.
    if len(headings) < 2 or headings & first_cells:
        return {}
    context.notes.append(f"The headings between the rows became the column “{SECTION_TITLE}”.")
    return labels


def _parse_heading(cells: Sequence[str]) -> str:
    """Return the text of a row that has only a first cell, unless it has a catalogue number."""
    if count_filled_cells(cells[1:]):
        return ""
    text = _PARENTHESES.sub("", cells[0]).strip(" :")
    return "" if re.search(r"\d", text) else text
