"""A chart of a project's item, which a plate draws at several sizes and with or without legend."""

from dataclasses import dataclass, replace

from morpho_core.figures.common.appearance import use_appearance
from morpho_core.figures.common.legends import add_legend
from morpho_core.figures.common.style import StyledFigure, create_figure, use_figure_style
from morpho_core.project.contents import Item, Project
from morpho_core.project.styles import get_figure_style, set_figure_style

from ...tasks.base import Chart
from ..charts import draw_chart


@dataclass(frozen=True)
class ChartSource:
    project: Project
    item: Item
    chart: Chart

    def draw_figure(self, size_mm: tuple[float, float] | None = None) -> StyledFigure:
        return draw_chart(self.project, self.item, self.chart, size_mm, mark_stale=False)

    def with_legend(self, position: str) -> ChartSource:
        """Return the source with `position`, a value of `FigureStyle.legend`, in its style."""
        key = self.chart.style_key
        style = get_figure_style(self.project, self.item, key).with_values(legend=position)
        project = set_figure_style(self.project, self.item, key, style)
        return ChartSource(project, project.get(self.item.id) or self.item, self.chart)

    def draw_legend(self, width_mm: float) -> StyledFigure:
        """Return a figure that holds only the chart's legend, in as few rows as fit `width_mm`."""
        # A legend at the right has its entries in their original order.
        chart_figure = self.with_legend("right").draw_figure()
        legend, drawing = chart_figure.legends[0], chart_figure.drawing
        texts = legend.get_texts()
        handles = [
            None if text.get_fontweight() == "bold" else handle
            for text, handle in zip(texts, legend.legend_handles, strict=True)
        ]
        style = drawing.style.with_values(legend="bottom", width_mm=None, height_mm=None)
        with use_appearance(replace(drawing.appearance, style=style)) as legend_drawing:
            legend_drawing.groups, legend_drawing.font_families = (
                drawing.groups,
                drawing.font_families,
            )
            with use_figure_style():
                figure = create_figure(width_mm, 1)
                add_legend(figure, handles, (text.get_text() for text in texts))
        return figure
