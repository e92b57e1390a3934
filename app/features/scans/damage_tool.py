"""The brushes that correct the damage that an analysis found on a scan."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from morpho_core.figures.common.colors import GREEN, VERMILION
from morpho_core.model.mesh import Mesh
from morpho_core.model.sample import Sample
from morpho_core.project.contents import Item

from ...context.app_context import AppContext
from ...viewport.tools import Pick
from .brush_tool import BrushTool, Stroke

if TYPE_CHECKING:
    from morpho_core.shapespace.comparison.collection import SurfaceCollection

# For each task that shows damage: the role of its scans, and its result's collection of them.
_DAMAGE_TASKS = {"find_damage": ("scans", "collection"), "classify": ("unknowns", "unknowns")}
_MIN_MARK_SPACING_RADII = 0.5


class DamageMarkTool(BrushTool):
    """Adds marks to the sample's column. The task is live, so its result follows."""

    disabled_reason = ""

    def __init__(self, context: AppContext, is_damaged: bool) -> None:
        super().__init__(context)
        self._is_damaged = is_damaged
        self._painted: tuple[object, Mesh] | None = None
        self.title = "Mark damaged" if is_damaged else "Mark intact"
        self.icon = "highlighter" if is_damaged else "eraser"
        self.color = VERMILION if is_damaged else GREEN
        subject = "damage that was missed" if is_damaged else "what was wrongly taken for damage"
        self.hint = f"In the Damage view, paint over {subject}. Hold Shift to turn the scan."

    def _get_target(self) -> tuple[Item, SurfaceCollection, int] | None:
        """Return the sample's item, the result's collection and the displayed scan's index."""
        item = self._document.item
        if item is None or item.task not in _DAMAGE_TASKS:
            return None
        role, attribute = _DAMAGE_TASKS[item.task]
        source = (
            self._document.project.get(item.sources[role].item) if role in item.sources else None
        )
        if source is None or not isinstance(source.value, Sample):
            return None
        collection: SurfaceCollection = getattr(item.value, attribute)
        index = collection.get_damage_focus(self._document.selection.specimen)
        return (
            (source, collection, index) if collection.names[index] in source.value.names else None
        )

    def _get_mesh(self) -> Mesh | None:
        """Return all that the Damage view shows: the scan and its patch."""
        if not (target := self._get_target()):
            return None
        _, collection, index = target
        shape, damage = collection.shapes[index], collection.damage.get(collection.names[index])
        if damage is None:
            return shape.mesh
        if self._painted is None or self._painted[0] is not damage:
            patch_faces = shape.mesh.faces[~shape.preserved_face_mask] + len(damage.scan.vertices)
            vertices = np.vstack([damage.scan.vertices, shape.mesh.vertices])
            faces = np.vstack([damage.scan.faces, patch_faces])
            self._painted = damage, replace(shape.mesh, vertices=vertices, faces=faces)
        return self._painted[1]

    def handle_press(self, pick: Pick) -> bool:
        # Only the surfaces of galleries have keys, and they are not in the scan's coordinates.
        return pick.key is None and super().handle_press(pick)

    def _apply_stroke(self, stroke: Stroke) -> None:
        from morpho_core.shapespace.damage.marks import DamageMark, append_marks

        if not (target := self._get_target()):
            return
        source, collection, index = target
        assert isinstance(source.value, Sample)
        centers = stroke.path[:1]
        for point in stroke.path[1:]:
            if np.linalg.norm(point - centers[-1]) > _MIN_MARK_SPACING_RADII * stroke.radius:
                centers.append(point)
        marks = [DamageMark(self._is_damaged, center, stroke.radius) for center in centers]
        sample = append_marks(source.value, source.value.index(collection.names[index]), marks)
        self._document.edit_sample(source, sample, self.title.lower())
