"""Many interpolating cubic splines, fitted and evaluated together."""

import numpy as np
from scipy.sparse import csc_array
from scipy.sparse.linalg import spsolve

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray

_MIN_KNOT_SPACING = 1e-9


class CubicSplines:
    """One spline through each row of `points` (splines, n, d), at `parameters` (splines, n).

    Each row of `parameters` rises from 0 to 1, and of repeated ones the last is used. The ends are
    not-a-knot, or periodic if `is_closed`. The results are those of SciPy's `CubicSpline`, which
    takes longer to fit one short curve than this does for a hundred.
    """

    def __init__(self, parameters: FloatArray, points: FloatArray, is_closed: bool) -> None:
        is_distinct = np.ones(parameters.shape, bool)
        is_distinct[:, :-1] = np.diff(parameters) > _MIN_KNOT_SPACING
        # The splines are joined into one, on which spline i has the parameters 2i to 2i + 1.
        self._offsets = 2.0 * np.arange(len(points))[:, None]
        self._knots, values = (parameters + self._offsets)[is_distinct], points[is_distinct]
        widths = np.diff(parameters[is_distinct], append=0)[:, None]
        slopes = np.diff(values, axis=0, append=0) / widths
        curvatures = _solve_curvatures(widths[:, 0], slopes, is_distinct, is_closed)
        changes = np.diff(curvatures, axis=0, append=0)
        velocities = slopes - widths * (curvatures / 2 + changes / 6)
        # The Taylor coefficients at each knot. A spline's last knot starts no interval.
        self._coefficients = np.array([values, velocities, curvatures / 2, changes / (6 * widths)])
        ends = is_distinct.sum(axis=1).cumsum()[:, None]
        self._interval_range = ends - is_distinct.sum(axis=1, keepdims=True), ends - 2

    def evaluate(self, indices: IntArray, parameters: FloatArray) -> tuple[FloatArray, ...]:
        """Return the positions, velocities and accelerations (splines·m, d) at `parameters`.

        `indices` selects the splines, and `parameters` is (splines, m).
        """
        joined = parameters + self._offsets[indices]
        first, last = (bounds[indices] for bounds in self._interval_range)
        intervals = np.minimum(
            np.maximum(self._knots.searchsorted(joined) - 1, first), last
        ).ravel()
        constant, linear, quadratic, cubic = self._coefficients.take(intervals, axis=1)
        steps = (joined.ravel() - self._knots[intervals]).repeat(constant.shape[1])
        steps = steps.reshape(constant.shape)
        cubic *= steps
        quadratic += cubic
        linear += quadratic * steps
        quadratic += cubic
        return constant + linear * steps, linear + quadratic * steps, 2 * (quadratic + cubic)


def _solve_curvatures(
    widths: FloatArray, slopes: FloatArray, is_distinct: BoolArray, is_closed: bool
) -> FloatArray:
    """Return the second derivative at each knot, from one sparse system for all splines."""
    counts = is_distinct.sum(axis=1)
    last = counts.cumsum() - 1
    first = last - counts + 1
    is_periodic = is_closed & is_distinct[:, 0] & (counts > 2)
    # The first derivative is continuous at each interior knot, and across a periodic spline's end.
    interior = np.setdiff1d(np.arange(len(widths)), [first, last], assume_unique=True)
    rows = np.concatenate([interior, first[is_periodic]])
    before = np.concatenate([interior, last[is_periodic]]) - 1
    right_hand_side = np.zeros_like(slopes)
    right_hand_side[rows] = 6 * (slopes[rows] - slopes[before])
    entries = [
        (rows, before, widths[before]),
        (rows, rows, 2 * (widths[before] + widths[rows])),
        (rows, rows + 1, widths[rows]),
        (last[is_periodic], last[is_periodic], 1),
        (last[is_periodic], first[is_periodic], -1),
    ]
    for ends, inward in ((first, 1), (last, -1)):
        # Not-a-knot: the third derivative is continuous at the knot next to the end.
        rows = ends[~is_periodic & (counts > 3)]
        outer, inner = (widths[rows + step * inward + min(inward, 0)] for step in (0, 1))
        entries += [(rows, rows, inner), (rows, rows + inward, -inner - outer)]
        entries += [(rows, rows + 2 * inward, outer)]
        # Three knots give a parabola, and two a line.
        rows, parabolas = ends[~is_periodic & (counts <= 3)], ends[~is_periodic & (counts == 3)]
        entries += [(rows, rows, 1), (parabolas, parabolas + inward, -1)]
    rows, columns, weights = map(
        np.concatenate, zip(*(np.broadcast_arrays(*entry) for entry in entries), strict=True)
    )
    system = csc_array((weights, (rows, columns)), shape=(len(widths),) * 2)
    return np.asarray(spsolve(system, right_hand_side, permc_spec="NATURAL"))
