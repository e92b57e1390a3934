"""Building a view's geometry on a worker, reusing what has not changed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from morpho_core.model.view_settings import Viewpoint
from morpho_core.project.contents import Item, Project

from ..rendering.view_builder import build_scene, list_scene_inputs, present_scene
from ..scenes.scene import Scene, View

if TYPE_CHECKING:
    from ..rendering.scene_geometry import SceneGeometry


@dataclass(frozen=True)
class BuiltView:
    """The `scene` of `view` at a slider `value`, and its `geometry` as presented for an item."""

    view: View
    value: float
    inputs: list[object]
    scene: Scene
    item_id: str
    geometry: SceneGeometry

    @property
    def camera_key(self) -> str:
        return self.geometry.scene.camera_key

    def has_same_frame(self, other: BuiltView) -> bool:
        """Return whether `other` shows the same subject of the same item, in one orientation."""
        first, second = (
            (built.item_id, built.geometry.scene.subject, built.geometry.scene.orientation)
            for built in (self, other)
        )
        return first == second


def build_view(
    view: View,
    value: float,
    project: Project,
    item: Item,
    viewpoints: Mapping[str, Viewpoint],
    previous: BuiltView | None,
) -> BuiltView:
    """Take the steps of `build_view_state`. A change of style reuses the scene of `previous`."""
    from ..rendering.scene_geometry import build_geometry

    inputs = list_scene_inputs(project)
    if previous and (previous.view, previous.value, previous.inputs) == (view, value, inputs):
        scene = previous.scene
    else:
        scene = build_scene(view, value, project, item)
    presented = present_scene(scene, project, item, viewpoints.get)
    geometry = build_geometry(presented, previous.geometry if previous else None)
    return BuiltView(view, value, inputs, scene, item.id, geometry)
