"""Stacks of numbered images, and multi-page TIFF files."""

import re
import threading
import weakref
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from defusedxml import ElementTree

from morpho_core.io.common.conventions import MILLIMETRES_PER_UNIT, parse_unit
from morpho_core.model.errors import FileError, format_count, format_list
from morpho_core.model.progress import Progress

from .raw_voxels import open_raw_slices
from .validation import MissingSliceError, check_shape, translate_errors
from .volume import Volume, Voxels

# The number and path of each image, in order of number.
type Stack = list[tuple[int, Path]]

TIFF_SUFFIXES = (".tif", ".tiff")
_LAST_NUMBER = re.compile(r"(.*?)([0-9]{1,9})([^0-9]*)")


def group_stacks(paths: Iterable[Path]) -> list[Stack]:
    """Group the images of each directory whose names differ only in their last number."""
    stacks: defaultdict[object, Stack] = defaultdict(list)
    for path in paths:
        if match := _LAST_NUMBER.fullmatch(path.stem.casefold()):
            suffix = path.suffix.lower().replace(".tiff", ".tif")
            stacks[path.parent, match[1], match[3], suffix].append((int(match[2]), path))
    return [sorted(stack) for stack in stacks.values() if len(stack) > 1]


def read_image(path: Path) -> Voxels:
    """Return the (rows, columns) values of a grey image, even if it is stored as RGB."""
    suffix = path.suffix.lower()
    with translate_errors(path, suffix[1:].upper()):
        if suffix in TIFF_SUFFIXES:
            with tifffile.TiffFile(path) as file:
                page = file.pages.first
                check_shape(path, (2, page.imagelength, page.imagewidth))
                pixels = page.asarray()
        else:
            encoded = path.read_bytes()
            codec = suffix[1:]
            info = getattr(imagecodecs, f"{codec}_info")(encoded)
            check_shape(path, (2, *info["shape"][:2]))
            pixels = getattr(imagecodecs, f"{codec}_decode")(encoded)
    return _convert_to_grey(path, pixels)


def _convert_to_grey(path: Path, pixels: Voxels) -> Voxels:
    if pixels.ndim == 2:
        return pixels
    channel_count = pixels.shape[2]
    if channel_count > 4 or (channel_count > 2 and (pixels[..., :1] != pixels[..., 1:3]).any()):
        raise FileError(path, "is a colour image; expected the grey values of a CT slice.")
    return pixels[..., 0]


def read_stack(stack: Stack, allow_missing_slices: bool) -> Volume:
    """Open `stack`. Images state no distance between slices, so it has no voxel size."""
    for (number, path), (next_number, next_path) in pairwise(stack):
        if number == next_number:
            raise FileError(
                next_path, f"is a duplicate slice: it has the number of {path.name}. Remove one."
            )
    numbers, paths = np.array([number for number, _ in stack]), [path for _, path in stack]
    first_slice = read_image(paths[0])
    check_shape(paths[0].parent, (len(paths), *first_slice.shape))
    number_step = np.diff(numbers).min()
    gaps = [
        f"{paths[index].name} and {paths[index + 1].name}"
        for index in np.flatnonzero(np.diff(numbers) > number_step)
    ]
    notes, warnings = [], []
    if gaps:
        warnings.append(f"Slices are missing between {format_list(gaps)}.")
        if not allow_missing_slices:
            raise MissingSliceError(paths[0].parent, f"{warnings[0]} Copy the stack again.")
        notes.append(f"The surface was interpolated across {format_count(len(gaps), 'gap')}.")
    if number_step > 1:
        warnings.append(
            f"The images are numbered in steps of {number_step}. The depth of a voxel is the "
            "distance from one of these images to the next."
        )

    def read_slice(index: int) -> Voxels:
        pixels = read_image(paths[index])
        if (pixels.shape, pixels.dtype) != (first_slice.shape, first_slice.dtype):
            raise FileError(
                paths[index],
                f"has {_describe_pixels(pixels)}; expected {_describe_pixels(first_slice)}, as in "
                f"{paths[0].name}. Remove or replace it.",
            )
        return pixels

    volume = Volume.from_axes(
        (len(paths), *first_slice.shape),
        read_slice,
        np.eye(3),
        np.zeros(3),
        has_voxel_size=False,
        source_format="stack of images",
        notes=tuple(notes),
        warnings=tuple(warnings),
        paths=tuple(paths),
    )
    return replace(volume, slice_origins=np.outer((numbers - numbers[0]) / number_step, (0, 0, 1)))


def _describe_pixels(pixels: Voxels) -> str:
    return f"{pixels.shape[1]} × {pixels.shape[0]} pixels of type {pixels.dtype}"


def is_multipage_tiff(path: Path) -> bool:
    """Return whether `path` holds several slices. An unreadable file holds none."""
    if path.suffix.lower() not in TIFF_SUFFIXES:
        return False
    try:
        with translate_errors(path, "TIFF"), tifffile.TiffFile(path) as file:
            return len(_get_grey_shape(file.series[0])) > 2
    except FileError:
        return False


def _get_grey_shape(series: tifffile.TiffPageSeries) -> list[int]:
    return [size for size, axis in zip(series.shape, series.axes, strict=True) if axis != "S"]


def read_multipage_tiff(path: Path, progress: Progress) -> Volume:
    """Open a TIFF file of several pages, with the voxel size of its ImageJ or OME metadata."""
    file, lock = tifffile.TiffFile(path), threading.Lock()

    def read_page(index: int) -> Voxels:
        with lock, translate_errors(path, "TIFF"):
            return _convert_to_grey(path, series.asarray(key=index))

    # The file is closed when the last volume that reads its pages is freed.
    weakref.finalize(read_page, file.close)
    series = file.series[0]
    shape = _get_grey_shape(series)
    check_shape(path, shape)
    declared_count = (file.imagej_metadata or {}).get("images", shape[0])
    if declared_count != shape[0]:
        raise ValueError(f"it holds {shape[0]} of its {declared_count} slices")
    read_slice = read_page
    if series.dataoffset is not None and "S" not in series.axes:
        dtype = series.dtype.newbyteorder(file.byteorder)
        read_slice = open_raw_slices(path, shape, dtype, progress, offset=series.dataoffset)  # type: ignore[assignment]
    voxel_size = _read_voxel_size(file)
    return Volume.from_axes(
        shape,
        read_slice,
        np.diag(voxel_size or (1, 1, 1)),
        np.zeros(3),
        has_voxel_size=bool(voxel_size),
        source_format="multi-page TIFF file",
        paths=(path,),
    )


def _read_voxel_size(file: tifffile.TiffFile) -> Sequence[float]:
    """Return the width, height and depth in mm, or nothing. A printing resolution is ignored."""
    if file.ome_metadata:
        pixels = ElementTree.fromstring(file.ome_metadata).find(".//{*}Pixels")
        sizes = [float(pixels.get(f"PhysicalSize{axis}", 0)) for axis in "XYZ"]
        units = [pixels.get(f"PhysicalSize{axis}Unit", "um") for axis in "XYZ"]
    elif metadata := file.imagej_metadata:
        resolution = file.pages.first.get_resolution()
        sizes = [*(1 / (value or np.inf) for value in resolution), metadata.get("spacing", 0)]
        unit = str(metadata.get("unit", ""))
        units = [str(metadata.get(f"{axis}unit", unit)).replace("\\u00B5", "u") for axis in "xyz"]
    else:
        return ()
    scales = [MILLIMETRES_PER_UNIT.get(parse_unit(unit), 0) for unit in units]
    voxel_size = np.multiply(sizes, scales)
    return voxel_size.tolist() if (np.isfinite(voxel_size) & (voxel_size > 0)).all() else ()
