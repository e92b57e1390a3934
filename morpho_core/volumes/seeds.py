"""Separating touching bones, or bone from matrix, by a watershed from seeds."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import MorphoError

from .morphology import compute_distances, find_bounding_box, get_neighbor_offsets, remove_padding
from .settings import DROPPED_PART
from .working_grid import WorkingGrid

# The flood's cost, whose terms are each of order 1, is quantised up to this value.
_MAX_COST = 3.0
# The cost of entering a cell with the other material's grey value.
_MATERIAL_PENALTY = 0.5
# Matrix is distinct if it differs by this fraction of the bone's height above the threshold.
_MIN_MATERIAL_CONTRAST = 0.1


@dataclass(frozen=True, eq=False)
class Territories:
    """The cells of each part to keep, and the half maximum height against the matrix, if any."""

    masks: dict[int, BoolArray]
    matrix_threshold: float | None


def grow_territories(
    grid: WorkingGrid, threshold: float, parts: IntArray, cells: IntArray
) -> Territories:
    """Divide the occupied cells among the seeds, which have `parts` and (seeds, 3) `cells`.

    Boundaries form at constrictions and at edges in the grey values. Where the seeds on matrix and
    on bone differ in grey value, each also avoids the other's.
    """
    from .kernels import FLOOD_LEVEL_COUNT, flood_from_seeds

    domain = grid.occupancy > 0
    is_valid = domain[tuple(cells.T)]
    for part in np.unique(parts):
        if not is_valid[parts == part].any():
            label = "to remove" if part == DROPPED_PART else f"of part {part}"
            raise MorphoError(
                f"No seed {label} is on a grey value above the threshold, {threshold:g}."
            )
    box = find_bounding_box(domain)
    assert box is not None
    parts, seed_index = parts[is_valid], tuple((cells[is_valid] - [axis.start for axis in box]).T)
    spacing = grid.spacing / grid.spacing.min()
    values = ndimage.gaussian_filter(grid.mean_values, 1 / spacing, truncate=2.5)
    gradients = np.gradient(values, *spacing.astype(np.float32))
    values = values[box]
    depths = compute_distances(np.pad(grid.occupancy[box] < 0.5, 1, constant_values=True), spacing)
    depths = np.maximum(depths[remove_padding(1)], 0.5)
    contrast = max(
        float(np.median(grid.mean_values[grid.occupancy == grid.occupancy.max()])) - threshold,
        1e-30,
    )
    cost = np.sqrt(sum((gradient[box] / contrast) ** 2 for gradient in gradients)) + depths**-0.5
    costs = np.array([cost, cost])
    matrix_threshold = None
    if materials := _measure_materials(values[seed_index], parts == DROPPED_PART, contrast):
        bone_value, matrix_value = materials
        matrix_threshold = (bone_value + matrix_value) / 2
        # Partial volumes at the surface resemble matrix, so the penalty starts below it.
        bone_score = np.clip(4 * (values - matrix_threshold) / (bone_value - matrix_value), -1, 1)
        bone_score *= _MATERIAL_PENALTY * np.clip(depths - 2, 0, 1)
        costs += np.maximum([bone_score, -bone_score], 0)
    levels = (np.minimum(costs / _MAX_COST, 1) * (FLOOD_LEVEL_COUNT - 1)).astype(np.int16)
    levels = np.pad(np.where(domain[box], levels, -1), [(0, 0), *[(1, 1)] * 3], constant_values=-1)
    labels = np.zeros(levels.shape[1:], np.uint8)
    labels[remove_padding(1)][seed_index] = parts + 1
    arguments = levels.reshape(2, -1), labels.ravel(), get_neighbor_offsets(labels.shape)
    _extend_seeds_to_minima(*arguments)
    flood_from_seeds(*arguments)
    all_labels = np.zeros(domain.shape, np.uint8)
    all_labels[box] = labels[remove_padding(1)]
    retained_parts = np.unique(parts[parts != DROPPED_PART]).tolist()
    return Territories({part: all_labels == part + 1 for part in retained_parts}, matrix_threshold)


def _extend_seeds_to_minima(levels: IntArray, labels: IntArray, offsets: IntArray) -> None:
    """Label in place each seed's path of steepest descent in `levels`.

    A seed at the surface has a high level, so another seed would flood its interior first.
    """
    cells = np.flatnonzero(labels)
    while len(cells):
        rows, neighbors = (labels[cells] != 1).astype(int), cells[:, None] + offsets
        neighbor_levels = levels[rows[:, None], neighbors]
        lowest = np.where(neighbor_levels < 0, np.inf, neighbor_levels).argmin(axis=1)
        targets = cells + offsets[lowest]
        is_descent = (levels[rows, targets] >= 0) & (levels[rows, targets] < levels[rows, cells])
        is_descent &= labels[targets] == 0
        labels[targets[is_descent]] = labels[cells[is_descent]]
        cells = np.unique(targets[is_descent])


def _measure_materials(
    seed_values: FloatArray, is_matrix: BoolArray, contrast: float
) -> tuple[float, float] | None:
    """Return the grey values of bone and of matrix, or `None` if their seeds are alike."""
    if not is_matrix.any():
        return None
    bone, matrix = (
        np.quantile(seed_values[mask], [0.25, 0.5, 0.75]) for mask in (~is_matrix, is_matrix)
    )
    is_separated = max(bone[0] - matrix[2], matrix[0] - bone[2]) > _MIN_MATERIAL_CONTRAST * contrast
    return (float(bone[1]), float(matrix[1])) if is_separated else None
