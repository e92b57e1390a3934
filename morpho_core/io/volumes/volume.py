"""A CT volume, whose slices are read on demand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError

type Voxels = NDArray[Any]
type Shape = tuple[int, int, int]

_MIN_VOXEL_SIZE, _MAX_VOXEL_SIZE = 1e-6, 1e3


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Volume:
    """A grid of grey values in space. `read_volume` and `Volume.from_array` create one.

    Arrays and indices are in the order slice, row, column. Each slice has its own origin, so a
    tilted or unevenly spaced series needs no resampling.

    Attributes
    ----------
    shape : tuple of int
        The numbers of slices, rows and columns.
    read_slice : callable
        Returns the (rows, columns) grey values of a slice index. It is thread-safe.
    slice_origins : (slices, 3) array
        The position of the center of each slice's first voxel.
    row_step, column_step : (3,) array
        The displacement from one row, and from one column, to the next.
    unit, frame : str
        "mm" and "LPS", or "" where the files do not state them.
    has_voxel_size : bool
        False if the files state no voxel size. No surface can be extracted until one is given.
    source_format : str
        Such as "DICOM series".
    notes : tuple of str
        The assumptions made in reading. They are stored with a surface, and so name no file.
    warnings : tuple of str
        Messages that name files. They are never stored.
    paths : tuple of Path
        The files that are read.
    index_offset, index_step : (3,) array
        For a cropped or reduced volume, index i here is index `index_offset + i * index_step` of
        the volume as it was read.
    """

    shape: Shape
    read_slice: Callable[[int], Voxels]
    slice_origins: FloatArray
    row_step: FloatArray
    column_step: FloatArray
    unit: str = "mm"
    frame: str = ""
    has_voxel_size: bool = True
    source_format: str = "array"
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    paths: tuple[Path, ...] = ()
    index_offset: FloatArray = field(default_factory=lambda: np.zeros(3))
    index_step: FloatArray = field(default_factory=lambda: np.ones(3))

    @classmethod
    def from_array(cls, values: ArrayLike, voxel_size: float | Sequence[float]) -> Volume:
        """Return the volume of (slices, rows, columns) `values`, with `voxel_size` in mm."""
        array = np.asarray(values)
        if array.ndim != 3 or min(array.shape) < 2 or array.dtype.kind not in "buif":
            raise MorphoError(
                f"values has shape {array.shape} and type {array.dtype}; expected real numbers in "
                "at least 2 slices, rows and columns."
            )
        volume = cls.from_axes(array.shape, lambda index: array[index], np.eye(3), np.zeros(3))
        return replace(volume.with_voxel_size(voxel_size), notes=())

    @classmethod
    def from_axes(
        cls,
        shape: Sequence[int],
        read_slice: Callable[[int], Voxels],
        axes: ArrayLike,
        origin: ArrayLike,
        **attributes: Any,
    ) -> Volume:
        """Return an evenly spaced volume. `axes` holds the column, row and slice steps."""
        column_step, row_step, slice_step = np.asarray(axes, float)
        slice_count, row_count, column_count = map(int, shape)
        return cls(
            shape=(slice_count, row_count, column_count),
            read_slice=read_slice,
            slice_origins=np.asarray(origin, float) + np.outer(range(slice_count), slice_step),
            row_step=row_step,
            column_step=column_step,
            **attributes,
        )

    def __repr__(self) -> str:
        return f"<Volume: {self.describe_grid()}>"

    @cached_property
    def slice_offsets(self) -> FloatArray:
        """(slices,): the signed distance of each slice from the first, along column × row."""
        normal = np.cross(self.column_step, self.row_step)
        offsets: FloatArray = (self.slice_origins - self.slice_origins[0]) @ normal
        return offsets / np.linalg.norm(normal)

    @cached_property
    def spacing(self) -> FloatArray:
        """(3,): the median distance between slices, and those between rows and between columns."""
        slice_spacing = np.median(np.abs(np.diff(self.slice_offsets)))
        return np.array([slice_spacing, *np.linalg.norm([self.row_step, self.column_step], axis=1)])

    @property
    def voxel_size(self) -> tuple[float, ...]:
        """A voxel's width, height and depth: `spacing` in reverse order."""
        return tuple(self.spacing[::-1].tolist())

    def describe_grid(self) -> str:
        """Return text such as `512 × 512 × 54 voxels of 0.482 × 0.482 × 2.37 mm`."""
        counts = " × ".join(f"{count:,}" for count in self.shape[::-1])
        if not (self.has_voxel_size and self.unit):
            return f"{counts} voxels of unknown size"
        sizes = [f"{size:.5g}" for size in self.voxel_size]
        return f"{counts} voxels of {' × '.join(sizes if len(set(sizes)) > 1 else sizes[:1])} mm"

    def read_slices(self, start: int = 0, stop: int | None = None) -> Voxels:
        """Return the (slices, rows, columns) values from `start` up to `stop`; by default, all."""
        indices = range(self.shape[0])[start:stop]
        first_slice = normalize_values(self.read_slice(indices[0]))
        values = np.empty((len(indices), *first_slice.shape), first_slice.dtype)
        values[0] = first_slice
        for offset, index in enumerate(indices[1:], 1):
            values[offset] = normalize_values(self.read_slice(index))
        return values

    def to_positions(self, indices: ArrayLike) -> FloatArray:
        """Return the (n, 3) positions of (n, 3) fractional slice, row and column `indices`."""
        slices, rows, columns = np.asarray(indices, float).T
        lower = np.clip(slices.astype(np.intp), 0, self.shape[0] - 2)
        slice_steps = np.diff(self.slice_origins, axis=0)
        positions: FloatArray = self.slice_origins[lower]
        positions += (slices - lower)[:, None] * slice_steps[lower]
        positions += np.outer(rows, self.row_step) + np.outer(columns, self.column_step)
        return positions

    def to_indices(self, position: FloatArray) -> FloatArray:
        """Return the fractional slice, row and column of one `position` within the slices."""
        normal = np.cross(self.column_step, self.row_step)
        offset = (position - self.slice_origins[0]) @ normal / np.linalg.norm(normal)
        sign = np.sign(self.slice_offsets[-1])
        slice_index = np.interp(sign * offset, sign * self.slice_offsets, range(self.shape[0]))
        in_plane = position - self.to_positions([[slice_index, 0, 0]])[0]
        steps = np.column_stack([self.row_step, self.column_step])
        return np.append(slice_index, np.linalg.lstsq(steps, in_plane)[0])

    def from_source_indices(self, indices: ArrayLike) -> FloatArray:
        """Convert `indices` of the volume as it was read to fractional indices of this one."""
        own_indices: FloatArray = (np.asarray(indices, float) - self.index_offset) / self.index_step
        return own_indices

    def with_voxel_size(self, voxel_size: float | Sequence[float]) -> Volume:
        """Return a copy with `voxel_size` in mm: one number, or the width, height and depth."""
        sizes = np.atleast_1d(np.asarray(voxel_size, float))
        is_in_range = (sizes >= _MIN_VOXEL_SIZE) & (sizes <= _MAX_VOXEL_SIZE)
        if sizes.shape not in ((1,), (3,)) or not is_in_range.all():
            raise MorphoError(
                f"The voxel size is {sizes.tolist()}; expected one number, or three for the width, "
                f"height and depth, from {_MIN_VOXEL_SIZE:f} to {_MAX_VOXEL_SIZE:g} mm."
            )
        column_scale, row_scale, slice_scale = sizes / self.voxel_size
        origin = self.slice_origins[0]
        return replace(
            self,
            slice_origins=column_scale * origin + slice_scale * (self.slice_origins - origin),
            row_step=row_scale * self.row_step,
            column_step=column_scale * self.column_step,
            unit="mm",
            has_voxel_size=True,
            notes=(*self.notes, "The voxel size was entered by the user."),
        )

    def with_reversed_slices(self) -> Volume:
        """Return the mirror image: each slice keeps its index and takes the opposite position."""
        return replace(
            self,
            slice_origins=self.slice_origins[0] + self.slice_origins[-1] - self.slice_origins,
            notes=(*self.notes, "The order of the slices was reversed."),
        )


def normalize_values(values: Voxels) -> Voxels:
    """Return `values` in native byte order, with non-finite ones replaced by the finite minimum."""
    if values.dtype.kind == "b":
        return values.astype(np.uint8)
    if values.dtype.kind != "f":
        return values.astype(values.dtype.newbyteorder("="), copy=False)
    values = values.astype(np.float32, copy=False)
    finite_mask = np.isfinite(values)
    if finite_mask.all():
        return values
    return np.where(finite_mask, values, values[finite_mask].min(initial=0))
