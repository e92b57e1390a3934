"""A figure as it will be exported, scaled to fit. It is drawn on a worker, under the selection."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QImage,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
    QShowEvent,
)
from PySide6.QtWidgets import QApplication, QWidget

from morpho_core.figures.common.appearance import Drawing
from morpho_core.model.progress import Progress
from morpho_core.model.styles import FigureStyle
from morpho_core.model.table import SelectionKey
from morpho_core.project.contents import Item, Project
from morpho_core.project.orientations import find_sample_orientation
from morpho_core.project.styles import get_appearance, get_figure_style, set_figure_style

from ..rendering.charts import draw_chart
from ..state.document import Document, Selection
from ..state.jobs import Jobs
from ..state.timers import DelayTimer
from ..tasks import load_task
from ..tasks.base import Chart
from .controls import format_tooltip
from .theme import get_theme_color

_MARGIN_PIXELS = 4
_RESIZE_DEBOUNCE_MS = 80


@dataclass(frozen=True)
class _Label:
    """A draggable label. `offset` is from its anchor, in points, with y upward."""

    key: str
    box: QRectF
    offset: tuple[float, float]

    @property
    def subject(self) -> str:
        """The key without its panel: for a specimen's label, the specimen's name."""
        return self.key.partition("/")[2]


@dataclass(frozen=True)
class _RenderedFigure:
    """Every box is in the widget's coordinates."""

    image: QImage
    page: QRectF
    pixels_per_point: float
    regions: list[tuple[SelectionKey, QRectF]]
    labels: list[_Label]
    drawing: Drawing


class FigureView(QWidget):
    key_selected = Signal(SelectionKey)
    drawing_changed = Signal()

    def __init__(self, document: Document, jobs: Jobs) -> None:
        super().__init__()
        self.setMouseTracking(True)
        self.setMinimumSize(240, 120)
        self._document, self._jobs, self._key = document, jobs, f"figure {id(self)}"
        self._chart: Chart | None = None
        self._item_id = ""
        self._rendering: _RenderedFigure | None = None
        self._request: object = None
        self._error_message = ""
        self._selection = Selection()
        self._dragged_label: _Label | None = None
        self._drag_start, self._drag_shift = QPointF(), QPointF()
        self._timer = DelayTimer(self)
        self._timer.timeout.connect(self._start_rendering)
        document.changed.connect(lambda: self._timer.start(0))

    @property
    def regions(self) -> list[tuple[SelectionKey, QRectF]]:
        """The bounding box of each tagged bar or point, in widget coordinates."""
        return self._rendering.regions if self._rendering else []

    @property
    def label_boxes(self) -> dict[str, QRectF]:
        return {label.key: label.box for label in self._rendering.labels} if self._rendering else {}

    @property
    def drawing(self) -> Drawing | None:
        """What the visible figure did with its style."""
        return self._rendering.drawing if self._rendering else None

    @property
    def is_drawn(self) -> bool:
        return self._rendering is not None and not self._timer.isActive()

    @property
    def figure_style(self) -> FigureStyle | None:
        project = self._document.project
        item, chart = project.get(self._item_id), self._chart
        return get_figure_style(project, item, chart.style_key) if item and chart else None

    def set_figure_style(self, style: FigureStyle, undo_text: str) -> None:
        project = self._document.project
        if (item := project.get(self._item_id)) and self._chart and style != self.figure_style:
            project = set_figure_style(project, item, self._chart.style_key, style)
            self._document.apply_edit(project, undo_text)

    def show_chart(self, chart: Chart | None, keep_previous: bool = False) -> None:
        """Show a chart of the selected item. With `keep_previous`, the last stays meanwhile."""
        self._chart, self._item_id = chart, self._document.selection.item
        self._error_message, self._request = "", None
        if not (keep_previous and chart):
            self._show_rendering(None)
        self._jobs.cancel(self._key)
        # Deferred until after the layout pass, to avoid rendering at two sizes.
        self._timer.start(0)

    def show_selection(self, selection: Selection) -> None:
        self._selection = selection
        self.update()

    def _start_rendering(self) -> None:
        project, chart = self._document.project, self._chart
        if not (chart and self.isVisible() and (item := project.get(self._item_id))):
            return
        size = self.width(), self.height(), self.devicePixelRatioF()
        # A live result is about to be replaced.
        is_stale = not load_task(item.task).live and project.is_out_of_date(item)
        appearance = get_appearance(project, item, chart.style_key)
        orientation = find_sample_orientation(project, item)
        request = size, is_stale, appearance, orientation and orientation.identifier
        if request != self._request:
            self._request = request
            work = partial(_render_chart, project, item, chart, is_stale, *size)
            self._jobs.start("", work, self._show_rendering, key=self._key, failed=self._show_error)

    def _show_rendering(self, rendering: _RenderedFigure | None) -> None:
        self._rendering, self._dragged_label = rendering, None
        self.update()
        self.drawing_changed.emit()

    def _show_error(self, message: str) -> None:
        self._error_message = message
        self._show_rendering(None)

    def _find_key_at(self, position: QPointF) -> SelectionKey | None:
        hits = [
            ((box.center() - position).manhattanLength(), index)
            for index, (_, box) in enumerate(self.regions)
            if box.adjusted(-1, -2, 1, 2).contains(position)
        ]
        return self.regions[min(hits)[1]][0] if hits else None

    def _find_label_at(self, position: QPointF) -> _Label | None:
        labels = self._rendering.labels if self._rendering else []
        return next((label for label in labels if label.box.contains(position)), None)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._timer.start(_RESIZE_DEBOUNCE_MS if self._request else 0)

    def showEvent(self, event: QShowEvent) -> None:
        self._timer.start(0)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._dragged_label and self._rendering and event.buttons():
            # The label stays on the page.
            box, page = self._dragged_label.box, self._rendering.page
            shift = event.position() - self._drag_start
            self._drag_shift = QPointF(
                np.clip(shift.x(), page.left() - box.left(), page.right() - box.right()),
                np.clip(shift.y(), page.top() - box.top(), page.bottom() - box.bottom()),
            )
            self.update()
        elif self._find_label_at(event.position()):
            self.setCursor(Qt.CursorShape.SizeAllCursor)
            self.setToolTip("Drag to move this label, or double-click to remove it")
        else:
            key, shapes = self._find_key_at(event.position()), Qt.CursorShape
            self.setCursor(shapes.PointingHandCursor if key else shapes.ArrowCursor)
            name = key.specimen if key and key.landmark is None else ""
            self.setToolTip(format_tooltip(name or ""))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        is_left = event.button() == Qt.MouseButton.LeftButton
        self._dragged_label = self._find_label_at(event.position()) if is_left else None
        self._drag_start, self._drag_shift = event.position(), QPointF()
        if not self._dragged_label and (key := self._find_key_at(event.position())):
            self.key_selected.emit(key)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Add or remove the label of the specimen under the pointer."""
        rendering, style = self._rendering, self.figure_style
        if not (rendering and style and "label_overrides" in rendering.drawing.options):
            self.mousePressEvent(event)
            return
        label, key = self._find_label_at(event.position()), self._find_key_at(event.position())
        if name := label.subject if label else key and key.specimen:
            is_visible = any(other.subject == name for other in rendering.labels)
            style = style.with_values(
                label_overrides=style.label_overrides | {name: not is_visible}
            )
            self.set_figure_style(style, "remove label" if is_visible else "add label")

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        label, rendering, style = self._dragged_label, self._rendering, self.figure_style
        if not (label and rendering and style):
            return
        if self._drag_shift.manhattanLength() < QApplication.startDragDistance() / 3:
            self._dragged_label = None
            self.update()
            return
        shift = self._drag_shift / rendering.pixels_per_point
        offset = round(label.offset[0] + shift.x(), 1), round(label.offset[1] - shift.y(), 1)
        offsets = style.label_offsets | {label.key: offset}
        self.set_figure_style(style.with_values(label_offsets=offsets), "move label")

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(get_theme_color("window")))
            if (rendering := self._rendering) is None:
                text = self._error_message or ("Drawing…" if self._chart else "This has no figure.")
                painter.setPen(QColor(get_theme_color("hint")))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect(), flags, text)
                return
            painter.drawImage(rendering.page.topLeft(), rendering.image)
            painter.setPen(QColor(get_theme_color("line")))
            painter.drawRect(rendering.page.adjusted(-1, -1, 0, 0))
            if self._dragged_label:
                self._paint_dragged_label(painter, rendering, self._dragged_label.box)
            self._paint_selection(painter)

    def _paint_dragged_label(
        self, painter: QPainter, rendering: _RenderedFigure, box: QRectF
    ) -> None:
        ratio, source = (
            rendering.image.devicePixelRatio(),
            box.translated(-rendering.page.topLeft()),
        )
        painter.fillRect(box, QColor(255, 255, 255, 200))
        target = box.translated(self._drag_shift)
        painter.drawImage(
            target, rendering.image, QRectF(source.topLeft() * ratio, source.size() * ratio)
        )
        painter.drawRect(target)

    def _paint_selection(self, painter: QPainter) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(Qt.GlobalColor.black, 2))
        painter.setBrush(QColor(240, 228, 66, 60))
        highlights: list[QRectF] = []
        for key, box in self.regions:
            if self._selection.matches(key):
                # Adjacent bars of one landmark share a frame.
                if highlights and highlights[-1].adjusted(-1, -1, 1, 1).intersects(box):
                    box = box.united(highlights.pop())
                highlights.append(box)
        for box in highlights:
            painter.drawRoundedRect(box.adjusted(-1, -1, 1, 1), 3, 3)


def _render_chart(
    project: Project,
    item: Item,
    chart: Chart,
    is_stale: bool,
    width: int,
    height: int,
    pixel_ratio: float,
    progress: Progress,
) -> _RenderedFigure:
    from morpho_core.figures.common.point_labels import POINTS_PER_INCH, list_point_labels
    from morpho_core.figures.common.style import use_figure_style
    from morpho_core.figures.common.tags import Bounds, iterate_tagged_regions

    figure = draw_chart(project, item, chart, mark_stale=is_stale)
    progress.check_cancelled()
    inches = figure.get_size_inches()
    dpi = float(min((np.array([width, height]) - 2 * _MARGIN_PIXELS) / inches))
    page_width, page_height = (inches * dpi).tolist()
    page = QRectF((width - page_width) // 2, (height - page_height) // 2, page_width, page_height)

    def convert_box(bounds: Bounds) -> QRectF:
        x, y, box_width, box_height = (value / pixel_ratio for value in bounds)
        top = page.bottom() - y - box_height
        return QRectF(page.left() + x, top, box_width, box_height).normalized()

    with use_figure_style():
        figure.set_dpi(dpi * pixel_ratio)
        figure.canvas.draw()
        pixels = np.asarray(figure.canvas.buffer_rgba())  # type: ignore[attr-defined]
        regions = [(key, convert_box(box)) for key, box in iterate_tagged_regions(figure)]
        labels = [
            _Label(label.key, convert_box(label.get_window_extent().bounds), label.xyann)
            for axes in figure.axes
            for label in list_point_labels(axes)
            if label.get_visible()
        ]
    row_count, column_count, _ = pixels.shape
    image = QImage(pixels.data, column_count, row_count, QImage.Format.Format_RGBA8888).copy()
    image.setDevicePixelRatio(pixel_ratio)
    return _RenderedFigure(image, page, dpi / POINTS_PER_INCH, regions, labels, figure.drawing)
