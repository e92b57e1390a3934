"""Map one scan onto another, through the landmarks that match consistently."""

from collections.abc import Mapping, Sequence

import numpy as np

import morpho_core as mc
from morpho_core.model.arrays import FloatArray
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.shapespace.comparison.pair_registration import (
    Registration,
    RegistrationSettings,
    register_specimens,
)

from ...scenes.comparison import build_morph_view, compute_position_colors
from ...scenes.gallery import build_gallery_scene
from ...scenes.scene import GalleryItem, Points, Scene, View
from ..base import Inputs, Task
from .common import make_scan_input


class RegisterTask(Task[RegistrationSettings, Registration]):
    title = "Map two surfaces"
    help = "Match landmarks between any two scans, and morph one into the other."
    job = "compare"
    inputs = (
        make_scan_input("source", "From", "The scan whose points are mapped."),
        make_scan_input(
            "target",
            "Onto",
            "The scan onto which they are mapped.",
            "a second scan. Drop a mesh file on the window",
        ),
    )
    settings = RegistrationSettings
    page = "comparing"

    def run(
        self, inputs: Inputs, settings: RegistrationSettings, progress: Progress
    ) -> Registration:
        return register_specimens(inputs["source"], inputs["target"], settings, progress)

    def create_example(self) -> Mapping[str, Sample]:
        return {"Simulated molars": mc.simulated_molars(3)}

    def get_label(self, result: Registration) -> str:
        return f"onto {result.names[1]}"

    def list_views(self, result: Registration, focus: str) -> Sequence[View]:
        return [
            View("Matched landmarks", lambda _: _build_match_scene(result)),
            View("Colour transfer", lambda _: _build_color_scene(result)),
            build_morph_view(
                "Morph",
                lambda: (result.get_aligned_mesh(0), _map_vertices(result)),
                result.names[1],
            ),
        ]


def _map_vertices(result: Registration) -> FloatArray:
    images = result.map_points(result.shapes[0].unit_mesh.vertices).positions
    aligned: FloatArray = images @ result.rotations[1]
    return aligned


def _build_match_scene(result: Registration) -> Scene:
    from matplotlib import colormaps

    colors, items = colormaps["tab20"](np.arange(len(result.matches)) % 20)[:, :3], []
    for index, name in enumerate(result.names):
        markers = Points(result.matched_points[index] @ result.rotations[index], colors, size=1.4)
        items.append(GalleryItem(result.get_aligned_mesh(index), name, points=[markers]))
    return build_gallery_scene(items, " ".join(result.names))


def _build_color_scene(result: Registration) -> Scene:
    source, target = result.get_aligned_mesh(0), result.get_aligned_mesh(1)
    items = [
        GalleryItem(source, source.name, compute_position_colors(_map_vertices(result))),
        GalleryItem(target, target.name, compute_position_colors(target.vertices)),
    ]
    return build_gallery_scene(items, " ".join(result.names))
