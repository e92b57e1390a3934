"""Reconstruct a broken scan from whole ones, with no landmarks to click."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np

import morpho_core as mc
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample
from morpho_core.reconstruction.scan.fitting import find_own_references, fit_specimen
from morpho_core.reconstruction.scan.result import ShapeModelFit
from morpho_core.reconstruction.scan.settings import ShapeModelFitSettings
from morpho_core.shape_models.building import build_sample_model
from morpho_core.shape_models.model import ShapeModel
from morpho_core.shape_models.settings import ShapeModelSettings

from ...scenes import shape_model_fit as scenes
from ...scenes.scene import Slider, View
from ...services.scheduler import SCHEDULER
from ..base import AddSample, Chart, Export, Inputs, RunNext, Task, TaskInput
from ..landmark_inputs import create_landmark_export
from .shape_model import create_model_export

# The models that results still hold, by their references' hash, so that a second run is quick.
_built_models: WeakValueDictionary[str, ShapeModel] = WeakValueDictionary()
# No result holds the model after a failed fit, or after one that left a reference out.
_last_model: deque[ShapeModel] = deque(maxlen=1)


def _score_damaged(specimen: Sample, chosen: Inputs) -> float:
    """Prefer a scan with no landmarks, or with some. Undigitised references have all missing."""
    if not specimen.has_meshes:
        return 0
    is_partly_digitised = specimen.missing.any() and not specimen.missing.all()
    return 2 if is_partly_digitised or not specimen.landmark_count else 1


def _score_reference(sample: Sample, chosen: Inputs) -> float:
    damaged = chosen.get("damaged")
    own_mesh = damaged.meshes[0] if damaged else None
    scan_count = sum(mesh is not None and mesh is not own_mesh for mesh in sample.meshes)
    return min(scan_count, 0.5) if chosen.get("model") else scan_count


class ScanReconstructionTask(Task[ShapeModelFitSettings, ShapeModelFit]):
    title = "Reconstruct a scan"
    help = "Pose a broken scan, place its landmarks and fill its gaps, from scans of whole bones."
    job = "reconstruct"
    inputs = (
        TaskInput(
            "damaged",
            "Damaged",
            "A broken scan in any pose. It needs no landmarks, but any that it has are used.",
            requirement="a scan. Drop its mesh on the window",
            score_candidate=_score_damaged,
            uses=frozenset({"landmarks", "meshes", "pairs"}),
            one_specimen=True,
        ),
        TaskInput(
            "model",
            "Model",
            "A shape model that was built or opened earlier. It replaces the reference.",
            requirement="a shape model",
            source_task="shape_model",
            optional=True,
        ),
        TaskInput(
            "reference",
            "Reference",
            "Whole scans of the same bone, in any pose, with landmarks on some, all or none.",
            requirement="whole scans of the same bone",
            score_candidate=_score_reference,
            uses=frozenset({"landmarks", "meshes", "pairs", "semilandmarks"}),
            optional=True,
        ),
    )
    settings = ShapeModelFitSettings
    page = "shape-models"
    opens_in_3d = True

    def run(
        self, inputs: Inputs, settings: ShapeModelFitSettings, progress: Progress
    ) -> ShapeModelFit:
        _require_reference(inputs)
        damaged, model = inputs["damaged"], inputs["model"]
        warnings: tuple[str, ...] = ()
        if model is None:
            model = _build_model(inputs["reference"], damaged, progress.create_subrange(0, 0.6))
            progress, warnings = progress.create_subrange(0.6, 1), model.warnings
        fit = fit_specimen(model, damaged, settings, progress)
        return replace(fit, inputs=get_fingerprints(**inputs), warnings=(*fit.warnings, *warnings))

    def create_example(self) -> Mapping[str, Sample]:
        return {
            "Simulated scans": mc.simulate_cranium_scans(),
            "Simulated fossil": mc.simulate_broken_scan(),
        }

    def get_advice(self, inputs: Inputs, settings: ShapeModelFitSettings) -> str:
        _require_reference(inputs)
        if inputs["model"] and inputs["reference"]:
            return "The model is used. To use the reference instead, set Model to None."
        return "Matrix and the faces of breaks are ignored. Brush out plaster that imitates bone."

    def get_label(self, result: ShapeModelFit) -> str:
        return "Reconstructed scan"

    def list_charts(self, result: ShapeModelFit, focus: str) -> Sequence[Chart]:
        charts = []
        if (result.expected_error > 0).any():
            draw = partial(mc.plot_fit_errors, result)
            charts.append(Chart("Error by landmark", draw, result.tabulate_landmarks))
        if result.has_gap:
            draw = partial(mc.plot_patch_trials, result)
            charts.append(Chart("Error of the patch", draw, result.tabulate_trials))
        return charts

    def list_views(self, result: ShapeModelFit, focus: str) -> Sequence[View]:
        name = result.sample.names[0]
        caption = f"{name} after reconstruction"
        if result.has_gap:
            caption += ", with the patch coloured by its expected error"
        views = [View("Reconstruction", lambda _: scenes.build_fit_scene(result), caption=caption)]
        if result.has_gap:
            slider = Slider("Completion", 0, len(result.completion.draws))
            views += [
                View("Plausible completions", partial(scenes.build_draw_scene, result), slider),
                View(
                    "Bone alone",
                    lambda _: scenes.build_bone_scene(result),
                    caption=f"{name} before reconstruction",
                ),
            ]
        for index in range(pose_count := len(result.pose_costs)):
            title = f"Pose {index + 1} on the mean" if pose_count > 1 else "Pose on the mean"
            views.append(View(title, partial(scenes.build_pose_scene, result, index)))
        return views

    def list_exports(self, result: ShapeModelFit) -> Sequence[Export]:
        exports = [create_landmark_export(result.sample)] if result.sample.landmark_count else []
        if result.has_gap:
            exports += [
                Export(title, mc.MESH_FORMATS, partial(_write_mesh, result, part))
                for title, part in {"Patch": "patch", "Bone and patch": "joined"}.items()
            ]
        return [*exports, create_model_export(result.model)]

    def list_follow_ups(self, result: ShapeModelFit, focus: str) -> Sequence[AddSample | RunNext]:
        roles = {role: role for role in result.inputs}
        steps: list[AddSample | RunNext] = [
            RunNext(f"Use pose {number}", self.id, roles, {"pose": number})
            for number in range(1, len(result.pose_costs) + 1)
            if number != result.settings.pose
        ]
        if result.sample.landmark_count:
            steps.append(
                AddSample("Use the landmarks as a sample", "Fitted", lambda: result.sample)
            )
        if result.has_gap:
            create_sample = result.build_completed_specimen
            steps.append(
                AddSample("Use the completed scan as a sample", "Completed", create_sample)
            )
        return steps


def _require_reference(inputs: Inputs) -> None:
    if inputs["model"] is None and inputs["reference"] is None:
        raise MorphoError(
            "This needs whole scans of the same bone. Drop their directory on the window."
        )


def _build_model(reference: Sample, damaged: Sample, progress: Progress) -> ShapeModel:
    own_mask = find_own_references(damaged, reference.names, reference.individuals)
    has_scan = np.array([mesh is not None for mesh in reference.meshes])
    if (has_scan & ~own_mask).any():
        reference = reference.select(~own_mask)
    if (model := _built_models.get(reference.fingerprint)) is None:
        executor = SCHEDULER.create_executor()
        model = build_sample_model(reference, ShapeModelSettings(), progress, executor)
        _built_models[reference.fingerprint] = model
    _last_model.append(model)
    return model


def _write_mesh(result: ShapeModelFit, part: str, path: Path) -> None:
    mc.write_mesh(getattr(result, part), path)
