"""The rows of the project tree: their types, icons, notes and painting."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QHelpEvent,
    QIcon,
    QPainter,
    QPainterPath,
    QPalette,
    QPen,
    QPixmap,
    QTransform,
)
from PySide6.QtWidgets import (
    QAbstractItemView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QToolTip,
    QTreeWidgetItem,
)

from morpho_core.model.sample import Sample
from morpho_core.model.tree import is_tree
from morpho_core.project.contents import Item, Project

from ..state.document import Selection
from ..tasks import load_task
from ..widgets.controls import format_tooltip
from ..widgets.elision import elide_distinctly
from ..widgets.icons import create_icon
from ..widgets.table_view import NUMBER_ALIGNMENT, ModelIndex
from ..widgets.theme import get_theme_color

# The number of rows on each side that a shortened name must differ from.
_COMPARED_ROW_COUNT = 12
_TEXT_MARGIN = 8
_SYMBOL_PIXMAP_SIZE, _SYMBOL_SIZE = 48, 29
NOTE_ROLE = Qt.ItemDataRole.UserRole


@dataclass(frozen=True)
class BrowserSection:
    """A heading in the tree, over things that are not items, such as plates.

    `list_entries` returns their names by key. A click on a row passes its key to `open_entry`.
    """

    title: str
    icon: str
    list_entries: Callable[[Project], Mapping[str, str]]
    open_entry: Callable[[str], object]


class EntryRow(QTreeWidgetItem):
    def __init__(self, section: BrowserSection, key: str, name: str) -> None:
        super().__init__([name])
        self.setIcon(0, create_icon(section.icon))
        self.section, self.key = section, key


class BranchRow(QTreeWidgetItem):
    """A sample, group or result. Specimens use plain items, which are faster to create.

    With `is_list`, it is the row that holds a sample's groups or specimens, apart from its results.
    """

    def __init__(self, target: Selection, name: str, note: str, is_list: bool = False) -> None:
        super().__init__([name])
        self.setData(0, NOTE_ROLE, note)
        self.target, self.name = target, name
        self.expansion_key = target, is_list
        # Whether its groups or specimens have yet to be added.
        self.needs_members = False


class RowDelegate(QStyledItemDelegate):
    """Paints a row's note at its right, and shortens the name to the room that is left."""

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        styled = QStyleOptionViewItem(option)
        self.initStyleOption(styled, index)
        note = index.data(NOTE_ROLE) or ""
        width = option.rect.width() - _TEXT_MARGIN
        if note:
            width -= option.fontMetrics.horizontalAdvance(note) + _TEXT_MARGIN
        if not styled.icon.isNull():
            width -= styled.decorationSize.width() + _TEXT_MARGIN
        rows = range(index.row() - _COMPARED_ROW_COUNT, index.row() + _COMPARED_ROW_COUNT + 1)
        siblings = (index.sibling(row, 0).data() or "" for row in rows)
        metrics = styled.fontMetrics
        text = elide_distinctly(
            styled.text, siblings, lambda candidate: metrics.horizontalAdvance(candidate) <= width
        )
        styled.text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, width)
        styled.palette.setColor(QPalette.ColorRole.Highlight, QColor(get_theme_color("selection")))
        style = option.widget.style()
        style.drawControl(style.ControlElement.CE_ItemViewItem, styled, painter, option.widget)
        painter.save()
        painter.setFont(option.font)
        painter.setPen(QColor(get_theme_color("hint")))
        painter.drawText(option.rect.adjusted(0, 0, -_TEXT_MARGIN // 2, 0), NUMBER_ALIGNMENT, note)
        painter.restore()

    def helpEvent(
        self,
        event: QHelpEvent,
        view: QAbstractItemView,
        option: QStyleOptionViewItem,
        index: ModelIndex,
    ) -> bool:
        QToolTip.showText(event.globalPos(), format_tooltip(index.data() or ""), view)
        return True


def create_specimen_row(name: str, note: str) -> QTreeWidgetItem:
    row = QTreeWidgetItem([name])
    if note:
        row.setData(0, NOTE_ROLE, note)
    return row


def set_row_font(row: QTreeWidgetItem, *, bold: bool = False, italic: bool = False) -> None:
    font = row.font(0)
    font.setBold(bold)
    font.setItalic(italic)
    row.setFont(0, font)


def create_item_icon(item: Item) -> QIcon:
    if not isinstance(sample := item.value, Sample):
        is_specimen = item.task and load_task(item.task).opens_in_3d
        return create_icon("box" if is_specimen else "chart-scatter", "link")
    if sample.has_meshes:
        return create_icon("bone", "hint")
    if sample.landmark_count:
        return create_icon("waypoints", "hint")
    return create_icon("git-fork" if is_tree(sample) else "table-2", "hint")


@cache
def create_symbol_icon(character: str, color: str) -> QIcon:
    """Draw `character` at a fixed size, with an outline that shows on either theme."""
    path = QPainterPath()
    path.addText(QPointF(), QFont(), character)
    bounds = path.boundingRect()
    scale = _SYMBOL_SIZE / max(bounds.width(), bounds.height(), 1)
    transform = QTransform.fromTranslate(_SYMBOL_PIXMAP_SIZE / 2, _SYMBOL_PIXMAP_SIZE / 2)
    transform.scale(scale, scale).translate(-bounds.center().x(), -bounds.center().y())
    pixmap = QPixmap(_SYMBOL_PIXMAP_SIZE, _SYMBOL_PIXMAP_SIZE)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(150, 150, 150, 130), 2))
        painter.setBrush(QColor(color))
        painter.drawPath(transform.map(path))
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)
    return icon


def format_included_count(item: Item, names: Sequence[str]) -> str:
    included_count = len(names) - len(item.excluded.intersection(names))
    if included_count == len(names):
        return f"{included_count:,}"
    return f"{included_count:,} of {len(names):,}" if included_count else "left out"


def describe_specimens(item: Item, sample: Sample) -> list[str]:
    """Return the note that is shown beside each specimen."""
    missing_counts = sample.missing.sum(axis=1).tolist()
    notes = []
    for name, missing_count, mesh in zip(sample.names, missing_counts, sample.meshes, strict=True):
        if name in item.excluded:
            notes.append("left out")
        elif missing_count:
            notes.append(f"{missing_count} missing")
        else:
            notes.append("scan" if mesh else "")
    return notes
