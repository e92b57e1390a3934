"""Inputs, exports and scenes that the tasks on a collection's template share."""

from collections.abc import Callable

import morpho_core as mc
from morpho_core.figures.common.colors import BONE
from morpho_core.model.mesh import Mesh
from morpho_core.model.sample import Sample

from ...scenes.comparison import build_common_frame_scene
from ...scenes.scene import Color, Layer, Scene, Surface
from ..base import Export, TaskInput

TEMPLATE_INPUT = TaskInput(
    "template",
    "Template",
    "A result of Template and mean shapes.",
    requirement="a template. Run Compare surfaces, and then Template and mean shapes",
    source_task="template",
)


def build_mesh_export(title: str, get_meshes: Callable[[], Sample]) -> Export:
    return Export(
        title, {"": "Folder of PLY meshes"}, lambda path: mc.write_meshes(get_meshes(), path)
    )


def build_template_scene(mesh: Mesh, color: Color = BONE, *layers: Layer) -> Scene:
    return build_common_frame_scene(
        [Surface(mesh.vertices, mesh.faces, color), *layers], "Template"
    )
