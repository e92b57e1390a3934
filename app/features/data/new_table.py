"""Starting a table of measurements without a file: by typing, or from the clipboard."""

from PySide6.QtGui import QGuiApplication

from morpho_core.model.sample import Sample

from ...context.app_context import AppContext
from ...panels.data.specimen_edits import create_blank_table, parse_pasted_table


def _add_table(context: AppContext, name: str, sample: Sample) -> None:
    context.messages.hide()
    context.document.add_samples({name: sample}, "new table")
    context.method.show_job("dimorphism")


def add_blank_table(context: AppContext) -> None:
    _add_table(context, "Measurements", create_blank_table())
    context.data.specimens.start_typing()


def add_pasted_table(context: AppContext) -> None:
    text = QGuiApplication.clipboard().text()
    context.jobs.start(
        "Reading the clipboard",
        lambda _: parse_pasted_table(text),
        lambda sample: _add_table(context, "Pasted measurements", sample),
    )
