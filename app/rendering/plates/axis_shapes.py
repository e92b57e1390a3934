"""The arrangement of shapes around a scatter, at the ends of its axes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection

from morpho_core.figures.plates.layout import PICTURE_CAPTION_MM, Box
from morpho_core.figures.plates.page import Page
from morpho_core.figures.statistics.shape_change import draw_landmark_change
from morpho_core.model.arrays import FloatArray
from morpho_core.morphometrics.shape_change.change import PictureStyle, ShapeChange

from .pictures import Picture

_WIDTH_FRACTION, _MAX_WIDTH_MM, _GAP_MM = 0.19, 34.0, 2.0
# The height that a chart's tick labels and axis title take.
_AXIS_DECORATION_MM = 12.0


@dataclass(frozen=True)
class EndShape:
    """One end of axis 0 (x) or 1 (y). A surface has a `picture`; other styles are lines."""

    axis_index: int
    is_high: bool
    change: ShapeChange
    factor: float
    style: PictureStyle
    frame: FloatArray
    label: str
    window: FloatArray
    score: float | None = None
    picture: Picture | None = None


@dataclass(frozen=True)
class AxisShapes:
    """All `shapes` are drawn at one scale, in cells of one size."""

    shapes: Sequence[EndShape]
    description: str
    notice: str = ""

    def get_chart_box(self, body: Box) -> Box:
        """Return the part of a panel's `body` that is left for the chart."""
        (width, height), _ = self._compute_cell(body)
        axis_indices = {shape.axis_index for shape in self.shapes}
        return body.inset(
            left=(width + _GAP_MM) * (1 in axis_indices),
            bottom=(height + self._caption_height) * (0 in axis_indices),
        )

    def iterate_boxes(self, body: Box, axes: Axes, axes_box: Box) -> Iterator[tuple[EndShape, Box]]:
        """Yield each shape and its box, below or to the left of `axes`.

        A shape is level with its score, as far as it then stays in its half of the axis.
        """
        (width, height), scale = self._compute_cell(body)
        for shape in self.shapes:
            is_far, fraction = _locate_on_axis(shape, axes)
            if shape.axis_index == 0:
                offset = _place_in_half(
                    fraction * axes_box.width - width / 2, width, axes_box.width, is_far
                )
                left, top = axes_box.left + offset, body.bottom - height - self._caption_height
            else:
                length = height + self._caption_height
                offset = _place_in_half(
                    (1 - fraction) * axes_box.height - height / 2,
                    length,
                    axes_box.height,
                    not is_far,
                )
                left, top = body.left, axes_box.top + offset
            own_width, own_height = (scale * np.ptp(shape.window, axis=0)).tolist()
            left, top = left + (width - own_width) / 2, top + height - own_height
            yield shape, Box(left, top, own_width, own_height)

    @property
    def _caption_height(self) -> float:
        return PICTURE_CAPTION_MM * max(shape.label.count("\n") + 1 for shape in self.shapes)

    def _compute_cell(self, body: Box) -> tuple[tuple[float, float], float]:
        """Return the width and height of a cell in mm, and the mm for a data unit."""
        width, height = np.max([np.ptp(shape.window, axis=0) for shape in self.shapes], axis=0)
        max_height = max((body.height - _AXIS_DECORATION_MM) / 3 - self._caption_height, 3)
        scale = min(min(_WIDTH_FRACTION * body.width, _MAX_WIDTH_MM) / width, max_height / height)
        return (float(scale * width), float(scale * height)), float(scale)


def _locate_on_axis(shape: EndShape, axes: Axes) -> tuple[bool, float]:
    """Return whether `shape` belongs at the right or top, and its fraction of the way there."""
    start, end = axes.get_ylim() if shape.axis_index else axes.get_xlim()
    is_far = shape.is_high == (start < end)
    return is_far, float(is_far) if shape.score is None else (shape.score - start) / (end - start)


def _place_in_half(offset: float, length: float, axis_length: float, is_second: bool) -> float:
    """Clamp the `offset` of a cell of `length` to the first or second half of an axis."""
    if is_second:
        return min(max(offset, (axis_length + _GAP_MM) / 2), axis_length - length)
    return max(min(offset, (axis_length - _GAP_MM) / 2 - length), 0.0)


def draw_line_shape(page: Page, shape: EndShape, box: Box) -> None:
    axes = page.add_box_axes(box)
    frame = shape.frame if shape.change.center.shape[1] == 3 else np.eye(2)
    draw_landmark_change(axes, shape.change, shape.style, frame, shape.factor)
    for collection in axes.collections:
        # The usual weights suit pictures of about 80 mm.
        collection.set_linewidth(0.6 * np.array(collection.get_linewidth()))
        if isinstance(collection, PathCollection):
            collection.set_sizes(0.35 * collection.get_sizes())
    axes.set(xlim=shape.window[:, 0], ylim=shape.window[:, 1])
