import numpy as np
import pytest
from scipy.spatial.distance import cdist

from morpho_core.numerics.farthest_points import order_farthest_points, sample_farthest_points


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("scale", [1e-4, 1, 1e5])
def test_order_farthest_points_matches_brute_force(dimensions, scale):
    points = scale * np.random.default_rng(0).normal(50, 1, (200, dimensions))
    expected = [7]
    while len(expected) < 30:
        expected.append(cdist(points, points[expected]).min(axis=1).argmax())
    assert order_farthest_points(points, 30, 7).tolist() == expected


def test_sample_farthest_points_returns_sorted_indices():
    points = np.array([[0.0, 0], [1, 0], [4, 0], [10, 0]])
    assert sample_farthest_points(points, 3).tolist() == [0, 2, 3]
    assert sample_farthest_points(points, 9).tolist() == [0, 1, 2, 3]
