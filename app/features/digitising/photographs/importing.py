"""Adding photographs to the project, as a new sample or to an existing one."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget
from shiboken6 import isValid

import morpho_core as mc
from morpho_core.model.errors import format_count

from ....context.app_context import AppContext
from ....widgets.controls import get_last_directory, store_last_directory
from ....widgets.message_bar import MessageBar

_JOB_TITLE = "Reading photographs"


def choose_photographs(parent: QWidget) -> list[Path]:
    from morpho_core.io.photographs.file_types import PHOTOGRAPH_SUFFIXES

    patterns = " ".join(f"*{suffix} *{suffix.upper()}" for suffix in PHOTOGRAPH_SUFFIXES)
    names, _ = QFileDialog.getOpenFileNames(
        parent, "Add photographs", str(get_last_directory()), f"Photographs ({patterns})"
    )
    if names:
        store_last_directory(Path(names[0]))
    return list(map(Path, names))


def add_new_sample(
    context: AppContext, paths: Sequence[Path], done: Callable[[], object] = lambda: None
) -> None:
    """Add photographs as a sample. `done` follows, whether or not they could be read."""

    def show_failure(text: str) -> None:
        context.messages.show_error(text)
        done()

    def add_sample(sample: mc.Sample) -> None:
        directory = paths[0] if paths[0].is_dir() else paths[0].parent
        name = sample.names[0] if len(sample) == 1 else directory.resolve().name
        context.document.add_samples({name or "Photographs": sample}, "add photographs")
        done()

    _start_reading(context, paths, add_sample, show_failure)


def append_to_sample(
    context: AppContext, item_id: str, paths: Sequence[Path], messages: MessageBar
) -> None:
    """Add photographs to an item's sample. `messages` reports the outcome while it exists."""

    def get_message_bar() -> MessageBar:
        return messages if isValid(messages) else context.messages

    def append_sample(added: mc.Sample) -> None:
        from morpho_core.io.photographs.opening import append_photographs

        item = context.document.project.get(item_id)
        if item is None or not isinstance(sample := item.value, mc.Sample):
            return
        extended = append_photographs(sample, added)
        added_count = _count_images(extended) - _count_images(sample)
        if added_count:
            context.document.edit_sample(item, extended, "add photographs")
        summary = f"Added {format_count(added_count, 'photograph')}."
        if added_count < len(added):
            summary += f" The sample already had {len(added) - added_count:,}."
        bar = get_message_bar()
        (bar.show_warning if added.notes else bar.show_info)("\n".join([summary, *added.notes]))

    _start_reading(context, paths, append_sample, lambda text: get_message_bar().show_error(text))


def _count_images(sample: mc.Sample) -> int:
    return sum(photograph.has_image for photograph in sample.photographs if photograph)


def _start_reading(
    context: AppContext,
    paths: Sequence[Path],
    done: Callable[[mc.Sample], object],
    failed: Callable[[str], object],
) -> None:
    def read(progress: mc.Progress) -> tuple[mc.Sample, Sequence[Path]]:
        from morpho_core.io.common.sources import list_input_files

        sample = mc.read_photographs(paths, progress.create_subrange(0, 0.8))
        # Hashed here, so that the window's thread finds the digests cached.
        sample.pack()
        return sample, list_input_files(paths)

    def handle_result(result: tuple[mc.Sample, Sequence[Path]]) -> None:
        context.input_paths.update(result[1])
        done(result[0])

    context.jobs.start(_JOB_TITLE, read, handle_result, failed=failed)
