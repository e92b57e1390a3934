"""The project tree: samples, their groups and specimens, and the results computed from them."""

from collections import defaultdict
from collections.abc import Callable

from PySide6.QtCore import QPoint, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QLineEdit, QMenu, QPushButton, QTreeWidget, QTreeWidgetItem, QWidget

from morpho_core.model.sample import Sample
from morpho_core.project.contents import Item

from ..state.document import Document, Selection
from ..tasks.result_names import find_parent, format_nested_name
from ..widgets.controls import create_column, create_row
from ..widgets.icons import create_icon
from .browser_rows import (
    BranchRow,
    BrowserSection,
    EntryRow,
    RowDelegate,
    create_item_icon,
    create_specimen_row,
    create_symbol_icon,
    describe_specimens,
    format_included_count,
    set_row_font,
)

__all__ = ["BrowserPanel", "BrowserSection"]

# More groups than this are collapsed, so that they do not push the results out of sight.
_MAX_INLINE_GROUPS = 8


class BrowserPanel(QWidget):
    """A sample's or group's specimens are added when its row is first expanded."""

    # The user chose an item's row, which may have been the selection already.
    item_chosen = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        # What the user has expanded or collapsed, by `BranchRow.expansion_key`.
        self._expansion_states: dict[object, bool] = {}
        self._branches: dict[Selection, BranchRow] = {}
        # The specimen rows created so far, by (item id, specimen name).
        self._leaves: dict[tuple[str, str], QTreeWidgetItem] = {}
        self._sections: list[BrowserSection] = []
        self._entries: dict[str, EntryRow] = {}
        self._current_entry_key = ""
        self.get_menu_actions: Callable[[], list[QAction]] = list
        self.filter = QLineEdit(placeholderText="Find in project", clearButtonEnabled=True)
        self.filter.addAction(create_icon("search"), QLineEdit.ActionPosition.LeadingPosition)
        self.add_button = QPushButton("Add…")
        self.add_button.setToolTip("Add landmark files, scans or tables. You can drop them too.")
        self.tree = QTreeWidget()
        self.tree.setUniformRowHeights(True)
        self.tree.setHeaderHidden(True)
        self.tree.setIndentation(13)
        self.tree.setObjectName("projectTree")
        self.tree.setItemDelegate(RowDelegate(self))
        self.tree.setAccessibleName("Specimens and results")
        self.tree.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.setLayout(create_column(create_row(self.filter, self.add_button), self.tree, margin=6))

        self.filter.textChanged.connect(self._rebuild_tree)
        self.tree.itemExpanded.connect(self._store_expansion)
        self.tree.itemCollapsed.connect(self._store_expansion)
        self.tree.currentItemChanged.connect(self._select_row)
        # A collapsed sample stays current while one of its specimens is selected elsewhere.
        self.tree.itemClicked.connect(self._select_row)
        self.tree.customContextMenuRequested.connect(self._show_menu)
        document.changed.connect(self._rebuild_tree)
        document.selection_changed.connect(self._show_selection)

    def add_section(self, section: BrowserSection) -> None:
        self._sections.append(section)
        self._rebuild_tree()

    def set_current_entry(self, key: str) -> None:
        """Highlight the section's row that has `key`, or with "" the selection's row."""
        if key != self._current_entry_key:
            self._current_entry_key = key
            self._show_selection()

    def _rebuild_tree(self) -> None:
        project, scroll_position = self._document.project, self.tree.verticalScrollBar().value()
        children: defaultdict[Item | None, list[Item]] = defaultdict(list)
        for item in project.items:
            children[find_parent(project, item)].append(item)
        with QSignalBlocker(self.tree):
            self.tree.clear()
            for rows in (self._branches, self._leaves, self._entries):
                rows.clear()
            for item in children[None]:
                self._add_item(self.tree.invisibleRootItem(), item, children)
            for section in self._sections:
                self._add_section_rows(section)
        self.tree.doItemsLayout()
        self.tree.verticalScrollBar().setValue(scroll_position)
        self._show_selection()

    def _add_section_rows(self, section: BrowserSection) -> None:
        if names := section.list_entries(self._document.project):
            heading = QTreeWidgetItem(self.tree, [section.title])
            heading.setFlags(Qt.ItemFlag.ItemIsEnabled)
            set_row_font(heading, bold=True)
            for key, name in names.items():
                self._entries[key] = EntryRow(section, key, name)
                heading.addChild(self._entries[key])
            heading.setExpanded(True)

    def _add_item(
        self, parent: QTreeWidgetItem, item: Item, children: defaultdict[Item | None, list[Item]]
    ) -> bool:
        """Add the rows of `item` and of its results. Returns whether the filter leaves any."""
        project, sample = self._document.project, item.value
        if not isinstance(sample, Sample):
            note = "out of date" if project.is_out_of_date(item) else ""
        elif len(sample) == 1:
            note = describe_specimens(item, sample)[0]
        else:
            note = format_included_count(item, sample.names)
        row = BranchRow(Selection(item.id), format_nested_name(project, item), note)
        self._branches[row.target] = row
        row.setIcon(0, create_item_icon(item))
        parent.addChild(row)
        is_expanded = bool(children[item])
        if isinstance(sample, Sample):
            set_row_font(row, bold=True)
            is_expanded |= len(sample) > 1 and self._prepare_members(row, sample, is_expanded)
        self._restore_expansion(row, is_expanded)
        matches = [self._add_item(row, child, children) for child in children[item]]
        is_match = any(matches) or self.filter.text().casefold() in row.name.casefold()
        row.setHidden(not (is_match or isinstance(sample, Sample)))
        return is_match

    def _prepare_members(self, row: BranchRow, sample: Sample, has_results: bool) -> bool:
        """Choose the row that lists the members of `sample`. Returns whether they are few."""
        group_count = len(sample.group_members)
        are_few = 1 < group_count <= _MAX_INLINE_GROUPS
        if are_few or not has_results or self.filter.text():
            row.needs_members = True
        else:
            title = "Groups" if group_count > 1 else "Specimens"
            list_row = BranchRow(row.target, title, "", is_list=True)
            list_row.setIcon(0, create_icon("list", "hint"))
            list_row.needs_members = True
            row.addChild(list_row)
            self._restore_expansion(list_row)
        return are_few

    def _restore_expansion(self, row: BranchRow, default: bool = False) -> None:
        if row.needs_members:
            row.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
        if self.filter.text() or self._expansion_states.get(row.expansion_key, default):
            self._add_members(row)
            row.setExpanded(True)

    def _add_members(self, row: BranchRow) -> None:
        item = self._document.project.get(row.target.item)
        if not (row.needs_members and item and isinstance(sample := item.value, Sample)):
            return
        row.needs_members = False
        query = self.filter.text().casefold()
        is_grouped = len(sample.group_members) > 1 and not query
        # Specimens without a group are listed after the groups.
        if is_grouped and not row.target.group:
            self._add_groups(row, item, sample)
        leaves = {
            (item.id, name): create_specimen_row(name, note)
            for name, group, note in zip(
                sample.names, sample.groups, describe_specimens(item, sample), strict=True
            )
            if (group == row.target.group or not is_grouped)
            and (query in name.casefold() or query in group.casefold())
        }
        self._leaves |= leaves
        row.insertChildren(
            len(sample.group_members) if is_grouped and not row.target.group else 0,
            list(leaves.values()),
        )

    def _add_groups(self, parent: BranchRow, item: Item, sample: Sample) -> None:
        """Insert the groups before any results, in the order and style of the figures."""
        from morpho_core.figures.common.group_styles import SYMBOL_CHARACTERS
        from morpho_core.project.styles import resolve_group_styles

        styles = resolve_group_styles(self._document.project)
        labels = [label for label in styles if label in sample.group_members]
        for index, label in enumerate(labels):
            style, members = styles[label], sample.group_members[label]
            note = format_included_count(item, [sample.names[member] for member in members])
            row = BranchRow(Selection(item.id, label), style.name, note)
            self._branches[row.target] = row
            row.setIcon(0, create_symbol_icon(SYMBOL_CHARACTERS[style.symbol], style.color))
            set_row_font(row, italic=style.italic)
            row.needs_members = True
            parent.insertChild(index, row)
            self._restore_expansion(row)

    def _store_expansion(self, row: QTreeWidgetItem) -> None:
        if isinstance(row, BranchRow):
            self._expansion_states[row.expansion_key] = row.isExpanded()
            if row.isExpanded() and row.needs_members:
                self._add_members(row)
                self._show_selection()

    def _select_row(self, row: QTreeWidgetItem | None) -> None:
        if isinstance(row, EntryRow):
            self._current_entry_key = row.key
            row.section.open_entry(row.key)
            return
        if isinstance(row, BranchRow):
            self._document.select(row.target)
        elif row and isinstance(branch := row.parent(), BranchRow):
            self._document.select(Selection(branch.target.item, "", row.text(0)))
        else:
            return
        self.item_chosen.emit()

    def _show_selection(self) -> None:
        selection = self._document.selection
        exact = Selection(selection.item, selection.group, selection.specimen)
        row = self._leaves.get((selection.item, selection.specimen)) or self._branches.get(exact)
        item_row, current_row = (
            self._branches.get(Selection(selection.item)),
            self.tree.currentItem(),
        )
        if isinstance(current_row, BranchRow) and current_row.target == exact:
            # The row of a sample's list stands for the sample, and the cursor must pass through it.
            row = current_row
        with QSignalBlocker(self.tree):
            for branch in self._branches.values():
                branch.setText(0, branch.name)
            current = self._document.get_current_specimen()
            if row is None and item_row and current and len(current[1]) > 1:
                # Commands act on the selected subset, which has no row of its own.
                item_row.setText(0, f"{selection.specimen or selection.group}, of {item_row.name}")
            if row := self._entries.get(self._current_entry_key) or row or item_row:
                self.tree.setCurrentItem(row)
                # Qt has expanded its ancestors, whose members may not have been added.
                while isinstance(row := row.parent(), BranchRow):
                    self._add_members(row)

    def _show_menu(self, position: QPoint) -> None:
        row = self.tree.itemAt(position)
        self._select_row(row)
        # The commands act on the selected item, which a section's row does not stand for.
        if self._current_entry_key:
            return
        menu = QMenu(self, toolTipsVisible=True)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addActions(self.get_menu_actions())
        menu.popup(self.tree.viewport().mapToGlobal(position))
