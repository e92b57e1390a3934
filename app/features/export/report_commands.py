"""Writing a report of the selected result and related ones, or of the whole project."""

from functools import partial
from pathlib import Path

from morpho_core.model.progress import Progress
from morpho_core.model.result import Result
from morpho_core.project.contents import Item, Project

from ...context.app_context import AppContext
from ...context.command import Command, MenuGroup


def select_report_items(project: Project, selected: Item | None) -> list[Item]:
    """Return `selected`, then results that use its first sample or only its samples.

    With `selected` of `None`, return every result of `project`.
    """
    results = [item for item in project.items if isinstance(item.value, Result) and item.task]
    if selected is None:
        return results
    selected_ids = _find_source_sample_ids(project, selected.id)

    def is_related(item: Item) -> bool:
        sample_ids = set(_find_source_sample_ids(project, item.id))
        return selected_ids[0] in sample_ids or sample_ids <= set(selected_ids)

    return sorted(filter(is_related, results), key=lambda item: item is not selected)


def _find_source_sample_ids(project: Project, item_id: str) -> list[str]:
    """Return the ids of the samples that an item derives from, in depth-first input order."""
    item = project.get(item_id)
    if item is None or not item.sources:
        return [item_id]
    return [
        sample_id
        for ref in item.sources.values()
        for sample_id in _find_source_sample_ids(project, ref.item)
    ]


def _export_report(context: AppContext, whole_project: bool) -> None:
    project, focus = context.document.get_snapshot(), context.document.selection.specimen
    selected = None if whole_project else project.get(context.document.selection.item)
    items = select_report_items(project, selected) or select_report_items(project, None)
    stem = "Project report" if whole_project else f"{items[0].name} - report"
    if not (path := context.ask_output_path("Write report", stem, {".pdf": "PDF"})):
        return

    def write_files(progress: Progress) -> Path:
        from .pdf_report import write_report

        return write_report(project, items, path, focus, progress)

    def show_status(directory: Path) -> None:
        context.job_status.show_status(
            f"Saved {path.name}, and beside it the folder “{directory.name}”."
        )

    context.jobs.start("Writing the report", write_files, show_status)


def _get_report_disabled_reason(context: AppContext) -> str:
    return "" if select_report_items(context.document.project, None) else "Run an analysis first."


REPORT_COMMANDS: list[Command[AppContext]] = [
    Command(
        "export.report",
        "Write report…",
        MenuGroup.EXPORT,
        partial(_export_report, whole_project=False),
        shortcut="Ctrl+P",
        get_disabled_reason=_get_report_disabled_reason,
    ),
    Command(
        "export.project_report",
        "Write project report…",
        MenuGroup.EXPORT,
        partial(_export_report, whole_project=True),
        get_disabled_reason=_get_report_disabled_reason,
    ),
]
