"""Expected landmark positions of each specimen, from its nearest neighbours in shape."""

from dataclasses import dataclass

import numpy as np

from morpho_core.landmarks.robust_fit import (
    SimilarityFits,
    compute_nanmedian,
    compute_norms,
    compute_robust_loss,
    fit_with_reflection,
    negate_x,
    refine_fit,
)
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.progress import Progress

_MAX_REFERENCE_COUNT = 120
_SEED_CANDIDATE_COUNT = 7
_NEIGHBOR_COUNT = 7
_LANDMARK_BATCH_SIZE = 60_000
_SPECIMEN_BATCH_SIZE = 200
# Lower bound of a landmark's residual scale, as a fraction of the RMS radius.
_MIN_RESIDUAL_SCALE = 0.004
# Above this atypicality, a specimen's tolerances grow in proportion to it.
_MAX_ORDINARY_ATYPICALITY = 1.4
# In tolerances. More distant landmarks are not used to form expectations.
_OUTLIER_THRESHOLD = 5.0


@dataclass(frozen=True)
class ShapeExpectation:
    """Shapes at RMS radius 1, with the reflection of mirrored specimens undone.

    `template` is the median shape. For each specimen, `fitted` holds its landmarks, `expected`
    their medians among its nearest neighbours, and `tolerances` the typical distances between the
    two. `reflected` specimens fit only as mirror images. `atypicality` is a specimen's median
    residual, relative to that of the other specimens. `reference_rows` are those that were used.
    """

    template: FloatArray
    fitted: FloatArray
    expected: FloatArray
    tolerances: FloatArray
    atypicality: FloatArray
    reflected: BoolArray
    fits: SimilarityFits
    reference_rows: IntArray

    def to_specimen_frame(self, row: int, points: FloatArray | None = None) -> FloatArray:
        """Map `points`, by default the expected landmarks, to the frame of specimen `row`."""
        points = self.expected[row] if points is None else points
        return negate_x(self.fits.to_specimen_frame(row, points), bool(self.reflected[row]))


def compute_expectation(
    points: FloatArray, is_reference: BoolArray, individuals: IntArray, progress: Progress
) -> ShapeExpectation:
    """Compare `points` with a subsample of the `is_reference` rows, so that time is linear.

    No row is compared with another of the same `individuals`.
    """
    reference_rows = np.flatnonzero(is_reference)
    if len(reference_rows) > _MAX_REFERENCE_COUNT:
        reference_rows = np.sort(
            np.random.default_rng(0).choice(reference_rows, _MAX_REFERENCE_COUNT, replace=False)
        )
    template = compute_median_shape(points[reference_rows], progress.create_subrange(0, 0.1))
    batch_size = min(_SPECIMEN_BATCH_SIZE, _LANDMARK_BATCH_SIZE // points.shape[1] + 1)
    batches = [slice(start, start + batch_size) for start in range(0, len(points), batch_size)]

    fitted, reflected = np.empty_like(points), np.empty(len(points), bool)
    for batch in progress.create_subrange(0.1, 0.4).track_items(batches):
        fitted[batch], reflected[batch] = fit_with_reflection(points[batch], template)
    # The template takes the handedness of the majority or, in a tie, of the first specimen.
    if 2 * reflected[is_reference].sum() + reflected[reference_rows[0]] > is_reference.sum():
        template = negate_x(template)
        for batch in progress.create_subrange(0.4, 0.5).track_items(batches):
            fitted[batch], reflected[batch] = fit_with_reflection(points[batch], template)

    initial_scales = _estimate_residual_scales(compute_norms(fitted[reference_rows] - template))
    reference_shapes = _mask_outliers(fitted[reference_rows], template, initial_scales)
    expected, distances = np.empty_like(points), np.empty(points.shape[:2])
    specimen_count, _, dimensions = points.shape
    fits = SimilarityFits(
        np.empty((specimen_count, dimensions, dimensions)),
        np.empty((specimen_count, 1, dimensions)),
    )
    for batch in progress.create_subrange(0.5, 1).track_items(batches):
        inlier_shapes = _mask_outliers(fitted[batch], template, initial_scales)
        is_self = individuals[batch, None] == individuals[reference_rows]
        expected[batch] = _compute_neighbor_medians(
            inlier_shapes, reference_shapes, is_self, template
        )
        unreflected = negate_x(points[batch], reflected[batch])
        fit = refine_fit(unreflected, expected[batch], fitted[batch])
        fits.matrices[batch], fits.shifts[batch] = fit.matrices, fit.shifts
        fitted[batch] = np.where(np.isnan(fitted[batch]), np.nan, fit(unreflected))
        distances[batch] = compute_norms(fitted[batch] - expected[batch])
    residual_scales = _estimate_residual_scales(distances[reference_rows])
    atypicality = compute_nanmedian(distances / residual_scales, 1)
    # Few landmarks or few references make the residuals underestimate the variation.
    landmark_counts = np.sum(~np.isnan(distances), axis=1, keepdims=True)
    reference_counts = np.sum(~np.isnan(reference_shapes[..., 0]), axis=0)
    inflation = (1 + 12 / np.maximum(landmark_counts, 1) ** 2) * (1 + 1 / (reference_counts + 2))
    tolerances = _compute_tolerances(residual_scales, atypicality) * inflation
    return ShapeExpectation(
        template, fitted, expected, tolerances, atypicality, reflected, fits, reference_rows
    )


def _normalize_shapes(shapes: FloatArray) -> FloatArray:
    offsets = shapes - compute_nanmedian(shapes, -2)[..., None, :]
    radii = np.maximum(compute_nanmedian(compute_norms(offsets), -1), 1e-100)
    return np.asarray(offsets / radii[..., None, None])


def compute_median_shape(points: FloatArray, progress: Progress) -> FloatArray:
    """Return the median shape of `points` at RMS radius 1, with arbitrary handedness."""
    rows_by_completeness = np.argsort(np.isnan(points[..., 0]).sum(axis=1), kind="stable")
    candidates = points[rows_by_completeness[: 2 * _SEED_CANDIDATE_COUNT]]
    seeds = list(_normalize_shapes(candidates[:_SEED_CANDIDATE_COUNT]))
    losses = [
        compute_robust_loss(fit_with_reflection(candidates, seed)[0], seed).sum()
        for seed in progress.create_subrange(0, 0.5).track_items(seeds)
    ]
    template: FloatArray = seeds[int(np.argmin(losses))]
    for _ in progress.create_subrange(0.5, 1).track_items(range(2)):
        template = compute_nanmedian(fit_with_reflection(points, template)[0], 0)
        template -= np.nanmean(template, axis=0)
        # The cap prevents one outlier of a single reference from setting the scale.
        radii = np.minimum(compute_norms(template), 4 * np.nanmedian(compute_norms(template)))
        template /= max(np.sqrt(np.nanmean(radii**2)), 1e-100)
    return template


def _estimate_residual_scales(distances: FloatArray) -> FloatArray:
    """Return each landmark's median distance, shrunk to the overall median in small samples."""
    landmark_medians = compute_nanmedian(distances, 0)
    overall_median = compute_nanmedian(landmark_medians, 0)
    max_ratio = 1 + np.sum(~np.isnan(distances), axis=0) / 12
    clipped = np.clip(
        landmark_medians, overall_median / np.minimum(max_ratio, 3), overall_median * max_ratio
    )
    scales = np.where(np.isnan(clipped), overall_median, clipped)
    return np.asarray(np.fmax(scales, _MIN_RESIDUAL_SCALE))


def _compute_tolerances(residual_scales: FloatArray, atypicality: FloatArray) -> FloatArray:
    factors = np.fmax(atypicality / _MAX_ORDINARY_ATYPICALITY, 1)
    return np.asarray(residual_scales * factors[:, None])


def _mask_outliers(
    fitted: FloatArray, template: FloatArray, residual_scales: FloatArray
) -> FloatArray:
    """Replace outliers by NaN, so that specimens with the same error do not mask each other."""
    distances = compute_norms(fitted - template)
    atypicality = compute_nanmedian(distances / residual_scales, 1)
    tolerances = _compute_tolerances(residual_scales, atypicality)
    return np.where((distances > _OUTLIER_THRESHOLD * tolerances)[..., None], np.nan, fitted)


def _compute_neighbor_medians(
    shapes: FloatArray, reference_shapes: FloatArray, is_self: BoolArray, template: FloatArray
) -> FloatArray:
    offsets = (shapes - template).reshape(len(shapes), -1)
    reference_offsets = (reference_shapes - template).reshape(len(reference_shapes), -1)
    known = ~np.isnan(offsets)
    offsets, reference_offsets = np.nan_to_num(offsets), np.nan_to_num(reference_offsets)
    squared_distances = known @ (reference_offsets**2).T - 2 * offsets @ reference_offsets.T
    neighbor_count = np.clip((~is_self).sum(axis=1).min(), 1, _NEIGHBOR_COUNT)
    nearest = np.argsort(np.where(is_self, np.inf, squared_distances), axis=1)[:, :neighbor_count]
    expected = compute_nanmedian(reference_shapes[nearest], 1)
    expected = np.where(np.isnan(expected), template, expected)
    if len(reference_shapes) > 1:
        # A landmark that no other reference has would be compared with itself.
        expected[~(~is_self @ ~np.isnan(reference_shapes[..., 0]))] = np.nan
    return expected
