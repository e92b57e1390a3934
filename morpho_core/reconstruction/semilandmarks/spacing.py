"""Evenly spaced points over a patch, by Lloyd's algorithm."""

import numpy as np
from scipy.spatial import KDTree

from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.mesh import Mesh
from morpho_core.numerics.farthest_points import order_farthest_points
from morpho_core.registration.nonrigid.open_surface import OpenSurface
from morpho_core.registration.nonrigid.oriented_points import FaceSamples
from morpho_core.surfaces.geometry.mesh_geometry import find_twins

_CANDIDATES_PER_POINT = 60
_MIN_CANDIDATE_COUNT = 4000
_LLOYD_ITERATIONS = 25


def sample_candidates(mesh: Mesh, face_mask: BoolArray, point_count: int) -> FloatArray:
    """Return enough points, uniform by area on these faces, to choose `point_count` among."""
    faces = Mesh(mesh.vertices, mesh.faces[face_mask])
    patch = OpenSurface(faces, find_twins(faces))
    candidate_count = max(_MIN_CANDIDATE_COUNT, _CANDIDATES_PER_POINT * point_count)
    samples = FaceSamples.from_surface(patch, candidate_count)
    return np.asarray(np.einsum("nc,ncd->nd", samples.barycentric, mesh.vertices[samples.corners]))


def choose_even_points(
    candidates: FloatArray, point_count: int, fixed_points: FloatArray
) -> FloatArray:
    """Return `point_count` of `candidates`, evenly spaced among themselves and `fixed_points`."""
    points = candidates[order_farthest_points(candidates, point_count)]
    for _ in range(_LLOYD_ITERATIONS):
        cells = KDTree(np.vstack([points, fixed_points])).query(candidates)[1]
        counts = np.bincount(cells, minlength=point_count)[:point_count]
        sums = [np.bincount(cells, column, point_count)[:point_count] for column in candidates.T]
        is_used = counts > 0
        points[is_used] = np.column_stack(sums)[is_used] / counts[is_used, None]
    return np.asarray(candidates[KDTree(candidates).query(points)[1]])
