"""The style shared by all figures."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unicodedata import east_asian_width

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg

from .appearance import Drawing, get_drawing, use_appearance
from .colors import PALETTE
from .fonts import DEFAULT_FONT_FAMILY, FallbackFontFigure
from .group_styles import SYMBOL_MARKERS
from .italics import use_italic_names
from .layout import FigureLayout

MM_PER_INCH = 25.4
MARKERS = tuple(SYMBOL_MARKERS.values())
DEFAULT_WIDTH_MM = 174
_MIN_PANEL_WIDTH_MM = 46
_DEFAULT_HEIGHT_MM = 108
# A narrower figure is squarer.
_HEIGHT_EXPONENT = 0.6

_STYLE: dict[Any, Any] = {
    "font.family": DEFAULT_FONT_FAMILY,
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titlelocation": "left",
    "axes.prop_cycle": f"cycler(color={list(PALETTE)})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.labelsize": 7.5,
    "ytick.labelsize": 7.5,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "figure.facecolor": "white",
    "savefig.facecolor": "white",
    "image.cmap": "viridis",
    # Names are user text and never math, so a log axis needs a plain formatter.
    "text.parse_math": False,
    # Text has the same width at any dpi, and in vector formats.
    "text.hinting": "no_hinting",
    # Text stays editable.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
}
_lock = threading.RLock()


class StyledFigure(FallbackFontFigure):
    """A figure that is drawn with the italics of its `drawing`."""

    drawing: Drawing

    def draw(self, renderer: RendererBase) -> None:
        with use_italic_names(renderer, self.drawing.groups.values()):
            super().draw(renderer)


@contextmanager
def use_figure_style() -> Iterator[None]:
    """Apply the style under a lock, since rcParams are global. Wrap all creating and drawing."""
    with _lock, use_appearance() as drawing, mpl.rc_context(_STYLE):
        if drawing.font_families:
            mpl.rcParams["font.family"] = list(drawing.font_families)
        yield


def create_figure(
    width_mm: float = DEFAULT_WIDTH_MM, height_mm: float | None = None, *, compress: bool = False
) -> StyledFigure:
    """Return an empty figure of this size, unless the current style sets another.

    Without `height_mm`, the height follows the width. `compress` closes the gaps between axes of
    fixed aspect. The layout adapts when the figure is resized.
    """
    drawing = get_drawing()
    width = drawing.style.width_mm or width_mm
    height = height_mm or _DEFAULT_HEIGHT_MM * (width / DEFAULT_WIDTH_MM) ** _HEIGHT_EXPONENT
    size_inches = width / MM_PER_INCH, (drawing.style.height_mm or height) / MM_PER_INCH
    figure = StyledFigure(size_inches, layout=FigureLayout(drawing, compress))
    figure.drawing = drawing
    FigureCanvasAgg(figure)
    return figure


def is_narrow(panel_count: int) -> bool:
    """Return whether the current style's width is too small for `panel_count` panels in a row."""
    style = get_drawing().style
    width = style.width_mm or DEFAULT_WIDTH_MM
    is_wide_and_low = style.height_mm is not None and style.height_mm < width
    return width < min(panel_count, 3) * _MIN_PANEL_WIDTH_MM and not is_wide_and_low


def create_panel_row(
    count: int, height_mm: float | None = None, stacked_height_mm: float = 48, **options: Any
) -> tuple[StyledFigure, list[Axes]]:
    """Return a row of panels, stacked if it is narrow. `options` are for `subplots`."""
    is_stacked = count > 1 and is_narrow(count)
    figure = create_figure(height_mm=count * stacked_height_mm if is_stacked else height_mm)
    if is_stacked:
        options.pop("width_ratios", None)
    shape = (count, 1) if is_stacked else (1, count)
    return figure, list(figure.subplots(*shape, squeeze=False, **options).flat)


def truncate_name(name: str, max_length: int = 28) -> str:
    """Elide the middle of a long `name`, since catalogue numbers differ at both ends."""
    max_length = max(4, count_fitting_characters(name, max_length))
    if len(name) <= max_length:
        return name
    return f"{name[: max_length // 2]}…{name[1 - max_length // 2 :]}"


def measure_text_width(text: str) -> int:
    """Return the width in Latin characters. A Chinese, Japanese or Korean one counts as two."""
    return sum(2 if east_asian_width(character) in ("W", "F") else 1 for character in text)


def count_fitting_characters(text: str, width: int) -> int:
    """Return how many characters of `text`'s mean width fit in `width` Latin characters."""
    return max(1, width * len(text) // measure_text_width(text)) if text else width
