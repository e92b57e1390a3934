"""Pairwise comparisons of least-squares means, and of slopes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Annotated

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import format_count
from morpho_core.model.progress import Progress
from morpho_core.model.table import Table
from morpho_core.model.versioning import stored_as
from morpho_core.morphometrics.common.sensitivity import Statistic
from morpho_core.statistics.permutation import adjust_p_values, summarize_permutations
from morpho_core.statistics.vector_comparisons import (
    compute_angles,
    compute_distances,
    compute_length_differences,
)

from .anova import ESTIMABILITY_TOLERANCE, Stratum
from .terms import Term, format_term

MAX_COMPARED_LEVELS = 30
_STATISTIC_TITLES = {
    "mean_distance": "Distance between means",
    "slope_distance": "Distance between slopes",
    "slope_angle_degrees": "Angle between slopes (°)",
    "slope_length_difference": "Difference in slope length",
    "variance_difference": "Difference in variance",
    "path_length_difference": "Difference in path length",
    "angle_degrees": "Angle between directions (°)",
    "shape_distance": "Distance between path shapes",
}


@dataclass(frozen=True)
class PairwiseComparison:
    """A permutation test of the difference between two levels of a factor.

    Parameters
    ----------
    term : str
        The factor, or its interaction with a covariate.
    statistic : str
        Such as "mean_distance", "slope_distance" or "slope_angle_degrees".
    first, second : str
        The two levels.
    value, z_score, p_value : float
        The statistic, its effect size and its P value.
    adjusted_p_value : float
        Adjusted by Holm's method for all pairs of this term and statistic.
    """

    term: Annotated[str, stored_as("term")]
    statistic: Annotated[str, stored_as("statistic")]
    first: Annotated[str, stored_as("first")]
    second: Annotated[str, stored_as("second")]
    value: Annotated[float, stored_as("value")]
    z_score: Annotated[float, stored_as("z_score")]
    p_value: Annotated[float, stored_as("p_value")]
    adjusted_p_value: Annotated[float, stored_as("adjusted_p_value")]

    def to_statistic(self) -> Statistic:
        name = f"{self.first}–{self.second} {self.statistic.removesuffix('_degrees')}"
        name = f"{name.replace('_', ' ')} ({format_term(self.term)})"
        return Statistic(name, self.value, self.adjusted_p_value)

    @property
    def title(self) -> str:
        return _STATISTIC_TITLES[self.statistic]


def tabulate_comparisons(comparisons: Sequence[PairwiseComparison]) -> Table:
    columns = ["Term", "Statistic", "First", "Second", "Value", "Z", "P", "P (Holm)"]
    rows = [
        (c.term, c.title, c.first, c.second, c.value, c.z_score, c.p_value, c.adjusted_p_value)
        for c in comparisons
    ]
    return Table("Pairwise comparisons", columns, rows)


def list_pairs(level_count: int) -> tuple[IntArray, IntArray]:
    first, second = np.array(list(combinations(range(level_count), 2))).T
    return first, second


def summarize_comparisons(
    term: str,
    levels: Sequence[str],
    pairs: tuple[IntArray, IntArray],
    distributions: Mapping[str, FloatArray],
) -> list[PairwiseComparison]:
    """Test the (permutations, pairs) distribution of each statistic."""
    comparisons = []
    for statistic, distribution in distributions.items():
        tests = summarize_permutations(distribution)
        adjusted = adjust_p_values([test.p_value for test in tests])
        comparisons += [
            PairwiseComparison(
                term, statistic, levels[a], levels[b], test.value, test.z_score, test.p_value, holm
            )
            for a, b, test, holm in zip(*pairs, tests, adjusted, strict=True)
        ]
    return comparisons


def _iterate_compared_terms(stratum: Stratum) -> Iterator[tuple[Term, str, str]]:
    """Yield each term of one factor and at most one covariate, with the names of both."""
    for term in stratum.terms:
        factors = [name for name in term.variables if name in stratum.design.factors]
        covariates = [name for name in term.variables if name not in factors]
        if len(factors) == 1 and len(covariates) <= (stratum.blocks is None):
            yield term, factors[0], "".join(covariates)


def compare_levels(
    stratum: Stratum, permutations: IntArray, unbiased: bool, progress: Progress
) -> tuple[list[PairwiseComparison], list[str]]:
    """Compare the means of each factor's levels, and their slopes where the model lets them differ.

    The null model has none of the terms that contain the compared one. Returns warnings too.
    """
    comparisons, warnings = [], []
    for term, name, covariate in _iterate_compared_terms(stratum):
        levels = stratum.design.factors[name].levels
        if len(levels) > MAX_COMPARED_LEVELS:
            warnings.append(
                f"“{name}” has more than {MAX_COMPARED_LEVELS} levels, too many to compare."
            )
            continue
        rows = np.array(
            [_build_estimate_row(stratum, name, code, covariate) for code in range(len(levels))]
        )
        first, second = list_pairs(len(levels))
        parts = stratum.compute_inestimable_parts(rows)
        errors = parts[first] - parts[second]
        if covariate:
            errors = np.abs(parts[first]) + np.abs(parts[second])
        is_estimable = np.abs(errors).max(axis=1) < ESTIMABILITY_TOLERANCE
        if not is_estimable.all():
            warnings.append(
                f"Not compared, {format_count(int((~is_estimable).sum()), 'pair')} of "
                f"“{term.name}”: the model needs specimens that the sample lacks. Try it without "
                "interactions."
            )
        if not is_estimable.any():
            continue
        null_terms = [other for other in stratum.terms if not other.contains(term)]
        rows = rows if covariate else rows - rows.mean(axis=0)
        grams = stratum.permute_estimates(
            rows, null_terms, permutations, progress, unbiased=unbiased
        )
        pairs = first[is_estimable], second[is_estimable]
        distributions = {
            "slope_distance" if covariate else "mean_distance": compute_distances(grams, *pairs)
        }
        if covariate and stratum.values.shape[1] > 1:
            distributions["slope_angle_degrees"] = compute_angles(grams, *pairs)
            distributions["slope_length_difference"] = compute_length_differences(grams, *pairs)
        comparisons += summarize_comparisons(term.name, levels, pairs, distributions)
    return comparisons, warnings


def _build_estimate_row(stratum: Stratum, factor: str, code: int, covariate: str) -> FloatArray:
    """Return the prediction row of a level's mean or, given a `covariate`, of its slope."""
    if not covariate:
        return stratum.build_prediction_row({factor: code}, {})
    at_zero, at_one = (
        stratum.build_prediction_row({factor: code}, {covariate: value}) for value in (0, 1)
    )
    return at_one - at_zero
