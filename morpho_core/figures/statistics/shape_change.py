"""Pictures of shape change: lollipops, deformation grids, wireframes and warped surfaces."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from morpho_core.figures.common.appearance import get_drawing, get_group_name
from morpho_core.figures.common.colors import BLUE, GREY, VERMILION
from morpho_core.figures.common.style import (
    MM_PER_INCH,
    create_figure,
    truncate_name,
    use_figure_style,
)
from morpho_core.figures.common.surface import draw_surface
from morpho_core.figures.common.tags import tag_artists
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.table import SelectionKey, append_unit
from morpho_core.morphometrics.shape_change.change import PictureStyle, ShapeChange
from morpho_core.surfaces.geometry.proxy_mesh import ProxyMesh

DISTANCE_COLORMAP = "YlOrRd"
_REFERENCE_COLOR = "#bbbbbb"
_MAX_FACES = 80_000
_PANEL_WIDTH_FRACTION = 0.47
_MAX_ASPECT = 1.24
_CAPTIONS = {
    "lollipops": "Each line starts halfway between the two shapes.",
    "grid": "The grid is square halfway between the two shapes.",
    "wireframe": "Grey is halfway between the two shapes.",
    "surface": "Colours are not magnified.",
}


@use_figure_style()
def plot_shape_change(
    change: ShapeChange, style: PictureStyle | None = None, magnification: float | None = None
) -> Figure:
    """Draw the two ends of a shape change side by side, in two views if it is in 3D.

    Parameters
    ----------
    change : ShapeChange
        One of a result's `shape_changes`.
    style : {"lollipops", "grid", "wireframe", "surface"}, optional
        The default is a surface if there is a scan, a grid in 2D, and otherwise lollipops.
    magnification : float, optional
        The factor on each shape's difference from their midpoint. The default makes it visible.

    Returns
    -------
    matplotlib.figure.Figure
        With the magnification in its caption.
    """
    styles = change.list_styles()
    style, magnification = style or styles[0], magnification or change.default_magnification
    if style not in styles:
        raise MorphoError(f"These data allow the styles {format_list(styles)}, but not {style}.")
    figure, frames = create_figure(compress=True), change.list_view_frames()
    panels = np.empty((len(frames), 2), object)
    grid = figure.add_gridspec(*panels.shape, wspace=0.05)
    for row, column in np.ndindex(panels.shape):
        panels[row, column] = figure.add_subplot(grid[row, column])
    factors = -magnification, magnification
    if style == "surface":
        _draw_surfaces(figure, panels, change, factors)
    else:
        for row, column in np.ndindex(panels.shape):
            axes: Any = panels[row, column]
            draw_landmark_change(axes, change, style, frames[row], factors[column])
    title, labels = _rename_groups(change)
    for axes, label in zip(panels[0], labels, strict=True):
        axes.set_title(truncate_name(label, 40), loc="center")

    boxes = [Bbox.union([axes.dataLim for axes in row]) for row in panels]
    left, right = min(box.x0 for box in boxes), max(box.x1 for box in boxes)
    margin = 0.02 * (right - left)
    for row_panels, box in zip(panels, boxes, strict=True):
        for axes in row_panels:
            axes.set(xlim=(left - margin, right + margin), ylim=(box.y0 - margin, box.y1 + margin))
            axes.set_aspect("equal")
            axes.set_axis_off()
    heights = [(box.height + 2 * margin) / (right - left + 2 * margin) for box in boxes]
    grid.set_height_ratios(heights)
    panel_height = _PANEL_WIDTH_FRACTION * min(sum(heights), _MAX_ASPECT) * figure.get_figwidth()
    figure.set_figheight(max(16 / MM_PER_INCH + panel_height, 50 / MM_PER_INCH))
    factor = "not magnified" if magnification == 1 else f"magnified ×{magnification:g}"
    caption = f"{truncate_name(title, 60)}, {factor}."
    if style != "surface" or magnification != 1:
        caption += f" {_CAPTIONS[style]}"
    figure.supxlabel(caption, fontsize=7.5)
    return figure


def _rename_groups(change: ShapeChange) -> tuple[str, list[str]]:
    """Return the title and the labels of `change`, with the display names of any groups."""
    groups = get_drawing().appearance.groups
    candidates = *change.labels, change.title.partition(": ")[0]
    names = {label: get_group_name(label) for label in candidates if label in groups}
    pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    title = re.sub(rf"(?<!\w)(?:{pattern})(?!\w)", lambda match: names[match[0]], change.title)
    return title, [names.get(label, label) for label in change.labels]


def draw_landmark_change(
    axes: Axes, change: ShapeChange, style: PictureStyle, frame: FloatArray, magnification: float
) -> None:
    plane, indices = frame[:2].T, change.drawn_indices
    reference, points = change.center @ plane, change.compute_landmarks(magnification) @ plane

    def add_lines(lines: FloatArray | list[FloatArray], color: str, width: float) -> None:
        axes.add_collection(LineCollection(list(lines), colors=color, linewidths=width, zorder=1))

    if style == "grid":
        lines = change.compute_grid_lines(frame, magnification)
        add_lines([line @ plane for line in lines], GREY, 0.4)
        add_lines(points[change.defined_edges], BLUE, 0.7)
    elif style == "wireframe":
        add_lines(reference[change.edges], _REFERENCE_COLOR, 0.9)
        add_lines(points[change.edges], BLUE, 0.9)
    else:
        if change.space.faces is None:
            add_lines(reference[change.edges], "#dddddd", 0.6)
        add_lines(np.stack([reference, points], axis=1)[indices], VERMILION, 1.1)
    size = 7 if len(indices) < 80 else 3
    markers = axes.scatter(
        points[indices, 0], points[indices, 1], s=size, c=BLUE, linewidths=0, zorder=2
    )
    tag_artists(markers, [SelectionKey(landmark=int(index)) for index in indices])


def create_distance_scale(change: ShapeChange) -> tuple[str, tuple[float, float]]:
    """Return the title and limits of the colour scale of `change.surface_distances`."""
    limit = float(change.surface_distances.max()) or 1.0
    return append_unit("Distance between the shapes", change.space.unit), (0, limit)


def _draw_surfaces(
    figure: Figure, panels: np.ndarray, change: ShapeChange, factors: tuple[float, float]
) -> None:
    title, limits = create_distance_scale(change)
    color_scale = ScalarMappable(Normalize(*limits), DISTANCE_COLORMAP)
    meshes, distances = [change.warp_mesh(factor) for factor in factors], change.surface_distances
    if len(meshes[0].faces) > 2 * _MAX_FACES:
        proxy = ProxyMesh.from_mesh(meshes[0].vertices, meshes[0].faces, _MAX_FACES)
        indices = proxy.vertex_indices
        distances = distances[indices]
        meshes = [
            replace(mesh, vertices=mesh.vertices[indices], faces=proxy.faces, colors=None)
            for mesh in meshes
        ]
    colors = color_scale.to_rgba(distances)
    for row_panels, frame in zip(panels, change.list_view_frames(), strict=True):
        for axes, mesh in zip(row_panels, meshes, strict=True):
            draw_surface(axes, mesh, frame, colors)
    figure.colorbar(color_scale, ax=panels, label=title, fraction=0.025, pad=0.02, aspect=25)
