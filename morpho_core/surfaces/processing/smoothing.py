"""Taubin smoothing."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from morpho_core.model.mesh import Mesh
from morpho_core.surfaces.geometry.mesh_geometry import (
    find_boundary_mask,
    find_twins,
    get_half_edges,
)

from .cleaning import clean_mesh
from .mesh_like import MeshLike

# Taubin's λ and μ: the second, negative step cancels the shrinkage of the first.
_SMOOTHING_FACTORS = (0.5, -0.53)


def smooth(mesh: MeshLike, steps: int = 10) -> Mesh:
    """Remove high-frequency noise without shrinking the surface. Boundary vertices are fixed.

    Parameters
    ----------
    mesh : Mesh or (vertices, faces)
        The scan, in any pose and unit. The function cleans its own copy.
    steps : int, default 10
        The number of λ/μ iterations of Taubin's filter.

    Returns
    -------
    Mesh
        The cleaned scan with smoothed vertex positions.

    References
    ----------
    Taubin G (1995). A signal processing approach to fair surface design. SIGGRAPH 95.
    """
    mesh = clean_mesh(mesh).mesh
    averaging = build_averaging_matrix(mesh)
    interior_mask = ~find_boundary_mask(mesh)[:, None]
    vertices = mesh.vertices
    for _ in range(steps):
        for factor in _SMOOTHING_FACTORS:
            vertices = vertices + factor * interior_mask * (averaging @ vertices - vertices)
    return replace(mesh, vertices=vertices)


def build_averaging_matrix(mesh: Mesh) -> sparse.csr_array:
    """Return the matrix that averages each vertex's neighbors; on the boundary, only along it."""
    starts, ends = get_half_edges(mesh)
    is_boundary = find_twins(mesh) < 0
    is_included = is_boundary | ~find_boundary_mask(mesh)[starts]
    rows = np.concatenate([starts[is_included], ends[is_boundary]])
    columns = np.concatenate([ends[is_included], starts[is_boundary]])
    shape = len(mesh.vertices), len(mesh.vertices)
    return sparse.csr_array((1 / np.bincount(rows)[rows], (rows, columns)), shape=shape)
