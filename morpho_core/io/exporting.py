"""Export of a sample's landmarks and meshes in any supported format."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from numpy.typing import ArrayLike

from morpho_core.io.common.atomic import write_directory_atomically
from morpho_core.io.common.sources import PathName
from morpho_core.io.common.writing import match_suffix
from morpho_core.io.landmarks.morphologika import write_morphologika
from morpho_core.io.landmarks.nts import write_nts
from morpho_core.io.landmarks.slicer_fcsv import write_fcsv
from morpho_core.io.landmarks.slicer_markups import write_markups
from morpho_core.io.landmarks.tps import write_tps
from morpho_core.io.meshes.files import write_mesh
from morpho_core.io.tables.spreadsheets import TABLE_FORMATS
from morpho_core.io.tables.wide import write_wide_table
from morpho_core.model.errors import FileError
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.sample import Sample, as_sample

type _Writer = Callable[[Sample, Path], None]

_WRITERS: dict[str, tuple[str, _Writer]] = {
    **{suffix: (title, write_wide_table) for suffix, title in TABLE_FORMATS.items()},
    ".tps": ("TPS", write_tps),
    ".txt": ("Morphologika", write_morphologika),
    ".nts": ("NTS", write_nts),
    ".mrk.json": ("Slicer markups", write_markups),
    ".fcsv": ("Slicer fiducials", write_fcsv),
}
_SINGLE_SPECIMEN_SUFFIXES = (".mrk.json", ".fcsv")
_UNSAFE_IN_FILE_NAMES = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^[.~]|[. ]$')
# Windows reserves these device names, whatever follows the first dot.
_DEVICE_NAME = re.compile(
    r"^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³])(?= *(\.|$))", re.IGNORECASE
)
_MAX_FILE_NAME_BYTES = 200

LANDMARK_FORMATS = {suffix: title for suffix, (title, _) in _WRITERS.items()}


def write_landmarks(
    sample: Sample | ArrayLike, path: PathName, progress: Progress = SILENT
) -> Path:
    """Write landmarks in the format that the path's suffix selects.

    Slicer's formats hold one specimen, so ``apes.fcsv`` becomes a new directory ``apes`` with a
    file for each, or ``apes (2)`` if that exists. They are written in millimetres.

    Parameters
    ----------
    sample : Sample or (specimens, landmarks, 2 or 3) array
        The landmarks, with NaN where missing.
    path : str or path-like
        Ends in a key of `LANDMARK_FORMATS`. An existing file is replaced atomically.
    progress : Progress, optional
        Receives progress and can cancel. Silent by default.

    Returns
    -------
    pathlib.Path
        The file or directory that was written.

    Examples
    --------
    >>> import tempfile
    >>> import morpho_core as mc
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = mc.write_landmarks([[0, 1], [4, 1], [2, 5]], f"{directory}/triangle.tps")
    ...     mc.read_landmarks(path).coordinates.shape
    (1, 3, 2)
    """
    path, sample = Path(path), as_sample(sample)
    suffix = match_suffix(path, LANDMARK_FORMATS)
    _, write = _WRITERS[suffix]
    if not len(sample) or (not sample.landmark_count and suffix not in TABLE_FORMATS):
        raise FileError(path, "was not written, since there are no landmarks to put in it.")
    if len(sample) == 1 or suffix not in _SINGLE_SPECIMEN_SUFFIXES:
        write(sample, path)
        return path
    output_directory = path.with_name(path.name[: -len(suffix)] or "landmarks")
    return _write_specimen_files(sample, output_directory, suffix, write, progress)


def write_meshes(
    sample: Sample,
    output_directory: PathName,
    suffix: str = ".ply",
    progress: Progress = SILENT,
    *,
    ascii_ply: bool = False,
) -> Path:
    """Write each specimen's mesh into a new directory.

    Parameters
    ----------
    sample : Sample
        Specimens without a mesh are skipped.
    output_directory : str or path-like
        If it exists, it is left untouched, and ``(2)`` or the next free number is appended.
    suffix : {".ply", ".stl", ".obj"}, default ".ply"
        The format.
    progress : Progress, optional
        Receives progress and can cancel. Silent by default.
    ascii_ply : bool, default False
        Whether PLY files are written as text, which geomorph's ``read.ply`` requires.

    Returns
    -------
    pathlib.Path
        The directory that was written.
    """

    def write_specimen(specimen: Sample, path: Path) -> None:
        if mesh := specimen.meshes[0]:
            write_mesh(mesh, path, ascii_ply=ascii_ply)

    return _write_specimen_files(sample, Path(output_directory), suffix, write_specimen, progress)


def _write_specimen_files(
    sample: Sample, output_directory: Path, suffix: str, write: _Writer, progress: Progress
) -> Path:
    output_directory = find_unused_path(output_directory)
    with write_directory_atomically(output_directory) as temporary_directory:
        for index, name in enumerate(
            progress.track_items(make_file_names(sample.names), "Writing")
        ):
            write(sample.select(index), temporary_directory / f"{name}{suffix}")
    return output_directory


def find_unused_path(path: Path) -> Path:
    candidate, number = path, 1
    while candidate.exists():
        number += 1
        candidate = path.with_name(f"{path.name} ({number})")
    return candidate


def make_file_names(names: Iterable[str]) -> list[str]:
    """Return a file stem for each name that is valid and unique on every operating system."""
    stems_by_key: dict[str, str] = {}
    for name in names:
        truncated = name.encode()[:_MAX_FILE_NAME_BYTES].decode(errors="ignore")
        stem = _DEVICE_NAME.sub(r"\1_", _UNSAFE_IN_FILE_NAMES.sub("_", truncated))
        while not stem or stem.casefold() in stems_by_key:
            stem += "_"
        stems_by_key[stem.casefold()] = stem
    return list(stems_by_key.values())
