"""A pdPeak posterior, after Figure 6 of Sasaki et al. (2021), and the data that it came from."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter

from morpho_core.dimorphism import plot_data
from morpho_core.dimorphism.estimators.classical import log_sd_to_cv
from morpho_core.dimorphism.estimators.posterior import Posterior
from morpho_core.dimorphism.inputs.references import ReferenceTaxon
from morpho_core.dimorphism.inputs.titles import CENTROID_SIZE
from morpho_core.dimorphism.result import DimorphismResult, GroupEstimate
from morpho_core.figures.common.appearance import get_drawing, get_group_name
from morpho_core.figures.common.colors import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
    YELLOW,
)
from morpho_core.figures.common.legends import add_legend
from morpho_core.figures.common.style import (
    DEFAULT_WIDTH_MM,
    create_figure,
    is_narrow,
    truncate_name,
    use_figure_style,
)
from morpho_core.figures.common.tags import tag_artists
from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.table import SelectionKey, append_unit

from .names import get_estimate_name

MAX_POSTERIOR_PANELS = 4
_SHADES = {0.95: "#CFE4F2", 0.68: "#7DB6DA"}
_PEAK_STYLE: dict[str, Any] = {
    "marker": "D",
    "color": VERMILION,
    "markeredgecolor": "white",
    "markeredgewidth": 0.5,
}
_SEX_COLORMAP = LinearSegmentedColormap.from_list("sex", [ORANGE, "#BBBBBB", BLUE])
_MIN_HISTOGRAM_SIZE = 25


def _select_estimates(result: DimorphismResult, names: Sequence[str]) -> Sequence[GroupEstimate]:
    if len(names) > MAX_POSTERIOR_PANELS:
        raise MorphoError(f"At most {MAX_POSTERIOR_PANELS} samples fit side by side.")
    return [result[name] for name in names] or result.estimates[:MAX_POSTERIOR_PANELS]


def _format_title(estimate: GroupEstimate, panel_count: int) -> str:
    separator = "\n" if panel_count > 2 else ", "
    name = truncate_name(get_estimate_name(estimate), max(22, 72 // panel_count))
    return f"{name}{separator}N = {estimate.posterior.n}"


def assign_taxon_styles(taxa: Sequence[ReferenceTaxon]) -> dict[str, tuple[str, str]]:
    """Each name's marker and colour."""
    styles = zip(cycle("s^voP"), cycle((YELLOW, GREEN, PURPLE, ORANGE, SKY, GREY)), strict=False)
    return dict(zip(dict.fromkeys(taxon.name for taxon in taxa), styles, strict=False))


@use_figure_style()
def posterior_figure(
    result: DimorphismResult, names: Sequence[str] = (), limit_names: Sequence[str] = ()
) -> Figure:
    """Plot the posterior density, after Figure 6 of Sasaki et al. (2021).

    Parameters
    ----------
    result : DimorphismResult
        A result of `estimate_dimorphism`.
    names : sequence of str, optional
        The estimates to plot, at most four. The default is the first four.
    limit_names : sequence of str, optional
        Further estimates that the axes must span, so that separate figures can be compared.

    Returns
    -------
    matplotlib.figure.Figure
        For each estimate, the joint density of ratio and within-sex CV, and the ratio's marginal.
    """
    estimates = _select_estimates(result, names)
    panel_count = len(estimates)
    spanned = [*estimates, *(result[name] for name in limit_names)]
    spanned_taxa = result.select_taxa([estimate.variable for estimate in spanned])
    limits = plot_data.compute_axis_limits(spanned, spanned_taxa)
    taxa = result.select_taxa([estimate.variable for estimate in estimates])
    styles = assign_taxon_styles(taxa)
    _describe_posteriors(estimates, has_taxa=bool(taxa))
    row_count = panel_count if is_narrow(panel_count) else 1
    column_count = panel_count // row_count
    if panel_count == 1:
        figure = create_figure()
    else:
        figure = create_figure(height_mm=max(80, 55 * row_count))
    rows = figure.subplots(
        row_count,
        2 * column_count,
        sharey=True,
        squeeze=False,
        width_ratios=[2.6, 1] * column_count,
    )
    grid = rows.ravel()
    for estimate, joint, marginal in zip(estimates, grid[::2], grid[1::2], strict=True):
        _draw_joint(joint, estimate.posterior, limits)
        _draw_marginal(marginal, estimate.posterior, limits[0])
        for taxon in result.select_taxa([estimate.variable]):
            joint.plot(100 * taxon.wsx_cv, taxon.ratio, **_build_taxon_style(*styles[taxon.name]))
        joint.set_title(_format_title(estimate, column_count))
        joint.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], prune="upper"))
        joint.set_xlabel("Within-sex CV (%)")
        marginal.set_xlabel("Density" if column_count < 3 else "")
    for axes in rows[:, 0]:
        axes.set_ylabel("Male/female ratio")
    first_axes = grid[0]
    first_axes.set(yscale="log", ylim=(1, np.exp(limits[0])))
    first_axes.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    first_axes.yaxis.set_major_formatter(
        StrMethodFormatter("{x:.2f}" if limits[0] > 0.1 else "{x:g}")
    )
    first_axes.yaxis.set_minor_locator(NullLocator())

    legend: list[tuple[str, Artist]] = [("pdPeak", Line2D([], [], linestyle="", **_PEAK_STYLE))]
    legend += [(f"{level:.0%} region", Patch(color=_SHADES[level])) for level in sorted(_SHADES)]
    legend.append(("Equal density", Line2D([], [], color=BLUE, linewidth=0.5)))
    legend.append(("Combined-sex CV", Line2D([], [], color=GREY, linestyle=":", linewidth=0.8)))
    legend += [
        (get_group_name(name), Line2D([], [], **_build_taxon_style(*style)))
        for name, style in styles.items()
    ]
    _add_legend(figure, legend, beside=False)
    return figure


def _describe_posteriors(estimates: Sequence[GroupEstimate], has_taxa: bool) -> None:
    samples = (f"{get_estimate_name(e)} (N = {e.posterior.n})" for e in estimates)
    variables = format_list(dict.fromkeys(estimate.variable for estimate in estimates))
    descriptions = get_drawing().descriptions
    descriptions["subject"] = (
        f"The pdPeak posterior of the male/female ratio of {variables} in {format_list(samples)}."
    )
    for estimate in estimates:
        name = f" in {get_estimate_name(estimate)}" if len(estimates) > 1 else ""
        descriptions["subject"] += (
            f" The ratio{name} is {estimate.format_ratio()}."
            if estimate.posterior.is_bounded
            else f" The data cannot bound the ratio{name}."
        )
    descriptions["posterior"] = (
        "Left, its joint density with the within-sex coefficient of variation (CV); dotted lines "
        "are levels of the combined-sex CV. Right, the marginal density of the log ratio, with a "
        "diamond at its peak. Shading marks the 68% and 95% highest-density regions."
    )
    if has_taxa:
        descriptions["taxa"] = "Outlined symbols are reference taxa of known sex."


def _build_taxon_style(marker: str, color: str) -> dict[str, Any]:
    edge = {"markeredgecolor": "black", "markeredgewidth": 0.5}
    return {"marker": marker, "color": color, "markersize": 5, "linestyle": "", **edge}


def _add_legend(figure: Figure, entries: Sequence[tuple[str, Artist]], beside: bool) -> None:
    labels, handles = zip(*entries, strict=True)
    add_legend(figure, handles, labels, "right" if beside else "bottom")


def _draw_joint(axes: Axes, posterior: Posterior, limits: tuple[float, float]) -> None:
    # Contour levels come from a grid that extends beyond the axes, to include a long tail.
    extended_limits = (
        max(limits[0], float(posterior.log_ratio.compute_quantile(0.995))),
        max(limits[1], float(posterior.log_sd.compute_quantile(0.995))),
    )
    log_ratios, sds, density = plot_data.compute_joint_grid(posterior, limits)
    extended_grid = log_ratios, sds, density
    if extended_limits != limits:
        extended_grid = plot_data.compute_joint_grid(posterior, extended_limits)
    heights = plot_data.compute_contour_levels(*extended_grid, list(_SHADES))
    cvs, ratios, max_density = 100 * log_sd_to_cv(sds), np.exp(log_ratios), density.max()
    axes.contourf(cvs, ratios, density, [*heights, 2 * max_density], colors=list(_SHADES.values()))
    inner_heights = heights[-1] + (max_density - heights[-1]) * np.array([0.25, 0.5, 0.75])
    axes.contour(cvs, ratios, density, inner_heights, colors=BLUE, linewidths=0.5)

    max_cv, male_fraction = float(log_sd_to_cv(limits[1])), posterior.prior.male_share
    cvs, ratios = np.linspace(0, max_cv, 50), np.exp(np.linspace(0, limits[0], 60))
    combined = 100 * plot_data.compute_combined_cv(ratios[:, None], cvs, male_fraction)
    levels = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, float(combined.max()))[1:]
    axes.contour(100 * cvs, ratios, combined, levels, colors=GREY, linewidths=0.6, linestyles=":")
    for level in levels:
        # Label each contour at the left edge, or else just below the top edge.
        row = min(int(np.searchsorted(combined[:, 0], level)), len(ratios) - 7)
        if level < combined[row, -14]:
            ratio = float(np.interp(level, combined[: row + 1, 0], ratios[: row + 1]))
            position = 100 * float(np.interp(level, combined[row], cvs)), ratio
            offset: dict[str, Any] = {"xytext": (2, 1.5), "textcoords": "offset points"}
            axes.annotate(f"{level:g}%", position, fontsize=6.5, color="#555555", **offset)
    axes.set_xlim(0, 100 * max_cv)


def _draw_marginal(axes: Axes, posterior: Posterior, limit: float) -> None:
    marginal = posterior.log_ratio
    log_ratios = plot_data.compute_grid_nodes(marginal, limit, 200)
    for level, shade in _SHADES.items():
        for low, high in marginal.compute_hdi(level):
            if low < limit:
                segment = np.clip(np.union1d(log_ratios, [low, high]), low, min(high, limit))
                axes.fill_betweenx(
                    np.exp(segment), marginal.evaluate_pdf(segment), color=shade, linewidth=0
                )
    axes.plot(marginal.evaluate_pdf(log_ratios), np.exp(log_ratios), color=BLUE, linewidth=1)
    max_density = float(marginal.evaluate_pdf(marginal.peak))
    axes.plot(max_density, posterior.ratio, **_PEAK_STYLE)
    axes.set(xlim=(0, 1.2 * max_density), xticks=[])
    axes.tick_params("y", which="both", length=0)


@use_figure_style()
def sexes_figure(result: DimorphismResult, names: Sequence[str] = ()) -> Figure:
    """Plot the two sexes' fitted densities, above each specimen's probability of being male.

    Parameters
    ----------
    result : DimorphismResult
        A result of `estimate_dimorphism`.
    names : sequence of str, optional
        The estimates to plot, at most four. The default is the first four.

    Returns
    -------
    matplotlib.figure.Figure
        A column of two panels for each estimate.
    """
    estimates = _select_estimates(result, names)
    figure = create_figure(DEFAULT_WIDTH_MM if len(estimates) > 1 else 140, 80)
    grid = figure.subplots(2, len(estimates), sharex="col", squeeze=False, height_ratios=[3, 2])
    for estimate, (density_axes, probability_axes) in zip(estimates, grid.T, strict=True):
        values, probabilities = estimate.posterior.values, estimate.posterior.p_male
        if len(values) >= _MIN_HISTOGRAM_SIZE:
            density_axes.hist(
                values, min(50, int(1.5 * len(values) ** 0.5)), density=True, color="#E2E2E2"
            )
        else:
            density_axes.plot(
                values, 0 * values, "|", color="black", markersize=9, markeredgewidth=0.7
            )
        sizes, *sexes = plot_data.compute_fitted_curves(estimate.posterior)
        for density, color in zip(sexes, (ORANGE, BLUE), strict=True):
            density_axes.fill_between(sizes, density, color=to_rgba(color, 0.12), linewidth=0)
            density_axes.plot(sizes, density, color=color)
        density_axes.plot(sizes, sum(sexes), color="#333333", linewidth=0.7, linestyle="--")
        density_axes.set(yticks=[], ylim=(0, None), title=_format_title(estimate, len(estimates)))
        points = probability_axes.scatter(
            values,
            probabilities,
            16,
            _SEX_COLORMAP(probabilities),
            edgecolors="#333333",
            linewidths=0.3,
        )
        tag_artists(points, [SelectionKey(name) for name in estimate.specimens])
        variable = truncate_name(estimate.variable, max(22, 72 // len(estimates)))
        probability_axes.set(ylim=(-0.1, 1.1), yticks=[0, 0.5, 1], xlabel=variable)
        if variable == CENTROID_SIZE:
            probability_axes.set_xlabel(append_unit(variable, result.unit))
        probability_axes.tick_params("y", labelleft=probability_axes is grid[1, 0])
        probability_axes.grid(axis="y")
    grid[0, 0].set_ylabel("Density")
    grid[1, 0].set_ylabel("P(male)")
    figure.align_ylabels()
    lines = [Line2D([], [], color=color) for color in (ORANGE, BLUE)]
    lines.append(Line2D([], [], color="#333333", linewidth=0.7, linestyle="--"))
    _add_legend(
        figure, list(zip(["Female", "Male", "Both"], lines, strict=True)), len(estimates) == 1
    )
    return figure
