"""Opening CT volumes, by a drop or from the File menu."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from PySide6.QtWidgets import QFileDialog, QMessageBox

import morpho_core as mc

from ...context.app_context import AppContext
from ...context.command import Command, MenuGroup
from ...widgets.controls import format_tooltip, get_last_directory, store_last_directory

_METHODS_PREFIX = "CT methods: "


def install_volumes(context: AppContext) -> None:
    context.openers[""] = partial(_route_paths, context, context.openers[""])
    context.menus.add_commands(_COMMANDS, context)


def _route_paths(
    context: AppContext, open_data: Callable[[Sequence[Path]], None], paths: Sequence[Path]
) -> None:
    """Open the CT screen for the volumes among `paths`, and pass the others to `open_data`."""

    def partition(progress: mc.Progress) -> tuple[list[Path], list[Path]]:
        from morpho_core.io.volumes.routing import partition_paths

        return partition_paths(paths)

    def open_partitions(partitions: tuple[list[Path], list[Path]]) -> None:
        volume_paths, data_paths = partitions
        if data_paths:
            open_data(data_paths)
        if volume_paths:
            _open_volume(context, volume_paths)

    context.jobs.start("", partition, open_partitions)


def _open_volume(context: AppContext, paths: Sequence[Path]) -> None:
    def find_sources(progress: mc.Progress) -> Callable[[], None]:
        # The screen's libraries are imported on the worker.
        from .opening import find_volumes, open_sources

        return partial(open_sources, context, find_volumes(paths, progress))

    context.jobs.start("Opening the CT scan", find_sources, lambda open_sources: open_sources())


def _choose_volume(context: AppContext) -> None:
    title = "Open a CT scan: a volume file, or any one slice of a series"
    name, _ = QFileDialog.getOpenFileName(context.window, title, str(get_last_directory()))
    if name:
        store_last_directory(Path(name))
        context.messages.hide()
        _open_volume(context, [Path(name)])


def _open_example(specimen: Literal["cranium", "teeth"], context: AppContext) -> None:
    def simulate(progress: mc.Progress) -> Callable[[], None]:
        from .opening import show_screen

        return partial(show_screen, context, mc.simulated_ct(specimen), f"Simulated {specimen}")

    context.jobs.start("Simulating the example", simulate, lambda show_screen: show_screen())


def _list_extraction_notes(context: AppContext) -> list[str]:
    current = context.document.get_current_specimen()
    mesh = current[1].meshes[current[2]] if current else None
    return [note for note in mesh.notes if note.startswith("CT ")] if mesh else []


def _show_extraction_notes(context: AppContext) -> None:
    notes = (note.removeprefix(_METHODS_PREFIX) for note in _list_extraction_notes(context))
    text = format_tooltip("\n\n".join(notes)).replace("\n", "<br>")
    QMessageBox.information(context.window, "CT source and settings", text)


_COMMANDS: list[Command[AppContext]] = [
    Command("volumes.open", "Open a CT scan…", MenuGroup.IMPORT, _choose_volume),
    Command(
        "volumes.example_cranium",
        "CT scan of a cranium (simulated)",
        MenuGroup.SIMULATED_EXAMPLES,
        partial(_open_example, "cranium"),
    ),
    Command(
        "volumes.example_teeth",
        "CT scan of a tray of teeth (simulated)",
        MenuGroup.SIMULATED_EXAMPLES,
        partial(_open_example, "teeth"),
    ),
    Command(
        "volumes.show_source",
        "CT source and settings…",
        MenuGroup.SCANS,
        _show_extraction_notes,
        get_disabled_reason=lambda context: (
            "" if _list_extraction_notes(context) else "Select a scan that was extracted from CT."
        ),
        in_browser_menu=True,
    ),
]
