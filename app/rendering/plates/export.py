"""Writing a plate and its caption, for the window and the command line alike."""

from contextlib import closing
from pathlib import Path

from morpho_core.figures.common.export import save_figure
from morpho_core.model.errors import MorphoError
from morpho_core.model.plate import Plate
from morpho_core.model.progress import SILENT, Progress
from morpho_core.project.contents import Project

from ..outputs import write_text
from .caption import name_panel
from .composition import ComposedPlate, compose_plate
from .pictures import PictureRenderer


def export_plate(
    project: Project,
    plate: Plate,
    path: Path,
    caption_path: Path | None = None,
    progress: Progress = SILENT,
) -> ComposedPlate:
    """Write `plate` to `path`. Raises `MorphoError` if it is empty or lacks a panel's source."""
    if not plate.panels:
        raise MorphoError(f"“{plate.name}” has no panels. Add a figure or a 3D view to it.")
    with closing(PictureRenderer()) as renderer:
        composed = compose_plate(
            project, plate, renderer, plate.dpi, progress.create_subrange(0, 0.8)
        )
    for index, content in enumerate(composed.contents):
        if content.problem:
            raise MorphoError(
                f"“{plate.name}” was not exported. Panel {name_panel(plate, index)}: "
                f"{content.problem} Remove the panel, or restore its source."
            )
    progress(0.8, "Writing the plate")
    save_figure(composed.page, path, dpi=plate.dpi)
    if caption_path:
        write_text(plate.caption or composed.draft_caption, caption_path)
    return composed
