"""The dialog that asks for the length of a ruler, and for the photographs that share its scale."""

import math
from contextlib import suppress

import numpy as np
from PySide6.QtCore import QSettings, Qt
from PySide6.QtWidgets import QComboBox, QDialog, QDialogButtonBox, QLineEdit, QRadioButton, QWidget

from morpho_core.model.errors import format_count
from morpho_core.model.table import format_significant

from ....widgets.controls import create_column, create_label, create_row, set_optional_text
from .editor import PhotographEditor

_DIALOG_WIDTH = 460
_UNIT_TITLES = {"mm": "mm", "cm": "cm", "um": "µm", "m": "m", "in": "inches"}


class ScaleDialog(QDialog):
    """Sets the scale from the ruler in `editor.path`."""

    def __init__(self, parent: QWidget, editor: PhotographEditor) -> None:
        super().__init__(parent)
        self.setWindowTitle("Set the scale")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._editor = editor
        self._pixel_count = float(np.linalg.norm(np.diff(editor.path, axis=0)))
        self.length_edit = QLineEdit(str(QSettings().value("ruler/length", "")))
        self.length_edit.setAccessibleName("Length")
        self.length_edit.selectAll()
        self.unit_box = QComboBox()
        self.unit_box.setAccessibleName("Unit")
        for unit, title in _UNIT_TITLES.items():
            self.unit_box.addItem(title, unit)
        unit_index = self.unit_box.findData(QSettings().value("ruler/unit", "mm"))
        self.unit_box.setCurrentIndex(max(unit_index, 0))
        self.targets = {QRadioButton(title): rows for title, rows in self._list_targets().items()}
        next(iter(self.targets)).setChecked(True)
        self.summary, self.warning = create_label(role="hint"), create_label(role="warning")
        standard_buttons = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(standard_buttons.Ok | standard_buttons.Cancel)
        self.ok_button = buttons.button(standard_buttons.Ok)
        layout = create_column(
            create_label("The distance between the two points is"),
            create_row(self.length_edit, self.unit_box),
            self.summary,
            create_label("Use this scale for"),
            *self.targets,
            self.warning,
            buttons,
            margin=12,
        )
        layout.setSpacing(8)
        self.setFixedWidth(_DIALOG_WIDTH)
        self.setLayout(layout)

        self.length_edit.textChanged.connect(self._update_summary)
        self.unit_box.currentIndexChanged.connect(self._update_summary)
        for button in self.targets:
            button.toggled.connect(self._update_summary)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.accepted.connect(self._apply_scale)
        self.rejected.connect(editor.cancel_path)
        self._update_summary()

    def _list_targets(self) -> dict[str, list[int]]:
        current_index = self._editor.specimen_index
        photographs = self._editor.sample.photographs
        all_indices = [index for index, photograph in enumerate(photographs) if photograph]
        unscaled_indices = [
            index
            for index, photograph in enumerate(photographs)
            if photograph and not photograph.scale and index != current_index
        ]
        targets = {"This photograph": [current_index]}
        if 0 < len(unscaled_indices) < len(all_indices) - 1:
            title = f"This, and the {len(unscaled_indices):,} without a scale"
            targets[title] = [current_index, *unscaled_indices]
        if len(all_indices) > 1:
            targets[f"All {len(all_indices):,} photographs"] = all_indices
        return targets

    def _get_target_indices(self) -> list[int]:
        return next((rows for button, rows in self.targets.items() if button.isChecked()), [])

    def _parse_scale(self) -> float:
        """Return the length of one pixel, or 0 if the text is no positive number."""
        with suppress(ValueError):
            length = float(self.length_edit.text().replace(",", "."))
            if math.isfinite(length) and length > 0:
                return length / self._pixel_count
        return 0.0

    def _update_summary(self) -> None:
        scale, unit, photograph = (
            self._parse_scale(),
            self.unit_box.currentText(),
            self._editor.photograph,
        )
        assert photograph is not None
        self.ok_button.setEnabled(scale > 0)
        summary = f"That is {self._pixel_count:,.1f} pixels. Type its length, such as 10 or 2.5."
        if scale:
            summary = (
                f"One pixel is {format_significant(scale, 4)} {unit}, so the photograph is "
                f"{format_significant(scale * photograph.width, 3)} {unit} wide."
            )
        self.summary.setText(summary)
        others = [self._editor.sample.photographs[index] for index in self._get_target_indices()]
        mismatch_count = sum(
            {other.width, other.height} != {photograph.width, photograph.height}
            for other in others
            if other and other.has_image
        )
        warning = ""
        if mismatch_count:
            warning = (
                f"The size in pixels differs in {format_count(mismatch_count, 'photograph')}. The "
                "scale holds for a cropped one, but not for a resized one."
            )
        elif len(others) > 1:
            warning = "That is right only if the camera's distance and zoom did not change."
        set_optional_text(self.warning, warning)
        self.setFixedHeight(self.heightForWidth(_DIALOG_WIDTH))

    def _apply_scale(self) -> None:
        unit = self.unit_box.currentData()
        QSettings().setValue("ruler/length", self.length_edit.text())
        QSettings().setValue("ruler/unit", unit)
        self._editor.set_scale(self._get_target_indices(), self._parse_scale(), unit)
