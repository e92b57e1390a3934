"""Find the landmarks and regions that are hardest to estimate, and test mirroring."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import morpho_core as mc
from morpho_core.model.progress import Progress
from morpho_core.reconstruction.completion.settings import METHOD_TITLES
from morpho_core.reconstruction.validation.landmark_analysis import LandmarkErrors, LandmarkSettings

from ...scenes.scene import Scene, View
from ..base import Chart, Inputs
from .experiment_task import (
    SAMPLE_INPUT,
    ExperimentTask,
    build_error_scene,
    create_charts_in_both_scales,
)


class ErrorByLandmark(ExperimentTask[LandmarkSettings, LandmarkErrors]):
    title = "Error by landmark"
    help = "Find the landmarks and regions that are hardest to estimate, and test mirroring."
    inputs = (replace(SAMPLE_INPUT, uses=SAMPLE_INPUT.uses | {"meshes", "regions"}),)
    settings = LandmarkSettings

    def run(self, inputs: Inputs, settings: LandmarkSettings, progress: Progress) -> LandmarkErrors:
        return mc.error_by_landmark(inputs["sample"], progress=progress, **dict(settings))

    def list_charts(self, result: LandmarkErrors, focus: str) -> Sequence[Chart]:
        figures = {
            METHOD_TITLES[method]: partial(mc.per_landmark_figure, result, method=method)
            for method in result.successful_methods
        }
        regions = {"By region": partial(mc.region_errors_figure, result)}
        charts = create_charts_in_both_scales(figures, result.tabulate_landmarks)
        charts[1:1] = create_charts_in_both_scales(regions, result.tabulate_regions)
        return charts

    def list_views(self, result: LandmarkErrors, focus: str) -> Sequence[View]:
        return [
            View(METHOD_TITLES[method], partial(_build_method_scene, result, method))
            for method in result.successful_methods
        ]


def _build_method_scene(result: LandmarkErrors, method: str, _: float) -> Scene:
    errors = result.landmark_means[result.methods.index(method)]
    return build_error_scene(result.specimen, 0, errors, by_specimen=False)
