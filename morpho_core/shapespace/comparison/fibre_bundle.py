"""The graph of horizontal diffusion: points on every surface, linked by the maps of neighbours."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.progress import Progress
from morpho_core.numerics import graphs

from .maps import SurfaceMaps

# Per surface. More points take longer, and give the same distances.
FIBRE_POINT_COUNT = 256
# At unit area, this makes the kernel's width equal to the spacing of the points.
FIBRE_TIME = 1 / (2 * FIBRE_POINT_COUNT)
_MIN_KERNEL_SUPPORT = 6
# Keeps an outlying specimen or cluster connected.
_MIN_LINK_WEIGHT = 1e-2


def find_nearest_links(
    maps: SurfaceMaps, lengths: FloatArray, neighbour_count: int
) -> list[IntArray]:
    """Return, per specimen, the indices into `maps.pairs` of its nearest neighbours, in order."""
    incident_pairs = graphs.list_incident_pairs(maps.pairs, lengths)
    return [indices[:neighbour_count] for indices in incident_pairs]


def find_connected_links(maps: SurfaceMaps, lengths: FloatArray, neighbour_count: int) -> IntArray:
    """Return the indices into `maps.pairs` of the nearest neighbours and the spanning tree."""
    tree = graphs.find_spanning_tree(len(maps.shapes), maps.pairs, lengths)
    return np.unique(np.concatenate([tree, *find_nearest_links(maps, lengths, neighbour_count)]))


def build_soft_assignment(tree: cKDTree, points: FloatArray, time: float) -> sparse.csr_array:
    """Return the row-stochastic matrix (points, `tree.n`) with weights exp(−d²/2t)."""
    support = min(tree.n, max(_MIN_KERNEL_SUPPORT, ceil(_MIN_KERNEL_SUPPORT * 2 * time * tree.n)))
    distances, columns = tree.query(points, support)
    weights = np.exp((distances[:, :1] ** 2 - distances**2) / (2 * time))
    weights /= weights.sum(axis=1, keepdims=True)
    row_offsets = np.arange(0, weights.size + 1, support, dtype=np.int32)
    entries = weights.astype(np.float32).ravel(), columns.astype(np.int32).ravel(), row_offsets
    return sparse.csr_array(entries, shape=(len(points), tree.n))


@dataclass(frozen=True)
class FibreBundle:
    """`weights` is symmetric, with `FIBRE_POINT_COUNT` consecutive rows per specimen."""

    weights: sparse.csr_array
    base_time: float
    link_count: int


def build_bundle(
    maps: SurfaceMaps,
    lengths: FloatArray,
    neighbour_count: int,
    progress: Progress,
    fibre_time: float = FIBRE_TIME,
    base_time: float | None = None,
) -> FibreBundle:
    """Link the surfaces' points. `lengths` holds the distance of each of `maps.pairs`."""
    links = find_connected_links(maps, lengths, neighbour_count)
    squared_lengths = lengths[links].astype(np.float64) ** 2
    base_time = base_time or float(squared_lengths.mean()) / 2 or 1.0
    link_weights = np.maximum(np.exp(-squared_lengths / (2 * base_time)), _MIN_LINK_WEIGHT)

    def get_images(source: int, target: int) -> FloatArray:
        return maps.get_warp(source, target)(maps.shapes[source].samples.points[:FIBRE_POINT_COUNT])

    weights = link_surfaces(maps, maps.pairs[links], link_weights, get_images, progress, fibre_time)
    return FibreBundle(weights, base_time, len(links))


def link_surfaces(
    maps: SurfaceMaps,
    pairs: IntArray,
    link_weights: FloatArray,
    get_images: Callable[[int, int], FloatArray],
    progress: Progress,
    fibre_time: float = FIBRE_TIME,
) -> sparse.csr_array:
    """Return a bundle's weights. `get_images(source, target)` maps the source's fibre points."""
    trees = [cKDTree(shape.samples.points[:FIBRE_POINT_COUNT]) for shape in maps.shapes]

    def build_block(source: int, target: int) -> sparse.csr_array:
        return build_soft_assignment(trees[target], get_images(source, target), fibre_time)

    blocks = []
    for index in progress.track_items(range(len(pairs)), "Linking the surfaces"):
        first, second = pairs[index].tolist()
        block = build_block(first, second) + build_block(second, first).T
        blocks.append(block.tocoo() * float(link_weights[index]))
    directed = _assemble_blocks(blocks, pairs, len(trees))
    return directed + directed.T


def _assemble_blocks(
    blocks: Sequence[sparse.coo_array], pairs: IntArray, specimen_count: int
) -> sparse.csr_array:
    positioned = list(zip(blocks, (FIBRE_POINT_COUNT * pairs).tolist(), strict=True))
    rows = np.concatenate([block.row + offsets[0] for block, offsets in positioned])
    columns = np.concatenate([block.col + offsets[1] for block, offsets in positioned])
    values = np.concatenate([block.data for block in blocks])
    node_count = specimen_count * FIBRE_POINT_COUNT
    return sparse.csr_array((values, (rows, columns)), shape=(node_count, node_count))
