"""The thin plate spline (Bookstein 1991)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from scipy.special import xlogy

from morpho_core.execution.parallel import CORE_COUNT, limit_blas_threads, map_in_parallel
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError

from .procrustes import count_spanned_dimensions

_MERGE_DISTANCE = 1e-7
# The number of kernel entries that fit in the processor's cache.
_KERNEL_BATCH_SIZE = 1 << 16
_MIN_ENTRIES_FOR_THREADS = 1 << 20


def compute_spline_kernel(points: FloatArray, knots: FloatArray) -> FloatArray:
    """Return −r in 3D and r² log r in 2D: the signs that make bending energy positive."""
    values, factor = _apply_radial_basis(cdist(points, knots, "sqeuclidean"), points.shape[1])
    values *= factor
    return values


def _apply_radial_basis(squared: FloatArray, dimensions: int) -> tuple[FloatArray, float]:
    """Overwrite `squared` distances with the kernel, and return it with its constant factor."""
    if dimensions == 3:
        return np.sqrt(squared, out=squared), -1.0
    return xlogy(squared, squared, out=squared), 0.5


def build_spline_system(knots: FloatArray) -> FloatArray:
    """Return Bookstein's matrix L: the kernel, bordered by the affine terms."""
    knot_count, dimensions = knots.shape
    system = np.zeros((knot_count + dimensions + 1,) * 2)
    system[:knot_count, :knot_count] = compute_spline_kernel(knots, knots)
    system[:knot_count, knot_count] = system[knot_count, :knot_count] = 1
    system[:knot_count, knot_count + 1 :], system[knot_count + 1 :, :knot_count] = knots, knots.T
    return system


def build_regular_spline_system(points: FloatArray) -> FloatArray:
    """Return the matrix L of the normalised `points`. Coincident ones map to their mean target."""
    offsets = points - points.mean(axis=0)
    knots = offsets / np.abs(offsets).max()
    system = build_spline_system(knots)
    repeated = np.flatnonzero((cdist(knots, knots) < _MERGE_DISTANCE).sum(axis=1) > 1)
    system[repeated, repeated] += _MERGE_DISTANCE
    return system


def require_spline_knots(knots: FloatArray) -> None:
    """Raise `MorphoError` unless `knots` (..., landmarks, d) span d dimensions."""
    dimensions = knots.shape[-1]
    if count_spanned_dimensions(knots) < dimensions:
        flat = "in one plane" if dimensions == 3 else "on one line"
        raise MorphoError(
            f"A thin plate spline needs {dimensions + 1} landmarks that are not all {flat}."
        )


class ThinPlateSpline:
    """The interpolating warp of least bending energy (Bookstein 1991).

    Call it with an array of shape (points, dimensions) to warp those points.

    Parameters
    ----------
    source : array_like of shape (landmarks, 2 or 3)
        The knots: not coplanar in 3D, and not collinear in 2D. Repeated ones are merged, and
        map to the mean of their targets.
    target : array_like of shape (landmarks, 2 or 3)
        The images of the knots.

    Examples
    --------
    >>> import numpy as np
    >>> import morpho_core as mc
    >>> triangle = np.array([[0.0, 0], [1, 0], [0, 1]])
    >>> mc.ThinPlateSpline(triangle, 2 * triangle)(np.array([[1.0, 1]])).round(6).tolist()
    [[2.0, 2.0]]
    """

    @limit_blas_threads()
    def __init__(self, source: ArrayLike, target: ArrayLike) -> None:
        source, target = np.asarray(source, np.float64), np.asarray(target, np.float64)
        dimensions = source.shape[1]
        require_spline_knots(source)
        self._center = source.mean(axis=0)
        self._radius = np.abs(source - self._center).max()
        knots = (source - self._center) / self._radius
        same = cdist(knots, knots) < _MERGE_DISTANCE
        first = same.argmax(axis=1) == np.arange(len(knots))
        self._knots = knots[first]
        merged = same[first] @ target / same[first].sum(axis=1, keepdims=True)
        padded = np.vstack([merged, np.zeros((dimensions + 1, target.shape[1]))])
        self._weights = np.linalg.solve(build_spline_system(self._knots), padded)

    def __call__(self, points: ArrayLike) -> FloatArray:
        points = np.asarray(points, np.float64)
        if len(points) * len(self._knots) < _MIN_ENTRIES_FOR_THREADS:
            return self._warp_points(points)
        return np.vstack(map_in_parallel(self._warp_points, np.array_split(points, CORE_COUNT)))

    def _warp_points(self, points: FloatArray) -> FloatArray:
        knot_count, dimensions = self._knots.shape
        # Squared distances as one matrix product. The epsilon keeps them zero at the knots.
        squared_norms = np.vecdot(self._knots, self._knots) - _MERGE_DISTANCE**2
        left = np.column_stack([squared_norms, -2 * self._knots, np.ones(knot_count)])
        # One column (1, position, squared norm) per point: NumPy is slow along short rows.
        right = np.ones((dimensions + 2, len(points)))
        right[1:-1] = (np.ascontiguousarray(points.T) - self._center[:, None]) / self._radius
        right[-1] = np.einsum("dn,dn->n", right[1:-1], right[1:-1])
        warped: FloatArray = self._weights[knot_count:].T @ right[:-1]
        batch_size = max(1, _KERNEL_BATCH_SIZE // knot_count)
        for start in range(0, len(points), batch_size):
            squared = left @ right[:, start : start + batch_size]
            squared[squared < 0] = 0
            values, factor = _apply_radial_basis(squared, dimensions)
            warped[:, start : start + batch_size] += factor * self._weights[:knot_count].T @ values
        return np.ascontiguousarray(warped.T)
