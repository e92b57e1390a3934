"""The base class, input, charts and scene of the validation tasks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np

import morpho_core as mc
from morpho_core.figures.common.colors import GREY
from morpho_core.model.arrays import FloatArray
from morpho_core.model.result import Result
from morpho_core.model.sample import Sample
from morpho_core.model.settings import Settings
from morpho_core.model.table import SelectionKey, Table, append_unit
from morpho_core.reconstruction.validation.specimen_pool import MIN_TESTS

from ...scenes.scene import ColorScale, Layer, Points, Scene
from ...scenes.specimen import build_specimen_scene
from ..base import Chart, Inputs, Task, TaskInput

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _score_sample(sample: Sample, chosen: Inputs) -> float:
    count = int(sample.complete.sum()) if sample.landmark_count else 0
    return count if count > MIN_TESTS else 0


SAMPLE_INPUT = TaskInput(
    "sample",
    "Sample",
    "Complete specimens, grouped by species. Some are tested, and the rest are their reference.",
    requirement="three or more specimens with all of their landmarks",
    score_candidate=_score_sample,
    uses=frozenset({"landmarks", "groups", "pairs"}),
)


class ExperimentTask[S: Settings, R: Result](Task[S, R]):
    job = "reconstruct"
    inputs: ClassVar[Sequence[TaskInput]] = (SAMPLE_INPUT,)
    page = "validation"

    def create_example(self) -> Mapping[str, Sample]:
        return {"Simulated crania": mc.simulated_crania()}


def simulate_single_group() -> Mapping[str, Sample]:
    """Return one simulated group, for the analyses that are slow with three."""
    crania = mc.simulated_crania()
    return {"Simulated crania": crania.select(next(iter(crania.group_members.values())))}


def create_charts_in_both_scales(
    figures: Mapping[str, Callable[[bool], Figure]], tabulate: Callable[[], Table]
) -> list[Chart]:
    """Return each figure in the data's unit, then each as a percentage of centroid size."""
    return [
        Chart(title + suffix, partial(draw, percent), tabulate)
        for percent, suffix in ((False, ""), (True, ", % of size"))
        for title, draw in figures.items()
    ]


def build_error_scene(
    sample: Sample, specimen_index: int, errors: FloatArray, by_specimen: bool
) -> Scene:
    """Show a specimen with landmarks coloured by `errors`, and grey where those are NaN."""
    scene, points = build_specimen_scene(sample, specimen_index), sample.coordinates[specimen_index]
    layers: list[Layer] = [layer for layer in scene.layers if not isinstance(layer, Points)]
    tested_indices = np.flatnonzero(np.isfinite(errors))
    keys = [
        SelectionKey(sample.names[specimen_index] if by_specimen else None, index)
        for index in tested_indices.tolist()
    ]
    scale = ColorScale(errors[tested_indices], append_unit("Error", sample.unit))
    layers.append(Points(points[tested_indices], scale, keys, size=1.5))
    if (untested_mask := np.isnan(errors) & ~sample.missing[specimen_index]).any():
        layers.append(Points(points[untested_mask], GREY, size=0.7))
    return replace(scene, layers=layers, legend={"Not tested": GREY} if untested_mask.any() else {})
