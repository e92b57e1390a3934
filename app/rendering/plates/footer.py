"""The legend, colour bar and scale bar below a 3D view, which wrap to the panel's width."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from matplotlib import cm, colors
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator

from morpho_core.figures.common.fonts import select_font_families
from morpho_core.figures.common.style import MM_PER_INCH, truncate_name
from morpho_core.figures.plates.layout import Box
from morpho_core.figures.plates.page import Page

from .contents import ColorBar, PanelContent

FONT_SIZE = 7.0
MAX_SCALE_BAR_MM = 20.0
_LINE_MM, _ENTRY_GAP_MM, _SYMBOL_MM = 3.6, 3.0, 3.0
_COLOR_BAR_WIDTH_MM, _COLOR_BAR_HEIGHT_MM = 36.0, 10.0
_SCALE_BAR_HEIGHT_MM = 5.0
_TOP_GAP_MM = 0.8


@dataclass(frozen=True)
class ScaleBar:
    length_mm: float
    label: str


@dataclass(frozen=True)
class _Entry:
    width: float
    height: float
    draw: Callable[[Page, Box], None]
    is_right_aligned: bool = False


def measure_text_mm(text: str, size: float = FONT_SIZE) -> float:
    font = FontProperties(family=list(select_font_families([text])), size=size)
    width, _, _ = text_to_path.get_text_width_height_descent(text, font, False)
    return float(width) / 72 * MM_PER_INCH


def measure_footer(content: PanelContent, width: float) -> float:
    if content.row_legend:
        return content.row_legend.get_figheight() * MM_PER_INCH
    boxes = [box for _, box in _flow_entries(content, None, Box(0, 0, width, 0))]
    return max((box.bottom for box in boxes), default=0.0)


def draw_footer(page: Page, content: PanelContent, scale_bar: ScaleBar | None, box: Box) -> None:
    for entry, entry_box in _flow_entries(content, scale_bar, box):
        entry.draw(page, entry_box)


def _list_entries(content: PanelContent, scale_bar: ScaleBar | None, width: float) -> list[_Entry]:
    entries = []
    if color_bar := content.color_bar:
        bar_width = min(max(_COLOR_BAR_WIDTH_MM, measure_text_mm(color_bar.title)), width)
        entries.append(_Entry(bar_width, _COLOR_BAR_HEIGHT_MM, partial(_draw_color_bar, color_bar)))
    for name, color in content.legend.items():
        label = truncate_name(name, max(8, int(width / 1.6)))
        draw = partial(_draw_legend_entry, label, color)
        entries.append(_Entry(_SYMBOL_MM + measure_text_mm(label), _LINE_MM, draw))
    if content.has_scale_bar:
        draw = partial(_draw_scale_bar, scale_bar)
        entries.append(_Entry(MAX_SCALE_BAR_MM, _SCALE_BAR_HEIGHT_MM, draw, is_right_aligned=True))
    return entries


def _flow_entries(
    content: PanelContent, scale_bar: ScaleBar | None, box: Box
) -> Iterator[tuple[_Entry, Box]]:
    lines: list[list[tuple[_Entry, float]]] = []
    left = box.right
    for entry in _list_entries(content, scale_bar, box.width):
        if left + entry.width > box.right:
            lines.append([])
            left = box.left
        lines[-1].append((entry, box.right - entry.width if entry.is_right_aligned else left))
        left += entry.width + _ENTRY_GAP_MM
    top = box.top + _TOP_GAP_MM
    for line in lines:
        height = max(entry.height for entry, _ in line)
        for entry, left in line:
            yield entry, Box(left, top + (height - entry.height) / 2, entry.width, entry.height)
        top += height


def _draw_legend_entry(label: str, color: str, page: Page, box: Box) -> None:
    middle = box.top + box.height / 2
    page.overlay.plot(box.left + 1, middle, "o", color=color, ms=4.5, mec="#555555", mew=0.3)
    page.overlay.text(box.left + _SYMBOL_MM, middle, label, size=FONT_SIZE, va="center_baseline")


def _draw_color_bar(color_bar: ColorBar, page: Page, box: Box) -> None:
    center = box.left + box.width / 2
    page.overlay.text(center, box.top + 2.8, color_bar.title, size=FONT_SIZE, ha="center")
    axes = page.add_box_axes(Box(box.left + 2.5, box.top + 3.9, box.width - 5, 2))
    axes.set_axis_on()
    mappable = cm.ScalarMappable(colors.Normalize(*color_bar.limits), color_bar.colormap)
    bar = page.colorbar(mappable, axes, orientation="horizontal", ticks=MaxNLocator(4))
    bar.ax.tick_params(labelsize=FONT_SIZE, length=2, pad=1.5)


def _draw_scale_bar(scale_bar: ScaleBar | None, page: Page, box: Box) -> None:
    assert scale_bar is not None
    half_width = max(scale_bar.length_mm, measure_text_mm(scale_bar.label)) / 2
    center, y = box.right - half_width, box.bottom - 0.8
    ends = center - scale_bar.length_mm / 2, center + scale_bar.length_mm / 2
    page.overlay.plot(ends, (y, y), "k", lw=1.3, solid_capstyle="butt", gid="scale-bar")
    page.overlay.text(center, y - 1.2, scale_bar.label, size=FONT_SIZE, ha="center")
