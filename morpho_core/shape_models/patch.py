"""The patch: the part of a fitted template over the gap, blended into the bone and sewn to it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.mesh import Mesh
from morpho_core.numerics.farthest_points import sample_farthest_points
from morpho_core.registration.nonrigid.dense import FINE_NORMAL_LENGTH
from morpho_core.registration.nonrigid.oriented_points import OrientedPoints
from morpho_core.surfaces.geometry import mesh_geometry
from morpho_core.surfaces.geometry.closest_point import find_closest_points
from morpho_core.surfaces.geometry.mesh_geometry import compute_lengths

from .scan_fit import ScanFit
from .seam import remove_pinched_faces, triangulate_seam

# The distance over which an offset at the seam decays into the patch.
_BLEND_LENGTH = 0.08
# Larger offsets of the bone from the fitted surface are mismatches, not detail.
_MAX_DETAIL_HEIGHT = 0.04
_MIN_SYMMETRIC_VERTEX_COUNT = 200
# A piece of the patch is dropped if it has fewer faces than this, and less area too.
_MIN_PIECE_FACE_COUNT = 12
_MIN_PIECE_AREA = 0.01
# A hole in the bone this near the patch is part of the break. If the template has no holes of its
# own, a farther one is too.
_MAX_HOLE_DISTANCE = 0.04
_MAX_CLOSED_HOLE_DISTANCE = 0.2
_BENDING_PASSES = 2
_BENDING_NOISE = 0.01
_MAX_TARGET_COUNT = 300
_MIRROR = np.array([-1.0, 1, 1, -1, 1, 1])


@dataclass(frozen=True, eq=False)
class SewnPatch:
    """A patch in the template's frame.

    For each vertex of `mesh`: the bone vertex that it repeats or −1, and the nearest template
    vertex. `removed_mask` marks the bone's faces that the patch replaces.
    """

    mesh: Mesh
    bone_indices: IntArray
    template_indices: IntArray
    removed_mask: BoolArray


def build_patch(fit: ScanFit, targets: FloatArray) -> SewnPatch:
    """Return the patch, bent to pass through the (n, 3) `targets`."""
    surface, bone = fit.surface, fit.bone
    retained_mask = _select_patch_faces(fit)
    if not retained_mask.any():
        no_indices = np.empty(0, int)
        empty = Mesh(np.empty((0, 3)), np.empty((0, 3), int))
        return SewnPatch(empty, no_indices, no_indices, np.zeros(len(bone.mesh.faces), bool))
    patch, source = mesh_geometry.extract_submesh(surface.mesh, retained_mask)
    normals = surface.normals[source]
    heights = _compute_bone_heights(fit)
    vertices = patch.vertices + _compute_mirrored_detail(fit, heights)[source, None] * normals
    is_cut = np.zeros(len(surface.mesh.vertices), bool)
    is_cut[surface.mesh.faces[~retained_mask]] = True
    seam_heights = np.where(is_cut, heights, np.nan)[source]
    for _ in range(_BENDING_PASSES if len(targets) else 1):
        vertices += _compute_bending(replace(patch, vertices=vertices), targets)
        offsets = seam_heights - np.vecdot(vertices - patch.vertices, normals)
        vertices += _diffuse_displacements(patch, offsets[:, None] * normals)

    bone_mask = remove_pinched_faces(bone.mesh.faces, bone.twin, ~fit.fracture_mask)
    patch_count, bone_count = len(vertices), len(bone.mesh.vertices)
    combined = Mesh(
        np.vstack([vertices, bone.mesh.vertices]),
        np.vstack([patch.faces, patch_count + bone.mesh.faces[bone_mask]]),
    )
    is_natural = fit.deformation.prior.template.surface.on_long_boundary
    seam_faces, centers = triangulate_seam(
        combined,
        np.arange(patch_count + bone_count) < patch_count,
        np.pad(is_natural[source], (0, bone_count)),
        surface.mesh.vertices[is_natural],
        _MAX_HOLE_DISTANCE if (surface.twin < 0).any() else _MAX_CLOSED_HOLE_DISTANCE,
    )
    sewn = Mesh(np.vstack([combined.vertices, centers]), np.vstack([patch.faces, seam_faces]))
    mesh, indices = mesh_geometry.extract_submesh(sewn, np.arange(len(sewn.faces)))
    on_bone = (indices >= patch_count) & (indices < patch_count + bone_count)
    nearest = np.append(
        indices[:patch_count], KDTree(vertices).query(mesh.vertices[patch_count:])[1]
    )
    return SewnPatch(
        mesh, np.where(on_bone, indices - patch_count, -1), source[nearest], ~bone_mask
    )


def _select_patch_faces(fit: ScanFit) -> BoolArray:
    """Return the faces in the gap, without ears, pinches and specks, which would fold the seam."""
    faces, twin = fit.surface.mesh.faces, fit.surface.twin
    retained_mask: BoolArray = fit.gap.inside[faces].all(axis=1)
    for _ in range(2):
        is_cut = (twin >= 0) & ~retained_mask[twin // 3]
        trimmed_mask = retained_mask & (is_cut.reshape(-1, 3).sum(axis=1) < 2)
        retained_mask = trimmed_mask if trimmed_mask.any() else retained_mask
    retained_mask = remove_pinched_faces(faces, twin, retained_mask)
    is_interior = retained_mask.repeat(3) & retained_mask[twin // 3]
    labels = mesh_geometry.label_face_components(np.where(is_interior, twin, -1))
    areas = np.bincount(labels, mesh_geometry.compute_face_areas(fit.surface.mesh))
    is_large = (np.bincount(labels) >= _MIN_PIECE_FACE_COUNT) | (areas >= _MIN_PIECE_AREA)
    return retained_mask & is_large[labels]


def _compute_bone_heights(fit: ScanFit) -> FloatArray:
    """Return the height of the bone's tangent plane over each vertex, or NaN if none is near."""
    queries = OrientedPoints.from_arrays(fit.surface.mesh.vertices, fit.surface.normals)
    graph = mesh_geometry.build_edge_graph(fit.surface.mesh)
    max_distances = 2 * graph.max(axis=1).toarray() + _BLEND_LENGTH / 2
    rows = np.flatnonzero(fit.gap.projection.distances < max_distances)
    matches = fit.points[fit.points.find_nearest(queries[rows], FINE_NORMAL_LENGTH)]
    offsets = matches.positions - queries.positions[rows]
    mean_normals = mesh_geometry.normalize_vectors(matches.normals + queries.normals[rows])
    values = np.vecdot(offsets, mean_normals)
    is_valid = np.vecdot(matches.normals, queries.normals[rows]) > 0.5
    is_valid &= (compute_lengths(offsets) < max_distances[rows]) & (
        abs(values) < _MAX_DETAIL_HEIGHT
    )
    heights = np.full(len(queries), np.nan)
    heights[rows[is_valid]] = values[is_valid]
    return heights


def _compute_mirrored_detail(fit: ScanFit, heights: FloatArray) -> FloatArray:
    """Return the heights on the other side, shrunk by their regression where both are preserved."""
    template = fit.deformation.prior.template
    if not template.is_symmetric:
        return np.zeros(len(heights))
    points = OrientedPoints.from_arrays(template.vertices, template.surface.normals)
    partners = points.find_nearest(replace(points, features=points.features * _MIRROR), 0.05)
    preserved = np.where(fit.gap.inside, np.nan, heights)
    mesh = fit.surface.mesh
    known = np.column_stack([np.nan_to_num(preserved[partners]), np.ones(len(heights))])
    sums = mesh_geometry.sum_at_vertices(mesh, known[mesh.faces].mean(axis=1))
    mirrored: FloatArray = sums[:, 0] / np.maximum(sums[:, 1], 1)
    both_mask = ~np.isnan(preserved + preserved[partners])
    both_mask &= np.abs(template.vertices[:, 0]) > _BLEND_LENGTH
    if both_mask.sum() < _MIN_SYMMETRIC_VERTEX_COUNT or not mirrored[both_mask].any():
        return np.zeros(len(heights))
    slope = mirrored[both_mask] @ preserved[both_mask] / (mirrored[both_mask] ** 2).sum()
    return float(np.clip(slope, 0, 1)) * mirrored


def _compute_bending(patch: Mesh, targets: FloatArray) -> FloatArray:
    """Return smooth, local displacements that take the closest points of `patch` to `targets`."""
    displacements = np.zeros_like(patch.vertices)
    if not len(targets):
        return displacements
    targets = targets[sample_farthest_points(targets, _MAX_TARGET_COUNT)]
    knots = find_closest_points(patch, targets).positions

    def evaluate_kernel(points: FloatArray) -> FloatArray:
        distances = cdist(points, knots) / _BLEND_LENGTH
        values: FloatArray = (1 + distances) * np.exp(-distances)
        return values

    matrix = evaluate_kernel(knots) + _BENDING_NOISE * np.eye(len(knots))
    return evaluate_kernel(patch.vertices) @ np.linalg.solve(matrix, targets - knots)


def _diffuse_displacements(patch: Mesh, fixed: FloatArray) -> FloatArray:
    """Return displacements that equal `fixed` where it is not NaN, and decay away from there."""
    free = np.flatnonzero(np.isnan(fixed[:, 0]))
    displacements = np.nan_to_num(fixed)
    if 0 < len(free) < len(fixed):
        graph = mesh_geometry.build_edge_graph(patch)
        adjacency = (graph > 0).astype(float)
        decay = (graph.power(2).sum(axis=1)) / (2 * _BLEND_LENGTH) ** 2
        system = (sparse.diags_array(adjacency.sum(axis=1) + decay + 1e-9) - adjacency).tocsr()
        displacements[free] = splu(system[free][:, free].tocsc()).solve(
            -(system[free] @ displacements)
        )
    return displacements
