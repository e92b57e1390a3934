"""The covariance ratio among those of random partitions."""

from matplotlib.figure import Figure

from morpho_core.figures.common.colors import SKY, VERMILION
from morpho_core.figures.common.legends import add_merged_legend
from morpho_core.figures.common.style import create_figure, use_figure_style
from morpho_core.morphometrics.covariation.modularity import Modularity


@use_figure_style()
def plot_modularity(result: Modularity) -> Figure:
    """Plot a histogram of the covariance ratios of random partitions, with the observed one.

    Parameters
    ----------
    result : Modularity
        The result of `measure_modularity`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    figure = create_figure()
    axes = figure.subplots()
    axes.hist(result.distribution[1:].round(9), 40, color=SKY, label="Random partitions")
    axes.axvline(result.covariance_ratio, color=VERMILION, label="These blocks")
    axes.set(xlabel="Covariance ratio (lower is more modular)", ylabel="Partitions")
    add_merged_legend(figure, axes)
    return figure
