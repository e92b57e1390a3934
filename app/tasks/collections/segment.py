"""Cut every specimen of a collection into the same regions."""

from collections.abc import Mapping, Sequence
from functools import partial

import morpho_core as mc
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.shapespace.template.segmentation import Segmentation, SegmentSettings

from ...scenes.comparison import build_common_frame_scene, build_gallery_view
from ...scenes.scene import Scene, Surface, View
from ..base import Chart, Export, Inputs, Task
from ..comparison.common import get_displayed_index, make_example_molars
from .common import TEMPLATE_INPUT, build_mesh_export, build_template_scene

_MAX_LEGEND_ENTRIES = 12


class SegmentTask(Task[SegmentSettings, Segmentation]):
    title = "Consistent segments"
    help = "Cut every scan into the same regions, and measure each one's area and sharpness."
    job = "compare"
    inputs = (TEMPLATE_INPUT,)
    settings = SegmentSettings
    page = "collections"
    opens_in_3d = True

    def run(self, inputs: Inputs, settings: SegmentSettings, progress: Progress) -> Segmentation:
        return mc.segment_surfaces(inputs["template"], progress=progress, **dict(settings))

    def create_example(self) -> Mapping[str, Sample]:
        return make_example_molars()

    def get_label(self, result: Segmentation) -> str:
        suffix = ", no template" if result.settings.method == "spectral" else ""
        return f"{result.settings.count} segments{suffix}"

    def list_charts(self, result: Segmentation, focus: str) -> Sequence[Chart]:
        from morpho_core.figures.shapespace.template import plot_segments

        return [
            Chart("Areas", partial(plot_segments, result, "area"), result.tabulate_segments),
            Chart("ariaDNE", partial(plot_segments, result, "ariadne"), result.tabulate_segments),
        ]

    def list_specimens(self, result: Segmentation) -> Sequence[str]:
        return result.template.sample.names

    def list_views(self, result: Segmentation, focus: str) -> Sequence[View]:
        from morpho_core.figures.shapespace.template import get_segment_colors

        template, template_colors = result.template, get_segment_colors(result.template_labels)
        index = get_displayed_index(template.sample.names, template.sample.groups, focus)
        return [
            build_gallery_view(
                template.space,
                focus,
                lambda other: get_segment_colors(result.get_preserved_labels(other)),
            ),
            View("One specimen", lambda _: _build_specimen_scene(result, index)),
            View("Template", lambda _: build_template_scene(template.mesh, template_colors)),
        ]

    def list_exports(self, result: Segmentation) -> Sequence[Export]:
        return [build_mesh_export("Segments as meshes", result.extract_meshes)]


def _build_specimen_scene(result: Segmentation, index: int) -> Scene:
    from morpho_core.figures.shapespace.template import SEGMENT_COLORS, get_segment_colors

    mesh, legend = result.template.space.get_aligned_mesh(index), {}
    if result.settings.count <= _MAX_LEGEND_ENTRIES:
        colors = SEGMENT_COLORS[: result.settings.count]
        legend = {f"Segment {number}": color for number, color in enumerate(colors, 1)}
    surface = Surface(
        mesh.vertices, mesh.faces, get_segment_colors(result.get_preserved_labels(index))
    )
    return build_common_frame_scene([surface], "Template", legend)
