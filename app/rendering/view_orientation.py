"""Finding the sample whose anatomical orientation a scene follows, and turning the scene to it."""

from dataclasses import replace

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.orientation import Anatomy
from morpho_core.project.contents import Item, Project
from morpho_core.project.orientations import find_sample_orientation
from morpho_core.registration.rigid.anatomy_pose import get_anatomy
from morpho_core.shapespace.comparison.oriented_result import OrientedResult

from ..scenes.scene import Scene

# A gallery of bones this much taller than wide or long is seen from the front.
_MIN_HEIGHT_RATIO = 2


def orient_scene(scene: Scene, project: Project, item: Item) -> Scene:
    """Return `scene` with the axes of the sample that `item` is, or comes from."""
    source = find_sample_orientation(project, item)
    # A result may know the axes better, from the landmarks that it placed.
    if source and source.is_lone_scan and scene.anatomy and scene.axes is not None:
        return scene
    if source and (located := locate_anatomy(scene, project, item)):
        anatomy, rotation = located
        if (axes := source.find_axes(anatomy)) is not None:
            posterior, superior = axes[1:] @ rotation
            axes = np.array([np.cross(posterior, superior), posterior, superior])
            scene = replace(scene, axes=axes, orientation=source.identifier)
    return replace(scene, view=_choose_gallery_view(scene)) if scene.gallery else scene


def locate_anatomy(scene: Scene, project: Project, item: Item) -> tuple[Anatomy, FloatArray] | None:
    """Return a specimen that fixes the frame of `scene`, and its rotation into that frame."""
    if scene.to_common_frame is None:
        return (scene.anatomy, np.eye(3)) if scene.anatomy else None
    for source in (item, *reversed(project.list_ancestors(item.sources))):
        # A classification holds the comparison of its reference.
        result = getattr(source.value, "space", source.value)
        if isinstance(result, OrientedResult):
            index = int(result.collection.damaged_mask.argmin())
            rotation = result.orientation.rotations[index] @ scene.to_common_frame.T
            return get_anatomy(result.collection.sample, index), rotation
    return None


def _choose_gallery_view(scene: Scene) -> str:
    assert scene.gallery is not None
    vertices = scene.gallery.items[0].mesh.vertices
    width, length, height = np.ptp(scene.get_axes() @ vertices.T, axis=1)
    return "front" if height > _MIN_HEIGHT_RATIO * max(width, length) else scene.view
