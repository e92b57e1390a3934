"""Restoring the bilateral symmetry of a sheared or bent configuration."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.scheme import Pair
from morpho_core.numerics.assignment import solve_assignment
from morpho_core.numerics.rotation import fit_rotation

from .procrustes import center_points
from .symmetry import find_pairs, reflect_points

_TRIAL_PLANE_COUNT = 400
_REFINED_PLANE_COUNT = 5
_UNBENDING_ITERATIONS = 12
# The width of the neighbourhoods that are kept rigid, as a fraction of the RMS radius.
_NEIGHBORHOOD_WIDTH = 0.5


@dataclass(frozen=True)
class ShearCorrection:
    """Centred points times `matrix` are symmetric about the plane with this `normal`.

    `angle` is the deviation of the lines between partners from the normal, in degrees.
    """

    matrix: FloatArray
    normal: FloatArray
    angle: float


def fit_shear_correction(points: FloatArray, partner: IntArray) -> ShearCorrection:
    """Fit the least isochoric strain that makes lines between partners normal to the midline."""
    shape = center_points(points)
    differences = shape - shape[partner]
    # The normal is the direction in which partners explain the largest fraction of the variance.
    # This definition of the midline plane is invariant under affine maps.
    normal = eigh(differences.T @ differences, shape.T @ shape)[1][:, -1]
    pair_direction = _normalize_vector(differences.T @ differences @ normal)
    normal = _normalize_vector(normal)
    in_plane = pair_direction - (pair_direction @ normal) * normal
    sine = float(np.linalg.norm(in_plane))
    matrix = np.eye(shape.shape[1])
    if sine > 1e-12:
        # The two directions enclose an acute angle: compress its bisector, and stretch across it.
        bisector = _normalize_vector(pair_direction + in_plane / sine)
        perpendicular = _normalize_vector(pair_direction - in_plane / sine)
        factor = np.sqrt(np.tan(np.arccos(sine) / 2))
        matrix += (factor - 1) * np.outer(bisector, bisector)
        matrix += (1 / factor - 1) * np.outer(perpendicular, perpendicular)
    angle = float(np.degrees(np.arcsin(sine)))
    return ShearCorrection(matrix, _normalize_vector(pair_direction @ matrix), angle)


def remove_bending(shape: FloatArray, partner: IntArray, normal: FloatArray) -> FloatArray:
    """Return the symmetric configuration that is locally closest to a rigid copy of `shape`.

    Averaging the two sides would shorten bent or twisted parts. Here each neighbourhood is first
    rotated back, which preserves its size.
    """
    squared = cdist(shape, shape, "sqeuclidean")
    width = _NEIGHBORHOOD_WIDTH**2 * squared.mean() / 2
    weights = np.exp(-(squared + squared[np.ix_(partner, partner)]) / (4 * width)) + 1e-9
    totals = weights.sum(axis=1)
    centers = weights @ shape / totals[:, None]
    # Minimise the sum of w_ij |y_j − (centre of y about i) − (x_j − centre of x about i) R_i|².
    # The constant added to the system fixes the centroid.
    system = cho_factor(np.diag(totals) - weights / totals @ weights + 1)
    estimate, identity = shape, np.eye(shape.shape[1])
    for _ in range(_UNBENDING_ITERATIONS):
        estimate = (estimate + reflect_points(estimate, normal)[partner]) / 2
        cross_covariances = np.tensordot(weights, estimate[:, :, None] * shape[:, None], 1)
        cross_covariances -= (weights @ estimate)[:, :, None] * centers[:, None]
        rotations = fit_rotation(cross_covariances, identity)
        right_hand_side = np.einsum("kd,kde->ke", shape, np.tensordot(weights, rotations, 1))
        estimate = cho_solve(
            system, right_hand_side - weights @ np.einsum("kd,kde->ke", centers, rotations)
        )
    symmetric: FloatArray = (estimate + reflect_points(estimate, normal)[partner]) / 2
    return symmetric


def compute_asymmetry(points: FloatArray, partner: IntArray) -> FloatArray:
    """Return each landmark's distance from its partner's superimposed mirror image."""
    shape = center_points(points)
    image = reflect_points(shape, np.eye(shape.shape[1])[0])[partner]
    distances: FloatArray = np.linalg.norm(image @ fit_rotation(image, shape) - shape, axis=1)
    return distances


def find_pairs_under_shear(points: FloatArray) -> tuple[Pair, ...]:
    """Find pairs as `find_pairs` does, in a complete configuration that may be sheared."""
    # Whitening removes any affine distortion up to a rotation, which restores the symmetry.
    whitened = np.linalg.svd(center_points(points), full_matrices=False)[0]
    normals = np.random.default_rng(0).normal(size=(_TRIAL_PLANE_COUNT, points.shape[1]))
    images = np.array([reflect_points(whitened, _normalize_vector(normal)) for normal in normals])
    residuals = KDTree(whitened).query(images)[0].mean(axis=1)
    for image in images[np.argsort(residuals)[:_REFINED_PLANE_COUNT]]:
        partner = solve_assignment(cdist(whitened, image, "sqeuclidean"))
        if (partner != np.arange(len(partner))).any():
            correction = fit_shear_correction(points, partner)
            if pairs := find_pairs(center_points(points) @ correction.matrix):
                return pairs
    return ()


def _normalize_vector(vector: FloatArray) -> FloatArray:
    unit: FloatArray = vector / np.linalg.norm(vector)
    return unit
