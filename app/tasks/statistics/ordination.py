"""Procrustes superimposition, and principal components."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import morpho_core as mc
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.morphometrics.components import ComponentAnalysis, ComponentSettings
from morpho_core.morphometrics.superimposition import Superimposition, SuperimpositionSettings

from ..base import Chart, Export, Inputs, Task
from ..landmark_inputs import create_landmark_export
from .common import LANDMARK_SAMPLE_INPUT
from .pictures import ShapeChangeTask


class SuperimpositionTask(Task[SuperimpositionSettings, Superimposition]):
    title = "Procrustes superimposition"
    help = "Superimpose the specimens, find outliers, and export coordinates and sizes."
    job = "statistics"
    inputs = (replace(LANDMARK_SAMPLE_INPUT, help="Specimens with landmarks."),)
    settings = SuperimpositionSettings
    page = "statistics"

    def run(
        self, inputs: Inputs, settings: SuperimpositionSettings, progress: Progress
    ) -> Superimposition:
        return mc.superimpose_sample(inputs["sample"])

    def create_example(self) -> Mapping[str, Sample]:
        return {"Simulated crania": mc.simulated_crania()}

    def list_charts(self, result: Superimposition, focus: str) -> Sequence[Chart]:
        return [
            Chart(
                "Superimposition",
                partial(mc.plot_superimposition, result),
                result.tabulate_consensus,
            ),
            Chart(
                "Outliers", partial(mc.plot_procrustes_distances, result), result.tabulate_specimens
            ),
        ]

    def list_exports(self, result: Superimposition) -> Sequence[Export]:
        return [
            create_landmark_export(result.sample, "Procrustes coordinates"),
            create_landmark_export(result.consensus_sample, "Consensus"),
        ]


class ComponentTask(ShapeChangeTask[ComponentSettings, ComponentAnalysis]):
    title = "Component scores and loadings"
    help = "Tabulate a PCA of measurements or shape, with any reconstructed fossils projected."
    settings = ComponentSettings
    page = "statistics"

    def analyze(
        self, inputs: Inputs, settings: ComponentSettings, progress: Progress
    ) -> ComponentAnalysis:
        return mc.analyze_components(inputs["sample"], progress=progress, **dict(settings))

    def list_result_charts(self, result: ComponentAnalysis, focus: str) -> Sequence[Chart]:
        draw = partial(mc.plot_component_scores, result)
        return [Chart("Scores", draw, lambda: result.list_tables()[0])] if result.scatters else []
