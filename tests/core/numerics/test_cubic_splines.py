import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from morpho_core.numerics.cubic_splines import CubicSplines


@pytest.mark.parametrize("is_closed", [False, True])
@pytest.mark.parametrize("knot_count", [3, 4, 5, 12])
def test_splines_match_scipy_with_repeated_knots(knot_count, is_closed):
    rng = np.random.default_rng(knot_count)
    widths = rng.uniform(0.2, 1, (4, knot_count))
    widths[:, 0] = widths[1, 1] = widths[2, 2] = 0
    parameters = widths.cumsum(axis=1) / widths.cumsum(axis=1)[:, -1:]
    points = rng.normal(size=(4, knot_count, 3))
    points[:, -1] = points[:, 0]
    queries = np.tile(np.linspace(0, 1, 9), (4, 1))
    order = np.array([2, 0, 3, 1])

    actual = CubicSplines(parameters, points, is_closed).evaluate(order, queries)

    for position, index in enumerate(order):
        is_distinct = np.append(np.diff(parameters[index]) > 0, True)
        expected = CubicSpline(
            parameters[index, is_distinct],
            points[index, is_distinct],
            bc_type="periodic" if is_closed and is_distinct[0] else "not-a-knot",
        )
        for derivative_order, values in enumerate(actual):
            assert values.reshape(4, 9, 3)[position] == pytest.approx(
                expected(queries[0], derivative_order), abs=1e-9
            )
