"""Permutation tests of the separation of all groups, and of each pair."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.progress import Progress
from morpho_core.model.versioning import stored_as
from morpho_core.numerics.graphs import list_all_pairs
from morpho_core.statistics.permutation import (
    PermutationTest,
    draw_permutations,
    project_permuted,
    summarize_permutations,
)
from morpho_core.statistics.vector_comparisons import compute_distances

from .model import DiscriminantModel
from .settings import CvaSettings

MAX_COMPARED_GROUPS = 20
# Keeps the covariance of a permutation invertible, where discrete data would make it singular.
_RIDGE = 1e-12

type Tests = tuple[PermutationTest, ...]


@dataclass(frozen=True)
class Separation:
    """`overall` tests Pillai's trace in a CVA, and otherwise R². Pairs follow `list_all_pairs`."""

    overall: Annotated[PermutationTest, stored_as("overall")]
    euclidean: Annotated[tuple[PermutationTest, ...], stored_as("euclidean")] = ()
    mahalanobis: Annotated[tuple[PermutationTest, ...], stored_as("mahalanobis")] = ()


def compute_separation(
    values: FloatArray,
    codes: IntArray,
    model: DiscriminantModel | None,
    settings: CvaSettings,
    progress: Progress,
) -> Separation:
    """Test the groups in centred `values`, which are the components of `model` if there is one."""
    counts = np.bincount(codes)
    permutations = draw_permutations(len(codes), settings.permutation_count, settings.seed)
    first, second = list_all_pairs(len(counts)).T

    def compute_grams(points: FloatArray) -> FloatArray:
        weights = (codes == np.arange(len(counts))[:, None]) / counts[:, None]
        batches = project_permuted(weights, points, permutations, progress)
        return np.concatenate([means @ means.mT for means in batches])

    def test_distances(grams: FloatArray) -> Tests:
        return tuple(summarize_permutations(compute_distances(grams, first, second)))

    # With a unit total sum of squares, that within groups follows from the means alone.
    grams = compute_grams(values / np.linalg.norm(values, axis=0 if model else None))
    (overall,) = summarize_permutations(np.diagonal(grams, axis1=1, axis2=2) @ counts)
    if len(counts) > MAX_COMPARED_GROUPS:
        return Separation(overall)
    if settings.pairwise_test == "morpho":
        mahalanobis = test_distances(compute_grams(model.canonical.values)) if model else ()
        return Separation(overall, test_distances(compute_grams(values)), mahalanobis)
    mahalanobis = ()
    if model:
        within = (1 + _RIDGE) * np.eye(len(counts)) - grams * counts
        mahalanobis = test_distances((len(codes) - len(counts)) * np.linalg.solve(within, grams))
    return Separation(overall, _test_within_pairs(values, codes, settings, progress), mahalanobis)


def _test_within_pairs(
    values: FloatArray, codes: IntArray, settings: CvaSettings, progress: Progress
) -> Tests:
    """Test each Euclidean distance by exchanging the members of its two groups only."""
    counts, distributions = np.bincount(codes), []
    for first, second in progress.track_items(list_all_pairs(len(counts)).tolist(), "Permuting"):
        rows = np.flatnonzero((codes == first) | (codes == second))
        weights = np.where(codes[rows] == first, 1 / counts[first], -1 / counts[second])
        permutations = draw_permutations(len(rows), settings.permutation_count, settings.seed)
        batches = project_permuted(weights[None], values[rows], permutations)
        distributions.append(np.concatenate([np.linalg.norm(b, axis=(1, 2)) for b in batches]))
    return tuple(summarize_permutations(np.column_stack(distributions)))
