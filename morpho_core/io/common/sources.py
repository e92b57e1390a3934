"""Resolving input paths (files, directories and zip archives) to readable sources."""

import lzma
import os
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO

from morpho_core.model.errors import FileError

from . import limits

type PathName = str | os.PathLike[str]
type Paths = PathName | Iterable[PathName]

_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError)
_READ_ERRORS = (OSError, ValueError, OverflowError, *_ARCHIVE_ERRORS)
_SUFFIX = re.compile(r"(?<=.)(\.mrk)?\.[a-z][a-z0-9]{1,12}$", re.IGNORECASE)
_PROJECT_SUFFIX = re.compile(r"\.morpho(-journal|-wal|-shm)?$", re.IGNORECASE)


@dataclass(frozen=True)
class FileSource:
    """One file, archive member or worksheet.

    `container` is the name of the input directory or archive, or "" for a file named directly.
    `sheet` is the worksheet's name in a workbook that has several.
    """

    path: str
    size: int
    open: Callable[[], IO[bytes]]
    container: str = ""
    sheet: str = ""

    @cached_property
    def suffix(self) -> str:
        match = _SUFFIX.search(get_file_name(self.path))
        return match[0].lower() if match else ""

    @cached_property
    def stem(self) -> str:
        return self.sheet or get_stem(self.path)

    @cached_property
    def location(self) -> str:
        """The path and the worksheet, for messages."""
        return f"{self.path}, sheet “{self.sheet}”" if self.sheet else self.path

    @cached_property
    def directory(self) -> str:
        """The parent's path. A workbook is the parent of its worksheets."""
        return self.path if self.sheet else self.path[: -len(get_file_name(self.path)) - 1]

    @cached_property
    def directory_name(self) -> str:
        return get_stem(self.directory)

    def read_bytes(self, byte_count: int | None = None) -> bytes:
        try:
            with self.open() as file:
                return file.read(self.size if byte_count is None else byte_count)
        except _READ_ERRORS as error:
            raise _create_read_error(self.path, error) from error


def get_file_name(path: str) -> str:
    """Return the last component of a POSIX or Windows path."""
    return path.replace("\\", "/").rpartition("/")[2]


def get_stem(path: str) -> str:
    return unicodedata.normalize("NFC", _SUFFIX.sub("", get_file_name(path)))


def get_natural_sort_key(name: str) -> list[str | int]:
    """Return a key that sorts `skull2` before `skull10`."""
    tokens = re.split(r"([0-9]{1,18})", name.casefold())
    return [int(token) if index % 2 else token for index, token in enumerate(tokens)]


def to_paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


def list_input_files(paths: Paths) -> tuple[Path, ...]:
    """Return the resolved path of every file on disk that reading `paths` opens.

    A directory stands for its files at any depth, and a zip archive for itself.
    """
    files: list[Path] = []
    for path in to_paths(paths):
        files += _list_directory(path) if path.is_dir() else [path]
    return tuple(dict.fromkeys(file.resolve() for file in files))


def check_not_input(output_path: PathName, input_paths: Iterable[Path]) -> None:
    """Raise `FileError` if `output_path` is one of `input_paths`, under any name or link."""
    try:
        output_status = Path(output_path).stat()
    except OSError:
        return
    for input_path in input_paths:
        with suppress(OSError):
            if os.path.samestat(output_status, input_path.stat()):
                raise FileError(
                    output_path,
                    "is one of the input files, and would be replaced. Choose another output path.",
                )


def create_file_source(path: PathName, container: str = "") -> FileSource:
    path = Path(path)
    if _is_project_file(path):
        raise FileError(path, "is a project, not a data file. Open it as a project.")
    try:
        return FileSource(str(path), path.stat().st_size, lambda: path.open("rb"), container)
    except OSError as error:
        raise _create_read_error(str(path), error) from error


def find_sources(path: Path, archives: ExitStack) -> list[FileSource | FileError]:
    """Return a source or an error for each file at `path`. `archives` closes the zip archives."""
    if not path.is_dir():
        return _expand_path(path, "", archives)
    files = _list_directory(path)
    if len(files) > limits.MAX_FILES:
        return [_create_file_count_error(str(path))]
    files.sort(key=lambda file: get_natural_sort_key(str(file)))
    container = path.resolve().name
    return [source for file in files for source in _expand_path(file, container, archives)]


def _list_directory(directory: Path) -> list[Path]:
    """Return the data files below `directory`, stopping at one more than the limit."""
    return list(islice(_walk_files(directory), limits.MAX_FILES + 1))


def _walk_files(directory: Path) -> Iterator[Path]:
    for parent, subdirectories, names in os.walk(directory):
        subdirectories[:] = [name for name in subdirectories if not _is_system_file(name)]
        for name in names:
            path = Path(parent, name)
            if not _is_system_file(name) and not _is_project_file(path):
                yield path


def _is_system_file(name: str) -> bool:
    """Whether `name` is a metadata or lock file of macOS, Windows or Office."""
    return name.startswith((".", "~$", "__MACOSX")) or name in ("Thumbs.db", "desktop.ini")


def _is_project_file(path: Path) -> bool:
    """Whether `path` is a project or its journal, or a symbolic link to one.

    These are never opened: closing any descriptor of a file releases all of the process's POSIX
    locks on it, including the lock that SQLite holds on an open project.
    """
    names = [path.name, path.resolve().name] if path.is_symlink() else [path.name]
    return any(map(_PROJECT_SUFFIX.search, names))


def _expand_path(path: Path, container: str, archives: ExitStack) -> list[FileSource | FileError]:
    try:
        source = create_file_source(path, container)
        if source.suffix != ".zip":
            return [source]
        archive = archives.enter_context(open_archive(source.path, path))
    except FileError as error:
        return [error]
    return [*list_archive_sources(source.path, archive, container or source.stem)]


def list_archive_sources(path: str, archive: zipfile.ZipFile, container: str) -> list[FileSource]:
    members = [
        member
        for member in archive.infolist()
        if not member.filename.endswith("/")
        and not any(map(_is_system_file, PurePosixPath(member.filename).parts))
    ]
    members.sort(key=lambda member: get_natural_sort_key(member.filename))
    return [
        FileSource(
            f"{path}/{member.filename}", member.file_size, partial(archive.open, member), container
        )
        for member in members
    ]


def open_archive(path: str, file: Path | IO[bytes]) -> zipfile.ZipFile:
    """Open a zip archive after checking its declared sizes, which `zipfile` never exceeds."""
    try:
        archive = zipfile.ZipFile(file)
    except _READ_ERRORS as error:
        raise _create_read_error(path, error) from error
    members = archive.infolist()
    if len(members) > limits.MAX_FILES:
        archive.close()
        raise _create_file_count_error(path)
    extracted_bytes = sum(member.file_size for member in members)
    compressed_bytes = file.stat().st_size if isinstance(file, Path) else file.seek(0, os.SEEK_END)
    max_bytes = max(limits.UNCHECKED_ARCHIVE_BYTES, limits.MAX_COMPRESSION_RATIO * compressed_bytes)
    if extracted_bytes > min(max_bytes, limits.MAX_ARCHIVE_BYTES):
        archive.close()
        raise FileError(
            path,
            f"would expand from {compressed_bytes / 1e6:,.1f} MB to {extracted_bytes / 1e6:,.0f} "
            "MB, which exceeds the limit. If you trust it, extract it and open the files.",
        )
    return archive


def _create_file_count_error(path: str) -> FileError:
    return FileError(path, f"contains more than {limits.MAX_FILES:,} files. Open a subset.")


def _create_read_error(path: str, error: Exception) -> FileError:
    if isinstance(error, FileNotFoundError):
        return FileError(path, "does not exist. Check the name and the folder.")
    if isinstance(error, OSError) and error.strerror:
        return FileError(path, f"could not be read ({error.strerror}).")
    return FileError(path, "is a damaged or password-protected archive. Create it again.")
