"""The linear assignment problem."""

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray


def solve_assignment(costs: FloatArray) -> IntArray:
    """Return the column of each row of the square `costs` that minimises the total."""
    columns: IntArray = costs.argmin(axis=1)
    if np.bincount(columns).max() > 1:
        # The import takes 0.1 s, and the row minima are often an assignment already.
        from scipy.optimize import linear_sum_assignment

        columns = linear_sum_assignment(costs)[1]
    return columns
