"""The ruler: the straight distance between two clicked points."""

from morpho_core.model.arrays import FloatArray
from morpho_core.model.view_settings import Ruler

from ...context.app_context import AppContext
from ...rendering.camera import pad_to_3d
from ...rendering.view_styling import RULER_COLOR
from ...scenes.scene import Points
from ...viewport.tools import Pick, Tool


class MeasureTool(Tool):
    title = "Measure"
    icon = "ruler"
    hint = "Click two points on the bone, or two landmarks. Shift-click removes the last ruler."
    disabled_reason = "Show one specimen in 3D, at its own size."

    def __init__(self, context: AppContext) -> None:
        self._viewport = context.viewport
        self._start: FloatArray | None = None
        self._viewport.scene_changed.connect(self.handle_deactivation)

    def is_available(self) -> bool:
        """A slider's shapes may be magnified, and a gallery's are displaced."""
        if not self._viewport.has_scene or self._viewport.has_slider:
            return False
        scene = self._viewport.get_view_state().scene
        return scene.unit is not None and scene.gallery is None

    def handle_deactivation(self) -> None:
        if self._start is not None and self._viewport.canvas:
            self._viewport.canvas.show_extra_layers([])
        self._start = None

    def handle_click(self, pick: Pick) -> None:
        canvas, rulers = self._viewport.canvas, self._viewport.view_style.rulers
        assert canvas is not None
        subject = canvas.scene_geometry.scene.subject
        if pick.has_modifier:
            self.handle_deactivation()
            last = next((ruler for ruler in reversed(rulers) if ruler.subject == subject), None)
            others = tuple(ruler for ruler in rulers if ruler is not last)
            self._viewport.set_view_style("remove ruler", rulers=others)
            return
        point = canvas.find_key_position(pick.key) if pick.key else None
        if (point := pick.point if point is None else point) is None:
            return
        if self._start is None:
            self._start = pad_to_3d(point)
            canvas.show_extra_layers([Points(self._start[None], RULER_COLOR, size=1.2)])
            return
        ruler = Ruler(subject, tuple(self._start.tolist()), tuple(pad_to_3d(point).tolist()))
        self.handle_deactivation()
        self._viewport.set_view_style("measure", rulers=(*rulers, ruler))
