"""The continuous Procrustes distance, by conformal flattening and Möbius search.

After Boyer et al. (2011) and Al-Aifari et al. (2013). A source feature, a target feature and an
angle fix a Möbius map between the flattened surfaces. A thin plate spline then aligns the other
features. As in the authors' program, nothing makes the map preserve area exactly.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree

from morpho_core.landmarks.procrustes import count_spanned_dimensions
from morpho_core.landmarks.spline import ThinPlateSpline
from morpho_core.model.arrays import FloatArray, IntArray, hash_array
from morpho_core.model.mesh import Mesh
from morpho_core.surfaces.geometry import mesh_geometry
from morpho_core.surfaces.geometry.closest_point import SurfaceLocator, interpolate_vertex_values
from morpho_core.surfaces.geometry.flattening import (
    ComplexArray,
    apply_mobius_transform,
    flatten_disc,
)
from morpho_core.surfaces.processing.smoothing import build_averaging_matrix

from .elastic import compute_procrustes_residual
from .sampled_surface import SampledSurface, SurfaceSamples

ANGLE_COUNT = 64
CANDIDATE_COUNT = 12
_RASTER_SIZE = 192
_SEARCH_SAMPLE_COUNT = 40
_SCREENING_SAMPLE_COUNT = 256
_MIN_MATCH_COUNT = 4
_MAX_FEATURE_COUNT = 12
_SMOOTHING_STEPS = 3
_CENTERING_ITERATIONS = 20
# At unit area. A feature is the maximum within this geodesic radius.
_FEATURE_RADIUS = 0.08
_MIN_BOUNDARY_DISTANCE = 0.1
_MAX_DISC_RADIUS = 0.999
_PHASES = np.exp(2j * np.pi * np.arange(ANGLE_COUNT) / ANGLE_COUNT)


@dataclass(frozen=True)
class FlattenedSurface:
    """A surface on the unit disc.

    `positions` are those of its `samples`, and `features` those of the conformal factor's maxima.
    `raster` is the inverse map, and `cell_areas` holds the weights of the first n samples, by n.
    """

    samples: SurfaceSamples
    positions: ComplexArray
    features: ComplexArray
    raster: FloatArray
    cell_areas: dict[int, FloatArray]

    @property
    def digest(self) -> str:
        return self.samples.digest + hash_array(np.abs(self.features))

    def lift_positions(self, positions: ComplexArray) -> FloatArray:
        """Return the (n, 3) points on the surface that have these `positions` in the disc."""
        from .conformal_kernels import interpolate_raster

        points = np.empty((len(positions), 3))
        interpolate_raster(self.raster, positions, points)
        return points


@dataclass(frozen=True)
class ConformalFit:
    """The cP `distance`, and the (samples, 3) corresponding `points` on the two surfaces."""

    distance: float
    points: tuple[FloatArray, FloatArray]


def flatten_surface(shape: SampledSurface) -> FlattenedSurface:
    """Flatten a surface of disc topology, and find its features."""
    mesh = shape.unit_mesh
    positions, areas = flatten_disc(mesh), mesh_geometry.compute_vertex_areas(mesh)
    # The centroid of area goes to 0: with a tall cusp there, the rest would crowd at the boundary.
    for _ in range(_CENTERING_ITERATIONS):
        positions = apply_mobius_transform(positions, areas @ positions)
    # The first sample fixes the disc's rotation, which then does not depend on the vertex order.
    positions *= np.exp(-1j * np.angle(_interpolate_positions(shape, positions)[0]))
    planar = Mesh(np.column_stack([positions.real, positions.imag, 0 * positions.real]), mesh.faces)
    ticks = np.linspace(-1, 1, _RASTER_SIZE)
    grid = (ticks[:, None] + 1j * ticks).ravel()
    is_near_disc = np.abs(grid) < 1 + 4 / _RASTER_SIZE
    queries = np.column_stack([grid.real, grid.imag, 0 * grid.real])[is_near_disc]
    closest = SurfaceLocator(planar)(queries)
    raster = np.zeros((len(grid), 3), np.float32)
    raster[is_near_disc] = interpolate_vertex_values(
        mesh, mesh.vertices, closest.faces, closest.barycentric
    )
    return FlattenedSurface(
        shape.samples,
        _clip_to_disc(_interpolate_positions(shape, positions)),
        _clip_to_disc(positions[_find_feature_vertices(mesh, planar, shape.samples)]),
        raster.reshape(_RASTER_SIZE, _RASTER_SIZE, 3),
        {
            count: shape.samples.compute_cell_areas(count)
            for count in (_SEARCH_SAMPLE_COUNT, _SCREENING_SAMPLE_COUNT)
        },
    )


def _find_feature_vertices(mesh: Mesh, planar: Mesh, samples: SurfaceSamples) -> IntArray:
    """Return the conformal factor's interior maxima where curvature is high, highest first."""
    planar_areas = np.maximum(mesh_geometry.compute_vertex_areas(planar), 1e-30)
    log_factors = np.log(mesh_geometry.compute_vertex_areas(mesh) / planar_areas)
    averaging = build_averaging_matrix(mesh)
    for _ in range(_SMOOTHING_STEPS):
        log_factors = averaging @ log_factors
    boundary = mesh.vertices[mesh_geometry.find_boundary_mask(mesh)]
    is_candidate = cKDTree(boundary).query(mesh.vertices)[0] > _MIN_BOUNDARY_DISTANCE
    first, second = mesh_geometry.find_edges(mesh).T
    is_candidate[np.where(log_factors[first] < log_factors[second], first, second)] = False
    energies = (samples.curvatures**2).sum(axis=1)
    is_candidate &= energies[cKDTree(samples.points).query(mesh.vertices)[1]] > np.median(energies)
    candidates, graph = np.flatnonzero(is_candidate), mesh_geometry.build_edge_graph(mesh)
    selected = []
    for vertex in candidates[np.argsort(-log_factors[candidates])].tolist():
        is_near = np.isfinite(dijkstra(graph, indices=vertex, limit=_FEATURE_RADIUS))
        if log_factors[vertex] == log_factors[is_near].max():
            selected.append(vertex)
    # A surface without a maximum is searched by rotations about the disc's centre.
    center_vertex = mesh_geometry.compute_lengths(planar.vertices).argmin()
    return np.array(selected[:_MAX_FEATURE_COUNT] or [center_vertex])


def _interpolate_positions(shape: SampledSurface, positions: ComplexArray) -> ComplexArray:
    real, imaginary = map(shape.interpolate_at_samples, (positions.real, positions.imag))
    return real + 1j * imaginary


def _clip_to_disc(positions: ComplexArray) -> ComplexArray:
    clipped: ComplexArray = positions / np.maximum(np.abs(positions) / _MAX_DISC_RADIUS, 1)
    return clipped


def fit_conformal_pair(
    first: FlattenedSurface, second: FlattenedSurface, allow_reflection: bool
) -> ConformalFit:
    """Search in both directions, and return the map with the smaller distance."""
    forward = _fit_direction(first, second, allow_reflection)
    backward = _fit_direction(second, first, allow_reflection)
    if forward.distance <= backward.distance:
        return forward
    return ConformalFit(backward.distance, backward.points[::-1])


def _fit_direction(
    source: FlattenedSurface, target: FlattenedSurface, allow_reflection: bool
) -> ConformalFit:
    candidates = _search_mobius_maps(source, target, allow_reflection)
    splines = [_fit_feature_spline(features, target.features) for _, features in candidates]
    # A candidate without a spline is rejected, unless none has one.
    indices = [index for index, spline in enumerate(splines) if spline] or range(len(splines))

    def measure_candidate(index: int, areas: FloatArray) -> ConformalFit:
        points, positions = source.samples.points[: len(areas)], candidates[index][0][: len(areas)]
        if spline := splines[index]:
            positions = _shrink_to_disc(spline(_stretch_to_plane(positions)))
        images = target.lift_positions(positions)
        residual = compute_procrustes_residual(points, images, areas)
        return ConformalFit(float(np.sqrt(residual)), (points, images))

    screening_areas = source.cell_areas[_SCREENING_SAMPLE_COUNT]
    best = min(indices, key=lambda index: measure_candidate(index, screening_areas).distance)
    return measure_candidate(best, source.samples.areas)


def _search_mobius_maps(
    source: FlattenedSurface, target: FlattenedSurface, allow_reflection: bool
) -> list[tuple[ComplexArray, ComplexArray]]:
    """Return the images of the source's samples and features under the best Möbius maps."""
    from .conformal_kernels import score_mobius_maps

    sample_count = len(source.positions)
    positions = np.concatenate([source.positions, source.features])
    centered = apply_mobius_transform(positions, source.features[:, None])
    if allow_reflection:
        centered = np.vstack([centered, centered.conj()])
    areas = source.cell_areas[_SEARCH_SAMPLE_COUNT]
    points = source.samples.points[:_SEARCH_SAMPLE_COUNT]
    residuals = score_mobius_maps(
        np.ascontiguousarray(centered[:, :_SEARCH_SAMPLE_COUNT]),
        target.features,
        _PHASES,
        points - areas @ points,
        areas,
        target.raster,
    )
    candidates = []
    for index in np.argsort(residuals.min(axis=2), axis=None)[:CANDIDATE_COUNT].tolist():
        row, column = divmod(index, len(target.features))
        rotated = _PHASES[residuals[row, column].argmin()] * centered[row]
        images = apply_mobius_transform(rotated, -target.features[column])
        candidates.append((images[:sample_count], images[sample_count:]))
    return candidates


def _fit_feature_spline(
    features: ComplexArray, target_features: ComplexArray
) -> ThinPlateSpline | None:
    """Return the spline through the mutually nearest features, or None if too few are."""
    # This increases with the hyperbolic distance.
    distances = np.abs(apply_mobius_transform(features[:, None], target_features))
    nearest = distances.argmin(axis=1)
    is_mutual = distances.argmin(axis=0)[nearest] == np.arange(len(features))
    knots = _stretch_to_plane(features[is_mutual])
    if len(knots) < _MIN_MATCH_COUNT or count_spanned_dimensions(knots) < 2:
        return None
    return ThinPlateSpline(knots, _stretch_to_plane(target_features[nearest[is_mutual]]))


def _shrink_to_disc(points: FloatArray) -> ComplexArray:
    """Invert `_stretch_to_plane`."""
    radii = np.maximum(mesh_geometry.compute_lengths(points), 1e-12)
    positions: ComplexArray = points @ (1, 1j) * np.tanh(radii) / radii
    return positions


def _stretch_to_plane(positions: ComplexArray) -> FloatArray:
    """Map the disc onto the plane, radius r to artanh r, and return (n, 2) coordinates."""
    radii = np.maximum(np.abs(positions), 1e-12)
    stretched = positions * np.arctanh(np.minimum(radii, _MAX_DISC_RADIUS)) / radii
    return np.column_stack([stretched.real, stretched.imag])
