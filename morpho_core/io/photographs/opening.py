"""Reading photographs as a sample that awaits its landmarks."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from morpho_core.io.common.grouping import infer_groups
from morpho_core.io.common.sources import (
    FileSource,
    Paths,
    create_file_source,
    get_natural_sort_key,
    get_stem,
    list_input_files,
    to_paths,
)
from morpho_core.model.arrays import hash_array
from morpho_core.model.concatenation import concatenate_samples
from morpho_core.model.errors import FileError, MorphoError, format_list
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.sample import Sample, make_names_unique

from .file_types import NOTE_PREFIX, is_photograph_file
from .images import check_total_size, orient_photograph, read_photograph
from .scales import PIXEL_UNIT


def read_photographs(paths: Paths, progress: Progress = SILENT) -> Sample:
    """Read JPEG, PNG, TIFF and BMP photographs as a 2D sample that has no landmarks yet.

    An unreadable file is named in the sample's `notes`; the others are read.

    Parameters
    ----------
    paths : path or iterable of paths
        Files, and directories, which are searched recursively.
    progress : Progress, optional
        Receives the progress, and can cancel the read.

    Returns
    -------
    Sample
        One specimen for each photograph, in the unit "px". Subdirectories become groups.
    """
    paths = to_paths(paths)
    sources = _find_photographs(paths)
    check_total_size(list(sources.values()))
    photographs, directories, errors = [], [], []
    for path, source in progress.track_items(sources.items(), "Reading photographs"):
        roots = (root.resolve() for root in paths if path.parent.is_relative_to(root.resolve()))
        file_name = path.relative_to(next(roots, path.parent)).as_posix()
        try:
            photographs.append(read_photograph(source, file_name))
            directories.append(path.parent.name)
        except FileError as error:
            errors.append(error)
    if errors and not photographs:
        raise errors[0]
    if not photographs:
        raise MorphoError(f"No JPEG, PNG, TIFF or BMP files were found in {format_list(paths)}.")
    has_groups = 1 < len(set(directories)) < len(directories)
    sample = Sample(
        np.empty((len(photographs), 0, 2)),
        make_names_unique(get_stem(photograph.file_name) for photograph in photographs),
        columns={"folder": tuple(directories)} if has_groups else {},
        unit=PIXEL_UNIT,
        photographs=tuple(photographs),
        notes=tuple(f"{NOTE_PREFIX}left out {error}" for error in errors),
    )
    return replace(sample, group_by="folder") if has_groups else infer_groups(sample)


def _find_photographs(paths: Sequence[Path]) -> dict[Path, FileSource]:
    files = [
        file
        for path in paths
        for file in list_input_files(path)
        if is_photograph_file(file) or not path.is_dir()
    ]
    files.sort(key=lambda file: get_natural_sort_key(str(file)))
    return {file: create_file_source(file) for file in files}


def append_photographs(sample: Sample, added: Sample) -> Sample:
    """Return `sample` with the photographs of `added` as new specimens, without landmarks.

    One that `sample` names but lacks is filled in. One that it already has is skipped.
    """
    photographs = list(sample.photographs)
    absent_indices = {
        get_stem(photograph.file_name).casefold(): index
        for index, photograph in enumerate(photographs)
        if photograph and not photograph.has_image
    }
    existing = {hash_array(photograph.data) for photograph in photographs if photograph}
    new_indices = []
    for added_index, photograph in enumerate(added.photographs):
        assert photograph is not None
        stem = get_stem(photograph.file_name)
        index = absent_indices.pop(stem.casefold(), None)
        if index is not None and (absent := photographs[index]):
            if sample.missing[index].all() and absent.withheld_points is None:
                image = photograph
            else:
                image = orient_photograph(photograph, absent.orientation)
            photographs[index] = replace(
                absent,
                data=image.data,
                width=image.width,
                height=image.height,
                orientation=image.orientation,
            )
        elif hash_array(photograph.data) not in existing:
            new_indices.append(added_index)
    sample, added = replace(sample, photographs=tuple(photographs)), added.select(new_indices)
    blank = Sample(
        np.full((len(added), sample.landmark_count, 2), np.nan),
        added.names,
        columns=added.columns,
        unit=sample.unit,
        frame=sample.frame,
        photographs=added.photographs,
    )
    return replace(concatenate_samples([sample, blank]), notes=sample.notes)
