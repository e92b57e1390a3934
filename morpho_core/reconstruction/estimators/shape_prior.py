"""The covariance of shapes: the sample's, shrunk toward a smooth, bilaterally symmetric prior.

Shapes have a root-mean-square radius of 1, which is the unit of every length here. With pairs,
they are rotated so that the midline plane is x = 0.
"""

from collections.abc import Sequence
from functools import cached_property
from math import isqrt
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from morpho_core.landmarks.symmetry import compute_midline_normal
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.numerics.block_cholesky import invert_cholesky_factors

from .displacement_fields import (
    ASYMMETRIC,
    SYMMETRIC,
    BilateralSymmetry,
    Parity,
    add_field,
    compute_similarity_basis,
    get_coordinate_indices,
)

# The standard deviation of a landmark when the reference has no variance.
_DEFAULT_DEVIATION = 0.08
_MIN_LANDMARK_VARIANCE = 1e-12

# The local kernel, which is added to the broad Matérn kernel in proportion to the roughness.
_LOCAL_LENGTH_SCALE = 0.35
_LOCAL_FRACTION = 0.4
_NOISE_FRACTION = 0.12

# The tapered covariance and the smooth prior have the weight of this many specimens.
_TAPER_WEIGHT = 50
_PRIOR_WEIGHT = 280
_TAPER_LENGTH_SCALE = 0.22

# The mean asymmetry of this many references is shrunk by half.
_ASYMMETRY_HALF_WEIGHT = 20
_ASYMMETRY_ROUGHNESS = 1.2
# Asymmetry's typical fraction of the variance, and the exponent on the reference's ratio to it.
_ASYMMETRY_FRACTION = 0.1
_ASYMMETRY_EXPONENT = 0.2

# A distorted specimen's smooth deformation and extra digitising noise, as fractions of the
# reference's variance.
_DISTORTION_FRACTION = 0.3
_DISTORTION_NOISE_FRACTION = 0.08

# The correlation length of one specimen's imputation errors.
_IMPUTATION_LENGTH_SCALE = 0.6
# Imputation variances already include the smooth prior, so their full weight would count it twice.
_IMPUTATION_WEIGHT = 0.5

# Of the prior on the overall variance: two for each reference, clipped to this range.
_DEGREES_OF_FREEDOM_RANGE = (3, 10)

# Kernels are computed in blocks of about this many landmark pairs, which fit the CPU's cache.
_BLOCK_ENTRY_COUNT = 1 << 14
_MIN_BLOCK_WIDTH = 8
# The indices of the kernels of which each field is a weighted sum.
_BROAD, _LOCAL, _NOISE, _IMPUTATION, _REFLECTED_BROAD, _REFLECTED_LOCAL = range(6)
_KERNEL_COUNT = 6


class CandidateModel(NamedTuple):
    """One hypothesis of how a specimen differs from the reference.

    `divergence` is the variance between its species and the reference's, as a multiple of the
    variance within the reference. `roughness` weights the local kernel against the broad one.
    """

    divergence: float
    roughness: float
    is_distorted: bool
    prior_weight: float


# A priori, about three specimens in ten are distorted.
CANDIDATE_MODELS = (
    CandidateModel(0, 0.25, False, 3),
    CandidateModel(0, 1.5, False, 3),
    CandidateModel(0, 0.8, True, 3),
    CandidateModel(1.5, 0.25, False, 1.5),
    CandidateModel(1.5, 1.5, False, 1.5),
    CandidateModel(1.5, 0.8, True, 1),
    CandidateModel(8, 0.25, False, 1),
    CandidateModel(8, 1.5, False, 1),
    CandidateModel(8, 0.8, True, 0.5),
)
# A member of the reference does not diverge from it.
IMPUTATION_MODEL_INDEX = 1


class ShapePrior:
    """Candidate Gaussian models of shape, fitted to `aligned` (specimens, landmarks, d).

    The covariance of each is the sample's tapered scatter plus its own field. Blocks of it are
    computed on demand, so memory is linear in the landmark count. `mean` is (landmarks, d), and
    `similarity_basis` spans the changes of position, rotation and size.
    `imputation_variances` (specimens, landmarks) are zero for landmarks that were observed.
    """

    def __init__(
        self,
        aligned: FloatArray,
        partner_indices: IntArray | None,
        imputation_variances: FloatArray,
    ) -> None:
        self._symmetry = BilateralSymmetry(partner_indices, aligned.shape[2])
        shapes = _project_to_tangent_plane(aligned, partner_indices)
        self._fit_mean(shapes)
        self._fit_variance(shapes)
        self._taper_weights = self._fit_taper_weights()
        self._imputation_deviations = self._scale_imputation_deviations(imputation_variances)
        self._coefficients = self._fit_kernel_coefficients()

    def compute_covariances(
        self,
        model_indices: Sequence[int],
        row_indices: IntArray,
        column_indices: IntArray,
        dtype: type[np.floating] = np.float64,
    ) -> FloatArray:
        """Return each model's covariance between two sets of landmarks: (models, m·d, n·d).

        Each landmark's axes are adjacent.
        """
        dimensions, coefficients = self._symmetry.dimensions, self._coefficients[model_indices,]
        shape = len(coefficients), len(row_indices) * dimensions, len(column_indices) * dimensions
        covariances = np.empty(shape, dtype)
        row_coordinates = get_coordinate_indices(row_indices, dimensions)
        row_deviations = [part.T[row_coordinates].astype(dtype) for part in self._deviation_parts]
        for columns in _split_range(len(column_indices), len(row_indices)):
            block = covariances[..., columns.start * dimensions : columns.stop * dimensions]
            distances = self._compute_distances(row_indices, column_indices[columns], dtype)
            block[:] = self._compute_scatter(row_deviations, column_indices[columns], distances)
            kernels = self._compute_kernels(row_indices, column_indices[columns], distances)
            fields = coefficients.astype(dtype) @ kernels.reshape(_KERNEL_COUNT, -1)
            add_field(block, fields.reshape(*fields.shape[:2], *kernels.shape[1:]))
        return covariances

    def compute_landmark_covariances(
        self, model_indices: Sequence[int], indices: IntArray
    ) -> FloatArray:
        """Return each model's covariance of each landmark alone: (models, landmarks, d, d)."""
        dimensions = self._symmetry.dimensions
        blocks = np.empty((len(model_indices), len(indices), dimensions, dimensions))
        for rows in _split_range(len(indices), isqrt(_BLOCK_ENTRY_COUNT)):
            joint = self.compute_covariances(model_indices, indices[rows], indices[rows])
            shape = len(joint), *(len(indices[rows]), dimensions) * 2
            blocks[:, rows] = np.einsum("maiaj->maij", joint.reshape(shape))
        return blocks

    @cached_property
    def precisions(self) -> tuple[FloatArray, FloatArray]:
        """Each model's precision matrix with the pose integrated out, and its log normaliser."""
        indices = np.arange(len(self.mean))
        covariances = self.compute_covariances(range(len(CANDIDATE_MODELS)), indices, indices)
        whiteners = invert_cholesky_factors(covariances)
        basis = whiteners @ self.similarity_basis.reshape(self.mean.size, -1)
        orthonormal_basis, triangles = np.linalg.qr(basis)
        log_normalizers = np.log(np.abs(triangles.diagonal(axis1=1, axis2=2))).sum(axis=1)
        log_normalizers -= np.log(whiteners.diagonal(axis1=1, axis2=2)).sum(axis=1)
        whiteners -= orthonormal_basis @ (orthonormal_basis.mT @ whiteners)
        return whiteners.mT @ whiteners, log_normalizers

    def _compute_distances(
        self, row_indices: IntArray, column_indices: IntArray, dtype: type[np.floating] = np.float64
    ) -> FloatArray:
        """Return the distances from the rows and, with pairs, from their partners: (2|1, m, n)."""
        mean, rows = self._symmetric_mean, self._add_partners(row_indices)
        distances = cdist(mean[rows.ravel()], mean[column_indices]).astype(dtype, copy=False)
        return np.reshape(distances, (*rows.shape, len(column_indices)))

    def _add_partners(self, indices: IntArray) -> IntArray:
        partners = self._symmetry.partner_indices
        return indices[None] if partners is None else np.array([indices, partners[indices]])

    def _compute_kernels(
        self, row_indices: IntArray, column_indices: IntArray, distances: FloatArray
    ) -> FloatArray:
        """Return the kernels: (kernels, m, n). Those that this prior lacks are zero."""
        kernels = np.zeros((_KERNEL_COUNT, *distances.shape[1:]), distances.dtype)
        is_same = self._add_partners(row_indices)[..., None] == column_indices
        # The broad kernel is Matérn 3/2. The local one is exponential, plus noise.
        scaled_distances = -(3**0.5) * distances
        broad = np.exp(scaled_distances) * (1 - scaled_distances)
        local = _LOCAL_FRACTION * np.exp(distances / -_LOCAL_LENGTH_SCALE)
        local[is_same] += _NOISE_FRACTION
        kernels[_BROAD], kernels[_LOCAL], kernels[_NOISE] = broad[0], local[0], is_same[0]
        if len(distances) > 1:
            kernels[_REFLECTED_BROAD], kernels[_REFLECTED_LOCAL] = broad[1], local[1]
        if len(deviations := self._imputation_deviations):
            kernels[_IMPUTATION] = deviations[:, row_indices].T @ deviations[:, column_indices]
            kernels[_IMPUTATION] *= np.exp(distances[0] / -_IMPUTATION_LENGTH_SCALE)
        return kernels

    def _compute_scatter(
        self, row_deviations: Sequence[FloatArray], column_indices: IntArray, distances: FloatArray
    ) -> FloatArray:
        """Return the scatter matrix of each part of the deviations, plus its tapered copy."""
        dimensions = self._symmetry.dimensions
        taper = np.exp(distances / -_TAPER_LENGTH_SCALE).sum(axis=0).repeat(dimensions, axis=1)
        column_coordinates = get_coordinate_indices(column_indices, dimensions)
        scatter = np.zeros((len(taper), dimensions, taper.shape[1]), taper.dtype)
        parts = zip(row_deviations, self._deviation_parts, self._taper_weights, strict=True)
        for rows, deviations, taper_weight in parts:
            columns = deviations.take(column_coordinates, axis=1).astype(taper.dtype, copy=False)
            products = (rows @ columns).reshape(scatter.shape)
            products *= (self._specimen_weight * (1 + taper_weight * taper))[:, None]
            scatter += products
        return scatter.reshape(len(taper) * dimensions, taper.shape[1])

    def _fit_mean(self, shapes: FloatArray) -> None:
        self._sample_mean = shapes.mean(axis=0)
        symmetric_part = self._symmetry.split_shapes(self._sample_mean.ravel())[0]
        self._symmetric_mean = symmetric_part.reshape(self._sample_mean.shape)
        self._mean_asymmetry = self._sample_mean - self._symmetric_mean
        shrinkage = len(shapes) / (len(shapes) + _ASYMMETRY_HALF_WEIGHT)
        self.mean: FloatArray = self._symmetric_mean + shrinkage * self._mean_asymmetry
        self.similarity_basis = compute_similarity_basis(self._symmetric_mean)

    def _fit_variance(self, shapes: FloatArray) -> None:
        """Set the total variance, and the weights of the sample and of the smooth prior."""
        specimen_count, landmark_count, _ = shapes.shape
        deviations = (shapes - self._sample_mean).reshape(specimen_count, -1)
        self._variance = float(np.vdot(deviations, deviations)) / max(specimen_count - 1, 1)
        if self._variance < _MIN_LANDMARK_VARIANCE * landmark_count:
            # Identical shapes carry no more information than one.
            specimen_count, self._variance = 1, _DEFAULT_DEVIATION**2 * landmark_count
            self._deviation_parts = []
        else:
            self._deviation_parts = self._symmetry.split_shapes(deviations)

        prior_weight = _PRIOR_WEIGHT / np.sqrt(max(specimen_count - 1, 1))
        sample_weight = specimen_count - 1 + _TAPER_WEIGHT if specimen_count > 1 else 0
        # The factor 1 + 1/n adds the uncertainty of the mean.
        self._specimen_weight = float((1 + 1 / specimen_count) / (sample_weight + prior_weight))
        self._prior_fraction = self._specimen_weight * prior_weight
        self.degrees_of_freedom = int(np.clip(2 * specimen_count, *_DEGREES_OF_FREEDOM_RANGE))

    def _fit_taper_weights(self) -> list[float]:
        """Return the weight that gives each part's tapered scatter the trace of its scatter."""
        mean = self._symmetric_mean
        distances = np.linalg.norm(mean[self._add_partners(np.arange(len(mean)))] - mean, axis=2)
        diagonal = np.exp(distances / -_TAPER_LENGTH_SCALE).sum(axis=0)
        weights = []
        for deviations in self._deviation_parts:
            variances = (
                np.einsum("nc,nc->c", deviations, deviations).reshape(mean.shape).sum(axis=1)
            )
            ratio = variances.sum() / max(variances @ diagonal, np.finfo(float).tiny)
            weights.append(float(_TAPER_WEIGHT / (len(deviations) - 1) * ratio))
        return weights

    def _scale_imputation_deviations(self, variances: FloatArray) -> FloatArray:
        """Return the factor of the covariance that the scatter lacks, as imputations are means."""
        specimen_count, landmark_count = variances.shape
        weight = _IMPUTATION_WEIGHT * self._specimen_weight * landmark_count
        weight *= (specimen_count - 1 + _TAPER_WEIGHT) / specimen_count / self._symmetry.dimensions
        return np.asarray(np.sqrt(weight * variances[variances.any(axis=1)]))

    def _compute_shape_variances(self) -> FloatArray:
        """Return each kernel's trace on each axis, with the pose projected out: (d, kernels)."""
        indices, basis = np.arange(len(self.mean)), self.similarity_basis.swapaxes(0, 1)
        variances = np.zeros((len(basis), _KERNEL_COUNT))
        for rows in _split_range(len(indices), len(indices)):
            # The kernels are symmetric, so blocks below the diagonal count twice.
            row_indices, column_indices = indices[rows], indices[: rows.stop]
            distances = self._compute_distances(row_indices, column_indices)
            kernels = self._compute_kernels(row_indices, column_indices, distances)
            projections = basis[:, rows] @ basis[:, : rows.stop].mT
            projections[..., : rows.start] *= 2
            variances += np.einsum("kii->k", kernels[..., rows])
            variances -= projections.reshape(len(basis), -1) @ kernels.reshape(_KERNEL_COUNT, -1).T
        return variances

    def _fit_kernel_coefficients(self) -> FloatArray:
        """Return the weight of each kernel in each model's field: (models, d, kernels)."""
        variances, unit = self._compute_shape_variances(), np.eye(_KERNEL_COUNT)

        def build_field(roughness: float, parity: Parity) -> FloatArray:
            """Return the coefficients of a field of unit shape variance."""
            reflected = unit[_REFLECTED_BROAD] + roughness * unit[_REFLECTED_LOCAL]
            field: FloatArray = self._symmetry.get_reflection_signs(parity)[:, None] * reflected
            field += unit[_BROAD] + roughness * unit[_LOCAL]
            return field / float(np.vdot(field, variances))

        shared_field = unit[_IMPUTATION]
        if self._symmetry.partner_indices is not None:
            asymmetry = build_field(_ASYMMETRY_ROUGHNESS, ASYMMETRIC)
            shared_field = shared_field + self._fit_asymmetric_variance() * asymmetry
        # Distortion is a smooth deformation plus digitising noise, neither of them symmetric.
        shape_variable_count = max(self.mean.size - self.similarity_basis.shape[2], 1)
        distortion = _DISTORTION_FRACTION / variances[:, _BROAD].sum() * unit[_BROAD]
        distortion += _DISTORTION_NOISE_FRACTION / shape_variable_count * unit[_NOISE]
        roughnesses = {model.roughness for model in CANDIDATE_MODELS}
        symmetric = {roughness: build_field(roughness, SYMMETRIC) for roughness in roughnesses}
        fields = [
            (self._prior_fraction + model.divergence) * symmetric[model.roughness]
            + model.is_distorted * (1 + model.divergence) ** 0.5 * distortion
            for model in CANDIDATE_MODELS
        ]
        coefficients: FloatArray = self._variance * np.array(fields) + shared_field
        return coefficients

    def _fit_asymmetric_variance(self) -> float:
        measured_variance = np.sum(self._mean_asymmetry**2)
        if self._deviation_parts:
            asymmetries = self._deviation_parts[1]
            measured_variance += np.vdot(asymmetries, asymmetries) / len(asymmetries)
        typical_variance = _ASYMMETRY_FRACTION * self._variance
        # The lower bound keeps a symmetrised reference from forbidding asymmetry.
        ratio = max(1.5 * measured_variance / typical_variance, 0.01)
        return float(self._prior_fraction * typical_variance * ratio**_ASYMMETRY_EXPONENT)


def _split_range(count: int, other_count: int) -> list[slice]:
    """Split `count` landmarks into blocks of kernels against `other_count` landmarks."""
    step = max(_BLOCK_ENTRY_COUNT // max(other_count, 1), _MIN_BLOCK_WIDTH)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def _project_to_tangent_plane(aligned: FloatArray, partner_indices: IntArray | None) -> FloatArray:
    """Scale each shape onto the tangent plane at the consensus, with the midline at x = 0."""
    specimen_count, landmark_count, dimensions = aligned.shape
    consensus = aligned.mean(axis=0)
    projections = aligned.reshape(specimen_count, -1) @ consensus.ravel()
    scales = np.sqrt(landmark_count) * np.linalg.norm(consensus) / projections
    shapes: FloatArray = aligned * scales[:, None, None]
    if partner_indices is None:
        return shapes
    normal = compute_midline_normal(consensus, partner_indices)
    # The first left singular vector is the normal, and the others complete the rotation.
    rotation = np.linalg.svd(normal[:, None])[0]
    rotation[:, -1] *= np.linalg.det(rotation)
    rotated: FloatArray = shapes.reshape(-1, dimensions) @ rotation
    return rotated.reshape(aligned.shape)
