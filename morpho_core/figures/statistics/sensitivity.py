"""The statistics of an analysis over posterior draws of estimated landmarks."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter

from morpho_core.figures.common.colors import BLUE, GREY, VERMILION
from morpho_core.figures.common.legends import add_legend
from morpho_core.figures.common.style import create_figure, truncate_name, use_figure_style
from morpho_core.morphometrics.common.sensitivity import FossilSensitivity
from morpho_core.statistics.hypothesis_tests import SIGNIFICANCE_LEVEL

_MAX_ROWS = 10


@use_figure_style()
def plot_fossil_sensitivity(fossils: FossilSensitivity) -> Figure:
    """Plot the P values of all draws or, for an analysis without tests, its statistics.

    Parameters
    ----------
    fossils : FossilSensitivity
        The `fossils` of a statistical result.

    Returns
    -------
    matplotlib.figure.Figure
        At most 10 statistics, with those whose conclusion does not hold first.
    """
    tested = [statistic for statistic in fossils.ranges if statistic.p_values]
    ranges = sorted(tested or fossils.ranges, key=lambda statistic: statistic.holds)[:_MAX_ROWS]
    figure = create_figure(height_mm=max(55, 22 + 4.5 * len(ranges)))
    axes = figure.subplots()
    for row, statistic in enumerate(ranges):
        values = statistic.p_values or statistic.values
        color = BLUE if statistic.holds else VERMILION
        axes.plot([min(values), max(values)], [row, row], color=color, linewidth=0.8)
        axes.scatter(values, np.full(len(values), row), s=12, color=color, alpha=0.35, linewidths=0)
        baseline = statistic.preserved_p_value if tested else statistic.preserved_value
        if baseline is not None:
            axes.plot(baseline, row, "D", markersize=6, mfc="none", mec="black", mew=0.8)
    axes.set_yticks(range(len(ranges)), [truncate_name(row.name, 60) for row in ranges])
    axes.set_ylim(len(ranges) - 0.4, -0.6)
    axes.set_xlabel("P value" if tested else "Value")
    if tested:
        axes.set_xscale("log")
        axes.axvline(SIGNIFICANCE_LEVEL, color=GREY, linestyle="--", linewidth=0.7)
        axes.set_xlim(min(axes.get_xlim()[0], 0.008), 1.2)
        ticks = [tick for tick in (1e-4, 1e-3, 0.01, 0.05, 1) if tick >= axes.get_xlim()[0]]
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.xaxis.set_minor_formatter(NullFormatter())
    handles = [Line2D([], [], marker="o", color=color) for color in (BLUE, VERMILION)]
    handles.append(Line2D([], [], marker="D", linestyle="", mfc="none", mec="black"))
    labels = ["Draws: conclusion holds", "Draws: it does not", "Preserved landmarks alone"]
    add_legend(figure, handles, labels, "top")
    return figure
