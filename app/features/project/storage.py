"""The document's file: New, Open, Save, and never losing unsaved work unasked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QCoreApplication, QObject, Signal

import morpho_core as mc
from morpho_core.model.progress import Progress
from morpho_core.project.contents import Project
from morpho_core.project.file import ProjectFile, UnreadableProjectError
from morpho_core.project.recovery import Autosave, AutosaveOrigin, find_abandoned_autosaves
from morpho_core.project.schema import SUFFIX

from ...context.app_context import AppContext
from ...state.document import Selection
from ...tasks.project_runs import link_results_to_tasks
from ...widgets.controls import ask_save_path
from ...widgets.question import ask_question
from .autosaver import Autosaver, get_recovery_directory
from .recovery_offer import offer_recovery

_SAVING, _OPENING = "save project", "open project"


@dataclass(frozen=True)
class _LoadedProject:
    """`adopt` makes a project the document's, unless `confirm` returns `False`."""

    adopt: Callable[[], None]
    confirm: Callable[[], bool] = lambda: True


class Storage(QObject):
    # With the path of a project that has been opened or saved.
    used = Signal(Path)

    def __init__(self, context: AppContext) -> None:
        super().__init__(context.window)
        self._context, self._window = context, context.window
        self._document, self._jobs = context.document, context.jobs
        self._file: ProjectFile | None = None
        self._recovered_name = ""
        self._damaged_paths: list[Path] = []
        # What the file is known to hold.
        self._saved: Project | None = self._document.project
        self._after_saving: Callable[[], object] | None = None
        self.autosaver = Autosaver(self._jobs, self._get_unsaved_work)
        self.autosaver.failed.connect(context.messages.show_warning)
        self._document.changed.connect(self._refresh)
        context.close_guards.append(self._confirm_closing)
        self._jobs.start(
            "", lambda _: find_abandoned_autosaves(get_recovery_directory()), self._offer_autosaves
        )

    @property
    def is_modified(self) -> bool:
        saved, project = self._saved, self._document.project
        return saved is None or (saved.items, saved.attachments) != (
            project.items,
            project.attachments,
        )

    @property
    def name(self) -> str:
        return self._file.path.stem if self._file else self._recovered_name or "Untitled"

    def new_project(self) -> None:
        if self._confirm_leaving(self.new_project):
            self._jobs.cancel()
            self._set_project(Project(), None)

    def open(self, path: Path) -> None:
        if self._confirm_leaving(lambda: self.open(path)):
            self._load(f"Opening {path.name}", partial(self._read_file, ProjectFile(path)))

    def _read_file(self, file: ProjectFile, progress: Progress) -> _LoadedProject:
        try:
            project = link_results_to_tasks(file.read(progress))
        except UnreadableProjectError as error:
            progress(0, "Looking for what is intact")
            recovered = mc.recover_project(file.path, progress)
            if not recovered.project.items:
                raise
            project = link_results_to_tasks(recovered.project)
            return _LoadedProject(
                partial(self._set_recovered_project, project, file.path, recovered.losses),
                partial(offer_recovery, self._context, error, recovered),
            )
        return _LoadedProject(partial(self._set_project, project, file))

    def _set_recovered_project(self, project: Project, path: Path, losses: Sequence[str]) -> None:
        self._set_project(project, None, saved=False)
        self._damaged_paths.append(path)
        self._recovered_name = f"{path.stem} recovered"
        self._refresh()
        message = f"This is a new project, recovered from {path.name}. Save it under a new name."
        self._context.messages.show_warning("\n".join([message, *losses]))

    def save(self) -> None:
        if self._file is None:
            self.save_as()
        else:
            self._save_to(self._file)

    def save_as(self) -> None:
        items = self._document.project.items
        stem = items[0].name if items and not (self._file or self._recovered_name) else self.name
        if path := ask_save_path(self._window, "Save the project", stem, {SUFFIX: "Project"}):
            if path.exists() and any(
                other.exists() and path.samefile(other) for other in self._damaged_paths
            ):
                self._context.messages.show_error(
                    f"{path.name} is the damaged project, and is kept. Choose another name."
                )
                return
            same = self._file and self._file.path == path.resolve()
            self._save_to(self._file if self._file and same else ProjectFile(path))

    def _save_to(self, file: ProjectFile) -> None:
        project, snapshot = self._document.project, self._document.get_snapshot()

        def done(_: None) -> None:
            self._set_file(file)
            self._saved = project
            self._refresh()
            self._context.job_status.show_status(f"Saved {file.path.name}.")
            if callback := self._after_saving:
                self._after_saving = None
                callback()

        # A save that is cancelled at its very end may yet have happened.
        self._saved = self._after_saving = None
        self._refresh()
        title = f"Saving {file.path.name}"
        self._jobs.start(title, lambda progress: file.save(snapshot, progress), done, key=_SAVING)

    @property
    def _is_saving(self) -> bool:
        return any(job.key == _SAVING for job in self._jobs.visible_jobs)

    def _confirm_leaving(self, retry: Callable[[], object]) -> bool:
        """Whether this project can go now. If it must be saved first, `retry` follows the save."""
        running = [
            job.title for job in self._jobs.visible_jobs if job.key not in (_SAVING, _OPENING)
        ]
        unfinished = f"“{running[0]}” has not finished. " if running else ""
        if not self.is_modified:
            return not running or bool(
                ask_question(
                    self._window, "Unfinished work", f"{unfinished}Stop it?", ["Stop it"], "Wait"
                )
            )
        if not self._is_saving:
            question = f"Save the changes to “{self.name}”? Otherwise they will be lost."
            question = unfinished + question
            answer = ask_question(self._window, "Unsaved work", question, ["Save", "Don't save"])
            if answer != "Save":
                return bool(answer)
            self.save()
        if self._is_saving:
            self._after_saving = retry
        return False

    def _confirm_closing(self) -> bool:
        if not self._confirm_leaving(self._window.close):
            return False
        # Should the window stay open after all, both are taken up again.
        self.autosaver.discard()
        if self._file:
            self._file.close()
        return True

    def _load(self, title: str, read: Callable[[Progress], _LoadedProject]) -> None:
        """The window stays usable meanwhile, and what is done in it is not lost."""
        before, jobs_before = self._document.project, self._jobs.visible_jobs

        def done(loaded: _LoadedProject) -> None:
            if not loaded.confirm():
                return
            now = self._document.project.items
            added = [item for item in now if not before.get(item.id)]
            edited = any(item not in before.items for item in now if item not in added)
            if (edited or self._is_saving) and not self._confirm_leaving(
                lambda: done_anyway(loaded)
            ):
                return
            done_anyway(loaded)
            for item in added:
                if not item.sources:
                    self._document.apply_edit(self._document.project.with_item(item), "add data")

        def done_anyway(loaded: _LoadedProject) -> None:
            for job in jobs_before:
                job.cancelled = True
            loaded.adopt()

        self._jobs.start(title, read, done, key=_OPENING)

    def _set_project(self, project: Project, file: ProjectFile | None, saved: bool = True) -> None:
        self._set_file(file)
        self._saved, self._recovered_name = project if saved else None, ""
        self._document.reset(project)
        self._document.select(Selection(project.items[-1].id if project.items else ""))
        if file and file.path.exists():
            self._jobs.start("", lambda _: file.acquire_lock(), self._warn_if_unlocked)

    def _set_file(self, file: ProjectFile | None) -> None:
        if self._file and self._file is not file:
            self._file.close()
        self._file = file
        if file:
            self.used.emit(file.path)

    def _warn_if_unlocked(self, reason: str) -> None:
        if reason:
            self._context.messages.show_warning(f"“{self.name}” {reason}")

    def _get_unsaved_work(self) -> tuple[Project, AutosaveOrigin] | None:
        origin = (
            AutosaveOrigin(str(self._file.path), self._file.revision)
            if self._file
            else AutosaveOrigin()
        )
        return (self._document.get_snapshot(), origin) if self.is_modified else None

    def _refresh(self) -> None:
        title = QCoreApplication.applicationName()
        if self._file or self.is_modified:
            # Qt puts the mark of unsaved work at [*], and reads two of them as text.
            title = f"{self.name.replace('[*]', '[*][*]')}[*] – {title}"
        self._window.setWindowTitle(title)
        self._window.setWindowModified(self.is_modified)
        self.autosaver.schedule()

    def _offer_autosaves(self, copies: list[Autosave]) -> None:
        for copy in copies:
            name = Path(copy.origin.path).stem or "an untitled project"
            question = (
                f"Morpho Workbench stopped before your work on {name} was saved. It kept a copy "
                f"on {copy.time:%d %B %Y at %H:%M}."
            )
            answers = ["Restore", "Delete the copy"]
            answer = ask_question(self._window, "Unsaved work", question, answers, "Ask next time")
            if answer == "Restore":
                self._restore(copy)
                return
            if answer:
                copy.discard()

    def _restore(self, copy: Autosave) -> None:
        origin = copy.origin

        def read(progress: Progress) -> _LoadedProject:
            copy.file.acquire_lock()
            return _LoadedProject(partial(adopt, copy.file.read(progress)))

        def adopt(project: Project) -> None:
            file = None
            if origin.path:
                file = ProjectFile(origin.path)
                file.revision = origin.revision
            self.autosaver.discard(successor=copy)
            self._set_project(project, file, saved=False)

        if self._confirm_leaving(lambda: self._restore(copy)):
            self._load("Restoring unsaved work", read)
