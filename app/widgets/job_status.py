"""The status bar: the running job, its progress, the time left, Cancel, and what has finished."""

from collections.abc import Callable

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFrame, QProgressBar, QWidget

from ..state.jobs import Jobs
from .controls import (
    create_icon_button,
    create_label,
    create_row,
    create_tool_button,
    set_optional_text,
)

_STATUS_TIMEOUT_MS = 8000


class JobStatus(QWidget):
    """Nothing here changes the window's layout, so nothing moves under the user's pointer."""

    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self._jobs = jobs
        self.job_label, self.notice_label = create_label(), create_label()
        self.status_label = create_label(role="status")
        for label in (self.job_label, self.notice_label, self.status_label):
            label.setWordWrap(False)
            # A long path or name must not widen the window.
            label.setMinimumWidth(1)
        self._progress_bar = QProgressBar(textVisible=False)
        self._progress_bar.setFixedSize(150, 6)
        self.cancel_button = create_tool_button("Cancel", jobs.cancel)
        self._on_show: Callable[[], object] = lambda: None
        self.show_button = create_tool_button("Show", lambda: self._on_show())
        for button in (self.cancel_button, self.show_button):
            button.setProperty("role", "link")
        self.notice = self._create_notice()
        self._status_timer = QTimer(self, singleShot=True, interval=_STATUS_TIMEOUT_MS)
        self._status_timer.timeout.connect(self.status_label.hide)
        job_widgets = self.cancel_button, self._progress_bar, self.job_label
        layout = create_row(*job_widgets, self.status_label, self.notice, None)
        layout.setContentsMargins(4, 0, 4, 0)
        layout.setSpacing(8)
        self.setLayout(layout)
        self.setFixedHeight(self.sizeHint().height())
        self.status_label.hide()
        self.notice.hide()
        # Each repaint recomposes the whole window, which is costly without a graphics card.
        self._timer = QTimer(self, interval=400)
        self._timer.timeout.connect(self._update_progress)
        jobs.failed.connect(self.status_label.hide)
        jobs.changed.connect(self._update_progress)
        self._update_progress()

    def show_status(self, text: str) -> None:
        """Show `text` temporarily."""
        set_optional_text(self.status_label, text)
        self._status_timer.start()

    def show_notice(self, text: str, on_show: Callable[[], object]) -> None:
        """Show `text` until it is dismissed, with a button that calls `on_show`."""
        self._on_show = on_show
        self.notice_label.setText(text)
        self.notice.show()

    def _create_notice(self) -> QFrame:
        notice = QFrame()
        notice.setObjectName("notice")
        notice.setProperty("role", "success")
        dismiss_button = create_icon_button("x", "Dismiss", notice.hide)
        dismiss_button.setProperty("role", "link")
        layout = create_row(self.notice_label, self.show_button, dismiss_button)
        layout.setContentsMargins(6, 0, 0, 0)
        notice.setLayout(layout)
        return notice

    def _update_progress(self) -> None:
        visible_jobs = self._jobs.visible_jobs
        for widget in (self.cancel_button, self._progress_bar, self.job_label):
            widget.setVisible(bool(visible_jobs))
        if not visible_jobs:
            self._timer.stop()
            return
        job = visible_jobs[0]
        parts = [job.title, job.message]
        if (seconds := job.estimate_remaining_seconds()) is not None:
            duration = f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.0f} min"
            parts.append(f"about {duration} left")
        if len(visible_jobs) > 1:
            parts.append(f"{len(visible_jobs) - 1} more running")
        self.job_label.setText("  ·  ".join(filter(None, parts)))
        self._progress_bar.setValue(int(100 * job.fraction))
        if not self._timer.isActive():
            self._timer.start()
