"""The 3D view's page of the Appearance panel."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFrame, QGridLayout, QMenu, QScrollArea, QToolButton, QWidget

from morpho_core.model.errors import format_list

from ...context.app_context import AppContext
from ...rendering.view_state import has_scan_colors, is_flat
from ...scenes.scene import Scene
from ...widgets.controls import create_column, create_label, create_row, create_tool_button
from .clipping_section import ClippingSection
from .object_section import ObjectSection
from .orienting import find_orientation
from .overlay_section import OverlaySection
from .section import Section, create_check_box

# The title and tooltip of each field of `DisplayOptions`.
_OPTIONS = {
    "show_names": ("Names", "Show the names of the landmarks."),
    "see_through": ("See through", "Show what lies inside and behind the bone."),
    "is_perspective": ("Perspective", "Nearer parts look larger, so there is no scale bar."),
    "show_scan_colors": ("Scan's colours", "Show the colours that the scan recorded."),
}


class OptionSection(Section):
    def __init__(self, context: AppContext) -> None:
        super().__init__("Display", context)
        self.boxes = {
            name: create_check_box(*texts, partial(self._toggle_option, name))
            for name, texts in _OPTIONS.items()
        }
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 2, 0, 0)
        grid.setVerticalSpacing(2)
        for index, box in enumerate(self.boxes.values()):
            grid.addWidget(box, *divmod(index, 2))

    def show_scene(self, scene: Scene) -> None:
        for name, box in self.boxes.items():
            box.setChecked(getattr(self._viewport.appearance, name))
        self.boxes["show_scan_colors"].setVisible(any(map(has_scan_colors, scene.layers)))
        for name in ("see_through", "is_perspective"):
            self.boxes[name].setVisible(not is_flat(scene))

    def _toggle_option(self, name: str, _: bool) -> None:
        self._viewport.toggle_option(name)


class OrientationSection(Section):
    def __init__(self, context: AppContext, menu: QMenu) -> None:
        super().__init__("Orientation", context)
        self.status, button = create_label(role="hint"), create_tool_button("Set", lambda: None)
        button.setMenu(menu)
        button.setProperty("role", "menu")
        button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        row = create_row(self.status, button)
        row.setStretch(0, 1)
        self.setLayout(row)

    def show_scene(self, scene: Scene) -> None:
        source = find_orientation(self._context)
        self.setVisible(bool(source and (scene.anatomy or scene.to_common_frame is not None)))
        if not (source and source.setting):
            self.status.setText("Estimated from the shape.")
        elif names := source.setting.plane_landmarks:
            self.status.setText(f"By landmarks {format_list(names)}.")
        else:
            self.status.setText("Set by hand.")


class ViewPage(QScrollArea):
    def __init__(self, context: AppContext, orientation_menu: QMenu) -> None:
        super().__init__(widgetResizable=True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._viewport = context.viewport
        self.objects, self.options = ObjectSection(context), OptionSection(context)
        self.orientation = OrientationSection(context, orientation_menu)
        self.clipping, self.overlay = ClippingSection(context), OverlaySection(context)
        self._sections = self.objects, self.options, self.orientation, self.clipping, self.overlay
        content = QWidget()
        layout = create_column(*self._sections, None, margin=8)
        layout.setSpacing(10)
        content.setLayout(layout)
        self.setWidget(content)
        self._viewport.scene_changed.connect(self._update_sections)
        self._viewport.options_changed.connect(self._update_sections)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._update_sections()

    def _update_sections(self) -> None:
        if self.isVisible() and (content := self.widget()):
            content.setVisible(self._viewport.has_scene)
            for section in self._sections if self._viewport.has_scene else ():
                section.show_scene(self._viewport.get_view_state().scene)
