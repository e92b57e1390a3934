"""Timing tasks in the real window, and the stalls of its event loop."""

import gc
import time
from contextlib import contextmanager

from PySide6.QtCore import QEventLoop, QObject, Qt, QTimer

from morpho_app.panels.center import CenterTab
from morpho_app.shell.launch import get_application
from morpho_app.shell.self_test import isolate_settings, wait_until_idle
from morpho_app.shell.window import MainWindow
from morpho_app.tasks import load_task
from morpho_app.tasks.input_selection import cache_column_kinds
from morpho_core.model.errors import MorphoError
from morpho_core.model.sample import Sample
from morpho_core.project.contents import Project
from tests.benchmarks.inputs import make_dense_landmarks
from tests.benchmarks.measuring import create_scratch_directory, measure_cost, reset_cache_directory
from tests.benchmarks.routes import prepare_cache

_HEARTBEAT_MS = 5
_MIN_CANCELLABLE_SECONDS = 0.5
_MAX_CANCEL_DELAY_SECONDS = 0.5


@contextmanager
def _raise_job_failures(window):
    messages = []
    connection = window.jobs.failed.connect(lambda message: messages.append(message))
    try:
        yield
    finally:
        QObject.disconnect(connection)
    if messages:
        raise MorphoError(messages[0])


@contextmanager
def open_window():
    reset_cache_directory()
    isolate_settings(create_scratch_directory())
    get_application()
    window = MainWindow()
    window.ready.connect(gc.freeze)
    window.setGeometry(0, 0, 1366, 740)
    window.show()
    wait_until_idle(window)
    try:
        yield window
    finally:
        window.document.reset(Project())
        window.context.close_guards.clear()
        window.close()


class _FrameClock:
    """A clock that stops during the frames of the 3D view, which are drawn in software."""

    def __init__(self):
        self._frame_seconds = self._frame_start = 0.0

    def observe_window(self, render_window):
        render_window.AddObserver("StartEvent", self._start_frame)
        render_window.AddObserver("EndEvent", self._end_frame)

    def _start_frame(self, *_):
        self._frame_start = time.perf_counter()

    def _end_frame(self, *_):
        self._frame_seconds += time.perf_counter() - self._frame_start

    def get_seconds(self):
        return time.perf_counter() - self._frame_seconds


_FRAME_CLOCK = _FrameClock()


@contextmanager
def measure_stalls():
    """Extend `measure_cost` with the longest interval between event loop iterations."""
    last = time.perf_counter(), _FRAME_CLOCK.get_seconds()

    def record_heartbeat():
        nonlocal last
        previous, last = last, (time.perf_counter(), _FRAME_CLOCK.get_seconds())
        cost.stall = max(cost.stall, last[0] - previous[0])
        cost.stall_without_frames = max(cost.stall_without_frames, last[1] - previous[1])

    timer = QTimer(interval=_HEARTBEAT_MS, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(record_heartbeat)
    timer.start()
    with measure_cost() as cost:
        yield cost
    timer.stop()
    record_heartbeat()


def wait_until(condition, timeout):
    deadline = time.perf_counter() + timeout
    while not condition() and time.perf_counter() < deadline:
        loop = QEventLoop()
        QTimer.singleShot(_HEARTBEAT_MS, loop.quit)
        loop.exec()
    return condition()


def prepare_task(window, task):
    """Show `task` ready to run, after running the tasks whose results it needs."""
    for task_input in task.inputs:
        if task_input.source_task and not task_input.optional:
            prepare_task(window, load_task(task_input.source_task))
            window.method.run_button.click()
            wait_until_idle(window)
    window.method.show_task(task)
    window.show_workspace()
    wait_until_idle(window)
    if window.method.disabled_reason:
        raise MorphoError(window.method.disabled_reason)


def _measure_cancellation(window):
    """Cancel, and return the seconds until the worker has stopped."""
    start = time.perf_counter()
    window.jobs.cancel()
    wait_until(lambda: window.jobs.is_idle, 60)
    return time.perf_counter() - start


def _show_all_outputs(window):
    results = window.results
    for tab, box in (
        (CenterTab.FIGURE, results.chart_box),
        (CenterTab.TABLES, results.table_box),
        (CenterTab.VIEW, window.viewport.view_box),
    ):
        window.center.show_tab(tab)
        for index in range(1, min(box.count(), 3)):
            box.setCurrentIndex(index)
            box.activated.emit(index)
            wait_until_idle(window)


def time_window(window, task, samples, timeout):
    """The time is from Run to the result drawn. Stalls count from the data's arrival."""
    window.document.reset(Project())
    wait_until_idle(window)
    prepare_cache(task, samples)
    # As the job that reads files does.
    cache_column_kinds(samples.values())
    with _raise_job_failures(window):
        return _run_task(window, task, samples, timeout)


def _run_task(window, task, samples, timeout):
    with measure_stalls() as total_cost:
        window.document.add_samples(samples)
        wait_until_idle(window)
        prepare_task(window, task)
        with measure_cost() as cost:
            window.method.run_button.click()
            cost.finished = wait_until(lambda: not window.jobs.visible_jobs, timeout)
            if not cost.finished:
                cost.cancel = _measure_cancellation(window)
            wait_until_idle(window)
        _show_all_outputs(window)
        if cost.finished and cost.wall > _MIN_CANCELLABLE_SECONDS:
            reset_cache_directory()
            window.method.run_button.click()
            if not wait_until(
                lambda: not window.jobs.visible_jobs, min(cost.wall / 3, _MAX_CANCEL_DELAY_SECONDS)
            ):
                cost.cancel = _measure_cancellation(window)
            wait_until_idle(window)
    cost.stall, cost.stall_without_frames = total_cost.stall, total_cost.stall_without_frames
    return cost


def show_first_specimen(window):
    """This starts OpenGL, which happens once and is timed on its own."""
    window.document.add_samples({"First": Sample(make_dense_landmarks(1, 20, 0))})
    wait_until_idle(window)
    _FRAME_CLOCK.observe_window(window.viewport.canvas.plotter.render_window)
    window.document.reset(Project())
