"""The questions between finding a volume and showing it: the series, gaps and the voxel size."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QInputDialog

from morpho_core.io.volumes.opening import VolumeSource, find_volumes
from morpho_core.io.volumes.validation import MissingSliceError
from morpho_core.io.volumes.volume import Volume
from morpho_core.model.progress import Progress
from morpho_core.volumes.extraction import DEFAULT_NAME

from ...context.app_context import AppContext
from ...widgets.question import ask_question
from .screen import VolumeScreen
from .voxel_size_dialog import VoxelSizeDialog

__all__ = ["find_volumes", "open_sources", "show_screen"]


def open_sources(context: AppContext, sources: Sequence[VolumeSource]) -> None:
    """Open the only one of `sources`, or the one that the user chooses."""
    index = 0
    if len(sources) > 1:
        titles = [f"{number}. {source.title}" for number, source in enumerate(sources, 1)]
        label = f"There are {len(sources)} volumes. Open:"
        title, is_accepted = QInputDialog.getItem(
            context.window, "CT scan", label, titles, 0, False
        )
        if not is_accepted:
            return
        index = titles.index(title)
    _read_source(context, sources[index], allow_missing_slices=False)


def _read_source(context: AppContext, source: VolumeSource, allow_missing_slices: bool) -> None:
    def read(progress: Progress) -> Volume | MissingSliceError:
        try:
            return source.read(progress, allow_missing_slices)
        except MissingSliceError as error:
            return error

    def handle_result(result: Volume | MissingSliceError) -> None:
        if isinstance(result, Volume):
            context.input_paths.update(result.paths)
            if result.has_voxel_size and result.unit:
                show_screen(context, result)
            else:
                dialog = VoxelSizeDialog(context.window, result)
                dialog.confirmed.connect(partial(show_screen, context))
                dialog.open()
        elif ask_question(
            context.window, "Missing slices", str(result), ["Interpolate across gaps"]
        ):
            _read_source(context, source, allow_missing_slices=True)

    context.jobs.start("Opening the CT scan", read, handle_result)


def show_screen(context: AppContext, volume: Volume, name: str = DEFAULT_NAME) -> None:
    VolumeScreen(context, volume, name).show()
