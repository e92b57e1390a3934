"""Starting the application."""

import gc
import sys
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from PySide6.QtCore import QEvent, Qt, QTimer, Signal
from PySide6.QtGui import QFileOpenEvent, QIcon
from PySide6.QtWidgets import QApplication

from ..widgets.theme import apply_theme
from .exception_handler import handle_exceptions, log_to_file
from .window import APPLICATION_NAME, MainWindow

_GC_INTERVAL_MS = 500
# The longest wait for a worker's GIL. Painting a table takes it once for each cell.
_SWITCH_INTERVAL_SECONDS = 0.0002


class _Application(QApplication):
    # macOS sends the files that were double-clicked as events, not as arguments.
    file_opened = Signal(Path)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QFileOpenEvent) and event.file():
            self.file_opened.emit(Path(event.file()))
        return super().event(event)


def get_application() -> QApplication:
    if QApplication.instance() is None:
        # Qt's fallback on Windows is an OpenGL that VTK does not share.
        QApplication.setAttribute(Qt.ApplicationAttribute.AA_UseDesktopOpenGL)
    app = QApplication.instance() or _Application(sys.argv[:1])
    assert isinstance(app, QApplication)
    app.setOrganizationName(APPLICATION_NAME)
    app.setApplicationName(APPLICATION_NAME)
    app.setDesktopFileName("morpho-workbench")
    app.setWindowIcon(QIcon(str(files("morpho_resources") / "icon.svg")))
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
    if gc.isenabled():
        # Automatic collection also runs on worker threads, where freeing a widget crashes Qt.
        gc.disable()
        timer = QTimer(app)
        timer.timeout.connect(_collect_garbage)
        timer.start(_GC_INTERVAL_MS)
    if not app.styleSheet():
        app.setStyle("Fusion")
        # Queued, because `apply_theme` may itself change the scheme.
        app.styleHints().colorSchemeChanged.connect(apply_theme, Qt.ConnectionType.QueuedConnection)
    return app


def _collect_garbage() -> None:
    counts = zip(gc.get_count(), gc.get_threshold(), strict=True)
    if due_generations := [
        generation for generation, (count, threshold) in enumerate(counts) if count > threshold
    ]:
        gc.collect(due_generations[-1])


def open_window(paths: Sequence[Path]) -> int:
    app = get_application()
    window = MainWindow()
    # The libraries' objects are permanent, and traversing them would slow every full collection.
    window.ready.connect(gc.freeze)
    if isinstance(app, _Application):
        app.file_opened.connect(lambda path: window.context.open_paths([path]))
    with log_to_file() as log_path, handle_exceptions(window.context, log_path):
        window.show()
        window.context.open_paths(paths)
        return app.exec()
