"""Phenotypic trajectories: how far, in which direction and by which path groups change."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Annotated, ClassVar

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.sample import Sample
from morpho_core.model.settings import declare_setting
from morpho_core.model.table import Table
from morpho_core.model.versioning import stored_as
from morpho_core.morphometrics.common.columns import (
    Factor,
    find_column,
    find_group_column,
    is_measurement_column,
    read_factor,
)
from morpho_core.morphometrics.common.plot_data import (
    ScatterData,
    ShapeContrast,
    build_component_scatter,
    compute_plane_axes,
)
from morpho_core.morphometrics.common.response import Response
from morpho_core.morphometrics.common.runner import run_analysis
from morpho_core.morphometrics.common.settings import StatisticsSettings
from morpho_core.morphometrics.shape_change.result import PictureSettings
from morpho_core.statistics.cells import average_cells, combine_codes, is_constant_within
from morpho_core.statistics.hypothesis_tests import SIGNIFICANCE_LEVEL
from morpho_core.statistics.permutation import draw_permutations
from morpho_core.statistics.vector_comparisons import compare_trajectories

from .anova import ESTIMABILITY_TOLERANCE, Stratum
from .citations import ADAMS_2009, COLLYER_2015
from .fitting import ModelFit, describe_averaging
from .pairwise import list_pairs, summarize_comparisons
from .result import AnovaResult
from .settings import ModelSettings
from .strata import Units, center_within_blocks, split_strata
from .terms import combine_variables, create_factor

MAX_CELLS = 100
_ATTRIBUTES = {
    "path_length_difference": "length",
    "angle_degrees": "direction",
    "shape_distance": "shape",
}


class TrajectorySettings(StatisticsSettings, PictureSettings):
    group_column: str = declare_setting(
        "groups",
        "",
        "One trajectory for each",
        "Such as species.",
        source="column",
        unset="The sample's groups",
    )
    point_column: str = declare_setting(
        "points",
        "",
        "One point for each",
        "Such as age class or sex. Automatic takes the first column that occurs in every group.",
        source="column",
    )
    point_order: tuple[str, ...] = declare_setting(
        "point_order",
        (),
        "Order of the points",
        "Their labels, separated by semicolons: infant; juvenile; adult.",
        unset="Alphabetical or numerical",
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Trajectories(AnovaResult):
    """The result of `analyze_trajectories`.

    Attributes
    ----------
    path_lengths : dict of str to float
        Each group's summed distance between consecutive points.
    point_labels : tuple of str
        The points, in order.
    comparisons : tuple of PairwiseComparison
        "path_length_difference", "angle_degrees" and, from three points, "shape_distance".
    anova : dict of str to AnovaRow
        The two factors and their interaction, with type II sums of squares.
    """

    kind: ClassVar[str] = "trajectories"

    settings: Annotated[TrajectorySettings, stored_as("settings")]
    path_lengths: Annotated[dict[str, float], stored_as("path_lengths")]
    point_labels: Annotated[tuple[str, ...], stored_as("point_labels")]

    def headline(self) -> str:
        differing = dict.fromkeys(
            _ATTRIBUTES[pair.statistic]
            for pair in self.comparisons
            if pair.adjusted_p_value <= SIGNIFICANCE_LEVEL
        )
        subject = f"The trajectories from {self.point_labels[0]} to {self.point_labels[-1]}"
        if differing:
            return f"{subject} differ in {format_list(differing)} (adjusted P ≤ 0.05)."
        tested = dict.fromkeys(_ATTRIBUTES[pair.statistic] for pair in self.comparisons)
        return f"{subject} do not differ significantly in {' or '.join(tested)}."

    def list_tables(self) -> list[Table]:
        anova, comparisons = super().list_tables()
        lengths = Table("Path lengths", ["Group", "Path length"], list(self.path_lengths.items()))
        return [comparisons, lengths, anova]

    def list_references(self) -> list[str]:
        return [ADAMS_2009, COLLYER_2015]


def analyze_trajectories(
    sample: Sample, *, progress: Progress = SILENT, **settings: object
) -> Trajectories:
    """Compare the length, direction and shape of groups' trajectories (Adams and Collyer 2009).

    Parameters
    ----------
    sample : Sample
        Landmarks, corresponding meshes or measurements.
    progress : Progress, optional
        Receives the progress, and can cancel the analysis.
    **settings
        `group_column`, `point_column`, `point_order`, and `permutation_count`, `seed`, `response`
        and `draw_count` as for `fit_linear_model`.

    Returns
    -------
    Trajectories
        With `path_lengths` and `comparisons`.
    """
    options = TrajectorySettings.from_values(**settings)
    titles = find_trajectory_columns(sample, options)
    analyze = partial(_compare_groups, titles, options)
    return run_analysis(sample, options, analyze, progress, required_columns=titles)


def find_trajectory_columns(sample: Sample, settings: TrajectorySettings) -> tuple[str, str]:
    """Return the titles of the columns of trajectories and of points."""
    group_title = find_group_column(sample, settings.group_column)
    if settings.point_column:
        point_title = find_column(sample, settings.point_column)
        if point_title == group_title:
            raise MorphoError("Choose different columns for the trajectories and their points.")
        return group_title, point_title
    groups = read_factor(sample, group_title)
    for title in sample.columns:
        if title != sample.individual_by and not is_measurement_column(sample, title):
            points = read_factor(sample, title)
            if len(points.levels) > 1 and _count_cells(groups, points).all():
                return group_title, title
    raise MorphoError("Choose the column that holds the points, such as age class or sex.")


def _count_cells(groups: Factor, points: Factor) -> IntArray:
    counts = np.zeros((len(groups.levels) + 1, len(points.levels) + 1), int)
    np.add.at(counts, (groups.codes, points.codes), 1)
    return counts[:-1, :-1]


def _order_points(points: Factor, order: tuple[str, ...], title: str) -> Factor:
    if not order:
        return points
    keys, requested = ([label.casefold() for label in labels] for labels in (points.levels, order))
    if sorted(keys) != sorted(requested):
        raise MorphoError(
            f"The order of the points is {'; '.join(order)}; expected each value of “{title}” "
            f"once: {'; '.join(points.levels)}."
        )
    indices = [keys.index(key) for key in requested]
    return Factor(tuple(points.levels[i] for i in indices), np.argsort(indices)[points.codes])


def _require_all_cells(groups: Factor, points: Factor) -> None:
    counts = _count_cells(groups, points)
    if counts.size > MAX_CELLS:
        raise MorphoError(
            f"There are {len(groups.levels)} trajectories of {len(points.levels)} points; the "
            f"limit is {MAX_CELLS} points in all. Use columns with fewer values."
        )
    if empty := [f"{groups.levels[g]} × {points.levels[p]}" for g, p in np.argwhere(counts == 0)]:
        raise MorphoError(
            f"Every trajectory needs every point, and there is no specimen of {format_list(empty)}."
            " Leave out that group or that point, by emptying its cells."
        )


def _compare_groups(
    titles: tuple[str, str], settings: TrajectorySettings, response: Response, progress: Progress
) -> Trajectories:
    specimen_count = len(response)
    response = response.average_individuals(titles)
    sample = response.sample
    groups = read_factor(sample, titles[0])
    points = _order_points(read_factor(sample, titles[1]), settings.point_order, titles[1])
    _require_all_cells(groups, points)
    model = combine_variables([create_factor(sample, title) for title in titles], ["factors"])
    fit = ModelFit(response, model)
    test_settings = ModelSettings(
        permutation_count=settings.permutation_count, seed=settings.seed, pairwise=False
    )
    sentences, stratum, units = describe_averaging(specimen_count, response), fit.stratum, None
    if sample.individual_indices.max() + 1 < len(sample):
        if not is_constant_within(groups.codes, sample.individual_indices):
            response.require_one_row_per_individual(titles[:1])
        units = Units(sample.individual_by, sample.individual_indices)
        stratum = split_strata(fit.terms, fit.values, response.scores, units, "treatment")[-1]
        sentences.append("Individuals were measured at several points, and permuted within each.")
    tests = fit.run_tests(test_settings, progress.create_subrange(0, 0.5), units)

    grams = _permute_cell_means(stratum, titles, points, settings, progress.create_subrange(0.5, 1))
    first, second = pairs = list_pairs(len(groups.levels))
    lengths, angles, distances = compare_trajectories(grams, len(points.levels), *pairs)
    distributions = {"path_length_difference": np.abs(lengths[:, first] - lengths[:, second])}
    if not tests.has_effect([term.name for term in fit.terms if titles[1] in term.variables]):
        tests.warnings.append(
            f"Directions and shapes are not tested: {titles[1]} has no significant effect, so "
            "they are noise."
        )
    else:
        distributions |= {"angle_degrees": angles} if response.values.shape[1] > 1 else {}
        distributions |= {"shape_distance": distances} if len(points.levels) > 2 else {}
    sentences.append(
        f"Each level of {titles[0]} had a trajectory through its means at the levels of "
        f"{titles[1]} ({', '.join(points.levels)}). Their attributes were compared in pairs (Adams "
        f"and Collyer 2009) by {settings.permutation_count:,} permutations of the residuals of "
        "the model without the interaction, with Holm's adjustment of P."
    )
    means = average_cells(response.values, combine_codes([groups.codes, points.codes]))
    means = means.reshape(len(groups.levels), len(points.levels), -1)
    return Trajectories(
        settings=settings,
        space=response.space,
        warnings=(*tests.warnings, *_check_order(points, settings)),
        anova_rows=tuple(tests.rows),
        design_description=" ".join([*sentences, fit.describe_tests(test_settings, tests)]),
        comparisons=tuple(summarize_comparisons(titles[0], groups.levels, pairs, distributions)),
        scatters=(_build_scatter(response, groups, points, means),),
        contrasts=_build_contrasts(groups, points, means) if response.space.has_shape else (),
        path_lengths=dict(zip(groups.levels, lengths[0].tolist(), strict=True)),
        point_labels=points.levels,
    )


def _permute_cell_means(
    stratum: Stratum,
    titles: tuple[str, str],
    points: Factor,
    settings: TrajectorySettings,
    progress: Progress,
) -> FloatArray:
    """Return the inner products of the cell means, each centred on its own trajectory."""
    group_levels, point_levels = (stratum.design.factors[title].levels for title in titles)
    cells = product(range(len(group_levels)), map(point_levels.index, points.levels))
    levels = (dict(zip(titles, cell, strict=True)) for cell in cells)
    rows = np.array([stratum.build_prediction_row(cell, {}) for cell in levels])
    rows = center_within_blocks(rows, np.arange(len(rows)) // len(point_levels))
    if np.abs(stratum.compute_inestimable_parts(rows)).max() > ESTIMABILITY_TOLERANCE:
        raise MorphoError(
            f"Some individuals were measured at several levels of “{titles[1]}”, but too few to "
            "link every point of every trajectory. Keep one specimen of each individual."
        )
    permutations = draw_permutations(
        len(stratum.values), settings.permutation_count, settings.seed, blocks=stratum.blocks
    )
    # Noise in the null model's own directions offsets the bias: rescaled, angles are conservative.
    return stratum.permute_estimates(
        rows, stratum.terms[:-1], permutations, progress, unbiased=False
    )


def _check_order(points: Factor, settings: TrajectorySettings) -> list[str]:
    if settings.point_order or len(points.levels) < 3 or points.has_numeric_levels:
        return []
    return [
        f"The points are in alphabetical order: {', '.join(points.levels)}. If they follow each "
        "other differently, type their order."
    ]


def _build_scatter(
    response: Response, groups: Factor, points: Factor, means: FloatArray
) -> ScatterData:
    """Return the specimens and trajectories in the principal plane of the cell means."""
    axes = compute_plane_axes((means - means.mean(axis=(0, 1))).reshape(-1, means.shape[-1]))
    return replace(
        build_component_scatter(response, groups.labels, axes, "Between-group PC"),
        title="Trajectories",
        lines=(means - response.values.mean(axis=0)) @ axes.T,
        line_groups=groups.levels,
        vertex_labels=points.levels,
    )


def _build_contrasts(
    groups: Factor, points: Factor, means: FloatArray
) -> tuple[ShapeContrast, ...]:
    labels = points.levels[0], points.levels[-1]
    return tuple(
        ShapeContrast(f"{group}: {labels[0]} to {labels[1]}", labels, path[0], path[-1])
        for group, path in zip(groups.levels, means, strict=True)
    )
