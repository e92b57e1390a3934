"""Managing the actors and camera of an on-screen or off-screen PyVista plotter."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyvista as pv
from vtkmodules.vtkCommonDataModel import vtkPlane
from vtkmodules.vtkRenderingCore import vtkActor, vtkPolyDataMapper

from morpho_core.model.view_settings import DisplayOptions

from ..scenes.scene import Lines, Plane, Surface
from .camera import VIEW_ANGLE_DEGREES, Camera
from .scene_geometry import LayerGeometry
from .view_state import has_scan_colors

_SEE_THROUGH_OPACITY = 0.35


class SceneRenderer:
    def __init__(self, plotter: Any, line_scale: float = 1.0) -> None:
        self._renderer, self._line_scale = plotter.renderer, line_scale
        # Each actor and its data, by the id of the data.
        self._actors: dict[int, tuple[Any, Any]] = {}
        self._renderer.GetActiveCamera().ParallelProjectionOn()

    def show_parts(
        self,
        parts: Sequence[LayerGeometry],
        appearance: DisplayOptions,
        clipping_plane: Plane | None = None,
    ) -> None:
        # A restyled part has the same data, so its actor keeps the buffers that it has uploaded.
        for data_id in set(self._actors) - {id(part.data) for part in parts}:
            self._renderer.RemoveActor(self._actors.pop(data_id)[0])
        for part in parts:
            if id(part.data) not in self._actors:
                self._actors[id(part.data)] = self._create_actor(part), part.data
                self._renderer.AddActor(self._actors[id(part.data)][0])
            actor, opacity = self._actors[id(part.data)][0], part.opacity
            mapper = actor.GetMapper()
            if isinstance(part.layer, Surface):
                opacity = min(opacity, _SEE_THROUGH_OPACITY) if appearance.see_through else opacity
                _set_clipping_plane(mapper, clipping_plane)
            uses_scan_colors = appearance.show_scan_colors and has_scan_colors(part.layer)
            mapper.SetScalarVisibility(part.color is None or uses_scan_colors)
            actor.SetVisibility(opacity > 0)
            for material in filter(None, (actor.GetProperty(), actor.GetBackfaceProperty())):
                material.SetColor(pv.Color(part.color or "white").float_rgb)
                material.SetOpacity(opacity)
        self._renderer.ResetCameraClippingRange()

    def _create_actor(self, part: LayerGeometry) -> Any:
        mapper = vtkPolyDataMapper()
        mapper.SetInputData(part.data)
        mapper.SetColorModeToDirectScalars()
        actor = vtkActor()
        actor.SetMapper(mapper)
        material = actor.GetProperty()
        material.SetAmbient(0.2)
        material.SetDiffuse(0.85)
        if isinstance(part.layer, Lines):
            material.SetLineWidth(part.layer.width * self._line_scale)
            material.LightingOff()
            if part.layer.on_top:
                actor.GetShaderProperty().AddFragmentShaderReplacement(
                    "//VTK::Depth::Impl", True, "gl_FragDepth = 0.0;", False
                )
        elif isinstance(part.layer, Surface) and part.is_outward_facing:
            # Darken back faces, so that the interior seen through a break does not look like outer
            # surface.
            back_material = actor.MakeProperty()
            back_material.DeepCopy(material)
            back_material.SetDiffuse(0.45)
            actor.SetBackfaceProperty(back_material)
        return actor

    @property
    def camera(self) -> Camera:
        camera = self._renderer.GetActiveCamera()
        matrix = pv.array_from_vtkmatrix(camera.GetViewTransformMatrix())
        is_perspective, half_height = not camera.GetParallelProjection(), camera.GetParallelScale()
        if is_perspective:
            half_height = camera.GetDistance() * np.tan(np.radians(camera.GetViewAngle() / 2))
        return Camera(np.array(camera.GetFocalPoint()), matrix[:3, :3], half_height, is_perspective)

    def set_camera(self, view: Camera, diagonal: float) -> None:
        camera = self._renderer.GetActiveCamera()
        camera.SetParallelProjection(not view.is_perspective)
        camera.SetViewAngle(VIEW_ANGLE_DEGREES)
        camera.SetFocalPoint(view.center)
        distance = view.eye_distance if view.is_perspective else 3 * diagonal
        camera.SetPosition(view.center + distance * view.frame[2])
        camera.SetViewUp(view.frame[1])
        camera.SetParallelScale(view.half_height)
        self._renderer.ResetCameraClippingRange()
        self._renderer.camera_set = True


def _set_clipping_plane(mapper: Any, plane: Plane | None) -> None:
    if mapper.GetNumberOfClippingPlanes():
        mapper.RemoveAllClippingPlanes()
    if plane:
        vtk_plane = vtkPlane()
        vtk_plane.SetOrigin(plane.offset * plane.normal)
        vtk_plane.SetNormal(-plane.normal)
        mapper.AddClippingPlane(vtk_plane)
