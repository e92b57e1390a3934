"""Grow the reference from one specimen, and find where regression overtakes."""

from collections.abc import Mapping, Sequence
from functools import partial

import morpho_core as mc
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.reconstruction.validation.size_analysis import (
    ReferenceSizeErrors,
    ReferenceSizeSettings,
)

from ..base import Chart, Inputs
from .experiment_task import ExperimentTask, create_charts_in_both_scales, simulate_single_group

_SMALL_REFERENCE_SIZE = 10


class ErrorByReferenceSize(ExperimentTask[ReferenceSizeSettings, ReferenceSizeErrors]):
    title = "Error by reference size"
    help = "Grow the reference from one specimen, and find where regression overtakes."
    settings = ReferenceSizeSettings

    def run(
        self, inputs: Inputs, settings: ReferenceSizeSettings, progress: Progress
    ) -> ReferenceSizeErrors:
        return mc.error_by_reference_size(inputs["sample"], progress=progress, **dict(settings))

    def create_example(self) -> Mapping[str, Sample]:
        return simulate_single_group()

    def list_charts(self, result: ReferenceSizeErrors, focus: str) -> Sequence[Chart]:
        figures = {"All sizes": partial(mc.reference_size_figure, result)}
        if result.max_reference_size > _SMALL_REFERENCE_SIZE:
            figures[f"Up to {_SMALL_REFERENCE_SIZE}"] = partial(
                mc.reference_size_figure, result, max_size=_SMALL_REFERENCE_SIZE
            )
        return create_charts_in_both_scales(figures, result.errors_table)
