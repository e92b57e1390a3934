"""Two-block PLS, integration and modularity."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

import morpho_core as mc
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.morphometrics.common.selection import MIN_SPECIMENS, select_landmarks
from morpho_core.morphometrics.covariation.blocks import BlockSettings, parse_blocks
from morpho_core.morphometrics.covariation.integration import Integration, IntegrationSettings
from morpho_core.morphometrics.covariation.modularity import Modularity, ModularitySettings
from morpho_core.morphometrics.covariation.pls import (
    PlsSettings,
    TwoBlockPls,
    count_shared_landmarks,
)

from ...scenes.landmark_sets import build_landmark_set_scene
from ...scenes.scene import Scene, View
from ..base import Chart, Inputs
from .common import LANDMARK_SAMPLE_INPUT, SAMPLE_INPUT, StatisticsTask
from .effects import list_scatter_charts
from .pictures import SCAN_INPUT, ShapeChangeTask

_BLOCK_INPUT = replace(LANDMARK_SAMPLE_INPUT, uses=LANDMARK_SAMPLE_INPUT.uses | {"regions"})


def _score_second_block(second: Sample, chosen: Inputs) -> float:
    """The default has the first block's specimens, and other variables."""
    first = chosen.get("sample")
    if not first or not SAMPLE_INPUT.score_candidate(second, chosen) or second is first:
        return 0
    if len(set(first.names) & set(second.names)) < MIN_SPECIMENS:
        return 0.5 * (len(first) == len(second))
    is_alike = (
        first.scheme.names == second.scheme.names and first.columns.keys() == second.columns.keys()
    )
    return 0.5 if is_alike or count_shared_landmarks(first, second) else 1


class PlsTask(ShapeChangeTask[PlsSettings, TwoBlockPls]):
    title = "Two-block PLS"
    help = "Find how two sets of variables covary: two bones, or shape and measurements."
    inputs = (
        replace(SAMPLE_INPUT, title="First block"),
        replace(
            SAMPLE_INPUT,
            role="second",
            title="Second block",
            help="The same specimens, by name, with other landmarks, meshes or measurements.",
            score_candidate=_score_second_block,
            optional=True,
        ),
        SCAN_INPUT,
    )
    settings = PlsSettings
    page = "covariation"

    def analyze(self, inputs: Inputs, settings: PlsSettings, progress: Progress) -> TwoBlockPls:
        return mc.fit_pls(
            inputs["sample"], inputs.get("second"), progress=progress, **dict(settings)
        )

    def create_example(self) -> Mapping[str, Sample]:
        crania = replace(mc.simulated_crania(), meshes=())
        is_face = np.array(crania.scheme.regions) == "Face"
        return {
            "Simulated faces": select_landmarks(crania, np.flatnonzero(is_face)),
            "Simulated braincases": select_landmarks(crania, np.flatnonzero(~is_face)),
        }

    def list_result_charts(self, result: TwoBlockPls, focus: str) -> Sequence[Chart]:
        return list_scatter_charts(result.scatters)


def _describe_blocks(inputs: Inputs, settings: BlockSettings) -> str:
    blocks = parse_blocks(settings.blocks, inputs["sample"].scheme)
    counts = np.bincount(blocks.labels[blocks.labels >= 0])
    sizes = (f"{name} {count}" for name, count in zip(blocks.names, counts, strict=True))
    return f"Landmarks: {', '.join(sizes)}."


def _build_block_scene(result: Integration | Modularity, _: float) -> Scene:
    space, blocks = result.space, result.blocks
    assert space.scheme is not None
    sets = {
        name: np.flatnonzero(blocks.labels == code).tolist()
        for code, name in enumerate(blocks.names)
    }
    points = space.to_landmarks(space.mean)
    return build_landmark_set_scene(points, space.scheme, sets, "Blocks")


class IntegrationTask(ShapeChangeTask[IntegrationSettings, Integration]):
    title = "Integration"
    help = "Test whether blocks of landmarks, such as the face and the base, change together."
    inputs = (_BLOCK_INPUT, SCAN_INPUT)
    settings = IntegrationSettings
    page = "covariation"

    def analyze(
        self, inputs: Inputs, settings: IntegrationSettings, progress: Progress
    ) -> Integration:
        return mc.measure_integration(inputs["sample"], progress=progress, **dict(settings))

    def get_advice(self, inputs: Inputs, settings: IntegrationSettings) -> str:
        return _describe_blocks(inputs, settings)

    def list_result_charts(self, result: Integration, focus: str) -> Sequence[Chart]:
        return list_scatter_charts(result.scatters)

    def list_views(self, result: Integration, focus: str) -> Sequence[View]:
        return [
            *super().list_views(result, focus),
            View("Blocks", partial(_build_block_scene, result)),
        ]


class ModularityTask(StatisticsTask[ModularitySettings, Modularity]):
    title = "Modularity"
    help = "Test whether blocks of landmarks are more independent than random blocks are."
    inputs = (_BLOCK_INPUT,)
    settings = ModularitySettings
    page = "covariation"

    def run(self, inputs: Inputs, settings: ModularitySettings, progress: Progress) -> Modularity:
        return mc.measure_modularity(inputs["sample"], progress=progress, **dict(settings))

    def get_advice(self, inputs: Inputs, settings: ModularitySettings) -> str:
        return _describe_blocks(inputs, settings)

    def list_result_charts(self, result: Modularity, focus: str) -> Sequence[Chart]:
        draw = partial(mc.plot_modularity, result)
        return [Chart("Covariance ratio", draw, result.tabulate_distribution)]

    def list_views(self, result: Modularity, focus: str) -> Sequence[View]:
        return [View("Blocks", partial(_build_block_scene, result))]
