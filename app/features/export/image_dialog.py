"""Asking for an exported image's format, size and resolution."""

from dataclasses import dataclass

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QSpinBox,
    QWidget,
)

from ...widgets.controls import create_label

IMAGE_FORMATS = {
    "PDF": ".pdf",
    "SVG, with editable text": ".svg",
    "PNG": ".png",
    "TIFF": ".tiff",
}


@dataclass(frozen=True)
class ImageOptions:
    suffix: str
    width_mm: float
    height_mm: float
    dpi: int
    include_table: bool = False


class ImageDialog(QDialog):
    def __init__(self, parent: QWidget, subject: str, size_mm: tuple[float, float]) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"Export the {subject}")
        self.format = QComboBox()
        self.format.addItems(list(IMAGE_FORMATS))
        self.format.setCurrentText(str(QSettings().value("image format")))
        self.width_mm = _create_spin_box(40, 500, round(size_mm[0]), " mm")
        self.height_mm = _create_spin_box(30, 500, round(size_mm[1]), " mm")
        self.dpi = _create_spin_box(72, 2400, 600 if subject == "figure" else 400, " dpi")
        self.table_checkbox = QCheckBox("Also save the numbers behind it (CSV)")
        self.table_checkbox.setChecked(subject == "figure")
        self._pixels = create_label(role="hint")
        standard_buttons = QDialogButtonBox.StandardButton
        self.buttons = QDialogButtonBox(standard_buttons.Save | standard_buttons.Cancel)
        self.buttons.button(standard_buttons.Save).setText("Export…")
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)

        form = QFormLayout(self)
        form.addRow("Format", self.format)
        form.addRow("Width", self.width_mm)
        form.addRow("Height", self.height_mm)
        form.addRow("Resolution", self.dpi)
        form.addRow(self._pixels)
        form.addRow(self.table_checkbox)
        form.setRowVisible(self.table_checkbox, subject == "figure")
        # A figure's size is part of its style, so that the screen shows what is exported.
        self._fixed_size_mm = size_mm if subject == "figure" else None
        for box in (self.width_mm, self.height_mm):
            form.setRowVisible(box, self._fixed_size_mm is None)
        form.addRow(self.buttons)
        self.setMinimumWidth(380)
        for box in (self.width_mm, self.height_mm, self.dpi):
            box.valueChanged.connect(self._show_pixels)
        self._show_pixels()

    def ask_options(self) -> ImageOptions | None:
        accepted = self.exec()
        self.deleteLater()
        if not accepted:
            return None
        QSettings().setValue("image format", self.format.currentText())
        size = self.width_mm.value(), self.height_mm.value(), self.dpi.value()
        return ImageOptions(
            IMAGE_FORMATS[self.format.currentText()], *size, self.table_checkbox.isChecked()
        )

    def _show_pixels(self) -> None:
        width, height = self._fixed_size_mm or (self.width_mm.value(), self.height_mm.value())
        width_pixels, height_pixels = (int(mm / 25.4 * self.dpi.value()) for mm in (width, height))
        pixels = f"{width_pixels:,} × {height_pixels:,} pixels"
        text = f"{pixels}. A journal's column is about 85 mm wide, and its page 174 mm."
        if self._fixed_size_mm:
            text = "The figure's size is set under Appearance."
            if width:
                text = f"{width:.0f} × {height:.0f} mm, or {pixels}, as shown. {text}"
        self._pixels.setText(text)


def _create_spin_box(minimum: int, maximum: int, value: int, unit: str) -> QSpinBox:
    return QSpinBox(minimum=minimum, maximum=maximum, value=value, suffix=unit)
