"""Wavefront OBJ meshes."""

import re
from typing import IO

import numpy as np

from morpho_core.io.common.read_context import ReadContext, iterate_chunks
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.mesh import Mesh

from .polygons import Polygons, check_mesh_counts, convert_colors
from .text import parse_number_block, parse_number_rows, write_number_rows

_LINES = {key: re.compile(rb"\n[ \t]*%b[ \t]([^\n#]*)" % key) for key in (b"v", b"f")}


def read_obj(context: ReadContext, data: bytes) -> Polygons:
    """Parse an OBJ file's vertices, vertex colors and faces."""
    data = data.removeprefix(b"\xef\xbb\xbf")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    data = data.replace(b"\\\n", b" ")
    vertices: list[FloatArray] = [np.empty((0, 3))]
    colors: list[FloatArray] = [np.empty((0, 3))]
    corners: list[IntArray] = [np.empty(0, np.int64)]
    sizes: list[IntArray] = [np.empty(0, np.int64)]
    vertex_count = face_count = 0
    for start, stop in iterate_chunks(data, 0, len(data)):
        context.progress(start / len(data))
        block = b"\n" + data[start:stop].rstrip()
        block_vertices, block_colors = _parse_vertices(context, *_extract_lines(block, b"v"))
        indices, block_sizes = _parse_faces(context, *_extract_lines(block, b"f"))
        if (indices < 0).any():
            # A negative index is relative to the vertices that precede its line.
            preceding_counts = vertex_count + _count_preceding_vertices(block)
            absolute_indices = np.repeat(preceding_counts, block_sizes) + indices + 1
            indices = np.where(indices < 0, absolute_indices, indices)
        vertices.append(block_vertices)
        colors.append(block_colors)
        corners.append(indices - 1)
        sizes.append(block_sizes)
        vertex_count += len(block_vertices)
        face_count += len(block_sizes)
        check_mesh_counts(context, vertex_count, face_count)
    has_colors = sum(map(len, colors)) == vertex_count
    return Polygons(
        np.concatenate(vertices),
        np.concatenate(corners),
        np.concatenate(sizes),
        convert_colors(np.concatenate(colors)) if has_colors else None,
    )


def _count_preceding_vertices(block: bytes) -> IntArray:
    """Return the number of vertex lines before each face line of `block`."""
    vertex_offsets = [match.start() for match in _LINES[b"v"].finditer(block)]
    face_offsets = [match.start() for match in _LINES[b"f"].finditer(block)]
    return np.searchsorted(vertex_offsets, face_offsets)


def _extract_lines(block: bytes, key: bytes) -> tuple[bytes, int]:
    """Return the lines that start with `key`, with a space in its place, and their count."""
    if key not in block:
        return b"", 0
    line_count = block.count(b"\n")
    # Fast path: nearly every block of a large scan holds one type of line.
    if line_count == block.count(b"\n" + key + b" ") and b"#" not in block:
        return block.replace(key, b" "), line_count
    rows = _LINES[key].findall(block)
    return b"\n ".join([b"", *rows]), len(rows)


def _parse_vertices(
    context: ReadContext, text: bytes, vertex_count: int
) -> tuple[FloatArray, FloatArray]:
    """Return the positions, and the colors, which are empty unless every line has one."""
    rows = parse_number_rows(context, text)
    if len(rows) != vertex_count:
        raise ValueError(f"{vertex_count} vertex lines gave {len(rows)} rows of numbers")
    positions, attributes = rows.split_columns(3)
    if (attributes.ends - attributes.starts >= 3).all():
        return positions, attributes.split_columns(3)[0]
    return positions, np.empty((0, 3))


def _parse_faces(context: ReadContext, text: bytes, face_count: int) -> tuple[IntArray, IntArray]:
    """Return the vertex indices as written (1-based or negative), and the face sizes."""
    if b"/" in text:
        text = _strip_attribute_indices(text)
    # No vertex has index 0, so it can mark the start of each face.
    indices = parse_number_block(context, text.replace(b"\n", b" 0"), dtype=np.int64)
    starts = np.flatnonzero(indices == 0)
    if len(starts) != face_count:
        raise ValueError("a face uses vertex index 0; OBJ indices start at 1")
    return indices[indices != 0], np.diff(starts, append=len(indices)) - 1


def _strip_attribute_indices(text: bytes) -> bytes:
    """Reduce each `7/2/5` to `7`, removing the texture and normal indices."""
    characters = np.frombuffer(text, np.uint8)
    separators = np.flatnonzero((characters <= ord(" ")) | (characters == ord("/")))
    run_lengths = np.diff(separators, append=len(characters))
    return bytes(characters[np.repeat(characters[separators] != ord("/"), run_lengths)])


def write_obj(mesh: Mesh, file: IO[bytes], tags: str) -> None:
    """Write OBJ, with `tags` in a comment and any vertex colors after the coordinates."""
    file.write(f"# Morpho Workbench. {tags}\n".encode())
    if mesh.colors is None:
        write_number_rows(file, "v %r %r %r", [mesh.vertices])
    else:
        write_number_rows(file, "v %r %r %r %.4f %.4f %.4f", [mesh.vertices, mesh.colors / 255])
    write_number_rows(file, "f %d %d %d", [mesh.faces + 1])
