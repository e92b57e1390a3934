"""Scatter plots of specimens, with regression lines, trajectories or the branches of a tree."""

import re

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from morpho_core.figures.common.appearance import get_drawing, get_group_styles
from morpho_core.figures.common.colors import GREY
from morpho_core.figures.common.point_labels import add_point_label
from morpho_core.figures.common.style import truncate_name, use_figure_style
from morpho_core.figures.common.tags import tag_axis_names
from morpho_core.figures.scatter.ordination_axes import get_scores, select_axes, title_axes
from morpho_core.figures.scatter.specimens import (
    SpecimenPoints,
    create_scatter_panels,
    draw_specimens,
)
from morpho_core.model.arrays import FloatArray
from morpho_core.morphometrics.common.plot_data import ScatterData
from morpho_core.morphometrics.components import ComponentAnalysis


@use_figure_style()
def plot_scatter(scatter: ScatterData) -> Figure:
    """Plot specimens by group, with any regression lines, trajectories or branches.

    Parameters
    ----------
    scatter : ScatterData
        One of the `scatters` of a statistical result.

    Returns
    -------
    matplotlib.figure.Figure
    """
    figure, (axes,) = create_scatter_panels()
    labels = {row: text.replace("_", " ") for row, text in enumerate(scatter.point_labels) if text}
    legend = draw_specimens(
        axes,
        SpecimenPoints(scatter.names, scatter.groups, scatter.points, labels=labels),
        "hull" if scatter.has_equal_scales and scatter.lines is None else "none",
        is_faint=bool(scatter.vertex_labels),
    )
    if scatter.lines is not None:
        _draw_lines(axes, scatter, scatter.lines, is_colored=not legend.colors.title)
    if labels:
        axes.margins(x=0.2)
    if scatter.has_equal_scales:
        axes.set_aspect("equal", adjustable="datalim")
    axes.set(xlabel=scatter.axis_titles[0], ylabel=scatter.axis_titles[1])
    x_name, y_name = (re.sub(r" \([\d.]+%\)$", "", title) for title in scatter.axis_titles)
    tag_axis_names(axes, (x_name, y_name))
    legend.add_to(figure)
    return figure


@use_figure_style()
def plot_component_scores(result: ComponentAnalysis) -> Figure:
    """Plot the scores on two principal components, with the projected specimens named.

    Parameters
    ----------
    result : ComponentAnalysis
        The result of `analyze_components`.

    Returns
    -------
    matplotlib.figure.Figure
        PC 1 and PC 2, unless `draw_figure` is given a style that chooses others.
    """
    figure, (axes,) = create_scatter_panels()
    indices = select_axes("PC", len(result.variances))
    points = get_scores(result.scores, indices)
    specimens = SpecimenPoints(
        result.names, result.groups, points, result.projected_mask, "Projected"
    )
    legend = draw_specimens(axes, specimens)
    title_axes(axes, "PC", indices, result.proportions.tolist())
    get_drawing().descriptions["subject"] = (
        f"Principal components of {result.space.title} in {result.individual_count:,} individuals."
    )
    legend.add_to(figure)
    return figure


def _draw_lines(axes: Axes, scatter: ScatterData, lines: FloatArray, is_colored: bool) -> None:
    """Without `is_colored`, each line is black, and labelled with its group."""
    if not scatter.line_groups:
        axes.add_collection(LineCollection(list(lines), colors=GREY, linewidths=0.6))
        return
    styles, has_labels = get_group_styles(scatter.groups), get_drawing().style.labels != "none"
    for line, group in zip(lines, scatter.line_groups, strict=True):
        color = styles[group].color if group and is_colored else "black"
        marker = (styles[group].marker if group else "o") if scatter.vertex_labels else ""
        axes.plot(*line.T, color=color, marker=marker, markersize=6, mec="black", mew=0.6, zorder=4)
        if group and has_labels and not is_colored:
            add_point_label(axes, truncate_name(styles[group].name), line[-1], f"line/{group}")
        for point, label in zip(line, scatter.vertex_labels if has_labels else (), strict=False):
            add_point_label(axes, truncate_name(label), point, f"line/{group}/{label}")
