"""The mouse tools of an assembly: moving by the handle or by point pairs, and cutting."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from morpho_core.assembly import editing
from morpho_core.assembly.transforms import transform_points
from morpho_core.figures.common.colors import BLUE, GREEN, PURPLE, VERMILION
from morpho_core.model.arrays import FloatArray
from morpho_core.surfaces.geometry.proxy_mesh import ProxyMesh

from ...rendering.scene_geometry import SceneGeometry
from ...scenes.assembly import build_gap_layers
from ...scenes.scene import Layer, Lines, Points, Surface
from ...viewport.canvas import Canvas
from ...viewport.tools import Pick, Tool
from .editor import AssemblyEditor
from .handle import Grip, Handle

_GRIP_PIXELS = 9
# The handle's radius, as a fraction of the scene's diagonal.
_HANDLE_RADIUS = 0.14
_MAX_DRAGGED_FACES = 60_000
_PAIR_COLORS = (VERMILION, GREEN, PURPLE)


class _AssemblyTool(Tool):
    def __init__(self, editor: AssemblyEditor) -> None:
        self._editor, self._viewport = editor, editor.context.viewport

    @property
    def _canvas(self) -> Canvas:
        assert self._viewport.canvas is not None
        return self._viewport.canvas

    def is_available(self) -> bool:
        item = self._editor.context.document.item
        return item is not None and item.task == "assemble"

    def handle_deactivation(self) -> None:
        self._show_layers([])

    def _show_layers(self, layers: Sequence[Layer]) -> None:
        if self._viewport.canvas:
            self._canvas.show_extra_layers(layers)

    def _get_view_direction(self) -> FloatArray:
        camera = self._canvas.get_view_state().camera
        assert camera is not None
        toward_viewer: FloatArray = camera.frame[2]
        return toward_viewer

    def _find_piece(self, pick: Pick) -> int | None:
        names = self._editor.assembly.names if self._editor.assembly else ()
        name = pick.key.specimen if pick.key else None
        return names.index(name) if name in names else None


@dataclass
class _Drag:
    """`geometry` is the scene before the drag, and `surfaces` stand in for the moving pieces."""

    handle: Handle
    grip: Grip
    start: FloatArray
    geometry: SceneGeometry
    surfaces: Sequence[Surface] = ()
    motion: FloatArray = field(default_factory=lambda: np.eye(4))


class MoveTool(_AssemblyTool):
    title = "Move"
    icon = "move-3d"
    hint = (
        "Click a piece, then drag it, an arrow or a ring. Blue lines are gaps, and orange ones "
        "overlap. Hold Shift to turn the view."
    )
    shift_rotates = True

    def __init__(self, editor: AssemblyEditor) -> None:
        super().__init__(editor)
        self._drag: _Drag | None = None
        self._is_awaiting_scene = False
        editor.changed.connect(self._show_handle)
        self._viewport.scene_changed.connect(self._handle_scene_change)

    def handle_activation(self) -> None:
        self._show_handle()

    def handle_deactivation(self) -> None:
        if self._drag:
            self._canvas.show_geometry(self._drag.geometry)
        self._drag, self._is_awaiting_scene = None, False
        super().handle_deactivation()

    def handle_press(self, pick: Pick) -> bool:
        if pick.has_modifier or self._is_awaiting_scene or not (handle := self._create_handle()):
            return False
        start = self._canvas.unproject_pixel(pick.pixel)
        beside = self._canvas.unproject_pixel((pick.pixel[0] + _GRIP_PIXELS, pick.pixel[1]))
        tolerance = float(np.linalg.norm(beside - start))
        grip = handle.find_grip(start, self._get_view_direction(), tolerance)
        if grip or self._find_piece(pick) in self._editor.moving_indices:
            self._drag = _Drag(handle, grip or Grip(), start, self._canvas.scene_geometry)
        return self._drag is not None

    def handle_drag(self, pick: Pick) -> None:
        if not (drag := self._drag):
            return
        if not drag.surfaces:
            drag.surfaces = self._detach_surfaces(drag.geometry)
        end = self._canvas.unproject_pixel(pick.pixel)
        drag.motion = drag.handle.compute_motion(
            drag.grip, drag.start, end, self._get_view_direction()
        )
        surfaces = [
            replace(surface, vertices=transform_points(drag.motion, surface.vertices))
            for surface in drag.surfaces
        ]
        gap_layers = self._measure_gaps(drag.motion)
        self._show_layers([*surfaces, *gap_layers, *drag.handle.build_layers(drag.motion)])

    def handle_release(self, pick: Pick) -> None:
        drag, self._drag = self._drag, None
        if drag is None:
            return
        if not drag.surfaces:
            # A click through the handle selects what is behind it.
            if pick.key:
                self._editor.context.document.select_key(pick.key)
            return
        # The stand-ins remain until the edited scene arrives.
        self._is_awaiting_scene, indices = True, self._editor.moving_indices
        if not self._editor.apply_edit(
            "move piece", lambda assembly: editing.move_pieces(assembly, indices, drag.motion)
        ):
            self._canvas.show_geometry(drag.geometry)
            self._handle_scene_change()

    def _handle_scene_change(self) -> None:
        self._drag, self._is_awaiting_scene = None, False
        self._show_handle()

    def _create_handle(self) -> Handle | None:
        assembly, indices = self._editor.assembly, self._editor.moving_indices
        if not (assembly and indices) or any(assembly.pieces[i].is_locked for i in indices):
            return None
        center = self._editor.sample_moving_vertices().mean(axis=0)
        return Handle(center, _HANDLE_RADIUS * self._canvas.scene_geometry.diagonal)

    def _show_handle(self) -> None:
        if self._viewport.tool is not self or self._drag or self._is_awaiting_scene:
            return
        handle = self._create_handle() if self._viewport.canvas else None
        self._show_layers(
            [*self._measure_gaps(np.eye(4)), *handle.build_layers(np.eye(4))] if handle else []
        )

    def _measure_gaps(self, motion: FloatArray) -> list[Layer]:
        editor = self._editor
        if not (editor.assembly and editor.is_measured):
            return []
        gaps = editor.assembly.measure_gaps(editor.moving_indices, motion)
        editor.contact_changed.emit(gaps.describe_contact(editor.assembly.unit))
        return build_gap_layers([gaps])

    def _detach_surfaces(self, geometry: SceneGeometry) -> list[Surface]:
        """Take the moving pieces out of the scene, and return light copies of them."""
        assert self._editor.assembly is not None
        names = [self._editor.assembly.names[index] for index in self._editor.moving_indices]
        surfaces, static_parts = [], []
        for part in geometry.parts:
            layer = part.layer
            if isinstance(layer, Surface) and layer.key and layer.key.specimen in names:
                surfaces.append(_simplify_surface(layer, _MAX_DRAGGED_FACES // len(names)))
            elif isinstance(layer, Surface):
                static_parts.append(part)
        self._canvas.show_geometry(replace(geometry, parts=static_parts))
        return surfaces


class PointPairTool(_AssemblyTool):
    title = "Point pairs"
    icon = "link"
    hint = (
        "Click a point on the piece to move, then where it belongs on another piece. After three "
        "pairs the piece moves. Shift-click starts again."
    )

    def __init__(self, editor: AssemblyEditor) -> None:
        super().__init__(editor)
        self._points: list[FloatArray] = []
        self._piece_index = 0
        editor.context.document.changed.connect(self._clear_points)

    def handle_deactivation(self) -> None:
        self._clear_points()

    def handle_click(self, pick: Pick) -> None:
        assembly, index = self._editor.assembly, self._find_piece(pick)
        if pick.has_modifier:
            self._clear_points()
        if pick.has_modifier or assembly is None or index is None or pick.point is None:
            return
        if not self._points:
            self._piece_index = index
        is_source, name = len(self._points) % 2 == 0, assembly.names[self._piece_index]
        self._editor.select_pieces([name])
        if (index in self._editor.moving_indices) != is_source:
            expected = name if is_source else "another piece"
            self._editor.context.messages.show_info(f"The next point belongs on {expected}.")
            return
        self._points.append(pick.point)
        sources, targets = np.array(self._points[::2]), np.array(self._points[1::2])
        if len(targets) == len(_PAIR_COLORS):
            self._clear_points()
            self._editor.apply_edit(
                "move by point pairs",
                lambda value: editing.superimpose_points(
                    value, [self._piece_index], sources, targets
                ),
            )
            return
        layers: list[Layer] = []
        for start, color in zip(range(0, len(self._points), 2), _PAIR_COLORS, strict=False):
            pair = np.array(self._points[start : start + 2])
            layers += [Points(pair, color), Lines(pair[None, [0, -1]], color, on_top=True)]
        self._show_layers(layers)

    def _clear_points(self) -> None:
        if self._points:
            self._points = []
            self._show_layers([])


class CutTool(_AssemblyTool):
    title = "Cut"
    icon = "scissors"
    shift_rotates = True
    hint = (
        "Drag a line across the selected piece to cut it in two, along your line of sight. Hold "
        "Shift to turn the view."
    )

    def __init__(self, editor: AssemblyEditor) -> None:
        super().__init__(editor)
        self._line: FloatArray | None = None

    def handle_press(self, pick: Pick) -> bool:
        if pick.has_modifier:
            return False
        self._line = np.tile(self._canvas.unproject_pixel(pick.pixel), (2, 1))
        return True

    def handle_drag(self, pick: Pick) -> None:
        if self._line is not None:
            self._line[1] = self._canvas.unproject_pixel(pick.pixel)
            self._show_layers([Lines(self._line[None].copy(), BLUE, 2.5, on_top=True)])

    def handle_release(self, pick: Pick) -> None:
        line, self._line, indices = self._line, None, self._editor.selected_indices
        self._show_layers([])
        if line is None or np.array_equal(*line):
            if pick.key:
                self._editor.context.document.select_key(pick.key)
        elif len(indices) != 1:
            self._editor.context.messages.show_info("First click the one piece to cut.")
        else:
            normal = np.cross(line[1] - line[0], self._get_view_direction())
            self._editor.start_edit(
                "cut piece", lambda value, _: editing.cut_piece(value, indices[0], line[0], normal)
            )


def _simplify_surface(surface: Surface, max_face_count: int) -> Surface:
    if len(surface.faces) <= max_face_count:
        return surface
    proxy = ProxyMesh.from_mesh(surface.vertices, surface.faces, max_face_count)
    return replace(surface, vertices=surface.vertices[proxy.vertex_indices], faces=proxy.faces)
