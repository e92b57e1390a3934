"""Undirected graphs, given as `pairs` (edges, 2) of node indices and `lengths` (edges,)."""

import numpy as np
from scipy.sparse import csgraph, csr_array

from morpho_core.model.arrays import FloatArray, IntArray

# SciPy reads a length of zero as an absent edge.
_MIN_EDGE_LENGTH = 1e-300


def build_graph(node_count: int, pairs: IntArray, lengths: FloatArray) -> csr_array:
    """Return the sparse adjacency matrix, with each edge stored in one direction."""
    indices = tuple(pairs.T.astype(np.int32))
    values = lengths.astype(np.float64) + _MIN_EDGE_LENGTH
    return csr_array((values, indices), shape=(node_count, node_count))


def find_spanning_tree(node_count: int, pairs: IntArray, lengths: FloatArray) -> IntArray:
    """Return the indices into `pairs` of the minimum spanning tree, shortest edge first."""
    order = np.argsort(lengths, kind="stable")
    rank_graph = build_graph(node_count, pairs[order], np.arange(1.0, len(order) + 1))
    ranks: IntArray = np.sort(csgraph.minimum_spanning_tree(rank_graph).data).astype(int) - 1
    return order[ranks]


def list_all_pairs(node_count: int) -> IntArray:
    """Return every (i, j) with i < j."""
    return np.column_stack(np.triu_indices(node_count, 1))


def find_neighbour_pairs(distances: FloatArray, neighbour_count: int) -> IntArray:
    """Return the edges of the k-nearest-neighbour graph and of the minimum spanning tree."""
    node_count = len(distances)
    neighbour_count = min(neighbour_count, node_count - 1)
    nearest = np.argpartition(distances, neighbour_count, axis=1)[:, : neighbour_count + 1]
    nodes = np.repeat(np.arange(node_count), neighbour_count + 1)
    pairs = np.column_stack([nodes, nearest.ravel()])
    return deduplicate_pairs(np.vstack([pairs, find_dense_spanning_tree(distances)]))


def find_dense_spanning_tree(distances: FloatArray) -> IntArray:
    """Return the (n − 1, 2) edges of the minimum spanning tree of (n, n) `distances`."""
    # A constant offset leaves the tree unchanged, and keeps zero distances as edges.
    tree = csgraph.minimum_spanning_tree(np.triu(distances + (distances.max() or 1), 1))
    return np.column_stack(tree.nonzero())


def deduplicate_pairs(pairs: IntArray) -> IntArray:
    """Return the distinct pairs as sorted (i, j) with i < j, without self-loops."""
    return np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0)


def find_predecessors(graph: csr_array, root: int) -> IntArray:
    """Return each node's predecessor on its shortest path from `root`; negative for `root`."""
    predecessors: IntArray = csgraph.dijkstra(graph, False, root, return_predecessors=True)[1]
    return predecessors


def find_shortest_path(graph: csr_array, source: int, target: int) -> list[int]:
    """Return the nodes from `source` to `target`, inclusive."""
    predecessors, path = find_predecessors(graph, target), [source]
    while path[-1] != target:
        path.append(int(predecessors[path[-1]]))
    return path


def list_edges_from_root(graph: csr_array, root: int) -> list[tuple[int, int]]:
    """Return the (parent, child) edges of the shortest-path tree, in breadth-first order."""
    predecessors = find_predecessors(graph, root)
    children = np.flatnonzero(predecessors >= 0)
    edges = np.column_stack([predecessors[children], children])
    tree = build_graph(len(predecessors), edges, np.ones(len(edges)))
    order = csgraph.breadth_first_order(tree, root, return_predecessors=False)
    return [(int(predecessors[node]), int(node)) for node in order[1:]]


def compute_path_lengths(node_count: int, pairs: IntArray, lengths: FloatArray) -> FloatArray:
    """Return an (n, n) matrix: the edge length for `pairs`, and the shortest path elsewhere."""
    matrix: FloatArray = np.zeros((node_count, node_count))
    if len(pairs) < node_count * (node_count - 1) // 2:
        matrix = csgraph.dijkstra(build_graph(node_count, pairs, lengths), directed=False)
        matrix = np.minimum(matrix, matrix.T)
    matrix[pairs[:, 0], pairs[:, 1]] = matrix[pairs[:, 1], pairs[:, 0]] = lengths
    return matrix


def list_incident_pairs(pairs: IntArray, lengths: FloatArray) -> list[IntArray]:
    """Return, for each node, the indices into `pairs` of its edges, shortest first."""
    endpoints, pair_indices = pairs.ravel(), np.arange(pairs.size) // 2
    order = np.lexsort((lengths[pair_indices], endpoints))
    return np.split(pair_indices[order], np.bincount(endpoints).cumsum()[:-1])
