"""The state of reading one file: its bytes and text, the settings, and the assumptions made."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import FileError, format_count
from morpho_core.model.progress import SILENT, Progress

from . import limits
from .numbers import detect_decimal_mark, is_empty, is_number, parse_numbers
from .settings import DEFAULT_READ_SETTINGS, AmbiguousFileError, ReadSettings
from .sources import FileSource

# Other code pages are excluded: a few names are too little text to distinguish them from cp1252.
# Without "ascii", chardet scores plain files statistically, which is many times slower.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_SEPARATING_COMMA = re.compile(r",\s|,-|,\d+[,.]|\.\d+,")
_HEAD_BYTES = 8192
_CHUNK_SIZE = 2_000_000
_MAX_SAMPLED_CELLS = 2000


@dataclass
class ReadContext:
    source: FileSource
    settings: ReadSettings = DEFAULT_READ_SETTINGS
    progress: Progress = SILENT
    notes: list[str] = field(default_factory=list)
    # The unit in a row of units below a table's header.
    unit: str = ""
    # The valid SCALE values of a TPS file.
    scales: list[float] | None = None
    # Whether the photographs that a TPS file names are read with it.
    include_photographs: bool = False
    _decimal_mark: str = ""

    def create_error(self, problem: str, line: int | None = None) -> FileError:
        return FileError(self.source.location, problem, line)

    def create_ambiguity_error(self, problem: str, setting: str) -> AmbiguousFileError:
        return AmbiguousFileError(self.source.location, problem, setting)

    def read_bytes(self, max_bytes: int = limits.MAX_TEXT_BYTES) -> bytes:
        if self.source.size > max_bytes:
            raise self.create_error(
                f"is {self.source.size / limits.GIGABYTE:.1f} GB, and the limit for such a file "
                f"is {max_bytes // limits.GIGABYTE} GB. Split it, or use a more compact format."
            )
        return self.head if self.source.size <= _HEAD_BYTES else self.source.read_bytes()

    @cached_property
    def head(self) -> bytes:
        """The first bytes, for detecting the format and checking the header."""
        return self.source.read_bytes(_HEAD_BYTES)

    @cached_property
    def text(self) -> str:
        """The decoded file, with normalized line endings."""
        text = decode_text(self.read_bytes())
        if text is None:
            raise self.create_error(
                "is not a text file in a known encoding. Save it as UTF-8 text."
            )
        if "\r" in text:
            # With line feeds present, a carriage return ends no line: Slicer writes some mid-row.
            has_line_feeds = text.count("\n") * 4 > text.count("\r")
            text = text.replace("\r", "" if has_line_feeds else "\n")
        # Fixed-width exports pad with NUL, and text from web pages has no-break spaces.
        return text.replace("\0", "").replace("\u00a0", " ")

    def get_line_number(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def check_limit(self, count: int, max_count: int, plural: str) -> None:
        if count > max_count:
            raise self.create_error(f"has {count:,} {plural}, and the limit is {max_count:,}.")

    def check_counts(self, specimen_count: int, landmark_count: int) -> None:
        """Check the limits before a coordinate array is allocated."""
        self.check_limit(specimen_count, limits.MAX_SPECIMENS, "specimens")
        self.check_limit(landmark_count, limits.MAX_LANDMARKS, "landmarks")
        self.check_limit(specimen_count * landmark_count, limits.MAX_POINTS, "points in all")

    def check_declared_count(
        self, count: int, noun: str, bytes_per_item: float, plural: str = ""
    ) -> None:
        """Reject a declared `count` of items that the file is too small to contain."""
        if count * bytes_per_item > self.source.size:
            raise self.create_error(
                f"declares {format_count(count, noun, plural)}, but has only {self.source.size:,} "
                "bytes. It is truncated or damaged: export it again."
            )

    def parse_cells(
        self, cells: Sequence[str], lines: Sequence[int] = (), decimal: str = ""
    ) -> FloatArray:
        """Parse `cells`, with NaN where empty. `lines` has the line number of each row of cells."""
        explicit_mark = decimal or {"auto": "", "point": ".", "comma": ","}[self.settings.decimal]
        if not (mark := explicit_mark or self._decimal_mark):
            mark = self._decimal_mark = self._detect_decimal_mark(cells)
        values = _parse_plain_numbers(cells, mark)
        if values is not None:
            return values
        parsed = parse_numbers(cells, mark)
        for index in np.flatnonzero(parse_numbers(cells, explicit_mark).ambiguous).tolist():
            if not mark or mark not in cells[index]:
                raise self.create_ambiguity_error(
                    f"“{cells[index]}” may have a decimal mark or a thousands separator.", "decimal"
                )
        if parsed.unreadable.any():
            index = int(parsed.unreadable.argmax())
            cell = cells[index].strip()[:40]
            raise self.create_error(
                f"“{cell}” is not a number. Correct it, or write NA if it is missing.",
                lines[index * len(lines) // len(cells)] if lines else None,
            )
        return parsed.values

    def _detect_decimal_mark(self, cells: Sequence[str]) -> str:
        sampled_cells = cells[:_MAX_SAMPLED_CELLS]
        if "," not in (joined := "".join(sampled_cells)):
            return "." if "." in joined else ""
        # If commas grouped digits, some coordinate would be below 1000 and have none.
        all_have_commas = all(
            "," in cell or is_empty(cell) or cell.strip() == "0" for cell in sampled_cells
        )
        return detect_decimal_mark(sampled_cells) or ("," if all_have_commas else "")

    def parse_text_range(self, start: int, end: int) -> FloatArray:
        """Parse all the numbers in `text[start:end]`, regardless of line breaks."""
        batches: list[FloatArray] = [np.empty(0)]
        for begin, stop in iterate_chunks(self.text, start, end):
            self.progress(begin / len(self.text))
            block = self.text[begin:stop]
            try:
                batches.append(self.parse_cells(split_tokens(block), decimal="."))
            except FileError as error:
                rows = enumerate(block.split("\n"), self.get_line_number(begin))
                error.line = next((line for line, row in rows if not is_numeric_line(row)), None)
                raise
        return np.concatenate(batches)


def decode_text(data: bytes) -> str | None:
    """Decode `data` to NFC-normalized text; return `None` if it is binary."""
    import chardet

    result = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    encoding = result["encoding"]
    return unicodedata.normalize("NFC", data.decode(encoding, "replace")) if encoding else None


def split_tokens(block: str) -> list[str]:
    """Split at spaces and semicolons, and at commas unless they are decimal marks."""
    if "," in block:
        block = block.replace(",", " " if _SEPARATING_COMMA.search(block) else ".")
    return block.replace(";", " ").split()


def is_numeric_line(row: str) -> bool:
    return all(is_number(cell) or is_empty(cell) for cell in split_tokens(row))


def iterate_chunks(text: str | bytes, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield (start, stop) offsets of whole lines, to bound memory and cancellation latency."""
    while start < end:
        min_stop = start + _CHUNK_SIZE
        if isinstance(text, str):
            stop = text.find("\n", min_stop, end)
        else:
            stop = text.find(b"\n", min_stop, end)
        stop = end if stop < 0 else stop + 1
        yield start, stop
        start = stop


def _parse_plain_numbers(cells: Sequence[str], mark: str) -> FloatArray | None:
    """Parse with NumPy (the fast path); return `None` if a cell needs `parse_numbers`."""
    joined = "".join(cells)
    if "_" in joined or (mark == "," and "." in joined):
        return None
    if mark == ",":
        cells = [cell.replace(",", ".") for cell in cells]
    try:
        values = np.array(cells, np.float64)
    except ValueError:
        try:
            values = np.array(["nan" if is_empty(cell) else cell for cell in cells], np.float64)
        except ValueError:
            return None
    return None if np.isinf(values).any() else values
