"""Paths between points on a scan, and the patch that a closed path encloses."""

from functools import cached_property
from itertools import pairwise

import numpy as np
from matplotlib.path import Path
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.mesh import Mesh
from morpho_core.surfaces.geometry.closest_point import SurfaceLocator
from morpho_core.surfaces.geometry.mesh_geometry import (
    build_edge_graph,
    compute_lengths,
    compute_vertex_areas,
    compute_vertex_normals,
)

# A path along edges that is longer than this multiple of the straight line goes round a gap.
_MAX_DETOUR_RATIO = 5
_SEGMENT_POINT_COUNT = 24
_STRAIGHTENING_ITERATIONS = 300


def resample_path(path: FloatArray, point_count: int) -> FloatArray:
    """Return `point_count` points at equal steps along the polyline `path`, ends included."""
    lengths = np.append(0, compute_lengths(np.diff(path, axis=0)).cumsum())
    steps = np.linspace(0, lengths[-1], point_count)
    return np.column_stack([np.interp(steps, lengths, column) for column in path.T])


class SurfaceTracer:
    """Traces on one scan. Its search structures are built on first use, and reused."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh

    @cached_property
    def _locator(self) -> SurfaceLocator:
        return SurfaceLocator(self.mesh)

    @cached_property
    def _graph(self) -> sparse.csr_array:
        return build_edge_graph(self.mesh)

    def project_points(self, points: FloatArray) -> FloatArray:
        return self._locator(points).positions

    def trace_path(self, waypoints: FloatArray) -> FloatArray:
        """Return a polyline on the surface through `waypoints`, locally shortest between them."""
        segments = []
        for index, vertex_path in enumerate(self._find_vertex_paths(waypoints, _MAX_DETOUR_RATIO)):
            start, end = waypoints[index : index + 2]
            points = np.vstack([start, self.mesh.vertices[vertex_path[1:-1]], end])
            segments.append(resample_path(points, _SEGMENT_POINT_COUNT))
        paths = np.array(segments)
        for _ in range(_STRAIGHTENING_ITERATIONS):
            smoothed = (paths[:, :-2] + 2 * paths[:, 1:-1] + paths[:, 2:]) / 4
            paths[:, 1:-1] = self.project_points(smoothed.reshape(-1, 3)).reshape(smoothed.shape)
        return paths.reshape(-1, 3)

    def find_enclosed_faces(self, outline: FloatArray) -> BoolArray:
        """Return the mask of the faces on the smaller side of the closed `outline`."""
        path = self.trace_path(np.vstack([outline, outline[:1]]))
        loop = np.concatenate(
            self._find_vertex_paths(np.vstack([path[::4], path[:1]]), 10 * _MAX_DETOUR_RATIO)
        )
        allowed_mask = np.ones(len(self.mesh.vertices), bool)
        allowed_mask[loop] = False
        regions = self._list_adjacent_regions(loop, allowed_mask)
        # On a whole bone, a foramen inside the outline joins its two sides through the inner table.
        facing_mask = allowed_mask & self._find_facing_vertices(loop)
        facing_regions = self._list_adjacent_regions(loop, facing_mask)
        inside_mask = np.any([np.zeros_like(allowed_mask), *regions[1:]], axis=0)
        if facing_regions and inside_mask.sum() < facing_regions[0].sum() / 2:
            inside_mask = facing_regions[0]
        face_mask: BoolArray = inside_mask[self.mesh.faces].any(axis=1)
        if not face_mask.any():
            raise MorphoError("The outline encloses no surface. Click a wider outline.")
        return face_mask

    def _find_vertex_paths(self, waypoints: FloatArray, max_detour_ratio: float) -> list[IntArray]:
        closest = self._locator(waypoints)
        vertices = self.mesh.faces[closest.faces, closest.barycentric.argmax(axis=1)]
        paths = []
        for number, (start, end) in enumerate(pairwise(vertices), 1):
            distance = np.linalg.norm(self.mesh.vertices[start] - self.mesh.vertices[end])
            _, predecessors = dijkstra(
                self._graph,
                indices=end,
                limit=max_detour_ratio * distance,
                return_predecessors=True,
            )
            path = [start]
            while path[-1] != end:
                path.append(predecessors[path[-1]])
                if path[-1] < 0:
                    raise MorphoError(
                        f"No direct path on the bone joins point {number} to the next. Click "
                        "points between them, on one piece of the scan."
                    )
            paths.append(np.array(path))
        return paths

    def _list_adjacent_regions(self, loop: IntArray, allowed_mask: BoolArray) -> list[BoolArray]:
        """Return the connected sets of `allowed_mask` vertices beside `loop`, largest first."""
        labels = np.full(len(allowed_mask), -1)
        subgraph = self._graph[allowed_mask][:, allowed_mask]
        labels[allowed_mask] = connected_components(subgraph, directed=False)[1]
        adjacent_labels = np.setdiff1d(labels[self._graph[loop].indices], [-1])
        areas = compute_vertex_areas(self.mesh)
        regions = [labels == label for label in adjacent_labels]
        return sorted(regions, key=lambda region: -areas[region].sum())

    def _find_facing_vertices(self, loop: IntArray) -> BoolArray:
        """Return the vertices that project inside `loop`, and face the same way as it does."""
        vertices, normals = self.mesh.vertices, compute_vertex_normals(self.mesh)
        centered = vertices - vertices[loop].mean(axis=0)
        axes = np.linalg.eigh(centered[loop].T @ centered[loop])[1]
        flat = centered @ axes[:, 1:]
        alignments = normals @ axes[:, 0]
        is_facing = alignments * alignments[loop].mean() > 0
        return np.asarray(is_facing & Path(flat[loop]).contains_points(flat))
