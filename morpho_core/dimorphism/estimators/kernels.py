"""Numba kernels of the posterior. Callers allocate all arrays, which keeps compilation short."""

import math

import numpy as np
from numba import njit

from morpho_core.model.arrays import FloatArray, IntArray

# The number of table rows in each Lagrange interpolation.
STENCIL_SIZE = 8
_LAGRANGE_SCALES = tuple(
    1 / math.prod(m - other for other in range(STENCIL_SIZE) if other != m)
    for m in range(STENCIL_SIZE)
)
_FASTMATH_FLAGS = {"contract", "reassoc", "nnan", "nsz", "arcp"}
# Specimens closer than this in log odds get their probability by interpolation.
_INTERPOLATION_LOG_ODDS = 0.1


@njit(cache=True, nogil=True, error_model="numpy", fastmath=_FASTMATH_FLAGS)
def fill_log_subset_sums(log_weights: FloatArray, log_sums: FloatArray, work: FloatArray) -> None:
    """For each descending row of n log weights, fill `log_sums` with ln r_j, j = 0…n.

    r_j sums the product of weights over all subsets of size j, relative to the largest product.
    It is built from the steps r_j / r_(j−1), which lie between 1/n and n, so nothing overflows.
    `work` is (3, n + 1).
    """
    weight, step_factor, step = 0, 1, 2
    one = np.uint64(1)  # Unsigned indices let the loops be vectorised.
    for row in range(log_weights.shape[0]):
        first = np.uint64(0)
        for i in range(log_weights.shape[1]):
            decay = math.exp(log_weights[row, i] - log_weights[row, i - 1]) if i else 1.0
            while first < i and work[weight, first] * decay < 1e-16:
                first += one
            work[step_factor, first] = 1.0
            for j in range(first, np.uint64(i)):
                work[weight, j] *= decay
                updated_step = work[step, j] + work[weight, j]
                work[step_factor, j + one] = work[step, j] / updated_step
                work[step, j] = updated_step
            work[weight, i] = work[step, i] = 1.0
            for j in range(first, np.uint64(i + 1)):
                work[step, j] *= work[step_factor, j]
        log_sums[row, 0] = total = 0.0
        for i in range(log_weights.shape[1]):
            total += math.log(work[step, i])
            log_sums[row, i + 1] = total


@njit(cache=True, nogil=True, error_model="numpy", fastmath=_FASTMATH_FLAGS)
def integrate_over_log_sd(
    table: FloatArray,
    lattice: tuple[float, float],
    splits: FloatArray,
    first_column: int,
    power: float,
    sample_indices: IntArray,
    differences: FloatArray,
    first_log_sds: FloatArray,
    node_counts: IntArray,
    stride: float,
    log_sums: FloatArray,
    cell_weights: FloatArray,
    work: FloatArray,
) -> None:
    """For each difference, the log of the joint density summed over `node_counts` steps of ln σ.

    `splits` is (samples, 4, splits): D, c, k and the log weight. `table` is ln r, as (samples,
    lattice rows, subset sizes), and the first split has its `first_column`.
    If `cell_weights` is not empty, `log_sums` holds each difference's log divisor on entry, and
    each term is accumulated into the table's cells. `work` is (3, splits + STENCIL_SIZE).
    """
    width, offset = np.uint64(splits.shape[2]), np.uint64(first_column)
    for point in range(len(differences)):
        sample, difference = np.uint64(sample_indices[point]), differences[point]
        for j in range(width):
            deviation = difference - splits[sample, 2, j]
            work[0, j] = splits[sample, 0, j] + splits[sample, 1, j] * deviation * deviation
        running_max, total = -1e300, 0.0
        for node in range(node_counts[point]):
            log_sd = first_log_sds[point] + node * stride
            precision = math.exp(-2 * log_sd)
            scaled = lattice[0] * difference * precision
            position = math.log(scaled + math.sqrt(scaled * scaled + 1)) / lattice[1]
            base = np.uint64(int(position) - 3 if position > 3 else 0)
            position -= base
            before = after = 1.0
            for m in range(STENCIL_SIZE):
                work[2, m] = before * _LAGRANGE_SCALES[m]
                before *= position - m
            for m in range(STENCIL_SIZE - 1, -1, -1):
                work[2, m] *= after
                after *= position - m
            node_max = -1e300
            for j in range(width):
                term = power * log_sd + splits[sample, 3, j] - 0.5 * precision * work[0, j]
                for m in range(STENCIL_SIZE):
                    term += work[2, m] * table[sample, base + np.uint64(m), offset + j]
                work[1, j] = term
                node_max = term if term > node_max else node_max
            if node_max < running_max - 30:
                continue
            if node_max > running_max:
                total *= math.exp(running_max - node_max)
                running_max = node_max
            for j in range(width):
                # exp(x) as exp(x/256)^256, which is vectorised where the library's is not.
                x = (work[1, j] - running_max) / 256
                x = x if x > -0.2 else -0.2
                weight = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x / 120))))
                for _ in range(8):
                    weight *= weight
                work[1, j] = weight
                total += weight
            if cell_weights.shape[0]:
                scale = math.exp(running_max - log_sums[point])
                for m in range(STENCIL_SIZE):
                    for j in range(width):
                        cell_weights[base + np.uint64(m), offset + j] += (
                            scale * work[2, m] * work[1, j]
                        )
        log_sums[point] = running_max + math.log(total)


@njit(cache=True, nogil=True, error_model="numpy")
def fill_inclusion_sums(
    log_weights: FloatArray, thresholds: FloatArray, cell_weights: FloatArray, sums: FloatArray
) -> None:
    """For each row and specimen, Σ_j cell_weights_j·P(it is in a weighted subset of size j).

    With f = exp(log weight − threshold_j), P_j = f·(1 − P_(j−1)). That is stable upward from
    j = 0 while f ≤ 1, and downward from j = n for the rest. `cell_weights` has columns j = 0…n.
    """
    specimen_count = log_weights.shape[1]
    for row in range(log_weights.shape[0]):
        last_exact = 0
        for i in range(specimen_count):
            log_weight, last_log_weight = log_weights[row, i], log_weights[row, last_exact]
            if (
                0 < i < specimen_count - 1
                and last_log_weight - log_weights[row, i + 1] < _INTERPOLATION_LOG_ODDS
            ):
                continue
            total, probability, size = 0.0, 0.0, 0
            while size < specimen_count and log_weight <= thresholds[row, size]:
                probability = math.exp(log_weight - thresholds[row, size]) * (1 - probability)
                size += 1
                total += cell_weights[row, size] * probability
            probability = 1.0
            for j in range(specimen_count, size, -1):
                total += cell_weights[row, j] * probability
                probability = 1 - probability * math.exp(thresholds[row, j - 1] - log_weight)
            sums[row, i] = total
            width = last_log_weight - log_weight + 1e-300
            last_sum = sums[row, last_exact]
            for skipped in range(last_exact + 1, i):
                fraction = (last_log_weight - log_weights[row, skipped]) / width
                sums[row, skipped] = last_sum + fraction * (total - last_sum)
            last_exact = i
