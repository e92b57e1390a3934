"""Recognising the pieces of one specimen, and the landmarks that were digitised on them."""

import re
from weakref import WeakKeyDictionary

import numpy as np
from scipy.spatial import KDTree

from morpho_core.model.arrays import IntArray
from morpho_core.model.sample import Sample

_PIECE_NAME = re.compile(r"(?<![a-z])(part|piece|frag(ment)?|sh[ae]rd)(?![a-z])", re.IGNORECASE)
_MAX_VERTICES_PER_PIECE = 5000
# Relative to the diagonal of the landmarks' bounding box.
_MAX_RELATIVE_DISTANCE = 0.02

_tree_cache: WeakKeyDictionary[Sample, tuple[KDTree, IntArray]] = WeakKeyDictionary()


def has_piece_names(sample: Sample) -> bool:
    """Return whether every specimen has a name such as `vault_part03`."""
    return all(map(_PIECE_NAME.search, sample.names))


def score_landmarks_on_pieces(specimen: Sample, pieces: Sample) -> float:
    """Return 0 unless the 3D landmarks of `specimen` lie on two or more `pieces`, else up to 1."""
    points = specimen.coordinates[0, specimen.preserved_mask[0]]
    if len(points) < 2 or not all(pieces.meshes):
        return 0.0
    if specimen.meshes[0] in pieces.meshes:
        # The specimen's own scan is among them, so they are whole bones.
        return 0.0
    if pieces not in _tree_cache:
        subsets = [
            mesh.vertices[:: 1 + len(mesh.vertices) // _MAX_VERTICES_PER_PIECE]
            for mesh in filter(None, pieces.meshes)
        ]
        subsets = [vertices[np.isfinite(vertices).all(axis=1)] for vertices in subsets]
        piece_indices = np.repeat(np.arange(len(subsets)), list(map(len, subsets)))
        _tree_cache[pieces] = KDTree(np.vstack(subsets)), piece_indices
    tree, labels = _tree_cache[pieces]
    tolerance = _MAX_RELATIVE_DISTANCE * float(np.linalg.norm(np.ptp(points, axis=0)))
    distances, indices = tree.query(points, distance_upper_bound=tolerance)
    if np.isinf(distances).any() or len(set(labels[indices])) < 2:
        return 0.0
    return float(1 - distances.mean() / tolerance)
