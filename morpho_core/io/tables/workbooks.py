"""Reading spreadsheet workbooks: .xlsx, .xls and .ods."""

import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from xml.etree import ElementTree

from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from morpho_core.io.common import limits
from morpho_core.io.common.grid import CellGrid, NumberedRow
from morpho_core.io.common.read_context import ReadContext
from morpho_core.io.common.sources import (
    FileSource,
    get_file_name,
    list_archive_sources,
    open_archive,
)
from morpho_core.model.errors import FileError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
WORKBOOK_SIGNATURES = (b"PK\3\4", b"\xd0\xcf\x11\xe0")

_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,7})([0-9]{1,10})"[^>/]*>')
_UNCHECKED_CELL_COUNT = 5_000_000
_BYTE_BATCH_SIZE = 4_000_000
_BATCH_OVERLAP_BYTES = 100


def read_workbook_grids(context: ReadContext) -> list[CellGrid]:
    """Return a grid for each visible, non-empty worksheet.

    The grid of an unreadable worksheet raises its `FileError` when iterated.
    """
    data = context.read_bytes()
    sparse_sheets = _find_sparse_sheets(context, data) if data.startswith(b"PK") else {}
    with _translate_errors(context.source, "is a damaged or password-protected workbook."):
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    grids = []
    for metadata in workbook.sheets_metadata:
        if metadata.visible != SheetVisibleEnum.Visible or metadata.typ != SheetTypeEnum.WorkSheet:
            continue
        source = replace(context.source, sheet=metadata.name)
        try:
            if metadata.name in sparse_sheets:
                raise FileError(source.location, sparse_sheets[metadata.name])
            with _translate_errors(source, "is damaged."):
                sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=True)
        except FileError as error:
            grids.append(CellGrid(partial(_raise_error, error), metadata.name))
            continue
        grid = CellGrid(partial(_iterate_sheet_rows, context, sheet), metadata.name)
        if sheet.height and grid.head:
            grids.append(grid)
    return grids


@contextmanager
def _translate_errors(source: FileSource, problem: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt, MemoryError:
        raise
    except BaseException as error:  # A Rust panic does not derive from Exception.
        raise FileError(source.location, f"{problem} Save it again as .xlsx or CSV.") from error


def _raise_error(error: FileError) -> Iterator[NumberedRow]:
    raise error


def _find_sparse_sheets(context: ReadContext, data: bytes) -> dict[str, str]:
    """Return the problem of each sheet, by name, whose bounding rectangle would exhaust memory."""
    with open_archive(context.source.path, io.BytesIO(data)) as archive:
        members = list_archive_sources(context.source.path, archive, "")
        extracted_bytes = sum(member.size for member in members)
        context.check_limit(extracted_bytes, limits.MAX_TEXT_BYTES, "bytes when extracted")
        problems = {}
        for member in members:
            if member.directory_name != "worksheets":
                continue
            height, width = _measure_sheet(context, member.read_bytes())
            if width * height > max(_UNCHECKED_CELL_COUNT, member.size):
                problem = (
                    f"is nearly empty, but spans {height:,} rows by {width:,} columns. Delete "
                    "the stray cells far from the data, or copy the data to a new sheet."
                )
                name = _find_sheet_name(members, member)
                if name is None:
                    raise context.create_error(f"has a sheet that {problem}")
                problems[name] = problem
    return problems


def _measure_sheet(context: ReadContext, xml: bytes) -> tuple[int, int]:
    """Return the last row and column numbers that contain a value."""
    height = width = 0
    for start in range(0, len(xml), _BYTE_BATCH_SIZE):
        context.progress.check_cancelled()
        cells = _FILLED_CELL.findall(xml, start, start + _BYTE_BATCH_SIZE + _BATCH_OVERLAP_BYTES)
        column_numbers = map(_parse_column_letters, {letters for letters, _ in cells})
        width = max([width, *column_numbers])
        height = max([height, *map(int, {digits for _, digits in cells})])
    return height, width


def _find_sheet_name(members: list[FileSource], worksheet: FileSource) -> str | None:
    """Follow the workbook's relationships from a worksheet's XML file to its name."""
    by_name = {get_file_name(member.path): member for member in members}
    try:
        relationships = ElementTree.fromstring(by_name["workbook.xml.rels"].read_bytes())
        workbook = ElementTree.fromstring(by_name["workbook.xml"].read_bytes())
    except KeyError, ElementTree.ParseError:
        return None
    targets = {item.get("Id"): get_file_name(item.get("Target", "")) for item in relationships}
    names = [
        sheet.get("name")
        for sheet in workbook.iterfind(".//{*}sheet")
        for key, value in sheet.items()
        if key.endswith("}id") and targets.get(value) == get_file_name(worksheet.path)
    ]
    return names[0] if len(names) == 1 else None


def _parse_column_letters(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def _iterate_sheet_rows(context: ReadContext, sheet: CalamineSheet) -> Iterator[NumberedRow]:
    """Yield the non-blank rows, with a label that is merged over several rows in each of them."""
    merges = _index_vertical_merges(sheet)
    # The text and the last row of each merge in progress, by column.
    active_merges: dict[int, tuple[str, int]] = {}
    for row_index, values in enumerate(sheet.iter_rows()):
        if row_index % 100 == 99:
            context.progress(min(1.0, row_index / sheet.height))
        cells = [_format_cell(value) for value in values]
        is_filled = any(map(str.strip, cells))
        for column_index, (text, last_row) in active_merges.items():
            if row_index <= last_row:
                cells[column_index] = cells[column_index] or text
        for column_index, last_row in merges.get(row_index, ()):
            # A merged measurement was taken once, and must not count twice.
            if 0 <= column_index < len(cells) and not re.fullmatch(
                r"-?\d*\.\d+", cells[column_index]
            ):
                active_merges[column_index] = cells[column_index], last_row
        if is_filled:
            yield row_index + 1, cells


def _index_vertical_merges(sheet: CalamineSheet) -> dict[int, list[tuple[int, int]]]:
    """Map the first row of each merge to its column in `iter_rows` and its last row."""
    try:
        ranges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        return {}
    first_column = sheet.start[1] if sheet.start else 0
    merges = defaultdict(list)
    for (first_row, column), (last_row, _) in ranges:
        if last_row > first_row:
            merges[first_row].append((column - first_column, last_row))
    return merges


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return unicodedata.normalize("NFC", str(value)).replace("\u00a0", " ")
