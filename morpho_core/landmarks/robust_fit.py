"""Similarity fits of many specimens that are robust to missing, outlying or swapped landmarks.

Targets have an RMS radius of 1, so distances are fractions of a specimen's radius.
"""

from dataclasses import dataclass

import numpy as np

from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.numerics.rotation import fit_rotation

from .handedness import detect_reflections

MIN_LANDMARKS_TO_FIT = 3
# With fewer landmarks, the outlier among them cannot be identified.
MIN_LANDMARKS_FOR_OUTLIERS = 6
_TRIAL_COUNT = 14
_MAX_TRIAL_LANDMARKS = 48
_ITERATION_COUNT = 3
# The loss of a landmark saturates beyond this distance.
_SATURATION_DISTANCE = 0.25


@dataclass(frozen=True)
class SimilarityFits:
    """The maps `points @ matrices + shifts` from each specimen to the target."""

    matrices: FloatArray
    shifts: FloatArray

    def __call__(self, points: FloatArray) -> FloatArray:
        return points @ self.matrices + self.shifts

    @property
    def radii(self) -> FloatArray:
        """The size of each specimen, in its own unit."""
        return 1 / compute_norms(self.matrices[..., 0, :])

    def to_specimen_frame(self, row: int, points: FloatArray) -> FloatArray:
        """Map `points` from the target's coordinates to those of specimen `row`."""
        return np.asarray((points - self.shifts[row]) @ np.linalg.inv(self.matrices[row]))


def compute_norms(vectors: FloatArray) -> FloatArray:
    return np.asarray(np.sqrt(np.einsum("...d,...d->...", vectors, vectors)))


def compute_nanmedian(values: FloatArray, axis: int) -> FloatArray:
    """Return the median of the non-NaN values: faster than NumPy's, and without its warning."""
    ordered = np.sort(values, axis=axis)
    valid_count = np.sum(~np.isnan(values), axis=axis, keepdims=True)
    low = np.take_along_axis(ordered, (valid_count - 1) // 2, axis)
    high = np.take_along_axis(ordered, valid_count // 2, axis)
    return np.squeeze(low + high, axis) / 2


def compute_robust_loss(fitted: FloatArray, target: FloatArray) -> FloatArray:
    """Return a loss from 0 to 1: approximately the fraction of landmarks far from `target`."""
    squared_distances = compute_norms(fitted - target) ** 2
    valid_count = np.maximum(np.sum(~np.isnan(squared_distances), axis=-1), 1)
    losses = squared_distances / (squared_distances + _SATURATION_DISTANCE**2)
    return np.asarray(np.nansum(losses, axis=-1) / valid_count)


def fit_weighted(points: FloatArray, target: FloatArray, weights: FloatArray) -> SimilarityFits:
    """Fit weighted similarity transforms without reflection. NaN landmarks have no weight."""
    absent = np.isnan(points[..., :1] + target[..., :1])
    weights = np.where(absent, 0, np.nan_to_num(weights)[..., None])
    weights = weights / np.maximum(weights.sum(axis=-2, keepdims=True), 1e-300)
    points, target = np.where(absent, 0, points), np.where(absent, 0, target)
    source_center, target_center = weights.mT @ points, weights.mT @ target
    weighted_source = np.sqrt(weights) * (points - source_center)
    weighted_target = np.sqrt(weights) * (target - target_center)
    source_size = np.einsum("...kd,...kd->...", weighted_source, weighted_source)
    target_size = np.einsum("...kd,...kd->...", weighted_target, weighted_target)
    usable = (source_size > 1e-200) & (target_size > 1e-200)
    scales = np.sqrt(np.divide(target_size, source_size, out=np.ones(usable.shape), where=usable))
    matrices = fit_rotation(weighted_source, weighted_target) * scales[..., None, None]
    return SimilarityFits(matrices, target_center - source_center @ matrices)


def refine_fit(points: FloatArray, target: FloatArray, fitted: FloatArray) -> SimilarityFits:
    """Improve the approximate alignment `fitted` by iteratively reweighted least squares."""
    for _ in range(_ITERATION_COUNT):
        fits = fit_weighted(points, target, _compute_robust_weights(compute_norms(fitted - target)))
        fitted = fits(points)
    return fits


def _compute_robust_weights(distances: FloatArray) -> FloatArray:
    scale = np.clip(3 * compute_nanmedian(distances, -1), 1e-3, 2 * _SATURATION_DISTANCE)[..., None]
    has_enough_landmarks = (
        np.sum(~np.isnan(distances), axis=-1, keepdims=True) >= MIN_LANDMARKS_FOR_OUTLIERS
    )
    return np.where(has_enough_landmarks, 1 / (1 + np.minimum(distances / scale, 1e30) ** 6), 1)


def negate_x(points: FloatArray, mask: BoolArray | bool = True) -> FloatArray:
    """Return a copy of `points` with x negated in the specimens of `mask`."""
    image = points.copy()
    image[..., 0] *= np.where(mask, -1, 1)[..., None]
    return image


def fit_with_reflection(points: FloatArray, target: FloatArray) -> tuple[FloatArray, BoolArray]:
    """Fit `points` (n, k, d) to `target`, reflected where that is clearly better.

    Returns the fitted points, NaN with too few shared landmarks, and the mask of reflections.
    """
    absent = np.isnan(points[..., 0] + target[:, 0])
    rng = np.random.default_rng(0)
    subset_indices = np.argsort(absent + rng.random(len(target)), axis=1)[:, :_MAX_TRIAL_LANDMARKS]
    subset = np.take_along_axis(points, subset_indices[..., None], axis=1)
    target_subset, subset_size = target[subset_indices], subset_indices.shape[1]
    present_counts = np.minimum((~absent).sum(axis=1), subset_size)
    is_absent = np.arange(subset_size) >= present_counts[:, None]
    sort_keys = rng.random((_TRIAL_COUNT, 1, subset_size)) + is_absent
    triples = np.argsort(sort_keys, axis=-1)[..., :MIN_LANDMARKS_TO_FIT]

    direct_fit = _fit_best_triple(subset, target_subset, triples)
    reflected_fit = _fit_best_triple(negate_x(subset), target_subset, triples)
    reflected_subset = reflected_fit(negate_x(subset))
    direct_loss = compute_robust_loss(direct_fit(subset), target_subset)
    reflected = compute_robust_loss(reflected_subset, target_subset) < direct_loss
    distances = compute_norms(reflected_subset - target_subset)
    inliers = (_compute_robust_weights(distances) > 0.5) & ~np.isnan(distances)
    for row in np.flatnonzero(reflected):
        row_inliers = inliers[row]
        reflected[row] = (
            row_inliers.sum() > target.shape[1]
            and np.ptp(subset[row, row_inliers], axis=0).any()
            and np.ptp(target_subset[row, row_inliers], axis=0).any()
            and detect_reflections(subset[row, row_inliers], target_subset[row, row_inliers])
        )
    fitted = direct_fit(points)
    fitted[reflected] = reflected_fit(negate_x(points))[reflected]
    fitted[present_counts < MIN_LANDMARKS_TO_FIT] = np.nan
    return fitted, reflected


def _fit_best_triple(points: FloatArray, target: FloatArray, triples: np.ndarray) -> SimilarityFits:
    """Start from the best of random `triples`, one of which almost surely has no outlier."""
    rows = np.arange(len(points))
    indices = rows[:, None], triples
    triple_fits = fit_weighted(points[indices], target[indices], np.ones(triples.shape))
    overall_fit = fit_weighted(points, target, np.ones(points.shape[:2]))
    trials = np.concatenate([triple_fits(points), overall_fit(points)[None]])
    best_trials = compute_robust_loss(trials, target).argmin(axis=0)
    return refine_fit(points, target, trials[best_trials, rows])
