"""Recovering what is intact in a damaged project file. Hashes decide what is intact."""

import json
import os
import re
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from morpho_core.model.errors import FileError, format_count, format_list
from morpho_core.model.mesh import Mesh
from morpho_core.model.photograph import Photograph
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import Result
from morpho_core.model.sample import Sample
from morpho_core.model.stored import Stored, hash_text
from morpho_core.model.version import VERSION

from . import schema
from .array_search import find_array
from .catalog import CATALOG, load_stored_type
from .contents import Item, Project, Ref
from .page_scanner import scan_rows
from .records import RecordReader, refresh_input_hashes

type _Entry = dict[str, Any]

# Damaged JSON can hold a value of any type under any key.
_READ_ERRORS = (
    schema.CorruptProjectError,
    schema.UnsupportedVersionError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
)
_TASK_IDS = {entry.result_kind: entry.task_id for entry in CATALOG}
# Records are written without spaces, so only the contents have these.
_CONTENTS_SIGNATURE = re.compile(r'\{"software": "|"items": \[|"record": "')
_NAME = re.compile(r'"name": ("(?:[^"\\]|\\.)*"), "value": ')


@dataclass(frozen=True)
class RecoveredProject:
    """The result of `recover_project`.

    Attributes
    ----------
    project : Project
        Every sample and result that matches its hash.
    losses : tuple of str
        A sentence for each thing that is lost or could not be verified.
    """

    project: Project
    losses: tuple[str, ...]


def recover_project(path: str | os.PathLike[str], progress: Progress = SILENT) -> RecoveredProject:
    """Read what is intact in a damaged `.morpho` file, which is not changed.

    A damaged scan, photograph or attachment costs only itself. A result whose data are lost is
    kept, and is out of date.

    Parameters
    ----------
    path : str or path-like
        The project file.
    progress : Progress, optional
        For progress reports and cancellation.

    Returns
    -------
    RecoveredProject
        A project to save under another name, and what it lacks.
    """
    with closing(sqlite3.connect("")) as database:
        try:
            schema.create_tables(database)
            contents = _copy_rows(Path(path), database, progress.create_subrange(0, 0.5))
        except (OSError, sqlite3.OperationalError) as error:
            reason = getattr(error, "strerror", None) or error
            raise FileError(path, f"could not be recovered ({reason}).") from error
        return _Salvage(database, *contents, progress.create_subrange(0.5, 1)).recover_project()


def _copy_rows(path: Path, database: sqlite3.Connection, progress: Progress) -> tuple[str, bool]:
    """Copy the file's rows. Return the text of its contents, and whether that matches its hash."""
    contents = "", False
    with path.open("rb") as file:
        for row in scan_rows(file, path.stat().st_size, progress):
            match row:
                case str(digest), str(text) if hash_text(text) == digest:
                    if text.startswith('{"software": '):
                        contents = text, True
                    else:
                        database.execute("INSERT OR IGNORE INTO records VALUES (?, ?)", row)
                case str(), str(text) if not contents[1] and _CONTENTS_SIGNATURE.search(text):
                    contents = text, False
                case str(), str(), str():
                    database.execute("INSERT OR IGNORE INTO arrays VALUES (?, ?, ?)", row)
                case str(), int(), bytes():
                    database.execute("INSERT OR IGNORE INTO chunks VALUES (?, ?, ?)", row)
    return contents


def _parse_objects(text: str, opening: str) -> list[_Entry]:
    """Return each valid JSON object in `text` at which the pattern `opening` matches."""
    objects = []
    for match in re.finditer(opening, text):
        with suppress(ValueError):
            objects.append(json.JSONDecoder().raw_decode(text, match.start())[0])
    return objects


class _SearchingReader(RecordReader):
    """Also reads an array whose row in the table `arrays` is lost or damaged."""

    def __init__(self, database: sqlite3.Connection, progress: Progress) -> None:
        super().__init__(database, VERSION, progress)
        self._lost_digests: set[str] = set()

    def __missing__(self, digest: str) -> NDArray[Any]:
        if digest in self._lost_digests:
            raise self._make_corruption_error()
        try:
            return super().__missing__(digest)
        except schema.CorruptProjectError:
            query = "SELECT bytes FROM chunks WHERE digest = ? ORDER BY start"
            chunks = (chunk for (chunk,) in self._database.execute(query, (digest,)))
            if (array := find_array(bytearray().join(chunks), digest)) is None:
                self._lost_digests.add(digest)
                raise
        self[digest] = array
        return array


class _Salvage:
    def __init__(
        self, database: sqlite3.Connection, contents: str, is_verified: bool, progress: Progress
    ) -> None:
        self._contents, self._is_verified = contents, is_verified
        self._reader = _SearchingReader(database, progress)
        self._records: dict[str, str] = dict(database.execute("SELECT digest, json FROM records"))
        self._losses: list[str] = []
        # The records that the entries account for, and the items that are as they were saved.
        self._used_digests: set[str] = set()
        self._intact_ids: set[str] = set()

    def recover_project(self) -> RecoveredProject:
        entries = _parse_objects(self._contents, r'\{"id": "')
        if not self._is_verified:
            self._losses.append(
                "The list of contents is damaged. Check the items' names, and which specimens are "
                "left out of analyses."
            )
        project = Project()
        for entry in entries:
            if (item := self._recover_entry(entry)) and not project.get(item.id):
                project = project.with_item(item)
        project = replace(project, attachments=self._recover_project_attachments())
        if self._is_verified:
            current_ids = {
                entry["id"]
                for entry in entries
                if (item := project.get(entry["id"])) and not entry["out_of_date"]
                if self._has_intact_sources(project, item)
            }
            project = refresh_input_hashes(project, current_ids)
        else:
            project = self._add_unlisted_records(project)
        return RecoveredProject(project, tuple(self._losses))

    def _has_intact_sources(self, project: Project, item: Item) -> bool:
        items = item, *project.list_ancestors(item.sources)
        return all(ref.item in self._intact_ids for item in items for ref in item.sources.values())

    def _recover_entry(self, entry: _Entry) -> Item | None:
        """Return the item of `entry`, or `None` if its value is lost or `entry` is malformed."""
        loss_count = len(self._losses)
        try:
            item = self._read_item(entry)
        except _READ_ERRORS:
            # Its records, if they are intact, are found as unlisted ones.
            del self._losses[loss_count:]
            if self._is_verified:
                self._losses.append(f"“{entry['name']}” is lost.")
            return None
        self._used_digests.update(re.findall(r'"record": "(\w+)"', json.dumps(entry)))
        return item

    def _read_item(self, entry: _Entry) -> Item:
        name, imported = entry["name"], None
        with suppress(*_READ_ERRORS):
            imported, _ = self._read_value(entry["imported"])
        try:
            value, losses = self._read_value(entry["value"])
        except _READ_ERRORS:
            if imported is None or not self._is_verified:
                raise
            value, losses = self._read_value(entry["imported"])
            losses.insert(0, "every edit made since it was imported")
            name += " (as imported)"
        if not losses:
            self._intact_ids.add(entry["id"])
        if entry["imported"] and imported is None:
            losses.append("its copy as imported, for Edit ▸ Revert to imported")
        attachments = self._read_attachments(entry.get("attachments", {}), losses)
        self._losses += [f"“{entry['name']}” has lost {loss}." for loss in losses]
        item = self._reader.build_item({"dependencies": {}, **entry}, value, imported, attachments)
        if isinstance(value, Result) and not self._is_verified:
            item = replace(item, task=_TASK_IDS[value.kind])
            if not item.sources.keys() <= value.inputs.keys():
                raise schema.CorruptProjectError(f"“{name}” has an unknown input")
        return replace(item, name=name)

    def _read_value(self, entry: _Entry) -> tuple[Any, list[str]]:
        """Return a sample or result, and the scans and photographs that it lacks."""
        try:
            return self._reader.read_value(entry), []
        except schema.CorruptProjectError:
            if entry["kind"] != Sample.kind:
                raise
        record = json.loads(self._records[entry["record"]])
        scan_names, photograph_names = [], []
        for index, mesh in enumerate(record["meshes"]):
            if mesh and not self._is_intact(Mesh, mesh):
                record["meshes"][index] = None
                scan_names.append(record["names"][index])
        for name, photograph in zip(record["names"], record.get("photographs", ()), strict=False):
            if photograph and not self._is_intact(Photograph, photograph):
                del photograph["data"]
                photograph_names.append(name)
        losses = [
            f"the {noun} of {format_list(names, len(names))}"
            for noun, names in (("scan", scan_names), ("photograph", photograph_names))
            if names
        ]
        return Sample.unpack(json.dumps(record), self._reader), losses

    def _is_intact(self, stored_type: type[Stored], record: _Entry) -> bool:
        with suppress(schema.CorruptProjectError):
            stored_type.unpack(json.dumps(record), self._reader)
            return True
        return False

    def _read_attachments(self, entries: _Entry, losses: list[str]) -> dict[str, Stored]:
        attachments = {}
        for key, entry in entries.items():
            try:
                attachments[key] = self._reader.read_value(entry)
                self._used_digests.add(entry["record"])
            except _READ_ERRORS:
                losses.append(f"its saved {str(entry.get('kind', key)).replace('-', ' ')}")
        return attachments

    def _recover_project_attachments(self) -> dict[str, Stored]:
        losses: list[str] = []
        attachments = {}
        # They follow the list of items, whose own attachments follow an object.
        for entries in _parse_objects(self._contents, r'(?<=\], "attachments": )\{'):
            with suppress(*_READ_ERRORS):
                attachments = self._read_attachments(entries, losses)
        self._losses += [f"The project has lost {loss}." for loss in losses]
        return attachments

    def _add_unlisted_records(self, project: Project) -> Project:
        """Add the samples and results that no readable entry of the contents refers to."""
        lost_count, sample_names = 0, []
        for digest, text in self._records.items():
            if digest in self._used_digests:
                continue
            try:
                entry = {"kind": self._identify_kind(text), "version": 1, "record": digest}
                value, losses = self._read_value(entry)
            except _READ_ERRORS:
                lost_count += 1
                continue
            name = self._find_name(digest) or f"Recovered {value.kind.replace('-', ' ')}"
            item = Item(name, value, task=_TASK_IDS.get(value.kind, ""))
            project = project.with_item(item)
            name = project.items[-1].name
            self._losses += [f"“{name}” has lost {loss}." for loss in losses]
            if isinstance(value, Sample):
                sample_names.append(f"“{name}”")
        if sample_names:
            self._losses.append(
                f"Found without the list: {format_list(sample_names, 3)}. Such a sample leaves out "
                "no specimen, and may be a copy from before any edit."
            )
        if lost_count:
            records = format_count(lost_count, "unnamed item or style", "unnamed items or styles")
            self._losses.append(f"{records} could not be recovered.")
        recovered_names = {item.name for item in project.items}
        self._losses += [
            f"“{name}” is lost."
            for name in map(_decode_name, _NAME.findall(self._contents))
            if name not in recovered_names
        ]
        return _link_inputs(project)

    def _identify_kind(self, text: str) -> str:
        """Return the one kind of sample or result that the record `text` is valid as."""
        if {"coordinates", "scheme", "meshes", "columns"} <= json.loads(text).keys():
            return Sample.kind
        kinds = []
        for kind in _TASK_IDS:
            if stored_type := load_stored_type(kind):
                with suppress(*_READ_ERRORS):
                    stored_type.unpack(text, self._reader)
                    kinds.append(kind)
        (kind,) = kinds
        return kind

    def _find_name(self, digest: str) -> str:
        """Return the name in the damaged entry that refers to the record `digest`, or ""."""
        preceding_text, separator, _ = self._contents.partition(digest)
        entry_text = preceding_text.rpartition('"out_of_date": ')[2]
        if not separator or not (match := _NAME.search(entry_text)):
            return ""
        return _decode_name(match[1]) + " (as imported)" * ('"imported": ' in entry_text)


def _decode_name(literal: str) -> str:
    try:
        return str(json.loads(literal, strict=False))
    except ValueError:
        return literal.strip('"')


def _link_inputs(project: Project) -> Project:
    """Link results to their inputs by hash. One with an input that is not found is out of date."""
    refs = {item.value.fingerprint: Ref(item.id) for item in project.items if not item.excluded}
    for item in project.items:
        if isinstance(item.value, Result) and not item.sources:
            sources = {role: refs.get(key, Ref("")) for role, key in item.value.inputs.items()}
            project = project.with_item(replace(item, sources=sources))
    return project
