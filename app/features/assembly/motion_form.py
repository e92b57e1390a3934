"""A shift and a rotation, as typed values."""

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QAbstractSpinBox, QDoubleSpinBox, QGridLayout, QSizePolicy, QWidget
from scipy.spatial.transform import Rotation

from morpho_core.assembly.transforms import create_transform
from morpho_core.model.arrays import FloatArray

from ...widgets.controls import create_label, create_tool_button
from .handle import AXIS_COLORS

_MAX_SHIFT = 1e6


class MotionForm(QWidget):
    submitted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.shift_boxes = [_create_box(f"Distance along {axis}", _MAX_SHIFT, 3) for axis in "xyz"]
        self.angle_boxes = [_create_box(f"Angle about {axis}", 360, 1) for axis in "xyz"]
        self.apply_button = create_tool_button(
            "Move by",
            self.submitted.emit,
            "Rotate the selection about its centre, around x, then y, then z, and translate it.",
        )
        self._shift_label, angle_label = create_label("Distance"), create_label("Angle (°)")
        for label in (self._shift_label, angle_label):
            label.setWordWrap(False)
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(3)
        for row, widget in enumerate((self.apply_button, self._shift_label, angle_label)):
            grid.addWidget(widget, row, 0)
        for index, (axis, color) in enumerate(zip("xyz", AXIS_COLORS, strict=True)):
            title = create_label(axis)
            title.setAlignment(Qt.AlignmentFlag.AlignCenter)
            title.setStyleSheet(f"color: {color}; font-weight: bold")
            for row, cell in enumerate((title, self.shift_boxes[index], self.angle_boxes[index])):
                grid.addWidget(cell, row, index + 1)
            grid.setColumnStretch(index + 1, 1)
        for box in (*self.shift_boxes, *self.angle_boxes):
            box.returnPressed.connect(self.submitted)

    def set_unit(self, unit: str) -> None:
        self._shift_label.setText(f"Distance ({unit})" if unit else "Distance")

    def compute_motion(self, center: FloatArray) -> FloatArray:
        angles = [box.value() for box in self.angle_boxes]
        shift = np.array([box.value() for box in self.shift_boxes])
        rotation = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
        return create_transform(rotation, center, center + shift)


def _create_box(name: str, max_value: float, decimal_count: int) -> QDoubleSpinBox:
    box = QDoubleSpinBox()
    box.setAccessibleName(name)
    box.setDecimals(decimal_count)
    box.setRange(-max_value, max_value)
    box.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
    box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return box
