"""The commands that add data to the project."""

from pathlib import Path

from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QFileDialog

from ...context.app_context import AppContext
from ...context.command import Command, MenuGroup
from ...widgets.controls import create_push_button, get_last_directory, store_last_directory
from .new_table import add_blank_table, add_pasted_table
from .open_data import Importer


def install_data(context: AppContext) -> None:
    importer, menus, welcome = Importer(context), context.menus, context.welcome
    context.openers[""] = importer.open_paths
    menus.add_commands(_FILE_COMMANDS, context)
    menus.add_commands([_REVIEW_COMMAND], importer)
    menus.add_commands(_TABLE_COMMANDS, context)

    welcome.files_requested.connect(menus.get_action("data.add_files").trigger)
    welcome.directory_requested.connect(menus.get_action("data.add_directory").trigger)
    context.workspace.browser.add_button.clicked.connect(menus.get_action("data.add_files").trigger)
    button = create_push_button("Type or paste measurements", lambda: add_blank_table(context))
    welcome.add_card_button("dimorphism", button)
    QShortcut(QKeySequence.StandardKey.Paste, welcome, lambda: add_pasted_table(context))


def _choose_files(context: AppContext) -> None:
    names, _ = QFileDialog.getOpenFileNames(context.window, "Add data", str(get_last_directory()))
    if names:
        store_last_directory(Path(names[0]))
        context.open_paths([Path(name) for name in names])


def _choose_directory(context: AppContext) -> None:
    start_directory = str(get_last_directory())
    if name := QFileDialog.getExistingDirectory(context.window, "Add a folder", start_directory):
        store_last_directory(Path(name))
        context.open_paths([Path(name)])


def _get_review_disabled_reason(importer: Importer) -> str:
    if importer.selected_record:
        return ""
    return "Select a sample whose files were opened since the program started."


_FILE_COMMANDS: list[Command[AppContext]] = [
    Command("data.add_files", "Add data…", MenuGroup.IMPORT, _choose_files, shortcut="Ctrl+I"),
    Command(
        "data.add_directory",
        "Add a folder…",
        MenuGroup.IMPORT,
        _choose_directory,
        shortcut="Ctrl+Shift+I",
    ),
]
_REVIEW_COMMAND = Command(
    "data.review_import",
    "Review import…",
    MenuGroup.IMPORT,
    Importer.review_import,
    get_disabled_reason=_get_review_disabled_reason,
    in_browser_menu=True,
)
_TABLE_COMMANDS: list[Command[AppContext]] = [
    Command(
        "data.new_table",
        "New table of measurements",
        MenuGroup.IMPORT,
        add_blank_table,
        shortcut="Ctrl+T",
    ),
    Command(
        "data.paste_table",
        "Paste as a new table",
        MenuGroup.IMPORT,
        add_pasted_table,
        shortcut="Ctrl+Shift+V",
    ),
]
