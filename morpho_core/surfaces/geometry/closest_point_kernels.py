"""Numba kernels for closest-point queries on a bounding-volume hierarchy of triangles."""

import numpy as np
from numba import njit

from morpho_core.model.arrays import FloatArray, IntArray

Vector = tuple[float, float, float]


@njit(cache=True, nogil=True)
def _compute_dot_product(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@njit(cache=True, nogil=True)
def _find_closest_on_triangle(u: Vector, v: Vector, p: Vector) -> Vector:
    """Return the squared distance from `p` to triangle (0, u, v), and s, t of s·u + t·v."""
    uu, uv, vv = _compute_dot_product(u, u), _compute_dot_product(u, v), _compute_dot_product(v, v)
    up, vp = _compute_dot_product(u, p), _compute_dot_product(v, p)
    s, t, determinant = vv * up - uv * vp, uu * vp - uv * up, uu * vv - uv * uv
    if s >= 0 and t >= 0 and s + t <= determinant and determinant > 1e-14 * uu * vv:
        s, t = s / determinant, t / determinant
    else:
        # The best point on each side, compared by |s·u + t·v − p|² − |p|².
        on_u = min(max(up / uu, 0.0), 1.0) if uu > 0 else 0.0
        on_v = min(max(vp / vv, 0.0), 1.0) if vv > 0 else 0.0
        ww, wp = uu - 2 * uv + vv, vp - up - uv + uu
        on_w = min(max(wp / ww, 0.0), 1.0) if ww > 0 else 0.0
        cost_u, cost_v = on_u * (on_u * uu - 2 * up), on_v * (on_v * vv - 2 * vp)
        if on_w * (on_w * ww - 2 * wp) + uu - 2 * up < min(cost_u, cost_v):
            s, t = 1 - on_w, on_w
        else:
            s, t = (on_u, 0.0) if cost_u < cost_v else (0.0, on_v)
    offset = (s * u[0] + t * v[0] - p[0], s * u[1] + t * v[1] - p[1], s * u[2] + t * v[2] - p[2])
    return _compute_dot_product(offset, offset), s, t


@njit(cache=True, nogil=True)
def search_box_tree(
    boxes: FloatArray,
    leaves: FloatArray,
    points: FloatArray,
    triangle_indices: IntArray,
    barycentric: FloatArray,
) -> None:
    """Fill `triangle_indices` and `barycentric` with the closest point to each of `points`.

    Node n has the children 2n and 2n + 1, and `boxes[n]` is its lowest and highest corner. A row
    of `leaves[leaf]` is a triangle's first corner, then the two sides that leave it.
    """
    leaf_count, leaf_size = leaves.shape[0], leaves.shape[1]
    nodes, bounds = np.empty(64, np.int64), np.empty(64, np.float64)
    for query in range(len(points)):
        x, y, z = points[query, 0], points[query, 1], points[query, 2]
        min_squared, best_s, best_t = np.inf, 0.0, 0.0
        nodes[0], bounds[0], depth = 1, 0.0, 1
        while depth:
            depth -= 1
            node = nodes[depth]
            if bounds[depth] >= min_squared:
                continue
            if node >= leaf_count:
                for slot in range(leaf_size):
                    row = leaves[node - leaf_count, slot]
                    squared, s, t = _find_closest_on_triangle(
                        (row[3], row[4], row[5]),
                        (row[6], row[7], row[8]),
                        (x - row[0], y - row[1], z - row[2]),
                    )
                    if squared < min_squared:
                        min_squared, best_s, best_t = squared, s, t
                        triangle_indices[query] = (node - leaf_count) * leaf_size + slot
                continue
            for child in range(2 * node, 2 * node + 2):
                squared = 0.0
                for axis in range(3):
                    coordinate = points[query, axis]
                    excess = max(
                        boxes[child, axis] - coordinate, coordinate - boxes[child, axis + 3]
                    )
                    if excess > 0:
                        squared += excess * excess
                nodes[depth], bounds[depth] = child, squared
                depth += 1
            if bounds[depth - 1] > bounds[depth - 2]:
                nodes[depth - 1], nodes[depth - 2] = nodes[depth - 2], nodes[depth - 1]
                bounds[depth - 1], bounds[depth - 2] = bounds[depth - 2], bounds[depth - 1]
        barycentric[query, 0] = 1 - best_s - best_t
        barycentric[query, 1], barycentric[query, 2] = best_s, best_t
