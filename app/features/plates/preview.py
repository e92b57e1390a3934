"""Drawing a plate for the editor, on a worker."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage

from morpho_core.model.plate import Plate
from morpho_core.model.progress import Progress
from morpho_core.project.contents import Project

from ...rendering.plates.contents import PanelOptions
from .arrangement import Arrangement
from .canvas import compute_fitted_scale

if TYPE_CHECKING:
    from ...rendering.plates.pictures import PictureRenderer

_PICTURE_DPI = 170
# Drawing larger and shrinking keeps the widths of text true to the export.
_OVERSAMPLING = 2


@dataclass(frozen=True)
class Preview:
    arrangement: Arrangement
    image: QImage
    options: Sequence[PanelOptions]
    draft_caption: str
    notices: Sequence[str]


class PreviewRenderer:
    """It keeps the 3D pictures, and the process that renders them, between previews."""

    def __init__(self) -> None:
        self._pictures: PictureRenderer | None = None

    def render_preview(
        self,
        project: Project,
        plate: Plate,
        size: tuple[int, int],
        pixel_ratio: float,
        progress: Progress,
    ) -> Preview:
        """Draw `plate` to fit a canvas of `size` (width, height) pixels."""
        from morpho_core.figures.common.style import MM_PER_INCH, use_figure_style

        from ...rendering.plates.composition import compose_plate
        from ...rendering.plates.pictures import PictureRenderer

        self._pictures = self._pictures or PictureRenderer(is_preview=True)
        composed = compose_plate(
            project, plate, self._pictures, _PICTURE_DPI * pixel_ratio, progress
        )
        layout, page = composed.layout, composed.page
        progress.check_cancelled()
        scale = compute_fitted_scale((layout.width, layout.height), size)
        with use_figure_style():
            page.set_dpi(_OVERSAMPLING * scale * pixel_ratio * MM_PER_INCH)
            page.canvas.draw()
        pixels = np.asarray(page.canvas.buffer_rgba())  # type: ignore[attr-defined]
        height, width, _ = pixels.shape
        image = QImage(pixels.data, width, height, QImage.Format.Format_RGBA8888).scaledToWidth(
            width // _OVERSAMPLING, Qt.TransformationMode.SmoothTransformation
        )
        options = [content.options for content in composed.contents]
        arrangement = Arrangement(plate, layout)
        return Preview(arrangement, image, options, composed.draft_caption, composed.notices)

    def close(self) -> None:
        if self._pictures:
            self._pictures.close()
