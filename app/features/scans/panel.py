"""The Scans tab: the topology and repairs of each mesh of the displayed sample."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QAbstractItemView, QWidget

import morpho_core as mc
from morpho_core.model.errors import MorphoError
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.model.table import SelectionKey, Table

from ...context.app_context import AppContext
from ...widgets.controls import create_column, create_label
from ...widgets.table_view import TableView

_UNUSABLE = "beyond repair"
_COLUMNS = ("Specimen", "Faces", "Topology", "Repairs, made on a copy")
_HINT = (
    "Analyses work on a cleaned copy; your scans stay as they are. A disc has one opening, as a "
    "crown does, and a sphere none."
)
# A sample with more faces is inspected only while this tab is visible.
_MAX_BACKGROUND_FACES = 1_000_000

# The topology and the repairs of each mesh, as text.
_inspection_cache: WeakKeyDictionary[Mesh, tuple[str, str]] = WeakKeyDictionary()


class ScansPanel(QWidget):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._tabs, self._jobs, document = context.data, context.jobs, context.document
        self._pending_meshes: list[Mesh] = []
        self.table = TableView()
        self.table.setAccessibleName("Scans")
        self.table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.table.horizontalHeader().setStretchLastSection(True)
        self._details = create_label(_HINT, "hint")
        self.setLayout(create_column(self.table, self._details, margin=4))
        self._tabs.addTab(self, "Scans")
        self.table.key_selected.connect(document.select_key)
        self.table.row_selected.connect(self._show_repairs)
        document.selection_changed.connect(lambda: self.table.show_selection(document.selection))
        self._tabs.item_changed.connect(self._update_table)
        self._update_table()

    def showEvent(self, event: QShowEvent) -> None:
        self._update_table()
        super().showEvent(event)

    def _update_table(self, *_: object) -> None:
        item = self._tabs.item
        sample = item.value if item and isinstance(item.value, Sample) else Sample()
        scans = {name: mesh for name, mesh in zip(sample.names, sample.meshes, strict=True) if mesh}
        self._rows = [
            (name, f"{len(mesh.faces):,}", *_inspection_cache.get(mesh, ("Examining…", "")))
            for name, mesh in scans.items()
        ]
        self.table.show_table(
            Table("Scans", _COLUMNS, self._rows, [SelectionKey(name) for name in scans])
        )
        self._details.setText(_HINT)
        tab_index, unusable_count = (
            self._tabs.indexOf(self),
            sum(row[2] == _UNUSABLE for row in self._rows),
        )
        self._tabs.setTabVisible(tab_index, bool(scans))
        self._tabs.setTabText(
            tab_index, f"Scans ({unusable_count:,} {_UNUSABLE})" if unusable_count else "Scans"
        )

        uninspected = [mesh for mesh in scans.values() if mesh not in _inspection_cache]
        if (
            not self.isVisible()
            and sum(len(mesh.faces) for mesh in uninspected) > _MAX_BACKGROUND_FACES
        ):
            uninspected = []
        if not uninspected:
            self._jobs.cancel("scans")
        elif uninspected != self._pending_meshes:
            title = "Examining the scans" if self.isVisible() else ""
            self._jobs.start(
                title, partial(_inspect_meshes, uninspected), self._store_inspections, key="scans"
            )
        self._pending_meshes = uninspected

    def _store_inspections(self, inspections: dict[Mesh, tuple[str, str]]) -> None:
        _inspection_cache.update(inspections)
        self._update_table()

    def _show_repairs(self, row_index: int) -> None:
        """Show the row's repairs below the table, because its cell truncates them."""
        name, _, _, repairs = self._rows[row_index]
        self._details.setText(_HINT if repairs in ("", "none") else f"{name}: {repairs}")


def _inspect_meshes(meshes: Sequence[Mesh], progress: Progress) -> dict[Mesh, tuple[str, str]]:
    inspections = {}
    for mesh in progress.track_items(meshes):
        try:
            cleaned = mc.clean_mesh(replace(mesh, name="It"), progress=progress)
            inspections[mesh] = cleaned.describe_topology(), "; ".join(cleaned.repairs) or "none"
        except MorphoError as error:
            inspections[mesh] = _UNUSABLE, str(error)
    return inspections
