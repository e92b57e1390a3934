"""The 3D view as a figure: a rendered image, annotated in the style of all other figures."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from matplotlib import cm, colors, patheffects
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from morpho_core.figures.common.export import check_pixel_count
from morpho_core.figures.common.fonts import select_font_families
from morpho_core.figures.common.style import (
    MM_PER_INCH,
    create_figure,
    truncate_name,
    use_figure_style,
)
from morpho_core.model.progress import SILENT, Progress

from ..scenes.scene import Scene
from .camera import choose_scale_bar_length, format_length
from .offscreen import RenderedImage, RenderProcess, RenderRequest
from .view_state import ViewState, find_color_scale

# The space below the image for the legend and scale bar, and beside it for a color bar.
_FOOTER_MM, _COLOR_BAR_MM = 9, 20
_LEGEND_ENTRY_MM = 27
_LEGEND_ROW_MM = 3.8
_GALLERY_POINTS_PER_MM = 0.11


def render_view_figure(
    view_state: ViewState, width_mm: float, height_mm: float, dpi: int, progress: Progress = SILENT
) -> Figure:
    return render_view_figures([view_state], width_mm, height_mm, dpi, progress)[0]


def render_view_figures(
    view_states: Sequence[ViewState],
    width_mm: float,
    height_mm: float,
    dpi: int,
    progress: Progress = SILENT,
) -> list[Figure]:
    """Render all `view_states` in one subprocess, whose start-up dominates the cost."""
    check_pixel_count(width_mm / MM_PER_INCH * dpi, height_mm / MM_PER_INCH * dpi)
    requests = [_create_request(state, width_mm, height_mm, dpi) for state in view_states]
    with closing(RenderProcess()) as process:
        images = process.render_requests(requests, progress)
    return [
        _annotate_image(
            replace(view_state.scene, unit=view_state.scale_bar_unit), image, width_mm, height_mm
        )
        for view_state, image in zip(view_states, images, strict=True)
    ]


def _count_legend_columns(width_mm: float) -> int:
    return max(1, int(width_mm * 0.75 / _LEGEND_ENTRY_MM))


def _compute_image_size(scene: Scene, width_mm: float, height_mm: float) -> tuple[float, float]:
    row_count = -(-len(scene.legend) // _count_legend_columns(width_mm))
    footer = (
        max(_FOOTER_MM, 1 + row_count * _LEGEND_ROW_MM)
        if row_count or scene.unit is not None
        else 0
    )
    width = width_mm - (_COLOR_BAR_MM if find_color_scale(scene) else 0)
    return width, max(height_mm - footer, height_mm / 2)


def _create_request(
    view_state: ViewState, width_mm: float, height_mm: float, dpi: int
) -> RenderRequest:
    scene = replace(view_state.scene, unit=view_state.scale_bar_unit)
    width, height = (
        mm / MM_PER_INCH * dpi for mm in _compute_image_size(scene, width_mm, height_mm)
    )
    camera = view_state.get_export_camera(width / height)
    return RenderRequest(view_state, [camera], (round(width), round(height)), dpi)


@use_figure_style()
def _annotate_image(
    scene: Scene, image: RenderedImage, width_mm: float, height_mm: float
) -> Figure:
    figure = create_figure(width_mm, height_mm)
    figure.set_layout_engine("none")
    width, height = _compute_image_size(scene, width_mm, height_mm)
    # Data coordinates are millimetres from the top left.
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(image.pixels, extent=(0, width, height, 0), interpolation="none")
    axes.set(xlim=(0, width_mm), ylim=(height_mm, 0))
    axes.set_axis_off()
    add_labels(axes, image, width, height)
    if scene.legend:
        handles = [
            Line2D([], [], marker="o", ls="", color=color) for color in scene.legend.values()
        ]
        names = [truncate_name(name, 20) for name in scene.legend]
        spacing = {"handletextpad": 0.1, "columnspacing": 0.8, "labelspacing": 0.3}
        column_count = _count_legend_columns(width_mm)
        legend = axes.legend(
            handles, names, loc="lower left", ncols=column_count, borderaxespad=0, **spacing
        )
        for name, entry in zip(scene.legend, legend.get_texts(), strict=True):
            entry.set_fontstyle("italic" if name in scene.italic_texts else "normal")
    if scene.unit is not None:
        length, right = choose_scale_bar_length(image.camera), width_mm - 2
        left = right - length * height / (2 * image.camera.half_height)
        axes.plot([left, right], [height_mm - 2] * 2, "k", lw=1.5, solid_capstyle="butt")
        text = format_length(length, scene.unit)
        axes.text(right, height_mm - 3, text, ha="right", va="bottom")
    if color_scale := find_color_scale(scene):
        scale, limits = color_scale
        color_bar_axes = figure.add_axes(((width + 1) / width_mm, 0.35, 2.5 / width_mm, 0.5))
        mappable = cm.ScalarMappable(colors.Normalize(*limits), scale.colormap)
        figure.colorbar(mappable, color_bar_axes, label=scale.title)
    return figure


def add_labels(axes: Axes, image: RenderedImage, width: float, height: float) -> None:
    """Place each label at the first unoccupied corner of its point, or omit it."""
    occupied_boxes: list[Bbox] = []
    halo = [patheffects.withStroke(linewidth=1.5, foreground="white")]
    # Labels are measured before the figure is drawn, so they need their fonts now.
    families = list(select_font_families(text for _, text in image.labels))
    style: dict[str, Any] = {"size": 6.5, "family": families, "path_effects": halo}
    for position, text in image.labels:
        x, y, _ = image.camera.project_points(position, width, height)
        style["style"] = "italic" if text in image.italic_texts else "normal"
        if image.has_centered_labels:
            # Each line of a gallery's labels has a twentieth of the grid's height.
            size = min(style["size"], _GALLERY_POINTS_PER_MM * min(height, width / 1.6))
            axes.text(x, y, text, ha="center", va="center", **style).set_fontsize(size)
            continue
        for right, up in ((1, 1), (-1, 1), (1, -1), (-1, -1)):
            alignment = {
                "ha": "left" if right > 0 else "right",
                "va": "bottom" if up > 0 else "top",
            }
            label = axes.text(x + right, y - up / 2, text, alignment, **style)
            box = label.get_window_extent()
            if (
                axes.bbox.containsx(box.x0)
                and axes.bbox.containsx(box.x1)
                and not box.count_overlaps(occupied_boxes)
            ):
                occupied_boxes.append(box)
                break
            label.remove()
