"""The maps between the specimens of a collection, in normalised coordinates."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from morpho_core.execution.pairwise import PairBackend, map_pairs
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import Progress
from morpho_core.model.table import format_length
from morpho_core.numerics import graphs
from morpho_core.registration.pairwise.elastic import (
    KNOT_COUNT,
    ElasticOperand,
    ElasticWarp,
    fit_pair,
)
from morpho_core.registration.pairwise.sampled_surface import SampledSurface
from morpho_core.surfaces.geometry.closest_point import ClosestPoints, SurfaceLocator

from .orientation import Orientation
from .settings import Route

_LRU_CACHE_SIZE = 128
# At unit area. A point farther than this from its surface is in another frame or unit.
_MAX_SURFACE_DISTANCE = 0.1


def normalize_surface_points(
    points: ArrayLike, shape: SampledSurface, locator: SurfaceLocator, name: str
) -> FloatArray:
    """Return `points` as (n, 3) normalised coordinates, after checking that they lie on `shape`."""
    coordinates = np.asarray(points, dtype=np.float64)
    if coordinates.shape[-1:] != (3,):
        raise MorphoError(f"Points must have the shape (..., 3), not {coordinates.shape}.")
    normalized = shape.normalize_points(coordinates.reshape(-1, 3))
    distances = locator(normalized).distances
    is_distant = distances > _MAX_SURFACE_DISTANCE
    if is_distant.any():
        max_distance = format_length(float(np.nanmax(distances)) * shape.size, shape.mesh.unit)
        raise MorphoError(
            f"The surface of {name} is up to {max_distance} away from {is_distant.sum()} of these "
            f"{len(distances)} points. Check that they belong to this scan, and share its unit and "
            "coordinate system."
        )
    return normalized


def fit_maps(
    shapes: tuple[SampledSurface, ...],
    orientation: Orientation,
    backend: PairBackend,
    progress: Progress,
) -> tuple[FloatArray, dict[str, FloatArray]]:
    """Return the warp weights (pairs, 2, knots, 3), and the "elastic" and "cp" distances."""
    operands = [ElasticOperand(shape.samples) for shape in shapes]
    pairs, rotations = orientation.pairs, orientation.initial_rotations
    rows = map_pairs(
        _fit_elastic_pair, operands, pairs, rotations, backend, progress, "Mapping pairs"
    )
    return rows[:, 2:].reshape(-1, 2, KNOT_COUNT, 3), {"elastic": rows[:, 0], "cp": rows[:, 1]}


def _fit_elastic_pair(
    first: ElasticOperand, second: ElasticOperand, initial_rotation: FloatArray
) -> FloatArray:
    fit = fit_pair(first, second, initial_rotation)
    return np.concatenate([[fit.elastic, fit.cp], fit.weights.ravel()])


@dataclass(frozen=True, eq=False)
class SurfaceMaps:
    """The maps between `shapes`. `lengths` holds the distance of each direct pair.

    If `weights` is None, each map is fitted on first use, with the same result.
    """

    shapes: tuple[SampledSurface, ...]
    orientation: Orientation
    lengths: FloatArray
    weights: FloatArray | None

    @property
    def pairs(self) -> IntArray:
        """(pairs, 2): the pairs that have a direct map, each once and in either order."""
        return self.orientation.pairs

    @cached_property
    def tree_pair_indices(self) -> IntArray:
        """The indices into `pairs` of the minimum spanning tree."""
        return graphs.find_spanning_tree(len(self.shapes), self.pairs, self.lengths)

    def get_pair_index(self, source: int, target: int) -> int | None:
        """Return the index into `pairs`, or None if there is no direct map."""
        return self._pair_indices.get((min(source, target), max(source, target)))

    def find_path(self, source: int, target: int, route: Route = "direct") -> list[int]:
        """Return the specimens through which the map is composed, from `source` to `target`."""
        if route == "direct" and self.get_pair_index(source, target) is not None:
            return [source, target]
        return graphs.find_shortest_path(self.route_graphs[route], source, target)

    def get_warp(self, source: int, target: int) -> ElasticWarp:
        """Return the smooth part of a direct map, without the projection onto the target."""
        index = self.get_pair_index(source, target)
        assert index is not None, f"specimens {source} and {target} are not a direct pair"
        weights = self._fit_weights(index) if self.weights is None else self.weights[index]
        samples, rotation = self.shapes[source].samples, self.orientation.initial_rotations[index]
        if self.pairs[index, 0] == source:
            return ElasticWarp(samples, rotation, weights[0])
        return ElasticWarp(samples, rotation.T, weights[1])

    def map_points(
        self, points: FloatArray, source: int, target: int, route: Route = "direct"
    ) -> ClosestPoints:
        """Return the images on `target` of (n, 3) points on `source`."""
        if source == target:
            return self.get_locator(source)(points)
        for current, following in pairwise(self.find_path(source, target, route)):
            images = self.get_locator(following)(self.get_warp(current, following)(points))
            points = images.positions
        return images

    @cached_property
    def get_locator(self) -> Callable[[int], SurfaceLocator]:
        """A cached function from a specimen's index to the locator of its normalised surface."""
        shapes = self.shapes
        return lru_cache(_LRU_CACHE_SIZE)(lambda index: shapes[index].build_locator())

    @cached_property
    def route_graphs(self) -> dict[Route, csr_array]:
        """The graph of the pairs that each route may use."""
        specimen_count, tree = len(self.shapes), self.tree_pair_indices
        return {
            "direct": graphs.build_graph(specimen_count, self.pairs, self.lengths),
            "tree": graphs.build_graph(specimen_count, self.pairs[tree], self.lengths[tree]),
        }

    @cached_property
    def _fit_weights(self) -> Callable[[int], FloatArray]:
        shapes, pairs, rotations = self.shapes, self.pairs, self.orientation.initial_rotations

        @lru_cache(_LRU_CACHE_SIZE)
        def get_operand(index: int) -> ElasticOperand:
            return ElasticOperand(shapes[index].samples)

        @lru_cache(100 * _LRU_CACHE_SIZE)
        def fit_weights(pair_index: int) -> FloatArray:
            first, second = map(get_operand, pairs[pair_index].tolist())
            return fit_pair(first, second, rotations[pair_index]).weights.astype(np.float32)

        return fit_weights

    @cached_property
    def _pair_indices(self) -> dict[tuple[int, int], int]:
        sorted_pairs = np.sort(self.pairs).tolist()
        return {(low, high): index for index, (low, high) in enumerate(sorted_pairs)}
