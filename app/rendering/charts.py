"""Drawing a chart of a project's item, for the window, exports, reports, commands and plates."""

from dataclasses import replace
from typing import TYPE_CHECKING

from morpho_core.project.contents import Item, Project
from morpho_core.project.orientations import use_orientation
from morpho_core.project.styles import get_appearance

from ..tasks.base import Chart
from .staleness import mark_stale_chart

if TYPE_CHECKING:
    from morpho_core.figures.common.style import StyledFigure


def draw_chart(
    project: Project,
    item: Item,
    chart: Chart,
    size_mm: tuple[float, float] | None = None,
    *,
    mark_stale: bool = True,
) -> StyledFigure:
    """Draw `chart` with its saved styles, at `size_mm` (width, height) or else its saved size.

    With `mark_stale`, the figure of an out-of-date result says so. Call it on a worker.
    """
    from morpho_core.figures.styling.styled import draw_with_appearance

    appearance = get_appearance(project, item, chart.style_key)
    if size_mm:
        size = {"width_mm": size_mm[0], "height_mm": size_mm[1]}
        appearance = replace(appearance, style=appearance.style.model_copy(update=size))
    if mark_stale and project.is_out_of_date(item):
        chart = mark_stale_chart(chart)
    with use_orientation(project, item):
        return draw_with_appearance(chart.draw, appearance)
