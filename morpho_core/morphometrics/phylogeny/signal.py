"""Phylogenetic signal, ancestral states, the phylomorphospace and phylogenetic PCA."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, ClassVar

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.sample import Sample
from morpho_core.model.table import SelectionKey, Table
from morpho_core.model.tree import Tree
from morpho_core.model.versioning import stored_as
from morpho_core.morphometrics.common.plot_data import ScatterData, ShapeContrast
from morpho_core.morphometrics.common.response import compute_principal_axes
from morpho_core.morphometrics.common.sensitivity import Statistic
from morpho_core.statistics.hypothesis_tests import SIGNIFICANCE_LEVEL
from morpho_core.statistics.permutation import (
    PermutationTest,
    draw_permutations,
    format_p_value,
    iterate_batches,
    summarize_permutations,
)

from .matching import tabulate_unmatched
from .species import PhylogeneticResult, PhylogenySettings, SpeciesData, run_phylogenetic_analysis

ADAMS_2014 = (
    "Adams DC (2014). A generalized K statistic for estimating phylogenetic signal from shape and "
    "other high-dimensional multivariate data. Systematic Biology 63:685-697."
)
REVELL_2009 = (
    "Revell LJ (2009). Size-correction and principal components for interspecific comparative "
    "studies. Evolution 63:3258-3268."
)
_MAX_TABLE_COMPONENTS = 20


@dataclass(frozen=True, eq=False)
class TreeOrdination:
    """The `variances` of all components, and the `scores` of tips and `ancestor_scores` on them."""

    variances: Annotated[FloatArray, stored_as("variances")]
    scores: Annotated[FloatArray, stored_as("scores")]
    ancestor_scores: Annotated[FloatArray, stored_as("ancestor_scores")]

    @property
    def proportions(self) -> FloatArray:
        return np.asarray(self.variances / self.variances.sum())


@dataclass(frozen=True, eq=False, kw_only=True)
class PhylogeneticSignal(PhylogeneticResult):
    """The result of `analyze_phylogeny`.

    Attributes
    ----------
    signal : PermutationTest
        K as its `value`, with `z_score` and `p_value`.
    species : tuple of str
        The tips, in the order of the scores.
    ordinary_pca, phylogenetic_pca
        Each with `variances`, `proportions`, `scores` and `ancestor_scores`.
    ancestors : tuple of (str, str)
        For each internal node, the root first, two tips whose last common ancestor it is.
    ancestral_states : ndarray of shape (ancestors, variables)
        The maximum-likelihood estimates under Brownian motion.
    unmatched : tuple
        Each `name` that is not in the tree, with a `suggestion` for it.
    """

    kind: ClassVar[str] = "phylogenetic signal"

    settings: Annotated[PhylogenySettings, stored_as("settings")]
    signal: Annotated[PermutationTest, stored_as("signal")]
    species: Annotated[tuple[str, ...], stored_as("species")]
    ordinary_pca: Annotated[TreeOrdination, stored_as("ordinary_pca")]
    phylogenetic_pca: Annotated[TreeOrdination, stored_as("phylogenetic_pca")]
    ancestors: Annotated[tuple[tuple[str, str], ...], stored_as("ancestors")]
    ancestral_states: Annotated[FloatArray, stored_as("ancestral_states")]
    tree_description: Annotated[str, stored_as("tree_description")]

    def headline(self) -> str:
        signal = self.signal
        verdict = "significant" if signal.p_value <= SIGNIFICANCE_LEVEL else "no significant"
        return (
            f"Among {len(self.species):,} species there is {verdict} phylogenetic signal in "
            f"{self.space.title} (K = {signal.value:.2f}, {format_p_value(signal.p_value)})."
        )

    def explain_analysis(self) -> str:
        return "K is near 1 under Brownian motion, and lower if relatives are less alike than that."

    def list_statistics(self) -> list[Statistic]:
        return [Statistic("K", self.signal.value, self.signal.p_value)]

    def tabulate_signal(self) -> Table:
        row = len(self.species), self.signal.value, self.signal.z_score, self.signal.p_value
        return Table("Phylogenetic signal", ["Species", "K", "Z", "P"], [row])

    def tabulate_ancestors(self) -> Table:
        values = self.ancestral_states.tolist()
        rows = [(*tips, *states) for tips, states in zip(self.ancestors, values, strict=True)]
        columns = ["Ancestor of", "And of", *self.space.list_variable_names()]
        return Table("Ancestral states", columns, rows)

    def list_tables(self) -> list[Table]:
        tables = [self.tabulate_signal()]
        tables += [tabulate_unmatched(self.unmatched)] if self.unmatched else []
        for title, pca in (("PCA", self.ordinary_pca), ("Phylogenetic PCA", self.phylogenetic_pca)):
            labels = [f"PC {index + 1}" for index in range(len(pca.variances))]
            variances = zip(labels, pca.variances.tolist(), pca.proportions.tolist(), strict=True)
            columns = ["Component", "Variance", "Proportion"]
            tables.append(Table(f"{title} variances", columns, list(variances)))
            scores = pca.scores.T[:_MAX_TABLE_COMPONENTS].tolist()
            rows = list(zip(self.species, *scores, strict=True))
            keys = [SelectionKey(name) for name in self.scatters[0].names]
            tables.append(Table(f"{title} scores", ["Species", *labels[: len(scores)]], rows, keys))
        return [*tables, self.tabulate_ancestors()]

    def describe_analysis(self) -> str:
        return (
            f"{self.tree_description} Phylogenetic signal was measured by the multivariate K "
            f"(Adams 2014), and tested by {self.settings.permutation_count:,} permutations of the "
            "species among the tips. Ancestral states were maximum-likelihood estimates under "
            "Brownian motion, and were projected onto the ordinary principal components and onto "
            "those of the evolutionary covariance (Revell 2009)."
        )

    def list_references(self) -> list[str]:
        return [ADAMS_2014, REVELL_2009]


def analyze_phylogeny(
    sample: Sample, tree: Sample, *, progress: Progress = SILENT, **settings: object
) -> PhylogeneticSignal:
    """Test for phylogenetic signal (Adams 2014), and ordinate the species with their ancestors.

    Parameters
    ----------
    sample : Sample
        Landmarks, corresponding meshes or measurements. Each species' specimens are averaged.
    tree : Sample
        From `read_tree`. It is pruned to the sample's species.
    progress : Progress, optional
        Receives the progress, and can cancel the analysis.
    **settings
        `species_column`, `name_corrections` (each "name = tip"), and `permutation_count`, `seed`,
        `response` and `draw_count` as for `fit_linear_model`.

    Returns
    -------
    PhylogeneticSignal
        With `signal`, `ordinary_pca`, `phylogenetic_pca`, `ancestral_states` and `unmatched`.
    """
    options = PhylogenySettings.from_values(**settings)
    return run_phylogenetic_analysis(
        sample, tree, options, partial(_analyze_species, options), progress
    )


def _analyze_species(
    settings: PhylogenySettings, species: SpeciesData, progress: Progress
) -> PhylogeneticSignal:
    response, tree = species.response, species.tree
    whitening = species.whitening
    precision = whitening.T @ whitening
    root = precision.sum(axis=0) @ response.values / precision.sum()
    deviations = response.values - root
    states = root + species.shared_lengths @ precision @ deviations
    states[tree.tip_nodes] = response.values
    internal_nodes = np.unique(tree.parents)

    ordinations, scatters, contrasts = [], [], []
    groups = response.sample.groups
    if len(set(groups)) > len(groups) / 2:
        groups = ("",) * len(groups)
    for title, prefix, center, independent in (
        ("Phylomorphospace", "PC", response.values.mean(axis=0), response.centered),
        ("Phylogenetic PCA", "Phylogenetic PC", root, whitening @ deviations),
    ):
        axes = compute_principal_axes(independent)
        scores = (states - center) @ axes.T
        variances = ((independent @ axes.T) ** 2).sum(axis=0) / (len(response) - 1)
        ordination = TreeOrdination(variances, scores[tree.tip_nodes], scores[internal_nodes])
        ordinations.append(ordination)
        titles = [f"{prefix} {i + 1} ({p:.1%})" for i, p in enumerate(ordination.proportions[:2])]
        points = scores[:, :2]
        if len(axes) == 1:
            titles = ["Distance from the root", response.space.list_variable_names()[0]]
            points = np.column_stack([species.shared_lengths.max(axis=1), states[:, 0]])
        branches = np.stack([points[tree.parents], points], axis=1)[1:]
        names, tip_points = response.sample.names, points[tree.tip_nodes]
        scatters.append(
            ScatterData(
                title,
                (titles[0], titles[1]),
                names,
                groups,
                tip_points,
                len(axes) > 1,
                branches,
                point_labels=tree.tip_names,
            )
        )
        for index, axis in enumerate(axes[:2] if response.space.has_shape else []):
            start, end = (center + x * axis for x in np.sort(ordination.scores[:, index])[[0, -1]])
            contrasts.append(
                ShapeContrast(f"{prefix} {index + 1}", ("Lowest", "Highest"), start, end)
            )
    return PhylogeneticSignal(
        settings=settings,
        space=response.space,
        signal=_test_signal(species, precision, settings, progress),
        species=tree.tip_names,
        ordinary_pca=ordinations[0],
        phylogenetic_pca=ordinations[1],
        ancestors=_name_ancestors(tree),
        ancestral_states=states[internal_nodes],
        tree_description=species.description,
        scatters=tuple(scatters)
        if len(ordinations[0].variances) > 1
        else (replace(scatters[0], title="Phenogram"),),
        contrasts=tuple(contrasts),
    )


def _test_signal(
    species: SpeciesData, precision: FloatArray, settings: PhylogenySettings, progress: Progress
) -> PermutationTest:
    scores = species.response.scores
    count, gram = len(scores), scores @ scores.T
    root_weights = precision.sum(axis=0) / precision.sum()
    quadratic_form = precision - precision.sum() * np.outer(root_weights, root_weights)
    depths = species.shared_lengths[species.tree.tip_nodes].diagonal()
    expected = (depths.sum() - count / precision.sum()) / (count - 1)
    permutations = draw_permutations(count, settings.permutation_count, settings.seed)
    ratios = []
    for orders in iterate_batches(permutations, count**2, progress):
        grams = np.array([gram.take(order, axis=0).take(order, axis=1) for order in orders])
        about_root = np.trace(gram) + count * (grams @ root_weights) @ root_weights
        ratios.append(about_root / np.tensordot(grams, quadratic_form, 2) / expected)
    return summarize_permutations(np.concatenate(ratios))[0]


def _name_ancestors(tree: Tree) -> tuple[tuple[str, str], ...]:
    """Name each internal node by the first tips of its first two children."""
    first_tips = tree.list_descendants().argmax(axis=1)
    names: dict[int, list[str]] = {}
    for node, parent in enumerate(tree.parents[1:].tolist(), 1):
        names.setdefault(parent, []).append(tree.tip_names[first_tips[node]])
    return tuple((names[node][0], names[node][1]) for node in sorted(names))
