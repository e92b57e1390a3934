"""Optimal rotations by singular value decomposition (Kabsch 1976).

Points are rows, so a rotation acts from the right. Every argument may be a stack.
"""

import numpy as np

from morpho_core.model.arrays import FloatArray


def find_nearest_rotation(
    matrices: FloatArray, determinant: float | FloatArray | None = 1.0
) -> FloatArray:
    """Return the orthogonal matrices nearest to `matrices` (..., d, d) in the Frobenius norm.

    Their determinants have the sign of `determinant`, or either sign if it is `None`.
    """
    left, _, right = np.linalg.svd(matrices)
    rotations: FloatArray = left @ right
    if determinant is None:
        return rotations
    signs = np.sign(np.linalg.det(rotations) * determinant)
    if (signs < 0).any():
        left[..., -1] *= signs[..., None]
        rotations = left @ right
    return rotations


def fit_rotation(
    source: FloatArray, target: FloatArray, allow_reflection: bool = False
) -> FloatArray:
    """Return the R that minimises |source @ R − target|, for centred points (..., n, d)."""
    return find_nearest_rotation(source.mT @ target, None if allow_reflection else 1.0)
