"""CVA and between-group PCA, with the classification of fossils."""

from collections.abc import Mapping, Sequence
from functools import partial

import morpho_core as mc
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.morphometrics.classification.result import CanonicalVariates
from morpho_core.morphometrics.classification.settings import CvaSettings
from morpho_core.morphometrics.common.columns import is_measurement_column

from ..base import Chart, Inputs, TaskInput
from .common import SAMPLE_INPUT
from .pictures import SCAN_INPUT, ShapeChangeTask


def score_fossils(fossils: Sample, chosen: Inputs) -> float:
    """The default is a smaller, separate sample with damaged specimens."""
    sample = chosen.get("sample")
    if not sample or set(sample.names) <= set(fossils.names):
        return 0
    if fossils.landmark_count and fossils.coordinates.shape[1:] == sample.coordinates.shape[1:]:
        is_separate = len(fossils) < len(sample) and set(fossils.names).isdisjoint(sample.names)
        return 1 if is_separate and not fossils.complete.all() else 0.5
    shared_titles = fossils.columns.keys() & sample.columns.keys()
    has_measurements = any(is_measurement_column(sample, title) for title in shared_titles)
    has_meshes = fossils.has_meshes and sample.has_meshes and not sample.landmark_count
    return 0.5 * (has_measurements or has_meshes)


class CvaTask(ShapeChangeTask[CvaSettings, CanonicalVariates]):
    title = "CVA and between-group PCA"
    help = "Find how well groups can be told apart, cross-validated, and classify fossils."
    inputs = (
        SAMPLE_INPUT,
        TaskInput(
            "fossils",
            "Fossils to classify",
            "Complete or damaged. The sample's own specimens with no group or with missing data "
            "are classified too.",
            requirement="specimens with the same landmarks or measurements as the sample",
            score_candidate=score_fossils,
            optional=True,
            uses=SAMPLE_INPUT.uses,
        ),
        SCAN_INPUT,
    )
    settings = CvaSettings
    page = "classification"

    def analyze(
        self, inputs: Inputs, settings: CvaSettings, progress: Progress
    ) -> CanonicalVariates:
        fossils = inputs.get("fossils")
        return mc.fit_cva(inputs["sample"], fossils, progress=progress, **dict(settings))

    def create_example(self) -> Mapping[str, Sample]:
        return {**super().create_example(), "Simulated fossil": mc.simulated_fossil()}

    def get_label(self, result: CanonicalVariates) -> str:
        return "CVA" if result.settings.method == "cva" else "between-group PCA"

    def list_result_charts(self, result: CanonicalVariates, focus: str) -> Sequence[Chart]:
        from morpho_core.figures.statistics.classification import MAX_PLOTTED_SPECIMENS

        validated, fitted = (
            Chart(
                result.build_scatter(cross_validated=is_validated).title,
                partial(mc.plot_canonical_scores, result, is_validated),
                partial(result.tabulate_plotted_scores, cross_validated=is_validated),
            )
            for is_validated in (True, False)
        )
        charts, specimen_count = [validated], len(result.classifications)
        for first in range(0, specimen_count, MAX_PLOTTED_SPECIMENS):
            last = min(first + MAX_PLOTTED_SPECIMENS, specimen_count)
            suffix = f", {first + 1} to {last}" if specimen_count > MAX_PLOTTED_SPECIMENS else ""
            draw = partial(mc.plot_memberships, result, first)
            charts.append(Chart(f"Probabilities{suffix}", draw, result.tabulate_probabilities))
        draw = partial(mc.plot_cross_validation, result)
        return [*charts, Chart("Classification", draw, result.tabulate_confusion), fitted]
