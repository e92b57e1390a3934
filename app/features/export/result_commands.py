"""Exporting the selected result, its figures, and the 3D view."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QMenu

import morpho_core as mc
from morpho_core.model.progress import Progress

from ...context.app_context import AppContext
from ...context.command import Command, MenuGroup
from ...rendering.charts import draw_chart
from ...rendering.outputs import write_result_files, write_text
from ...rendering.staleness import (
    mark_stale_chart,
    mark_stale_figure,
    mark_stale_table,
    mark_stale_text,
)
from ...tasks.base import Chart
from ...widgets.controls import confirm_overwrite, escape_mnemonics
from .image_dialog import IMAGE_FORMATS, ImageDialog, ImageOptions

_DEFAULT_VIEW_SIZE_MM = (120, 100)


def start_export(context: AppContext, path: Path, write: Callable[[Progress], object]) -> None:
    """Run `write` as a job, then report `path` in the status bar."""
    context.jobs.start(
        "Exporting", write, lambda _: context.job_status.show_status(f"Saved {path}")
    )


def save_chart(context: AppContext, chart: Chart, path: Path, options: ImageOptions) -> None:
    """Save `chart` of the selected item at the size of its style, whatever `options` say."""
    project, item = context.document.project, context.document.item
    assert item is not None
    table_path = path.with_suffix(".csv")
    if options.include_table and not context.validate_output_path(table_path):
        return
    include_table = options.include_table and confirm_overwrite(context.window, table_path)
    if _is_out_of_date(context):
        chart = mark_stale_chart(chart)

    def write_files(progress: Progress) -> None:
        mc.save_figure(draw_chart(project, item, chart, mark_stale=False), path, dpi=options.dpi)
        if include_table:
            mc.write_table(chart.tabulate(), table_path)

    start_export(context, path, write_files)


def save_view(context: AppContext, path: Path, options: ImageOptions) -> None:
    from ...rendering.view_figures import render_view_figure

    view_state = context.viewport.get_view_state()
    size = options.width_mm, options.height_mm, options.dpi
    is_out_of_date = _is_out_of_date(context)

    def write_image(progress: Progress) -> None:
        figure = render_view_figure(view_state, *size, progress)
        mc.save_figure(mark_stale_figure(figure) if is_out_of_date else figure, path, *size)

    start_export(context, path, write_image)


def populate_export_menu(context: AppContext, menu: QMenu) -> None:
    """Replace the entries of `menu` with the exports of the selected result."""
    menu.clear()
    if context.results.current_result is None:
        menu.addAction("Select a result first").setEnabled(False)
        return
    task, result = context.results.current_result
    for export in task.list_exports(result):
        run_export = partial(_export_file, context, export.title, export.formats, export.write)
        menu.addAction(escape_mnemonics(f"{export.title}…"), run_export)
    menu.addSeparator()
    menu.addAction(context.menus.get_action("export.figure"))
    menu.addAction(context.menus.get_action("export.view"))
    if table := context.results.table:
        menu.addAction(escape_mnemonics(f"Table “{table.title}”…"), partial(_export_table, context))
    menu.addAction("Methods text…", partial(_export_methods, context))
    menu.addSeparator()
    menu.addAction("Everything, to a folder…", partial(_export_everything, context))


def _is_out_of_date(context: AppContext) -> bool:
    item = context.document.item
    return item is not None and context.document.project.is_out_of_date(item)


def _build_file_stem(context: AppContext, title: str) -> str:
    item = context.document.item
    stem = f"{item.name} - {title}" if item else title
    return f"{stem} (out of date)" if _is_out_of_date(context) else stem


def _export_file(
    context: AppContext, title: str, formats: Mapping[str, str], write: Callable[[Path], object]
) -> None:
    if path := context.ask_output_path("Export", _build_file_stem(context, title), formats):
        start_export(context, path, lambda _: write(path))


def _export_image(
    context: AppContext, title: str, dialog: ImageDialog, save: Callable[[Path, ImageOptions], None]
) -> None:
    if not (options := dialog.ask_options()):
        return
    # The selected format is the default; a suffix typed in the file dialog overrides it.
    formats = {suffix: suffix[1:].upper() for suffix in (options.suffix, *IMAGE_FORMATS.values())}
    if path := context.ask_output_path("Export", _build_file_stem(context, title), formats):
        save(path, options)


def _export_figure(context: AppContext) -> None:
    if chart := context.results.chart:
        drawing = context.results.figure.drawing
        dialog = ImageDialog(context.window, "figure", drawing.size_mm if drawing else (0, 0))
        _export_image(context, chart.title, dialog, partial(save_chart, context, chart))


def _export_view(context: AppContext) -> None:
    dialog = ImageDialog(context.window, "3D view", _DEFAULT_VIEW_SIZE_MM)
    _export_image(context, "3D view", dialog, partial(save_view, context))


def _export_table(context: AppContext) -> None:
    if table := context.results.table:
        if _is_out_of_date(context):
            table = mark_stale_table(table)
        _export_file(context, table.title, mc.TABLE_FORMATS, partial(mc.write_table, table))


def _export_methods(context: AppContext) -> None:
    if context.results.current_result:
        _, result = context.results.current_result
        text = result.methods_text()
        if _is_out_of_date(context):
            text = mark_stale_text(text)
        _export_file(context, "Methods", {".txt": "Text"}, partial(write_text, text))


def _export_everything(context: AppContext) -> None:
    project, item = context.document.project, context.document.item
    if context.results.current_result is None or item is None:
        return
    task, result = context.results.current_result
    stem, is_out_of_date = _build_file_stem(context, "all"), _is_out_of_date(context)
    if directory := context.ask_output_path("Export to a folder", stem, {"": "Folder"}):
        write = partial(
            write_result_files,
            task,
            result,
            directory,
            ".pdf",
            input_paths=tuple(context.input_paths),
            is_out_of_date=is_out_of_date,
            draw=partial(draw_chart, project, item, mark_stale=False),
        )
        start_export(context, directory, write)


RESULT_COMMANDS: list[Command[AppContext]] = [
    Command(
        "export.figure",
        "Export figure…",
        MenuGroup.EXPORT,
        _export_figure,
        shortcut="Ctrl+E",
        get_disabled_reason=lambda context: (
            "" if context.results.chart else "Select a result that has a figure."
        ),
    ),
    Command(
        "export.view",
        "Export 3D view…",
        MenuGroup.EXPORT,
        _export_view,
        shortcut="Ctrl+Shift+E",
        get_disabled_reason=lambda context: (
            "" if context.viewport.has_scene else "There is nothing in the 3D view."
        ),
    ),
]
