"""Any task as a command, with flags generated from its inputs and settings."""

import argparse
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import morpho_core as mc
from morpho_core.execution.cluster import parse_scheduler_address
from morpho_core.io.common.sources import list_input_files
from morpho_core.io.summary import collect_notes
from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.progress import Progress
from morpho_core.model.result import Result
from morpho_core.model.settings import Settings, SettingSpec
from morpho_core.model.styles import StyleSheet
from morpho_core.project.contents import Item, Project, Ref
from morpho_core.project.schema import MODEL_SUFFIX
from morpho_core.project.styles import apply_style_sheet

from ..rendering.charts import draw_chart
from ..rendering.outputs import summarize_result, write_result_files
from ..services.scheduler import SCHEDULER
from ..tasks import load_task
from ..tasks.base import AnyTask, Chart
from ..tasks.input_selection import InputChoice, choose_input
from ..tasks.setting_values import parse_setting
from .input_files import format_flag, print_check_findings, print_warning, read_samples

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Keeps inputs and settings apart from each other and from the common flags.
_INPUT, _SUBSET, _SETTING = "input ", "part ", "setting "
_PAIRWISE_TASKS = ("align", "compare", "transfer_landmarks", "shape_model")


def add_arguments(parser: argparse.ArgumentParser, task: AnyTask) -> None:
    parser.description = task.help
    for index, task_input in enumerate(task.inputs):
        name, help = format_flag(task_input.role), _escape_help(task_input.help)
        files: dict[str, Any] = {"type": Path, "metavar": "FILE", "default": []}
        if index == 0:
            parser.add_argument(_INPUT + task_input.role, nargs="*", help=help, **files)
        else:
            help += " By default, it is found among the other files."
            parser.add_argument(name, dest=_INPUT + task_input.role, nargs="+", help=help, **files)
        if not task_input.source_task:
            noun = "specimen" if task_input.one_specimen else "group or specimen"
            help = f"use only this {noun} as “{task_input.title}”"
            parser.add_argument(
                f"{name}-only", dest=_SUBSET + task_input.role, metavar="NAME", help=help
            )
    for spec in task.settings.list_specs():
        add_setting(parser, spec)
    if _is_pairwise(task):
        help = "compare or register scans on this Dask cluster, such as tcp://node7:8786"
        parser.add_argument("--scheduler", metavar="ADDRESS", help=help)
    if task.job == "reconstruct":
        help = "a template file, with the landmarks' names, pairs, curves and surface points"
        parser.add_argument("--landmark-template", type=Path, metavar="FILE", help=help)
    if task.inputs:
        help = "skip the search for mirrored, misordered and outlying landmarks"
        parser.add_argument("--no-checks", action="store_true", help=help)
    parser.add_argument("--example", action="store_true", help="use the simulated example")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="write the results here")
    parser.add_argument(
        "--figures",
        choices=("pdf", "svg", "png", "tiff", "none"),
        default="pdf",
        help="the figures' format (default: pdf)",
    )
    help = "a style file for the figures, as the Appearance panel exports it"
    parser.add_argument("--style", type=Path, metavar="FILE", help=help)


def _is_pairwise(task: AnyTask) -> bool:
    source_tasks = (
        load_task(task_input.source_task) for task_input in task.inputs if task_input.source_task
    )
    return task.id in _PAIRWISE_TASKS or any(map(_is_pairwise, source_tasks))


def add_setting(parser: argparse.ArgumentParser, spec: SettingSpec) -> None:
    help = spec.help + (f" One of: {', '.join(spec.labels)}." if spec.labels else "")
    default = spec.default if spec.labels and spec.default else spec.format_value(spec.default)
    options: dict[str, Any] = {"metavar": "'A;B'" if spec.is_sequence else "VALUE"}
    if spec.base_type is bool:
        options = {"action": argparse.BooleanOptionalAction}
    parser.add_argument(
        format_flag(spec.key),
        dest=_SETTING + spec.name,
        help=_escape_help(f"{help} (default: {default})"),
        **options,
    )


def _escape_help(text: str) -> str:
    return text.replace("%", "%%")


def parse_settings[S: Settings](model: type[S], arguments: argparse.Namespace) -> S:
    """Return the settings whose flags `add_setting` added."""
    return model.from_values(
        **{
            spec.name: parse_setting(spec, value) if isinstance(value, str) else value
            for spec in model.list_specs()
            if (value := getattr(arguments, _SETTING + spec.name)) is not None
        }
    )


def create_progress() -> Progress:
    return Progress(_show_progress) if sys.stderr.isatty() else Progress()


def run_command(arguments: argparse.Namespace, task: AnyTask) -> None:
    values = vars(arguments)
    address = values.get("scheduler")
    SCHEDULER.address = parse_scheduler_address(address) if address else ""
    settings, progress = parse_settings(task.settings, arguments), create_progress()
    sheet = mc.read_style(arguments.style) if arguments.style else StyleSheet()
    examples = task.create_example() if arguments.example else {}
    project = Project(tuple(Item(name, sample) for name, sample in examples.items()))
    named_paths = [path for task_input in task.inputs for path in values[_INPUT + task_input.role]]
    if template_path := values.get("landmark_template"):
        named_paths.append(template_path)
    if arguments.style:
        named_paths.append(arguments.style)
    projects_by_role: dict[str, Project] = {}
    for task_input in task.inputs:
        if paths := values[_INPUT + task_input.role]:
            projects_by_role[task_input.role] = _read_project(paths, template_path, progress)
            project = Project((*project.items, *projects_by_role[task_input.role].items))
    if task.inputs and not project.items:
        raise MorphoError("Name the files to use, or give --example.")
    input_paths = list_input_files(named_paths)
    if not values.get("no_checks"):
        samples = (
            item.value for role_project in projects_by_role.values() for item in role_project.items
        )
        print_check_findings([value for value in samples if isinstance(value, mc.Sample)], progress)
    subset_names = {
        task_input.role: values.get(_SUBSET + task_input.role) for task_input in task.inputs
    }
    result = run_task(
        task, project, settings, progress, projects_by_role, subset_names, _report_choice
    )
    if sys.stderr.isatty():
        print("\r\033[K", end="", file=sys.stderr)
    print(summarize_result(result))
    if arguments.out:
        suffix = "" if arguments.figures == "none" else f".{arguments.figures}"
        write_result_files(
            task,
            result,
            arguments.out,
            suffix,
            input_paths=input_paths,
            replace_unlisted=True,
            draw=partial(_draw_chart, project, result, sheet),
        )
        print(f"Saved in {arguments.out}")


def _draw_chart(project: Project, result: Result, sheet: StyleSheet, chart: Chart) -> Figure:
    """Draw `chart` in the styles of `sheet`, with the columns of every sample of `project`."""
    item = Item("", result, sources={source.id: Ref(source.id) for source in project.items})
    project = apply_style_sheet(project.with_item(item), item, sheet)
    figure = draw_chart(project, project.items[-1], chart, mark_stale=False)
    for note in figure.drawing.notes.values():
        print_warning(f"Figure “{chart.title}”: {note}")
    return figure


def run_task(
    task: AnyTask,
    project: Project,
    settings: Settings,
    progress: Progress,
    projects_by_role: Mapping[str, Project] | None = None,
    subset_names: Mapping[str, str | None] | None = None,
    on_choice: Callable[[InputChoice], None] = lambda choice: None,
) -> Result:
    """Run `task` on the data that the window would choose, and its source tasks on defaults.

    `projects_by_role` holds the data that were named for a role, and `subset_names` the one group
    or specimen of them to use.
    """
    inputs: dict[str, Any] = {}
    for task_input in task.inputs:
        candidates = (projects_by_role or {}).get(task_input.role, project)
        if (
            task_input.source_task
            and task_input.optional
            and task_input.role not in (projects_by_role or {})
        ):
            inputs[task_input.role] = None
        elif (
            task_input.source_task
            and candidates is not project
            and candidates.items[-1].task == task_input.source_task
        ):
            inputs[task_input.role] = candidates.items[-1].value
        elif task_input.source_task:
            source_task = load_task(task_input.source_task)
            inputs[task_input.role] = run_task(
                source_task, project, source_task.settings(), progress, on_choice=on_choice
            )
        elif subset_name := (subset_names or {}).get(task_input.role):
            inputs[task_input.role] = _find_subset(candidates, subset_name)
        else:
            # Files that were named for this role are taken even where they are no default.
            is_named = task_input.role in (projects_by_role or {})
            choice = choose_input(
                replace(task_input, min_default_score=0) if is_named else task_input,
                candidates,
                inputs,
            )
            if choice.value is None and (not task_input.optional or candidates is not project):
                raise MorphoError(f"This needs {task_input.requirement}.")
            inputs[task_input.role] = choice.value
            on_choice(choice)
    result: Result = task.run(inputs, settings, progress)
    return result


def _report_choice(choice: InputChoice) -> None:
    """Name the chosen data, so that a second sheet or fossil is not skipped unnoticed."""
    if ref := choice.ref:
        has_alternatives = any(other.item != ref.item for other in choice.options)
        if has_alternatives or ref.group or ref.specimen:
            print_warning(f"{choice.input.title}: {choice.options[ref]}.")


def _read_project(paths: list[Path], template: Path | None, progress: Progress) -> Project:
    if len(paths) == 1 and paths[0].suffix.lower() == MODEL_SUFFIX:
        return Project((Item(paths[0].stem, mc.read_shape_model(paths[0]), task="shape_model"),))
    items = []
    for name, sample in read_samples(paths, progress).items():
        for note in collect_notes(sample):
            print_warning(f"{name}: {note}")
        if template and sample.landmark_count:
            sample = mc.with_scheme(sample, mc.read_template(template).scheme)
        items.append(Item(name, sample))
    return Project(tuple(items))


def _find_subset(candidates: Project, subset_name: str) -> Any:
    for item in candidates.items:
        for value in (item.get_subset(group=subset_name), item.get_subset(specimen=subset_name)):
            if value is not None:
                return value
    names = format_list(item.name for item in candidates.items)
    raise MorphoError(f"There is no group or specimen “{subset_name}” in {names}.")


def _show_progress(fraction: float, message: str) -> None:
    print(f"\r\033[K{fraction:4.0%} {message[:70]}", end="", file=sys.stderr, flush=True)
