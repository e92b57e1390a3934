"""The selected result: its headline, and the panes of its figures, tables and texts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QMenu, QPlainTextEdit, QToolButton, QWidget

from morpho_core.model.errors import format_list
from morpho_core.model.result import Result
from morpho_core.model.table import Table
from morpho_core.project.contents import Item, Project

from ..state.document import Document
from ..state.jobs import Jobs
from ..state.runner import Runner
from ..tasks import load_task
from ..tasks.base import AddSample, AnyTask, Chart, RunNext
from ..widgets.controls import (
    clear_layout,
    create_column,
    create_combo_box,
    create_label,
    create_row,
    create_tool_button,
    escape_mnemonics,
    format_tooltip,
    set_combo_items,
    set_optional_text,
)
from ..widgets.figure_view import FigureView
from ..widgets.table_view import TableView

_MAX_SELECTOR_WIDTH, _MIN_FOLLOW_UP_WIDTH = 240, 80
_MAX_FOLLOW_UP_BUTTONS = 1


@dataclass(frozen=True)
class _ResultContents:
    """The displayed parts of a result, which are computed on a worker thread."""

    item: Item
    task: AnyTask
    result: Result
    headline: str
    explanation: str
    methods: str
    tables: Sequence[Table]
    charts: Sequence[Chart]
    follow_ups: Sequence[AddSample | RunNext]


class ResultsPanel(QWidget):
    """The widget holds the headline. `CenterPanel` lays out the panes, selectors and buttons."""

    run_requested = Signal(Item, RunNext)
    result_changed = Signal()

    def __init__(self, document: Document, jobs: Jobs, runner: Runner) -> None:
        super().__init__()
        self._document, self._jobs, self._runner = document, jobs, runner
        self._contents: _ResultContents | None = None
        self._requested_chart_key = ""
        self._request_key: object = None
        self.headline, self._explanation = create_label(role="headline"), create_label()
        self.headline.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.stale_label, self._warning = create_label(role="error"), create_label(role="warning")
        self.again_button = create_tool_button("Run again", self._run_again)
        self.export_button = _create_menu_button("Export")
        self.figure, self.table_view = FigureView(document, jobs), TableView()
        self.methods, self.notes = QPlainTextEdit(readOnly=True), QPlainTextEdit(readOnly=True)
        self.chart_box = create_combo_box("Figure", 8)
        self.table_box = create_combo_box("Table", 8)
        self.follow_ups = create_row()
        self.buttons = QWidget()
        self._build_layout()
        self._connect_signals()

    def _build_layout(self) -> None:
        for box in (self.chart_box, self.table_box):
            box.setMaximumWidth(_MAX_SELECTOR_WIDTH)
        for text_pane in (self.methods, self.notes):
            text_pane.setProperty("role", "document")
        self.buttons.setLayout(create_row(self.follow_ups, self.export_button))
        stale_row = create_row(self.stale_label, self.again_button)
        stale_row.setStretch(0, 1)
        self.setLayout(create_column(stale_row, self.headline, self._explanation, self._warning))

    def _connect_signals(self) -> None:
        document = self._document
        self.chart_box.activated.connect(lambda: self.figure.show_chart(self.chart))
        self.table_box.activated.connect(self._show_table)
        self.figure.key_selected.connect(document.select_key)
        self.table_view.key_selected.connect(document.select_key)
        document.changed.connect(self._update_contents)
        document.selection_changed.connect(self._update_contents)

    def select_chart(self, key: str) -> None:
        """Show the selected result's chart with the style key `key`, once that has loaded."""
        self._requested_chart_key = key
        if self._contents:
            self._show_contents(self._contents)

    @property
    def current_result(self) -> tuple[AnyTask, Result] | None:
        return (self._contents.task, self._contents.result) if self._contents else None

    @property
    def chart(self) -> Chart | None:
        charts = self._contents.charts if self._contents else ()
        return charts[self.chart_box.currentIndex()] if charts else None

    @property
    def table(self) -> Table | None:
        tables = self._contents.tables if self._contents else ()
        return tables[self.table_box.currentIndex()] if tables else None

    def _update_contents(self) -> None:
        item, selection = self._document.item, self._document.selection
        if self._contents and (item is None or item.id != self._contents.item.id):
            self._contents = None
            self.figure.show_chart(None)
            self.result_changed.emit()
        if item is None or not isinstance(item.value, Result) or not item.task:
            self._request_key = None
            self._jobs.cancel("results")
            return
        self._update_staleness(item)
        self.figure.show_selection(selection)
        self.table_view.show_selection(selection)
        if (request_key := (item.id, item.value, selection.specimen)) != self._request_key:
            self._request_key = request_key
            work = partial(_collect_contents, item, item.value, selection.specimen, self._contents)
            self._jobs.start("", lambda _: work(), self._show_contents, key="results")

    def _update_staleness(self, item: Item) -> None:
        project = self._document.project
        reason = self._runner.problems.get(item.id, "")
        is_stale = False
        if not project.has_all_sources(item):
            is_stale, reason = True, _describe_missing_sources(project, item)
        elif not load_task(item.task).live and project.is_out_of_date(item):
            is_stale, reason = True, "Its data have changed."
        set_optional_text(self.stale_label, f"Out of date. {reason}" if reason else "")
        self.again_button.setVisible(is_stale)

    def _show_contents(self, contents: _ResultContents) -> None:
        previous, self._contents = self._contents, contents
        set_combo_items(self.chart_box, (chart.title for chart in contents.charts))
        keys = [chart.style_key for chart in contents.charts]
        if self._requested_chart_key in keys:
            self.chart_box.setCurrentIndex(keys.index(self._requested_chart_key))
        self._requested_chart_key = ""
        clear_layout(self.follow_ups)
        self._add_follow_ups(contents.follow_ups)
        if previous is None or previous.result is not contents.result:
            self._show_texts(contents)
            set_combo_items(self.table_box, (table.title for table in contents.tables))
            self._show_table()
        self.figure.show_chart(self.chart, keep_previous=True)
        self.result_changed.emit()

    def _show_texts(self, contents: _ResultContents) -> None:
        warnings = contents.result.warnings
        self.headline.setText(contents.headline)
        set_optional_text(self._explanation, contents.explanation)
        suffix = f" ({len(warnings) - 1} more under Notes)" if len(warnings) > 1 else ""
        set_optional_text(self._warning, warnings[0] + suffix if warnings else "")
        self.notes.setPlainText("\n\n".join(warnings) if len(warnings) > 1 else "")
        self.methods.setPlainText(contents.methods)

    def _add_follow_ups(self, steps: Sequence[AddSample | RunNext]) -> None:
        if len(steps) <= _MAX_FOLLOW_UP_BUTTONS:
            for step in steps:
                button = create_tool_button(
                    step.title, partial(self.run_follow_up, step), step.title
                )
                # A long title is shortened, and does not narrow the docks.
                button.setMinimumWidth(_MIN_FOLLOW_UP_WIDTH)
                self.follow_ups.addWidget(button)
            return
        button = _create_menu_button("Next step")
        button.setToolTip(format_tooltip("; ".join(step.title for step in steps)))
        button.setMenu(QMenu(button))
        for step in steps:
            button.menu().addAction(escape_mnemonics(step.title), partial(self.run_follow_up, step))
        self.follow_ups.addWidget(button)

    def run_follow_up(self, step: AddSample | RunNext) -> None:
        if isinstance(step, RunNext):
            self.run_requested.emit(self._document.item, step)
        else:
            self._jobs.start(
                step.title,
                lambda _: {step.name: step.create_sample()},
                lambda samples: self._document.add_samples(samples, step.title.lower()),
            )

    def _run_again(self) -> None:
        if not (item := self._document.item):
            return
        if self._document.project.has_all_sources(item):
            self._runner.run_again(item)
        else:
            # The method panel shows substitutes, and waits for the user to run it.
            roles = {task_input.role: task_input.role for task_input in load_task(item.task).inputs}
            self.run_follow_up(RunNext("", item.task, roles))

    def _show_table(self) -> None:
        self.table_view.show_table(self.table or Table("", (), ()))
        self.table_view.show_selection(self._document.selection)


def _describe_missing_sources(project: Project, item: Item) -> str:
    """Name the inputs of `item`, and of the results that it builds on, that no longer exist."""
    descriptions = []
    for result_item in (item, *project.list_ancestors(item.sources)):
        for task_input in load_task(result_item.task).inputs if result_item.task else ():
            ref = result_item.sources.get(task_input.role)
            if ref and project.resolve(ref) is None:
                name = ref.specimen or ref.group
                descriptions.append(f"{task_input.title} (“{name}”)" if name else task_input.title)
    inputs = format_list(dict.fromkeys(descriptions))
    return f"Data that it used have been removed or left out: {inputs}."


def _create_menu_button(text: str) -> QToolButton:
    button = create_tool_button(text, lambda: None)
    button.setProperty("role", "menu")
    button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    return button


def _collect_contents(
    item: Item, result: Result, focus: str, previous: _ResultContents | None
) -> _ResultContents:
    task = load_task(item.task)
    return _ResultContents(
        item,
        task,
        result,
        result.headline(),
        result.explain_result(),
        result.methods_text(),
        previous.tables if previous and previous.result is result else result.tables(),
        task.list_charts(result, focus),
        task.list_follow_ups(result, focus),
    )
