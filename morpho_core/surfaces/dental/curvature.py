"""Curvature measures: DNE (Bunn et al. 2011) and ariaDNE (Shan et al. 2019)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from morpho_core.execution.parallel import limit_blas_threads
from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.numerics.gauss_transform import compute_local_moments
from morpho_core.surfaces.geometry.closest_point import SurfaceLocator, interpolate_vertex_values
from morpho_core.surfaces.geometry.mesh_geometry import (
    build_edge_graph,
    compute_area_vectors,
    compute_face_areas,
    compute_vertex_areas,
    compute_vertex_normals,
    find_twins,
    scale_to_unit_area,
)
from morpho_core.surfaces.processing.cleaning import clean_mesh
from morpho_core.surfaces.processing.mesh_like import MeshLike

DistanceMetric = Literal["euclidean", "surface"]
OutlierCriterion = Literal["density", "energy", "none"]

MAX_GEODESIC_VERTICES = 25_000
# In bandwidths. Beyond it, weights are below 2e-9.
_PATH_CUTOFF = 4.5
_PATH_BATCH_SIZE = 500_000
_QUERY_BATCH_SIZE = 20_000
_MAX_CONDITION_NUMBER = 1e5
_OUTLIER_PERCENTILE = 99.9


@dataclass(frozen=True)
class AriaDNE:
    """The result of `ariadne`.

    Attributes
    ----------
    mesh : Mesh
        The cleaned scan.
    curvature : ndarray, shape (vertices,)
        The curvature at each vertex of `mesh`, negative where the surface is concave.
    positive, negative, total : float
        The convex part, the concave part and their sum. All are non-negative.
    """

    mesh: Mesh
    curvature: FloatArray
    positive: float
    negative: float

    @property
    def total(self) -> float:
        return self.positive + self.negative


@dataclass(frozen=True)
class DNE:
    """The result of `dne`.

    Attributes
    ----------
    mesh : Mesh
        The cleaned scan.
    density : ndarray, shape (faces,)
        The energy density on each face of `mesh` at unit area; 0 on excluded faces.
    total : float
        The Dirichlet normal energy.
    """

    mesh: Mesh
    density: FloatArray
    total: float


@limit_blas_threads()
def ariadne(
    mesh: MeshLike,
    bandwidth: float = 0.08,
    distance: DistanceMetric = "euclidean",
    progress: Progress = SILENT,
) -> AriaDNE:
    """Measure curvature by a weighted PCA around each vertex, integrated at unit area.

    Parameters
    ----------
    mesh : Mesh or (vertices, faces)
        The scan, in any pose and unit. The function cleans its own copy.
    bandwidth : float, default 0.08
        The width of the Gaussian weights, on the surface scaled to unit area.
    distance : {"euclidean", "surface"}, default "euclidean"
        Weight neighbors by straight-line distance, as signDNE does, or by the shortest path
        along edges, as the MATLAB program does (at most 25,000 vertices).
    progress : Progress, optional
        Reports progress and signals cancellation. By default it does neither.

    Returns
    -------
    AriaDNE
        The `total`, its `positive` and `negative` parts, and the per-vertex `curvature`.

    References
    ----------
    Shan S, Kovalsky S, Winchester J, Boyer D, Daubechies I (2019). ariaDNE: a robustly
    implemented algorithm for Dirichlet energy of the normal. Methods in Ecology and Evolution
    10:541–552.
    """
    if distance not in ("euclidean", "surface"):
        raise MorphoError(f"distance must be “euclidean” or “surface”; got “{distance}”.")
    if not 0 < bandwidth < np.inf:
        raise MorphoError(f"bandwidth must be a positive number, such as 0.08; got {bandwidth}.")
    mesh = clean_mesh(mesh, progress=progress).mesh
    unit_mesh = scale_to_unit_area(mesh)[0]
    moment_progress = progress.create_subrange(0, 0.7)
    if distance == "euclidean":
        mean_offsets, second_moments = compute_local_moments(
            unit_mesh.vertices, bandwidth, moment_progress
        )
    else:
        mean_offsets, second_moments = _compute_geodesic_moments(
            unit_mesh, bandwidth, moment_progress
        )
    if np.median(np.einsum("nii->n", second_moments)) < 0.1 * bandwidth**2:
        raise MorphoError(
            f"{mesh.name or 'The mesh'} has too few vertices for a bandwidth of {bandwidth:g}. "
            "Choose a wider one, or use a finer scan."
        )
    progress.check_cancelled()
    eigenvalues, eigenvectors = np.linalg.eigh(second_moments)
    eigenvalues = np.maximum(eigenvalues, np.finfo(float).tiny)
    normals = compute_vertex_normals(unit_mesh, by_area=False)
    normal_indices = np.abs(np.einsum("nd,ndk->nk", normals, eigenvectors)).argmax(axis=1)
    curvature = eigenvalues[np.arange(len(eigenvalues)), normal_indices] / eigenvalues.sum(axis=1)
    progress.check_cancelled()
    convex_mask = _is_below_surface(
        unit_mesh, unit_mesh.vertices + mean_offsets, progress.create_subrange(0.7, 1)
    )
    energy = curvature * compute_vertex_areas(unit_mesh)
    signed = np.where(convex_mask, curvature, -curvature)
    return AriaDNE(
        mesh, signed, float(energy[convex_mask].sum()), float(energy[~convex_mask].sum())
    )


def _compute_geodesic_moments(
    mesh: Mesh, bandwidth: float, progress: Progress
) -> tuple[FloatArray, FloatArray]:
    """Return the moments of `compute_local_moments`, weighted by shortest edge paths."""
    from scipy.sparse.csgraph import dijkstra

    points, vertex_count = mesh.vertices, len(mesh.vertices)
    if vertex_count > MAX_GEODESIC_VERTICES:
        raise MorphoError(
            f"{mesh.name or 'The mesh'} has {vertex_count:,} vertices, and distances along the "
            f"surface allow {MAX_GEODESIC_VERTICES:,}. Decimate it, or use straight-line distances."
        )
    graph = build_edge_graph(mesh)
    products = (points[:, :, None] * points[:, None, :]).reshape(-1, 9)
    terms, means = np.hstack([points, products]), np.empty((vertex_count, 12))
    batches = np.array_split(np.arange(vertex_count), 1 + vertex_count**2 // _PATH_BATCH_SIZE)
    for rows in progress.track_items(batches):
        distances = dijkstra(graph, indices=rows, limit=_PATH_CUTOFF * bandwidth)
        weights = np.exp(
            -((distances / bandwidth) ** 2), out=np.zeros_like(distances), where=distances < 1e9
        )
        means[rows] = weights @ terms / weights.sum(axis=1, keepdims=True)
    centroids, mean_offsets = means[:, :3], means[:, :3] - points
    covariances = means[:, 3:].reshape(-1, 3, 3) - centroids[:, :, None] * centroids[:, None, :]
    return mean_offsets, covariances + mean_offsets[:, :, None] * mean_offsets[:, None, :]


def _is_below_surface(mesh: Mesh, points: FloatArray, progress: Progress) -> BoolArray:
    """Return whether each of `points` is on the inner side of its closest point on `mesh`."""
    locator = SurfaceLocator(mesh)
    batch_masks = []
    vertex_normals, face_normals = (compute_vertex_normals(mesh), compute_area_vectors(mesh))
    for batch in progress.track_items(np.array_split(points, 1 + len(points) // _QUERY_BATCH_SIZE)):
        nearest = locator(batch)
        normals = interpolate_vertex_values(
            mesh, vertex_normals, nearest.faces, nearest.barycentric
        )
        is_interior = nearest.barycentric.min(axis=1) > 1e-9
        normals[is_interior] = face_normals[nearest.faces[is_interior]]
        batch_masks.append(np.einsum("nd,nd->n", nearest.positions - batch, normals) >= 0)
    return np.concatenate(batch_masks)


def dne(mesh: MeshLike, outliers: OutlierCriterion = "density") -> DNE:
    """Measure the Dirichlet normal energy as MorphoTester does, at the mesh's own resolution.

    Boundary faces and faces with a condition number above 1e5 are excluded.

    Parameters
    ----------
    mesh : Mesh or (vertices, faces)
        The scan, in any pose and unit. The function cleans its own copy.
    outliers : {"density", "energy", "none"}, default "density"
        Also exclude the top 0.1% of faces by energy density, by density times area, or none.

    Returns
    -------
    DNE
        The `total`, and the per-face `density`.

    References
    ----------
    Bunn J, Boyer D, Lipman Y, St. Clair E, Jernvall J, Daubechies I (2011). American Journal of
    Physical Anthropology 145:247–261.

    Winchester J (2016). MorphoTester: an open source application for morphological topographic
    analysis. PLoS One 11:e0147649.
    """
    if outliers not in ("density", "energy", "none"):
        raise MorphoError(f"outliers must be “density”, “energy” or “none”; got “{outliers}”.")
    # The published method excludes the faces around a hole, and does not fill it.
    mesh = clean_mesh(mesh, fill_holes=False).mesh
    unit_mesh = scale_to_unit_area(mesh)[0]
    normals = compute_vertex_normals(unit_mesh, by_area=False)
    (uu, uv, vv), (mm, mn, nn) = (
        _compute_metric_tensor(unit_mesh, values) for values in (unit_mesh.vertices, normals)
    )
    determinant = uu * vv - uv**2
    larger_eigenvalue = (uu + vv) / 2 + np.hypot((uu - vv) / 2, uv)
    included_mask = larger_eigenvalue**2 < _MAX_CONDITION_NUMBER * determinant
    included_mask &= (find_twins(unit_mesh).reshape(-1, 3) >= 0).all(axis=1)
    density = np.zeros(len(included_mask))
    np.divide(vv * mm - 2 * uv * mn + uu * nn, determinant, out=density, where=included_mask)
    areas = compute_face_areas(unit_mesh)
    if outliers != "none":
        score = density if outliers == "density" else density * areas
        density[score > np.percentile(score, _OUTLIER_PERCENTILE)] = 0
    return DNE(mesh, density, float(density @ areas))


def _compute_metric_tensor(mesh: Mesh, values: FloatArray) -> list[FloatArray]:
    """Return u·u, u·v and v·v for the differences u, v of `values` along two sides of each face."""
    a, b, c = values.take(mesh.faces.T, axis=0)
    u, v = b - a, c - a
    return [np.einsum("fd,fd->f", *pair) for pair in ((u, u), (u, v), (v, v))]
