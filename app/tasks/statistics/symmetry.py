"""Asymmetry, and measurement error."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import morpho_core as mc
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample, Status
from morpho_core.morphometrics.symmetry.agreement import match_specimens
from morpho_core.morphometrics.symmetry.asymmetry import Asymmetry, SymmetrySettings
from morpho_core.morphometrics.symmetry.measurement_error import (
    MeasurementError,
    MeasurementErrorSettings,
)

from ..base import AddSample, Chart, Inputs, TaskInput
from .common import LANDMARK_SAMPLE_INPUT, SAMPLE_INPUT, StatisticsTask
from .effects import create_anova_chart, list_scatter_charts
from .pictures import SCAN_INPUT, ShapeChangeTask


def _score_replicated_sample(sample: Sample, chosen: Inputs) -> float:
    has_replicates = len(set(sample.individuals)) < len(sample)
    return SAMPLE_INPUT.score_candidate(sample, chosen) if has_replicates else 0


def _score_compared_sample(sample: Sample, chosen: Inputs) -> float:
    """Only automatically placed landmarks are compared by default."""
    replicates = chosen.get("sample")
    if not replicates or not sample.landmark_count or set(sample.names) <= set(replicates.names):
        return 0
    if sample.coordinates.shape[1:] != replicates.coordinates.shape[1:]:
        return 0
    if not match_specimens(sample, replicates):
        return 0
    return 1 if (sample.status == Status.PLACED).any() else 0.5


class SymmetryTask(ShapeChangeTask[SymmetrySettings, Asymmetry]):
    title = "Symmetry and asymmetry"
    help = "Separate symmetric variation from directional and fluctuating asymmetry."
    inputs = (LANDMARK_SAMPLE_INPUT, SCAN_INPUT)
    settings = SymmetrySettings
    page = "symmetry"

    def analyze(self, inputs: Inputs, settings: SymmetrySettings, progress: Progress) -> Asymmetry:
        return mc.analyze_symmetry(inputs["sample"], progress=progress, **dict(settings))

    def create_example(self) -> Mapping[str, Sample]:
        return {"Simulated replicates": mc.simulate_replicates()}

    def list_result_charts(self, result: Asymmetry, focus: str) -> Sequence[Chart]:
        draw = partial(mc.plot_fluctuating_asymmetry, result)
        individuals = Chart("Fluctuating asymmetry", draw, result.tabulate_components)
        return [create_anova_chart(result), individuals]

    def list_follow_ups(self, result: Asymmetry, focus: str) -> Sequence[AddSample]:
        title = "Add symmetric sample"
        return [AddSample(title, "Symmetric component", lambda: result.symmetric_sample)]


class MeasurementErrorTask(StatisticsTask[MeasurementErrorSettings, MeasurementError]):
    title = "Measurement error"
    help = "Find how repeatable your measurements are, and which landmarks are least so."
    inputs = (
        replace(
            SAMPLE_INPUT,
            help="Individuals that were measured more than once.",
            requirement="repeated measurements, with a column that names each one's individual",
            score_candidate=_score_replicated_sample,
        ),
        TaskInput(
            "compared",
            "Compare with",
            "Other landmarks of the same specimens, such as automatic ones.",
            requirement="other landmarks of the same specimens",
            score_candidate=_score_compared_sample,
            uses=frozenset({"landmarks", "meshes", "groups"}),
            optional=True,
        ),
    )
    settings = MeasurementErrorSettings
    page = "symmetry"

    def run(
        self, inputs: Inputs, settings: MeasurementErrorSettings, progress: Progress
    ) -> MeasurementError:
        return mc.estimate_measurement_error(
            inputs["sample"], inputs["compared"], progress=progress, **dict(settings)
        )

    def create_example(self) -> Mapping[str, Sample]:
        return {"Simulated replicates": mc.simulate_replicates()}

    def list_result_charts(self, result: MeasurementError, focus: str) -> Sequence[Chart]:
        errors = Chart("Error", partial(mc.plot_measurement_errors, result), result.tabulate_errors)
        charts = [*list_scatter_charts(result.scatters), errors, create_anova_chart(result)]
        if result.agreement:
            # Imported here, so that a command without figures does not load matplotlib.
            from morpho_core.figures.statistics.variation import plot_agreement

            draw = partial(plot_agreement, result)
            charts.insert(0, Chart("Agreement", draw, result.tabulate_agreement))
        return charts
