"""Scatter plots of any distances between specimens."""

from dataclasses import replace
from typing import Protocol, runtime_checkable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from morpho_core.figures.common.appearance import NO_GROUP_LABEL
from morpho_core.figures.common.colors import GREY
from morpho_core.figures.common.style import use_figure_style
from morpho_core.figures.scatter.ordination_axes import select_axes, title_axes
from morpho_core.figures.scatter.specimens import (
    ScatterLegend,
    SpecimenPoints,
    create_scatter_panels,
    draw_specimens,
)
from morpho_core.model.errors import MorphoError
from morpho_core.numerics.mds import MAX_DIMENSIONS, MdsEmbedding
from morpho_core.shapespace.comparison.distance_matrix import DistanceMatrix, validate_distances


@runtime_checkable
class HasMatrix(Protocol):
    @property
    def matrix(self) -> DistanceMatrix: ...


type DistanceSource = DistanceMatrix | HasMatrix | ArrayLike


def to_distance_matrix(distances: DistanceSource) -> DistanceMatrix:
    if isinstance(distances, DistanceMatrix):
        return distances
    if isinstance(distances, HasMatrix):
        return distances.matrix
    matrix = DistanceMatrix.from_array(distances)
    return replace(matrix, values=validate_distances(matrix))


def list_axis_pairs(dimensions: int) -> list[tuple[int, int]]:
    """Return the fewest pairs of axis numbers that show every axis.

    >>> list_axis_pairs(3), list_axis_pairs(4)
    ([(1, 2), (1, 3)], [(1, 2), (3, 4)])
    """
    numbers = range(1, dimensions + 1, 2)
    return [(number, number + 1) if number < dimensions else (1, number) for number in numbers]


def format_mds_title(distance_title: str, embedding: MdsEmbedding) -> str:
    dimensions = f" in {embedding.dimensions} dimensions" if embedding.dimensions > 2 else ""
    return f"{distance_title} (stress {embedding.stress:.2f}{dimensions})"


def draw_mds(
    panel: Axes,
    matrix: DistanceMatrix,
    embedding: MdsEmbedding,
    axis_pair: tuple[int, int],
    *,
    tree: bool = False,
    unknown: str = "",
) -> ScatterLegend:
    """Draw two axes, numbered from 1, with the groups' convex hulls or with the spanning tree."""
    points = embedding.coordinates[:, np.subtract(axis_pair, 1)]
    if tree:
        panel.add_collection(
            LineCollection(list(points[matrix.spanning_tree]), colors=GREY, linewidths=0.7)
        )
    specimens = SpecimenPoints(
        matrix.names,
        matrix.groups,
        points,
        ~matrix.fitted_mask,
        NO_GROUP_LABEL if any(matrix.groups) else "Damaged",
        "Damaged",
        first_label=unknown,
    )
    legend = draw_specimens(panel, specimens, "none" if tree else "hull")
    # Equal extents give every panel of one embedding the same scale.
    ranges = np.ptp(embedding.coordinates, axis=0)
    center = (points.min(axis=0) + points.max(axis=0)) / 2
    extent = np.array([ranges.max(), ranges[1:].max()]) / 2
    panel.update_datalim([center - extent, center + extent])
    title_axes(panel, "MDS", [number - 1 for number in axis_pair])
    return legend


@use_figure_style()
def mds_figure(
    distances: DistanceSource,
    *,
    dimensions: int | None = None,
    axes: tuple[int, int] | None = None,
    tree: bool = False,
    unknown: str = "",
) -> Figure:
    """Plot the specimens by metric multidimensional scaling, coloured by group.

    Parameters
    ----------
    distances : result, DistanceMatrix or array_like of shape (n, n)
        A result that has a `matrix`, such as that of `compare_surfaces`, or the distances alone.
    dimensions : int, optional
        The number of axes to fit, from 2 to 6. The default is the fewest that include `axes` and
        have a stress of at most 0.2.
    axes : (int, int), optional
        The two axes to plot, numbered from 1. By default all are shown, in up to three panels.
    tree : bool, default False
        Draw the minimum spanning tree in place of the groups' convex hulls.
    unknown : str, optional
        The name of the ungrouped specimen that is labelled first. The others follow, up to 30.

    Returns
    -------
    matplotlib.figure.Figure
        With the stress of the whole fit in its title.
    """
    matrix = to_distance_matrix(distances)
    if dimensions is not None and dimensions not in range(2, MAX_DIMENSIONS + 1):
        raise MorphoError(f"dimensions must be from 2 to {MAX_DIMENSIONS}, not {dimensions}.")
    axis_numbers = range(1, (dimensions or MAX_DIMENSIONS) + 1)
    if axes is not None and not len(axes) == len(set(axes) & set(axis_numbers)) == 2:
        raise MorphoError(
            f"axes must be two different numbers from 1 to {axis_numbers[-1]}, not {axes}."
        )
    embedding = matrix.get_embedding(dimensions or max(matrix.embedding.dimensions, *axes or (2,)))
    axis_pairs = [axes] if axes else list_axis_pairs(embedding.dimensions)
    if len(axis_pairs) == 1:
        default = [number - 1 for number in axis_pairs[0]]
        first, second = select_axes("MDS", embedding.dimensions, default)
        axis_pairs = [(first + 1, second + 1)]
    figure, panels = create_scatter_panels(len(axis_pairs))
    for panel, axis_pair in zip(panels, axis_pairs, strict=True):
        legend = draw_mds(panel, matrix, embedding, axis_pair, tree=tree, unknown=unknown)
    panels[0].set_title(format_mds_title(matrix.title, embedding))
    legend.add_to(figure)
    return figure
