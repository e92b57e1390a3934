"""Ratios of several samples and estimators, side by side and against recorded sexes."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from morpho_core.dimorphism.estimators.calibration import MIN_P_VALUE
from morpho_core.dimorphism.formatting import format_p_value
from morpho_core.dimorphism.multivariate import MultivariateDimorphism
from morpho_core.dimorphism.plot_data import compute_axis_limits
from morpho_core.dimorphism.resampling import ResamplingTest
from morpho_core.dimorphism.result import DimorphismResult
from morpho_core.dimorphism.settings import ESTIMATOR_TITLES
from morpho_core.figures.common.appearance import (
    get_drawing,
    get_group_name,
    get_group_names,
    get_group_styles,
)
from morpho_core.figures.common.colors import BLUE, GREEN, GREY, ORANGE, VERMILION
from morpho_core.figures.common.labels import label_categories
from morpho_core.figures.common.legends import add_legend, add_merged_legend
from morpho_core.figures.common.style import (
    DEFAULT_WIDTH_MM,
    create_figure,
    create_panel_row,
    is_narrow,
    truncate_name,
    use_figure_style,
)
from morpho_core.model.errors import MorphoError, format_count, format_list

from .names import get_estimate_name, sort_estimates

ESTIMATOR_STYLES = {
    "pdpeak": (VERMILION, "D"),
    "mm": (BLUE, "o"),
    "bdi": (GREEN, "^"),
    "cvm": (ORANGE, "s"),
}
RATIO_LABEL = "Male/female ratio"
_MAX_FOSSIL_PANELS = 12


@use_figure_style()
def ratios_figure(result: DimorphismResult, names: Sequence[str] = ()) -> Figure:
    """Plot each sample's pdPeak ratio and intervals beside MM, BDI and CVM.

    Parameters
    ----------
    result : DimorphismResult
        A result of `estimate_dimorphism`.
    names : sequence of str, optional
        The estimates to plot. The default is all of them.

    Returns
    -------
    matplotlib.figure.Figure
        One panel, with the ratio of the recorded sexes where they are known.
    """
    estimates = [result[name] for name in names] or sort_estimates(result.estimates)
    figure = create_figure(min(DEFAULT_WIDTH_MM, 70 + 25 * len(estimates)))
    axes = figure.subplots()
    groups = format_list(dict.fromkeys(get_group_name(e.group) for e in estimates if e.group), 12)
    get_drawing().descriptions["subject"] = (
        f"Estimates of the male/female ratio{f' in {groups}' if groups else ''}: pdPeak with its "
        "68% and 95% highest-density intervals (HDI), the mean method (MM), the binomial "
        "dimorphism index (BDI) and the coefficient of variation method (CVM)."
    )
    positions = np.arange(len(estimates))
    for shift, (estimator, (color, marker)) in enumerate(ESTIMATOR_STYLES.items()):
        axes.plot(
            positions + 0.14 * shift - 0.21,
            [estimate.ratios[estimator] for estimate in estimates],
            marker,
            color=color,
            markeredgecolor="white",
            markeredgewidth=0.4,
            markersize=(5 if shift else 6.5) * (1 if len(estimates) < 16 else 0.65),
            label=ESTIMATOR_TITLES[estimator],
            zorder=3,
        )
    for level, width in ((0.68, 2.6), (0.95, 0.8)):
        intervals = [
            (position - 0.21, *interval)
            for position, estimate in enumerate(estimates)
            for interval in estimate.posterior.ratio_hdi(level)
        ]
        x, low, high = np.transpose(intervals)
        axes.vlines(x, low, high, VERMILION, linewidth=width, label=f"{level:.0%} HDI")
    recorded_points = np.array(
        [(x, estimate.recorded.ratio) for x, estimate in enumerate(estimates) if estimate.recorded]
    )
    if len(recorded_points):
        x, ratios = recorded_points.T
        axes.hlines(ratios, x - 0.33, x + 0.33, "black", linewidth=0.9, label="Recorded sexes")
    axes.grid(axis="y")
    add_merged_legend(figure, axes)

    if len(result.variables) > 1 and len({estimate.group for estimate in estimates}) == 1:
        axes.set_title(truncate_name(get_group_name(estimates[0].group)))
        label_categories(axes, [estimate.variable for estimate in estimates])
    else:
        label_categories(axes, [get_estimate_name(estimate) for estimate in estimates])
    plotted_values = [ratio for estimate in estimates for ratio in estimate.ratios.values()]
    plotted_values += [
        np.exp(compute_axis_limits(estimates)[0]),
        1,
        *recorded_points.reshape(-1, 2)[:, 1],
    ]
    margin = 0.03 * np.ptp(plotted_values)
    y_max = max(plotted_values) + margin
    axes.set(ylabel=RATIO_LABEL, ylim=(min(plotted_values) - margin, y_max))
    for position, _, high in intervals:
        if high > y_max:
            axes.plot(position, y_max, marker=10, color=VERMILION, clip_on=False)
    return figure


@use_figure_style()
def recorded_sexes_figure(result: DimorphismResult) -> Figure:
    """Plot estimates against the recorded sexes, after Figure 5 of Sasaki et al. (2021).

    Parameters
    ----------
    result : DimorphismResult
        A result of `estimate_dimorphism`. It needs recorded sexes, and `use_sexes=False`.

    Returns
    -------
    matplotlib.figure.Figure
        A panel of ratios, and one of ratios relative to the within-sex CV.
    """
    pairs = [
        (estimate, estimate.recorded) for estimate in result.blind_estimates if estimate.recorded
    ]
    if not pairs:
        raise MorphoError("This figure needs recorded sexes that the estimate has not used.")
    figure, (ratio_axes, rd_axes) = create_panel_row(2, stacked_height_mm=60)
    recorded_ratios = np.array([recorded.ratio for _, recorded in pairs])
    cvs = np.array([recorded.wsx_cv or np.nan for _, recorded in pairs])
    intervals = [
        (index, *interval)
        for index, (estimate, _) in enumerate(pairs)
        for interval in estimate.posterior.ratio_hdi()
    ]
    estimate_indices = [interval[0] for interval in intervals]
    for axes, origin, scales in ((ratio_axes, 0, np.ones(len(cvs))), (rd_axes, 1, cvs)):
        x = (recorded_ratios - origin) / scales
        plotted_values = [1 - origin, *x]
        for estimator, (color, marker) in ESTIMATOR_STYLES.items():
            # The CV method has no fixed relation to the within-sex CV.
            if axes is ratio_axes or estimator != "cvm":
                y = (
                    np.array([estimate.ratios[estimator] for estimate, _ in pairs]) - origin
                ) / scales
                fill = color if estimator == "pdpeak" else "none"
                title = ESTIMATOR_TITLES[estimator]
                axes.plot(x, y, marker, color=color, mfc=fill, mew=0.7, label=title)
                plotted_values += list(y)
        low, high = (np.array(intervals)[:, 1:].T - origin) / scales[estimate_indices]
        axes.vlines(
            x[estimate_indices], low, high, VERMILION, linewidth=0.6, alpha=0.6, label="95% HDI"
        )
        minimum, maximum = np.nanmin(plotted_values), np.nanmax(plotted_values)
        span = (maximum - minimum) or 1
        limits = minimum - 0.04 * span, maximum + 0.15 * span
        axes.plot(limits, limits, color=GREY, linewidth=0.6, zorder=0)
        axes.set(xlim=limits, ylim=limits)
    ratio_axes.set(title=RATIO_LABEL, xlabel="From recorded sexes", ylabel="Estimated")
    rd_axes.set(title="Rd: (ratio − 1) / within-sex CV", xlabel="From recorded sexes")
    add_merged_legend(figure, ratio_axes)
    return figure


@use_figure_style()
def variable_ratios_figure(result: MultivariateDimorphism) -> Figure:
    """Plot each variable's ratio, and their geometric mean over the shared variables.

    Parameters
    ----------
    result : MultivariateDimorphism
        A result of `multivariate_dimorphism`.

    Returns
    -------
    matplotlib.figure.Figure
        One panel, with a series for each group.
    """
    figure = create_figure()
    axes = figure.subplots()
    variable_count, shared_ratios = len(result.variables), result.shared_ratios
    shifts = (np.arange(len(shared_ratios)) - (len(shared_ratios) - 1) / 2) * min(
        0.15, 0.7 / len(shared_ratios)
    )
    handles, styles = [], get_group_styles(result.groups)
    means = list(shared_ratios.values())
    for (group, style), shift in zip(styles.items(), shifts, strict=True):
        index = result.groups.index(group)
        ratios, mean = result.variable_ratios[index], means[index]
        color, marker = style.color, style.marker
        handles += axes.plot(np.arange(variable_count) + shift, ratios, marker, color=color)
        axes.plot(
            variable_count + shift, mean, marker, color=color, markersize=7, markeredgecolor="black"
        )
    axes.axvline(variable_count - 0.5, color=GREY, linewidth=0.6)
    label_categories(axes, [*result.variables, "All" if result.shared_mask.all() else "All shared"])
    estimator = ESTIMATOR_TITLES[result.settings.estimator]
    axes.set(ylabel=f"{RATIO_LABEL} ({estimator})", ylim=(1, None))
    axes.grid(axis="y")
    add_legend(figure, handles, [style.name for style in styles.values()])
    return figure


@use_figure_style()
def resampling_figure(result: ResamplingTest) -> Figure:
    """Plot the fossils' ratios against the distribution of draws from each living species.

    Parameters
    ----------
    result : ResamplingTest
        A result of `resampling_test`.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each of the first 12 fossil groups.
    """
    panels = list(result.comparisons_by_fossil.items())[:_MAX_FOSSIL_PANELS]
    species = list(get_group_styles(comparison.living for comparison in result.comparisons))
    column_count = 1 if is_narrow(len(panels)) else min(len(panels), 3)
    row_count = math.ceil(len(panels) / column_count)
    figure = create_figure(height_mm=25 + row_count * max(75 / row_count, 45, 9 * len(species)))
    grid = figure.subplots(row_count, column_count, sharex=True, sharey=True, squeeze=False).ravel()
    plotted_values = [
        np.quantile(comparison.draws, [0.001, 0.999]) for comparison in result.comparisons
    ]
    edges = np.histogram_bin_edges(np.concatenate(plotted_values), 60)
    for axes, (fossil, comparisons) in zip(grid, panels, strict=False):
        for comparison in comparisons:
            baseline = -species.index(comparison.living)
            counts = np.histogram(comparison.draws, edges)[0]
            heights = baseline + 0.78 * counts / max(int(counts.max()), 1)
            axes.stairs(heights, edges, baseline=baseline, fill=True, color="#9CC7E3")
            axes.plot(
                np.quantile(comparison.draws, [0.025, 0.975]),
                [baseline] * 2,
                color=BLUE,
                linewidth=2,
            )
            axes.plot([comparison.ratio] * 2, [baseline - 0.1, baseline + 0.9], color=VERMILION)
            text = format_p_value(
                comparison.p_two_sided, max(MIN_P_VALUE, 2 / (len(comparison.draws) + 1))
            )
            transform = axes.get_yaxis_transform()
            axes.text(1, baseline + 0.2, text, transform=transform, ha="right", fontsize=7)
        estimator = ESTIMATOR_TITLES[result.settings.estimator]
        title = truncate_name(get_group_name(fossil))
        if len({comparison.variables for comparison in comparisons}) == 1:
            # The explanation may quote another ratio, on the variables that the fossils share.
            first = comparisons[0]
            title += f"\n{first.ratio:.2f} on {format_count(len(first.variables), 'variable')}"
        axes.set(title=title, xlabel=f"{RATIO_LABEL} ({estimator})")
        axes.tick_params("y", length=0)
    for axes in grid[len(panels) :]:
        axes.set_axis_off()
    low, high = grid[0].get_xlim()
    grid[0].set_xlim(low, high + 0.06 * column_count * (high - low))
    grid[0].set_ylim(0.85 - len(species), 0.95)
    grid[0].set_yticks(
        0.3 - np.arange(len(species)), list(map(truncate_name, get_group_names(species)))
    )
    styles = [(VERMILION, 1.2), ("#9CC7E3", 6), (BLUE, 2)]
    handles = [Line2D([], [], color=color, linewidth=width) for color, width in styles]
    labels = ["Fossils", "Matched draws of the living", "Central 95% of the draws"]
    add_legend(figure, handles, labels, "bottom")
    return figure
