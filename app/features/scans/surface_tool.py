"""The base of the tools that act on a dragged region of the displayed scan."""

from dataclasses import replace

from morpho_core.model.arrays import BoolArray
from morpho_core.model.mesh import Mesh

from ...context.app_context import AppContext
from ...viewport.tools import Tool


class SurfaceTool(Tool):
    """Is deactivated when another item is selected, so that turning that one cannot edit it."""

    shift_rotates = True

    def __init__(self, context: AppContext) -> None:
        self._document, self._viewport = context.document, context.viewport
        self._messages, self._item_id = context.messages, ""
        self._document.selection_changed.connect(self._handle_selection_change)

    def _get_mesh(self) -> Mesh | None:
        current = self._document.get_current_specimen()
        return current[1].meshes[current[2]] if current else None

    def is_available(self) -> bool:
        return self._get_mesh() is not None

    def handle_activation(self) -> None:
        self._item_id = self._document.selection.ref.item

    def _handle_selection_change(self) -> None:
        if self._viewport.tool is self and self._document.selection.ref.item != self._item_id:
            self._viewport.set_tool(None)

    def _remove_faces(self, mesh: Mesh, face_mask: BoolArray) -> None:
        """Remove the faces in `face_mask` from the displayed `mesh`, as one step of undo."""
        if face_mask.all():
            self._messages.show_info("That would remove the whole scan, so nothing was removed.")
        elif face_mask.any() and (current := self._document.get_current_specimen()):
            item, sample, row = current
            remaining = sample.with_mesh(row, replace(mesh, faces=mesh.faces[~face_mask]))
            self._document.edit_sample(item, remaining, self.title.lower())
