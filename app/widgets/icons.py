"""Lucide icons, drawn in the colours of the current theme."""

from functools import cache

from lucide import lucide_icon
from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QIcon, QIconEngine, QPainter, QPaintEvent, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QLabel

from .theme import get_theme_color

_STROKE_WIDTH = "1.75"


class _ThemedIconEngine(QIconEngine):
    """Reads the theme when it paints, so that an icon outlives a change of theme."""

    def __init__(self, name: str, color_name: str) -> None:
        super().__init__()
        self._name, self._color_name = name, color_name

    def clone(self) -> QIconEngine:
        return _ThemedIconEngine(self._name, self._color_name)

    def paint(self, painter: QPainter, rect: QRect, mode: QIcon.Mode, state: QIcon.State) -> None:
        is_checked = state == QIcon.State.On and self._color_name == "icon"
        color_name = "link" if is_checked else self._color_name
        color = get_theme_color("disabled" if mode == QIcon.Mode.Disabled else color_name)
        _load_renderer(self._name, color).render(painter, rect)

    def pixmap(self, size: QSize, mode: QIcon.Mode, state: QIcon.State) -> QPixmap:
        pixmap = QPixmap(size)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            self.paint(painter, pixmap.rect(), mode, state)
        return pixmap


class IconBadge(QLabel):
    """An icon on a tinted square, whose side is `size` pixels."""

    def __init__(self, name: str, size: int) -> None:
        super().__init__()
        self._icon = create_icon(name, "link")
        self.setProperty("role", "badge")
        self.setFixedSize(size, size)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        margin = self.width() // 5
        with QPainter(self) as painter:
            self._icon.paint(painter, self.rect().adjusted(margin, margin, -margin, -margin))


@cache
def create_icon(name: str, color_name: str = "icon") -> QIcon:
    """Return the Lucide icon called `name`, in the theme's colour called `color_name`.

    With the default colour, the icon of a checked button is highlighted.
    """
    return QIcon(_ThemedIconEngine(name, color_name))


@cache
def _load_renderer(name: str, color: str) -> QSvgRenderer:
    svg = lucide_icon(name, stroke_width=_STROKE_WIDTH)
    return QSvgRenderer(svg.replace("currentColor", color).encode())
