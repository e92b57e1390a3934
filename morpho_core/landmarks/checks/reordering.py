"""Finding the permutation that moves a specimen's landmarks to their expected positions."""

from itertools import permutations, product

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from morpho_core.landmarks.procrustes import normalize_shapes
from morpho_core.landmarks.robust_fit import compute_norms
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.numerics.assignment import solve_assignment
from morpho_core.numerics.rotation import fit_rotation

_MAX_LANDMARK_COUNT = 400
# In tolerances: each landmark's typical distance from its expected position.
_MAX_MATCH_DISTANCE = 4.5
_MIN_COST_REDUCTION = 24.0
_MIN_COST_RATIO = 4.0


def find_better_order(points: FloatArray, expected: FloatArray, tolerances: FloatArray) -> IntArray:
    """Return, for each index, the landmark that clearly belongs there. NaN matches anything."""
    order = np.arange(len(points))
    residuals = compute_norms(points - expected) / tolerances
    if not (residuals > np.sqrt(_MIN_COST_REDUCTION / 2)).any():
        return order
    indices = np.flatnonzero(~np.isnan(expected[:, 0]))
    indices = indices[np.argsort(-np.nan_to_num(residuals[indices], nan=2))[:_MAX_LANDMARK_COUNT]]
    ratios = cdist(expected[indices], points[indices]) / tolerances[indices, None]
    # The cap prevents an outlier from displacing valid landmarks in the assignment.
    costs = np.nan_to_num(np.minimum(ratios, 2 * _MAX_MATCH_DISTANCE) ** 2)
    identity = np.arange(len(indices))
    assignment = solve_assignment(costs - 1e-3 * np.eye(len(indices)))

    cycle = connected_components(coo_array((identity + 1, (identity, assignment))))[1]
    old_costs = np.bincount(cycle, costs[identity, identity])
    new_costs = np.bincount(cycle, costs[identity, assignment])
    outlier_counts = np.bincount(cycle, ratios[identity, assignment] > _MAX_MATCH_DISTANCE)
    present_counts = np.bincount(cycle, ~np.isnan(points[indices, 0]))
    worse_counts = np.bincount(cycle, ratios[identity, assignment] > ratios[identity, identity])
    is_better = (
        (old_costs > _MIN_COST_RATIO * new_costs)
        & (outlier_counts <= present_counts // 10)
        & (worse_counts <= present_counts // 4)
    )
    # One landmark at a missing one's position is weaker evidence than a swapped pair.
    min_reductions = _MIN_COST_REDUCTION * np.where(present_counts > 1, 1, 2)
    is_significant = is_better & (old_costs - new_costs > min_reductions)
    # A reversed curve consists of many swaps, and those near its middle are small.
    accepted = (is_better if is_significant.sum() > 1 else is_significant)[cycle]
    order[indices[accepted]] = indices[assignment[accepted]]
    return order


def find_global_order(points: FloatArray, template: FloatArray) -> IntArray | None:
    """Return the permutation that best matches `template`, without an initial alignment."""
    if len(points) > _MAX_LANDMARK_COUNT or np.isnan(points + template).any():
        return None
    shape, target = normalize_shapes(points), normalize_shapes(template)
    shape_axes = np.linalg.eigh(shape.T @ shape)[1]
    target_axes = np.linalg.eigh(target.T @ target)[1]
    dimensions = points.shape[1]
    candidates = []
    for permuted_axes, signs in product(
        permutations(target_axes.T), product((1, -1), repeat=dimensions)
    ):
        rotation = (shape_axes * signs) @ np.array(permuted_axes)
        if np.linalg.det(rotation) > 0:
            for _ in range(4):
                order = solve_assignment(cdist(target, shape @ rotation, "sqeuclidean"))
                rotation = fit_rotation(shape[order], target)
            candidates.append((np.linalg.norm(shape[order] @ rotation - target), order))
    best: IntArray = min(candidates, key=lambda candidate: candidate[0])[1]
    return best
