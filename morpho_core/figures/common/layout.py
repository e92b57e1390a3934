"""The layout of every figure: constrained, with wrapped titles and placed labels."""

from textwrap import fill
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from matplotlib.text import Text

from morpho_core.model.errors import format_count

from .appearance import Drawing
from .point_labels import place_labels

_PADDING_INCHES = 0.04


class FigureLayout(ConstrainedLayoutEngine):
    """After `freeze`, it runs again only for another size, so the layout is the same at any dpi.

    Attributes
    ----------
    top_legend, bottom_legend
        A legend that has a band of its own. A constrained layout would put it on the caption.
    """

    def __init__(self, drawing: Drawing, compress: bool = False) -> None:
        super().__init__(compress=compress)
        self._drawing = drawing
        self._frozen_size: tuple[float, ...] = ()
        # The text of each wrapped title, before and after wrapping.
        self._wrapped: dict[Text, tuple[str, str]] = {}
        self.top_legend: Legend | None = None
        self.bottom_legend: Legend | None = None

    def freeze(self, figure: Figure) -> None:
        self._frozen_size = tuple(figure.get_size_inches())

    def execute(self, fig: Figure) -> Any:
        if tuple(fig.get_size_inches()) == self._frozen_size:
            return
        self._frozen_size = ()
        for text, (original, wrapped) in self._wrapped.items():
            if text.get_text() == wrapped:
                text.set_text(original)
        self._run_constrained_layout(fig)
        if self._wrap_titles(fig):
            self._run_constrained_layout(fig)
        offsets = self._drawing.style.label_offsets
        self._drawing.notes.pop("label_offsets", None)
        if hidden_count := sum(place_labels(axes, offsets) for axes in fig.axes):
            self._drawing.notes["label_offsets"] = (
                f"There is no room for {format_count(hidden_count, 'label')}. Enlarge the figure, "
                "or double-click to remove others."
            )

    def _run_constrained_layout(self, figure: Figure) -> None:
        top, bottom = (
            min(legend.get_window_extent().height / figure.bbox.height, 0.4) if legend else 0
            for legend in (self.top_legend, self.bottom_legend)
        )
        self.set(rect=(0, bottom, 1, 1 - top - bottom))
        super().execute(figure)
        padding = _PADDING_INCHES * figure.dpi / figure.bbox.height
        for text in figure.texts if top or bottom else ():
            if not text.get_rotation():
                text.set_y(bottom + padding if text.get_position()[1] < 0.5 else 1 - top - padding)

    def _wrap_titles(self, figure: Figure) -> bool:
        """Wrap each title that would leave the figure or reach another. Returns whether any did."""
        padding = _PADDING_INCHES * figure.dpi
        width, height = figure.bbox.padded(-padding).size
        limits = {text: height if text.get_rotation() else width for text in figure.texts}
        for axes in figure.axes:
            box = axes.bbox
            left, right = _measure_free_space(axes)
            centered_width = box.width + 2 * min(left, right) - padding
            limits |= {axes.xaxis.label: centered_width, axes.title: centered_width}
            limits[get_left_title(axes)] = box.width + right - padding
            limits[axes.yaxis.label] = box.height + 2 * min(3 * padding, figure.bbox.y1 - box.y1)
        has_changed = False
        for text, limit in limits.items():
            if not (original := text.get_text()):
                continue
            extent = text.get_window_extent()
            length = extent.height if text.get_rotation() == 90 else extent.width
            if length > limit > 0:
                lines = original.splitlines()
                line_length = max(1, int(0.96 * max(map(len, lines)) * limit / length))
                text.set_text(
                    "\n".join(fill(line, line_length, break_long_words=False) for line in lines)
                )
                self._wrapped[text] = original, text.get_text()
                has_changed |= text.get_text() != original
        return has_changed


def get_left_title(axes: Axes) -> Text:
    """Return the title at the left of `axes`, for which matplotlib has no public accessor."""
    title: Text = axes._left_title  # type: ignore[attr-defined]
    return title


def _measure_free_space(axes: Axes) -> tuple[float, float]:
    """Return the pixels to the left and right of `axes` that its titles may use."""
    box, figure = axes.bbox, axes.figure
    left, right = box.x0 - figure.bbox.x0, figure.bbox.x1 - box.x1
    for other in figure.axes:
        if other is not axes and other.bbox.y0 < box.y1 and box.y0 < other.bbox.y1:
            if other.bbox.x0 >= box.x1:
                has_titles = other.get_title("left") or other.get_title("center")
                edge = other.bbox.x0 if has_titles else other.bbox.x1
                right = min(right, edge - box.x1)
            elif other.bbox.x1 <= box.x0:
                left = min(left, (box.x0 - other.bbox.x1) / 2)
    for legend in figure.legends:
        extent = legend.get_window_extent()
        if extent.x0 >= box.x1:
            right = min(right, extent.x0 - box.x1)
    return left, right
