"""The Qt model of a sample's specimens and columns."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor

from morpho_core.model.errors import MorphoError
from morpho_core.model.sample import Sample
from morpho_core.project.contents import Item
from morpho_core.project.renaming import rename_specimens

from ...state.document import Document
from ...state.jobs import Jobs
from ...widgets.controls import format_tooltip
from ...widgets.table_view import ROOT_INDEX, GridModel, ModelIndex, Role
from .specimen_edits import can_append_rows, set_cells

# Translucent, to suit a light or a dark theme.
_INVALID_CELL_COLOR = QColor(213, 94, 0, 110)
_PLACEHOLDER_COLOR = QColor(128, 128, 128)


class SpecimenModel(GridModel):
    """A table of measurements ends in a placeholder row, and typing there adds a specimen."""

    failed = Signal(str)
    problems_changed = Signal()

    def __init__(self, document: Document, jobs: Jobs) -> None:
        super().__init__(document)
        self._document, self._jobs = document, jobs
        self.item: Item | None = None
        self.sample = Sample()
        # The message of each invalid cell, by (row, column title).
        self.problems: dict[tuple[int, str], str] = {}
        self._titles, self._row_count = ["Specimen"], 0

    def set_item(self, item: Item | None) -> bool:
        """Show the sample of `item`. Returns whether the model had to be reset."""
        sample = item.value if item and isinstance(item.value, Sample) else Sample()
        titles = ["Specimen", *sample.columns]
        row_count = len(sample) + 1 if item and can_append_rows(sample) else len(sample)
        is_same_item = item is not None and self.item is not None and item.id == self.item.id
        needs_reset = not is_same_item or titles != self._titles or row_count < self._row_count
        has_new_rows = row_count > self._row_count
        if needs_reset:
            self.beginResetModel()
        elif has_new_rows:
            self.beginInsertRows(ROOT_INDEX, self._row_count, row_count - 1)
        if sample is not self.sample:
            self.problems = {}
            self._jobs.start(
                "", lambda _: _find_cell_problems(sample), self._show_problems, key="cells"
            )
        self.item, self.sample, self._titles, self._row_count = item, sample, titles, row_count
        if needs_reset:
            self.endResetModel()
            return True
        if has_new_rows:
            self.endInsertRows()
        self._emit_data_changed()
        return False

    def _show_problems(self, problems: dict[tuple[int, str], str]) -> None:
        if problems:
            self.problems = problems
            self._emit_data_changed()
            self.problems_changed.emit()

    def _emit_data_changed(self) -> None:
        corners = self.index(0, 0), self.index(self._row_count - 1, len(self._titles) - 1)
        self.dataChanged.emit(*corners)

    def apply_edit(self, edit: Callable[[Sample], Sample], undo_text: str) -> bool:
        """Apply `edit`, which keeps the order of the rows, as one undo step.

        Returns whether it succeeded. References to a specimen follow a change of its name.
        """
        if (item := self.item) is None:
            return False
        try:
            edited = edit(self.sample)
        except MorphoError as error:
            self.failed.emit(str(error))
            return False
        name_pairs = zip(self.sample.names, edited.names, strict=False)
        new_names = {old: new for old, new in name_pairs if old != new}
        project, selection = self._document.project, self._document.selection
        if new_names:
            project = rename_specimens(project, item, new_names)
            item = project.get(item.id) or item
        self._document.apply_edit(project.with_item(replace(item, value=edited)), undo_text)
        if selection.specimen in new_names:
            self._document.select(replace(selection, specimen=new_names[selection.specimen]))
        return True

    def rowCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return self._row_count

    def columnCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return len(self._titles)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole
    ) -> Any:
        if orientation != Qt.Orientation.Horizontal:
            return None
        if role == Role.ToolTipRole and section:
            return "Double-click to rename."
        return self._titles[section] if role == Role.DisplayRole else None

    def flags(self, index: ModelIndex) -> Qt.ItemFlag:
        flags = super().flags(index) | Qt.ItemFlag.ItemIsEditable
        is_checkable = index.column() == 0 and index.row() < len(self.sample)
        return flags | Qt.ItemFlag.ItemIsUserCheckable if is_checkable else flags

    def data(self, index: ModelIndex, role: int = Role.DisplayRole) -> Any:
        row, column = index.row(), index.column()
        if row >= len(self.sample):
            return _get_placeholder_data(column, role)
        title = self._titles[column]
        if role in (Role.DisplayRole, Role.EditRole):
            return self.sample.columns[title][row] if column else self.sample.names[row]
        if role == Role.CheckStateRole and column == 0 and self.item:
            is_excluded = self.sample.names[row] in self.item.excluded
            return Qt.CheckState.Unchecked if is_excluded else Qt.CheckState.Checked
        if column and (problem := self.problems.get((row, title))):
            if role == Role.BackgroundRole:
                return _INVALID_CELL_COLOR
            if role == Role.ToolTipRole:
                return format_tooltip(problem)
        return None

    def setData(self, index: ModelIndex, value: Any, role: int = Role.EditRole) -> bool:
        assert self.item is not None
        row, column = index.row(), index.column()
        if role == Role.CheckStateRole:
            excluded = self.item.excluded ^ {self.sample.names[row]}
            project = self._document.project.with_item(replace(self.item, excluded=excluded))
            self._document.apply_edit(project, "tick specimen")
            return True
        text = str(value).strip()
        is_empty_name = column == 0 and not text
        if is_empty_name or text == self.data(index, Role.EditRole):
            return False
        undo_text = "edit cell" if column else "rename specimen"
        return self.apply_edit(lambda sample: set_cells(sample, {(row, column): text}), undo_text)


def _get_placeholder_data(column: int, role: int) -> object:
    match role, column:
        case Role.EditRole, _:
            return ""
        case Role.DisplayRole, 0:
            return "New row"
        case Role.ForegroundRole, 0:
            return _PLACEHOLDER_COLOR
    return None


def _find_cell_problems(sample: Sample) -> dict[tuple[int, str], str]:
    # Beside landmarks or scans, a column is more often a covariate, which may be negative.
    if not (sample.columns and can_append_rows(sample)):
        return {}
    from morpho_core.dimorphism.inputs.measurements import find_cell_problems

    return find_cell_problems(sample)
