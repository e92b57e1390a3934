"""A provisional patch over what a scan lacks, taken from the reference that it fits best."""

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from morpho_core.model.arrays import FloatArray
from morpho_core.model.mesh import Mesh
from morpho_core.registration.pairwise.partial import POINT_COUNT, PartialFit
from morpho_core.registration.pairwise.poses import is_reflection
from morpho_core.registration.pairwise.sampled_surface import SampledSurface, sample_clean_mesh
from morpho_core.surfaces.geometry import mesh_geometry
from morpho_core.surfaces.geometry.closest_point import interpolate_vertex_values

# Lengths are relative to the reference's length scale.
_WARP_LENGTH_SCALE = 0.1
_WARP_NOISE = 0.01
# A gap must reach this far beyond the scan's edge; a narrower one is the variation of the cervix.
_MIN_GAP_DEPTH = 0.03
_GAP_RADIUS = 0.045


def invert_fit(fit: PartialFit, points: FloatArray) -> FloatArray:
    """Map normalised `points` of the reference to the fragment, by Gaussian-process regression."""
    residuals, reference = fit.measure_residuals(POINT_COUNT), fit.reference
    normals = reference.samples.normals[residuals.match_indices]
    anchors = residuals.images - (residuals.heights * reference.length_scale)[:, None] * normals

    def evaluate_kernel(queries: FloatArray) -> FloatArray:
        distances = cdist(queries, anchors).astype(np.float32)
        distances /= _WARP_LENGTH_SCALE * reference.length_scale
        values: FloatArray = (1 + distances) * np.exp(-distances)
        return values

    center, linear = anchors.mean(axis=0), fit.rotation.T / fit.scale
    offsets = fit.fragment.samples.points[:POINT_COUNT] - (anchors - center) @ linear
    mean_offset = offsets.mean(axis=0)
    noise = _WARP_NOISE * (1 + (residuals.distances / np.median(residuals.distances)) ** 2)
    weights = np.linalg.solve(evaluate_kernel(anchors) + np.diag(noise), offsets - mean_offset)
    images: FloatArray = (
        (points - center) @ linear + mean_offset + evaluate_kernel(points) @ weights
    )
    return images


def build_patch(fit: PartialFit, removed_points: FloatArray) -> Mesh:
    """Return the part of the reference that the fragment lacks, in the scan's coordinates.

    Beside `removed_points`, where foreign surface was, a gap of any width counts.
    """
    shape, donor = fit.fragment.shape, fit.reference.shape.unit_mesh
    faces = donor.faces[:, ::-1] if is_reflection(fit.rotation) else donor.faces
    warped = Mesh(invert_fit(fit, donor.vertices), faces)
    centers = mesh_geometry.compute_face_centers(warped)
    locator = shape.build_locator()
    closest, mesh = locator(centers), locator.mesh
    boundary_weights = interpolate_vertex_values(
        mesh, mesh_geometry.find_boundary_mask(mesh) * 1.0, closest.faces, closest.barycentric
    )
    normals = mesh_geometry.compute_face_normals(mesh)[closest.faces]
    is_at_boundary = boundary_weights > 1 - 1e-6
    # Across a thin cusp, the closest point is on the opposite wall.
    is_opposed = np.vecdot(normals, mesh_geometry.compute_area_vectors(warped)) < 0
    length_scale = fit.reference.length_scale / fit.scale
    is_deep = closest.distances > _MIN_GAP_DEPTH * length_scale
    removed_tree = cKDTree(shape.normalize_points(removed_points))
    is_removed = removed_tree.query(closest.positions)[0] < _MIN_GAP_DEPTH * length_scale
    depths = cKDTree(centers[is_at_boundary & (is_deep | is_removed)]).query(centers)[0]
    is_absent = (is_at_boundary | (is_opposed & is_deep)) & (depths < _GAP_RADIUS * length_scale)
    patch = mesh_geometry.extract_submesh(warped, is_absent)[0]
    return replace(patch, vertices=shape.denormalize_points(patch.vertices))


def attach_patch(shape: SampledSurface, patch: Mesh) -> SampledSurface:
    """Return `shape` sampled anew together with `patch`, which is marked as estimated."""
    mesh = shape.mesh
    joined = replace(
        mesh,
        vertices=np.vstack([mesh.vertices, patch.vertices]),
        faces=np.vstack([mesh.faces, patch.faces + len(mesh.vertices)]),
        colors=None,
    )
    estimated_face_mask = np.arange(len(joined.faces)) >= len(mesh.faces)
    return sample_clean_mesh(joined, shape.topology, shape.repairs, estimated_face_mask)
