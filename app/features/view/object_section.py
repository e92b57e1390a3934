"""The list of a scene's objects, with the colour, opacity and size of the current one."""

from dataclasses import replace
from math import log2
from typing import Any

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QColor, QIcon, QPixmap
from PySide6.QtWidgets import QColorDialog, QFormLayout, QListWidget, QListWidgetItem

from morpho_core.model.view_settings import ObjectStyle

from ...context.app_context import AppContext
from ...rendering.view_styling import list_objects
from ...scenes.scene import Lines, Points, Scene, SceneObject
from ...widgets.controls import create_row, create_tool_button
from ...widgets.icons import create_icon
from .section import Section, StyleSlider

_MAX_VISIBLE_ROWS = 7
# The size slider is logarithmic, from a quarter to four times the usual size.
_STEPS_PER_DOUBLING = 10


class ObjectSection(Section):
    def __init__(self, context: AppContext) -> None:
        super().__init__("Objects", context)
        self._objects: dict[str, SceneObject] = {}
        self.list = QListWidget()
        self.list.setIconSize(QSize(12, 12))
        self.list.setAccessibleName("Objects")
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.color_button = create_tool_button("Choose…", self._choose_color)
        self.color_button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.reset_button = create_tool_button("Reset", self._reset, "Restore this object's look.")
        self.opacity_slider = StyleSlider(
            "Opacity", (5, 100), self._viewport, lambda value: self._edit(opacity=value / 100)
        )
        self.size_slider = StyleSlider(
            "Size",
            (-2 * _STEPS_PER_DOUBLING, 2 * _STEPS_PER_DOUBLING),
            self._viewport,
            lambda value: self._edit(size=2 ** (value / _STEPS_PER_DOUBLING)),
        )
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 2, 0, 0)
        self._form.addRow(self.list)
        self._form.addRow("Colour", create_row(self.color_button, None, self.reset_button))
        self._form.addRow("Opacity", self.opacity_slider)
        self._form.addRow("Size", self.size_slider)
        self.list.currentRowChanged.connect(self._show_current_object)
        self.list.itemChanged.connect(self._set_visibility)

    def show_scene(self, scene: Scene) -> None:
        current_name, self._objects = self._get_current_name(), list_objects(scene)
        names = list(self._objects)
        with QSignalBlocker(self.list):
            if names != [self.list.item(row).text() for row in range(self.list.count())]:
                self.list.clear()
                self.list.addItems(names)
                self.list.setCurrentRow(names.index(current_name) if current_name in names else 0)
            for row, name in enumerate(names):
                is_visible, item = self._get_style(name).is_visible, self.list.item(row)
                item.setCheckState(Qt.CheckState.Checked if is_visible else Qt.CheckState.Unchecked)
                item.setIcon(_create_swatch(self._objects[name]))
        row_count = min(len(names), _MAX_VISIBLE_ROWS)
        self.list.setFixedHeight(row_count * self.list.sizeHintForRow(0) + 6)
        self.setVisible(bool(names))
        self._show_current_object()

    def _get_current_name(self) -> str:
        item = self.list.currentItem()
        return item.text() if item else ""

    def _get_style(self, name: str) -> ObjectStyle:
        return self._viewport.view_style.objects.get(name, ObjectStyle())

    def _show_current_object(self) -> None:
        if (layer := self._objects.get(self._get_current_name())) is None:
            return
        style = self._get_style(layer.name)
        self.color_button.setIcon(_create_swatch(layer))
        self.reset_button.setEnabled(style != ObjectStyle())
        self.opacity_slider.show_value(100 * (layer.opacity or style.opacity or 1))
        self.opacity_slider.setEnabled(style.is_visible)
        self.size_slider.show_value(_STEPS_PER_DOUBLING * log2(style.size))
        self.size_slider.setEnabled(style.is_visible and isinstance(layer, Points | Lines))

    def _edit(self, name: str = "", **changes: Any) -> dict[str, Any]:
        """Return the `ViewStyle` fields with `changes` to one object, by default the current."""
        name = name or self._get_current_name()
        objects = self._viewport.view_style.objects
        return {"objects": objects | {name: replace(self._get_style(name), **changes)}}

    def _set_visibility(self, item: QListWidgetItem) -> None:
        is_visible = item.checkState() == Qt.CheckState.Checked
        text = "show object" if is_visible else "hide object"
        self._viewport.set_view_style(text, **self._edit(item.text(), is_visible=is_visible))

    def _choose_color(self) -> None:
        name = self._get_current_name()
        initial = self._objects[name].color
        color = QColorDialog.getColor(
            QColor(initial if isinstance(initial, str) else "white"), self, "Colour"
        )
        if color.isValid():
            self._viewport.set_view_style("change colour", **self._edit(name, color=color.name()))

    def _reset(self) -> None:
        self._viewport.set_view_style("reset object", **self._edit(**vars(ObjectStyle())))


def _create_swatch(layer: SceneObject) -> QIcon:
    if not isinstance(layer.color, str):
        return create_icon("palette")
    pixmap = QPixmap(12, 12)
    pixmap.fill(QColor(layer.color))
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)
    return icon
