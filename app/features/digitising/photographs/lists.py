"""The lists of specimens and of landmarks beside the photograph."""

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from morpho_core.io.photographs.scales import is_in_pixels

from ....widgets.controls import format_tooltip
from .editor import PhotographEditor

type _Index = QModelIndex | QPersistentModelIndex

_ROOT = QModelIndex()
_Role = Qt.ItemDataRole


class _ListModel(QAbstractTableModel):
    """A name and a state in each row. Cells are computed only when they are visible."""

    titles: tuple[str, str]

    def __init__(self, editor: PhotographEditor) -> None:
        super().__init__(editor)
        self.editor, self._row_count = editor, 0

    def get_cells(self, row: int) -> tuple[str, str]:
        raise NotImplementedError

    def set_row_count(self, row_count: int) -> None:
        if row_count != self._row_count:
            self.beginResetModel()
            self._row_count = row_count
            self.endResetModel()
        elif row_count:
            self.dataChanged.emit(self.index(0, 1), self.index(row_count - 1, 1))

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return self._row_count

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return len(self.titles)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole
    ) -> object:
        is_title = orientation == Qt.Orientation.Horizontal and role == _Role.DisplayRole
        return self.titles[section] if is_title else None

    def data(self, index: _Index, role: int = _Role.DisplayRole) -> object:
        if role not in (_Role.DisplayRole, _Role.EditRole, _Role.ToolTipRole):
            return None
        text = self.get_cells(index.row())[index.column()]
        return format_tooltip(text) if role == _Role.ToolTipRole else text


class _SpecimenModel(_ListModel):
    titles = "Specimen", "Placed"

    def get_cells(self, row: int) -> tuple[str, str]:
        sample = self.editor.sample
        if row >= len(sample):
            return "", ""
        photograph = sample.photographs[row]
        placed_count = int((~np.isnan(self.editor.get_positions(row)[:, 0])).sum())
        states = [f"{placed_count}/{sample.landmark_count}"] if placed_count else []
        if not (photograph and photograph.has_image):
            states.append("no image")
        elif not photograph.scale and not is_in_pixels(sample):
            states.append("no scale")
        return sample.names[row], ", ".join(states)


class _LandmarkModel(_ListModel):
    """A curve's semilandmarks share one row, which stands for the first of them."""

    titles = "Landmark", "Placed"

    def __init__(self, editor: PhotographEditor) -> None:
        super().__init__(editor)
        self.landmark_indices: list[int] = []
        self._cells: list[tuple[str, str]] = []

    def update_rows(self) -> None:
        editor = self.editor
        names, is_placed = editor.sample.scheme.names, ~np.isnan(editor.get_positions()[:, 0])
        cells = {index: (name, "✓" * int(is_placed[index])) for index, name in enumerate(names)}
        for number, segment in enumerate(editor.segments, 1):
            inner_indices = list(segment[1:-1])
            for index in inner_indices:
                del cells[index]
            title = f"Curve {number} ({len(inner_indices)} semilandmarks)"
            cells[min(inner_indices)] = title, "✓" * int(is_placed[inner_indices].all())
        self.landmark_indices = sorted(cells)
        self._cells = [cells[index] for index in self.landmark_indices]
        self.set_row_count(len(cells))

    def get_cells(self, row: int) -> tuple[str, str]:
        return self._cells[row]

    def flags(self, index: _Index) -> Qt.ItemFlag:
        flags = super().flags(index)
        if index.isValid() and index.column() == 0:
            is_curve = self.editor.find_segment(self.landmark_indices[index.row()])
            return flags if is_curve else flags | Qt.ItemFlag.ItemIsEditable
        return flags

    def setData(self, index: _Index, value: object, role: int = _Role.EditRole) -> bool:
        self.editor.rename_landmark(self.landmark_indices[index.row()], str(value).strip())
        return True


class _ListView(QTableView):
    """It takes no keyboard focus, so that the screen's keys always work."""

    def __init__(self, model: _ListModel, state_width: int) -> None:
        super().__init__()
        self.setModel(model)
        self.setAccessibleName(f"{model.titles[0]}s")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setEditTriggers(QAbstractItemView.EditTrigger.DoubleClicked)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().lineSpacing() + 8)
        header = self.horizontalHeader()
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        header.setHighlightSections(False)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.resizeSection(1, state_width * self.fontMetrics().averageCharWidth())

    def show_row(self, row: int | None) -> None:
        if row is None:
            self.clearSelection()
        elif not self.selectionModel().isRowSelected(row):
            self.selectRow(row)
            self.scrollTo(self.model().index(row, 0))
        self.viewport().update()


class SpecimenList(_ListView):
    def __init__(self, editor: PhotographEditor) -> None:
        self._editor, self._model = editor, _SpecimenModel(editor)
        super().__init__(self._model, state_width=17)
        self.pressed.connect(lambda index: editor.select_specimen(index.row()))

    def update_rows(self) -> None:
        self._model.set_row_count(len(self._editor.sample))
        self.show_row(self._editor.specimen_index)


class LandmarkList(_ListView):
    def __init__(self, editor: PhotographEditor) -> None:
        self._editor, self._model = editor, _LandmarkModel(editor)
        super().__init__(self._model, state_width=10)
        self.setToolTip("Double-click a landmark to rename it.")
        self.pressed.connect(
            lambda index: editor.select_landmark(self._model.landmark_indices[index.row()])
        )

    def update_rows(self) -> None:
        self._model.update_rows()
        self.show_row(self._find_selected_row())

    def step_selection(self, offset: int) -> None:
        indices, row = self._model.landmark_indices, self._find_selected_row()
        if indices:
            next_row = min(offset, 0) if row is None else row + offset
            self._editor.select_landmark(indices[next_row % len(indices)])

    def _find_selected_row(self) -> int | None:
        index = self._editor.landmark_index
        if segment := self._editor.find_segment(index):
            index = min(segment[1:-1])
        return None if index is None else self._model.landmark_indices.index(index)
