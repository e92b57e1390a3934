"""Measure dental topography."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

import morpho_core as mc
from morpho_core.figures.common.colors import PALETTE
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.shapespace.crowns.measurement import measure_crowns
from morpho_core.shapespace.damage.marks import MARKS_COLUMN
from morpho_core.surfaces.dental.result import MAIN_MEASURES, ToothTopography, Topography
from morpho_core.surfaces.dental.settings import AXIS_COLUMN, TopographySettings

from ...scenes.scene import Color, ColorScale, Scene, Surface, View
from ..base import Chart, Inputs, RunNext, Task
from ..comparison.common import create_backend
from .scan_input import SCANS, find_focus_row

_NO_PATCH_COLOR = "#dddddd"
_SIGNED_MEASURES = ("Convex ariaDNE", "Concave ariaDNE")

ColoredMesh = tuple[Mesh, Color]


class MeasureTopography(Task[TopographySettings, Topography]):
    title = "Dental topography"
    help = "How sharp, tall and complex each crown is: ariaDNE, DNE, RFI and OPCR."
    job = "compare"
    inputs = (replace(SCANS, uses=frozenset({"meshes", "groups"})),)
    settings = TopographySettings
    page = "topography"
    opens_in_3d = True

    def run(self, inputs: Inputs, settings: TopographySettings, progress: Progress) -> Topography:
        return measure_crowns(inputs["scans"], settings, progress, create_backend())

    def create_example(self) -> Mapping[str, Sample]:
        return {"Simulated crowns": mc.simulated_molars(9, vertices=2500)}

    def list_used_columns(self, settings: TopographySettings) -> Sequence[str]:
        return [AXIS_COLUMN, MARKS_COLUMN]

    def get_advice(self, inputs: Inputs, settings: TopographySettings) -> str:
        return "Each measure depends on where the rim lies. Crop crowns cuts them all at one level."

    def get_label(self, result: Topography) -> str:
        return "Topography"

    def list_specimens(self, result: Topography) -> Sequence[str]:
        return result.names

    def list_charts(self, result: Topography, focus: str) -> Sequence[Chart]:
        from morpho_core.figures.surfaces.dental_topography import (
            MAX_CROWNS,
            has_few_groups,
            plot_crowns,
            topography_figure,
        )

        first = find_focus_row(focus, result.names) // MAX_CROWNS * MAX_CROWNS
        tabulate = result.tabulate_specimens
        crown_chart = Chart("Curvature maps", partial(plot_crowns, result, first), tabulate)
        if len(result.teeth) == 1:
            return [crown_chart]
        main_chart = Chart("Four measures", partial(topography_figure, result), tabulate)
        signed_chart = Chart(
            "Convex and concave", partial(topography_figure, result, _SIGNED_MEASURES), tabulate
        )
        if has_few_groups(result):
            return [main_chart, crown_chart, signed_chart]
        single_charts = [
            Chart(measure, partial(topography_figure, result, (measure,)), tabulate)
            for measure in MAIN_MEASURES
        ]
        return [*single_charts, crown_chart, main_chart, signed_chart]

    def list_views(self, result: Topography, focus: str) -> Sequence[View]:
        row = find_focus_row(focus, result.names)
        colorizers = {
            "ariaDNE, signed": _color_by_signed_curvature,
            "ariaDNE": _color_by_curvature,
            "DNE": _color_by_energy,
            "Relief": _color_by_height,
            "OPCR patches": _color_by_patch,
        }
        return [
            View(title, partial(_build_scene, result, row, colorize))
            for title, colorize in colorizers.items()
        ]

    def list_follow_ups(self, result: Topography, focus: str) -> Sequence[RunNext]:
        if not result.is_screened:
            return ()
        roles = {"scans": "scans"}
        return [
            RunNext("Crop crowns", "crop_crowns", roles),
            RunNext("Show the damage", "find_damage", roles),
        ]


def _build_scene(
    result: Topography,
    row: int,
    colorize: Callable[[Topography, ToothTopography], ColoredMesh],
    _: float,
) -> Scene:
    tooth = result.teeth[row]
    mesh, color = colorize(result, tooth)
    return Scene(
        [Surface(mesh.vertices, mesh.faces, color)],
        subject=f"{result.names[row]}, along {tooth.frame[2]}",
        unit=result.unit,
        axes=tooth.frame,
        view="top",
    )


def _color_by_signed_curvature(result: Topography, tooth: ToothTopography) -> ColoredMesh:
    from morpho_core.figures.surfaces.dental_topography import (
        CURVATURE_COLORMAP,
        compute_curvature_limit,
    )

    limit = compute_curvature_limit(result)
    return tooth.mesh, ColorScale(tooth.curvature, "Convexity", (-limit, limit), CURVATURE_COLORMAP)


def _color_by_curvature(result: Topography, tooth: ToothTopography) -> ColoredMesh:
    from morpho_core.figures.surfaces.dental_topography import compute_curvature_limit

    limits = 0, compute_curvature_limit(result)
    return tooth.mesh, ColorScale(np.abs(tooth.curvature), "Curvature", limits)


def _color_by_energy(result: Topography, tooth: ToothTopography) -> ColoredMesh:
    limit = max(float(np.quantile(other.dne_density, 0.95)) for other in result.teeth)
    return tooth.dne_mesh, ColorScale(tooth.dne_density, "Energy density", (0, limit))


def _color_by_height(result: Topography, tooth: ToothTopography) -> ColoredMesh:
    heights = tooth.mesh.vertices @ tooth.frame[2]
    title = f"Height ({result.unit})" if result.unit else "Height"
    return tooth.mesh, ColorScale(heights - heights.min(), title)


def _color_by_patch(result: Topography, tooth: ToothTopography) -> ColoredMesh:
    from matplotlib.colors import to_rgb

    # Aspect −1 selects the last color.
    palette = np.array([to_rgb(color) for color in (*PALETTE, _NO_PATCH_COLOR)])
    return tooth.patch_mesh, palette[tooth.aspects]
