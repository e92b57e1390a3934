"""A scene with its camera and display options, and the queries that annotations need."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.view_settings import DisplayOptions, Viewpoint

from ..scenes.scene import ColorScale, Ellipsoids, Labels, Layer, Lines, Points, Scene, Surface
from .camera import Camera, create_standard_camera, pad_to_3d

_EXTENT_POINT_COUNT = 4000
_MIN_UNZOOMED_FRACTION = 0.97
# The limits of a stored camera that is still used, in diagonals of the scene.
_MAX_CENTER_DISTANCE, _MAX_HALF_HEIGHT = 2, 4


@dataclass(frozen=True)
class ViewState:
    """If `camera` is `None`, the scene is shown from its own standard view.

    With `needs_fit`, only the direction of `camera` is valid.
    """

    scene: Scene
    camera: Camera | None = None
    appearance: DisplayOptions = field(default_factory=DisplayOptions)
    needs_fit: bool = False

    def get_camera(self, aspect_ratio: float) -> Camera:
        """Return the camera for an image of `aspect_ratio`, its width over its height."""
        scene = self.scene
        camera = self.camera or create_standard_camera(scene.view, scene.axes, is_flat(scene))
        is_perspective = self.appearance.is_perspective and not is_flat(scene)
        camera = replace(camera, is_perspective=is_perspective)
        if self.camera and not self.needs_fit:
            return camera
        return camera.fit_to_points(sample_extent_points(scene), aspect_ratio)

    def get_export_camera(self, aspect_ratio: float) -> Camera:
        """Like `get_camera`, but refit one that shows the whole scene. A zoom is kept."""
        camera, points = self.get_camera(aspect_ratio), sample_extent_points(self.scene)
        if camera.compute_visible_fraction(points, np.inf) > _MIN_UNZOOMED_FRACTION:
            return camera.fit_to_points(points, aspect_ratio)
        return camera

    @property
    def scale_bar_unit(self) -> str | None:
        """The unit of the scale bar, or `None` for no bar, as in perspective."""
        is_perspective = self.appearance.is_perspective and not is_flat(self.scene)
        return None if is_perspective else self.scene.unit


def create_view_state(
    scene: Scene, viewpoint: Viewpoint | None, options: DisplayOptions
) -> ViewState:
    """Return `scene` as seen from a stored `viewpoint`, which may be another subject's."""
    if viewpoint is None or viewpoint.direction:
        view = viewpoint.direction if viewpoint else scene.view
        return ViewState(replace(scene, view=view), None, options)
    camera = Camera(np.array(viewpoint.center), np.array(viewpoint.frame), viewpoint.half_height)
    points = sample_extent_points(scene)
    if viewpoint.subject == scene.subject:
        # A rerun on data in another unit or frame can leave the scene outside the view.
        distance = np.linalg.norm(points.mean(axis=0) - camera.center)
        diagonal = np.linalg.norm(np.ptp(points, axis=0))
        is_in_range = distance <= _MAX_CENTER_DISTANCE * diagonal
        if is_in_range and camera.half_height <= _MAX_HALF_HEIGHT * diagonal:
            return ViewState(scene, camera, options)
    if not is_flat(scene):
        camera = replace(camera, frame=camera.frame @ np.array(viewpoint.axes).T @ scene.get_axes())
    return ViewState(scene, camera, options, needs_fit=True)


def create_viewpoint(scene: Scene, camera: Camera) -> Viewpoint:
    """Return the stored form of a free `camera` on `scene`."""
    frame, axes = (tuple(map(tuple, rows.tolist())) for rows in (camera.frame, scene.get_axes()))
    center = tuple(camera.center.tolist())
    return Viewpoint("", frame, center, float(camera.half_height), scene.subject, axes)


def sample_extent_points(scene: Scene) -> FloatArray:
    """Return (n, 3) points that approximate the extent of `scene`."""
    parts: list[FloatArray] = [np.empty((0, 3))]
    for layer in scene.layers:
        if isinstance(layer, Surface):
            parts.append(layer.vertices[:: len(layer.vertices) // _EXTENT_POINT_COUNT + 1])
        elif isinstance(layer, Ellipsoids):
            tips = layer.centers[:, None] + np.hstack([layer.semi_axes, -layer.semi_axes])
            parts.append(pad_to_3d(tips).reshape(-1, 3))
        else:
            points = layer.segments if isinstance(layer, Lines) else layer.positions
            parts.append(pad_to_3d(points).reshape(-1, 3))
    points = np.vstack(parts)
    points = points[np.isfinite(points).all(axis=1)]
    return points if len(points) else np.zeros((1, 3))


def is_flat(scene: Scene) -> bool:
    return any(
        isinstance(layer, Points) and layer.positions.shape[1] == 2 for layer in scene.layers
    )


def has_scan_colors(layer: Layer) -> bool:
    return isinstance(layer, Surface) and layer.scan_colors is not None


def find_color_scale(scene: Scene) -> tuple[ColorScale, tuple[float, float]] | None:
    """Return the first color scale of `scene`, and the limits shared by all its scales."""
    layers = [layer for layer in scene.layers if isinstance(layer, Surface | Points)]
    colors = [layer.color for layer in layers if layer.opacity]
    scales = [color for color in colors if isinstance(color, ColorScale)]
    if not scales:
        return None
    if limits := scales[0].limits:
        return scales[0], limits
    values = np.concatenate([scale.values[np.isfinite(scale.values)] for scale in scales])
    return scales[0], (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)


def iterate_visible_labels(
    scene: Scene, appearance: DisplayOptions
) -> Iterator[tuple[FloatArray, str, bool]]:
    """Yield each enabled label's position and text, and whether surfaces can occlude it."""
    for layer in scene.layers:
        if isinstance(layer, Labels) and (appearance.show_names or not layer.optional):
            for position, text in zip(pad_to_3d(layer.positions), layer.texts, strict=True):
                yield position, text, layer.optional and not appearance.see_through
