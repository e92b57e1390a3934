"""The project file: opening it, locking it against other writers, and saving it atomically."""

import errno
import os
import shutil
import sqlite3
import stat
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from morpho_core.io.common.atomic import write_atomically
from morpho_core.model.errors import FileError
from morpho_core.model.progress import SILENT, Progress

from . import records, schema
from .contents import Project

_BUSY_TIMEOUT_SECONDS = 5
_IN_USE = "is open in another window or program"
_READ_ONLY = "is read-only"
_DAMAGE_REMEDY = "Open a backup copy. This file has not been changed."
_SAVE_AS_HINT = "Save under another name or in another location."

# Files as this process last read or wrote them. Only these are trusted to hold valid arrays.
_verified_files: dict[Path, tuple[int, int, int]] = {}


class UnreadableProjectError(FileError):
    """A file that is damaged, or is no project. `recover_project` may find intact items in it."""


def open_project(path: str | os.PathLike[str], progress: Progress = SILENT) -> Project:
    """Read a `.morpho` file of this or any earlier release. It is not changed or kept open.

    Parameters
    ----------
    path : str or path-like
        The project file.
    progress : Progress, optional
        For progress reports and cancellation.

    Returns
    -------
    Project
        Its samples and results, each verified against its hash.
    """
    with closing(ProjectFile(path)) as file:
        return file.read(progress)


def save_project(
    project: Project, path: str | os.PathLike[str], progress: Progress = SILENT
) -> None:
    """Write a `.morpho` file. If that fails or is interrupted, the file stays as it was.

    Parameters
    ----------
    project : Project
        The samples and results to store.
    path : str or path-like
        The file to create or replace.
    progress : Progress, optional
        For progress reports and cancellation.
    """
    with closing(ProjectFile(path)) as file:
        file.save(project, progress)


class ProjectFile:
    """A project's file. From `acquire_lock` or `save` until `close`, others can only read it.

    The lock is an open SQLite write transaction, so it ends with the process, however that ends.
    Any thread may call the methods.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        # What the file held when it was last read or saved here. A save refuses to replace more.
        self.revision = ""
        self._database: sqlite3.Connection | None = None
        self._mutex = threading.RLock()
        self.path = Path(path).resolve()

    def read(self, progress: Progress = SILENT) -> Project:
        with (
            self._mutex,
            self._translate_errors(saving=False),
            closing(_connect_database(self.path)) as database,
        ):
            database.execute("BEGIN")
            current = schema.is_current(database)
            signature = _get_file_signature(self.path)
            with closing(database if current else _migrate_copy(database)) as source:
                project = records.read_project(source, progress)
                self.revision = records.read_revision(source)
            _verified_files[self.path] = signature
            return project

    def acquire_lock(self) -> str:
        """Prevent others from saving. Return the reason why this cannot be done, or ""."""
        with self._mutex:
            try:
                with self._translate_errors(saving=True):
                    self._begin_write()
            except FileError as error:
                return error.problem
            return ""

    def save(self, project: Project, progress: Progress = SILENT) -> None:
        with self._mutex, self._translate_errors(saving=True):
            if _verified_files.get(self.path) != _get_file_signature(self.path):
                # The file may have been replaced, and the lock would be on the old one.
                self.close()
            try:
                if not self.path.exists() or not self.path.stat().st_size:
                    self._write_new_file(project, progress)
                elif self._can_update(database := self._begin_write()):
                    self._update_file(database, project, progress)
                else:
                    self._write_new_file(project, progress)
            finally:
                if self.revision:
                    self.acquire_lock()

    def close(self) -> None:
        with self._mutex:
            if self._database is not None:
                self._database.close()
                self._database = None

    __del__ = close

    def _begin_write(self) -> sqlite3.Connection:
        if not (self.path.stat().st_mode & stat.S_IWUSR and os.access(self.path, os.W_OK)):
            raise FileError(self.path, f"{_READ_ONLY}. {_SAVE_AS_HINT}")
        if self._database is None:
            self._database = _connect_database(self.path)
        if not self._database.in_transaction:
            try:
                self._database.execute("PRAGMA busy_timeout = 100")
                self._database.execute("BEGIN IMMEDIATE")
                self._database.execute(f"PRAGMA busy_timeout = {_BUSY_TIMEOUT_SECONDS}000")
                schema.read_format_version(self._database)
            except BaseException:
                self.close()
                raise
        return self._database

    def _can_update(self, database: sqlite3.Connection) -> bool:
        is_verified = _verified_files.get(self.path) == _get_file_signature(self.path)
        is_current = schema.is_current(database)
        # The revision of an older format is that of its migrated copy.
        is_unchanged = (
            records.read_revision(database) == self.revision if is_current else is_verified
        )
        if self.revision and not is_unchanged:
            raise FileError(
                self.path,
                "was saved by another window or program after it was opened here. "
                "Save under another name to keep both.",
            )
        return is_current and is_verified

    def _update_file(
        self, database: sqlite3.Connection, project: Project, progress: Progress
    ) -> None:
        try:
            records.write_project(database, project, progress)
            revision = records.read_revision(database)
            database.execute("COMMIT")
            self.revision = revision
        except BaseException:
            self.close()
            # After a failed write, SQLite leaves the rollback to the next reader.
            with suppress(sqlite3.Error), closing(_connect_database(self.path)) as reader:
                schema.read_format_version(reader)
                _verified_files[self.path] = _get_file_signature(self.path)
            raise
        _verified_files[self.path] = _get_file_signature(self.path)

    def _write_new_file(self, project: Project, progress: Progress) -> None:
        with write_atomically(self.path) as temporary_path:
            temporary_path.touch()
            if self.path.exists():
                shutil.copymode(self.path, temporary_path)
            with closing(_connect_database(temporary_path)) as database:
                # The temporary file is not published until it is complete and synced.
                database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
                schema.create_tables(database)
                database.execute("BEGIN")
                records.write_project(database, project, progress)
                revision = records.read_revision(database)
                database.execute("COMMIT")
            # Windows cannot replace an open file.
            self.close()
            # The journal of a deleted file would be played back into this one.
            Path(f"{self.path}-journal").unlink(missing_ok=True)
        self.revision = revision
        _verified_files[self.path] = _get_file_signature(self.path)

    @contextmanager
    def _translate_errors(self, saving: bool) -> Iterator[None]:
        try:
            yield
        except (
            sqlite3.Error,
            OSError,
            UnicodeDecodeError,
            schema.CorruptProjectError,
            schema.UnsupportedVersionError,
            schema.NotAProjectError,
        ) as error:
            if not saving:
                _verified_files.pop(self.path, None)
            problem, remedy = _describe_error(error, self.path, saving)
            error_type = UnreadableProjectError if remedy == _DAMAGE_REMEDY else FileError
            raise error_type(self.path, f"{problem}. {remedy}") from error


def _describe_error(error: Exception, path: Path, saving: bool) -> tuple[str, str]:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    # SQLite reports a disk without locks as a lock that is held.
    if code == sqlite3.SQLITE_BUSY and not _supports_locks(path.parent):
        return "is on a disk without file locks, which a project needs", (
            "Save it on a local disk." if saving else "Copy it to a local disk, and open it there."
        )
    if code == sqlite3.SQLITE_BUSY:
        return _IN_USE, (
            "Close it there, or save under another name." if saving else "Try again in a moment."
        )
    if code == sqlite3.SQLITE_FULL:
        return "could not be saved, because the disk is full", (
            "What was saved before is unharmed. Make room, or save in another location."
        )
    remedy = _DAMAGE_REMEDY
    if isinstance(error, schema.UnsupportedVersionError):
        problem = f"was saved by a newer Morpho Workbench ({error})"
        remedy = "Install the latest version to open it. The file has not been changed."
    elif isinstance(error, schema.NotAProjectError) or code == sqlite3.SQLITE_NOTADB:
        problem = "is not a Morpho Workbench project, or its beginning is damaged"
    elif isinstance(error, FileNotFoundError):
        problem, remedy = "does not exist", "It may have been moved, or its disk unplugged."
    elif code == sqlite3.SQLITE_READONLY:
        problem = _READ_ONLY if saving else "is read-only, and its last save was cut short"
        remedy = "Copy it and its “-journal” file to a folder of your own, and open it there."
    elif (
        code == sqlite3.SQLITE_IOERR
        and not saving
        and _get_file_signature(path)[1] % schema.PAGE_BYTES
    ):
        problem = "is damaged (its end is missing)"
    elif isinstance(error, OSError) or code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN):
        reason = getattr(error, "strerror", None) or error
        problem = f"could not be {'written' if saving else 'read'} ({reason})"
        remedy = "Check that it is a file that you may read, and that its disk is connected."
    else:
        detail = (
            error
            if isinstance(error, schema.CorruptProjectError)
            else "part of it is missing or garbled"
        )
        problem = f"is damaged ({detail})"
    return problem, f"It has not been changed. {_SAVE_AS_HINT}" if saving else remedy


def _supports_locks(directory: Path) -> bool:
    """Lock a temporary file: closing a handle of the project itself would drop its POSIX lock."""
    if sys.platform == "win32":
        return True
    import fcntl

    try:
        with tempfile.TemporaryFile(dir=directory) as file:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno != errno.ENOLCK
    return True


def _connect_database(path: Path) -> sqlite3.Connection:
    # SQLite would create a file that is not there.
    path.stat()
    database = sqlite3.connect(
        path,
        timeout=_BUSY_TIMEOUT_SECONDS,
        isolation_level=None,
        check_same_thread=False,
    )
    # Overwriting what is deleted would double a save's work, and freed pages are cut off anyway.
    database.executescript(
        "PRAGMA trusted_schema = OFF; PRAGMA secure_delete = FAST; PRAGMA fullfsync = ON"
    )
    return database


def _migrate_copy(database: sqlite3.Connection) -> sqlite3.Connection:
    """Migrate a temporary copy, so that opening an old project does not change it."""
    copy = sqlite3.connect("")
    database.backup(copy)
    schema.migrate_database(copy)
    return copy


def _get_file_signature(path: Path) -> tuple[int, int, int]:
    if not path.exists():
        return 0, 0, 0
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns
