"""The one legend of a figure, in the position that its style and its size call for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import batched
from math import ceil
from typing import Any

from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from morpho_core.model.styles import BASE_FONT_SIZE

from .appearance import get_drawing, get_group_styles
from .fonts import select_font_families
from .layout import FigureLayout
from .point_labels import POINTS_PER_INCH
from .style import is_narrow, truncate_name

MAX_LEGEND_ENTRIES = 48
_MAX_EDGE_BRIGHTNESS = 0.72
# In font sizes.
_HANDLE_LENGTH, _HANDLE_PADDING, _COLUMN_SPACING, _ROW_SPACING = 1.4, 0.4, 1.0, 0.35
_ROW_HEIGHT = 1.08 + _ROW_SPACING

# A handle is any artist or container that matplotlib can show. A heading has none.
type _Entry = tuple[str, Any]


@dataclass(frozen=True)
class LegendSection:
    entries: Sequence[_Entry]
    heading: str = ""


def add_legend(
    figure: Figure, handles: Iterable[Any], labels: Iterable[str], position: str = "right"
) -> None:
    """Add a legend. `position` is "right", "top" or "bottom", unless the style says otherwise."""
    add_legend_sections(figure, [LegendSection(list(zip(labels, handles, strict=True)))], position)


def add_merged_legend(figure: Figure, *all_axes: Axes, position: str = "right") -> None:
    """Add one legend for the labelled artists of `all_axes`, without duplicate labels."""
    entries: dict[str, Any] = {}
    for axes in all_axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    add_legend(figure, entries.values(), entries, position)


def add_group_legend(figure: Figure, groups: Sequence[str]) -> None:
    if any(groups):
        styles = get_group_styles(groups)
        handles = [
            create_marker_handle(style.marker, style.color, is_hollow=not group)
            for group, style in styles.items()
        ]
        add_legend(figure, handles, [style.name for style in styles.values()])


def select_edge_color(color: str) -> str:
    """Return `color`, or a darker shade if it would be faint on white, as yellow is."""
    red, green, blue = to_rgb(color)
    is_pale = (red + 2 * green + blue) / 4 > _MAX_EDGE_BRIGHTNESS
    return to_hex((0.6 * red, 0.6 * green, 0.6 * blue)) if is_pale else color


def create_marker_handle(
    marker: str, color: str, *, is_hollow: bool = False, size: float = 4.5
) -> Line2D:
    face_color = "white" if is_hollow else color
    return Line2D(
        [],
        [],
        ls="",
        color=color,
        marker=marker,
        mec=select_edge_color(color),
        mfc=face_color,
        mew=0.6,
        ms=size,
    )


def add_legend_sections(
    figure: Figure,
    sections: Iterable[LegendSection],
    position: str = "right",
    max_side_fraction: float = 0.25,
) -> None:
    """Add a legend. It goes below if it would take more than `max_side_fraction` of the width."""
    drawing = get_drawing()
    style = drawing.style
    blocks: list[list[_Entry]] = [
        [(truncate_name(label, 40), handle) for label, handle in entries]
        for section in sections
        if section.entries
        for entries in [[(section.heading, None)] * bool(section.heading) + [*section.entries]]
    ]
    entries = [entry for block in blocks for entry in block]
    if len(entries) > MAX_LEGEND_ENTRIES:
        drawing.notes["legend"] = (
            f"A legend of {len(entries)} entries is not drawn; the limit is {MAX_LEGEND_ENTRIES}."
        )
    if not 0 < len(entries) <= MAX_LEGEND_ENTRIES:
        return
    drawing.options.add("legend")
    if style.legend == "none":
        return
    size = rcParams["legend.fontsize"] * style.font_size / BASE_FONT_SIZE
    font = FontProperties(
        family=[*rcParams["font.family"], *select_font_families(label for label, _ in entries)],
        size=size,
    )
    widths = {label: _measure_entry(label, font) for label, _ in entries}
    figure_width, figure_height = figure.get_size_inches() * POINTS_PER_INCH
    column_count = ceil(len(entries) / max(1, int(figure_height / size / _ROW_HEIGHT) - 1))
    if style.legend != "auto":
        position = style.legend
    elif position == "right" and (
        column_count * max(widths.values()) > max_side_fraction * figure_width or is_narrow(2)
    ):
        position = "bottom"
    if position in ("top", "bottom"):
        columns = _arrange_in_rows(blocks, font, figure_width)
        entries, column_count = [entry for column in columns for entry in column], len(columns)
        if style.height_mm is None:
            band_height = (len(columns[0]) * _ROW_HEIGHT + 0.5) * size
            figure.set_figheight((figure_height + band_height) / POINTS_PER_INCH)
    _create_legend(figure, entries, position, column_count, size)


def _measure_entry(label: str, font: FontProperties) -> float:
    """Return the width in points of an entry, with its handle and spacing."""
    measure = text_to_path.get_text_width_height_descent
    text_width = max(measure(line, font, False)[0] for line in label.split("\n"))
    spacing = _HANDLE_LENGTH + _HANDLE_PADDING + _COLUMN_SPACING
    return text_width + font.get_size_in_points() * spacing


def _arrange_in_rows(
    blocks: Sequence[Sequence[_Entry]], font: FontProperties, max_width: float
) -> list[tuple[_Entry, ...]]:
    """Return the columns of the fewest rows that fit. With headings, each block starts a row."""
    blocks = [[(label.replace("\n", " "), handle) for label, handle in block] for block in blocks]
    widths = {label: _measure_entry(label, font) for block in blocks for label, _ in block}
    if all(handle is not None for block in blocks for _, handle in block):
        blocks = [[entry for block in blocks for entry in block]]
    longest = max(map(len, blocks))
    for row_count in range(1, longest + 1):
        count = ceil(longest / row_count)
        rows = [
            (*row, *[("", None)] * (count - len(row)))
            for block in blocks
            for row in batched(block, count, strict=False)
        ]
        columns = list(zip(*rows, strict=True))
        if sum(max(widths.get(label, 0) for label, _ in column) for column in columns) <= max_width:
            break
    return columns


def _create_legend(
    figure: Figure, entries: Sequence[_Entry], position: str, column_count: int, size: float
) -> None:
    handles = [Line2D([], [], ls="") if handle is None else handle for _, handle in entries]
    labels = [label for label, _ in entries]
    options: dict[str, Any] = {
        "ncols": column_count,
        "fontsize": size,
        "handlelength": _HANDLE_LENGTH,
        "handletextpad": _HANDLE_PADDING,
        "columnspacing": _COLUMN_SPACING,
        "labelspacing": _ROW_SPACING,
    }
    layout = figure.get_layout_engine()
    assert isinstance(layout, FigureLayout)
    if position == "right":
        legend = figure.legend(handles, labels, loc="outside right upper", borderpad=0.1, **options)
    elif position == "top":
        legend = figure.legend(handles, labels, loc="upper center", borderaxespad=0, **options)
        layout.top_legend = legend
    elif position == "bottom":
        legend = figure.legend(handles, labels, loc="lower center", borderaxespad=0, **options)
        layout.bottom_legend = legend
    else:
        options |= {"loc": position, "frameon": True, "fancybox": False, "framealpha": 0.9}
        legend = next(axes for axes in figure.axes if axes.axison).legend(
            handles, labels, **options
        )
        legend.set(in_layout=False, zorder=7)
        legend.get_frame().set_linewidth(0.4)
    for text, (_, handle) in zip(legend.get_texts(), entries, strict=True):
        if handle is None:
            text.set_fontweight("bold")
