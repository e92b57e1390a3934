"""The table of group styles. Each edit is applied at once, as one undo step."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QColor, QIcon, QPixmap
from PySide6.QtWidgets import (
    QAbstractItemView,
    QColorDialog,
    QDialog,
    QHeaderView,
    QInputDialog,
    QMenu,
    QTableWidget,
    QTableWidgetItem,
)

from morpho_core.figures.common.colors import GROUP_COLORS
from morpho_core.figures.common.group_styles import (
    SYMBOL_CHARACTERS,
    ResolvedGroupStyle,
    complete_group_styles,
)
from morpho_core.model.errors import format_count
from morpho_core.model.sample import Sample
from morpho_core.model.styles import GroupStyle, Symbol
from morpho_core.project.group_edits import merge_groups
from morpho_core.project.styles import (
    get_appearance,
    get_style_sheet,
    list_group_labels,
    set_group_styles,
)

from ...context.app_context import AppContext
from ...widgets.controls import create_column, create_label, create_push_button, create_row

LABEL, NAME, COLOR, SYMBOL, ITALIC = range(5)
_COLUMN_TITLES = ("In the data", "Name in figures", "Colour", "Symbol", "Italic")
_COLOR_NAMES = dict(
    zip(
        GROUP_COLORS,
        (
            *("Blue", "Orange", "Green", "Vermilion", "Purple", "Sky blue", "Charcoal", "Yellow"),
            *("Wine", "Olive", "Indigo", "Mint", "Coral", "Dark green", "Violet", "Brown"),
        ),
        strict=True,
    )
)
_HINT = (
    "Click a name, colour or symbol to change it in every figure. The rows' order is that of "
    "legends. Tables keep the labels of the data. To merge groups, select them with Ctrl or Shift."
)


class GroupsDialog(QDialog):
    """It lists the project's groups, then any other categories of the current figure."""

    def __init__(self, context: AppContext) -> None:
        super().__init__(context.window)
        self.setWindowTitle("Groups")
        self._context, self._document = context, context.document
        self._styles: dict[str, ResolvedGroupStyle] = {}
        self.table = table = QTableWidget(0, len(_COLUMN_TITLES))
        table.setHorizontalHeaderLabels(_COLUMN_TITLES)
        table.verticalHeader().hide()
        table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        table.horizontalHeader().setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        table.setWordWrap(False)
        for column, width in ((LABEL, 210), (COLOR, 105), (SYMBOL, 125), (ITALIC, 55)):
            table.setColumnWidth(column, width)
        self.up_button = create_push_button("Move up", partial(self._move_row, -1))
        self.down_button = create_push_button("Move down", partial(self._move_row, 1))
        self.merge_button = create_push_button(
            "Merge…", self._merge_selection, "Select two or more groups with Ctrl or Shift first."
        )
        buttons = self.up_button, self.down_button, self.merge_button
        close_button = create_push_button("Close", self.close)
        for button in (*buttons, close_button):
            button.setAutoDefault(False)
        row = create_row(*buttons, None, close_button)
        self.setLayout(create_column(create_label(_HINT, "hint"), table, row, margin=10))
        self.resize(760, 430)
        table.itemChanged.connect(self._commit_cell)
        table.cellClicked.connect(self._open_editor)
        table.cellActivated.connect(self._open_editor)
        table.itemSelectionChanged.connect(self._enable_buttons)
        context.document.changed.connect(self._update_table)
        context.results.figure.drawing_changed.connect(self._update_table)

    def open_table(self) -> None:
        self.show()
        self.raise_()
        self._update_table()

    def _update_table(self) -> None:
        if not self.isVisible():
            return
        project, drawing = self._document.project, self._context.results.figure.drawing
        stored = get_appearance(project).groups
        styles = complete_group_styles(list_group_labels(project), stored)
        drawn = drawing.groups if drawing else {}
        others = {
            label: stored.get(label) or _copy_symbol(style)
            for label, style in drawn.items()
            if label not in styles
        }
        styles |= complete_group_styles(others, others)
        if list(styles.items()) != list(self._styles.items()):
            self._styles = styles
            self._fill_table()
        self._enable_buttons()

    def _fill_table(self) -> None:
        with QSignalBlocker(self.table):
            self.table.setRowCount(len(self._styles))
            for row, (label, style) in enumerate(self._styles.items()):
                color_name = _COLOR_NAMES.get(style.color.upper(), style.color.upper())
                texts = label, style.name, color_name, _format_symbol(style.symbol), ""
                cells = [self.table.item(row, column) or QTableWidgetItem() for column in range(5)]
                for column, (cell, text) in enumerate(zip(cells, texts, strict=True)):
                    cell.setText(text)
                    if column != NAME:
                        cell.setFlags(cell.flags() & ~Qt.ItemFlag.ItemIsEditable)
                    if cell.tableWidget() is None:
                        self.table.setItem(row, column, cell)
                font = self.table.font()
                font.setItalic(style.italic)
                cells[NAME].setFont(font)
                cells[COLOR].setIcon(_create_swatch(style.color))
                state = Qt.CheckState.Checked if style.italic else Qt.CheckState.Unchecked
                cells[ITALIC].setCheckState(state)

    def _get_selected_labels(self) -> list[str]:
        labels = list(self._styles)
        rows = sorted(index.row() for index in self.table.selectionModel().selectedRows())
        return [labels[row] for row in rows]

    def _enable_buttons(self) -> None:
        selected, labels = self._get_selected_labels(), list(self._styles)
        self.up_button.setEnabled(len(selected) == 1 and selected != labels[:1])
        self.down_button.setEnabled(len(selected) == 1 and selected != labels[-1:])
        are_groups = set(selected) <= set(list_group_labels(self._document.project))
        self.merge_button.setEnabled(len(selected) > 1 and are_groups)

    def _apply_changes(self, changes: Mapping[str, Mapping[str, object]], undo_text: str) -> None:
        """Change fields by label. Every listed row keeps the colour and symbol that it shows."""
        project = self._document.project
        stored = get_style_sheet(project).groups
        styles = {
            label: stored.get(label, GroupStyle()).model_copy(
                update={"color": style.color, "symbol": style.symbol, **changes.get(label, {})}
            )
            for label, style in self._styles.items()
        }
        self._document.apply_edit(set_group_styles(project, styles), undo_text)

    def _open_editor(self, row: int, column: int) -> None:
        cell, label = self.table.item(row, column), list(self._styles)[row]
        if cell is None or len(self._get_selected_labels()) > 1:
            return
        if column == NAME:
            self.table.editItem(cell)
        elif column in (COLOR, SYMBOL):
            menu = self.create_menu(label, column)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            corner = self.table.visualItemRect(cell).bottomLeft()
            menu.popup(self.table.viewport().mapToGlobal(corner))

    def create_menu(self, label: str, column: int) -> QMenu:
        """Create the menu of the colours or symbols for the group `label`."""
        menu = QMenu(self)
        if column == SYMBOL:
            for symbol in SYMBOL_CHARACTERS:
                change = partial(self._apply_changes, {label: {"symbol": symbol}}, "change symbol")
                menu.addAction(_format_symbol(symbol), change)
            return menu
        for color, name in _COLOR_NAMES.items():
            menu.addAction(_create_swatch(color), name, partial(self._set_color, label, color))
        menu.addSeparator()
        menu.addAction("Another colour…", partial(self._ask_color, label))
        return menu

    def _set_color(self, label: str, color: str) -> None:
        self._apply_changes({label: {"color": color}}, "change colour")

    def _ask_color(self, label: str) -> None:
        color = QColorDialog.getColor(QColor(self._styles[label].color), self, "Colour")
        if color.isValid():
            self._set_color(label, color.name().upper())

    def _commit_cell(self, cell: QTableWidgetItem) -> None:
        label = list(self._styles)[cell.row()]
        if cell.column() == ITALIC:
            is_italic = cell.checkState() == Qt.CheckState.Checked
            self._apply_changes({label: {"italic": is_italic}}, "change italics")
            return
        name = " ".join(cell.text().split()) or label
        # Groups of different samples may share a name, but two in one figure would be confused.
        if duplicate := self._find_namesake(label, name):
            self._context.messages.show_error(
                f"The group “{duplicate}” is already shown as “{name}”. To make them one group, "
                "select both and press Merge."
            )
        elif name != self._styles[label].name:
            self._apply_changes({label: {"name": "" if name == label else name}}, "rename group")
        self._fill_table()

    def _find_namesake(self, label: str, name: str) -> str:
        """Return another group of a sample of `label` that is shown as `name`, or ""."""
        samples = (item.value for item in self._document.project.items)
        return next(
            (
                other
                for sample in samples
                if isinstance(sample, Sample) and label in sample.group_members
                for other in sample.group_members
                if other != label and self._styles[other].name == name
            ),
            "",
        )

    def _move_row(self, step: int) -> None:
        labels, (label,) = list(self._styles), self._get_selected_labels()
        index = labels.index(label)
        labels.insert(index + step, labels.pop(index))
        positions = {other: {"position": position} for position, other in enumerate(labels)}
        self._apply_changes(positions, "reorder groups")
        self.table.selectRow(list(self._styles).index(label))

    def _merge_selection(self) -> None:
        labels = self._get_selected_labels()
        prompt = (
            f"Merging {format_count(len(labels), 'group')} changes their specimens' labels,\n"
            "so results that used them must be run again.\n\nChoose or type the label of the "
            "merged group:"
        )
        text, is_accepted = QInputDialog.getItem(self, "Merge groups", prompt, labels)
        if is_accepted and (target := " ".join(text.split())):
            project = merge_groups(self._document.project, labels, target)
            self._document.apply_edit(project, "merge groups")


def _copy_symbol(style: ResolvedGroupStyle) -> GroupStyle:
    return GroupStyle(color=style.color, symbol=style.symbol)


def _format_symbol(symbol: Symbol) -> str:
    return f"{SYMBOL_CHARACTERS[symbol]}  {symbol.replace('-', ' ').capitalize()}"


def _create_swatch(color: str) -> QIcon:
    pixmap = QPixmap(14, 14)
    pixmap.fill(QColor(color))
    icon = QIcon(pixmap)
    # A selected row would tint it.
    icon.addPixmap(pixmap, QIcon.Mode.Selected)
    return icon
