"""Slide semilandmarks."""

from collections.abc import Mapping, Sequence

import morpho_core as mc
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.model.scheme import find_semilandmarks
from morpho_core.reconstruction.adjustment.sliding import slide_sample
from morpho_core.reconstruction.adjustment.sliding_result import (
    Sliding,
    SlidingSettings,
)

from ...scenes.scene import View
from ..base import AddSample, Chart, Export, Inputs, Task, TaskInput
from ..landmark_inputs import create_landmark_export
from .common import (
    build_before_after_chart,
    build_before_after_views,
    count_complete_references,
    find_focused_row,
    list_adjusted_names,
)

# With this many complete specimens, a sample slides toward its own mean by default.
_MIN_COUNT_FOR_OWN_MEAN = 3


def _score_specimens(sample: Sample, chosen: Inputs) -> float:
    return len(sample) if sample.scheme.curves or sample.scheme.surface_points else 0


def _score_target(sample: Sample, chosen: Inputs) -> float:
    """Offer any reference, but default to one only if the specimens have no mean of their own."""
    complete_count = count_complete_references(sample, chosen)
    if not complete_count:
        return 0
    specimens = chosen["specimens"]
    own_count = int(specimens.complete.sum()) if len(specimens) > 1 else 0
    is_needed = own_count < min(_MIN_COUNT_FOR_OWN_MEAN, complete_count)
    return complete_count if is_needed else 0.5


class Slide(Task[SlidingSettings, Sliding]):
    title = "Slide semilandmarks"
    help = "Let points on curves and surfaces slide until their spacing no longer counts as shape."
    job = "reconstruct"
    inputs = (
        TaskInput(
            "specimens",
            "Specimens",
            "Those whose semilandmarks are to slide.",
            requirement="a sample with curves or surface points. Give them under "
            "Edit ▸ Landmark template",
            score_candidate=_score_specimens,
            uses=frozenset({"landmarks", "meshes", "semilandmarks"}),
        ),
        TaskInput(
            "reference",
            "Slide toward",
            "Complete specimens whose mean is the target. Without them, it is the specimens' own.",
            requirement="complete specimens with the same landmarks",
            score_candidate=_score_target,
            uses=frozenset({"landmarks", "semilandmarks"}),
            optional=True,
        ),
    )
    settings = SlidingSettings
    page = "semilandmarks"
    opens_in_3d = True

    def run(self, inputs: Inputs, settings: SlidingSettings, progress: Progress) -> Sliding:
        return slide_sample(inputs["specimens"], inputs["reference"], settings, progress)

    def create_example(self) -> Mapping[str, Sample]:
        return {"Simulated vaults": mc.simulated_vaults()}

    def get_advice(self, inputs: Inputs, settings: SlidingSettings) -> str:
        if (specimens := inputs.get("specimens")) is None:
            return ""
        on_curve, on_surface = find_semilandmarks(specimens.scheme)
        target = "their own" if inputs.get("reference") is None else "the reference's"
        return (
            f"{on_curve.sum()} curve and {on_surface.sum()} surface points slide toward {target} "
            "mean. Specimens that you will compare must slide toward the same shape."
        )

    def get_label(self, result: Sliding) -> str:
        return "slid"

    def list_charts(self, result: Sliding, focus: str) -> Sequence[Chart]:
        return [
            build_before_after_chart(result, find_focused_row(result, focus)),
            Chart(
                "Bending energy", lambda: mc.plot_bending_energy(result), result.tabulate_specimens
            ),
        ]

    def list_views(self, result: Sliding, focus: str) -> Sequence[View]:
        return build_before_after_views(result, find_focused_row(result, focus))

    def list_specimens(self, result: Sliding) -> Sequence[str]:
        return list_adjusted_names(result)

    def list_exports(self, result: Sliding) -> Sequence[Export]:
        return [create_landmark_export(result.sample)]

    def list_follow_ups(self, result: Sliding, focus: str) -> Sequence[AddSample]:
        return [AddSample("Use as a sample", "Slid", lambda: result.sample)]
