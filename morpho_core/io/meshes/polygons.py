"""Polygon data as the mesh readers return it, its validation and its triangulation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from morpho_core.io.common import limits
from morpho_core.io.common.read_context import ReadContext
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import FileError

_MAX_APEX_COUNT = 16
_MAX_POLYGON_SIZE = 100_000


@dataclass(frozen=True)
class Polygons:
    """The contents of a mesh file, before validation.

    `corners` concatenates the vertex indices of all faces, and `sizes` holds each face's corner
    count (None for triangles). `colors` is (vertices, 3) uint8. `frame` is set only by formats
    that store it outside the header.
    """

    vertices: FloatArray
    corners: IntArray
    sizes: IntArray | None = None
    colors: NDArray[np.uint8] | None = None
    frame: str = ""


def make_corrupt_error(context: ReadContext) -> FileError:
    """Return the error for a mesh file that cannot be parsed."""
    return context.create_error("is cut short or damaged. Get or export the mesh again.")


def make_surplus_error(context: ReadContext) -> FileError:
    """Return the error for data beyond the declared counts, which would otherwise be lost."""
    return context.create_error(
        "holds more data than its header declares, so faces would be lost. Export the mesh again."
    )


def check_mesh_counts(
    context: ReadContext, vertex_count: int, face_count: int, compression_ratio: int = 1
) -> None:
    """Reject declared counts that exceed the file's size or the limits."""
    context.check_declared_count(vertex_count, "vertex", 3 / compression_ratio, "vertices")
    context.check_declared_count(face_count, "face", 4 / compression_ratio)
    context.check_limit(vertex_count, limits.MAX_VERTICES, "vertices")
    context.check_limit(face_count, limits.MAX_FACES, "faces")


def convert_colors(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Convert RGB or RGBA rows in the range 0–1 (floats), 0–255 or 0–65535 to RGB uint8."""
    rgb = values[:, :3]
    if rgb.dtype == np.uint8:
        return rgb
    maximum = np.nanmax(rgb, initial=0)
    if rgb.dtype.kind == "f" and maximum < 2:
        scale = 255.0
    elif maximum > 255:
        scale = 255 / 65535
    else:
        scale = 1.0
    return np.asarray(np.nan_to_num(rgb * scale).round().clip(0, 255), np.uint8)


def parse_counted_lists(values: NDArray[Any], face_count: int) -> tuple[IntArray, IntArray]:
    """Return the corners and sizes of faces stored as `3 a b c`, which must fill `values`."""
    size = int(values[0]) if face_count else 3
    if size > 0 and len(values) == face_count * (size + 1):
        rows = values.reshape(face_count, size + 1)
        if (rows[:, 0] == size).all():
            return rows[:, 1:].ravel(), np.full(face_count, size)
    starts, offset = np.empty(face_count, np.int64), 0
    for face_index in range(face_count):
        starts[face_index] = offset + 1
        offset += max(0, int(values.item(offset))) + 1
    if offset != len(values):
        raise ValueError(f"{face_count} faces use {offset} values; found {len(values)}")
    sizes = values[starts - 1].astype(np.int64)
    return values[concatenate_ranges(starts, sizes)], sizes


def split_terminated_lists(indices: NDArray[Any]) -> tuple[IntArray, IntArray]:
    """Return the corners and sizes of index lists that -1 separates."""
    separators = np.flatnonzero(np.append(indices, -1) == -1)
    sizes = np.diff(separators, prepend=-1) - 1
    return indices[indices != -1], sizes[sizes > 0]


def concatenate_ranges(starts: IntArray, sizes: IntArray) -> IntArray:
    """Return the concatenation of `arange(start, start + size)` over `starts` and `sizes`."""
    if (total := sizes.sum(dtype=float)) > 4 * limits.MAX_FACES:
        raise ValueError(f"sizes sum to {total}, which exceeds the face limit")
    offsets = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    return np.asarray(offsets + np.arange(len(offsets)))


def concatenate_polygons(parts: Sequence[Polygons]) -> Polygons:
    """Join parts that each index their own vertices. Uncolored parts among colored are grey."""
    vertices, corners = [np.empty((0, 3))], [np.empty(0, np.int64)]
    sizes: list[IntArray] = [np.empty(0, np.int64)]
    colors = []
    offset = 0
    for part in parts:
        if ((part.corners < 0) | (part.corners >= len(part.vertices))).any():
            raise ValueError(f"a corner is outside the part's {len(part.vertices)} vertices")
        vertices.append(np.asarray(part.vertices))
        corners.append(part.corners.astype(np.int64) + offset)
        sizes.append(np.full(len(part.corners) // 3, 3) if part.sizes is None else part.sizes)
        grey = np.full((len(part.vertices), 3), 200, np.uint8)
        colors.append(grey if part.colors is None else part.colors)
        offset += len(part.vertices)
    has_colors = any(part.colors is not None for part in parts)
    return Polygons(
        np.concatenate(vertices),
        np.concatenate(corners),
        np.concatenate(sizes),
        np.concatenate(colors) if has_colors else None,
    )


def triangulate_strips(corners: IntArray, sizes: IntArray) -> tuple[IntArray, IntArray]:
    """Return the corners and sizes of the strips' triangles, without the degenerate joins."""
    if sizes.min(initial=0) < 0 or sizes.sum(dtype=float) != len(corners):
        raise ValueError(f"the strip sizes do not sum to {len(corners)} corners")
    triangle_counts = np.maximum(sizes - 2, 0)
    first = concatenate_ranges(np.cumsum(sizes) - sizes, triangle_counts)
    parity = concatenate_ranges(np.zeros_like(triangle_counts), triangle_counts) % 2
    faces = corners[np.column_stack([first + parity, first + 1 - parity, first + 2])]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    return faces.ravel(), np.full(len(faces), 3)


def triangulate_polygons(polygons: Polygons) -> IntArray:
    """Return (faces, 3) vertex indices. Polygons with fewer than three corners are omitted."""
    corners, sizes = polygons.corners, polygons.sizes
    if sizes is None or (sizes == 3).all():
        return corners.reshape(-1, 3)
    if sizes.max() > _MAX_POLYGON_SIZE:
        raise ValueError(f"a face has {sizes.max()} corners; the limit is {_MAX_POLYGON_SIZE}")
    starts = np.cumsum(sizes) - sizes
    fans = [
        _triangulate_fans(polygons.vertices, corners[starts[sizes == size, None] + np.arange(size)])
        for size in np.unique(sizes[sizes >= 3])
    ]
    return np.concatenate([np.empty((0, 3), corners.dtype), *fans])


def _triangulate_fans(vertices: FloatArray, loops: IntArray) -> IntArray:
    """Triangulate each row of `loops` from the first apex that inverts no triangle."""
    size = loops.shape[1]
    fan = np.array([(0, corner, corner + 1) for corner in range(1, size - 1)])
    triangles = loops[:, fan]
    pending = np.arange(len(loops) if size > 3 else 0)
    for apex in range(min(size, _MAX_APEX_COUNT)):
        candidates = loops[pending][:, (fan + apex) % size]
        a, b, c = np.moveaxis(vertices[candidates], 2, 0)
        normals = np.cross(b - a, c - a)
        alignment = (normals * normals.sum(axis=1, keepdims=True)).sum(axis=2)
        is_valid = (alignment >= 0).all(axis=1)
        triangles[pending[is_valid]] = candidates[is_valid]
        pending = pending[~is_valid]
    return triangles.reshape(-1, 3)
