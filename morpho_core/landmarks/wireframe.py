"""The lines that are drawn between landmarks where there is no surface."""

from itertools import pairwise

import numpy as np
from scipy.spatial.distance import pdist, squareform

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.scheme import Scheme
from morpho_core.numerics.graphs import find_neighbour_pairs

_MAX_LANDMARK_COUNT = 300
_MAX_SPECIMEN_COUNT = 30


def list_curve_edges(scheme: Scheme) -> IntArray:
    """Return the (edges, 2) consecutive points of the scheme's curves."""
    edges = [edge for curve in scheme.curves for edge in pairwise(curve)]
    return np.array(edges, np.intp).reshape(-1, 2)


def find_wireframe(coordinates: FloatArray, scheme: Scheme) -> IntArray:
    """Return the (edges, 2) wireframe and curves of `scheme`, or else lines between neighbours.

    Neighbours are found from the mean distances in `coordinates`, (specimens, landmarks, d), so
    that all specimens get the same lines. A dense configuration gets none.
    """
    edges = np.vstack(
        [np.array(scheme.wireframe, np.intp).reshape(-1, 2), list_curve_edges(scheme)]
    )
    if len(edges) or not 2 < coordinates.shape[1] <= _MAX_LANDMARK_COUNT:
        return edges
    rows = np.argsort(np.isnan(coordinates).sum(axis=(1, 2)), kind="stable")[:_MAX_SPECIMEN_COUNT]
    indices = np.flatnonzero(~np.isnan(coordinates[rows, :, 0]).all(axis=0))
    if len(indices) < 3:
        return edges
    distances = np.ma.masked_invalid([pdist(points[indices]) for points in coordinates[rows]])
    means = distances.mean(axis=0).filled(distances.max())
    return indices[find_neighbour_pairs(squareform(means), coordinates.shape[2])]
