"""The Cholesky factorisation of a stack of matrices that are computed a band of rows at a time."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import get_lapack_funcs

from morpho_core.model.arrays import FloatArray
from morpho_core.model.progress import SILENT, Progress


def invert_cholesky_factors(matrices: FloatArray) -> FloatArray:
    """Return L⁻¹ for each positive definite matrix LLᵀ of `matrices` (..., n, n)."""
    factors = np.ascontiguousarray(np.linalg.cholesky(matrices))
    if factors.size:
        invert_triangle = get_lapack_funcs("trtri", (factors,))
        for factor in factors.reshape(-1, *factors.shape[-2:]):
            # The transpose is in Fortran order, so LAPACK overwrites it without a copy.
            invert_triangle(factor.T, overwrite_c=True)
    return factors


class BlockCholesky:
    """The factors L of a stack of matrices LLᵀ of order `size`, in half their memory.

    `compute_band(start, stop)` returns rows `start:stop` and columns `:stop` of the matrices, as
    (matrices, rows, columns). Each band of L is stored with its diagonal block inverted, so that
    every later operation is a matrix product. `pivots` (matrices, size) is the diagonal of L.

    Raises `numpy.linalg.LinAlgError` if a matrix is not positive definite.
    """

    def __init__(
        self,
        compute_band: Callable[[int, int], FloatArray],
        size: int,
        band_height: int,
        progress: Progress = SILENT,
    ) -> None:
        self._bands: list[tuple[slice, FloatArray, FloatArray]] = []
        for start in range(0, size, band_height):
            progress.check_cancelled()
            stop = min(start + band_height, size)
            band = compute_band(start, stop)
            left, diagonal = band[..., :start], band[..., start:]
            if start:
                self.whiten_rows(left, progress=progress)
                diagonal -= left @ left.mT
            self._bands.append((slice(start, stop), left, invert_cholesky_factors(diagonal)))
        self.pivots: FloatArray = 1 / np.concatenate(
            [inverse.diagonal(axis1=1, axis2=2) for _, _, inverse in self._bands], axis=1
        )

    def whiten_rows(self, rows: FloatArray, progress: Progress = SILENT) -> FloatArray:
        """Overwrite `rows` (matrices, n, size) with `rows` L⁻ᵀ, and return it."""
        for columns, left, inverse in self._bands:
            progress.check_cancelled()
            block = rows[..., columns]
            if columns.start:
                block = block - rows[..., : columns.start] @ left.mT
            rows[..., columns] = block @ inverse.mT
        return rows
