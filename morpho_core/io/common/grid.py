"""Splitting delimited text into rows of cells, without interpreting them."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

from morpho_core.model.errors import MorphoError

from .fixed_width import create_line_splitter
from .numbers import is_number
from .read_context import ReadContext, iterate_chunks
from .sources import FileSource

type NumberedRow = tuple[int, list[str]]

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
_ESCAPED_FORMULA = re.compile(r"'+[-=+@\t\r]")
_DELIMITER_DIRECTIVE = re.compile(r'"?sep=(.)"?$', re.MULTILINE)
_NON_DECIMAL_COMMA = re.compile(r"(?<!\d),|,(?!\d)")
_WORD = re.compile(r"""\B"[^"]*"|\b[^\W\d][\w']*""")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_DELIMITERS = ["\t", ";", ",", "|"]
_DELIMITER = re.compile(rf"[\t;|]|,[0-9],|{_NON_DECIMAL_COMMA.pattern}")
_HEAD_ROW_COUNT = 60
_MAX_SAMPLED_LINES = 12
_MAX_SAMPLED_CHARACTERS = 120


@dataclass(frozen=True)
class CellGrid:
    """A table of text cells. Each call of `iterate_rows` yields the non-blank rows, numbered."""

    iterate_rows: Callable[[], Iterator[NumberedRow]]
    sheet: str = ""
    # A lower bound that is tested without parsing the rows.
    has_more_rows_than: Callable[[int], bool] = lambda row_count: False
    # False for space-delimited text, where an empty cell shifts the later cells left.
    preserves_empty_cells: bool = True
    # Of delimited text: the delimiter, and the lines before they are split.
    delimiter: str = ""
    iterate_lines: Callable[[], Iterator[str]] = lambda: iter(())

    @cached_property
    def head(self) -> list[list[str]]:
        return [cells for _, cells in islice(self.iterate_rows(), _HEAD_ROW_COUNT)]


def escape_formula(text: str) -> str:
    """Prefix an apostrophe if a spreadsheet would evaluate `text`. Reading removes it."""
    is_formula = text.startswith(_FORMULA_PREFIXES) and not is_number(text) and text != "-"
    return f"'{text}" if is_formula or _ESCAPED_FORMULA.match(text) else text


def unescape_formula(cell: str) -> str:
    return cell[1:] if _ESCAPED_FORMULA.match(cell) else cell


def parse_table(text: str) -> list[list[str]]:
    r"""Split text that was copied from a spreadsheet into cells.

    Parameters
    ----------
    text : str
        Rows delimited by tabs, semicolons, commas, bars or spaces.

    Returns
    -------
    list of list of str
        The non-blank rows, padded to equal length.

    Examples
    --------
    >>> import morpho_core as mc
    >>> mc.parse_table("Id;MD\nA;10,1")
    [['Id', 'MD'], ['A', '10,1']]
    """
    grid = parse_delimited_text(create_text_context(text), pasted=True)
    rows = [cells for _, cells in grid.iterate_rows()]
    column_count = max(map(len, rows), default=0)
    return [row + [""] * (column_count - len(row)) for row in rows]


def create_text_context(text: str) -> ReadContext:
    """Return a context that reads pasted `text` instead of a file."""
    context = ReadContext(FileSource("The pasted text", len(text), io.BytesIO))
    context.text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    return context


def parse_delimited_text(context: ReadContext, pasted: bool = False) -> CellGrid:
    text = context.text
    if directive := _DELIMITER_DIRECTIVE.match(text):
        text = text[directive.end() :]

    def iterate_lines() -> Iterator[str]:
        for start, stop in iterate_chunks(text, 0, len(text)):
            context.progress(start / len(text))
            while start < stop:
                end = text.find("\n", start, stop) + 1 or stop
                yield text[start:end]
                start = end

    head = list(islice(filter(str.strip, iterate_lines()), _HEAD_ROW_COUNT))
    delimiter = directive[1] if directive else _detect_delimiter(head, pasted)
    if delimiter == " " and (split_line := create_line_splitter(head, iterate_lines)):

        def iterate_fixed_width_rows() -> Iterator[NumberedRow]:
            for line_number, line in enumerate(iterate_lines(), 1):
                if line.strip():
                    yield line_number, split_line(line)

        return CellGrid(iterate_fixed_width_rows)

    has_apostrophes = "'" in text

    def iterate_rows() -> Iterator[NumberedRow]:
        lines = iterate_lines()
        if delimiter == " ":
            lines = (f"{line.strip()}\n" for line in lines)
        try:
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            for cells in reader:
                if any(map(str.strip, cells)):
                    if has_apostrophes:
                        cells = list(map(unescape_formula, cells))
                    yield reader.line_num, cells
        except MorphoError:
            raise
        except (csv.Error, ValueError) as error:
            problem = "is not a table, or a quotation mark is never closed."
            raise context.create_error(problem) from error

    def has_more_rows_than(row_count: int) -> bool:
        if text.count("\n") <= row_count:
            return False
        return next(islice(re.finditer(r"\w.*", text), row_count, None), None) is not None

    return CellGrid(
        iterate_rows,
        has_more_rows_than=has_more_rows_than,
        preserves_empty_cells=delimiter != " ",
        delimiter=delimiter,
        iterate_lines=iterate_lines,
    )


def _detect_delimiter(head: list[str], pasted: bool) -> str:
    """Return the delimiter of the lines in `head`; a tab for a single column."""
    if not head or _is_numeric_column(head, pasted):
        return "\t"
    # Title rows are skipped.
    lines = head[(len(head) - 1) // 3 :][-_MAX_SAMPLED_LINES:]
    return _detect_sample_delimiter("\n".join(map(_abstract_line, lines)))


def _abstract_line(line: str) -> str:
    """Replace each number by 1 and each word by a, so that similar files give an equal sample."""
    line = _WORD.sub("a", line[: 20 * _MAX_SAMPLED_CHARACTERS].strip(" \n"))
    return re.sub(" +", " ", _NUMBER.sub("1", line))[:_MAX_SAMPLED_CHARACTERS]


@lru_cache(maxsize=64)
def _detect_sample_delimiter(sample: str) -> str:
    # Names contain spaces, so a space is a candidate only where the data have no other.
    last_line = sample.rpartition("\n")[2]
    delimiters = _DELIMITERS
    if not _DELIMITER.search(last_line):
        delimiters = [" "] if "1,1 1,1" in last_line else [*_DELIMITERS, " "]
    elif delimiter := _find_only_delimiter(sample):
        return delimiter
    from clevercsv import Detector

    dialect = Detector().detect(sample, delimiters=delimiters)
    return str(dialect.delimiter) if dialect and dialect.delimiter else "\t"


def _find_only_delimiter(sample: str) -> str:
    """Return the only candidate in `sample`, if it splits all lines alike, or else "".

    This spares plain files the import of clevercsv, which takes 0.3 s.
    """
    candidates = [delimiter for delimiter in _DELIMITERS if delimiter in sample]
    if len(candidates) != 1 or '"' in sample:
        return ""
    lines = sample.split("\n")
    counts = [line.count(candidates[0]) for line in lines]
    are_truncated = all(len(line) == _MAX_SAMPLED_CHARACTERS for line in lines)
    return candidates[0] if min(counts) and (are_truncated or len(set(counts)) == 1) else ""


def _is_numeric_column(head: list[str], pasted: bool) -> bool:
    """Whether the lines are single numbers: `33,1` below a title is not two cells."""
    if not pasted and ("," in head[0] or any(map(_NON_DECIMAL_COMMA.search, head))):
        return False
    return 2 * sum(is_number(line) for line in head if " " not in line.strip()) >= len(head)
