"""The conformal map of an open surface onto the unit disc."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import splu

from morpho_core.model.mesh import Mesh

from .mesh_geometry import build_cotangent_laplacian, compute_vertex_areas, find_boundary_loops

ComplexArray = NDArray[np.complexfloating]


def flatten_disc(disc: Mesh) -> ComplexArray:
    """Return each vertex's position in the complex unit disc, which depends only on edge lengths.

    A conformal map preserves harmonic measure, which is uniform on the boundary for the disc's
    center. The measure of a central vertex thus gives the boundary angles, and the interior is
    their harmonic extension.
    """
    boundary = find_boundary_loops(disc)[0]
    interior = np.setdiff1d(np.arange(len(disc.vertices)), boundary)
    rows = build_cotangent_laplacian(disc)[interior]
    solve, coupling = splu(rows[:, interior].tocsc()).solve, -rows[:, boundary]
    poisson_solution = solve(compute_vertex_areas(disc)[interior])
    green = solve((np.arange(len(interior)) == poisson_solution.argmax()).astype(float))
    measure = np.maximum(coupling.T @ green, 1e-12)
    angles = 2 * np.pi * (np.cumsum(measure) - measure / 2) / measure.sum()
    positions = np.empty(len(disc.vertices), complex)
    positions[boundary] = np.exp(1j * angles)
    positions[interior] = solve(coupling @ np.column_stack([np.cos(angles), np.sin(angles)])) @ (
        1,
        1j,
    )
    return positions


def apply_mobius_transform(positions: ComplexArray, center: ComplexArray) -> ComplexArray:
    """Apply the Möbius automorphism of the unit disc that maps `center` to 0."""
    transformed: ComplexArray = (positions - center) / (1 - center.conj() * positions)
    return transformed
