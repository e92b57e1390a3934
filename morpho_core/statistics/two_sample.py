"""Two-sample permutation designs: exact for small groups, and paired within individuals."""

from dataclasses import dataclass
from itertools import combinations, product
from math import comb

import numpy as np

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray

from .permutation import draw_permutations, draw_signs

PERMUTATION_COUNT = 1999


@dataclass(frozen=True)
class PermutationDesign:
    """Two groups of `first_count` and `second_count` individuals, `paired_count` being in both.

    Observations are ordered: unpaired of the first group, unpaired of the second, paired of the
    first, paired of the second. Unpaired observations are permuted among themselves, and paired
    ones are swapped only within their individual.
    """

    first_count: int
    second_count: int
    paired_count: int = 0

    @property
    def unpaired_counts(self) -> tuple[int, int]:
        return self.first_count - self.paired_count, self.second_count - self.paired_count

    @property
    def arrangement_count(self) -> int:
        """The number of distinct assignments to groups, including the observed one."""
        first, second = self.unpaired_counts
        return comb(first + second, first) << self.paired_count

    @property
    def min_p_value(self) -> float:
        """The least two-sided p-value. Swapping equal groups whole repeats the statistic."""
        return (2 if self.first_count == self.second_count else 1) / self.arrangement_count

    def build_contrasts(self, seed: int = 0) -> FloatArray:
        """Return (arrangements, observations) weights that give the second mean minus the first.

        Row 0 is the observed grouping. The others are exhaustive if there are at most
        `PERMUTATION_COUNT` arrangements, and otherwise that many random ones.
        """
        if self.arrangement_count <= PERMUTATION_COUNT:
            is_first, is_unswapped = self._enumerate_arrangements()
        else:
            is_first, is_unswapped = self._sample_arrangements(seed)
        is_first = np.hstack([is_first, is_unswapped, ~is_unswapped])
        return np.where(is_first, -1 / self.first_count, 1 / self.second_count)

    def _enumerate_arrangements(self) -> tuple[BoolArray, BoolArray]:
        indices = range(sum(self.unpaired_counts))
        subsets = combinations(indices, self.unpaired_counts[0])
        partitions = [[index in subset for index in indices] for subset in map(set, subsets)]
        swaps = list(product((True, False), repeat=self.paired_count))
        return (
            np.repeat(np.array(partitions, bool), len(swaps), axis=0),
            np.tile(np.array(swaps, bool), (len(partitions), 1)),
        )

    def _sample_arrangements(self, seed: int) -> tuple[BoolArray, BoolArray]:
        orders = draw_permutations(sum(self.unpaired_counts), PERMUTATION_COUNT, seed)
        signs = draw_signs(self.paired_count, PERMUTATION_COUNT, seed)
        return orders < self.unpaired_counts[0], signs > 0


def average_by_individual(
    values: FloatArray, individual_indices: IntArray
) -> dict[int, FloatArray]:
    """Return the mean of the rows of `values` for each individual, in order of first appearance."""
    return {
        individual: values[individual_indices == individual].mean(axis=0)
        for individual in dict.fromkeys(individual_indices.tolist())
    }


def arrange_observations(
    first: dict[int, FloatArray], second: dict[int, FloatArray]
) -> tuple[FloatArray, PermutationDesign]:
    """Stack two groups' observations, given by individual, in the order of their design."""
    paired = [individual for individual in first if individual in second]
    observations = [
        *(value for individual, value in first.items() if individual not in second),
        *(value for individual, value in second.items() if individual not in first),
        *(first[individual] for individual in paired),
        *(second[individual] for individual in paired),
    ]
    return np.array(observations), PermutationDesign(len(first), len(second), len(paired))
