"""Inputs, charts, views and buttons that the tasks on collections of scans share."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import morpho_core as mc
from morpho_core.execution.pair_cache import PairCache
from morpho_core.execution.pairwise import PairBackend
from morpho_core.io.common.atomic import write_atomically
from morpho_core.model.sample import Sample
from morpho_core.shapespace.comparison.collection import SurfaceCollection
from morpho_core.shapespace.comparison.distance_matrix import DistanceMatrix
from morpho_core.shapespace.comparison.oriented_result import OrientedResult
from morpho_core.shapespace.comparison.settings import DamageSettings

from ...scenes.comparison import build_gallery_view
from ...scenes.scene import View
from ...services.directories import get_app_directory
from ...services.scheduler import SCHEDULER
from ..base import Chart, Export, Inputs, RunNext, TaskInput


def count_scans(sample: Sample) -> int:
    return sum(mesh is not None for mesh in sample.meshes)


def _score_scans(sample: Sample, chosen: Inputs) -> float:
    scan_count = count_scans(sample)
    return scan_count if scan_count > 1 else 0


SCANS_INPUT = TaskInput(
    "scans",
    "Scans",
    "The same tooth or bone from each specimen, in any pose and size, left and right mixed.",
    requirement="two or more scans. Drop a folder of meshes on the window",
    score_candidate=_score_scans,
    uses=frozenset({"meshes", "groups"}),
)
SPACE_INPUT = TaskInput(
    "space",
    "Comparison",
    "A result of Compare surfaces.",
    requirement="a comparison. Run Compare surfaces first",
    source_task="compare",
)


def make_scan_input(
    role: str, title: str, help: str, requirement: str = "a scan. Drop a mesh file on the window"
) -> TaskInput:
    """Return an input of one scan. Its default is never a scan that an earlier input has."""

    def score_specimen(specimen: Sample, chosen: Inputs) -> float:
        if not specimen.has_meshes:
            return 0
        chosen_scans = (other.meshes[0] for other in chosen.values() if other is not None)
        return 0.5 if any(scan is specimen.meshes[0] for scan in chosen_scans) else 1

    return TaskInput(
        role,
        title,
        help,
        requirement=requirement,
        score_candidate=score_specimen,
        one_specimen=True,
        min_default_score=1,
        uses=frozenset({"meshes"}),
    )


def make_example_molars() -> Mapping[str, Sample]:
    return {"Simulated molars": mc.simulated_molars()}


def create_backend() -> PairBackend:
    return PairBackend(
        SCHEDULER.create_executor(), PairCache(get_app_directory("cache") / "pairs.sqlite")
    )


def get_displayed_index(names: tuple[str, ...], groups: tuple[str, ...], focus: str) -> int:
    """Return the index of `focus`, or else of the last ungrouped specimen among grouped ones."""
    if focus in names:
        return names.index(focus)
    if not any(groups):
        return 0
    return max((index for index, group in enumerate(groups) if not group), default=0)


def move_to_front(names: tuple[str, ...], index: int) -> tuple[str, ...]:
    """Put `names[index]` first, since the specimen chooser opens on its first entry."""
    return names[index], *names[:index], *names[index + 1 :]


def build_matrix_charts(matrix: DistanceMatrix, focus: str) -> list[Chart]:
    from morpho_core.figures.shapespace import distances
    from morpho_core.figures.shapespace.scatter import mds_figure

    index = get_displayed_index(matrix.names, matrix.groups, focus)
    draw_mds = partial(mds_figure, matrix, axes=(1, 2))
    charts = [
        Chart("Shape space (MDS)", draw_mds, matrix.tabulate_mds),
        Chart("Spanning tree", partial(draw_mds, tree=True), matrix.tabulate_spanning_tree),
        Chart("Heat map", lambda: distances.heat_map_figure(matrix), matrix.tabulate_distances),
        Chart(
            "Dendrogram", lambda: distances.dendrogram_figure(matrix), matrix.tabulate_dendrogram
        ),
        Chart(
            "Nearest specimens",
            lambda: distances.nearest_figure(matrix, matrix.names[index]),
            lambda: matrix.tabulate_neighbours(index, distances.PLOTTED_NEIGHBOUR_COUNT),
        ),
    ]
    if matrix.classification:
        draw_confusion = partial(distances.confusion_figure, matrix)
        charts.append(Chart("Classification", draw_confusion, matrix.tabulate_confusion))
    return charts


def build_axis_charts(matrix: DistanceMatrix) -> list[Chart]:
    """Return further plots, if the default MDS has more than two dimensions."""
    from morpho_core.figures.shapespace.scatter import mds_figure

    if matrix.embedding.dimensions == 2:
        return []
    draw_mds = partial(mds_figure, matrix)
    draw_planar = partial(draw_mds, dimensions=2)
    return [
        Chart("MDS, all axes", draw_mds, matrix.tabulate_mds),
        Chart("MDS fitted in 2D", draw_planar, partial(matrix.tabulate_mds, 2)),
    ]


def build_matrix_exports(matrix: DistanceMatrix) -> list[Export]:
    def write_tree(path: Path) -> None:
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(f"{matrix.newick()}\n", encoding="utf-8")

    return [
        Export(
            "Distance matrix",
            mc.TABLE_FORMATS,
            lambda path: mc.write_table(matrix.tabulate_distances(), path),
        ),
        Export(
            "MDS in 3D", mc.TABLE_FORMATS, lambda path: mc.write_table(matrix.tabulate_mds(3), path)
        ),
        Export("Dendrogram", {".nwk": "Newick tree"}, write_tree),
    ]


def build_orientation_chart(result: OrientedResult) -> Chart:
    from morpho_core.figures.shapespace.surface_maps import plot_orientation_margins

    return Chart(
        "Orientation", lambda: plot_orientation_margins(result), result.tabulate_orientation
    )


def build_alignment_gallery(result: OrientedResult, focus: str) -> View:
    from morpho_core.figures.shapespace.surface_maps import (
        ORIENTATION_COLORS,
        get_orientation_labels,
    )

    labels = get_orientation_labels(result)
    legend = {label: color for label, color in ORIENTATION_COLORS.items() if label in labels}
    return build_gallery_view(
        result, focus, lambda index: ORIENTATION_COLORS[labels[index]], legend
    )


def build_intact_steps(
    task_id: str,
    roles: Sequence[str],
    collection: SurfaceCollection,
    intact: tuple[str, ...],
    focus: str,
) -> list[RunNext]:
    """Return a button that reruns the task without seeking damage in `focus`, if it has any."""
    if focus not in collection.damage:
        return []
    inputs = {role: role for role in roles}
    return [RunNext(f"Treat {focus} as intact", task_id, inputs, {"intact": (*intact, focus)})]


def get_orientation_settings(result: OrientedResult) -> dict[str, object]:
    """Return the settings that make another task orient the collection in the same way."""
    return {name: value for name, value in result.settings if name in DamageSettings.model_fields}


def build_correction_steps(task_id: str, result: OrientedResult, focus: str) -> list[RunNext]:
    """Return buttons that rerun the task with another orientation for the specimen `focus`."""
    if focus not in result.collection.names:
        return []
    settings = result.settings

    def update_names(names: tuple[str, ...], include_focus: bool) -> tuple[str, ...]:
        other_names = tuple(name for name in names if name != focus)
        return (*other_names, focus) if include_focus else other_names

    def build_step(title: str, is_switched: bool, rank: int) -> RunNext:
        changes = {
            "switched": update_names(settings.switched, is_switched),
            "turned": update_names(settings.turned, rank == 1),
            "turned_again": update_names(settings.turned_again, rank == 2),
        }
        return RunNext(title, task_id, {"scans": "scans"}, changes)

    is_switched = focus in settings.switched
    rank = 2 if focus in settings.turned_again else int(focus in settings.turned)
    steps = [build_step(f"Try another orientation of {focus}", is_switched, (rank + 1) % 3)]
    if settings.mirror:
        steps.append(build_step(f"Swap left and right for {focus}", not is_switched, 0))
    if isinstance(settings, DamageSettings):
        steps += build_intact_steps(task_id, ["scans"], result.collection, settings.intact, focus)
    return steps
