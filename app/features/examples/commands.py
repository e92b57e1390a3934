"""File ▸ Examples: simulated data, and real specimens that are downloaded on request."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtWidgets import QMessageBox

from morpho_core.model.sample import Sample

from ...context.app_context import AppContext
from ...context.command import Command, MenuGroup
from ...services.real_examples import PUBLISHER, REAL_EXAMPLES, RealExample
from ...tasks import JOB_TITLES, load_main_task, load_task
from ...tasks.base import AnyTask

_load_scan_task = partial(load_task, "reconstruct_scan")


def install_examples(context: AppContext) -> None:
    child_groups = MenuGroup.SIMULATED_EXAMPLES, MenuGroup.REAL_EXAMPLES
    context.menus.add_submenu("examples.menu", "Examples", MenuGroup.IMPORT, child_groups)
    context.menus.add_commands(_COMMANDS, context)
    context.welcome.example_requested.connect(lambda job: _open_card_example(job, context))


def _open_job_example(job: str, context: AppContext) -> None:
    _open_task_example(partial(load_main_task, job), context)


def _open_card_example(job: str, context: AppContext) -> None:
    load = _load_scan_task if job == "reconstruct" else partial(load_main_task, job)
    _open_task_example(load, context)


def _open_task_example(load: Callable[[], AnyTask], context: AppContext) -> None:
    def add_samples(samples: Mapping[str, Sample]) -> None:
        context.document.add_samples(samples, "open example")
        context.method.show_task(load())

    context.jobs.start("Simulating the example", lambda _: load().create_example(), add_samples)


def _open_skeleton_example(context: AppContext) -> None:
    def add_samples(samples: Mapping[str, Sample]) -> None:
        context.document.add_samples(samples, "open example")
        context.method.show_task(load_task("dimorphism_multivariate"))

    context.jobs.start(
        "Simulating the example",
        lambda _: load_task("dimorphism_resampling").create_example(),
        add_samples,
    )


def _open_real_example(example: RealExample, context: AppContext) -> None:
    def add_samples(samples: Mapping[str, Sample]) -> None:
        context.document.add_samples(samples, "open example")
        context.messages.show_info(example.credit)

    if example.is_downloaded or _confirm_download(example, context):
        context.messages.hide()
        context.jobs.start(example.title, example.load_samples, add_samples)


def _confirm_download(example: RealExample, context: AppContext) -> bool:
    question = (
        f"{example.description}\n\n{example.credit} The publisher states no licence, so ask "
        f"before you pass the data on.\n\nDownload {example.megabytes} MB from {PUBLISHER}?"
    )
    answer = QMessageBox.question(context.window, example.title, question)
    return answer == QMessageBox.StandardButton.Yes


_COMMANDS: list[Command[AppContext]] = [
    Command(
        "examples.scan",
        "Reconstruct a broken scan (simulated)",
        MenuGroup.SIMULATED_EXAMPLES,
        partial(_open_task_example, _load_scan_task),
    ),
    *(
        Command(
            f"examples.{job}",
            f"{title} (simulated)",
            MenuGroup.SIMULATED_EXAMPLES,
            partial(_open_job_example, job),
        )
        for job, title in JOB_TITLES.items()
    ),
    Command(
        "examples.skeletons",
        "Partial skeletons and living species (simulated)",
        MenuGroup.SIMULATED_EXAMPLES,
        _open_skeleton_example,
    ),
    *(
        Command(
            f"examples.{example.id}",
            f"{example.title} (real, downloaded)…",
            MenuGroup.REAL_EXAMPLES,
            partial(_open_real_example, example),
        )
        for example in REAL_EXAMPLES
    ),
]
