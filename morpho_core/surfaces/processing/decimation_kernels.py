"""Numba kernels for decimation.

A quadric is the upper triangle, row by row, of a symmetric 4×4 matrix Q. The cost of a point p
is (p, 1)ᵀ Q (p, 1).
"""

import numpy as np
from numba import njit

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray

# The cosine of the maximum rotation of a face normal in one collapse.
_MIN_NORMAL_COSINE = 0.3


@njit(cache=True, nogil=True, error_model="numpy")
def compute_collapse_targets(quadrics: FloatArray, starts: IntArray, ends: IntArray) -> FloatArray:
    """Return the (edges, 4) optimal position and cost of each edge collapse."""
    targets = np.empty((len(starts), 4))
    for edge in range(len(starts)):
        p, q = quadrics[starts[edge]], quadrics[ends[edge]]
        xx, xy, xz, xw, yy = p[0] + q[0], p[1] + q[1], p[2] + q[2], p[3] + q[3], p[4] + q[4]
        yz, yw, zz, zw, ww = p[5] + q[5], p[6] + q[6], p[7] + q[7], p[8] + q[8], p[9] + q[9]
        a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
        d, e, f = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
        scale = -1 / (xx * a + xy * b + xz * c)
        targets[edge, 0] = x = scale * (a * xw + b * yw + c * zw)
        targets[edge, 1] = y = scale * (b * xw + d * yw + e * zw)
        targets[edge, 2] = z = scale * (c * xw + e * yw + f * zw)
        # The full quadratic form: the shorter expression at the minimum cancels on a fine mesh.
        cross_terms = xy * x * y + xz * x * z + yz * y * z + xw * x + yw * y + zw * z
        targets[edge, 3] = xx * x * x + yy * y * y + zz * z * z + 2 * cross_terms + ww
    return targets


@njit(cache=True, nogil=True)
def _is_face_flipped(vertices: FloatArray, moved: int, b: int, c: int, target: FloatArray) -> bool:
    """Return whether moving vertex `moved` to `target` flips or degenerates face (moved, b, c)."""
    side_side = old_old = new_new = old_new = side_old = side_new = 0.0
    for axis in range(3):
        side = vertices[c, axis] - vertices[b, axis]
        old, new = vertices[moved, axis] - vertices[b, axis], target[axis] - vertices[b, axis]
        side_side, old_new = side_side + side * side, old_new + old * new
        old_old, new_new = old_old + old * old, new_new + new * new
        side_old, side_new = side_old + side * old, side_new + side * new
    normal_product = side_side * old_new - side_old * side_new
    old_squared_area, new_squared_area = (
        side_side * old_old - side_old**2,
        side_side * new_new - side_new**2,
    )
    return not (
        normal_product > 0
        and normal_product**2 >= _MIN_NORMAL_COSINE**2 * old_squared_area * new_squared_area
        and new_squared_area > 1e-6 * old_squared_area
    )


@njit(cache=True, nogil=True)
def collapse_edges(
    vertices: FloatArray,
    faces: IntArray,
    quadrics: FloatArray,
    boundary_mask: BoolArray,
    fans: tuple[IntArray, IntArray],
    edges: tuple[IntArray, IntArray, FloatArray],
    order: IntArray,
    max_collapses: int,
    max_attempts: int,
) -> None:
    """Collapse edges in place in `order`, each vertex at most once, leaving degenerate faces.

    Vertex v's faces are `fans[1][fans[0][v]:fans[0][v + 1]]`. `edges` holds the start indices, end
    indices and collapse targets. An invalid collapse does not count toward `max_attempts`.
    """
    offsets, incident_faces = fans
    starts, ends, collapse_targets = edges
    locked_mask, last_seen_edge = np.zeros(len(vertices), np.bool_), np.full(len(vertices), -1)
    for edge in order:
        if max_collapses == 0 or max_attempts == 0:
            break
        a, b = starts[edge], ends[edge]
        if locked_mask[a] or locked_mask[b]:
            max_attempts -= 1
            continue
        edge_face_count, shared_neighbor_count, flips_face = 0, 0, False
        for end, other in ((a, b), (b, a)):
            for slot in range(offsets[end], offsets[end + 1]):
                u, v, w = (
                    faces[incident_faces[slot], 0],
                    faces[incident_faces[slot], 1],
                    faces[incident_faces[slot], 2],
                )
                # Reduce the face to v and w, the two corners other than `end`.
                if u != end:
                    v, w = (u, w) if v == end else (u, v)
                if v == w:
                    continue
                if v == other or w == other:
                    if end == a:
                        edge_face_count += 1
                else:
                    flips_face = flips_face or _is_face_flipped(
                        vertices, end, v, w, collapse_targets[edge]
                    )
                for neighbor in (v, w):
                    if end == b and last_seen_edge[neighbor] == edge:
                        shared_neighbor_count += 1
                    last_seen_edge[neighbor] = edge if end == a else -1
        # The link condition: the only shared neighbors must be the corners opposite the edge.
        pinches_boundary = edge_face_count == 2 and boundary_mask[a] and boundary_mask[b]
        if flips_face or shared_neighbor_count != edge_face_count or pinches_boundary:
            continue
        for slot in range(offsets[b], offsets[b + 1]):
            for corner in range(3):
                if faces[incident_faces[slot], corner] == b:
                    faces[incident_faces[slot], corner] = a
        for axis in range(3):
            vertices[a, axis] = collapse_targets[edge, axis]
        for entry in range(10):
            quadrics[a, entry] += quadrics[b, entry]
        boundary_mask[a] |= boundary_mask[b]
        locked_mask[a] = locked_mask[b] = True
        max_collapses, max_attempts = max_collapses - 1, max_attempts - 1
