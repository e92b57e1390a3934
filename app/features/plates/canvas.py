"""The preview of a plate, on which panels are selected, moved and resized."""

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
)
from PySide6.QtWidgets import QApplication, QWidget

from morpho_core.figures.plates.layout import Box
from morpho_core.model.plate import Plate

from .arrangement import Arrangement, Slot, find_adjacent_slot, get_moved_index

_MARGIN_PIXELS = 14
# The white border around the plate, which is no part of the export.
_BORDER_PIXELS = 7
_GRAB_PIXELS = 5
_MIN_HEIGHT_PIXELS, _SCROLL_BAR_PIXELS = 200, 40
_MAX_PIXELS_PER_MM = 6.0
_ARROW_STEPS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}


def compute_fitted_scale(size_mm: tuple[float, float], size_pixels: tuple[int, int]) -> float:
    """Return the pixels for a millimetre at which a plate fits a canvas."""
    scales = (
        (pixels - 2 * _MARGIN_PIXELS) / mm for mm, pixels in zip(size_mm, size_pixels, strict=True)
    )
    return max(min(*scales, _MAX_PIXELS_PER_MM), 0.1)


class PlateCanvas(QWidget):
    panel_selected = Signal(int)
    # With the new plate, the undo text, and the index of the panel to select.
    plate_edited = Signal(Plate, str, int)
    panel_opened = Signal()
    removal_requested = Signal()
    resized = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMinimumSize(280, _MIN_HEIGHT_PIXELS)
        self.setAccessibleName("Plate")
        self.arrangement: Arrangement | None = None
        self.selected_index = 0
        # False while the preview shows an earlier state of the plate, which must not be edited.
        self.is_current = False
        self._is_zoomed = False
        self._image, self._message = QImage(), ""
        self._press_position: QPointF | None = None
        self._divider: Slot | None = None
        self._drag_position: QPointF | None = None

    def show_preview(self, arrangement: Arrangement, image: QImage) -> None:
        self.arrangement, self._image, self.is_current = arrangement, image, True
        self.set_zoomed(self._is_zoomed)

    def set_zoomed(self, is_zoomed: bool) -> None:
        """If `is_zoomed`, ask for the height at which the plate fills the width."""
        self._is_zoomed, height = is_zoomed, _MIN_HEIGHT_PIXELS
        if is_zoomed and self.arrangement:
            layout = self.arrangement.layout
            scale = min((self.width() - 2 * _MARGIN_PIXELS) / layout.width, _MAX_PIXELS_PER_MM)
            height = int(scale * layout.height) + 2 * _MARGIN_PIXELS
        # The scroll bar narrows the canvas, which must not remove the need for the scroll bar.
        if not 0 <= self.minimumHeight() - height <= _SCROLL_BAR_PIXELS:
            self.setMinimumHeight(height)
        self.update()

    def show_message(self, message: str) -> None:
        self.arrangement, self._message, self.is_current = None, message, False
        self.update()

    def map_box(self, box: Box) -> QRectF:
        """Return the rectangle in this widget of `box`, which is in millimetres."""
        scale, origin = self._get_transform()
        left, top = origin.x() + scale * box.left, origin.y() + scale * box.top
        return QRectF(left, top, scale * box.width, scale * box.height)

    def _get_transform(self) -> tuple[float, QPointF]:
        assert self.arrangement is not None
        layout = self.arrangement.layout
        scale = compute_fitted_scale((layout.width, layout.height), (self.width(), self.height()))
        return scale, QPointF(round((self.width() - scale * layout.width) / 2), _MARGIN_PIXELS)

    def _map_to_mm(self, position: QPointF) -> tuple[float, float]:
        scale, origin = self._get_transform()
        return (position.x() - origin.x()) / scale, (position.y() - origin.y()) / scale

    def _find_divider(self, position: QPointF) -> Slot | None:
        assert self.arrangement is not None
        tolerance = _GRAB_PIXELS / self._get_transform()[0]
        return self.arrangement.find_divider(*self._map_to_mm(position), tolerance)

    def _move_selected_panel(self, plate: Plate, slot: Slot) -> None:
        index = self.selected_index
        moved_plate = plate.move_panel(index, slot.row_index, slot.column_index)
        if [row.panels for row in moved_plate.rows] != [row.panels for row in plate.rows]:
            self.plate_edited.emit(moved_plate, "move panel", get_moved_index(plate, index, slot))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.resized.emit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (
            not (self.arrangement and self.is_current)
            or event.button() != Qt.MouseButton.LeftButton
        ):
            return
        self._divider = self._find_divider(event.position())
        index = self.arrangement.find_panel(*self._map_to_mm(event.position()))
        if self._divider or index is not None:
            self._press_position = event.position()
        if index is not None and not self._divider:
            self.panel_selected.emit(index)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.arrangement is None:
            return
        position, shapes = event.position(), Qt.CursorShape
        if self._press_position is not None:
            distance = (position - self._press_position).manhattanLength()
            if self._drag_position is not None or distance >= QApplication.startDragDistance():
                self._drag_position = position
                self.update()
        elif divider := self._find_divider(position):
            is_row_divider = divider.column_index is None
            self.setCursor(shapes.SplitVCursor if is_row_divider else shapes.SplitHCursor)
        else:
            is_on_panel = self.arrangement.find_panel(*self._map_to_mm(position)) is not None
            self.setCursor(shapes.OpenHandCursor if is_on_panel else shapes.ArrowCursor)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        was_dragging = self._drag_position is not None
        self._press_position = self._drag_position = None
        self.update()
        if not (was_dragging and self.arrangement and self.is_current):
            return
        point = self._map_to_mm(event.position())
        if self._divider:
            plate = self.arrangement.move_divider(self._divider, *point)
            self.plate_edited.emit(plate, "resize panels", self.selected_index)
        else:
            self._move_selected_panel(
                self.arrangement.plate, self.arrangement.find_drop_slot(*point)
            )

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if not (self.arrangement and self.is_current):
            return
        if divider := self._find_divider(event.position()):
            plate = self.arrangement.reset_divider(divider)
            self.plate_edited.emit(plate, "reset panel sizes", self.selected_index)
        elif self.arrangement.find_panel(*self._map_to_mm(event.position())) is not None:
            self.panel_opened.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not (self.arrangement and self.is_current):
            return
        plate, steps = self.arrangement.plate, _ARROW_STEPS.get(event.key())
        if event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self.removal_requested.emit()
        elif steps is None:
            super().keyPressEvent(event)
        elif not event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.panel_selected.emit((self.selected_index + sum(steps)) % len(plate.panels))
        elif slot := find_adjacent_slot(plate, self.selected_index, *steps):
            self._move_selected_panel(plate, slot)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), self.palette().mid())
            if self.arrangement is None:
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(40, 0, -40, 0), flags, self._message)
                return
            layout, border = self.arrangement.layout, _BORDER_PIXELS
            page = self.map_box(Box(0, 0, layout.width, layout.height))
            painter.fillRect(page.adjusted(-border, -border, border, border), Qt.GlobalColor.white)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(page, self._image)
            color = self.palette().highlight().color()
            if self.is_current and self.selected_index < len(layout.panels):
                painter.setPen(QPen(color, 1, Qt.PenStyle.DashLine))
                box = self.map_box(layout.panels[self.selected_index].box)
                painter.drawRect(box.adjusted(-3, -3, 3, 3))
            if self._drag_position is not None:
                painter.setPen(QPen(color, 4))
                line = self._get_drag_line(self.arrangement, self._drag_position)
                painter.drawLine(line.topLeft(), line.bottomRight())

    def _get_drag_line(self, arrangement: Arrangement, position: QPointF) -> QRectF:
        """Return the line that shows where the dragged panel or divider would be dropped."""
        slot = self._divider or arrangement.find_drop_slot(*self._map_to_mm(position))
        line = self.map_box(arrangement.get_slot_line(slot))
        if self._divider and slot.column_index is None:
            line.moveTop(position.y())
        elif self._divider:
            line.moveLeft(position.x())
        return line
