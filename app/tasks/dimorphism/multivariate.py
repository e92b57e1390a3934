"""Estimate one ratio from fragmentary skeletons."""

from collections.abc import Mapping, Sequence

import morpho_core as mc
from morpho_core.dimorphism.multivariate import MultivariateDimorphism, multivariate_dimorphism
from morpho_core.dimorphism.settings import ESTIMATOR_TITLES, MultivariateSettings
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample

from ..base import Chart, Inputs, RunNext, Task, TaskInput
from .scoring import DEFAULT_VARIABLES_ADVICE, USED_PARTS, score_partial_skeletons


class MultivariateDimorphismTask(Task[MultivariateSettings, MultivariateDimorphism]):
    title = "Dimorphism of partial skeletons"
    help = "One ratio from many incomplete measurements, by the geometric mean method."
    job = "dimorphism"
    inputs = (
        TaskInput(
            "measurements",
            "Measurements",
            "A row for each individual and a column for each measurement. Cells may be empty.",
            "a table of measurements",
            score_partial_skeletons,
            uses=USED_PARTS,
        ),
    )
    settings = MultivariateSettings
    page = "dimorphism"

    def run(
        self, inputs: Inputs, settings: MultivariateSettings, progress: Progress
    ) -> MultivariateDimorphism:
        return multivariate_dimorphism(inputs["measurements"], settings)

    def create_example(self) -> Mapping[str, Sample]:
        return {"Simulated partial skeletons": mc.simulated_fragments()}

    def get_advice(self, inputs: Inputs, settings: MultivariateSettings) -> str:
        return "" if settings.variables else DEFAULT_VARIABLES_ADVICE

    def get_label(self, result: MultivariateDimorphism) -> str:
        return f"multivariate {ESTIMATOR_TITLES[result.settings.estimator]}"

    def list_charts(self, result: MultivariateDimorphism, focus: str) -> Sequence[Chart]:
        return [
            Chart("Ratios", lambda: mc.variable_ratios_figure(result), result.tabulate_variables)
        ]

    def list_follow_ups(self, result: MultivariateDimorphism, focus: str) -> Sequence[RunNext]:
        title, sources = "Test against living species", {"fossils": "measurements"}
        return [RunNext(title, "dimorphism_resampling", sources, dict(result.settings))]
