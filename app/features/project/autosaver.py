"""Keeping a copy of unsaved work, a moment after each change."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from morpho_core.model.progress import Progress
from morpho_core.project.contents import Project
from morpho_core.project.recovery import Autosave, AutosaveOrigin

from ...services.directories import get_app_directory
from ...state.jobs import Jobs
from ...state.timers import DelayTimer

DELAY_MS = 2000
_JOB = "autosave"


def get_recovery_directory() -> Path:
    return get_app_directory("data") / "recovery"


class Autosaver(QObject):
    """`unsaved` gives the work to keep, or `None` when all is saved."""

    failed = Signal(str)

    def __init__(
        self, jobs: Jobs, unsaved: Callable[[], tuple[Project, AutosaveOrigin] | None]
    ) -> None:
        super().__init__(jobs)
        self._jobs, self._unsaved = jobs, unsaved
        self.copy = Autosave.create_in(get_recovery_directory())
        self._busy = self._failing = False
        self._timer = DelayTimer(self)
        self._timer.timeout.connect(self._write)

    def schedule(self) -> None:
        """Further edits do not put it off, or steady work would never be kept."""
        if self._unsaved() is None:
            self._timer.start(0)
        elif not self._timer.isActive():
            self._timer.start(DELAY_MS)

    def discard(self, successor: Autosave | None = None) -> None:
        self._jobs.cancel(_JOB)
        self._busy = False
        self.copy.discard()
        self.copy = successor or Autosave.create_in(get_recovery_directory())
        self._timer.start(DELAY_MS)

    def _write(self) -> None:
        if self._busy:
            self._timer.start(DELAY_MS // 10)
            return
        copy, unsaved = self.copy, self._unsaved()

        def work(progress: Progress) -> None:
            if unsaved:
                copy.save_copy(*unsaved, progress)
            else:
                copy.mark_saved()

        self._busy = True
        self._jobs.start("", work, lambda _: self._finish(), key=_JOB, failed=self._finish)

    def _finish(self, problem: str = "") -> None:
        if problem and not self._failing:
            self.failed.emit(
                f"Unsaved work cannot be protected against a crash, so save often.\n{problem}"
            )
        self._busy, self._failing = False, bool(problem)
