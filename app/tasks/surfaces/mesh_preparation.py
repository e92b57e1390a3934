"""Clean, decimate, remesh and smooth scans."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import get_args

import numpy as np

import morpho_core as mc
from morpho_core.io.exporting import write_meshes
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.model.table import append_unit
from morpho_core.project.dependencies import SamplePart
from morpho_core.surfaces.dental.occlusal import (
    compute_occlusal_frame,
    has_cervical_boundary,
    occlusal_axis,
)
from morpho_core.surfaces.geometry.mesh_geometry import compute_vertex_normals, find_edges
from morpho_core.surfaces.processing.preparation import (
    Preparation,
    PreparationSettings,
    prepare_sample,
)

from ...scenes.scene import ColorScale, Layer, Lines, Scene, Surface, View
from ..base import AddSample, Export, Inputs, Task
from .scan_input import SCANS, find_focus_row

# Above this face count, the wireframe would hide the surface.
_MAX_WIREFRAME_FACES = 40_000
_EDGE_COLOR = "#4d473c"


class PrepareMeshes(Task[PreparationSettings, Preparation]):
    title = "Clean and resample scans"
    help = "Repaired copies of the scans, decimated, remeshed or smoothed if you wish."
    job = "compare"
    # The result contains a copy of the whole sample.
    inputs = (replace(SCANS, uses=frozenset(get_args(SamplePart))),)
    settings = PreparationSettings
    page = "meshes"

    def run(self, inputs: Inputs, settings: PreparationSettings, progress: Progress) -> Preparation:
        return prepare_sample(inputs["scans"], settings, progress)

    def create_example(self) -> Mapping[str, Sample]:
        return {"Simulated molars": mc.simulated_molars()}

    def get_advice(self, inputs: Inputs, settings: PreparationSettings) -> str:
        return "Comparisons and topography clean the scans themselves. Use this to keep copies."

    def get_label(self, result: Preparation) -> str:
        return "Prepared scans"

    def list_specimens(self, result: Preparation) -> Sequence[str]:
        return result.sample.names

    def list_views(self, result: Preparation, focus: str) -> Sequence[View]:
        row = find_focus_row(focus, result.sample.names)
        record, unit = result.scans[row], result.sample.unit
        mesh, original = result.meshes[row], record.original
        max_deviation = float(record.deviations.max()) or 1.0
        color_scale = ColorScale(record.deviations, append_unit("Change", unit), (0, max_deviation))
        change_surface = Surface(original.vertices, original.faces, color_scale)

        def build_scene(layers: list[Layer]) -> Scene:
            axes = None
            if has_cervical_boundary(mesh):
                axes = compute_occlusal_frame(mesh, occlusal_axis(mesh))
            return Scene(layers, subject=result.sample.names[row], unit=unit, axes=axes)

        return [
            View("Prepared", lambda _: build_scene(_build_wireframe_layers(mesh))),
            View("As scanned", lambda _: build_scene(_build_wireframe_layers(original))),
            View("Change", lambda _: build_scene([change_surface])),
        ]

    def list_exports(self, result: Preparation) -> Sequence[Export]:
        return [
            Export(
                f"Scans as {suffix[1:].upper()}",
                {"": "Folder"},
                partial(write_meshes, result.sample, suffix=suffix),
            )
            for suffix in mc.MESH_FORMATS
        ]

    def list_follow_ups(self, result: Preparation, focus: str) -> Sequence[AddSample]:
        return [AddSample("Use as a sample", "Prepared scans", lambda: result.sample)]


def _build_wireframe_layers(mesh: Mesh) -> list[Layer]:
    layers: list[Layer] = [Surface.from_mesh(mesh)]
    if len(mesh.faces) <= _MAX_WIREFRAME_FACES:
        # An offset along the normals prevents z-fighting with the surface.
        offset = 1e-3 * np.nanstd(mesh.vertices, axis=0).sum()
        vertices = mesh.vertices + offset * compute_vertex_normals(mesh)
        layers.append(Lines(vertices[find_edges(mesh)], _EDGE_COLOR, width=1))
    return layers
