"""Applying a `ViewStyle` to a scene: object overrides, the clipping plane and rulers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from morpho_core.figures.common.colors import VERMILION
from morpho_core.model.view_settings import ClippingPlane, ObjectStyle, Ruler, ViewStyle

from ..scenes.scene import (
    Ellipsoids,
    Labels,
    Layer,
    Lines,
    Plane,
    Points,
    Scene,
    SceneObject,
    Surface,
)
from .camera import format_length
from .view_state import is_flat, sample_extent_points

_DEFAULT_NAMES = {Surface: "Surface", Points: "Points", Lines: "Lines", Ellipsoids: "Ellipsoids"}
RULER_NAME, RULER_COLOR = "Rulers", VERMILION


def apply_view_style(scene: Scene, style: ViewStyle) -> Scene:
    """Return `scene` with a name on every object, and with the overrides of `style`."""
    rulers = [ruler for ruler in style.rulers if ruler.subject == scene.subject]
    layers: list[Layer] = []
    # The new color of each original one that the legend shows, or `None` if it is hidden.
    legend_colors: dict[str, str | None] = {}
    for layer in [*scene.layers, *_build_ruler_layers(rulers, scene.unit)]:
        if isinstance(layer, Labels):
            if style.objects.get(layer.name, ObjectStyle()).is_visible:
                layers.append(layer)
            continue
        name = layer.name or _choose_name(layer, scene)
        styled = _apply_object_style(replace(layer, name=name), style.objects.get(name))
        layers.append(styled)
        if isinstance(layer.color, str) and not legend_colors.get(layer.color):
            legend_colors[layer.color] = str(styled.color) if styled.opacity else None
    legend = {
        label: new_color
        for label, color in scene.legend.items()
        if (new_color := legend_colors.get(color, color))
    }
    plane = _locate_plane(scene, style.clipping_plane) if style.clipping_plane else None
    return replace(scene, layers=layers, legend=legend, clipping_plane=plane)


def list_objects(scene: Scene) -> dict[str, SceneObject]:
    """Return the first layer of each object that a styled `scene` draws, by name."""
    objects: dict[str, SceneObject] = {}
    for layer in scene.layers:
        if not isinstance(layer, Labels) and _count_elements(layer):
            objects.setdefault(layer.name, layer)
    return objects


def _build_ruler_layers(rulers: Sequence[Ruler], unit: str | None) -> list[Layer]:
    if not rulers:
        return []
    segments = np.array([(ruler.start, ruler.end) for ruler in rulers])
    lengths = np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1)
    texts = [format_length(float(f"{length:.4g}"), unit or "") for length in lengths]
    return [
        Lines(segments, RULER_COLOR, 2, on_top=True, name=RULER_NAME),
        Points(np.concatenate(segments), RULER_COLOR, size=0.5, name=RULER_NAME),
        Labels(segments.mean(axis=1), texts, name=RULER_NAME),
    ]


def _count_elements(layer: SceneObject) -> int:
    match layer:
        case Surface(faces=array) | Points(array) | Lines(array) | Ellipsoids(array):
            return len(array)


def _choose_name(layer: SceneObject, scene: Scene) -> str:
    """Return the legend's label for the color of `layer`, or else the name of its type."""
    if isinstance(layer.color, str):
        for label, color in scene.legend.items():
            if color == layer.color:
                return label
    return _DEFAULT_NAMES[type(layer)]


def _apply_object_style(layer: SceneObject, style: ObjectStyle | None) -> SceneObject:
    if style is None:
        return layer
    opacity = layer.opacity if style.opacity is None else style.opacity
    layer = replace(layer, opacity=opacity if style.is_visible else 0.0)
    if style.color:
        layer = replace(layer, color=style.color)
        if isinstance(layer, Surface):
            layer = replace(layer, scan_colors=None)
    if isinstance(layer, Points):
        return replace(layer, size=layer.size * style.size)
    if isinstance(layer, Lines):
        return replace(layer, width=layer.width * style.size)
    return layer


def _locate_plane(scene: Scene, plane: ClippingPlane) -> Plane | None:
    surfaces = [layer for layer in scene.layers if isinstance(layer, Surface)]
    if not surfaces or is_flat(scene) or scene.gallery:
        return None
    normal = np.array(plane.normal) @ scene.get_axes()
    heights = sample_extent_points(Scene(surfaces)) @ normal
    return Plane(normal, float(heights.max() - plane.fraction * np.ptp(heights)))
