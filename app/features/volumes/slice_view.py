"""One of the three slices, with the thresholds' contours, the crop and the seeds.

A frame is interpolated at the widget's resolution, so its cost is independent of the volume.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget

from morpho_core.figures.common.colors import BLUE, GREEN, ORANGE, PURPLE, SKY, VERMILION, YELLOW
from morpho_core.io.volumes.volume import Volume, Voxels
from morpho_core.model.arrays import FloatArray, IntArray

CONTOUR_COLORS = ORANGE, SKY
_PART_COLORS = GREEN, BLUE, PURPLE, YELLOW, SKY, ORANGE
_MAX_ZOOM = 40.0
_SLICE_KEYS = {
    Qt.Key.Key_Up: 1,
    Qt.Key.Key_Down: -1,
    Qt.Key.Key_PageUp: 10,
    Qt.Key.Key_PageDown: -10,
}


def get_part_color(part: int) -> str:
    return _PART_COLORS[(part - 1) % len(_PART_COLORS)] if part else VERMILION


@dataclass
class SliceState:
    """What the three views share. Indices are slice, row and column of the volume as read.

    `samples` holds every `steps` voxels, and `full_slice` one slice index with all of its voxels.
    `crop_box` is (3, 2), and `seeds` is (seeds, 4): the part and the indices.
    """

    volume: Volume
    cursor: IntArray
    crop_box: IntArray
    samples: Voxels | None = None
    steps: IntArray = field(default_factory=lambda: np.ones(3, int))
    full_slice: tuple[int, Voxels] | None = None
    grey_limits: tuple[float, float] = (0.0, 1.0)
    thresholds: Sequence[float] = ()
    seeds: IntArray = field(default_factory=lambda: np.empty((0, 4), int))


class SliceView(QWidget):
    """The slice across `axis`. The wheel scrolls, or zooms with Ctrl. A right drag pans."""

    # With the indices under the pointer.
    pressed = Signal(object)
    dragged = Signal(object)
    released = Signal()
    scrolled = Signal(int)

    def __init__(self, state: SliceState, axis: int) -> None:
        super().__init__()
        self.state, self.axis = state, axis
        # The vertical axis, then the horizontal one.
        self.plane_axes = [other for other in range(3) if other != axis]
        self.setMinimumSize(160, 120)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName(f"Slice across {'zyx'[axis]}")
        self._zoom, self._pan, self._pan_start = 1.0, QPointF(), QPointF()

    def _get_transform(self, side: int) -> tuple[FloatArray, FloatArray]:
        """Return increasing pixel coordinates and their indices, vertically (0) or horizontally."""
        volume, axis = self.state.volume, self.plane_axes[side]
        extents = np.multiply(volume.shape, volume.spacing)
        extents[0] = abs(volume.slice_offsets[-1]) + volume.spacing[0]
        sizes = np.array([self.height(), self.width()])
        scale = self._zoom * ((sizes - 8) / extents[self.plane_axes]).min()
        indices = np.concatenate(
            [[-0.5], np.arange(volume.shape[axis]), [volume.shape[axis] - 0.5]]
        )
        offsets = (indices + 0.5) * volume.spacing[axis]
        if axis == 0:
            offsets[1:-1] = np.abs(volume.slice_offsets) + volume.spacing[0] / 2
            offsets[-1] = extents[0]
            # The superior end is at the top.
            if volume.slice_origins[-1, 2] >= volume.slice_origins[0, 2]:
                offsets, indices = extents[0] - offsets[::-1], indices[::-1]
        center = sizes[side] / 2 + (self._pan.x() if side else self._pan.y())
        return center + scale * (offsets - extents[axis] / 2), indices

    def to_pixels(self, indices: FloatArray | IntArray) -> list[QPointF]:
        coordinates = []
        for side in (1, 0):
            pixels, grid = self._get_transform(side)
            order = np.argsort(grid)
            coordinates.append(
                np.interp(indices[:, self.plane_axes[side]], grid[order], pixels[order])
            )
        return [QPointF(x, y) for x, y in zip(*coordinates, strict=True)]

    def _to_indices(self, position: QPointF) -> IntArray:
        indices = self.state.cursor.copy()
        for side, pixel in enumerate((position.y(), position.x())):
            indices[self.plane_axes[side]] = round(np.interp(pixel, *self._get_transform(side)))
        return np.clip(indices, 0, np.subtract(self.state.volume.shape, 1))

    def _interpolate_frame(self, samples: Voxels) -> tuple[FloatArray, list[int]]:
        """Return the grey value of each pixel that shows the volume, and the top and left pixel."""
        state, index = self.state, int(self.state.cursor[self.axis])
        steps, corner = state.steps[self.plane_axes], []
        sample_index = min(round(index / state.steps[self.axis]), samples.shape[self.axis] - 1)
        frame = np.moveaxis(samples, self.axis, 0)[sample_index]
        if self.axis == 0 and state.full_slice and state.full_slice[0] == index:
            frame, steps = state.full_slice[1], np.ones(2, int)
        for side, size in enumerate((self.height(), self.width())):
            pixels, indices = self._get_transform(side)
            visible = np.arange(max(round(pixels[0]), 0), min(round(pixels[-1]), size))
            positions = np.clip(
                np.interp(visible + 0.5, pixels, indices) / steps[side], 0, len(frame) - 1
            )
            lower = np.minimum(positions.astype(int), len(frame) - 2)
            weights = (positions - lower).astype(np.float32)[:, None]
            frame = (frame[lower] * (1 - weights) + frame[lower + 1] * weights).T
            corner.append(int(visible[0]) if len(visible) else 0)
        return frame, corner

    def paintEvent(self, event: QPaintEvent) -> None:
        state = self.state
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor("#15171a"))
            if state.samples is None:
                return
            frame, (top, left) = self._interpolate_frame(state.samples)
            low, high = state.grey_limits
            greys = np.clip((frame - low) * (255 / (high - low)), 0, 255).astype(
                np.uint32, order="C"
            )
            colors = greys * 0x010101 | 0xFF000000
            for threshold, name in zip(state.thresholds, CONTOUR_COLORS, strict=False):
                mask = frame >= threshold
                is_contour = (mask[:-1, :-1] != mask[1:, :-1]) | (mask[:-1, :-1] != mask[:-1, 1:])
                colors[:-1, :-1][is_contour] = QColor(name).rgb()
            image = QImage(colors.data, colors.shape[1], len(colors), QImage.Format.Format_RGB32)
            painter.drawImage(left, top, image)
            self._paint_overlays(painter)

    def _paint_overlays(self, painter: QPainter) -> None:
        state, index = self.state, self.state.cursor[self.axis]
        (cursor,) = self.to_pixels(state.cursor[None])
        painter.setPen(QColor(255, 255, 255, 70))
        painter.drawLine(QLineF(cursor.x(), 0, cursor.x(), self.height()))
        painter.drawLine(QLineF(0, cursor.y(), self.width(), cursor.y()))
        if (np.diff(state.crop_box)[:, 0] + 1 != state.volume.shape).any():
            painter.setPen(QPen(QColor(YELLOW), 1, Qt.PenStyle.DashLine))
            first, last = self.to_pixels(state.crop_box.T + np.array([[-0.5], [0.5]]))
            painter.drawRect(QRectF(first, last).normalized())
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        seeds = state.seeds[np.abs(state.seeds[:, 1 + self.axis] - index) <= state.steps[self.axis]]
        painter.setPen(Qt.PenStyle.NoPen)
        for part, position in zip(seeds[:, 0], self.to_pixels(seeds[:, 1:]), strict=True):
            painter.setBrush(QColor(get_part_color(part)))
            painter.drawEllipse(position, 3, 3)
        painter.setPen(QColor("white"))
        text = f"{'zyx'[self.axis]} = {index} of 0–{state.volume.shape[self.axis] - 1}"
        painter.drawText(6, self.fontMetrics().height(), text)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pan_start = event.position() - self._pan
        if event.button() == Qt.MouseButton.LeftButton:
            self.pressed.emit(self._to_indices(event.position()))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            self.dragged.emit(self._to_indices(event.position()))
        elif self._zoom > 1:
            self._pan = event.position() - self._pan_start
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.released.emit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        direction = int(np.sign(event.angleDelta().y()))
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            zoom = min(max(self._zoom * 1.25**direction, 1.0), _MAX_ZOOM)
            anchor = event.position() - QRectF(self.rect()).center()
            self._pan = (
                anchor - (anchor - self._pan) * (zoom / self._zoom) if zoom > 1 else QPointF()
            )
            self._zoom = zoom
            self.update()
        else:
            self.scrolled.emit(direction)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if step := _SLICE_KEYS.get(Qt.Key(event.key())):
            self.scrolled.emit(step)
        else:
            super().keyPressEvent(event)
