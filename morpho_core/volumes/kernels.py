"""Numba kernels for segmentation. Unlike SciPy's equivalents, they release the GIL.

The flooding kernels take flattened arrays whose border is padding, and the (6,) flat offsets of a
voxel's neighbors.
"""

import numpy as np
from numba import njit

from morpho_core.model.arrays import FloatArray, IntArray

OUTSIDE_BASIN = 1
FLOOD_LEVEL_COUNT = 1024


@njit(cache=True, nogil=True, error_model="numpy")
def transform_lines(lines: FloatArray, spacing: float) -> None:
    """Apply the squared distance transform in place along axis 1 of the 3D array `lines`.

    It takes the lower envelope of parabolas (Felzenszwalb & Huttenlocher 2012).
    """
    length = lines.shape[1]
    centers, heights, starts = np.empty(length), np.empty(length), np.empty(length + 1)
    for outer in range(lines.shape[0]):
        for inner in range(lines.shape[2]):
            count = 0
            for index in range(length):
                height, center = lines[outer, index, inner], index * spacing
                if height == np.inf:
                    continue
                start = -np.inf
                while count > 0:
                    rise = height + center**2 - heights[count - 1] - centers[count - 1] ** 2
                    start = rise / (2 * (center - centers[count - 1]))
                    if start > starts[count - 1]:
                        break
                    count -= 1
                centers[count], heights[count], starts[count] = center, height, start
                count += 1
            if count == 0:
                continue
            starts[count], current = np.inf, 0
            for index in range(length):
                while starts[current + 1] < index * spacing:
                    current += 1
                offset = index * spacing - centers[current]
                lines[outer, index, inner] = offset * offset + heights[current]


@njit(cache=True, nogil=True)
def find_root(parents: IntArray, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@njit(cache=True, nogil=True, inline="always")
def compute_determinant(vertices: FloatArray, faces: IntArray, face: int) -> float:
    a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
    determinant = 0.0
    for x, y, z in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        minor = np.float64(vertices[b, y]) * vertices[c, z]
        determinant += vertices[a, x] * (minor - np.float64(vertices[b, z]) * vertices[c, y])
    return determinant


@njit(cache=True, nogil=True)
def measure_components(vertices: FloatArray, faces: IntArray) -> tuple[IntArray, FloatArray]:
    """Return each vertex's component, and six times each closed component's signed volume."""
    labels = np.empty(len(vertices), np.int32)
    for vertex in range(len(vertices)):
        labels[vertex] = vertex
    for face in range(len(faces)):
        for corner in range(1, 3):
            first, second = (
                find_root(labels, faces[face, 0]),
                find_root(labels, faces[face, corner]),
            )
            labels[max(first, second)] = min(first, second)
    # A parent has a lower index than its child, so it is renumbered first.
    component_count = 0
    for vertex in range(len(vertices)):
        if labels[vertex] == vertex:
            labels[vertex] = component_count
            component_count += 1
        else:
            labels[vertex] = labels[labels[vertex]]
    volumes = np.zeros(component_count)
    for face in range(len(faces)):
        volumes[labels[faces[face, 0]]] += compute_determinant(vertices, faces, face)
    return labels, volumes


@njit(cache=True, nogil=True)
def sum_determinants(vertices: FloatArray, faces: IntArray) -> float:
    """Return six times the signed volume of a closed surface."""
    total = 0.0
    for face in range(len(faces)):
        total += compute_determinant(vertices, faces, face)
    return total


@njit(cache=True, nogil=True)
def label_basins(
    distances: FloatArray,
    order: IntArray,
    labels: IntArray,
    offsets: IntArray,
    min_outside_ratio: float,
    min_chamber_ratio: float,
    min_pass_ratio: float,
) -> None:
    """Label in place the watershed basins of the maxima of `distances`, visiting voxels in `order`.

    `order` is by descending distance, and the border is already labelled `OUTSIDE_BASIN`. Where two
    basins meet, the lower is merged if the pass is at least `min_outside_ratio` of its peak; or
    `min_chamber_ratio` of its peak and `min_pass_ratio` of the other's; or twice the latter.
    """
    parents, peaks = np.empty(len(order) + 2, np.int32), np.empty(len(order) + 2, np.float32)
    parents[0], parents[OUTSIDE_BASIN], peaks[OUTSIDE_BASIN] = 0, OUTSIDE_BASIN, np.inf
    basin_count = 2
    for voxel in order:
        basin, max_distance = 0, -1.0
        for offset in offsets:
            if labels[voxel + offset] and distances[voxel + offset] > max_distance:
                basin, max_distance = labels[voxel + offset], distances[voxel + offset]
        if basin == 0:
            basin = basin_count
            parents[basin], peaks[basin] = basin, distances[voxel]
            basin_count += 1
        labels[voxel] = basin
        for offset in offsets:
            other = labels[voxel + offset]
            if other == 0 or other == basin:
                continue
            lower, higher = find_root(parents, basin), find_root(parents, other)
            if peaks[lower] > peaks[higher]:
                lower, higher = higher, lower
            height = min(distances[voxel], distances[voxel + offset])
            own_ratio, other_ratio = height / peaks[lower], height / peaks[higher]
            is_lobe = own_ratio >= min_chamber_ratio and other_ratio >= min_pass_ratio
            if is_lobe or own_ratio >= min_outside_ratio or other_ratio >= 2 * min_pass_ratio:
                parents[lower] = higher
    for voxel in order:
        labels[voxel] = find_root(parents, labels[voxel])


@njit(cache=True, nogil=True)
def flood_from_seeds(levels: IntArray, labels: IntArray, offsets: IntArray) -> None:
    """Spread the nonzero `labels` in place, always to the neighbor of the lowest level first.

    `levels` is (2, voxels): row 0 applies to label 1, and row 1 to all other labels. A negative
    level excludes a voxel. Each level is a first-in, first-out queue of (row, voxel) nodes.
    """
    voxel_count = len(labels)
    next_nodes, node_labels = (
        np.empty(2 * voxel_count, np.int32),
        np.zeros(2 * voxel_count, np.uint8),
    )
    heads, tails = np.full(FLOOD_LEVEL_COUNT, -1), np.full(FLOOD_LEVEL_COUNT, -1)
    seeds, seed_index, level = np.flatnonzero(labels), 0, 0
    while level < FLOOD_LEVEL_COUNT:
        if seed_index < len(seeds):
            voxel = seeds[seed_index]
            seed_index += 1
        elif heads[level] < 0:
            level += 1
            continue
        else:
            node = heads[level]
            heads[level], voxel = next_nodes[node], node % voxel_count
            if labels[voxel]:
                continue
            labels[voxel] = node_labels[node]
        row = 0 if labels[voxel] == 1 else 1
        for offset in offsets:
            node, node_level = row * voxel_count + voxel + offset, levels[row, voxel + offset]
            if node_level < 0 or labels[voxel + offset] or node_labels[node]:
                continue
            node_labels[node], next_nodes[node] = labels[voxel], -1
            if heads[node_level] < 0:
                heads[node_level] = node
            else:
                next_nodes[tails[node_level]] = node
            tails[node_level], level = node, min(level, node_level)
