"""Whether a specimen's landmarks lie on its mesh."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from morpho_core.landmarks.robust_fit import compute_norms
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import format_list
from morpho_core.model.mesh import Mesh
from morpho_core.model.sample import Sample
from morpho_core.model.table import format_length

from .repairs import Finding, Repair
from .size_checks import UNIT_FACTORS

_MAX_VERTEX_COUNT = 20_000
_MAX_PROBE_COUNT = 24
# Fractions of the mesh's RMS radius. One landmark may be off the surface, as in a foramen.
_MAX_MEDIAN_DISTANCE = 0.03
_MAX_DISTANCE = 0.15

_AXIS_SIGNS = {
    (-1.0, -1.0, 1.0): "x and y are negated, as between the LPS and RAS frames",
    (1.0, -1.0, -1.0): "y and z are negated",
    (-1.0, 1.0, -1.0): "x and z are negated",
    (-1.0, 1.0, 1.0): "x is negated",
    (1.0, -1.0, 1.0): "y is negated",
    (1.0, 1.0, -1.0): "z is negated",
    (-1.0, -1.0, -1.0): "all three axes are negated",
}


def _subsample_rows(rows: np.ndarray, max_count: int) -> np.ndarray:
    if len(rows) <= max_count:
        return rows
    return rows[np.random.default_rng(0).choice(len(rows), max_count, replace=False)]


def compute_mesh_radius(mesh: Mesh | None) -> float:
    """Return the RMS distance of the vertices from their centroid, or NaN without vertices."""
    if mesh is None or not len(mesh.vertices):
        return np.nan
    return float(np.sqrt(_subsample_rows(mesh.vertices, _MAX_VERTEX_COUNT).var(axis=0).sum()))


def _compute_vertex_distances(points: FloatArray, vertices: FloatArray) -> FloatArray:
    batch_size = 2_000_000 // len(points)
    starts = range(0, len(vertices), batch_size)
    nearest = [
        cdist(points, vertices[start : start + batch_size], "sqeuclidean").min(axis=1)
        for start in starts
    ]
    distances: FloatArray = np.sqrt(np.min(nearest, axis=0))
    return distances


def check_mesh(sample: Sample, row: int) -> Finding | None:
    """Return a finding if the landmarks of specimen `row` are not on its mesh."""
    mesh, name = sample.meshes[row], sample.names[row]
    preserved = np.flatnonzero(sample.preserved_mask[row])
    if mesh is None or not len(mesh.faces) or not len(preserved) or sample.dimensions != 3:
        return None
    points, radius = sample.coordinates[row, preserved], compute_mesh_radius(mesh)
    vertices = _subsample_rows(mesh.vertices, _MAX_VERTEX_COUNT)
    corners = mesh.vertices[_subsample_rows(mesh.faces, 2000)]
    # A landmark in the middle of a large face is far from every vertex.
    edge_lengths = compute_norms(corners - np.roll(corners, 1, axis=1)).max(axis=1)
    median_tolerance = _MAX_MEDIAN_DISTANCE * radius + float(np.median(edge_lengths)) / 2
    probes = _subsample_rows(points, _MAX_PROBE_COUNT)
    median_distance = float(np.median(_compute_vertex_distances(probes, vertices)))
    if median_distance > median_tolerance:
        tolerance = min(median_tolerance, median_distance / 3)
        if finding := _find_frame_mismatch(name, probes, vertices, tolerance):
            return finding
    if median_distance > 2 * median_tolerance:
        message = (
            f"The landmarks lie about {format_length(median_distance, sample.unit)} from the "
            "mesh, and no change of frame or unit brings them onto it. The mesh may be another "
            "specimen's, or have been moved since it was digitised."
        )
        detach = Repair("Detach the mesh", name, detach_mesh=True)
        return Finding("off mesh", name, message, (detach,))

    max_distance = _MAX_DISTANCE * radius + edge_lengths.max() / 2
    distances = _compute_vertex_distances(points, vertices)
    if (is_distant := distances > max_distance).any():
        distances[is_distant] = _compute_vertex_distances(points[is_distant], mesh.vertices)
    if not (indices := tuple(preserved[distances > max_distance].tolist())):
        return None
    names = format_list(sample.scheme.names[index] for index in indices)
    subject = f"Landmarks {names} lie up to" if len(indices) > 1 else f"Landmark {names} lies"
    message = f"{subject} {format_length(float(distances.max()), sample.unit)} from the mesh."
    repair = Repair("Mark missing", name, mark_missing=indices)
    return Finding("off mesh", name, message, (repair,), indices)


def _find_frame_mismatch(
    name: str, probes: FloatArray, vertices: FloatArray, tolerance: float
) -> Finding | None:
    """Report the first change of axis signs and unit that puts `probes` on the mesh."""
    low, high = vertices.min(axis=0) - tolerance, vertices.max(axis=0) + tolerance
    candidates = []
    for scale in (1.0, *UNIT_FACTORS, *(1 / factor for factor in UNIT_FACTORS)):
        for signs, description in {(1.0, 1.0, 1.0): "", **_AXIS_SIGNS}.items():
            moved = probes * signs * scale
            inside = ((moved > low) & (moved < high)).all(axis=1).mean() > 0.5
            # Any configuration lies on the surface if it is scaled down far enough.
            if inside and np.ptp(moved, axis=0).max() > 5 * tolerance:
                distance = float(np.median(_compute_vertex_distances(moved, vertices)))
                candidates.append((distance, scale, signs, description))
    min_distance = min((candidate[0] for candidate in candidates), default=np.inf)
    if min_distance > tolerance:
        return None
    # A symmetric bone fits nearly as well reflected, so the likelier changes come first.
    _, scale, signs, description = next(
        candidate for candidate in candidates if candidate[0] <= 1.5 * min_distance
    )
    changes = [description, f"they are multiplied by {scale:.4g}" if scale != 1 else ""]
    message = (
        f"The landmarks lie off the mesh, but on it when {' and '.join(filter(None, changes))}."
    )
    landmark_repair = Repair(
        "Move the landmarks", name, tuple(sign * scale for sign in signs), parts="landmarks"
    )
    mesh_repair = replace(
        landmark_repair,
        title="Move the mesh",
        factors=tuple(sign / scale for sign in signs),
        parts="mesh",
    )
    # Moving the mesh changes no number that goes into an analysis of landmarks.
    return Finding("off mesh", name, message, (mesh_repair, landmark_repair))
