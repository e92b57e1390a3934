"""The tool that places and drags landmarks on a scan."""

import numpy as np

from morpho_core.figures.common.colors import YELLOW
from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.sample import Sample
from morpho_core.model.table import SelectionKey

from ...context.app_context import AppContext
from ...scenes.scene import Points
from ...viewport.tools import Pick, Tool


class PlacementTool(Tool):
    """Places the selected landmark at the clicked point."""

    title = "Digitise"
    hint = "Click the bone to place the landmark. Drag a landmark to move it, elsewhere to turn."

    def __init__(self, context: AppContext) -> None:
        self.context, self._document = context, context.document
        self._requested_landmark: int | None = None
        self._pressed_landmark: int | None = None
        self._drag_position: FloatArray | None = None
        # The item id, specimen name and landmark names at the last update.
        self._subject: tuple[str, str, tuple[str, ...]] | None = None
        self._position_mask: BoolArray = np.zeros(0, bool)
        self._document.selection_changed.connect(self._update_selection)
        self._document.changed.connect(self._update_selection)

    def is_available(self) -> bool:
        current = self._document.get_current_specimen()
        return current is not None and current[1].has_meshes and current[1].dimensions == 3

    def handle_activation(self) -> None:
        self._subject = None
        self._update_selection()

    def select_next_landmark(self, after: int = -1) -> None:
        """Select the next landmark that has no position, or none when there are no more."""
        if current := self._document.get_current_specimen():
            _, sample, row = current
            unplaced = (
                index
                for index in np.flatnonzero(~self._get_position_mask()).tolist()
                if index > after
            )
            self._document.select_key(SelectionKey(sample.names[row], next(unplaced, None)))

    def has_position(self, landmark: int) -> bool:
        """Return whether `landmark` has a position, including a masked one."""
        return bool(self._get_position_mask()[landmark])

    def _get_position_mask(self) -> BoolArray:
        from ...scenes.specimen import get_display_positions

        current = self._document.get_current_specimen()
        assert current is not None
        return ~np.isnan(get_display_positions(*current[1:])[:, 0])

    def set_position(self, landmark: int, point: FloatArray | None, undo_text: str) -> None:
        from morpho_core.landmarks.editing import set_landmark_position

        if current := self._document.get_current_specimen():
            item, sample, row = current
            self._document.edit_sample(
                item, set_landmark_position(sample, row, landmark, point), undo_text
            )

    def handle_press(self, pick: Pick) -> bool:
        # Record the selection now: a click on a landmark changes it before `handle_click`.
        self._requested_landmark, self._drag_position = self._document.selection.landmark, None
        self._pressed_landmark = pick.key.landmark if pick.key and not pick.has_modifier else None
        current = self._get_displayed_specimen()
        if current is None or self._pressed_landmark is None:
            return False
        return not current[0].missing[current[1], self._pressed_landmark]

    def handle_click(self, pick: Pick) -> None:
        requested = self._requested_landmark
        if pick.point is None or self._pressed_landmark is not None:
            return
        if self._get_displayed_specimen() is None:
            return
        if requested is not None and not self.has_position(requested):
            self.set_position(requested, pick.point, "place landmark")
            self.select_next_landmark(requested)

    def handle_drag(self, pick: Pick) -> None:
        if pick.point is not None and (canvas := self.context.viewport.canvas):
            self._drag_position = pick.point
            canvas.show_extra_layers([Points(pick.point[None], YELLOW)])

    def handle_release(self, pick: Pick) -> None:
        if canvas := self.context.viewport.canvas:
            canvas.show_extra_layers([])
        if self._pressed_landmark is None or not (current := self._get_displayed_specimen()):
            return
        if self._drag_position is None:
            self._document.select_key(
                SelectionKey(current[0].names[current[1]], self._pressed_landmark)
            )
        else:
            self.set_position(self._pressed_landmark, self._drag_position, "move landmark")

    def _get_displayed_specimen(self) -> tuple[Sample, int] | None:
        """Return the sample and row, or `None` while the view still shows the previous scan."""
        current, canvas = self._document.get_current_specimen(), self.context.viewport.canvas
        if current is None or canvas is None or (mesh := current[1].meshes[current[2]]) is None:
            return None
        layers = canvas.scene_geometry.scene.layers
        is_displayed = any(getattr(layer, "vertices", None) is mesh.vertices for layer in layers)
        return current[1:] if is_displayed else None

    def _update_selection(self) -> None:
        """Keep the selection on the landmark that the user expects the next click to place."""
        current = self._document.get_current_specimen()
        if current is None or self.context.viewport.tool is not self:
            return
        item, sample, row = current
        previous_subject, self._subject = (
            self._subject,
            (item.id, sample.names[row], sample.scheme.names),
        )
        previous_mask, self._position_mask = self._position_mask, self._get_position_mask()
        if previous_subject == self._subject:
            # Select a landmark whose placement was undone.
            if len(removed_indices := np.flatnonzero(previous_mask & ~self._position_mask)) == 1:
                self._document.select_key(SelectionKey(sample.names[row], int(removed_indices[0])))
        elif self._document.selection.landmark is None or (
            previous_subject is not None and previous_subject[:2] != self._subject[:2]
        ):
            self.select_next_landmark()
