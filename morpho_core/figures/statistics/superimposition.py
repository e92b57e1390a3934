"""Figures of a Procrustes superimposition."""

from itertools import combinations

import numpy as np
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure

from morpho_core.figures.common.colors import BLUE, GREY, VERMILION
from morpho_core.figures.common.point_labels import add_point_label
from morpho_core.figures.common.style import (
    create_panel_row,
    truncate_name,
    use_figure_style,
)
from morpho_core.morphometrics.superimposition import Superimposition

from .variation import plot_by_group

_MAX_LABELS = 12
_MAX_VECTOR_POINTS = 5000


@use_figure_style()
def plot_superimposition(result: Superimposition) -> Figure:
    """Plot every specimen's landmarks round the consensus, along its principal axes.

    Parameters
    ----------
    result : Superimposition
        The result of `superimpose_sample`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    basis = np.linalg.svd(result.consensus, full_matrices=False)[2].T
    points, consensus = np.concatenate(result.sample.coordinates) @ basis, result.consensus @ basis
    views = list(combinations(range(len(basis)), 2))
    figure, panels = create_panel_row(len(views), 70)
    for axes, (x, y) in zip(panels, views, strict=True):
        is_dense = len(points) > _MAX_VECTOR_POINTS
        axes.scatter(
            points[:, x], points[:, y], s=1.5, c=GREY, lw=0, alpha=0.5, rasterized=is_dense
        )
        axes.scatter(consensus[:, x], consensus[:, y], s=8, c=BLUE, lw=0)
        axes.set(xlabel=f"Axis {x + 1}", ylabel=f"Axis {y + 1}")
        axes.set_aspect("equal", adjustable="datalim")
    return figure


@use_figure_style()
def plot_procrustes_distances(result: Superimposition) -> Figure:
    """Plot each specimen's distance from its group's mean, and name the farthest outliers.

    Parameters
    ----------
    result : Superimposition
        The result of `superimpose_sample`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    sample, distances = result.sample, result.distances
    figure = plot_by_group(sample.names, sample.groups, distances, "Procrustes distance")
    axes = figure.axes[0]
    points = np.vstack(
        [
            np.asarray(markers.get_offsets())
            for markers in axes.collections
            if isinstance(markers, PathCollection)
        ]
    )
    outlier_rows = sorted(
        np.flatnonzero(result.outlier_mask).tolist(), key=lambda row: -distances[row]
    )
    for row in outlier_rows[:_MAX_LABELS]:
        point, name = points[np.abs(points[:, 1] - distances[row]).argmin()], sample.names[row]
        add_point_label(axes, truncate_name(name), point, name, color=VERMILION)
    return figure
