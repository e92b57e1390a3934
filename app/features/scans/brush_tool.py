"""Brushing plaster, crushed bone and broken faces out of a scan."""

from dataclasses import dataclass, field

import numpy as np

from morpho_core.figures.common.colors import VERMILION
from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.mesh import Mesh

from ...context.app_context import AppContext
from ...scenes.scene import Surface
from ...viewport.tools import Pick
from .surface_tool import SurfaceTool

_RADIUS_PIXELS = 14
# Stroke points farther apart than this are on different parts, and are not joined.
_MAX_STEP_RADII = 6


@dataclass
class Stroke:
    """`path` has points along the stroke, at most `radius` apart where it is unbroken."""

    mesh: Mesh
    face_centers: FloatArray
    radius: float
    toward_viewer: FloatArray
    face_mask: BoolArray
    last_point: FloatArray | None = None
    path: list[FloatArray] = field(default_factory=list)


class BrushTool(SurfaceTool):
    title = "Brush out"
    icon = "paintbrush"
    disabled_reason = "Select a specimen that has a scan, to brush out plaster or matrix."
    hint = (
        "Paint over plaster, crushed bone or a broken face. Zoom in for a finer brush, and hold "
        "Shift to turn the scan."
    )
    color = VERMILION

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self._stroke: Stroke | None = None

    def handle_press(self, pick: Pick) -> bool:
        from morpho_core.surfaces.geometry.mesh_geometry import compute_face_centers

        mesh, canvas = self._get_mesh(), self._viewport.canvas
        camera = canvas.get_view_state().camera if canvas else None
        if not (mesh and canvas and camera) or pick.face is None or pick.has_modifier:
            return False
        radius = _RADIUS_PIXELS * 2 * camera.half_height / canvas.plotter.height()
        empty_mask = np.zeros(len(mesh.faces), bool)
        self._stroke = Stroke(mesh, compute_face_centers(mesh), radius, camera.frame[2], empty_mask)
        self.handle_drag(pick)
        return True

    def handle_drag(self, pick: Pick) -> None:
        from morpho_core.surfaces.geometry.mesh_geometry import extract_submesh, is_near_segment

        stroke, canvas = self._stroke, self._viewport.canvas
        if stroke is None or canvas is None:
            return
        start, stroke.last_point = stroke.last_point, pick.point
        if pick.point is None:
            return
        if start is None or np.linalg.norm(pick.point - start) > _MAX_STEP_RADII * stroke.radius:
            start = pick.point
        stroke.face_mask |= is_near_segment(stroke.face_centers, start, pick.point, stroke.radius)
        step_count = int(np.linalg.norm(pick.point - start) / stroke.radius) + 1
        stroke.path += list(np.linspace(start, pick.point, step_count + 1)[1:])
        painted = extract_submesh(stroke.mesh, stroke.face_mask)[0]
        offset = 0.1 * stroke.radius * stroke.toward_viewer
        canvas.show_extra_layers([Surface(painted.vertices + offset, painted.faces, self.color)])

    def handle_release(self, pick: Pick) -> None:
        stroke = self._stroke
        self.handle_deactivation()
        if stroke and self._get_mesh() is stroke.mesh and stroke.face_mask.any():
            self._apply_stroke(stroke)

    def _apply_stroke(self, stroke: Stroke) -> None:
        self._remove_faces(stroke.mesh, stroke.face_mask)

    def handle_deactivation(self) -> None:
        self._stroke = None
        if self._viewport.canvas:
            self._viewport.canvas.show_extra_layers([])
