"""Saying in an exported text, table or figure that its result is out of date."""

from dataclasses import replace
from typing import TYPE_CHECKING

from morpho_core.model.table import Table

from ..tasks.base import Chart

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OUT_OF_DATE_NOTICE = "Out of date: its data have changed since it was computed."


def mark_stale_text(text: str) -> str:
    return f"{OUT_OF_DATE_NOTICE}\n\n{text}"


def mark_stale_table(table: Table) -> Table:
    """Add a last column, which leaves the file readable by programs."""
    rows = [[*row, "yes"] for row in table.rows]
    return replace(table, columns=[*table.columns, "Out of date"], rows=rows)


def mark_stale_figure(figure: Figure) -> Figure:
    box = {"facecolor": "white", "edgecolor": "firebrick", "pad": 2}
    # A constrained layout makes room for a title, so it covers no legend or data.
    figure.suptitle("Out of date", color="firebrick", fontsize=9, bbox=box)
    return figure


def mark_stale_chart(chart: Chart) -> Chart:
    return replace(
        chart,
        draw=lambda: mark_stale_figure(chart.draw()),
        tabulate=lambda: mark_stale_table(chart.tabulate()),
    )
