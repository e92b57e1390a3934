"""Mapping one mesh's vertices onto every specimen, so that all maps agree.

Positions are (specimens, vertices, 3), on the normalised surfaces in their own poses.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csgraph
from scipy.spatial import cKDTree

from morpho_core.execution.parallel import map_in_parallel
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.progress import Progress
from morpho_core.numerics import graphs
from morpho_core.registration.pairwise.elastic import ElasticWarp, compute_warp_kernels
from morpho_core.surfaces.geometry import mesh_geometry

from .fibre_bundle import find_nearest_links
from .maps import SurfaceMaps

REFINEMENT_NEIGHBOUR_COUNT = 32
MAX_MERGED_PATHS = 10
# Refinement stops when the disagreement falls by less than this fraction.
_MIN_RELATIVE_IMPROVEMENT = 0.0005
# At unit area. Images within this distance are averaged, and outliers are down-weighted.
_MEDIAN_SMOOTHING = 0.01
_MEDIAN_ITERATIONS = 3
_BOUNDARY_SNAP_RADIUS = 0.04
# At unit area: about the radius of a sample's Voronoi cell.
_CELL_RADIUS = 0.02
_POINT_BATCH_SIZE = 200_000
_MAX_VERTEX_BATCH_SIZE = 800
_PROPAGATION_MESSAGE = "Following the maps"
_REFINEMENT_MESSAGE = "Reconciling the maps"

# Projects (n, 3) points onto the specimen of the given index.
type Projection = Callable[[int, FloatArray], FloatArray]


@dataclass(frozen=True)
class IncomingMaps:
    """The maps onto one specimen from `sources`, with `weights` that sum to 1."""

    sources: list[int]
    warps: list[ElasticWarp]
    weights: FloatArray

    @classmethod
    def from_pairs(cls, maps: SurfaceMaps, target: int, pair_indices: IntArray) -> IncomingMaps:
        sources = (maps.pairs[pair_indices].sum(axis=1) - target).tolist()
        squares = maps.lengths[pair_indices] ** 2
        weights = (1 / (squares + 0.05 * squares.mean() + 1e-12)).astype(np.float32)
        warps = [maps.get_warp(source, target) for source in sources]
        return cls(sources, warps, weights / weights.sum())

    def map_positions(self, positions: FloatArray) -> FloatArray:
        """Return the (sources, points, 3) images of the sources' `positions`."""
        entries = zip(self.sources, self.warps, strict=True)
        return np.array([warp(positions[source]) for source, warp in entries], np.float32)


def collect_incoming_maps(
    maps: SurfaceMaps, neighbour_count: int, progress: Progress
) -> list[IncomingMaps]:
    """Return the maps onto each specimen from its nearest neighbours."""
    links = find_nearest_links(maps, maps.lengths, neighbour_count)
    return [
        IncomingMaps.from_pairs(maps, target, pair_indices)
        for target, pair_indices in enumerate(progress.track_items(links, "Gathering the maps"))
    ]


def propagate_along_tree(
    maps: SurfaceMaps, root: int, points: FloatArray, progress: Progress
) -> FloatArray:
    """Map `points` on specimen `root` along the minimum spanning tree."""
    positions = np.tile(points.astype(np.float32), (len(maps.shapes), 1, 1))
    edges = graphs.list_edges_from_root(maps.route_graphs["tree"], root)
    for parent, child in progress.track_items(edges, _PROPAGATION_MESSAGE):
        positions[child] = maps.map_points(positions[parent], parent, child).positions
    return positions


def propagate_forward(
    maps: SurfaceMaps,
    root: int,
    points: FloatArray,
    progress: Progress,
    project: Projection | None = None,
) -> FloatArray:
    """Map `points` on specimen `root` along all outward paths, merged where they meet.

    A step must increase the distance from the root, and be no longer than that distance. This is
    a modification of Eyes on the Prize (Ravier 2018). The default `project` is exact.
    """
    specimen_count, lengths = len(maps.shapes), maps.lengths.astype(np.float64) + 1e-9
    positions = np.tile(points.astype(np.float32), (specimen_count, 1, 1))
    depths = csgraph.dijkstra(graphs.build_graph(specimen_count, maps.pairs, lengths), False, root)
    links = find_nearest_links(maps, lengths, specimen_count)
    for target in progress.track_items(np.argsort(depths)[1:].tolist(), _PROPAGATION_MESSAGE):
        pair_indices, depth = links[target], depths[target]
        sources = maps.pairs[pair_indices].sum(axis=1) - target
        is_outward = (depths[sources] < depth) & (lengths[pair_indices] <= depth)
        incoming = IncomingMaps.from_pairs(
            maps, target, pair_indices[is_outward][:MAX_MERGED_PATHS]
        )
        median = _compute_geometric_median(incoming.map_positions(positions), incoming.weights)
        positions[target] = (
            project(target, median) if project else maps.get_locator(target)(median).positions
        )
    return positions


def refine_positions(
    maps: SurfaceMaps,
    positions: FloatArray,
    project: Projection,
    progress: Progress,
    max_iterations: int,
) -> tuple[FloatArray, list[FloatArray]]:
    """Move each point to the median of its neighbours' images, while the disagreement falls.

    Also returns each specimen's mean distance from those images, at the start and after each
    accepted iteration.
    """
    incoming_maps = collect_incoming_maps(
        maps, REFINEMENT_NEIGHBOUR_COUNT, progress.create_subrange(0, 0.05)
    )
    consensus, distances = _compute_consensus(
        maps, incoming_maps, positions, progress.create_subrange(0.05, 0.1)
    )
    history = [distances.mean(axis=1)]
    for iteration in range(max_iterations):
        # The number of iterations is unknown, so progress approaches 1 geometrically.
        start, middle, end = 1 - 0.9 * 0.7 ** (iteration + np.array([0, 0.5, 1]))
        projections = map_in_parallel(
            lambda entry: project(*entry),
            list(enumerate(consensus)),
            progress.create_subrange(start, middle),
            _REFINEMENT_MESSAGE,
        )
        updated = np.array(projections, np.float32)
        consensus, distances = _compute_consensus(
            maps, incoming_maps, updated, progress.create_subrange(middle, end)
        )
        if distances.mean() > (1 - _MIN_RELATIVE_IMPROVEMENT) * history[-1].mean():
            break
        positions = updated
        history.append(distances.mean(axis=1))
    return positions, history


def measure_disagreement(
    maps: SurfaceMaps, positions: FloatArray, progress: Progress
) -> FloatArray:
    """Return each specimen's mean distance from its points to its neighbours' images of them."""
    return refine_positions(maps, positions, lambda index, points: points, progress, 0)[1][0]


def _compute_consensus(
    maps: SurfaceMaps,
    incoming_maps: Sequence[IncomingMaps],
    positions: FloatArray,
    progress: Progress,
) -> tuple[FloatArray, FloatArray]:
    """Return the median of each point's images, and their mean distance from the point."""
    consensus, distances = np.empty_like(positions), np.empty(positions.shape[:2], np.float32)

    # All maps from one specimen share its kernels, which fit in memory for a batch of vertices.
    def process_batch(batch: slice) -> None:
        points, kernels = positions[:, batch], []
        for specimen_points, shape in zip(points, maps.shapes, strict=True):
            progress.check_cancelled()
            kernels.append(compute_warp_kernels(specimen_points, shape.samples).astype(np.float32))
        for target, incoming in enumerate(incoming_maps):
            progress.check_cancelled()
            images = np.empty((len(incoming.sources), *points.shape[1:]), np.float32)
            for image, source, warp in zip(images, incoming.sources, incoming.warps, strict=True):
                deformed = points[source] + kernels[source] @ warp.weights
                np.matmul(deformed, warp.rotation.astype(np.float32), out=image)
            consensus[target, batch] = _compute_geometric_median(images, incoming.weights)
            image_distances = mesh_geometry.compute_lengths(images - points[target])
            distances[target, batch] = incoming.weights @ image_distances

    size = min(_MAX_VERTEX_BATCH_SIZE, _POINT_BATCH_SIZE // len(incoming_maps))
    batches = [slice(start, start + size) for start in range(0, positions.shape[1], size)]
    map_in_parallel(process_batch, batches, progress, _REFINEMENT_MESSAGE)
    return consensus, distances


def _compute_geometric_median(images: FloatArray, weights: FloatArray) -> FloatArray:
    """Return the smoothed geometric median of (sources, points, 3), by Weiszfeld's iteration."""
    by_axis = np.ascontiguousarray(images.transpose(2, 0, 1))
    median: FloatArray = weights @ by_axis
    for _ in range(_MEDIAN_ITERATIONS):
        offsets = by_axis - median[:, None]
        squares = np.einsum("dsp,dsp->sp", offsets, offsets)
        robust_weights = weights[:, None] / np.sqrt(squares + _MEDIAN_SMOOTHING**2)
        median = np.einsum("sp,dsp->dp", robust_weights, by_axis) / robust_weights.sum(axis=0)
    return median.T


def build_sample_projection(maps: SurfaceMaps) -> Projection:
    """Return the projection onto the nearest sample's tangent disc, which needs no locator."""
    trees = [cKDTree(shape.samples.points) for shape in maps.shapes]

    def project_points(index: int, points: FloatArray) -> FloatArray:
        samples, nearest = maps.shapes[index].samples, trees[index].query(points)[1]
        offsets, normals = points - samples.points[nearest], samples.normals[nearest]
        offsets -= np.vecdot(offsets, normals)[:, None] * normals
        offsets /= np.maximum(mesh_geometry.compute_lengths(offsets) / _CELL_RADIUS, 1)[:, None]
        projected: FloatArray = samples.points[nearest] + offsets
        return projected

    return project_points


def project_mesh_vertices(
    maps: SurfaceMaps, boundary_mask: BoolArray, index: int, vertices: FloatArray
) -> FloatArray:
    """Project onto a specimen. Averaging shrinks the boundary, so its vertices are snapped back."""
    locator, points = maps.get_locator(index), vertices.copy()
    boundary = locator.mesh.vertices[mesh_geometry.find_boundary_mask(locator.mesh)]
    if len(boundary) and boundary_mask.any():
        distances, nearest = cKDTree(boundary).query(points[boundary_mask])
        is_close = distances[:, None] < _BOUNDARY_SNAP_RADIUS
        points[boundary_mask] = np.where(is_close, boundary[nearest], points[boundary_mask])
    return locator(points).positions.astype(np.float32)
