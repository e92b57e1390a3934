"""The dialog that previews an import and edits its `ReadSettings`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QHeaderView,
    QPlainTextEdit,
    QScrollArea,
    QWidget,
)

import morpho_core as mc
from morpho_core.io.common.grouping import NO_INDIVIDUAL_COLUMN
from morpho_core.io.common.read_context import decode_text
from morpho_core.io.common.settings import ReadSettings
from morpho_core.io.common.sources import create_file_source
from morpho_core.io.summary import collect_notes, tabulate_samples
from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.sample import Sample
from morpho_core.model.table import Cell, Table

from ...state.jobs import Jobs
from ...state.timers import DelayTimer
from ...widgets.controls import create_column, create_label, create_row, set_optional_text
from ...widgets.settings_form import SettingsForm
from ...widgets.table_view import TableView

_JOB_KEY = "import preview"
_DEBOUNCE_MS = 250
_MAX_VISIBLE_SPECIMENS = 200
_MAX_VISIBLE_LANDMARKS = 12
_MAX_VISIBLE_PROBLEMS = 2
_MAX_PREVIEW_BYTES = 10_000
_HIGHLIGHT_STYLE = "QComboBox, QLineEdit { border: 2px solid #e69f00; padding: 2px; }"


class ImportPreview(QDialog):
    # Emitted with the `ImportResult` and the `ReadSettings`.
    confirmed = Signal(object, object)

    def __init__(
        self,
        parent: QWidget,
        jobs: Jobs,
        paths: Sequence[Path],
        settings: ReadSettings,
        is_replacement: bool,
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"Import {format_list((path.name for path in paths), 2)}")
        self._jobs, self._paths, self._settings = jobs, paths, settings
        self._imported: mc.ImportResult | None = None
        self._timer = DelayTimer(self, _DEBOUNCE_MS)
        self._timer.timeout.connect(self.read_files)

        self.form = SettingsForm(ReadSettings, dict(settings), None)
        self._scroll_area = QScrollArea(widgetResizable=True)
        self._scroll_area.setFrameShape(QScrollArea.Shape.NoFrame)
        self._scroll_area.setFixedWidth(280)
        self._scroll_area.setWidget(self.form)
        # The form is built before the files are read, so the dialog supplies the columns.
        editor = self.form.editors["individual"]
        assert isinstance(editor.widget, QComboBox)
        self._individual_box = editor.widget
        self.form.editors["individual"] = replace(editor, get_value=editor.widget.currentData)
        self._set_individual_options([settings.individual], settings.individual)
        self.form.edited.connect(self._schedule_read)
        self.problems = create_label(role="warning")
        self.problems.hide()
        self.summary, self.specimens = TableView(), TableView()
        self.summary.row_selected.connect(self._show_sample)
        self._caption = create_label(role="hint")
        self.text = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.text.setAccessibleName("The start of the file")
        self.text.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.text.hide()
        self.notes = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.notes.setAccessibleName("Assumptions")
        self.notes.setFixedHeight(5 * self.fontMetrics().lineSpacing() + 12)
        button_types = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(button_types.Ok | button_types.Cancel)
        self.confirm_button = buttons.button(button_types.Ok)
        self.confirm_button.setText("Replace" if is_replacement else "Add")
        self.confirm_button.setEnabled(False)
        buttons.accepted.connect(self._confirm_import)
        buttons.rejected.connect(self.reject)
        self.finished.connect(self._cancel_read)

        preview_column = create_column(
            create_label("Understood", "headline"),
            self.summary,
            self._caption,
            self.specimens,
            self.text,
            create_label("Assumptions", "hint"),
            self.notes,
        )
        form_column = create_column(create_label("Correct it", "headline"), self._scroll_area)
        body = create_row(preview_column, form_column)
        body.setSpacing(16)
        warning = "Replace discards your edits to these landmarks. Undo brings them back."
        footer = create_row(create_label(warning if is_replacement else "", "hint"), buttons)
        footer.setStretch(0, 1)
        self.setLayout(create_column(self.problems, body, footer, margin=12))
        self.resize(1120, 680)

    def read_files(self) -> None:
        try:
            settings = ReadSettings.from_values(**self.form.get_values())
        except MorphoError as error:
            self._show_error(str(error))
            return
        self._settings, paths = settings, self._paths
        self._jobs.start(
            "Reading files",
            lambda progress: mc.read_files(paths, progress, settings),
            self.show_result,
            key=_JOB_KEY,
            failed=self._show_error,
        )

    def show_result(self, imported: mc.ImportResult) -> None:
        self._imported = imported
        hidden_count = len(imported.problems) - _MAX_VISIBLE_PROBLEMS
        problems = [
            self._strip_directory(text) for text in imported.problems[:_MAX_VISIBLE_PROBLEMS]
        ]
        if hidden_count > 0:
            problems.append(f"…and {hidden_count} more, listed below.")
        set_optional_text(self.problems, "\n".join(problems))
        self.summary.show_table(tabulate_samples(imported.samples))
        self.summary.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        row_count = min(max(len(imported.samples), 1), 4)
        self.summary.setFixedHeight(
            (row_count + 1) * self.summary.verticalHeader().defaultSectionSize() + 10
        )
        self._show_sample(0)
        if imported.samples:
            titles = [title for sample in imported.samples.values() for title in sample.columns]
            self._set_individual_options(titles, self._individual_box.currentData())
        self._show_text(
            _read_text_preview(self._paths) if imported.questions and not imported.samples else ""
        )
        self.confirm_button.setEnabled(bool(imported.samples))
        for name, editor in self.form.editors.items():
            # An empty style sheet would leave the previous border painted.
            editor.widget.setStyleSheet(_HIGHLIGHT_STYLE if name in imported.questions else "* {}")
        if imported.questions:
            widget = self.form.editors[imported.questions[0]].widget
            widget.setFocus()
            self._scroll_area.ensureWidgetVisible(widget)

    def _set_individual_options(self, titles: Sequence[str], selected_value: str) -> None:
        options = {"": "Automatic", NO_INDIVIDUAL_COLUMN: "None: each specimen is one"}
        options |= {title: title for title in (*titles, selected_value) if title not in options}
        with QSignalBlocker(self._individual_box):
            self._individual_box.clear()
            for value, text in options.items():
                self._individual_box.addItem(text, value)
            self._individual_box.setCurrentIndex(list(options).index(selected_value))

    def _show_text(self, text: str) -> None:
        """Show the start of an ambiguous file in place of the specimens, unless `text` is empty."""
        self.text.setPlainText(text)
        self.text.setVisible(bool(text))
        self.specimens.setVisible(not text)
        self._caption.setText(
            "The start of the file" if text else "The first specimens and landmarks"
        )

    def _strip_directory(self, problem: str) -> str:
        return problem.removeprefix(str(self._paths[0].parent)).lstrip("/\\")

    def _show_sample(self, index: int) -> None:
        if self._imported is None:
            return
        samples = list(self._imported.samples.values())
        self.specimens.show_table(
            _tabulate_first_rows(samples[index]) if samples else Table("", (), ())
        )
        notes = (collect_notes(samples[index]) or ["None."]) if samples else []
        problems = map(self._strip_directory, self._imported.problems[_MAX_VISIBLE_PROBLEMS:])
        self.notes.setPlainText("\n".join([*notes, *problems]))

    def _schedule_read(self) -> None:
        self.confirm_button.setEnabled(False)
        self._jobs.cancel(_JOB_KEY)
        self._timer.start()

    def _show_error(self, message: str) -> None:
        self.show_result(mc.ImportResult({}, (message,)))

    def _confirm_import(self) -> None:
        self.accept()
        self.confirmed.emit(self._imported, self._settings)

    def _cancel_read(self) -> None:
        self._timer.stop()
        self._jobs.cancel(_JOB_KEY)
        self.deleteLater()


def _read_text_preview(paths: Sequence[Path]) -> str:
    """Return the first lines of a single text file, or "" for any other input."""
    if len(paths) > 1:
        return ""
    try:
        data = create_file_source(paths[0]).read_bytes(_MAX_PREVIEW_BYTES)
    except MorphoError:
        return ""
    return decode_text(data) or ""


def _tabulate_first_rows(sample: Sample) -> Table:
    names = sample.scheme.names[:_MAX_VISIBLE_LANDMARKS]
    axes = [f"{axis} {name}" for name in names for axis in "xyz"[: sample.dimensions]]
    rows: list[list[Cell]] = [
        [
            name,
            *(cells[index] for cells in sample.columns.values()),
            *sample.coordinates[index, :_MAX_VISIBLE_LANDMARKS].ravel().tolist(),
        ]
        for index, name in enumerate(sample.names[:_MAX_VISIBLE_SPECIMENS])
    ]
    return Table("Specimens", ["Specimen", *sample.columns, *axes], rows)
