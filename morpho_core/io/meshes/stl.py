"""STL meshes, ASCII or binary. Facets repeat their vertices, so equal points are merged."""

import re
from typing import IO

import numpy as np

from morpho_core.io.common.read_context import ReadContext, iterate_chunks
from morpho_core.model.arrays import FloatArray
from morpho_core.model.mesh import Mesh

from .polygons import Polygons, check_mesh_counts, make_corrupt_error
from .text import parse_number_block
from .welding import find_unique_points

_HEADER_BYTES = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_VERTEX = re.compile(rb"vertex([^\r\nev]*(?:e[-+0-9][^\r\nev]*)*)")
_FACET_BATCH_SIZE = 10_000
# Text in a trailer decodes to float32 values above this.
_MAX_UNDECLARED_COORDINATE = 1e7


def is_binary_stl(head: bytes, size: int) -> bool:
    """Return whether the declared facet count matches the file's `size` in bytes."""
    expected_size = _HEADER_BYTES + _FACET.itemsize * _get_declared_facet_count(head)
    return size > _HEADER_BYTES and size == expected_size


def check_stl_header(context: ReadContext, head: bytes) -> None:
    """Reject a binary file whose declared facet count exceeds its size or the limit."""
    if not _is_ascii_stl(head):
        facet_count = _get_declared_facet_count(head)
        context.check_declared_count(facet_count, "face", _FACET.itemsize)
        check_mesh_counts(context, 0, facet_count)


def read_stl(context: ReadContext, data: bytes) -> Polygons:
    """Parse an STL file."""
    if is_binary_stl(data, len(data)) or not _is_ascii_stl(data[:1000]):
        return _index_facets(context, _parse_binary_facets(context, data))
    return _index_facets(context, _parse_ascii_facets(context, data))


def _get_declared_facet_count(head: bytes) -> int:
    return int.from_bytes(head[80:_HEADER_BYTES], "little")


def _is_ascii_stl(head: bytes) -> bool:
    """Binary headers may also begin with `solid`, so a facet must follow."""
    return bool(re.match(rb"(\xef\xbb\xbf)?\s*solid[^\0]*facet\s+normal", head, re.IGNORECASE))


def _parse_binary_facets(context: ReadContext, data: bytes) -> FloatArray:
    """Return (facets, 3, 3). Some writers declare too few facets, so the file's size decides."""
    declared_count = _get_declared_facet_count(data)
    stored_count = max(declared_count, (len(data) - _HEADER_BYTES) // _FACET.itemsize)
    facets = np.frombuffer(data, _FACET, stored_count, _HEADER_BYTES)["corners"]
    undeclared = facets[declared_count:].astype(np.float64)
    # Padding and text trailers are not facets.
    is_bounded = np.abs(undeclared).max(axis=(1, 2)) < _MAX_UNDECLARED_COORDINATE
    has_extent = np.ptp(undeclared, axis=1).max(axis=1) > 0
    valid_indices = np.flatnonzero(is_bounded & has_extent)
    if not len(valid_indices):
        return facets[:declared_count]
    if not is_bounded[: valid_indices[-1]].all():
        raise make_corrupt_error(context)
    facet_count = declared_count + int(valid_indices[-1]) + 1
    context.notes.append(
        f"The header declares {declared_count:,} faces, but the file holds {facet_count:,}. "
        "All were read."
    )
    return facets[:facet_count]


def _parse_ascii_facets(context: ReadContext, data: bytes) -> FloatArray:
    if b"endsolid" not in data[-1000:].lower():
        raise make_corrupt_error(context)
    parts, facet_count = [], 0
    for start, stop in iterate_chunks(data, data[:1000].lower().find(b"facet"), len(data)):
        block = re.sub(rb"solid.*", b"", data[start:stop].lower().replace(b"\r", b"\n"))
        parts.append(parse_number_block(context, b" ".join(_VERTEX.findall(block))))
        facet_count += block.count(b"normal")
    return np.concatenate(parts).reshape(facet_count, 3, 3)


def _index_facets(context: ReadContext, facets: FloatArray) -> Polygons:
    """Merge equal points within each batch first, which keeps most work in the CPU cache."""
    batch_points, batch_corners = [np.empty((0, 3), facets.dtype)], [np.empty(0, np.int32)]
    offset = 0
    for start in range(0, len(facets), _FACET_BATCH_SIZE):
        points = facets[start : start + _FACET_BATCH_SIZE].reshape(-1, 3)
        unique_indices, inverse = find_unique_points(context, points)
        batch_points.append(points[unique_indices])
        batch_corners.append(np.asarray(inverse + offset))
        offset += len(unique_indices)
    points = np.concatenate(batch_points)
    unique_indices, inverse = find_unique_points(context, points)
    return Polygons(points[unique_indices], inverse[np.concatenate(batch_corners)])


def write_stl(mesh: Mesh, file: IO[bytes], tags: str) -> None:
    """Write binary STL, with `tags` in the header."""
    facets = np.zeros(len(mesh.faces), _FACET)
    facets["corners"] = corners = mesh.vertices.astype(np.float32)[mesh.faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facets["normal"] = normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30)
    header = f"Morpho Workbench. {tags}".encode()[:80].ljust(80)
    file.writelines([header, len(facets).to_bytes(4, "little"), facets.tobytes()])
