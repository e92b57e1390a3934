"""The quality of a shape model, and the errors of its fit to a scan."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from morpho_core.figures.common.colors import BLUE, GREY, STATUS_COLORS, VERMILION
from morpho_core.figures.common.labels import label_categories
from morpho_core.figures.common.legends import add_legend
from morpho_core.figures.common.style import create_figure, create_panel_row, use_figure_style
from morpho_core.figures.common.tags import tag_artists
from morpho_core.model.sample import Status
from morpho_core.model.table import SelectionKey, append_unit
from morpho_core.reconstruction.scan.result import ShapeModelFit
from morpho_core.shape_models.model import ShapeModel

_MAX_BAR_COUNT = 10
_STATUS_LABELS = {Status.PLACED: "Placed on bone", Status.ESTIMATED: "Estimated"}


@use_figure_style()
def plot_model_quality(model: ShapeModel) -> Figure:
    """Plot a shape model's compactness, generalisation and specificity by number of components.

    Parameters
    ----------
    model : ShapeModel
        The result of `build_shape_model`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    panels = [
        ("Compactness", "Variance (%)", 100 * model.compactness),
        ("Generalisation", append_unit("Left-out error", model.unit), model.generalisation),
        ("Specificity", append_unit("To nearest", model.unit), model.specificity),
    ]
    panels = [panel for panel in panels if not np.isnan(panel[2]).any()]
    figure, all_axes = create_panel_row(len(panels), 60, 42)
    for axes, (title, label, values) in zip(all_axes, panels, strict=True):
        axes.plot(np.arange(1, len(values) + 1), values, "o-", color=BLUE, markersize=3)
        axes.set(title=title, xlabel="Components", ylabel=label)
        axes.set_ylim(0, 1.08 * values.max(initial=0) or 1)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    return figure


@use_figure_style()
def plot_fit_errors(fit: ShapeModelFit) -> Figure:
    """Plot the expected errors of a fit's landmarks: up to 10, the estimated and worst first.

    Parameters
    ----------
    fit : ShapeModelFit
        The result of `fit_shape_model`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    sample, errors, figure = fit.sample, fit.expected_error, create_figure()
    axes, handles, labels = figure.subplots(), [], []
    candidates = np.flatnonzero(np.isin(sample.status[0], list(_STATUS_LABELS)))
    order = np.lexsort([-errors[candidates], sample.status[0, candidates] == Status.PLACED])
    indices = candidates[order][:_MAX_BAR_COUNT]
    for status, label in _STATUS_LABELS.items():
        if len(positions := np.flatnonzero(sample.status[0, indices] == status)):
            bars = axes.bar(positions, errors[indices[positions]], color=STATUS_COLORS[status])
            keys = [SelectionKey(sample.names[0], int(index)) for index in indices[positions]]
            tag_artists(bars, keys)
            handles.append(bars[0])
            labels.append(label)
    names = [sample.scheme.names[index] for index in indices]
    has_descriptive_names = label_categories(axes, names) and max(map(len, names), default=0) > 4
    axes.set_xlabel("" if has_descriptive_names else "Landmark")
    if len(indices) < len(candidates):
        axes.set_xlabel(f"{len(indices)} of {len(candidates):,} landmarks, estimated ones first")
    axes.set_ylabel(append_unit("Expected\nerror", fit.unit))
    add_legend(figure, handles, labels)
    return figure


@use_figure_style()
def plot_patch_trials(fit: ShapeModelFit) -> Figure:
    """Plot the patch errors measured in the trials, and the error expected of this patch.

    Parameters
    ----------
    fit : ShapeModelFit
        The result of `fit_shape_model`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    figure, names = create_figure(), fit.tabulate_trials().column("Trial")
    axes = figure.subplots()
    bars = axes.bar(range(len(names)), fit.trial_errors, color=GREY)
    line = axes.axhline(fit.expected_patch_error, color=VERMILION)
    label_categories(axes, list(map(str, names)))
    axes.set_ylabel(append_unit("Patch error", fit.unit))
    add_legend(figure, [bars[0], line], ["Measured in a trial", "Expected here"])
    return figure
