"""Areas, normals, edges and operators of one triangle mesh.

Half-edge `3 * f + c` runs from corner `c` of face `f` to the next corner.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.mesh import Mesh

NO_TWIN = -1
NON_MANIFOLD = -2


def compute_lengths(vectors: FloatArray) -> FloatArray:
    """Return the norms along the last axis, several times as fast as `np.linalg.norm`."""
    lengths: FloatArray = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))
    return lengths


def normalize_vectors(vectors: FloatArray) -> FloatArray:
    """Scale `vectors` to unit length along the last axis. Zero vectors stay zero."""
    lengths = compute_lengths(vectors)
    return vectors / np.where(lengths > 0, lengths, 1)[..., None]


def get_face_corners(mesh: Mesh) -> FloatArray:
    """Return the corner positions, shaped (3 corners, faces, 3 coordinates)."""
    return mesh.vertices.take(mesh.faces.T, axis=0)


def compute_face_centers(mesh: Mesh) -> FloatArray:
    a, b, c = get_face_corners(mesh)
    centers: FloatArray = (a + b + c) / 3
    return centers


def compute_area_vectors(mesh: Mesh) -> FloatArray:
    """Return each face's normal, scaled to the face's area."""
    a, b, c = get_face_corners(mesh)
    return np.cross(b - a, c - a) / 2


def compute_face_areas(mesh: Mesh) -> FloatArray:
    return compute_lengths(compute_area_vectors(mesh))


def compute_face_normals(mesh: Mesh) -> FloatArray:
    return normalize_vectors(compute_area_vectors(mesh))


def build_incidence_matrix(mesh: Mesh) -> sparse.csc_array:
    """Return the (vertices, faces) matrix with a 1 for each corner."""
    face_count = len(mesh.faces)
    return sparse.csc_array(
        (np.ones(3 * face_count), mesh.faces.ravel(), np.arange(0, 3 * face_count + 1, 3)),
        shape=(len(mesh.vertices), face_count),
    )


def sum_at_vertices(mesh: Mesh, face_values: FloatArray) -> FloatArray:
    """Sum (faces,) or (faces, k) `face_values` over the faces incident to each vertex."""
    sums: FloatArray = build_incidence_matrix(mesh) @ face_values
    return sums


def compute_vertex_areas(mesh: Mesh) -> FloatArray:
    """Return a third of the total area of the faces incident to each vertex."""
    return sum_at_vertices(mesh, compute_face_areas(mesh)) / 3


def compute_vertex_normals(mesh: Mesh, *, by_area: bool = True) -> FloatArray:
    """Return unit means of the incident face normals, weighted `by_area` or equally."""
    normals = compute_area_vectors(mesh) if by_area else compute_face_normals(mesh)
    return normalize_vectors(sum_at_vertices(mesh, normals))


def compute_surface_centroid(mesh: Mesh) -> FloatArray:
    """Return the area-weighted centroid, which does not depend on the triangulation."""
    areas = compute_face_areas(mesh)
    centroid: FloatArray = areas @ compute_face_centers(mesh) / areas.sum()
    return centroid


def scale_to_unit_area(mesh: Mesh) -> tuple[Mesh, FloatArray, float]:
    """Return the centered unit-area mesh, centroid and scale: original = unit·scale + centroid."""
    centroid, scale = compute_surface_centroid(mesh), float(np.sqrt(compute_face_areas(mesh).sum()))
    return replace(mesh, vertices=(mesh.vertices - centroid) / scale, unit=""), centroid, scale


def get_half_edges(mesh: Mesh) -> tuple[IntArray, IntArray]:
    """Return the start and end vertex indices of each half-edge."""
    return mesh.faces.ravel(), mesh.faces[:, [1, 2, 0]].ravel()


def get_next_half_edge(half_edge: IntArray) -> IntArray:
    return np.where(half_edge % 3 == 2, half_edge - 2, half_edge + 1)


def encode_edges(starts: IntArray, ends: IntArray) -> IntArray:
    """Return one int64 key for each undirected edge."""
    keys: IntArray = np.minimum(starts, ends).astype(np.int64) << 32 | np.maximum(starts, ends)
    return keys


def find_twins(mesh: Mesh) -> IntArray:
    """Return each half-edge's twin index: `NO_TWIN` if it has none, `NON_MANIFOLD` if several."""
    keys = encode_edges(*get_half_edges(mesh))
    order = np.argsort(keys)
    is_duplicate = np.diff(keys[order]) == 0
    first, second = order[:-1][is_duplicate], order[1:][is_duplicate]
    twin = np.full(len(keys), NO_TWIN)
    twin[first], twin[second] = second, first
    middle = np.flatnonzero(is_duplicate[:-1] & is_duplicate[1:])
    twin[order[middle[:, None] + np.arange(3)]] = NON_MANIFOLD
    return twin


def find_edges(mesh: Mesh) -> IntArray:
    """Return the (edges, 2) vertex indices of the unique edges, lower index first."""
    keys = np.sort(encode_edges(*get_half_edges(mesh)))
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF])


def compute_edge_lengths(mesh: Mesh, pairs: IntArray) -> FloatArray:
    start, end = mesh.vertices.take(pairs.T, axis=0)
    return compute_lengths(end - start)


def build_edge_graph(mesh: Mesh) -> sparse.csr_array:
    """Return the symmetric sparse (vertices, vertices) matrix of edge lengths."""
    pairs = find_edges(mesh)
    coordinates = (pairs.ravel(), pairs[:, ::-1].ravel())
    vertex_count = len(mesh.vertices)
    return sparse.csr_array(
        (compute_edge_lengths(mesh, pairs).repeat(2), coordinates),
        shape=(vertex_count, vertex_count),
    )


def find_boundary_mask(mesh: Mesh) -> BoolArray:
    """Return whether each vertex is on an edge that has only one face."""
    is_boundary = find_twins(mesh) == NO_TWIN
    boundary_mask = np.zeros(len(mesh.vertices), bool)
    for vertices in get_half_edges(mesh):
        boundary_mask[vertices[is_boundary]] = True
    return boundary_mask


def find_boundary_loops(mesh: Mesh, twin: IntArray | None = None) -> list[IntArray]:
    """Return the vertex indices of each boundary loop of a clean mesh, longest perimeter first.

    Seen from outside, the surface lies to the left of a loop.
    """
    is_boundary = (find_twins(mesh) if twin is None else twin) == NO_TWIN
    starts, ends = get_half_edges(mesh)
    successors = dict(zip(starts[is_boundary].tolist(), ends[is_boundary].tolist(), strict=True))
    loops = []
    for vertex in sorted(successors):
        loop = []
        while vertex in successors:
            loop.append(vertex)
            vertex = successors.pop(vertex)
        if loop:
            loops.append(np.array(loop))
    return sorted(loops, key=lambda loop: -compute_perimeter(mesh, loop))


def compute_perimeter(mesh: Mesh, loop: IntArray) -> float:
    return float(compute_lengths(mesh.vertices[loop] - mesh.vertices[np.roll(loop, 1)]).sum())


def build_cotangent_laplacian(mesh: Mesh) -> sparse.csr_array:
    """Return the positive semi-definite L for which `u @ L @ u` is the integral of |∇u|²."""
    points = get_face_corners(mesh)
    # Half-edge c is opposite corner c + 2.
    to_start, to_end = points - points[[2, 0, 1]], points[[1, 2, 0]] - points[[2, 0, 1]]
    areas = compute_face_areas(mesh)
    areas = np.maximum(areas, 1e-12 * areas.mean())
    weights = (np.einsum("cfd,cfd->fc", to_start, to_end) / (4 * areas[:, None])).ravel()
    vertex_count = len(mesh.vertices)
    directed = sparse.csr_array((weights, get_half_edges(mesh)), shape=(vertex_count, vertex_count))
    coupling = directed + directed.T
    return sparse.csr_array(sparse.diags_array(coupling.sum(axis=1)) - coupling)


def extract_submesh(mesh: Mesh, faces: BoolArray | IntArray) -> tuple[Mesh, IntArray]:
    """Return the mesh of `faces` without unused vertices, and its vertices' original indices."""
    selected_faces = mesh.faces[faces]
    used_mask = np.zeros(len(mesh.vertices), bool)
    used_mask[selected_faces] = True
    renumbered_faces = (np.cumsum(used_mask) - 1)[selected_faces]
    vertex_indices = np.flatnonzero(used_mask)
    return take_vertices(mesh, vertex_indices, renumbered_faces), vertex_indices


def take_vertices(mesh: Mesh, vertex_indices: IntArray, faces: IntArray) -> Mesh:
    """Return `mesh` with the vertices and colors at `vertex_indices`, which `faces` indexes."""
    colors = None if mesh.colors is None else mesh.colors[vertex_indices]
    return replace(mesh, vertices=mesh.vertices[vertex_indices], faces=faces, colors=colors)


def label_connected_components(node_count: int, first: IntArray, second: IntArray) -> IntArray:
    """Return each node's component label in the graph with edges from `first` to `second`."""
    from scipy.sparse.csgraph import connected_components

    graph = sparse.csr_array((np.ones(len(first)), (first, second)), shape=(node_count, node_count))
    labels: IntArray = connected_components(graph, directed=False)[1]
    return labels


def label_face_components(twin: IntArray) -> IntArray:
    """Return each face's component label. Only manifold edges connect faces."""
    interior = np.flatnonzero(twin > np.arange(len(twin)))
    return label_connected_components(len(twin) // 3, interior // 3, twin[interior] // 3)


def is_near_segment(
    points: FloatArray, start: FloatArray, end: FloatArray, radius: float
) -> BoolArray:
    """Return whether each of `points` is within `radius` of the segment from `start` to `end`."""
    offsets, span = points - start, end - start
    fractions = np.clip(offsets @ span / (span @ span or 1), 0, 1)
    return compute_lengths(offsets - fractions[:, None] * span) <= radius
