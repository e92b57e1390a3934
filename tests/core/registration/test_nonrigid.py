import numpy as np
import pytest
from scipy.spatial.distance import cdist

import morpho_core as mc
from morpho_core.registration.nonrigid.dense import project_oriented_points
from morpho_core.registration.nonrigid.open_surface import OpenSurface
from morpho_core.registration.nonrigid.oriented_points import OrientedPoints


@pytest.mark.parametrize("point_count", [1, 7, 900])
def test_nearest_oriented_point_matches_brute_force(point_count):
    rng = np.random.default_rng(point_count)
    points, queries = (
        OrientedPoints.from_arrays(*rng.normal(size=(2, count, 3))) for count in (point_count, 50)
    )
    weights = np.repeat([1, 0.3], 3)
    expected = cdist(queries.features * weights, points.features * weights).argmin(axis=1)
    np.testing.assert_array_equal(points.find_nearest(queries, 0.3), expected)


def test_projection_ignores_nearer_inner_table():
    square = np.array([[0.0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
    faces = [[0, 1, 2], [0, 2, 3], [4, 6, 5], [4, 7, 6]]
    wall = OpenSurface.from_mesh(mc.Mesh(np.vstack([square, square - [0, 0, 0.02]]), faces))
    query = OrientedPoints.from_arrays(np.array([[0.3, 0.6, -0.019]]), np.array([[0.0, 0, 1]]))
    projected = project_oriented_points(wall, query).evaluate_points(wall.mesh.vertices)
    np.testing.assert_allclose(projected.positions, [[0.3, 0.6, 0]], atol=1e-9)
