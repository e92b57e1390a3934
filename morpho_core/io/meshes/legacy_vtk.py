"""Legacy VTK polydata, ASCII or binary, in the layouts before and after version 5."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from morpho_core.io.common.read_context import ReadContext
from morpho_core.model.arrays import IntArray

from .polygons import (
    Polygons,
    check_mesh_counts,
    convert_colors,
    make_corrupt_error,
    parse_counted_lists,
    triangulate_strips,
)
from .text import parse_number_block

_TYPE_NAMES = {
    "i1": ("char", "signed_char", "vtktypeint8"),
    "u1": ("unsigned_char", "vtktypeuint8"),
    ">i2": ("short", "vtktypeint16"),
    ">u2": ("unsigned_short", "vtktypeuint16"),
    ">i4": ("int", "vtkidtype", "vtktypeint32"),
    ">u4": ("unsigned_int", "vtktypeuint32"),
    ">i8": ("long", "vtktypeint64"),
    ">u8": ("unsigned_long", "vtktypeuint64"),
    ">f4": ("float", "vtktypefloat32"),
    ">f8": ("double", "vtktypefloat64"),
}
_DTYPES = {name.encode(): code for code, names in _TYPE_NAMES.items() for name in names}
_LINE_END = rb"[ \t]*(?:\r?\n|\r)"
_TITLE = re.compile(rb"[^\r\n]*" + _LINE_END + rb"[^\r\n]*")
_POINTS = re.compile(rb"(?i)points\s+(\d{1,30})\s+(\w+)[ \t]*\r?\n?")
_CELLS = re.compile(rb"(?i)(polygons|triangle_strips)\s+(\d+)\s+(\d+)" + _LINE_END)
_CELL_ARRAY = re.compile(rb"(?i)\s*(?:offsets|connectivity)\s+(\w+)" + _LINE_END)
_ATTRIBUTES = re.compile(rb"(?i)(point|cell)_data\s+\d+" + _LINE_END)
_COLOR_SCALARS = re.compile(rb"(?i)color_scalars\s+\S+\s+([34])" + _LINE_END)
_COLOR_FIELD = re.compile(rb"(?i)[ \t]([34])[ \t]+\d+[ \t]+unsigned_char" + _LINE_END)
_KEYWORD = re.compile(rb"[A-Za-z_]{4}")


@dataclass
class _VtkCursor:
    """Sequential reader of a file's arrays."""

    context: ReadContext
    data: bytes
    is_binary: bool
    offset: int = 0

    def read_array(self, header: re.Match[bytes], count: int, type_name: bytes) -> NDArray[Any]:
        """Read the `count` values that follow `header`, and advance `offset` past them."""
        self.context.check_declared_count(count, "number", 1)
        dtype, start = np.dtype(_DTYPES[type_name.lower()]), header.end()
        if self.is_binary:
            self.offset = start + count * dtype.itemsize
            return np.frombuffer(self.data, dtype, count, start)
        keyword = _KEYWORD.search(self.data, start)
        # The keyword's line may start with an array name of under four letters.
        self.offset = self.data.rfind(b"\n", 0, keyword.start()) if keyword else len(self.data)
        if self.offset < start and keyword:
            self.offset = keyword.start()
        parsed_type = np.float64 if dtype.kind == "f" else np.int64
        values = parse_number_block(self.context, self.data, start, self.offset, parsed_type)
        return values.reshape(count)


def check_vtk_header(context: ReadContext, head: bytes) -> None:
    """Reject other datasets than polydata, and a point count beyond the size or the limit."""
    head = _TITLE.sub(b"", head, count=1)
    dataset = re.search(rb"(?i)dataset\s+(\w+)", head)
    if dataset and dataset[1].lower() != b"polydata":
        raise context.create_error(
            f"is a VTK file of {dataset[1].decode()}, not of a surface. "
            "Export it as polydata or PLY."
        )
    if points := _POINTS.search(head):
        check_mesh_counts(context, int(points[1]), 0)


def read_vtk(context: ReadContext, data: bytes) -> Polygons:
    """Parse a legacy VTK file. Keywords are case-insensitive."""
    title = _TITLE.match(data)
    points = _POINTS.search(data, title.end()) if title else None
    if not title or not points:
        raise make_corrupt_error(context)
    is_binary = data[title.end() : points.start()].lstrip().lower().startswith(b"binary")
    cursor = _VtkCursor(context, data, is_binary)
    vertices = cursor.read_array(points, 3 * int(points[1]), points[2]).reshape(-1, 3)
    corners: list[IntArray] = [np.empty(0, np.int64)]
    sizes: list[IntArray] = [np.empty(0, np.int64)]
    while header := _CELLS.search(data, cursor.offset):
        cell_corners, cell_sizes = _read_cells(cursor, header)
        corners.append(cell_corners)
        sizes.append(cell_sizes)
    colors = _read_colors(cursor, len(vertices))
    return Polygons(vertices, np.concatenate(corners), np.concatenate(sizes), colors)


def _read_cells(cursor: _VtkCursor, header: re.Match[bytes]) -> tuple[IntArray, IntArray]:
    cell_count, value_count = int(header[2]), int(header[3])
    check_mesh_counts(cursor.context, 0, cell_count)
    if offsets_header := _CELL_ARRAY.match(cursor.data, header.end()):
        offsets = cursor.read_array(offsets_header, cell_count, offsets_header[1])
        corners_header = _CELL_ARRAY.match(cursor.data, cursor.offset)
        if not corners_header:
            raise make_corrupt_error(cursor.context)
        corners = cursor.read_array(corners_header, value_count, corners_header[1])
        sizes: IntArray = np.asarray(np.diff(offsets), np.int64)
    else:
        values = cursor.read_array(header, value_count, b"int")
        corners, sizes = parse_counted_lists(values, cell_count)
    if header[1].lower() == b"triangle_strips":
        return triangulate_strips(corners, sizes)
    return corners, sizes


def _read_colors(cursor: _VtkCursor, vertex_count: int) -> NDArray[np.uint8] | None:
    """Return the first RGB or RGBA array of the POINT_DATA section, if there is one."""
    data = cursor.data
    sections = {
        match[1].lower(): match.end() for match in _ATTRIBUTES.finditer(data, cursor.offset)
    }
    if b"point" not in sections:
        return None
    start = sections[b"point"]
    end = min((offset for offset in sections.values() if offset > start), default=len(data))
    if header := _COLOR_SCALARS.search(data, start, end):
        type_name = b"unsigned_char" if cursor.is_binary else b"float"
    elif header := _COLOR_FIELD.search(data, start, end):
        type_name = b"unsigned_char"
    else:
        return None
    channels = cursor.read_array(header, vertex_count * int(header[1]), type_name)
    return convert_colors(channels.reshape(vertex_count, -1))
