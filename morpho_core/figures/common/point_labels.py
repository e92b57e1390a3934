"""Labels of points, placed where they cover no other label and, if possible, no point."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.font_manager import FontProperties
from matplotlib.text import Annotation
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Bbox

from morpho_core.model.arrays import BoolArray, FloatArray

from .appearance import get_drawing
from .tags import is_tagged

POINTS_PER_INCH = 72
# All lengths are in points. A gap is between a marker's edge and its label.
_GAPS = np.array([1.0, 7, 14, 24, 38, 56, 80])
_MIN_LEADER_LENGTH = 3.5
_MAX_GAP_FRACTION = 0.25
_PADDING = 0.6
_LINE_HEIGHT = 1.05
_COVERED_POINT_COST, _AMBIGUITY_COST, _CROSSING_COST = 60, 60, 25
# A label within these horizontal and vertical gaps of a marker is read as that marker's.
_AMBIGUOUS_GAPS = np.array([6.0, 2.0])
_MAX_CLOUD_POINTS = 40
_MAX_DOT_RADIUS = 0.9
_ANGLES = np.radians([45, 0, 135, 180, -45, -135, 90, -90, 22, 68, 112, 158, -22, -68, -112, -158])
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_LEADER_FRACTIONS = np.linspace(0.2, 0.9, 6)


class PointLabel(Annotation):
    """The label of the point `xy`, centred at the offset that `place_labels` gives it.

    `key` names it in `FigureStyle.label_offsets`. A label that is not `required` is hidden rather
    than cover a point.
    """

    has_leader = True

    def __init__(self, text: str, xy: FloatArray, key: str, required: bool, **style: Any) -> None:
        style = {"size": 7, "zorder": 6, "ha": "center", "va": "center", **style}
        super().__init__(
            text, tuple(xy), (0, 0), textcoords="offset points", annotation_clip=False, **style
        )
        self.key, self.required = key, required
        self.set_in_layout(False)
        if required:
            self.set_bbox({"boxstyle": "square,pad=0.05", "fc": (1, 1, 1, 0.7), "lw": 0})

    def measure_size(self) -> FloatArray:
        """Return the width and height in points, far faster than a full layout does."""
        font = self.get_fontproperties().copy()
        lines = self.get_text().split("\n")
        width = max(sum(_measure_advance(character, font) for character in line) for line in lines)
        return np.array([width, _LINE_HEIGHT * font.get_size_in_points() * len(lines)])


@lru_cache(maxsize=4096)
def _measure_advance(character: str, font: FontProperties) -> float:
    """The bars make the character's side bearings count."""
    measure = text_to_path.get_text_width_height_descent
    return measure(f"|{character}|", font, False)[0] - measure("||", font, False)[0]


@dataclass
class _Obstacles:
    """`bounds` (2, 2) and `boxes` (n, 2, 2) are pairs of corners."""

    bounds: FloatArray
    boxes: FloatArray
    points: FloatArray
    radii: FloatArray


class _LeaderLines(LineCollection):
    """The lines from the points of one axes to their distant labels."""


def add_point_label(
    axes: Axes,
    text: str,
    xy: FloatArray,
    key: str,
    required: bool = True,
    *,
    has_leader: bool = True,
    **style: Any,
) -> None:
    """Label `xy`. Labels that are added earlier get the better positions."""
    drawing = get_drawing()
    drawing.options.add("label_overrides")
    if not drawing.style.label_overrides.get(key, True):
        return
    panel_index = axes.figure.axes.index(axes)
    label = PointLabel(text, xy, f"{panel_index}/{key}", required, **style)
    label.has_leader = has_leader
    axes.add_artist(label)
    label.set_clip_on(False)


def list_point_labels(axes: Axes) -> list[PointLabel]:
    return [text for text in axes.texts if isinstance(text, PointLabel)]


def place_labels(axes: Axes, offsets: Mapping[str, tuple[float, float]]) -> int:
    """Place the labels of a laid-out `axes`, those in `offsets` first. Returns the hidden count."""
    if not (labels := list_point_labels(axes)):
        return 0
    axes.apply_aspect()
    scale = POINTS_PER_INCH / axes.figure.dpi
    legend = axes.get_legend()
    legend_boxes = [legend.get_window_extent().get_points() * scale] if legend else []
    obstacles = _Obstacles(
        axes.bbox.get_points() * scale,
        np.reshape(legend_boxes, (-1, 2, 2)),
        *_collect_markers(axes, scale),
    )
    leaders, hidden_count = [], 0
    for label in sorted(labels, key=lambda label: label.key not in offsets):
        anchor = axes.transData.transform(label.xy) * scale
        label.set_visible(Bbox(obstacles.bounds).contains(*anchor))
        if not label.get_visible():
            continue
        half_size = label.measure_size() / 2 + _PADDING
        radius = obstacles.radii[(obstacles.points == anchor).all(axis=1)].max(initial=0)
        if label.key in offsets:
            center = anchor + offsets[label.key]
        else:
            best = _choose_center(anchor, radius, half_size, obstacles, label.required)
            if best is None:
                label.set_visible(False)
                hidden_count += 1
                continue
            center = best
        label.xyann = tuple(center - anchor)
        box = center - half_size, center + half_size
        obstacles.boxes = np.concatenate([obstacles.boxes, [box]])
        end = np.clip(anchor, *box)
        length = float(np.linalg.norm(end - anchor))
        if label.has_leader and length > radius + _MIN_LEADER_LENGTH:
            leaders.append([anchor + (end - anchor) * radius / length, end])
            # Later labels avoid the line as they avoid points.
            line_points = anchor + np.outer(_LEADER_FRACTIONS, end - anchor)
            obstacles.points = np.vstack([obstacles.points, line_points])
            obstacles.radii = np.pad(obstacles.radii, (0, len(line_points)), constant_values=0.5)
    _draw_leaders(axes, np.reshape(leaders, (-1, 2)) / scale)
    return hidden_count


def _collect_markers(axes: Axes, scale: float) -> tuple[FloatArray, FloatArray]:
    """Return the centres and radii of the markers in points, with a subset of any cloud."""
    centers, radii = [np.empty((0, 2))], [np.empty(0)]
    for markers in axes.collections:
        if isinstance(markers, PathCollection):
            count = None if is_tagged(markers) else _MAX_CLOUD_POINTS
            centers.append(
                axes.transData.transform(np.asarray(markers.get_offsets())[:count]) * scale
            )
            radii.append(np.full(len(centers[-1]), np.sqrt(markers.get_sizes().max()) / 2))
    for line in axes.lines:
        if line.get_marker() not in ("", "None"):
            centers.append(axes.transData.transform(line.get_xydata()) * scale)
            radii.append(np.full(len(centers[-1]), line.get_markersize() / 2))
    return np.vstack(centers), np.concatenate(radii)


def _choose_center(
    anchor: FloatArray, radius: float, half_size: FloatArray, obstacles: _Obstacles, required: bool
) -> FloatArray | None:
    """Return the best centre for a label of the marker at `anchor`, or `None` if none is free."""
    ends = anchor + (radius + _GAPS[:, None, None]) * _DIRECTIONS
    centers = (ends + np.sign(_DIRECTIONS.round(3)) * half_size).reshape(-1, 2)
    lines = anchor + _LEADER_FRACTIONS[:, None, None] * (ends.reshape(-1, 2) - anchor)
    gaps, (low, high) = np.repeat(_GAPS, len(_DIRECTIONS)), obstacles.bounds
    box_centers, box_half_sizes = obstacles.boxes.mean(axis=1), np.ptp(obstacles.boxes, axis=1) / 2

    is_other = (obstacles.points != anchor).any(axis=1)
    points, radii = obstacles.points[is_other], obstacles.radii[is_other, None]
    covered_counts = _test_overlap(centers, points, half_size + radii).sum(axis=1)
    crossings = _test_overlap(lines.reshape(-1, 2), box_centers, box_half_sizes).any(axis=1)
    is_free = (
        ((centers - half_size >= low) & (centers + half_size <= high)).all(axis=1)
        & ~_test_overlap(centers, box_centers, box_half_sizes + half_size).any(axis=1)
        & ~crossings.reshape(-1, len(centers)).any(axis=0)
        & (required | (covered_counts == 0))
        & (gaps <= max(_GAPS[-3], _MAX_GAP_FRACTION * (high - low).max()))
    )
    if not is_free.any():
        return None
    centers, gaps, lines = centers[is_free], gaps[is_free], lines[:, is_free].reshape(-1, 2)
    # A label beside another specimen is ambiguous, and so is a line that passes over one.
    is_specimen = radii[:, 0] > _MAX_DOT_RADIUS
    points, radii = points[is_specimen], radii[is_specimen]
    is_near = _test_overlap(centers, points, half_size + radii + _AMBIGUOUS_GAPS).any(axis=1)
    is_crossing = _test_overlap(lines, points, np.tile(radii, 2)).any(axis=1)
    costs = gaps + _COVERED_POINT_COST * covered_counts[is_free] + _AMBIGUITY_COST * is_near
    costs += _CROSSING_COST * is_crossing.reshape(-1, len(centers)).any(axis=0)
    if not required:
        # Without a line, such a label would name the wrong specimen.
        costs[is_near & (gaps < _MIN_LEADER_LENGTH)] = np.inf
    return np.asarray(centers[np.argmin(costs)]) if np.isfinite(costs).any() else None


def _test_overlap(first: FloatArray, second: FloatArray, limits: FloatArray) -> BoolArray:
    """Return (first, second): whether both differences are below that column's row of `limits`."""
    return (np.abs(first[:, :1] - second[:, 0]) < limits[:, 0]) & (
        np.abs(first[:, 1:] - second[:, 1]) < limits[:, 1]
    )


def _draw_leaders(axes: Axes, pixels: FloatArray) -> None:
    for lines in [lines for lines in axes.collections if isinstance(lines, _LeaderLines)]:
        lines.remove()
    if len(pixels):
        segments = axes.transData.inverted().transform(pixels).reshape(-1, 2, 2)
        lines = _LeaderLines(list(segments), colors="#444444", linewidths=0.4, zorder=5.5)
        lines.set(clip_on=False, in_layout=False)
        axes.add_collection(lines, autolim=False)
