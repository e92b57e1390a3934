"""Cutting a large part off a scan, with a loop or a line drawn in the view."""

import numpy as np

from morpho_core.figures.common.colors import VERMILION
from morpho_core.model.arrays import BoolArray, FloatArray

from ...context.app_context import AppContext
from ...scenes.scene import Lines
from ...viewport.tools import Pick
from .surface_tool import SurfaceTool

_MIN_LENGTH_PIXELS = 20
# A path is a line if its ends are at least this fraction of its length apart.
_MIN_STRAIGHTNESS = 0.9


class CutAwayTool(SurfaceTool):
    title = "Cut away"
    icon = "lasso"
    disabled_reason = "Select a specimen that has a scan, to cut a part away."
    hint = (
        "Draw a loop round a part, or a line across the scan to remove its smaller side. The cut "
        "goes right through. Hold Shift to turn the scan."
    )

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self._pixels: list[tuple[float, float]] = []
        self._points: list[FloatArray] = []

    def handle_press(self, pick: Pick) -> bool:
        if pick.has_modifier or not (canvas := self._viewport.canvas):
            return False
        self._pixels, self._points = [pick.pixel], [canvas.unproject_pixel(pick.pixel)]
        return True

    def handle_drag(self, pick: Pick) -> None:
        if self._pixels and (canvas := self._viewport.canvas):
            self._pixels.append(pick.pixel)
            self._points.append(canvas.unproject_pixel(pick.pixel))
            segments = np.stack([self._points, np.roll(self._points, 1, axis=0)], axis=1)
            canvas.show_extra_layers([Lines(segments, VERMILION, 2.5, on_top=True)])

    def handle_release(self, pick: Pick) -> None:
        from morpho_core.surfaces.geometry import mesh_geometry

        path, mesh, canvas = np.array(self._pixels), self._get_mesh(), self._viewport.canvas
        self.handle_deactivation()
        if not (len(path) and mesh and canvas):
            return
        centers = mesh_geometry.compute_face_centers(mesh)
        areas = np.nan_to_num(mesh_geometry.compute_face_areas(mesh))
        face_mask = _select_region(path, canvas.project_points(centers), areas)
        if plane := canvas.scene_geometry.scene.clipping_plane:
            face_mask &= centers @ plane.normal <= plane.offset
        self._remove_faces(mesh, face_mask)

    def handle_deactivation(self) -> None:
        self._pixels, self._points = [], []
        if self._viewport.canvas:
            self._viewport.canvas.show_extra_layers([])


def _select_region(path: FloatArray, pixels: FloatArray, areas: FloatArray) -> BoolArray:
    """Return the mask of `pixels` in the loop `path`, or on a line's side of smaller area."""
    from matplotlib.path import Path

    length, chord = np.linalg.norm(np.diff(path, axis=0), axis=1).sum(), path[-1] - path[0]
    if length < _MIN_LENGTH_PIXELS:
        return np.zeros(len(pixels), bool)
    if np.linalg.norm(chord) < _MIN_STRAIGHTNESS * length:
        return Path(path).contains_points(pixels)
    side_mask: BoolArray = (pixels - path[0]) @ (chord[1], -chord[0]) > 0
    return side_mask if 2 * areas[side_mask].sum() < areas.sum() else ~side_mask
