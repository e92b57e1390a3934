"""Fixed-width tables, such as Excel's .prn: names may contain spaces, and cells may be blank."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import islice, pairwise

import numpy as np

from .numbers import is_empty, is_number

_MAX_SAMPLED_LINES = 10_000
_TWO_VALUES = re.compile(r"(^|\s)[-+]?[\d.,]+\s+[-+]?[\d.,]+$|\s[-+]?\d*[.,]\d+$")


def create_line_splitter(
    head: Sequence[str], iterate_lines: Callable[[], Iterable[str]]
) -> Callable[[str], list[str]] | None:
    """Return a function that splits a line at fixed offsets.

    Returns `None` if splitting at whitespace suffices, or if the columns are not aligned.
    """
    if any('"' in line for line in head) or not any("  " in line.strip() for line in head):
        return None
    start = next((index for index, line in enumerate(head) if _is_data_line(line)), 0)
    header = head[start - 1] if start and "  " in head[start - 1] else ""
    sampled_lines = islice(filter(str.strip, iterate_lines()), start, _MAX_SAMPLED_LINES)
    token_counts = {len(line.split()) for line in sampled_lines}
    if len(token_counts) == 1 and (not header or len(header.split()) in token_counts):
        return None
    data_lines = list(filter(_is_data_line, islice(iterate_lines(), _MAX_SAMPLED_LINES)))
    title_count = len(_split_titles(header, 0))
    if header.startswith(" "):
        title_count += 1
    column_ends = _find_column_ends(data_lines, title_count)

    def split_line(line: str) -> list[str]:
        if not _is_data_line(line):
            return _split_titles(line, len(column_ends))
        offsets = [0, *column_ends[:-1], len(line)]
        return [line[begin:end].strip() for begin, end in pairwise(offsets)]

    cells = (cell for line in data_lines for cell in split_line(line))
    if len(column_ends) < 2 or any(map(_TWO_VALUES.search, cells)):
        return None
    return split_line


def _find_column_ends(data_lines: Sequence[str], title_count: int) -> list[int]:
    is_occupied = np.zeros(max(map(len, data_lines), default=0), bool)
    for line in data_lines:
        is_occupied[: len(line)] |= np.frombuffer(line.encode("utf-32-le"), np.uint32) > ord(" ")
    edges = np.flatnonzero(np.diff(is_occupied, prepend=False, append=False))
    spans = edges.reshape(-1, 2).tolist()
    # The space in “Sts 5” may have the same offset in every name.
    while len(spans) > title_count > 0 and spans[1][0] - spans[0][1] == 1:
        del spans[0]
    return [end for _, end in spans]


def _is_data_line(line: str) -> bool:
    """Whether `line` ends in values. A title may end in a number, but has no run of spaces."""
    tokens = line.split()
    ends_in_value = any(is_number(token) or is_empty(token) for token in tokens[-3:])
    return ends_in_value and ("  " in line.rstrip() or (len(tokens) > 2 and is_number(tokens[-2])))


def _split_titles(line: str, column_count: int) -> list[str]:
    """Split at runs of spaces: titles are left-aligned, so the numbers' offsets do not apply."""
    titles = re.split(r" {2,}", line.strip()) if line.strip() else []
    return titles if len(titles) in (1, column_count) else line.split()
