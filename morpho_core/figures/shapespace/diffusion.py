"""Figures of diffusion over a collection."""

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from morpho_core.figures.common.colors import BLUE, GREY, VERMILION
from morpho_core.figures.common.legends import add_merged_legend
from morpho_core.figures.common.style import create_figure, is_narrow, use_figure_style
from morpho_core.shapespace.diffusion.embedding import DiffusionMap
from morpho_core.shapespace.diffusion.horizontal import HorizontalDiffusion

from .scatter import draw_mds, list_axis_pairs

_TIME_SOURCE_LABELS = {
    "semigroup": "a local minimum",
    "deepest": "the lowest local minimum",
    "neighbours": "from nearest neighbours",
    "given": "as given",
}


@use_figure_style()
def plot_three_distances(result: HorizontalDiffusion) -> Figure:
    """Plot the MDS of the initial distance, the diffusion distance and HBDD, a column each."""
    axis_pairs = list_axis_pairs(result.embeddings[0].dimensions)
    # A narrow figure has a row for each distance, and only its first two axes.
    if is_stacked := is_narrow(3):
        figure, axis_pairs = create_figure(height_mm=165), axis_pairs[:1]
        columns = figure.subplots(3, 1, squeeze=False)
    else:
        figure = create_figure(height_mm=20 + 42 * len(axis_pairs))
        columns = figure.subplots(len(axis_pairs), 3, squeeze=False).T
    for panels, matrix, embedding in zip(columns, result.matrices, result.embeddings, strict=True):
        for panel, axis_pair in zip(panels, axis_pairs, strict=True):
            legend = draw_mds(panel, matrix, embedding, axis_pair)
            if matrix is not result.matrices[0] and not is_stacked:
                panel.set_ylabel("")
        # The last row repeats the first horizontal axis if the number of dimensions is odd.
        if len(axis_pairs) == 2 and axis_pairs[1][0] == 1:
            panels[0].set_xlabel("")
        title = matrix.title.replace(" Wasserstein", "")
        scores = f"stress {embedding.stress:.2f}"
        if matrix.classification:
            scores = f"silhouette {matrix.silhouette:.2f}, {scores}"
        panels[0].set_title(f"{title}\n{scores}", fontsize=7.5)
    legend.add_to(figure)
    return figure


@use_figure_style()
def plot_semigroup_error(result: DiffusionMap) -> Figure:
    """Plot the semigroup error against the diffusion time, with the time that was used."""
    figure = create_figure()
    axes = figure.subplots()
    axes.semilogx(*result.semigroup_curve, "o-", color=BLUE, markersize=2.5)
    label = f"Time used: {result.time:.3g}, {_TIME_SOURCE_LABELS[result.time_source]}"
    axes.axvline(result.time, color=VERMILION, linestyle="--", label=label)
    if result.published_time and result.published_time != result.time:
        label = f"Published rule: {result.published_time:.3g}"
        axes.axvline(result.published_time, color=GREY, linestyle=":", label=label)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set(xlabel="Diffusion time (squared distance)", ylabel="Semigroup error", ylim=(0, None))
    add_merged_legend(figure, axes, position="top")
    return figure
