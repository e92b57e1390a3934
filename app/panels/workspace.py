"""The docks around the centre: the project on the left, and tabbed panels on the right."""

from PySide6.QtCore import QByteArray, QSettings, Qt, QTimer, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QDockWidget, QMainWindow, QStackedWidget, QTabWidget, QWidget

from .appearance_host import AppearanceHost
from .browser import BrowserPanel
from .center import CenterPanel

_LEFT, _RIGHT = Qt.DockWidgetArea.LeftDockWidgetArea, Qt.DockWidgetArea.RightDockWidgetArea
_BROWSER_WIDTH, _METHOD_WIDTH = 240, 290


class Workspace(QMainWindow):
    """Beside the project is one page: the selected item's, or one that a feature shows."""

    # The visible page, or `None` for the selected item's.
    page_changed = Signal(object)

    def __init__(self, browser: BrowserPanel, center: CenterPanel, method: QWidget) -> None:
        super().__init__()
        self.browser, self.center = browser, center
        self._item_page = QMainWindow()
        for window in (self, self._item_page):
            window.setWindowFlags(Qt.WindowType.Widget)
        self._item_page.setDockOptions(QMainWindow.DockOption.ForceTabbedDocks)
        self._item_page.setTabPosition(_RIGHT, QTabWidget.TabPosition.North)
        self._item_page.setDocumentMode(True)
        self._item_page.setCentralWidget(center)
        self._pages = QStackedWidget()
        self._pages.addWidget(self._item_page)
        self.setCentralWidget(self._pages)
        # The window that holds each side's docks, by the settings key of its layout.
        self._dock_windows = {"leftDocks": self, "rightDocks": self._item_page}
        self._is_layout_restored = False
        self._extra_docks: list[QDockWidget] = []
        self.browser_dock = _add_dock(self, _LEFT, "Project", browser)
        self.method_dock = _add_dock(self._item_page, _RIGHT, "Method", method)
        self.appearance = AppearanceHost(center)
        self.appearance_dock = _add_dock(self._item_page, _RIGHT, "Appearance", self.appearance)
        self._item_page.tabifyDockWidget(self.method_dock, self.appearance_dock)
        self.reset_layout()
        browser.item_chosen.connect(self.show_item_page)

    @property
    def current_page(self) -> QWidget | None:
        return self._pages.currentWidget()

    def add_panel(self, title: str, panel: QWidget) -> QDockWidget:
        """Add a hidden dock that holds `panel`, tabbed with the method dock."""
        dock = _add_dock(self._item_page, _RIGHT, title, panel)
        self._item_page.tabifyDockWidget(self.method_dock, dock)
        dock.hide()
        self._extra_docks.append(dock)
        return dock

    def show_page(self, page: QWidget) -> None:
        """Replace the centre and the right docks with `page`, until an item is chosen."""
        if self._pages.indexOf(page) < 0:
            self._pages.addWidget(page)
        if page is not self._pages.currentWidget():
            self._pages.setCurrentWidget(page)
            self.page_changed.emit(None if page is self._item_page else page)

    def show_item_page(self) -> None:
        self.browser.set_current_entry("")
        self.show_page(self._item_page)

    def show_method_panel(self) -> None:
        self.show_item_page()
        self.method_dock.show()
        self.method_dock.raise_()

    def reset_layout(self) -> None:
        self.browser_dock.show()
        self.appearance_dock.show()
        self.method_dock.show()
        self.method_dock.raise_()
        self.resizeDocks([self.browser_dock], [_BROWSER_WIDTH], Qt.Orientation.Horizontal)
        self._item_page.resizeDocks([self.method_dock], [_METHOD_WIDTH], Qt.Orientation.Horizontal)

    def save_layout(self) -> None:
        if self._is_layout_restored:
            for key, window in self._dock_windows.items():
                QSettings().setValue(key, window.saveState())

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if not self._is_layout_restored:
            # Dock sizes are proportional, so they are restored once this widget has its size.
            QTimer.singleShot(0, self, self._restore_layout)

    def _restore_layout(self) -> None:
        self._is_layout_restored = True
        hidden_states = {dock: dock.isHidden() for dock in self._extra_docks}
        self.reset_layout()
        for key, window in self._dock_windows.items():
            if isinstance(state := QSettings().value(key), QByteArray):
                window.restoreState(state)
        for dock, hidden in hidden_states.items():
            dock.setHidden(hidden)
        self.method_dock.raise_()


def _add_dock(
    window: QMainWindow, area: Qt.DockWidgetArea, title: str, panel: QWidget
) -> QDockWidget:
    """Add a dock with no title bar. Its tab shows `title`."""
    dock = QDockWidget(title, window)
    dock.setObjectName(title)
    dock.setFeatures(QDockWidget.DockWidgetFeature.DockWidgetClosable)
    dock.setTitleBarWidget(QWidget())
    dock.setWidget(panel)
    window.addDockWidget(area, dock)
    return dock
