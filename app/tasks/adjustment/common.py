"""The inputs and before-and-after views that sliding and retrodeformation share."""

from dataclasses import replace

import numpy as np

from morpho_core.model.sample import Sample
from morpho_core.reconstruction.adjustment.result import Adjustment

from ...scenes.scene import Layer, Lines, Points, Scene, Slider, View
from ...scenes.specimen import build_specimen_scene
from ..base import Chart, Inputs


def count_complete_references(sample: Sample, chosen: Inputs) -> int:
    """Return the number of complete specimens, or 0 if `sample` cannot guide the first input."""
    first = next(iter(chosen.values()), None)
    if first is None or sample.coordinates.shape[1:] != first.coordinates.shape[1:]:
        return 0
    if sample.names == first.names and len(sample) > 1:
        return 0
    is_same = np.array_equal(sample.coordinates, first.coordinates, equal_nan=True)
    return 0 if is_same else int(sample.complete.sum())


def list_adjusted_names(result: Adjustment) -> list[str]:
    return [result.sample.names[row] for row in result.adjusted_rows]


def find_focused_row(result: Adjustment, focus: str) -> int:
    rows = result.adjusted_rows
    return int(next((row for row in rows if result.sample.names[row] == focus), rows[0]))


def build_before_after_chart(result: Adjustment, row: int) -> Chart:
    from morpho_core.figures.reconstruction.adjustment import plot_before_after

    return Chart(
        "Before and after",
        lambda: plot_before_after(result, row),
        lambda: result.tabulate_movement(row),
    )


def build_before_after_views(result: Adjustment, row: int, view: str = "oblique") -> list[View]:
    from morpho_core.figures.reconstruction.adjustment import BEFORE_COLOR

    after = result.sample.select(row)
    subject = f"{after.names[0]}, {result.kind}"

    def build_displacement_scene(_: float) -> Scene:
        moved = result.movement[row] > 0
        start, end = result.before.coordinates[row, moved], after.coordinates[0, moved]
        layers: list[Layer] = [
            Points(start, BEFORE_COLOR, size=0.6),
            Lines(np.stack([start, end], axis=1), BEFORE_COLOR),
        ]
        scene = build_specimen_scene(after, 0, layers if moved.any() else ())
        legend = {"Before": BEFORE_COLOR}
        for label, color in scene.legend.items():
            legend["After" if label == "Observed" else label] = color
        return replace(scene, legend=legend, view=view, subject=subject)

    def build_interpolated_scene(fraction: float) -> Scene:
        start, end = result.before.coordinates[[row]], after.coordinates
        interpolated = replace(after, coordinates=end - (1 - fraction) * np.nan_to_num(end - start))
        old, new = result.before.meshes[row], after.meshes[0]
        if old is not None and new is not None and old.vertices is not new.vertices:
            vertices = old.vertices + fraction * (new.vertices - old.vertices)
            interpolated = interpolated.with_mesh(0, replace(new, vertices=vertices))
        # The standard views must not rotate as the slider moves.
        axes = build_specimen_scene(after, 0).axes
        return replace(build_specimen_scene(interpolated, 0), axes=axes, view=view, subject=subject)

    return [
        View("After", build_displacement_scene),
        View("Before to after", build_interpolated_scene, Slider("Before ↔ after")),
    ]
