"""Figures of a CVA or between-group PCA, and of the specimens that it classified."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from morpho_core.figures.common.appearance import get_drawing, get_group_styles
from morpho_core.figures.common.legends import add_legend, create_marker_handle
from morpho_core.figures.common.style import (
    create_figure,
    create_panel_row,
    truncate_name,
    use_figure_style,
)
from morpho_core.figures.common.tags import tag_artists
from morpho_core.figures.scatter.ordination_axes import select_axes, title_axes
from morpho_core.figures.scatter.specimens import (
    FOSSIL_COLOR,
    SpecimenPoints,
    create_scatter_panels,
    draw_specimens,
    draw_stars,
    label_specimens,
)
from morpho_core.figures.shapespace.distances import plot_confusion
from morpho_core.model.errors import MorphoError
from morpho_core.model.table import SelectionKey
from morpho_core.morphometrics.classification.result import CanonicalVariates
from morpho_core.morphometrics.common.plot_data import ScatterData

MAX_PLOTTED_SPECIMENS = 25
_MAX_ANNOTATED_GROUPS = 6
_MAX_UPRIGHT_CHARACTERS = 26


@use_figure_style()
def plot_canonical_scores(result: CanonicalVariates, cross_validated: bool = True) -> Figure:
    """Plot the groups and the classified specimens, as histograms if there is one axis.

    Parameters
    ----------
    result : CanonicalVariates
        The result of `fit_cva` or `fit_between_group_pca`.
    cross_validated : bool, default True
        Whether each individual is scored on axes that were fitted without it. Otherwise the plot
        exaggerates the separation.

    Returns
    -------
    matplotlib.figure.Figure
    """
    scatter = result.build_scatter(cross_validated=cross_validated)
    if len(result.plotted_axes) == 1:
        figure = _plot_histograms(result, scatter)
    else:
        figure = _plot_scores(result, scatter, cross_validated)
    figure.axes[0].set_title(scatter.title)
    axes = "canonical variates" if result.settings.method == "cva" else "between-group components"
    get_drawing().descriptions["subject"] = (
        f"The {axes} of {len(result.names):,} individuals in {len(result.groups)} groups, "
        f"{'with' if cross_validated else 'without'} cross-validation."
    )
    return figure


def _plot_scores(result: CanonicalVariates, scatter: ScatterData, cross_validated: bool) -> Figure:
    figure, (axes,) = create_scatter_panels()
    prefix = result.axis_names[0].split()[0]
    indices = select_axes(prefix, len(result.axis_names), result.plotted_axes)
    classified = [specimen for specimen in result.classifications if len(specimen.scores)]
    scores = result.cross_validated_scores if cross_validated else result.scores
    points = np.vstack([scores, *(specimen.scores[:1] for specimen in classified)])[:, indices]
    specimens = SpecimenPoints(
        [*scatter.names, *(specimen.name for specimen in classified)],
        [*scatter.groups, *(specimen.group for specimen in classified)],
        points,
        np.arange(len(points)) >= len(scores),
        "Classified",
        "Classified",
        draws={
            row: specimen.scores[1:, indices]
            for row, specimen in enumerate(classified, len(scores))
            if len(specimen.scores) > 1
        },
    )
    legend = draw_specimens(axes, specimens)
    title_axes(axes, prefix, indices, result.proportions.tolist())
    legend.add_to(figure)
    return figure


def _plot_histograms(result: CanonicalVariates, scatter: ScatterData) -> Figure:
    figure, scores, groups = create_figure(), scatter.points[:, 0], np.array(scatter.groups)
    axes = figure.subplots()
    edges = np.histogram_bin_edges(scores, int(np.clip(2 * np.sqrt(len(scores)), 8, 40))).tolist()
    legend: list[tuple[str, Any]] = []
    for group, style in get_group_styles(scatter.groups).items():
        colors: dict[str, Any] = {"facecolor": (style.color, 0.45), "edgecolor": style.color}
        axes.hist(scores[groups == group], edges, histtype="stepfilled", **colors)
        legend.append((style.name, axes.patches[-1]))
    axes.set(xlabel=scatter.axis_titles[0], ylabel="Individuals")
    axes.locator_params("y", integer=True)
    if classified := [specimen for specimen in result.classifications if len(specimen.scores)]:
        heights = axes.get_ylim()[1] * (1 + np.linspace(0, 0.3, len(classified)))
        points = np.column_stack([[specimen.scores[0, 0] for specimen in classified], heights])
        names = [specimen.name for specimen in classified]
        specimens, mask = (
            SpecimenPoints(names, [""] * len(names), points),
            np.ones(len(names), bool),
        )
        draw_stars(axes, specimens, mask)
        label_specimens(axes, specimens, mask)
        legend.append(("Classified", create_marker_handle("*", FOSSIL_COLOR, size=7)))
        for height, specimen in zip(heights, classified, strict=True):
            if len(specimen.scores) > 1:
                lower, upper = np.quantile(specimen.scores[1:, 0], [0.025, 0.975])
                axes.hlines(height, lower, upper, colors=FOSSIL_COLOR, lw=0.7)
        if any(specimen.draws for specimen in classified):
            legend.append(
                ("95% of plausible\ncompletions", Line2D([], [], color=FOSSIL_COLOR, lw=0.7))
            )
        axes.margins(y=0.12)
    add_legend(figure, [handle for _, handle in legend], [label for label, _ in legend])
    return figure


def plot_cross_validation(result: CanonicalVariates) -> Figure:
    """Plot how many individuals of each group were assigned to each group.

    Parameters
    ----------
    result : CanonicalVariates
        The result of `fit_cva` or `fit_between_group_pca`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return plot_confusion(result.confusion, result.groups, "Cross-validated group")


@use_figure_style()
def plot_memberships(result: CanonicalVariates, first: int = 0) -> Figure:
    """Plot the posterior and typicality probabilities of up to 25 classified specimens.

    Parameters
    ----------
    result : CanonicalVariates
        A result with `classifications`.
    first : int, default 0
        The index of the first specimen to plot.

    Returns
    -------
    matplotlib.figure.Figure
        With the probabilities from what each specimen preserves.
    """
    if not (specimens := result.classifications[first : first + MAX_PLOTTED_SPECIMENS]):
        raise MorphoError("No specimen was classified. Choose fossils, or empty a group's cell.")
    rows_mm = 4.2 * len(specimens)
    figure, panels = create_panel_row(3, 55 + rows_mm, 30 + rows_mm, sharey=True)
    styles = get_group_styles(result.groups)
    order = [result.groups.index(group) for group in styles]
    labels = [truncate_name(style.name, 22) for style in styles.values()]
    is_short = len(labels) * max(map(len, labels)) <= _MAX_UPRIGHT_CHARACTERS
    probabilities = {
        "Posterior\nprobability": np.vstack([s.preserved.posteriors for s in specimens]),
        "Typicality,\ncomponents": np.vstack([s.preserved.typicalities for s in specimens]),
        "Typicality,\nall dimensions": np.vstack([s.overall_typicalities for s in specimens]),
    }
    for axes, (title, unsorted) in zip(panels, probabilities.items(), strict=True):
        values = unsorted[:, order]
        image = axes.imshow(values, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
        if len(result.groups) <= _MAX_ANNOTATED_GROUPS:
            for (row, column), value in np.ndenumerate(values):
                color = "white" if value > 0.6 else "black" if value >= 0.005 else "#999999"
                axes.text(
                    column, row, f"{value:.2f}", ha="center", va="center", color=color, size=7
                )
        axes.set_xticks(range(len(labels)), labels, rotation=0 if is_short else 90)
        axes.set(title=title, xlim=(-0.5, len(result.groups) - 0.5))
        axes.tick_params(length=0)
    if len(result.groups) > _MAX_ANNOTATED_GROUPS:
        figure.colorbar(image, ax=panels, aspect=30, pad=0.02)
    panels[0].set_yticks(range(len(specimens)), [truncate_name(s.name, 24) for s in specimens])
    tag_artists(panels[0].get_yticklabels(), [SelectionKey(s.name) for s in specimens])
    return figure
