"""The leading Nyström modes of a multiscale Matérn process, as a prior on displacements."""

from dataclasses import dataclass

import numpy as np

from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.numerics.farthest_points import sample_farthest_points

# The amplitude and the length scale of each Matérn term.
_KERNEL_TERMS = ((0.05, 0.8), (0.012, 0.2), (0.005, 0.06))
_AFFINE_AMPLITUDE = 0.03
_KNOTS_PER_MODE = 1.6
_CANDIDATES_PER_KNOT = 8
_ROW_BATCH_SIZE = 256
_MIRROR = np.array([-1.0, 1, 1])


@dataclass(frozen=True, eq=False)
class SmoothModes:
    """`values` is float32 (vertices, modes), broadest first, for standard normal coefficients.

    On a symmetric template each mode is even or odd in x, as `odd_mask` (modes,) says.
    """

    values: FloatArray
    odd_mask: BoolArray


def compute_smooth_modes(
    vertices: FloatArray, candidates: FloatArray, mode_count: int, is_symmetric: bool
) -> SmoothModes:
    """Return `mode_count` modes at `vertices`, with knots among the uniform `candidates`."""
    knot_count = int(_KNOTS_PER_MODE * mode_count)
    candidates = np.array(candidates[: _CANDIDATES_PER_KNOT * knot_count])
    if is_symmetric:
        candidates[:, 0] = np.abs(candidates[:, 0])
        knot_count //= 2
    knots = candidates[np.unique(sample_farthest_points(candidates, knot_count))]

    def evaluate_kernels(points: FloatArray) -> list[FloatArray]:
        direct = _evaluate_kernel(points, knots.astype(points.dtype))
        if not is_symmetric:
            return [direct]
        mirrored = _evaluate_kernel(points, (knots * _MIRROR).astype(points.dtype))
        return [(direct + mirrored) / 2, (direct - mirrored) / 2]

    decompositions = [np.linalg.eigh(matrix) for matrix in evaluate_kernels(knots)]
    eigenvalues = np.concatenate([values for values, _ in decompositions])
    order = np.argsort(-eigenvalues)[:mode_count]
    parities, columns = np.divmod(order, len(knots))
    projections = [
        (vectors / np.sqrt(np.maximum(values, 1e-9)))[:, columns[parities == parity]]
        for parity, (values, vectors) in enumerate(decompositions)
    ]
    column_order = np.argsort(np.argsort(parities, kind="stable"))
    projections = [projection.astype(np.float32) for projection in projections]
    modes = np.empty((len(vertices), len(order)), np.float32)
    for start in range(0, len(vertices), _ROW_BATCH_SIZE):
        rows = slice(start, start + _ROW_BATCH_SIZE)
        matrices = evaluate_kernels(vertices[rows].astype(np.float32))
        modes[rows] = np.hstack(list(map(np.matmul, matrices, projections, strict=True)))[
            :, column_order
        ]
    return SmoothModes(modes, parities == 1)


def _evaluate_kernel(points: FloatArray, knots: FloatArray) -> FloatArray:
    products = points @ knots.T
    squared = np.vecdot(points, points)[:, None] + np.vecdot(knots, knots) - 2 * products
    distances = np.sqrt(np.maximum(squared, 0))
    covariances: FloatArray = _AFFINE_AMPLITUDE**2 * products
    for amplitude, length_scale in _KERNEL_TERMS:
        exponents = distances * (-1 / length_scale)
        covariances += amplitude**2 * (1 - exponents) * np.exp(exponents)
    return covariances
