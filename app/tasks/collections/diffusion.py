"""Sharpen a comparison by diffusing over the whole collection."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import morpho_core as mc
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.shapespace.comparison.distance_matrix import DistanceMatrix
from morpho_core.shapespace.diffusion.horizontal import HorizontalDiffusion, HorizontalSettings

from ...scenes.comparison import build_mds_scene
from ...scenes.scene import Scene, View
from ..base import Chart, Export, Inputs, RunNext, Task
from ..comparison import common


class DiffusionTask(Task[HorizontalSettings, HorizontalDiffusion]):
    title = "Diffusion map of surfaces"
    help = "Find the clusters in a comparison, by trusting only the distances between neighbours."
    job = "compare"
    inputs = (common.SPACE_INPUT,)
    settings = HorizontalSettings
    page = "collections"

    def run(
        self, inputs: Inputs, settings: HorizontalSettings, progress: Progress
    ) -> HorizontalDiffusion:
        return mc.horizontal_diffusion(inputs["space"], progress=progress, **dict(settings))

    def create_example(self) -> Mapping[str, Sample]:
        return common.make_example_molars()

    def get_advice(self, inputs: Inputs, settings: HorizontalSettings) -> str:
        return (
            "Best with many specimens of each kind. To find one specimen's closest match, use the "
            "comparison itself."
        )

    def get_label(self, result: HorizontalDiffusion) -> str:
        return "Diffusion"

    def list_charts(self, result: HorizontalDiffusion, focus: str) -> Sequence[Chart]:
        from morpho_core.figures.shapespace.diffusion import (
            plot_semigroup_error,
            plot_three_distances,
        )
        from morpho_core.figures.shapespace.scatter import mds_figure

        diffusion, draw_embeddings = result.diffusion, partial(plot_three_distances, result)
        hbdd_charts = [
            *common.build_matrix_charts(result.matrix, focus),
            *common.build_axis_charts(result.matrix),
        ]
        return [
            Chart("Three distances", draw_embeddings, result.tabulate_embeddings),
            Chart(
                "Semigroup error",
                partial(plot_semigroup_error, diffusion),
                diffusion.tabulate_semigroup_curve,
            ),
            Chart("Diffusion map", partial(mds_figure, diffusion), diffusion.matrix.tabulate_mds),
            *(
                replace(chart, title=f"HBDD {_lowercase_title(chart.title)}")
                for chart in hbdd_charts
            ),
        ]

    def list_views(self, result: HorizontalDiffusion, focus: str) -> Sequence[View]:
        return [
            View(f"{matrix.title} in 3D", partial(_build_scene, matrix))
            for matrix in reversed(result.matrices)
        ]

    def list_exports(self, result: HorizontalDiffusion) -> Sequence[Export]:
        return [
            replace(export, title=f"{name} {_lowercase_title(export.title)}")
            for name, matrix in (("HBDD", result.matrix), ("Diffusion", result.diffusion.matrix))
            for export in common.build_matrix_exports(matrix)
        ]

    def list_follow_ups(self, result: HorizontalDiffusion, focus: str) -> Sequence[RunNext]:
        steps = [RunNext("Make a template", "template", {"space": "space"})]
        if result.diffusion.published_time not in (None, result.diffusion.time):
            settings = {"time_rule": "semigroup", "time": None}
            steps.append(RunNext("Use the published time", self.id, {"space": "space"}, settings))
        return steps


def _lowercase_title(title: str) -> str:
    return title if title[:2].isupper() else title[0].lower() + title[1:]


def _build_scene(matrix: DistanceMatrix, slider_value: float) -> Scene:
    return build_mds_scene(matrix)
