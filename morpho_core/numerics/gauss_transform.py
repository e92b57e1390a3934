"""Gaussian-weighted moments of a point cloud about each of its points, in linear time.

A Gaussian is the convolution of two narrower ones:

    exp(−|x − p|²/h²) ∝ ∫ exp(−2|x − g|²/h²) · exp(−2|g − p|²/h²) dg

On a grid of spacing h/3, a plain sum gives that integral to about 1e-9. The points are scattered
onto the grid once, and each then gathers from it. Both steps are separable by axis.
"""

from collections.abc import Iterator

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import SILENT, Progress

_STEPS_PER_BANDWIDTH = 3
# In grid steps. Beyond this radius the narrower Gaussian is below 2e-8.
_SUPPORT_RADIUS = 9
_BLOCK_SIZE = 6
_WINDOW_SIZE = _BLOCK_SIZE + 2 * _SUPPORT_RADIUS
_POINT_BATCH_SIZE = 128
_MAX_CELLS = 50_000_000


def compute_local_moments(
    points: FloatArray, bandwidth: float, progress: Progress = SILENT
) -> tuple[FloatArray, FloatArray]:
    """Return the (n, 3) means of d and the (n, 3, 3) means of d dᵀ at each of the n `points`.

    The offsets d to all points are weighted by exp(−|d|²/`bandwidth`²).
    """
    spacing = bandwidth / _STEPS_PER_BANDWIDTH
    grid_positions = (points - points.min(axis=0)) / spacing
    shape = (grid_positions.max(axis=0) // _BLOCK_SIZE * _BLOCK_SIZE).astype(int) + _WINDOW_SIZE
    if shape.prod(dtype=float) > _MAX_CELLS:
        raise MorphoError(
            f"The bandwidth {bandwidth:g} is too narrow for a shape that spans "
            f"{np.ptp(points, axis=0).max():.3g}. Choose a wider one."
        )
    grid = np.zeros(shape)
    batches = list(_iterate_batches(grid_positions))
    for rows, window in progress.create_subrange(0, 0.3).track_items(batches):
        x, y, z = _compute_axis_factors(grid_positions[rows], window)[0]
        xy_weights = (x[:, :, None] * y[:, None, :]).reshape(len(rows), -1)
        grid[window] += (xy_weights.T @ z).reshape((_WINDOW_SIZE,) * 3)

    # sums[n, i, j, k] weighs the grid by the offsets x^i · y^j · z^k.
    sums = np.empty((len(points), 3, 3, 3))
    for rows, window in progress.create_subrange(0.3, 1).track_items(batches):
        x, y, z = _compute_axis_factors(grid_positions[rows], window).transpose(1, 2, 0, 3)
        partial = x.reshape(-1, _WINDOW_SIZE) @ grid[window].reshape(_WINDOW_SIZE, -1)
        partial = partial.reshape(len(rows), -1, _WINDOW_SIZE) @ z.transpose(0, 2, 1)
        sums[rows] = y[:, None] @ partial.reshape(len(rows), 3, _WINDOW_SIZE, 3)

    powers = np.eye(3, dtype=int)
    sums /= sums[:, :1, :1, :1].copy()
    first_moments, second_moments = (
        sums[:, *powers],
        sums[:, *(powers[:, :, None] + powers[:, None, :])],
    )
    # The grid's weights are centred halfway to each neighbour, with a variance of h²/8.
    return 2 * spacing * first_moments, 4 * spacing**2 * second_moments - bandwidth**2 / 2 * np.eye(
        3
    )


def _iterate_batches(grid_positions: FloatArray) -> Iterator[tuple[IntArray, tuple[slice, ...]]]:
    """Yield the indices of points in one grid block, with the grid window of their support."""
    blocks = (grid_positions // _BLOCK_SIZE).astype(int)
    keys = np.ravel_multi_index(tuple(blocks.T), tuple(blocks.max(axis=0) + 1))
    order = np.argsort(keys)
    for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        window = tuple(
            slice(start, start + _WINDOW_SIZE) for start in blocks[rows[0]] * _BLOCK_SIZE
        )
        for start in range(0, len(rows), _POINT_BATCH_SIZE):
            yield rows[start : start + _POINT_BATCH_SIZE], window


def _compute_axis_factors(grid_positions: FloatArray, window: tuple[slice, ...]) -> FloatArray:
    """Return the narrower Gaussian times powers of the offset: (3 powers, 3 axes, n, cells)."""
    first_cell = np.array([axis_range.start for axis_range in window]) - _SUPPORT_RADIUS + 0.5
    offsets = (first_cell - grid_positions).T[:, :, None] + np.arange(_WINDOW_SIZE)
    weights = np.exp(-2 / _STEPS_PER_BANDWIDTH**2 * offsets**2)
    return np.stack([weights, weights * offsets, weights * offsets**2])
