import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from morpho_core.numerics.mds import compute_classical_mds, compute_metric_mds


def test_classical_mds_equals_principal_component_scores():
    points = np.random.default_rng(0).normal(size=(9, 4))
    left, singular_values, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    coordinates = compute_classical_mds(cdist(points, points), 2)
    np.testing.assert_allclose(abs(coordinates), abs(left * singular_values)[:, :2])


@given(st.integers(2, 12), st.integers(2, 3), st.integers(0, 99))
def test_mds_recovers_points(count, dimensions, seed):
    points = np.random.default_rng(seed).normal(size=(count, dimensions))
    embedding = compute_metric_mds(cdist(points, points), dimensions)
    assert embedding.stress < 1e-6
    assert cdist(embedding.coordinates, embedding.coordinates) == pytest.approx(
        cdist(points, points), abs=1e-6
    )


def test_metric_mds_embeds_tetrahedron_as_square():
    side = (4 + 2 * 2**0.5) / 8
    best = np.sqrt((4 * (side - 1) ** 2 + 2 * (side * 2**0.5 - 1) ** 2) / 6)
    uneven = 1 - np.eye(4) + 1e-4 * np.eye(4)[[1, 0, 3, 2]]
    assert compute_metric_mds(uneven).stress == pytest.approx(best, abs=1e-3)
