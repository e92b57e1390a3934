"""Greedy selection by posterior variance, which is the pivoted Cholesky factorisation."""

from collections.abc import Callable

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.progress import Progress


def select_pivots(
    variances: FloatArray,
    compute_column: Callable[[int], FloatArray],
    pivot_count: int,
    progress: Progress,
) -> tuple[IntArray, FloatArray]:
    """Return the pivots of a covariance matrix, given its diagonal and a function for its columns.

    Also returns the fraction of the total variance that remains after each.
    """
    factors, total_variance = np.zeros((pivot_count, len(variances))), variances.sum()
    pivots, remaining_fractions = [], []
    for step in progress.track_items(range(pivot_count), "Choosing landmarks"):
        pivot = int(variances.argmax())
        pivots.append(pivot)
        column = compute_column(pivot) - factors[:step, pivot] @ factors[:step]
        factors[step] = column / np.sqrt(max(variances[pivot], 1e-15 * total_variance))
        variances = variances - factors[step] ** 2
        remaining_fractions.append(np.maximum(variances, 0).sum() / total_variance)
        variances[pivots] = -np.inf
    return np.array(pivots), np.array(remaining_fractions)
