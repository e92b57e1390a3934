"""Each analysis as the window, the command line and the self-test see it. No Qt."""

import pkgutil
from functools import cache
from typing import TYPE_CHECKING

from morpho_core.project.catalog import CATALOG

if TYPE_CHECKING:
    from .base import AnyTask

JOB_TITLES = {
    "reconstruct": "Reconstruct a fossil",
    "compare": "Compare surfaces",
    "dimorphism": "Estimate dimorphism",
}

_TASK_CLASSES = {entry.task_id: entry.task_class for entry in CATALOG}


def list_task_ids() -> list[str]:
    return list(_TASK_CLASSES)


@cache
def load_task(task_id: str) -> AnyTask:
    task: AnyTask = pkgutil.resolve_name(_TASK_CLASSES[task_id])(task_id)
    return task


def load_all_tasks() -> tuple[AnyTask, ...]:
    """In the order of the catalog. This imports the whole engine: call it on a worker first."""
    return tuple(map(load_task, _TASK_CLASSES))


def load_main_task(job: str) -> AnyTask:
    return next(task for task in load_all_tasks() if task.job == job)
