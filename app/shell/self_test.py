"""Every task's example, through the real window, with its figures exported."""

import os
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import cycle, repeat
from pathlib import Path
from types import TracebackType
from unittest.mock import patch

from PySide6.QtCore import QEventLoop, QSettings, QTimer

from morpho_core.model.errors import MorphoError
from morpho_core.model.result import Result
from morpho_core.project.contents import Project
from morpho_core.project.file import open_project, save_project

from ..features.export.image_dialog import ImageOptions
from ..features.export.result_commands import save_chart, save_view
from ..rendering.outputs import make_file_stem, write_result_files
from ..state.document import Selection
from ..state.timers import DelayTimer
from ..tasks import load_all_tasks, load_main_task, load_task
from ..tasks.base import AnyTask
from ..viewport.opengl import describe_opengl_problem
from .launch import get_application
from .window import MainWindow

_FIGURE_SUFFIXES = (".pdf", ".svg", ".png", ".tiff")
_FIGURE_DPI = 150
_TIMEOUT_SECONDS = 300
_POLL_INTERVAL_MS = 10
# Timers with a longer delay, such as the autosave's, are not waited for.
_MAX_PENDING_DELAY_MS = 400


def wait_until_idle(window: MainWindow) -> None:
    """Run the event loop until no job is running and no deferred work is pending."""
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    idle_poll_count = 0
    while idle_poll_count < 2:
        if time.monotonic() > deadline:
            raise MorphoError(f"A job did not finish within {_TIMEOUT_SECONDS} s.")
        loop = QEventLoop()
        QTimer.singleShot(_POLL_INTERVAL_MS, loop.quit)
        loop.exec()
        is_idle = window.jobs.is_idle and not DelayTimer.is_any_due(_MAX_PENDING_DELAY_MS)
        idle_poll_count = idle_poll_count + 1 if is_idle else 0


def isolate_settings(directory: Path) -> None:
    """Store `QSettings` in `directory`, not in the user's profile."""
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(directory))


class _SelfTest:
    def __init__(self, window: MainWindow, output_directory: Path) -> None:
        self._window, self._output_directory = window, output_directory
        self._errors: list[str] = []
        self._figure_suffixes = cycle(_FIGURE_SUFFIXES)
        window.jobs.failed.connect(self._errors.append)

    def record_exception(
        self, error_type: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        sys.__excepthook__(error_type, error, trace)
        self._errors.append(repr(error))

    def wait_until_idle(self) -> None:
        wait_until_idle(self._window)
        if self._errors:
            raise MorphoError(f"The self-test failed: {self._errors[0]}")

    def check_task(self, task: AnyTask) -> None:
        """Run `task` on its example, show each view, and write each output."""
        window, directory = self._window, self._output_directory / task.id
        is_main_task = task is load_main_task(task.job)
        source_task_id = task.inputs[0].source_task if task.inputs else ""
        if not (source_task_id and self._has_result(source_task_id)):
            window.document.reset(Project())
            window.document.add_samples(task.create_example())
        window.document.select(Selection())
        self._run_task(task)
        assert window.results.current_result is not None
        _, result = window.results.current_result
        write_result_files(task, result, directory, figure_suffix="")
        window.grab().save(str(directory / "window.png"))
        self._export_charts(task, result, directory, in_every_format=is_main_task)
        self._show_views()
        if is_main_task:
            if window.viewport.has_scene:
                options = ImageOptions(".png", 120, 100, _FIGURE_DPI)
                save_view(window.context, directory / "3d-view.png", options)
            save_project(window.document.project, directory / "project.morpho")
            open_project(directory / "project.morpho")
        self.wait_until_idle()
        print(f"ok  {task.id}: {window.results.headline.text()}", flush=True)

    def _run_task(self, task: AnyTask) -> None:
        """Run `task`, after the tasks whose results it requires."""
        window = self._window
        for task_input in task.inputs:
            source_task_id = task_input.source_task
            if source_task_id and not task_input.optional and not self._has_result(source_task_id):
                self._run_task(load_task(source_task_id))
        window.method.show_task(task)
        window.show_workspace()
        self.wait_until_idle()
        if disabled_reason := window.method.disabled_reason:
            raise MorphoError(f"The self-test could not run {task.id}. {disabled_reason}")
        window.method.run_button.click()
        self.wait_until_idle()

    def _export_charts(
        self, task: AnyTask, result: Result, directory: Path, in_every_format: bool
    ) -> None:
        """Export each chart in the next format of the cycle."""
        charts = list(task.list_charts(result, ""))
        if charts and in_every_format:
            charts.extend(repeat(charts[0], len(_FIGURE_SUFFIXES) - 1))
        for chart in charts:
            options = ImageOptions(next(self._figure_suffixes), 0, 0, _FIGURE_DPI)
            path = directory / (make_file_stem(chart.title) + options.suffix)
            save_chart(self._window.context, chart, path, options)

    def _show_views(self) -> None:
        self._window.center.show_3d_view()
        self.wait_until_idle()
        view_box = self._window.viewport.view_box
        for index in range(1, view_box.count()):
            view_box.setCurrentIndex(index)
            view_box.activated.emit(index)
            self.wait_until_idle()

    def _has_result(self, task_id: str) -> bool:
        return any(item.task == task_id for item in self._window.document.project.items)


def run_self_test(output_directory: Path | None, task_ids: Sequence[str] = ()) -> None:
    """Check the tasks in `task_ids`, or all tasks, and then the installation.

    The outputs are kept only if `output_directory` is given. Raises `MorphoError` on a failure.
    """
    from .installation import check_installation

    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        stack.enter_context(patch.dict(os.environ, MORPHO_HOME=str(home)))
        get_application()
        isolate_settings(home)
        window = MainWindow()
        stack.callback(window.close)
        stack.callback(window.document.reset, Project())
        self_test = _SelfTest(window, output_directory or home / "out")
        stack.enter_context(patch.object(sys, "excepthook", self_test.record_exception))
        window.show()
        self_test.wait_until_idle()
        for task in map(load_task, task_ids) if task_ids else load_all_tasks():
            self_test.check_task(task)
        check_installation(home / "files")
        window.menus.get_action("help.manual").trigger()
        self_test.wait_until_idle()
        if problem := describe_opengl_problem():
            print(f"The 3D view was not tested. {problem.splitlines()[0]}")
    print("The self-test passed.")
