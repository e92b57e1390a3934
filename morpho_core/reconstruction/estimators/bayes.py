"""The Bayesian method: Gaussian conditioning in Procrustes space.

Position, rotation and size have flat priors and are integrated out, as is the overall variance.
Candidate models are averaged by their posterior probability given the observed landmarks.
"""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from morpho_core.landmarks.procrustes import fit_similarity
from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.progress import SILENT, Progress
from morpho_core.numerics.farthest_points import sample_farthest_points

from .conditioning import Conditioning, CovarianceConditioning, PrecisionConditioning
from .damage_patterns import take_landmarks
from .shape_prior import ShapePrior
from .uncertainty import Uncertainty

# Errors of real landmarks are heavy-tailed, however many landmarks are observed.
_MAX_DEGREES_OF_FREEDOM = 7
# Heavy tails add variance, which this factor on the scale matrices offsets. Both constants are
# close to those that maximise the predictive likelihood of masked landmarks on real specimens.
_SCALE_FACTOR = 0.86
_MIN_MODEL_WEIGHT = 1e-3
# With more observed landmarks, one model dominates, and a subset of landmarks identifies it.
_MAX_LANDMARKS_FOR_MODEL_AVERAGING = 300
_SUBSET_CLUSTER_COUNT = 50
_SUBSET_CLUSTER_SIZE = 4
# Time is cubic in the observed landmarks, and dense ones far from the gap add almost nothing.
_MAX_CONDITIONING_LANDMARKS = 2400
_DISTANT_LANDMARK_COUNT = 600


class LandmarkPosterior:
    """The posterior of the missing landmarks of one specimen, or of each of a stack.

    `estimate` (..., missing, d) is the posterior mean in the frame of `points` (..., landmarks, d).
    `log_evidence` and `draw_samples` are those of the first specimen.
    """

    def __init__(self, points: FloatArray, conditioning: Conditioning) -> None:
        self._conditioning = conditioning
        mean = conditioning.prior.mean
        observed = take_landmarks(points.reshape(-1, *mean.shape), conditioning.observed_indices)
        observed_mean = mean[conditioning.observed_indices]
        missing_mean = mean[conditioning.missing_indices]
        estimates = observed[:, :0]
        # The second pass superimposes the completed specimen, which reduces linearisation error.
        for target in (observed_mean, np.hstack([observed_mean, missing_mean])):
            to_model = fit_similarity(np.hstack([observed, estimates]), target)
            residuals = to_model(observed) - observed_mean
            predictions = conditioning.predict_missing(residuals.reshape(len(observed), -1))
            log_evidence = predictions.log_evidence
            weights = np.exp(log_evidence - log_evidence.max(axis=1, keepdims=True))
            weights /= weights.sum(axis=1, keepdims=True)
            mean_offsets = weights[:, None] @ predictions.offsets
            to_specimen = to_model.invert()
            offsets = mean_offsets.reshape(len(observed), *missing_mean.shape[1:])
            estimates = to_specimen(missing_mean + offsets)

        self.estimate: FloatArray = estimates.reshape(*points.shape[:-2], *estimates.shape[1:])
        self.log_evidence: FloatArray = log_evidence[0]
        self._weights = weights
        self._variance_factors = _SCALE_FACTOR * predictions.variance_factors
        self._model_offsets = predictions.offsets - mean_offsets
        self._to_specimen_frames = to_specimen.scale * to_specimen.rotation
        self._degrees_of_freedom = min(conditioning.degrees_of_freedom, _MAX_DEGREES_OF_FREEDOM)

    def compute_uncertainty(self, estimate: FloatArray | None = None) -> Uncertainty:
        """Return each missing landmark's error distribution, around `estimate` if one is given."""
        weights, frames = self._weights, self._to_specimen_frames[:, None]
        blocks = self._conditioning.sum_landmark_covariances(
            np.where(weights > _MIN_MODEL_WEIGHT, weights * self._variance_factors, 0)
        )
        offsets = self._model_offsets.reshape(*weights.shape, *self.estimate.shape[-2:])
        blocks += np.einsum("sm,smki,smkj->skij", weights, offsets, offsets)
        scale_matrices = (frames.mT @ blocks @ frames).reshape(
            *self.estimate.shape, frames.shape[-1]
        )
        if estimate is not None:
            biases = estimate - self.estimate
            scale_matrices += biases[..., :, None] * biases[..., None, :]
        degrees_of_freedom = np.full(self.estimate.shape[:-2], float(self._degrees_of_freedom))
        return Uncertainty(scale_matrices, degrees_of_freedom)

    def draw_samples(self, draw_count: int, rng: np.random.Generator) -> FloatArray:
        """Return joint draws of the missing landmarks: (draws, missing, d)."""
        model_indices = rng.choice(self._weights.shape[1], draw_count, p=self._weights[0])
        offsets = self._model_offsets[0, model_indices]
        precisions = rng.chisquare(self._degrees_of_freedom, draw_count) / self._degrees_of_freedom
        scales = np.sqrt(self._variance_factors[0, model_indices] / precisions)
        for index in np.unique(model_indices).tolist():
            draw_mask = model_indices == index
            factor = np.linalg.cholesky(self._conditioning.compute_covariance(index))
            noise = rng.standard_normal((draw_mask.sum(), len(factor))) @ factor.T
            offsets[draw_mask] += scales[draw_mask, None] * noise
        offsets = offsets.reshape(draw_count, *self.estimate.shape)
        draws: FloatArray = self.estimate + offsets @ self._to_specimen_frames[0]
        return draws


def compute_posterior(
    points: FloatArray, missing_mask: BoolArray, prior: ShapePrior, progress: Progress = SILENT
) -> LandmarkPosterior:
    """Return one specimen's posterior: under the best model alone, when landmarks are many."""
    if (~missing_mask).sum() <= _MAX_LANDMARKS_FOR_MODEL_AVERAGING:
        return LandmarkPosterior(points, CovarianceConditioning(prior, missing_mask, progress))
    best_model = int(compute_log_evidence(points, missing_mask, prior).argmax())
    observed_mask = _select_conditioning_landmarks(prior.mean, missing_mask)
    conditioning = CovarianceConditioning(
        prior, missing_mask, progress, observed_mask=observed_mask, model_indices=[best_model]
    )
    return LandmarkPosterior(points, conditioning)


def _select_conditioning_landmarks(shape: FloatArray, missing_mask: BoolArray) -> BoolArray:
    """Return the observed landmarks or, if too many, the nearest to the gap and a spread."""
    observed_mask = ~missing_mask
    indices = np.flatnonzero(observed_mask)
    if len(indices) > _MAX_CONDITIONING_LANDMARKS:
        distances = KDTree(shape[missing_mask]).query(shape[indices])[0]
        near_count = _MAX_CONDITIONING_LANDMARKS - _DISTANT_LANDMARK_COUNT
        distant = indices[np.argsort(distances, kind="stable")[near_count:]]
        observed_mask[distant] = False
        observed_mask[distant[sample_farthest_points(shape[distant], _DISTANT_LANDMARK_COUNT)]] = (
            True
        )
    return observed_mask


def compute_posteriors(
    points: FloatArray, missing_mask: BoolArray, prior: ShapePrior
) -> LandmarkPosterior:
    """Return the posteriors of a stack, for a `prior` that meets many patterns of damage.

    `missing_mask` is one pattern, or one for each specimen with equally many missing in each.
    """
    return LandmarkPosterior(points, PrecisionConditioning(prior, missing_mask))


def compute_log_evidence(
    points: FloatArray, missing_mask: BoolArray, prior: ShapePrior
) -> FloatArray:
    """Return each model's log evidence: from a subset of the landmarks, when they are many."""
    observed_mask = ~missing_mask
    if observed_mask.sum() > _MAX_LANDMARKS_FOR_MODEL_AVERAGING:
        # Distant clusters constrain the broad field, and points within a cluster the local one.
        observed_indices = np.flatnonzero(observed_mask)
        shape = prior.mean[observed_indices]
        distances = cdist(shape[sample_farthest_points(shape, _SUBSET_CLUSTER_COUNT)], shape)
        clusters = np.argpartition(distances, _SUBSET_CLUSTER_SIZE)[:, :_SUBSET_CLUSTER_SIZE]
        observed_mask = np.zeros_like(observed_mask)
        observed_mask[observed_indices[clusters]] = True
    empty_mask = np.zeros_like(observed_mask)
    conditioning = CovarianceConditioning(prior, empty_mask, observed_mask=observed_mask)
    return LandmarkPosterior(points, conditioning).log_evidence
