"""Morphological disparity: each group's Procrustes variance, and tests of their differences."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, ClassVar, Literal

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.sample import Sample
from morpho_core.model.settings import declare_setting
from morpho_core.model.table import SelectionKey, Table
from morpho_core.model.versioning import stored_as
from morpho_core.morphometrics.common.columns import Factor, find_group_column, read_factor
from morpho_core.morphometrics.common.response import Response
from morpho_core.morphometrics.common.result import StatisticalResult
from morpho_core.morphometrics.common.runner import run_analysis
from morpho_core.morphometrics.common.sensitivity import Statistic
from morpho_core.morphometrics.common.settings import StatisticsSettings
from morpho_core.statistics.hypothesis_tests import SIGNIFICANCE_LEVEL
from morpho_core.statistics.permutation import draw_permutations, format_p_value, project_permuted
from morpho_core.statistics.residual_randomization import compute_residuals

from .citations import FOOTE_1993
from .fitting import ModelFit, describe_averaging
from .pairwise import (
    MAX_COMPARED_LEVELS,
    PairwiseComparison,
    list_pairs,
    summarize_comparisons,
    tabulate_comparisons,
)
from .terms import combine_variables, create_covariate, create_factor

_MAX_LEVERAGE = 1 - 1e-9


class DisparitySettings(StatisticsSettings):
    group_column: str = declare_setting(
        "groups",
        "",
        "Groups",
        "The column of groups whose variances are compared.",
        source="column",
        unset="The sample's groups",
    )
    center: Literal["group", "overall"] = declare_setting(
        "center",
        "group",
        "Measured from",
        "From the overall mean, a group's distance from the others counts as disparity too.",
        labels={"group": "Each group's mean", "overall": "The overall mean"},
    )
    remove_allometry: bool = declare_setting(
        "remove_allometry", False, "Remove allometry", "Use the residuals from log centroid size."
    )
    unbiased: bool = declare_setting(
        "unbiased",
        True,
        "Correct for group size",
        "Without this, as in geomorph, a small group's variance is too low.",
        advanced=True,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Disparity(StatisticalResult):
    """The result of `compute_disparity`.

    Attributes
    ----------
    variances : dict of str to float
        Each group's mean squared residual norm: for shape, its Procrustes variance.
    comparisons : tuple of PairwiseComparison
        The absolute difference between each two variances.
    names, groups : tuple of str
        For each individual.
    squared_distances : ndarray of shape (individuals,)
        The squared residual norms.
    """

    kind: ClassVar[str] = "disparity"

    settings: Annotated[DisparitySettings, stored_as("settings")]
    variances: Annotated[dict[str, float], stored_as("variances")]
    comparisons: Annotated[tuple[PairwiseComparison, ...], stored_as("comparisons")]
    names: Annotated[tuple[str, ...], stored_as("names")]
    groups: Annotated[tuple[str, ...], stored_as("groups")]
    squared_distances: Annotated[FloatArray, stored_as("squared_distances")]
    averaging_description: Annotated[str, stored_as("averaging_description")]

    def headline(self) -> str:
        best = min(self.comparisons, key=lambda pair: (pair.adjusted_p_value, -pair.z_score))
        adjusted = "adjusted " if len(self.comparisons) > 1 else ""
        p_value = adjusted + format_p_value(best.adjusted_p_value)
        if best.adjusted_p_value > SIGNIFICANCE_LEVEL:
            smallest = "smallest " if adjusted else ""
            return f"The groups do not differ significantly in disparity ({smallest}{p_value})."
        low, high = sorted([best.first, best.second], key=self.variances.__getitem__)
        variances = f"{self.variances[high]:.3g} against {self.variances[low]:.3g}"
        return f"{high} is more variable than {low} (variance {variances}, {p_value})."

    def list_statistics(self) -> list[Statistic]:
        variances = [Statistic(f"{group}: variance", v) for group, v in self.variances.items()]
        return [*(pair.to_statistic() for pair in self.comparisons), *variances]

    def tabulate_distances(self) -> Table:
        rows = list(zip(self.names, self.groups, self.squared_distances.tolist(), strict=True))
        keys = [SelectionKey(name) for name in self.names]
        return Table("Squared distances", ["Specimen", "Group", "Squared distance"], rows, keys)

    def list_tables(self) -> list[Table]:
        rows = [(group, self.groups.count(group), v) for group, v in self.variances.items()]
        variances = Table("Disparity", ["Group", "Individuals", "Variance"], rows)
        return [variances, tabulate_comparisons(self.comparisons), self.tabulate_distances()]

    def describe_analysis(self) -> str:
        settings = self.settings
        center = "its own mean" if settings.center == "group" else "the overall mean"
        size = ", after regression on log centroid size" if settings.remove_allometry else ""
        correction, permuted = "", "squared distances"
        if settings.unbiased and settings.center == "group":
            permuted = "residuals, centred again in each group"
        if settings.unbiased:
            correction = " Each was divided by one minus its leverage, which removes their bias."
        return (
            f"{self.averaging_description} The disparity of a group (Foote 1993) was the mean of "
            f"the squared distances from {center}{size}.{correction} Absolute differences were "
            f"tested by {settings.permutation_count:,} permutations of the {permuted}, with "
            "Holm's adjustment of P."
        ).strip()

    def list_references(self) -> list[str]:
        return [FOOTE_1993]


def compute_disparity(
    sample: Sample, *, progress: Progress = SILENT, **settings: object
) -> Disparity:
    """Compare the variance of shape between groups.

    Parameters
    ----------
    sample : Sample
        Landmarks, corresponding meshes or measurements.
    progress : Progress, optional
        Receives the progress, and can cancel the analysis.
    **settings
        `group_column`, `center` ("group" or "overall"), `remove_allometry` (False), `unbiased`
        (True), and `permutation_count`, `seed`, `response` and `draw_count` as for
        `fit_linear_model`.

    Returns
    -------
    Disparity
        With `variances` and `comparisons`.
    """
    options = DisparitySettings.from_values(**settings)
    title = find_group_column(sample, options.group_column)
    return run_analysis(
        sample,
        options,
        partial(_compare_variances, title, options),
        progress,
        required_columns=[title],
        needs_size=options.remove_allometry,
    )


def _compare_variances(
    title: str, settings: DisparitySettings, response: Response, progress: Progress
) -> Disparity:
    specimen_count = len(response)
    response = response.require_one_row_per_individual([title])
    averaging, warnings = describe_averaging(specimen_count, response), []
    factor = read_factor(response.sample, title)
    # Both distances from the mean of two are equal, so they are one observation.
    min_count = 3 if settings.center == "group" else 1
    is_large = factor.counts >= min_count
    if not 2 <= is_large.sum() <= MAX_COMPARED_LEVELS:
        raise MorphoError(
            f"Disparity compares 2 to {MAX_COMPARED_LEVELS} groups of at least {min_count} "
            f"individuals, and “{title}” has {is_large.sum()}. Choose another column."
        )
    if not is_large.all():
        small = format_list(factor.levels[code] for code in np.flatnonzero(~is_large))
        warnings.append(f"Left out, with fewer than {min_count} individuals: {small}.")
        response = response.select_rows(np.flatnonzero(is_large[factor.codes]))
        factor = read_factor(response.sample, title)

    sample = response.sample
    variables = [create_covariate(sample, "")] if settings.remove_allometry else []
    variables += [create_factor(sample, title)] if settings.center == "group" else []
    basis = ModelFit(response, combine_variables(variables)).stratum.full_basis
    residuals = compute_residuals(response.scores, basis)
    if settings.unbiased:
        residuals /= np.sqrt(1 - np.minimum((basis**2).sum(axis=1), _MAX_LEVERAGE))[:, None]
    squares = (residuals**2).sum(axis=1)
    variances = _permute_variances(residuals, factor, settings, progress)
    first, second = pairs = list_pairs(len(factor.levels))
    differences = {"variance_difference": np.abs(variances[:, first] - variances[:, second])}
    return Disparity(
        settings=settings,
        space=response.space,
        warnings=tuple(warnings),
        variances=dict(zip(factor.levels, variances[0].tolist(), strict=True)),
        comparisons=tuple(summarize_comparisons(title, factor.levels, pairs, differences)),
        names=sample.names,
        groups=factor.labels,
        squared_distances=squares,
        averaging_description=" ".join([*averaging, *warnings]),
    )


def _permute_variances(
    residuals: FloatArray, factor: Factor, settings: DisparitySettings, progress: Progress
) -> FloatArray:
    """Return the groups' mean squared norms (permutations, groups), the observed ones first."""
    weights = (factor.codes == np.arange(len(factor.levels))[:, None]) / factor.counts[:, None]
    permutations = draw_permutations(len(residuals), settings.permutation_count, settings.seed)
    squares = (residuals**2).sum(axis=1, keepdims=True)
    variances = np.concatenate(list(project_permuted(weights, squares, permutations)))[..., 0]
    if settings.unbiased and settings.center == "group":
        # A group's variance has n - 1 degrees of freedom, so a permuted group is centred too.
        batches = project_permuted(weights, residuals, permutations[1:], progress)
        offsets = np.concatenate([(means**2).sum(axis=2) for means in batches])
        variances[1:] = (variances[1:] - offsets) * factor.counts / (factor.counts - 1)
    return variances
