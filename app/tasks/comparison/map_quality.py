"""Check the maps of a comparison."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import morpho_core as mc
from morpho_core.model.progress import Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample
from morpho_core.shapespace.comparison.quality import (
    MapReport,
    QualitySettings,
    check_maps,
    has_landmarks_for,
)

from ...scenes.scene import View
from ..base import Chart, Inputs, Task, TaskInput
from . import common


def _score_landmarks(sample: Sample, chosen: Inputs) -> float:
    space = chosen.get("space")
    return 1 if space is not None and has_landmarks_for(sample, space) else 0


class MapQualityTask(Task[QualitySettings, MapReport]):
    title = "Check the maps"
    help = "Measure how much a comparison's maps stretch and fold, and how well they match."
    job = "compare"
    inputs = (
        common.SPACE_INPUT,
        # A comparison stays current when landmarks change, so its own copy of them may be old.
        TaskInput(
            "landmarks",
            "Landmarks",
            "The same scans, with digitised landmarks to test the maps against.",
            requirement="the compared scans, with landmarks",
            score_candidate=_score_landmarks,
            optional=True,
            uses=frozenset({"landmarks"}),
        ),
    )
    settings = QualitySettings
    page = "comparing"

    def run(self, inputs: Inputs, settings: QualitySettings, progress: Progress) -> MapReport:
        space, landmarks = inputs["space"], inputs.get("landmarks")
        if landmarks is not None:
            return check_maps(space, progress, landmarks=landmarks)
        report = check_maps(space, progress, landmarks=Sample(names=space.names))
        return replace(report, inputs=get_fingerprints(space=space))

    def create_example(self) -> Mapping[str, Sample]:
        return {"Simulated molars": mc.simulated_molars(6)}

    def get_advice(self, inputs: Inputs, settings: QualitySettings) -> str:
        return "If the scans have landmarks, the maps are tested against those too."

    def get_label(self, result: MapReport) -> str:
        return "Map quality"

    def list_charts(self, result: MapReport, focus: str) -> Sequence[Chart]:
        from morpho_core.figures.shapespace.surface_maps import plot_map_quality

        return [Chart("Map quality", lambda: plot_map_quality(result), result.tabulate_maps)]

    def list_views(self, result: MapReport, focus: str) -> Sequence[View]:
        return [common.build_alignment_gallery(result.space, focus)]
