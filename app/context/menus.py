"""The menu bar, and the registry of commands by id."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from ..state.timers import DelayTimer
from ..widgets.controls import format_tooltip
from .command import Command, MenuGroup
from .toolbar import Toolbar

_MENU_BAR = {
    "&File": (
        MenuGroup.PROJECT,
        MenuGroup.IMPORT,
        MenuGroup.EXPORT,
        MenuGroup.PLATES,
        MenuGroup.QUIT,
    ),
    "&Edit": (
        MenuGroup.HISTORY,
        MenuGroup.LANDMARKS,
        MenuGroup.REPAIRS,
        MenuGroup.SCANS,
        MenuGroup.ITEMS,
        MenuGroup.PREFERENCES,
    ),
    "&View": (MenuGroup.CAMERA, MenuGroup.APPEARANCE, MenuGroup.NAVIGATION, MenuGroup.PANELS),
    "&Analyse": (MenuGroup.RUN, MenuGroup.QUESTIONS),
    "&Help": (MenuGroup.MANUAL, MenuGroup.WALKTHROUGHS, MenuGroup.ABOUT),
}


class MenuRegistry(QObject):
    """Creates an action for each command, and keeps its enabled and checked states current."""

    def __init__(self, window: QMainWindow, toolbar: Toolbar) -> None:
        super().__init__(window)
        self._window, self._toolbar = window, toolbar
        self._actions: dict[str, QAction] = {}
        self._bindings: dict[QAction, tuple[Command[Any], Any]] = {}
        self._group_actions: defaultdict[MenuGroup, list[QAction]] = defaultdict(list)
        # The menu that holds each group, and all the groups of that menu.
        self._group_menus: dict[MenuGroup, tuple[QMenu, Sequence[MenuGroup]]] = {}
        self._update_timer = DelayTimer(self)
        self._update_timer.timeout.connect(self.update_actions)
        for title, groups in _MENU_BAR.items():
            menu = window.menuBar().addMenu(title)
            menu.aboutToShow.connect(self.update_actions)
            self._register_menu(menu, groups)

    def add_commands[Target](self, commands: Iterable[Command[Target]], target: Target) -> None:
        """Register `commands`, whose callbacks will receive `target`."""
        for command in commands:
            action = QAction(command.title, self._window)
            action.setShortcut(QKeySequence(command.shortcut))
            action.setCheckable(command.is_checked is not None)
            action.triggered.connect(self._run_command)
            self.add_action(command.id, command.group, action)
            self._bindings[action] = command, target
            if command.toolbar_group:
                self._toolbar.add_button(
                    command.toolbar_group, action, command.icon, command.toolbar_title
                )

    def add_action(self, action_id: str, group: MenuGroup | None, action: QAction) -> None:
        """Register an action that manages its own state, such as Qt's undo action."""
        if action_id in self._actions:
            raise ValueError(f"action_id {action_id!r} is already registered.")
        self._actions[action_id] = action
        if group is not None:
            self._group_actions[group].append(action)
            self._rebuild_menu(*self._group_menus[group])

    def add_submenu(
        self, menu_id: str, title: str, group: MenuGroup, child_groups: Sequence[MenuGroup] = ()
    ) -> QMenu:
        """Add a submenu to `group`. It holds `child_groups`, or else the caller fills it."""
        submenu = QMenu(title, self._window)
        self._register_menu(submenu, child_groups)
        self.add_action(menu_id, group, submenu.menuAction())
        return submenu

    def get_action(self, action_id: str) -> QAction:
        return self._actions[action_id]

    def get_browser_actions(self) -> list[QAction]:
        """Return the actions of the browser's context menu, in the order of the menu bar."""
        return [
            action
            for group in MenuGroup
            for action in self._group_actions[group]
            if action in self._bindings and self._bindings[action][0].in_browser_menu
        ]

    def schedule_update(self) -> None:
        """Call `update_actions` once, after all the signals of one change."""
        self._update_timer.start()

    def update_actions(self) -> None:
        for action, (command, target) in self._bindings.items():
            disabled_reason = command.get_disabled_reason(target)
            action.setEnabled(not disabled_reason)
            action.setToolTip(format_tooltip(disabled_reason))
            if command.is_checked:
                action.setChecked(command.is_checked(target))

    def _register_menu(self, menu: QMenu, groups: Sequence[MenuGroup]) -> None:
        menu.setToolTipsVisible(True)
        self._group_menus |= dict.fromkeys(groups, (menu, groups))

    def _rebuild_menu(self, menu: QMenu, groups: Sequence[MenuGroup]) -> None:
        # PySide's `QMenu.clear` would invalidate the actions that Qt created, such as Undo.
        for action in menu.actions():
            menu.removeAction(action)
        for group in groups:
            if self._group_actions[group] and not menu.isEmpty():
                menu.addSeparator()
            menu.addActions(self._group_actions[group])

    def _run_command(self) -> None:
        action = self.sender()
        assert isinstance(action, QAction)
        command, target = self._bindings[action]
        # A key that was pressed before a scheduled update still finds its action enabled.
        if not command.get_disabled_reason(target):
            command.run(target)
        self.update_actions()
