"""Build a shape model from a sample of scans."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

import morpho_core as mc
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample, Status
from morpho_core.project.schema import MODEL_SUFFIX
from morpho_core.shape_models.building import build_sample_model
from morpho_core.shape_models.model import ShapeModel
from morpho_core.shape_models.settings import ShapeModelSettings

from ...scenes.scene import Scene, Slider, View
from ...scenes.specimen import build_specimen_scene
from ...services.scheduler import SCHEDULER
from ..base import Chart, Export, Inputs, Task, TaskInput

_MAX_COMPONENT_VIEWS = 5
_MAX_SCORE = 3.0


def _count_scans(sample: Sample, chosen: Inputs) -> float:
    return sum(mesh is not None for mesh in sample.meshes)


def create_model_export(model: ShapeModel) -> Export:
    return Export(
        "Shape model", {MODEL_SUFFIX: "Shape model"}, partial(mc.write_shape_model, model)
    )


class ShapeModelTask(Task[ShapeModelSettings, ShapeModel]):
    title = "Build a shape model"
    help = "Find the mean and the variation of whole scans, to reconstruct fossils or to share."
    job = "reconstruct"
    inputs = (
        TaskInput(
            "reference",
            "Scans",
            "Whole scans of one bone, in any pose, with landmarks on some, all or none.",
            requirement="whole scans of one bone. Drop a directory of meshes on the window",
            score_candidate=_count_scans,
            uses=frozenset({"landmarks", "meshes", "pairs", "semilandmarks"}),
        ),
    )
    settings = ShapeModelSettings
    page = "shape-models"
    opens_in_3d = True

    def run(self, inputs: Inputs, settings: ShapeModelSettings, progress: Progress) -> ShapeModel:
        executor = SCHEDULER.create_executor()
        return build_sample_model(inputs["reference"], settings, progress, executor)

    def create_example(self) -> Mapping[str, Sample]:
        return {"Simulated scans": mc.simulate_cranium_scans(4)}

    def get_label(self, result: ShapeModel) -> str:
        return "Shape model"

    def list_charts(self, result: ShapeModel, focus: str) -> Sequence[Chart]:
        chart = Chart(
            "Model quality", partial(mc.plot_model_quality, result), result.tabulate_quality
        )
        return [chart] if len(result.names) > 1 else []

    def list_views(self, result: ShapeModel, focus: str) -> Sequence[View]:
        slider = Slider("Standard deviations", -_MAX_SCORE, _MAX_SCORE)
        views = [
            View(f"Component {index + 1}", partial(_build_scene, result, index), slider)
            for index in range(min(len(result.names) - 1, _MAX_COMPONENT_VIEWS))
        ]
        return [View("Mean shape", partial(_build_scene, result, 0)), *views]

    def list_exports(self, result: ShapeModel) -> Sequence[Export]:
        mean = Export(
            "Mean shape", mc.MESH_FORMATS, lambda path: mc.write_mesh(result.mean_mesh, path)
        )
        return [create_model_export(result), mean]


def _build_scene(model: ShapeModel, index: int, score: float) -> Scene:
    mesh, landmarks = model.mean_mesh, model.mean_landmarks
    if score and index < len(model.components):
        displacements = score * model.components[index]
        mesh = mc.Mesh(mesh.vertices + displacements, mesh.faces, mesh.name)
        landmarks = landmarks + model.anchors.interpolate_positions(displacements)
    status = np.full((1, len(landmarks)), Status.PLACED)
    sample = Sample(
        landmarks[None], scheme=model.scheme, status=status, meshes=(mesh,), unit=model.unit
    )
    return build_specimen_scene(sample, 0)
