"""A distance matrix as a heat map, a dendrogram, a confusion matrix and a ranking."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, Locator
from scipy.cluster.hierarchy import leaves_list

from morpho_core.figures.common.appearance import get_group_names, get_group_styles
from morpho_core.figures.common.colors import GREY
from morpho_core.figures.common.labels import label_categories
from morpho_core.figures.common.legends import add_group_legend
from morpho_core.figures.common.style import create_figure, truncate_name, use_figure_style
from morpho_core.figures.common.tags import tag_artists
from morpho_core.model.arrays import IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.shapespace.comparison.distance_matrix import DistanceMatrix

from .scatter import DistanceSource, to_distance_matrix

PLOTTED_NEIGHBOUR_COUNT = 10
_LINE_SPACING = 1.06
_MAX_LABELLED_SPECIMENS = 64
_MAX_LEGEND_GROUPS = 8
_MAX_ANNOTATED_GROUPS = 14


class _AllOrNoneLocator(Locator):
    """A tick for every row if all labels fit, and otherwise none, since a subset would mislead."""

    def __init__(self, axes: Axes, axis_name: str, tick_count: int) -> None:
        self._axes, self._axis_name, self._tick_count = axes, axis_name, tick_count

    def __call__(self) -> list[float]:
        box = self._axes.bbox
        pixels = box.width if self._axis_name == "x" else box.height
        label_size = float(
            getattr(self._axes, f"{self._axis_name}axis").majorTicks[0].label1.get_fontsize()
        )
        if pixels * 72 / self._axes.figure.dpi < _LINE_SPACING * label_size * self._tick_count:
            return []
        return list(range(self._tick_count))


def _label_rows(axes: Axes, axis_name: str, names: Sequence[str]) -> None:
    axis: Axis = axes.xaxis if axis_name == "x" else axes.yaxis
    labels = [truncate_name(name, 24) for name in names]
    axis.set_major_locator(_AllOrNoneLocator(axes, axis_name, len(labels)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: labels[round(value) % len(labels)]))
    axis.set_tick_params(length=0, labelsize=6, labelrotation=90 if axis_name == "x" else 0)


def _label_specimens(
    figure: Figure, axes: Axes, axis_name: str, matrix: DistanceMatrix, order: IntArray
) -> None:
    """Label the specimens. Many groups are named in the tick labels, and a few in a legend."""
    names = [matrix.names[index] for index in order]
    if len(set(matrix.groups)) > _MAX_LEGEND_GROUPS and len(order) <= _MAX_LABELLED_SPECIMENS:
        groups = get_group_names(matrix.groups)
        names = [f"{groups[index]} {matrix.names[index]}".strip() for index in order]
    else:
        add_group_legend(figure, matrix.groups)
    _label_rows(axes, axis_name, names)


def _draw_leaf_markers(axes: Axes, matrix: DistanceMatrix, order: IntArray, y: float) -> None:
    """Draw each specimen's group marker in `order`, at height `y`."""
    positions, groups = np.argsort(order), np.array(matrix.groups)
    size = float(np.clip(2000 / len(order), 5, 12))
    for group, style in get_group_styles(matrix.groups).items():
        rows = np.flatnonzero(groups == group).tolist()
        face_color = style.color if group or not any(matrix.groups) else "white"
        markers = axes.scatter(
            positions[rows],
            [y] * len(rows),
            size,
            face_color,
            marker=style.marker,
            ec=style.color,
            lw=0.6,
            zorder=3,
        )
        tag_artists(markers, [matrix.keys[row] for row in rows])


@use_figure_style()
def heat_map_figure(distances: DistanceSource) -> Figure:
    """Plot every distance as a heat map.

    Parameters
    ----------
    distances : result, DistanceMatrix or array_like of shape (n, n)
        A result that has a `matrix`, such as that of `compare_surfaces`, or the distances alone.

    Returns
    -------
    matplotlib.figure.Figure
        With the specimens in the dendrogram's order.
    """
    matrix = to_distance_matrix(distances)
    specimen_count, order = len(matrix.names), leaves_list(matrix.linkage)
    figure = create_figure(height_mm=155 if 24 < specimen_count <= _MAX_LABELLED_SPECIMENS else 110)
    axes, values = figure.subplots(), matrix.values[np.ix_(order, order)].astype(float)
    np.fill_diagonal(values, np.nan)
    image = axes.imshow(values, aspect="auto", interpolation="nearest")
    figure.colorbar(image, label=matrix.title, aspect=30, pad=0.02).outline.set_visible(False)
    edge, margin = specimen_count - 0.5, max(1, specimen_count / 18)
    _draw_leaf_markers(axes, matrix, order, edge + margin / 2)
    axes.set(xlim=(-0.5, edge), ylim=(edge + margin, -0.5), xticks=[])
    axes.set(xlabel="Specimens, in the dendrogram’s order")
    axes.spines[:].set_visible(False)
    _label_specimens(figure, axes, "y", matrix, order)
    return figure


@use_figure_style()
def dendrogram_figure(distances: DistanceSource) -> Figure:
    """Plot the average-linkage dendrogram, which shows similarity, not descent.

    Parameters
    ----------
    distances : result, DistanceMatrix or array_like of shape (n, n)
        A result that has a `matrix`, such as that of `compare_surfaces`, or the distances alone.

    Returns
    -------
    matplotlib.figure.Figure
        With each node at the mean distance between its clusters.
    """
    figure, matrix = create_figure(height_mm=95), to_distance_matrix(distances)
    axes, order = figure.subplots(), leaves_list(matrix.linkage)
    nodes, brackets = [(float(x), 0.0) for x in np.argsort(order)], []
    for first, second, height, _ in matrix.linkage:
        left, right = nodes[int(first)], nodes[int(second)]
        brackets.append([left, (left[0], height), (right[0], height), right])
        nodes.append(((left[0] + right[0]) / 2, height))
    axes.add_collection(LineCollection(brackets, colors=GREY, linewidths=0.8))
    _draw_leaf_markers(axes, matrix, order, 0)
    top = nodes[-1][1] or 1
    axes.set(xlim=(-1, len(order)), ylim=(-0.04 * top, 1.03 * top), ylabel=matrix.title)
    axes.spines["bottom"].set_visible(False)
    _label_specimens(figure, axes, "x", matrix, order)
    return figure


@use_figure_style()
def confusion_figure(distances: DistanceSource) -> Figure:
    """Plot the confusion matrix of nearest-neighbour classification.

    Parameters
    ----------
    distances : result, DistanceMatrix or array_like of shape (n, n)
        A result that has a `matrix`, such as that of `compare_surfaces`, or the distances alone.

    Returns
    -------
    matplotlib.figure.Figure
        With true groups as rows. Each specimen is left out together with its individual.
    """
    matrix = to_distance_matrix(distances)
    if (classification := matrix.classification) is None:
        raise MorphoError("Classification needs two groups, one of them with two individuals.")
    return plot_confusion(
        classification.confusion, classification.groups, "Group of the nearest specimen"
    )


@use_figure_style()
def plot_confusion(confusion: IntArray, groups: Sequence[str], assigned_title: str) -> Figure:
    """Plot counts by true group (rows) and assigned group (columns)."""
    nonempty = np.flatnonzero(confusion.any(axis=0) | confusion.any(axis=1))
    styles = get_group_styles(groups)
    order = sorted(nonempty.tolist(), key=lambda index: styles[groups[index]].position)
    counts, names = confusion[np.ix_(order, order)], [styles[groups[index]].name for index in order]
    figure = create_figure(height_mm=float(np.clip(45 + 4 * len(names), 75, 170)))
    axes = figure.subplots()
    fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    image = axes.imshow(fractions, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    if len(names) <= _MAX_ANNOTATED_GROUPS:
        for true, assigned in np.argwhere(counts):
            color = "white" if fractions[true, assigned] > 0.6 else "black"
            text = str(counts[true, assigned])
            axes.text(assigned, true, text, ha="center", va="center", color=color)
    else:
        figure.colorbar(image, label="Fraction of the true group", aspect=30, pad=0.02)
    label_categories(axes, names)
    _label_rows(axes, "y", names)
    axes.set(
        xlim=(-0.5, len(names) - 0.5),
        xlabel=assigned_title,
        ylabel="True group",
        title=f"{confusion.trace()} of {confusion.sum()} assigned to their own group",
    )
    return figure


@use_figure_style()
def nearest_figure(distances: DistanceSource, specimen: str) -> Figure:
    """Plot the distances from one specimen to its ten nearest neighbours.

    Parameters
    ----------
    distances : result, DistanceMatrix or array_like of shape (n, n)
        A result that has a `matrix`, such as that of `compare_surfaces`, or the distances alone.
    specimen : str
        The specimen's name, such as that of a fossil of unknown group.

    Returns
    -------
    matplotlib.figure.Figure
        With a bar for each neighbour, coloured by group.
    """
    matrix = to_distance_matrix(distances)
    if specimen not in matrix.names:
        raise MorphoError(f"“{specimen}” is not among the specimens compared.")
    figure, index = create_figure(), matrix.names.index(specimen)
    axes, nearest = figure.subplots(), matrix.find_nearest(index, PLOTTED_NEIGHBOUR_COUNT)
    styles, groups = get_group_styles(matrix.groups), get_group_names(matrix.groups)
    colors = [styles[matrix.groups[other]].color for other in nearest]
    bars = axes.barh(range(len(nearest)), matrix.values[index, nearest], color=colors)
    tag_artists(bars, [matrix.keys[other] for other in nearest])
    axes.bar_label(bars, [truncate_name(groups[other]) for other in nearest], padding=3)
    axes.set_yticks(range(len(nearest)), [truncate_name(matrix.names[other]) for other in nearest])
    axes.tick_params("y", length=0)
    axes.margins(x=0.25, y=0.02)
    axes.invert_yaxis()
    group = f" ({truncate_name(groups[index])})" if groups[index] else ""
    axes.set(xlabel=matrix.title, title=f"Nearest to {truncate_name(specimen)}{group}")
    return figure
