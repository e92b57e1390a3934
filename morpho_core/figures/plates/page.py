"""A page in millimetres that embeds finished figures, whose artists stay vector graphics."""

from dataclasses import dataclass

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from morpho_core.figures.common.appearance import get_drawing
from morpho_core.figures.common.style import MM_PER_INCH, StyledFigure

from .layout import Box


@dataclass(frozen=True)
class _Placement:
    figure: Figure
    bounds_inches: Bbox

    def set_dpi(self, dpi: float) -> None:
        self.figure.set_dpi(dpi)
        # Every transform of a figure derives from this box, so moving it moves all artists.
        self.figure.bbox_inches.set(self.bounds_inches.frozen())


class _EmbeddedFigure(Artist):
    def __init__(self, figure: Figure) -> None:
        super().__init__()
        self._embedded_figure = figure

    def get_children(self) -> list[Artist]:
        return [self._embedded_figure]

    def draw(self, renderer: RendererBase) -> None:
        self._embedded_figure.draw(renderer)


class Page(StyledFigure):
    """A figure whose `overlay` has data coordinates in millimetres from the top left."""

    def __init__(self, width_mm: float, height_mm: float) -> None:
        self._placements: list[_Placement] = []
        super().__init__((width_mm / MM_PER_INCH, height_mm / MM_PER_INCH))
        FigureCanvasAgg(self)
        self.drawing = get_drawing()
        self.width_mm, self.height_mm = width_mm, height_mm
        self.overlay = self.add_box_axes(Box(0, 0, width_mm, height_mm))
        self.overlay.set(xlim=(0, width_mm), ylim=(height_mm, 0), zorder=2)

    @property
    def dpi(self) -> float:
        return super().dpi

    @dpi.setter
    def dpi(self, dpi: float) -> None:
        # A vector backend changes the resolution in mid-draw, for each rasterized artist.
        Figure.dpi.fset(self, dpi)  # type: ignore[attr-defined]
        for placement in self._placements:
            placement.set_dpi(dpi)

    def add_box_axes(self, box: Box) -> Axes:
        """Add axes without a frame or ticks, which fill `box`."""
        width, height = self.width_mm, self.height_mm
        axes = self.add_axes(
            (box.left / width, 1 - box.bottom / height, box.width / width, box.height / height)
        )
        axes.set_axis_off()
        return axes

    def embed_figure(self, figure: Figure, box: Box) -> None:
        """Draw `figure`, which is laid out for the size of `box`, there and nowhere else."""
        figure.set_layout_engine("none")
        figure.patch.set_visible(False)
        bounds_mm = box.left, self.height_mm - box.bottom, box.width, box.height
        placement = _Placement(figure, Bbox.from_bounds(*(x / MM_PER_INCH for x in bounds_mm)))
        placement.set_dpi(self.dpi)
        self._placements.append(placement)
        self.add_artist(_EmbeddedFigure(figure))

    def get_axes_box(self, axes: Axes) -> Box:
        """Return the box on this page of `axes`, which belongs to an embedded figure."""
        left, bottom, width, height = (x * MM_PER_INCH / self.dpi for x in axes.bbox.bounds)
        return Box(left, self.height_mm - bottom - height, width, height)
