"""Creases: the curves along which a fracture face meets the intact surface.

A crease is a row of nine values: a position, the bisector of its two sides' normals, and the unit
vector across it, of either sign. Where two pieces join, each one's bisector is parallel to the
other's vector across, however worn their edges are. The open edge of a scan is a crease too, with
the outward direction in its face as the fracture's normal.
"""

import numpy as np
from scipy.spatial import KDTree

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.surfaces.geometry.mesh_geometry import compute_lengths, normalize_vectors

_SCREENING_NEIGHBOR_COUNT = 12
_NEIGHBOR_COUNT = 48
_BATCH_SIZE = 20_000
# Neighbours whose normals are nearly opposite lie on the other side of a thin wall.
_MIN_NEIGHBOR_COSINE = -0.85
_MAX_MEAN_NORMAL_LENGTH = 0.96
_SIDE_COSINE_RANGE = (-0.9, 0.65)
_MIN_SIDE_FRACTION = 0.3


def detect_creases(points: FloatArray, length_scale: float) -> FloatArray:
    """Return the convex creases among uniform (n, 6) `points`, spaced at half `length_scale`."""
    if len(points) < _NEIGHBOR_COUNT:
        return np.empty((0, 9))
    tree = KDTree(points[:, :3], balanced_tree=False)
    centers = points[: len(points) // 2]
    batches = []
    for start in range(0, len(centers), _BATCH_SIZE):
        batch = centers[start : start + _BATCH_SIZE]
        normals = points[tree.query(batch[:, :3], _SCREENING_NEIGHBOR_COUNT)[1], 3:]
        batch = batch[compute_lengths(normals.mean(axis=1)) < _MAX_MEAN_NORMAL_LENGTH]
        neighbors = points[tree.query(batch[:, :3], _NEIGHBOR_COUNT)[1]]
        batches.append(_fit_wedges(batch, neighbors, length_scale))
    return np.concatenate(batches)


def _fit_wedges(centers: FloatArray, neighbors: FloatArray, length_scale: float) -> FloatArray:
    """Split each neighbourhood in two by its normals, and intersect the two planes."""
    weights = 1.0 * (np.matvec(neighbors[..., 3:], centers[:, 3:]) > _MIN_NEIGHBOR_COSINE)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1)
    means = np.vecmat(weights, neighbors[..., 3:])
    origins, deviations = centers[:, :3], neighbors[..., 3:] - means[:, None]
    axes = np.linalg.eigh((deviations * weights[..., None]).mT @ deviations)[1][..., 2]
    projections = np.matvec(deviations, axes)
    side_weights = np.stack([projections > 0, projections <= 0], axis=1) * weights[:, None]
    fractions = side_weights.sum(axis=2)
    # The rounded top of a worn edge belongs to neither side.
    side_weights *= projections[:, None] ** 4
    sides = side_weights @ neighbors / np.maximum(side_weights.sum(axis=2), 1e-30)[..., None]
    offsets, normals = sides[..., :3] - origins[:, None], normalize_vectors(sides[..., 3:])
    cosines = np.vecdot(normals[:, 0], normals[:, 1])
    valid_mask = (cosines > _SIDE_COSINE_RANGE[0]) & (cosines < _SIDE_COSINE_RANGE[1])
    valid_mask &= fractions.min(axis=1) > _MIN_SIDE_FRACTION
    valid_mask &= np.vecdot(offsets[:, 0] - offsets[:, 1], normals[:, 0] - normals[:, 1]) > 0
    normals, heights = normals[valid_mask], np.vecdot(offsets, normals)[valid_mask]
    shifts = (normals.mT @ np.linalg.solve(normals @ normals.mT, heights[..., None]))[..., 0]
    creases = create_creases(origins[valid_mask] + shifts, normals[:, 0], normals[:, 1])
    return creases[compute_lengths(shifts) < 1.5 * length_scale]


def create_creases(positions: FloatArray, first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the creases between sides with the normals `first` and `second`."""
    axes = normalize_vectors(first + second), normalize_vectors(first - second)
    return np.hstack([positions, *axes])


def smooth_boundary(edges: FloatArray, lengths: FloatArray, length_scale: float) -> FloatArray:
    """Average the creases of open `edges` over `length_scale`, which removes triangles' corners."""
    if not len(edges):
        return edges
    edge_normals = edges[:, 3:6] - edges[:, 6:]
    centers = thin_points(edges[:, :3], length_scale / 2)
    distances, indices = KDTree(edges[:, :3]).query(edges[centers, :3], 32)
    indices = np.minimum(indices, len(edges) - 1)
    weights = lengths[indices] * np.exp(-((distances / length_scale) ** 2))
    weights *= np.matvec(edge_normals[indices], edge_normals[centers]) > 0
    means = np.vecmat(weights, edges[indices]) / np.maximum(weights.sum(axis=1), 1e-300)[:, None]
    normals, outward = normalize_vectors(means[:, 3:6] - means[:, 6:]), means[:, 3:6] + means[:, 6:]
    outward = normalize_vectors(outward - np.vecdot(outward, normals)[:, None] * normals)
    return create_creases(means[:, :3], outward, normals)[compute_lengths(outward) > 0.5]


def thin_points(positions: FloatArray, spacing: float) -> IntArray:
    """Return the indices of a maximal subset in which no two `positions` are within `spacing`."""
    tree, covered_mask = KDTree(positions), np.zeros(len(positions), bool)
    indices = []
    for index in range(len(positions)):
        if not covered_mask[index]:
            indices.append(index)
            covered_mask[tree.query_ball_point(positions[index], spacing)] = True
    return np.array(indices, np.intp)


def compute_agreement(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return how well two rows of points, or of creases, face each other: at most 1."""
    agreement: FloatArray
    if first.shape[1] == 6:
        agreement = -np.vecdot(first[:, 3:], second[:, 3:])
    else:
        cosines = np.vecdot(first[:, 3:6], second[:, 6:]), np.vecdot(first[:, 6:], second[:, 3:6])
        agreement = np.abs(cosines).mean(axis=0)
    return agreement
