"""A scan prepared for comparison: cleaned, centered, scaled to unit area and evenly sampled."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np
from scipy.spatial import cKDTree

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray, hash_array
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.stored import Stored
from morpho_core.model.versioning import stored_as
from morpho_core.numerics.farthest_points import order_farthest_points
from morpho_core.surfaces.geometry.closest_point import (
    SurfaceLocator,
    interpolate_vertex_values,
)
from morpho_core.surfaces.geometry.mesh_geometry import (
    compute_face_areas,
    compute_face_normals,
    compute_lengths,
    compute_vertex_normals,
    extract_submesh,
    get_face_corners,
    normalize_vectors,
    scale_to_unit_area,
)
from morpho_core.surfaces.processing.cleaning import Topology, clean_mesh
from morpho_core.surfaces.processing.decimation import decimate_clean_mesh

SAMPLE_COUNT = 1024
MAX_SAMPLED_VERTICES = 12_000
_DECIMATED_VERTICES = 10_000
_MAX_EDGE_DISTANCE = 0.05
_CLOUD_POINTS_PER_AREA = 8000
# Smoothing over lengths, not rings of vertices, makes the features independent of resolution.
_NORMAL_WIDTH = 0.014
_CURVATURE_WIDTH = 0.025
# Points whose normals have a smaller cosine lie on opposite sides of a thin crest.
_MIN_NORMAL_COSINE = -0.3
# Multiples of this pair, modulo 1, are the R2 low-discrepancy sequence in the unit square.
_LOW_DISCREPANCY_STEPS = (0.7548776662, 0.5698402910)


@dataclass(frozen=True, eq=False)
class SurfaceSamples(Stored):
    """Farthest-point samples of a unit-area surface. Every prefix is also evenly distributed.

    `areas` are the areas of their Voronoi cells, and `curvatures` the minimum and maximum principal
    curvatures, positive where the surface is convex. `estimated_mask` marks the samples on the
    patch of a damaged surface, and is None for an intact one.
    """

    points: Annotated[FloatArray, stored_as("points")]
    normals: Annotated[FloatArray, stored_as("normals")]
    curvatures: Annotated[FloatArray, stored_as("curvatures")]
    areas: Annotated[FloatArray, stored_as("areas")]
    estimated_mask: Annotated[BoolArray | None, stored_as("estimated")] = None

    @property
    def preserved_mask(self) -> BoolArray:
        if self.estimated_mask is None:
            return np.ones(len(self.points), bool)
        return ~self.estimated_mask

    def assign_cells(self, count: int) -> IntArray:
        """Return, for each sample, the index of the nearest of the first `count` samples."""
        nearest: IntArray = cKDTree(self.points[:count]).query(self.points)[1]
        return nearest

    def compute_cell_areas(self, count: int) -> FloatArray:
        """Return the areas of the Voronoi cells of the first `count` samples."""
        return np.bincount(self.assign_cells(count), self.areas, count).astype(np.float64)

    @cached_property
    def moments(self) -> tuple[FloatArray, FloatArray]:
        """The principal variances in ascending order, and the principal axes as columns."""
        variances, axes = np.linalg.eigh(self.points.T * self.areas @ self.points)
        return variances, axes * np.where(self.areas @ (self.points @ axes) ** 3 < 0, -1, 1)

    @cached_property
    def digest(self) -> str:
        signed_areas = np.where(self.preserved_mask, self.areas, -self.areas)
        return hash_array(np.column_stack([self.points, self.normals, signed_areas]))


@dataclass(frozen=True, eq=False)
class SampledSurface(Stored):
    """A cleaned scan with its samples. `mesh` is in the scan's coordinates, decimated if large.

    `samples` are normalized: scan coordinates = normalized · `size` + `center`. They lie on
    `sample_faces`, at `sample_barycentric`.

    On a damaged scan, the faces of `estimated_face_mask` are an unstitched patch. It gives the
    surface the size and centre of the whole and guides its maps, but is never measured.
    """

    mesh: Annotated[Mesh, stored_as("mesh")]
    topology: Annotated[Topology, stored_as("topology")]
    repairs: Annotated[tuple[str, ...], stored_as("repairs")]
    center: Annotated[FloatArray, stored_as("centre")]
    size: Annotated[float, stored_as("size")]
    samples: Annotated[SurfaceSamples, stored_as("samples")]
    sample_faces: Annotated[IntArray, stored_as("sample_faces")]
    sample_barycentric: Annotated[FloatArray, stored_as("sample_barycentric")]
    estimated_face_mask: Annotated[BoolArray | None, stored_as("estimated_faces")] = None

    @property
    def is_damaged(self) -> bool:
        return self.estimated_face_mask is not None

    @property
    def preserved_face_mask(self) -> BoolArray:
        if self.estimated_face_mask is None:
            return np.ones(len(self.mesh.faces), bool)
        return ~self.estimated_face_mask

    @property
    def preserved_mesh(self) -> Mesh:
        """`mesh` without the patch."""
        if not self.is_damaged:
            return self.mesh
        return extract_submesh(self.mesh, self.preserved_face_mask)[0]

    @cached_property
    def preserved_fraction(self) -> float:
        """The preserved area, as a fraction of the estimated whole."""
        if not self.is_damaged:
            return 1.0
        return float(np.average(self.preserved_face_mask, weights=compute_face_areas(self.mesh)))

    def normalize_points(self, points: FloatArray) -> FloatArray:
        return (points - self.center) / self.size

    def denormalize_points(self, points: FloatArray) -> FloatArray:
        return points * self.size + self.center

    def to_scan_points(self, points: FloatArray) -> FloatArray:
        """Return (n, 3) points of `unit_mesh` in the scan's coordinates, on its preserved surface.

        A point on the patch moves to the scan's edge if that is within the error of a map, and is
        otherwise NaN.
        """
        positions = self.denormalize_points(points)
        if not self.is_damaged:
            return positions
        closest = SurfaceLocator(self.preserved_mesh)(positions)
        is_close = closest.distances[:, None] < _MAX_EDGE_DISTANCE * self.size
        return np.where(is_close, closest.positions, np.nan)

    @property
    def unit_mesh(self) -> Mesh:
        return replace(self.mesh, vertices=self.normalize_points(self.mesh.vertices), unit="")

    def build_locator(self) -> SurfaceLocator:
        """Build a locator of `unit_mesh`. It takes milliseconds and 1 MB, so callers cache it."""
        return SurfaceLocator(self.unit_mesh)

    def interpolate_at_samples(self, vertex_values: FloatArray) -> FloatArray:
        return interpolate_vertex_values(
            self.mesh, vertex_values, self.sample_faces, self.sample_barycentric
        )


def sample_surface(scan: Mesh, progress: Progress = SILENT) -> SampledSurface:
    """Clean, normalize and sample `scan`. Raises `MorphoError` if it cannot be repaired."""
    cleaned = clean_mesh(scan, progress=progress)
    mesh, topology = cleaned.mesh, cleaned.topology
    if len(mesh.vertices) > MAX_SAMPLED_VERTICES:
        mesh = decimate_clean_mesh(mesh, _DECIMATED_VERTICES, progress)
    return sample_clean_mesh(mesh, topology, cleaned.repairs)


def sample_clean_mesh(
    mesh: Mesh,
    topology: Topology,
    repairs: tuple[str, ...],
    estimated_face_mask: BoolArray | None = None,
) -> SampledSurface:
    """Normalize and sample a `mesh` with outward normals. It need not be connected."""
    unit_mesh, center, size = scale_to_unit_area(mesh)
    faces, barycentric, areas = _sample_dense_cloud(unit_mesh)
    cloud = interpolate_vertex_values(unit_mesh, unit_mesh.vertices, faces, barycentric)
    first_index = int(compute_lengths(cloud).argmax())
    sample_indices = order_farthest_points(cloud, SAMPLE_COUNT, first_index, length_scale=1.0)
    sample_faces, sample_barycentric = faces[sample_indices], barycentric[sample_indices]

    points, cloud_normals = cloud[sample_indices], compute_face_normals(unit_mesh)[faces]
    initial_normals = interpolate_vertex_values(
        unit_mesh, compute_vertex_normals(unit_mesh), sample_faces, sample_barycentric
    )
    neighbor_weights = _compute_neighbor_weights(
        points, normalize_vectors(initial_normals), cloud, cloud_normals, _NORMAL_WIDTH
    )
    normals = normalize_vectors(
        neighbor_weights @ (areas[:, None] * cloud_normals) + 1e-9 * cloud_normals[sample_indices]
    )
    cell_areas = np.bincount(cKDTree(points).query(cloud)[1], areas, SAMPLE_COUNT).astype(
        np.float64
    )
    curvatures = _estimate_principal_curvatures(points, normals, cell_areas)
    estimated_mask = None if estimated_face_mask is None else estimated_face_mask[sample_faces]
    samples = SurfaceSamples(points, normals, curvatures, cell_areas, estimated_mask)
    return SampledSurface(
        mesh,
        topology,
        repairs,
        center,
        size,
        samples,
        sample_faces,
        sample_barycentric,
        estimated_face_mask,
    )


def _sample_dense_cloud(mesh: Mesh) -> tuple[IntArray, FloatArray, FloatArray]:
    """Return dense surface points as face indices and barycentric weights, with their areas."""
    areas = compute_face_areas(mesh)
    counts = np.ceil(areas * _CLOUD_POINTS_PER_AREA).astype(int)
    faces = np.repeat(np.arange(len(areas)), counts)
    rank = np.arange(len(faces)) - (np.cumsum(counts) - counts)[faces]
    square_points = (rank[:, None] * np.array(_LOW_DISCREPANCY_STEPS) + 1 / 3) % 1
    triangle_points = np.where(
        square_points.sum(axis=1, keepdims=True) > 1, 1 - square_points, square_points
    )
    weights = np.column_stack([triangle_points, 1 - triangle_points.sum(axis=1)])
    # Corners are ordered by opposite side length, so a mirrored copy gets the same points.
    corners = get_face_corners(mesh)
    sides = compute_lengths(corners[[1, 2, 0]] - corners[[2, 0, 1]]).T
    ranks = sides.argsort(axis=1).argsort(axis=1)[faces]
    return faces, np.take_along_axis(weights, ranks, axis=1), areas[faces] / counts[faces]


def _compute_neighbor_weights(
    points: FloatArray,
    normals: FloatArray,
    cloud: FloatArray,
    cloud_normals: FloatArray,
    width: float,
) -> FloatArray:
    """Return sparse Gaussian weights from `points` to the `cloud` points on the same side."""
    neighbor_weights = cKDTree(points).sparse_distance_matrix(
        cKDTree(cloud, balanced_tree=False), 3 * width, output_type="coo_matrix"
    )
    cosines = np.einsum(
        "nd,nd->n",
        normals.take(neighbor_weights.row, 0),
        cloud_normals.take(neighbor_weights.col, 0),
    )
    neighbor_weights.data = np.exp(-0.5 * (neighbor_weights.data / width) ** 2) * (
        cosines > _MIN_NORMAL_COSINE
    )
    weights: FloatArray = neighbor_weights
    return weights


def compute_tangent_frames(normals: FloatArray) -> FloatArray:
    """Return (n, 2, 3) pairs of unit tangents whose cross products are `normals`."""
    first = normalize_vectors(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)]))
    return np.stack([first, np.cross(normals, first)], axis=1)


def _estimate_principal_curvatures(
    points: FloatArray, normals: FloatArray, areas: FloatArray
) -> FloatArray:
    """Estimate the shape operator's eigenvalues by local regression of normal on position."""
    neighbor_weights = _compute_neighbor_weights(points, normals, points, normals, _CURVATURE_WIDTH)
    total_weights = (neighbor_weights @ areas)[:, None]
    frames = compute_tangent_frames(normals)

    def compute_local_mean(values: FloatArray) -> FloatArray:
        means = (
            neighbor_weights @ (areas[:, None] * values.reshape(len(points), -1)) / total_weights
        )
        return means.reshape(values.shape)

    def compute_tangential_covariance(values: FloatArray) -> FloatArray:
        products = compute_local_mean(points[:, :, None] * values[:, None])
        spatial = (
            products - compute_local_mean(points)[:, :, None] * compute_local_mean(values)[:, None]
        )
        tangential: FloatArray = frames @ spatial @ frames.mT
        return tangential

    shape_operators = np.linalg.solve(
        compute_tangential_covariance(points) + 1e-6 * np.eye(2),
        compute_tangential_covariance(normals),
    )
    return np.linalg.eigvalsh((shape_operators + shape_operators.mT) / 2)
