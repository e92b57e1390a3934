"""Find each scan's missing, broken and extra regions."""

from collections.abc import Mapping, Sequence

import numpy as np

import morpho_core as mc
from morpho_core.examples.broken_molars import chip_crown
from morpho_core.figures.common.colors import BONE, SKY
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.shapespace.comparison.damage_report import DamageReport, report_damage
from morpho_core.shapespace.comparison.settings import DamageSettings
from morpho_core.shapespace.damage.marks import MARKS_COLUMN

from ...scenes.comparison import build_gallery_view
from ...scenes.damage import build_damage_scene
from ...scenes.scene import View
from ..base import Chart, Inputs, RunNext, Task
from . import common


class FindDamageTask(Task[DamageSettings, DamageReport]):
    title = "Find damage"
    help = "Show what each scan lacks, and its broken and extra surface, and correct that by hand."
    job = "compare"
    inputs = (common.SCANS_INPUT,)
    settings = DamageSettings
    page = "broken-teeth"
    opens_in_3d = True
    live = True

    def run(self, inputs: Inputs, settings: DamageSettings, progress: Progress) -> DamageReport:
        return report_damage(inputs["scans"], settings, progress, common.create_backend())

    def create_example(self) -> Mapping[str, Sample]:
        molars = mc.simulated_molars(6)
        return {"Simulated molars, one chipped": chip_crown(molars, 0)}

    def list_used_columns(self, settings: DamageSettings) -> Sequence[str]:
        return [MARKS_COLUMN]

    def get_advice(self, inputs: Inputs, settings: DamageSettings) -> str:
        return "Comparisons find damage themselves. Use this to see it, and to correct it."

    def get_label(self, result: DamageReport) -> str:
        return "Damage"

    def list_charts(self, result: DamageReport, focus: str) -> Sequence[Chart]:
        from morpho_core.figures.shapespace.damage import plot_area_fractions

        names = result.collection.names
        fractions = np.array([shape.preserved_fraction for shape in result.collection.shapes])
        return [
            Chart(
                "Preservation",
                lambda: plot_area_fractions(names, fractions, "Preserved (%)"),
                result.tabulate_preservation,
            ),
            common.build_orientation_chart(result),
        ]

    def list_specimens(self, result: DamageReport) -> Sequence[str]:
        return common.move_to_front(result.collection.names, result.collection.get_damage_focus(""))

    def list_views(self, result: DamageReport, focus: str) -> Sequence[View]:
        collection = result.collection
        index, is_damaged = collection.get_damage_focus(focus), collection.damaged_mask
        rotation = result.orientation.rotations[index]
        return [
            View("Damage", lambda _: build_damage_scene(collection, index, rotation)),
            build_gallery_view(
                result,
                focus,
                lambda other: SKY if is_damaged[other] else BONE,
                {"Damaged": SKY} if collection.damage else {},
            ),
        ]

    def list_follow_ups(self, result: DamageReport, focus: str) -> Sequence[RunNext]:
        roles, settings = {"scans": "scans"}, common.get_orientation_settings(result)
        name = result.collection.names[result.collection.get_damage_focus(focus)]
        return [
            RunNext("Compare surfaces", "compare", roles, settings),
            RunNext("Crop crowns", "crop_crowns", roles, settings),
            *common.build_correction_steps(self.id, result, name),
        ]
