"""The limits and error reporting that all volume readers share."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from morpho_core.model.errors import Cancelled, FileError, MorphoError

from .volume import Volume

MAX_SLICE_SIDE = 8_192
MAX_SLICES = 20_000
MAX_VOXELS = 30_000_000_000
# The minimum volume of a voxel, relative to a rectangular one with the same edge lengths.
_MIN_RELATIVE_DETERMINANT = 0.05


class MissingSliceError(FileError):
    """A series with a gap. It can be read with `allow_missing_slices`."""


@contextmanager
def translate_errors(path: Path, source_format: str) -> Iterator[None]:
    """Convert the exceptions of a parser or codec, which have no common base, to `FileError`."""
    try:
        yield
    except MorphoError, Cancelled, MemoryError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise FileError(path, f"could not be read ({error.strerror}).") from error
        detail = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        raise FileError(
            path, f"is not a valid {source_format} file ({detail}). Export or copy it again."
        ) from error


def check_shape(path: Path, shape: Sequence[int]) -> None:
    """Raise `FileError` unless `shape` is (slices, rows, columns) within the limits."""
    description = " × ".join(f"{count:,}" for count in shape[::-1])
    if len(shape) != 3 or min(shape) < 2:
        raise FileError(
            path,
            f"has {description} values; expected one grey value for each voxel, in at least 2 "
            "columns, rows and slices.",
        )
    voxel_count = math.prod(map(int, shape))
    if shape[0] > MAX_SLICES or max(shape[1:]) > MAX_SLICE_SIDE or voxel_count > MAX_VOXELS:
        raise FileError(
            path,
            f"has {description} voxels. The limits are {MAX_SLICE_SIDE:,} × {MAX_SLICE_SIDE:,} in "
            f"a slice, {MAX_SLICES:,} slices and {MAX_VOXELS / 1e9:g} billion voxels. Export a "
            "cropped or binned copy.",
        )


def check_geometry(path: Path, volume: Volume) -> None:
    """Raise `FileError` if the voxel axes are not finite, or are nearly coplanar."""
    axes = np.array(
        [volume.column_step, volume.row_step, np.diff(volume.slice_origins[:2].T)[:, 0]]
    )
    is_finite = np.isfinite(axes).all() and np.isfinite(volume.slice_origins).all()
    lengths = np.linalg.norm(axes, axis=1)
    if not is_finite or abs(np.linalg.det(axes)) <= _MIN_RELATIVE_DETERMINANT * lengths.prod():
        raise FileError(
            path,
            f"has the voxel axes {axes.tolist()} and origin {volume.slice_origins[0].tolist()}; "
            "expected three independent directions and finite numbers. Export it again.",
        )


def flag_placeholder_size(volume: Volume) -> Volume:
    """Clear the unit if each spacing is 1, which programs write where they know no voxel size."""
    if not volume.has_voxel_size or not np.allclose(volume.spacing, 1, rtol=0, atol=1e-9):
        return volume
    return replace(volume, unit="")
