"""The middle of the window: a headline, and tabs that choose which panes are visible."""

from enum import StrEnum

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QFrame, QSplitter, QTabBar, QWidget

from morpho_core.model.sample import Sample

from ..state.document import Document, Selection
from ..tasks import load_task
from ..viewport.panel import ViewportPanel
from ..widgets.controls import (
    create_column,
    create_label,
    create_row,
    create_tool_button,
    escape_mnemonics,
)
from .data.panel import DataPanel
from .results import ResultsPanel

# The fraction of the space that the first of two visible panes gets.
_FIRST_PANE_FRACTION = 0.6
_EMPTY_TEXT = "Drop landmark files, scans or tables here, or click Add…"


class CenterTab(StrEnum):
    """The values are the tabs' titles, in their order."""

    FIGURE = "Figure"
    VIEW = "3D"
    DATA = "Table"
    BOTH = "Both"
    FIGURE_AND_DATA = "Figure and data"
    TABLES = "Tables"
    METHODS = "Methods text"
    NOTES = "Notes"


class CenterPanel(QFrame):
    """Each result keeps the tab that the user chose for it, and all samples share one."""

    panes_changed = Signal()

    def __init__(
        self, document: Document, viewport: ViewportPanel, data: DataPanel, results: ResultsPanel
    ) -> None:
        super().__init__()
        self.setObjectName("center")
        self._document, self._viewport = document, viewport
        self._data, self._results = data, results
        # By result id, or "" for samples.
        self._chosen_tabs: dict[str, CenterTab] = {}
        self._visible_panes: list[QWidget] = []
        self.tab_bar = QTabBar(drawBase=False, expanding=False, usesScrollButtons=False)
        self.tab_bar.setObjectName("centerTabs")
        self.tab_bar.setAccessibleName("What to show")
        for tab in CenterTab:
            self.tab_bar.addTab(tab)
        self._title = create_label(role="headline")
        self._title.setWordWrap(False)
        # A long name must not widen the window.
        self._title.setMinimumWidth(1)
        self._placeholder = create_label(role="hint")
        self._placeholder.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.specimen_button = create_tool_button("", self._show_specimen)
        self.specimen_button.setProperty("role", "chip")
        results.figure.setLayout(
            create_column(None, create_row(None, self.specimen_button), margin=8)
        )
        self._panes = (
            results.figure,
            viewport,
            data,
            results.table_view,
            results.methods,
            results.notes,
            self._placeholder,
        )
        self._build_layout()

        self.tab_bar.currentChanged.connect(lambda index: self.show_tab(list(CenterTab)[index]))
        for signal in (
            document.changed,
            document.selection_changed,
            viewport.views_changed,
            results.result_changed,
        ):
            signal.connect(self._update_panes)
        self._active_tool = viewport.tool
        viewport.tools_changed.connect(self._show_view_for_tool)
        self._update_panes()

    def _build_layout(self) -> None:
        results = self._results
        for widget in (self._viewport, self._data.landmarks, self._data.specimens):
            widget.setContentsMargins(8, 2, 8, 2)
        self._splitter = QSplitter(childrenCollapsible=False)
        for pane in self._panes:
            self._splitter.addWidget(pane)
        selectors = results.chart_box, results.table_box
        tab_row = create_row(self.tab_bar, self._title, *selectors, None, results.buttons)
        tab_row.setSpacing(8)
        for box in selectors:
            tab_row.setStretchFactor(box, 100)
        header = create_column(results, tab_row)
        header.setContentsMargins(12, 8, 10, 4)
        header.setSpacing(6)
        layout = create_column(header, self._splitter, margin=1)
        layout.setStretch(1, 1)
        self.setLayout(layout)

    @property
    def current_tab(self) -> CenterTab:
        return list(CenterTab)[self.tab_bar.currentIndex()]

    def show_tab(self, tab: CenterTab) -> None:
        """Show `tab` for the selected item, if it has that tab."""
        self._chosen_tabs[self._get_item_key()] = tab
        self._update_panes()

    def show_3d_view(self) -> None:
        """Switch to the 3D tab, unless the 3D view is visible already."""
        if self._viewport not in self._visible_panes:
            self.show_tab(CenterTab.VIEW)

    def show_next_tab(self, step: int) -> None:
        """Move `step` tabs to the right, wrapping around."""
        if tabs := list(self._list_tabs()):
            self.show_tab(tabs[(tabs.index(self.current_tab) + step) % len(tabs)])

    def _get_item_key(self) -> str:
        item = self._document.item
        return item.id if item and not isinstance(item.value, Sample) else ""

    def _list_tabs(self) -> dict[CenterTab, list[QWidget]]:
        """Return the panes of each tab that the selected item has, in the tabs' order."""
        results, viewport, data = self._results, self._viewport, self._data
        tabs: dict[CenterTab, list[QWidget]] = {}
        if self._document.item is None:
            return tabs
        if viewport.has_views:
            tabs[CenterTab.VIEW] = [viewport]
        if not self._get_item_key():
            tabs[CenterTab.DATA] = [data]
            if viewport.has_views:
                tabs[CenterTab.BOTH] = [viewport, data]
        elif results.current_result:
            if results.chart:
                tabs[CenterTab.FIGURE] = [results.figure]
                if viewport.has_views:
                    tabs[CenterTab.BOTH] = [results.figure, viewport]
                elif data.item:
                    tabs[CenterTab.FIGURE_AND_DATA] = [results.figure, data]
            if results.table:
                tabs[CenterTab.TABLES] = [results.table_view]
            tabs[CenterTab.METHODS] = [results.methods]
            if results.notes.toPlainText():
                tabs[CenterTab.NOTES] = [results.notes]
        elif self._get_requested_tab() != CenterTab.VIEW:
            # The result is loading, and its 3D view would only flash.
            return {}
        return {tab: tabs[tab] for tab in CenterTab if tab in tabs}

    def _get_requested_tab(self) -> CenterTab:
        item, key = self._document.item, self._get_item_key()
        if key in self._chosen_tabs:
            return self._chosen_tabs[key]
        if item and item.task:
            return CenterTab.VIEW if load_task(item.task).opens_in_3d else CenterTab.FIGURE
        return CenterTab.BOTH

    def _update_panes(self) -> None:
        item, tabs, results = self._document.item, self._list_tabs(), self._results
        requested_tab = self._get_requested_tab()
        current_tab = requested_tab if requested_tab in tabs else next(iter(tabs), None)
        with QSignalBlocker(self.tab_bar):
            for index, tab in enumerate(CenterTab):
                # A call that changes nothing cancels the layout that earlier calls requested.
                if self.tab_bar.isTabVisible(index) != (tab in tabs):
                    self.tab_bar.setTabVisible(index, tab in tabs)
            if current_tab:
                self.tab_bar.setCurrentIndex(list(CenterTab).index(current_tab))
        self.tab_bar.updateGeometry()
        self.tab_bar.setVisible(len(tabs) > 1)
        has_result = results.current_result is not None
        self._title.setText(item.name if item else "")
        self._placeholder.setText("" if item else _EMPTY_TEXT)
        self._title.setVisible(not has_result)
        results.setVisible(has_result)
        results.buttons.setVisible(has_result)
        self._show_panes(tabs[current_tab] if current_tab else [self._placeholder])
        results.chart_box.setVisible(results.figure in self._visible_panes)
        results.table_box.setVisible(results.table_view in self._visible_panes)
        self._update_specimen_button()
        self.panes_changed.emit()

    def _show_panes(self, panes: list[QWidget]) -> None:
        if panes == self._visible_panes:
            return
        self._visible_panes = panes
        for pane in sorted(self._panes, key=panes.__contains__):
            pane.setVisible(pane in panes)
        width, height = self._splitter.size().toTuple()
        is_side_by_side = (
            self._results.figure in panes and panes[-1].minimumSizeHint().width() < width / 2
        )
        self._splitter.setOrientation(
            Qt.Orientation.Horizontal if is_side_by_side else Qt.Orientation.Vertical
        )
        # Sizes beyond the splitter's own act as proportions.
        length = 10 * max(width, height)
        fractions = dict(zip(panes, (_FIRST_PANE_FRACTION, 1 - _FIRST_PANE_FRACTION), strict=False))
        self._splitter.setSizes([round(length * fractions.get(pane, 0)) for pane in self._panes])

    def _show_view_for_tool(self) -> None:
        previous_tool, self._active_tool = self._active_tool, self._viewport.tool
        if self._active_tool and self._active_tool is not previous_tool:
            self.show_3d_view()

    def _update_specimen_button(self) -> None:
        name = self._document.selection.specimen
        is_visible = self._viewport not in self._visible_panes and bool(self._find_specimen())
        self.specimen_button.setText(escape_mnemonics(f"Show {name} in 3D"))
        self.specimen_button.setVisible(is_visible)

    def _find_specimen(self) -> Selection | None:
        """Locate the specimen selected in a result: in that result's views, or in its data."""
        item, name = self._document.item, self._document.selection.specimen
        if not (item and name and self._results.current_result):
            return None
        task, result = self._results.current_result
        if self._viewport.has_views and name in task.list_specimens(result):
            return self._document.selection
        for source in self._document.project.list_ancestors(item.sources):
            sample = source.value
            if isinstance(sample, Sample) and name in sample.names:
                has_shape = sample.landmark_count or sample.meshes[sample.index(name)]
                return Selection(source.id, specimen=name) if has_shape else None
        return None

    def _show_specimen(self) -> None:
        selection = self._find_specimen()
        if selection == self._document.selection:
            self.show_tab(CenterTab.BOTH)
        elif selection:
            self._document.select(selection)
            self.show_3d_view()
