"""A photograph that can be zoomed and panned, with landmarks, curves and a ruler over it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QImage,
    QMouseEvent,
    QNativeGestureEvent,
    QPainter,
    QPainterPath,
    QPaintEvent,
    QPen,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QWidget

from morpho_core.figures.common.colors import SKY, VERMILION, YELLOW
from morpho_core.model.arrays import FloatArray

_BACKGROUND, _OUTLINE = QColor("#15171a"), QColor(0, 0, 0, 190)
_HIT_RADIUS = 8
_MAX_MAGNIFICATION = 40.0
# A pixel is drawn as a square from this magnification.
_MIN_UNSMOOTHED_MAGNIFICATION = 6.0
_WHEEL_ZOOM_FACTOR, _WHEEL_STEP = 1.25, 120


def _create_no_points() -> FloatArray:
    return np.empty((0, 2))


@dataclass(frozen=True)
class Overlay:
    """What is drawn over the image, in pixels with y up. Semilandmarks have an empty label."""

    points: FloatArray = field(default_factory=_create_no_points)
    labels: Sequence[str] = ()
    lines: Sequence[Sequence[int]] = ()
    selected_index: int | None = None
    ruler: FloatArray = field(default_factory=_create_no_points)
    ruler_label: str = ""
    # An unfinished curve or ruler. It continues to the pointer, and no landmark can be dragged.
    path: FloatArray | None = None


class ImageView(QWidget):
    """The wheel zooms, and a drag pans or moves a landmark."""

    # With the position, and the index of the landmark there or `None`.
    clicked = Signal(object, object)
    double_clicked = Signal()
    # With the landmark's index and its new position.
    point_moved = Signal(int, object)

    def __init__(self) -> None:
        super().__init__()
        self.setMinimumSize(320, 240)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setMouseTracking(True)
        self.setAccessibleName("Photograph")
        self.overlay, self._placeholder_text = Overlay(), ""
        # The image at full size, then each at half the size of the last.
        self._levels: Sequence[QImage] = ()
        self._image_size = np.ones(2)
        self._zoom, self._center = 1.0, np.zeros(2)
        self._pointer: QPointF | None = None
        self._press_position: QPointF | None = None
        self._pressed_index: int | None = None
        self._drag_origin, self._is_dragging = np.zeros(2), False
        self._dragged_point: FloatArray | None = None

    @property
    def has_image(self) -> bool:
        return bool(self._levels)

    def show_image(self, levels: Sequence[QImage], placeholder_text: str = "") -> None:
        """Show an image, or else the text. One of the same size keeps the zoom and the pan."""
        self._levels, self._placeholder_text = levels, placeholder_text
        self._press_position = self._dragged_point = None
        if levels and (self._image_size != levels[0].size().toTuple()).any():
            self._image_size = np.array(levels[0].size().toTuple(), float)
            self.fit_image()
        self.update()

    def show_overlay(self, overlay: Overlay) -> None:
        if len(overlay.points) != len(self.overlay.points):
            self._press_position = self._dragged_point = None
        self.overlay = overlay
        self.update()

    def fit_image(self) -> None:
        self._zoom, self._center = 1.0, self._image_size / 2
        self.update()

    def zoom_by(self, factor: float, anchor: QPointF | None = None) -> None:
        """Multiply the zoom by `factor`. It is centered on `anchor`, or the pointer."""
        anchor = anchor or self._pointer or QRectF(self.rect()).center()
        before = self.to_image(anchor)
        max_zoom = max(_MAX_MAGNIFICATION * self._zoom / self._magnification, 1)
        self._zoom = min(max(self._zoom * factor, 1.0), max_zoom)
        self._set_center(self._center + before - self.to_image(anchor))

    @property
    def _magnification(self) -> float:
        return self._zoom * float((np.array(self.size().toTuple()) / self._image_size).min())

    def _set_center(self, center: FloatArray) -> None:
        if self._zoom == 1:
            center = self._image_size / 2
        self._center = np.clip(center, 0, self._image_size)
        self.update()

    def to_image(self, position: QPointF) -> FloatArray:
        offset = position - QRectF(self.rect()).center()
        return np.asarray(self._center + np.array([offset.x(), -offset.y()]) / self._magnification)

    def to_widget(self, point: FloatArray) -> QPointF:
        x, y = (point - self._center) * self._magnification
        return QRectF(self.rect()).center() + QPointF(x, -y)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), _BACKGROUND)
            if self._levels:
                self._paint_image(painter)
                self._paint_overlay(painter)
            else:
                painter.setPen(QColor("#c8ccd2"))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(40, 0, -40, 0), flags, self._placeholder_text)

    def _paint_image(self, painter: QPainter) -> None:
        magnification = self._magnification * self.devicePixelRatioF()
        level = min(max(int(-math.log2(magnification)), 0), len(self._levels) - 1)
        is_smooth = self._magnification < _MIN_UNSMOOTHED_MAGNIFICATION
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, is_smooth)
        top_left, bottom_right = map(self.to_widget, np.diag(self._image_size)[::-1])
        painter.drawImage(QRectF(top_left, bottom_right), self._levels[level])

    def _paint_overlay(self, painter: QPainter) -> None:
        overlay, points = self.overlay, self.overlay.points.copy()
        if self._dragged_point is not None:
            points[self._pressed_index] = self._dragged_point
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for line in overlay.lines:
            self._paint_polyline(painter, points[list(line)], SKY)
        if len(overlay.ruler):
            self._paint_polyline(painter, overlay.ruler, YELLOW, has_vertices=True)
            middle = self.to_widget(overlay.ruler.mean(axis=0))
            self._paint_label(painter, middle + QPointF(-20, -10), overlay.ruler_label, YELLOW)
        if overlay.path is not None:
            pointer = [self.to_image(self._pointer)] if self._pointer else []
            self._paint_polyline(painter, np.array([*overlay.path, *pointer]), YELLOW)
            for point in overlay.path:
                self._paint_marker(painter, self.to_widget(point), 2, YELLOW)
        for index in np.flatnonzero(~np.isnan(points[:, 0])).tolist():
            position, label = self.to_widget(points[index]), overlay.labels[index]
            color = YELLOW if index == overlay.selected_index else VERMILION if label else SKY
            self._paint_marker(painter, position, 5 if label else 3, color)
            self._paint_label(painter, position + QPointF(8, -7), label, "white")

    def _paint_polyline(
        self, painter: QPainter, points: FloatArray, color: str, has_vertices: bool = False
    ) -> None:
        path, is_connected = QPainterPath(), False
        for point in points:
            if not np.isnan(point[0]):
                (path.lineTo if is_connected else path.moveTo)(self.to_widget(point))
            is_connected = not np.isnan(point[0])
        painter.strokePath(path, QPen(_OUTLINE, 2.6))
        painter.strokePath(path, QPen(QColor(color), 1.2))
        for point in points if has_vertices else ():
            self._paint_marker(painter, self.to_widget(point), 3, color)

    def _paint_marker(self, painter: QPainter, center: QPointF, radius: int, color: str) -> None:
        """Paint a ring with a dot, so that the bone under the landmark stays visible."""
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for pen in (QPen(_OUTLINE, 3.2), QPen(QColor(color), 1.8)):
            painter.setPen(pen)
            painter.drawEllipse(center, radius, radius)
        painter.drawPoint(center)

    def _paint_label(self, painter: QPainter, position: QPointF, text: str, color: str) -> None:
        if text:
            path = QPainterPath()
            path.addText(position, self.font(), text)
            painter.strokePath(path, QPen(_OUTLINE, 3, j=Qt.PenJoinStyle.RoundJoin))
            painter.fillPath(path, QColor(color))

    def _find_point(self, position: QPointF) -> int | None:
        offsets = self.overlay.points - self.to_image(position)
        distances = np.nan_to_num(np.linalg.norm(offsets, axis=1), nan=np.inf)
        if not len(distances) or distances.min() * self._magnification > _HIT_RADIUS:
            return None
        return int(distances.argmin())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if not self._levels:
            return
        self._press_position, self._is_dragging = event.position(), False
        is_left = event.button() == Qt.MouseButton.LeftButton
        # Shift places a point beside another, which would otherwise be picked.
        is_picking = is_left and not event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        self._pressed_index = self._find_point(event.position()) if is_picking else None
        self._drag_origin = self._center

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer = event.position()
        if self._press_position is not None and event.buttons():
            is_moving_point = self._pressed_index is not None and self.overlay.path is None
            distance = (event.position() - self._press_position).manhattanLength()
            self._is_dragging |= distance >= (
                2 if is_moving_point else QApplication.startDragDistance()
            )
            offset = self.to_image(event.position()) - self.to_image(self._press_position)
            if self._is_dragging and is_moving_point:
                point = self.overlay.points[self._pressed_index] + offset
                self._dragged_point = np.clip(point, 0, self._image_size)
            elif self._is_dragging:
                self._set_center(self._drag_origin - offset)
        if self._dragged_point is not None or self.overlay.path is not None:
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        position, self._press_position = self._press_position, None
        dragged_point, self._dragged_point = self._dragged_point, None
        if position is None or event.button() != Qt.MouseButton.LeftButton:
            return
        point = self.to_image(position)
        if dragged_point is not None:
            self.point_moved.emit(self._pressed_index, dragged_point)
        elif not self._is_dragging and ((point >= 0) & (point <= self._image_size)).all():
            self.clicked.emit(point, self._pressed_index)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.double_clicked.emit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_by(_WHEEL_ZOOM_FACTOR ** (event.angleDelta().y() / _WHEEL_STEP), event.position())

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self._pointer = None
            self.update()
        elif (
            isinstance(event, QNativeGestureEvent)
            and event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture
        ):
            self.zoom_by(1 + event.value(), event.position())
        return super().event(event)
