"""PLY meshes, ASCII or binary."""

import re
import struct
from dataclasses import dataclass, field, replace
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from morpho_core.io.common.read_context import ReadContext
from morpho_core.model.arrays import IntArray
from morpho_core.model.mesh import Mesh

from .polygons import (
    Polygons,
    check_mesh_counts,
    convert_colors,
    make_corrupt_error,
    make_surplus_error,
    split_terminated_lists,
    triangulate_strips,
)
from .text import NumberRows, parse_number_rows, write_number_rows

_TYPE_NAMES = {
    "b": ("char", "int8"),
    "B": ("uchar", "uint8"),
    "h": ("short", "int16"),
    "H": ("ushort", "uint16"),
    "i": ("int", "int32"),
    "I": ("uint", "uint32"),
    "q": ("int64",),
    "Q": ("uint64",),
    "f": ("float", "float32"),
    "d": ("double", "float64"),
}
_TYPE_CODES = {name: code for code, names in _TYPE_NAMES.items() for name in names}
_ASCII = "="
_BYTE_ORDERS = {"ascii": _ASCII, "binary_little_endian": "<", "binary_big_endian": ">"}
_END_OF_HEADER = re.compile(rb"end_header[ \t]*(\r\n|\n|\r)")
_CORNER_LISTS = ("vertex_indices", "vertex_index")
_COLOR_PROPERTIES = (
    ("red", "green", "blue"),
    ("diffuse_red", "diffuse_green", "diffuse_blue"),
    ("r", "g", "b"),
)
_GEOMETRY_ELEMENTS = ("vertex", "face", "tristrips")


@dataclass(frozen=True)
class _PlyProperty:
    """Types are `struct` codes. `length_type` is empty unless the property is a list."""

    name: str
    value_type: str
    length_type: str = ""


@dataclass
class _PlyElement:
    name: str
    count: int
    properties: list[_PlyProperty] = field(default_factory=list)


@dataclass(frozen=True)
class _PlyColumns:
    """An element's values by property name, and the lengths of its list properties."""

    values: dict[str, NDArray[Any]]
    lengths: dict[str, IntArray]


def check_ply_header(context: ReadContext, head: bytes) -> None:
    """Reject declared counts that exceed the file's size or the limits."""
    counts = dict(re.findall(rb"element\s+(vertex|face)\s+([0-9]{1,30})", head))
    check_mesh_counts(context, int(counts.get(b"vertex", 0)), int(counts.get(b"face", 0)))


def read_ply(context: ReadContext, data: bytes) -> Polygons:
    """Parse a PLY file's vertices, vertex colors, faces and triangle strips."""
    header_end = _END_OF_HEADER.search(data)
    if not header_end:
        raise make_corrupt_error(context)
    byte_order, elements = _parse_header(data[: header_end.start()].decode("latin-1"))
    if byte_order == _ASCII:
        rows = parse_number_rows(context, data, header_end.end())
        columns = _read_ascii_body(context, elements, rows)
    else:
        body = memoryview(data)[header_end.end() :]
        columns = _read_binary_body(context, elements, byte_order, body)
    vertex_values = columns["vertex"].values
    vertices = np.column_stack([vertex_values[axis] for axis in "xyz"])
    return Polygons(vertices, *_collect_faces(columns), _collect_colors(elements, vertex_values))


def _collect_faces(columns: dict[str, _PlyColumns]) -> tuple[IntArray, IntArray]:
    """Return the corners and sizes of the `face` and `tristrips` elements together."""
    parts: list[tuple[IntArray, IntArray]] = []
    for element_name in ("face", "tristrips"):
        if element := columns.get(element_name):
            name = next(name for name in _CORNER_LISTS if name in element.lengths)
            corners, sizes = element.values[name].ravel(), element.lengths[name]
            if element_name == "tristrips":
                ends = np.cumsum(sizes, dtype=np.int64)
                terminated = np.insert(corners.astype(np.int64), ends, -1)
                corners, sizes = triangulate_strips(*split_terminated_lists(terminated))
            parts.append((corners, sizes))
    if len(parts) == 1:
        return parts[0]
    corners = np.concatenate([np.empty(0, np.int64), *(part[0] for part in parts)])
    return corners, np.concatenate([np.empty(0, np.int64), *(part[1] for part in parts)])


def _collect_colors(
    elements: list[_PlyElement], vertex_values: dict[str, NDArray[Any]]
) -> NDArray[np.uint8] | None:
    vertex = next(element for element in elements if element.name == "vertex")
    value_types = {item.name: item.value_type for item in vertex.properties}
    for names in _COLOR_PROPERTIES:
        if all(name in vertex_values for name in names):
            channels = np.column_stack([vertex_values[name] for name in names])
            return convert_colors(channels.astype(value_types[names[0]]))
    return None


def _parse_header(text: str) -> tuple[str, list[_PlyElement]]:
    """Return the `struct` byte order and the non-empty elements."""
    byte_order, elements = "", []
    for line in text.lower().splitlines():
        match line.split():
            case ["format", name, *_]:
                byte_order = _BYTE_ORDERS[name]
            case ["element", name, count] if count.isdecimal():
                elements.append(_PlyElement(name, int(count)))
            case ["property", "list", length_type, value_type, name]:
                types = _TYPE_CODES[value_type], _TYPE_CODES[length_type]
                elements[-1].properties.append(_PlyProperty(name, *types))
            case ["property", value_type, name]:
                elements[-1].properties.append(_PlyProperty(name, _TYPE_CODES[value_type]))
            case ["element" | "property", *_]:
                raise ValueError(f"invalid header line {line!r}")
    if not byte_order:
        raise ValueError("the header has no format line")
    return byte_order, [element for element in elements if element.count and element.properties]


def _read_ascii_body(
    context: ReadContext, elements: list[_PlyElement], rows: NumberRows
) -> dict[str, _PlyColumns]:
    """Read one record a line, so that undeclared values cannot shift later records."""
    if len(rows) != sum(element.count for element in elements):
        # Line breaks are arbitrary, so the parsed values are read as a binary stream of doubles.
        double_elements = [
            replace(element, properties=list(map(_convert_to_double, element.properties)))
            for element in elements
        ]
        return _read_binary_body(context, double_elements, _ASCII, rows.values.data.cast("B"))
    columns, start = {}, 0
    for element in elements:
        if element.name in _GEOMETRY_ELEMENTS:
            columns[element.name] = _split_rows(element, rows.select_rows(start, element.count))
        start += element.count
    return columns


def _convert_to_double(item: _PlyProperty) -> _PlyProperty:
    return _PlyProperty(item.name, "d", "d" if item.length_type else "")


def _split_rows(element: _PlyElement, rows: NumberRows) -> _PlyColumns:
    columns = _PlyColumns({}, {})
    for item in element.properties:
        if item.length_type:
            columns.values[item.name], columns.lengths[item.name], rows = rows.split_lists()
        else:
            values, rows = rows.split_columns(1)
            columns.values[item.name] = values[:, 0]
        if item.name in _CORNER_LISTS:
            break
    return columns


def _read_binary_body(
    context: ReadContext, elements: list[_PlyElement], byte_order: str, body: memoryview
) -> dict[str, _PlyColumns]:
    columns = {}
    for element in elements:
        if not body and element.name not in _GEOMETRY_ELEMENTS:
            continue
        context.check_declared_count(element.count, element.name, 1)
        columns[element.name], byte_count = _read_element(context, element, byte_order, body)
        body = body[byte_count:]
    if bytes(body).strip(b"\0\t\n\r \x1a"):
        raise make_surplus_error(context)
    return columns


def _read_element(
    context: ReadContext, element: _PlyElement, byte_order: str, body: memoryview
) -> tuple[_PlyColumns, int]:
    """Return the element's columns and size in bytes, vectorised if all lists have one length."""
    first_lengths = _read_records(context, element, byte_order, body, 1)[0].lengths
    fields: list[tuple[str, str] | tuple[str, str, tuple[int]]] = []
    for item in element.properties:
        if item.length_type:
            shape = (int(first_lengths[item.name][0]),)
            fields.append((f"{item.name} length", byte_order + item.length_type))
            fields.append((item.name, byte_order + item.value_type, shape))
        else:
            fields.append((item.name, byte_order + item.value_type))
    record_dtype = np.dtype(fields)
    if record_dtype.itemsize * element.count <= len(body):
        records = np.frombuffer(body, record_dtype, element.count)
        lengths = {name: records[f"{name} length"] for name in first_lengths}
        if all((lengths[name] == first_lengths[name]).all() for name in lengths):
            values = {item.name: records[item.name] for item in element.properties}
            return _PlyColumns(values, lengths), records.nbytes
    if not first_lengths:
        raise make_corrupt_error(context)
    return _read_records(context, element, byte_order, body, element.count)


def _read_records(
    context: ReadContext, element: _PlyElement, byte_order: str, body: memoryview, record_count: int
) -> tuple[_PlyColumns, int]:
    """Read `record_count` records one at a time, which allows lists of mixed lengths."""
    buffers = {item.name: bytearray() for item in element.properties}
    lengths: dict[str, list[int]] = {i.name: [] for i in element.properties if i.length_type}
    layouts = []
    for item in element.properties:
        value_size = struct.calcsize(byte_order + item.value_type)
        layouts.append((item.name, value_size, struct.Struct(byte_order + item.length_type)))
    offset = 0
    for record_index in range(record_count):
        if record_index % 50_000 == 0:
            context.progress.check_cancelled()
        for name, value_size, length_struct in layouts:
            byte_count = value_size
            if length_struct.size:
                length = int(length_struct.unpack_from(body, offset)[0])
                lengths[name].append(length)
                offset += length_struct.size
                byte_count *= length
            if not 0 <= byte_count <= len(body) - offset:
                raise make_corrupt_error(context)
            buffers[name] += body[offset : offset + byte_count]
            offset += byte_count
    values = {
        item.name: np.frombuffer(buffers[item.name], byte_order + item.value_type)
        for item in element.properties
    }
    return _PlyColumns(values, {name: np.array(lengths[name]) for name in lengths}), offset


def write_ply(mesh: Mesh, file: IO[bytes], tags: str) -> None:
    """Write binary PLY, in single precision if that is lossless and in double otherwise."""
    is_single = bool((mesh.vertices.astype(np.float32) == mesh.vertices).all())
    type_name = "float" if is_single else "double"
    vertex_fields = [("position", f"<{_TYPE_CODES[type_name]}", 3)]
    if mesh.colors is not None:
        vertex_fields.append(("color", "u1", 3))
    vertices = np.empty(len(mesh.vertices), vertex_fields)
    vertices["position"] = mesh.vertices
    if mesh.colors is not None:
        vertices["color"] = mesh.colors
    faces = np.empty(len(mesh.faces), [("size", "u1"), ("corners", "<i4", 3)])
    faces["size"], faces["corners"] = 3, mesh.faces
    header = _format_header(mesh, "binary_little_endian", type_name, tags)
    file.writelines([header, vertices.tobytes(), faces.tobytes()])


def write_ascii_ply(mesh: Mesh, file: IO[bytes], tags: str) -> None:
    """Write ASCII PLY. geomorph's `read.ply` requires `float` properties and single spaces."""
    file.write(_format_header(mesh, "ascii", "float", tags))
    if mesh.colors is None:
        write_number_rows(file, "%r %r %r", [mesh.vertices])
    else:
        write_number_rows(file, "%r %r %r %d %d %d", [mesh.vertices, mesh.colors])
    write_number_rows(file, "3 %d %d %d", [mesh.faces])


def _format_header(mesh: Mesh, format_name: str, type_name: str, tags: str) -> bytes:
    channels = () if mesh.colors is None else _COLOR_PROPERTIES[0]
    lines = [
        "ply",
        f"format {format_name} 1.0",
        *(f"comment {tag}" for tag in tags.split()),
        f"element vertex {len(mesh.vertices)}",
        *(f"property {type_name} {axis}" for axis in "xyz"),
        *(f"property uchar {channel}" for channel in channels),
        f"element face {len(mesh.faces)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    return "\n".join(lines).encode()
