"""Distances and angles between vectors and between trajectories, from their inner products.

Each function takes a stack `grams` (permutations, k, k), and the indices of the pairs to compare.
"""

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray

_TINY = np.finfo(float).tiny


def compute_distances(grams: FloatArray, first: IntArray, second: IntArray) -> FloatArray:
    squares = grams[:, first, first] + grams[:, second, second] - 2 * grams[:, first, second]
    return np.sqrt(np.maximum(squares, 0))


def compute_length_differences(grams: FloatArray, first: IntArray, second: IntArray) -> FloatArray:
    return np.abs(np.sqrt(grams[:, first, first]) - np.sqrt(grams[:, second, second]))


def compute_angles(grams: FloatArray, first: IntArray, second: IntArray) -> FloatArray:
    """Return the angles in degrees."""
    norms = np.sqrt(grams[:, first, first] * grams[:, second, second])
    cosines = grams[:, first, second] / np.maximum(norms, _TINY)
    return np.degrees(np.arccos(np.clip(cosines, -1, 1)))


def compare_trajectories(
    grams: FloatArray, point_count: int, first: IntArray, second: IntArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return each trajectory's path length, and each pair's angle and shape distance.

    The vectors are the trajectories' points in turn, each trajectory centred on its own mean
    (Adams and Collyer 2009). A direction is the first principal axis, from first to last point.
    """
    trajectory_count = grams.shape[1] // point_count
    blocks = grams.reshape(len(grams), *(trajectory_count, point_count) * 2)
    own = np.einsum("btitj->btij", blocks)
    steps = np.arange(point_count - 1)
    step_lengths = compute_distances(own.reshape(-1, point_count, point_count), steps, steps + 1)
    path_lengths = step_lengths.sum(axis=1).reshape(len(grams), -1)

    eigenvalues, vectors = np.linalg.eigh(own)
    leading = vectors[..., -1]
    leading = leading * np.where(leading[..., -1:] < leading[..., :1], -1, 1)
    directions = np.einsum("bsitj,btj->bsit", blocks, leading)
    angles = compute_angles(np.einsum("bsi,bsit->bst", leading, directions), first, second)
    if point_count == 2:
        return path_lengths, angles, np.zeros_like(angles)

    # Each trajectory in its own principal axes, at unit size, without the null axis of centring.
    variances = np.maximum(eigenvalues[..., 1:], 0)
    fractions = variances / np.maximum(variances.sum(axis=-1, keepdims=True), _TINY)
    shapes = vectors[..., 1:] * np.sqrt(fractions)[..., None, :]
    singular_values = np.linalg.svd(shapes[:, first].mT @ shapes[:, second], compute_uv=False)
    return path_lengths, angles, np.sqrt(np.maximum(2 - 2 * singular_values.sum(axis=-1), 0))
