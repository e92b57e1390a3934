"""Farthest-point sampling in Euclidean space."""

from collections.abc import Callable
from functools import cache

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray

# Squared distances are compared as integers, so that rounding, and therefore the pose, cannot
# decide a tie. Both constants are in units of the squared length scale.
_QUANTIZATION_STEPS = 1e7
_MAX_SQUARED_DISTANCE = 200.0


def sample_farthest_points(points: FloatArray, max_count: int) -> IntArray:
    """Return the sorted indices of at most `max_count` evenly spread rows of `points`."""
    if len(points) <= max_count:
        return np.arange(len(points))
    return np.sort(order_farthest_points(points, max_count))


def order_farthest_points(
    points: FloatArray, count: int, first_index: int = 0, length_scale: float | None = None
) -> IntArray:
    """Return `count` indices of `points` (n, 2 or 3), each the farthest from those before it.

    Indices repeat once every distinct point is taken. `length_scale`, by default the RMS radius,
    sets the precision with which distances are compared.
    """
    length_scale = length_scale or float(np.sqrt(points.var(axis=0).sum())) or 1.0
    columns = np.zeros((3, len(points)))
    columns[: points.shape[1]] = points.T / length_scale
    return _compile_kernel()(columns, count, first_index)


def _select_points(columns: FloatArray, count: int, first_index: int) -> IntArray:
    x, y, z = columns[0], columns[1], columns[2]
    indices = np.empty(count, np.int64)
    distances = np.full(len(x), 2**31 - 1, np.int32)
    index = first_index
    for step in range(count):
        indices[step] = index
        last_x, last_y, last_z = x[index], y[index], z[index]
        max_distance = np.int32(0)
        for i in range(len(x)):
            squared = (x[i] - last_x) ** 2 + (y[i] - last_y) ** 2 + (z[i] - last_z) ** 2
            quantized = np.int32(min(squared, _MAX_SQUARED_DISTANCE) * _QUANTIZATION_STEPS)
            distances[i] = min(distances[i], quantized)
            max_distance = max(max_distance, distances[i])
        index = 0
        while distances[index] != max_distance:
            index += 1
    return indices


@cache
def _compile_kernel() -> Callable[[FloatArray, int, int], IntArray]:
    """Import numba on first use: most reconstructions never sample, and the import is slow."""
    from numba import njit

    return njit(cache=True, nogil=True, fastmath=True)(_select_points)
