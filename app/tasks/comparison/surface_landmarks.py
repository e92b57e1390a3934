"""Place Gaussian-process landmarks on one scan."""

from collections.abc import Mapping, Sequence

import morpho_core as mc
from morpho_core.figures.common.colors import BLUE, VERMILION
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.model.table import SelectionKey
from morpho_core.shapespace.comparison.surface_landmarks import (
    METHOD_TITLES,
    SurfaceLandmarks,
    SurfaceLandmarkSettings,
    place_landmarks,
)

from ...scenes.gallery import build_gallery_scene
from ...scenes.scene import GalleryItem, Points, Scene, View
from ..base import AddSample, Chart, Export, Inputs, Task
from ..landmark_inputs import create_landmark_export
from .common import make_scan_input


class SurfaceLandmarksTask(Task[SurfaceLandmarkSettings, SurfaceLandmarks]):
    title = "Gaussian-process landmarks"
    help = "Find the points that say most about one scan's shape, beside evenly spread ones."
    job = "compare"
    inputs = (make_scan_input("scan", "Scan", "The specimen to place landmarks on."),)
    settings = SurfaceLandmarkSettings
    page = "comparing"
    opens_in_3d = True

    def run(
        self, inputs: Inputs, settings: SurfaceLandmarkSettings, progress: Progress
    ) -> SurfaceLandmarks:
        return place_landmarks(inputs["scan"], settings, progress)

    def create_example(self) -> Mapping[str, Sample]:
        return {"Simulated molars": mc.simulated_molars(3)}

    def list_charts(self, result: SurfaceLandmarks, focus: str) -> Sequence[Chart]:
        from morpho_core.figures.shapespace.surface_maps import plot_remaining_variance

        return [
            Chart(
                "Variance left", lambda: plot_remaining_variance(result), result.tabulate_variance
            )
        ]

    def list_views(self, result: SurfaceLandmarks, focus: str) -> Sequence[View]:
        return [View("Both methods", lambda _: _build_scene(result))]

    def list_exports(self, result: SurfaceLandmarks) -> Sequence[Export]:
        return [
            create_landmark_export(result.to_sample(index), title)
            for index, title in enumerate(METHOD_TITLES)
        ]

    def list_follow_ups(self, result: SurfaceLandmarks, focus: str) -> Sequence[AddSample]:
        return [
            AddSample("Use as a sample", "Gaussian-process landmarks", lambda: result.to_sample(0))
        ]


def _build_scene(result: SurfaceLandmarks) -> Scene:
    mesh = result.get_upright_mesh()
    keys = [SelectionKey(result.name, index) for index in range(result.settings.count)]
    items = [
        GalleryItem(mesh, title, points=[Points(mesh.vertices[indices], color, keys)])
        for title, indices, color in zip(
            METHOD_TITLES, result.vertices, (VERMILION, BLUE), strict=True
        )
    ]
    return build_gallery_scene(items, result.name)
