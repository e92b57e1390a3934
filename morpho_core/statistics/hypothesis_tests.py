"""Confidence intervals of means, and tests of the difference between two samples."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtr, stdtrit

from morpho_core.model.arrays import FloatArray

SIGNIFICANCE_LEVEL = 0.05
SOKAL_AND_ROHLF = "Sokal RR, Rohlf FJ (1995). Biometry, 2nd ed. New York: Freeman."

# Paired values that differ by less than this fraction are equal up to floating-point error.
_RELATIVE_TOLERANCE = 1e-9


def compute_margin_of_error(
    values: FloatArray, significance_level: float = SIGNIFICANCE_LEVEL
) -> FloatArray:
    """Return the half-width of the t interval of the mean along the last axis of `values`.

    It is NaN for fewer than two values.
    """
    value_count = values.shape[-1]
    if value_count < 2:
        return np.full(values.shape[:-1], np.nan)
    critical_value = stdtrit(value_count - 1, 1 - significance_level / 2)
    half_width: FloatArray = critical_value * values.std(axis=-1, ddof=1) / np.sqrt(value_count)
    return half_width


def compute_welch_p_value(first: FloatArray, second: FloatArray) -> float:
    """Return the two-sided P value of Welch's t-test, or NaN where the test is undefined."""
    if min(len(first), len(second)) < 2 or not first.var() + second.var() > 0:
        return np.nan
    counts = np.array([len(first), len(second)])
    variances = np.array([first.var(ddof=1), second.var(ddof=1)]) / counts
    degrees_of_freedom = variances.sum() ** 2 / np.sum(variances**2 / (counts - 1))
    statistic = abs(first.mean() - second.mean()) / np.sqrt(variances.sum())
    return float(2 * stdtr(degrees_of_freedom, -statistic))


class PairedDifference(NamedTuple):
    """The mean of `first - second`, its paired 95% interval, and the unpaired Welch P value."""

    mean: float
    low: float
    high: float
    welch_p_value: float

    @classmethod
    def from_samples(cls, first: FloatArray, second: FloatArray) -> Self:
        differences = first - second
        differences[np.abs(differences) < _RELATIVE_TOLERANCE * np.abs(first)] = 0
        mean = float(differences.mean())
        half_width = float(compute_margin_of_error(differences))
        return cls(mean, mean - half_width, mean + half_width, compute_welch_p_value(first, second))

    def select_lower(self, first_name: str, second_name: str) -> str:
        """Return the name of the significantly lower sample, or "neither"."""
        if self.high < 0:
            return first_name
        return second_name if self.low > 0 else "neither"
