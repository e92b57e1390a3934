"""The selected assembly and its selected pieces, and undoable edits of it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QObject, Signal

from morpho_core.assembly.editing import expand_groups
from morpho_core.assembly.result import Assembly
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import Progress
from morpho_core.model.table import SelectionKey

from ...context.app_context import AppContext


class AssemblyEditor(QObject):
    """`assembly` is `None` while another kind of item is selected.

    `is_measured` tells whether its gaps can be measured quickly, on the window's thread.
    """

    changed = Signal()
    # With the description of the selection's gaps and overlap, which may be during a drag.
    contact_changed = Signal(str)

    def __init__(self, context: AppContext, parent: QObject) -> None:
        super().__init__(parent)
        self.context, self._document = context, context.document
        self.assembly: Assembly | None = None
        self.is_measured = False
        self._selected_names: Sequence[str] = ()
        self._document.changed.connect(self._follow_document)
        self._document.selection_changed.connect(self._follow_document)
        self._follow_document()

    @property
    def selected_indices(self) -> list[int]:
        names = self.assembly.names if self.assembly else ()
        return [index for index, name in enumerate(names) if name in self._selected_names]

    @property
    def moving_indices(self) -> list[int]:
        """The selected pieces, and those grouped with them."""
        return expand_groups(self.assembly, self.selected_indices) if self.assembly else []

    def select_pieces(self, names: Sequence[str]) -> None:
        self._selected_names = names
        if self._document.selection.specimen not in names:
            self._document.select_key(SelectionKey(names[-1] if names else ""))
        self.changed.emit()

    def sample_moving_vertices(self) -> FloatArray:
        """Return some vertices of the moving pieces, whose mean is their center of rotation."""
        assert self.assembly is not None
        meshes = [self.assembly.pieces[index].posed_mesh for index in self.moving_indices]
        step = 1 + sum(len(mesh.vertices) for mesh in meshes) // 5000
        vertices = np.vstack([mesh.vertices[::step] for mesh in meshes])
        return vertices[np.isfinite(vertices).all(axis=1)]

    def apply_edit(self, text: str, edit: Callable[[Assembly], Assembly]) -> bool:
        """Make a quick `edit`, and return whether it succeeded. `text` follows the word Undo."""
        if self.assembly is None:
            return False
        try:
            edited = edit(self.assembly)
        except MorphoError as error:
            self.context.messages.show_error(str(error))
            return False
        self._store_assembly(self._document.selection.item, self.assembly, edited, text)
        return True

    def start_edit(self, text: str, edit: Callable[[Assembly, Progress], Assembly]) -> None:
        """Make a slow `edit` on a worker."""
        if assembly := self.assembly:
            item_id = self._document.selection.item
            self.context.jobs.start(
                text.capitalize(),
                lambda progress: edit(assembly, progress),
                lambda edited: self._store_assembly(item_id, assembly, edited, text),
                key="assembly edit",
            )

    def _store_assembly(
        self, item_id: str, original: Assembly, edited: Assembly, text: str
    ) -> None:
        item = self._document.project.get(item_id)
        if item is None or item.value is not original:
            self.context.messages.show_error(
                f"The pieces changed meanwhile, so “{text}” was dropped."
            )
            return
        self.context.messages.hide()
        # Without sources it is never out of date, so that no new run can replace work done by hand.
        item = replace(item, value=edited, sources={}, dependencies={})
        self._document.apply_edit(self._document.project.with_item(item), text)

    def _follow_document(self) -> None:
        item, focus = self._document.item, self._document.selection.specimen
        assembly = item.value if item and isinstance(item.value, Assembly) else None
        if focus not in self._selected_names:
            self._selected_names = [focus]
        if assembly is not self.assembly:
            self.assembly, self.is_measured = assembly, False
            self.context.jobs.cancel("assembly gaps")
            if assembly:
                self.context.jobs.start(
                    "", lambda _: assembly.gaps, self._mark_measured, key="assembly gaps"
                )
        self.changed.emit()

    def _mark_measured(self, _: object) -> None:
        self.is_measured = True
        self.changed.emit()
