"""Regression of missing on preserved distances, then classical MDS (Neeser et al. 2009)."""

from functools import cached_property

import numpy as np
from scipy.spatial.distance import squareform

from morpho_core.landmarks.procrustes import compute_centroid_size, fit_similarity
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_count
from morpho_core.numerics.farthest_points import sample_farthest_points
from morpho_core.numerics.mds import compute_classical_mds

from .reference import AlignedReference, compute_landmark_distances

MIN_REFERENCES = 3
# The distance count is quadratic in the landmark count, so at most this many landmarks predict.
_MAX_ANCHORS = 100
_MAX_ARRAY_SIZE = 5_000_000
# For distances at unit centroid size, per predictor.
_PENALTIES = np.logspace(-7, 0, 22)
# In a large reference, only the penalties within this factor of the best approximate score are
# scored exactly, provided that their approximations prove to have at most this relative error.
_MAX_SIZE_WITHOUT_SCREENING = 100
_SCREENING_FACTOR, _MAX_SCREENING_ERROR = 1.05, 0.02
_JOLLIFFE_CUTOFF = 0.5e-6


class _DistanceLayout:
    """The predictor and target distances for one pattern of missing landmarks."""

    def __init__(self, missing_mask: BoolArray, consensus: FloatArray) -> None:
        observed_indices = np.flatnonzero(~missing_mask)
        selection = sample_farthest_points(consensus[observed_indices], _MAX_ANCHORS)
        self.anchor_indices = observed_indices[selection]
        order = np.concatenate([self.anchor_indices, np.flatnonzero(missing_mask)])
        first, second = np.triu_indices(len(order), 1)
        self._endpoint_indices = order[first], order[second]
        self.predictor_mask = second < len(self.anchor_indices)

    def compute_distances(self, configurations: FloatArray) -> FloatArray:
        """Return the condensed distance matrix of each configuration: (specimens, distances)."""
        return compute_landmark_distances(configurations, *self._endpoint_indices).T.copy()

    def compute_reference_distances(
        self, reference: AlignedReference, mask: BoolArray
    ) -> FloatArray:
        """Return the reference's distances that `mask` selects, as (distances, specimens)."""
        first, second = (indices[mask] for indices in self._endpoint_indices)
        if reference.coordinates[..., 0].size * len(reference.consensus) > _MAX_ARRAY_SIZE:
            return compute_landmark_distances(reference.coordinates, first, second)
        distances: FloatArray = reference.landmark_distances[first, second]
        return distances

    def locate_missing_landmarks(self, points: FloatArray, distances: FloatArray) -> FloatArray:
        """Return the missing landmarks of one specimen or a stack, by MDS of `distances`."""
        dimensions = points.shape[-1]
        embeddings = np.reshape(
            [
                compute_classical_mds(squareform(row), dimensions)
                for row in np.atleast_2d(distances)
            ],
            (*points.shape[:-2], -1, dimensions),
        )
        anchor_points, missing_points = np.split(embeddings, [len(self.anchor_indices)], axis=-2)
        # The handedness of an MDS embedding is arbitrary, so this fit allows a reflection.
        to_specimen = fit_similarity(
            anchor_points, points[..., self.anchor_indices, :], scale=False, allow_reflection=True
        )
        return to_specimen(missing_points)


class RidgeRegression:
    """Ridge regression on size-free distances, with a leave-one-out choice of penalty.

    It works with the specimens' inner products: for the n×n matrix G = (K + λI)⁻¹, with the mean
    projected out, the residual of specimen i from a fit without it is (GY)ᵢ / Gᵢᵢ.
    """

    def __init__(self, missing_mask: BoolArray, reference: AlignedReference) -> None:
        if len(reference) < MIN_REFERENCES:
            raise MorphoError(
                f"Regression needs at least {MIN_REFERENCES} references, and has "
                f"{len(reference)}. Use the Bayesian method, or add references."
            )
        self._reference = reference
        self._layout = _DistanceLayout(missing_mask, reference.consensus)
        self._sizes = compute_centroid_size(reference.coordinates[:, self._layout.anchor_indices])
        predictor_mask = self._layout.predictor_mask
        # Predictors and targets are (distances, specimens), as deviations from their means.
        self._predictors = self._layout.compute_reference_distances(reference, predictor_mask)
        self._targets = self._layout.compute_reference_distances(reference, ~predictor_mask)
        self._mean = np.empty(len(predictor_mask))
        for mask, rows in ((predictor_mask, self._predictors), (~predictor_mask, self._targets)):
            rows *= 1 / self._sizes
            self._mean[mask] = rows.mean(axis=1)
            rows -= self._mean[mask, None]
        variances, axes = np.linalg.eigh(self._predictors.T @ self._predictors)
        self._shrinkages = 1 / (variances + _PENALTIES[:, None] * len(self._predictors))
        self._axes = axes - axes.mean(axis=0)
        # The diagonal of G for each penalty, and the targets' inner products along the axes.
        self._diagonals = self._shrinkages @ self._axes.T**2
        projected_targets = self._targets @ self._axes
        self._target_products = projected_targets.T @ projected_targets

    def estimate_landmarks(self, points: FloatArray) -> FloatArray:
        """Return the missing landmarks of one specimen, or of a stack that lacks the same."""
        stack = points.reshape(-1, *points.shape[-2:])
        predictor_mask = self._layout.predictor_mask
        sizes = compute_centroid_size(stack[:, self._layout.anchor_indices])[:, None]
        distances = self._layout.compute_distances(stack) / sizes
        shrinkage = self._select_shrinkage()
        kernel_rows = (distances - self._mean)[:, predictor_mask] @ self._predictors
        weights = (kernel_rows @ self._axes * shrinkage) @ self._axes.T
        distances[:, ~predictor_mask] = self._mean[~predictor_mask] + weights @ self._targets.T
        return self._layout.locate_missing_landmarks(points, distances * sizes)

    def estimate_left_out(self, specimen_index: int) -> FloatArray:
        """Estimate the reference at `specimen_index`, left out of the fit and the choice of λ."""
        shrunk_axes = self._shrinkages * self._axes[specimen_index]
        # For each penalty, this specimen's row of G, and of GY(GY)ᵀ.
        rows = shrunk_axes @ self._axes.T
        inner_products = shrunk_axes @ self._target_products
        products = (inner_products * self._shrinkages) @ self._axes.T
        diagonals, norms = self._diagonals, self._residual_norms
        ratios = rows / rows[:, specimen_index, None]
        squared_residuals = (
            norms - 2 * ratios * products + ratios**2 * norms[:, specimen_index, None]
        )
        pivots = diagonals - ratios * rows
        pivots[:, specimen_index] = np.inf
        row = rows[(squared_residuals / pivots**2).sum(axis=1).argmin()]
        predictor_mask, distances = self._layout.predictor_mask, self._mean.copy()
        distances[predictor_mask] += self._predictors[:, specimen_index]
        distances[~predictor_mask] += self._targets[:, specimen_index]
        distances[~predictor_mask] -= self._targets @ row / row[specimen_index]
        points = self._reference.coordinates[specimen_index]
        return self._layout.locate_missing_landmarks(
            points, distances * self._sizes[specimen_index]
        )

    def _select_shrinkage(self) -> FloatArray:
        """Return the shrinkage of the penalty with the least sum of leave-one-out residuals."""
        if len(self._axes) <= _MAX_SIZE_WITHOUT_SCREENING:
            scores: FloatArray = (self._residual_norms / self._diagonals**2).sum(axis=1)
            return np.asarray(self._shrinkages[scores.argmin()])
        # The approximation omits the products of different axes, which cancel unless some
        # specimens have much more leverage than the rest.
        terms = (self._diagonals**-2 @ self._axes**2) * self._shrinkages**2
        approximations = terms @ self._target_products.diagonal()
        candidates = np.flatnonzero(approximations <= _SCREENING_FACTOR * approximations.min())
        scores = self._score_penalties(candidates)
        if not np.allclose(scores, approximations[candidates], _MAX_SCREENING_ERROR, 0):
            candidates = np.arange(len(_PENALTIES))
            scores = self._score_penalties(candidates)
        return np.asarray(self._shrinkages[candidates[scores.argmin()]])

    def _score_penalties(self, indices: IntArray) -> FloatArray:
        """Return each penalty's sum of squared leave-one-out residuals, in single precision."""
        axes, scores = self._axes.astype(np.float32), []
        for shrinkage, diagonal in zip(
            self._shrinkages[indices], self._diagonals[indices], strict=True
        ):
            rows = axes / diagonal[:, None].astype(np.float32)
            scores.append(shrinkage @ (rows.T @ rows * self._target_products) @ shrinkage)
        return np.array(scores)

    @cached_property
    def _residual_norms(self) -> FloatArray:
        """The squared row norms of GY: (penalties, specimens)."""
        batch_count = -(-self._axes.size * len(_PENALTIES) // _MAX_ARRAY_SIZE)
        batches = np.array_split(self._shrinkages[:, None], min(batch_count, len(_PENALTIES)))
        shrunk_axes = (self._axes * shrinkages for shrinkages in batches)
        return np.vstack([np.vecdot(axes @ self._target_products, axes) for axes in shrunk_axes])


def estimate_by_ridge_regression(
    points: FloatArray, missing_mask: BoolArray, reference: AlignedReference
) -> FloatArray:
    return RidgeRegression(missing_mask, reference).estimate_landmarks(points)


def estimate_by_published_regression(
    points: FloatArray, missing_mask: BoolArray, reference: AlignedReference
) -> FloatArray:
    """Estimate by least squares on raw distances, after Jolliffe's variable elimination."""
    layout = _DistanceLayout(missing_mask, reference.consensus)
    predictor_mask = layout.predictor_mask
    anchor_text = format_count(len(layout.anchor_indices), "preserved landmark")
    saturation_error = MorphoError(
        f"The published regression needs {predictor_mask.sum() + 2:,} references for "
        f"{anchor_text}, and has {len(reference)}. Use the ridge form or the Bayesian method."
    )
    if len(reference) < MIN_REFERENCES:
        raise saturation_error
    reference_distances = layout.compute_distances(reference.coordinates)
    mean = reference_distances.mean(axis=0)
    deviations = reference_distances - mean
    predictors = deviations[:, predictor_mask]
    variances = np.linalg.svd(predictors, compute_uv=False) ** 2 / (len(reference_distances) - 1)
    if (variances >= _JOLLIFFE_CUTOFF).sum() >= len(reference_distances) - 1:
        raise saturation_error
    retained_mask = _select_independent_predictors(predictors)
    slopes = np.linalg.lstsq(predictors[:, retained_mask], deviations[:, ~predictor_mask])[0]
    distances = layout.compute_distances(points[None])[0]
    specimen_predictors = (distances - mean)[predictor_mask][retained_mask]
    distances[~predictor_mask] = mean[~predictor_mask] + specimen_predictors @ slopes
    return layout.locate_missing_landmarks(points, distances)


def _select_independent_predictors(predictors: FloatArray) -> BoolArray:
    variances, axes = np.linalg.eigh(predictors.T @ predictors / (len(predictors) - 1))
    retained_mask = np.ones(len(variances), bool)
    for axis in axes.T[variances < _JOLLIFFE_CUTOFF]:
        retained_mask[np.argmax(np.where(retained_mask, np.abs(axis), -1))] = False
    return retained_mask
