"""Phylogenetic signal and ordination, and phylogenetic linear models."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import morpho_core as mc
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.model.tree import is_tree
from morpho_core.morphometrics.linear.terms import format_formula
from morpho_core.morphometrics.phylogeny.matching import match_tips
from morpho_core.morphometrics.phylogeny.pgls import PglsSettings, PhylogeneticModel
from morpho_core.morphometrics.phylogeny.signal import PhylogeneticSignal
from morpho_core.morphometrics.phylogeny.species import PhylogeneticResult, PhylogenySettings
from morpho_core.project.dependencies import SamplePart

from ..base import Chart, Inputs, RunNext, TaskInput
from .common import SAMPLE_INPUT
from .effects import create_anova_chart, list_scatter_charts
from .pictures import SCAN_INPUT, ShapeChangeTask


def _score_tree(tree: Sample, chosen: Inputs) -> float:
    """The tree that matches most species comes first."""
    if not is_tree(tree):
        return 0
    sample = chosen.get("sample")
    return 1 + len(set(match_tips(sample, tree).tips) - {""}) if sample else 1


_TREE_INPUT = TaskInput(
    "tree",
    "Tree",
    "A rooted phylogeny with branch lengths, from a Newick or NEXUS file.",
    requirement="a tree. Drop a Newick or NEXUS file on the window",
    score_candidate=_score_tree,
    uses=frozenset[SamplePart]({"columns"}),
)


class _PhylogenyTask[S: PhylogenySettings, R: PhylogeneticResult](ShapeChangeTask[S, R]):
    inputs: ClassVar[Sequence[TaskInput]] = (SAMPLE_INPUT, _TREE_INPUT, SCAN_INPUT)
    page = "phylogeny"

    def create_example(self) -> Mapping[str, Sample]:
        return {"Simulated tree": mc.simulate_tree(), "Simulated species": mc.simulate_species()}

    def get_advice(self, inputs: Inputs, settings: S) -> str:
        corrections = settings.name_corrections
        matches = match_tips(inputs["sample"], inputs["tree"], settings.species_column, corrections)
        return matches.describe_matches()

    def list_follow_ups(self, result: R, focus: str) -> Sequence[RunNext]:
        assert isinstance(result.settings, PhylogenySettings)
        suggested = [f"{e.name} = {e.suggestion}" for e in result.unmatched if e.suggestion]
        if not suggested:
            return []
        settings = {"name_corrections": (*result.settings.name_corrections, *suggested)}
        inputs = {task_input.role: task_input.role for task_input in self.inputs}
        return [RunNext("Accept suggested names", self.id, inputs, settings)]


class PhylogeneticSignalTask(_PhylogenyTask[PhylogenySettings, PhylogeneticSignal]):
    title = "Phylogenetic signal and PCA"
    help = "Test whether related species are alike, and draw their tree in shape space."
    settings = PhylogenySettings

    def analyze(
        self, inputs: Inputs, settings: PhylogenySettings, progress: Progress
    ) -> PhylogeneticSignal:
        sample, tree = inputs["sample"], inputs["tree"]
        return mc.analyze_phylogeny(sample, tree, progress=progress, **dict(settings))

    def get_label(self, result: PhylogeneticSignal) -> str:
        return "phylogenetic signal"

    def list_result_charts(self, result: PhylogeneticSignal, focus: str) -> Sequence[Chart]:
        return list_scatter_charts(result.scatters)


class PglsTask(_PhylogenyTask[PglsSettings, PhylogeneticModel]):
    title = "Phylogenetic linear model (PGLS)"
    help = "Test factors and covariates across species, allowing for their relatedness."
    settings = PglsSettings

    def analyze(
        self, inputs: Inputs, settings: PglsSettings, progress: Progress
    ) -> PhylogeneticModel:
        return mc.fit_pgls(inputs["sample"], inputs["tree"], progress=progress, **dict(settings))

    def get_advice(self, inputs: Inputs, settings: PglsSettings) -> str:
        model = settings.build_model(inputs["sample"], default_groups=False)
        return f"Model: {format_formula(model.formula)}\n{super().get_advice(inputs, settings)}"

    def get_label(self, result: PhylogeneticModel) -> str:
        return f"PGLS of {format_formula(result.formula)}"

    def list_result_charts(self, result: PhylogeneticModel, focus: str) -> Sequence[Chart]:
        return [create_anova_chart(result), *list_scatter_charts(result.scatters)]
