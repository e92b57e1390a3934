"""The bar above the workspace that shows errors, warnings and information."""

import time

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFrame

from .controls import create_icon_button, create_label, create_row, format_tooltip

_MAX_LINES = 4
_INFO_TIMEOUT_MS = 6000


class MessageBar(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.text = create_label()
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        layout = create_row(self.text, create_icon_button("x", "Dismiss", self.hide))
        layout.setContentsMargins(12, 3, 6, 3)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self._timer = QTimer(self, singleShot=True, interval=_INFO_TIMEOUT_MS)
        self._timer.timeout.connect(self.hide)
        self._shown_at = 0.0
        self.hide()

    def show_error(self, text: str) -> None:
        self._show_message(text, "error")

    def show_warning(self, text: str) -> None:
        self._show_message(text, "warning")

    def show_info(self, text: str) -> None:
        self._show_message(text, "success")
        self._timer.start()

    def clear_error(self) -> None:
        """Hide the message if it is an error."""
        if self.property("role") == "error":
            self.hide()

    def clear_if_older(self, timestamp: float) -> None:
        """Hide the message if it was shown before `timestamp`, a `time.monotonic` value."""
        if self._shown_at < timestamp:
            self.hide()

    def _show_message(self, text: str, role: str) -> None:
        self._timer.stop()
        self._shown_at = time.monotonic()
        lines = text.splitlines()
        if len(lines) > _MAX_LINES:
            hidden_count = len(lines) - _MAX_LINES + 1
            lines[_MAX_LINES - 1 :] = [f"…and {hidden_count} more. Point here to read them."]
        self.text.setText("\n".join(lines))
        self.text.setToolTip(format_tooltip(text).replace("\n", "<br>"))
        self.setProperty("role", role)
        self.style().polish(self)
        self.show()
