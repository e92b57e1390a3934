"""The Help menu."""

from functools import cached_property, partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices

from ...context.app_context import AppContext
from ...context.command import Command, MenuGroup
from ...services.directories import get_app_directory
from ...tasks import JOB_TITLES

if TYPE_CHECKING:
    from .manual_window import ManualWindow

_DEFAULT_PAGE = "walkthrough-reconstruct"


def install_help(context: AppContext) -> None:
    context.menus.add_commands(_COMMANDS, _HelpController(context))


class _HelpController:
    def __init__(self, context: AppContext) -> None:
        self._context = context

    @cached_property
    def _manual_window(self) -> ManualWindow:
        from .manual_window import ManualWindow

        return ManualWindow(self._context.window)

    def show_page(self, page: str) -> None:
        self._manual_window.show_page(page)

    def show_task_page(self) -> None:
        task = self._context.method.task if self._context.workspace.isVisible() else None
        self.show_page(task.page if task else _DEFAULT_PAGE)

    def show_about_dialog(self) -> None:
        from .about_dialog import AboutDialog

        AboutDialog(self._context.window).open()


def _create_page_command(
    command_id: str, title: str, group: MenuGroup | None, page: str
) -> Command[_HelpController]:
    return Command(command_id, title, group, partial(_HelpController.show_page, page=page))


def _open_log_directory() -> None:
    QDesktopServices.openUrl(QUrl.fromLocalFile(get_app_directory("log")))


_COMMANDS: list[Command[_HelpController]] = [
    Command(
        "help.task",
        "Help on this analysis",
        MenuGroup.MANUAL,
        _HelpController.show_task_page,
        shortcut="F1",
    ),
    _create_page_command("help.manual", "Manual", MenuGroup.MANUAL, _DEFAULT_PAGE),
    _create_page_command("help.cluster", "Help on clusters", None, "cluster"),
    *(
        _create_page_command(
            f"help.{job}", f"Walk-through: {title}", MenuGroup.WALKTHROUGHS, f"walkthrough-{job}"
        )
        for job, title in JOB_TITLES.items()
    ),
    Command("help.log", "Show the log", MenuGroup.ABOUT, lambda _: _open_log_directory()),
    Command(
        "help.about", "About Morpho Workbench", MenuGroup.ABOUT, _HelpController.show_about_dialog
    ),
]
