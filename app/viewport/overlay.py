"""The legend, colour bar, scale bar and labels that are painted over the 3D view."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QLinearGradient, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from morpho_core.model.arrays import FloatArray
from morpho_core.model.table import format_significant

from ..rendering.camera import Camera, choose_scale_bar_length, format_length
from ..rendering.view_state import find_color_scale
from ..scenes.scene import Scene

_MARGIN = 10
_BAR_HEIGHT, _BAR_WIDTH = 110, 12


class Overlay(QWidget):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._scene = Scene()
        self._scale = find_color_scale(self._scene)
        self._camera: Camera | None = None
        self._labels: Sequence[tuple[FloatArray, str]] = ()
        self._selected: Sequence[tuple[FloatArray, str]] = ()

    def show_annotations(
        self,
        scene: Scene,
        camera: Camera,
        labels: Sequence[tuple[FloatArray, str]],
        selected: Sequence[tuple[FloatArray, str]],
    ) -> None:
        if scene is not self._scene:
            self._scale = find_color_scale(scene)
        self._scene, self._camera, self._labels, self._selected = scene, camera, labels, selected
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._camera is None:
            return
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._paint_labels(painter, self._camera)
            self._paint_legend(painter)
            painter.setFont(self.font())
            self._paint_color_bar(painter)
            if self._scene.unit is not None and not self._camera.is_perspective:
                self._paint_scale_bar(painter, self._camera, self._scene.unit)

    def _paint_labels(self, painter: QPainter, camera: Camera) -> None:
        background = self.palette().base().color()
        background.setAlpha(200)
        occupied_boxes: list[QRectF] = []
        for index, (position, text) in enumerate([*self._selected, *self._labels]):
            x, y, _ = camera.project_points(position, self.width(), self.height())
            if index < len(self._selected):
                painter.setBrush(Qt.BrushStyle.NoBrush)
                for color, width in (("black", 4), ("#F0E442", 2)):
                    painter.setPen(QPen(QColor(color), width))
                    painter.drawEllipse(QPointF(x, y), 9, 9)
            self._set_font(painter, text)
            size = painter.fontMetrics().size(0, text)
            box = QRectF(x + 9, y - size.height() - 3, size.width() + 6, size.height())
            if self._scene.gallery:
                box.moveCenter(QPointF(x, y))
                box.adjust(0, 2, 0, -2)
            if text and not any(box.intersects(other) for other in occupied_boxes):
                occupied_boxes.append(box)
                painter.fillRect(box, background)
                painter.setPen(self.palette().text().color())
                painter.drawText(box, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip, text)

    def _set_font(self, painter: QPainter, text: str) -> None:
        font = self.font()
        font.setItalic(text in self._scene.italic_texts)
        painter.setFont(font)

    def _paint_legend(self, painter: QPainter) -> None:
        row_height = painter.fontMetrics().height() + 2
        for row, (text, color) in enumerate(self._scene.legend.items()):
            center_y = _MARGIN + (row + 0.5) * row_height
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(color))
            painter.drawEllipse(QPointF(_MARGIN + 5, center_y), 5, 5)
            painter.setPen(self.palette().text().color())
            self._set_font(painter, text)
            painter.drawText(QPointF(_MARGIN + 16, center_y + row_height / 4), text)

    def _paint_color_bar(self, painter: QPainter) -> None:
        if self._scale is None:
            return
        scale, (low, high) = self._scale
        line_height, right = painter.fontMetrics().height(), self.width() - _MARGIN
        bar = QRectF(right - _BAR_WIDTH, _MARGIN + 1.7 * line_height, _BAR_WIDTH, _BAR_HEIGHT)
        gradient = QLinearGradient(bar.bottomLeft(), bar.topLeft())
        for stop in np.linspace(0, 1, 12):
            gradient.setColorAt(stop, QColor.fromRgbF(*colormaps[scale.colormap](stop)))
        painter.fillRect(bar, gradient)
        painter.setPen(self.palette().text().color())
        right_aligned = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        painter.drawText(QRectF(0, _MARGIN, right, line_height), right_aligned, scale.title)
        for value, y in ((low, bar.bottom()), (high, bar.top())):
            painter.drawText(
                QRectF(0, y - line_height / 2, bar.left() - 4, line_height),
                right_aligned,
                format_significant(value),
            )

    def _paint_scale_bar(self, painter: QPainter, camera: Camera, unit: str) -> None:
        length = choose_scale_bar_length(camera)
        pixel_length = length * self.height() / (2 * camera.half_height)
        right, bottom = self.width() - _MARGIN, self.height() - _MARGIN
        painter.fillRect(
            QRectF(right - pixel_length, bottom - 3, pixel_length, 3), self.palette().text()
        )
        painter.setPen(self.palette().text().color())
        text_box = QRectF(0, 0, right, bottom - 5)
        alignment = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignBottom
        painter.drawText(text_box, alignment, format_length(length, unit))
