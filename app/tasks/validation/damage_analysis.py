"""Remove more and more landmarks, at random and as one region."""

from collections.abc import Mapping, Sequence
from functools import partial

import morpho_core as mc
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.reconstruction.validation.damage_analysis import (
    DamageErrors,
    DamageExperimentSettings,
)

from ..base import Chart, Inputs
from .experiment_task import ExperimentTask, create_charts_in_both_scales, simulate_single_group


class ErrorByDamage(ExperimentTask[DamageExperimentSettings, DamageErrors]):
    title = "Error by amount of damage"
    help = "Remove more and more landmarks, at random and as one region."
    settings = DamageExperimentSettings

    def run(
        self, inputs: Inputs, settings: DamageExperimentSettings, progress: Progress
    ) -> DamageErrors:
        return mc.error_by_damage(inputs["sample"], progress=progress, **dict(settings))

    def create_example(self) -> Mapping[str, Sample]:
        return simulate_single_group()

    def list_charts(self, result: DamageErrors, focus: str) -> Sequence[Chart]:
        figures = {
            test_group: partial(mc.damage_errors_figure, result, test_group=test_group)
            for test_group in result.test_groups
        }
        return create_charts_in_both_scales(figures, result.errors_table)
