"""The decimal precision to which values were recorded."""

import numpy as np

from morpho_core.model.arrays import FloatArray

MAX_DECIMALS = 8


def count_decimals(values: FloatArray, fraction: float = 1.0) -> int:
    """Return the fewest decimals that represent this `fraction` of the finite `values`."""
    values = values[np.isfinite(values)]
    for decimals in range(MAX_DECIMALS):
        exact_mask = np.abs(values - values.round(decimals)) <= 1e-12 * np.abs(values)
        if exact_mask.sum() >= fraction * len(values):
            return decimals
    return MAX_DECIMALS
