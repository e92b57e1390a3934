"""The uncertainty and the contact of each piece of an assembly."""

import numpy as np
from matplotlib.figure import Figure

from morpho_core.assembly.piece import METHOD_LABELS
from morpho_core.assembly.result import Assembly
from morpho_core.figures.common.colors import BLUE, GREY, VERMILION
from morpho_core.figures.common.style import (
    create_panel_row,
    truncate_name,
    use_figure_style,
)
from morpho_core.figures.common.tags import tag_artists
from morpho_core.model.table import SelectionKey, append_unit


@use_figure_style()
def plot_assembly(assembly: Assembly) -> Figure:
    """Plot each piece's expected error, median gap and overlap.

    Parameters
    ----------
    assembly : Assembly
        The result of `assemble_fragments`.

    Returns
    -------
    matplotlib.figure.Figure
        A piece without an expected error shows how it was placed instead.
    """
    rows_mm = 4.5 * len(assembly.pieces)
    figure, panels = create_panel_row(
        3, max(50, 22 + rows_mm), 13 + rows_mm, sharex=True, sharey=True
    )
    table, rows = assembly.tabulate_pieces(), np.arange(len(assembly.pieces))
    keys = list(map(SelectionKey, assembly.names))
    series = {"Expected error": GREY, "Median gap": BLUE, "Overlap": VERMILION}
    for axes, (title, color) in zip(panels, series.items(), strict=True):
        label = append_unit(title, assembly.unit)
        values = np.array(table.column(label), float)
        tag_artists(axes.barh(rows, np.nan_to_num(values), 0.7, color=color), keys)
        axes.set_xlabel(label)
        axes.locator_params("x", nbins=4)
        axes.tick_params("x", labelbottom=True)
        for row, piece in enumerate(assembly.pieces):
            if np.isfinite(values[row]) and values[row] > 0:
                continue
            text = "–" if np.isnan(values[row]) else "0"
            text = METHOD_LABELS[piece.method] if axes is panels[0] else text
            axes.annotate(text, (0, row), (3, 0), textcoords="offset points", va="center", size=7)
    panels[0].set_yticks(rows, list(map(truncate_name, assembly.names)))
    panels[0].set_ylim(len(rows) - 0.4, -0.6)
    panels[0].set_xlim(left=0)
    return figure
