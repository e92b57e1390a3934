"""A grid of blocks of voxels that fits in memory, for the steps that need the whole specimen."""

from dataclasses import dataclass

import numpy as np

from morpho_core.execution.parallel import map_in_parallel
from morpho_core.io.volumes.volume import Volume
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.progress import Progress

from .resampling import choose_steps, compute_block_means

MAX_GRID_CELLS = 8_000_000


@dataclass(frozen=True, eq=False)
class WorkingGrid:
    """Each cell is `steps` voxels. `occupancy` is the fraction of them that reach the threshold."""

    steps: IntArray
    spacing: FloatArray
    occupancy: FloatArray
    mean_values: FloatArray

    @classmethod
    def from_volume(cls, volume: Volume, threshold: float, progress: Progress) -> WorkingGrid:
        steps = choose_steps(volume, MAX_GRID_CELLS)

        def reduce_layer(start: int) -> tuple[FloatArray, FloatArray]:
            values = volume.read_slices(start, start + steps[0])
            return (
                compute_block_means(values >= threshold, steps[1:]),
                compute_block_means(values, steps[1:]),
            )

        starts = range(0, volume.shape[0], steps[0])
        layers = map_in_parallel(reduce_layer, starts, progress, "Reading slices")
        occupancy, mean_values = map(np.array, zip(*layers, strict=True))
        return cls(steps, steps * volume.spacing, occupancy, mean_values)

    def get_wall_mask(self) -> BoolArray:
        """Return the cells that hold at least half of a sheet one voxel thick."""
        return self.occupancy >= 0.5 / self.steps.max()

    def to_cell_indices(self, voxel_indices: FloatArray) -> IntArray:
        cells: IntArray = np.round(voxel_indices).astype(int) // self.steps
        return cells

    def expand_mask(self, mask: BoolArray, start: int, shape: tuple[int, ...]) -> BoolArray:
        """Return the voxels of the cells in `mask`, for a slab of `shape` from slice `start`."""
        layers = mask[(start + np.arange(shape[0])) // self.steps[0]]
        voxel_mask: BoolArray = layers.repeat(self.steps[2], 2)[..., : shape[2]].repeat(
            self.steps[1], 1
        )[:, : shape[1]]
        return voxel_mask
