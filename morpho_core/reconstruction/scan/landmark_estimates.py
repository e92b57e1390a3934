"""A scan's landmarks from a fitted shape model, with their errors, in the template's frame."""

from dataclasses import dataclass

import numpy as np

from morpho_core.landmarks.procrustes import count_spanned_dimensions
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.sample import Status
from morpho_core.reconstruction.estimators.bayes import compute_posterior
from morpho_core.reconstruction.estimators.reference import AlignedReference
from morpho_core.registration.nonrigid.dense import FINE_NORMAL_LENGTH, project_oriented_points
from morpho_core.registration.nonrigid.oriented_points import OrientedPoints
from morpho_core.shape_models.completion import PosteriorSpread
from morpho_core.shape_models.landmark_anchors import compute_robust_mean
from morpho_core.shape_models.model import ShapeModel
from morpho_core.shape_models.scan_fit import ScanFit
from morpho_core.surfaces.geometry.mesh_geometry import compute_lengths

DEGREES_OF_FREEDOM = 6.0
# Fewer trials may widen the errors, but not narrow them.
MIN_RELIABLE_TRIALS = 4
# The standard deviation, on each axis, of a landmark around its anchor if one reference has it.
DEFAULT_OFFSET_DEVIATION = 0.024
# The pooled covariance, and the covariance before the trials, count as this many specimens.
_POOLED_WEIGHT = 4.0
_PRIOR_WEIGHT = 8.0
# A landmark farther than this from bone with a similar normal is under matrix, or in a hole.
_MAX_BONE_DISTANCE = 0.05
# The correlation between the errors of the estimates from the surface and from the landmarks.
_ESTIMATE_CORRELATION = 0.7
_MIN_COMBINED_REFERENCES = 3


@dataclass(frozen=True, eq=False)
class LandmarkEstimates:
    """`positions` (landmarks, 3), their `status`, and the `covariances` of their errors.

    With `uses_landmarks`, the estimates also draw on the Bayesian method.
    """

    positions: FloatArray
    status: IntArray
    covariances: FloatArray
    uses_landmarks: bool


def estimate_landmarks(
    model: ShapeModel, fit: ScanFit, spread: PosteriorSpread, given: FloatArray, status: IntArray
) -> LandmarkEstimates:
    """Place or estimate the landmarks that are NaN in `given`, whose statuses are `status`."""
    anchors = model.anchors.samples.evaluate_points(fit.surface.mesh.vertices)
    offsets = compute_robust_mean(model.landmark_offsets)
    positions, given_mask = anchors.positions + offsets, ~np.isnan(given[:, 0])
    known_mask = ~np.isnan(positions[:, 0]) & ~given_mask

    nearest = fit.points[fit.points.find_nearest(anchors, FINE_NORMAL_LENGTH)]
    placed_mask = known_mask & (status != Status.DISTORTED)
    placed_mask &= compute_lengths(nearest.positions - anchors.positions) < _MAX_BONE_DISTANCE
    placed_mask &= ~fit.gap.inside[model.anchors.samples.nearest_corners]
    estimated_mask = known_mask & ~placed_mask
    if (projected_mask := placed_mask & model.anchors.surface_mask).any():
        queries = OrientedPoints.from_arrays(positions, anchors.normals)[projected_mask]
        samples = project_oriented_points(fit.bone, queries)
        positions[projected_mask] = samples.evaluate_points(fit.bone.mesh.vertices).positions

    covariances = _compute_covariances(model, spread, placed_mask, estimated_mask)
    uses_landmarks = _combine_with_landmarks(model, given, estimated_mask, positions, covariances)
    positions[given_mask] = given[given_mask]
    new_status = np.where(placed_mask, Status.PLACED, status)
    new_status[estimated_mask] = Status.ESTIMATED
    return LandmarkEstimates(positions, new_status, covariances, uses_landmarks)


def _compute_covariances(
    model: ShapeModel, spread: PosteriorSpread, placed_mask: BoolArray, estimated_mask: BoolArray
) -> FloatArray:
    """Add the offsets' and the posterior's covariance, and shrink the trials' errors toward it."""
    deviations = model.landmark_offsets - compute_robust_mean(model.landmark_offsets)
    scatter, counts = _sum_outer_products(deviations)
    degrees_of_freedom = np.maximum(counts - 1, 0)
    pooled = DEFAULT_OFFSET_DEVIATION**2
    if degrees_of_freedom.any():
        pooled = np.einsum("lii->", scatter) / (3 * degrees_of_freedom.sum())
        pooled *= spread.difficulty**2 * (1 + 1 / counts.max())
    covariances = spread.difficulty**2 * scatter + _POOLED_WEIGHT * pooled * np.eye(3)
    covariances /= degrees_of_freedom + _POOLED_WEIGHT
    draws = spread.draw_scale * model.anchors.interpolate_positions(spread.draws)
    covariances += _sum_outer_products(draws)[0] / len(draws)

    errors = [trial.landmark_errors for trial in spread.trials if trial.landmark_errors is not None]
    if errors:
        scatter, counts = _sum_outer_products(spread.difficulty * np.array(errors))
        for mask in (placed_mask, estimated_mask):
            expected_sum = np.einsum("lii->", (counts * covariances)[mask])
            if expected_sum > 0:
                ratio = np.einsum("lii->", scatter[mask]) / expected_sum
                covariances[mask] *= ratio if len(errors) >= MIN_RELIABLE_TRIALS else max(ratio, 1)
        covariances = (_PRIOR_WEIGHT * covariances + scatter) / (_PRIOR_WEIGHT + counts)
    return np.where((placed_mask | estimated_mask)[:, None, None], covariances, 0.0)


def _sum_outer_products(vectors: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the (landmarks, 3, 3) sums over (n, landmarks, 3) and their counts, ignoring NaN."""
    filled = np.nan_to_num(vectors)
    counts = np.isfinite(vectors[..., 0]).sum(axis=0).astype(float)
    return np.einsum("nli,nlj->lij", filled, filled, dtype=float), counts[:, None, None]


def _combine_with_landmarks(
    model: ShapeModel,
    given: FloatArray,
    estimated_mask: BoolArray,
    positions: FloatArray,
    covariances: FloatArray,
) -> bool:
    """Average the estimates, in place, with the Bayesian method's, if that method can be used."""
    references = model.landmarks[np.isfinite(model.landmarks).all(axis=(1, 2))]
    missing_mask = np.isnan(given[:, 0])
    if (
        not estimated_mask.any()
        or len(references) < _MIN_COMBINED_REFERENCES
        or count_spanned_dimensions(given[~missing_mask]) < 3
    ):
        return False
    reference = AlignedReference.from_coordinates(references, model.scheme)
    posterior = compute_posterior(given, missing_mask, reference.prior)
    uncertainty, rows = posterior.compute_uncertainty(), estimated_mask[missing_mask]
    degrees_of_freedom = float(uncertainty.degrees_of_freedom)
    first = covariances[estimated_mask]
    second = uncertainty.scale_matrices[rows] * degrees_of_freedom / (degrees_of_freedom - 2)
    # The minimum-variance weight of two correlated estimates.
    ratio = np.sqrt(np.einsum("lii->", first) / np.einsum("lii->", second))
    shared = _ESTIMATE_CORRELATION * ratio
    weight = float(np.clip((1 - shared) / (1 + ratio**2 - 2 * shared), 0, 1))
    positions[estimated_mask] *= weight
    positions[estimated_mask] += (1 - weight) * posterior.estimate[rows]
    cross_term = _ESTIMATE_CORRELATION * weight * (1 - weight) * (first / ratio + second * ratio)
    covariances[estimated_mask] = weight**2 * first + (1 - weight) ** 2 * second + cross_term
    return True
