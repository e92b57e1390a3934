"""Classical and metric multidimensional scaling (MDS)."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.spatial.distance import cdist

from morpho_core.model.arrays import BoolArray, FloatArray

# Above this stress, a plot shows only broad groupings.
MAX_STRESS = 0.2
MAX_DIMENSIONS = 6
_MIN_ITERATIONS = 10
_MAX_ITERATIONS = 300
# An iteration costs one operation per matrix entry, so large matrices get fewer iterations.
_MAX_TOTAL_ENTRIES = 2e8
_RELATIVE_TOLERANCE = 1e-6


@dataclass(frozen=True)
class MdsEmbedding:
    """`coordinates` (points, dimensions), with `stress` = √(Σ residual² / Σ distance²)."""

    coordinates: FloatArray
    stress: float

    @property
    def dimensions(self) -> int:
        return int(self.coordinates.shape[1])


def compute_classical_mds(distances: FloatArray, dimensions: int) -> FloatArray:
    """Return (n, `dimensions`) coordinates from (n, n) `distances`, by Torgerson's method.

    Axes are in decreasing order of variance. An axis without a positive eigenvalue is zero.
    """
    point_count, squared = len(distances), distances**2
    means = squared.mean(axis=0)
    gram = (means + means[:, None] - means.mean() - squared) / 2
    index_range = max(0, point_count - dimensions), point_count - 1
    eigenvalues, eigenvectors = eigh(gram, subset_by_index=index_range, check_finite=False)
    coordinates = np.zeros((point_count, dimensions))
    scaled = eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))
    coordinates[:, : len(eigenvalues)] = scaled[:, ::-1]
    return coordinates


def compute_metric_mds(
    distances: FloatArray, dimensions: int = 2, classical: FloatArray | None = None
) -> MdsEmbedding:
    """Minimise the stress by SMACOF from the classical solution, and rotate to principal axes.

    `classical` is that solution, with `dimensions` columns or more, if it is already computed.

    >>> distances = np.array([[0.0, 3, 4], [3, 0, 5], [4, 5, 0]])
    >>> round(compute_metric_mds(distances).stress, 6)
    0.0
    """
    point_count, sum_of_squares = len(distances), float((distances**2).sum())
    if sum_of_squares == 0:
        return MdsEmbedding(np.zeros((point_count, dimensions)), 0.0)
    if classical is None:
        classical = compute_classical_mds(distances, dimensions)
    points, error = classical[:, :dimensions], np.inf
    iteration_limit = np.clip(_MAX_TOTAL_ENTRIES / point_count**2, _MIN_ITERATIONS, _MAX_ITERATIONS)
    for _ in range(int(iteration_limit)):
        fitted = cdist(points, points)
        previous_error, error = error, float(((fitted - distances) ** 2).sum())
        if previous_error - error <= _RELATIVE_TOLERANCE * error:
            break
        ratios = np.divide(distances, fitted, out=fitted, where=fitted > 0)
        points = (ratios.sum(axis=1)[:, None] * points - ratios @ points) / point_count
    points = points @ np.linalg.eigh(points.T @ points)[1][:, ::-1]
    # Positive skewness fixes the sign of each axis.
    points *= np.where((points**3).sum(axis=0) < 0, -1, 1)
    error = float(((cdist(points, points) - distances) ** 2).sum())
    return MdsEmbedding(points, float(np.sqrt(error / sum_of_squares)))


def project_points(
    embedding: MdsEmbedding, distances: FloatArray, fitted_mask: BoolArray
) -> MdsEmbedding:
    """Add the rows of (n, n) `distances` outside `fitted_mask`, without moving the `embedding`.

    Each starts near its nearest fitted point, and minimises its own stress.
    """
    anchors, targets = embedding.coordinates, distances[np.ix_(~fitted_mask, fitted_mask)]
    points = 0.99 * anchors[targets.argmin(axis=1)]
    for _ in range(_MAX_ITERATIONS):
        fitted = cdist(points, anchors)
        ratios = np.divide(targets, fitted, out=fitted, where=fitted > 0)
        points = (ratios.sum(axis=1)[:, None] * points + (1 - ratios) @ anchors) / len(anchors)
    coordinates = np.empty((len(distances), embedding.dimensions))
    coordinates[fitted_mask], coordinates[~fitted_mask] = anchors, points
    return MdsEmbedding(coordinates, embedding.stress)
