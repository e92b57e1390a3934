"""Complete a damaged specimen's surface."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import morpho_core as mc
from morpho_core.figures.common.colors import BONE, ORANGE
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.model.table import append_unit
from morpho_core.reconstruction.completion.result import Reconstruction
from morpho_core.reconstruction.surface.completion import (
    complete_specimen,
    find_estimated_row,
    is_same_scan,
)
from morpho_core.reconstruction.surface.result import SurfaceCompletion, SurfaceCompletionSettings

from ...scenes.scene import Color, ColorScale, Scene, Surface, View
from ...scenes.specimen import build_specimen_scene
from ..base import AddSample, Export, Inputs, Task, TaskInput


def _score_damaged(specimen: Sample, chosen: Inputs) -> float:
    if not specimen.has_meshes or specimen.missing.all():
        return 0
    return 1 if specimen.complete.all() else 2


def _score_reference(specimen: Sample, chosen: Inputs) -> float:
    damaged = chosen.get("damaged")
    if (
        not damaged
        or not specimen.has_meshes
        or is_same_scan(specimen.meshes[0], damaged.meshes[0])
    ):
        return 0
    score = 1.0
    if specimen.coordinates.shape == damaged.coordinates.shape:
        score += 2
    if specimen.groups == damaged.groups:
        score += 0.1
    return score * float(specimen.preserved_mask.mean()) if specimen.landmark_count else 0


def _score_estimates(estimates: Reconstruction, chosen: Inputs) -> float:
    damaged = chosen.get("damaged")
    return bool(damaged) and find_estimated_row(estimates, chosen["damaged"]) is not None


class CompleteSurface(Task[SurfaceCompletionSettings, SurfaceCompletion]):
    title = "Complete the surface"
    help = "Fill the gaps in a scan from a reference, or from its own other side."
    job = "reconstruct"
    inputs = (
        TaskInput(
            "damaged",
            "Damaged",
            "A scan with landmarks on it. Lost ones may stay missing.",
            requirement="a scan with landmarks on it. Drop both files on the window, or digitise "
            "a scan",
            score_candidate=_score_damaged,
            uses=frozenset({"landmarks", "meshes", "pairs"}),
            one_specimen=True,
        ),
        TaskInput(
            "reference",
            "Reference",
            "A whole scan with the same landmarks, from either side of the body. Without one, the "
            "specimen's own mirror image is used.",
            requirement="a reference scan with the same landmarks",
            score_candidate=_score_reference,
            uses=frozenset({"landmarks", "meshes"}),
            one_specimen=True,
            optional=True,
        ),
        TaskInput(
            "estimates",
            "Estimates",
            "A reconstruction of the lost landmarks, which then guide the patch.",
            requirement="a reconstruction of this specimen's landmarks",
            score_candidate=_score_estimates,
            source_task="reconstruct",
            optional=True,
        ),
    )
    settings = SurfaceCompletionSettings
    page = "surface-completion"

    def run(
        self, inputs: Inputs, settings: SurfaceCompletionSettings, progress: Progress
    ) -> SurfaceCompletion:
        damaged, reference = inputs["damaged"], inputs["reference"]
        return complete_specimen(damaged, reference, settings, progress, inputs["estimates"])

    def create_example(self) -> Mapping[str, Sample]:
        return {
            "Simulated crania": mc.simulated_crania(),
            "Simulated fossil": mc.simulated_fossil(),
        }

    def get_advice(self, inputs: Inputs, settings: SurfaceCompletionSettings) -> str:
        advice = "First brush out any plaster, crushed bone and broken faces."
        if settings.mirror or inputs.get("reference") is None:
            return f"The gap is filled from the specimen's other side. {advice}"
        return advice

    def get_label(self, result: SurfaceCompletion) -> str:
        return "Surface"

    def list_views(self, result: SurfaceCompletion, focus: str) -> Sequence[View]:
        depth = ColorScale(result.depths, append_unit("From bone", result.specimen.unit))
        name, source = result.specimen.names[0], result.reference_name or "its own mirror image"
        caption = f"{name} after completion from {source}"
        views = [
            View("Bone and patch", partial(_build_scene, result, ORANGE), caption=caption),
            View(
                "Distance from bone",
                partial(_build_scene, result, depth),
                caption=f"{name}, with the patch coloured by its distance from preserved bone",
            ),
        ]
        if (errors := result.filling.vertex_errors) is not None:
            scale = ColorScale(errors, append_unit("Expected error", result.specimen.unit))
            caption = f"{name}, with the patch coloured by its expected error"
            views.insert(
                1, View("Expected error", partial(_build_scene, result, scale), caption=caption)
            )
        before = View(
            "Bone alone",
            lambda _: build_specimen_scene(result.specimen.without_estimates(), 0),
            caption=f"{name} before completion",
        )
        return [*views, before] if len(result.patch.faces) else [before]

    def list_exports(self, result: SurfaceCompletion) -> Sequence[Export]:
        if not len(result.patch.faces):
            return ()
        parts = {"Patch": "patch", "Bone": "bone", "Bone and patch": "joined"}
        return [
            Export(title, mc.MESH_FORMATS, partial(_write_mesh, result, part))
            for title, part in parts.items()
        ]

    def list_follow_ups(self, result: SurfaceCompletion, focus: str) -> Sequence[AddSample]:
        if not len(result.patch.faces):
            return ()
        return [AddSample("Use as a sample", "Completed", result.build_completed_specimen)]


def _write_mesh(result: SurfaceCompletion, part: str, path: Path) -> None:
    mc.write_mesh(getattr(result, part), path)


def _build_scene(result: SurfaceCompletion, color: Color, _: float) -> Scene:
    patch = Surface(result.patch.vertices, result.patch.faces, color, name="Patch")
    scene = build_specimen_scene(result.specimen, 0, [patch])
    patch_legend = {"Patch": color} if isinstance(color, str) else {}
    return replace(scene, legend={"Bone": BONE, **patch_legend, **scene.legend})
