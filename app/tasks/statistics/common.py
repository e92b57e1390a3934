"""What the statistical tasks share."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

import morpho_core as mc
from morpho_core.model.sample import Sample
from morpho_core.morphometrics.common.columns import is_measurement_column
from morpho_core.morphometrics.common.result import StatisticalResult
from morpho_core.morphometrics.common.selection import MIN_SPECIMENS, has_corresponding_meshes
from morpho_core.morphometrics.common.settings import DrawSettings
from morpho_core.project.dependencies import SamplePart

from ..base import Chart, Inputs, Task, TaskInput


def _score_landmarks(sample: Sample, chosen: Inputs) -> float:
    count = int((~sample.missing.any(axis=1)).sum()) if sample.landmark_count >= 3 else 0
    return count if count >= MIN_SPECIMENS else 0


def _score_response(sample: Sample, chosen: Inputs) -> float:
    """Landmarks and meshes come before tables."""
    if len(sample) < MIN_SPECIMENS:
        return 0
    if score := _score_landmarks(sample, chosen) or has_corresponding_meshes(sample) * len(sample):
        return score
    return float(any(is_measurement_column(sample, title) for title in sample.columns))


# Any column may be a default term or measurement, so a result depends on all of them.
SAMPLE_INPUT = TaskInput(
    "sample",
    "Sample",
    "Landmarks, corresponding meshes or measurements. Estimated landmarks are drawn many times.",
    requirement="three or more specimens with landmarks, corresponding meshes or measurements",
    score_candidate=_score_response,
    uses=frozenset[SamplePart]({"landmarks", "meshes", "groups", "columns", "pairs"}),
)
LANDMARK_SAMPLE_INPUT = replace(
    SAMPLE_INPUT,
    help="Specimens with landmarks. Estimated landmarks are drawn many times.",
    requirement="three or more specimens with all of their landmarks",
    score_candidate=_score_landmarks,
)


class StatisticsTask[S: DrawSettings, R: StatisticalResult](Task[S, R]):
    """A task whose charts end with the sensitivity to estimated landmarks, if there are any."""

    job = "statistics"
    inputs: ClassVar[Sequence[TaskInput]] = (SAMPLE_INPUT,)

    def create_example(self) -> Mapping[str, Sample]:
        return {"Simulated crania": mc.simulated_crania()}

    @abstractmethod
    def list_result_charts(self, result: R, focus: str) -> Sequence[Chart]:
        """Return the analysis's own charts."""

    def list_charts(self, result: R, focus: str) -> Sequence[Chart]:
        charts = list(self.list_result_charts(result, focus))
        if result.fossils and result.fossils.ranges:
            draw = partial(mc.plot_fossil_sensitivity, result.fossils)
            charts.append(Chart("Estimated landmarks", draw, result.fossils.tabulate_ranges))
        return charts
