"""Reading files, directories and zip archives into samples."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from pathlib import Path

from morpho_core.io.common.grid import create_text_context, parse_delimited_text
from morpho_core.io.common.grouping import (
    NO_INDIVIDUAL_COLUMN,
    find_individual_column,
    infer_groups,
    infer_individuals,
)
from morpho_core.io.common.joining import (
    convert_mesh_unit,
    is_mostly_matched,
    join_meshes,
    join_table,
    share_meshes,
)
from morpho_core.io.common.read_context import ReadContext
from morpho_core.io.common.settings import DEFAULT_READ_SETTINGS, AmbiguousFileError, ReadSettings
from morpho_core.io.common.sources import (
    FileSource,
    PathName,
    Paths,
    create_file_source,
    find_sources,
    list_input_files,
    to_paths,
)
from morpho_core.io.tables.headers import is_numeric
from morpho_core.io.tables.measurements import read_measurements
from morpho_core.model.concatenation import adopt_scheme, concatenate_samples
from morpho_core.model.errors import FileError, MorphoError, format_list
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.sample import Sample, make_names_unique
from morpho_core.model.tree import is_tree

from .planar import drop_constant_axis
from .point_files import merge_single_point_files
from .pooling import SourceSample, create_mismatch_error, partition_by_scheme, pool_samples
from .reconciling import reconcile_files
from .registry import read_grids, read_source
from .segment_files import join_segment_files

type _NamedSample = tuple[str, Sample]


@dataclass(frozen=True)
class ImportResult:
    """The result of `read_files`.

    Attributes
    ----------
    samples : dict of str to Sample
        The samples, by display name.
    problems : tuple of str
        A message for each file or worksheet that was left out or kept apart.
    questions : tuple of str
        The names of the `ReadSettings` fields that would resolve the ambiguous files.
    fatal_problems : tuple of str
        The `problems` that should stop a script: an ambiguous file, or an unreadable one that was
        named directly.
    source_paths : tuple of Path
        The resolved path of every file on disk that was opened, including those in directories.
    """

    samples: dict[str, Sample]
    problems: tuple[str, ...] = ()
    questions: tuple[str, ...] = ()
    fatal_problems: tuple[str, ...] = ()
    source_paths: tuple[Path, ...] = ()


@dataclass
class _ParsedFiles:
    landmarks: list[SourceSample] = field(default_factory=list)
    tables: list[SourceSample] = field(default_factory=list)
    undigitised: list[SourceSample] = field(default_factory=list)
    trees: list[SourceSample] = field(default_factory=list)
    meshes: list[tuple[FileSource, Mesh]] = field(default_factory=list)
    errors: list[FileError] = field(default_factory=list)

    def replace_landmarks(self, outcomes: Iterable[SourceSample | FileError]) -> None:
        self.landmarks = []
        for outcome in outcomes:
            if isinstance(outcome, SourceSample):
                self.landmarks.append(outcome)
            else:
                self.errors.append(outcome)


def read_landmarks(
    path: Paths, settings: ReadSettings = DEFAULT_READ_SETTINGS, progress: Progress = SILENT
) -> Sample:
    """Read landmark files as one sample, with the columns of any tables among them.

    An unreadable worksheet, or file in a directory or archive, is logged and named in the
    sample's `notes`; the others are read.

    Parameters
    ----------
    path : path or iterable of paths
        Files, directories (searched recursively) and zip archives.
    settings : ReadSettings, optional
        What the files do not state. By default, everything is detected.
    progress : Progress, optional
        Receives the progress, and can cancel the read.

    Returns
    -------
    Sample
        The pooled specimens. Its `notes` list the assumptions that were made.

    Raises
    ------
    MorphoError
        If a named file is unreadable, any file is ambiguous, or the landmarks do not correspond.
    """
    paths = to_paths(path)
    parsed = _parse_files(paths, settings, progress, include_meshes=False)
    for error in parsed.errors:
        if not parsed.landmarks or _is_fatal_error(error, paths):
            raise error
    if not parsed.landmarks:
        advice = " A table needs titles such as x1, y1, z1." if parsed.tables else ""
        raise MorphoError(f"No landmarks were found in {format_list(paths) or 'no files'}.{advice}")
    largest_subset, *other_subsets = partition_by_scheme(parsed.landmarks)
    if other_subsets:
        raise create_mismatch_error(other_subsets[0][0], largest_subset)
    sample = pool_samples(largest_subset)
    for table in parsed.tables:
        sample = join_table(sample, table.sample) or sample
    omission_notes = [f"Left out: {error}" for error in parsed.errors]
    for note in omission_notes:
        logging.getLogger(__name__).warning("%s", note)
    _check_individual_column([sample], settings)
    return _assign_column_roles(replace(sample, notes=(*sample.notes, *omission_notes)), settings)


def read_table(path: PathName) -> Sample:
    """Read a table of measurements, with every cell as it was typed.

    Parameters
    ----------
    path : path
        A delimited text file, or a workbook, whose first worksheet of data is read.

    Returns
    -------
    Sample
        One specimen for each row, with `columns` and no landmarks.
    """
    context = ReadContext(create_file_source(path))
    return _assign_column_roles(read_measurements(context, read_grids(context)[0]))


def read_pasted_table(text: str) -> Sample:
    """Read a table from the clipboard's `text`, as `read_table` reads a file."""
    context = create_text_context(text)
    grid = parse_delimited_text(context, pasted=True)
    return _assign_column_roles(read_measurements(context, grid))


def read_files(
    paths: Paths, progress: Progress = SILENT, settings: ReadSettings = DEFAULT_READ_SETTINGS
) -> ImportResult:
    """Read any mixture of landmarks, meshes and tables, and join them by specimen name.

    A TPS file comes with the photographs that its IMAGE lines name, if they are beside it.

    Parameters
    ----------
    paths : path or iterable of paths
        Files, directories (searched recursively) and zip archives.
    progress : Progress, optional
        Receives the progress, and can cancel the read.
    settings : ReadSettings, optional
        What the files do not state. By default, everything is detected.

    Returns
    -------
    ImportResult
        One sample for each set of corresponding landmarks, for the remaining meshes and for each
        remaining table; and the problems. An unreadable file raises no exception.
    """
    paths = to_paths(paths)
    parsed = _parse_files(paths, settings, progress, include_meshes=True)
    _attach_single_mesh(parsed)
    subsets = partition_by_scheme(parsed.landmarks)
    problems = [str(error) for error in parsed.errors]
    for subset in subsets[1:]:
        problems += [
            str(create_mismatch_error(part, subsets[0]))
            for part in subset
            if _is_isolated_mismatch(part, subset, subsets[0])
        ]
    named_samples = [
        (_choose_sample_name([part.source for part in subset]), pool_samples(subset))
        for subset in subsets
    ]
    named_samples = _join_meshes(named_samples, parsed.meshes)
    named_samples += [(part.source.stem, part.sample) for part in parsed.undigitised]
    named_samples = _join_tables(named_samples, parsed.tables)
    named_samples += [(f"{tree.source.stem} tree", tree.sample) for tree in parsed.trees]
    if not named_samples and not problems:
        problems = [f"No landmarks, meshes or tables were found in {format_list(paths)}."]
    names = make_names_unique(name for name, _ in named_samples)
    _check_individual_column([sample for _, sample in named_samples], settings)
    samples = [_assign_column_roles(sample, settings) for _, sample in named_samples]
    questions = (error.setting for error in parsed.errors if isinstance(error, AmbiguousFileError))
    return ImportResult(
        dict(zip(names, samples, strict=True)),
        tuple(problems),
        tuple(dict.fromkeys(questions)),
        tuple(str(error) for error in parsed.errors if _is_fatal_error(error, paths)),
        list_input_files(paths),
    )


def _assign_column_roles(sample: Sample, settings: ReadSettings = DEFAULT_READ_SETTINGS) -> Sample:
    if is_tree(sample):
        return sample
    return infer_individuals(infer_groups(sample), settings.individual)


def _check_individual_column(samples: Sequence[Sample], settings: ReadSettings) -> None:
    title = settings.individual.strip()
    if not samples or title.casefold() in ("", NO_INDIVIDUAL_COLUMN):
        return
    if not any(find_individual_column(sample, title) for sample in samples):
        titles = format_list(f"“{other}”" for sample in samples for other in sample.columns)
        raise MorphoError(f"Individual: there is no column “{title}”. Columns: {titles or 'none'}.")


def _is_fatal_error(error: FileError, named_paths: Sequence[Path]) -> bool:
    return isinstance(error, AmbiguousFileError) or Path(error.path) in named_paths


def _parse_files(
    paths: list[Path], settings: ReadSettings, progress: Progress, include_meshes: bool
) -> _ParsedFiles:
    parsed = _ParsedFiles()
    landmark_files: list[tuple[ReadContext, SourceSample]] = []
    with ExitStack() as archives:
        entries = [entry for path in dict.fromkeys(paths) for entry in find_sources(path, archives)]
        parsed.errors = [entry for entry in entries if isinstance(entry, FileError)]
        sources = [entry for entry in entries if isinstance(entry, FileSource)]
        offsets = list(accumulate((source.size + 1 for source in sources), initial=0))
        for source, (start, end) in zip(sources, pairwise(offsets), strict=True):
            file_progress = progress.create_subrange(start / offsets[-1], end / offsets[-1])
            file_progress(0, f"Reading {source.stem}")
            context = ReadContext(
                source, settings, file_progress, include_photographs=include_meshes
            )
            try:
                contents = read_source(context, include_meshes)
            except FileError as error:
                contents = [(source, error)]
            for content_source, content in contents:
                if isinstance(content, FileError):
                    parsed.errors.append(content)
                elif isinstance(content, Mesh):
                    parsed.meshes.append((content_source, content))
                elif content.landmark_count:
                    # The copy of the context releases its cached text.
                    landmark_files.append((replace(context), SourceSample(content_source, content)))
                elif content.photographs:
                    parsed.undigitised.append(SourceSample(content_source, content))
                elif is_tree(content):
                    parsed.trees.append(SourceSample(content_source, content))
                else:
                    parsed.tables.append(SourceSample(content_source, content))
    parsed.replace_landmarks(reconcile_files(landmark_files))
    parsed.landmarks = merge_single_point_files(parsed.landmarks)
    parsed.replace_landmarks(join_segment_files(parsed.landmarks, settings))
    # Landmarks that come with meshes lie on them, and so are 3D.
    if settings.dimensions != "3" and not parsed.meshes:
        parsed.landmarks = drop_constant_axis(parsed.landmarks)
    return parsed


def _attach_single_mesh(parsed: _ParsedFiles) -> None:
    """Attach one mesh to the one specimen that was opened with it, regardless of their names."""
    if len(parsed.meshes) != 1:
        return
    source, mesh = parsed.meshes[0]
    if any(not join_meshes(part.sample, [mesh])[1] for part in parsed.landmarks):
        return
    siblings = [part for part in parsed.landmarks if part.source.container == source.container]
    if len({part.sample.names for part in siblings}) != 1:
        return
    part = siblings[0]
    if len(part.sample) == 1 and part.sample.dimensions == 3:
        sample = part.sample.with_mesh(0, convert_mesh_unit(mesh, part.sample.unit))
        parsed.landmarks[parsed.landmarks.index(part)] = replace(part, sample=sample)
        parsed.meshes.clear()


def _join_meshes(
    named_samples: Sequence[_NamedSample], mesh_files: Sequence[tuple[FileSource, Mesh]]
) -> list[_NamedSample]:
    """Attach meshes to specimens by name; the remaining meshes become a sample of scans.

    A mesh that only an individual's name matches is in both: once as a scan, and with each
    digitization of that individual.
    """
    meshes = all_meshes = [mesh for _, mesh in mesh_files]
    joined_samples = []
    for name, sample in named_samples:
        joined, meshes = join_meshes(sample, meshes)
        joined_samples.append((name, joined))
    if meshes:
        remaining = set(meshes)
        sources = [source for source, mesh in mesh_files if mesh in remaining]
        scans = _build_scan_sample(sources, meshes)
        if len(joined_samples) == 1 and _is_partly_digitised(joined_samples[0][1], mesh_files):
            digitised = joined_samples[0][1]
            pooled = concatenate_samples([digitised, adopt_scheme(scans, digitised.scheme)])
            pooled = replace(
                pooled, unit=digitised.unit, frame=digitised.frame, notes=digitised.notes
            )
            return [(_choose_sample_name(sources, "Scans"), pooled)]
        name = _choose_sample_name(sources, "Scans")
        is_name_used = any(name == other for other, _ in joined_samples)
        joined_samples.append((f"{name} scans" if is_name_used else name, scans))
    return [
        (name, share_meshes(sample, all_meshes) if sample.landmark_count else sample)
        for name, sample in joined_samples
    ]


def _is_partly_digitised(sample: Sample, mesh_files: Sequence[tuple[FileSource, Mesh]]) -> bool:
    """Whether the meshes are one directory of one unit, and hold the scans of all of `sample`."""
    origins = {(source.container, source.directory_name, mesh.unit) for source, mesh in mesh_files}
    is_one_directory = len(origins) == 1 and bool(mesh_files[0][0].container)
    is_same_unit = mesh_files[0][1].unit in ("", sample.unit) or not sample.unit
    return is_one_directory and is_same_unit and sample.dimensions == 3 and all(sample.meshes)


def _join_tables(
    named_samples: Sequence[_NamedSample], tables: Sequence[SourceSample]
) -> list[_NamedSample]:
    """Join tables to specimens by name; a mostly unmatched table becomes a sample too."""
    table_samples = []
    for table in tables:
        named_samples = [
            (name, join_table(sample, table.sample) or sample) for name, sample in named_samples
        ]
        is_joined = any(is_mostly_matched(sample, table.sample) for _, sample in named_samples)
        if not is_joined and not _is_prose(table):
            table_samples.append((table.source.stem, table.sample))
    return [*named_samples, *table_samples]


def _is_isolated_mismatch(
    part: SourceSample, subset: Sequence[SourceSample], largest_subset: Sequence[SourceSample]
) -> bool:
    """Whether `part` is one deviant specimen in a directory, rather than a second sample."""
    directory_name = part.source.directory_name
    sibling_count = sum(other.source.directory_name == directory_name for other in largest_subset)
    return len(part.sample) == 1 and sibling_count > 2 * len(subset)


def _is_prose(table: SourceSample) -> bool:
    """Whether `table` is a text file of notes that was found in a directory."""
    is_text_member = bool(table.source.container) and table.source.suffix == ".txt"
    return is_text_member and not any(map(is_numeric, table.sample.columns.values()))


def _build_scan_sample(sources: Sequence[FileSource], meshes: Sequence[Mesh]) -> Sample:
    directories = tuple(source.directory_name for source in sources)
    units, frames = {mesh.unit for mesh in meshes}, {mesh.frame for mesh in meshes}
    return Sample(
        meshes=tuple(meshes),
        columns={"folder": directories} if 1 < len(set(directories)) < len(directories) else {},
        unit=units.pop() if len(units) == 1 else "",
        frame=frames.pop() if len(frames) == 1 else "",
    )


def _choose_sample_name(sources: Sequence[FileSource], default: str = "Landmarks") -> str:
    if len(sources) == 1 and not sources[0].container:
        return sources[0].stem
    if containers := dict.fromkeys(source.container for source in sources if source.container):
        return format_list(containers, 2)
    return sources[0].directory_name or default
