"""Candidate Gaussian models of shape, conditioned on the observed landmarks.

There are two equivalent forms. The covariance form is cubic in the observed landmarks, and suits a
prior that is used once. The precision form is cubic in the missing ones, once the prior has been
inverted, and suits many patterns of damage.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.progress import SILENT, Progress
from morpho_core.numerics.block_cholesky import BlockCholesky, invert_cholesky_factors

from .damage_patterns import split_landmark_indices
from .displacement_fields import get_coordinate_indices
from .shape_prior import CANDIDATE_MODELS, ShapePrior

_ALL_MODELS = range(len(CANDIDATE_MODELS))
# Above this many observed coordinates, single precision is tried first: it is twice as fast.
_MAX_DOUBLE_PRECISION_SIZE = 3000
# Single precision is accepted if every pivot's variance is at least this fraction of the largest.
_MIN_SINGLE_PRECISION_PIVOT = 1e-4
# The factorisation works on this many bands of landmarks, each within this range of heights.
_BAND_COUNT, _BAND_HEIGHT_RANGE = 16, (40, 192)


class ModelPredictions(NamedTuple):
    """Arrays whose leading axes are (specimens, models).

    `log_evidence` includes each model's prior weight.
    `offsets` are those of the missing coordinates from the mean shape, and `variance_factors`
    multiply each model's conditional covariance.
    """

    log_evidence: FloatArray
    offsets: FloatArray
    variance_factors: FloatArray


class Conditioning(ABC):
    """The factorisations that depend on which landmarks are missing, but not on coordinates.

    `observed_indices` and `missing_indices` have one row for all specimens, or one for each.
    """

    # One row for each row of `missing_indices`, and one column for each model.
    _log_normalizers: FloatArray

    def __init__(
        self,
        prior: ShapePrior,
        observed_indices: IntArray,
        missing_indices: IntArray,
        model_indices: Sequence[int],
    ) -> None:
        self.prior = prior
        self.observed_indices, self.missing_indices = observed_indices, missing_indices
        self._model_indices = model_indices
        self._log_priors = np.log([CANDIDATE_MODELS[i].prior_weight for i in model_indices])
        _, self._dimensions, pose_size = prior.similarity_basis.shape
        observed_size = observed_indices.shape[1] * self._dimensions
        self.degrees_of_freedom = prior.degrees_of_freedom + observed_size - pose_size

    def predict_missing(self, residuals: FloatArray) -> ModelPredictions:
        """Predict from `residuals` (specimens, observed coordinates), taken from the mean shape."""
        offsets, sums_of_squares = self._solve_offsets(residuals)
        sums_of_squares += self.prior.degrees_of_freedom
        log_likelihoods = -self.degrees_of_freedom / 2 * np.log(sums_of_squares)
        return ModelPredictions(
            self._log_priors - self._log_normalizers + log_likelihoods,
            offsets,
            sums_of_squares / self.degrees_of_freedom,
        )

    @abstractmethod
    def _solve_offsets(self, residuals: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the missing offsets, and the squared Mahalanobis distances of `residuals`."""

    @abstractmethod
    def compute_covariance(self, index: int) -> FloatArray:
        """Return the first pattern's joint covariance under the model at `index` of those used."""

    @abstractmethod
    def sum_landmark_covariances(self, weights: FloatArray) -> FloatArray:
        """Sum the models' covariances by `weights` (specimens, models): (specimens, m, d, d)."""

    def _compute_landmark_products(self, rows: FloatArray) -> FloatArray:
        """Return the diagonal blocks (..., landmarks, d, d) of `rows @ rows.mT`."""
        by_landmark = rows.reshape(*rows.shape[:-2], -1, self._dimensions, rows.shape[-1])
        products: FloatArray = by_landmark @ by_landmark.mT
        return products


class CovarianceConditioning(Conditioning):
    """The covariance form, for one pattern of damage.

    With C = LLᵀ over the observed coordinates and N the similarity basis, prediction is
    generalised least squares for L⁻¹N, then kriging of the residual. `observed_mask` defaults to
    every landmark that is not missing.
    """

    def __init__(
        self,
        prior: ShapePrior,
        missing_mask: BoolArray,
        progress: Progress = SILENT,
        *,
        observed_mask: BoolArray | None = None,
        model_indices: Sequence[int] = _ALL_MODELS,
    ) -> None:
        observed = np.flatnonzero(~missing_mask if observed_mask is None else observed_mask)
        missing = np.flatnonzero(missing_mask)
        super().__init__(prior, observed[None], missing[None], model_indices)
        self._factors = self._factorize(progress)
        self._dtype = self._factors.pivots.dtype.type
        self._whitened_cross = self._factors.whiten_rows(
            prior.compute_covariances(model_indices, missing, observed, self._dtype),
            progress=progress,
        )
        basis = prior.similarity_basis
        pose_size = basis.shape[2]
        whitened_basis = self._whiten_rows(basis[observed].reshape(-1, pose_size).T)
        pose_whiteners = invert_cholesky_factors(whitened_basis @ whitened_basis.mT)
        # An orthonormal basis of whitened poses, and their effect on the missing coordinates.
        self._poses = pose_whiteners @ whitened_basis
        self._leverage = basis[missing].reshape(-1, pose_size) @ pose_whiteners.mT
        self._leverage -= self._whitened_cross @ self._poses.mT.astype(self._dtype)
        log_determinants = np.log(self._factors.pivots, dtype=np.float64).sum(axis=1)
        log_determinants -= np.log(pose_whiteners.diagonal(axis1=1, axis2=2)).sum(axis=1)
        self._log_normalizers = log_determinants[None]

    def _factorize(self, progress: Progress) -> BlockCholesky:
        observed, dimensions = self.observed_indices[0], self._dimensions
        size = len(observed) * dimensions
        height = int(np.clip(len(observed) // _BAND_COUNT, *_BAND_HEIGHT_RANGE)) * dimensions

        def factorize(dtype: type[np.floating]) -> BlockCholesky:
            def compute_band(start: int, stop: int) -> FloatArray:
                columns = observed[: stop // dimensions]
                rows = columns[start // dimensions :]
                return self.prior.compute_covariances(self._model_indices, rows, columns, dtype)

            return BlockCholesky(compute_band, size, height, progress)

        if size > _MAX_DOUBLE_PRECISION_SIZE:
            with suppress(np.linalg.LinAlgError):
                factors = factorize(np.float32)
                if (factors.pivots.min() / factors.pivots.max()) ** 2 > _MIN_SINGLE_PRECISION_PIVOT:
                    return factors
                del factors
        return factorize(np.float64)

    def _whiten_rows(self, rows: FloatArray) -> FloatArray:
        stack = np.empty((len(self._model_indices), *rows.shape), self._dtype)
        stack[:] = rows
        return self._factors.whiten_rows(stack).astype(np.float64, copy=False)

    def _solve_offsets(self, residuals: FloatArray) -> tuple[FloatArray, FloatArray]:
        whitened = self._whiten_rows(residuals)
        poses = whitened @ self._poses.mT
        offsets = poses @ self._leverage.mT + whitened.astype(self._dtype) @ self._whitened_cross.mT
        whitened -= poses @ self._poses
        return offsets.swapaxes(0, 1), np.vecdot(whitened, whitened).T

    def compute_covariance(self, index: int) -> FloatArray:
        missing = self.missing_indices[0]
        (covariance,) = self.prior.compute_covariances(
            [self._model_indices[index]], missing, missing
        )
        cross, leverage = self._whitened_cross[index], self._leverage[index]
        conditional: FloatArray = covariance - cross @ cross.T + leverage @ leverage.T
        return conditional

    def sum_landmark_covariances(self, weights: FloatArray) -> FloatArray:
        blocks = self.prior.compute_landmark_covariances(
            self._model_indices, self.missing_indices[0]
        )
        blocks -= self._compute_landmark_products(self._whitened_cross)
        blocks += self._compute_landmark_products(self._leverage)
        return np.asarray(np.einsum("sm,mkij->skij", weights, blocks))


class PrecisionConditioning(Conditioning):
    """The precision form. `missing_mask` is one pattern, or a stack with equally many missing.

    With Q the precision matrix, the missing coordinates have the covariance Qₘₘ⁻¹, and the mean
    −Qₘₘ⁻¹ Qₘₒ r for the observed residuals r.
    """

    def __init__(self, prior: ShapePrior, missing_mask: BoolArray) -> None:
        super().__init__(prior, *split_landmark_indices(missing_mask), _ALL_MODELS)
        self._precisions, log_normalizers = prior.precisions
        self._observed_coordinates = get_coordinate_indices(self.observed_indices, self._dimensions)
        self._missing_coordinates = get_coordinate_indices(self.missing_indices, self._dimensions)
        missing = self._missing_coordinates
        entries = missing[:, :, None] * prior.mean.size + missing[:, None]
        blocks = self._precisions.reshape(len(_ALL_MODELS), -1).take(entries, axis=1)
        # (models, patterns, missing coordinates, missing coordinates)
        self._whiteners = invert_cholesky_factors(blocks)
        log_determinants = np.log(self._whiteners.diagonal(axis1=2, axis2=3)).sum(axis=2)
        self._log_normalizers = log_normalizers - log_determinants.T

    def _solve_offsets(self, residuals: FloatArray) -> tuple[FloatArray, FloatArray]:
        specimens = np.arange(len(residuals))[:, None]
        padded = np.zeros((len(residuals), self.prior.mean.size))
        padded[specimens, self._observed_coordinates] = residuals
        gradients = padded @ self._precisions
        whitened = np.matvec(self._whiteners, gradients[:, specimens, self._missing_coordinates])
        sums_of_squares = np.vecdot(gradients, padded) - np.vecdot(whitened, whitened)
        return -np.vecmat(whitened, self._whiteners).swapaxes(0, 1), sums_of_squares.T

    def compute_covariance(self, index: int) -> FloatArray:
        covariance: FloatArray = self._whiteners[index, 0].T @ self._whiteners[index, 0]
        return covariance

    def sum_landmark_covariances(self, weights: FloatArray) -> FloatArray:
        blocks = self._compute_landmark_products(self._whiteners.mT)
        covariances: FloatArray = (weights.T[..., None, None, None] * blocks).sum(axis=0)
        return covariances
