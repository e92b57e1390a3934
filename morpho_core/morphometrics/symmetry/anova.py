"""The two-way analysis of variance of individuals and sides (Klingenberg et al. 2002)."""

import numpy as np
from scipy.sparse import csr_array

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.progress import Progress
from morpho_core.morphometrics.linear.anova import RESIDUAL, TOTAL, AnovaRow
from morpho_core.statistics.cells import average_cells
from morpho_core.statistics.permutation import (
    draw_permutations,
    draw_signs,
    iterate_batches,
    summarize_permutations,
)
from morpho_core.statistics.residual_randomization import sum_squares

INDIVIDUAL, SIDE, INTERACTION = "individual", "side", "individual:side"
_TINY = np.finfo(float).tiny


class SymmetryAnova:
    """`values` (rows, p) in `cells`, which are 2 × individual + side. Every cell has a row.

    For object symmetry, the second half of the rows are the reflected copies of the first. With
    unequal replication, every individual has the same weight (the method of unweighted means).
    """

    def __init__(self, values: FloatArray, cells: IntArray, is_object: bool) -> None:
        self._values, self._cells, self._is_object = values, cells, is_object
        means = average_cells(values, cells)
        self._means = means.reshape(-1, 2, values.shape[1])
        self._differences = self._means[:, 1] - self._means[:, 0]
        self._count = len(self._means)
        self._weight = 1 / np.mean(1 / np.bincount(cells))
        self._residual = sum_squares(values - means[cells])
        self._residual_degrees_of_freedom = len(values) - len(means)

    def compute_rows(self, permutation_count: int, seed: int, progress: Progress) -> list[AnovaRow]:
        count, differences = self._count, self._differences
        symmetric = self._means.mean(axis=1)
        side = count * sum_squares(differences.mean(axis=0)) / 2
        sums = {
            INDIVIDUAL: (count - 1, 2 * sum_squares(symmetric - symmetric.mean(axis=0))),
            SIDE: (1, side),
            INTERACTION: (count - 1, sum_squares(differences) / 2 - side),
        }
        sums = {term: (df, float(self._weight * squares)) for term, (df, squares) in sums.items()}
        ratios = {
            INDIVIDUAL: self._permute_individuals(permutation_count, seed),
            SIDE: self._exchange_sides(permutation_count, seed),
        }
        if self._residual_degrees_of_freedom:
            sums[RESIDUAL] = self._residual_degrees_of_freedom, self._residual
            ratios[INTERACTION] = self._permute_replicates(permutation_count, seed, progress)
        total = sum(squares for _, squares in sums.values())
        sums[TOTAL] = len(self._values) - 1, total
        distributions = np.column_stack(list(ratios.values()))
        tests = dict(zip(ratios, summarize_permutations(distributions), strict=True))
        rows = []
        for term, (degrees_of_freedom, squares) in sums.items():
            fields = term, degrees_of_freedom, squares, squares / total
            if test := tests.get(term):
                error = RESIDUAL if term == INTERACTION else INTERACTION
                rows.append(AnovaRow(*fields, test.value, test.z_score, test.p_value, error))
            else:
                rows.append(AnovaRow(*fields))
        return rows

    def _permute_individuals(self, permutation_count: int, seed: int) -> FloatArray:
        """Return F of individuals, with the first sides paired to second sides at random."""
        centered = self._means - self._means.mean(axis=0)
        products = centered[:, 0] @ centered[:, 1].T
        orders = draw_permutations(self._count, permutation_count, seed)
        covariation = 2 * products[np.arange(self._count), orders].sum(axis=1)
        total = sum_squares(centered)
        ratios: FloatArray = (total + covariation) / np.maximum(total - covariation, _TINY)
        return ratios

    def _exchange_sides(self, permutation_count: int, seed: int) -> FloatArray:
        """Return F of sides, with each individual's sides exchanged at random."""
        signs = draw_signs(self._count, permutation_count, seed)
        gram = self._differences @ self._differences.T
        side = np.einsum("bi,bi->b", signs @ gram, signs) / self._count
        ratios: FloatArray = side * (self._count - 1) / np.maximum(np.trace(gram) - side, _TINY)
        return ratios

    def _permute_replicates(
        self, permutation_count: int, seed: int, progress: Progress
    ) -> FloatArray:
        """Return F of the interaction, with the residuals of individuals and sides permuted.

        A configuration and its reflected copy are one observation, so for object symmetry only
        their differences are permuted, and the symmetric part of the error stays as it is.
        """
        values, cells = self._values, self._cells
        sides = self._differences.mean(axis=0) * (cells % 2 - 0.5)[:, None]
        residuals = values - self._means.mean(axis=1)[cells // 2] - sides
        total = sum_squares(residuals)
        if self._is_object:
            originals, images = np.split(residuals, 2)
            residuals, cells = images - originals, cells[: len(originals)] // 2
        counts, sorted_rows = np.bincount(cells), np.argsort(cells, kind="stable")
        weights, ratios = 1 / counts[cells[sorted_rows]], []
        orders = draw_permutations(len(residuals), permutation_count, seed)
        for batch in iterate_batches(orders, len(counts) * values.shape[1], progress):
            pointers = np.r_[0, np.cumsum(np.tile(counts, len(batch)))]
            data = np.tile(weights, len(batch)), batch[:, sorted_rows].ravel(), pointers
            means = csr_array(data, shape=(len(pointers) - 1, len(residuals))) @ residuals
            means = means.reshape(len(batch), len(counts), -1)
            fitted = np.einsum("bip,bip->bi", means, means) @ counts
            error = total - (fitted / 2 if self._is_object else fitted)
            differences = means if self._is_object else means[:, 1::2] - means[:, ::2]
            interaction = np.einsum("bip,bip->b", differences, differences)
            interaction -= (differences.sum(axis=1) ** 2).sum(axis=1) / self._count
            mean_square = self._weight * interaction / 2 / (self._count - 1)
            ratios.append(
                mean_square * self._residual_degrees_of_freedom / np.maximum(error, _TINY)
            )
        return np.concatenate(ratios)
