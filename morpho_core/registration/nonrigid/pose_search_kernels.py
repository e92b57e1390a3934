"""The numba kernel of the pose search: many runs of one-way similarity ICP on a lookup grid."""

import numpy as np
from numba import njit

from morpho_core.model.arrays import FloatArray, IntArray

# A normal's component counts as zero below this, which gives 26 direction bins of similar size.
DIRECTION_THRESHOLD = 0.38
_POINT_WEIGHT = 0.1
# The residual at which a point's cost is a half, as a fraction of the scan's radius.
_COST_SCALE = 0.06
_NORMAL_COST = 1.0


@njit(cache=True, nogil=True, fastmath=True)
def _solve_in_place(system: FloatArray) -> None:
    """Solve the positive definite (7, 8) augmented `system`, given by its upper triangle."""
    for pivot in range(7):
        for row in range(pivot + 1, 7):
            factor = system[pivot, row] / system[pivot, pivot]
            for column in range(row, 8):
                system[row, column] -= factor * system[pivot, column]
    for row in range(6, -1, -1):
        for column in range(row + 1, 7):
            system[row, 7] -= system[row, column] * system[column, 7]
        system[row, 7] /= system[row, row]


@njit(cache=True, nogil=True, fastmath=True)
def refine_poses(
    points: FloatArray,
    targets: FloatArray,
    grid: IntArray,
    grid_frame: FloatArray,
    robust_scales: FloatArray,
    poses: FloatArray,
) -> None:
    """Run one iteration for each of `robust_scales` on each row of `poses`, in place.

    A row is a rotation (9), a translation (3), the scale, its two bounds, the sign of the normals,
    and the cost. `grid_frame` is the origin and the spacing of `grid` (directions, x, y, z).
    """
    system, jacobian = np.empty((7, 8)), np.empty(8)
    offset, normal, cell = np.empty(3), np.empty(3), np.empty(3, np.int64)
    for pose in poses:
        for robust_scale in robust_scales:
            scale, cost = pose[12], 0.0
            system[:] = 0.0
            for point in points:
                direction = 0
                for axis in range(3):
                    x, y, z = pose[axis], pose[3 + axis], pose[6 + axis]
                    offset[axis] = scale * (point[0] * x + point[1] * y + point[2] * z)
                    normal[axis] = pose[15] * (point[3] * x + point[4] * y + point[5] * z)
                    direction = 3 * direction + 1 + (normal[axis] > DIRECTION_THRESHOLD)
                    direction -= normal[axis] < -DIRECTION_THRESHOLD
                    index = int((offset[axis] + pose[9 + axis] - grid_frame[axis]) / grid_frame[3])
                    cell[axis] = min(max(index, 0), grid.shape[1 + axis] - 1)
                match = grid[direction, cell[0], cell[1], cell[2]]
                qx = targets[match, 0] - pose[9]
                qy = targets[match, 1] - pose[10]
                qz = targets[match, 2] - pose[11]
                nx, ny, nz = targets[match, 3], targets[match, 4], targets[match, 5]
                dx, dy, dz = qx - offset[0], qy - offset[1], qz - offset[2]
                squared = (dx * nx + dy * ny + dz * nz) ** 2
                squared = (squared + _POINT_WEIGHT * (dx * dx + dy * dy + dz * dz)) / scale**2
                cosine = normal[0] * nx + normal[1] * ny + normal[2] * nz
                relative = squared / _COST_SCALE**2 + _NORMAL_COST * (1 - cosine)
                cost += relative / (1 + relative)
                weight = 1 / (1 + squared / robust_scale**2) ** 2
                for equation in range(4):
                    if equation:
                        nx, ny, nz = 1.0 * (equation == 1), 1.0 * (equation == 2), equation // 3
                    if equation == 1:
                        weight *= _POINT_WEIGHT
                    jacobian[0] = offset[1] * nz - offset[2] * ny
                    jacobian[1] = offset[2] * nx - offset[0] * nz
                    jacobian[2] = offset[0] * ny - offset[1] * nx
                    jacobian[3], jacobian[4], jacobian[5] = nx, ny, nz
                    # Residuals are in the scan's unit, or the scan would shrink to a point.
                    jacobian[6] = qx * nx + qy * ny + qz * nz
                    jacobian[7] = dx * nx + dy * ny + dz * nz
                    for row in range(7):
                        weighted = weight * jacobian[row]
                        for column in range(8):
                            system[row, column] += weighted * jacobian[column]
            pose[16] = cost / len(points)
            for row in range(7):
                system[row, row] = 1.001 * system[row, row] + 1e-9
            if pose[13] == pose[14]:
                system[6, 6] = 1e12
            _solve_in_place(system)
            # The Cayley transform turns the linearised step into a rotation.
            wx, wy, wz = system[0, 7] / 2, system[1, 7] / 2, system[2, 7] / 2
            factor = 2 / (1 + wx * wx + wy * wy + wz * wz)
            for row in range(3):
                x, y, z = pose[3 * row], pose[3 * row + 1], pose[3 * row + 2]
                cx, cy, cz = wy * z - wz * y, wz * x - wx * z, wx * y - wy * x
                pose[3 * row] += factor * (cx + wy * cz - wz * cy)
                pose[3 * row + 1] += factor * (cy + wz * cx - wx * cz)
                pose[3 * row + 2] += factor * (cz + wx * cy - wy * cx)
                pose[9 + row] += system[3 + row, 7]
            pose[12] = min(max(scale * (1 + system[6, 7]), pose[13]), pose[14])
