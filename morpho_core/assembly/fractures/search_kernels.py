"""The numba kernel of the fracture search: contacts of many poses, looked up on a grid."""

import numpy as np
from numba import njit

from morpho_core.model.arrays import FloatArray, IntArray

# The columns of `scores`.
CREASE, CONTACT, NEAR, OVERLAP = range(4)
_MIN_AGREEMENT = 0.75
# Wear opens a groove along a join, so the distance across it counts less than a step.
_GROOVE_WEIGHT = 0.2
# Tolerances, in length scales.
_CREASE_TOLERANCE = 0.45
_CONTACT_TOLERANCE = 0.15
_NEAR_DISTANCE = 0.8
_OVERLAP_DEPTH = 0.4
_OVERLAP_WEIGHT = 0.3


@njit(cache=True, nogil=True, fastmath=True)
def accumulate_contacts(
    sources: FloatArray,
    crease_count: int,
    subsets: IntArray,
    subset_indices: IntArray,
    poses: FloatArray,
    centers: FloatArray,
    targets: FloatArray,
    grids: IntArray,
    spacing: float,
    max_depth: float,
    tolerance: float,
    systems: FloatArray,
    scores: FloatArray,
) -> None:
    """Add up the (6, 7) normal equations of each pose's twist about its center, and its scores.

    The first `crease_count` rows of `sources` are creases, and the rest are points. Each pose uses
    one row of `subsets`. `grids` (2, x, y, z) hold the index of the nearest crease and of the
    nearest point in `targets`. Lengths are in length scales, from the grid's corner. A point
    deeper than `max_depth` is not inside.
    """
    moved, axes, jacobian = np.empty(3), np.empty((2, 3)), np.empty(7)
    for pose in range(len(poses)):
        for source in subsets[subset_indices[pose]]:
            is_crease = source < crease_count
            for axis in range(3):
                moved[axis] = poses[pose, axis, 3]
                for column in range(3):
                    moved[axis] += poses[pose, axis, column] * sources[source, column]
            x, y, z = int(moved[0] / spacing), int(moved[1] / spacing), int(moved[2] / spacing)
            if min(x, y, z) < 0 or x >= grids.shape[1] or y >= grids.shape[2]:
                continue
            if z >= grids.shape[3]:
                continue
            match = grids[1 - is_crease, x, y, z]
            if match < 0:
                continue
            dx = moved[0] - targets[match, 0]
            dy = moved[1] - targets[match, 1]
            dz = moved[2] - targets[match, 2]
            squared = dx * dx + dy * dy + dz * dz
            height = dx * targets[match, 3] + dy * targets[match, 4] + dz * targets[match, 5]
            is_inside = (source >= crease_count) & (2 * height**2 > squared)
            is_inside &= (height < 0) & (height > -max_depth)
            if is_inside:
                scores[pose, OVERLAP] += min(max(-height / _OVERLAP_DEPTH - 1, 0.0), 1.0)
            if squared > (2 * tolerance + spacing) ** 2:
                continue
            facing = first_cosine = second_cosine = 0.0
            for axis in range(3):
                first = second = 0.0
                for column in range(3):
                    first += poses[pose, axis, column] * sources[source, 3 + column]
                    second += poses[pose, axis, column] * sources[source, 6 + column]
                facing -= first * targets[match, 3 + axis]
                first_cosine += first * targets[match, 6 + axis]
                second_cosine += second * targets[match, 3 + axis]
            agreement = (abs(first_cosine) + abs(second_cosine)) / 2 if is_crease else facing
            quality = max(agreement - _MIN_AGREEMENT, 0.0) / (1 - _MIN_AGREEMENT)
            # The normal of the surface, and for a crease that of the fracture too.
            for axis in range(3):
                axes[0, axis] = axes[1, axis] = targets[match, 3 + axis]
                if is_crease:
                    across = np.sign(first_cosine) * targets[match, 6 + axis]
                    axes[0, axis] = (axes[0, axis] + across) * 0.5**0.5
                    axes[1, axis] = (axes[1, axis] - across) * (0.5 * _GROOVE_WEIGHT) ** 0.5
            height = dx * axes[0, 0] + dy * axes[0, 1] + dz * axes[0, 2]
            other = is_crease * (dx * axes[1, 0] + dy * axes[1, 1] + dz * axes[1, 2])
            residual = height**2 + other**2 + 0.1 * max(squared - spacing**2, 0.0)
            weight = quality / (1 + residual / tolerance**2) ** 2
            if is_crease:
                scale = max(tolerance, _CREASE_TOLERANCE)
                scores[pose, CREASE] += quality / (1 + (residual / scale**2) ** 2)
            else:
                scores[pose, CONTACT] += quality / (1 + (residual / _CONTACT_TOLERANCE**2) ** 2)
                scores[pose, NEAR] += quality * (residual < _NEAR_DISTANCE**2)
                if is_inside and height < -_OVERLAP_DEPTH:
                    weight = max(weight, _OVERLAP_WEIGHT / (1 + residual))
            if weight == 0 or len(systems) == 0:
                continue
            ox = moved[0] - centers[pose, 0]
            oy = moved[1] - centers[pose, 1]
            oz = moved[2] - centers[pose, 2]
            for side in range(1 + is_crease):
                nx, ny, nz = axes[side, 0], axes[side, 1], axes[side, 2]
                jacobian[0] = oy * nz - oz * ny
                jacobian[1] = oz * nx - ox * nz
                jacobian[2] = ox * ny - oy * nx
                jacobian[3], jacobian[4], jacobian[5] = nx, ny, nz
                jacobian[6] = -height if side == 0 else -other
                for row in range(6):
                    for column in range(7):
                        systems[pose, row, column] += weight * jacobian[row] * jacobian[column]
