"""Exact closest points on a mesh."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.mesh import Mesh

from .mesh_geometry import compute_lengths, get_face_corners

_MAX_FACES_PER_LEAF = 4


@dataclass(frozen=True)
class ClosestPoints:
    """For each query: the closest point, its face index, barycentric weights and distance."""

    positions: FloatArray
    faces: IntArray
    barycentric: FloatArray
    distances: FloatArray


def interpolate_vertex_values(
    mesh: Mesh, values: FloatArray, faces: IntArray, barycentric: FloatArray
) -> FloatArray:
    """Interpolate (vertices,) or (vertices, k) `values` at barycentric points on `faces`."""
    corner_values = values.take(mesh.faces.take(faces, axis=0), axis=0)
    interpolated: FloatArray = np.einsum("nc,nc...->n...", barycentric, corner_values)
    return interpolated


class SurfaceLocator:
    """A bounding-volume hierarchy over any mesh. Calls with (n, 3) points are thread-safe.

    A non-finite query gives a NaN position and distance.

    >>> triangle = Mesh(vertices=np.eye(3), faces=np.array([[0, 1, 2]]))
    >>> SurfaceLocator(triangle)([[5.0, 0, 0]]).positions.tolist()
    [[1.0, 0.0, 0.0]]
    """

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        a, b, c = get_face_corners(mesh)
        centers = a + b + c
        finite_faces = np.flatnonzero(np.isfinite(centers @ np.ones(3)))
        if len(finite_faces) == 0:
            raise MorphoError(f"{mesh.name or 'The mesh'} has no surface, only points.")
        self._order = order = finite_faces[partition_points(centers[finite_faces])]
        sides = np.hstack([a, b - a, c - a])
        self._leaves = sides.take(order, axis=0)
        low = np.minimum(np.minimum(a, b), c).take(order.T, axis=0).min(axis=0)
        high = np.maximum(np.maximum(a, b), c).take(order.T, axis=0).max(axis=0)
        self._boxes = np.zeros((2 * len(order), 6))
        while len(low) > 1:
            self._boxes[len(low) : 2 * len(low)] = np.hstack([low, high])
            low, high = np.minimum(low[::2], low[1::2]), np.maximum(high[::2], high[1::2])

    def __call__(self, points: ArrayLike) -> ClosestPoints:
        from .closest_point_kernels import search_box_tree

        queries = np.array(points, dtype=np.float64, order="C").reshape(-1, 3)
        finite_mask = np.isfinite(queries @ np.ones(3))
        slot_indices, barycentric = np.zeros(len(queries), np.int64), np.empty((len(queries), 3))
        queries[~finite_mask] = 0
        search_box_tree(self._boxes, self._leaves, queries, slot_indices, barycentric)
        barycentric[~finite_mask] = np.nan
        faces = self._order.ravel()[slot_indices]
        positions = interpolate_vertex_values(self.mesh, self.mesh.vertices, faces, barycentric)
        return ClosestPoints(positions, faces, barycentric, compute_lengths(positions - queries))


def find_closest_points(mesh: Mesh, points: ArrayLike) -> ClosestPoints:
    """Return the closest point on `mesh` to each of the (n, 3) `points`."""
    return SurfaceLocator(mesh)(points)


def partition_points(centers: FloatArray) -> IntArray:
    """Return (leaves, slots) row indices from median splits. Duplicates pad unused slots."""
    level_count = max(0, int(np.ceil(np.log2(len(centers) / _MAX_FACES_PER_LEAF))))
    slot_count = -(-len(centers) // 2**level_count) * 2**level_count
    order: IntArray = (np.arange(slot_count) * len(centers) // slot_count)[None]
    coordinates = np.ascontiguousarray(centers.T)
    for _ in range(level_count):
        node_count, node_size = order.shape
        probes = coordinates.take(order[:, :: max(1, node_size // 16)].T, axis=1)
        split_axes = (probes.max(axis=1) - probes.min(axis=1)).argmax(axis=0)
        split_coordinates = coordinates.take(order + len(centers) * split_axes[:, None])
        split = np.argpartition(split_coordinates, node_size // 2, axis=1)
        order = np.take_along_axis(order, split, axis=1).reshape(2 * node_count, -1)
    return order
