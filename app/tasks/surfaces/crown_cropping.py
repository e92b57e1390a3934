"""Crop every crown of a collection at one level."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import get_args

import numpy as np

import morpho_core as mc
from morpho_core.figures.common.colors import BLUE, BONE, GREY
from morpho_core.io.exporting import write_meshes
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.project.dependencies import SamplePart
from morpho_core.shapespace.crowns.cropping import CroppedCrowns, CropSettings, crop_sample
from morpho_core.surfaces.dental.occlusal import compute_occlusal_frame
from morpho_core.surfaces.geometry.clipping import clip_mesh

from ...scenes.scene import Layer, Scene, Slider, Surface, View
from ..base import AddSample, Chart, Export, Inputs, RunNext, Task
from ..comparison import common
from .scan_input import find_focus_row

_PLANE_MARGIN = 1.25
_PLANE_OPACITY = 0.25
_PREVIEW_RANGE = 20


class CropCrownsTask(Task[CropSettings, CroppedCrowns]):
    title = "Crop crowns"
    help = "Cut every crown at one level, so that cropping does not count as shape."
    job = "compare"
    # The result contains a copy of the whole sample.
    inputs = (replace(common.SCANS_INPUT, uses=frozenset(get_args(SamplePart))),)
    settings = CropSettings
    page = "broken-teeth"
    opens_in_3d = True
    live = True

    def run(self, inputs: Inputs, settings: CropSettings, progress: Progress) -> CroppedCrowns:
        return crop_sample(inputs["scans"], settings, progress, common.create_backend())

    def create_example(self) -> Mapping[str, Sample]:
        return {"Simulated molars": mc.simulated_molars(6)}

    def get_advice(self, inputs: Inputs, settings: CropSettings) -> str:
        return "After the first run, the planes follow these settings as you change them."

    def get_label(self, result: CroppedCrowns) -> str:
        return "Cropped crowns"

    def list_charts(self, result: CroppedCrowns, focus: str) -> Sequence[Chart]:
        from morpho_core.figures.shapespace.damage import plot_area_fractions

        names, fractions = result.collection.names, result.retained_fractions
        draw = partial(plot_area_fractions, names, fractions, "Area kept (%)")
        return [Chart("Area kept", draw, result.tabulate_planes)]

    def list_specimens(self, result: CroppedCrowns) -> Sequence[str]:
        return result.collection.names

    def list_views(self, result: CroppedCrowns, focus: str) -> Sequence[View]:
        index, offset = find_focus_row(focus, result.collection.names), result.settings.offset
        slider = Slider("Raised by (%)", offset - _PREVIEW_RANGE, offset + _PREVIEW_RANGE, offset)
        return [
            View("Plane", lambda _: _build_plane_scene(result, index, offset)),
            View("Preview another height", partial(_build_plane_scene, result, index), slider),
            common.build_alignment_gallery(result, focus),
        ]

    def list_exports(self, result: CroppedCrowns) -> Sequence[Export]:
        return [
            Export("Cropped scans", {"": "Folder"}, lambda path: write_meshes(result.sample, path))
        ]

    def list_follow_ups(self, result: CroppedCrowns, focus: str) -> Sequence[AddSample | RunNext]:
        return [
            AddSample("Use as a sample", "Cropped crowns", lambda: result.sample),
            *common.build_correction_steps(self.id, result, focus),
        ]


def _build_plane_scene(result: CroppedCrowns, index: int, offset: float) -> Scene:
    """Show one crown cut by its plane, as it would lie with the setting `offset`."""
    mesh, normal = result.collection.shapes[index].preserved_mesh, result.normals[index]
    height = result.heights[index] + (offset - result.settings.offset) / 100 * result.widths[index]
    layers: list[Layer] = []
    for sign, color in ((1, BONE), (-1, GREY)):
        part = clip_mesh(mesh, sign * (mesh.vertices @ normal - height))
        if len(part.faces):
            layers.append(Surface(part.vertices, part.faces, color))
    frame = compute_occlusal_frame(mesh, normal)
    outline = mesh.vertices @ frame[:2].T
    middle, extent = (outline.max(axis=0) + outline.min(axis=0)) / 2, np.ptp(outline, axis=0)
    corners = middle + _PLANE_MARGIN / 2 * extent * [[-1, -1], [1, -1], [1, 1], [-1, 1]]
    vertices, faces = corners @ frame[:2] + height * normal, np.array([[0, 1, 2], [0, 2, 3]])
    layers.append(Surface(vertices, faces, BLUE, _PLANE_OPACITY))
    subject, unit = f"Plane of {result.collection.names[index]}", result.collection.sample.unit
    return Scene(layers, subject, unit, {"Kept": BONE, "Cut away": GREY}, frame)
