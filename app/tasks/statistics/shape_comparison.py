"""Pictures of the difference between two groups or specimens, or along a covariate."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import morpho_core as mc
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.morphometrics.common.selection import has_corresponding_meshes
from morpho_core.morphometrics.shape_change.comparison import (
    ShapeComparison,
    ShapeComparisonSettings,
    compare_shapes,
)

from ..base import Chart, Inputs
from .common import LANDMARK_SAMPLE_INPUT, SAMPLE_INPUT
from .pictures import SCAN_INPUT, ShapeChangeTask


def _score_shapes(sample: Sample, chosen: Inputs) -> float:
    has_shapes = sample.landmark_count >= 3 or has_corresponding_meshes(sample)
    return SAMPLE_INPUT.score_candidate(sample, chosen) if has_shapes else 0


SHAPE_SAMPLE_INPUT = replace(
    LANDMARK_SAMPLE_INPUT,
    help="Landmarks or corresponding meshes. Estimated landmarks are drawn many times.",
    requirement="three or more specimens with landmarks or corresponding meshes",
    score_candidate=_score_shapes,
)


class ShapeComparisonTask(ShapeChangeTask[ShapeComparisonSettings, ShapeComparison]):
    title = "Pictures of shape change"
    help = "See how two groups or specimens differ, or how shape follows size or a covariate."
    inputs = (SHAPE_SAMPLE_INPUT, SCAN_INPUT)
    settings = ShapeComparisonSettings
    page = "shape-change"
    opens_in_3d = True
    live = True

    def analyze(
        self, inputs: Inputs, settings: ShapeComparisonSettings, progress: Progress
    ) -> ShapeComparison:
        return compare_shapes(inputs["sample"], progress=progress, **dict(settings))

    def create_example(self) -> Mapping[str, Sample]:
        return {"Simulated crania": mc.simulated_crania()}

    def get_label(self, result: ShapeComparison) -> str:
        return "shape change"

    def list_result_charts(self, result: ShapeComparison, focus: str) -> Sequence[Chart]:
        return ()
