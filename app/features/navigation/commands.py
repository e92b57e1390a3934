"""Commands that change the centre's tab, or move the focus to the project."""

from ...context.app_context import AppContext
from ...context.command import Command, MenuGroup


def install_navigation(context: AppContext) -> None:
    context.menus.add_commands(_COMMANDS, context)


def _focus_project_filter(context: AppContext) -> None:
    context.workspace.browser_dock.show()
    context.workspace.browser.filter.setFocus()
    context.workspace.browser.filter.selectAll()


def _get_disabled_reason(context: AppContext) -> str:
    return "" if context.document.project.items else "Add data first."


_COMMANDS: list[Command[AppContext]] = [
    Command(
        "navigation.next_tab",
        "Next tab",
        MenuGroup.NAVIGATION,
        lambda context: context.workspace.center.show_next_tab(1),
        shortcut="Ctrl+PgDown",
        get_disabled_reason=_get_disabled_reason,
    ),
    Command(
        "navigation.previous_tab",
        "Previous tab",
        MenuGroup.NAVIGATION,
        lambda context: context.workspace.center.show_next_tab(-1),
        shortcut="Ctrl+PgUp",
        get_disabled_reason=_get_disabled_reason,
    ),
    Command(
        "navigation.find_in_project",
        "Find in project",
        MenuGroup.NAVIGATION,
        _focus_project_filter,
        shortcut="Ctrl+F",
        get_disabled_reason=_get_disabled_reason,
    ),
]
