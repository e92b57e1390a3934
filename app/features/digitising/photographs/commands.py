"""Opening photographs, by a drop or from the File menu, and exporting them."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QFileDialog

import morpho_core as mc
from morpho_core.model.errors import format_count, format_list

from ....context.app_context import AppContext
from ....context.command import Command, MenuGroup
from ....state.document import Selection
from ....tasks import load_task
from ....widgets.controls import get_last_directory
from ....widgets.question import ask_question
from .importing import add_new_sample, choose_photographs

if TYPE_CHECKING:
    from morpho_core.io.photograph_routing import PhotographRouting

    from .screen import PhotographScreen

type _Opener = Callable[[Sequence[Path]], None]

_PHOTOGRAPHS_ANSWER, _VOLUME_ANSWER = "Photographs", "Slices of a CT scan"


def install_photographs(context: AppContext) -> None:
    context.openers[""] = partial(_route_paths, context, context.openers[""])
    context.menus.add_commands(_COMMANDS, context)
    context.document.sample_added.connect(partial(_handle_added_sample, context))


def has_photographs(context: AppContext) -> bool:
    current = context.document.get_current_specimen()
    return current is not None and bool(current[1].photographs)


def open_screen(context: AppContext, warnings: Sequence[str] = ()) -> None:
    """Show the selected specimen's photograph, in place of any other screen."""
    selection = context.document.selection

    def import_screen(progress: mc.Progress) -> type[PhotographScreen]:
        # The screen's libraries are imported on the worker.
        from .screen import PhotographScreen

        return PhotographScreen

    def show_screen(screen_type: type[PhotographScreen]) -> None:
        if context.document.selection.item == selection.item and has_photographs(context):
            for other in context.window.findChildren(screen_type):
                other.close()
            screen = screen_type(context)
            if warnings:
                screen.messages.show_warning("\n".join(warnings))
            screen.show()

    context.jobs.start("", import_screen, show_screen, key="photograph screen")


def _handle_added_sample(context: AppContext, item_id: str) -> None:
    """Open the screen on the first specimen of an import that awaits landmarks or a scale."""
    item = context.document.project.get(item_id)
    if not item or not isinstance(sample := item.value, mc.Sample) or not sample.photographs:
        return
    from morpho_core.io.photographs.file_types import NOTE_PREFIX
    from morpho_core.io.photographs.scales import describe_withheld_specimens

    warnings = [note for note in sample.notes if note.startswith(NOTE_PREFIX)]
    warnings += filter(None, [describe_withheld_specimens(sample)])
    is_undigitised = sample.missing.all(axis=1)
    if is_undigitised.any() and context.document.item is item:
        context.document.select(Selection(item_id, "", sample.names[is_undigitised.argmax()]))
        context.method.show_task(load_task("components"))
        open_screen(context, warnings)
    elif warnings:
        context.messages.show_warning("\n".join(warnings))
    elif not is_undigitised.any():
        context.job_status.show_status("Edit ▸ Digitise landmarks shows the photographs.")


def _route_paths(context: AppContext, open_others: _Opener, paths: Sequence[Path]) -> None:
    def find_routing(progress: mc.Progress) -> PhotographRouting:
        from morpho_core.io.photograph_routing import route_photographs

        return route_photographs(paths)

    def open_routing(routing: PhotographRouting) -> None:
        if routing.ambiguous:
            answer = _ask_image_kind(context, routing.ambiguous)
            if answer == _PHOTOGRAPHS_ANSWER:
                routing.photographs += routing.ambiguous
            elif answer == _VOLUME_ANSWER:
                routing.others += routing.ambiguous

        def open_remainder() -> None:
            if remaining_paths := [*routing.others, *routing.tables]:
                open_others(remaining_paths)

        if routing.photographs:
            # Tables follow, so that they join the new specimens.
            add_new_sample(context, routing.photographs, open_remainder)
        else:
            open_remainder()

    context.jobs.start("", find_routing, open_routing)


def _ask_image_kind(context: AppContext, paths: Sequence[Path]) -> str:
    names = format_list((f"“{path.name}”" for path in paths), 2)
    text = (
        f"{names}: these numbered grey images could be photographs or radiographs to digitise, "
        "or the slices of one CT scan. Which are they?"
    )
    return ask_question(context.window, "Images", text, [_PHOTOGRAPHS_ANSWER, _VOLUME_ANSWER])


def _add_photographs(context: AppContext) -> None:
    if paths := choose_photographs(context.window):
        context.messages.hide()
        add_new_sample(context, paths)


def _open_example(context: AppContext) -> None:
    context.jobs.start(
        "Simulating the example",
        lambda _: mc.simulate_photographs(),
        lambda sample: context.document.add_samples(
            {"Simulated photographs": sample}, "open example"
        ),
    )


def _export_photographs(context: AppContext) -> None:
    if not (current := context.document.get_current_specimen()):
        return
    from morpho_core.io.exporting import make_file_names

    item, sample, _ = current
    title = "Choose where to make the folder of photographs"
    if name := QFileDialog.getExistingDirectory(context.window, title, str(get_last_directory())):
        (stem,) = make_file_names([item.name])
        specimens = format_count(len(sample), "specimen")
        context.jobs.start(
            "Exporting photographs",
            lambda progress: mc.write_photographs(sample, Path(name) / stem, progress),
            lambda path: context.job_status.show_status(f"Saved {specimens} in {path}"),
        )


_COMMANDS: list[Command[AppContext]] = [
    Command("photographs.add", "Add photographs…", MenuGroup.IMPORT, _add_photographs),
    Command(
        "photographs.example",
        "Photographs to digitise (simulated)",
        MenuGroup.SIMULATED_EXAMPLES,
        _open_example,
    ),
    Command(
        "photographs.export",
        "Export TPS with photographs…",
        MenuGroup.EXPORT,
        _export_photographs,
        get_disabled_reason=lambda context: (
            "" if has_photographs(context) else "Select a sample of photographs."
        ),
    ),
]
