"""Map one mesh onto every specimen of a comparison, for mean shapes and PCA."""

from collections.abc import Mapping, Sequence
from functools import partial

import morpho_core as mc
from morpho_core.figures.common.appearance import get_group_styles
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.shapespace.template.surface import TemplateSettings, TemplateSurface

from ...scenes.comparison import compute_position_colors
from ...scenes.gallery import build_gallery_scene
from ...scenes.scene import GalleryItem, Points, Scene, Slider, View
from ..base import Chart, Export, Inputs, RunNext, Task
from ..comparison import common
from .common import build_mesh_export, build_template_scene

_DISPLAYED_COMPONENT_COUNT = 3
_DISPLAYED_NEIGHBOUR_COUNT = 3
_MAX_DISPLAYED_MEANS = 60
_METHOD_LABELS = {
    "template": "Template",
    "spectral": "Template by eigenvectors",
    "eop": "Template by propagation",
    "tree": "Template by tree",
}


class TemplateTask(Task[TemplateSettings, TemplateSurface]):
    title = "Template and mean shapes"
    opens_in_3d = True
    help = "Give all the scans of a comparison the same points, for mean shapes, PCA and more."
    job = "compare"
    inputs = (common.SPACE_INPUT,)
    settings = TemplateSettings
    page = "collections"

    def run(
        self, inputs: Inputs, settings: TemplateSettings, progress: Progress
    ) -> TemplateSurface:
        return mc.build_template(inputs["space"], progress=progress, **dict(settings))

    def create_example(self) -> Mapping[str, Sample]:
        return common.make_example_molars()

    def get_label(self, result: TemplateSurface) -> str:
        return _METHOD_LABELS[result.settings.method]

    def list_charts(self, result: TemplateSurface, focus: str) -> Sequence[Chart]:
        from morpho_core.figures.shapespace import template as figures

        charts = [
            Chart("PCA", partial(figures.plot_template_pca, result), result.tabulate_scores),
            Chart(
                "Agreement of the maps",
                partial(figures.plot_template_convergence, result),
                result.tabulate_iterations,
            ),
        ]
        if result.diffusion_coordinates is not None:
            indices = _get_contrasting_pair(result, focus)
            draw = partial(figures.plot_diffusion_coordinates, result, indices)
            tabulate = partial(result.tabulate_diffusion_coordinates, indices)
            charts.append(Chart("Diffusion coordinates", draw, tabulate))
        return charts

    def list_specimens(self, result: TemplateSurface) -> Sequence[str]:
        return result.sample.names

    def list_views(self, result: TemplateSurface, focus: str) -> Sequence[View]:
        sample, slider = result.sample, Slider("Standard deviations", -3, 3, 2)
        index = common.get_displayed_index(sample.names, sample.groups, focus)
        views = []
        if sample.group_members:
            views.append(View("Group means", lambda _: _build_group_mean_scene(result)))
        views += [
            View("Template", lambda _: build_template_scene(result.mesh)),
            View("Corresponding points", lambda _: _build_correspondence_scene(result, index)),
        ]
        if result.diffusion_coordinates is not None:
            views.append(
                View("Diffusion coordinates", lambda _: _build_diffusion_scene(result, focus))
            )
        fitted_count = int(result.space.matrix.fitted_mask.sum())
        for axis in range(min(_DISPLAYED_COMPONENT_COUNT, fitted_count - 1)):
            build_scene = partial(_build_component_scene, result, axis)
            views.append(View(f"Along PC {axis + 1}", build_scene, slider))
        return views

    def list_exports(self, result: TemplateSurface) -> Sequence[Export]:
        return [
            build_mesh_export("Mean shapes", result.get_mean_shapes),
            build_mesh_export("Corresponding meshes", result.corresponding_meshes),
        ]

    def list_follow_ups(self, result: TemplateSurface, focus: str) -> Sequence[RunNext]:
        roles = {"template": "result"}
        steps = [
            RunNext("Divide into segments", "segment", roles),
            RunNext("Place landmarks", "collection_landmarks", roles),
        ]
        if len(result.sample.group_members) > 1:
            steps.append(RunNext("Compare two groups", "group_difference", roles))
        return steps


def _get_contrasting_pair(result: TemplateSurface, focus: str) -> tuple[int, int]:
    """Return the displayed specimen, and the one least like it."""
    sample = result.sample
    index = common.get_displayed_index(sample.names, sample.groups, focus)
    return index, int(result.space.matrix.find_nearest(index, len(sample))[-1])


def _build_diffusion_scene(result: TemplateSurface, focus: str) -> Scene:
    from morpho_core.figures.shapespace import template as figures

    assert result.diffusion_coordinates is not None
    layers, legend = [], {}
    indices = _get_contrasting_pair(result, focus)
    for index, color in zip(indices, figures.SPECIMEN_COLORS, strict=True):
        layers.append(Points(result.diffusion_coordinates[index], color, size=0.7))
        legend[result.sample.names[index]] = color
    return Scene(layers, "Diffusion coordinates", legend=legend)


def _build_group_mean_scene(result: TemplateSurface) -> Scene:
    """Show the groups' mean shapes: those of the largest groups, if there are too many."""
    from morpho_core.figures.common.style import truncate_name

    members = result.sample.group_members
    groups = sorted(members, key=lambda group: -len(members[group]))[:_MAX_DISPLAYED_MEANS]
    items = []
    for group, style in get_group_styles(groups).items():
        label, note = truncate_name(style.name, 20), f"n = {len(members[group])}"
        items.append(GalleryItem(result.mean_shape(group), label, style.color, note=note))
    return build_gallery_scene(items, "Group means")


def _build_correspondence_scene(result: TemplateSurface, index: int) -> Scene:
    from morpho_core.figures.common.style import truncate_name

    colors, names = compute_position_colors(result.mesh.vertices), result.sample.names
    items = [GalleryItem(result.mesh, "Template", colors)]
    for other in (
        index,
        *result.space.matrix.find_nearest(index, _DISPLAYED_NEIGHBOUR_COUNT).tolist(),
    ):
        mesh = Mesh(result.aligned[other], result.get_preserved_faces(other), names[other])
        items.append(GalleryItem(mesh, truncate_name(mesh.name, 14), colors))
    return build_gallery_scene(items, "Corresponding points")


def _build_component_scene(result: TemplateSurface, axis: int, deviations: float) -> Scene:
    return build_template_scene(result.shape_along(axis, deviations))
