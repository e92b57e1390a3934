"""The widget that displays a 3D scene and handles its mouse and keyboard events."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QEvent, QObject, QPointF, QSize, Qt, Signal
from PySide6.QtGui import QCloseEvent, QKeyEvent, QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QApplication, QWidget
from pyvistaqt import QtInteractor

from morpho_core.model.arrays import FloatArray
from morpho_core.model.table import SelectionKey
from morpho_core.model.view_settings import DisplayOptions, Viewpoint

from ..rendering.camera import pad_to_3d
from ..rendering.facing import compute_facing_axes
from ..rendering.scene_geometry import (
    LayerGeometry,
    SceneGeometry,
    build_geometry,
    build_layer_geometry,
)
from ..rendering.scene_renderer import SceneRenderer
from ..rendering.view_state import (
    ViewState,
    create_view_state,
    create_viewpoint,
    is_flat,
    sample_extent_points,
)
from ..scenes.scene import Labels, Layer, Points, Scene
from ..state.document import Selection
from ..state.timers import DelayTimer
from ..widgets import theme
from .opengl import is_software_renderer
from .overlay import Overlay
from .tools import Pick, Tool

_PICK_PIXELS = 9
_FRAME_DELAY_MS = 15
_MAX_LABELS = 300
_KEY_ROTATIONS = {
    Qt.Key.Key_Left: (10, 0),
    Qt.Key.Key_Right: (-10, 0),
    Qt.Key.Key_Up: (0, -10),
    Qt.Key.Key_Down: (0, 10),
}
_KEY_ZOOM_FACTORS = {Qt.Key.Key_Plus: 1.2, Qt.Key.Key_Equal: 1.2, Qt.Key.Key_Minus: 1 / 1.2}

# The half height of a close-up, as a fraction of the scene's diagonal.
_CLOSE_UP_FRACTION = 0.15


class Canvas(QWidget):
    """Displays the output of `build_geometry`. Its owner must `close` it, or VTK crashes."""

    clicked = Signal(Pick)
    camera_changed = Signal()

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.plotter = QtInteractor(self, auto_update=False, multi_samples=4)
        if is_software_renderer():
            self.plotter.render_window.SetMultiSamples(0)
            self.plotter.renderer.UseFXAAOn()
        self.plotter.setAcceptDrops(False)
        self.plotter.setAccessibleName("3D view")
        self.setMinimumSize(160, 120)
        self.setSizePolicy(self.plotter.sizePolicy())
        # Coalesces changes of scene and layout into one frame, in a later event loop iteration.
        self._frame_timer = DelayTimer(self, _FRAME_DELAY_MS)
        self._frame_timer.timeout.connect(self._draw_frame)
        self._renderer, self._overlay = SceneRenderer(self.plotter), Overlay(self.plotter)
        self.scene_geometry: SceneGeometry = build_geometry(Scene())
        self.appearance, self.tool = DisplayOptions(), Tool()
        self._selection = Selection()
        self._extra_parts: list[LayerGeometry] = []
        self._press_position: QPointF | None = None
        self._is_tool_drag = self._is_flat = False
        # The active standard view, which is refitted on resize; "" once the user moves the camera.
        self._standard_view = ""
        self.plotter.installEventFilter(self)
        self.plotter.renderer.AddObserver("EndEvent", lambda *_: self._finish_frame())
        self._paint_background()

    def show_geometry(self, geometry: SceneGeometry, viewpoint: Viewpoint | None = None) -> None:
        """Show `geometry` from `viewpoint`. Without one, the same subject keeps the camera."""
        previous, self.scene_geometry = self.scene_geometry, geometry
        if is_flat(geometry.scene) != self._is_flat:
            self._is_flat = not self._is_flat
            if self._is_flat:
                self.plotter.enable_2d_style()
            else:
                self.plotter.enable_trackball_style()
        if viewpoint or geometry.scene.subject != previous.scene.subject or not previous.parts:
            self.set_viewpoint(viewpoint or Viewpoint(geometry.scene.view))
        elif not np.allclose(geometry.scene.get_axes(), previous.scene.get_axes(), atol=0.02):
            # New landmarks change the estimated axes, which a refit would rotate the camera to.
            self._standard_view = ""
        elif self._standard_view and not self._is_scene_in_view():
            self.set_standard_view(self._standard_view)
        self.redraw_scene()

    def _is_scene_in_view(self) -> bool:
        points = sample_extent_points(self.scene_geometry.scene)
        return self._renderer.camera.compute_visible_fraction(points, self._get_aspect_ratio()) == 1

    def show_extra_layers(self, layers: Sequence[Layer]) -> None:
        """Show small temporary `layers` immediately, such as a brush stroke or dragged point."""
        parts = (
            build_layer_geometry(layer, self.scene_geometry.landmark_radius, None)
            for layer in layers
        )
        self._extra_parts = list(filter(None, parts))
        self.redraw_scene()

    def show_selection(self, selection: Selection) -> None:
        self._selection = selection
        self._update_overlay()

    def set_standard_view(self, view: str) -> None:
        self.set_viewpoint(Viewpoint(view))

    def get_viewpoint(self) -> Viewpoint:
        if self._standard_view:
            return Viewpoint(self._standard_view)
        return create_viewpoint(self.scene_geometry.scene, self._renderer.camera)

    def set_viewpoint(self, viewpoint: Viewpoint) -> None:
        self._standard_view = viewpoint.direction
        self._set_camera(create_view_state(self.scene_geometry.scene, viewpoint, self.appearance))

    def set_appearance(self, appearance: DisplayOptions) -> None:
        previous, self.appearance = self.appearance, appearance
        if appearance.is_perspective != previous.is_perspective:
            self.set_viewpoint(self.get_viewpoint())
        self.redraw_scene()

    def _set_camera(self, view_state: ViewState) -> None:
        camera = view_state.get_camera(self._get_aspect_ratio())
        self._renderer.set_camera(camera, self.scene_geometry.diagonal)
        self._request_frame()
        self.camera_changed.emit()

    def face_point(self, point: FloatArray) -> None:
        """Centre and zoom on `point`, from a direction in which it is visible."""
        geometry = self.scene_geometry
        scene = replace(geometry.scene, axes=compute_facing_axes(geometry, point))
        self._standard_view = ""
        state = ViewState(replace(scene, view="front"), None, self.appearance)
        camera = state.get_camera(self._get_aspect_ratio())
        half_height = min(camera.half_height, _CLOSE_UP_FRACTION * geometry.diagonal)
        camera = replace(camera, center=point, half_height=half_height)
        self._set_camera(replace(state, camera=camera))

    def redraw_scene(self) -> None:
        parts = [*self.scene_geometry.parts, *self._extra_parts]
        self._renderer.show_parts(parts, self.appearance, self.scene_geometry.scene.clipping_plane)
        self._request_frame()

    def _finish_frame(self) -> None:
        self._update_overlay()
        self.camera_changed.emit()

    def _request_frame(self) -> None:
        if not self._frame_timer.isActive():
            self._frame_timer.start()

    def _draw_frame(self) -> None:
        if self.plotter.size() == self.size():
            self.plotter.update()
        else:
            # Resizing renders immediately, after refitting the standard view.
            self.plotter.resize(self.size())
            self._frame_timer.stop()

    def get_view_state(self) -> ViewState:
        return ViewState(self.scene_geometry.scene, self._renderer.camera, self.appearance)

    def project_point(self, point: FloatArray) -> QPointF:
        return QPointF(*self.project_points(pad_to_3d(point)))

    def project_points(self, points: FloatArray) -> FloatArray:
        """Return the x and y pixels of (..., 3) `points`."""
        return self._renderer.camera.project_points(points, *self._get_size())[..., :2]

    def unproject_pixel(self, pixel: tuple[float, float]) -> FloatArray:
        """Return the point at `pixel`, in the view plane through the camera's center."""
        return self._renderer.camera.unproject_pixel(*pixel, *self._get_size())

    def pick_at(self, position: QPointF, has_modifier: bool = False) -> Pick:
        camera, geometry = self._renderer.camera, self.scene_geometry
        pixel = position.x(), position.y()
        plane_point = self.unproject_pixel(pixel)
        ray_offset = 4 * geometry.diagonal * camera.get_direction_to_eye(plane_point)
        ray_start = plane_point + ray_offset
        if camera.is_perspective:
            ray_start = camera.center + camera.eye_distance * camera.frame[2]
        key = self._find_nearest_key(position)
        if hit := geometry.find_first_hit(ray_start, plane_point - ray_offset):
            surface, point, face = hit
            return Pick(key or surface.key, point, face, has_modifier, pixel)
        return Pick(key, plane_point[:2] if self._is_flat else None, None, has_modifier, pixel)

    def find_key_position(self, key: SelectionKey) -> FloatArray | None:
        return next((point for other, point in self._list_keyed_points() if other == key), None)

    def _get_size(self) -> tuple[int, int]:
        return self.plotter.width(), max(self.plotter.height(), 1)

    def _get_aspect_ratio(self) -> float:
        return self._get_size()[0] / self._get_size()[1]

    def _list_keyed_points(self) -> list[tuple[SelectionKey, FloatArray]]:
        return [
            pair
            for layer in self.scene_geometry.scene.layers
            if isinstance(layer, Points) and layer.keys and layer.opacity
            for pair in zip(layer.keys, pad_to_3d(layer.positions), strict=True)
        ]

    def _find_nearest_key(self, position: QPointF) -> SelectionKey | None:
        camera, geometry = self._renderer.camera, self.scene_geometry
        if not (keyed_points := self._list_keyed_points()):
            return None
        pixels = camera.project_points(
            np.array([point for _, point in keyed_points]), *self._get_size()
        )
        pixel_distances = np.hypot(pixels[:, 0] - position.x(), pixels[:, 1] - position.y())
        radius = geometry.landmark_radius * self._get_size()[1] / (2 * camera.half_height)
        candidates = np.flatnonzero(pixel_distances <= max(_PICK_PIXELS, radius))
        # Prefer the frontmost direct hit, and otherwise the nearest point.
        for index in sorted(
            candidates, key=lambda i: (max(pixel_distances[i], radius), -pixels[i, 2])
        ):
            key, point = keyed_points[index]
            toward_viewer = camera.get_direction_to_eye(point)
            if self.appearance.see_through or not geometry.is_hidden(point, toward_viewer):
                return key
        return None

    def _update_overlay(self) -> None:
        camera, geometry = self._renderer.camera, self.scene_geometry
        labels = geometry.list_visible_labels(camera, self.appearance, _MAX_LABELS)
        selected = [
            (point, self._find_label_at(point))
            for key, point in self._list_keyed_points()
            if self._selection.matches(key)
        ]
        self._overlay.resize(self.plotter.size())
        self._overlay.show_annotations(geometry.scene, camera, labels, selected[:_MAX_LABELS])

    def _find_label_at(self, point: FloatArray) -> str:
        for layer in self.scene_geometry.scene.layers:
            if isinstance(layer, Labels):
                matches = (pad_to_3d(layer.positions) == point).all(axis=1)
                if matches.any():
                    return layer.texts[int(matches.argmax())]
        return ""

    def _paint_background(self) -> None:
        self.plotter.set_background(theme.get_theme_color("base"))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QMouseEvent):
            return self._handle_mouse_event(event)
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            return self._handle_key_event(event)
        if event.type() == QEvent.Type.Wheel:
            self._standard_view = ""
        elif event.type() == QEvent.Type.Resize and self._standard_view:
            self.set_standard_view(self._standard_view)
        elif event.type() == QEvent.Type.PaletteChange:
            self._paint_background()
        return False

    def _handle_mouse_event(self, event: QMouseEvent) -> bool:
        """Return whether the event is consumed, and so withheld from VTK's camera control."""
        is_left = event.button() == Qt.MouseButton.LeftButton
        match event.type():
            case QEvent.Type.MouseButtonPress | QEvent.Type.MouseButtonDblClick if is_left:
                self._press_position = event.position()
                self._is_tool_drag = self.tool.handle_press(self._pick_at_event(event))
                if self.tool.shift_rotates:
                    event.setModifiers(event.modifiers() & ~Qt.KeyboardModifier.ShiftModifier)
                return self._is_tool_drag
            case QEvent.Type.MouseMove if event.buttons():
                return self._handle_mouse_drag(event)
            case QEvent.Type.MouseButtonRelease if is_left:
                return self._handle_mouse_release(event)
        return False

    def _handle_mouse_drag(self, event: QMouseEvent) -> bool:
        if self._is_near_press(event, QApplication.startDragDistance() / 2):
            return True
        self._press_position = None
        if self._is_tool_drag:
            self.tool.handle_drag(self._pick_at_event(event))
        else:
            self._standard_view = ""
        return self._is_tool_drag

    def _handle_mouse_release(self, event: QMouseEvent) -> bool:
        was_tool_drag, self._is_tool_drag = self._is_tool_drag, False
        if was_tool_drag:
            self.tool.handle_release(self._pick_at_event(event))
        elif self._is_near_press(event, _PICK_PIXELS):
            self.clicked.emit(self._pick_at_event(event))
        self._press_position = None
        return was_tool_drag

    def _is_near_press(self, event: QMouseEvent, max_pixels: float) -> bool:
        if self._press_position is None:
            return False
        return (event.position() - self._press_position).manhattanLength() < max_pixels

    def _pick_at_event(self, event: QMouseEvent) -> Pick:
        return self.pick_at(event.position(), event.modifiers() != Qt.KeyboardModifier.NoModifier)

    def _handle_key_event(self, event: QKeyEvent) -> bool:
        """Consume all keys but Tab, which disables VTK's own, such as q (quit) and 3 (stereo)."""
        camera, key = self.plotter.renderer.GetActiveCamera(), Qt.Key(event.key())
        if key in _KEY_ROTATIONS and not self._is_flat:
            camera.Azimuth(_KEY_ROTATIONS[key][0])
            camera.Elevation(_KEY_ROTATIONS[key][1])
            camera.OrthogonalizeViewUp()
        elif key in _KEY_ZOOM_FACTORS:
            camera.Zoom(_KEY_ZOOM_FACTORS[key])
        else:
            return key not in (Qt.Key.Key_Tab, Qt.Key.Key_Backtab)
        self._standard_view = ""
        self.redraw_scene()
        return True

    def sizeHint(self) -> QSize:
        return QSize(self.plotter.sizeHint())

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self.plotter.isVisible():
            self._request_frame()
        else:
            self.plotter.resize(self.size())

    def closeEvent(self, event: QCloseEvent) -> None:
        self._frame_timer.stop()
        self.plotter.close()
        super().closeEvent(event)
