"""Align a collection of surfaces, and give it pseudolandmarks."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

import morpho_core as mc
from morpho_core.model.arrays import FloatArray
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.model.table import SelectionKey
from morpho_core.shapespace.comparison.alignment import Alignment, align_sample
from morpho_core.shapespace.comparison.settings import AlignmentSettings
from morpho_core.shapespace.damage.marks import MARKS_COLUMN

from ...scenes.comparison import compute_position_colors
from ...scenes.gallery import build_gallery_scene
from ...scenes.scene import GalleryItem, Points, Scene, View
from ..base import AddSample, Chart, Export, Inputs, RunNext, Task
from . import common

_DISPLAYED_SPECIMEN_COUNT = 3


class AlignTask(Task[AlignmentSettings, Alignment]):
    title = "Align surfaces"
    help = "Bring scans into one frame, sort left from right, and give them matching points."
    job = "compare"
    inputs = (common.SCANS_INPUT,)
    settings = AlignmentSettings
    page = "comparing"
    opens_in_3d = True

    def run(self, inputs: Inputs, settings: AlignmentSettings, progress: Progress) -> Alignment:
        return align_sample(inputs["scans"], settings, progress, common.create_backend())

    def create_example(self) -> Mapping[str, Sample]:
        return common.make_example_molars()

    def list_used_columns(self, settings: AlignmentSettings) -> Sequence[str]:
        return [MARKS_COLUMN]

    def get_advice(self, inputs: Inputs, settings: AlignmentSettings) -> str:
        return "To correct a specimen afterwards, click it in the gallery and choose Next step."

    def get_label(self, result: Alignment) -> str:
        return "Alignment"

    def list_charts(self, result: Alignment, focus: str) -> Sequence[Chart]:
        return [common.build_orientation_chart(result)]

    def list_specimens(self, result: Alignment) -> Sequence[str]:
        return result.collection.names

    def list_views(self, result: Alignment, focus: str) -> Sequence[View]:
        return [
            common.build_alignment_gallery(result, focus),
            View("Pseudolandmarks", lambda _: _build_pseudolandmark_scene(result, focus)),
        ]

    def list_exports(self, result: Alignment) -> Sequence[Export]:
        def write_points(path: Path) -> None:
            mc.write_landmarks(result.pseudolandmarks, path)

        def write_scans(output_directory: Path) -> None:
            mc.write_meshes(result.pseudolandmarks, output_directory)

        return [
            Export("Pseudolandmarks", mc.LANDMARK_FORMATS, write_points),
            Export("Aligned scans", {"": "Folder of meshes"}, write_scans),
        ]

    def list_follow_ups(self, result: Alignment, focus: str) -> Sequence[AddSample | RunNext]:
        return [
            *common.build_correction_steps(self.id, result, focus),
            AddSample(
                "Use as a landmark sample", "Pseudolandmarks", lambda: result.pseudolandmarks
            ),
            RunNext(
                "Compare surfaces",
                "compare",
                {"scans": "scans"},
                common.get_orientation_settings(result),
            ),
        ]


def _build_pseudolandmark_scene(result: Alignment, focus: str) -> Scene:
    """Show `focus` and the next few specimens, with corresponding points in equal colours."""
    names, shapes = result.collection.names, result.collection.shapes
    start = names.index(focus) if focus in names else 0
    indices = np.roll(np.arange(len(names)), -start)[:_DISPLAYED_SPECIMEN_COUNT].tolist()

    def get_positions(index: int) -> FloatArray:
        points = shapes[index].samples.points[result.point_indices[index]]
        positions: FloatArray = points @ result.orientation.rotations[index]
        return positions

    colors, items = compute_position_colors(get_positions(start)) ** 2, []
    for index in indices:
        rows = np.flatnonzero(shapes[index].samples.preserved_mask[result.point_indices[index]])
        keys = [SelectionKey(names[index], landmark) for landmark in rows.tolist()]
        markers = Points(get_positions(index)[rows], colors[rows], keys, size=1.3)
        items.append(GalleryItem(result.get_aligned_mesh(index), names[index], points=[markers]))
    return build_gallery_scene(items, "Pseudolandmarks")
