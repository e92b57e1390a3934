"""The commands that edit, share, export and import styles."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog

import morpho_core as mc
from morpho_core.model.styles import StyleSheet
from morpho_core.project import styles

from ...context.app_context import AppContext
from ...context.command import Command, MenuGroup
from ...widgets.controls import get_last_directory, store_last_directory
from .groups_dialog import GroupsDialog
from .panel import AppearancePanel

_STYLE_FORMAT_TITLE = "Figure style"


def install_appearance(context: AppContext) -> None:
    context.menus.add_commands(_COMMANDS, context)
    context.workspace.appearance.add_page(context.results.figure, AppearancePanel(context))


def _show_groups(context: AppContext) -> None:
    (context.window.findChild(GroupsDialog) or GroupsDialog(context)).open_table()


def _share_style(context: AppContext) -> None:
    if style := context.results.figure.figure_style:
        project = styles.share_general_style(context.document.project, style)
        context.document.apply_edit(project, "use style in all figures")


def _reset_style(context: AppContext) -> None:
    context.results.figure.set_figure_style(mc.FigureStyle(), "reset style")


def _export_style(context: AppContext) -> None:
    item, chart = context.document.item, context.results.chart
    if not (item and chart):
        return
    sheet = styles.extract_style_sheet(context.document.project, item, chart.style_key)
    if path := context.ask_output_path("Export style", "style", {".json": _STYLE_FORMAT_TITLE}):
        context.jobs.start(
            "Exporting",
            lambda _: mc.write_style(sheet, path),
            lambda _: context.job_status.show_status(f"Saved {path}"),
        )


def _import_style(context: AppContext) -> None:
    name, _ = QFileDialog.getOpenFileName(
        context.window, "Import style", str(get_last_directory()), f"{_STYLE_FORMAT_TITLE} (*.json)"
    )
    if name:
        store_last_directory(Path(name))
        apply = partial(_apply_style_sheet, context, context.document.selection.item)
        context.jobs.start("Reading the style", lambda _: mc.read_style(name), apply)


def _apply_style_sheet(context: AppContext, item_id: str, sheet: StyleSheet) -> None:
    if item := context.document.project.get(item_id):
        project = styles.apply_style_sheet(context.document.project, item, sheet)
        context.document.apply_edit(project, "import style")


def _get_figure_disabled_reason(context: AppContext) -> str:
    return "" if context.results.chart else "Select a result that has a figure."


def _get_groups_disabled_reason(context: AppContext) -> str:
    drawing = context.results.figure.drawing
    has_groups = styles.resolve_group_styles(context.document.project) or (
        drawing and drawing.groups
    )
    return "" if has_groups else "No sample has groups. Choose the column that holds them first."


_COMMANDS: list[Command[AppContext]] = [
    Command(
        "appearance.groups",
        "Group names and colours…",
        MenuGroup.ITEMS,
        _show_groups,
        get_disabled_reason=_get_groups_disabled_reason,
        in_browser_menu=True,
    ),
    *(
        Command(
            f"appearance.{name}", title, None, run, get_disabled_reason=_get_figure_disabled_reason
        )
        for name, title, run in (
            ("share_style", "Use these fonts and sizes in all figures", _share_style),
            ("reset_style", "Reset this figure", _reset_style),
            ("export_style", "Export style…", _export_style),
            ("import_style", "Import style…", _import_style),
        )
    ),
]
