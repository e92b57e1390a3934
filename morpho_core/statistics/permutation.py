"""The permutation engine of every test: orders, permuted projections, P values and effect sizes.

Index 0 of every permutation distribution is the observed arrangement.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.versioning import stored_as

MAX_PERMUTED_INDICES = 100_000_000
# Array elements in one batch: small enough for the cache and for prompt cancellation.
_BATCH_ELEMENT_COUNT = 500_000
_TIE_TOLERANCE = 1e-9
_MAX_EXPONENT = 5.0
_GOLDEN_RATIO = (np.sqrt(5) - 1) / 2
_GOLDEN_SECTION_ITERATIONS = 18
_POSITIVE_OFFSET = 1e-4


@dataclass(frozen=True)
class PermutationTest:
    """An observed statistic, its effect size and its P value."""

    value: Annotated[float, stored_as("value")]
    z_score: Annotated[float, stored_as("z_score")]
    p_value: Annotated[float, stored_as("p_value")]


def draw_permutations(
    row_count: int, permutation_count: int, seed: int, *, blocks: IntArray | None = None
) -> IntArray:
    """Return (1 + permutation_count, row_count) row orders, of which the first is the identity.

    With `blocks`, a label for each row, rows are exchanged only within their block. To exchange
    whole individuals, average each one's rows first.
    """
    if row_count * permutation_count > MAX_PERMUTED_INDICES:
        raise MorphoError(
            f"{permutation_count:,} permutations of {row_count:,} rows are too many. "
            f"Use at most {MAX_PERMUTED_INDICES // row_count:,}."
        )
    rng = np.random.default_rng(seed)
    orders = np.tile(np.arange(row_count, dtype=np.int32), (permutation_count + 1, 1))
    if blocks is None:
        rng.permuted(orders[1:], axis=1, out=orders[1:])
        return orders
    for block in np.unique(blocks):
        rows = np.flatnonzero(blocks == block)
        orders[1:, rows] = rng.permuted(orders[1:, rows], axis=1)
    return orders


def draw_signs(pair_count: int, permutation_count: int, seed: int) -> FloatArray:
    """Return (1 + permutation_count, pair_count) signs, of which −1 swaps a pair's two rows."""
    shape = permutation_count + 1, pair_count
    signs = np.random.default_rng([seed, 1]).choice([-1, 1], shape).astype(float)
    signs[0] = 1
    return signs


def iterate_batches(
    permutations: IntArray, element_count: int, progress: Progress = SILENT, min_size: int = 1
) -> Iterator[IntArray]:
    """Yield `permutations` in batches, given the `element_count` that each one allocates."""
    batch_size = max(min_size, _BATCH_ELEMENT_COUNT // max(element_count, 1), 1)
    for start in progress.track_items(range(0, len(permutations), batch_size), "Permuting"):
        yield permutations[start : start + batch_size]


def project_permuted(
    weights: FloatArray, values: FloatArray, permutations: IntArray, progress: Progress = SILENT
) -> Iterator[FloatArray]:
    """Yield `weights[:, order] @ values` for each order, in batches of shape (orders, k, p).

    `weights` is (k, rows) and `values` (rows, p). Permuting the few weights is equivalent to
    permuting the many values, and makes a batch one matrix product.
    """
    weight_count, row_count = weights.shape
    element_count = weight_count * max(values.shape)
    # A product with fewer rows than this is limited by memory bandwidth.
    min_size = 256 // max(weight_count, 1)
    for orders in iterate_batches(permutations, element_count, progress, min_size):
        products = weights.take(orders, axis=1).reshape(-1, row_count) @ values
        yield products.reshape(weight_count, len(orders), -1).swapaxes(0, 1)


def compute_p_values(distribution: FloatArray, observed: FloatArray) -> FloatArray:
    """Return the fraction of `distribution` that is at least each `observed`, up to rounding."""
    thresholds = observed - _TIE_TOLERANCE * np.abs(observed)
    lesser_counts = np.searchsorted(np.sort(distribution), thresholds)
    return (len(distribution) - lesser_counts) / len(distribution)


def summarize_permutations(
    distributions: FloatArray, *, lower_tail: bool = False
) -> list[PermutationTest]:
    """Test each column of `distributions` (1 + permutations, statistics), or a single vector.

    P is the fraction of all values, the observed one included, that are at least as extreme.
    """
    values = np.ascontiguousarray(distributions.reshape(len(distributions), -1).T)
    p_values = [compute_p_values(row, row[:1])[0] for row in (-values if lower_tail else values)]
    rows = zip(values[:, 0], _compute_z_scores(values), p_values, strict=True)
    return [PermutationTest(*map(float, row)) for row in rows]


def _compute_z_scores(values: FloatArray) -> FloatArray:
    """Standardise each row's first value among the rest, after their best Box-Cox transformation.

    Adams and Collyer (2022). The observed value is not in the mean and deviation, so that Z does
    not depend on the number of permutations.
    """
    minima, ranges = values.min(axis=1, keepdims=True), np.ptp(values, axis=1, keepdims=True)
    shifted = np.where(minima > 0, values, values - minima + _POSITIVE_OFFSET * ranges)
    logs = np.log(np.maximum(shifted, np.finfo(float).tiny))
    logs -= logs[:, 1:].mean(axis=1, keepdims=True)

    def transform_values(exponents: FloatArray) -> FloatArray:
        nonzero = np.where(exponents == 0, 1e-9, exponents)[:, None]
        transformed: FloatArray = np.expm1(np.minimum(nonzero * logs, 300)) / nonzero
        return transformed

    # With a geometric mean of 1, the most likely exponent is the one of least variance.
    low, high = np.full(len(logs), -_MAX_EXPONENT), np.full(len(logs), _MAX_EXPONENT)
    best = low + _GOLDEN_RATIO * (high - low)
    best_variance = transform_values(best)[:, 1:].var(axis=1)
    for _ in range(_GOLDEN_SECTION_ITERATIONS):
        probe = low + high - best
        variance = transform_values(probe)[:, 1:].var(axis=1)
        is_better = variance < best_variance
        worse, best = np.where(is_better, best, probe), np.where(is_better, probe, best)
        best_variance = np.minimum(variance, best_variance)
        low, high = np.where(worse < best, worse, low), np.where(worse > best, worse, high)
    transformed = transform_values(best)
    offsets = transformed[:, 0] - transformed[:, 1:].mean(axis=1)
    deviations = np.sqrt(best_variance)
    z_scores: FloatArray = offsets / np.where(deviations > _TIE_TOLERANCE, deviations, np.inf)
    return z_scores


def adjust_p_values(p_values: list[float]) -> list[float]:
    """Return `p_values` adjusted for multiple tests by Holm's (1979) method."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return [min(float(value), 1.0) for value in adjusted]


def format_p_value(p_value: float) -> str:
    """Format as `P = 0.001`, with enough decimals to show the side of 0.05 that it is on."""
    return f"P = {np.format_float_positional(p_value, 3, fractional=False, trim='-')}"
