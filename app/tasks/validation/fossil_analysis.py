"""Hide a fossil's own preserved landmarks, and see which reference estimates them best."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

import morpho_core as mc
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.reconstruction.completion.settings import METHOD_TITLES
from morpho_core.reconstruction.validation.experiment import ExperimentSettings
from morpho_core.reconstruction.validation.fossil_analysis import FossilErrors

from ...scenes.scene import Scene, View
from ..base import Chart, Inputs, TaskInput
from ..landmark_inputs import DAMAGED_INPUT, REFERENCE_INPUT
from .experiment_task import ExperimentTask, build_error_scene, create_charts_in_both_scales

_MAX_COMPLETE_FOSSILS = 10


def _score_fossil(sample: Sample, chosen: Inputs) -> float:
    """Damaged specimens come first, but a few complete ones can be tested too."""
    is_small = len(sample) <= _MAX_COMPLETE_FOSSILS and sample.preserved_mask.any()
    return DAMAGED_INPUT.score_candidate(sample, chosen) + (0.5 if is_small else 0)


class ErrorOnFossil(ExperimentTask[ExperimentSettings, FossilErrors]):
    title = "Error on the fossil"
    help = "Hide a fossil's own preserved landmarks, and see which reference estimates them best."
    inputs = (
        TaskInput(
            "fossil",
            "Fossil",
            "The specimen whose preserved landmarks are tested. Of a sample, the damaged ones are.",
            requirement="a specimen with landmarks",
            score_candidate=_score_fossil,
            uses=frozenset({"landmarks", "meshes", "pairs"}),
        ),
        REFERENCE_INPUT,
    )
    settings = ExperimentSettings

    def run(self, inputs: Inputs, settings: ExperimentSettings, progress: Progress) -> FossilErrors:
        return mc.error_on_fossil(
            inputs["fossil"], inputs["reference"], progress=progress, **dict(settings)
        )

    def create_example(self) -> Mapping[str, Sample]:
        return {**super().create_example(), "Simulated fossil": mc.simulated_fossil()}

    def list_charts(self, result: FossilErrors, focus: str) -> Sequence[Chart]:
        figures = {"By reference": partial(mc.fossil_errors_figure, result)}
        return create_charts_in_both_scales(figures, result.errors_table)

    def list_specimens(self, result: FossilErrors) -> Sequence[str]:
        return result.fossils.names

    def list_views(self, result: FossilErrors, focus: str) -> Sequence[View]:
        trial, method_index = result.best_trial_and_method
        name = focus if focus in result.fossils.names else result.fossils.names[0]
        fossil_mask = np.array(trial.specimen_names) == name

        def build_scene(_: float) -> Scene:
            errors = np.full(result.fossils.landmark_count, np.nan)
            errors[result.landmark_indices[fossil_mask]] = trial.average_errors()[
                method_index, fossil_mask
            ]
            return build_error_scene(
                result.fossils, result.fossils.index(name), errors, by_specimen=True
            )

        return [
            View(
                f"{METHOD_TITLES[result.methods[method_index]]}, from {trial.reference_name}",
                build_scene,
                key="Best method",
            )
        ]
