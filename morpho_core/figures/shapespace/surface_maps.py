"""Figures of the confidence of an alignment, and of the quality of maps and landmarks."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from morpho_core.figures.common.colors import BLUE, BONE, GREEN, GREY, SKY, VERMILION
from morpho_core.figures.common.labels import label_categories
from morpho_core.figures.common.legends import add_legend
from morpho_core.figures.common.style import (
    create_figure,
    create_panel_row,
    is_narrow,
    use_figure_style,
)
from morpho_core.figures.common.tags import tag_artists
from morpho_core.model.table import SelectionKey, append_unit
from morpho_core.shapespace.comparison.landmark_transfer import LandmarkTransfer
from morpho_core.shapespace.comparison.oriented_result import OrientedResult
from morpho_core.shapespace.comparison.quality import MapReport
from morpho_core.shapespace.comparison.surface_landmarks import SurfaceLandmarks
from morpho_core.shapespace.comparison.voting import DOUBTFUL_MARGIN

ORIENTATION_COLORS = {
    "As scanned": BONE,
    "Mirrored": SKY,
    "Corrected": GREEN,
    "Doubtful": VERMILION,
}
_MAX_MARGIN_PERCENT = 200


def get_orientation_labels(result: OrientedResult) -> list[str]:
    """Return each usable specimen's key in `ORIENTATION_COLORS`."""
    orientation = result.orientation
    conditions = [orientation.doubtful, orientation.corrected, orientation.mirrored]
    labels = np.select(conditions, ["Doubtful", "Corrected", "Mirrored"], "As scanned")
    return [str(label) for label in labels]


@use_figure_style()
def plot_orientation_margins(result: OrientedResult) -> Figure:
    """Plot how much worse each specimen's next best orientation fits, in increasing order."""
    margins, labels = result.orientation.margins, get_orientation_labels(result)
    order = np.argsort(margins, kind="stable").tolist()
    names = [result.collection.names[index] for index in order]
    heights = np.minimum(100 * np.expm1(margins[order]), _MAX_MARGIN_PERCENT)
    colors = [ORIENTATION_COLORS[labels[index]] for index in order]

    figure = create_figure()
    axes = figure.subplots()
    line_width = 0.4 if len(names) <= 100 else 0
    bars = axes.bar(range(len(names)), heights, color=colors, edgecolor=GREY, linewidth=line_width)
    tag_artists(bars, [SelectionKey(name) for name in names])
    threshold = axes.axhline(100 * np.expm1(DOUBTFUL_MARGIN), color=VERMILION, linestyle="--")
    if len(names) > 24 or not label_categories(axes, names):
        axes.set(xticks=[], xlabel="Specimens, from the least sure", xlim=(-1, len(names)))
    axes.set(ylabel="Margin over the\nsecond best (%)")
    legend = {label: color for label, color in ORIENTATION_COLORS.items() if label in labels}
    patches = [Patch(facecolor=color, edgecolor=GREY, linewidth=0.4) for color in legend.values()]
    add_legend(figure, [*patches, threshold], [*legend, "Limit of doubt"])
    return figure


@use_figure_style()
def plot_map_quality(report: MapReport) -> Figure:
    """Plot a histogram of each measure over all the maps."""
    measures = report.measures
    figure, panels = create_panel_row(len(measures), 55, 34)
    for axes, (title, values) in zip(panels, measures.items(), strict=True):
        finite_values = values[np.isfinite(values)].round(6)
        axes.hist(finite_values, int(np.clip(np.sqrt(len(finite_values)), 5, 25)), color=BLUE)
        axes.set_xlabel(title.replace(" (", "\n("), fontsize=7.5)
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    for axes in panels if is_narrow(len(panels)) else panels[:1]:
        axes.set_ylabel("Maps")
    return figure


@use_figure_style()
def plot_transfer_errors(result: LandmarkTransfer) -> Figure:
    """Plot the distance from each observed landmark to its transfer from other individuals."""
    figure, table = create_figure(), result.tabulate_landmark_errors()
    axes = figure.subplots()
    means = np.array([row[-1] for row in table.rows], float)
    tag_artists(axes.bar(range(len(means)), means, color=SKY), table.keys)
    specimens, landmarks = np.nonzero(np.isfinite(result.errors))
    errors = result.errors[specimens, landmarks]
    markers = axes.scatter(landmarks, errors, s=5, color=BLUE, zorder=3)
    names = [result.collection.names[index] for index in specimens]
    tag_artists(markers, list(map(SelectionKey, names, landmarks.tolist(), strict=True)))
    label_categories(axes, result.sample.scheme.names)
    axes.set(xlabel="Landmark", ylabel=append_unit("Error", result.sample.unit))
    add_legend(figure, [Patch(color=SKY), markers], ["Mean", "One specimen"])
    return figure


@use_figure_style()
def plot_remaining_variance(result: SurfaceLandmarks) -> Figure:
    """Plot the variance that remains against the number of Gaussian-process landmarks."""
    figure = create_figure()
    axes = figure.subplots()
    axes.plot([100, *100 * result.remaining_variance], color=BLUE)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Gaussian-process landmarks", ylabel="Variance left (%)", ylim=(0, 102))
    axes.margins(x=0)
    axes.grid(axis="y")
    return figure
