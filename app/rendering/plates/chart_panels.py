"""The content of a panel that shows a chart."""

from collections.abc import Hashable

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from morpho_core.figures.common.style import StyledFigure
from morpho_core.figures.common.tags import get_axis_names
from morpho_core.model.errors import MorphoError
from morpho_core.model.plate import Panel
from morpho_core.model.result import Result
from morpho_core.project.contents import Item, Project

from ...tasks import load_task
from ...tasks.base import Chart
from .axis_shape_builder import build_axis_shapes
from .chart_source import ChartSource
from .contents import PanelContent, PanelOptions

# A scatter with shapes around it needs more height than the scatter alone.
_SIZE_WITH_SHAPES_MM = 174.0, 138.0


def build_chart_content(project: Project, item: Item, panel: Panel) -> PanelContent:
    """Raises `MorphoError` if `item` no longer has the panel's chart."""
    is_result = isinstance(item.value, Result) and item.task
    charts = load_task(item.task).list_charts(item.value, panel.focus) if is_result else ()
    chart = next((chart for chart in charts if chart.style_key == panel.key), None)
    if chart is None:
        raise MorphoError(f"{item.name} no longer has the figure “{panel.source_title}”.")
    source = ChartSource(project, item, chart)
    source = source if panel.show_legend else source.with_legend("none")
    figure, shapes, options = source.draw_figure(), None, PanelOptions()
    if (axes := find_ordination_axes(figure)) and (axis_names := get_axis_names(axes)):
        shapes, options = build_axis_shapes(project, item, panel, axis_names)
    if shapes and figure.drawing.style.legend == "auto":
        # Below the plot, it would separate the shapes from their axis.
        source = source.with_legend("top")
    descriptions = dict(figure.drawing.descriptions)
    subject = descriptions.pop("subject", "") or _describe_chart(item, chart, figure)
    return PanelContent(
        panel,
        subject,
        " ".join([*descriptions.values(), *([shapes.description] if shapes else [])]),
        notice=shapes.notice if shapes else "",
        options=options,
        chart=source,
        legend_signature=_get_legend_signature(item, figure),
        natural_size=_SIZE_WITH_SHAPES_MM if shapes else figure.drawing.size_mm,
        axis_shapes=shapes,
    )


def find_ordination_axes(figure: Figure) -> Axes | None:
    return next(filter(get_axis_names, figure.axes), None)


def _get_legend_signature(item: Item, figure: StyledFigure) -> Hashable:
    if not figure.legends:
        return None
    style = figure.drawing.style
    labels = frozenset(" ".join(text.get_text().split()) for text in figure.legends[0].get_texts())
    return item.task, labels - {""}, style.color_by, style.symbol_by, style.greyscale


def _describe_chart(item: Item, chart: Chart, figure: Figure) -> str:
    """Describe a chart that has no description of its own, by its titles."""
    plots = [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]
    titles = [title for axes in plots for title in (axes.get_ylabel(), axes.get_xlabel())]
    variables = f": {titles[0]} against {titles[1]}" if len(titles) == 2 and all(titles) else ""
    return " ".join(f"{chart.title} ({item.name}){variables}.".split())
