"""The Appearance panel, which shows the controls of whichever panes are in the centre."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSplitter, QWidget

from ..widgets.controls import create_column, create_label
from .center import CenterPanel


class AppearanceHost(QWidget):
    def __init__(self, center: CenterPanel) -> None:
        super().__init__()
        self._pages: dict[QWidget, QWidget] = {}
        self._splitter = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        self._placeholder = create_label("Show a figure or the 3D view to change it.", "hint")
        self._placeholder.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._placeholder.setMargin(10)
        self.setLayout(create_column(self._placeholder, self._splitter))
        center.panes_changed.connect(self._update_pages)

    def add_page(self, pane: QWidget, page: QWidget) -> None:
        """Show `page` while `pane`, such as the figure or the 3D view, is in the centre."""
        self._pages[pane] = page
        self._splitter.addWidget(page)
        self._update_pages()

    def _update_pages(self) -> None:
        for pane, page in self._pages.items():
            page.setHidden(pane.isHidden())
        has_page = not all(pane.isHidden() for pane in self._pages)
        self._splitter.setVisible(has_page)
        self._placeholder.setVisible(not has_page)
