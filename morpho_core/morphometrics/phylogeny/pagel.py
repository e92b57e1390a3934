"""Pagel's λ: the fraction of the residual covariance that follows the tree."""

import numpy as np

from morpho_core.model.arrays import FloatArray

# Denser near 1, where the covariance of close relatives changes fastest.
_CANDIDATES = 1 - np.linspace(0, 1, 101) ** 2


def scale_covariance(covariance: FloatArray, pagel_lambda: float) -> FloatArray:
    """Return `covariance` with its off-diagonal entries multiplied by `pagel_lambda`."""
    return pagel_lambda * covariance + (1 - pagel_lambda) * np.diag(covariance.diagonal())


def estimate_pagel_lambda(covariance: FloatArray, design: FloatArray, scores: FloatArray) -> float:
    """Return the restricted maximum-likelihood λ of `scores` (n, p) regressed on `design` (n, k).

    The variables share one λ, and are taken as independent with one rate, since their covariance
    is singular when they outnumber the species.
    """
    deviations = np.sqrt(covariance.diagonal())[:, None]
    eigenvalues, axes = np.linalg.eigh(covariance / deviations / deviations.T)
    rotated_design = axes.T @ (design / deviations)
    basis = np.linalg.svd(rotated_design, full_matrices=False)[0]
    basis = basis[:, : np.linalg.matrix_rank(rotated_design)]
    rotated = axes.T @ (scores / deviations)
    rotated -= basis @ (basis.T @ rotated)
    row_squares = np.vecdot(rotated, rotated)
    if basis.shape[1] >= len(basis) or not row_squares.any():
        return 1.0

    def compute_deviance(pagel_lambda: float) -> float:
        variances = pagel_lambda * eigenvalues + 1 - pagel_lambda
        weighted = basis.T / variances
        information, products = weighted @ basis, weighted @ rotated
        fitted_squares = np.vdot(products, np.linalg.solve(information, products))
        return float(
            (len(basis) - basis.shape[1]) * np.log(row_squares @ (1 / variances) - fitted_squares)
            + np.log(variances).sum()
            + np.linalg.slogdet(information)[1]
        )

    return min(_CANDIDATES.tolist(), key=compute_deviance)
