"""Running work off the window's thread."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, QThread, QTimer, Signal

from morpho_core.model.errors import Cancelled, MorphoError
from morpho_core.model.progress import Progress

from ..services.memory import OUT_OF_MEMORY_MESSAGE, is_out_of_memory

# LAPACK and VTK expect a main thread's stack; macOS gives other threads far less.
_STACK_BYTES = 16 << 20


class Worker(QThread):
    """One piece of work. The window polls its progress, so reporting is cheap."""

    def __init__(
        self,
        title: str,
        work: Callable[[Progress], Any],
        done: Callable[[Any], object],
        failed: Callable[[str], object] | None,
        key: str,
    ) -> None:
        super().__init__()
        self.setStackSize(_STACK_BYTES)
        self.title, self.work, self.on_done, self.failed, self.key = title, work, done, failed, key
        self.fraction, self.message, self.started_at = 0.0, "", 0.0
        self.created_at = time.monotonic()
        self.cancelled = False
        self.value: Any = None
        self.error: Exception | None = None

    def run(self) -> None:
        try:
            self.value = self.work(Progress(self._report, lambda: self.cancelled))
        except Exception as error:
            self.error = error

    def _report(self, fraction: float, message: str) -> None:
        self.fraction, self.message = fraction, message or self.message

    def estimate_remaining_seconds(self) -> float | None:
        elapsed = time.monotonic() - self.started_at
        if not self.started_at or elapsed < 1.5 or self.fraction < 0.03:
            return None
        return elapsed * (1 - self.fraction) / self.fraction


class Jobs(QObject):
    """Starts workers, and hands what they return to the window's thread."""

    changed = Signal()
    failed = Signal(str)
    # For a job with a title, or whose key failed last time. With its `created_at`.
    succeeded = Signal(float)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._running: list[Worker] = []
        self._waiting: list[Worker] = []
        self._first: Worker | None = None
        self._closed = False
        self._failed_keys: set[str] = set()
        # Whether a job's callback is running.
        self.is_delivering = False
        # A worker that began at once would contend with its caller for the GIL.
        self._start_timer = QTimer(self, singleShot=True)
        self._start_timer.timeout.connect(self._start_waiting)

    def start[T](
        self,
        title: str,
        work: Callable[[Progress], T],
        done: Callable[[T], object] = lambda value: None,
        *,
        key: str = "",
        failed: Callable[[str], object] | None = None,
    ) -> None:
        """Run `work` on a worker, then `done` here, unless it was cancelled.

        A job with a title shows in the status bar. One with a `key` supersedes the last with that
        key, and starts when it has stopped. The message of a `MorphoError` goes to `failed`, or
        else to the window's message bar.
        """
        if self._closed:
            return
        if key:
            self.cancel(key)
        worker = Worker(title, work, done, failed, key)
        worker.finished.connect(self._finish_sender)
        self._waiting.append(worker)
        self._schedule_start()

    def start_first[T](self, work: Callable[[Progress], T], done: Callable[[T], object]) -> None:
        """Start a job that all later ones wait for: concurrent imports are not safe."""
        self.start("", work, done)
        self._start_waiting()
        self._first = self._running[-1]

    @property
    def visible_jobs(self) -> list[Worker]:
        return [job for job in (*self._running, *self._waiting) if job.title and not job.cancelled]

    @property
    def is_idle(self) -> bool:
        return not self._running and not self._waiting

    def cancel(self, key: str | None = None) -> None:
        """Cancel the jobs with `key`, or else all visible jobs."""
        for job in self.visible_jobs if key is None else (*self._running, *self._waiting):
            job.cancelled |= key in (None, job.key)
        self._waiting = [job for job in self._waiting if not job.cancelled]
        self.changed.emit()

    def close(self) -> None:
        self._closed, self._waiting = True, []
        for job in self._running:
            job.cancelled = True
        for job in self._running:
            job.wait()

    def _schedule_start(self) -> None:
        if not self._start_timer.isActive():
            self._start_timer.start()
        self.changed.emit()

    def _start_waiting(self) -> None:
        for job in [] if self._first else list(self._waiting):
            if not job.key or all(job.key != other.key for other in self._running):
                self._waiting.remove(job)
                self._running.append(job)
                job.started_at = time.monotonic()
                job.start()
                if not (job.isRunning() or job.isFinished()):
                    job.error = MemoryError("The thread's stack could not be allocated.")
                    QTimer.singleShot(0, self, partial(self._finish_job, job))
        self.changed.emit()

    def _finish_sender(self) -> None:
        job = self.sender()
        assert isinstance(job, Worker)
        self._finish_job(job)

    def _finish_job(self, job: Worker) -> None:
        job.wait()
        self._running.remove(job)
        if job is self._first:
            self._first = None
        was_delivering, self.is_delivering = self.is_delivering, True
        try:
            self._deliver_outcome(job)
        finally:
            self.is_delivering = was_delivering
            self._schedule_start()

    def _deliver_outcome(self, job: Worker) -> None:
        if job.cancelled or isinstance(job.error, Cancelled):
            return
        if job.error is None:
            if job.title or job.key in self._failed_keys:
                self._failed_keys.discard(job.key)
                self.succeeded.emit(job.created_at)
            job.on_done(job.value)
            return
        if job.key:
            self._failed_keys.add(job.key)
        report_failure = job.failed or self.failed.emit
        if isinstance(job.error, MorphoError):
            report_failure(str(job.error))
        elif is_out_of_memory(job.error):
            report_failure(OUT_OF_MEMORY_MESSAGE)
        else:
            report_failure(
                f"Something unexpected went wrong ({job.error!r}). Your data are unchanged."
            )
            raise job.error
