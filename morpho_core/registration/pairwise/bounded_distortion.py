"""The largest set of landmark matches that is consistent with a map of bounded distortion.

Two matches are consistent if the geodesic distance between their landmarks is similar on both
surfaces. The largest consistent set is a small integer program, which SciPy solves exactly.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from morpho_core.model.arrays import FloatArray, IntArray

# At unit area. Landmarks are vertices and paths follow edges, so short distances are imprecise.
_DISTANCE_TOLERANCE = 0.01


def select_consistent_matches(
    candidates: IntArray, costs: FloatArray, landmark_distances: Sequence[FloatArray], bound: float
) -> IntArray:
    """Return the row indices of the (k, 2) `candidates` to keep. The total of `costs` breaks ties.

    `landmark_distances` holds each surface's distance matrix. No distance is scaled by more than
    √`bound`, so the ratio of the scale factors in any two directions is at most `bound`.
    """
    if not len(candidates):
        return np.empty(0, int)
    source_distances, target_distances = (
        distances[np.ix_(indices, indices)]
        for distances, indices in zip(landmark_distances, candidates.T, strict=True)
    )
    shorter = np.minimum(source_distances, target_distances)
    longer = np.maximum(source_distances, target_distances)
    conflict_mask = (shorter == 0) | (longer > np.sqrt(bound) * shorter + _DISTANCE_TOLERANCE)
    conflicts = np.argwhere(np.triu(conflict_mask, 1))
    constraint_matrix = sparse.csr_array(
        (np.ones(conflicts.size), conflicts.ravel(), np.arange(0, conflicts.size + 1, 2)),
        shape=(len(conflicts), len(candidates)),
    )
    solution = milp(
        costs / (costs.sum() + 1e-12) / 2 - 1,
        integrality=1,
        bounds=Bounds(0, 1),
        constraints=LinearConstraint(constraint_matrix, ub=1) if len(conflicts) else None,
    )
    return np.flatnonzero(solution.x > 0.5)
