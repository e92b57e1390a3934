"""Auto3DGM's comparison of two sets of points (Boyer et al. 2015)."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from morpho_core.landmarks.procrustes import normalize_shapes
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.numerics.rotation import find_nearest_rotation

from .matching import SurfaceOperand
from .poses import compute_rotation_angles
from .sampled_surface import SurfaceSamples

_MAX_ITERATIONS = 20
_CONVERGENCE_DEGREES = 1


class PointSetOperand(SurfaceOperand):
    """The first `count` samples of a surface, centered and scaled to unit centroid size."""

    def __init__(self, samples: SurfaceSamples, count: int) -> None:
        super().__init__(samples)
        self.points = normalize_shapes(samples.points[:count])
        self.preserved_mask = samples.preserved_mask[:count]

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.samples, len(self.points))

    @property
    def digest(self) -> str:
        return f"{super().digest} {len(self.points)}"


def solve_assignment(first: FloatArray, second: FloatArray) -> IntArray:
    """Return the permutation of `second` that minimizes its squared distances to `first`."""
    costs = (second**2).sum(axis=1) - 2 * first @ second.T
    # Subtracting row and column minima preserves the optimum, and speeds up the solver.
    costs -= costs.min(axis=1, keepdims=True)
    order: IntArray = linear_sum_assignment(costs - costs.min(axis=0))[1]
    return order


def compute_assignment_distance(
    first: FloatArray,
    second: FloatArray,
    start: FloatArray,
    preserved_masks: tuple[BoolArray, BoolArray] | None = None,
) -> float:
    """Return the Procrustes distance, alternating assignment and rotation until convergence.

    With `preserved_masks`, the mean square of the matches between preserved points stands for all.
    """
    rotation, determinant = start, np.linalg.det(start)
    for _ in range(_MAX_ITERATIONS):
        order = solve_assignment(first @ rotation, second)
        matched = second[order]
        previous, rotation = rotation, find_nearest_rotation(first.T @ matched, determinant)
        if compute_rotation_angles(previous, rotation) < _CONVERGENCE_DEGREES:
            break
    squares = ((first @ rotation - matched) ** 2).sum(axis=1)
    if preserved_masks and (is_shared := preserved_masks[0] & preserved_masks[1][order]).any():
        squares = squares[is_shared]
    return float(np.sqrt(len(first) * squares.mean()))
