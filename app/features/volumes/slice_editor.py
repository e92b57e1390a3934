"""The three slices with their tools: the cursor, the crop and the seeds."""

from functools import partial

import numpy as np
from PySide6.QtCore import QObject, QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QButtonGroup, QSlider, QSpinBox, QWidget

from morpho_core.io.volumes.volume import Volume
from morpho_core.model.arrays import IntArray
from morpho_core.volumes.settings import DROPPED_PART, MAX_PARTS

from ...widgets.controls import create_column, create_row, create_toggle_button, create_tool_button
from .slice_view import SliceState, SliceView

_TOOLS = {
    "move": ("Move", "Click a slice to move the other two there. Ctrl and the wheel zoom."),
    "crop": ("Crop", "Drag a rectangle on a slice. Crop a second slice for the third direction."),
    "keep": ("Keep", "Paint on a slice, or click in 3D, to keep a piece. Each part is a specimen."),
    "drop": ("Remove", "Paint on a piece, or on matrix, to remove it."),
}


class SliceEditor(QObject):
    """Owns the state of the views. `panels` and `toolbar` are placed by the screen."""

    # The crop or the seeds have changed.
    edited = Signal()
    cursor_moved = Signal()

    def __init__(self, parent: QWidget, volume: Volume) -> None:
        super().__init__(parent)
        self._full_box = np.column_stack([np.zeros(3, int), np.subtract(volume.shape, 1)])
        self.state = SliceState(volume, np.array(volume.shape) // 2, self._full_box)
        self._history: list[tuple[IntArray, IntArray]] = []
        self._drag_start = self.state.cursor
        self.views = [SliceView(self.state, axis) for axis in range(3)]
        self.sliders = [QSlider(Qt.Orientation.Horizontal) for _ in volume.shape]
        self.panels = [create_column(*pair) for pair in zip(self.views, self.sliders, strict=True)]
        for view, slider in zip(self.views, self.sliders, strict=True):
            slider.setMaximum(volume.shape[view.axis] - 1)
            slider.setAccessibleName(view.accessibleName())
            slider.setValue(int(self.state.cursor[view.axis]))
            slider.valueChanged.connect(self._read_sliders)
            view.scrolled.connect(
                lambda step, slider=slider: slider.setValue(slider.value() + step)
            )
            view.pressed.connect(partial(self._start_drag, view))
            view.dragged.connect(partial(self._continue_drag, view))
            view.released.connect(self._finish_drag)
        self.tool_buttons = {tool: create_toggle_button(*texts) for tool, texts in _TOOLS.items()}
        group = QButtonGroup(self)
        for button in self.tool_buttons.values():
            group.addButton(button)
        self.tool_buttons["move"].setChecked(True)
        self.part_box = QSpinBox(minimum=1, maximum=MAX_PARTS, prefix="as part ")
        self.part_box.setAccessibleName("Part")
        self.part_box.valueChanged.connect(lambda: self.tool_buttons["keep"].setChecked(True))
        self.undo_button = create_tool_button(
            "Undo", self._undo_edit, "Undo the last crop or stroke."
        )
        self.undo_button.setShortcut("Ctrl+Z")
        reset_button = create_tool_button(
            "Reset", self._reset_edits, "Clear the crop and the seeds."
        )
        move, crop, keep, drop = self.tool_buttons.values()
        self.toolbar = create_row(
            move, crop, keep, self.part_box, drop, self.undo_button, reset_button
        )

    @property
    def _tool(self) -> str:
        return next(tool for tool, button in self.tool_buttons.items() if button.isChecked())

    def get_values(self) -> dict[str, tuple[int, ...]]:
        """Return the `crop` and `seeds` of `ExtractionSettings`."""
        box, seeds = self.state.crop_box, self.state.seeds
        crop = [] if np.array_equal(box, self._full_box) else box[::-1].ravel().tolist()
        return {"crop": tuple(crop), "seeds": tuple(seeds[:, [0, 3, 2, 1]].ravel().tolist())}

    def update_views(self) -> None:
        for view in self.views:
            view.update()

    def apply_click(self, indices: IntArray) -> None:
        """Move the cursor to a point picked in 3D, and seed it if a seed tool is active."""
        self._move_cursor(indices)
        if self._tool in ("keep", "drop"):
            self._history.append((self.state.crop_box, self.state.seeds))
            self._add_seed(self.state.cursor)
            self._finish_drag()

    def _move_cursor(self, indices: IntArray) -> None:
        for slider, index in zip(self.sliders, indices, strict=True):
            with QSignalBlocker(slider):
                slider.setValue(int(index))
        self._read_sliders()

    def _read_sliders(self) -> None:
        self.state.cursor = np.array([slider.value() for slider in self.sliders])
        self.update_views()
        self.cursor_moved.emit()

    def _start_drag(self, view: SliceView, indices: IntArray) -> None:
        self._drag_start = indices
        if self._tool != "move":
            self._history.append((self.state.crop_box, self.state.seeds))
        self._continue_drag(view, indices)

    def _continue_drag(self, view: SliceView, indices: IntArray) -> None:
        if self._tool == "move":
            self._move_cursor(indices)
        elif self._tool != "crop":
            self._add_seed(indices)
        elif (indices != self._drag_start)[view.plane_axes].all():
            box = self.state.crop_box.copy()
            box[view.plane_axes] = np.sort(np.column_stack([self._drag_start, indices]))[
                view.plane_axes
            ]
            self.state.crop_box = box
        self.update_views()

    def _add_seed(self, indices: IntArray) -> None:
        part = self.part_box.value() if self._tool == "keep" else DROPPED_PART
        seeds = self.state.seeds
        self.state.seeds = np.vstack(
            [seeds[(seeds[:, 1:] != indices).any(axis=1)], [part, *indices]]
        )

    def _finish_drag(self) -> None:
        self.update_views()
        if self._tool != "move":
            self.edited.emit()

    def _undo_edit(self) -> None:
        if self._history:
            self.state.crop_box, self.state.seeds = self._history.pop()
            self.update_views()
            self.edited.emit()

    def _reset_edits(self) -> None:
        self._history += [(self.state.crop_box, self.state.seeds)]
        self._history += [(self._full_box, self.state.seeds[:0])]
        self._undo_edit()
