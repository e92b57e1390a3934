"""Reconstruct missing landmarks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import morpho_core as mc
from morpho_core.figures.common.colors import ORANGE
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.reconstruction.completion.landmark_completion import reconstruct_sample
from morpho_core.reconstruction.completion.result import Reconstruction
from morpho_core.reconstruction.completion.settings import METHOD_TITLES, ReconstructionSettings

from ...scenes.scene import Ellipsoids, Scene, View
from ...scenes.specimen import build_specimen_scene
from ..base import AddSample, Chart, Export, Inputs, RunNext, Task
from ..landmark_inputs import DAMAGED_INPUT, REFERENCE_INPUT, create_landmark_export

_METHOD_DESCRIPTIONS = {
    "bayes": "The most accurate on average. It weighs the reference's variation, smoothness and "
    "symmetry, and works from one reference or hundreds.",
    "ms": "Copies the reference's average shape. Crude, but steady when very little is preserved.",
    "tps": "Bends the reference's average shape onto what is preserved. Good for small gaps, poor "
    "far from any preserved landmark.",
    "rm": "Predicts the missing distances from the preserved ones. It needs a large reference.",
    "mirror": "Copies the preserved side. Landmarks lost on both sides come from a spline.",
    "rm-published": "As in Neeser et al. (2009). It needs more references than there are "
    "distances between the preserved landmarks.",
    "mirror-plane": "As in Neeser et al. (2009). A slight tilt grows toward the sides.",
}
_MISSING_UNIT_HINT = (
    "\n\nThe specimen has no unit. For errors in mm, select it and use Edit ▸ State the unit."
)


class Reconstruct(Task[ReconstructionSettings, Reconstruction]):
    title = "Reconstruct landmarks"
    help = "Estimate a damaged specimen's missing landmarks, and say how wrong they may be."
    job = "reconstruct"
    inputs = (DAMAGED_INPUT, REFERENCE_INPUT)
    settings = ReconstructionSettings
    page = "reconstruction"
    opens_in_3d = True

    def run(
        self, inputs: Inputs, settings: ReconstructionSettings, progress: Progress
    ) -> Reconstruction:
        return reconstruct_sample(inputs["damaged"], inputs["reference"], settings, progress)

    def create_example(self) -> Mapping[str, Sample]:
        return {
            "Simulated crania": mc.simulated_crania(),
            "Simulated fossil": mc.simulated_fossil(),
        }

    def get_advice(self, inputs: Inputs, settings: ReconstructionSettings) -> str:
        description = _METHOD_DESCRIPTIONS[settings.method]
        return description if inputs["damaged"].unit else description + _MISSING_UNIT_HINT

    def get_label(self, result: Reconstruction) -> str:
        return f"Reconstruction, {METHOD_TITLES[result.settings.method]}"

    def list_charts(self, result: Reconstruction, focus: str) -> Sequence[Chart]:
        if not result.estimated_specimen_indices:
            return ()
        specimen_index = _find_focused_index(result, focus, result.estimated_specimen_indices)
        charts = [
            Chart(
                "Error by landmark",
                lambda: mc.plot_landmark_errors(result, specimen_index),
                lambda: result.tabulate_landmark_errors(specimen_index),
            )
        ]
        if result.study is not None:
            charts.append(
                Chart(
                    "Error by method",
                    lambda: mc.method_errors_figure(result),
                    result.tabulate_methods,
                )
            )
        if len(result.estimated_specimen_indices) > 1:
            charts.append(
                Chart(
                    "Error by specimen",
                    lambda: mc.plot_specimen_errors(result),
                    result.tabulate_specimens,
                )
            )
        return charts

    def list_views(self, result: Reconstruction, focus: str) -> Sequence[View]:
        specimen_index = _find_focused_index(result, focus, range(len(result.sample)))
        caption = f"The landmarks of {result.sample.names[specimen_index]} after reconstruction"
        return [
            View("Reconstruction", lambda _: _build_scene(result, specimen_index), caption=caption)
        ]

    def list_specimens(self, result: Reconstruction) -> Sequence[str]:
        return [
            result.sample.names[specimen_index]
            for specimen_index in result.estimated_specimen_indices
        ]

    def list_exports(self, result: Reconstruction) -> Sequence[Export]:
        return [create_landmark_export(result.sample)]

    def list_follow_ups(self, result: Reconstruction, focus: str) -> Sequence[AddSample | RunNext]:
        steps: list[AddSample | RunNext] = []
        if len(result.sample) == 1:
            if result.sample.has_meshes:
                roles = {"damaged": "damaged", "estimates": "result"}
                steps.append(RunNext("Complete the surface", "complete_surface", roles))
            roles = {"sample": "reference", "fossil": "damaged"}
            steps.append(RunNext("Plot it in a PCA", "pca", roles))
            roles = {"damaged": "damaged", "reference": "reference"}
            steps.append(RunNext("Compare the methods", "advice", roles))
        return [*steps, AddSample("Use as a sample", "Reconstructed", lambda: result.sample)]


def _find_focused_index(
    result: Reconstruction, focus: str, candidate_indices: Sequence[int]
) -> int:
    if focus in result.sample.names and result.sample.index(focus) in candidate_indices:
        return result.sample.index(focus)
    return next(iter(result.estimated_specimen_indices), 0)


def _build_scene(result: Reconstruction, specimen_index: int) -> Scene:
    estimated_mask = result.estimated_mask[specimen_index]
    if not estimated_mask.any():
        return build_specimen_scene(result.sample, specimen_index)
    semi_axes = result.uncertainty.compute_semi_axes()[specimen_index, estimated_mask]
    ellipsoids = Ellipsoids(
        result.sample.coordinates[specimen_index, estimated_mask], semi_axes, ORANGE
    )
    # Full-size points would hide the smallest ellipsoids.
    scene = build_specimen_scene(result.sample, specimen_index, [ellipsoids], estimate_size=0.5)
    return replace(scene, legend={**scene.legend, "95% ellipsoid": ORANGE})
