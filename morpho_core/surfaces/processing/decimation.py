"""Decimation by quadric edge collapse (Garland & Heckbert 1997).

The fast libraries hold the GIL, which would block the window and prevent parallel runs, and they
do not preserve the topology.
"""

from dataclasses import replace

import numpy as np

from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.surfaces.geometry.mesh_geometry import (
    NO_TWIN,
    build_incidence_matrix,
    compute_face_areas,
    compute_face_normals,
    extract_submesh,
    find_twins,
    get_half_edges,
    normalize_vectors,
    scale_to_unit_area,
    sum_at_vertices,
)
from morpho_core.surfaces.geometry.vertex_colors import transfer_vertex_colors

from .cleaning import clean_mesh
from .mesh_like import MeshLike

MIN_VERTICES = 50
# The fraction of the edges, lowest cost first, that each pass attempts.
_CANDIDATE_FRACTION = 0.25
# The weight of tangential movement relative to normal movement. It breaks ties on planar regions.
_SLIDING_COST = 1e-5
_BOUNDARY_COST = 3.0
_UPPER_TRIANGLE = np.triu_indices(4)


def decimate(mesh: MeshLike, vertices: int, progress: Progress = SILENT) -> Mesh:
    """Reduce a scan's vertex count by quadric edge collapse, preserving its topology.

    Parameters
    ----------
    mesh : Mesh or (vertices, faces)
        The scan, in any pose and unit. The function cleans its own copy.
    vertices : int
        The target vertex count, at least 50. A mesh with fewer is only cleaned.
    progress : Progress, optional
        Reports progress and signals cancellation. By default it does neither.

    Returns
    -------
    Mesh
        A clean mesh with `vertices` vertices, or the fewest that its topology allows.

    References
    ----------
    Garland M, Heckbert P (1997). Surface simplification using quadric error metrics. SIGGRAPH 97.

    Examples
    --------
    >>> import morpho_core as mc
    >>> len(mc.decimate(mc.simulated_molars(1, vertices=400).meshes[0], 100).vertices)
    100
    """
    return decimate_clean_mesh(clean_mesh(mesh, progress=progress).mesh, vertices, progress)


def decimate_clean_mesh(mesh: Mesh, vertices: int, progress: Progress = SILENT) -> Mesh:
    """Decimate `mesh`, which must be the output of `clean_mesh`, to `vertices` vertices."""
    if vertices < MIN_VERTICES:
        raise MorphoError(f"A surface needs at least {MIN_VERTICES} vertices, not {vertices}.")
    if len(mesh.vertices) <= vertices:
        return mesh
    unit_mesh, center, scale = scale_to_unit_area(replace(mesh, colors=None))
    quadrics, boundary_mask = _compute_vertex_quadrics(unit_mesh, progress)
    while (vertex_count := len(unit_mesh.vertices)) > vertices:
        progress.check_cancelled()
        unit_mesh, quadrics, boundary_mask = _run_collapse_pass(
            unit_mesh, quadrics, boundary_mask, vertex_count - vertices
        )
        if len(unit_mesh.vertices) == vertex_count:
            break
    decimated = replace(unit_mesh, vertices=unit_mesh.vertices * scale + center, unit=mesh.unit)
    return transfer_vertex_colors(mesh, decimated)


def _compute_vertex_quadrics(mesh: Mesh, progress: Progress) -> tuple[FloatArray, BoolArray]:
    """Return the (vertices, 10) error quadrics, and the mask of boundary vertices."""
    areas, normals = compute_face_areas(mesh), compute_face_normals(mesh)
    planes = _compute_plane_quadrics(normals, mesh.vertices[mesh.faces[:, 0]], areas / 3)
    quadrics = sum_at_vertices(mesh, planes)
    progress.check_cancelled()
    sliding_weights = _SLIDING_COST * sum_at_vertices(mesh, areas / 3)
    for axis in np.eye(3):
        quadrics += _compute_plane_quadrics(
            np.broadcast_to(axis, mesh.vertices.shape), mesh.vertices, sliding_weights
        )
    progress.check_cancelled()
    # Planes through the boundary edges, perpendicular to the surface, constrain the boundary.
    boundary = np.flatnonzero(find_twins(mesh) == NO_TWIN)
    starts, ends = (indices[boundary] for indices in get_half_edges(mesh))
    edge_vectors = mesh.vertices[ends] - mesh.vertices[starts]
    outward = normalize_vectors(np.cross(edge_vectors, normals[boundary // 3]))
    boundary_quadrics = _compute_plane_quadrics(
        outward, mesh.vertices[starts], _BOUNDARY_COST * np.vecdot(edge_vectors, edge_vectors)
    )
    np.add.at(quadrics, np.stack([starts, ends]), boundary_quadrics)
    return quadrics, np.bincount(starts, minlength=len(quadrics)) > 0


def _compute_plane_quadrics(
    normals: FloatArray, points: FloatArray, weights: FloatArray
) -> FloatArray:
    planes = np.vstack([normals.T, -np.einsum("nd,nd->n", normals, points)]) * np.sqrt(weights)
    quadrics: FloatArray = (planes[_UPPER_TRIANGLE[0]] * planes[_UPPER_TRIANGLE[1]]).T
    return quadrics


def _run_collapse_pass(
    mesh: Mesh, quadrics: FloatArray, boundary_mask: BoolArray, max_collapses: int
) -> tuple[Mesh, FloatArray, BoolArray]:
    from .decimation_kernels import collapse_edges, compute_collapse_targets

    starts, ends = get_half_edges(mesh)
    unique_mask = (starts < ends) | (boundary_mask[starts] & boundary_mask[ends])
    starts, ends = starts[unique_mask], ends[unique_mask]
    collapse_targets = compute_collapse_targets(quadrics, starts, ends)
    incidence = build_incidence_matrix(mesh).tocsr()
    fans = incidence.indptr.astype(np.int64), incidence.indices.astype(np.int64)
    vertices, faces = np.array(mesh.vertices, order="C"), np.array(mesh.faces, order="C")
    order, max_attempts = np.argsort(collapse_targets[:, 3]), int(_CANDIDATE_FRACTION * len(starts))
    edges = starts, ends, collapse_targets
    collapse_edges(
        vertices, faces, quadrics, boundary_mask, fans, edges, order, max_collapses, max_attempts
    )
    a, b, c = faces.T
    collapsed = replace(mesh, vertices=vertices, faces=faces)
    mesh, retained_indices = extract_submesh(collapsed, (a != b) & (b != c) & (c != a))
    return mesh, quadrics[retained_indices], boundary_mask[retained_indices]
