"""Laying out text, figures and tables on A4 PDF pages. No text is parsed as markup."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PySide6.QtCore import QBuffer, QLineF, QMarginsF, QPointF, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontMetricsF,
    QImage,
    QPageSize,
    QPainter,
    QPdfWriter,
    QPen,
    QTextLayout,
)

from morpho_core.figures.common.style import MM_PER_INCH, use_figure_style
from morpho_core.io.common.atomic import write_atomically
from morpho_core.model.table import Table

from ...rendering.report_layout import BODY, CAPTION, IMAGE_DPI, NOTE, TEXT_WIDTH_MM, TextStyle
from ...widgets.table_view import format_table_cell

# Lengths are in tenths of a millimetre, which is the writer's unit at this resolution.
_DPI, _MM = 254, 10
_LEFT, _TOP, _WIDTH, _BOTTOM, _FOOTER = 200, 200, TEXT_WIDTH_MM * _MM, 2740, 2810
_LEADING, _GUTTER, _MAX_COLUMN_WIDTH = 1.1, 22, 560
_MAX_FIGURE_HEIGHT_MM = 200
_Align = Qt.AlignmentFlag


_CELL_STYLES = TextStyle(7), TextStyle(6.4), TextStyle(5.8)


class PdfLayout:
    """The `ReportLayout` that paints on a PDF."""

    def __init__(self, writer: QPdfWriter, painter: QPainter, footer: str) -> None:
        self._writer, self._painter, self._footer = writer, painter, footer
        self._y, self._page_number = float(_TOP), 1
        self._draw_footer()

    def start_page(self) -> None:
        self._writer.newPage()
        self._y, self._page_number = _TOP, self._page_number + 1
        self._draw_footer()

    def reserve_height(self, height_mm: float) -> None:
        """Start a new page unless `height_mm` remains on this one."""
        if self._y + height_mm * _MM > _BOTTOM and self._y > _TOP:
            self.start_page()

    def add_text(self, text: str, style: TextStyle = BODY) -> None:
        if style.bold:
            self.reserve_height(22)
        if self._y > _TOP:
            self._y += style.space_above
        for paragraph in filter(None, text.splitlines()):
            layout = QTextLayout(paragraph, self._apply_style(style), self._writer)
            layout.beginLayout()
            while (line := layout.createLine()).isValid():
                line.setLineWidth(_WIDTH)
            layout.endLayout()
            for line in map(layout.lineAt, range(layout.lineCount())):
                self.reserve_height(line.height() / _MM)
                self._apply_style(style)
                line.draw(self._painter, QPointF(_LEFT, self._y))
                self._y += line.height() * _LEADING
            self._y += style.space_below

    def add_figure(self, caption: str, figure: Figure) -> None:
        image = _rasterize_figure(figure)
        size = image.size().toSizeF() * (_DPI / IMAGE_DPI)
        self.reserve_height(size.height() / _MM + 12)
        self.add_text(caption, CAPTION)
        left = _LEFT + (_WIDTH - size.width()) / 2
        self._painter.drawImage(QRectF(QPointF(left, self._y), size), image)
        self._y += size.height() + 15

    def add_table(self, caption: str, table: Table) -> None:
        """Add `table` in the largest font that fits, or else as several blocks of columns."""
        cells = [[" ".join(format_table_cell(cell).split()) for cell in row] for row in table.rows]
        for style in _CELL_STYLES:
            widths = self._compute_column_widths(table.columns, cells, style)
            if sum(widths) <= _WIDTH:
                break
        self.reserve_height(22 + 3.6 * min(len(cells), 12))
        self.add_text(caption, CAPTION)
        for block in _split_columns(widths):
            padding = min((_WIDTH - sum(widths[index] for index in block)) / len(block), 150)
            columns = [
                (widths[index] + padding, _choose_alignment(table, index)) for index in block
            ]
            titles = [table.columns[index] for index in block]
            rows = [[row[index] for index in block] for row in cells]
            self._draw_grid(columns, titles, rows, style)

    def _compute_column_widths(
        self, titles: Sequence[str], cells: list[list[str]], style: TextStyle
    ) -> list[float]:
        """Return widths that fit each cell on one line, and each title on about three."""
        measure_cell = self._get_metrics(style).horizontalAdvance
        measure_title = self._get_metrics(replace(style, bold=True)).horizontalAdvance
        widths = []
        for title, *column in zip(titles, *cells, strict=True):
            title_width = max([measure_title(title) / 3, *map(measure_title, title.split())])
            content_width = max([title_width, *map(measure_cell, column)])
            widths.append(min(content_width + 2, _MAX_COLUMN_WIDTH) + _GUTTER)
        return widths

    def _draw_grid(
        self,
        columns: Sequence[tuple[float, _Align]],
        titles: list[str],
        rows: list[list[str]],
        style: TextStyle,
    ) -> None:
        metrics, width = self._get_metrics(style), sum(column_width for column_width, _ in columns)
        for index, row in enumerate(rows):
            previous_page = self._page_number
            self.reserve_height(5 if index else 22)
            if index == 0 or self._page_number != previous_page:
                self._draw_rule(width)
                self._draw_row(columns, titles, replace(style, bold=True))
                self._draw_rule(width)
            texts = [
                metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, 3 * (column_width - _GUTTER))
                for text, (column_width, _) in zip(row, columns, strict=True)
            ]
            self._draw_row(columns, texts, style, shaded=index % 2 == 1)
        self._draw_rule(width)
        self._y += 20

    def _draw_row(
        self,
        columns: Sequence[tuple[float, _Align]],
        texts: Sequence[str],
        style: TextStyle,
        shaded: bool = False,
    ) -> None:
        metrics = self._get_metrics(style)
        boxes: list[tuple[QRectF, int, str]] = []
        left = float(_LEFT)
        for (width, alignment), text in zip(columns, texts, strict=True):
            # Indent left-aligned text further, to separate it from right-aligned numbers.
            indent = _GUTTER * (0.9 if boxes and alignment == _Align.AlignLeft else 0.5)
            box = QRectF(left + indent, self._y + 4, width - _GUTTER, _BOTTOM)
            fits = all(metrics.horizontalAdvance(word) <= box.width() for word in text.split())
            wrap = Qt.TextFlag.TextWordWrap if fits else Qt.TextFlag.TextWrapAnywhere
            boxes.append((box, alignment.value | wrap.value, text))
            left += width
        height = max(self._painter.boundingRect(*box).height() for box in boxes) + 8
        if shaded:
            self._painter.fillRect(QRectF(_LEFT, self._y, left - _LEFT, height), QColor("#f3f5f7"))
        for text_box in boxes:
            self._painter.drawText(*text_box)
        self._y += height

    def _draw_rule(self, width: float) -> None:
        self._painter.setPen(QPen(QColor("#555555"), 1.5))
        self._painter.drawLine(QLineF(_LEFT, self._y + 2, _LEFT + width, self._y + 2))
        self._y += 4

    def _draw_footer(self) -> None:
        box = QRectF(_LEFT, _FOOTER, _WIDTH, 50)
        footer = self._get_metrics(NOTE).elidedText(self._footer, Qt.TextElideMode.ElideRight, 1500)
        self._painter.drawText(box, _Align.AlignLeft, footer)
        self._painter.drawText(box, _Align.AlignRight, str(self._page_number))

    def _apply_style(self, style: TextStyle) -> QFont:
        font = QFont()
        font.setPointSizeF(style.font_size)
        font.setBold(style.bold)
        font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
        self._painter.setFont(font)
        self._painter.setPen(QColor(style.color))
        return self._painter.font()

    def _get_metrics(self, style: TextStyle) -> QFontMetricsF:
        return QFontMetricsF(self._apply_style(style), self._writer)


def _split_columns(widths: Sequence[float]) -> list[list[int]]:
    """Group the column indices into blocks that fit the page. Each block repeats column 0."""
    blocks = [[0]]
    for column in range(1, len(widths)):
        if sum(widths[index] for index in blocks[-1]) + widths[column] > _WIDTH:
            blocks.append([0])
        blocks[-1].append(column)
    return blocks


def _choose_alignment(table: Table, column: int) -> _Align:
    is_text = all(isinstance(row[column], str) for row in table.rows)
    return _Align.AlignLeft if is_text else _Align.AlignRight


@use_figure_style()
def _rasterize_figure(figure: Figure) -> QImage:
    max_size = np.array([TEXT_WIDTH_MM, _MAX_FIGURE_HEIGHT_MM]) / MM_PER_INCH
    # A larger figure is reduced as a whole, which keeps the layout that the user gave it.
    figure.set_dpi(IMAGE_DPI * min(1, *(max_size / figure.get_size_inches())))
    pixels, (width, height) = FigureCanvasAgg(figure).print_to_buffer()
    image = QImage(pixels, width, height, QImage.Format.Format_RGBX8888).copy()
    # Qt signals a failed allocation with a null image, which would be drawn as nothing.
    if image.isNull():
        raise MemoryError
    return image


@contextmanager
def open_pdf_layout(path: Path, title: str, creator: str) -> Iterator[PdfLayout]:
    # Qt does not report write errors, so it writes to memory and Python writes the file.
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    writer.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
    writer.setPageMargins(QMarginsF())
    writer.setResolution(_DPI)
    writer.setTitle(title)
    writer.setCreator(creator)
    with QPainter(writer) as painter:
        painter.setRenderHint(QPainter.RenderHint.LosslessImageRendering)
        yield PdfLayout(writer, painter, f"{title} · {creator}")
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(buffer.data().data())
