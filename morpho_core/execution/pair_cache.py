"""A disk cache of pairwise results, from which a cancelled run resumes."""

import hashlib
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Protocol

from morpho_core.model.version import VERSION

# Increment it when a change alters any cached value or its format, to invalidate old entries.
_CACHE_REVISION = 7
_DEFAULT_MAX_BYTES = 500_000_000
_DEFAULT_MAX_MEMORY_BYTES = 100_000_000
_SCHEMA_SQL = """
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS work (key TEXT PRIMARY KEY, used REAL, value BLOB);
    CREATE INDEX IF NOT EXISTS by_use ON work (used);
"""
_USED_BYTES_SQL = """
    SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
_EVICT_SQL = "DELETE FROM work WHERE rowid IN (SELECT rowid FROM work ORDER BY used LIMIT 16)"


def make_cache_key(*parts: str) -> str:
    """Return a hash of `parts`, the program's version and the cache revision."""
    return hashlib.sha256(repr((VERSION, _CACHE_REVISION, parts)).encode()).hexdigest()[:32]


class ValueCache(Protocol):
    """A store of bytes by key, which may forget any of them."""

    def get_values(self, keys: Sequence[str]) -> dict[str, bytes]: ...

    def put_values(self, values: Mapping[str, bytes]) -> None: ...


class MemoryCache:
    """A least-recently-used cache that writes nothing to disk."""

    def __init__(self, max_bytes: int = _DEFAULT_MAX_MEMORY_BYTES) -> None:
        self._values: dict[str, bytes] = {}
        self._free_bytes = max_bytes
        self._lock = threading.Lock()

    def get_values(self, keys: Sequence[str]) -> dict[str, bytes]:
        with self._lock:
            values = {key: self._values.pop(key) for key in keys if key in self._values}
            self._values.update(values)
        return values

    def put_values(self, values: Mapping[str, bytes]) -> None:
        with self._lock:
            for key, value in values.items():
                self._free_bytes += len(self._values.pop(key, b"")) - len(value)
                self._values[key] = value
            while self._free_bytes < 0:
                self._free_bytes += len(self._values.pop(next(iter(self._values))))


class PairCache:
    """A least-recently-used cache of pairwise results, in one SQLite file.

    It never changes a result. A file that is locked, full or unwritable acts as an empty cache.

    Parameters
    ----------
    path : str or path
        The database file. It is created, with its directory, on first use.
    max_bytes : int, default 500,000,000
        The approximate size above which the least recently used entries are evicted.
    """

    def __init__(self, path: str | PathLike[str], max_bytes: int = _DEFAULT_MAX_BYTES) -> None:
        self.path = Path(path)
        self.max_bytes = max_bytes

    def get_values(self, keys: Sequence[str]) -> dict[str, bytes]:
        """Return the cached value of each of `keys` that has one, and mark it as used."""
        values: dict[str, bytes] = {}
        with suppress(sqlite3.Error, OSError), self._open_database() as database:
            for key in keys:
                values.update(database.execute("SELECT key, value FROM work WHERE key = ?", (key,)))
            now = time.time()
            rows = [(now, key) for key in values]
            database.executemany("UPDATE work SET used = ? WHERE key = ?", rows)
        return values

    def put_values(self, values: Mapping[str, bytes]) -> None:
        """Store `values` by key, then evict entries until the file fits `max_bytes`."""
        with suppress(sqlite3.Error, OSError), self._open_database() as database:
            rows = [(key, time.time(), value) for key, value in values.items()]
            database.executemany("INSERT OR REPLACE INTO work VALUES (?, ?, ?)", rows)
            while database.execute(_USED_BYTES_SQL).fetchone()[0] > self.max_bytes:
                if not database.execute(_EVICT_SQL).rowcount:
                    break

    @contextmanager
    def _open_database(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, timeout=0.3)) as database, database:
            database.executescript(_SCHEMA_SQL)
            yield database
