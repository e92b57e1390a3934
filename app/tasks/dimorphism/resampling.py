"""Test a fossil sample's dimorphism against living species."""

from collections.abc import Mapping, Sequence

import morpho_core as mc
from morpho_core.dimorphism.inputs.candidates import can_represent_living, is_probably_living
from morpho_core.dimorphism.matched_draws import resampling_test
from morpho_core.dimorphism.resampling import ResamplingTest
from morpho_core.dimorphism.settings import ESTIMATOR_TITLES, ResamplingSettings
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample

from ..base import Chart, Inputs, Task, TaskInput
from .scoring import DEFAULT_VARIABLES_ADVICE, USED_PARTS, score_partial_skeletons

_LIVING_SCORE = 0.25


def _score_fossils(sample: Sample, chosen: Inputs) -> float:
    """Living species are offered, but are never the default."""
    score = score_partial_skeletons(sample, chosen)
    return _LIVING_SCORE if score and is_probably_living(sample) else score


def _score_living(sample: Sample, chosen: Inputs) -> float:
    """Prefer a table that is evidently of living species, and then the largest."""
    fossils = chosen["fossils"]
    if fossils is None or not can_represent_living(sample, fossils):
        return 0
    size_score = 1 - 1 / (len(sample) + 1)
    return size_score + (2 if is_probably_living(sample) else 1)


class ResamplingTestTask(Task[ResamplingSettings, ResamplingTest]):
    title = "Test against living species"
    help = (
        "Compare fossils with living species, drawn to the same number and the same missing values."
    )
    job = "dimorphism"
    inputs = (
        TaskInput(
            "fossils",
            "Fossils",
            "A row for each individual and a column for each measurement. Cells may be empty.",
            "a table of fossil measurements",
            _score_fossils,
            min_default_score=1,
            uses=USED_PARTS,
        ),
        TaskInput(
            "living",
            "Living species",
            "Complete individuals with the same column titles, grouped by species.",
            "a table of living species with the same column titles as the fossils",
            _score_living,
            uses=USED_PARTS,
        ),
    )
    settings = ResamplingSettings
    page = "dimorphism"

    def run(
        self, inputs: Inputs, settings: ResamplingSettings, progress: Progress
    ) -> ResamplingTest:
        return resampling_test(inputs["fossils"], inputs["living"], settings, progress)

    def create_example(self) -> Mapping[str, Sample]:
        return {
            "Simulated living species": mc.simulated_skeletons(),
            "Simulated partial skeletons": mc.simulated_fragments(),
        }

    def get_advice(self, inputs: Inputs, settings: ResamplingSettings) -> str:
        return "" if settings.variables else DEFAULT_VARIABLES_ADVICE

    def get_label(self, result: ResamplingTest) -> str:
        return f"resampled {ESTIMATOR_TITLES[result.settings.estimator]}"

    def list_charts(self, result: ResamplingTest, focus: str) -> Sequence[Chart]:
        return [Chart("Draws", lambda: mc.resampling_figure(result), result.tabulate_draws)]
