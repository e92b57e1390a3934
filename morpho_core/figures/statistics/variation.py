"""Figures of how variation divides: among terms, groups, sides and landmarks."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from morpho_core.figures.common.appearance import get_drawing, get_group_styles
from morpho_core.figures.common.colors import BLUE, GREY, ORANGE, SKY
from morpho_core.figures.common.labels import label_categories
from morpho_core.figures.common.legends import add_legend
from morpho_core.figures.common.style import (
    create_figure,
    is_narrow,
    truncate_name,
    use_figure_style,
)
from morpho_core.figures.common.tags import tag_artists
from morpho_core.model.arrays import FloatArray
from morpho_core.model.table import SelectionKey, Table, append_unit
from morpho_core.morphometrics.linear.anova import RESIDUAL, TOTAL
from morpho_core.morphometrics.linear.disparity import Disparity
from morpho_core.morphometrics.linear.result import AnovaResult
from morpho_core.morphometrics.linear.terms import format_term
from morpho_core.morphometrics.measurements import LandmarkMeasurements
from morpho_core.morphometrics.symmetry.anova import INTERACTION, SIDE
from morpho_core.morphometrics.symmetry.asymmetry import Asymmetry
from morpho_core.morphometrics.symmetry.measurement_error import MeasurementError
from morpho_core.statistics.hypothesis_tests import SIGNIFICANCE_LEVEL
from morpho_core.statistics.permutation import format_p_value

_ASYMMETRY_TITLES = {
    SIDE: "directional (side)",
    INTERACTION: "fluctuating (individual × side)",
    RESIDUAL: "measurement error",
}
_MAX_ERROR_BARS = 60
_JITTER_WIDTH = 0.5
_GOLDEN_FRACTION = 0.618034


@use_figure_style()
def plot_anova(result: AnovaResult) -> Figure:
    """Plot each term's share of the total sum of squares, with its effect size and P value.

    Parameters
    ----------
    result : LinearModel, or another result with an `anova`
        Significant terms are dark blue, others light blue, and untested rows grey.

    Returns
    -------
    matplotlib.figure.Figure
    """
    rows = [row for row in result.anova_rows if row.term != TOTAL]
    figure = create_figure(height_mm=max(50, 22 + (9 if is_narrow(2) else 7) * len(rows)))
    axes = figure.subplots()
    colors, labels = [], []
    for row in rows:
        label, color = f"{row.r_squared:.1%}", GREY
        if row.p_value is not None:
            label += "\n" if is_narrow(2) else "   "
            label += f"Z = {row.z_score:.1f}, {format_p_value(row.p_value)}"
            color = BLUE if row.p_value <= SIGNIFICANCE_LEVEL else SKY
        labels.append(label)
        colors.append(color)
    percents = [100 * row.r_squared for row in rows]
    bars = axes.barh(range(len(rows)), percents, 0.65, color=colors)
    axes.bar_label(bars, labels, padding=4, size=7.5)
    meanings = _ASYMMETRY_TITLES if isinstance(result, Asymmetry) else {}
    titles = [meanings.get(row.term) or truncate_name(format_term(row.term), 36) for row in rows]
    axes.set_yticks(range(len(rows)), titles)
    axes.tick_params("y", length=0)
    axes.set(xlim=(0, max(percents) * 1.05), ylim=(len(rows) - 0.4, -0.6))
    axes.set_xlabel("Share of the total sum of squares (%)")
    return figure


@use_figure_style()
def plot_disparity(result: Disparity) -> Figure:
    """Plot each individual's squared distance from the mean, with a bar at its group's variance.

    Parameters
    ----------
    result : Disparity
        The result of `compute_disparity`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    title = "Squared Procrustes distance" if result.space.kind == "shape" else "Squared distance"
    return plot_by_group(result.names, result.groups, result.squared_distances, title)


@use_figure_style()
def plot_fluctuating_asymmetry(result: Asymmetry) -> Figure:
    """Plot each individual's fluctuating asymmetry, with a bar at its group's mean.

    Parameters
    ----------
    result : Asymmetry
        The result of `analyze_symmetry`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    sample, title = result.symmetric_sample, "Fluctuating asymmetry\n(Procrustes distance)"
    return plot_by_group(sample.names, sample.groups, result.component_norms[:, 2], title)


@use_figure_style()
def plot_landmark_measurement(result: LandmarkMeasurements, index: int = 0) -> Figure:
    """Plot one measurement of each specimen that preserves it, with a bar at its group's mean.

    Parameters
    ----------
    result : LandmarkMeasurements
        The result of `measure_landmarks`.
    index : int, default 0
        The measurement's index in `result.titles`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    is_measured = np.isfinite(result.values[:, index])
    sample = result.sample.select(is_measured)
    figure = plot_by_group(
        sample.names, sample.groups, result.values[is_measured, index], result.titles[index]
    )
    figure.axes[0].autoscale(axis="y")
    return figure


def plot_by_group(
    names: Sequence[str], groups: Sequence[str], values: FloatArray, title: str
) -> Figure:
    figure = create_figure()
    axes = figure.subplots()
    styles = get_group_styles(groups)
    for position, (group, style) in enumerate(styles.items()):
        rows = np.flatnonzero(np.array(groups) == group).tolist()
        offsets = _JITTER_WIDTH * ((np.arange(len(rows)) * _GOLDEN_FRACTION + 0.5) % 1 - 0.5)
        points = axes.scatter(
            position + offsets, values[rows], 14, style.color, marker=style.marker, alpha=0.8, lw=0
        )
        tag_artists(points, [SelectionKey(names[row]) for row in rows])
        axes.plot([position - 0.35, position + 0.35], [values[rows].mean()] * 2, color="black")
    label_categories(axes, [style.name for style in styles.values()])
    axes.set(ylabel=title, ylim=(0, None))
    return figure


@use_figure_style()
def plot_measurement_errors(result: MeasurementError) -> Figure:
    """Plot the error of each landmark or measurement, the largest first, up to 60 of them.

    Parameters
    ----------
    result : MeasurementError
        The result of `estimate_measurement_error`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    table = result.tabulate_errors()
    labels = ["All replicates", f"Within one {result.replicate_title}"]
    subject = f"Measurement error: the standard deviation of each {table.columns[0].lower()}"
    get_drawing().descriptions["subject"] = f"{subject} among replicates of one subject."
    return _plot_error_bars(table, labels, table.columns[1], SKY)


@use_figure_style()
def plot_agreement(result: MeasurementError) -> Figure:
    """Plot each landmark's distance from the others' mean, for replicates and compared sample."""
    assert result.agreement is not None
    labels = ["Replicates", result.agreement.title]
    get_drawing().descriptions["subject"] = (
        f"Each landmark's mean distance from the mean of the other replicates, for the replicates "
        f"themselves and for the {result.agreement.title.lower()} "
        f"(N = {result.agreement.specimen_count})."
    )
    title = append_unit("Mean deviation", result.space.unit)
    return _plot_error_bars(result.tabulate_agreement(), labels, title, ORANGE)


def _plot_error_bars(table: Table, labels: Sequence[str], title: str, second_color: str) -> Figure:
    """Plot a series for each column of `table` after the names, sorted by the first."""
    series = np.array([row[1:] for row in table.rows], float).T
    order = np.argsort(-series[0], kind="stable")[:_MAX_ERROR_BARS].tolist()
    figure = create_figure(height_mm=80)
    axes, width = figure.subplots(), 0.8 / len(series)
    for index, (values, label) in enumerate(zip(series, labels, strict=False)):
        positions = np.arange(len(order)) + (index + 0.5) * width - 0.4
        bars = axes.bar(
            positions, values[order], width, color=second_color if index else BLUE, label=label
        )
        if table.keys:
            tag_artists(bars, [table.keys[row] for row in order])
    label_categories(axes, [str(table.rows[row][0]) for row in order])
    axes.set(xlabel=table.columns[0], ylabel=title)
    if len(series) > 1:
        add_legend(figure, *axes.get_legend_handles_labels(), "bottom")
    return figure
