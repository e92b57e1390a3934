"""Convex hulls and ellipses around points."""

import numpy as np
from scipy.spatial import ConvexHull

from morpho_core.landmarks.procrustes import count_spanned_dimensions
from morpho_core.model.arrays import FloatArray

_LEVEL = 0.95
_ANGLES = np.linspace(0, 2 * np.pi, 73)
UNIT_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
MIN_ELLIPSE_POINTS = 4


def compute_hull(points: FloatArray) -> FloatArray:
    # The two axes may differ in unit by many orders of magnitude.
    scaled = points / np.maximum(np.ptp(points, axis=0), np.finfo(float).tiny ** 0.25)
    return points[ConvexHull(scaled).vertices] if count_spanned_dimensions(scaled) == 2 else points


def compute_data_ellipse(points: FloatArray) -> FloatArray:
    """Return the outline of the 95% normal data ellipse of `points` (n, 2).

    Its Mahalanobis radius is the root of 2 F(0.95; 2, n − 1), as in R's `car::dataEllipse`.
    """
    degrees_of_freedom = len(points) - 1
    return _compute_ellipse(points, np.sqrt((1 - _LEVEL) ** (-2 / degrees_of_freedom) - 1))


def compute_draw_ellipse(draws: FloatArray) -> FloatArray:
    """Return the outline of the ellipse that holds 95% of `draws` (n, 2), whatever their tails."""
    left = np.linalg.svd(draws - draws.mean(axis=0), full_matrices=False)[0]
    return _compute_ellipse(draws, float(np.quantile(np.linalg.norm(left, axis=1), _LEVEL)))


def _compute_ellipse(points: FloatArray, radius: float) -> FloatArray:
    """`radius` is in units of the singular values of the centred `points`."""
    center = points.mean(axis=0)
    _, lengths, directions = np.linalg.svd(points - center, full_matrices=False)
    outline: FloatArray = center + radius * lengths * UNIT_CIRCLE @ directions
    return outline
