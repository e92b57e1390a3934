"""Cutting a mesh exactly along a plane."""

from dataclasses import replace

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.mesh import Mesh

from .mesh_geometry import encode_edges, extract_submesh

# A cut is kept this far, as a fraction of an edge, from a vertex, so that no face is degenerate.
_MIN_EDGE_FRACTION = 0.01


def clip_mesh(mesh: Mesh, heights: FloatArray) -> Mesh:
    """Return the part of `mesh` on which the vertices' `heights` are positive.

    >>> triangle = Mesh(vertices=np.eye(3), faces=np.array([[0, 1, 2]]))
    >>> clip_mesh(triangle, np.array([1.0, -1, -1])).vertices.tolist()
    [[1.0, 0.0, 0.0], [0.5, 0.5, 0.0], [0.5, 0.0, 0.5]]
    """
    is_above = heights[mesh.faces] > 0
    counts = is_above.sum(axis=1)
    is_cut = (counts == 1) | (counts == 2)
    is_tip = counts[is_cut] == 1
    # Each cut face starts at the corner that is alone on its side.
    first_corners = (is_above[is_cut] == is_tip[:, None]).argmax(axis=1)
    corners = np.take_along_axis(mesh.faces[is_cut], (first_corners[:, None] + range(3)) % 3, 1)
    apex, second, third = corners.T
    keys, inverse = np.unique(
        encode_edges(np.tile(apex, 2), np.concatenate([second, third])), return_inverse=True
    )
    starts, ends = keys >> 32, keys & 0xFFFFFFFF
    fractions = heights[starts] / (heights[starts] - heights[ends])
    fractions = np.clip(fractions, _MIN_EDGE_FRACTION, 1 - _MIN_EDGE_FRACTION)[:, None]
    left, right = (len(mesh.vertices) + inverse).reshape(2, -1)

    def append_cuts(values: FloatArray) -> FloatArray:
        return np.vstack([values, (1 - fractions) * values[starts] + fractions * values[ends]])

    faces = np.vstack(
        [
            mesh.faces[counts == 3],
            np.column_stack([apex, left, right])[is_tip],
            np.column_stack([left, second, third])[~is_tip],
            np.column_stack([left, third, right])[~is_tip],
        ]
    )
    colors = None if mesh.colors is None else append_cuts(mesh.colors * 1.0).round().astype(int)
    clipped = replace(mesh, vertices=append_cuts(mesh.vertices), faces=faces, colors=colors)
    return extract_submesh(clipped, np.ones(len(faces), bool))[0]
