"""The project's part of the File menu."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog

from morpho_core.project.schema import SUFFIX

from ...context.app_context import AppContext
from ...context.command import Command, MenuGroup, ToolbarGroup
from ...widgets.controls import get_last_directory, store_last_directory
from .recent_projects import RecentProjects
from .storage import Storage


def install_project(context: AppContext) -> None:
    controller = _ProjectController(context)
    context.menus.add_commands(_OPEN_COMMANDS, controller)
    recent_menu = context.menus.add_submenu("project.recent", "Recent projects", MenuGroup.PROJECT)
    context.menus.add_commands(_SAVE_COMMANDS, controller)
    context.openers[SUFFIX] = controller.open_first_path

    recent = RecentProjects(recent_menu)
    controller.storage.used.connect(recent.add_path)
    # Queued, because saving first rebuilds the menu whose entry is being triggered.
    recent.path_selected.connect(controller.storage.open, Qt.ConnectionType.QueuedConnection)
    recent.path_selected.connect(context.messages.hide)
    recent.open_requested.connect(context.menus.get_action("project.open").trigger)
    context.welcome.add_footer(recent)


class _ProjectController:
    def __init__(self, context: AppContext) -> None:
        self.context = context
        self.storage = Storage(context)

    def open_first_path(self, paths: Sequence[Path]) -> None:
        self.storage.open(paths[0])
        if len(paths) > 1:
            self.context.messages.show_warning(
                f"A window holds one project, so only {paths[0].name} is opened."
            )

    def choose_project(self) -> None:
        filters = f"Project (*{SUFFIX});;All files (*)"
        file_name, _ = QFileDialog.getOpenFileName(
            self.context.window, "Open a project", str(get_last_directory()), filters
        )
        if file_name:
            store_last_directory(Path(file_name))
            self.context.messages.hide()
            self.storage.open(Path(file_name))

    def get_save_disabled_reason(self) -> str:
        has_content = self.context.document.project.items or self.storage.is_modified
        return "" if has_content else "Add data first."


_OPEN_COMMANDS: list[Command[_ProjectController]] = [
    Command(
        "project.new",
        "New project",
        MenuGroup.PROJECT,
        lambda controller: controller.storage.new_project(),
        shortcut="Ctrl+N",
    ),
    Command(
        "project.open",
        "Open project…",
        MenuGroup.PROJECT,
        _ProjectController.choose_project,
        shortcut="Ctrl+O",
        icon="folder-open",
        toolbar_group=ToolbarGroup.FILE,
        toolbar_title="Open",
    ),
]
_SAVE_COMMANDS: list[Command[_ProjectController]] = [
    Command(
        "project.save",
        "Save",
        MenuGroup.PROJECT,
        lambda controller: controller.storage.save(),
        shortcut="Ctrl+S",
        icon="save",
        toolbar_group=ToolbarGroup.FILE,
        get_disabled_reason=_ProjectController.get_save_disabled_reason,
    ),
    Command(
        "project.save_as",
        "Save as…",
        MenuGroup.PROJECT,
        lambda controller: controller.storage.save_as(),
        shortcut="Ctrl+Shift+S",
        get_disabled_reason=_ProjectController.get_save_disabled_reason,
    ),
    Command(
        "project.quit",
        "Quit",
        MenuGroup.QUIT,
        lambda controller: controller.context.window.close(),
        shortcut="Ctrl+Q",
    ),
]
