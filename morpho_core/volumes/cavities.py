"""Cavities: spaces in a bone that are wider than their openings, such as the braincase.

The background is divided by a watershed of its distance from the bone, which puts each boundary
across the narrowest part of an opening. No opening size has to be chosen.
"""

import numpy as np
from scipy import ndimage

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import MorphoError

from .morphology import (
    compute_distances,
    dilate_mask,
    find_bounding_box,
    get_neighbor_offsets,
    remove_padding,
)
from .working_grid import WorkingGrid

# Each ratio is the radius of an opening over that of the largest ball in a space.
# Above this one, the space belongs to whatever lies beyond the opening.
_MIN_OPEN_RATIO = 0.85
# A smaller cavity is a lobe of a larger one above these, for the smaller and the larger; or
# above twice the second alone, as where a mount or a tentorium divides the braincase.
_MIN_LOBE_RATIO, _MIN_LOBE_OPENING_RATIO = 0.7, 0.2
# Pieces below this fraction of the largest one are noise or debris, and bound no cavity.
_MIN_WALL_FRACTION = 1e-3
# The endocast enters no canal that is narrower than this fraction of its own largest ball.
_MIN_CANAL_RATIO = 0.06
_PADDING = 2


def find_cavity_filling(grid: WorkingGrid, wall_mask: BoolArray) -> BoolArray:
    """Return the cells to fill so that only the outside of `wall_mask` remains."""
    from .kernels import OUTSIDE_BASIN

    labels, _ = _label_spaces(wall_mask, grid.spacing)
    # Wall cells are partly empty, and are filled unless they touch the outside.
    near_outside = dilate_mask(labels == OUTSIDE_BASIN, grid.steps > 1)
    filling: BoolArray = (labels > OUTSIDE_BASIN) | ((labels == 0) & ~near_outside)
    return filling


def find_largest_cavity(grid: WorkingGrid, wall_mask: BoolArray) -> tuple[BoolArray, float]:
    """Return the cells of the largest cavity, with those of the wall that may hold a part of it.

    The second value is the volume of the largest cavity that opens into it, relative to its own.
    """
    from .kernels import OUTSIDE_BASIN

    labels, distances = _label_spaces(wall_mask, grid.spacing)
    cell_counts = np.bincount(labels.ravel(), minlength=OUTSIDE_BASIN + 2)
    cell_counts[: OUTSIDE_BASIN + 1] = 0
    if cell_counts.max() < 0.02 * wall_mask.sum() or not cell_counts.any():
        raise MorphoError(
            "No enclosed cavity was found, so there is no endocast. The braincase may be too "
            "incomplete, cut by the crop, or filled: lower the threshold for thin bone, or paint "
            "seeds to remove matrix."
        )
    cavity = labels == cell_counts.argmax()
    adjacent_labels = labels[dilate_mask(cavity, 1) & ~cavity]
    adjacent_fraction = float(cell_counts[adjacent_labels].max(initial=0) / cell_counts.max())
    radius = _MIN_CANAL_RATIO * distances[cavity].max()
    core_labels = ndimage.label(cavity & (distances > radius))[0]
    core = core_labels == np.bincount(core_labels[core_labels > 0]).argmax()
    cavity &= compute_distances(core, grid.spacing) <= 1.5 * radius + grid.spacing.max()
    cells: BoolArray = cavity | (dilate_mask(cavity, grid.steps > 1) & (labels == 0))
    return cells, adjacent_fraction


def _label_spaces(wall_mask: BoolArray, spacing: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return the basin of each cell, which is 0 in the wall, and its distance from the wall."""
    from .kernels import OUTSIDE_BASIN, label_basins

    all_labels = np.full(wall_mask.shape, OUTSIDE_BASIN, np.int32)
    all_distances = np.zeros(wall_mask.shape, np.float32)
    pieces = ndimage.label(wall_mask, np.ones((3, 3, 3)))[0]
    cell_counts = np.bincount(pieces[wall_mask], minlength=1)
    wall_mask = (cell_counts > _MIN_WALL_FRACTION * cell_counts.max())[pieces]
    if (box := find_bounding_box(wall_mask)) is None:
        return all_labels, all_distances
    distances = compute_distances(np.pad(wall_mask[box], _PADDING), spacing)
    labels = np.pad(
        np.zeros(np.subtract(distances.shape, 2), np.int32), 1, constant_values=OUTSIDE_BASIN
    )
    cells = np.flatnonzero((distances > 0) & (labels == 0))
    # NumPy sorts 16-bit integers by radix, in linear time.
    ranks = ((1 - distances.ravel()[cells] / distances.max()) * 65535).astype(np.uint16)
    label_basins(
        distances.ravel(),
        cells[np.argsort(ranks, kind="stable")],
        labels.ravel(),
        get_neighbor_offsets(labels.shape),
        _MIN_OPEN_RATIO,
        _MIN_LOBE_RATIO,
        _MIN_LOBE_OPENING_RATIO,
    )
    all_labels[box] = labels[remove_padding(_PADDING)]
    all_distances[box] = distances[remove_padding(_PADDING)]
    return all_labels, all_distances
