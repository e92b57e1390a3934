"""The histogram of grey values, on which the thresholds are dragged."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QLineF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from morpho_core.model.arrays import FloatArray

from ...widgets.theme import get_theme_color
from .slice_view import CONTOUR_COLORS

_BIN_COUNT = 128


class Histogram(QWidget):
    # With the index of the threshold, and its new value.
    dragged = Signal(int, float)

    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(104)
        self.setAccessibleName("Histogram")
        self.setToolTip("Grey values, with counts on a logarithmic scale. Drag a threshold.")
        self.setCursor(Qt.CursorShape.SizeHorCursor)
        self._heights: FloatArray = np.zeros(0)
        self._limits = 0.0, 1.0
        self._thresholds: Sequence[float] = ()
        self._dragged_index = 0

    def show_values(self, sorted_values: FloatArray, limits: tuple[float, float]) -> None:
        width = (limits[1] - limits[0]) / _BIN_COUNT
        # Bins of integer data hold equally many integers, or the histogram would be a comb.
        if (sorted_values[:: len(sorted_values) // 100 + 1] % 1 == 0).all():
            width = np.ceil(width)
        edges = np.arange(limits[0], limits[1] + 1.5 * width, width).astype(sorted_values.dtype)
        heights = np.log1p(np.diff(np.searchsorted(sorted_values, edges)))
        self._heights, self._limits = heights / heights.max(), (float(edges[0]), float(edges[-1]))
        self.update()

    def show_thresholds(self, thresholds: Sequence[float]) -> None:
        self._thresholds = thresholds
        self.update()

    def _get_value(self, event: QMouseEvent) -> float:
        return float(np.interp(event.position().x(), (0, self.width()), self._limits))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._thresholds:
            offsets = np.subtract(self._thresholds, self._get_value(event))
            self._dragged_index = int(np.abs(offsets).argmin())
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._thresholds:
            digits = 3 - int(np.floor(np.log10(self._limits[1] - self._limits[0])))
            self.dragged.emit(self._dragged_index, round(self._get_value(event), digits))

    def paintEvent(self, event: QPaintEvent) -> None:
        height = self.height() - self.fontMetrics().height()
        with QPainter(self) as painter:
            painter.fillRect(0, 0, self.width(), height, self.palette().base())
            width, color = (
                self.width() / max(len(self._heights), 1),
                QColor(get_theme_color("hint")),
            )
            for index, fraction in enumerate(self._heights):
                bar = QRectF(index * width, height * (1 - fraction), width + 0.5, height * fraction)
                painter.fillRect(bar, color)
            sides = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight
            for limit, side in zip(self._limits, sides, strict=True):
                painter.drawText(self.rect(), side | Qt.AlignmentFlag.AlignBottom, f"{limit:.5g}")
            for threshold, name in zip(self._thresholds, CONTOUR_COLORS, strict=False):
                x = float(np.interp(threshold, self._limits, (1, self.width() - 1)))
                painter.setPen(QPen(QColor(name), 2))
                painter.drawLine(QLineF(x, 0, x, height))
