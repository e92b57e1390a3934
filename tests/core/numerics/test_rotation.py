import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes
from scipy.spatial.transform import Rotation

from morpho_core.numerics.rotation import find_nearest_rotation, fit_rotation


def test_fit_rotation_matches_scipy():
    rng = np.random.default_rng(0)
    sources, target = rng.normal(size=(20, 12, 3)), rng.normal(size=(12, 3))
    proper = [Rotation.align_vectors(target, source)[0].as_matrix().T for source in sources]
    orthogonal = [orthogonal_procrustes(source, target)[0] for source in sources]
    np.testing.assert_allclose(fit_rotation(sources, target), proper, atol=1e-9)
    np.testing.assert_allclose(fit_rotation(sources, target, True), orthogonal, atol=1e-9)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_find_nearest_rotation_has_requested_determinant(dimensions):
    matrices = np.random.default_rng(1).normal(size=(10, dimensions, dimensions))
    expected = np.resize([1.0, -1.0], 10)
    rotations = find_nearest_rotation(matrices, expected)
    np.testing.assert_allclose(np.linalg.det(rotations), expected)
    np.testing.assert_allclose(rotations @ rotations.mT - np.eye(dimensions), 0, atol=1e-12)
