"""Parsing numbers with either decimal mark, digit grouping and missing-value tokens."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress

import numpy as np

from morpho_core.model.arrays import BoolArray, FloatArray

MISSING_VALUE_TOKENS = frozenset(
    {"", "na", "n/a", "#n/a", "nan", "-nan", "null", "?", "-", "–", "—", "."}
)

_PLAIN = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_PLAIN_CHARACTERS = re.compile("[-+.0-9eE]*")
# Converting a batch holds the GIL, which the window's thread needs.
_BATCH_SIZE = 20_000
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9][0-9]{{0,2}}([{separator} '’][0-9]{{3}})+(\{mark}[0-9]*)?")
    for mark, separator in ((".", ","), (",", "."))
}
_LOOKS_NUMERIC = re.compile(r"[\s(\[~<>≈+−-]*[.,]?\d")
_TYPOGRAPHY = str.maketrans("−–\u00a0\u202f\u2009", "--   ")


@dataclass(frozen=True, eq=False)
class ParsedNumbers:
    """The result of `parse_numbers`. Each array has shape (cells,).

    Attributes
    ----------
    values : ndarray of float
        The numbers; NaN where a cell is `empty` or `unreadable`.
    empty : ndarray of bool
        True for a blank cell, `NA`, `?` or a dash.
    unreadable : ndarray of bool
        True for any other cell that is not a number.
    ambiguous : ndarray of bool
        True for an unreadable cell, such as `1,234`, whose value depends on the decimal mark.
    """

    values: FloatArray
    empty: BoolArray
    unreadable: BoolArray
    ambiguous: BoolArray


def parse_numbers(cells: Sequence[str], decimal: str = "") -> ParsedNumbers:
    """Parse a column of text cells as numbers, in any common locale.

    Parameters
    ----------
    cells : sequence of str
        The cells as typed. `12,5` is 12.5.
    decimal : {"", ".", ","}, default ""
        The decimal mark. By default it is inferred from `cells`, and `1,234` is ambiguous unless
        the other cells determine it.

    Returns
    -------
    ParsedNumbers
        The values, and masks of the empty, unreadable and ambiguous cells.

    Examples
    --------
    >>> import morpho_core as mc
    >>> mc.parse_numbers(["33,1", "NA", "28"]).values.tolist()
    [33.1, nan, 28.0]
    """
    if decimal != "," and (plain_values := _parse_plain_cells(cells)) is not None:
        values, empty, ambiguous = plain_values, np.isnan(plain_values), np.zeros(len(cells), bool)
    else:
        empty = np.array([is_empty(cell) for cell in cells], bool)
        filled_values = _parse_plain_cells(list(compress(cells, ~empty)))
        if decimal != "," and filled_values is not None:
            values, ambiguous = np.full(len(cells), np.nan), np.zeros(len(cells), bool)
            values[~empty] = filled_values
        else:
            values, ambiguous = _parse_localized_numbers(cells, decimal)
    values[np.isinf(values)] = np.nan
    return ParsedNumbers(values, empty, np.isnan(values) & ~empty, ambiguous)


def _parse_plain_cells(cells: Sequence[str]) -> FloatArray | None:
    """Return the values, NaN for "", or `None` unless every other cell matches `_PLAIN`."""
    values = np.empty(len(cells))
    for start in range(0, len(cells), _BATCH_SIZE):
        batch = cells[start : start + _BATCH_SIZE]
        if not _PLAIN_CHARACTERS.fullmatch("".join(batch)):
            return None
        try:
            filled = [cell or "nan" for cell in batch] if "" in batch else batch
            values[start : start + _BATCH_SIZE] = np.array(filled, np.float64)
        except ValueError:
            return None
    return values


def _parse_localized_numbers(cells: Sequence[str], decimal: str) -> tuple[FloatArray, BoolArray]:
    """Return the values and the mask of ambiguous cells."""
    values, ambiguous = np.full(len(cells), np.nan), np.zeros(len(cells), bool)
    candidates = [_parse_with_both_marks(cell) for cell in cells]
    mark = decimal or _infer_decimal_mark(cells, candidates)
    # Among plain numbers, a lone 31,250 is as likely a typing error as digit grouping.
    has_grouping = any(re.search(r"[.,][0-9]{3}[.,]", cell) and is_number(cell) for cell in cells)
    for index, (with_point, with_comma) in enumerate(candidates):
        if with_point is None or with_comma is None or with_point == with_comma:
            values[index] = with_comma if with_point is None else with_point
        elif mark and (decimal or mark in cells[index] or has_grouping):
            values[index] = with_point if mark == "." else with_comma
        else:
            ambiguous[index] = True
    return values, ambiguous


def detect_decimal_mark(cells: Sequence[str]) -> str:
    """Return the decimal mark that `cells` determine, or "" if it is ambiguous."""
    return _infer_decimal_mark(cells, map(_parse_with_both_marks, cells))


def is_empty(cell: str) -> bool:
    return cell.strip().casefold() in MISSING_VALUE_TOKENS


def is_number(cell: str) -> bool:
    return bool(_PLAIN.fullmatch(cell)) or _parse_with_both_marks(cell) != (None, None)


@lru_cache(maxsize=1024)
def count_number_like_cells(cells: tuple[str, ...]) -> int:
    """Count the cells that start like numbers, including unparsable ones such as `(11.2)`."""
    return sum(map(bool, map(_LOOKS_NUMERIC.match, cells)))


@lru_cache(maxsize=1024)
def is_mostly_numbers(cells: tuple[str, ...]) -> bool:
    """Whether at least half of the non-empty cells start like numbers."""
    # The first half usually settles it.
    first_half = cells[: len(cells) // 2 + 1]
    if first_half and all(first_half) and _parse_plain_cells(first_half) is not None:
        return True
    number_count = count_number_like_cells(cells)
    if not number_count:
        return False
    if 2 * number_count >= len(cells):
        return True
    return 2 * number_count >= len(cells) - sum(map(is_empty, cells))


def _parse_with_both_marks(cell: str) -> tuple[float | None, float | None]:
    """Return the value of `cell` with a decimal point, and with a decimal comma."""
    text = cell.translate(_TYPOGRAPHY).strip()
    return _parse_with_mark(text, ".", ","), _parse_with_mark(text, ",", ".")


def _parse_with_mark(text: str, mark: str, group_separator: str) -> float | None:
    if _GROUPED[mark].fullmatch(text):
        text = re.sub(f"[{group_separator} '’]", "", text)
    elif group_separator in text:
        return None
    text = text.replace(mark, ".")
    return float(text) if _PLAIN.fullmatch(text) else None


def _infer_decimal_mark(
    cells: Sequence[str], candidates: Iterable[tuple[float | None, float | None]]
) -> str:
    marks = {
        "." if with_comma is None else ","
        for with_point, with_comma in candidates
        if (with_point is None) != (with_comma is None)
    }
    if not any("," in cell and is_number(cell) for cell in cells):
        return "."
    return marks.pop() if len(marks) == 1 else ""
