"""The dialog that asks for a voxel size."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QDialog, QDialogButtonBox, QFormLayout, QLineEdit, QWidget

from morpho_core.io.volumes.volume import Volume
from morpho_core.model.errors import MorphoError

from ...widgets.controls import create_column, create_combo_box, create_label, set_optional_text

_MILLIMETRES_PER_UNIT = {"mm": 1.0, "µm": 0.001}


class VoxelSizeDialog(QDialog):
    # With the volume at the entered size.
    confirmed = Signal(object)

    def __init__(self, parent: QWidget, volume: Volume) -> None:
        super().__init__(parent)
        self.setWindowTitle("Voxel size")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._volume = volume
        self.size_edits = [QLineEdit(), *(QLineEdit(placeholderText="As the width") for _ in "yz")]
        explanation = "The files state no voxel size."
        if volume.has_voxel_size and volume.unit:
            explanation = f"The volume has {volume.describe_grid()}."
            for edit, size in zip(self.size_edits, volume.voxel_size, strict=True):
                edit.setText(f"{size:.10g}")
        elif volume.has_voxel_size:
            explanation = "The files state a voxel size of 1 without a unit, often a placeholder."
        self.unit_box = create_combo_box("Unit")
        self.unit_box.addItems(list(_MILLIMETRES_PER_UNIT))
        self.reverse_box = QCheckBox("Reverse the slices, if the specimen appears mirrored")
        self.problem = create_label(role="error")
        self.problem.hide()
        form = QFormLayout()
        titles = "Width", "Height", "Depth (slice to slice)", "Unit"
        for title, field in zip(titles, [*self.size_edits, self.unit_box], strict=True):
            form.addRow(title, field)
        roles = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(roles.Ok | roles.Cancel)
        buttons.accepted.connect(self._confirm_size)
        buttons.rejected.connect(self.reject)
        label = create_label(f"{explanation} Every length depends on it. The scanner's log has it.")
        self.setLayout(
            create_column(label, form, self.reverse_box, self.problem, buttons, margin=12)
        )

    def _confirm_size(self) -> None:
        texts = [edit.text().strip().replace(",", ".") for edit in self.size_edits]
        scale = _MILLIMETRES_PER_UNIT[self.unit_box.currentText()]
        try:
            volume = self._volume.with_voxel_size(
                [scale * float(text or texts[0]) for text in texts]
            )
        except ValueError as error:
            message = (
                str(error) if isinstance(error, MorphoError) else "Enter a number, such as 0.05."
            )
            set_optional_text(self.problem, message)
            return
        self.accept()
        self.confirmed.emit(
            volume.with_reversed_slices() if self.reverse_box.isChecked() else volume
        )
