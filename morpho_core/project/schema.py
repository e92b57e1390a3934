"""The tables of a project file, its format version, and the migrations from older formats."""

import json
import sqlite3
from collections.abc import Callable

from morpho_core.model.stored import hash_text

SUFFIX = ".morpho"
MODEL_SUFFIX = ".morphomodel"
APPLICATION_ID = int.from_bytes(b"MRPH")
FORMAT_VERSION = 2
# Recovery assumes this for the files of every format.
PAGE_BYTES = 16384

_TABLES = """
CREATE TABLE contents (digest TEXT NOT NULL, json TEXT NOT NULL);
CREATE TABLE records (digest TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE arrays (digest TEXT PRIMARY KEY, dtype TEXT NOT NULL, shape TEXT NOT NULL);
CREATE TABLE chunks (
    digest TEXT NOT NULL, start INTEGER NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (digest, start)
);
"""


class CorruptProjectError(Exception):
    """The file is not as it was written. The argument says where."""


class UnsupportedVersionError(Exception):
    """A later release wrote something that this one cannot read. The argument says what."""


class NotAProjectError(Exception):
    """The file belongs to another program."""


def create_tables(database: sqlite3.Connection) -> None:
    database.executescript(
        f"PRAGMA page_size = {PAGE_BYTES}; PRAGMA auto_vacuum = FULL;"
        f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};"
        + _TABLES
    )


def read_format_version(database: sqlite3.Connection) -> int:
    """Return the file's format version. Raise an error if this release cannot read it."""
    if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise NotAProjectError
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise UnsupportedVersionError(
            f"it has format {version}, and this one reads up to {FORMAT_VERSION}"
        )
    if version < 1:
        raise CorruptProjectError("it has no format version")
    return version


def is_current(database: sqlite3.Connection) -> bool:
    return read_format_version(database) == FORMAT_VERSION


def read_contents(database: sqlite3.Connection) -> tuple[str, str]:
    """Return the hash and the JSON of the list of items."""
    rows = database.execute("SELECT digest, json FROM contents").fetchall()
    if len(rows) != 1 or rows[0][0] != hash_text(str(rows[0][1])):
        raise CorruptProjectError("its list of contents is unreadable")
    return rows[0][0], rows[0][1]


def write_contents(database: sqlite3.Connection, contents: object) -> None:
    text = json.dumps(contents)
    database.execute("DELETE FROM contents")
    database.execute("INSERT INTO contents VALUES (?, ?)", (hash_text(text), text))


def _add_dependencies(database: sqlite3.Connection) -> None:
    contents = json.loads(read_contents(database)[1])
    for item in contents["items"]:
        item["dependencies"] = {}
    write_contents(database, contents)


# Each converts a temporary copy of a file from this format version to the next.
MIGRATIONS: dict[int, Callable[[sqlite3.Connection], None]] = {1: _add_dependencies}


def migrate_database(database: sqlite3.Connection) -> None:
    for version in range(read_format_version(database), FORMAT_VERSION):
        MIGRATIONS[version](database)
