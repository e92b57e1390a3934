"""The controls of the clipping plane."""

from dataclasses import replace
from typing import Any

import numpy as np
from PySide6.QtWidgets import QFormLayout

from morpho_core.model.view_settings import ClippingPlane, Vector

from ...context.app_context import AppContext
from ...rendering.view_state import is_flat
from ...scenes.scene import Scene, Surface
from ...widgets.controls import create_combo_box, create_icon_button, create_row
from .section import Section, StyleSlider

# In the axes (left, back, top). At first the side that faces the viewer is hidden.
_NORMALS = {"Sagittal": (1.0, 0.0, 0.0), "Coronal": (0.0, 1.0, 0.0), "Horizontal": (0.0, 0.0, 1.0)}
_NO_PLANE, _VIEW_PLANE = "None", "Facing the view"
_STEP_COUNT = 200


class ClippingSection(Section):
    def __init__(self, context: AppContext) -> None:
        super().__init__("Clipping", context)
        self.plane_box = create_combo_box("Clipping plane", 8)
        self.plane_box.addItems([_NO_PLANE, *_NORMALS, _VIEW_PLANE])
        self.flip_button = create_icon_button("arrow-left-right", "Hide the other side", self._flip)
        self.position_slider = StyleSlider(
            "Clipping depth", (0, _STEP_COUNT), self._viewport, self._move
        )
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 2, 0, 0)
        plane_row = create_row(self.plane_box, self.flip_button)
        plane_row.setStretch(0, 1)
        self._form.addRow("Plane", plane_row)
        self._form.addRow("Depth", self.position_slider)
        self.plane_box.textActivated.connect(self._choose_plane)

    def show_scene(self, scene: Scene) -> None:
        has_surface = any(isinstance(layer, Surface) for layer in scene.layers)
        self.setVisible(has_surface and not is_flat(scene) and not scene.gallery)
        plane, title = self._viewport.view_style.clipping_plane, _NO_PLANE
        if plane:
            titles: dict[Vector, str] = {normal: title for title, normal in _NORMALS.items()}
            title = titles.get(tuple(map(abs, plane.normal)), _VIEW_PLANE)
            self.position_slider.show_value(plane.fraction * _STEP_COUNT)
        self.plane_box.setCurrentText(title)
        self.flip_button.setEnabled(plane is not None)
        self._form.setRowVisible(self.position_slider, plane is not None)

    def _choose_plane(self, title: str) -> None:
        view_state, plane = self._viewport.get_view_state(), None
        normal = view_state.scene.get_axes() @ view_state.get_camera(1).frame[2]
        if title in _NORMALS:
            normal = np.array(_NORMALS[title]) * (1 if normal @ _NORMALS[title] > -1e-6 else -1)
        if title != _NO_PLANE:
            plane = ClippingPlane(tuple(normal.tolist()))
        self._viewport.set_view_style("change clipping plane", clipping_plane=plane)

    def _move(self, value: int) -> dict[str, Any]:
        plane, fraction = self._viewport.view_style.clipping_plane, value / _STEP_COUNT
        return {"clipping_plane": plane and replace(plane, fraction=fraction)}

    def _flip(self) -> None:
        if plane := self._viewport.view_style.clipping_plane:
            flipped = ClippingPlane(tuple(-value for value in plane.normal), 1 - plane.fraction)
            self._viewport.set_view_style("flip clipping plane", clipping_plane=flipped)
