"""Categorical columns that explain size within a group, and so would pass for sex."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from morpho_core.model.arrays import FloatArray, IntArray

_FAMILY_LEVEL = 0.01
_MIN_EXPLAINED_FRACTION = 0.15
_MIN_GROUP_SIZE = 6


@dataclass(frozen=True)
class Confounder:
    """The column `title` explains this fraction (ω²) of the variance of log size in `group`."""

    title: str
    group: str
    explained_fraction: float


def find_confounders(
    residuals: FloatArray, groups: Mapping[str, IntArray], columns: Mapping[str, Sequence[str]]
) -> list[Confounder]:
    """List the significant columns by one-way ANOVA in each group, the strongest first.

    `residuals` has each individual's mean deviation in log size from its group, and `columns` its
    labels. The level is Bonferroni-corrected for all groups and columns.
    """
    tests = []
    for title, labels in columns.items():
        codes = np.unique(labels, return_inverse=True)[1]
        for group, indices in groups.items():
            indices = indices[~np.isnan(residuals[indices])]
            if test := _run_anova(residuals[indices], codes[indices]):
                tests.append((Confounder(title, group, test[0]), test[1]))
    confounders = [
        confounder
        for confounder, p_value in tests
        if p_value < _FAMILY_LEVEL / len(tests)
        and confounder.explained_fraction >= _MIN_EXPLAINED_FRACTION
    ]
    return sorted(confounders, key=lambda confounder: -confounder.explained_fraction)


def _run_anova(values: FloatArray, codes: IntArray) -> tuple[float, float] | None:
    """Return ω² and the p-value, or None unless there are classes of two values on average."""
    _, codes, counts = np.unique(codes, return_inverse=True, return_counts=True)
    if len(values) < _MIN_GROUP_SIZE or not 2 <= len(counts) <= len(values) / 2:
        return None
    means = np.bincount(codes, values) / counts
    between_df, within_df = len(counts) - 1, len(values) - len(counts)
    total_squares = np.sum((values - values.mean()) ** 2)
    between_squares = counts @ (means - values.mean()) ** 2
    within_variance = max(float(total_squares - between_squares) / within_df, 1e-12)
    omega_squared = (between_squares - between_df * within_variance) / (
        total_squares + within_variance
    )
    f_statistic = between_squares / between_df / within_variance
    return float(omega_squared), float(fdtrc(between_df, within_df, f_statistic))
