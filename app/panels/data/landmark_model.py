"""The Qt model of one specimen's landmarks."""

from dataclasses import replace
from enum import IntEnum
from typing import Any

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor

from morpho_core.figures.common.colors import STATUS_COLORS
from morpho_core.model.sample import Sample, Status
from morpho_core.model.scheme import Pair, get_partner_indices

from ...state.document import Document
from ...state.landmark_edits import toggle_missing
from ...widgets.table_view import NUMBER_ALIGNMENT, ROOT_INDEX, GridModel, ModelIndex, Role

MIDLINE_TEXT = "midline"
_COLUMN_TITLES = ("Landmark", "Status", "Partner", "Region", "x", "y", "z")
_STATUS_TOOLTIPS = {
    Status.OBSERVED: "Digitised on the specimen.",
    Status.PLACED: "Placed automatically on preserved bone. Analyses use it as data.",
    Status.MIRRORED: "Mirrored from the other side. It does not count as an observation.",
    Status.ESTIMATED: "Estimated where bone is missing. It does not count as an observation.",
    Status.MISSING: "The bone is lost here, or the landmark was never placed.",
    Status.DISTORTED: "The bone is displaced here. Analyses treat the landmark as missing.",
}


class LandmarkColumn(IntEnum):
    NAME = 0
    STATUS = 1
    PARTNER = 2
    REGION = 3
    X = 4


class LandmarkModel(GridModel):
    """`pairs` are the scheme's, or else inferred ones, or `None` while they are unknown."""

    failed = Signal(str)

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self.sample, self.specimen_index = Sample(), 0
        self.pairs: tuple[Pair, ...] | None = None
        self._partner_indices = get_partner_indices((), 0)

    def set_specimen(
        self, sample: Sample, specimen_index: int, pairs: tuple[Pair, ...] | None
    ) -> None:
        needs_reset = sample.coordinates.shape[1:] != self.sample.coordinates.shape[1:]
        if needs_reset:
            self.beginResetModel()
        self.sample, self.specimen_index, self.pairs = sample, specimen_index, pairs
        self._partner_indices = get_partner_indices(pairs or (), sample.landmark_count)
        if needs_reset:
            self.endResetModel()
        elif self.rowCount():
            bottom_right = self.index(self.rowCount() - 1, self.columnCount() - 1)
            self.dataChanged.emit(self.index(0, 0), bottom_right)

    def edit_scheme(self, undo_text: str, **changes: Any) -> None:
        if current := self._document.get_current_specimen():
            item, sample, _ = current
            edited = replace(sample, scheme=replace(sample.scheme, **changes))
            self._document.edit_sample(item, edited, undo_text)

    def rowCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return self.sample.landmark_count

    def columnCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return LandmarkColumn.X + self.sample.dimensions

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole
    ) -> Any:
        if orientation == Qt.Orientation.Horizontal and role == Role.DisplayRole:
            return _COLUMN_TITLES[section]
        return None

    def flags(self, index: ModelIndex) -> Qt.ItemFlag:
        flags = super().flags(index)
        if index.column() == LandmarkColumn.NAME:
            flags |= Qt.ItemFlag.ItemIsUserCheckable
        if index.column() in (LandmarkColumn.NAME, LandmarkColumn.PARTNER, LandmarkColumn.REGION):
            flags |= Qt.ItemFlag.ItemIsEditable
        return flags

    def data(self, index: ModelIndex, role: int = Role.DisplayRole) -> Any:
        landmark_index = index.row()
        match role, index.column():
            case ((Role.DisplayRole | Role.EditRole), column):
                return self._format_cell(landmark_index, column)
            case Role.CheckStateRole, LandmarkColumn.NAME:
                is_missing = self.sample.missing[self.specimen_index, landmark_index]
                return Qt.CheckState.Unchecked if is_missing else Qt.CheckState.Checked
            case Role.DecorationRole, LandmarkColumn.STATUS:
                return QColor(STATUS_COLORS[self._get_status(landmark_index)])
            case Role.ToolTipRole, LandmarkColumn.STATUS:
                return _STATUS_TOOLTIPS[self._get_status(landmark_index)]
            case Role.TextAlignmentRole, column if column >= LandmarkColumn.X:
                return NUMBER_ALIGNMENT
        return None

    def setData(self, index: ModelIndex, value: Any, role: int = Role.EditRole) -> bool:
        if role == Role.CheckStateRole:
            toggle_missing(self._document, index.row())
        elif index.column() == LandmarkColumn.PARTNER:
            self._set_partner(index.row(), value)
        elif index.column() == LandmarkColumn.REGION:
            self._set_region(index.row(), str(value).strip())
        elif index.column() == LandmarkColumn.NAME:
            return self._set_name(index.row(), str(value).strip())
        return True

    def _get_status(self, landmark_index: int) -> Status:
        return Status(self.sample.status[self.specimen_index, landmark_index])

    def _format_cell(self, landmark_index: int, column: int) -> str:
        scheme = self.sample.scheme
        match column:
            case LandmarkColumn.NAME:
                return scheme.names[landmark_index]
            case LandmarkColumn.STATUS:
                return self._get_status(landmark_index).name.lower()
            case LandmarkColumn.PARTNER if not self.pairs:
                return ""
            case LandmarkColumn.PARTNER:
                partner_index = int(self._partner_indices[landmark_index])
                is_midline = partner_index == landmark_index
                return MIDLINE_TEXT if is_midline else scheme.names[partner_index]
            case LandmarkColumn.REGION:
                return scheme.regions[landmark_index] if scheme.regions else ""
        axis = column - LandmarkColumn.X
        coordinate = self.sample.coordinates[self.specimen_index, landmark_index, axis]
        return "" if np.isnan(coordinate) else f"{coordinate:.6g}"

    def _set_partner(self, landmark_index: int, partner_index: int) -> None:
        """Pair the two landmarks, or put the landmark on the midline if they are the same."""
        if partner_index == self._partner_indices[landmark_index]:
            return
        new_pair = landmark_index, partner_index
        pairs = [pair for pair in self.pairs or () if set(pair).isdisjoint(new_pair)]
        if partner_index != landmark_index:
            pairs.append(new_pair)
        self.edit_scheme("change pairs", pairs=tuple(pairs))

    def _set_region(self, landmark_index: int, region: str) -> None:
        regions = [self._format_cell(row, LandmarkColumn.REGION) for row in range(self.rowCount())]
        if region != regions[landmark_index]:
            regions[landmark_index] = region
            self.edit_scheme("change region", regions=tuple(regions) if any(regions) else ())

    def _set_name(self, landmark_index: int, name: str) -> bool:
        names = list(self.sample.scheme.names)
        if name in ("", names[landmark_index]):
            return True
        if name in names:
            self.failed.emit(f"Another landmark is called “{name}”. Choose a different name.")
            return False
        names[landmark_index] = name
        self.edit_scheme("rename landmark", names=tuple(names))
        return True
