"""A message box with custom buttons."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QWidget

from .controls import escape_mnemonics


def ask_question(
    parent: QWidget, title: str, text: str, answers: Sequence[str], cancel_text: str = "Cancel"
) -> str:
    """Return the selected one of `answers`, or "" if cancelled. The first is the default."""
    box = QMessageBox(QMessageBox.Icon.Question, title, text, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    roles = QMessageBox.ButtonRole
    buttons = [box.addButton(escape_mnemonics(answer), roles.AcceptRole) for answer in answers]
    box.setDefaultButton(buttons[0])
    box.setEscapeButton(box.addButton(cancel_text, roles.RejectRole))
    box.exec()
    clicked_button = box.clickedButton()
    box.deleteLater()
    return next(
        (
            answer
            for answer, button in zip(answers, buttons, strict=True)
            if button is clicked_button
        ),
        "",
    )
