"""The manual, in a window of its own."""

from pathlib import PurePosixPath

from PySide6.QtCore import QByteArray, Qt, QUrl
from PySide6.QtGui import QDesktopServices, QImage, QKeySequence, QShortcut, QTextDocument
from PySide6.QtWidgets import QLineEdit, QListWidget, QTextBrowser, QWidget

from ...services.manual import MANUAL_DIRECTORY, load_pages
from ...widgets import theme
from ...widgets.controls import create_column, create_row, create_tool_button

_CONTENTS_WIDTH, _PAGE_WIDTH, _MARGIN = 250, 880, 20
_STYLE = """
p, li {{ line-height: 125%; }}
p.figure {{ line-height: 100%; }}
img {{ max-width: 100%; }}
h2, h3 {{ margin-top: 22px; }}
pre {{ white-space: pre-wrap; margin-left: 16px; }}
table {{ border-collapse: collapse; border-color: {line}; margin-top: 6px; margin-bottom: 6px; }}
td, th {{ border: 1px solid {line}; }}
th {{ text-align: left; }}
"""


class _ManualBrowser(QTextBrowser):
    def loadResource(self, resource_type: int, url: QUrl | str) -> QImage | QByteArray:
        path = PurePosixPath(QUrl(url).path())
        if resource_type != QTextDocument.ResourceType.ImageResource.value:
            return QByteArray(load_pages()[path.stem].html.encode())
        # Qt's own scaling would make the text in a screenshot unreadable.
        image, ratio = QImage(str(MANUAL_DIRECTORY / path)), self.devicePixelRatio()
        width = min(image.width(), max(self.width(), _PAGE_WIDTH) - 3 * _MARGIN)
        image = image.convertToFormat(QImage.Format.Format_RGB32).scaledToWidth(
            round(width * ratio), Qt.TransformationMode.SmoothTransformation
        )
        image.setDevicePixelRatio(ratio)
        return image


class ManualWindow(QWidget):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, Qt.WindowType.Window)
        self.setWindowTitle("Manual")
        self.page = ""
        self.reader = _ManualBrowser(openLinks=False)
        self.reader.document().setDocumentMargin(_MARGIN)
        self.reader.document().setDefaultStyleSheet(
            _STYLE.format(line=theme.get_theme_color("line"))
        )
        self.reader.zoomIn(1)
        self.search = QLineEdit(placeholderText="Search the manual", clearButtonEnabled=True)
        self.contents = QListWidget()
        self.contents.setWordWrap(True)
        self.contents.setSpacing(2)
        self.contents.setAccessibleName("Contents")
        self.contents.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.contents.addItems([page.title for page in load_pages().values()])
        self.contents.setFixedWidth(_CONTENTS_WIDTH)
        self.back = create_tool_button("Back", self.reader.backward)
        self.back.setEnabled(False)
        layout = create_row(
            create_column(create_row(self.back, self.search), self.contents), self.reader, margin=6
        )
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.resize(_CONTENTS_WIDTH + _PAGE_WIDTH + 16, self.screen().availableSize().height() - 60)

        self.reader.anchorClicked.connect(self._follow_link)
        self.reader.sourceChanged.connect(self._highlight_page)
        self.reader.backwardAvailable.connect(self.back.setEnabled)
        self.contents.currentRowChanged.connect(self._select_page)
        self.search.textChanged.connect(self._filter_contents)
        self.search.returnPressed.connect(self._find_next)
        QShortcut(QKeySequence.StandardKey.Find, self).activated.connect(self.search.setFocus)
        for key in (QKeySequence.StandardKey.Close, QKeySequence.StandardKey.Cancel):
            QShortcut(key, self).activated.connect(self.close)

    def show_page(self, name: str) -> None:
        """`name` may end in an anchor: `installing#when-something-goes-wrong`."""
        name, separator, anchor = name.partition("#")
        self.show()
        self._follow_link(QUrl(f"{name}.md{separator}{anchor}"))
        self.raise_()
        self.activateWindow()

    def _follow_link(self, link: QUrl) -> None:
        name = PurePosixPath(link.path()).stem or self.page
        if link.scheme():
            QDesktopServices.openUrl(link)
        elif name in load_pages():
            link.setPath(f"{name}.html")
            self.reader.setSource(link, QTextDocument.ResourceType.HtmlResource)

    def _highlight_page(self, source: QUrl) -> None:
        self.page = PurePosixPath(source.path()).stem
        self.contents.setCurrentRow(list(load_pages()).index(self.page))

    def _select_page(self, index: int) -> None:
        if index >= 0 and (name := list(load_pages())[index]) != self.page:
            self._follow_link(QUrl(f"{name}.md"))
            self.reader.find(self.search.text())

    def _filter_contents(self, query: str) -> None:
        for index, page in enumerate(load_pages().values()):
            is_match = query.casefold() in " ".join(page.text.split()).casefold()
            self.contents.setRowHidden(index, not is_match)

    def _find_next(self) -> None:
        """Select the next match on this page, or else on the next page that has one."""
        if not self.reader.find(self.search.text()):
            self.reader.moveCursor(self.reader.textCursor().MoveOperation.Start)
            visible_rows = [
                i for i in range(self.contents.count()) if not self.contents.isRowHidden(i)
            ]
            following_rows = [index for index in visible_rows if index > self.contents.currentRow()]
            if visible_rows:
                self.contents.setCurrentRow((following_rows or visible_rows)[0])
