"""The interface through which features use the application."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from PySide6.QtCore import SignalInstance
from PySide6.QtWidgets import QWidget

from morpho_core.model.errors import FileError

from ..panels.data.panel import DataPanel
from ..panels.method import MethodPanel
from ..panels.results import ResultsPanel
from ..panels.welcome import WelcomePage
from ..panels.workspace import Workspace
from ..state.document import Document
from ..state.jobs import Jobs
from ..viewport.panel import ViewportPanel
from ..widgets.controls import ask_save_path
from ..widgets.job_status import JobStatus
from ..widgets.message_bar import MessageBar
from .menus import MenuRegistry
from .toolbar import Toolbar


@dataclass(frozen=True, kw_only=True)
class AppContext:
    """The shared state and panels. It holds no feature, so no feature can reach another.

    Attributes
    ----------
    window
        The top-level widget: the parent of dialogs, and the owner of the title.
    ready
        Emitted once the engine, the tasks and the 3D libraries have been imported.
    closing
        Emitted after the last job has stopped, before the window is destroyed.
    show_workspace
        Replaces the welcome page with the workspace.
    openers
        The function that opens files of each lower-case suffix. "" handles all other suffixes.
    close_guards
        Called before the window closes. One that returns `False` keeps it open.
    input_paths
        The data and template files read since the window opened. No export may replace them.
    """

    window: QWidget
    document: Document
    jobs: Jobs
    menus: MenuRegistry
    toolbar: Toolbar
    messages: MessageBar
    job_status: JobStatus
    welcome: WelcomePage
    workspace: Workspace
    viewport: ViewportPanel
    data: DataPanel
    results: ResultsPanel
    method: MethodPanel
    ready: SignalInstance
    closing: SignalInstance
    show_workspace: Callable[[], None]
    openers: dict[str, Callable[[Sequence[Path]], None]] = field(default_factory=dict)
    close_guards: list[Callable[[], bool]] = field(default_factory=list)
    input_paths: set[Path] = field(default_factory=set)

    def open_paths(self, paths: Sequence[Path]) -> None:
        """Pass each path to the opener of its suffix. The default opener is called last."""
        self.messages.hide()
        paths_by_suffix: dict[str, list[Path]] = {}
        for path in paths:
            suffix = path.suffix.lower()
            paths_by_suffix.setdefault(suffix if suffix in self.openers else "", []).append(path)
        for suffix in sorted(paths_by_suffix, reverse=True):
            self.openers[suffix](paths_by_suffix[suffix])

    def ask_output_path(self, title: str, stem: str, formats: Mapping[str, str]) -> Path | None:
        """Ask for a path to export to. Returns `None` if cancelled, or if it is an input file."""
        path = ask_save_path(self.window, title, stem, formats)
        return path if path and self.validate_output_path(path) else None

    def validate_output_path(self, path: Path) -> bool:
        """Return whether `path` may be written. If it is in `input_paths`, show an error."""
        from morpho_core.io.common.sources import check_not_input

        try:
            check_not_input(path, self.input_paths)
        except FileError as error:
            self.messages.show_error(str(error))
            return False
        return True
