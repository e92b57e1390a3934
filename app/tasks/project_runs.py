"""Running tasks on a project's data, after any out-of-date result that they build on."""

from collections.abc import Mapping
from dataclasses import replace

from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import Progress
from morpho_core.model.result import Result
from morpho_core.model.sample import Sample
from morpho_core.model.settings import Settings
from morpho_core.project.catalog import CATALOG
from morpho_core.project.contents import Item, Project, Ref
from morpho_core.project.dependencies import Dependency

from . import load_task
from .base import AnyTask
from .result_names import get_subject


def run_in_project(
    project: Project,
    task: AnyTask,
    sources: Mapping[str, Ref],
    settings: Settings,
    progress: Progress,
) -> list[Item]:
    """Return the out-of-date sources computed again under their own ids, then the new result."""
    stale_items = list(filter(project.is_out_of_date, project.list_ancestors(sources)))
    step_fraction = 1 / (len(stale_items) + 1)
    items = []
    for index, stale in enumerate(stale_items):
        assert isinstance(stale.value, Result)
        if not project.has_all_sources(stale):
            raise MorphoError(
                f"“{stale.name}” is out of date, and cannot be run again because its data were "
                "removed. Choose another input, or undo the removal."
            )
        step = progress.create_subrange(index * step_fraction, (index + 1) * step_fraction)
        item = _run_task(project, load_task(stale.task), stale.sources, stale.value.settings, step)
        items.append(replace(item, id=stale.id, name=stale.name))
        project = project.with_item(items[-1])
    step = progress.create_subrange(1 - step_fraction, 1)
    return [*items, _run_task(project, task, sources, settings, step)]


def link_results_to_tasks(project: Project) -> Project:
    """Fill in the task and dependencies of results saved by a script or an earlier release."""
    task_ids = {entry.result_kind: entry.task_id for entry in CATALOG}
    items = []
    for item in project.items:
        if isinstance(item.value, Result):
            if not item.task:
                item = replace(item, task=task_ids[item.value.kind])
            if item.sources and not item.dependencies and not project.is_out_of_date(item):
                item = _record_dependencies(item, project)
        items.append(item)
    return replace(project, items=tuple(items))


def _run_task(
    project: Project,
    task: AnyTask,
    sources: Mapping[str, Ref],
    settings: Settings,
    progress: Progress,
) -> Item:
    inputs = dict.fromkeys(task_input.role for task_input in task.inputs)
    inputs |= {role: project.resolve(ref) for role, ref in sources.items()}
    result = task.run(inputs, settings, progress)
    name = ", ".join(filter(None, [get_subject(project, sources), task.get_label(result)]))
    return _record_dependencies(Item(name, result, task=task.id, sources=dict(sources)), project)


def _record_dependencies(item: Item, project: Project) -> Item:
    assert isinstance(item.value, Result)
    task = load_task(item.task)
    settings = item.value.settings
    columns = frozenset(task.list_used_columns(settings))
    dependencies = {}
    for task_input in task.inputs:
        ref = item.sources.get(task_input.role)
        if ref and isinstance(sample := project.resolve(ref), Sample):
            dependency = Dependency(task.get_used_parts(task_input, settings), columns)
            dependencies[task_input.role] = dependency.with_digest_of(sample)
    return replace(item, dependencies=dependencies)
