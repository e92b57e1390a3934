"""Cropped, binned and subsampled versions of a volume, in the same coordinates."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.execution.parallel import map_in_parallel
from morpho_core.io.volumes.volume import Volume, Voxels, normalize_values
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import SILENT, Progress


def crop_volume(volume: Volume, box: IntArray | None) -> Volume:
    """Return the part within `box`, the (3, 2) first and last indices of the volume as read."""
    if box is None:
        return volume
    starts = np.maximum(np.ceil(volume.from_source_indices(box[:, 0])), 0).astype(int)
    stops = np.minimum(np.floor(volume.from_source_indices(box[:, 1])) + 1, volume.shape).astype(
        int
    )
    if (stops - starts < 2).any():
        raise MorphoError(
            f"The crop {box[::-1].ravel().tolist()} holds fewer than 2 voxels along an axis of the "
            f"{volume.describe_grid()}. Enlarge it."
        )

    def read_slice(index: int) -> Voxels:
        return volume.read_slice(starts[0] + index)[starts[1] : stops[1], starts[2] : stops[2]]

    return _derive_volume(volume, stops - starts, starts, np.ones(3), read_slice)


def choose_steps(volume: Volume, max_voxel_count: int) -> IntArray:
    """Return the (3,) steps that leave at most `max_voxel_count` voxels, as cubic as possible."""
    steps, shape = np.ones(3, int), np.array(volume.shape)
    while np.ceil(shape / steps).prod() > max_voxel_count:
        is_reducible = shape > 2 * (steps + 1)
        if not is_reducible.any():
            break
        steps[np.where(is_reducible, (steps + 1) * volume.spacing, np.inf).argmin()] += 1
    return steps


def sample_volume(volume: Volume, max_voxel_count: int, progress: Progress = SILENT) -> Volume:
    """Return an in-memory volume of every nth voxel, with at most `max_voxel_count` voxels."""
    steps = choose_steps(volume, max_voxel_count)
    values = load_samples(volume, steps, progress)
    return wrap_samples(volume, values, steps)


def load_samples(volume: Volume, steps: IntArray, progress: Progress = SILENT) -> Voxels:
    """Return the values at every `steps` slices, rows and columns."""
    indices = range(0, volume.shape[0], steps[0])

    def read_sampled_slice(index: int) -> Voxels:
        return normalize_values(volume.read_slice(index)[:: steps[1], :: steps[2]])

    first_slice = read_sampled_slice(0)
    values = np.empty((len(indices), *first_slice.shape), first_slice.dtype)

    def load_slice(index: int) -> None:
        values[index // steps[0]] = read_sampled_slice(index)

    map_in_parallel(load_slice, indices, progress, "Reading slices")
    return values


def wrap_samples(volume: Volume, values: Voxels, steps: IntArray) -> Volume:
    """Return the volume of `values`, which `load_samples` returned for `volume` and `steps`."""
    return _derive_volume(volume, values.shape, np.zeros(3), steps, values.__getitem__)


def bin_volume(volume: Volume, factor: int) -> Volume:
    """Return the means of blocks `factor` voxels wide. An axis of longer voxels is binned less."""
    factors = np.round(factor * volume.spacing.min() / volume.spacing).astype(int)
    factors = np.clip(factors, 1, np.array(volume.shape) // 2)
    if (factors == 1).all():
        return volume
    shape = volume.shape // factors

    def read_slice(index: int) -> Voxels:
        values = volume.read_slices(index * factors[0], (index + 1) * factors[0])
        return compute_block_means(values, factors[1:])[: shape[1], : shape[2]]

    return _derive_volume(volume, shape, (factors - 1) / 2, factors, read_slice)


def compute_block_means(values: Voxels, block_shape: IntArray) -> FloatArray:
    """Average over all slices of `values`, and over blocks of `block_shape` rows and columns."""
    means: FloatArray = values.sum(axis=0, dtype=np.float32) / np.float32(len(values))
    for axis, step in enumerate(block_shape):
        if step > 1:
            starts = np.arange(0, means.shape[axis], step)
            counts = np.diff(starts, append=means.shape[axis]).astype(np.float32)
            means = np.add.reduceat(means, starts, axis) / np.expand_dims(counts, 1 - axis)
    return means


def _derive_volume(
    volume: Volume,
    shape: ArrayLike,
    offset: ArrayLike,
    step: ArrayLike,
    read_slice: Callable[[int], Voxels],
) -> Volume:
    """Return the volume whose index i is index `offset + i * step` of `volume`."""
    slice_count, row_count, column_count = np.asarray(shape).tolist()
    offsets, steps = np.asarray(offset, float), np.asarray(step, float)
    return replace(
        volume,
        shape=(slice_count, row_count, column_count),
        read_slice=read_slice,
        slice_origins=volume.to_positions(offsets + np.outer(range(slice_count), (steps[0], 0, 0))),
        row_step=steps[1] * volume.row_step,
        column_step=steps[2] * volume.column_step,
        index_offset=volume.index_offset + offsets * volume.index_step,
        index_step=steps * volume.index_step,
    )
