"""Simulated replicates, species and a tree, for the statistics of shape. None is real."""

from dataclasses import replace

import numpy as np

from morpho_core.landmarks.procrustes import gpa
from morpho_core.model.sample import Sample
from morpho_core.model.tree import Lineage, Tree, create_tree_sample

from .crania import NOTES, simulated_crania

_DIGITISING_ERROR = 0.4
_SPECIES_COUNT = 24


def simulate_replicates(seed: int = 0) -> Sample:
    """Simulate crania that were each digitised twice.

    Parameters
    ----------
    seed : int, default 0
        The random seed. Equal seeds give equal samples.

    Returns
    -------
    Sample
        90 digitisations of 45 individuals, with "Individual" and "Replicate" columns.
    """
    crania, rng = simulated_crania(seed), np.random.default_rng([seed, 11])
    columns = {title: cells * 2 for title, cells in crania.columns.items()}
    replicates = tuple(label for label in "12" for _ in crania.names)
    columns |= {"Individual": crania.names * 2, "Replicate": replicates}
    return Sample(
        rng.normal(np.tile(crania.coordinates, (2, 1, 1)), _DIGITISING_ERROR),
        tuple(f"{name}{suffix}" for suffix in "ab" for name in crania.names),
        crania.scheme,
        columns=columns,
        group_by=crania.group_by,
        individual_by="Individual",
        unit=crania.unit,
        notes=NOTES,
    )


def simulate_tree(seed: int = 0, tip_count: int = _SPECIES_COUNT) -> Sample:
    """Simulate a phylogeny by a pure-birth process.

    Parameters
    ----------
    seed : int, default 0
        The random seed. Equal seeds give equal trees.
    tip_count : int, default 24
        The number of species.

    Returns
    -------
    Sample
        One row for each tip, as from `read_tree`.
    """
    rng = np.random.default_rng([seed, 12])
    # Each living lineage has its ancestors' branches, its own node number and its time of origin.
    living: list[tuple[Lineage, int, float]] = [([], 1, 0.0), ([], 2, 0.0)]
    time = float(rng.exponential(1 / 2))
    while len(living) < tip_count:
        index, count = int(rng.integers(len(living))), len(living)
        ancestors, node, origin = living[index]
        path = [*ancestors, (node, time - origin)]
        living[index : index + 1] = [(path, 2 * count - 1, time), (path, 2 * count, time)]
        time += float(rng.exponential(1 / len(living)))
    lineages = [[*ancestors, (node, time - origin)] for ancestors, node, origin in living]
    names = [f"Simulated species {index + 1:02}" for index in range(tip_count)]
    return replace(create_tree_sample(names, lineages), notes=NOTES)


def simulate_species(seed: int = 0, tip_count: int = _SPECIES_COUNT) -> Sample:
    """Simulate one cranium for each tip of `simulate_tree`, evolved by Brownian motion.

    Parameters
    ----------
    seed : int, default 0
        The random seed, which is also that of the tree.
    tip_count : int, default 24
        The number of species.

    Returns
    -------
    Sample
        With 42 landmarks in mm, and a "Diet" column that has no effect on them.
    """
    crania, rng = simulated_crania(), np.random.default_rng([seed, 13])
    tree, fit = Tree.from_sample(simulate_tree(seed, tip_count)), gpa(crania)
    covariance = tree.compute_shared_lengths()[tree.tip_nodes]
    factor = np.linalg.cholesky(covariance / covariance.max())
    weights = factor @ rng.normal(size=(tip_count, len(crania))) / np.sqrt(len(crania))
    shapes = fit.consensus + np.tensordot(weights, fit.aligned - fit.consensus, 1)
    sizes = fit.centroid_sizes.mean() * np.exp(factor @ rng.normal(0, 0.2, tip_count))
    return Sample(
        shapes * sizes[:, None, None],
        tree.tip_names,
        crania.scheme,
        columns={"Diet": tuple(rng.choice(["Fruit", "Leaves"], tip_count).tolist())},
        group_by="Diet",
        unit=crania.unit,
        notes=NOTES,
    )
