"""The view of the specimen table, which behaves as a spreadsheet."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QAbstractItemDelegate, QWidget

from morpho_core.model.errors import MorphoError
from morpho_core.model.sample import Sample

from ...widgets.table_view import GridView
from .specimen_edits import (
    is_blank_table,
    parse_clipboard_rows,
    parse_pasted_table,
    paste_block,
    set_cells,
)
from .specimen_model import SpecimenModel


class SpecimenGrid(GridView):
    """Enter moves down, Delete clears the selected cells, and paste fills from the selection."""

    # A selected row would make Delete clear every cell, and paste overwrite the name.
    selects_whole_row = False

    def __init__(self, model: SpecimenModel) -> None:
        super().__init__("Specimens")
        self._model = model
        self.setModel(model)
        self.setEditTriggers(self.editTriggers() | GridView.EditTrigger.AnyKeyPressed)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_delete_key = event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace)
        if event.matches(QKeySequence.StandardKey.Paste):
            self.paste_clipboard()
        elif is_delete_key and not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self._clear_cells()
        else:
            super().keyPressEvent(event)

    def closeEditor(self, editor: QWidget, hint: QAbstractItemDelegate.EndEditHint) -> None:
        current = self.currentIndex()
        # Qt gives the same hint for Enter as for an arrow key, which has already moved the cursor.
        is_enter = (
            hint == QAbstractItemDelegate.EndEditHint.SubmitModelCache
            and self.indexWidget(current) is editor
        )
        super().closeEditor(editor, hint)
        below = current.siblingAtRow(current.row() + 1)
        if is_enter and below.isValid():
            self.setCurrentIndex(below)

    def paste_clipboard(self) -> None:
        text = QGuiApplication.clipboard().text()
        indices = self.selectedIndexes() or [self.currentIndex()]
        top_row, left_column = min((index.row(), index.column()) for index in indices)

        def paste_text(sample: Sample) -> Sample:
            block = parse_clipboard_rows(text)
            if is_blank_table(sample) or not block:
                return parse_pasted_table(text)
            if top_row < 0:
                raise MorphoError("Click the cell at which to paste first.")
            return paste_block(sample, block, top_row, left_column)

        self._model.apply_edit(paste_text, "paste")

    def _clear_cells(self) -> None:
        indices = (index for index in self.selectedIndexes() if index.column() and index.data())
        if cells := {(index.row(), index.column()): "" for index in indices}:
            self._model.apply_edit(lambda sample: set_cells(sample, cells), "empty cells")
