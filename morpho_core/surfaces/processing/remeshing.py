"""Isotropic remeshing by edge splits, collapses, flips and tangential relaxation.

Each step is vectorized over an independent set of edges, and preserves the topology.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.surfaces.geometry.closest_point import SurfaceLocator
from morpho_core.surfaces.geometry.mesh_geometry import (
    compute_area_vectors,
    compute_edge_lengths,
    compute_face_areas,
    compute_lengths,
    compute_vertex_normals,
    extract_submesh,
    find_boundary_mask,
    find_twins,
    get_half_edges,
    get_next_half_edge,
)
from morpho_core.surfaces.geometry.vertex_colors import transfer_vertex_colors

from .cleaning import clean_mesh
from .decimation import decimate_clean_mesh
from .mesh_like import MeshLike
from .smoothing import build_averaging_matrix

MAX_REMESH_VERTICES = 100_000
_ITERATION_COUNT = 6
_MAX_PASSES = 12
# Fractions of the target length, such that splits and collapses do not undo each other.
_SPLIT_RATIO, _COLLAPSE_RATIO = 4 / 3, 4 / 5
# The cosine of the maximum rotation of a face normal in one flip or collapse.
_MIN_NORMAL_COSINE = 0.5


def remesh(mesh: MeshLike, vertices: int, progress: Progress = SILENT) -> Mesh:
    """Resample a scan with evenly sized triangles, preserving its topology.

    Parameters
    ----------
    mesh : Mesh or (vertices, faces)
        The scan, in any pose and unit. The function cleans its own copy.
    vertices : int
        The approximate target vertex count, from 50 to 100,000.
    progress : Progress, optional
        Reports progress and signals cancellation. By default it does neither.

    Returns
    -------
    Mesh
        A clean mesh whose vertices all lie on the scanned surface.
    """
    cleaned = clean_mesh(mesh, progress=progress).mesh
    return clean_mesh(remesh_clean_mesh(cleaned, vertices, progress)).mesh


def remesh_clean_mesh(original: Mesh, vertices: int, progress: Progress = SILENT) -> Mesh:
    """Remesh `original`, which must be the output of `clean_mesh`. The result is not cleaned."""
    if vertices > MAX_REMESH_VERTICES:
        raise MorphoError(f"Remeshing allows {MAX_REMESH_VERTICES:,} vertices, not {vertices:,}.")
    mesh = decimate_clean_mesh(replace(original, colors=None), vertices, progress)
    surface, boundary = SurfaceLocator(original), _extract_boundary(original)
    boundary_locator = SurfaceLocator(boundary) if len(boundary.faces) else surface
    target_length = np.sqrt(2 * compute_face_areas(original).sum() / (np.sqrt(3) * vertices))
    for iteration in progress.track_items(range(_ITERATION_COUNT)):
        if iteration > 1:
            target_length *= np.sqrt(len(mesh.vertices) / vertices)
        for operation in (_split_edges, _collapse_edges, _flip_edges):
            for _ in range(_MAX_PASSES):
                progress.check_cancelled()
                mesh, change_count = operation(_EdgeTable(mesh), target_length)
                if change_count <= len(mesh.vertices) // 1000:
                    break
        mesh = _relax_vertices(mesh, surface, boundary_locator)
    return transfer_vertex_colors(original, mesh)


def _extract_boundary(mesh: Mesh) -> Mesh:
    """Return the boundary edges as degenerate faces, for closest-point queries."""
    starts, ends = get_half_edges(mesh)
    return replace(mesh, faces=np.column_stack([starts, ends, ends])[find_twins(mesh) < 0])


class _EdgeTable:
    """Unique edges from `a` to `b`, with opposite corners `c` (left) and `d` (right, or `c`)."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        twin, corner_vertices = find_twins(mesh), mesh.faces.ravel()
        half_edges = np.flatnonzero(twin < np.arange(len(twin)))
        self.interior_mask = twin[half_edges] >= 0
        opposite_edges = np.where(self.interior_mask, twin[half_edges], half_edges)
        self.left, self.right = half_edges // 3, opposite_edges // 3
        self.a, self.b = (
            corner_vertices[half_edges],
            corner_vertices[get_next_half_edge(half_edges)],
        )
        self.c, self.d = (
            corner_vertices[get_next_half_edge(get_next_half_edge(side))]
            for side in (half_edges, opposite_edges)
        )
        self.lengths = compute_edge_lengths(mesh, np.column_stack([self.a, self.b]))
        vertex_count = len(mesh.vertices)
        self.boundary_mask = np.bincount(self.a[~self.interior_mask], minlength=vertex_count) > 0
        ends = np.append(self.a, self.b), np.append(self.b, self.a)
        self.adjacency = sparse.csr_array(
            (np.ones(len(ends[0])), ends), shape=(vertex_count, vertex_count)
        )
        self.valence = np.diff(self.adjacency.indptr)


def _select_independent_edges(
    edges: IntArray, scores: FloatArray, claimant: IntArray, claimed: IntArray
) -> IntArray:
    """Return the `edges` that have the lowest score on every face or vertex that they claim.

    Claim i is that of `edges[claimant[i]]` on the element with index `claimed[i]`.
    """
    rank = np.argsort(np.argsort(scores))
    available, selected = np.ones(len(edges), bool), np.zeros(len(edges), bool)
    for _ in range(3):
        best_ranks = np.full(claimed.max(initial=0) + 1, len(edges))
        np.minimum.at(best_ranks, claimed[available[claimant]], rank[claimant[available[claimant]]])
        selected |= available & (
            np.bincount(claimant, best_ranks[claimed] < rank[claimant], len(edges)) == 0
        )
        claim_counts = np.bincount(claimed, selected[claimant])
        available &= np.bincount(claimant, claim_counts[claimed], len(edges)) == 0
    return edges[selected]


def _build_claims(*resources: IntArray) -> tuple[IntArray, IntArray]:
    return np.tile(np.arange(len(resources[0])), len(resources)), np.concatenate(resources)


def _split_edges(edges: _EdgeTable, target_length: float) -> tuple[Mesh, int]:
    mesh, long_edges = edges.mesh, np.flatnonzero(edges.lengths > _SPLIT_RATIO * target_length)
    selected = _select_independent_edges(
        long_edges,
        -edges.lengths[long_edges],
        *_build_claims(edges.left[long_edges], edges.right[long_edges]),
    )
    a, b, c, d = (indices[selected] for indices in (edges.a, edges.b, edges.c, edges.d))
    middle, interior_mask = (
        len(mesh.vertices) + np.arange(len(selected)),
        edges.interior_mask[selected],
    )
    faces = [np.delete(mesh.faces, np.append(edges.left[selected], edges.right[selected]), axis=0)]
    faces += [np.column_stack(face) for face in ((a, middle, c), (middle, b, c))]
    faces += [np.column_stack(face)[interior_mask] for face in ((middle, a, d), (b, middle, d))]
    vertices = np.vstack([mesh.vertices, (mesh.vertices[a] + mesh.vertices[b]) / 2])
    return replace(mesh, vertices=vertices, faces=np.vstack(faces)), len(selected)


def _collapse_edges(edges: _EdgeTable, target_length: float) -> tuple[Mesh, int]:
    mesh, boundary_mask = edges.mesh, edges.boundary_mask
    short_mask = edges.lengths < _COLLAPSE_RATIO * target_length
    short_mask &= ~(edges.interior_mask & boundary_mask[edges.a] & boundary_mask[edges.b])
    short_mask &= (edges.valence[edges.c] > 3) & (edges.valence[edges.d] > 3)
    candidates = np.flatnonzero(short_mask)
    a, b = edges.a[candidates], edges.b[candidates]
    fraction = (1 + boundary_mask[b].astype(int) - boundary_mask[a])[:, None] / 2
    targets = (1 - fraction) * mesh.vertices[a] + fraction * mesh.vertices[b]
    neighbors = (edges.adjacency[a] + edges.adjacency[b]).tocoo()
    # The link condition: the only shared neighbors must be the corners opposite the edge.
    valid = (
        np.bincount(neighbors.row, neighbors.data > 1, len(candidates))
        == 1 + edges.interior_mask[candidates]
    )
    new_lengths = compute_lengths(mesh.vertices[neighbors.col] - targets[neighbors.row])
    valid &= (
        np.bincount(neighbors.row, new_lengths > _SPLIT_RATIO * target_length, len(candidates)) == 0
    )
    claims = valid[neighbors.row]
    claimant = (np.cumsum(valid) - 1)[neighbors.row[claims]]
    selected = _select_independent_edges(
        np.flatnonzero(valid), edges.lengths[candidates[valid]], claimant, neighbors.col[claims]
    )

    def apply_collapses(rows: IntArray) -> tuple[Mesh, BoolArray]:
        vertices, index_map = mesh.vertices.copy(), np.arange(len(mesh.vertices))
        vertices[a[rows]], index_map[b[rows]] = targets[rows], a[rows]
        face_mask = np.ones(len(mesh.faces), bool)
        face_mask[edges.left[candidates[rows]]] = face_mask[edges.right[candidates[rows]]] = False
        return replace(mesh, vertices=vertices, faces=index_map[mesh.faces]), face_mask

    trial, face_mask = apply_collapses(selected)
    flipped_mask = face_mask & ~_is_aligned(compute_area_vectors(trial), compute_area_vectors(mesh))
    selected = selected[~np.isin(a[selected], trial.faces[flipped_mask])]
    return extract_submesh(*apply_collapses(selected))[0], len(selected)


def _flip_edges(edges: _EdgeTable, target_length: float) -> tuple[Mesh, int]:
    """Flip edges toward a valence of 6 at interior vertices and 4 at boundary vertices."""
    mesh, valence_excess = edges.mesh, edges.valence - np.where(edges.boundary_mask, 4, 6)
    gain = (
        valence_excess[edges.a]
        + valence_excess[edges.b]
        - valence_excess[edges.c]
        - valence_excess[edges.d]
        - 2
    )
    candidates = np.flatnonzero(edges.interior_mask & (gain > 0))
    if len(candidates):
        candidates = candidates[edges.adjacency[edges.c[candidates], edges.d[candidates]] == 0]
    a, b, c, d = (indices[candidates] for indices in (edges.a, edges.b, edges.c, edges.d))
    new_faces = np.column_stack([a, d, c]), np.column_stack([b, c, d])
    valid = _is_aligned(*(compute_area_vectors(replace(mesh, faces=faces)) for faces in new_faces))
    rows: IntArray = np.flatnonzero(valid)
    rows = _select_independent_edges(
        rows, -1.0 * gain[candidates[rows]], *_build_claims(a[rows], b[rows], c[rows], d[rows])
    )
    faces = mesh.faces.copy()
    faces[edges.left[candidates[rows]]], faces[edges.right[candidates[rows]]] = (
        new_faces[0][rows],
        new_faces[1][rows],
    )
    return replace(mesh, faces=faces), len(rows)


def _is_aligned(first: FloatArray, second: FloatArray) -> BoolArray:
    dot_products = np.einsum("nd,nd->n", first, second)
    aligned_mask: BoolArray = dot_products > _MIN_NORMAL_COSINE * compute_lengths(
        first
    ) * compute_lengths(second)
    return aligned_mask


def _relax_vertices(mesh: Mesh, surface: SurfaceLocator, boundary: SurfaceLocator) -> Mesh:
    """Smooth the vertices tangentially, then project them onto `surface` or `boundary`."""
    boundary_mask, normals = (find_boundary_mask(mesh), compute_vertex_normals(mesh))
    averaging, vertices = build_averaging_matrix(mesh), mesh.vertices
    for _ in range(2):
        displacements = averaging @ vertices - vertices
        displacements -= normals * np.einsum("nd,nd->n", displacements, normals)[:, None]
        vertices = vertices + 0.8 * displacements
    projected = surface(vertices).positions
    projected[boundary_mask] = boundary(vertices[boundary_mask]).positions
    return replace(mesh, vertices=projected)
