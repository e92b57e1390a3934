"""Residual bar charts of a reconstruction."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from morpho_core.figures.common.appearance import get_drawing
from morpho_core.figures.common.colors import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    SKY,
    STATUS_COLORS,
    VERMILION,
)
from morpho_core.figures.common.labels import label_categories
from morpho_core.figures.common.legends import add_legend
from morpho_core.figures.common.style import (
    create_figure,
    truncate_name,
    use_figure_style,
)
from morpho_core.figures.common.tags import tag_artists
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.sample import Status
from morpho_core.model.table import SelectionKey, append_unit
from morpho_core.reconstruction.completion.result import Reconstruction
from morpho_core.reconstruction.completion.settings import METHOD_TITLES

METHOD_COLORS = {
    "bayes": VERMILION,
    "ms": GREY,
    "tps": BLUE,
    "rm": ORANGE,
    "mirror": GREEN,
    "rm-published": PURPLE,
    "mirror-plane": SKY,
}
_DESIGN_COLORS = (GREY, SKY, BLUE)


@use_figure_style()
def plot_landmark_errors(result: Reconstruction, specimen_index: int = 0) -> Figure:
    """Plot each estimate's expected error, beside the errors measured for the same damage.

    Parameters
    ----------
    result : Reconstruction
        The result of `reconstruct`.
    specimen_index : int, default 0
        The specimen to plot, which must have estimated landmarks.

    Returns
    -------
    matplotlib.figure.Figure
    """
    sample = result.sample
    landmark_indices = np.flatnonzero(result.estimated_mask[specimen_index])
    series = {"Expected": (result.landmark_errors[specimen_index, landmark_indices], VERMILION)}
    for (design, errors), color in zip(
        result.scale_tested_errors(specimen_index).items(), _DESIGN_COLORS, strict=False
    ):
        series[f"Tested: {design.lower()}"] = errors, color
    keys = [
        SelectionKey(sample.names[specimen_index], int(landmark)) for landmark in landmark_indices
    ]
    figure, axes = _plot_bars(series, keys, result.true_errors[specimen_index, landmark_indices])
    names = [sample.scheme.names[landmark] for landmark in landmark_indices]
    has_descriptive_names = label_categories(axes, names) and max(map(len, names)) > 4
    axes.set(
        xlabel="" if has_descriptive_names else "Landmark", ylabel=append_unit("Error", sample.unit)
    )
    if len(sample) > 1:
        axes.set_title(truncate_name(sample.names[specimen_index], 60))
    descriptions, name = get_drawing().descriptions, sample.names[specimen_index]
    descriptions["subject"] = f"The expected error of each estimated landmark of {name}."
    if len(series) > 1:
        descriptions["tests"] = "Tested errors were measured on references with the same damage."
    if np.isfinite(result.true_errors[specimen_index, landmark_indices]).any():
        descriptions["truth"] = "Diamonds are the distances to the withheld original positions."
    return figure


@use_figure_style()
def method_errors_figure(result: Reconstruction) -> Figure:
    """Plot every method's mean error on the references, with the same damage.

    Parameters
    ----------
    result : Reconstruction
        The result of `reconstruct`, with `error_study=True`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    if result.study is None:
        raise MorphoError(
            "`result` has no error study. Reconstruct with error_study=True, from at least three "
            "complete references."
        )
    series = {
        METHOD_TITLES[method]: (errors, METHOD_COLORS[method])
        for method, errors in zip(
            result.study.methods, result.average_tested_errors().T, strict=True
        )
    }
    figure, axes = _plot_bars(series)
    tests = zip(result.study.designs, result.study.test_counts, strict=True)
    label_categories(axes, [f"{design} (n\u00a0=\u00a0{count})" for design, count in tests])
    axes.set(ylabel=append_unit("Mean error", result.reference_unit))
    return figure


@use_figure_style()
def plot_specimen_errors(result: Reconstruction) -> Figure:
    """Plot the mean expected error of each reconstructed specimen, the largest first.

    Parameters
    ----------
    result : Reconstruction
        The result of `reconstruct`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    specimen_indices, errors = result.estimated_specimen_indices, result.specimen_errors
    order = np.argsort(-errors)
    names = [result.sample.names[specimen_indices[index]] for index in order]
    series = {"Expected": (errors[order], STATUS_COLORS[Status.ESTIMATED])}
    figure, axes = _plot_bars(series, [SelectionKey(name) for name in names])
    has_labels = label_categories(axes, names)
    axes.set(
        xlabel="Specimen" if has_labels else "Specimens, from the largest error",
        ylabel=append_unit("Expected error", result.sample.unit),
    )
    return figure


def _plot_bars(
    series: dict[str, tuple[FloatArray, str]],
    keys: list[SelectionKey] | None = None,
    true_errors: FloatArray | None = None,
) -> tuple[Figure, Axes]:
    figure = create_figure()
    axes = figure.subplots()
    visible_series = {label: bars for label, bars in series.items() if np.isfinite(bars[0]).any()}
    width = 0.8 / len(visible_series)
    for index, (label, (heights, color)) in enumerate(visible_series.items()):
        positions = np.arange(len(heights)) + (index + 0.5) * width - 0.4
        bars = axes.bar(positions, heights, width, color=color, label=label)
        if keys:
            tag_artists(bars, keys)
    handles, labels = axes.get_legend_handles_labels()
    if true_errors is not None and np.isfinite(true_errors).any():
        handles += axes.plot(
            np.arange(len(true_errors)) + width / 2 - 0.4, true_errors, "D", color="black"
        )
        labels.append("Actual (to the marked point)")
    if len(handles) > 1:
        add_legend(figure, handles, labels)
    axes.grid(axis="y")
    return figure, axes
