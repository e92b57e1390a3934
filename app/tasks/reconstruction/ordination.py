"""Principal components of a landmark sample, with a fossil's uncertain position."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

import morpho_core as mc
from morpho_core.figures.common.colors import BLUE, GREY, VERMILION
from morpho_core.landmarks.orientation import estimate_anatomical_axes
from morpho_core.landmarks.wireframe import find_wireframe
from morpho_core.model.orientation import Anatomy
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.model.table import SelectionKey
from morpho_core.reconstruction.ordination.analysis import compute_ordination
from morpho_core.reconstruction.ordination.deformation import deform_along_component
from morpho_core.reconstruction.ordination.result import Ordination, OrdinationSettings
from morpho_core.statistics.principal_components import MIN_PCA_SPECIMENS

from ...scenes.scene import Labels, Layer, Lines, Points, Scene, Slider, Surface, View
from ..base import Chart, Inputs, Task, TaskInput

_VIEW_COMPONENT_COUNT = 3
_MAX_FULL_SIZE_LANDMARKS = 200


def _score_sample(sample: Sample, chosen: Inputs) -> float:
    count = int(sample.complete.sum()) if sample.landmark_count >= 3 else 0
    return count if count >= MIN_PCA_SPECIMENS else 0


def _score_fossil(specimen: Sample, chosen: Inputs) -> float:
    """A damaged specimen is the default, unless it is one of several in the sample."""
    sample = chosen.get("sample")
    if sample and specimen.coordinates.shape[1:] != sample.coordinates.shape[1:]:
        return 0
    if specimen.complete.all():
        return 0 if sample and specimen.names[0] in sample.names else 0.5
    if not specimen.preserved_mask.any():
        return 0
    is_one_of_several = (
        sample and (~sample.complete).sum() > 1 and specimen.names[0] in sample.names
    )
    return 0.75 if is_one_of_several else 1


class Pca(Task[OrdinationSettings, Ordination]):
    title = "PCA"
    help = "Plot the main axes of shape variation, and where a damaged fossil may fall on them."
    job = "reconstruct"
    inputs = (
        TaskInput(
            "sample",
            "Sample",
            "Complete specimens make the axes. Damaged ones are projected onto them.",
            requirement="three or more specimens with all of their landmarks, none estimated",
            score_candidate=_score_sample,
            uses=frozenset({"landmarks", "meshes", "groups", "pairs"}),
        ),
        TaskInput(
            "fossil",
            "Fossil",
            "A specimen to project. Its missing landmarks are drawn many times from the sample.",
            requirement="a specimen with the same landmarks",
            score_candidate=_score_fossil,
            one_specimen=True,
            optional=True,
            uses=frozenset({"landmarks", "pairs"}),
        ),
    )
    settings = OrdinationSettings
    page = "pca"

    def run(self, inputs: Inputs, settings: OrdinationSettings, progress: Progress) -> Ordination:
        return compute_ordination(inputs["sample"], inputs.get("fossil"), settings, progress)

    def create_example(self) -> Mapping[str, Sample]:
        return {
            "Simulated crania": mc.simulated_crania(),
            "Simulated fossil": mc.simulated_fossil(),
        }

    def get_label(self, result: Ordination) -> str:
        fossil = f", with {result.placement.name}" if result.placement else ""
        return f"PCA of {result.settings.space}{fossil}"

    def list_charts(self, result: Ordination, focus: str) -> Sequence[Chart]:
        charts = [Chart("Scores", lambda: mc.pca_figure(result, False), result.tabulate_points)]
        if result.doubt:
            title, draw = "Beside the preserved landmarks", partial(mc.pca_figure, result)
            charts.append(Chart(title, draw, result.tabulate_points, "preserved scores"))
        if result.placement:
            draw = partial(mc.group_distances_figure, result)
            charts.append(Chart("Distance to groups", draw, result.tabulate_distances))
        draw = partial(mc.pca_variance_figure, result)
        return [*charts, Chart("Variance", draw, result.tabulate_variance)]

    def list_views(self, result: Ordination, focus: str) -> Sequence[View]:
        leading_indices = range(min(_VIEW_COMPONENT_COUNT, result.component_count))
        slider = Slider("Standard deviations", -4, 4, 2)
        return [
            View(
                f"Along PC {component_index + 1}",
                partial(_build_component_scene, result, component_index),
                slider,
            )
            for component_index in dict.fromkeys(
                [*result.get_plotted_components(result.components), *leading_indices]
            )
        ]


def _build_component_scene(
    result: Ordination, component_index: int, standard_deviations: float
) -> Scene:
    """Show the deformed shape, with a line from each landmark's mean position."""
    sample = result.sample
    deformation = deform_along_component(result, component_index, standard_deviations)
    mean, shape, mesh = deformation.mean, deformation.landmarks, deformation.mesh
    size = 1.0 if len(shape) <= _MAX_FULL_SIZE_LANDMARKS else 0.35
    keys = [SelectionKey(landmark=index) for index in range(len(shape))]
    layers: list[Layer] = [
        Points(shape, BLUE, keys, size, name="Landmarks"),
        Points(mean, GREY, size=size / 2, name="Mean"),
        Lines(np.stack([mean, shape], axis=1), VERMILION, 2.5 * size, name="Displacements"),
        Labels(shape, sample.scheme.names, optional=True),
    ]
    if mesh:
        layers.append(Surface(mesh.vertices, mesh.faces))
    else:
        edges = find_wireframe(mean[None], sample.scheme)
        layers.append(Lines(shape[edges], BLUE, name="Wireframe"))
    return Scene(
        layers,
        subject="PCA",
        unit=sample.unit,
        legend={f"PC {component_index + 1} at {standard_deviations:+.1f} SD": BLUE, "Mean": GREY},
        axes=estimate_anatomical_axes(mean, sample.scheme, mesh),
        anatomy=Anatomy(shape, sample.scheme.names, mesh) if sample.dimensions == 3 else None,
    )
