"""Advice on the method and the reference for one damaged specimen."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import morpho_core as mc
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.reconstruction.validation.advice_result import Advice, AdviceSettings

from ..base import Chart, Inputs, RunNext
from ..landmark_inputs import DAMAGED_INPUT, REFERENCE_INPUT
from .experiment_task import ExperimentTask


class Advise(ExperimentTask[AdviceSettings, Advice]):
    title = "Advice on method and reference"
    help = "See what works best for this damage, beside the rules of Neeser et al. (2009)."
    inputs = (
        replace(
            DAMAGED_INPUT,
            help="The specimen to advise on.",
            one_specimen=True,
            uses=frozenset({"landmarks", "pairs"}),
        ),
        REFERENCE_INPUT,
    )
    settings = AdviceSettings

    def run(self, inputs: Inputs, settings: AdviceSettings, progress: Progress) -> Advice:
        return mc.advise(
            inputs["damaged"], inputs["reference"], progress=progress, **dict(settings)
        )

    def create_example(self) -> Mapping[str, Sample]:
        return {**super().create_example(), "Simulated fossil": mc.simulated_fossil()}

    def get_label(self, result: Advice) -> str:
        return "Advice"

    def list_charts(self, result: Advice, focus: str) -> Sequence[Chart]:
        return [
            Chart("Rules and errors", lambda: mc.advice_figure(result), lambda: result.tables()[0])
        ]

    def list_follow_ups(self, result: Advice, focus: str) -> Sequence[RunNext]:
        best = result.recommended
        roles = {"damaged": "damaged", "reference": "reference"}
        groups = {"reference": best.group} if best.group else {}
        return [
            RunNext(
                "Use the recommended method", "reconstruct", roles, {"method": best.method}, groups
            )
        ]
