"""Splitting a mesh along the zero level of a function of its vertices."""

from dataclasses import replace

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.mesh import Mesh
from morpho_core.surfaces.geometry.mesh_geometry import extract_submesh

# A new vertex is at least this fraction of its edge from either end, so that no face is degenerate.
_MIN_EDGE_FRACTION = 1e-3


def split_mesh(mesh: Mesh, heights: FloatArray) -> tuple[Mesh, Mesh]:
    """Return the parts of `mesh` where the (vertices,) `heights` are not positive, and positive.

    Faces that cross are divided, and the cut is left open.
    """
    above_mask = heights[mesh.faces] > 0
    crossing_mask = above_mask.any(axis=1) & ~above_mask.all(axis=1)
    # Each crossing face is rotated to start with the corner that is alone on its side.
    is_lone_above = above_mask[crossing_mask].sum(axis=1) == 1
    starts = (above_mask[crossing_mask] == is_lone_above[:, None]).argmax(axis=1)
    corners = np.take_along_axis(mesh.faces[crossing_mask], (starts[:, None] + [0, 1, 2]) % 3, 1)
    edges, inverse = np.unique(
        np.sort(corners[:, [[0, 1], [0, 2]]].reshape(-1, 2)), axis=0, return_inverse=True
    )
    fractions = heights[edges[:, 0]] / (heights[edges[:, 0]] - heights[edges[:, 1]])
    fractions = np.clip(fractions, _MIN_EDGE_FRACTION, 1 - _MIN_EDGE_FRACTION)[:, None]

    def append_interpolated(values: FloatArray) -> FloatArray:
        interpolated = (1 - fractions) * values[edges[:, 0]] + fractions * values[edges[:, 1]]
        return np.vstack([values, interpolated])

    corners = np.hstack([corners, len(mesh.vertices) + inverse.reshape(-1, 2)])
    faces = [corners[:, face] for face in ([0, 3, 4], [3, 1, 2], [3, 2, 4])]
    divided = replace(
        mesh,
        vertices=append_interpolated(mesh.vertices),
        faces=np.vstack([mesh.faces[~crossing_mask], *faces]),
        colors=None
        if mesh.colors is None
        else append_interpolated(mesh.colors + 0.5).astype(np.uint8),
    )
    is_above = np.concatenate(
        [above_mask[~crossing_mask, 0], is_lone_above, ~is_lone_above, ~is_lone_above]
    )
    return extract_submesh(divided, ~is_above)[0], extract_submesh(divided, is_above)[0]
