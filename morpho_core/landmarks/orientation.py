"""Estimating a specimen's anatomical axes, for the standard views."""

import numpy as np
from scipy.spatial import ConvexHull, KDTree

from morpho_core.model.arrays import FloatArray
from morpho_core.model.mesh import Mesh
from morpho_core.model.orientation import PlaneKind
from morpho_core.model.scheme import Scheme, get_partner_indices

from .symmetry import compute_midline_normal, find_pairs

_MIN_LANDMARK_COUNT = 6
_MAX_LANDMARKS_TO_PAIR = 300
_SURFACE_POINT_COUNT = 3000
_ROUGHNESS_NEIGHBOUR_COUNT = 12
# The base on which a cranium rests is at most 50° from its long axis.
_MIN_BASE_COSINE = 0.64
# The ratio of the two largest standard deviations above which a bone is a long bone.
_MIN_ELONGATION = 3.5
_END_FRACTION = 0.04
# Facial height over the greatest distance from prosthion in profile, which in a hominid's whole
# cranium is about 0.4.
_MIN_FACE_FRACTION = 0.6
# For each plane, the axis from the second landmark to the first, and the one toward the third.
_PLANE_DIRECTIONS: dict[PlaneKind, tuple[tuple[int, int, int], ...]] = {
    "horizontal": ((1, 0, 0), (0, -1, 0)),
    "sagittal": ((0, -1, 0), (0, 0, 1)),
    "coronal": ((0, 0, 1), (1, 0, 0)),
}


def estimate_anatomical_axes(
    points: FloatArray, scheme: Scheme, mesh: Mesh | None
) -> FloatArray | None:
    """Return the left, posterior and superior unit vectors, or `None` without symmetry.

    Without the landmarks of the Frankfurt plane, see `estimate_cranial_axes`.
    """
    present = ~np.isnan(points[:, 0])
    if points.shape[1] != 3 or present.sum() < _MIN_LANDMARK_COUNT:
        return None
    points_by_name = {
        scheme.names[index].casefold(): points[index] for index in np.flatnonzero(present)
    }
    if (axes := _compute_frankfurt_axes(points_by_name)) is not None:
        return axes
    pairs = scheme.pairs
    if pairs is None and present.all() and len(points) <= _MAX_LANDMARKS_TO_PAIR:
        pairs = find_pairs(points, scheme.names)
    pairs = tuple(pair for pair in pairs or () if present[list(pair)].all())
    if not pairs:
        return None
    lateral = compute_midline_normal(np.nan_to_num(points), get_partner_indices(pairs, len(points)))
    if (axes := _compute_face_axes(points_by_name, lateral, points[present])) is not None:
        return axes
    return estimate_cranial_axes(lateral, points[present], mesh)


def _compute_face_axes(
    points_by_name: dict[str, FloatArray], lateral: FloatArray, points: FloatArray
) -> FloatArray | None:
    """Return axes with nasion above prosthion, if `points` cover little more than the face."""
    if not {"nasion", "prosthion"} <= points_by_name.keys():
        return None
    origin = points_by_name["prosthion"]
    projection = np.eye(3) - np.outer(lateral, lateral)
    superior = (points_by_name["nasion"] - origin) @ projection
    profile, height = (points - origin) @ projection, np.linalg.norm(superior)
    if height <= _MIN_FACE_FRACTION * np.linalg.norm(profile, axis=1).max():
        return None
    superior /= height
    posterior = np.cross(superior, lateral)
    posterior *= np.copysign(1, profile.mean(axis=0) @ posterior)
    return np.array([np.cross(posterior, superior), posterior, superior])


def estimate_cranial_axes(lateral: FloatArray, points: FloatArray, mesh: Mesh | None) -> FloatArray:
    """Return the axes of a cranium whose plane of symmetry has the normal `lateral`.

    It is a heuristic. A cranium is longest anteroposteriorly, and widest posteriorly. On a `mesh`,
    the vault is smoother than the base, on which it rests. Of landmark `points` alone, most are on
    the base, and their outline is flatter there than over the vault.
    """
    roughness = None
    if mesh is not None and len(mesh.faces):
        points, roughness = _sample_roughness(mesh)
    points = points - points.mean(axis=0)
    posterior = np.linalg.eigh(np.cov((points - np.outer(points @ lateral, lateral)).T))[1][:, -1]
    widths = np.abs(points @ lateral)
    posterior *= np.copysign(1, (widths - widths.mean()) @ (points @ posterior))
    plane = np.array([posterior, np.cross(lateral, posterior)])
    profile = points @ plane.T
    if np.linalg.matrix_rank(profile) < 2:
        return np.array([lateral, *plane])
    hull = ConvexHull(profile, qhull_options="QJ")
    normals = hull.equations[:, :2]
    lengths = np.linalg.norm(np.subtract(*profile[hull.simplices.T]), axis=1)
    # The longest edge of the outline below it, and the longest above it.
    edges = [(lengths * (sign * normals[:, 1] > _MIN_BASE_COSINE)).argmax() for sign in (-1, 1)]
    heights = profile[:, 1]
    if roughness is None:
        flatness = (lengths[edges[0]] - lengths[edges[1]]) / np.ptp(profile[:, 0])
        skew = (heights.max() + heights.min()) / np.ptp(heights)
        superior = plane[1] * np.copysign(1, flatness + skew)
        posterior *= np.copysign(1, _score_posterior(profile[:, 0], widths, points @ superior))
    else:
        superior = -normals[edges[int(roughness @ heights > 0)]] @ plane
        posterior -= (posterior @ superior) * superior
        posterior /= np.linalg.norm(posterior)
    return np.array([np.cross(posterior, superior), posterior, superior])


def _score_posterior(positions: FloatArray, widths: FloatArray, heights: FloatArray) -> float:
    """Return a positive score if landmarks' `positions` along the cranium increase posteriorly.

    The back is wider than the muzzle, and the face has most landmarks and the highest.
    """
    fractions = (positions - positions.min()) / np.ptp(positions)
    widening = (widths[fractions > 0.75].max() - widths[fractions < 0.25].max()) / widths.max()
    return float(widening + 1 - fractions.mean() - fractions[heights.argmax()])


def _sample_roughness(mesh: Mesh) -> tuple[FloatArray, FloatArray]:
    """Return points that are uniform by area, and how much the normal varies around each."""
    corners = mesh.vertices[mesh.faces[:: len(mesh.faces) // (20 * _SURFACE_POINT_COUNT) + 1]]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas = np.linalg.norm(normals, axis=1)
    quantiles = (np.arange(_SURFACE_POINT_COUNT) + 0.5) / _SURFACE_POINT_COUNT
    indices = np.searchsorted(np.cumsum(areas), quantiles * areas.sum())
    points = corners[indices].mean(axis=1, dtype=np.float64)
    normals = normals[indices] / np.maximum(areas[indices, None], np.finfo(areas.dtype).tiny)
    neighbours = KDTree(points).query(points, _ROUGHNESS_NEIGHBOUR_COUNT)[1]
    return points, 1 - np.abs(np.vecdot(normals[neighbours], normals[:, None])).mean(axis=1)


def is_elongated(points: FloatArray) -> bool:
    variances = np.linalg.eigvalsh(np.cov(points.T))
    return bool(variances[2] > _MIN_ELONGATION**2 * variances[1])


def estimate_long_bone_axes(points: FloatArray) -> FloatArray:
    """Return axes with the shaft vertical, and the more lopsided end, as a femur's head, on top."""
    points = points - points.mean(axis=0)
    superior = np.linalg.eigh(np.cov(points.T))[1][:, -1]
    heights = points @ superior
    offsets = points - np.outer(heights, superior)
    # The shaft's own line, since the principal axis is drawn toward a lopsided end.
    is_shaft = np.abs(heights) < heights.std()
    design = np.column_stack([np.ones(len(points)), heights])
    offsets -= design @ np.linalg.lstsq(design[is_shaft], offsets[is_shaft])[0]
    low, high = np.quantile(heights, [_END_FRACTION, 1 - _END_FRACTION])
    ends = np.array([offsets[heights <= low].mean(axis=0), offsets[heights >= high].mean(axis=0)])
    top_index = np.linalg.norm(ends, axis=1).argmax()
    superior *= 1 if top_index else -1
    left = ends[top_index] / np.linalg.norm(ends[top_index])
    return np.array([left, np.cross(superior, left), superior])


def compute_plane_axes(points: FloatArray, kind: PlaneKind) -> FloatArray | None:
    """Return the axes in which three `points` span a plane, or `None` if they are in a line.

    The order of `points` is left, right and front for the horizontal plane; front, back and above
    for the sagittal; and top, bottom and left for the coronal.
    """
    first = points[0] - points[1]
    normal = np.cross(first, points[2] - points[1])
    # This is false for NaN.
    if not np.linalg.norm(normal) > 1e-6 * (first @ first):
        return None
    frame = np.array([first, np.cross(normal, first), normal])
    directions = np.array(_PLANE_DIRECTIONS[kind])
    axes: FloatArray = np.array([*directions, np.cross(*directions)]).T @ (
        frame / np.linalg.norm(frame, axis=1, keepdims=True)
    )
    return axes


def estimate_lateral_view_axes(points: FloatArray) -> FloatArray | None:
    """Return axes as in `estimate_anatomical_axes`, with the widest extent in the side view."""
    present_points = points[~np.isnan(points[:, 0])]
    if points.shape[1] != 3 or len(present_points) < 3:
        return None
    centered = present_points - present_points.mean(axis=0)
    axes = np.linalg.eigh(centered.T @ centered)[1].T[[2, 1]]
    # The landmark order sets the signs, so that a sample's specimens face the same way.
    signs = np.copysign(1, axes @ centered.T @ np.arange(len(present_points)))
    posterior, superior = axes * signs[:, None]
    return np.array([np.cross(posterior, superior), posterior, superior])


def _compute_frankfurt_axes(points_by_name: dict[str, FloatArray]) -> FloatArray | None:
    orbits = [
        points_by_name[name]
        for name in ("orbitale left", "orbitale right")
        if name in points_by_name
    ]
    if not (orbits and {"porion left", "porion right"} <= points_by_name.keys()):
        return None
    porions = points_by_name["porion left"], points_by_name["porion right"]
    return compute_plane_axes(np.array([*porions, np.mean(orbits, axis=0)]), "horizontal")
