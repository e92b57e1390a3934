"""OFF meshes."""

import re

import numpy as np

from morpho_core.io.common.read_context import ReadContext

from .polygons import (
    Polygons,
    check_mesh_counts,
    convert_colors,
    make_corrupt_error,
    make_surplus_error,
    parse_counted_lists,
)
from .text import parse_number_rows

_COMMENT = re.compile(rb"#[^\r\n]*")
_HEADER = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?P<keyword>(?:ST)?C?N?C?OFF)?\s*"
    rb"(?P<vertices>\d+)\s+(?P<faces>\d+)(?:[ \t]+\d+)?\s+",
    re.IGNORECASE,
)


def check_off_header(context: ReadContext, head: bytes) -> None:
    """Reject declared counts that exceed the file's size or the limits."""
    if header := _HEADER.match(_COMMENT.sub(b"", head)):
        check_mesh_counts(context, int(header["vertices"]), int(header["faces"]))


def read_off(context: ReadContext, data: bytes) -> Polygons:
    """Parse an OFF file. Each face line may end in an optional color, which is ignored."""
    if b"#" in data:
        data = _COMMENT.sub(b"", data)
    header = _HEADER.match(data)
    if not header:
        raise make_corrupt_error(context)
    vertex_count, face_count = int(header["vertices"]), int(header["faces"])
    check_mesh_counts(context, vertex_count, face_count)
    rows = parse_number_rows(context, data, header.end())
    if len(rows) != vertex_count + face_count:
        # Line breaks are arbitrary, so the values must match the counts exactly.
        vertices = rows.values[: 3 * vertex_count].reshape(vertex_count, 3)
        try:
            corners, sizes = parse_counted_lists(rows.values[3 * vertex_count :], face_count)
        except ValueError as error:
            if len(rows) > vertex_count + face_count:
                raise make_surplus_error(context) from error
            raise
        return Polygons(vertices, corners, sizes)
    vertices, attributes = rows.select_rows(0, vertex_count).split_columns(3)
    keyword, colors = (header["keyword"] or b"").upper(), None
    if b"N" in keyword and b"C" in keyword:
        attributes = attributes.split_columns(3)[1]
    if b"C" in keyword and (attributes.ends - attributes.starts >= 3).all():
        colors = convert_colors(attributes.split_columns(3)[0])
    face_corners, sizes, _ = rows.select_rows(vertex_count, face_count).split_lists()
    return Polygons(vertices, np.asarray(face_corners), sizes, colors)
