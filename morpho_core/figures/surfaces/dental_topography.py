"""Dental topography by group, and as colour maps on the crowns."""

from math import ceil, sqrt

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from morpho_core.figures.common.appearance import get_group_styles, select_colormap
from morpho_core.figures.common.colors import BLUE
from morpho_core.figures.common.group_styles import complete_group_styles
from morpho_core.figures.common.labels import label_categories
from morpho_core.figures.common.legends import add_legend
from morpho_core.figures.common.style import (
    create_figure,
    is_narrow,
    truncate_name,
    use_figure_style,
)
from morpho_core.figures.common.tags import tag_artists
from morpho_core.model.arrays import FloatArray
from morpho_core.model.table import SelectionKey
from morpho_core.surfaces.dental.result import MAIN_MEASURES, ToothTopography, Topography
from morpho_core.surfaces.geometry.mesh_geometry import compute_face_normals
from morpho_core.surfaces.processing.decimation import decimate

CURVATURE_COLORMAP = "RdBu_r"
MAX_CROWNS = 12
_MAX_LEGEND_ENTRIES = 12
_MAX_DRAWN_VERTICES = 8000


def compute_curvature_limit(result: Topography) -> float:
    """Return the color limit shared by all teeth: their largest 99th percentile of |curvature|."""
    return max(float(np.quantile(np.abs(tooth.curvature), 0.99)) for tooth in result.teeth)


def has_few_groups(result: Topography) -> bool:
    """Return whether the groups are few enough to have distinct markers in a legend."""
    return len(result.get_group_rows()) <= _MAX_LEGEND_ENTRIES


@use_figure_style()
def topography_figure(result: Topography, measures: tuple[str, ...] = MAIN_MEASURES) -> Figure:
    """Plot a panel for each measure, with a point for each tooth and a bar at each group's mean.

    Parameters
    ----------
    result : Topography
        The result of `topography`.
    measures : tuple of str, default ("ariaDNE", "DNE", "RFI", "OPCR")
        Names accepted by `Topography.values`.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, for `save_figure`.
    """
    members, styles = result.get_group_rows(), get_group_styles(result.groups)
    if list(members) == [""] and len(result.teeth) <= _MAX_LEGEND_ENTRIES:
        members = {result.names[row]: [row] for row in members[""]}
        styles = complete_group_styles(result.names, {})
    labels = [style.name for style in styles.values()] if any(styles) else ["All teeth"]
    has_distinct_styles = has_few_groups(result)
    uses_legend = has_distinct_styles and len(measures) > 1
    if uses_legend:
        row_count = 2 if is_narrow(len(measures)) and len(measures) % 2 == 0 else 1
        figure = create_figure(height_mm=50 + 25 * row_count)
        panels = figure.subplots(row_count, len(measures) // row_count, squeeze=False).ravel()
    else:
        figure = create_figure(height_mm=40 + 35 * len(measures))
        panels = figure.subplots(len(measures), squeeze=False)[:, 0]
    for axes, measure in zip(panels, measures, strict=True):
        values, handles = result.values(measure), []
        for position, (group, style) in enumerate(styles.items()):
            rows = members[group]
            jitter = (np.arange(len(rows)) * 0.618 + 0.5) % 1 - 0.5
            color, marker = (style.color, style.marker) if has_distinct_styles else (BLUE, "o")
            points = axes.scatter(
                position + 0.5 * jitter, values[rows], 16, color, marker=marker, linewidths=0
            )
            tag_artists(points, [SelectionKey(result.names[row]) for row in rows])
            handles.append(points)
            if len(rows) > 1:
                axes.hlines(
                    values[rows].mean(), position - 0.38, position + 0.38, "black", linewidth=1
                )
        label_categories(axes, labels)
        if uses_legend or axes is not panels[-1]:
            axes.set_xticks([])
        axes.set(ylabel=measure)
        axes.yaxis.set_major_locator(MaxNLocator(5))
        axes.grid(axis="y")
    figure.align_ylabels(panels)
    if uses_legend and len(labels) > 1:
        add_legend(figure, handles, labels)
    return figure


@use_figure_style()
def plot_crowns(result: Topography, first: int = 0) -> Figure:
    """Plot signed ariaDNE curvature on up to 12 crowns, each viewed along its occlusal axis.

    Parameters
    ----------
    result : Topography
        The result of `topography`.
    first : int, default 0
        The index of the first tooth to plot.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, for `save_figure`.
    """
    rows = range(first, min(first + MAX_CROWNS, len(result.teeth)))
    grid_row_count = ceil(sqrt(len(rows) / (1 if is_narrow(2) else 4)))
    figure = create_figure()
    panels = figure.subplots(
        grid_row_count, ceil(len(rows) / grid_row_count), squeeze=False
    ).ravel()
    limit = compute_curvature_limit(result)
    color_scale = ScalarMappable(
        Normalize(-limit, limit), colormaps[select_colormap(CURVATURE_COLORMAP)]
    )
    for axes in panels:
        axes.set_axis_off()
    for axes, row in zip(panels, rows, strict=False):
        _draw_crown(axes, result.teeth[row], color_scale)
        name = truncate_name(
            result.names[row], (40 if is_narrow(2) else 96) // (len(panels) // grid_row_count)
        )
        axes.set_title(name, loc="center", fontsize=7, pad=2)
        tag_artists([axes], [SelectionKey(result.names[row])])
    label = "Convexity (ariaDNE)"
    figure.colorbar(color_scale, ax=panels, label=label, fraction=0.03, pad=0.02, aspect=25)
    return figure


def _draw_crown(axes: Axes, tooth: ToothTopography, color_scale: ScalarMappable) -> None:
    mesh, curvature = tooth.mesh, tooth.curvature
    if len(mesh.vertices) > _MAX_DRAWN_VERTICES:
        from scipy.spatial import KDTree

        mesh = decimate(mesh, _MAX_DRAWN_VERTICES)
        curvature = curvature[KDTree(tooth.mesh.vertices).query(mesh.vertices)[1]]
    corners: FloatArray = (mesh.vertices @ tooth.frame.T)[mesh.faces]
    normals = compute_face_normals(mesh) @ tooth.frame.T
    front_faces = np.flatnonzero(normals[:, 2] > 0)
    front_faces = front_faces[np.argsort(corners[front_faces, :, 2].sum(axis=1))]
    colors = color_scale.to_rgba(curvature[mesh.faces[front_faces]].mean(axis=1))[:, :3]
    colors *= 0.72 + 0.28 * np.clip(normals[front_faces] @ [-0.3, 0.3, 0.9], 0, 1)[:, None]
    faces = PolyCollection(
        list(corners[front_faces, :, :2]),
        facecolors=colors,
        linewidths=0,
        antialiased=False,
        rasterized=True,
    )
    axes.add_collection(faces)
    axes.margins(0.02)
    axes.autoscale_view()
    axes.set_aspect("equal")
