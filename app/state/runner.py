"""Running tasks on the open project, and keeping live results current."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from PySide6.QtCore import QObject, Signal

from morpho_core.model.result import Result
from morpho_core.model.settings import Settings
from morpho_core.project.contents import Item, Project, Ref

from ..tasks import load_task
from ..tasks.base import AnyTask
from ..tasks.project_runs import run_in_project
from ..tasks.result_names import store_result
from .document import Document, Selection
from .jobs import Jobs


class Runner(QObject):
    """Each job works on the project as it was when the job was requested.

    Attributes
    ----------
    get_view_state
        Returns a value that changes when the user turns to something else. A new result is
        selected only if the value is the same as when it was requested.
    """

    # With the id of a new result that was not selected.
    finished_in_background = Signal(str)

    def __init__(self, document: Document, jobs: Jobs) -> None:
        super().__init__(document)
        self._document, self._jobs = document, jobs
        # Why a live result could not be updated, by its id.
        self.problems: dict[str, str] = {}
        self._attempts: dict[str, object] = {}
        # The key of the last job that was to replace a result, by that result's id.
        self._replacing_keys: dict[str, str] = {}
        self.get_view_state: Callable[[], object] = lambda: document.selection
        document.changed.connect(self._update_live_results)

    def find_earlier_run(
        self, task: AnyTask, sources: Mapping[str, Ref], settings: Settings | None
    ) -> Item | None:
        """Return a result of `task` on `sources`: with `settings`, or selected, or the last."""

        def rank_item(item: Item) -> tuple[bool, bool]:
            has_settings = isinstance(item.value, Result) and item.value.settings == settings
            return has_settings, item.id == self._document.selection.item

        items = reversed(self._document.project.items)
        matches = (item for item in items if item.task == task.id and item.sources == sources)
        return max(matches, key=rank_item, default=None)

    def run_again(self, item: Item) -> None:
        """Replace an out-of-date result, and those that it builds on, in one undoable step."""
        assert isinstance(item.value, Result)
        self.run(load_task(item.task), item.sources, item.value.settings, item.id)

    def update(self, item: Item, sources: Mapping[str, Ref], settings: Settings) -> None:
        """Replace a live result, with no undo step."""

        def store(items: Sequence[Item]) -> None:
            self.problems[item.id] = ""
            project = _replace_results(self._document.project, items[:-1])
            if replaced := project.get(item.id):
                self._document.replace_project(store_result(project, items[-1], replaced))

        def store_problem(problem: str) -> None:
            self.problems[item.id] = problem
            self._document.changed.emit()

        self._attempts[item.id] = self._get_input_state(item)
        task = load_task(item.task)
        work = partial(run_in_project, self._document.project, task, dict(sources), settings)
        self._jobs.start("", work, store, key=item.id, failed=store_problem)

    def run(
        self, task: AnyTask, sources: Mapping[str, Ref], settings: Settings, replaced_id: str = ""
    ) -> None:
        """Add a result, or replace the one with `replaced_id`, in one undoable step.

        The same run is not started twice.
        """
        project = self._document.project
        input_ids = {role: id(project.resolve(ref)) for role, ref in sources.items()}
        key = f"{task.id} {input_ids} {settings}"
        if any(job.key == key for job in self._jobs.visible_jobs):
            return
        if replaced_id in self._replacing_keys:
            # It would otherwise overwrite this run's result, if it finished later.
            self._jobs.cancel(self._replacing_keys[replaced_id])
        if replaced_id:
            self._replacing_keys[replaced_id] = key
        view_state = self.get_view_state()

        def store(items: Sequence[Item]) -> None:
            *source_items, item = items
            is_waiting = self.get_view_state() == view_state
            project = _replace_results(self._document.project, source_items)
            replaced = project.get(replaced_id)
            # A result that was edited by hand meanwhile has lost its sources.
            if replaced and replaced.sources != sources:
                replaced = None
            self._document.apply_edit(store_result(project, item, replaced), f"run “{task.title}”")
            item_id = (replaced or item).id
            if item_id != self._document.selection.item and is_waiting:
                self._document.select(Selection(item_id))
            elif item_id != self._document.selection.item:
                self.finished_in_background.emit(item_id)

        work = partial(run_in_project, project, task, dict(sources), settings)
        self._jobs.start(task.title, work, store, key=key)

    def _get_input_state(self, item: Item) -> object:
        return item.value, [self._document.project.resolve(ref) for ref in item.sources.values()]

    def _update_live_results(self) -> None:
        project = self._document.project
        self._attempts = {
            item_id: state for item_id, state in self._attempts.items() if project.get(item_id)
        }
        for item in project.items:
            if not (isinstance(item.value, Result) and item.task and load_task(item.task).live):
                continue
            if self._attempts.get(item.id) == self._get_input_state(item):
                continue
            self.problems.pop(item.id, None)
            if not project.is_out_of_date(item):
                self._attempts.pop(item.id, None)
                self._jobs.cancel(item.id)
            elif project.has_all_sources(item):
                self.update(item, item.sources, item.value.settings)


def _replace_results(project: Project, items: Sequence[Item]) -> Project:
    """Replace by id those of `items` that still exist, keeping their names and attachments."""
    for item in items:
        if existing := project.get(item.id):
            project = store_result(project, item, existing)
    return project
