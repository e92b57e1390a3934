"""The buttons of the standard views."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QMenu, QToolButton, QWidget

from ..rendering.camera import VIEW_TITLES
from ..widgets.controls import create_icon_button, create_row, create_tool_button

_BUTTON_VIEWS = ("front", "side", "top")


def create_view_buttons(set_view: Callable[[str], object]) -> QWidget:
    """Return a row of buttons for the usual views, and a menu of all."""
    buttons = [create_tool_button(view.title(), partial(set_view, view)) for view in _BUTTON_VIEWS]
    menu_button = create_icon_button("box", "All standard views", lambda: None)
    menu = QMenu(menu_button)
    for view, title in VIEW_TITLES.items():
        menu.addAction(title).triggered.connect(lambda *_, view=view: set_view(view))
    menu_button.setMenu(menu)
    menu_button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    row = QWidget()
    row.setLayout(create_row(*buttons, menu_button))
    return row
