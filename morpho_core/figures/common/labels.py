"""Category tick labels that do not overlap at any figure width."""

from collections.abc import Sequence
from math import ceil
from textwrap import fill

from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, Locator

from .fonts import select_font_families
from .style import count_fitting_characters, measure_text_width, truncate_name

_FONT_POINTS = 7.5
_CHARACTER_POINTS = 4.9
_LINE_POINTS = 8.5
_ROTATED_LINE_LENGTH = 14
_MAX_LABELS = 40


class _CategoryLocator(Locator):
    """Wraps labels that do not fit; if that fails, rotates them, and then omits some."""

    def __init__(self, axes: Axes, names: Sequence[str]) -> None:
        self._axes, self._names, self._labels = axes, names, names
        self._longest_word = max(
            measure_text_width(word) for name in names for word in name.split() or [""]
        )
        self._angle = 0

    def format_label(self, value: float, position: int | None) -> str:
        return self._labels[round(value) % len(self._labels)]

    def __call__(self) -> list[float]:
        low, high = self._axes.get_xlim()
        available_points = self._axes.bbox.width * 72 / self._axes.figure.dpi / (high - low)
        # The constants are for the default size of text.
        available_points *= _FONT_POINTS / float(
            self._axes.xaxis.majorTicks[0].label1.get_fontsize()
        )
        required_points = self._longest_word * _CHARACTER_POINTS + 3
        if available_points >= required_points or max(map(measure_text_width, self._names)) <= 2:
            angle, line_length = (
                0,
                int((max(available_points, required_points) - 2) / _CHARACTER_POINTS),
            )
        elif available_points > 2 * _LINE_POINTS:
            angle, line_length = (
                35,
                _ROTATED_LINE_LENGTH if available_points > 4 * _LINE_POINTS else 99,
            )
        else:
            angle, line_length = 90, 99
        self._labels = [
            fill(name, count_fitting_characters(name, line_length), break_long_words=False)
            for name in self._names
        ]
        if angle != self._angle:
            self._angle = angle
            self._axes.tick_params("x", labelrotation=angle, labelrotation_mode="xtick")
        step = ceil((_LINE_POINTS if angle else required_points) / available_points)
        return list(range(0, len(self._names), step))


def label_categories(axes: Axes, names: Sequence[str]) -> bool:
    """Label x = 0, 1, 2… with `names`. Returns False if there are too many long ones to show."""
    margin = max(0.6, (5 - len(names)) / 3)
    axes.set_xlim(-margin, len(names) - 1 + margin)
    axes.tick_params("x", length=0)
    if len(names) > _MAX_LABELS and max(map(len, names)) > 8:
        axes.set_xticks([])
        return False
    locator = _CategoryLocator(axes, [truncate_name(name) for name in names])
    # The locator may omit some names until the layout is final, so select fonts for all now.
    axes.tick_params(
        "x", labelfontfamily=[*rcParams["font.family"], *select_font_families(names)[1:]]
    )
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(FuncFormatter(locator.format_label))
    return True
