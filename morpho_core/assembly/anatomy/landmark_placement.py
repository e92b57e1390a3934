"""Placing bodies by their landmarks: the poses that make the whole most probable under a sample.

Each body's pose and the common size have flat priors, so this is generalised least squares. The
candidate covariances are those of landmark reconstruction, averaged by their evidence.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular

from morpho_core.landmarks.procrustes import center_points, count_spanned_dimensions
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import SILENT, Progress
from morpho_core.numerics.rotation import find_nearest_rotation
from morpho_core.reconstruction.estimators.shape_prior import CANDIDATE_MODELS, ShapePrior

from ..placement import Placement
from ..transforms import (
    compute_expected_error,
    compute_twist_basis,
    convert_twist,
    create_transform,
    transform_points,
)

MAX_LANDMARKS = 1000
_ITERATION_COUNT = 12
# This variance separates two observations of one landmark, on either side of a break.
_NUGGET_VARIANCE = 1e-6
# The reference is reflected if that divides the sum of squares by this.
_MIN_REFLECTION_GAIN = 4.0
_TOO_FEW_LANDMARKS = "It has fewer than three landmarks, or they lie on one line."


def can_determine_pose(landmarks: FloatArray) -> bool:
    """Return whether the rows of `landmarks` that are not NaN span a plane."""
    points = landmarks[~np.isnan(landmarks[:, 0])]
    return len(points) >= 3 and count_spanned_dimensions(points) >= 2


def place_by_landmarks(
    landmarks: Sequence[FloatArray],
    probes: Sequence[FloatArray],
    prior: ShapePrior,
    progress: Progress = SILENT,
) -> list[Placement]:
    """Return the placement of each body but the first, which stays.

    Each has (landmarks, 3) positions, NaN where it lacks them. Errors are measured at its `probes`.
    """
    if not can_determine_pose(landmarks[0]):
        raise MorphoError(
            "The placed pieces need three landmarks that are not on one line. Digitise them on "
            "the pieces, or choose a specimen that holds the landmarks of all pieces."
        )
    usable = [index for index, points in enumerate(landmarks) if can_determine_pose(points)]
    indices = [np.flatnonzero(~np.isnan(landmarks[body][:, 0])) for body in usable]
    if (landmark_count := sum(map(len, indices))) > MAX_LANDMARKS:
        raise MorphoError(
            f"The pieces have {landmark_count:,} landmarks; the limit is {MAX_LANDMARKS:,}. "
            "Use fewer semilandmarks."
        )
    points = [landmarks[body][rows] for body, rows in zip(usable, indices, strict=True)]
    transforms, covariance = _fit_poses(points, indices, prior, progress)
    scale = float(np.linalg.norm(transforms[0, :3, 0]))
    placements = [Placement(None, reason=_TOO_FEW_LANDMARKS)] * len(landmarks)
    for position, body in enumerate(usable):
        signs = np.eye(len(usable))[position] - np.eye(len(usable))[0]
        contrast = np.kron(signs[:, None], np.eye(6))
        offsets = transform_points(transforms[position], probes[body])
        error = compute_expected_error(contrast.T @ covariance @ contrast, offsets) / scale
        placements[body] = Placement(np.linalg.solve(transforms[0], transforms[position]), error)
    return placements[1:]


def _fit_poses(
    points: Sequence[FloatArray], indices: Sequence[IntArray], prior: ShapePrior, progress: Progress
) -> tuple[FloatArray, FloatArray]:
    """Return each body's similarity to the prior's frame, and the covariance of their twists."""
    order = np.concatenate(indices)
    bodies = np.repeat(np.arange(len(points)), list(map(len, points)))
    mean = prior.mean[order]
    basis = np.zeros((len(order), 3, len(points), 6))
    basis[np.arange(len(order)), :, bodies] = compute_twist_basis(mean)
    basis = np.column_stack([basis.reshape(mean.size, -1), mean.ravel()])

    nugget = _NUGGET_VARIANCE * np.eye(mean.size)
    factors = []
    for model_index in progress.track_items(range(len(CANDIDATE_MODELS)), "Placing the pieces"):
        (covariance,) = prior.compute_covariances([model_index], order, order)
        factors.append(np.linalg.cholesky(covariance + nugget))
    designs = np.array([solve_triangular(factor, basis, lower=True) for factor in factors])
    covariances = np.linalg.inv(designs.mT @ designs)
    log_weights = np.log([model.prior_weight for model in CANDIDATE_MODELS])
    log_weights -= np.log([factor.diagonal() for factor in factors]).sum(axis=1)
    log_weights += np.linalg.slogdet(covariances)[1] / 2
    degrees_of_freedom = prior.degrees_of_freedom + basis.shape[0] - basis.shape[1]

    transforms = _superimpose_bodies(points, [prior.mean[rows] for rows in indices])
    for _ in range(_ITERATION_COUNT):
        residuals = (
            np.vstack(list(map(transform_points, transforms, points, strict=True))) - mean
        ).ravel()
        whitened = np.array([solve_triangular(factor, residuals, lower=True) for factor in factors])
        estimates = np.matvec(covariances, np.vecmat(whitened, designs))
        whitened -= np.matvec(designs, estimates)
        sums_of_squares = prior.degrees_of_freedom + np.vecdot(whitened, whitened)
        log_evidence = log_weights - degrees_of_freedom / 2 * np.log(sums_of_squares)
        weights = np.exp(log_evidence - np.logaddexp.reduce(log_evidence))
        step = weights @ estimates
        transforms = convert_twist(-step[:-1].reshape(-1, 6), np.zeros(3)) @ transforms
        transforms[:, :3] *= np.exp(-step[-1])
    variance_factors = sums_of_squares / (degrees_of_freedom - 2)
    covariance = np.tensordot(weights * variance_factors, covariances, 1)
    covariance += (weights * (estimates - step).T) @ (estimates - step)
    return transforms, covariance[:-1, :-1]


def _superimpose_bodies(sources: Sequence[FloatArray], targets: Sequence[FloatArray]) -> FloatArray:
    """Return the least-squares similarities with one scale, and one handedness, for all bodies."""
    offsets = [list(map(center_points, bodies)) for bodies in (sources, targets)]
    source_squares, target_squares = (np.sum(np.vstack(bodies) ** 2) for bodies in offsets)
    products = np.array([target.T @ source for source, target in zip(*offsets, strict=True)])
    proper, improper = (find_nearest_rotation(products, sign) for sign in (1.0, -1.0))
    proper_loss, improper_loss = (
        1 - np.vdot(rotations, products) / np.sqrt(source_squares * target_squares)
        for rotations in (proper, improper)
    )
    is_reflected = proper_loss > _MIN_REFLECTION_GAIN * improper_loss + 1e-9
    source_centers, target_centers = (
        np.array([body.mean(axis=0) for body in bodies]) for bodies in (sources, targets)
    )
    linear = np.sqrt(target_squares / source_squares) * (improper if is_reflected else proper)
    return create_transform(linear, source_centers, target_centers)
