"""Farthest-point sampling by geodesic distance, approximated by shortest paths along edges."""

import numpy as np
from scipy.sparse.csgraph import dijkstra

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.mesh import Mesh

from .mesh_geometry import build_edge_graph


def sample_farthest_vertices(
    mesh: Mesh, max_count: int, allowed_mask: BoolArray | None = None
) -> tuple[IntArray, IntArray]:
    """Select up to `max_count` of the `allowed_mask` vertices of a clean mesh.

    Returns their vertex indices in order of selection, and for each vertex the position in that
    array of its nearest sample.
    """
    if allowed_mask is None:
        allowed_mask = np.ones(len(mesh.vertices), bool)
    graph = build_edge_graph(mesh)
    min_distances = np.full(len(mesh.vertices), np.inf)
    cell_indices = np.zeros(len(mesh.vertices), int)

    def find_farthest(distances: FloatArray) -> int:
        # The tolerance prevents rounding from deciding a tie.
        threshold = distances[allowed_mask].max() * (1 - 1e-9)
        return int((allowed_mask & (distances >= threshold)).argmax())

    vertex = find_farthest(dijkstra(graph, indices=0))
    vertex_indices = []
    for sample_index in range(min(max_count, int(allowed_mask.sum()))):
        vertex_indices.append(vertex)
        distances = dijkstra(graph, indices=vertex, limit=min_distances.max())
        cell_indices[distances < min_distances] = sample_index
        min_distances = np.minimum(min_distances, distances)
        vertex = find_farthest(min_distances)
    return np.array(vertex_indices), cell_indices
