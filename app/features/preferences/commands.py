"""Edit ▸ Preferences."""

from PySide6.QtCore import QSettings

from ...context.app_context import AppContext
from ...context.command import Command, MenuGroup
from ...services.scheduler import SCHEDULER

_SCHEDULER_KEY = "scheduler"


def install_preferences(context: AppContext) -> None:
    SCHEDULER.address = str(QSettings().value(_SCHEDULER_KEY, ""))
    context.menus.add_commands(_COMMANDS, context)


def _store_address(address: str) -> None:
    SCHEDULER.address = address
    QSettings().setValue(_SCHEDULER_KEY, address)


def _show_preferences(context: AppContext) -> None:
    from .dialog import PreferencesDialog

    dialog = PreferencesDialog(context.window, SCHEDULER.address)
    dialog.address_accepted.connect(_store_address)
    dialog.buttons.helpRequested.connect(context.menus.get_action("help.cluster").trigger)
    dialog.show()


_COMMANDS: list[Command[AppContext]] = [
    Command(
        "preferences.show",
        "Preferences…",
        MenuGroup.PREFERENCES,
        _show_preferences,
        shortcut="Ctrl+,",
    )
]
