"""The table of a sample's specimens: their inclusion, groups, individuals and other columns."""

from dataclasses import replace

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QBoxLayout, QComboBox, QInputDialog, QWidget

from morpho_core.model.errors import format_count
from morpho_core.model.groups import infer_groups_from_prefixes
from morpho_core.model.sample import make_names_unique
from morpho_core.model.table import SelectionKey
from morpho_core.project.contents import Item

from ...state.document import Document
from ...state.jobs import Jobs
from ...widgets.controls import (
    create_column,
    create_combo_box,
    create_label,
    create_row,
    create_tool_button,
    format_tooltip,
    set_combo_items,
)
from .specimen_edits import is_blank_table, rename_column
from .specimen_grid import SpecimenGrid
from .specimen_model import SpecimenModel

_NO_COLUMN = "Nothing"
_PREFIX_COLUMN = "Name prefix"
_MIN_NAME_WIDTH = 110
_MIN_COLUMN_WIDTH = 64
_INDIVIDUAL_HELP = (
    "The column that says which specimens come from one individual, such as left and right teeth "
    "or a skull digitised twice. Tests and error estimates then count each individual once."
)


class SpecimenTable(QWidget):
    failed = Signal(str)

    def __init__(self, document: Document, jobs: Jobs) -> None:
        super().__init__()
        self._document = document
        self.model = SpecimenModel(document, jobs)
        self.grid = SpecimenGrid(self.model)
        self.group_box = create_combo_box("Groups from", 8)
        self.individual_box = create_combo_box("Individuals from", 8)
        self.individual_box.setToolTip(format_tooltip(_INDIVIDUAL_HELP))
        self.hint = create_label(role="hint")
        self.problem_button = create_tool_button(
            "Show", self._select_next_problem, "Go to the next marked cell."
        )
        self.setLayout(create_column(self.grid, self._create_footer()))
        self.model.failed.connect(self.failed)
        self.model.problems_changed.connect(self._update_hint)
        self.group_box.activated.connect(self._set_group_column)
        self.individual_box.activated.connect(self._set_individual_column)
        self.grid.row_selected.connect(self._select_specimen)
        self.grid.horizontalHeader().sectionDoubleClicked.connect(self._rename_column)

    def show_item(self, item: Item | None) -> None:
        if item is not self.model.item:
            if self.model.set_item(item):
                self._fit_columns()
            self._update_column_boxes()
            self._update_hint()
        specimen_name, sample = self._document.selection.specimen, self.model.sample
        if specimen_name in sample.names:
            self.grid.show_row(sample.index(specimen_name))
        elif self.grid.currentIndex().row() != len(sample):
            self.grid.show_row(None)

    def start_typing(self) -> None:
        """Put the cursor in the first data column of the row that takes a new value."""
        sample = self.model.sample
        self.grid.setCurrentIndex(self.model.index(0 if is_blank_table(sample) else len(sample), 1))
        self.grid.setFocus()

    def _create_footer(self) -> QBoxLayout:
        footer = create_row(
            self.hint,
            self.problem_button,
            create_tool_button(
                "Paste", self.grid.paste_clipboard, "From a spreadsheet, at the selected cell."
            ),
            create_tool_button(
                "Add column", self._add_column, "For groups, individuals, sexes or measurements."
            ),
            _create_labelled_box(self.group_box),
            _create_labelled_box(self.individual_box),
            margin=2,
        )
        footer.setStretch(0, 1)
        return footer

    def _fit_columns(self) -> None:
        self.grid.fit_columns(_MIN_COLUMN_WIDTH)
        self.grid.setColumnWidth(0, max(_MIN_NAME_WIDTH, self.grid.columnWidth(0)))

    def _update_column_boxes(self) -> None:
        sample = self.model.sample
        titles = [_NO_COLUMN, *sample.columns]

        def get_item_index(title: str) -> int:
            return titles.index(title, 1) if title else 0

        set_combo_items(self.individual_box, titles, get_item_index(sample.individual_by))
        if _PREFIX_COLUMN not in titles and infer_groups_from_prefixes(sample.names):
            titles.append(_PREFIX_COLUMN)
        set_combo_items(self.group_box, titles, get_item_index(sample.group_by))

    def _update_hint(self) -> None:
        self.hint.setText(self._format_hint())
        self.problem_button.setVisible(bool(self.model.problems))

    def _format_hint(self) -> str:
        problems = list(self.model.problems.values())
        if len(problems) == 1:
            return problems[0]
        if problems:
            return f"{format_count(len(problems), 'cell')} to correct."
        if is_blank_table(self.model.sample):
            return "Type a value and press Enter, or paste."
        return "Untick a specimen to leave it out."

    def _select_specimen(self, row: int) -> None:
        names = self.model.sample.names
        self._document.select_key(SelectionKey(names[row] if row < len(names) else ""))

    def _select_next_problem(self) -> None:
        titles, current = list(self.model.sample.columns), self.grid.currentIndex()
        cells = sorted((row, titles.index(title) + 1) for row, title in self.model.problems)
        following_cells = (cell for cell in cells if cell > (current.row(), current.column()))
        self.grid.setCurrentIndex(self.model.index(*next(following_cells, cells[0])))
        self.grid.setFocus()

    def _set_group_column(self, item_index: int) -> None:
        sample, title = self.model.sample, self.group_box.currentText() if item_index else ""
        if title == sample.group_by:
            return
        if title and title not in sample.columns:
            sample = sample.with_column(title, infer_groups_from_prefixes(sample.names) or ())
        self.model.apply_edit(lambda _: replace(sample, group_by=title), "regroup")

    def _set_individual_column(self, item_index: int) -> None:
        title = self.individual_box.currentText() if item_index else ""
        if title != self.model.sample.individual_by:
            self.model.apply_edit(
                lambda sample: replace(sample, individual_by=title), "choose individuals"
            )

    def _add_column(self) -> None:
        sample = self.model.sample
        title = make_names_unique([*sample.columns, "Group"])[-1]
        cells = ("" for _ in sample.names)
        self.model.apply_edit(lambda _: sample.with_column(title, cells), "add column")

    def _rename_column(self, column: int) -> None:
        if column == 0:
            return
        old_title = list(self.model.sample.columns)[column - 1]
        text, accepted = QInputDialog.getText(self, "Rename column", "New title", text=old_title)
        new_title = text.strip()
        if accepted and new_title not in ("", old_title):
            self.model.apply_edit(
                lambda sample: rename_column(sample, column, new_title), "rename column"
            )


def _create_labelled_box(box: QComboBox) -> QBoxLayout:
    label = create_label(box.accessibleName())
    label.setWordWrap(False)
    label.setToolTip(box.toolTip())
    label.setContentsMargins(4, 0, 0, 0)
    return create_row(label, box)
