"""Assign whole or broken scans to the groups of a reference collection, or to none."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

import morpho_core as mc
from morpho_core.examples.broken_molars import chip_crown
from morpho_core.figures.common.appearance import get_group_name
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.registration.pairwise.poses import rotate_mesh
from morpho_core.shapespace.damage.marks import MARKS_COLUMN
from morpho_core.shapespace.unknowns.classify import classify_sample
from morpho_core.shapespace.unknowns.result import ClassificationSettings, SurfaceClassification

from ...scenes.damage import build_damage_scene
from ...scenes.gallery import build_gallery_scene
from ...scenes.scene import GalleryItem, Scene, View
from ..base import Chart, Inputs, RunNext, Task, TaskInput
from . import common

_DISPLAYED_NEIGHBOUR_COUNT = 3


def _score_unknowns(sample: Sample, chosen: Inputs) -> float:
    """Prefer scans without groups, and then the fewest."""
    if not sample.has_meshes:
        return 0
    return (1 if all(sample.groups) else 2) + 1 / len(sample)


def _score_reference(sample: Sample, chosen: Inputs) -> float:
    return common.count_scans(sample) if len(sample.group_members) > 1 else 0


class ClassifyTask(Task[ClassificationSettings, SurfaceClassification]):
    title = "Classify unknowns"
    help = "Assign whole or broken teeth to the groups of a collection, or to none of them."
    job = "compare"
    inputs = (
        TaskInput(
            "unknowns",
            "Unknowns",
            "Whole or broken scans, in any pose and from either side.",
            requirement="scans to classify. Drop a mesh file on the window",
            score_candidate=_score_unknowns,
            uses=frozenset({"meshes", "groups"}),
        ),
        TaskInput(
            "reference",
            "Reference",
            "Scans of the same tooth or bone, with groups such as their genus.",
            requirement="a collection of scans in two or more groups",
            score_candidate=_score_reference,
            uses=frozenset({"meshes", "groups"}),
        ),
    )
    settings = ClassificationSettings
    page = "broken-teeth"
    live = True

    def run(
        self, inputs: Inputs, settings: ClassificationSettings, progress: Progress
    ) -> SurfaceClassification:
        unknowns, reference = inputs["unknowns"], inputs["reference"]
        return classify_sample(unknowns, reference, settings, progress, common.create_backend())

    def create_example(self) -> Mapping[str, Sample]:
        molars = chip_crown(mc.simulated_molars(10), 9)
        fossil = Sample(names=("Chipped molar",), meshes=molars.meshes[9:], unit=molars.unit)
        return {"Simulated molars": molars.select(range(9)), "Simulated fossil": fossil}

    def list_used_columns(self, settings: ClassificationSettings) -> Sequence[str]:
        return [MARKS_COLUMN]

    def get_advice(self, inputs: Inputs, settings: ClassificationSettings) -> str:
        return (
            "The reference is prepared on the first run, and later unknowns take about a second "
            "each. If both inputs are one sample, its scans without a group are the unknowns."
        )

    def get_label(self, result: SurfaceClassification) -> str:
        return "Classification"

    def list_charts(self, result: SurfaceClassification, focus: str) -> Sequence[Chart]:
        from morpho_core.figures.shapespace.assignment import (
            plot_group_scores,
            plot_reference_scores,
            plot_unknowns_in_space,
        )

        index = result.unknowns.get_damage_focus(focus)
        return [
            Chart(
                "Nearest groups",
                partial(plot_group_scores, result, index),
                partial(result.tabulate_groups, index),
            ),
            Chart(
                "Shape space (MDS)",
                partial(plot_unknowns_in_space, result),
                result.tabulate_positions,
            ),
            Chart(
                "Against the reference",
                partial(plot_reference_scores, result),
                result.tabulate_calibration,
            ),
        ]

    def list_specimens(self, result: SurfaceClassification) -> Sequence[str]:
        return common.move_to_front(result.unknowns.names, result.unknowns.get_damage_focus(""))

    def list_views(self, result: SurfaceClassification, focus: str) -> Sequence[View]:
        index = result.unknowns.get_damage_focus(focus)
        rotation, name = result.rotations[index], result.unknowns.names[index]
        return [
            View(
                "With its nearest",
                lambda _: _build_neighbour_scene(result, index),
                caption=f"{name} beside its nearest references and their elastic distances, all "
                f"at one size{' and mirrored to one side' if result.settings.mirror else ''}",
            ),
            View(
                "Damage",
                lambda _: build_damage_scene(result.unknowns, index, rotation),
                caption=f"The damage found on {name}",
            ),
        ]

    def list_follow_ups(self, result: SurfaceClassification, focus: str) -> Sequence[RunNext]:
        name = result.unknowns.names[result.unknowns.get_damage_focus(focus)]
        return common.build_intact_steps(
            self.id, ["unknowns", "reference"], result.unknowns, result.settings.intact, name
        )


def _build_neighbour_scene(result: SurfaceClassification, index: int) -> Scene:
    from morpho_core.figures.common.style import truncate_name

    name, shape = result.unknowns.names[index], result.unknowns.shapes[index]
    mesh = shape.preserved_mesh
    mesh = replace(mesh, vertices=shape.normalize_points(mesh.vertices))
    group = result.assignments.assigned_groups[index]
    note = f"{truncate_name(get_group_name(group), 21)}?" if group else "In no group"
    items = [
        GalleryItem(
            rotate_mesh(mesh, result.rotations[index], name), truncate_name(name, 18), note=note
        )
    ]
    matrix, distances = result.space.matrix, result.distances[index]
    for other in np.argsort(distances)[:_DISPLAYED_NEIGHBOUR_COUNT].tolist():
        label = f"{truncate_name(matrix.names[other], 14)} at {distances[other]:.3f}"
        note = truncate_name(get_group_name(matrix.groups[other]), 22)
        items.append(GalleryItem(result.space.get_aligned_mesh(other), label, note=note))
    return build_gallery_scene(items, "An unknown and its nearest")
