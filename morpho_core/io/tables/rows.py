"""Separating a table's data rows from its titles, headers, units, comments and totals."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice, zip_longest
from typing import Literal

from morpho_core.io.common.conventions import parse_unit
from morpho_core.io.common.grid import CellGrid, NumberedRow
from morpho_core.io.common.numbers import is_empty, is_number
from morpho_core.io.common.read_context import ReadContext

from .headers import (
    count_filled_cells,
    count_numbers,
    fill_right,
    find_specimen_column,
    is_counting_row,
    is_numeric,
)

SAMPLED_ROW_COUNT = 20

_MAX_COMMENT_ROWS = 100
_MAX_NAME_WORDS = 4
_ANNOTATED_VALUE = re.compile(r"\W*(ca?\.\s*)?[0-9]+([.,][0-9]+)?\W*(mm|cm|est\.?)?\W*")
_MALFORMED_VALUE = re.compile(r"(^|\s)\d+[.,]\d|^#[A-Z/0]+[!?]$|^-?[Ii]nf$")
_BRACKETED = re.compile(r"[(\[].*[)\]]|")
_SUMMARY_WORDS = (
    r"(sub|grand )?totals?|sum|means?|average|avg|median|standard deviation|std?\.? ?dev\.?"
    r"|variance|mittelwert|moyenne|promedio"
)
_SUMMARY = re.compile(rf"({_SUMMARY_WORDS})( ?\(.*\))?")
_SUMMARY_PHRASE = re.compile(rf"\b({_SUMMARY_WORDS})\b")
# These may be specimen names, unless they are adjacent to a summary row.
_STATISTIC = re.compile(
    r"(s\.?d\.?|std|s\.?e\.?m?|c\.?v\.?|n|count|(min|max)(imum|\.)?|range)[ (%)]*"
)


def find_header(head: Sequence[list[str]]) -> tuple[int, list[str]]:
    """Return the index of the first data row, and the titles (blank without a header)."""
    start = _find_first_full_row(head)
    if start + 2 < len(head) and _is_title_above_header(head[start], head[start + 1]):
        start += 1
    if not _has_header(head[start:]):
        # The first specimens may be mostly missing, but a title row contains no number.
        while (
            start
            and len(head[start - 1]) == len(head[start])
            and count_numbers(head[start - 1][1:])
        ):
            start -= 1
        return start, [""] * max(map(len, head[start:]))
    titles = align_titles(head[start], head[start + 1 :])
    if _starts_with_subheader(titles, head[start + 1 :]):
        return start + 2, _combine_titles(titles, head[start + 1])
    has_repeats = len({title.strip() for title in titles} - {""}) < count_filled_cells(titles)
    if start and has_repeats and count_filled_cells(head[start - 1]) > 1:
        return start + 1, _combine_titles(head[start - 1][: len(titles)], titles)
    return start + 1, titles


def _starts_with_subheader(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Whether `rows[0]` has titles above the numeric columns, and names no specimen."""
    if len(rows) < 2 or rows[0] == titles or _find_row_units(rows[0]) is not None:
        return False
    columns = zip_longest(*rows[:SAMPLED_ROW_COUNT], fillvalue="")
    subtitles = []
    for title, (cell, *cells) in zip(titles, columns, strict=False):
        if cell.strip() in ("", title.strip()) and not is_numeric(cells):
            continue
        if find_specimen_column([cell]) is not None:
            continue
        if not is_numeric(cells) or _is_value(cell) or _is_malformed_value(cell):
            return False
        subtitles.append(cell)
    filled_count = count_filled_cells(subtitles)
    return filled_count > 1 and 2 * filled_count >= len(subtitles)


def _combine_titles(upper_row: Sequence[str], lower_row: Sequence[str]) -> list[str]:
    """Join two header rows: `Canine` above `MD` and `BL` gives `Canine MD` and `Canine BL`."""
    pairs = list(zip_longest(upper_row, lower_row, fillvalue=""))
    titles = []
    for spanning_title, (upper, lower) in zip(
        fill_right([u for u, _ in pairs]), pairs, strict=True
    ):
        if not lower.strip():
            titles.append(upper)
        elif lower.strip() == spanning_title or find_specimen_column([lower]) is not None:
            titles.append(lower)
        else:
            titles.append(f"{spanning_title} {lower.strip()}".strip())
    return titles


def _is_value(cell: str) -> bool:
    """Whether `cell` is a number, an estimate such as `(11.2)`, or a missing-value token."""
    if is_empty(cell):
        return bool(cell.strip())
    return is_number(cell) or bool(_ANNOTATED_VALUE.fullmatch(cell))


def _is_malformed_value(cell: str) -> bool:
    """Whether `cell` is a unit, a number among words, or a spreadsheet error code."""
    return bool(parse_unit(cell.strip("()[]")) or _MALFORMED_VALUE.search(cell))


def _find_first_full_row(head: Sequence[Sequence[str]]) -> int:
    """Return the index of the first row below any title rows."""
    widths = sorted(map(count_filled_cells, head))
    typical_width = widths[len(widths) * 2 // 3]
    if typical_width == 1:
        # In a single column, the last line of text before the values is the header.
        for index, row in enumerate(head):
            text = " ".join(row).strip()
            if _is_value(text) or (index and _is_malformed_value(text)):
                return max(0, index - 1)
        return 0
    min_width = max(2, 0.6 * typical_width)
    return next(index for index, row in enumerate(head) if count_filled_cells(row) >= min_width)


def _is_title_above_header(row: Sequence[str], next_row: Sequence[str]) -> bool:
    """Detect a title such as `Canines, upper`, which is as wide as a two-column header."""
    return (
        find_specimen_column(row) is None
        and find_specimen_column(next_row) is not None
        and not count_numbers(next_row)
    )


def _has_header(rows: Sequence[Sequence[str]]) -> bool:
    """Whether `rows[0]` numbers the columns, titles the names, or has text above numbers."""
    first_row, later_rows = rows[0], rows[1:SAMPLED_ROW_COUNT]
    numbers = [cell for cell in first_row if is_number(cell)]
    if is_counting_row(numbers):
        return True
    has_name_title = find_specimen_column(first_row[:1]) is not None
    if has_name_title and all(row[0] != first_row[0] for row in later_rows):
        return True
    if not any(map(_is_value, first_row)):
        return True
    above_numbers = [
        cell
        for index, cell in enumerate(first_row)
        if cell.strip() and is_numeric([row[index] for row in later_rows if index < len(row)])
    ]
    value_count = sum(map(_is_value, above_numbers))
    return 4 * value_count < 3 * len(above_numbers) or not (numbers or value_count)


def align_titles(titles: list[str], data_rows: Sequence[Sequence[str]]) -> list[str]:
    """Give R's row names a blank title: R omits it, or writes `X` after reading them back."""
    is_shifted = data_rows and all(len(row) == len(titles) + 1 for row in data_rows)
    if is_shifted and any(row[-1].strip() for row in data_rows):
        return ["", *titles]
    return ["", *titles[1:]] if titles[0] == "X" and "x" in titles else titles


def check_row_count(
    context: ReadContext, grid: CellGrid, start: int, max_count: int, plural: str
) -> None:
    if grid.has_more_rows_than(start + max_count + _MAX_COMMENT_ROWS):
        raise context.create_error(
            f"has too many rows: the limit is {max_count:,} {plural}. Split the file."
        )


def iterate_data_rows(
    context: ReadContext,
    grid: CellGrid,
    start: int,
    titles: Sequence[str],
    required_indices: Sequence[int] = (),
) -> Iterator[NumberedRow]:
    """Yield the data rows from `start` on, padded to the length of `titles`.

    A row that ends before a column in `required_indices` is an error.
    """
    min_length = max(required_indices, default=-1) + 1
    is_unnamed = 0 in required_indices
    allows_comments = len(titles) > (1 if is_unnamed else 2)
    rows = islice(grid.iterate_rows(), start, None)
    for line, cells in _skip_summary_rows(context, rows, titles):
        if allows_comments and _is_comment_row(cells, is_unnamed):
            _record_skipped_row(context, line, cells)
        elif len(cells) == len(titles):
            yield line, cells
        elif (
            len(cells) < min_length
            or count_filled_cells(cells[len(titles) :])
            or not grid.preserves_empty_cells
        ):
            raise context.create_error(
                f"the row has {len(cells)} cells, but the header has {len(titles)}. Look for a "
                "missing cell, an extra separator, or a decimal comma in a comma-separated file.",
                line,
            )
        else:
            yield line, cells[: len(titles)] + [""] * (len(titles) - len(cells))


def _skip_summary_rows(
    context: ReadContext, rows: Iterator[NumberedRow], titles: Sequence[str]
) -> Iterator[NumberedRow]:
    name_index = find_specimen_column(titles)
    pending_rows: list[NumberedRow] = []
    is_in_summary = False
    for index, (line, cells) in enumerate(rows):
        if cells == titles:
            continue
        if index == 0 and any(titles):
            if (units := _find_row_units(cells)) is not None:
                context.unit = units.pop() if len(units) == 1 else ""
                continue
            if not "".join(cells).strip(" -–—"):
                _record_skipped_row(context, line, cells)
                continue
        name = cells[name_index] if name_index is not None and name_index < len(cells) else None
        kind = _classify_label(_get_first_text(cells), name) if index > 1 else "specimen"
        if kind == "specimen":
            yield from pending_rows
            yield line, cells
            pending_rows, is_in_summary = [], False
            continue
        pending_rows.append((line, cells))
        is_in_summary |= kind == "summary"
        if is_in_summary:
            for row in pending_rows:
                _record_skipped_row(context, *row)
            pending_rows.clear()
    yield from pending_rows


@lru_cache(maxsize=1024)
def _classify_label(
    first_text: str, name: str | None
) -> Literal["summary", "statistic", "specimen"]:
    """Classify a row by its first filled cell and its name (`None` without a name column)."""
    labels = [text.strip(" :").casefold() for text in (first_text, name or "")]
    is_nameless = name is not None and not labels[1]
    if any(map(_SUMMARY.fullmatch, labels)) or (is_nameless and _SUMMARY_PHRASE.search(labels[0])):
        return "summary"
    return "statistic" if any(map(_STATISTIC.fullmatch, labels)) else "specimen"


def _get_first_text(cells: Sequence[str]) -> str:
    return cells[0] or next(filter(None, cells), "")


def _record_skipped_row(context: ReadContext, line: int, cells: Sequence[str]) -> None:
    text = " ".join(filter(None, map(str.strip, cells[:3]))) or _get_first_text(cells)
    context.notes.append(f"Line {line}, “{text[:40]}”, is not a specimen and was left out.")


def _is_comment_row(cells: Sequence[str], is_unnamed: bool) -> bool:
    """Whether only the first cell has text. A short text may name a specimen without values."""
    if len(cells) > 1 and (cells[1] or any(cells[2:])):
        return False
    if len(cells[0].split()) > _MAX_NAME_WORDS:
        return True
    return (is_unnamed or len(cells) == 1) and not _is_value(cells[0])


def _find_row_units(cells: Sequence[str]) -> set[str] | None:
    """Return the length units in a row of units, or `None` for any other row."""
    texts = [cell.strip(" ()[]") for cell in cells]
    # M is a male, not a metre.
    units = {parse_unit(text) for text in texts if text != "M"} - {""}
    is_bracketed = all(_BRACKETED.fullmatch(cell.strip()) for cell in cells)
    return units if (units or is_bracketed) and not count_numbers(texts) else None
