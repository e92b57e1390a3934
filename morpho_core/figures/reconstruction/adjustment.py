"""Before and after sliding or retrodeformation."""

from itertools import pairwise

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from morpho_core.figures.common.colors import BLUE, GREY, ORANGE
from morpho_core.figures.common.labels import label_categories
from morpho_core.figures.common.legends import add_legend
from morpho_core.figures.common.style import (
    create_figure,
    create_panel_row,
    is_narrow,
    use_figure_style,
)
from morpho_core.figures.common.tags import tag_artists
from morpho_core.landmarks.active_orientation import find_active_axes
from morpho_core.landmarks.orientation import estimate_anatomical_axes
from morpho_core.model.arrays import FloatArray
from morpho_core.model.orientation import Anatomy
from morpho_core.model.sample import Sample
from morpho_core.model.table import SelectionKey, append_unit
from morpho_core.reconstruction.adjustment.result import Adjustment
from morpho_core.reconstruction.adjustment.retrodeformation_result import Retrodeformation
from morpho_core.reconstruction.adjustment.sliding_result import Sliding

BEFORE_COLOR = ORANGE
AFTER_COLOR = BLUE


@use_figure_style()
def plot_before_after(result: Adjustment, specimen: int = 0) -> Figure:
    """Plot one specimen's landmarks from three sides, each joined to its previous position.

    Parameters
    ----------
    result : Sliding or Retrodeformation
        From `slide` or `retrodeform`.
    specimen : int, default 0
        The specimen's index in `result.sample`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    sample = result.sample
    before, after = result.before.coordinates[specimen], sample.coordinates[specimen]
    present = np.flatnonzero(~np.isnan(after[:, 0]))
    views = _choose_views(sample, specimen)
    moved = np.flatnonzero(result.movement[specimen] > 0)
    scheme = sample.scheme
    edges = [*scheme.wireframe, *(step for curve in scheme.curves for step in pairwise(curve))]
    all_points = np.vstack([after[present], before[moved]])
    widths = [np.ptp(all_points @ plane[0]) + 1e-9 for plane in views.values()]
    figure, panels = create_panel_row(len(views), 75, 55, sharey=True, width_ratios=widths)
    for panel, (title, plane) in zip(panels, views.items(), strict=True):
        start, end = before @ plane.T, after @ plane.T
        center = (end[present].min(axis=0) + end[present].max(axis=0)) / 2
        start, end = start - center, end - center
        outline = end[np.array(edges, int).reshape(-1, 2)]
        displacements = np.stack([start, end], axis=1)[moved]
        for lines, color in ((outline, "#d8d8d8"), (displacements, BEFORE_COLOR)):
            panel.add_collection(LineCollection(list(lines), colors=color, lw=0.6, zorder=1))
        (start_x, start_y), (end_x, end_y) = start[moved].T, end[present].T
        handles = [
            panel.scatter(
                start_x, start_y, s=12, facecolors="none", edgecolors=BEFORE_COLOR, lw=0.8
            ),
            panel.scatter(end_x, end_y, s=9, color=AFTER_COLOR, linewidths=0, zorder=3),
        ]
        tag_artists(
            handles[1], [SelectionKey(sample.names[specimen], int(index)) for index in present]
        )
        panel.set(title=title, aspect="equal", xlabel=append_unit("Position", sample.unit))
    for panel in panels if is_narrow(len(panels)) else panels[:1]:
        panel.set(ylabel=append_unit("Position", sample.unit))
    add_legend(figure, handles, ["Before", "After"])
    return figure


def _choose_views(sample: Sample, specimen: int) -> dict[str, FloatArray]:
    """Return each panel's horizontal and vertical direction, by title."""
    points = sample.coordinates[specimen]
    if sample.dimensions == 2:
        return {"": np.eye(2)}
    axes = find_active_axes(Anatomy(points, sample.scheme.names))
    if axes is None:
        axes = estimate_anatomical_axes(points, sample.scheme, sample.meshes[specimen])
    if axes is not None:
        return {"Front": axes[[0, 2]], "Side": axes[[1, 2]], "Top": axes[[0, 1]]}
    axes = np.linalg.eigh(np.cov(points[~sample.missing[specimen]].T))[1].T
    return {"End on": axes[[0, 1]], "Side on": axes[[2, 1]], "Edge on": axes[[0, 2]]}


@use_figure_style()
def plot_bending_energy(result: Sliding) -> Figure:
    """Plot each specimen's bending energy before and after sliding.

    Parameters
    ----------
    result : Sliding
        From `slide`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    rows = result.adjusted_rows
    names = [result.sample.names[row] for row in rows]
    energies = result.energy_before[rows], result.energy_after[rows]
    return _plot_pairs(
        energies, names, [SelectionKey(name) for name in names], "Specimen", "Bending energy"
    )


@use_figure_style()
def plot_asymmetry(result: Retrodeformation, specimen: int = 0) -> Figure:
    """Plot each landmark's distance from its partner's mirror image, once for each pair.

    Parameters
    ----------
    result : Retrodeformation
        From `retrodeform`.
    specimen : int, default 0
        The specimen's index in `result.sample`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    sample, indices = result.sample, result.list_distinct_landmarks(specimen)
    return _plot_pairs(
        (result.asymmetry_before[specimen, indices], result.asymmetry_after[specimen, indices]),
        [sample.scheme.names[index] for index in indices],
        [SelectionKey(sample.names[specimen], index) for index in indices],
        "Midline landmark or pair",
        append_unit("Asymmetry", sample.unit),
    )


def _plot_pairs(
    values: tuple[FloatArray, FloatArray],
    names: list[str],
    keys: list[SelectionKey],
    x_label: str,
    y_label: str,
) -> Figure:
    figure = create_figure()
    axes = figure.subplots()
    positions = np.arange(len(names))
    axes.vlines(positions, *values, color=GREY, linewidth=0.6)
    handles = [
        axes.scatter(
            positions, values[0], s=16, facecolors="white", edgecolors=BEFORE_COLOR, zorder=3
        ),
        axes.scatter(positions, values[1], s=14, color=AFTER_COLOR, zorder=3, clip_on=False),
    ]
    for points in handles:
        tag_artists(points, keys)
    label_categories(axes, names)
    axes.set(xlabel=x_label, ylabel=y_label, ylim=(0, None))
    axes.grid(axis="y")
    add_legend(figure, handles, ["Before", "After"])
    return figure
