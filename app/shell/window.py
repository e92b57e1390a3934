"""The main window: it owns the document, the jobs and the panels, and connects them."""

import pkgutil
from importlib import import_module

from PySide6.QtCore import QByteArray, QSettings, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QMainWindow, QStackedWidget, QWidget

from morpho_core.model.progress import Progress

from ..context.app_context import AppContext
from ..context.menus import MenuRegistry
from ..context.toolbar import Toolbar
from ..panels.browser import BrowserPanel
from ..panels.center import CenterPanel
from ..panels.data.panel import DataPanel
from ..panels.method import MethodPanel
from ..panels.results import ResultsPanel
from ..panels.welcome import WelcomePage
from ..panels.workspace import Workspace
from ..state.document import Document, Selection
from ..state.jobs import Jobs
from ..state.runner import Runner
from ..tasks import load_all_tasks
from ..viewport.opengl import query_opengl
from ..viewport.panel import ViewportPanel
from ..widgets.controls import create_column, list_dropped_paths
from ..widgets.job_status import JobStatus
from ..widgets.message_bar import MessageBar
from ..widgets.theme import apply_theme
from .features import FEATURES

APPLICATION_NAME = "Morpho Workbench"


class MainWindow(QMainWindow):
    # The engine, the tasks and the 3D libraries have been imported.
    ready = Signal()
    # The jobs have stopped, and the window is about to be destroyed.
    closing = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setWindowTitle(APPLICATION_NAME)
        self.setAcceptDrops(True)
        self.document = Document(self)
        self.jobs = Jobs(self)
        self.runner = Runner(self.document, self.jobs)

        self.messages = MessageBar()
        self.welcome = WelcomePage()
        self.browser = BrowserPanel(self.document)
        self.viewport = ViewportPanel(self.document, self.jobs)
        self.data = DataPanel(self.document, self.jobs)
        self.results = ResultsPanel(self.document, self.jobs, self.runner)
        self.method = MethodPanel(self.document, self.runner)
        self.center = CenterPanel(self.document, self.viewport, self.data, self.results)
        self.workspace = Workspace(self.browser, self.center, self.method)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome)
        self._pages.addWidget(self.workspace)
        central_widget = QWidget()
        central_widget.setLayout(create_column(self.messages, self._pages))
        self.setCentralWidget(central_widget)
        self.job_status = JobStatus(self.jobs)
        self.statusBar().addWidget(self.job_status, 1)

        self.toolbar = Toolbar(self.viewport)
        self.addToolBar(self.toolbar)
        self._notice_item_id = ""
        self.menus = MenuRegistry(self, self.toolbar)

        self.context = self._create_context()
        self._connect_signals()
        self._restore_geometry()
        # Features may start jobs, which must queue behind this one.
        self.jobs.start_first(_import_libraries, lambda _: self.ready.emit())
        for install_feature in FEATURES:
            install_feature(self.context)
        # Connected last, so that the actions reflect the features' response to a change.
        self.document.changed.connect(self.menus.schedule_update)
        self.document.selection_changed.connect(self.menus.schedule_update)
        self.menus.update_actions()
        # Last, because under a style sheet each new parent restyles all of a widget's children.
        apply_theme()

    def show_workspace(self) -> None:
        self._pages.setCurrentWidget(self.workspace)

    def _create_context(self) -> AppContext:
        return AppContext(
            window=self,
            document=self.document,
            jobs=self.jobs,
            menus=self.menus,
            toolbar=self.toolbar,
            messages=self.messages,
            job_status=self.job_status,
            welcome=self.welcome,
            workspace=self.workspace,
            viewport=self.viewport,
            data=self.data,
            results=self.results,
            method=self.method,
            ready=self.ready,
            closing=self.closing,
            show_workspace=self.show_workspace,
        )

    def _connect_signals(self) -> None:
        self.jobs.failed.connect(self.messages.show_error)
        self.jobs.succeeded.connect(self.messages.clear_if_older)
        self.document.undo_stack.indexChanged.connect(self._clear_error_after_edit)
        self.data.failed.connect(self.messages.show_error)
        self.method.started.connect(self.messages.hide)
        self.results.run_requested.connect(self.method.run_next)
        self.ready.connect(self.method.load_tasks)
        # Initialising the graphics driver blocks briefly, so it is done before there are data.
        self.ready.connect(lambda: QTimer.singleShot(0, self, query_opengl))
        self.document.changed.connect(self._update_page)
        self.document.selection_changed.connect(self.workspace.show_item_page)
        self.runner.get_view_state = self._get_view_state
        self.runner.finished_in_background.connect(self._show_result_notice)
        for signal in (self.document.changed, self.document.selection_changed):
            signal.connect(self._hide_obsolete_notice)
        self.browser.get_menu_actions = self.menus.get_browser_actions
        self.welcome.job_selected.connect(self.method.show_job)

    def _get_view_state(self) -> object:
        """Return what the user is working on. Moving the camera does not change it."""
        return (
            self.document.selection,
            self.document.undo_stack.index(),
            self.workspace.current_page,
            self.viewport.tool,
            self.method.task,
            QApplication.activeModalWidget(),
        )

    def _show_result_notice(self, item_id: str) -> None:
        if item := self.document.project.get(item_id):
            self._notice_item_id = item_id
            self.job_status.show_notice(
                f"“{item.name}” is ready.", lambda: self.document.select(Selection(item_id))
            )

    def _hide_obsolete_notice(self) -> None:
        item = self.document.project.get(self._notice_item_id)
        if item is None or item is self.document.item:
            self.job_status.notice.hide()

    def _restore_geometry(self) -> None:
        preferred_size = self.size() * 3
        self.resize(self.screen().availableSize().boundedTo(preferred_size))
        if isinstance(geometry := QSettings().value("geometry"), QByteArray):
            self.restoreGeometry(geometry)
        elif self.size() != preferred_size:
            # With its frame, a window of the screen's size would hide its status bar.
            self.setWindowState(Qt.WindowState.WindowMaximized)

    def _clear_error_after_edit(self) -> None:
        # A job's edit is left to `Jobs.succeeded`: the error may be newer than the job.
        if not self.jobs.is_delivering:
            self.messages.clear_error()

    def _update_page(self) -> None:
        self._pages.setCurrentWidget(
            self.workspace if self.document.project.items else self.welcome
        )

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if list_dropped_paths(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        paths = list_dropped_paths(event)
        event.acceptProposedAction()
        self.welcome.select_job_at(self.mapToGlobal(event.position().toPoint()))
        # Deferred, because the drag source blocks until this handler returns.
        QTimer.singleShot(0, self, lambda: self.context.open_paths(paths))

    def closeEvent(self, event: QCloseEvent) -> None:
        if not all(guard() for guard in self.context.close_guards):
            event.ignore()
            return
        QSettings().setValue("geometry", self.saveGeometry())
        self.workspace.save_layout()
        self.hide()
        self.jobs.close()
        # VTK crashes if a canvas is destroyed while it is open.
        if self.viewport.canvas:
            self.viewport.canvas.close()
        self.closing.emit()
        super().closeEvent(event)


def _import_libraries(progress: Progress) -> None:
    # Tasks import their figures on first use, which would be on the main thread.
    figures = import_module("morpho_core.figures")
    for module in pkgutil.walk_packages(figures.__path__, f"{figures.__name__}."):
        import_module(module.name)
        progress.check_cancelled()
    load_all_tasks()
    progress.check_cancelled()
    import_module("morpho_app.viewport.canvas")
    # PyVista would import these on the main thread, at the first 3D view.
    for name in ("vtkInteractionWidgets", "vtkViewsContext2D"):
        import_module(f"vtkmodules.{name}")
