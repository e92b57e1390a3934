"""Figures of a PCA, and of a fossil's position in it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from morpho_core.figures.common.appearance import get_drawing, get_group_styles
from morpho_core.figures.common.colors import BLUE, GREY
from morpho_core.figures.common.labels import label_categories
from morpho_core.figures.common.legends import add_legend
from morpho_core.figures.common.species_names import abbreviate_species_names
from morpho_core.figures.common.style import (
    create_figure,
    create_panel_row,
    truncate_name,
    use_figure_style,
)
from morpho_core.figures.scatter.ordination_axes import get_scores, select_axes, title_axes
from morpho_core.figures.scatter.specimens import (
    FOSSIL_COLOR,
    ScatterLegend,
    SpecimenPoints,
    create_scatter_panels,
    draw_specimens,
)
from morpho_core.reconstruction.ordination.placement import OrdinationPosition
from morpho_core.reconstruction.ordination.result import Ordination
from morpho_core.statistics.principal_components import PrincipalComponents

_MAX_LABELLED_GROUPS = 12
_MAX_PLOTTED_COMPONENTS = 20
# Pale enough for the star to stand out where the draws are densest.
_DRAW_COLOR = "#999999"


@use_figure_style()
def pca_figure(result: Ordination, show_preserved: bool = True) -> Figure:
    """Plot scores by group. A damaged fossil's draws are beside a PCA of its preserved landmarks.

    Parameters
    ----------
    result : Ordination
        The result of `place_fossil`.
    show_preserved : bool, default True
        Whether a damaged fossil gets the second panel.

    Returns
    -------
    matplotlib.figure.Figure
    """
    placement, uncertainty, settings = result.placement, result.doubt, result.settings
    figure, panels = create_scatter_panels(2 if uncertainty and show_preserved else 1)
    default = settings.horizontal - 1, settings.vertical - 1
    indices = select_axes("PC", len(result.components.axes), default)
    position = placement.position if placement else None
    projection = f", with {placement.name} projected onto them" if placement else ""
    get_drawing().descriptions["subject"] = (
        f"Principal components of {settings.space} in {len(result.sample):,} specimens with "
        f"{result.sample.landmark_count:,} landmarks{projection}."
    )
    legend = _draw_scores(panels[0], result, result.components, position, indices)
    if uncertainty:
        x, y = get_scores(uncertainty.scores, indices).T
        panels[0].scatter(x, y, 3, _DRAW_COLOR, alpha=0.3, linewidths=0, zorder=1.5)
        legend.entries["Plausible\ncompletions"] = Line2D(
            [], [], ls="", marker=".", color=_DRAW_COLOR
        )
        get_drawing().descriptions["draws"] = (
            f"Grey dots are {len(x):,} plausible completions of the projected specimen."
        )
    if uncertainty and show_preserved:
        components, position = uncertainty.preserved_components, uncertainty.preserved_position
        _draw_scores(panels[1], result, components, position, indices)
        panels[0].set_title(f"All {len(uncertainty.estimated_mask)} landmarks")
        panels[1].set_title(f"The {int((~uncertainty.estimated_mask).sum())} preserved alone")
    legend.add_to(figure)
    return figure


def _draw_scores(
    axes: Axes,
    result: Ordination,
    components: PrincipalComponents,
    fossil: OrdinationPosition | None,
    indices: list[int],
) -> ScatterLegend:
    sample, is_main_plot = result.sample, components is result.components
    names, groups, scores = [*sample.names], [*sample.groups], [components.scores]
    draws = {}
    if is_main_plot and (reconstructed := result.reconstructed):
        # Other ellipses would hide the cloud of the fossil that was asked about.
        for index, rows in () if result.doubt else reconstructed.get_draws().items():
            draws[len(sample) + index] = get_scores(rows, indices)
        names += reconstructed.names
        groups += reconstructed.groups
        scores.append(reconstructed.scores)
    first_label = ""
    if fossil and result.placement:
        names.append(first_label := result.placement.name)
        groups.append("")
        scores.append(fossil.scores[None])
    points = np.vstack([get_scores(rows, indices) for rows in scores])
    fossil_mask = np.arange(len(names)) >= len(sample)
    specimens = SpecimenPoints(
        names, groups, points, fossil_mask, "Projected", first_label=first_label, draws=draws
    )
    legend = draw_specimens(axes, specimens)
    title_axes(axes, "PC", indices, components.proportions.tolist(), is_main_plot=is_main_plot)
    return legend


@use_figure_style()
def pca_variance_figure(result: Ordination) -> Figure:
    """Plot the percentage of the variance on each leading component.

    Parameters
    ----------
    result : Ordination
        The result of `place_fossil`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    figure = create_figure()
    axes = figure.subplots()
    percents = 100 * result.components.proportions[:_MAX_PLOTTED_COMPONENTS]
    positions = np.arange(len(percents))
    bars = axes.bar(positions, percents, color=BLUE)
    line = axes.plot(positions, percents.cumsum(), "o-", color=GREY)
    label_categories(axes, [str(index + 1) for index in positions])
    axes.set(xlabel="Principal component", ylabel="Variance (%)", ylim=(0, 104))
    axes.grid(axis="y")
    add_legend(figure, [bars[0], *line], ["Each", "Cumulative"])
    return figure


@use_figure_style()
def group_distances_figure(result: Ordination) -> Figure:
    """Plot the fossil's distance to each group's mean, over the range of that group's members.

    Parameters
    ----------
    result : Ordination
        The result of `place_fossil`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    placement, uncertainty = result.placement, result.doubt
    assert placement is not None
    figure, panels = create_panel_row(2 if uncertainty else 1, sharey=True)
    group_indices = np.argsort(placement.position.distances)[:_MAX_LABELLED_GROUPS]
    names, positions = (
        [placement.groups[index] for index in group_indices],
        np.arange(len(group_indices)),
    )
    styles = get_group_styles(placement.groups)
    colors, names = [styles[name].color for name in names], [styles[name].name for name in names]
    fossil_positions = (
        [placement.position, uncertainty.preserved_position]
        if uncertainty
        else [placement.position]
    )
    for axes, position in zip(panels, fossil_positions, strict=True):
        bars = axes.barh(
            positions, position.group_radii[group_indices], 0.7, color=colors, alpha=0.3
        )
        (star,) = axes.plot(
            position.distances[group_indices], positions, "*", color=FOSSIL_COLOR, ms=8, zorder=3
        )
        axes.set(xlabel=result.distance_title, xlim=(0, None))
        axes.tick_params("y", length=0)
        axes.locator_params("x", nbins=4)
        axes.grid(axis="x")
    margin = max(0.6, 2 - len(names) / 2)
    panels[0].set_yticks(
        positions, [truncate_name(name, 22) for name in abbreviate_species_names(names)]
    )
    panels[0].set_ylim(len(names) - 1 + margin, -margin)
    legend = {placement.name: star, "95% of the group's members": bars[0]}
    if uncertainty:
        low, median, high = uncertainty.intervals[:, group_indices]
        interval_widths = [median - low, high - median]
        error_bars = panels[0].errorbar(
            median, positions, xerr=interval_widths, fmt="o", color=GREY, capsize=2
        )
        panels[0].set_xlim(0, max(panels[0].get_xlim()[1], 1.05 * high.max()))
        legend["Median and 95% of draws"] = error_bars
        panels[0].set_title("All landmarks")
        panels[1].set_title("Preserved alone")
    add_legend(figure, list(legend.values()), list(legend))
    return figure
