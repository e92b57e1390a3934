"""A Gaussian model of shape, which predicts each landmark from the specimen's other landmarks.

The covariance is the sample's, shrunk toward a smooth and bilaterally symmetric prior. Shapes are
superimposed at an RMS radius of about 1, which is the unit of every length here.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from morpho_core.landmarks.symmetry import compute_midline_normal
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray

# The weights of the prior and of the tapered sample covariance, in specimens.
_PRIOR_WEIGHT = 12
_TAPER_WEIGHT = 25
_LOCAL_LENGTH_SCALE = 0.3
# The prior's local and independent variances, relative to its smooth variance.
_LOCAL_VARIANCE = 0.3
_NUGGET = 0.1
_ASYMMETRIC_FRACTION = 0.15
# The RMS variation of a landmark that is assumed without data, and its weight in specimens.
_DEFAULT_VARIATION = 0.08
_DEFAULT_VARIATION_WEIGHT = 0.5
# Large enough to leave position, rotation and size free.
_POSE_VARIANCE = 10.0
# The weight, in degrees of freedom, of the assumption that a specimen varies as the sample does.
_SCALE_PRIOR_WEIGHT = 10


@dataclass(frozen=True)
class Deviations:
    """Generalised least squares estimates of errors, with a leading axis of specimens.

    `statistics` are their squared Mahalanobis lengths. `ratios` are their sizes relative to what
    the rest of the specimen leads one to expect, and are about 1 where there is no error.
    """

    estimates: FloatArray
    statistics: FloatArray
    ratios: FloatArray


@dataclass(frozen=True)
class ShapeDistribution:
    """`mean` is (landmarks, d), and `precision` the inverse covariance of its flattened form."""

    mean: FloatArray
    precision: FloatArray

    def marginalize_landmarks(self, retained: BoolArray) -> ShapeDistribution:
        """Return the distribution of the `retained` landmarks alone."""
        if retained.all():
            return self
        inside = retained.repeat(self.mean.shape[1])
        coupling = self.precision[np.ix_(~inside, inside)]
        correction = coupling.T @ np.linalg.solve(
            self.precision[np.ix_(~inside, ~inside)], coupling
        )
        precision = self.precision[np.ix_(inside, inside)] - correction
        return ShapeDistribution(self.mean[retained], precision)

    def estimate_displacements(self, shapes: FloatArray) -> Deviations:
        """Estimate each landmark's offset (n, k, d) from where the other landmarks predict it."""
        landmark_count, dimensions = self.mean.shape
        gradients, totals = self._compute_gradients(shapes)
        gradients = gradients.reshape(shapes.shape)
        blocks = self.precision.reshape(landmark_count, dimensions, landmark_count, dimensions)
        covariances = np.linalg.pinv(np.einsum("kakb->kab", blocks), hermitian=True)
        offsets = (gradients.swapaxes(0, 1) @ covariances).swapaxes(0, 1)
        statistics = np.vecdot(offsets, gradients)
        ratios = self._compute_ratios(statistics, totals[:, None], dimensions)
        return Deviations(offsets, statistics, ratios)

    def estimate_strains(self, shapes: FloatArray) -> Deviations:
        """Estimate each shape's uniform strain (n, d, d): a symmetric matrix of zero trace."""
        generators = _build_strain_generators(self.mean.shape[1])
        basis = (self.mean @ generators).reshape(len(generators), -1)
        gradients, totals = self._compute_gradients(shapes)
        projections = gradients @ basis.T
        # A strain across a flat configuration has no effect, and is estimated as zero.
        covariance = np.linalg.pinv(basis @ self.precision @ basis.T, rtol=1e-6, hermitian=True)
        coefficients = projections @ covariance
        statistics = np.vecdot(coefficients, projections)
        ratios = self._compute_ratios(statistics, totals, len(generators))
        return Deviations(np.tensordot(coefficients, generators, 1), statistics, ratios)

    def _compute_gradients(self, shapes: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the precision times each residual, and the squared Mahalanobis distances."""
        residuals = (shapes - self.mean).reshape(len(shapes), -1)
        gradients = residuals @ self.precision
        return gradients, np.vecdot(gradients, residuals)

    def _compute_ratios(
        self, statistics: FloatArray, totals: FloatArray, parameter_count: int
    ) -> FloatArray:
        """Return the root of the F ratio, so that a specimen of another taxon gets more room."""
        pose_count = 7 if self.mean.shape[1] == 3 else 4
        degrees_of_freedom = max(self.mean.size - pose_count - parameter_count, 0)
        remainders = np.maximum(totals - statistics, 0)
        scales = (remainders + _SCALE_PRIOR_WEIGHT) / (degrees_of_freedom + _SCALE_PRIOR_WEIGHT)
        return np.asarray(np.sqrt(np.maximum(statistics, 0) / parameter_count / scales))


def fit_shape_distribution(shapes: FloatArray, partner: IntArray | None) -> ShapeDistribution:
    """Fit superimposed `shapes` (n, k, d). Each landmark must be present in at least one."""
    specimen_count, landmark_count, dimensions = shapes.shape
    present_counts = np.sum(~np.isnan(shapes[..., :1]), axis=0)
    mean = np.nansum(shapes, axis=0) / present_counts
    residuals = np.nan_to_num(shapes - mean) / np.sqrt(np.maximum(present_counts - 1, 1))
    residuals = residuals.reshape(specimen_count, -1)
    sample_covariance = residuals.T @ residuals
    sample_weight = specimen_count - 1
    total_variance = np.average(
        [np.trace(sample_covariance), _DEFAULT_VARIATION**2 * landmark_count],
        weights=[sample_weight, _DEFAULT_VARIATION_WEIGHT],
    )

    distances = cdist(mean, mean)
    local = np.exp(-distances / _LOCAL_LENGTH_SCALE)
    matern = (1 + np.sqrt(3) * distances) * np.exp(-np.sqrt(3) * distances)
    kernel = matern + _LOCAL_VARIANCE * local + _NUGGET * np.eye(landmark_count)
    prior = np.kron(kernel, np.eye(dimensions))
    taper = np.kron(local, np.ones((dimensions, dimensions)))
    pose_basis = _build_pose_basis(mean)
    pose_axes = np.linalg.qr(pose_basis)[0]

    covariance = np.zeros_like(prior)
    for projector, prior_fraction in _list_symmetry_components(mean, partner):
        sample_part = projector @ sample_covariance @ projector
        tapered_part = projector @ (sample_part * taper) @ projector
        tapered_part *= np.trace(sample_part) / max(np.trace(tapered_part), 1e-300)
        prior_part = projector @ prior @ projector
        shape_variance = np.trace(prior_part) - np.vdot(pose_axes, prior_part @ pose_axes)
        prior_part *= prior_fraction * total_variance / max(shape_variance, 1e-9)
        covariance += sample_weight * sample_part + _TAPER_WEIGHT * tapered_part
        covariance += _PRIOR_WEIGHT * prior_part
    total_weight = sample_weight + _PRIOR_WEIGHT + (_TAPER_WEIGHT if sample_weight else 0)
    # The mean is uncertain too.
    covariance *= (1 + 1 / specimen_count) / total_weight
    covariance += _POSE_VARIANCE * pose_basis @ pose_basis.T
    covariance[np.diag_indices_from(covariance)] += 1e-8
    return ShapeDistribution(mean, np.linalg.inv(covariance))


def _list_symmetry_components(
    mean: FloatArray, partner: IntArray | None
) -> list[tuple[sparse.csr_array, float]]:
    """List the projectors onto symmetric and asymmetric variation, with their prior fractions."""
    landmark_count, dimensions = mean.shape
    identity = sparse.eye_array(mean.size, format="csr")
    if partner is None:
        return [(identity, 1.0)]
    normal = compute_midline_normal(mean, partner)
    reflection = np.eye(dimensions) - 2 * np.outer(normal, normal)
    mirror = sparse.csr_array(np.kron(np.eye(landmark_count)[partner], reflection))
    return [((identity + mirror) / 2, 1.0), ((identity - mirror) / 2, _ASYMMETRIC_FRACTION)]


def _build_pose_basis(mean: FloatArray) -> FloatArray:
    """Return the translations, infinitesimal rotations and scaling of `mean`, as columns."""
    axes = np.eye(mean.shape[1])
    fields = [mean, *(np.broadcast_to(axis, mean.shape) for axis in axes)]
    for first, second in combinations(axes, 2):
        fields.append(mean @ (np.outer(first, second) - np.outer(second, first)))
    return np.column_stack([field.ravel() for field in fields])


def _build_strain_generators(dimensions: int) -> FloatArray:
    """Return a basis of the symmetric matrices of zero trace."""
    axes = np.eye(dimensions)
    shears = [np.outer(a, b) + np.outer(b, a) for a, b in combinations(axes, 2)]
    return np.array([*shears, *(np.diag(axis - axes[0]) for axis in axes[1:])])
