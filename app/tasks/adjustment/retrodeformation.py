"""Retrodeform a sheared or bent specimen."""

from collections.abc import Mapping, Sequence
from functools import partial

import morpho_core as mc
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.reconstruction.adjustment.retrodeformation import retrodeform_sample
from morpho_core.reconstruction.adjustment.retrodeformation_result import (
    COMPRESSION_CAVEAT,
    Retrodeformation,
    RetrodeformationSettings,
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


def _score_distorted(sample: Sample, chosen: Inputs) -> float:
    """Prefer the smallest sample, which is most likely the fossil."""
    if sample.missing.all() or sample.scheme.pairs == ():
        return 0
    return 1 + 1 / len(sample)


def _score_undistorted(sample: Sample, chosen: Inputs) -> float:
    complete_count = count_complete_references(sample, chosen)
    if complete_count and complete_count < chosen["distorted"].complete.sum():
        return 0.5
    return complete_count


class Retrodeform(Task[RetrodeformationSettings, Retrodeformation]):
    title = "Retrodeform"
    help = "Undo the shear and bending of a distorted specimen by restoring its symmetry."
    job = "reconstruct"
    inputs = (
        TaskInput(
            "distorted",
            "Distorted",
            "The specimen to restore. Its surface, if it has one, follows its landmarks.",
            requirement="a specimen with landmarks on both its left and its right",
            score_candidate=_score_distorted,
            uses=frozenset({"landmarks", "meshes", "pairs", "semilandmarks"}),
        ),
        TaskInput(
            "reference",
            "Undistorted",
            "Specimens that show which landmarks are pairs, and how much asymmetry is natural. "
            "They do not affect the restored shape.",
            requirement="complete specimens with the same landmarks",
            score_candidate=_score_undistorted,
            uses=frozenset({"landmarks", "pairs"}),
            optional=True,
        ),
    )
    settings = RetrodeformationSettings
    page = "semilandmarks"
    opens_in_3d = True

    def run(
        self, inputs: Inputs, settings: RetrodeformationSettings, progress: Progress
    ) -> Retrodeformation:
        return retrodeform_sample(inputs["distorted"], inputs["reference"], settings, progress)

    def create_example(self) -> Mapping[str, Sample]:
        return {
            "Simulated crania": mc.simulated_crania(),
            "Simulated sheared cranium": mc.simulated_distorted(),
        }

    def get_advice(self, inputs: Inputs, settings: RetrodeformationSettings) -> str:
        return COMPRESSION_CAVEAT

    def get_label(self, result: Retrodeformation) -> str:
        return "retrodeformed"

    def list_charts(self, result: Retrodeformation, focus: str) -> Sequence[Chart]:
        row = find_focused_row(result, focus)
        return [
            build_before_after_chart(result, row),
            Chart(
                "Asymmetry",
                lambda: mc.plot_asymmetry(result, row),
                lambda: result.tabulate_asymmetry(row),
            ),
        ]

    def list_views(self, result: Retrodeformation, focus: str) -> Sequence[View]:
        return build_before_after_views(result, find_focused_row(result, focus), "front")

    def list_specimens(self, result: Retrodeformation) -> Sequence[str]:
        return list_adjusted_names(result)

    def list_exports(self, result: Retrodeformation) -> Sequence[Export]:
        sample = result.sample
        exports = [create_landmark_export(sample)]
        for row in result.adjusted_rows:
            if (mesh := sample.meshes[row]) is not None:
                title = f"Surface of {sample.names[row]}"
                exports.append(Export(title, mc.MESH_FORMATS, partial(mc.write_mesh, mesh)))
        return exports

    def list_follow_ups(self, result: Retrodeformation, focus: str) -> Sequence[AddSample]:
        return [AddSample("Use as a sample", "Retrodeformed", lambda: result.sample)]
