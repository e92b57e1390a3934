import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from morpho_core.model.progress import SILENT
from morpho_core.numerics.eigensolver import compute_leading_eigenpairs


def test_leading_eigenpairs_match_dense_solver():
    points = np.random.default_rng(0).normal(size=(400, 3))
    kernel = np.exp(-(cdist(points, points) ** 2) / 0.3)
    kernel[kernel < 1e-6] = 0
    sqrt_degrees = np.sqrt(kernel.sum(axis=1))
    expected = np.linalg.eigvalsh(kernel / np.outer(sqrt_degrees, sqrt_degrees))[::-1][1:21]
    values, vectors = compute_leading_eigenpairs(
        sparse.csr_array(kernel.astype(np.float32)), 20, SILENT
    )
    np.testing.assert_allclose(values, expected, atol=1e-4)
    residuals = kernel @ vectors / sqrt_degrees[:, None] - sqrt_degrees[:, None] * vectors * values
    assert np.linalg.norm(residuals, axis=0).max() < 1e-3
