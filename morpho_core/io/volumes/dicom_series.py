"""Grouping DICOM frames into series, and stacking a series by slice position."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from morpho_core.io.common.sources import get_natural_sort_key
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import FileError, format_count, format_list

from .dicom_frames import DicomFrame
from .validation import MissingSliceError, check_geometry, check_shape
from .volume import Volume

type Series = list[DicomFrame]

# In mm. Frames that are closer have the same position.
_POSITION_TOLERANCE = 1e-4
# In direction cosines, and relative to the pixel spacing.
_GRID_TOLERANCE = 1e-3
# A gap of at least this many times the spacing on both sides of it is a missing slice.
_MIN_GAP_RATIO = 1.75
_MIN_TILT_DEGREES = 0.1


def group_series(frames: Iterable[DicomFrame]) -> list[Series]:
    """Return the sets of at least two frames that have one series, size and orientation.

    A series that repeats its positions is split by directory, or else by acquisition.
    """
    all_series = [
        part
        for series in _group_frames(frames, lambda frame: (frame.series_uid, frame.shape))
        for part in _group_by_grid(series)
    ]
    for get_key in (lambda frame: frame.path.parent, lambda frame: frame.acquisition_number):
        all_series = [part for series in all_series for part in _split_repeats(series, get_key)]
    return [series for series in all_series if len(series) > 1]


def _group_frames(
    frames: Iterable[DicomFrame], get_key: Callable[[DicomFrame], Hashable]
) -> list[Series]:
    groups: defaultdict[Hashable, Series] = defaultdict(list)
    for frame in frames:
        groups[get_key(frame)].append(frame)
    return list(groups.values())


def _group_by_grid(series: Series) -> list[Series]:
    groups: list[Series] = []
    for part in _group_frames(series, lambda frame: (frame.orientation, frame.pixel_spacing)):
        if matching := next((group for group in groups if _has_same_grid(group[0], part[0])), None):
            matching.extend(part)
        else:
            groups.append(part)
    return groups


def _has_same_grid(first: DicomFrame, second: DicomFrame) -> bool:
    return (
        len(first.orientation) == len(second.orientation)
        and len(first.pixel_spacing) == len(second.pixel_spacing)
        and np.allclose(first.orientation, second.orientation, atol=_GRID_TOLERANCE)
        and np.allclose(first.pixel_spacing, second.pixel_spacing, rtol=_GRID_TOLERANCE)
    )


def _split_repeats(series: Series, get_key: Callable[[DicomFrame], Hashable]) -> list[Series]:
    position_count = len({frame.position for frame in series})
    parts = _group_frames(series, get_key)
    is_repeated = 2 * position_count <= len(series) and min(map(len, parts)) > 1
    return parts if is_repeated else [series]


def stack_series(series: Series, allow_missing_slices: bool) -> Volume:
    """Return the volume of `series`. A conflicting duplicate or a missing slice raises an error."""
    first, directory = series[0], series[0].path.parent
    check_shape(directory, (len(series), *first.shape))
    has_positions = (
        all(frame.position for frame in series)
        and len({frame.position for frame in series}) > 1
        and any(first.orientation)
    )
    directions = np.reshape(first.orientation, (2, 3)) if has_positions else np.eye(3)[:2]
    normal = np.cross(*directions)
    frames = sorted(series, key=lambda frame: get_natural_sort_key(str(frame.path)))
    if has_positions:
        origins = np.array([frame.position for frame in frames])
    else:
        origins = np.outer(_list_slice_numbers(frames), normal)
    order = np.argsort(origins @ normal, kind="stable")
    frames, origins = [frames[index] for index in order], origins[order]
    unique_indices, warnings = _drop_duplicates(frames, origins @ normal)
    frames, origins = [frames[index] for index in unique_indices], origins[unique_indices]
    check_shape(directory, (len(frames), *first.shape))
    notes = []
    if gaps := _describe_gaps(frames, origins @ normal, has_positions):
        warnings.append(f"Slices are missing between {format_list(gaps)}.")
        if not allow_missing_slices:
            raise MissingSliceError(directory, f"{warnings[-1]} Copy the series again.")
        notes.append(f"The surface was interpolated across {format_count(len(gaps), 'gap')}.")
    if any(frame.is_lossy for frame in frames):
        notes.append("The images had been compressed with loss.")
    has_pixel_size = min(first.pixel_spacing, default=0) > 0
    row_spacing, column_spacing = first.pixel_spacing if has_pixel_size else (1, 1)
    dtype = np.int16 if all(frame.fits_int16 for frame in frames) else np.float32
    volume = Volume(
        shape=(len(frames), *first.shape),
        read_slice=lambda index: frames[index].read_pixels(dtype),
        slice_origins=origins,
        row_step=row_spacing * directions[1],
        column_step=column_spacing * directions[0],
        frame="LPS" if has_positions else "",
        has_voxel_size=has_positions and has_pixel_size,
        source_format="DICOM series",
        notes=(*notes, *(_describe_stacking(origins, normal) if has_positions else ())),
        warnings=tuple(warnings),
        paths=tuple(dict.fromkeys(frame.path for frame in series)),
    )
    check_geometry(first.path, volume)
    return volume


def _list_slice_numbers(frames: Series) -> Sequence[int]:
    """Return the instance numbers or, if they do not distinguish the frames, the file order."""
    numbers = [frame.instance_number for frame in frames if frame.instance_number is not None]
    return numbers if len(numbers) == len(frames) and len(set(numbers)) > 1 else range(len(frames))


def _drop_duplicates(frames: Series, offsets: FloatArray) -> tuple[list[int], list[str]]:
    """Return the indices of the frames with distinct `offsets`, and a warning about the others."""
    unique_indices, descriptions = [0], []
    for index, frame in enumerate(frames[1:], 1):
        original = frames[unique_indices[-1]]
        if offsets[index] - offsets[unique_indices[-1]] > _POSITION_TOLERANCE:
            unique_indices.append(index)
        elif np.array_equal(frame.read_pixels(np.float32), original.read_pixels(np.float32)):
            descriptions.append(f"{frame.name} (a copy of {original.name})")
        else:
            raise FileError(
                frame.path,
                f"is a duplicate slice: it has the position of {original.name}, but other pixels. "
                "Remove one of them.",
            )
    warning = f"Duplicate slices were left out: {format_list(descriptions)}."
    return unique_indices, [warning] if descriptions else []


def _describe_gaps(frames: Series, offsets: FloatArray, has_positions: bool) -> list[str]:
    """Describe each gap. A run of wider steps is a change of spacing, not a series of gaps."""
    steps = np.diff(offsets)
    if len(steps) < 2:
        return []
    padded = np.pad(steps, 1)
    is_isolated = steps >= _MIN_GAP_RATIO * np.maximum(padded[:-2], padded[2:])
    # Two adjacent gaps are isolated from the steps around the pair.
    padded = np.pad(steps, 2)
    surrounding = np.maximum(padded[1:-4], padded[4:-1])
    pair_mask = (np.minimum(steps[:-1], steps[1:]) >= _MIN_GAP_RATIO * surrounding) & (
        len(steps) > 4
    )
    is_gap = is_isolated | np.append(pair_mask, False) | np.append(False, pair_mask)
    descriptions = []
    for index, (before, after) in enumerate(pairwise(frames)):
        numbers = before.instance_number, after.instance_number
        is_consecutive = None not in numbers and abs(np.subtract(*numbers)) == 1  # type: ignore[arg-type]
        # Exporters renumber slices, so a gap amid equal steps counts despite consecutive numbers.
        is_between_equal_steps = 0 < index < len(steps) - 1 and np.isclose(
            steps[index - 1], steps[index + 1], rtol=0.05
        )
        if is_gap[index] and (is_between_equal_steps or not is_consecutive):
            distance = f" ({steps[index]:.4g} mm apart)" if has_positions else ""
            descriptions.append(f"{before.name} and {after.name}{distance}")
    return descriptions


def _describe_stacking(origins: FloatArray, normal: FloatArray) -> list[str]:
    notes = []
    direction, steps = origins[-1] - origins[0], np.diff(origins @ normal)
    tilt = np.degrees(np.arctan2(np.linalg.norm(np.cross(direction, normal)), direction @ normal))
    if tilt > _MIN_TILT_DEGREES:
        notes.append(f"The gantry tilt of {tilt:.1f}° was corrected.")
    if steps.max() > 1.05 * steps.min():
        notes.append(
            f"The slices were {steps.min():.4g} to {steps.max():.4g} mm apart, and each was placed "
            "at its own position."
        )
    return notes


def get_series_location(series: Series) -> Path:
    """Return the file of a multi-frame series, or else the directory of its first file."""
    return series[0].path if series[0].frame_index is not None else series[0].path.parent
