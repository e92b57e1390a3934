"""Finding the part of a fitted reference that covers no preserved bone.

Where the scan has a hole, the reference extends beyond its boundary. Where a fracture surface
closes the scan, the reference lies in front of it. Lengths are fractions of the RMS radius.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.registration.nonrigid.open_surface import OpenSurface, SurfaceProjection
from morpho_core.registration.nonrigid.oriented_points import OrientedPoints
from morpho_core.surfaces.geometry import mesh_geometry

# A vertex farther than this from the bone is uncovered.
_MAX_BONE_DISTANCE = 0.025
# A gap consists of the vertices deeper than this, and the uncovered ones within the margin.
_MIN_CORE_DEPTH = 0.03
_MARGIN = 0.1
# Two scans are seldom cut at the same level, so a narrower strip along a boundary is no gap.
_MIN_BOUNDARY_STRIP_WIDTH = 0.2
# A hole is a gap with at least this fraction of its border open. A fracture has almost none.
_MIN_OPEN_FRACTION = 0.5
_MAX_CLOSED_FRACTION = 0.15
_MIN_HOLE_DEPTH = 0.05
# The depth of a closed fracture, without and with other evidence such as a missing landmark.
_MIN_FRACTURE_DEPTH = 0.25
_MIN_MARKED_FRACTURE_DEPTH = 0.12
# A fracture is possible under a missing landmark at this distance from the bone. Its radius and
# its distance from any boundary are multiples of that distance.
_MIN_LANDMARK_DEPTH = 0.08
_LANDMARK_RADIUS_FACTOR = 2.4
_MAX_FRACTURE_OVERHANG = 0.2
_BOUNDARY_CLEARANCE_FACTOR = 1.5
# A face of the scan is no bone surface if its normal and the reference's have a smaller cosine.
_MIN_BONE_COSINE = 0.5


@dataclass(frozen=True)
class SurfaceGap:
    """For each reference vertex: whether it is `inside` the gap, and its projection on the bone.

    `over_fracture` marks the part of the gap beneath which the scan is closed.
    """

    inside: BoolArray
    over_fracture: BoolArray
    projection: SurfaceProjection


def exclude_possible_fractures(
    points: OrientedPoints, bone: OpenSurface, missing_points: FloatArray
) -> OrientedPoints:
    """Drop the `points` under missing landmarks, or the fit would flatten onto the fracture."""
    projection = bone.project_points(missing_points)
    depths, boundary_points = projection.distances, bone.mesh.vertices[bone.on_long_boundary]
    clearances = cdist(missing_points, boundary_points).min(axis=1, initial=np.inf)
    mask = ~projection.beyond_boundary & projection.in_front & (depths > _MIN_LANDMARK_DEPTH)
    mask &= clearances > _BOUNDARY_CLEARANCE_FACTOR * depths
    radii = np.minimum(_LANDMARK_RADIUS_FACTOR * depths, depths + _MAX_FRACTURE_OVERHANG)
    retained_mask = np.ones(len(points), bool)
    for center, radius in zip(missing_points[mask], radii[mask], strict=True):
        retained_mask &= mesh_geometry.compute_lengths(points.positions - center) > radius
    return points[retained_mask] if retained_mask.mean() > 0.5 else points


def find_fracture_faces(reference: OpenSurface, bone: OpenSurface, gap: SurfaceGap) -> BoolArray:
    """Return the mask of the scan's faces that close it beneath the gap, inside the reference."""
    if not gap.over_fracture.any():
        return np.zeros(len(bone.mesh.faces), bool)
    projection = reference.project_points(mesh_geometry.compute_face_centers(bone.mesh))
    cosines = np.vecdot(mesh_geometry.compute_face_normals(bone.mesh), projection.normals)
    is_distant = projection.distances > _MAX_BONE_DISTANCE
    is_foreign = np.where(is_distant, ~projection.in_front, cosines < _MIN_BONE_COSINE)
    twin = bone.twin
    labels = mesh_geometry.label_face_components(
        np.where(is_foreign.repeat(3) & is_foreign[twin // 3], twin, -1)
    )
    deep_mask = gap.over_fracture & (gap.projection.distances > _MIN_CORE_DEPTH)
    is_seed_vertex = np.zeros(len(bone.mesh.vertices), bool)
    is_seed_vertex[bone.mesh.faces[bone.locator(reference.mesh.vertices[deep_mask]).faces]] = True
    seed_mask = is_foreign & is_seed_vertex[bone.mesh.faces].any(axis=1)
    return np.isin(labels, labels[seed_mask])


def find_gap(reference: OpenSurface, bone: OpenSurface, missing_points: FloatArray) -> SurfaceGap:
    """Find the gap. `missing_points` are the reference's positions of the missing landmarks."""
    vertices = reference.mesh.vertices
    projection = bone.project_points(vertices)
    cosines = np.vecdot(reference.normals, projection.normals)
    uncovered = np.flatnonzero(
        projection.beyond_boundary | (cosines < 0) | (projection.distances > _MAX_BONE_DISTANCE)
    )
    graph = mesh_geometry.build_edge_graph(reference.mesh)
    adjacency, depth = graph[uncovered][:, uncovered], projection.distances[uncovered]

    boundary_distances = _compute_graph_distances(
        adjacency, reference.on_natural_boundary[uncovered], _MIN_BOUNDARY_STRIP_WIDTH
    )
    core = (
        (depth > _MIN_CORE_DEPTH)
        & (projection.beyond_boundary | projection.in_front)[uncovered]
        & (depth + boundary_distances > _MIN_BOUNDARY_STRIP_WIDTH)
    )
    grown = np.flatnonzero(_compute_graph_distances(adjacency, core, _MARGIN) < np.inf)
    region, inside = uncovered[grown], np.zeros(len(vertices), bool)
    over_fracture = inside.copy()
    if not len(region):
        return SurfaceGap(inside, over_fracture, projection)
    inside[region] = True
    component_count, component_labels = connected_components(
        adjacency[grown][:, grown], directed=False
    )

    def count_by_component(mask: BoolArray) -> IntArray:
        return np.bincount(component_labels[mask], minlength=component_count)

    border = graph[region] @ ~inside > 0
    near_missing = cdist(vertices[region], missing_points).min(axis=1, initial=np.inf) < _MARGIN
    is_marked = count_by_component(near_missing) > 0
    open_counts = count_by_component(border & projection.beyond_boundary[region])
    touches_boundary = count_by_component(boundary_distances[grown] < np.inf) > 0
    is_open = open_counts >= _MIN_OPEN_FRACTION * count_by_component(border)
    # Over a mere difference in shape, the reference is parallel to the bone. Over a hole with a
    # thick edge, or as a lost arch, it is not.
    oblique_counts = count_by_component(core[grown] & (cosines[region] < _MIN_BONE_COSINE))
    is_marked |= 2 * oblique_counts > count_by_component(core[grown])
    min_depths = np.where(is_marked, _MIN_MARKED_FRACTURE_DEPTH, _MIN_FRACTURE_DEPTH)
    min_depths[is_open] = _MIN_HOLE_DEPTH
    min_depths[touches_boundary] = _MIN_BOUNDARY_STRIP_WIDTH
    is_deep = core[grown] & (depth[grown] > min_depths[component_labels])
    inside[region] = count_by_component(is_deep)[component_labels] > 0
    is_closed = open_counts < _MAX_CLOSED_FRACTION * count_by_component(border)
    boundary_tree = KDTree(bone.mesh.vertices[bone.on_long_boundary])
    clearances = boundary_tree.query(vertices[region], distance_upper_bound=_MARGIN)[0]
    is_closed &= count_by_component(border & (clearances < _MARGIN)) == 0
    over_fracture[region] = inside[region] & is_closed[component_labels]
    return SurfaceGap(inside, over_fracture, projection)


def _compute_graph_distances(
    adjacency: sparse.csr_array, sources: BoolArray, limit: float
) -> FloatArray:
    """Return the path length from the nearest of `sources`, or infinity beyond `limit`."""
    if not sources.any():
        return np.full(len(sources), np.inf)
    distances: FloatArray = dijkstra(
        adjacency, indices=np.flatnonzero(sources), limit=limit, min_only=True
    )
    return distances
