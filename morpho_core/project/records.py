"""A project as rows. The contents name records, and records name arrays, all by content hash."""

import json
import math
import re
import sqlite3
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from morpho_core.model.arrays import Arrays, hash_array
from morpho_core.model.progress import Progress
from morpho_core.model.result import Result, get_fingerprints
from morpho_core.model.sample import Sample
from morpho_core.model.stored import Stored, hash_text
from morpho_core.model.version import VERSION

from .catalog import load_stored_type
from .contents import Item, Project, Ref, Value
from .dependencies import Dependency
from .schema import CorruptProjectError, UnsupportedVersionError, read_contents, write_contents

# SQLite holds at most 1 GB in a value, and copies each one as it writes it.
CHUNK_BYTES = 4 * 2**20


@dataclass(frozen=True)
class _Record:
    digest: str
    text: str
    arrays: Arrays


_packed: WeakKeyDictionary[Stored, _Record] = WeakKeyDictionary()


def _pack_record(value: Stored) -> _Record:
    if value not in _packed:
        text, arrays = value.pack()
        _packed[value] = _Record(hash_text(text), text, arrays)
    return _packed[value]


def _as_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def read_revision(database: sqlite3.Connection) -> str:
    """Return a hash of everything in the file."""
    return read_contents(database)[0]


def write_project(database: sqlite3.Connection, project: Project, progress: Progress) -> None:
    """Insert the rows that the file lacks, and delete those that `project` no longer uses."""
    records: dict[str, _Record] = {}

    def add_record(value: Stored) -> dict[str, object]:
        record = _pack_record(value)
        records[record.digest] = record
        return {"kind": value.kind, "version": value.version, "record": record.digest}

    def add_attachments(owner: Item | Project) -> dict[str, object]:
        return {key: add_record(value) for key, value in owner.attachments.items()}

    attachments = add_attachments(project)
    items = [
        {
            "id": item.id,
            "name": item.name,
            "value": add_record(item.value),
            "imported": None if item.imported is None else add_record(item.imported),
            "excluded": sorted(item.excluded),
            "task": item.task,
            "sources": {
                role: {"item": ref.item, "group": ref.group, "specimen": ref.specimen}
                for role, ref in item.sources.items()
            },
            "dependencies": {
                role: {
                    "parts": sorted(dependency.parts),
                    "columns": sorted(dependency.columns),
                    "digest": dependency.digest,
                }
                for role, dependency in item.dependencies.items()
            },
            "attachments": add_attachments(item),
            "out_of_date": project.is_out_of_date(item),
        }
        for item in progress.create_subrange(0, 0.1).track_items(project.items)
    ]
    arrays = {key: array for record in records.values() for key, array in record.arrays.items()}

    stored_digests = _delete_unused_rows(database, set(records), "records")
    database.executemany(
        "INSERT INTO records VALUES (?, ?)",
        (
            (digest, record.text)
            for digest, record in records.items()
            if digest not in stored_digests
        ),
    )
    stored_digests = _delete_unused_rows(database, set(arrays), "arrays", "chunks")
    new_arrays = {digest: array for digest, array in arrays.items() if digest not in stored_digests}
    _write_arrays(database, new_arrays, progress.create_subrange(0.1, 1))
    write_contents(database, {"software": VERSION, "items": items, "attachments": attachments})


def _delete_unused_rows(
    database: sqlite3.Connection, used_digests: set[str], *tables: str
) -> set[str]:
    stored_digests = {digest for (digest,) in database.execute(f"SELECT digest FROM {tables[0]}")}
    for table in tables:
        database.executemany(
            f"DELETE FROM {table} WHERE digest = ?", zip(stored_digests - used_digests)
        )
    return stored_digests & used_digests


def _write_arrays(database: sqlite3.Connection, arrays: Arrays, progress: Progress) -> None:
    total, written_bytes = sum(array.nbytes for array in arrays.values()), 0
    for digest, array in arrays.items():
        database.execute(
            "INSERT INTO arrays VALUES (?, ?, ?)",
            (digest, array.dtype.str, json.dumps(array.shape)),
        )
        data = _as_bytes(array)
        for start in range(0, len(data), CHUNK_BYTES):
            progress((written_bytes + start) / total)
            chunk = data[start : start + CHUNK_BYTES].data
            database.execute("INSERT INTO chunks VALUES (?, ?, ?)", (digest, start, chunk))
        written_bytes += len(data)


def read_project(database: sqlite3.Connection, progress: Progress) -> Project:
    """Read a project, verifying each record and array against its hash."""
    contents = json.loads(read_contents(database)[1])
    reader = RecordReader(database, contents["software"], progress)
    items = tuple(map(reader.read_item, contents["items"]))
    project = Project(items, reader.read_attachments(contents, "Styles and plates"))
    current_ids = {entry["id"] for entry in contents["items"] if not entry["out_of_date"]}
    return refresh_input_hashes(project, current_ids)


def refresh_input_hashes(project: Project, current_ids: set[str]) -> Project:
    """Keep the results in `current_ids` current, though this release may hash their inputs anew."""
    # Sources first, since refreshing a result changes its own hash.
    for item in sorted(project.items, key=lambda item: len(project.list_ancestors(item.sources))):
        if item.id in current_ids and project.is_out_of_date(item):
            project = project.with_item(_rehash_inputs(item, project))
    return project


def _rehash_inputs(item: Item, project: Project) -> Item:
    """Rehash a current result's inputs: a field added by a later release changes their hashes."""
    assert isinstance(item.value, Result)
    inputs = {role: project.resolve(ref) for role, ref in item.sources.items()}
    return replace(
        item,
        value=replace(item.value, inputs=item.value.inputs | get_fingerprints(**inputs)),
        dependencies={
            role: dependency.with_digest_of(sample)
            for role, dependency in item.dependencies.items()
            if isinstance(sample := inputs[role], Sample)
        },
    )


class RecordReader(Arrays):
    """The file's arrays by hash, each read when a record first asks for it."""

    def __init__(self, database: sqlite3.Connection, software: str, progress: Progress) -> None:
        self._database, self._software, self._progress = database, software, progress
        self._values: dict[str, Any] = {}
        self._name = ""
        self._bytes_read = 0
        self._file_bytes = math.prod(
            database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "page_size")
        )

    def read_item(self, entry: dict[str, Any]) -> Item:
        self._name = entry["name"]
        value = self.read_value(entry["value"])
        imported = entry["imported"] and self.read_value(entry["imported"])
        return self.build_item(entry, value, imported, self.read_attachments(entry, entry["name"]))

    @staticmethod
    def build_item(
        entry: dict[str, Any], value: Value, imported: Sample | None, attachments: dict[str, Stored]
    ) -> Item:
        return Item(
            name=entry["name"],
            value=value,
            id=entry["id"],
            imported=imported,
            excluded=frozenset(entry["excluded"]),
            task=entry["task"],
            sources={
                role: Ref(ref["item"], ref["group"], ref["specimen"])
                for role, ref in entry["sources"].items()
            },
            dependencies={
                role: Dependency(
                    frozenset(record["parts"]), frozenset(record["columns"]), record["digest"]
                )
                for role, record in entry["dependencies"].items()
            },
            attachments=attachments,
        )

    def read_attachments(self, entry: dict[str, Any], name: str) -> dict[str, Stored]:
        self._name = name
        return {key: self.read_value(value) for key, value in entry.get("attachments", {}).items()}

    def read_value(self, entry: dict[str, Any]) -> Any:
        digest = entry["record"]
        if digest not in self._values:
            query = "SELECT json FROM records WHERE digest = ?"
            row = self._database.execute(query, (digest,)).fetchone()
            if row is None or hash_text(str(row[0])) != digest:
                raise self._make_corruption_error()
            self._values[digest] = self._unpack_record(entry["kind"], entry["version"], row[0])
        return self._values[digest]

    def _unpack_record(self, kind: str, version: int, text: str) -> Stored:
        version_error = UnsupportedVersionError(f"“{self._name}” needs version {self._software}")
        stored_type = load_stored_type(kind)
        if stored_type is None or version > stored_type.version:
            raise version_error
        try:
            return stored_type.unpack(text, self)
        except ValueError as error:
            # Unknown keys are errors, since they would be lost at the next save.
            if _parse_version(self._software) > _parse_version(VERSION):
                raise version_error from error
            raise self._make_corruption_error() from error

    def __missing__(self, digest: str) -> NDArray[Any]:
        array = self._allocate_array(digest)
        data = _as_bytes(array)
        query = "SELECT bytes FROM chunks WHERE digest = ? ORDER BY start"
        end = 0
        for (chunk,) in self._database.execute(query, (digest,)):
            if not isinstance(chunk, bytes) or end + len(chunk) > len(data):
                raise self._make_corruption_error()
            data[end : end + len(chunk)] = np.frombuffer(chunk, np.uint8)
            end += len(chunk)
            self._bytes_read += len(chunk)
            self._progress(self._bytes_read / self._file_bytes)
        array.flags.writeable = False
        if end < len(data) or hash_array(array) != digest:
            raise self._make_corruption_error()
        self[digest] = array
        return array

    def _allocate_array(self, digest: str) -> NDArray[Any]:
        query = "SELECT dtype, shape FROM arrays WHERE digest = ?"
        try:
            dtype, shape = self._database.execute(query, (digest,)).fetchone()
            shape = json.loads(shape)
            if re.fullmatch(r"[<>|][biuf]\d+", dtype) and math.prod(shape) <= self._file_bytes:
                return np.empty(shape, dtype)
        except (TypeError, ValueError) as error:
            raise self._make_corruption_error() from error
        raise self._make_corruption_error()

    def _make_corruption_error(self) -> CorruptProjectError:
        return CorruptProjectError(f"“{self._name}” is not as it was saved")


def _parse_version(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
