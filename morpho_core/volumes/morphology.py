"""Local operations on 3D masks."""

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray

type Box = tuple[slice, ...]

# The radius of the closing ball, relative to the width of the largest hole.
HOLE_RADIUS_RATIO = 0.65


def find_bounding_box(mask: BoolArray) -> Box | None:
    """Return the smallest box that holds the true voxels, or `None` if there are none."""
    projection = mask.any(axis=0)
    if not projection.any():
        return None
    profiles = mask.any(axis=(1, 2)), projection.any(axis=1), projection.any(axis=0)
    return tuple(slice(indices[0], indices[-1] + 1) for indices in map(np.flatnonzero, profiles))


def remove_padding(widths: ArrayLike) -> Box:
    """Return the box that undoes a padding by `widths`, which are positive, along each axis."""
    return tuple(slice(width, -width) for width in np.broadcast_to(widths, 3))


def get_neighbor_offsets(shape: tuple[int, ...]) -> IntArray:
    """Return the flat offsets of a voxel's 6 neighbors in a C-contiguous array of `shape`."""
    strides = np.array([1, shape[2], shape[1] * shape[2]])
    return np.concatenate([strides, -strides])


def dilate_mask(mask: BoolArray, radii: ArrayLike) -> BoolArray:
    """Dilate `mask` by a box that extends `radii` voxels along each axis."""
    dilated = mask.copy()
    for axis, radius in enumerate(np.broadcast_to(radii, 3).astype(int)):
        view = np.moveaxis(dilated, axis, 0)
        for _ in range(radius):
            view[1:] |= view[:-1]
            view[:-1] |= view[1:]
    return dilated


def compute_distances(mask: BoolArray, spacing: FloatArray) -> FloatArray:
    """Return each voxel's Euclidean distance from the nearest true voxel of `mask`."""
    from .kernels import transform_lines

    distances = np.where(mask, np.float32(0), np.float32(np.inf))
    slice_count, row_count, column_count = mask.shape
    transform_lines(distances.reshape(1, slice_count, -1), float(spacing[0]))
    transform_lines(distances, float(spacing[1]))
    transform_lines(distances.reshape(slice_count * row_count, column_count, 1), float(spacing[2]))
    return np.sqrt(distances, out=distances)


def get_closing_radii(max_hole_size: float, spacing: FloatArray) -> IntArray:
    """Return the (3,) voxel counts. `close_holes` depends on voxels up to twice as far away."""
    radii: IntArray = np.ceil(HOLE_RADIUS_RATIO * max_hole_size / spacing).astype(int) + 2
    return radii


def close_holes(mask: BoolArray, max_hole_size: float, spacing: FloatArray) -> BoolArray:
    """Fill the pores and cracks, and span the holes, that are at most `max_hole_size` wide.

    A morphological closing leaves a hole in a thin plate open, because the ball reaches through it
    from both sides. The medial surface of the dilated mask spans such a hole, so it is added.
    """
    if (box := find_bounding_box(mask)) is None:
        return mask
    radius, widths = HOLE_RADIUS_RATIO * max_hole_size, get_closing_radii(max_hole_size, spacing)
    distances = compute_distances(np.pad(mask[box], np.column_stack([widths, widths])), spacing)
    depths = compute_distances(distances > radius, spacing)
    closed = depths > radius
    candidates = np.flatnonzero(~closed & (depths > 0.4 * radius))
    flat_depths, ridge = depths.ravel(), np.zeros_like(closed)
    for offset, step in zip(get_neighbor_offsets(depths.shape)[2::-1], spacing, strict=True):
        before, center, after = (flat_depths[candidates + shift] for shift in (-offset, 0, offset))
        is_ridge = (center >= np.maximum(before, after)) & (2 * center - before - after > step / 2)
        ridge.ravel()[candidates[is_ridge]] = True
    # Convex corners give ridges too. Only those near the middle of a hole are retained.
    hole_centers = ridge & (distances + depths > radius + spacing.min())
    closed |= ridge & dilate_mask(hole_centers, 2)
    result = mask.copy()
    result[box] |= closed[remove_padding(widths)]
    return result
