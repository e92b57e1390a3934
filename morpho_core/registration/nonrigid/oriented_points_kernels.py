"""Numba kernels for points with normals: evaluation on a mesh, and nearest-neighbour search."""

import numpy as np
from numba import njit

from morpho_core.model.arrays import FloatArray, IntArray


@njit(cache=True, nogil=True, fastmath=True)
def interpolate_rows(
    values: FloatArray, corners: IntArray, barycentric: FloatArray, output: FloatArray
) -> None:
    """Fill `output` with the leading columns of `values`, interpolated between `corners`."""
    for row in range(len(output)):
        a, b, c = values[corners[row, 0]], values[corners[row, 1]], values[corners[row, 2]]
        u, v, w = barycentric[row, 0], barycentric[row, 1], barycentric[row, 2]
        for column in range(output.shape[1]):
            output[row, column] = u * a[column] + v * b[column] + w * c[column]


@njit(cache=True, nogil=True, fastmath=True)
def evaluate_samples(
    vertices: FloatArray, corners: IntArray, barycentric: FloatArray, features: FloatArray
) -> None:
    """Fill each row of `features` with a sample's position and the unit normal of its face."""
    for row in range(len(corners)):
        a, b, c = corners[row, 0], corners[row, 1], corners[row, 2]
        squared_length = 1e-300
        for axis in range(3):
            features[row, axis] = (
                barycentric[row, 0] * vertices[a, axis]
                + barycentric[row, 1] * vertices[b, axis]
                + barycentric[row, 2] * vertices[c, axis]
            )
            i, j = (axis + 1) % 3, (axis + 2) % 3
            component = (vertices[b, i] - vertices[a, i]) * (vertices[c, j] - vertices[a, j])
            component -= (vertices[b, j] - vertices[a, j]) * (vertices[c, i] - vertices[a, i])
            features[row, 3 + axis] = component
            squared_length += component * component
        for axis in range(3, 6):
            features[row, axis] /= np.sqrt(squared_length)


@njit(cache=True, nogil=True, fastmath=True)
def compute_boxes(features: FloatArray, leaves: IntArray, boxes: FloatArray) -> None:
    """Fill `boxes` with the bounds of each node. Node n has the children 2n and 2n + 1."""
    leaf_count = len(leaves)
    for leaf in range(leaf_count):
        for axis in range(6):
            low = high = features[leaves[leaf, 0], axis]
            for slot in range(1, leaves.shape[1]):
                value = features[leaves[leaf, slot], axis]
                low, high = min(low, value), max(high, value)
            boxes[leaf_count + leaf, axis], boxes[leaf_count + leaf, axis + 6] = low, high
    for node in range(leaf_count - 1, 0, -1):
        for axis in range(6):
            boxes[node, axis] = min(boxes[2 * node, axis], boxes[2 * node + 1, axis])
            boxes[node, axis + 6] = max(boxes[2 * node, axis + 6], boxes[2 * node + 1, axis + 6])


@njit(cache=True, nogil=True, fastmath=True)
def search_nearest(
    features: FloatArray,
    leaves: IntArray,
    boxes: FloatArray,
    queries: FloatArray,
    axis_weights: FloatArray,
    indices: IntArray,
) -> None:
    """Fill `indices` with the row of `features` at the least weighted squared distance."""
    leaf_count = len(leaves)
    nodes, bounds = np.empty(64, np.int64), np.empty(64, np.float64)
    for query in range(len(queries)):
        min_squared = 1e300
        nodes[0], bounds[0], depth = 1, 0.0, 1
        while depth:
            depth -= 1
            node = nodes[depth]
            if bounds[depth] >= min_squared:
                continue
            if node >= leaf_count:
                for slot in range(leaves.shape[1]):
                    row, squared = leaves[node - leaf_count, slot], 0.0
                    for axis in range(6):
                        offset = features[row, axis] - queries[query, axis]
                        squared += axis_weights[axis] * offset * offset
                    if squared < min_squared:
                        min_squared, indices[query] = squared, row
                continue
            for child in range(2 * node, 2 * node + 2):
                squared = 0.0
                for axis in range(6):
                    value = queries[query, axis]
                    excess = max(boxes[child, axis] - value, value - boxes[child, axis + 6], 0.0)
                    squared += axis_weights[axis] * excess * excess
                nodes[depth], bounds[depth] = child, squared
                depth += 1
            if bounds[depth - 1] > bounds[depth - 2]:
                nodes[depth - 1], nodes[depth - 2] = nodes[depth - 2], nodes[depth - 1]
                bounds[depth - 1], bounds[depth - 2] = bounds[depth - 2], bounds[depth - 1]
