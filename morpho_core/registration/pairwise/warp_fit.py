"""Least-squares fits of a surface's warp kernels to values at points."""

import numpy as np

from morpho_core.model.arrays import FloatArray

from .elastic import KNOT_COUNT, compute_warp_kernels
from .sampled_surface import SurfaceSamples

_STIFFNESS = 1e-5


def fit_kernel_weights(
    samples: SurfaceSamples, points: FloatArray, values: FloatArray
) -> FloatArray:
    """Return the (knots, k) weights of the smooth field that has (n, k) `values` at `points`."""
    kernels = compute_warp_kernels(points, samples)
    bending = compute_warp_kernels(samples.points[:KNOT_COUNT], samples) + 1e-6 * np.eye(KNOT_COUNT)
    system = kernels.T @ kernels + len(points) * _STIFFNESS * bending
    return np.linalg.solve(system, kernels.T @ values)


def fit_pair_weights(
    surfaces: tuple[SurfaceSamples, SurfaceSamples],
    points: tuple[FloatArray, FloatArray],
    rotation: FloatArray,
) -> FloatArray:
    """Return (2, knots, 3) weights, as in `PairFit`, for corresponding `points` on `surfaces`."""
    first, second = (np.asarray(side, np.float64) for side in points)
    forward = fit_kernel_weights(surfaces[0], first, second @ rotation.T - first)
    backward = fit_kernel_weights(surfaces[1], second, first @ rotation - second)
    return np.array([forward, backward])
