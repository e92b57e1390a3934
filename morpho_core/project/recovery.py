"""Copies of unsaved work, which outlive a crash."""

import json
import threading
import uuid
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from morpho_core.io.common.atomic import write_atomically
from morpho_core.model.errors import FileError
from morpho_core.model.progress import SILENT, Progress

from .contents import Project
from .file import ProjectFile
from .schema import SUFFIX


@dataclass(frozen=True)
class AutosaveOrigin:
    """The file that the work belongs to, if any, and the `revision` that it started from."""

    path: str = ""
    revision: str = ""


class Autosave:
    """One window's copy. It is a whole project, so it needs no other file.

    A marker beside it says that the work is unsaved. Saving removes only the marker, so that the
    next copy need not write every scan again.
    """

    def __init__(self, copy: Path) -> None:
        self.file = ProjectFile(copy)
        self._marker_path = copy.with_suffix(".json")
        self._mutex = threading.Lock()

    @classmethod
    def create_in(cls, directory: Path) -> Autosave:
        return cls(directory / f"{uuid.uuid4().hex}{SUFFIX}")

    @property
    def origin(self) -> AutosaveOrigin:
        record = json.loads(self._marker_path.read_bytes())
        return AutosaveOrigin(record["path"], record["revision"])

    @property
    def time(self) -> datetime:
        return datetime.fromtimestamp(self.file.path.stat().st_mtime)

    @property
    def is_unsaved(self) -> bool:
        return self._marker_path.exists()

    def save_copy(
        self, project: Project, origin: AutosaveOrigin, progress: Progress = SILENT
    ) -> None:
        with self._mutex:
            progress.check_cancelled()
            if not self.file.path.exists():
                try:
                    self.file.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                except OSError as error:
                    raise FileError(
                        self.file.path.parent, f"could not be made ({error.strerror})."
                    ) from error
                # Locked from the start, so that a crash leaves no large temporary file.
                self.file.save(Project())
            self.file.save(project, progress)
            with write_atomically(self._marker_path) as temporary_path:
                temporary_path.write_text(
                    json.dumps({"path": origin.path, "revision": origin.revision}), encoding="utf-8"
                )

    def mark_saved(self) -> None:
        with self._mutex, suppress(OSError):
            self._marker_path.unlink(missing_ok=True)

    def discard(self) -> None:
        with self._mutex, suppress(OSError):
            self.file.close()
            self._marker_path.unlink(missing_ok=True)
            self.file.path.unlink(missing_ok=True)


def find_abandoned_autosaves(directory: Path) -> list[Autosave]:
    """Return the unsaved copies that no window has locked, newest first. Delete saved ones."""
    abandoned = []
    for copy in map(Autosave, directory.glob(f"[!.]*{SUFFIX}")):
        with closing(copy.file):
            if copy.file.acquire_lock():
                continue
            if copy.is_unsaved:
                abandoned.append(copy)
            else:
                copy.discard()
    return sorted(abandoned, key=lambda copy: copy.time, reverse=True)
