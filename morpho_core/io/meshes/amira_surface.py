"""Amira and Avizo surfaces (HyperSurface, .surf), ASCII or binary."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from morpho_core.io.common.conventions import parse_unit
from morpho_core.io.common.read_context import ReadContext
from morpho_core.model.errors import format_list

from .polygons import Polygons, check_mesh_counts, make_corrupt_error, make_surplus_error
from .text import parse_number_block

_LINE_END = rb"[ \t]*(?:\r?\n|\r)"
_VERTICES = re.compile(rb"[\r\n][ \t]*Vertices[ \t]+(\d{1,30})" + _LINE_END)
_PATCHES = re.compile(rb"Patches[ \t]+(\d{1,30})")
_TRIANGLES = re.compile(rb"Triangles[ \t]+(\d{1,30})" + _LINE_END)
_REGION = re.compile(rb"(Inner|Outer)Region[ \t]+(\S+)")
_NUMBERS = re.compile(rb"[-+.,\deE\s]*")
_UNIT = re.compile(rb'Units\s*\{\s*Coordinates\s+"([^"]+)"')
_EXTERIOR = "Exterior"


def read_amira_surface(context: ReadContext, data: bytes) -> Polygons:
    """Parse a HyperSurface file, joining all its patches."""
    vertices_header = _VERTICES.search(data)
    if not vertices_header:
        raise make_corrupt_error(context)
    check_mesh_counts(context, int(vertices_header[1]), 0)
    if unit := _UNIT.search(data, 0, vertices_header.start()):
        context.unit = parse_unit(unit[1].decode("utf-8", "replace"))
    vertices, offset = _read_triples(context, data, vertices_header, "f4")
    patches_header = _PATCHES.search(data, offset)
    if not patches_header:
        raise make_corrupt_error(context)
    patches = [np.empty((0, 3), np.int64)]
    materials: set[str] = set()
    for _ in range(int(patches_header[1])):
        header = _TRIANGLES.search(data, offset)
        if not header:
            raise make_corrupt_error(context)
        check_mesh_counts(context, 0, int(header[1]))
        regions = {
            side: name.decode("latin-1")
            for side, name in _REGION.findall(data, offset, header.start())
        }
        triangles, offset = _read_triples(context, data, header, "i4")
        # Triangles face from the inner region to the outer one.
        patches.append(triangles[:, ::-1] if regions.get(b"Inner") == _EXTERIOR else triangles)
        materials.update(regions.values())
        if not data[offset : offset + 100].lstrip().startswith(b"}") and data[offset:].strip():
            raise make_surplus_error(context)
    if _TRIANGLES.search(data, offset):
        raise make_surplus_error(context)
    if len(materials := materials - {_EXTERIOR}) > 1:
        context.notes.append(
            f"The surfaces of {format_list(sorted(materials))} were joined, with the boundaries "
            "between them. To analyse one material, export it alone."
        )
    return Polygons(vertices, np.concatenate(patches).ravel() - 1)


def _read_triples(
    context: ReadContext, data: bytes, header: re.Match[bytes], type_code: str
) -> tuple[NDArray[Any], int]:
    """Return the (count, 3) array that `header` declares, and the offset after it."""
    row_count, start = int(header[1]), header.end()
    signature = data[:80].splitlines()[0].upper()
    if b"BINARY" in signature:
        byte_order = "<" if b"LITTLE" in signature else ">"
        values = np.frombuffer(data, byte_order + type_code, 3 * row_count, start)
        return values.reshape(row_count, 3), start + values.nbytes
    numbers = _NUMBERS.match(data, start)
    end = numbers.end() if numbers else start
    return parse_number_block(context, data, start, end).reshape(row_count, 3), end
