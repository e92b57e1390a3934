"""Numba kernels for the search among Möbius transformations of the unit disc.

A raster is (n, n, 3): the surface's position at a grid over the square from −1 − i to 1 + i.
"""

import numpy as np
from numba import njit

from morpho_core.model.arrays import FloatArray
from morpho_core.surfaces.geometry.flattening import ComplexArray


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def interpolate_raster(raster: FloatArray, positions: ComplexArray, points: FloatArray) -> None:
    """Set (n, 3) `points` to the bilinear interpolation of `raster` at `positions`."""
    scale = (len(raster) - 1) / 2
    limit = 2 * scale - 1e-6
    for index in range(len(positions)):
        x = min(max((positions[index].real + 1) * scale, 0.0), limit)
        y = min(max((positions[index].imag + 1) * scale, 0.0), limit)
        i, j = int(x), int(y)
        u, v = x - i, y - j
        for axis in range(3):
            low = (1 - v) * raster[i, j, axis] + v * raster[i, j + 1, axis]
            high = (1 - v) * raster[i + 1, j, axis] + v * raster[i + 1, j + 1, axis]
            points[index, axis] = (1 - u) * low + u * high


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def compute_nuclear_norm(matrix: FloatArray) -> float:
    """Return the sum of the singular values of a 3×3 `matrix` M, from the invariants of MᵀM."""
    trace, minor_sum, determinant = 0.0, 0.0, 0.0
    for i in range(3):
        for j in range(3):
            a, b, c, d = (i + 1) % 3, (i + 2) % 3, (j + 1) % 3, (j + 2) % 3
            cofactor = matrix[a, c] * matrix[b, d] - matrix[a, d] * matrix[b, c]
            trace += matrix[i, j] ** 2
            minor_sum += cofactor**2
            determinant += matrix[i, j] * cofactor / 3
    # The sum s is the fixed point of s² = trace + 2·√(minor_sum + 2·|det M|·s), a contraction.
    total = np.sqrt(3 * trace)
    for _ in range(4):
        total = np.sqrt(trace + 2 * np.sqrt(minor_sum + 2 * abs(determinant) * total))
    return float(total)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def score_mobius_maps(
    centered_positions: ComplexArray,
    target_features: ComplexArray,
    phases: ComplexArray,
    points: FloatArray,
    areas: FloatArray,
    raster: FloatArray,
) -> FloatArray:
    """Return the (source features, target features, phases) squared Procrustes residuals.

    Row i of `centered_positions` holds the samples in the disc, with source feature i moved to 0.
    `points` are those samples on the source, centred by `areas`. `raster` is the target's.
    """
    sample_count = len(points)
    residuals = np.empty((len(centered_positions), len(target_features), len(phases)))
    positions, images = np.empty(sample_count, np.complex128), np.empty((sample_count, 3))
    covariance = np.empty((3, 3))
    for i in range(len(centered_positions)):
        for j in range(len(target_features)):
            center = target_features[j]
            for k in range(len(phases)):
                for index in range(sample_count):
                    rotated = phases[k] * centered_positions[i, index]
                    divisor = 1 + center.conjugate() * rotated
                    inverse_square = 1 / (divisor.real**2 + divisor.imag**2)
                    positions[index] = (rotated + center) * divisor.conjugate() * inverse_square
                interpolate_raster(raster, positions, images)
                variance = 0.0
                for axis in range(3):
                    mean = x = y = z = 0.0
                    for index in range(sample_count):
                        weighted = areas[index] * images[index, axis]
                        mean += weighted
                        variance += weighted * images[index, axis]
                        variance += areas[index] * points[index, axis] ** 2
                        x += weighted * points[index, 0]
                        y += weighted * points[index, 1]
                        z += weighted * points[index, 2]
                    variance -= mean**2
                    covariance[axis, 0], covariance[axis, 1], covariance[axis, 2] = x, y, z
                residuals[i, j, k] = variance - 2 * compute_nuclear_norm(covariance)
    return residuals
