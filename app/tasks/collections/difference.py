"""Map where the mean shapes of two groups differ."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

import morpho_core as mc
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.shapespace.template.difference import DifferenceSettings, GroupDifference
from morpho_core.shapespace.template.surface import TemplateSurface
from morpho_core.statistics.hypothesis_tests import SIGNIFICANCE_LEVEL

from ...scenes.scene import ColorScale, Scene, Slider, View
from ..base import Chart, Export, Inputs, Task
from ..comparison.common import make_example_molars
from .common import TEMPLATE_INPUT, build_mesh_export, build_template_scene


def _score_template(template: TemplateSurface, chosen: Inputs) -> float:
    """Prefer a template with two groups. Any other is accepted, so that the run explains why."""
    return 2 if len(template.sample.group_members) > 1 else 1


class GroupDifferenceTask(Task[DifferenceSettings, GroupDifference]):
    title = "Where two groups differ"
    help = "Colour the surface by the difference between two groups' mean shapes, and test it."
    job = "compare"
    inputs = (replace(TEMPLATE_INPUT, score_candidate=_score_template),)
    settings = DifferenceSettings
    page = "collections"
    opens_in_3d = True

    def run(
        self, inputs: Inputs, settings: DifferenceSettings, progress: Progress
    ) -> GroupDifference:
        return mc.group_difference(inputs["template"], progress=progress, **dict(settings))

    def create_example(self) -> Mapping[str, Sample]:
        return make_example_molars()

    def get_label(self, result: GroupDifference) -> str:
        return f"{result.first.name} and {result.second.name}"

    def list_charts(self, result: GroupDifference, focus: str) -> Sequence[Chart]:
        from morpho_core.figures.shapespace import template as figures

        draw_test = partial(figures.plot_permutation_test, result)
        return [
            Chart("Map", partial(figures.plot_group_difference, result), result.tabulate_vertices),
            Chart("Permutation test", draw_test, result.tabulate_permutations),
        ]

    def list_views(self, result: GroupDifference, focus: str) -> Sequence[View]:
        from morpho_core.figures.common.style import truncate_name

        slider = Slider(f"Toward {truncate_name(result.second.name, 16)}")
        return [
            View("Difference", partial(_build_scene, result, 1.0), slider),
            View("Where significant", partial(_build_scene, result, SIGNIFICANCE_LEVEL), slider),
        ]

    def list_exports(self, result: GroupDifference) -> Sequence[Export]:
        return [
            build_mesh_export("Mean shapes", lambda: Sample(meshes=(result.first, result.second)))
        ]


def _build_scene(result: GroupDifference, max_p_value: float, fraction: float) -> Scene:
    from morpho_core.figures.shapespace import template as figures

    first, limit = result.first, figures.get_difference_limit(result)
    values = np.where(result.p_values <= max_p_value, 100 * result.outward, 0)
    scale = ColorScale(values, "Outward (% of size)", (-limit, limit), figures.DIFFERENCE_COLORS)
    vertices = first.vertices + fraction * (result.second.vertices - first.vertices)
    return build_template_scene(Mesh(vertices, first.faces), scale)
