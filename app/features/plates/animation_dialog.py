"""Asking for an animation's motion, size and duration."""

from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QDoubleSpinBox,
    QFormLayout,
    QSpinBox,
    QWidget,
)

from ...rendering.plates.animation_options import (
    FRAME_RATE,
    MAX_DURATION_SECONDS,
    MAX_TOTAL_PIXELS,
    MAX_WIDTH_PIXELS,
    AnimationOptions,
)
from ...scenes.scene import Slider
from ...widgets.controls import create_combo_box, create_label, create_row


class AnimationDialog(QDialog):
    """It offers a morph if there is a `slider`, now at `value`, and a turntable if `is_solid`."""

    def __init__(
        self, parent: QWidget, slider: Slider | None, value: float, is_solid: bool
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Export an animation")
        defaults, limits = AnimationOptions(), slider or Slider("")
        self.motion = create_combo_box("Motion", 24)
        if slider:
            self.motion.addItem("Morph: along the slider and back", True)
        if is_solid:
            self.motion.addItem("Turntable: one full turn", False)
        is_symmetric = limits.low == -limits.high and value
        start, end = (-abs(value), abs(value)) if is_symmetric else (limits.low, limits.high)
        self.start, self.end = (
            QDoubleSpinBox(minimum=limits.low, maximum=limits.high, value=x) for x in (start, end)
        )
        self.width_pixels = QSpinBox(
            minimum=200, maximum=MAX_WIDTH_PIXELS, singleStep=100, suffix=" pixels"
        )
        self.width_pixels.setValue(defaults.width_pixels)
        self.duration = QSpinBox(minimum=1, maximum=MAX_DURATION_SECONDS, suffix=" s")
        self.duration.setValue(int(defaults.duration_seconds))
        standard_buttons = QDialogButtonBox.StandardButton
        self.buttons = QDialogButtonBox(standard_buttons.Save | standard_buttons.Cancel)
        self.buttons.button(standard_buttons.Save).setText("Export…")
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        hint = (
            f"It loops at {FRAME_RATE} frames a second, with at most "
            f"{MAX_TOTAL_PIXELS // 10**6} million pixels in all. A GIF plays in any slide show; "
            "an animated PNG or WebP has better colours."
        )
        self._range_row = create_row(self.start, create_label("to"), self.end, None)
        self._form = QFormLayout(self)
        self._form.addRow("Motion", self.motion)
        self._form.addRow(limits.title, self._range_row)
        self._form.addRow("Width", self.width_pixels)
        self._form.addRow("Duration", self.duration)
        self._form.addRow(create_label(hint, "hint"))
        self._form.addRow(self.buttons)
        self.setMinimumWidth(420)
        self.motion.currentIndexChanged.connect(self._update_rows)
        self._update_rows()

    def ask_options(self) -> AnimationOptions | None:
        accepted = self.exec()
        self.deleteLater()
        slider_range = (self.start.value(), self.end.value()) if self.motion.currentData() else None
        options = AnimationOptions(self.width_pixels.value(), self.duration.value(), slider_range)
        return options if accepted else None

    def _update_rows(self) -> None:
        self._form.setRowVisible(self._range_row, bool(self.motion.currentData()))
