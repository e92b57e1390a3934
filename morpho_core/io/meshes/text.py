"""Bulk parsing and formatting of the numbers in ASCII mesh files."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from morpho_core.io.common.read_context import ReadContext, iterate_chunks
from morpho_core.model.arrays import FloatArray, IntArray

from .polygons import concatenate_ranges

_ROW_BATCH_SIZE = 100_000


@dataclass(frozen=True)
class NumberRows:
    """Lines of numbers: row `i` is `values[starts[i]:ends[i]]`."""

    values: FloatArray
    starts: IntArray
    ends: IntArray

    def __len__(self) -> int:
        return len(self.starts)

    def select_rows(self, start: int, count: int) -> NumberRows:
        """Return `count` rows from index `start`."""
        rows = slice(start, start + count)
        return NumberRows(self.values, self.starts[rows], self.ends[rows])

    def split_columns(self, count: int) -> tuple[FloatArray, NumberRows]:
        """Return the first `count` values of each row as (rows, count), and the remainder."""
        remainder = self._skip_values(count)
        columns = [self.values[self.starts + index] for index in range(count)]
        return np.column_stack(columns), remainder

    def split_lists(self) -> tuple[FloatArray, IntArray, NumberRows]:
        """Return the items and lengths of the counted list that opens each row, and the rest."""
        lengths = self.split_columns(1)[0][:, 0].astype(np.int64)
        remainder = self._skip_values(1 + lengths)
        return self.values[concatenate_ranges(self.starts + 1, lengths)], lengths, remainder

    def _skip_values(self, count: int | IntArray) -> NumberRows:
        if (count > self.ends - self.starts).any():
            raise ValueError("a row has fewer values than declared")
        return NumberRows(self.values, self.starts + count, self.ends)


def parse_number_block(
    context: ReadContext,
    data: bytes,
    start: int = 0,
    end: int | None = None,
    dtype: DTypeLike = float,
) -> NDArray[Any]:
    """Parse the whitespace-separated numbers of `data[start:end]`, ignoring line breaks."""
    parts = [np.empty(0, dtype)]
    for begin, stop in iterate_chunks(data, start, len(data) if end is None else end):
        context.progress.check_cancelled()
        # Some scanners write decimal commas. NumPy parses a blank string as one number.
        if block := data[begin:stop].replace(b",", b".").strip():
            parts.append(np.fromstring(block, dtype, sep=" "))
    return np.concatenate(parts)


def parse_number_rows(context: ReadContext, data: bytes, start: int = 0) -> NumberRows:
    """Parse `data[start:]` into one row for each non-blank line."""
    values = parse_number_block(context, data, start)
    line_lengths = [np.empty(0, np.int64)]
    for begin, stop in iterate_chunks(data, start, len(data)):
        characters = np.frombuffer(data, np.uint8, stop - begin, begin)
        is_token = characters > ord(" ")
        token_starts = np.flatnonzero(is_token & ~np.append(False, is_token[:-1]))
        line_ends = np.flatnonzero((characters == ord("\n")) | (characters == ord("\r")))
        token_counts = np.searchsorted(token_starts, line_ends)
        counts = np.diff(token_counts, prepend=0, append=len(token_starts))
        line_lengths.append(counts[counts > 0])
    lengths = np.concatenate(line_lengths)
    if lengths.sum() != len(values):
        raise ValueError(f"{lengths.sum()} tokens gave {len(values)} numbers")
    ends = np.cumsum(lengths)
    return NumberRows(values, ends - lengths, ends)


def write_number_rows(file: IO[bytes], row_format: str, blocks: Sequence[NDArray[Any]]) -> None:
    """Write the horizontally stacked `blocks`, with one %-style `row_format` line per row."""
    for start in range(0, len(blocks[0]), _ROW_BATCH_SIZE):
        rows = np.hstack([block[start : start + _ROW_BATCH_SIZE] for block in blocks])
        file.write((f"{row_format}\n" * len(rows) % tuple(rows.ravel().tolist())).encode())
