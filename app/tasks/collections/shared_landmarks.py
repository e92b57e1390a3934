"""Place the same landmarks on every specimen of a collection."""

from collections.abc import Mapping, Sequence

import numpy as np

import morpho_core as mc
from morpho_core.figures.common.colors import BLUE, BONE
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.model.table import SelectionKey
from morpho_core.shapespace.template.shared_landmarks import SharedLandmarks, SharedLandmarkSettings

from ...scenes.gallery import build_gallery_scene
from ...scenes.scene import GalleryItem, Labels, Points, Scene, View
from ..base import AddSample, Chart, Export, Inputs, Task
from ..comparison.common import get_displayed_index, make_example_molars
from .common import TEMPLATE_INPUT, build_template_scene

_DISPLAYED_NEIGHBOUR_COUNT = 3
_METHOD_LABELS = {
    "gp": "Gaussian-process landmarks",
    "covariance": "Covariance landmarks",
    "pursuit": "Matching-pursuit landmarks",
}


class SharedLandmarksTask(Task[SharedLandmarkSettings, SharedLandmarks]):
    title = "Landmarks for the collection"
    help = "Place the same landmarks on every scan, for PCA and reconstruction."
    job = "compare"
    inputs = (TEMPLATE_INPUT,)
    settings = SharedLandmarkSettings
    page = "collections"
    opens_in_3d = True

    def run(
        self, inputs: Inputs, settings: SharedLandmarkSettings, progress: Progress
    ) -> SharedLandmarks:
        return mc.collection_landmarks(inputs["template"], progress=progress, **dict(settings))

    def create_example(self) -> Mapping[str, Sample]:
        return make_example_molars()

    def get_label(self, result: SharedLandmarks) -> str:
        return _METHOD_LABELS[result.settings.method]

    def list_charts(self, result: SharedLandmarks, focus: str) -> Sequence[Chart]:
        from morpho_core.figures.shapespace.template import plot_shared_landmarks

        return [
            Chart("Landmarks", lambda: plot_shared_landmarks(result), result.tabulate_landmarks)
        ]

    def list_specimens(self, result: SharedLandmarks) -> Sequence[str]:
        return result.template.sample.names

    def list_views(self, result: SharedLandmarks, focus: str) -> Sequence[View]:
        sample = result.template.sample
        index = get_displayed_index(sample.names, sample.groups, focus)
        return [
            View("With its nearest", lambda _: _build_neighbour_scene(result, index)),
            View("Template", lambda _: _build_landmark_scene(result)),
        ]

    def list_exports(self, result: SharedLandmarks) -> Sequence[Export]:
        formats = mc.LANDMARK_FORMATS
        return [
            Export("Coordinates", formats, lambda path: mc.write_landmarks(result.sample, path))
        ]

    def list_follow_ups(self, result: SharedLandmarks, focus: str) -> Sequence[AddSample]:
        return [AddSample("Use as a sample", self.get_label(result), lambda: result.sample)]


def _build_neighbour_scene(result: SharedLandmarks, index: int) -> Scene:
    from morpho_core.figures.common.style import truncate_name

    space, items = result.template.space, []
    for other in (index, *space.matrix.find_nearest(index, _DISPLAYED_NEIGHBOUR_COUNT).tolist()):
        mesh = space.get_aligned_mesh(other)
        landmarks = np.flatnonzero(result.template.preserved_mask[other, result.vertices])
        positions = result.template.positions[other, result.vertices[landmarks]]
        keys = [SelectionKey(mesh.name, landmark) for landmark in landmarks.tolist()]
        markers = Points(positions @ space.orientation.rotations[other], BLUE, keys, size=0.5)
        items.append(GalleryItem(mesh, truncate_name(mesh.name, 14), points=[markers]))
    return build_gallery_scene(items, "A specimen and its nearest")


def _build_landmark_scene(result: SharedLandmarks) -> Scene:
    mesh, indices = result.template.mesh, range(len(result.vertices))
    points = mesh.vertices[result.vertices]
    markers = Points(points, BLUE, [SelectionKey(landmark=index) for index in indices])
    labels = Labels(points, [str(index + 1) for index in indices], optional=True)
    return build_template_scene(mesh, BONE, markers, labels)
