"""Map landmarks from digitised scans onto the others."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import morpho_core as mc
from morpho_core.model.errors import MorphoError
from morpho_core.model.mesh import get_geometry_key
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.shapespace.comparison.landmark_sources import group_replicates, group_targets
from morpho_core.shapespace.comparison.landmark_transfer import (
    LandmarkTransfer,
    TransferSettings,
    transfer_in_sample,
)

from ...scenes.scene import Scene, View
from ...scenes.specimen import build_specimen_scene
from ..base import AddSample, Chart, Export, Inputs, RunNext, Task, TaskInput
from ..landmark_inputs import create_landmark_export
from . import common


def _score_partly_digitised(sample: Sample, chosen: Inputs) -> float:
    if not sample.has_meshes or sample.dimensions != 3:
        return 0
    return 1 + (float(sample.missing.mean()) if sample.landmark_count else 1)


def _has_shared_scans(first: Sample, second: Sample) -> bool:
    geometry_keys = {get_geometry_key(mesh) for mesh in first.meshes if mesh}
    return any(get_geometry_key(mesh) in geometry_keys for mesh in second.meshes if mesh)


def _score_reference(sample: Sample, chosen: Inputs) -> float:
    """Score other digitised scans. They are the default only if the targets have no landmarks."""
    scans = chosen.get("scans")
    if not scans or (scans.preserved_mask.any() and _has_shared_scans(scans, sample)):
        return 0
    rows = zip(sample.meshes, sample.preserved_mask, strict=True)
    source_count = sum(mesh is not None and bool(mask.any()) for mesh, mask in rows)
    return min(source_count, 0.5) if scans.preserved_mask.any() else source_count


class LandmarkTransferTask(Task[TransferSettings, LandmarkTransfer]):
    title = "Transfer landmarks"
    help = "Digitise one scan, or a few, and have their landmarks placed on all the others."
    job = "compare"
    inputs = (
        replace(
            common.SCANS_INPUT,
            requirement="scans. Drop a directory of meshes on the window",
            score_candidate=_score_partly_digitised,
            # The result's sample includes the scheme, which sliding and reconstruction read.
            uses=frozenset({"landmarks", "meshes", "groups", "pairs", "semilandmarks", "regions"}),
        ),
        TaskInput(
            "reference",
            "Reference",
            "Other digitised scans to transfer from. Without them, digitise some of the scans.",
            requirement="digitised scans",
            score_candidate=_score_reference,
            uses=frozenset({"landmarks", "meshes", "pairs", "semilandmarks", "regions"}),
            optional=True,
        ),
    )
    settings = TransferSettings
    page = "comparing"
    opens_in_3d = True

    def run(
        self, inputs: Inputs, settings: TransferSettings, progress: Progress
    ) -> LandmarkTransfer:
        scans, reference = inputs["scans"], inputs["reference"]
        return transfer_in_sample(scans, settings, progress, common.create_backend(), reference)

    def create_example(self) -> Mapping[str, Sample]:
        molars = mc.simulated_molars(6)
        coordinates = molars.coordinates.copy()
        coordinates[2:] = np.nan
        return {"Simulated molars, two digitised": replace(molars, coordinates=coordinates)}

    def list_option_names(
        self, inputs: Inputs, values: Mapping[str, Any]
    ) -> Mapping[str, Sequence[str]]:
        names = [
            name
            for role, group_rows in (("scans", group_targets), ("reference", group_replicates))
            if (sample := inputs[role])
            for name, rows in group_rows(sample).items()
            if sample.meshes[rows[0]] and sample.preserved_mask[rows].any()
        ]
        return {"sources": names}

    def get_advice(self, inputs: Inputs, settings: TransferSettings) -> str:
        scans = inputs["scans"]
        if inputs["reference"] is None and (len(scans) < 2 or not scans.preserved_mask.any()):
            raise MorphoError(
                "This needs two or more scans, with landmarks on at least one. Digitise one first."
            )
        reference = inputs["reference"]
        if reference and not settings.sources and _has_shared_scans(scans, reference):
            return (
                "The reference has landmarks for these same scans, which would be copied. Tick "
                "those to transfer from, and the others are landmarked automatically."
            )
        return (
            "Digitising one specimen of each distinct form helps most. Existing landmarks are not "
            "moved, and those beyond a break are left missing."
        )

    def get_label(self, result: LandmarkTransfer) -> str:
        return "Transferred landmarks"

    def list_charts(self, result: LandmarkTransfer, focus: str) -> Sequence[Chart]:
        from morpho_core.figures.shapespace.surface_maps import plot_transfer_errors

        charts = [common.build_orientation_chart(result)]
        if result.has_errors:
            draw = partial(plot_transfer_errors, result)
            charts.insert(0, Chart("Error by landmark", draw, result.tabulate_landmark_errors))
        return charts

    def list_specimens(self, result: LandmarkTransfer) -> Sequence[str]:
        return common.move_to_front(result.sample.names, _get_first_target_index(result))

    def list_views(self, result: LandmarkTransfer, focus: str) -> Sequence[View]:
        return [
            View("Landmarks", lambda _: _build_scene(result, focus)),
            common.build_alignment_gallery(result, focus),
        ]

    def list_exports(self, result: LandmarkTransfer) -> Sequence[Export]:
        return [create_landmark_export(result.sample)]

    def list_follow_ups(
        self, result: LandmarkTransfer, focus: str
    ) -> Sequence[AddSample | RunNext]:
        return [
            *common.build_correction_steps(self.id, result, focus),
            AddSample(
                "Use as a sample, all of one side", "Transferred", lambda: result.aligned_sample
            ),
            AddSample("Use as a sample, as scanned", "Transferred", lambda: result.sample),
        ]


def _get_first_target_index(result: LandmarkTransfer) -> int:
    return int(result.filled_mask[: result.target_count].any(axis=1).argmax())


def _build_scene(result: LandmarkTransfer, focus: str) -> Scene:
    sample = result.sample
    index = sample.index(focus) if focus in sample.names else _get_first_target_index(result)
    return build_specimen_scene(sample, index)
