"""Choosing specimens from all the samples of a project."""

from collections.abc import Mapping

from PySide6.QtCore import QSortFilterProxyModel, QStringListModel, Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QLineEdit, QListView, QWidget

from morpho_core.model.sample import Sample
from morpho_core.model.view_settings import SpecimenRef
from morpho_core.project.contents import Project

from ...widgets.controls import create_column


def list_specimens(project: Project, landmark_count: int = 0) -> dict[str, SpecimenRef]:
    """Return the 3D specimens by title; with `landmark_count`, only scans with that many."""
    return {
        " · ".join(filter(None, (name, group, item.name))): SpecimenRef(item.id, name)
        for item in project.items
        if isinstance(sample := item.value, Sample) and sample.dimensions == 3
        for name, group, mesh in zip(sample.names, sample.groups, sample.meshes, strict=True)
        if (mesh and sample.landmark_count == landmark_count) or not landmark_count
        if mesh or sample.landmark_count
    }


class SpecimenDialog(QDialog):
    def __init__(
        self, parent: QWidget, title: str, specimens: Mapping[str, SpecimenRef], is_multiple: bool
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self._specimens = specimens
        self._model = QSortFilterProxyModel(self)
        self._model.setSourceModel(QStringListModel(list(specimens), self))
        self._model.setFilterCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        self.search = QLineEdit(placeholderText="Find a specimen, group or sample")
        self.list = QListView(uniformItemSizes=True)
        self.list.setAccessibleName("Specimens")
        self.list.setModel(self._model)
        self.list.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        if is_multiple:
            self.list.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
        )
        self.setLayout(create_column(self.search, self.list, buttons, margin=10))
        self.resize(440, 400)
        self._filter_specimens("")
        self.search.textChanged.connect(self._filter_specimens)
        self.list.doubleClicked.connect(self.accept)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)

    def ask_specimens(self) -> list[SpecimenRef]:
        indices = self.list.selectedIndexes() if self.exec() else []
        self.deleteLater()
        return [self._specimens[index.data()] for index in indices]

    def _filter_specimens(self, text: str) -> None:
        self._model.setFilterFixedString(text)
        self.list.setCurrentIndex(self._model.index(0, 0))
