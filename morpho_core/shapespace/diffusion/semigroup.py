"""The diffusion operator of a distance matrix, and the selection of its time."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.progress import Progress

_TIME_COUNT = 36
_MAX_DENSE_SIZE = 200
# The least prominence of a local minimum, as a fraction of the greatest error.
_MIN_PROMINENCE = 0.1


def build_diffusion_operator(distances: FloatArray, time: float) -> tuple[FloatArray, FloatArray]:
    """Return the symmetrically normalised kernel exp(−d²/4t), and the roots of its degrees."""
    kernel = distances**2 / (-4 * time)
    np.exp(kernel, out=kernel)
    sqrt_degrees = np.sqrt(kernel.sum(axis=1))
    kernel /= sqrt_degrees
    kernel /= sqrt_degrees[:, None]
    return kernel, sqrt_degrees


def compute_neighbour_time(distances: FloatArray, individual_indices: IntArray) -> float:
    """Return the time whose kernel width is the mean distance to the nearest other individual."""
    is_duplicate = distances <= 1e-4 * distances.mean()
    is_duplicate |= individual_indices[:, None] == individual_indices
    return float(np.where(is_duplicate, distances.max(), distances).min(axis=1).mean() ** 2 / 4)


def compute_semigroup_error(distances: FloatArray, time: float) -> float:
    """Return the operator norm of K(t)² − K(2t), for t = `time`."""
    single, double = (build_diffusion_operator(distances, step)[0] for step in (time, 2 * time))
    if len(single) <= _MAX_DENSE_SIZE:
        return float(np.abs(np.linalg.eigvalsh(single @ single - double)).max())
    difference = LinearOperator(
        single.shape,
        lambda vector: single @ (single @ vector) - double @ vector,
        dtype=single.dtype,
    )
    initial_vector = np.random.default_rng(0).normal(size=len(single))
    eigenvalues = eigsh(difference, 1, v0=initial_vector, tol=1e-3, return_eigenvectors=False)
    return float(abs(eigenvalues[0]))


def compute_semigroup_curve(
    distances: FloatArray, neighbour_time: float, progress: Progress
) -> FloatArray:
    """Return (2, n): times from no diffusion to complete mixing, and their semigroup errors."""
    times = np.geomspace(neighbour_time / 16, distances.max() ** 2, _TIME_COUNT)
    errors = [
        compute_semigroup_error(distances, time)
        for time in progress.track_items(times, "Choosing a time")
    ]
    return np.array([times, errors])


def find_deepest_minimum(errors: FloatArray) -> int | None:
    """Return the index of the lowest local minimum, however shallow, after diffusion has begun.

    >>> find_deepest_minimum(np.array([0.01, 0, 0.5, 0.4, 0.45, 0.07, 0.08, 0]))
    5
    """
    start = int((errors >= errors.max() / 2).argmax())
    indices = [
        index
        for index in range(start + 1, len(errors) - 1)
        if errors[index - 1] > errors[index] < errors[index + 1]
    ]
    return min(indices, key=lambda index: errors[index], default=None)


def find_interior_minimum(errors: FloatArray) -> int | None:
    """Return the index of the first prominent local minimum. The error is trivially 0 at both ends.

    >>> find_interior_minimum(np.array([0, 0.3, 0.1, 0.2, 0]))
    2
    >>> print(find_interior_minimum(np.array([0, 0.3, 0.2, 0])))
    None
    """
    for index in range(1, len(errors) - 1):
        is_minimum = errors[index] <= min(errors[index - 1], errors[index + 1])
        prominence = min(errors[:index].max(), errors[index + 1 :].max()) - errors[index]
        if is_minimum and prominence > _MIN_PROMINENCE * errors.max():
            return index
    return None
