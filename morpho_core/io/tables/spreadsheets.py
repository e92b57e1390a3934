"""Writing tables as CSV or xlsx. Text stays text: no cell can become a formula."""

import csv
import math
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from morpho_core.io.common.atomic import write_atomically
from morpho_core.io.common.grid import escape_formula
from morpho_core.io.common.sources import PathName
from morpho_core.io.common.writing import match_suffix
from morpho_core.model.errors import FileError
from morpho_core.model.table import Cell, Table

TABLE_FORMATS = {".csv": "CSV table", ".xlsx": "Excel workbook"}

_MAX_SHEET_NAME_LENGTH = 31


def write_table(table: Table, path: PathName) -> None:
    """Write a table, replacing `path` only once the new file is complete.

    Parameters
    ----------
    table : Table
        For example, one of a result's `tables()`. Text is never evaluated as a formula.
    path : path
        A name that ends in `.csv` or `.xlsx`.

    Returns
    -------
    None
    """
    write_rows(Path(path), table.title, table.columns, table.rows)


def write_rows(
    path: Path, title: str, header: Sequence[str], rows: Iterable[Sequence[Cell]]
) -> None:
    suffix = match_suffix(path, TABLE_FORMATS)
    with write_atomically(path) as temporary_path:
        if suffix == ".csv":
            _write_csv(temporary_path, chain([header], rows))
        elif not _write_workbook(temporary_path, title, chain([header], rows)):
            raise FileError(path, "would exceed Excel's size limits. Export it as CSV.")


def _write_csv(path: Path, rows: Iterable[Sequence[Cell]]) -> None:
    def format_cell(cell: Cell) -> Cell:
        if isinstance(cell, str):
            return escape_formula(cell)
        return "NA" if cell != cell else cell

    # Excel detects UTF-8 only from a byte order mark.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(map(format_cell, row) for row in rows)


def _write_workbook(path: Path, title: str, rows: Iterable[Sequence[Cell]]) -> bool:
    """Write one worksheet; return `False` if it exceeds Excel's limits."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    sheet_name = re.sub(r"[^\w ,()-]|_", "", title)[:_MAX_SHEET_NAME_LENGTH].strip()
    try:
        with path.open("wb") as file, Workbook(file, {"constant_memory": True}) as workbook:
            sheet = workbook.add_worksheet(sheet_name or None)
            sheet.freeze_panes(1, 0)
            bold = workbook.add_format({"bold": True})
            for row_index, row in enumerate(rows):
                text_format = None if row_index else bold
                for column_index, cell in enumerate(row):
                    error_code = 0
                    if isinstance(cell, str) or (cell is not None and math.isinf(cell)):
                        error_code = sheet.write_string(
                            row_index, column_index, str(cell), text_format
                        )
                    elif cell is not None and not math.isnan(cell):
                        error_code = sheet.write_number(row_index, column_index, cell)
                    if error_code:
                        return False
    except FileCreateError as error:
        raise OSError(str(error)) from error
    return True
