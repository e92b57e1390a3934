"""The two axes of a scatter plot: choosing them, their titles and their ticks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from morpho_core.figures.common.appearance import get_drawing
from morpho_core.figures.common.tags import tag_axis_names
from morpho_core.model.arrays import FloatArray
from morpho_core.model.styles import MAX_SELECTABLE_AXES


class ScoreLocator(MaxNLocator):
    """At most 8 intervals, and fewer on a short axis, since scores have long tick labels."""

    def __init__(self) -> None:
        super().__init__(steps=[1, 2, 5, 10])
        # One layout asks for the same ticks dozens of times.
        self._ticks: dict[tuple[float, ...], Sequence[float]] = {}

    def __call__(self) -> Sequence[float]:
        axis: Any = self.axis
        size_inches = axis.axes.bbox.size / axis.figure.dpi
        font_size = axis.majorTicks[0].label1.get_fontsize()
        if (key := (*axis.get_view_interval(), *size_inches, font_size)) not in self._ticks:
            self.set_params(nbins=int(np.clip(0.7 * axis.get_tick_space(), 2, 8)))
            self._ticks[key] = super().__call__()
        return self._ticks[key]


def select_axes(prefix: str, axis_count: int, default: Sequence[int] = (0, 1)) -> list[int]:
    """Return the indices of the two axes that the style chooses, or else `default`."""
    drawing = get_drawing()
    count = min(axis_count, max(MAX_SELECTABLE_AXES, max(default) + 1))
    if count < 2:
        return list(default)
    drawing.options |= {"x_axis", "y_axis"}
    drawing.axis_names = tuple(f"{prefix} {index + 1}" for index in range(count))
    numbers = drawing.style.x_axis or default[0] + 1, drawing.style.y_axis or default[1] + 1
    if numbers[0] == numbers[1] or max(numbers) > count:
        if drawing.style.x_axis or drawing.style.y_axis:
            drawing.notes["x_axis"] = (
                f"The axes are {numbers[0]} and {numbers[1]}; expected two different ones from 1 "
                f"to {count}."
            )
        numbers = default[0] + 1, default[1] + 1
    drawing.automatic_values |= {"x_axis": numbers[0], "y_axis": numbers[1]}
    return [number - 1 for number in numbers]


def title_axes(
    axes: Axes,
    prefix: str,
    indices: Sequence[int],
    proportions: Sequence[float] | None = None,
    *,
    is_main_plot: bool = True,
) -> None:
    """Title both axes, as in "PC 1 (42.0%)", and give them one scale."""
    names = titles = [f"{prefix} {index + 1}" for index in indices]
    if proportions is not None:
        titles = [
            f"{name} ({sum(proportions[index : index + 1]):.1%})"
            for name, index in zip(names, indices, strict=True)
        ]
    axes.set(xlabel=titles[0], ylabel=titles[1])
    axes.set_aspect("equal", adjustable="datalim")
    if is_main_plot:
        tag_axis_names(axes, (names[0], names[1]))


def get_scores(scores: FloatArray, indices: Sequence[int]) -> FloatArray:
    """Return the columns `indices` of `scores`: zero where there is no such axis."""
    return np.pad(scores, ((0, 0), (0, max(0, max(indices) + 1 - scores.shape[1]))))[:, indices]
