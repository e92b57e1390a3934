"""Drawing the contents of a plate's panels on a page: headers, charts, pictures and footers."""

import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from morpho_core.figures.common.appearance import get_group_styles, use_appearance
from morpho_core.figures.common.fonts import DEFAULT_FONT_FAMILY, list_font_families
from morpho_core.figures.common.style import use_figure_style
from morpho_core.figures.plates.layout import (
    Box,
    PanelLayout,
    PanelRequest,
    PlateLayout,
    compute_plate_layout,
)
from morpho_core.figures.plates.page import Page
from morpho_core.model.plate import Plate
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.styles import FigureStyle
from morpho_core.project.contents import Project
from morpho_core.project.styles import get_appearance, get_figure_style, get_style_sheet

from ..camera import format_length, round_down_length
from ..offscreen import RenderedImage
from ..view_figures import add_labels
from .axis_shapes import draw_line_shape
from .chart_panels import find_ordination_axes
from .contents import PanelContent
from .footer import (
    FONT_SIZE,
    MAX_SCALE_BAR_MM,
    ScaleBar,
    draw_footer,
    measure_footer,
    measure_text_mm,
)
from .pictures import Picture

_LETTER_SIZE, _TITLE_SIZE = 10.0, 8.0
_HEADER_MM, _TITLE_LINE_MM = 5.0, 3.4
_WARNING_COLOR = "firebrick"
_MIN_PLOT_MM = 12.0
_CRAMPED_NOTICE = "It is too small for its text. Enlarge it, or turn its legend off."
_LAYOUT_WARNING = "constrained_layout not applied"


@dataclass(frozen=True)
class PageDrawing:
    """`placements` are still to be rendered. `notices` say which charts lack room, by index."""

    page: Page
    placements: Sequence[tuple[Picture, Box]]
    notices: Mapping[int, str]


@contextmanager
def use_plate_appearance(project: Project, plate: Plate) -> Iterator[None]:
    """Give the plate's own text the italics of group names, and the font of its first chart."""
    styles = (
        get_figure_style(project, item, panel.key)
        for panel in plate.panels
        if panel.kind == "chart" and (item := project.get(panel.item_id))
    )
    font_family = next(styles, get_style_sheet(project).figure).font_family
    appearance = replace(get_appearance(project), style=FigureStyle(font_family=font_family))
    with use_appearance(appearance) as drawing:
        if font_family and font_family in list_font_families():
            drawing.font_families = font_family, DEFAULT_FONT_FAMILY
        get_group_styles(appearance.groups)
        yield


def lay_out_contents(plate: Plate, contents: Sequence[PanelContent]) -> PlateLayout:
    requests = [
        PanelRequest(
            partial(_measure_header, plate.format_letter(index), content),
            partial(measure_footer, content),
            content.natural_size,
            [picture.extent for picture in content.pictures],
            any(picture.caption for picture in content.pictures),
            content.scale_group,
        )
        for index, content in enumerate(contents)
    ]
    return compute_plate_layout(plate, requests)


@use_figure_style()
def draw_page(
    plate: Plate, contents: Sequence[PanelContent], layout: PlateLayout, progress: Progress = SILENT
) -> PageDrawing:
    """Draw all but the 3D pictures."""
    page, placements, notices = Page(layout.width, layout.height), [], {}
    scale_bars = choose_scale_bars(contents, layout)
    for index, content in enumerate(progress.track_items(contents, "Drawing the panels")):
        panel_layout = layout.panels[index]
        _draw_header(page, plate.format_letter(index), content, panel_layout.box)
        if content.problem:
            _draw_problem(page, content.problem, panel_layout.body)
        elif content.chart:
            figure, notice = _embed_chart(page, content, panel_layout)
            placements += _draw_axis_shapes(page, content, figure, panel_layout)
            if notice:
                notices[index] = notice
            if content.row_legend and plate.locate_panel(index)[1] == 0:
                page.embed_figure(
                    content.row_legend, replace(panel_layout.footer, left=0, width=layout.width)
                )
        else:
            placements += zip(content.pictures, panel_layout.pictures, strict=True)
            bottom = max(box.bottom for box in panel_layout.pictures)
            is_stacked = len({round(box.left + box.right, 3) for box in panel_layout.pictures}) == 1
            for picture, box in zip(content.pictures, panel_layout.pictures, strict=True):
                _draw_picture_caption(page, picture.caption, box, None if is_stacked else bottom)
            draw_footer(page, content, scale_bars.get(content.scale_group), panel_layout.footer)
    return PageDrawing(page, placements, notices)


def draw_image(page: Page, image: RenderedImage, box: Box) -> None:
    axes = page.add_box_axes(box)
    extent = 0, box.width, box.height, 0
    axes.imshow(image.pixels, extent=extent, interpolation="none", aspect="auto")
    add_labels(axes, image, box.width, box.height)


def choose_scale_bars(contents: Sequence[PanelContent], layout: PlateLayout) -> dict[int, ScaleBar]:
    """Return the bar of each `scale_group`."""
    bars = {}
    for content, panel in reversed(list(zip(contents, layout.panels, strict=True))):
        if content.unit is not None:
            picture_width = max(box.width for box in panel.pictures)
            length = round_down_length(min(MAX_SCALE_BAR_MM, picture_width / 2) / panel.scale)
            label = format_length(length, content.unit)
            bars[content.scale_group] = ScaleBar(length * panel.scale, label)
    return bars


def _get_title_indent(letter: str) -> float:
    return measure_text_mm(letter, _LETTER_SIZE) + 2.5 if letter else 0.0


def _wrap_title(letter: str, content: PanelContent, width: float) -> list[str]:
    """Return the lines of the header, of which a last one may say that it is out of date."""
    title, lines = content.panel.title, []
    if title:
        character_width = measure_text_mm(title, _TITLE_SIZE) / len(title) or 1
        character_count = (width - _get_title_indent(letter)) / character_width
        is_short = len(title) <= character_count
        lines = [title] if is_short else textwrap.wrap(title, max(int(0.92 * character_count), 4))
    return [*lines, "Out of date"] if content.is_out_of_date else lines


def _measure_header(letter: str, content: PanelContent, width: float) -> float:
    line_count = max(len(_wrap_title(letter, content, width)), bool(letter))
    return _HEADER_MM + _TITLE_LINE_MM * (line_count - 1) if line_count else 0.0


def _draw_header(page: Page, letter: str, content: PanelContent, box: Box) -> None:
    baseline, lines = box.top + 3.2, _wrap_title(letter, content, box.width)
    if letter:
        page.overlay.text(box.left, baseline, letter, size=_LETTER_SIZE, weight="bold")
    for index, line in enumerate(lines):
        is_warning = content.is_out_of_date and index == len(lines) - 1
        position = box.left + _get_title_indent(letter), baseline + index * _TITLE_LINE_MM
        color = _WARNING_COLOR if is_warning else "black"
        page.overlay.text(*position, line, size=_TITLE_SIZE, color=color)


def _draw_problem(page: Page, problem: str, box: Box) -> None:
    corner = box.left, box.top
    page.overlay.add_patch(Rectangle(corner, box.width, box.height, fc="#f4f4f4", ec="#bbbbbb"))
    text = textwrap.fill(problem, max(int(box.width / 1.6), 8), max_lines=6)
    center = box.left + box.width / 2, box.top + box.height / 2
    page.overlay.text(*center, text, size=FONT_SIZE, color=_WARNING_COLOR, ha="center", va="center")


def _embed_chart(page: Page, content: PanelContent, layout: PanelLayout) -> tuple[Figure, str]:
    """Return the embedded figure, and a notice if its plots or labels lack room."""
    assert content.chart is not None
    box = content.axis_shapes.get_chart_box(layout.body) if content.axis_shapes else layout.body
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", _LAYOUT_WARNING)
        figure = content.chart.draw_figure((box.width, box.height))
    page.embed_figure(figure, box)
    has_failed = any(str(warning.message).startswith(_LAYOUT_WARNING) for warning in caught)
    plot_sizes = [min(plot.width, plot.height) for plot in map(page.get_axes_box, figure.axes)]
    if has_failed or max(plot_sizes, default=0) < _MIN_PLOT_MM:
        return figure, _CRAMPED_NOTICE
    return figure, figure.drawing.notes.get("label_offsets", "")


def _draw_axis_shapes(
    page: Page, content: PanelContent, figure: Figure, layout: PanelLayout
) -> list[tuple[Picture, Box]]:
    """Draw the shapes that are lines, and return the pictures of the others."""
    shapes, placements = content.axis_shapes, []
    if shapes and (axes := find_ordination_axes(figure)):
        # Equal scales change the limits, which would otherwise happen only in the draw.
        axes.apply_aspect()
        for shape, box in shapes.iterate_boxes(layout.body, axes, page.get_axes_box(axes)):
            _draw_picture_caption(page, shape.label, box)
            if shape.picture:
                placements.append((shape.picture, box))
            else:
                draw_line_shape(page, shape, box)
    return placements


def _draw_picture_caption(page: Page, text: str, box: Box, top: float | None = None) -> None:
    """Centre `text` below `box`, but within the page."""
    if text:
        half_width = max(map(measure_text_mm, text.splitlines())) / 2
        x = min(max(box.left + box.width / 2, half_width), page.width_mm - half_width)
        y = (top or box.bottom) + 0.6
        page.overlay.text(x, y, text, size=FONT_SIZE, ha="center", va="top")
