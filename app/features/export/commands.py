"""The export section of the File menu."""

from ...context.app_context import AppContext
from ...context.command import MenuGroup
from .data_commands import DATA_COMMANDS
from .report_commands import REPORT_COMMANDS
from .result_commands import RESULT_COMMANDS, populate_export_menu


def install_export(context: AppContext) -> None:
    menu = context.menus.add_submenu("export.result_menu", "Export result", MenuGroup.EXPORT)
    menu.aboutToShow.connect(lambda: populate_export_menu(context, menu))
    context.menus.add_commands([*RESULT_COMMANDS, *DATA_COMMANDS, *REPORT_COMMANDS], context)
    context.results.export_button.setMenu(menu)
    context.results.result_changed.connect(context.menus.schedule_update)
