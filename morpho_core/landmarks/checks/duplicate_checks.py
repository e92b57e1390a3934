"""Detecting specimens that are in a sample twice."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from morpho_core.landmarks.duplicates import (
    compute_max_tolerance,
    detect_copies,
    estimate_variation,
)
from morpho_core.landmarks.procrustes import center_points
from morpho_core.landmarks.robust_fit import compute_norms
from morpho_core.model.arrays import FloatArray
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample

from .repairs import Finding, build_exclusion

_KEY_LENGTH = 12
_CANDIDATE_COUNT = 4
_LANDMARK_BATCH_SIZE = 200_000
_MAX_VERTEX_COUNT = 200


def check_duplicates(sample: Sample, progress: Progress) -> Iterator[Finding]:
    """Report copies of an earlier specimen, unless the sample gives both the same individual."""
    mesh_originals = _find_duplicate_meshes(sample, progress.create_subrange(0, 0.5))
    landmark_originals = _find_duplicate_landmarks(sample, progress.create_subrange(0.5, 1))
    individuals = sample.individual_indices
    for row, original in sorted((mesh_originals | landmark_originals).items()):
        if individuals[row] != individuals[original]:
            name = sample.names[row]
            part = "landmarks are" if row in landmark_originals else "mesh is"
            message = (
                f"Its {part} the same as in {sample.names[original]}, apart from any change of "
                "pose, scale or rounding, so one specimen would count twice."
            )
            yield Finding("duplicate", name, message, (build_exclusion(name),))


def _find_duplicate_meshes(sample: Sample, progress: Progress) -> dict[int, int]:
    """Compare meshes of equally many vertices, with a subsample of those as their landmarks."""
    subsamples: dict[int, dict[int, FloatArray]] = {}
    for row, mesh in enumerate(sample.meshes):
        if mesh is not None and (vertex_count := len(mesh.vertices)):
            vertices = mesh.vertices[:: vertex_count // _MAX_VERTEX_COUNT + 1]
            subsamples.setdefault(vertex_count, {})[row] = np.nan_to_num(
                vertices, posinf=0, neginf=0
            )
    originals: dict[int, int] = {}
    for by_row in progress.track_items(list(subsamples.values())):
        vertices = np.array(list(by_row.values()))
        originals |= _find_originals(list(by_row), vertices, estimate_variation(vertices), progress)
    return originals


def _find_duplicate_landmarks(sample: Sample, progress: Progress) -> dict[int, int]:
    """Compare the specimens that have the same landmarks missing."""
    rows_by_pattern: dict[bytes, list[int]] = {}
    for row, missing in enumerate(sample.missing):
        if (~missing).sum() > 2:
            rows_by_pattern.setdefault(missing.tobytes(), []).append(row)
    groups = [rows for rows in rows_by_pattern.values() if len(rows) > 1]
    variation = estimate_variation(sample.coordinates) if groups else np.inf
    originals: dict[int, int] = {}
    for rows in progress.track_items(groups):
        points = sample.coordinates[np.ix_(rows, ~sample.missing[rows[0]])]
        originals |= _find_originals(rows, points, variation, progress)
    return originals


def _find_originals(
    rows: list[int], configurations: FloatArray, variation: float, progress: Progress
) -> dict[int, int]:
    """Map each of `rows` whose complete configuration is a copy to the first row of its kind."""
    count, landmark_count, _ = configurations.shape
    if count < 2:
        return {}
    # Relative distances from the centroid are invariant, so copies are neighbours in these keys.
    radii = np.array([compute_norms(center_points(points)) for points in configurations])
    radii /= np.maximum(compute_norms(radii), 1e-300)[:, None]
    keys = radii @ np.random.default_rng(0).normal(size=(landmark_count, _KEY_LENGTH))
    neighbors = KDTree(keys).query(keys, min(_CANDIDATE_COUNT, count))[1]
    pairs = np.column_stack([np.arange(count).repeat(neighbors.shape[1]), neighbors.ravel()])
    pairs = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]]), axis=0)
    pairs = pairs[radii.any(axis=1)[pairs].all(axis=1)]
    # The distance between radii is a lower bound of the Procrustes distance.
    bounds = np.array([np.linalg.norm(radii[first] - radii[second]) for first, second in pairs])
    pairs = pairs[bounds <= compute_max_tolerance(variation)]

    is_copy = np.zeros(len(pairs), bool)
    batch_size = _LANDMARK_BATCH_SIZE // landmark_count + 1
    for start in range(0, len(pairs), batch_size):
        progress.check_cancelled()
        batch = slice(start, start + batch_size)
        first, second = configurations[pairs[batch].T]
        is_copy[batch] = detect_copies(first, second, variation)
    graph = coo_array((np.ones(is_copy.sum()), tuple(pairs[is_copy].T)), shape=(count, count))
    labels = connected_components(graph, directed=False)[1]
    originals = np.unique(labels, return_index=True)[1][labels]
    return {rows[index]: rows[first] for index, first in enumerate(originals) if first != index}
