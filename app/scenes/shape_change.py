"""The 3D view of a shape change, at any magnification."""

import numpy as np

from morpho_core.figures.common.colors import BLUE, GREY, VERMILION
from morpho_core.model.orientation import Anatomy
from morpho_core.model.table import SelectionKey
from morpho_core.morphometrics.shape_change.change import PictureStyle, ShapeChange

from .scene import ColorScale, Labels, Layer, Lines, Points, Scene, Surface

_REFERENCE_COLOR = "#b0b0b0"
# Spheres of the usual size would hide short lollipops.
_LANDMARK_SIZE = 0.55


def build_shape_change_scene(
    change: ShapeChange, style: PictureStyle, subject: str, magnification: float
) -> Scene:
    """Show `change.low` at a `magnification` of −1, and `change.high` at 1."""
    from morpho_core.figures.statistics.shape_change import DISTANCE_COLORMAP, create_distance_scale

    legend = {change.labels[magnification >= 0]: BLUE}
    factor = f"Magnified ×{abs(magnification):.3g}"
    layers: list[Layer]
    mesh = None
    if style == "surface":
        mesh, (title, limits) = change.warp_mesh(magnification), create_distance_scale(change)
        color = ColorScale(change.surface_distances, title, limits, DISTANCE_COLORMAP)
        layers = [Surface(mesh.vertices, mesh.faces, color)]
    else:
        layers = _build_line_layers(change, style, magnification)
    legend[factor] = VERMILION if style == "lollipops" else GREY
    scheme, points = change.space.scheme, change.compute_landmarks(magnification)
    if scheme or style != "surface":
        indices = change.drawn_indices
        keys = [SelectionKey(landmark=int(index)) for index in indices]
        layers.append(Points(points[indices], BLUE, keys, _LANDMARK_SIZE, name="Landmarks"))
    if scheme:
        layers.append(Labels(points, scheme.names, optional=True))
    view = "oblique" if style == "surface" and scheme else "side"
    anatomy = Anatomy(points, scheme.names, mesh) if scheme and points.shape[1] == 3 else None
    return Scene(layers, subject, change.space.unit, legend, change.anatomical_axes, view, anatomy)


def _build_line_layers(
    change: ShapeChange, style: PictureStyle, magnification: float
) -> list[Layer]:
    reference, points = change.center, change.compute_landmarks(magnification)
    if style == "grid":
        lines = change.compute_grid_lines(change.list_view_frames()[0], magnification)
        segments = np.concatenate([np.stack([line[:-1], line[1:]], axis=1) for line in lines])
        return [
            Lines(segments, GREY, 1, name="Grid"),
            Lines(points[change.defined_edges], BLUE, name="Wireframe"),
        ]
    layers: list[Layer] = []
    if change.space.faces is None:
        layers.append(Lines(reference[change.edges], _REFERENCE_COLOR, 1, name="Mean shape"))
    if style == "wireframe":
        return [*layers, Lines(points[change.edges], BLUE, 2, name="Wireframe")]
    return [
        *layers,
        Lines(
            np.stack([reference, points], axis=1)[change.drawn_indices],
            VERMILION,
            3,
            name="Displacements",
        ),
    ]
