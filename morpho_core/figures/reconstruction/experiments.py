"""Charts of the five analyses, after Figures 2 to 9 of Neeser et al. (2009), and of advice."""

from collections.abc import Sequence
from math import isclose
from string import ascii_uppercase

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from morpho_core.figures.common.appearance import get_group_name, get_group_names
from morpho_core.figures.common.colors import GREY, assign_group_colors
from morpho_core.figures.common.labels import label_categories
from morpho_core.figures.common.legends import add_legend
from morpho_core.figures.common.species_names import abbreviate_species_names, wrap_name
from morpho_core.figures.common.style import (
    MARKERS,
    create_figure,
    create_panel_row,
    is_narrow,
    truncate_name,
    use_figure_style,
)
from morpho_core.figures.common.tags import tag_artists
from morpho_core.model.arrays import FloatArray
from morpho_core.model.table import SelectionKey, append_unit
from morpho_core.reconstruction.completion.settings import METHOD_TITLES
from morpho_core.reconstruction.validation.advice_result import Advice
from morpho_core.reconstruction.validation.damage_analysis import (
    RANDOM_DAMAGE,
    REGIONAL_DAMAGE,
    DamageErrors,
)
from morpho_core.reconstruction.validation.experiment import Experiment
from morpho_core.reconstruction.validation.fossil_analysis import FossilErrors
from morpho_core.reconstruction.validation.landmark_analysis import LandmarkErrors
from morpho_core.reconstruction.validation.size_analysis import ReferenceSizeErrors
from morpho_core.reconstruction.validation.species_analysis import SpeciesErrors
from morpho_core.reconstruction.validation.trials import Trial
from morpho_core.statistics.hypothesis_tests import compute_margin_of_error

from .errors import METHOD_COLORS

_ERROR_BAR_STYLE = {"elinewidth": 0.6, "ecolor": "#333333"}
_METHOD_MARKERS = dict(zip(METHOD_TITLES, MARKERS, strict=False))
_SHORT_TITLES = METHOD_TITLES | {"mirror-plane": "Mirroring in a plane"}
_ERROR_LABEL = "Mean error ± 95% CI\n"
_MAX_AXIS_CHARACTERS = 75
_MAX_WRAPPED_LABELS = 8
_Legend = dict[str, Artist]


@use_figure_style()
def species_errors_figure(result: SpeciesErrors, percent: bool = False) -> Figure:
    """Plot a panel for each test group, with bars and 95% intervals for each reference.

    Parameters
    ----------
    result : SpeciesErrors
        The result of `error_by_species`.
    percent : bool, default False
        Whether errors are percentages of centroid size, in place of the data's unit.

    Returns
    -------
    matplotlib.figure.Figure
    """
    group_count, names = len(result.test_groups), get_group_names(result.test_groups)
    column_count = 1 if is_narrow(group_count) else group_count
    label_length = column_count * group_count * max(map(len, names))
    use_letters = group_count > 1 and label_length > _MAX_AXIS_CHARACTERS
    figure, panels = _create_panels(result, _format_panel_titles(result, use_letters), percent)
    legend: _Legend = {}
    for axes, test_group in zip(panels, result.test_groups, strict=True):
        trials = result.filter_trials(test_group=test_group)
        legend |= _draw_method_bars(
            axes, result, [trial.average_errors(percent) for trial in trials]
        )
        label_categories(axes, ascii_uppercase[:group_count] if use_letters else names)
        if len(trials) > 1:
            group_index = result.test_groups.index(test_group)
            legend["Within the group"] = axes.axvspan(
                group_index - 0.5, group_index + 0.5, color="#f0f0f0", zorder=0
            )
    _set_shared_xlabel(figure, panels, "Reference")
    return _finalize_figure(figure, panels, legend)


@use_figure_style()
def reference_size_figure(
    result: ReferenceSizeErrors, percent: bool = False, max_size: int | None = None
) -> Figure:
    """Plot error against the size of the reference, with 95% bands.

    Parameters
    ----------
    result : ReferenceSizeErrors
        The result of `error_by_reference_size`.
    percent : bool, default False
        Whether errors are percentages of centroid size, in place of the data's unit.
    max_size : int, optional
        The largest reference to plot. By default, all are plotted.

    Returns
    -------
    matplotlib.figure.Figure
    """
    figure, panels = _create_panels(result, _format_panel_titles(result), percent)
    legend: _Legend = {}
    for axes, test_group in zip(panels, result.test_groups, strict=True):
        trials = [
            trial
            for trial in result.filter_trials(test_group=test_group)
            if trial.reference_size <= (max_size or np.inf)
        ]
        sizes = [trial.reference_size for trial in trials]
        legend |= _draw_method_lines(axes, result, sizes, trials, percent)
        if (size := result.find_crossover_size(test_group)) and size <= sizes[-1]:
            legend["Regression overtakes"] = axes.axvline(size, color="#333333", ls=":", lw=0.9)
        if sizes[-1] > 20:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if len(panels) > 1 else (1, 2, 5)))
            axes.xaxis.set_minor_locator(NullLocator())
            axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    _set_shared_xlabel(figure, panels, _append_reference_name("References", result))
    return _finalize_figure(figure, panels, legend)


@use_figure_style()
def damage_errors_figure(
    result: DamageErrors, percent: bool = False, test_group: str = ""
) -> Figure:
    """Plot error against the number of missing landmarks, at random and as one region.

    Parameters
    ----------
    result : DamageErrors
        The result of `error_by_damage`.
    percent : bool, default False
        Whether errors are percentages of centroid size, in place of the data's unit.
    test_group : str, optional
        The group to plot. By default, the reference group.

    Returns
    -------
    matplotlib.figure.Figure
    """
    test_group, kinds = test_group or result.test_groups[0], (RANDOM_DAMAGE, REGIONAL_DAMAGE)
    prefix = (
        f"{truncate_name(get_group_name(test_group), 22)}, lost"
        if len(result.test_groups) > 1
        else "Lost"
    )
    figure, panels = _create_panels(result, [f"{prefix} {kind.lower()}" for kind in kinds], percent)
    legend: _Legend = {}
    for axes, kind in zip(panels, kinds, strict=True):
        trials = result.filter_trials(test_group=test_group, damage=kind)
        legend |= _draw_method_lines(
            axes, result, [trial.missing_count for trial in trials], trials, percent
        )
        axes.set_xlabel(f"Missing landmarks, of {result.landmark_count}")
    return _finalize_figure(figure, panels, legend)


@use_figure_style()
def per_landmark_figure(result: LandmarkErrors, percent: bool = False, method: str = "") -> Figure:
    """Plot one method's error at each landmark, coloured by region.

    Parameters
    ----------
    result : LandmarkErrors
        The result of `error_by_landmark`.
    percent : bool, default False
        Whether errors are percentages of centroid size, in place of the data's unit.
    method : str, optional
        The method to plot, such as "tps". By default, the first that gave estimates.

    Returns
    -------
    matplotlib.figure.Figure
    """
    method = method or result.successful_methods[0]
    figure, (axes,) = _create_panels(result, [METHOD_TITLES[method]], percent)
    errors = result.pooled_trial.errors[result.methods.index(method)].T
    errors = 100 * errors / result.pooled_trial.centroid_sizes if percent else errors
    regions = np.array(result.landmark_regions)
    colors = assign_group_colors(result.landmark_regions)
    legend: _Legend = {}
    for region in dict.fromkeys(result.landmark_regions):
        indices = np.flatnonzero((regions == region) & np.isfinite(errors).all(axis=1))
        if len(indices):
            heights, margins = (
                errors[indices].mean(axis=1),
                compute_margin_of_error(errors[indices]),
            )
            bars = axes.bar(
                indices, heights, color=colors[region], yerr=margins, error_kw=_ERROR_BAR_STYLE
            )
            tag_artists(bars, [SelectionKey(landmark=index) for index in indices.tolist()])
            legend[region] = bars[0]
    if not (has_labels := label_categories(axes, result.specimen.scheme.names)):
        label_categories(axes, [str(number + 1) for number in range(len(regions))])
    axes.set_xlabel("Landmark" if has_labels else "Landmark number")
    return _finalize_figure(figure, [axes], legend if len(colors) > 2 else {})


@use_figure_style()
def region_errors_figure(result: LandmarkErrors, percent: bool = False) -> Figure:
    """Plot every method's error in each region: mirroring only where all landmarks are paired.

    Parameters
    ----------
    result : LandmarkErrors
        The result of `error_by_landmark`.
    percent : bool, default False
        Whether errors are percentages of centroid size, in place of the data's unit.

    Returns
    -------
    matplotlib.figure.Figure
    """
    figure, (axes,) = _create_panels(result, [""], percent)
    errors = [
        result.pooled_trial.average_errors(percent, region_mask)
        for region_mask in result.regions.values()
    ]
    legend = _draw_method_bars(axes, result, errors)
    label_categories(
        axes, [f"{name} ({region_mask.sum()})" for name, region_mask in result.regions.items()]
    )
    return _finalize_figure(figure, [axes], legend)


@use_figure_style()
def fossil_errors_figure(result: FossilErrors, percent: bool = False) -> Figure:
    """Plot every method's error on a fossil's preserved landmarks, from each reference.

    Parameters
    ----------
    result : FossilErrors
        The result of `error_on_fossil`.
    percent : bool, default False
        Whether errors are percentages of centroid size, in place of the data's unit.

    Returns
    -------
    matplotlib.figure.Figure
    """
    figure, (axes,) = _create_panels(result, [""], percent)
    legend = _draw_method_bars(
        axes, result, [trial.average_errors(percent) for trial in result.trials]
    )
    names = abbreviate_species_names(
        get_group_names(trial.reference_name for trial in result.trials)
    )
    labels = [
        [name, f"n = {trial.reference_size}"]
        for name, trial in zip(names, result.trials, strict=True)
    ]
    if len(labels) <= _MAX_WRAPPED_LABELS:
        _set_wrapped_labels(axes, labels)
    else:
        label_categories(axes, names)
    axes.set_xlabel("Reference")
    return _finalize_figure(figure, [axes], legend)


@use_figure_style()
def advice_figure(result: Advice) -> Figure:
    """Plot the path through the paper's rules, beside the errors measured for this damage.

    Parameters
    ----------
    result : Advice
        The result of `advise`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    if not result.trials:
        figure = create_figure()
        _draw_flowchart(figure.subplots(), result)
        return figure
    figure, (rule_axes, axes) = create_panel_row(2, stacked_height_mm=62, width_ratios=(1, 2))
    _draw_flowchart(rule_axes, result)
    errors = [trial.average_errors() for trial in result.trials]
    parts = [trial.reference_name.split(": ", 1) for trial in result.trials]
    labels = [[strategy, *get_group_names(groups)] for strategy, *groups in parts]
    are_equal = all(np.array_equal(values, errors[0], equal_nan=True) for values in errors)
    if result.leave_group_out and are_equal:
        # With two groups, every strategy selects the same reference.
        errors, labels = errors[:1], [["Each group, from the other"]]
    legend = _draw_method_bars(axes, result, errors)
    _set_wrapped_labels(axes, labels)
    axes.set_ylabel(append_unit(_ERROR_LABEL, result.unit))
    for bar in axes.patches:
        if isinstance(bar, Rectangle) and isclose(bar.get_height(), result.recommended_error):
            x, y = bar.get_center()
            (legend["Recommended"],) = axes.plot(
                x, y, "*", ms=8, color="white", mec="black", mew=0.6
            )
            break
    axes.set_title(
        "Measured across groups" if result.leave_group_out else "Measured for this damage"
    )
    return _finalize_figure(figure, [axes], legend)


def _draw_flowchart(axes: Axes, result: Advice) -> None:
    axes.set_axis_off()
    axes.set_title("Rules of Neeser et al.")
    decision = (
        METHOD_TITLES[result.paper_choice.method],
        truncate_name(get_group_name(result.paper_choice.group) or "Whole reference"),
    )
    boxes = [f"{question}\n{answer}" for question, answer in result.rule.steps]
    boxes.append("\n".join(decision))
    heights = 1 - (np.arange(len(boxes)) + 0.4) / (len(boxes) - 0.5)
    axes.plot([0.5, 0.5], heights[[0, -1]], color=GREY, lw=0.8, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    for text, height in zip(boxes, heights, strict=True):
        is_last = text is boxes[-1]
        edge = METHOD_COLORS[result.paper_choice.method] if is_last else "#bbbbbb"
        box = {
            "boxstyle": "round,pad=0.25",
            "fc": "white",
            "ec": edge,
            "lw": 1.4 if is_last else 0.6,
        }
        weight = "bold" if is_last else "normal"
        axes.text(0.5, height, text, ha="center", va="center", size=7, weight=weight, bbox=box)


def _set_wrapped_labels(axes: Axes, labels: Sequence[Sequence[str]]) -> None:
    """Label a few categories, wrapping each part of a label."""
    if is_narrow(2):
        label_categories(
            axes, [", ".join(parts).replace(" = ", "\u00a0=\u00a0") for parts in labels]
        )
        return
    width = 11 if len(labels) > 5 else 16
    texts = ["\n".join(wrap_name(part, width) for part in parts) for parts in labels]
    axes.set_xticks(range(len(texts)), texts)
    axes.tick_params("x", length=0)
    margin = 0.6 if len(texts) > 1 else 1.0
    axes.set_xlim(-margin, len(texts) - 1 + margin)


def _format_panel_titles(result: Experiment, use_letters: bool = False) -> list[str]:
    if len(result.test_groups) == 1:
        return [""]
    width, titles = (
        max(10, 60 // (2 if is_narrow(len(result.test_groups)) else len(result.test_groups))),
        [],
    )
    for letter, name, abbreviation in zip(
        ascii_uppercase,
        result.test_groups,
        abbreviate_species_names(get_group_names(result.test_groups)),
        strict=False,
    ):
        label = wrap_name(f"{letter}: {abbreviation}" if use_letters else abbreviation, width)
        test_count = len(result.filter_trials(test_group=name)[0].specimen_names)
        titles.append(f"{label}\n{test_count} tested")
    return titles


def _append_reference_name(title: str, result: Experiment) -> str:
    if len(result.test_groups) == 1:
        return title
    return f"{title} ({truncate_name(get_group_name(result.trials[0].reference_name))})"


def _create_panels(
    result: Experiment, titles: Sequence[str], percent: bool
) -> tuple[Figure, list[Axes]]:
    figure, panels = create_panel_row(len(titles), stacked_height_mm=45, sharey=True)
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(title, size=7.5 if len(titles) > 3 else 8.5)
    for axes in panels if is_narrow(len(panels)) else panels[:1]:
        axes.set_ylabel(append_unit(_ERROR_LABEL, "% of centroid size" if percent else result.unit))
    return figure, panels


def _set_shared_xlabel(figure: Figure, panels: Sequence[Axes], label: str) -> None:
    if is_narrow(len(panels)):
        panels[-1].set_xlabel(label)
    elif len(panels) % 2:
        panels[len(panels) // 2].set_xlabel(label)
    else:
        figure.supxlabel(label, size="medium")


def _finalize_figure(figure: Figure, panels: Sequence[Axes], legend: _Legend) -> Figure:
    for axes in panels:
        axes.grid(axis="y")
    panels[0].set_ylim(bottom=0)
    if legend:
        add_legend(figure, list(legend.values()), list(legend))
    return figure


def _draw_method_bars(axes: Axes, result: Experiment, errors: Sequence[FloatArray]) -> _Legend:
    """Draw a cluster of bars for each array (methods, replicates) in `errors`."""
    means = np.array([values.mean(axis=1) for values in errors]).T
    margins = np.array([compute_margin_of_error(values) for values in errors]).T
    method_indices = np.flatnonzero(np.isfinite(means).any(axis=1)).tolist()
    legend: _Legend = {}
    for bar_index, method_index in enumerate(method_indices):
        method, width = result.methods[method_index], 0.8 / len(method_indices)
        positions = np.arange(len(errors)) + (bar_index + 0.5) * width - 0.4
        color = METHOD_COLORS[method]
        bars = axes.bar(
            positions,
            means[method_index],
            width,
            color=color,
            yerr=margins[method_index],
            error_kw=_ERROR_BAR_STYLE,
        )
        legend[_SHORT_TITLES[method]] = bars[0]
    return legend


def _draw_method_lines(
    axes: Axes, result: Experiment, positions: Sequence[int], trials: Sequence[Trial], percent: bool
) -> _Legend:
    errors = np.stack([trial.average_errors(percent) for trial in trials], axis=1)
    legend: _Legend = {}
    for method, means, margins in zip(
        result.methods, errors.mean(2), compute_margin_of_error(errors), strict=True
    ):
        if np.isfinite(means).any():
            color, marker = METHOD_COLORS[method], _METHOD_MARKERS[method]
            axes.fill_between(
                positions, means - margins, means + margins, color=color, alpha=0.12, lw=0
            )
            (line,) = axes.plot(positions, means, color=color, marker=marker, markersize=3)
            legend[_SHORT_TITLES[method]] = line
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    return legend
