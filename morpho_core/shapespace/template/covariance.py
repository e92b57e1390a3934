"""Gaussian-process landmarks from the covariance across a collection (section 4.4 of the survey).

The survey gives no formula. The covariance of two template vertices is that of their positions
over the individuals, times a Gaussian of their distance. Without that factor its rank would limit
the number of landmarks, and a small sample would show spurious long-range correlations.
"""

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.progress import Progress
from morpho_core.numerics.cholesky import select_pivots
from morpho_core.statistics.two_sample import average_by_individual
from morpho_core.surfaces.geometry.mesh_geometry import find_boundary_mask

from .surface import TemplateSurface

# At unit area.
LENGTH_SCALE = 0.15
# At unit area. Variation this near to a boundary shows how the scans were cropped, and is ignored.
BOUNDARY_MARGIN = 0.05
# The variance added to every vertex, so that identical shapes give evenly spread landmarks.
_MIN_VARIANCE = 1e-10


def select_by_covariance(
    template: TemplateSurface, landmark_count: int, progress: Progress
) -> IntArray:
    """Return template vertices, each of the greatest variance given those before it."""
    by_individual = average_by_individual(template.aligned, template.sample.individual_indices)
    shapes = np.array(list(by_individual.values()))
    points, deviations = template.mesh.vertices, shapes - shapes.mean(axis=0)
    boundary = points[find_boundary_mask(template.mesh)]
    deviations[:, cKDTree(boundary).query(points)[0] < BOUNDARY_MARGIN] = 0
    return select_uncertain_points(points, deviations, landmark_count, progress)


def select_uncertain_points(
    points: FloatArray, deviations: FloatArray, landmark_count: int, progress: Progress
) -> IntArray:
    """Select among (n, 3) `points`, given their (individuals, n, 3) `deviations`."""
    loadings = np.hstack(list(deviations)) / np.sqrt(len(deviations))

    def compute_column(index: int) -> FloatArray:
        squares = cdist(points[index, None], points, "sqeuclidean")[0]
        covariances = loadings @ loadings[index] + _MIN_VARIANCE
        column: FloatArray = covariances * np.exp(squares / (-2 * LENGTH_SCALE**2))
        return column

    variances = np.vecdot(loadings, loadings) + _MIN_VARIANCE
    return select_pivots(variances, compute_column, landmark_count, progress)[0]
