"""Unknown scans: their scores, the scores that set the threshold, and their shape space."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from morpho_core.figures.common.appearance import get_drawing, get_group_name, get_group_names
from morpho_core.figures.common.colors import BLUE, GREEN, GREY, VERMILION
from morpho_core.figures.common.legends import add_merged_legend
from morpho_core.figures.common.style import create_figure, truncate_name, use_figure_style
from morpho_core.figures.common.tags import tag_artists
from morpho_core.figures.scatter.ordination_axes import select_axes, title_axes
from morpho_core.figures.scatter.specimens import (
    FOSSIL_COLOR,
    SpecimenPoints,
    create_scatter_panels,
    draw_specimens,
)
from morpho_core.model.table import SelectionKey
from morpho_core.shapespace.unknowns.result import SurfaceClassification

from .scatter import format_mds_title

_PLOTTED_GROUP_COUNT = 8
_MAX_LABELLED_NEIGHBOURS = 8
_GOLDEN_RATIO = 0.618


def _draw_threshold(axes: Axes, result: SurfaceClassification) -> None:
    axes.axvline(
        result.rule.max_accepted_score, color=VERMILION, linewidth=1, label="Limit for assignment"
    )
    axes.set_xlabel("Score (lower is nearer)")
    axes.tick_params("y", length=0)
    axes.invert_yaxis()


@use_figure_style()
def plot_group_scores(result: SurfaceClassification, index: int = 0) -> Figure:
    """Plot the nearest groups of the usable unknown at `index`, with their typicalities."""
    outcome, figure = result.assignments, create_figure()
    order = np.argsort(outcome.scores[index])[:_PLOTTED_GROUP_COUNT]
    axes, colors = figure.subplots(), ["#bbbbbb"] * len(order)
    if outcome.accepted_mask[index]:
        colors[0] = BLUE
    bars = axes.barh(range(len(order)), outcome.scores[index, order], color=colors)
    labels = [
        ""
        if np.isnan(value)
        else "typicality < 0.001"
        if value < 1e-3
        else f"typicality {value:.2g}"
        for value in outcome.typicalities[index, order]
    ]
    axes.bar_label(bars, labels, padding=3, bbox={"fc": "white", "lw": 0, "pad": 0.5}, zorder=3)
    names = get_group_names(result.groups)
    axes.set_yticks(range(len(order)), [truncate_name(names[rank]) for rank in order])
    axes.margins(x=0.25, y=0.02)
    _draw_threshold(axes, result)
    group = truncate_name(get_group_name(outcome.assigned_groups[index])) or "none of these"
    name = truncate_name(result.unknowns.names[index])
    axes.set_title(f"{name}: {group}")
    get_drawing().descriptions["subject"] = (
        f"The {len(order)} groups nearest to {name}. Typicality is the probability that a member "
        "of the group scores worse."
    )
    add_merged_legend(figure, axes, position="top")
    return figure


@use_figure_style()
def plot_reference_scores(result: SurfaceClassification) -> Figure:
    """Plot the unknowns' best scores below the references', with and without their own groups."""
    figure, rule = create_figure(), result.rule
    axes = figure.subplots()
    rows = {
        "References,\nin their own group": (rule.within_scores, GREEN),
        "References,\nown group left out": (rule.between_scores, GREY),
        "Unknowns": (result.assignments.scores.min(axis=1), BLUE),
    }
    for position, (scores, color) in enumerate(rows.values()):
        finite = scores[np.isfinite(scores)]
        jitter = (np.arange(len(finite)) * _GOLDEN_RATIO + 0.5) % 1 - 0.5
        markers = axes.scatter(finite, position + 0.5 * jitter, 16, color, linewidths=0)
    tag_artists(markers, [SelectionKey(name) for name in result.unknowns.names])
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set_ylim(-0.5, len(rows) - 0.5)
    _draw_threshold(axes, result)
    add_merged_legend(figure, axes, position="top")
    return figure


@use_figure_style()
def plot_unknowns_in_space(result: SurfaceClassification) -> Figure:
    """Plot the unknowns in the references' MDS, each with a line to its nearest reference."""
    matrix, embedding = result.space.matrix, result.embedding
    figure, (axes,) = create_scatter_panels()
    indices = select_axes("MDS", embedding.dimensions)
    points, reference_count = embedding.coordinates[:, indices], len(matrix.names)
    nearest_rows = result.distances.argmin(axis=1).tolist()
    labels = {row: get_group_name(matrix.groups[row]) for row in nearest_rows}
    specimens = SpecimenPoints(
        [*matrix.names, *result.unknowns.names],
        [*matrix.groups, *[""] * len(nearest_rows)],
        points,
        np.arange(len(points)) >= reference_count,
        "Unknown",
        labels=labels if len(labels) <= _MAX_LABELLED_NEIGHBOURS else {},
    )
    legend = draw_specimens(axes, specimens)
    segments = np.stack([points[reference_count:], points[nearest_rows]], axis=1)
    lines = LineCollection(list(segments), colors=FOSSIL_COLOR, linewidths=0.8, linestyles=":")
    legend.entries["Nearest reference"] = axes.add_collection(lines)
    title_axes(axes, "MDS", indices)
    axes.set_title(format_mds_title(matrix.title, embedding))
    get_drawing().descriptions["subject"] = (
        f"Multidimensional scaling of {reference_count:,} references. Stars are projected onto it, "
        "and joined to the reference that is nearest in all dimensions."
    )
    legend.add_to(figure)
    return figure
