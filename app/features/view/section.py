"""The parts that the sections of the 3D view's Appearance page share."""

from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QCheckBox, QGroupBox, QSlider

from ...context.app_context import AppContext
from ...scenes.scene import Scene
from ...viewport.panel import ViewportPanel
from ...widgets.controls import format_tooltip


class Section(QGroupBox):
    def __init__(self, title: str, context: AppContext) -> None:
        super().__init__(title)
        self._context, self._viewport = context, context.viewport

    def show_scene(self, scene: Scene) -> None:
        """Update the controls for `scene`, and hide the section if it does not apply."""
        raise NotImplementedError


class StyleSlider(QSlider):
    """Previews a change of `ViewStyle` while it is dragged, and makes one undo step of it.

    `get_changes` maps the slider's value to the fields to replace.
    """

    def __init__(
        self,
        title: str,
        limits: tuple[int, int],
        viewport: ViewportPanel,
        get_changes: Callable[[int], Mapping[str, Any]],
    ) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setRange(*limits)
        self.setAccessibleName(title)
        self._undo_text = f"change {title.lower()}"
        self._viewport, self._get_changes = viewport, get_changes
        self.valueChanged.connect(self._apply_value)
        self.sliderReleased.connect(self._apply_value)

    def show_value(self, value: float) -> None:
        if not self.isSliderDown():
            with QSignalBlocker(self):
                self.setValue(round(value))

    def _apply_value(self) -> None:
        changes = self._get_changes(self.value())
        if self.isSliderDown():
            self._viewport.preview_view_style(**changes)
        else:
            self._viewport.set_view_style(self._undo_text, **changes)


def create_check_box(text: str, help: str, on_click: Callable[[bool], object]) -> QCheckBox:
    box = QCheckBox(text)
    box.setToolTip(format_tooltip(help))
    box.clicked.connect(lambda: on_click(box.isChecked()))
    return box
