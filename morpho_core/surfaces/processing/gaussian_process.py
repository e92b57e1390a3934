"""Gaussian-process landmarks (Gao et al. 2019), with the defaults of the authors' program."""

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.numerics.cholesky import select_pivots
from morpho_core.surfaces.geometry.mesh_geometry import (
    compute_edge_lengths,
    compute_vertex_areas,
    find_edges,
    scale_to_unit_area,
)

from .cleaning import clean_mesh
from .decimation import decimate_clean_mesh
from .mesh_like import MeshLike

# The kernel bandwidth is proportional to edge length, and is calibrated for this vertex count.
_TARGET_VERTICES, _MAX_VERTICES = 5000, 6000
_VARIATION_NEIGHBOR_COUNT = 10
_MIN_KERNEL_WEIGHT = 1e-4
_ROW_BATCH_SIZE = 200


def gp_landmarks(mesh: MeshLike, count: int = 40, progress: Progress = SILENT) -> FloatArray:
    """Place landmarks where a curvature-weighted Gaussian process is most uncertain.

    Parameters
    ----------
    mesh : Mesh or (vertices, faces)
        The scan, in any pose and unit. The function cleans its own copy.
    count : int, default 40
        The number of landmarks, at most half the vertex count.
    progress : Progress, optional
        Reports progress and signals cancellation. By default it does neither.

    Returns
    -------
    ndarray, shape (count, 3)
        Positions in the scan's coordinates, the most informative first.

    References
    ----------
    Gao T, Kovalsky S, Boyer D, Daubechies I (2019). Gaussian process landmarking for
    three-dimensional geometric morphometrics. SIAM Journal on Mathematics of Data Science 1.

    Examples
    --------
    >>> import morpho_core as mc
    >>> mc.gp_landmarks(mc.simulated_molars(1, vertices=400).meshes[0], 5).shape
    (5, 3)
    """
    prepared = prepare_landmarking_mesh(mesh, progress)
    points: FloatArray = prepared.vertices[
        select_max_variance_vertices(prepared, count, progress)[0]
    ]
    return points


def prepare_landmarking_mesh(mesh: MeshLike, progress: Progress = SILENT) -> Mesh:
    """Return `mesh` cleaned, and decimated if it has more than `_MAX_VERTICES` vertices."""
    mesh = clean_mesh(mesh, progress=progress).mesh
    if len(mesh.vertices) > _MAX_VERTICES:
        return decimate_clean_mesh(mesh, _TARGET_VERTICES, progress)
    return mesh


def select_max_variance_vertices(
    mesh: Mesh, count: int, progress: Progress = SILENT
) -> tuple[IntArray, FloatArray]:
    """Select `count` vertices greedily by posterior variance, using pivoted Cholesky.

    Returns their indices, and the fraction of the total variance that remains after each.
    """
    if not 0 < count <= len(mesh.vertices) // 2:
        raise MorphoError(
            f"{mesh.name or 'The mesh'} has {len(mesh.vertices):,} vertices, so it can take from 1 "
            f"to {len(mesh.vertices) // 2:,} landmarks, not {count}."
        )
    unit_mesh = scale_to_unit_area(mesh)[0]
    bandwidth = compute_edge_lengths(unit_mesh, find_edges(unit_mesh)).mean() / 5
    row_blocks = []
    for points in np.array_split(
        unit_mesh.vertices, len(unit_mesh.vertices) // _ROW_BATCH_SIZE + 1
    ):
        progress.check_cancelled()
        exponents = cdist(points, unit_mesh.vertices, "sqeuclidean") / -bandwidth
        support_mask = exponents > np.log(_MIN_KERNEL_WEIGHT)
        row_blocks.append(sparse.csr_array(support_mask, dtype=float))
        row_blocks[-1].data = np.exp(exponents[support_mask])
    kernel = sparse.vstack(row_blocks, "csr")
    variation = _compute_surface_variation(cKDTree(unit_mesh.vertices))
    weights = compute_vertex_areas(unit_mesh) * (variation + 1e-9)

    def compute_column(vertex: int) -> FloatArray:
        column: FloatArray = kernel @ (weights * kernel[[vertex]].toarray().ravel())
        return column

    return select_pivots(kernel.power(2) @ weights, compute_column, count, progress)


def _compute_surface_variation(tree: cKDTree) -> FloatArray:
    """Return the smallest eigenvalue's fraction of each vertex's neighborhood scatter matrix."""
    nearest = tree.query(tree.data, min(_VARIATION_NEIGHBOR_COUNT + 1, tree.n))[1]
    offsets = tree.data[nearest] - tree.data[:, None]
    eigenvalues = np.linalg.eigvalsh(offsets.mT @ offsets)
    variation: FloatArray = np.maximum(eigenvalues[:, 0], 0) / eigenvalues.sum(axis=1)
    return variation
