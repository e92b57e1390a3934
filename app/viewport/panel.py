"""The panel around the 3D view: view and specimen selectors, standard views and tools."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QApplication, QWidget

from morpho_core.model.arrays import FloatArray
from morpho_core.model.result import Result
from morpho_core.model.view_settings import (
    DisplayOptions,
    Viewpoint,
    ViewPosition,
    ViewStyle,
)

from ..rendering.view_builder import (
    find_view,
    get_slider_value,
    get_view_style,
    list_item_views,
    list_presentation_inputs,
)
from ..rendering.view_state import ViewState, is_flat
from ..scenes.scene import Scene, View
from ..state.document import Document
from ..state.jobs import Jobs
from ..state.timers import DelayTimer
from ..tasks import load_task
from ..widgets.controls import (
    create_column,
    create_combo_box,
    create_label,
    create_row,
    set_combo_items,
    set_optional_text,
)
from .built_view import BuiltView, build_view
from .navigation import NavigationStore
from .opengl import describe_opengl_problem
from .tools import Pick, Tool
from .value_slider import ValueSlider
from .view_buttons import create_view_buttons

if TYPE_CHECKING:
    from .canvas import Canvas

_GALLERY_DELAY_MS = 40


class ViewportPanel(QWidget):
    views_changed = Signal()
    scene_changed = Signal()
    options_changed = Signal()
    # A tool was added or activated, or the tools that apply to the selection may have changed.
    tools_changed = Signal()

    def __init__(self, document: Document, jobs: Jobs) -> None:
        super().__init__()
        self._document, self._jobs = document, jobs
        self._navigation = NavigationStore(document)
        self.canvas: Canvas | None = None
        self.tool: Tool | None = None
        self.tools: list[Tool] = []
        self._views: Sequence[View] = ()
        self._point_to_face: FloatArray | None = None
        self._source: object = None
        self._presentation_inputs: object = None
        self._preview_style: ViewStyle | None = None
        # The item whose views are listed, and whether they are its own rather than a feature's.
        self._item_id, self._has_own_views = "", True
        self._built: BuiltView | None = None
        # The camera as last recorded, or `None` while the canvas changes its scene.
        self._viewpoint: Viewpoint | None = None
        self._is_building = self._needs_rebuild = False

        self.view_box = create_combo_box("View", 5)
        self.specimen_box = create_combo_box("Specimen", 5)
        self._value_slider, self._hint = ValueSlider(), create_label(role="hint")
        self.slider = self._value_slider.control
        self._view_buttons = create_view_buttons(self.set_standard_view)
        self._header = create_row(self.view_box, self.specimen_box, None, self._view_buttons)
        for index, box in enumerate((self.view_box, self.specimen_box)):
            box.setMaximumWidth(230)
            self._header.setStretch(index, 100)
        self._canvas_row = create_row(None)
        rows = self._header, self._hint, self._canvas_row, self._value_slider
        layout = create_column(*rows, margin=2)
        layout.setStretch(2, 1)
        self.setLayout(layout)
        self._hint.hide()
        self._gallery_timer = DelayTimer(self, _GALLERY_DELAY_MS)
        self._gallery_timer.timeout.connect(self._rearrange_gallery)

        self.view_box.activated.connect(self._choose_view)
        self.specimen_box.textActivated.connect(self._choose_specimen)
        self._value_slider.value_changed.connect(self._handle_slider_change)
        document.changed.connect(self._refresh_views)
        document.selection_changed.connect(self._refresh_views)

    def add_button(self, button: QWidget) -> None:
        """Add `button` at the right of the row above the view."""
        self._header.addWidget(button)

    @property
    def appearance(self) -> DisplayOptions:
        return self._navigation[self._item_id].options

    @property
    def view_style(self) -> ViewStyle:
        return get_view_style(self._document.item)

    def set_view_style(self, undo_text: str, **changes: Any) -> None:
        """Replace fields of the selected item's `ViewStyle`."""
        style, had_preview = replace(self.view_style, **changes), self._preview_style is not None
        self._preview_style = None
        if self._item_id and style.fingerprint != self.view_style.fingerprint:
            self._document.set_attachment(ViewStyle.kind, style, undo_text, self._item_id)
        elif had_preview:
            self._request_build()

    def preview_view_style(self, **changes: Any) -> None:
        """Show changed fields of the `ViewStyle` without storing them, until `set_view_style`."""
        self._preview_style = replace(self.view_style, **changes)
        self._request_build()

    def request_standard_view(self, view: str) -> None:
        """Show the standard `view` once the scene has been rebuilt, as for a new orientation."""
        if built := self._built:
            self._navigation.record_viewpoint(built.item_id, built.camera_key, Viewpoint(view))

    @property
    def has_slider(self) -> bool:
        return self._built is not None and self._built.view.slider is not None

    def select_view(self, key: str) -> None:
        """Show the selected item's view that has `key`."""
        self._navigation.record_fields(self._item_id, view=key)
        self._list_views(self._views, self._has_own_views)

    def get_view_position(self) -> ViewPosition | None:
        """Return what `build_view_state` needs to reproduce the picture, if it is an item's."""
        built, canvas = self._built, self.canvas
        if not (built and canvas and self._has_own_views and built.view in self._views):
            return None
        return ViewPosition(
            built.view.key,
            self._navigation[self._item_id].focus,
            built.value,
            canvas.get_viewpoint(),
            self.appearance,
        )

    @property
    def has_views(self) -> bool:
        return bool(self._views)

    @property
    def has_scene(self) -> bool:
        return self.has_views and self.canvas is not None

    def get_view_state(self) -> ViewState:
        assert self.canvas is not None
        return self.canvas.get_view_state()

    def set_standard_view(self, view: str) -> None:
        if self.canvas:
            self.canvas.set_standard_view(view)

    def face_point(self, point: FloatArray) -> None:
        """Turn the camera to show `point`, once the scene that is being built is visible."""
        self._point_to_face = point if self._is_building else None
        if self.canvas and not self._is_building:
            self.canvas.face_point(point)

    def toggle_option(self, name: str) -> None:
        """Invert the field of `DisplayOptions` that is called `name`."""
        options = replace(self.appearance, **{name: not getattr(self.appearance, name)})
        self._navigation.record_fields(self._item_id, options=options)
        if self.canvas:
            self.canvas.set_appearance(options)
        self.options_changed.emit()

    def add_tool(self, tool: Tool) -> None:
        self.tools.append(tool)
        self.tools_changed.emit()

    def set_tool(self, tool: Tool | None) -> None:
        """Activate `tool`. With `None`, a click only selects."""
        previous, self.tool = self.tool, tool
        set_optional_text(self._hint, tool.hint if tool else "")
        if self.canvas:
            self.canvas.tool = tool or Tool()
        if previous is not tool:
            if tool and self._document.get_current_specimen() and self.view_box.currentIndex() > 0:
                # A tool edits the displayed scan, not its copy in the gallery.
                self._clear_canvas()
                self.view_box.setCurrentIndex(0)
                self._choose_view(0)
            if previous:
                previous.handle_deactivation()
            if tool:
                tool.handle_activation()
        self.tools_changed.emit()

    def show_views(self, views: Sequence[View]) -> None:
        """Show `views` until the selected item or specimen changes."""
        self._list_views(views, has_own_views=False)

    def _list_views(self, views: Sequence[View], has_own_views: bool) -> None:
        self._views, self._has_own_views = views, has_own_views
        current_view = find_view(views, self._navigation[self._item_id].view)
        is_editing = self.tool and self._document.get_current_specimen()
        index = views.index(current_view) if views and not is_editing else 0
        set_combo_items(self.view_box, [view.title for view in views], index)
        self.view_box.setVisible(len(views) > 1)
        self.views_changed.emit()
        self._build_scene()

    def _record_viewpoint(self) -> None:
        if not (self.canvas and self._built and self._viewpoint):
            return
        if (viewpoint := self.canvas.get_viewpoint()) != self._viewpoint:
            self._store_viewpoint(self._built, viewpoint)
            if self._built.scene.gallery:
                self._gallery_timer.start()

    def _rearrange_gallery(self) -> None:
        """Lay a gallery out to face the camera again, once a drag has ended."""
        if not (self.canvas and (gallery := self.canvas.scene_geometry.scene.gallery)):
            return
        camera = self.canvas.get_view_state().get_camera(1)
        if QApplication.mouseButtons() != Qt.MouseButton.NoButton:
            self._gallery_timer.start()
        elif gallery.frame is not None and not np.allclose(gallery.frame, camera.frame):
            self._request_build()

    def _store_viewpoint(self, built: BuiltView, viewpoint: Viewpoint) -> None:
        self._viewpoint = viewpoint
        self._navigation.record_viewpoint(built.item_id, built.camera_key, viewpoint)

    def _update_tools(self) -> None:
        if self.tool and not self.tool.is_available():
            self.set_tool(None)
        self.tools_changed.emit()

    def _refresh_views(self) -> None:
        document, item = self._document, self._document.item
        self._update_tools()
        if self.canvas:
            self.canvas.show_selection(document.selection)
        current = document.get_current_specimen()
        focus = current[1].names[current[2]] if current else document.selection.specimen
        item_id = item.id if item else ""
        navigation = self._navigation[item_id]
        # A rerun selects its result anew, without the specimen.
        is_opened = item_id != self._item_id or self._jobs.is_delivering
        if is_opened and navigation.focus and not focus:
            document.select(replace(document.selection, specimen=navigation.focus))
            return
        inputs = item and list_presentation_inputs(document.project, item)
        previous_inputs, self._presentation_inputs = self._presentation_inputs, inputs
        if (source := (item_id, item and item.value, focus)) == self._source:
            if inputs != previous_inputs:
                self._request_build()
            return
        self._source, self._item_id = source, item_id
        views = list_item_views(item, focus) if item else ()
        specimens: Sequence[str] = current[1].names if current else ()
        if item and isinstance(item.value, Result) and item.task:
            specimens = load_task(item.task).list_specimens(item.value)
        self._navigation.record_focus(item_id, focus, views)
        set_combo_items(
            self.specimen_box, specimens, specimens.index(focus) if focus in specimens else 0
        )
        self.specimen_box.setVisible(len(specimens) > 1)
        self._list_views(views, has_own_views=True)
        if not views:
            self._update_tools()

    def _choose_specimen(self, name: str) -> None:
        self._document.select(replace(self._document.selection, group="", specimen=name))

    def _choose_view(self, index: int) -> None:
        if index and self._document.get_current_specimen():
            self.set_tool(None)
        if self._has_own_views:
            self._navigation.record_fields(self._item_id, view=self._views[index].key)
        self._build_scene()

    def _handle_slider_change(self, value: float) -> None:
        view = self._views[self.view_box.currentIndex()]
        self._navigation.record_slider(self._item_id, view, value)
        self._request_build()

    def _request_build(self) -> None:
        # Let the running build finish: cancelling would show nothing until the slider stops.
        if self._is_building:
            self._needs_rebuild = True
        else:
            self._build_scene()

    def _build_scene(self) -> None:
        project, item = self._document.project, self._document.item
        self._is_building, self._needs_rebuild = bool(self._views), False
        if not (self._views and item):
            self._jobs.cancel("scene")
            self._value_slider.hide()
            if self.canvas and not project.items:
                # Otherwise the next project would briefly show this project's last scene.
                self._clear_canvas()
            return
        view = self._views[self.view_box.currentIndex()]
        navigation = self._navigation[item.id]
        value, viewpoints = get_slider_value(view, navigation), navigation.viewpoints
        self._value_slider.show_value(view.slider, value)
        if self._preview_style:
            item = replace(
                item, attachments=item.attachments | {ViewStyle.kind: self._preview_style}
            )
        work = partial(build_view, view, value, project, item, viewpoints, self._built)
        self._jobs.start(
            "", lambda _: work(), self._show_scene, key="scene", failed=self._handle_build_failure
        )

    def _clear_canvas(self) -> None:
        from ..rendering.scene_geometry import build_geometry

        self._built = self._viewpoint = None
        if self.canvas:
            self.canvas.show_geometry(build_geometry(Scene()))

    def _handle_build_failure(self, problem: str) -> None:
        self._is_building = False
        self._clear_canvas()
        self.scene_changed.emit()
        self._jobs.failed.emit(problem)

    def _show_scene(self, built: BuiltView) -> None:
        self._is_building = False
        if problem := describe_opengl_problem():
            set_optional_text(self._hint, problem)
            self._view_buttons.hide()
            return
        canvas = self.canvas or self._create_canvas()
        navigation, scene = self._navigation[built.item_id], built.geometry.scene
        viewpoint = navigation.viewpoints.get(scene.camera_key, Viewpoint(scene.view))
        keeps_camera = (
            self._built is not None
            and self._built.has_same_frame(built)
            and self._viewpoint == viewpoint
            and not (scene.gallery and viewpoint.direction)
            and canvas.appearance == navigation.options
        )
        self._built, self._viewpoint, canvas.appearance = built, None, navigation.options
        canvas.show_geometry(built.geometry, None if keeps_camera else viewpoint)
        self._store_viewpoint(built, canvas.get_viewpoint())
        if self._point_to_face is not None:
            self.face_point(self._point_to_face)
        canvas.show_selection(self._document.selection)
        self._view_buttons.setVisible(not is_flat(scene))
        self.scene_changed.emit()
        self._update_tools()
        if self._needs_rebuild:
            self._build_scene()

    def _create_canvas(self) -> Canvas:
        from .canvas import Canvas

        self.canvas = Canvas(self)
        self.canvas.tool = self.tool or Tool()
        self.canvas.clicked.connect(self._handle_click)
        self.canvas.camera_changed.connect(self._record_viewpoint)
        self._canvas_row.takeAt(0)
        self._canvas_row.addWidget(self.canvas, 1)
        return self.canvas

    def _handle_click(self, pick: Pick) -> None:
        if pick.key:
            self._document.select_key(pick.key)
        if self.tool:
            self.tool.handle_click(pick)
