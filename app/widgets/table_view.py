"""Tables in the window."""

import math
from typing import Any

import numpy as np
from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    Qt,
    Signal,
)
from PySide6.QtGui import QGuiApplication, QKeyEvent, QKeySequence, QMouseEvent
from PySide6.QtWidgets import QAbstractItemView, QLineEdit, QStyledItemDelegate, QTableView, QWidget

from morpho_core.model.table import Cell, SelectionKey, Table, format_significant

from ..state.document import Selection

type ModelIndex = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
ROOT_INDEX = QModelIndex()
NUMBER_ALIGNMENT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_MAX_COLUMN_WIDTH, _DEFAULT_COLUMN_WIDTH = 320, 80
_MAX_MEASURED_COLUMNS = 14
_COLUMN_PADDING = 12


def format_table_cell(cell: Cell) -> str:
    if isinstance(cell, float | np.floating):
        if math.isnan(cell):
            return ""
        return f"{cell:.2e}" if 0 < abs(cell) < 1e-4 else format_significant(float(cell), 4)
    return "" if cell is None else str(cell)


class GridModel(QAbstractTableModel):
    def multiData(self, index: ModelIndex, span: Any) -> None:
        # One call for all of a cell's roles waits once, not seven times, for a worker's GIL.
        for position in range(span.size()):
            entry = span[position]
            entry.setData(self.data(index, entry.role()))


class _TextDelegate(QStyledItemDelegate):
    def setEditorData(self, editor: QWidget, index: ModelIndex) -> None:
        # Qt calls this on every `dataChanged`, which a job can emit while the user is typing.
        if not (isinstance(editor, QLineEdit) and editor.isModified()):
            super().setEditorData(editor, index)


class GridView(QTableView):
    """A compact table whose selected cells copy into a spreadsheet."""

    row_selected = Signal(int)
    # Whether `show_row` selects the row, or only its cell in the current column.
    selects_whole_row = True

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setAlternatingRowColors(True)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.horizontalHeader().setResizeContentsPrecision(15)
        self.horizontalHeader().setMaximumSectionSize(_MAX_COLUMN_WIDTH)
        self.horizontalHeader().setHighlightSections(False)
        self.setItemDelegate(_TextDelegate(self))
        self._is_syncing = self._is_emitting = False

    def fit_columns(self, min_width: int = 0) -> None:
        """Fit each column to its header, and the first columns to their cells, which is slow."""
        header = self.horizontalHeader()
        for column in range(header.count()):
            content_width = (
                self.sizeHintForColumn(column) + _COLUMN_PADDING
                if column < _MAX_MEASURED_COLUMNS
                else _DEFAULT_COLUMN_WIDTH
            )
            self.setColumnWidth(
                column, max(min_width, content_width, header.sectionSizeHint(column))
            )

    def show_row(self, row: int | None) -> None:
        """Select `row` to match the document. The cursor stays in its column."""
        if row is None:
            self.clearSelection()
            return
        current = self.currentIndex()
        # On a click, Qt moves the cursor before it selects, so the selection may still be empty.
        if row == current.row() and (self._is_emitting or self.selectedIndexes()):
            return
        flags = QItemSelectionModel.SelectionFlag.ClearAndSelect
        if self.selects_whole_row:
            flags |= QItemSelectionModel.SelectionFlag.Rows
        index = self.model().index(row, max(current.column(), 0))
        self._is_syncing = True
        self.selectionModel().setCurrentIndex(index, flags)
        self._is_syncing = False

    def currentChanged(self, current: ModelIndex, previous: ModelIndex) -> None:
        super().currentChanged(current, previous)
        if current.isValid() and not self._is_syncing:
            self._emit_row_selected(current.row())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        previous, had_selection = self.currentIndex(), self.selectionModel().hasSelection()
        super().mousePressEvent(event)
        # Selecting the cell under the cursor again does not change the current index.
        if not had_selection and self.selectedIndexes() and self.currentIndex() == previous:
            self._emit_row_selected(previous.row())

    def _emit_row_selected(self, row: int) -> None:
        self._is_emitting = True
        self.row_selected.emit(row)
        self._is_emitting = False

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not event.matches(QKeySequence.StandardKey.Copy):
            super().keyPressEvent(event)
            return
        rows: dict[int, list[str]] = {}
        for index in sorted(self.selectedIndexes(), key=lambda cell: (cell.row(), cell.column())):
            rows.setdefault(index.row(), []).append(_escape_formula(str(index.data() or "")))
        QGuiApplication.clipboard().setText("\n".join(map("\t".join, rows.values())))


def _escape_formula(text: str) -> str:
    try:
        float(text.replace(",", "."))
    except ValueError:
        return "'" + text if text.startswith(tuple("=+-@")) else text
    return text


class _TableModel(GridModel):
    table = Table("", (), ())

    def rowCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return len(self.table.rows)

    def columnCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return len(self.table.columns)

    def data(self, index: ModelIndex, role: int = Role.DisplayRole) -> Any:
        if role == Role.DisplayRole:
            return format_table_cell(self.table.rows[index.row()][index.column()])
        if role == Role.TextAlignmentRole:
            cell = self.table.rows[index.row()][index.column()]
            return None if isinstance(cell, str) else NUMBER_ALIGNMENT
        return None

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole
    ) -> Any:
        is_horizontal = orientation == Qt.Orientation.Horizontal
        return self.table.columns[section] if is_horizontal and role == Role.DisplayRole else None


class TableView(GridView):
    """A result's table."""

    key_selected = Signal(SelectionKey)

    def __init__(self) -> None:
        super().__init__("Table")
        self._model = _TableModel(self)
        self.setModel(self._model)
        self.row_selected.connect(self._emit_key)

    def show_table(self, table: Table) -> None:
        self._model.beginResetModel()
        self._model.table = table
        self._model.endResetModel()
        self.fit_columns()

    def show_selection(self, selection: Selection) -> None:
        keys, current = self._model.table.keys, self.currentIndex().row()
        if keys and not (current >= 0 and selection.matches(keys[current])):
            self.show_row(next((i for i, key in enumerate(keys) if selection.matches(key)), None))

    def _emit_key(self, row: int) -> None:
        if keys := self._model.table.keys:
            self.key_selected.emit(keys[row])
