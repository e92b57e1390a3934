"""The dialog for an uncaught exception."""

from pathlib import Path

from PySide6.QtGui import QAction, QFontDatabase
from PySide6.QtWidgets import QApplication, QDialog, QDialogButtonBox, QPlainTextEdit, QWidget

from ..widgets.controls import create_column, create_label


class ErrorDialog(QDialog):
    """It is modeless, so that a recurring exception cannot prevent saving."""

    def __init__(self, parent: QWidget, log_path: Path | None, save_action: QAction) -> None:
        super().__init__(parent)
        self.setWindowTitle("Unexpected error")
        self._save_action = save_action
        self.details = QPlainTextEdit(readOnly=True)
        self.details.setAccessibleName("Details")
        self.details.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        role = QDialogButtonBox.ButtonRole.ActionRole
        self.copy_button = buttons.addButton("Copy details", role)
        self.save_button = buttons.addButton("Save the project", role)
        self.copy_button.clicked.connect(self._copy_details)
        self.save_button.clicked.connect(save_action.trigger)
        explanation = create_label(
            "This is a fault in Morpho Workbench. The last step may not have finished, but your "
            "data and results are still here, and you can carry on. When you report it, include "
            "the details below. Nothing is sent anywhere."
        )
        log_label = create_label(
            f"Also written to {log_path}" if log_path else "No log could be written.", "hint"
        )
        headline = create_label("Something went wrong", "headline")
        layout = create_column(headline, explanation, self.details, log_label, buttons, margin=16)
        layout.setSpacing(10)
        self.setLayout(layout)
        self.resize(700, 420)

    def show_error(self, details: str) -> None:
        """Show `details`, unless visible: later exceptions usually follow from the first."""
        if not self.isVisible():
            self.details.setPlainText(details)
            self.details.moveCursor(self.details.textCursor().MoveOperation.End)
            self.save_button.setEnabled(self._save_action.isEnabled())
            self.show()

    def _copy_details(self) -> None:
        QApplication.clipboard().setText(self.details.toPlainText())
