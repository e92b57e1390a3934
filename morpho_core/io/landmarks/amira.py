"""Amira and Avizo landmark sets, ASCII or binary."""

import re

import numpy as np

from morpho_core.io.common.read_context import ReadContext
from morpho_core.io.common.sample_builder import build_sample
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import FileError
from morpho_core.model.sample import Sample

SIGNATURE = re.compile(r"\A\s*#\s*(AmiraMesh|Avizo|HyperMesh)")

_MARKER_COUNT = re.compile(r"(?:define\s+|\bn)Markers\s+(\d{1,18})")
_DECLARATION = re.compile(
    r"Markers\s*\{\s*(?P<type>\w+)\s*(?:\[(?P<width>\d{1,3})\])?\s*(?P<name>\w+)\s*\}"
    r"\s*=?\s*@(?P<block>\d+)"
)
_ASCII_BLOCK = re.compile(r"^[ \t]*@(\d+)[ \t]*$", re.MULTILINE)
_BINARY_BLOCK = re.compile(rb"[\r\n]@(\d+)[ \t]*\r?\n")
_UNIT = re.compile(r'Units\s*\{\s*Coordinates\s+"([^"]+)"')
_TYPE_CODES = {"byte": "u1", "short": "i2", "int": "i4", "float": "f4", "double": "f8"}


def read_amira(context: ReadContext) -> Sample:
    """Read a landmark set. Each of its coordinate blocks is a specimen."""
    head = context.head.replace(b"\0", b"").decode("latin-1")
    count_match = _MARKER_COUNT.search(head)
    if not count_match:
        raise context.create_error("is an Amira or Avizo file, but not a landmark set.")
    marker_count = int(count_match[1])
    context.check_declared_count(marker_count, "marker", 6)
    format_line = head.lstrip().splitlines()[0].upper()
    if "BINARY" in format_line:
        header = head
        point_sets = _read_binary_sets(context, marker_count, "LITTLE" in format_line)
    else:
        header = context.text
        point_sets = _read_ascii_sets(context, marker_count)
    if len(point_sets) != len(_list_coordinate_blocks(header)):
        raise _make_corrupt_error(context)
    unit = _UNIT.search(header)
    coordinates = np.reshape(point_sets, (len(point_sets), marker_count, 3))
    return build_sample(context, coordinates, unit=unit[1] if unit else "")


def _make_corrupt_error(context: ReadContext) -> FileError:
    return context.create_error("is cut short or damaged. Save the landmark set again.")


def _list_coordinate_blocks(header: str) -> list[str]:
    return [
        match["block"]
        for match in _DECLARATION.finditer(header)
        if match["width"] == "3" and match["name"].startswith("Coordinates")
    ]


def _read_ascii_sets(context: ReadContext, marker_count: int) -> list[FloatArray]:
    text, point_sets = context.text, []
    coordinate_blocks = _list_coordinate_blocks(text)
    blocks = list(_ASCII_BLOCK.finditer(text))
    ends = [*(block.start() for block in blocks[1:]), len(text)]
    for block, end in zip(blocks, ends, strict=False):
        if block[1] in coordinate_blocks:
            values = context.parse_text_range(block.end(), end)
            point_sets.append(values)
            if values.size != 3 * marker_count:
                raise context.create_error(
                    f"declares {marker_count} markers, but set {len(point_sets)} has "
                    f"{values.size} numbers.",
                    context.get_line_number(block.end()),
                )
    return point_sets


def _read_binary_sets(
    context: ReadContext, marker_count: int, is_little_endian: bool
) -> list[FloatArray]:
    """Skip from block to block by their declared sizes, since data bytes can look like `@2`."""
    data, point_sets = context.read_bytes(), []
    block = _BINARY_BLOCK.search(data)
    header = data[: block.start() if block else 0].decode("latin-1")
    declarations = {match["block"]: match for match in _DECLARATION.finditer(header)}
    coordinate_blocks = _list_coordinate_blocks(header)
    while block:
        declaration = declarations.get(block[1].decode())
        if declaration is None or declaration["type"] not in _TYPE_CODES:
            break
        dtype = np.dtype(("<" if is_little_endian else ">") + _TYPE_CODES[declaration["type"]])
        value_count = marker_count * int(declaration["width"] or 1)
        end = block.end() + value_count * dtype.itemsize
        next_block = _BINARY_BLOCK.search(data, end)
        if end > len(data) or data[end : next_block.start() if next_block else None].strip():
            raise _make_corrupt_error(context)
        if declaration["block"] in coordinate_blocks:
            with np.errstate(invalid="ignore"):
                point_sets.append(
                    np.frombuffer(data, dtype, value_count, block.end()).astype(float)
                )
        block = next_block
    return point_sets
