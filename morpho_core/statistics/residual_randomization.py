"""F tests of a multivariate linear model, by permuting the residuals of reduced models.

Collyer, Sekora and Adams (2015), Heredity 115:357-365.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.progress import SILENT, Progress

from .permutation import PermutationTest, project_permuted, summarize_permutations

# A unit column that is nearer than this to the span of others is aliased with them.
ALIASING_TOLERANCE = 1e-8


class Hypothesis(NamedTuple):
    """Orthonormal bases (rows, rank) of a reduced model, and of what a term adds to it."""

    reduced: FloatArray
    added: FloatArray


def extend_basis(basis: FloatArray, columns: FloatArray) -> tuple[FloatArray, list[int]]:
    """Return the orthonormal vectors that `columns` add to `basis`, and which columns add one."""
    vectors = np.empty((basis.shape[1] + columns.shape[1], len(columns)))
    rank, indices = basis.shape[1], []
    vectors[:rank] = basis.T
    for index, column in enumerate(columns.T):
        remainder = column
        # The second pass removes the rounding error of the first.
        for _ in range(2):
            remainder = remainder - (vectors[:rank] @ remainder) @ vectors[:rank]
        if (norm := np.linalg.norm(remainder)) > ALIASING_TOLERANCE * np.linalg.norm(column):
            vectors[rank] = remainder / norm
            rank += 1
            indices.append(index)
    return vectors[basis.shape[1] : rank].T, indices


def compute_basis(columns: FloatArray) -> FloatArray:
    """Return an orthonormal basis (rows, rank) of the span of `columns`."""
    return extend_basis(columns[:, :0], columns)[0]


def compute_residuals(values: FloatArray, basis: FloatArray) -> FloatArray:
    return values - basis @ (basis.T @ values)


def sum_squares(values: FloatArray) -> float:
    return float(np.vdot(values, values))


def compute_f_tests(
    values: FloatArray,
    full_basis: FloatArray,
    hypotheses: Sequence[Hypothesis],
    residual_degrees_of_freedom: int,
    permutations: IntArray,
    progress: Progress = SILENT,
) -> list[PermutationTest]:
    """Return the test of each hypothesis on `values` (rows, p), against the full model's residual.

    The residuals of all reduced models differ only within the span of the fitted values, which
    has at most as many dimensions as the model. The rest is permuted once for all hypotheses.
    """
    fitted_axes = np.linalg.qr(values.T @ full_basis)[0]
    fitted_scores = values @ fitted_axes
    parts = [compute_residuals(fitted_scores, hypothesis.reduced) for hypothesis in hypotheses]
    shared = values[:, :0]
    if fitted_axes.shape[1] < values.shape[1]:
        shared = values - fitted_scores @ fitted_axes.T
    totals = sum_squares(shared) + np.array([sum_squares(part) for part in parts])
    selectors = [hypothesis.added.T @ full_basis for hypothesis in hypotheses]
    bounds = np.cumsum([shared.shape[1]] + [part.shape[1] for part in parts])

    batches = []
    stacked = np.hstack([shared, *parts])
    for products in project_permuted(full_basis.T.copy(), stacked, permutations, progress):
        shared_part, *own_parts, _ = np.split(products, bounds, axis=2)
        shared_gram = shared_part @ shared_part.mT
        ratios = []
        for selector, own, total in zip(selectors, own_parts, totals, strict=True):
            gram = shared_gram + own @ own.mT
            added = np.tensordot(gram, selector.T @ selector, 2)
            residual = np.maximum(total - np.einsum("bii->b", gram), np.finfo(float).eps * total)
            ratios.append(added / len(selector) / (residual / residual_degrees_of_freedom))
        batches.append(np.column_stack(ratios))
    return summarize_permutations(np.concatenate(batches))


def compute_permuted_grams(
    weights: FloatArray,
    values: FloatArray,
    null_basis: FloatArray,
    permutations: IntArray,
    residual_scale: float,
    progress: Progress = SILENT,
) -> FloatArray:
    """Return the inner products (permutations, k, k) of the k estimates `weights @ values`.

    The residuals of the null model are permuted, multiplied by `residual_scale`, and added to its
    fitted values. The first matrix is the observed one.
    """
    residuals = compute_residuals(values, null_basis)
    fitted = weights @ (values - residuals)
    observed = (weights @ values)[None]
    grams = [observed @ observed.mT]
    for products in project_permuted(weights, residuals, permutations[1:], progress):
        estimates = residual_scale * products + fitted
        grams.append(estimates @ estimates.mT)
    return np.concatenate(grams)
