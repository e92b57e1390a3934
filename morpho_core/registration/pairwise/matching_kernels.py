"""Numba kernels for matching the samples of two surfaces.

Matching works in float32, on arrays with a column for each sample. Features have eight rows:
position, normal and two curvatures.
"""

import numpy as np
from numba import njit

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray

ArrayPair = tuple[FloatArray, FloatArray]

_ONE = np.float32(1)
# Prevents subnormal weights, which are slow.
_MAX_KERNEL_ARGUMENT = np.float32(1000)
_MAX_LOG_SCALING = 6.0
# The low bits of a squared distance hold a sample's index, so that a minimum finds both.
_INDEX_MASK = np.int32(1023)
_DISTANCE_MASK = np.int32(~1023)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def compute_soft_match_sums(positions: ArrayPair, values: ArrayPair, width: float) -> ArrayPair:
    """For each sample of each surface, sum the other surface's `values`, weighted by proximity.

    The kernel (1 + d²/(4·`width`)²)⁻⁸ approximates a Gaussian, with a tail that leaves no sample
    unmatched. The loop over the first surface's samples is unrolled by four.
    """
    a, b = positions
    row_count, sample_count = len(values[0]), b.shape[1]
    scale = np.float32(1 / (4 * width) ** 2)
    source_sums = np.empty((row_count, a.shape[1]), np.float32)
    target_sums = np.zeros((row_count, sample_count), np.float32)
    weights = np.empty((4, sample_count), np.float32)
    target_terms = np.full(sample_count, _ONE)
    for k in range(8):
        for j in range(sample_count):
            target_terms[j] += scale * b[k, j] ** 2
    for start in range(0, a.shape[1], 4):
        for i in range(start, start + 4):
            squared_norm, cross_scale, row = np.float32(0), -scale - scale, weights[i - start]
            for k in range(8):
                squared_norm += scale * a[k, i] ** 2
            a0, a1 = cross_scale * a[0, i], cross_scale * a[1, i]
            a2, a3 = cross_scale * a[2, i], cross_scale * a[3, i]
            a4, a5 = cross_scale * a[4, i], cross_scale * a[5, i]
            a6, a7 = cross_scale * a[6, i], cross_scale * a[7, i]
            for j in range(sample_count):
                argument = (
                    target_terms[j]
                    + squared_norm
                    + a0 * b[0, j]
                    + a1 * b[1, j]
                    + a2 * b[2, j]
                    + a3 * b[3, j]
                )
                argument += a4 * b[4, j] + a5 * b[5, j] + a6 * b[6, j] + a7 * b[7, j]
                weight = _ONE / min(argument, _MAX_KERNEL_ARGUMENT)
                weight *= weight
                weight *= weight
                row[j] = weight * weight
        w0, w1, w2, w3 = weights[0], weights[1], weights[2], weights[3]
        for c in range(row_count):
            source_row, target_row, target_sum_row = values[0][c], values[1][c], target_sums[c]
            l0, l1 = source_row[start], source_row[start + 1]
            l2, l3 = source_row[start + 2], source_row[start + 3]
            s0 = s1 = s2 = s3 = np.float32(0)
            for j in range(sample_count):
                x0, x1, x2, x3, value = w0[j], w1[j], w2[j], w3[j], target_row[j]
                s0, s1, s2, s3 = s0 + x0 * value, s1 + x1 * value, s2 + x2 * value, s3 + x3 * value
                target_sum_row[j] += x0 * l0 + x1 * l1 + x2 * l2 + x3 * l3
            source_sums[c, start], source_sums[c, start + 1] = s0, s1
            source_sums[c, start + 2], source_sums[c, start + 3] = s2, s3
    return source_sums, target_sums


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def compute_rigid_torques(
    poses: FloatArray, second: FloatArray, areas: ArrayPair, width: float, torques: FloatArray
) -> None:
    """Add to a row of `torques` for each of the (p, 8, n) `poses` of a surface.

    Columns 0 to 2 are the torque of its soft matches with `second`, and column 3 their residual.
    """
    sample_count = second.shape[1]
    values = np.empty((4, sample_count), np.float32), np.empty((4, sample_count), np.float32)
    for pose in range(len(poses)):
        positions = poses[pose], second
        for side in range(2):
            for k in range(4):
                for i in range(sample_count):
                    values[side][k, i] = areas[side][i] * (positions[side][k, i] if k < 3 else _ONE)
        sums = compute_soft_match_sums(positions, values, width)
        for side in range(2):
            source, target, sign = values[side], sums[side], 0.5 - side
            for i in range(sample_count):
                factor = sign / target[3, i]
                torques[pose, 0] += factor * (
                    source[1, i] * target[2, i] - source[2, i] * target[1, i]
                )
                torques[pose, 1] += factor * (
                    source[2, i] * target[0, i] - source[0, i] * target[2, i]
                )
                torques[pose, 2] += factor * (
                    source[0, i] * target[1, i] - source[1, i] * target[0, i]
                )
                torques[pose, 3] -= width**2 * source[3, i] * np.log(target[3, i])


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def match_at_midpoint(
    features: ArrayPair,
    modes: ArrayPair,
    masses: ArrayPair,
    cell_indices: tuple[IntArray, IntArray],
    coefficients: FloatArray,
    log_scalings: FloatArray,
    width: float,
    balance: float,
) -> FloatArray:
    """Return the (2, 3, n) mean match of each sample, minus its current displacement.

    Each surface is displaced by half of `coefficients` (2, 3, k) times `modes` (k, samples).
    `log_scalings` is updated in place by a damped Sinkhorn step, which raises the weight of
    samples that have few matches.
    """
    sample_count = len(masses[0])
    positions = np.empty((2, 8, sample_count), np.float32)
    values = np.empty((2, 4, sample_count), np.float32)
    matches = np.zeros((2, 3, sample_count), np.float32)
    for side in range(2):
        for mode in range(coefficients.shape[2]):
            for k in range(3):
                coefficient = coefficients[side, k, mode]
                mode_row, total = modes[side][mode], matches[side, k]
                for i in range(sample_count):
                    total[i] -= coefficient * mode_row[i]
        for i in range(sample_count):
            values[side, 3, i] = mass = masses[side][i] * np.exp(log_scalings[side, i])
            for k in range(8):
                positions[side, k, i] = features[side][k, i]
            for k in range(3):
                positions[side, k, i] -= matches[side, k, i] / 2
                values[side, k, i] = mass * features[side][k, i]
    sums = compute_soft_match_sums((positions[0], positions[1]), (values[0], values[1]), width)
    updated_scalings = np.empty(sample_count, np.float32)
    for side in range(2):
        mean = 0.0
        for i in range(sample_count):
            for k in range(3):
                matches[side, k, i] += sums[side][k, i] / sums[side][3, i]
            updated_scalings[i] = (log_scalings[side, i] - balance * np.log(sums[side][3, i])) / 2
            mean += updated_scalings[i] / sample_count
        for i in range(log_scalings.shape[1]):
            log_scaling = updated_scalings[cell_indices[side][i]] - mean
            log_scalings[side, i] = min(max(log_scaling, -_MAX_LOG_SCALING), _MAX_LOG_SCALING)
    return matches


@njit(cache=True, nogil=True, fastmath=True)
def compute_min_l1_distances(
    first: FloatArray, second: FloatArray, min_distances: FloatArray
) -> None:
    """Set `min_distances[i, j]` to the minimum L1 distance from `first[i]` to a row of `second[j]`.

    The arrays are float32, shaped (n, bins), (m, rotations, bins) and (n, m).
    """
    for j in range(second.shape[0]):
        for i in range(first.shape[0]):
            minimum = np.float32(1e30)
            for rotation_index in range(second.shape[1]):
                total = np.float32(0)
                for k in range(first.shape[1]):
                    total += abs(first[i, k] - second[j, rotation_index, k])
                minimum = min(minimum, total)
            min_distances[i, j] = minimum


@njit(cache=True, nogil=True, fastmath=True)
def find_nearest_both_ways(
    first: FloatArray, second: FloatArray
) -> tuple[IntArray, FloatArray, IntArray, FloatArray]:
    """Return each column's nearest column of the other array, and their squared distance.

    The results for `first` come first. Each array has at most 1,024 columns.
    """
    forward = np.empty(first.shape[1], np.int32)
    backward = np.full(second.shape[1], 2**31 - 1, np.int32)
    squares = np.empty(second.shape[1], np.float32)
    bits = squares.view(np.int32)
    indices = np.arange(len(bits)).astype(np.int32)
    for i in range(len(forward)):
        a0, a1, a2, a3 = first[0, i], first[1, i], first[2, i], first[3, i]
        a4, a5, a6, a7 = first[4, i], first[5, i], first[6, i], first[7, i]
        for j in range(len(squares)):
            d0, d1, d2 = a0 - second[0, j], a1 - second[1, j], a2 - second[2, j]
            d3, d4, d5 = a3 - second[3, j], a4 - second[4, j], a5 - second[5, j]
            d6, d7 = a6 - second[6, j], a7 - second[7, j]
            total = d0 * d0 + d1 * d1 + d2 * d2 + d3 * d3
            squares[j] = total + d4 * d4 + d5 * d5 + d6 * d6 + d7 * d7
        minimum, row = np.int32(2**31 - 1), np.int32(i)
        for j in range(len(bits)):
            key = np.int32(bits[j] & _DISTANCE_MASK)
            minimum = min(minimum, np.int32(key | indices[j]))
            backward[j] = min(backward[j], np.int32(key | row))
        forward[i] = minimum
    return (
        forward & _INDEX_MASK,
        forward.view(np.float32),
        backward & _INDEX_MASK,
        backward.view(np.float32),
    )


@njit(cache=True, nogil=True, fastmath=True)
def accumulate_matches(
    images: FloatArray,
    targets: FloatArray,
    match_indices: tuple[IntArray, IntArray],
    squares: ArrayPair,
    source_level: tuple[FloatArray, BoolArray],
    target_level: tuple[FloatArray, BoolArray],
    backward_weight: float,
) -> tuple[FloatArray, FloatArray]:
    """Return the Geman–McClure weight and the mean offset of the matches of each of `images`.

    A level is the samples' areas and their boundary mask. A match on a boundary stands for a part
    that is absent, so it has little weight (forward) or none (backward).
    """
    mean_distance = 1e-6
    for i in range(len(images)):
        mean_distance += np.sqrt(squares[0][i]) / len(images)
    robust_square = (1.8 * mean_distance) ** 2
    weights, offsets = np.full(len(images), 1e-12), np.zeros((len(images), 3))
    for side in range(2):
        for index in range(len(match_indices[side])):
            match = int(match_indices[side][index])
            i, j = (match, index) if side else (index, match)
            if side:
                weight = 0.0 if source_level[1][i] else backward_weight * target_level[0][j]
            else:
                weight = source_level[0][i] * (0.3 if target_level[1][j] else 1.0)
            weight /= (1 + squares[side][index] / robust_square) ** 2
            weights[i] += weight
            for axis in range(3):
                offsets[i, axis] += weight * (targets[j, axis] - images[i, axis])
    for i in range(len(images)):
        for axis in range(3):
            offsets[i, axis] /= weights[i]
    return weights, offsets
