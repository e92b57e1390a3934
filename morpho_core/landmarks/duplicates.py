"""Recognising copies of a configuration that were moved, rescaled or rounded.

Distances are Procrustes distances: fractions of the centroid size.
"""

import numpy as np

from morpho_core.model.arrays import BoolArray, FloatArray

from .robust_fit import MIN_LANDMARKS_FOR_OUTLIERS, compute_norms, fit_weighted

# Closer configurations are always copies: no two digitisations agree this well.
_MIN_TOLERANCE = 9e-4
# Allows for rounding that a later rotation or change of unit has hidden.
_DEFAULT_TOLERANCE = 2.5e-3
_ROUNDING_ERROR_FACTOR = 1.5
# The tolerance is at most this fraction of the median distance between specimens.
_MAX_FRACTION_OF_VARIATION = 0.12
_MIN_COUNT_FOR_VARIATION = 5
_MAX_TOLERANCE = 0.03
_VARIATION_PAIR_COUNT = 40
_ROUNDING_STEPS = 10.0 ** np.arange(-8, 1)
_MAX_ROUNDING_LANDMARKS = 50


def detect_copies(
    points: FloatArray, candidates: FloatArray, variation: float | None = None
) -> BoolArray:
    """Return which `candidates` (n, k, d) are copies of `points`, (k, d) or (n, k, d).

    Landmarks that are NaN in either are ignored. `variation`, by default that of `candidates`, is
    from `estimate_variation`: it keeps similar specimens of a coarse sample from passing as copies.
    """
    points = np.broadcast_to(points, candidates.shape)
    if variation is None:
        variation = estimate_variation(candidates)
    errors = np.hypot(_estimate_rounding_errors(points), _estimate_rounding_errors(candidates))
    tolerances = np.maximum(_ROUNDING_ERROR_FACTOR * errors, _DEFAULT_TOLERANCE)
    tolerances = np.minimum(tolerances, compute_max_tolerance(variation))
    is_shared = ~np.isnan(points + candidates)[..., 0]
    shared_counts = is_shared.sum(axis=1)
    # A few landmarks can agree in shape by chance, so they must be identical.
    is_identical = ((points == candidates).all(axis=2) == is_shared).all(axis=1)
    return np.where(
        shared_counts >= MIN_LANDMARKS_FOR_OUTLIERS,
        _compute_distances(points, candidates) < tolerances,
        is_identical & (shared_counts > 2),
    )


def compute_max_tolerance(variation: float) -> float:
    """Return the largest distance between copies in a sample with this `variation`."""
    return float(np.clip(_MAX_FRACTION_OF_VARIATION * variation, _MIN_TOLERANCE, _MAX_TOLERANCE))


def estimate_variation(configurations: FloatArray) -> float:
    """Return the median distance between `configurations`, or infinity if they are too few."""
    count = len(configurations)
    if count < _MIN_COUNT_FOR_VARIATION:
        return np.inf
    rng = np.random.default_rng(0)
    first = rng.integers(count, size=_VARIATION_PAIR_COUNT)
    second = (first + rng.integers(1, count, size=_VARIATION_PAIR_COUNT)) % count
    return float(np.median(_compute_distances(configurations[first], configurations[second])))


def _compute_distances(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the distances over the shared landmarks, or infinity where those have no extent."""
    second = np.where(np.isnan(first), np.nan, second)
    fitted = fit_weighted(first, second, np.ones(first.shape[:2]))(first)
    residuals = np.sqrt(np.nansum(compute_norms(fitted - second) ** 2, axis=1))
    sizes = _compute_sizes(second)
    return np.asarray(np.divide(residuals, sizes, out=np.full(len(sizes), np.inf), where=sizes > 0))


def _compute_sizes(configurations: FloatArray) -> FloatArray:
    """Return the centroid sizes of the landmarks that are not NaN."""
    counts = np.maximum(np.sum(~np.isnan(configurations), axis=1, keepdims=True), 1)
    offsets = configurations - np.nansum(configurations, axis=1, keepdims=True) / counts
    return np.asarray(np.sqrt(np.nansum(offsets**2, axis=(1, 2))))


def _estimate_rounding_errors(configurations: FloatArray) -> FloatArray:
    """Return the expected distance of each configuration from its unrounded original."""
    subset = configurations[:, :: configurations.shape[1] // _MAX_ROUNDING_LANDMARKS + 1]
    steps = np.zeros(len(subset))
    for step in _ROUNDING_STEPS:
        multiples = np.nan_to_num(subset) / step
        # The margin admits values that were stored in single precision.
        steps[(np.abs(multiples - multiples.round()) < 0.01).all(axis=(1, 2))] = step
    errors = steps * np.sqrt(np.sum(~np.isnan(configurations), axis=(1, 2)) / 12)
    return np.asarray(errors / np.maximum(_compute_sizes(configurations), 1e-100))
