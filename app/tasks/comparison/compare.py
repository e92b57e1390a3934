"""Compare a collection of surfaces without landmarks."""

from collections.abc import Mapping, Sequence

from morpho_core.figures.common.appearance import get_group_name
from morpho_core.figures.common.colors import BONE
from morpho_core.model.arrays import FloatArray
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.project.dependencies import SamplePart
from morpho_core.shapespace.comparison.distance_matrix import DistanceMatrix
from morpho_core.shapespace.comparison.pipeline import compare_sample
from morpho_core.shapespace.comparison.settings import DISTANCE_TITLES, ComparisonSettings
from morpho_core.shapespace.comparison.space import ShapeSpace
from morpho_core.shapespace.damage.marks import MARKS_COLUMN

from ...scenes.comparison import build_mds_scene, build_morph_view, compute_position_colors
from ...scenes.damage import build_damage_scene
from ...scenes.gallery import build_gallery_scene
from ...scenes.scene import GalleryItem, Scene, View
from ..base import Chart, Export, Inputs, RunNext, Task, TaskInput
from . import common

_DISPLAYED_NEIGHBOUR_COUNT = 3
_DISTANCE_ADVICE = {
    "elastic": "The best at finding a specimen's closest match. It weighs cusps and crests as well "
    "as overall form.",
    "cp": "How far points move along the elastic map, which stresses overall form. It approximates "
    "the continuous Procrustes distance, but is not the published algorithm.",
    "cp-conformal": "The published continuous Procrustes method: conformal flattening and Möbius "
    "search. Slower, and less accurate than the elastic distance. For open surfaces only.",
    "cwn": "Ignores bending, so it sees less of a tooth's shape. For open surfaces only.",
    "auto3dgm": "Matches evenly spread points one to one. Quick, but blind to fine detail.",
    "landmarks": "Uses your own landmarks on the scans, to compare with the other distances.",
}


class CompareTask(Task[ComparisonSettings, ShapeSpace]):
    title = "Compare surfaces"
    help = "Align scans, measure how their shapes differ, and map their shape space."
    job = "compare"
    inputs = (common.SCANS_INPUT,)
    settings = ComparisonSettings
    page = "comparing"

    def run(self, inputs: Inputs, settings: ComparisonSettings, progress: Progress) -> ShapeSpace:
        return compare_sample(inputs["scans"], settings, progress, common.create_backend())

    def create_example(self) -> Mapping[str, Sample]:
        return common.make_example_molars()

    def get_used_parts(
        self, task_input: TaskInput, settings: ComparisonSettings
    ) -> frozenset[SamplePart]:
        if settings.distance == "landmarks":
            return task_input.uses | {"landmarks"}
        return task_input.uses

    def list_used_columns(self, settings: ComparisonSettings) -> Sequence[str]:
        return [MARKS_COLUMN]

    def get_advice(self, inputs: Inputs, settings: ComparisonSettings) -> str:
        advice, scans = _DISTANCE_ADVICE[settings.distance], inputs.get("scans")
        if scans and common.count_scans(scans) > settings.all_pairs_up_to:
            advice += " With so many, only near neighbours are compared."
        return advice

    def get_label(self, result: ShapeSpace) -> str:
        return f"{DISTANCE_TITLES[result.settings.distance]} distance"

    def list_charts(self, result: ShapeSpace, focus: str) -> Sequence[Chart]:
        return [
            *common.build_matrix_charts(result.matrix, focus),
            common.build_orientation_chart(result),
            *common.build_axis_charts(result.matrix),
        ]

    def list_specimens(self, result: ShapeSpace) -> Sequence[str]:
        sample = result.collection.sample
        return common.move_to_front(
            sample.names, common.get_displayed_index(sample.names, sample.groups, "")
        )

    def list_views(self, result: ShapeSpace, focus: str) -> Sequence[View]:
        sample = result.collection.sample
        index = common.get_displayed_index(sample.names, sample.groups, focus)
        nearest = int(result.matrix.find_nearest(index, 1)[0])
        views = [
            View(
                "With its nearest",
                lambda _: _build_neighbour_scene(result, index, use_colors=False),
            ),
            common.build_alignment_gallery(result, focus),
            View(
                "Colour transfer", lambda _: _build_neighbour_scene(result, index, use_colors=True)
            ),
            build_morph_view(
                "Morph to its nearest",
                lambda: (result.get_aligned_mesh(index), _map_vertices(result, index, nearest)),
                sample.names[nearest],
            ),
            View("Shape space in 3D", lambda _: build_mds_scene(result.matrix)),
        ]
        if result.collection.damage:
            rotation = result.orientation.rotations[index]
            views.append(
                View("Damage", lambda _: build_damage_scene(result.collection, index, rotation))
            )
        return views

    def list_exports(self, result: ShapeSpace) -> Sequence[Export]:
        return common.build_matrix_exports(result.matrix)

    def list_follow_ups(self, result: ShapeSpace, focus: str) -> Sequence[RunNext]:
        settings = common.get_orientation_settings(result)
        return [
            *common.build_correction_steps(self.id, result, focus),
            RunNext("Diffusion maps", "diffusion", {"space": "result"}),
            RunNext("Make a template", "template", {"space": "result"}),
            RunNext("Correct the damage", "find_damage", {"scans": "scans"}, settings),
            RunNext("Check the maps", "map_quality", {"space": "result"}),
            RunNext("Make pseudolandmarks", "align", {"scans": "scans"}, settings),
        ]


def _map_vertices(space: ShapeSpace, source: int, target: int) -> FloatArray:
    """Return the images of the source's vertices, in the common frame."""
    shape = space.collection.shapes[source]
    vertices = shape.normalize_points(shape.preserved_mesh.vertices)
    images = space.maps.map_points(vertices, source, target, space.settings.route).positions
    aligned: FloatArray = images @ space.orientation.rotations[target]
    return aligned


def _format_group_note(matrix: DistanceMatrix, index: int) -> str:
    """Return a specimen's group or, if it has none, its assignment."""
    from morpho_core.figures.common.style import truncate_name

    if assigned_group := matrix.assignments.get(matrix.names[index]):
        return f"{truncate_name(get_group_name(assigned_group), 21)}?"
    if index in matrix.unassigned_indices:
        return "In no group"
    return truncate_name(get_group_name(matrix.groups[index]), 22)


def _build_neighbour_scene(space: ShapeSpace, index: int, use_colors: bool) -> Scene:
    from morpho_core.figures.common.style import truncate_name

    matrix, items = space.matrix, []
    for other in (index, *matrix.find_nearest(index, _DISPLAYED_NEIGHBOUR_COUNT).tolist()):
        label = truncate_name(matrix.names[other], 14)
        if other != index:
            label += f" at {matrix.values[index, other]:.3f}"
        color = compute_position_colors(_map_vertices(space, other, index)) if use_colors else BONE
        note = _format_group_note(matrix, other)
        items.append(GalleryItem(space.get_aligned_mesh(other), label, color, note=note))
    return build_gallery_scene(items, "A specimen and its nearest")
