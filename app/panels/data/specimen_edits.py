"""Edits of a sample's table. Column 0 holds the specimens' names, and `sample.columns` follow."""

import csv
import io
import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from morpho_core.model.errors import MorphoError, format_count
from morpho_core.model.sample import Sample, make_names_unique

type CellTexts = Mapping[tuple[int, int], str]

DEFAULT_COLUMN_TITLE = "Size"
MAX_PASTED_CELLS = 1_000_000
# Starts with a letter, and is neither a missing value (NA) nor a qualified number (ca. 11).
_TITLE_PATTERN = re.compile(r"(?!n/?an?$|.*\s[\d.,]+\W*$)[^\W\d]", re.IGNORECASE)
_NUMBER_PATTERN = re.compile(r"[-+]?[\d.,]+")
_SINGLE_VALUE_PATTERN = re.compile(r"\d*[.,]?\d+")


def create_blank_table() -> Sample:
    return Sample(names=("Row 1",), columns={DEFAULT_COLUMN_TITLE: ("",)})


def is_blank_table(sample: Sample) -> bool:
    """Return whether nothing has been entered since `create_blank_table`."""
    blank = create_blank_table()
    has_blank_cells = sample.names == blank.names and sample.columns == blank.columns
    return has_blank_cells and can_append_rows(sample)


def can_append_rows(sample: Sample) -> bool:
    """Return whether `sample` is a plain table: a new row has no landmarks or mesh."""
    return not (sample.landmark_count or sample.has_meshes or sample.photographs)


def parse_clipboard_rows(text: str) -> list[list[str]]:
    """Parse tab-separated `text`. An empty line is an empty cell, unless it is trailing."""
    if text.count("\t") + text.count("\n") > MAX_PASTED_CELLS:
        raise MorphoError(f"That is past the limit of {MAX_PASTED_CELLS:,} cells in one paste.")
    try:
        rows = list(csv.reader(io.StringIO(text.rstrip(), newline=""), "excel-tab", strict=True))
    except csv.Error as error:
        raise MorphoError(f"What was copied is not a table: {error}.") from None
    return [[cell.strip() for cell in row] or [""] for row in rows]


def set_cells(sample: Sample, cells: CellTexts) -> Sample:
    """Return `sample` with a text at each (row, column) of `cells`, enlarged to hold them.

    An empty text clears a cell, but leaves a specimen's name unchanged.
    """
    row_count = max(row for row, _ in cells) + 1
    column_count = max(column for _, column in cells) + 1
    sample = _append_columns(_append_rows(sample, row_count), column_count)
    columns = [list(sample.names), *map(list, sample.columns.values())]
    for (row, column), text in cells.items():
        if text or column:
            columns[column][row] = text
    names, *data_columns = map(tuple, columns)
    return replace(
        sample, names=names, columns=dict(zip(sample.columns, data_columns, strict=True))
    )


def _append_rows(sample: Sample, row_count: int) -> Sample:
    """Return `sample` with empty rows appended, so that it has at least `row_count`."""
    new_rows = range(len(sample), row_count)
    if not new_rows:
        return sample
    if not can_append_rows(sample):
        raise MorphoError(f"That does not fit: there are {format_count(len(sample), 'specimen')}.")
    empty_cells = tuple("" for _ in new_rows)
    return replace(
        sample,
        names=make_names_unique([*sample.names, *(f"Row {row + 1}" for row in new_rows)]),
        columns={title: cells + empty_cells for title, cells in sample.columns.items()},
        coordinates=np.empty((row_count, 0, 3)),
        status=np.empty((row_count, 0), np.uint8),
        masked_coordinates=None,
        meshes=(),
    )


def _append_columns(sample: Sample, column_count: int) -> Sample:
    """Return `sample` with empty columns appended, so that it has at least `column_count`."""
    new_titles = [f"Column {column}" for column in range(len(sample.columns) + 1, column_count)]
    if not new_titles:
        return sample
    titles = make_names_unique([*sample.columns, *new_titles])
    empty_cells = tuple("" for _ in sample.names)
    return replace(sample, columns=dict.fromkeys(titles, empty_cells) | sample.columns)


def paste_block(sample: Sample, block: list[list[str]], top_row: int, left_column: int) -> Sample:
    """Paste `block` at a cell. In row 0, a header above numbers sets the columns' titles."""
    titles: list[str] = []
    if top_row == 0 and _has_header_row(block):
        titles, *block = block
    cells = {
        (row, column): text
        for row, line in enumerate(block, top_row)
        for column, text in enumerate(line, left_column)
    }
    sample = set_cells(sample, cells)
    for column, title in enumerate(titles, left_column):
        if 0 < column <= len(sample.columns) and title:
            other_titles = list(sample.columns)
            del other_titles[column - 1]
            sample = rename_column(sample, column, make_names_unique([*other_titles, title])[-1])
    return sample


def _has_header_row(block: list[list[str]]) -> bool:
    """Return whether the first row has no number, and has a title above a number."""
    header, *rows = block
    if any(map(_NUMBER_PATTERN.fullmatch, header)):
        return False
    return any(
        _TITLE_PATTERN.match(title) and _NUMBER_PATTERN.fullmatch(cell)
        for row in rows
        for title, cell in zip(header, row, strict=False)
    )


def rename_column(sample: Sample, column: int, title: str) -> Sample:
    """Return `sample` with a new `title` for `column`, which keeps its role."""
    titles = list(sample.columns)
    old_title, titles[column - 1] = titles[column - 1], title
    if len(set(titles)) < len(titles):
        raise MorphoError(f"There is a column called “{title}” already.")
    return replace(
        sample,
        columns=dict(zip(titles, sample.columns.values(), strict=True)),
        group_by=title if sample.group_by == old_title else sample.group_by,
        individual_by=title if sample.individual_by == old_title else sample.individual_by,
    )


def parse_pasted_table(text: str) -> Sample:
    """Parse `text` as a whole table, or as a single column or line of values."""
    block = parse_clipboard_rows(text)
    if not block:
        raise MorphoError("There is nothing to paste. Copy the cells in your spreadsheet first.")
    if len(block) == 1:
        separator = r"[,;\s]+" if "." in text else r",?[;\s]+"
        line = block[0] if len(block[0]) > 1 else re.split(separator, block[0][0])
        block = [[cell] for cell in line]
    # A comma or space in a single column belongs to its cell, as in 12,5 or c. 11.
    if max(map(len, block)) == 1 and any(_SINGLE_VALUE_PATTERN.fullmatch(row[0]) for row in block):
        return paste_block(create_blank_table(), block, 0, 1)
    return _parse_delimited_text(text)


def _parse_delimited_text(text: str) -> Sample:
    """Parse `text` as a CSV file would be, detecting names, titles and groups."""
    from morpho_core.io.opening import read_pasted_table

    return read_pasted_table(text)
