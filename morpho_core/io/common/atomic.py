"""Atomic writes: the destination is either complete or unchanged."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from morpho_core.model.errors import FileError


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` on success."""
    path = Path(path)
    temporary_path = path.with_name(f".draft-{secrets.token_hex(4)}{path.suffix}")
    try:
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        temporary_path.replace(path)
    except OSError as error:
        raise _create_write_error(path, error) from error
    finally:
        with suppress(OSError):
            temporary_path.unlink()


@contextmanager
def write_directory_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary directory, which is renamed to the new `path` on success."""
    temporary_path = path.with_name(f".draft-{secrets.token_hex(4)}")
    try:
        temporary_path.mkdir()
        yield temporary_path
        temporary_path.rename(path)
    except OSError as error:
        raise _create_write_error(path, error) from error
    finally:
        shutil.rmtree(temporary_path, ignore_errors=True)


def _create_write_error(path: Path, error: OSError) -> FileError:
    reason = (error.strerror or str(error)).rstrip(".")
    is_disk_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    remedy = "Free some space on the disk" if is_disk_full else "Close it elsewhere"
    return FileError(
        path, f"could not be written ({reason}). {remedy}, or choose another location."
    )
