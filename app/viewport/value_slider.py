"""The slider under the 3D view, in the units of a view's `Slider`."""

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QSlider, QWidget

from ..scenes.scene import Slider
from ..widgets.controls import create_label, create_row

_STEP_COUNT = 100


class ValueSlider(QWidget):
    # With the value that the user chose.
    value_changed = Signal(float)

    def __init__(self) -> None:
        super().__init__()
        self.control, self._title = QSlider(Qt.Orientation.Horizontal), create_label()
        self._title.setWordWrap(False)
        self._slider = Slider("")
        self.setLayout(create_row(self._title, self.control))
        self.control.valueChanged.connect(self._handle_change)
        self.hide()

    def show_value(self, slider: Slider | None, value: float) -> None:
        """Show `value` on `slider`, or hide the widget if `slider` is `None`."""
        self.setVisible(slider is not None)
        if slider is None:
            return
        self._slider, extent = slider, slider.high - slider.low
        step_count = round(extent) if slider.is_discrete else _STEP_COUNT
        with QSignalBlocker(self.control):
            self.control.setMaximum(step_count)
            self.control.setPageStep(1 if slider.is_discrete else step_count // 10)
            self.control.setValue(round((value - slider.low) / extent * step_count))
        self.control.setAccessibleName(slider.title)
        text = f" {value:.0f} of {slider.high:.0f}" if slider.is_discrete else f": {value:.2f}"
        self._title.setText(slider.title + text)

    def _handle_change(self, step: int) -> None:
        low, high = self._slider.low, self._slider.high
        self.value_changed.emit(low + (high - low) * step / self.control.maximum())
