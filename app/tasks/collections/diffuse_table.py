"""A diffusion map of distances that were measured elsewhere."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from scipy.spatial.distance import cdist

import morpho_core as mc
from morpho_core.model.progress import Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample
from morpho_core.shapespace.diffusion.distance_table import is_distance_table, parse_distance_table
from morpho_core.shapespace.diffusion.embedding import (
    DiffusionMap,
    DiffusionSettings,
    compute_diffusion_map,
)

from ...scenes.comparison import build_mds_scene
from ...scenes.scene import View
from ..base import Chart, Export, Inputs, Task, TaskInput
from ..comparison import common


class DiffuseTableTask(Task[DiffusionSettings, DiffusionMap]):
    title = "Diffusion map of a distance table"
    help = "Find the clusters in any table of distances between specimens."
    job = "compare"
    inputs = (
        TaskInput(
            "table",
            "Distances",
            "A table with a row and a column for each specimen.",
            requirement="a table of distances, with the specimens' names along the top and down "
            "the side",
            score_candidate=lambda sample, chosen: is_distance_table(sample),
            uses=frozenset({"columns", "groups"}),
        ),
    )
    settings = DiffusionSettings
    page = "collections"

    def run(self, inputs: Inputs, settings: DiffusionSettings, progress: Progress) -> DiffusionMap:
        result = compute_diffusion_map(parse_distance_table(inputs["table"]), settings, progress)
        return replace(result, inputs=get_fingerprints(table=inputs["table"]))

    def create_example(self) -> Mapping[str, Sample]:
        crania = mc.simulated_crania()
        shapes = mc.gpa(crania).aligned.reshape(len(crania), -1)
        rows = zip(crania.names, cdist(shapes, shapes), strict=True)
        columns = {name: tuple(f"{value:.5f}" for value in row) for name, row in rows}
        table = Sample(
            names=crania.names, columns={"Group": crania.groups, **columns}, group_by="Group"
        )
        return {"Distances between simulated crania": table}

    def get_label(self, result: DiffusionMap) -> str:
        return "Diffusion map"

    def list_charts(self, result: DiffusionMap, focus: str) -> Sequence[Chart]:
        from morpho_core.figures.shapespace.diffusion import plot_semigroup_error

        first, *others = common.build_matrix_charts(result.matrix, focus)
        curve = Chart(
            "Semigroup error",
            partial(plot_semigroup_error, result),
            result.tabulate_semigroup_curve,
        )
        return [first, curve, *others, *common.build_axis_charts(result.matrix)]

    def list_views(self, result: DiffusionMap, focus: str) -> Sequence[View]:
        return [View("Diffusion distance in 3D", lambda _: build_mds_scene(result.matrix))]

    def list_exports(self, result: DiffusionMap) -> Sequence[Export]:
        return common.build_matrix_exports(result.matrix)
