"""The error distribution of each estimated landmark."""

from dataclasses import dataclass

import numpy as np
from scipy.special import elliprg, fdtri, gammaln

from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.errors import MorphoError

_POSITION_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Uncertainty:
    """A multivariate Student's t distribution around each landmark.

    `scale_matrices` is (..., landmarks, d, d), and zero for preserved landmarks.
    `degrees_of_freedom` (...) has one value for each specimen.
    """

    scale_matrices: FloatArray
    degrees_of_freedom: FloatArray

    def compute_expected_errors(self) -> FloatArray:
        """Return the mean distance from each estimate to the true position."""
        eigenvalues = np.maximum(np.linalg.eigvalsh(self.scale_matrices), 0)
        variances = np.zeros((*eigenvalues.shape[:-1], 3))
        variances[..., : eigenvalues.shape[-1]] = eigenvalues
        # The mean length of a Gaussian vector is Carlson's symmetric integral of its variances.
        gaussian_errors = np.sqrt(8 / np.pi) * elliprg(*np.moveaxis(variances, -1, 0))
        gamma_shape = self.degrees_of_freedom[..., None] / 2
        gamma_ratio = np.exp(gammaln(gamma_shape - 0.5) - gammaln(gamma_shape))
        errors: FloatArray = gaussian_errors * np.sqrt(gamma_shape) * gamma_ratio
        return errors

    def compute_semi_axes(self, level: float = 0.95) -> FloatArray:
        """Return each ellipsoid's semi-axes as rows, the longest first: (..., landmarks, d, d)."""
        variances, directions = np.linalg.eigh(self.scale_matrices)
        lengths = np.sqrt(np.maximum(variances, 0) * self._compute_squared_radius(level)[..., None])
        columns: FloatArray = directions * lengths[..., None, :]
        return columns.mT[..., ::-1, :]

    def contains_offsets(self, offsets: FloatArray, level: float) -> BoolArray:
        """Return whether each offset from an estimate lies in its ellipsoid at `level`."""
        is_preserved = ~self.scale_matrices.any(axis=(-1, -2), keepdims=True)
        tolerance_matrix = _POSITION_TOLERANCE**2 * np.eye(self.scale_matrices.shape[-1])
        precisions = np.linalg.inv(np.where(is_preserved, tolerance_matrix, self.scale_matrices))
        squared_distances = np.einsum("...i,...ij,...j->...", offsets, precisions, offsets)
        inside_mask: BoolArray = squared_distances <= self._compute_squared_radius(level)
        return inside_mask

    def _compute_squared_radius(self, level: float) -> FloatArray:
        if not 0 < level < 1:
            raise MorphoError(f"The level must be between 0 and 1, such as 0.95, not {level}.")
        dimensions = self.scale_matrices.shape[-1]
        quantiles = fdtri(dimensions, self.degrees_of_freedom[..., None], level)
        squared_radii: FloatArray = dimensions * quantiles
        return squared_radii
