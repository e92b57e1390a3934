from collections import Counter

import pytest
from PySide6.QtGui import QAction, QShortcut

from morpho_app.context.command import Command


def test_shortcuts_are_unique(user):
    window = user.window
    keys = [key for action in window.findChildren(QAction) for key in action.shortcuts()]
    keys += [key for shortcut in window.findChildren(QShortcut) for key in shortcut.keys()]  # noqa: SIM118
    counts = Counter(key.toString() for key in keys)
    assert {"Ctrl+T", "Ctrl+B", "Ctrl+Z", "Ctrl+V"} <= counts.keys()
    assert [key for key, count in counts.items() if count > 1] == []


def test_add_commands_rejects_duplicate_id(user):
    with pytest.raises(ValueError, match=r"'project\.save' is already registered"):
        user.window.menus.add_commands([Command("project.save", "Other", None, print)], None)


def test_menu_separates_groups_and_orders_entries(user):
    file_menu, edit_menu, *_ = (action.menu() for action in user.window.menuBar().actions())
    assert [action.text() for action in edit_menu.actions()[:3]] == ["Undo", "Redo", ""]
    titles = [action.text() for action in file_menu.actions()]
    assert titles[:7] == [
        *("New project", "Open project…", "Recent projects", "Save", "Save as…"),
        *("", "Add data…"),
    ]
    assert titles[-2:] == ["", "Quit"]


def test_disabled_command_shows_reason(user):
    action = user.window.menus.get_action("project.save")
    assert not action.isEnabled() and "Add data first" in action.toolTip()
