"""Simulated estimates against the truth, as in Figures 3 and 4 of Sasaki et al. (2021)."""

import math
from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from morpho_core.dimorphism.settings import ESTIMATOR_TITLES
from morpho_core.dimorphism.simulation import DimorphismSimulation
from morpho_core.figures.common.colors import BLUE, GREY, SKY
from morpho_core.figures.common.legends import add_merged_legend
from morpho_core.figures.common.style import (
    create_figure,
    is_narrow,
    use_figure_style,
)
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError

from .ratios import ESTIMATOR_STYLES

_TRUE_RATIO = "True male/female ratio"
type _PanelDrawer = Callable[[Axes, DimorphismSimulation, list[int]], None]


@use_figure_style()
def simulated_estimates_figure(result: DimorphismSimulation) -> Figure:
    """Plot each estimator's mean and its 5th and 95th percentiles against the true ratio.

    Parameters
    ----------
    result : DimorphismSimulation
        A result of `simulate_dimorphism`.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each combination of sample size, CV and condition.
    """
    return _plot_panels(result, _draw_estimates, "Estimated ratio")


@use_figure_style()
def simulated_errors_figure(result: DimorphismSimulation) -> Figure:
    """Plot each estimator's root mean square error against the true ratio.

    Parameters
    ----------
    result : DimorphismSimulation
        A result of `simulate_dimorphism`.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each combination of sample size, CV and condition.
    """
    return _plot_panels(result, _draw_errors, "Standard error")


@use_figure_style()
def simulated_coverage_figure(result: DimorphismSimulation) -> Figure:
    """Plot the coverage of pdPeak's intervals and the power of its test.

    Parameters
    ----------
    result : DimorphismSimulation
        A result of `simulate_dimorphism`. It needs `intervals=True`.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each combination of sample size, CV and condition.
    """
    if not result.settings.intervals:
        raise MorphoError("This simulation did not check the intervals.")
    return _plot_panels(result, _draw_coverage, "Samples (%)")


def _plot_panels(result: DimorphismSimulation, draw: _PanelDrawer, label: str) -> Figure:
    panels = result.panels
    column_count = (
        2 if len(panels) == 4 or (len(panels) > 1 and is_narrow(3)) else min(len(panels), 3)
    )
    row_count = math.ceil(len(panels) / column_count)
    figure = create_figure(height_mm=12 + 46 * row_count if row_count > 1 else None)
    grid = figure.subplots(row_count, column_count, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, (title, conditions) in zip(grid, panels.items(), strict=False):
        draw(axes, result, conditions)
        axes.set_title(title)
    for axes in grid[len(panels) :]:
        axes.set_axis_off()
    if len(panels) == 1:
        grid[0].set(xlabel=_TRUE_RATIO, ylabel=label)
    else:
        figure.supxlabel(_TRUE_RATIO, fontsize=8)
        figure.supylabel(label, fontsize=8)
    add_merged_legend(figure, grid[0])
    return figure


def _get_true_ratios(result: DimorphismSimulation, rows: list[int]) -> list[float]:
    return [result.conditions[row].ratio for row in rows]


def _draw_series(axes: Axes, true_ratios: list[float], values: FloatArray) -> None:
    for column, (estimator, (color, marker)) in enumerate(ESTIMATOR_STYLES.items()):
        style: dict[str, Any] = {"color": color, "marker": marker, "markersize": 2.5, "lw": 0.9}
        title = ESTIMATOR_TITLES[estimator]
        axes.plot(true_ratios, values[:, column], label=title, zorder=6 - column, **style)


def _draw_estimates(axes: Axes, result: DimorphismSimulation, rows: list[int]) -> None:
    true_ratios = _get_true_ratios(result, rows)
    _draw_series(axes, true_ratios, result.means[rows])
    for column, (color, _) in enumerate(ESTIMATOR_STYLES.values()):
        for limits in (result.fifth_percentiles, result.ninety_fifth_percentiles):
            marker = "_" if len(rows) == 1 else ""
            axes.plot(
                true_ratios, limits[rows, column], ":", color=color, linewidth=0.7, marker=marker
            )
    axes.plot([], [], ":", color=GREY, linewidth=0.7, label="5th and 95th\npercentiles")
    axes.plot(true_ratios, true_ratios, color="black", linewidth=0.6, label="Truth")


def _draw_errors(axes: Axes, result: DimorphismSimulation, rows: list[int]) -> None:
    _draw_series(axes, _get_true_ratios(result, rows), result.errors[rows])
    axes.set_ylim(0, 1.05 * float(result.errors.max()))
    axes.grid(axis="y")


def _draw_coverage(axes: Axes, result: DimorphismSimulation, rows: list[int]) -> None:
    for fractions, nominal, color, marker, label in [
        (result.coverage[rows, 1], 95, BLUE, "o", "Truth in 95% HDI"),
        (result.coverage[rows, 0], 68, SKY, "s", "Truth in 68% HDI"),
        (result.power[rows], 5, "#333333", "^", "Two sexes found"),
    ]:
        axes.axhline(nominal, color=color, linewidth=0.5, linestyle="--")
        true_ratios = _get_true_ratios(result, rows)
        axes.plot(
            true_ratios, 100 * fractions, color=color, marker=marker, markersize=2.5, label=label
        )
    axes.set_ylim(0, 102)
