"""Finding the volumes among files and directories, and opening one."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from morpho_core.io.common import limits
from morpho_core.io.common.sources import (
    Paths,
    create_file_source,
    get_natural_sort_key,
    list_input_files,
    to_paths,
)
from morpho_core.model.errors import FileError, MorphoError, format_list
from morpho_core.model.progress import SILENT, Progress

from .file_types import get_volume_suffix, is_dicom_file, is_image_file
from .validation import MissingSliceError, translate_errors
from .volume import Volume


@dataclass(frozen=True)
class VolumeSource:
    """A volume that can be opened. `title` names files, so it is displayed and never stored.

    `read` takes the progress, and whether missing slices are allowed.
    """

    title: str
    location: Path
    read: Callable[[Progress, bool], Volume]


def read_volume(
    path: Paths,
    voxel_size: float | Sequence[float] | None = None,
    *,
    series: int | None = None,
    reverse_slices: bool = False,
    allow_missing_slices: bool = False,
    progress: Progress = SILENT,
) -> Volume:
    """Open a DICOM series, a NRRD, NIfTI or MetaImage file, or a stack of TIFF, PNG or BMP images.

    Slices are read on demand, so the volume may be larger than the memory. Warnings, such as of
    a duplicate slice, are logged and kept in the volume's `warnings`.

    Parameters
    ----------
    path : path or iterable of paths
        Files, or a directory, which is searched recursively. One slice stands for its whole series.
    voxel_size : float or (width, height, depth), optional
        In mm. It replaces the size in the files, and is required if they state none.
    series : int, optional
        Which of several volumes to open, from 1. Without it, the error lists them.
    reverse_slices : bool, default False
        Stack the slices in the opposite direction, which mirrors the specimen.
    allow_missing_slices : bool, default False
        Interpolate across gaps in a series, instead of raising an error.
    progress : Progress, optional
        Receives progress and can cancel. Silent by default.

    Returns
    -------
    Volume
        In mm, and in LPS if the files state an orientation. If they state a voxel size of exactly
        1 without a unit, which is a common placeholder, its `unit` is "".

    Raises
    ------
    MorphoError
        If a file is corrupt or past a limit, a slice is missing, no voxel size is known, or there
        are several volumes.
    """
    source = choose_source(find_volumes(path, progress.create_subrange(0, 0.5)), series)
    volume = source.read(progress.create_subrange(0.5, 1), allow_missing_slices)
    if voxel_size is not None:
        volume = volume.with_voxel_size(voxel_size)
    if not volume.has_voxel_size:
        raise FileError(source.location, "states no voxel size. Give the voxel size, in mm.")
    if not volume.unit:
        warning = (
            f"{source.location} states a voxel size of 1 and no unit, so lengths are in voxels."
        )
        volume = replace(volume, warnings=(*volume.warnings, warning))
    for warning in volume.warnings:
        logging.getLogger(__name__).warning("%s", warning)
    return volume.with_reversed_slices() if reverse_slices else volume


def choose_source(sources: Sequence[VolumeSource], series: int | None) -> VolumeSource:
    """Return the source numbered `series`, from 1, or the only one if `series` is `None`."""
    if series is None and len(sources) == 1:
        return sources[0]
    if series is not None and 1 <= series <= len(sources):
        return sources[series - 1]
    titles = "".join(f"\n{number}. {source.title}" for number, source in enumerate(sources, 1))
    raise MorphoError(f"Choose the series by its number, from 1 to {len(sources)}:{titles}")


def find_volumes(path: Paths, progress: Progress = SILENT) -> list[VolumeSource]:
    """Return the volumes in the files and directories at `path`. None raises `MorphoError`."""
    paths = to_paths(path)
    for named_path in paths:
        if not named_path.is_dir():
            create_file_source(named_path)
    files = sorted(list_input_files(paths), key=lambda file: get_natural_sort_key(str(file)))
    if len(files) > limits.MAX_FILES:
        raise FileError(paths[0], f"contains more than {limits.MAX_FILES:,} files. Open a subset.")
    is_single_file = len(paths) == 1 and not paths[0].is_dir()
    sources = [_create_file_source(file) for file in files if get_volume_suffix(file)]
    if images := [file for file in files if is_image_file(file)]:
        sources += _find_image_sources(images, is_single_file)
    other_files = [file for file in files if not (get_volume_suffix(file) or is_image_file(file))]
    if dicom_files := list(filter(is_dicom_file, other_files)):
        sources += _find_dicom_sources(dicom_files, is_single_file, progress)
    if not sources:
        raise MorphoError(
            f"No CT volume was found in {format_list(paths) or 'no files'}. Expected a DICOM "
            "series, a NRRD, NIfTI or MetaImage file, or numbered TIFF, PNG or BMP images."
        )
    return sources


def _create_file_source(path: Path) -> VolumeSource:
    def read_file(progress: Progress, allow_missing_slices: bool) -> Volume:
        match get_volume_suffix(path):
            case ".nrrd" | ".nhdr":
                from .nrrd_files import read_nrrd as read

                source_format = "NRRD"
            case ".mha" | ".mhd":
                from .metaimage import read_metaimage as read

                source_format = "MetaImage"
            case ".nii" | ".nii.gz":
                from .nifti import read_nifti as read

                source_format = "NIfTI"
            case _:
                from .image_stacks import read_multipage_tiff as read

                source_format = "TIFF"
        with translate_errors(path, source_format):
            return read(path, progress)

    return VolumeSource(path.name, path, read_file)


def _list_siblings(path: Path) -> list[Path]:
    return sorted(file for file in path.parent.iterdir() if not file.name.startswith("."))


def _add_warnings(volume: Volume, warnings: Sequence[str]) -> Volume:
    return replace(volume, warnings=(*volume.warnings, *warnings))


def _find_image_sources(images: list[Path], include_siblings: bool) -> list[VolumeSource]:
    from .image_stacks import Stack, group_stacks, is_multipage_tiff, read_stack

    if include_siblings and not is_multipage_tiff(images[0]):
        stacks = group_stacks(filter(is_image_file, _list_siblings(images[0])))
        stacks = [stack for stack in stacks if any(file == images[0] for _, file in stack)]
    else:
        stacks = [stack for stack in group_stacks(images) if not is_multipage_tiff(stack[0][1])]
    stacked_files = {file for stack in stacks for _, file in stack}
    single_files = [file for file in images if file not in stacked_files]
    multipage_files = list(filter(is_multipage_tiff, single_files))
    unused_names = format_list(file.name for file in single_files if file not in multipage_files)
    if unused_names and not stacks and not multipage_files:
        # This raises the specific error of a corrupt file.
        _check_single_image(single_files[0], include_siblings)
    warnings = (
        [f"Left out, as no part of the numbered stack: {unused_names}."] if unused_names else []
    )

    def read(stack: Stack, progress: Progress, allow_missing_slices: bool) -> Volume:
        return _add_warnings(read_stack(stack, allow_missing_slices), warnings)

    return [
        *map(_create_file_source, multipage_files),
        *(
            VolumeSource(
                f"{len(stack):,} images, {stack[0][1].parent.name}/{stack[0][1].name} onward",
                stack[0][1].parent,
                partial(read, stack),
            )
            for stack in stacks
        ),
    ]


def _check_single_image(path: Path, is_named: bool) -> None:
    from .image_stacks import read_image

    if is_named:
        read_image(path)
        raise FileError(path, "is a single image; expected a stack of numbered images, or pages.")


def _find_dicom_sources(
    files: list[Path], include_siblings: bool, progress: Progress
) -> list[VolumeSource]:
    from .dicom_frames import DicomFrame, read_frames
    from .dicom_series import Series, get_series_location, group_series, stack_series

    named_frames = read_frames(files[0]) if include_siblings else []
    if include_siblings and not named_frames:
        # A DICOMDIR stands for the directory that it indexes.
        files = list(filter(is_dicom_file, list_input_files(files[0].parent)))
    elif len(named_frames) == 1:
        files = list(filter(is_dicom_file, _list_siblings(files[0])))
    frames: list[DicomFrame] = []
    errors: list[FileError] = []
    for file in progress.track_items(files, "Reading DICOM headers"):
        try:
            frames += read_frames(file)
        except FileError as error:
            errors.append(error)
    all_series = group_series(frames)
    if named_frames:
        all_series = [series for series in all_series if named_frames[0] in series]
    if errors and not all_series:
        raise errors[0]

    def read(series: Series, progress: Progress, allow_missing_slices: bool) -> Volume:
        directories = {frame.path.parent for frame in series}
        series_errors = [error for error in errors if Path(error.path).parent in directories]
        if series_errors and not allow_missing_slices:
            raise MissingSliceError(series_errors[0].path, series_errors[0].problem)
        warnings = [f"Left out: {error}" for error in series_errors]
        return _add_warnings(stack_series(series, allow_missing_slices), warnings)

    return [
        VolumeSource(
            f"DICOM series {series[0].series_title}: {len(series):,} slices of "
            f"{series[0].shape[1]} × {series[0].shape[0]}, in {get_series_location(series).name}",
            get_series_location(series),
            partial(read, series),
        )
        for series in all_series
    ]
