import numpy as np
import pytest
from scipy.spatial.distance import cdist

from morpho_core.numerics.gauss_transform import compute_local_moments


@pytest.mark.parametrize("bandwidth", [0.05, 0.4, 3])
def test_local_moments_match_brute_force(bandwidth):
    points = np.random.default_rng(1).random((300, 3)) * [1, 0.5, 0.1]
    weights = np.exp(-cdist(points, points, "sqeuclidean") / bandwidth**2)
    weights /= weights.sum(axis=1, keepdims=True)
    offsets = points[None] - points[:, None]
    mean_offsets, second_moments = compute_local_moments(points, bandwidth)
    assert np.abs(mean_offsets - np.einsum("ij,ijd->id", weights, offsets)).max() < 1e-6 * bandwidth
    expected = np.einsum("ij,ijd,ije->ide", weights, offsets, offsets)
    assert np.abs(second_moments - expected).max() < 1e-6 * bandwidth**2
