"""Detecting a file's format from its content, and dispatching to the reader."""

import re
from dataclasses import replace

from morpho_core.io.common.grid import CellGrid, parse_delimited_text
from morpho_core.io.common.read_context import ReadContext
from morpho_core.io.common.sources import FileSource
from morpho_core.io.landmarks.readers import LANDMARK_READERS
from morpho_core.io.meshes.files import MESH_SUFFIXES, find_mesh_reader
from morpho_core.io.tables.headers import count_filled_cells, count_numbers
from morpho_core.io.tables.layouts import read_grid
from morpho_core.io.tables.workbooks import (
    WORKBOOK_SIGNATURES,
    WORKBOOK_SUFFIXES,
    read_workbook_grids,
)
from morpho_core.io.trees import TREE_SIGNATURE, TREE_SUFFIXES, read_tree_source
from morpho_core.model.errors import FileError
from morpho_core.model.mesh import Mesh
from morpho_core.model.sample import Sample

_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".prn", ".pts", *WORKBOOK_SUFFIXES)
_DOCUMENTATION_NAME = re.compile(r"read.?me|licen[cs]e|citation", re.IGNORECASE)
_MARKUP = re.compile(r'\s*(<[?!]|<VTKFile|<html|[{\[]\s*["{\[])')
_CONTROL_BYTE = re.compile(rb"[\x01-\x08\x0e-\x1a]")
_MAX_CONTROL_BYTE_FRACTION = 0.02

READABLE_SUFFIXES = (
    *(suffix for reader in LANDMARK_READERS for suffix in reader.suffixes),
    ".json",
    ".am",
    *_TABLE_SUFFIXES,
    *MESH_SUFFIXES,
    *TREE_SUFFIXES,
    ".zip",
)


def read_source(
    context: ReadContext, include_meshes: bool = True
) -> list[tuple[FileSource, Sample | Mesh | FileError]]:
    """Return the contents of a file, or the sample or error of each of its worksheets.

    Inside a directory or archive, a file of an unknown format has no contents.
    """
    source, head = context.source, context.head
    if read_mesh := find_mesh_reader(context):
        if not include_meshes and not source.container:
            raise context.create_error("is a mesh, not landmarks. Read it with read_mesh.")
        return [(source, read_mesh())] if include_meshes else []
    # Signatures are ASCII, and removing NUL bytes exposes them in UTF-16 too.
    ascii_head = re.sub(r"\r\n?", "\n", head.replace(b"\0", b"").decode("ascii", "ignore"))
    reader = next((r for r in LANDMARK_READERS if r.signature.search(ascii_head)), None)
    if reader is None and source.container and not _has_data_file_name(source):
        return []
    if not head.strip():
        raise context.create_error("is empty.")
    if source.suffix == ".zip":
        raise context.create_error("is a zip inside a zip. Extract the outer one first.")
    reader = reader or next((r for r in LANDMARK_READERS if source.suffix in r.suffixes), None)
    if reader:
        return [*reader.read_samples(context)]
    if source.suffix in TREE_SUFFIXES or TREE_SIGNATURE.match(ascii_head):
        return [(source, read_tree_source(context))]
    if not head.startswith(WORKBOOK_SIGNATURES) and (_is_binary(head) or _MARKUP.match(ascii_head)):
        raise context.create_error("is not a supported kind of landmark file, table or mesh.")
    grids = read_grids(context)
    if len(grids) == 1:
        return [(source, read_grid(context, grids[0]))]
    return [_read_sheet(context, grid) for grid in grids]


def read_grids(context: ReadContext) -> list[CellGrid]:
    """Return the file's table, or the worksheets that contain data."""
    if not context.head.startswith(WORKBOOK_SIGNATURES):
        return [parse_delimited_text(context)]
    grids = read_workbook_grids(context)
    if not grids:
        raise context.create_error("is empty.")
    return [grid for grid in grids if not _is_notes_sheet(grid)] or grids


def _read_sheet(context: ReadContext, grid: CellGrid) -> tuple[FileSource, Sample | FileError]:
    """Read one of several worksheets as a file of its own, so that an error loses no other."""
    source = replace(context.source, sheet=grid.sheet)
    try:
        return source, read_grid(ReadContext(source, context.settings, context.progress), grid)
    except FileError as error:
        return source, error


def _has_data_file_name(source: FileSource) -> bool:
    has_data_suffix = source.suffix in READABLE_SUFFIXES and source.suffix != ".json"
    return has_data_suffix and not _DOCUMENTATION_NAME.match(source.stem)


def _is_notes_sheet(grid: CellGrid) -> bool:
    try:
        head = grid.head
    except FileError:
        return False
    number_count = sum(count_numbers(row[:20]) for row in head)
    return number_count < 2 and sum(count_filled_cells(row) > 1 for row in head) < 3


def _is_binary(head: bytes) -> bool:
    return len(_CONTROL_BYTE.findall(head)) > _MAX_CONTROL_BYTE_FRACTION * len(head)
