"""The log file, and the handler of uncaught exceptions."""

import faulthandler
import logging
import platform
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal

from morpho_core.model.version import VERSION

from ..context.app_context import AppContext
from ..services.directories import get_app_directory
from ..services.memory import OUT_OF_MEMORY_MESSAGE, is_out_of_memory
from .error_dialog import ErrorDialog

_MAX_LOG_BYTES = 1 << 20
_logger = logging.getLogger(__name__)


@contextmanager
def log_to_file() -> Iterator[Path | None]:
    """Log to the application's log file. Yields its path, or `None` if it is not writable."""
    path = get_app_directory("log") / "morpho.log"
    with ExitStack() as stack:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.exists() and path.stat().st_size > _MAX_LOG_BYTES:
                path.replace(path.with_stem("morpho-earlier"))
            file = stack.enter_context(path.open("a", encoding="utf-8", errors="backslashreplace"))
        except OSError:
            file = None
        if file:
            handler = logging.StreamHandler(file)
            handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
            logging.root.addHandler(handler)
            stack.callback(logging.root.removeHandler, handler)
            logging.captureWarnings(True)
            stack.callback(logging.captureWarnings, False)
            # A crash in native code raises no exception, but faulthandler logs its stack.
            if not faulthandler.is_enabled():
                faulthandler.enable(file)
                stack.callback(faulthandler.disable)
        yield path if file else None


class _ExceptionReporter(QObject):
    raised = Signal(str)
    ran_out_of_memory = Signal(str)

    def __init__(self, context: AppContext, log_path: Path | None) -> None:
        super().__init__(context.window)
        self._context, self._log_path = context, log_path
        self._dialog: ErrorDialog | None = None
        self._last_details = ""
        # Queued, because the exception may come from another thread or from a paint event.
        self.raised.connect(self._show_dialog, Qt.ConnectionType.QueuedConnection)
        self.ran_out_of_memory.connect(
            context.messages.show_error, Qt.ConnectionType.QueuedConnection
        )

    def report_exception(self, error: BaseException | None) -> None:
        if is_out_of_memory(error):
            self.ran_out_of_memory.emit(OUT_OF_MEMORY_MESSAGE)
            return
        details = f"Morpho Workbench {VERSION} on {platform.platform()}\n"
        details += "".join(traceback.format_exception(error)).rstrip()
        if details != self._last_details:
            self._last_details = details
            _logger.error("%s", details)
            print(details, file=sys.stderr)
        self.raised.emit(details)

    def _show_dialog(self, details: str) -> None:
        if self._dialog is None:
            save_action = self._context.menus.get_action("project.save")
            self._dialog = ErrorDialog(self._context.window, self._log_path, save_action)
        self._dialog.show_error(details)


@contextmanager
def handle_exceptions(context: AppContext, log_path: Path | None) -> Iterator[None]:
    """Log uncaught exceptions of every thread, and show them in the window."""
    reporter = _ExceptionReporter(context, log_path)
    original_hooks = sys.excepthook, threading.excepthook
    sys.excepthook = lambda error_type, error, trace: reporter.report_exception(error)
    threading.excepthook = lambda arguments: reporter.report_exception(arguments.exc_value)
    try:
        yield
    finally:
        sys.excepthook, threading.excepthook = original_hooks
