"""How much of each scan is preserved, and how much cropping keeps."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from morpho_core.figures.common.colors import BLUE, PURPLE, SKY, VERMILION
from morpho_core.figures.common.labels import label_categories
from morpho_core.figures.common.style import create_figure, use_figure_style
from morpho_core.figures.common.tags import tag_artists
from morpho_core.model.arrays import FloatArray
from morpho_core.model.table import SelectionKey

DAMAGE_COLORS = {"Missing": SKY, "Broken": VERMILION, "Extra": PURPLE}


@use_figure_style()
def plot_area_fractions(names: Sequence[str], fractions: FloatArray, label: str) -> Figure:
    """Plot a bar for each specimen, least first, on a scale from 0 to 100%."""
    figure, order = create_figure(), np.argsort(fractions, kind="stable")
    axes = figure.subplots()
    colors = np.where(fractions[order] < 1, BLUE, "#bbbbbb").tolist()
    bars = axes.bar(range(len(order)), 100 * fractions[order], color=colors)
    tag_artists(bars, [SelectionKey(names[index]) for index in order])
    label_categories(axes, [names[index] for index in order])
    axes.set(ylabel=label, ylim=(0, 100))
    return figure
