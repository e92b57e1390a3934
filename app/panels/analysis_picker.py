"""The popup that lists the analyses by question, under a search box."""

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QKeyEvent, QPainter, QWheelEvent
from PySide6.QtWidgets import (
    QAbstractItemView,
    QApplication,
    QComboBox,
    QFrame,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from ..tasks import load_task
from ..tasks.questions import QUESTIONS
from ..tasks.search import search_tasks
from ..widgets.controls import create_column, create_row
from ..widgets.icons import create_icon
from ..widgets.table_view import ModelIndex
from ..widgets.theme import get_theme_color

_TASK_ID_ROLE = Qt.ItemDataRole.UserRole
_POPUP_SIZE = QSize(920, 480)
_PADDING = 5
_NAVIGATION_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)
_QUESTION_BY_TASK_ID = {task_id: question for question, ids in QUESTIONS.items() for task_id in ids}


class _TaskDelegate(QStyledItemDelegate):
    """Paints a task as its title over its description, and any other row as a heading."""

    def sizeHint(self, option: QStyleOptionViewItem, index: ModelIndex) -> QSize:
        line_height = option.fontMetrics.height() + 1
        return QSize(1, 2 * line_height + (2 * _PADDING if index.data(_TASK_ID_ROLE) else 0))

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        task_id = index.data(_TASK_ID_ROLE)
        rect = option.rect.adjusted(2 * _PADDING, _PADDING, -_PADDING, -_PADDING)
        painter.save()
        if task_id:
            style, element = option.widget.style(), option.widget.style().PrimitiveElement
            style.drawPrimitive(element.PE_PanelItemViewItem, option, painter, option.widget)
            description = option.fontMetrics.elidedText(
                load_task(task_id).help, Qt.TextElideMode.ElideRight, rect.width()
            )
            painter.setPen(QColor(get_theme_color("hint")))
            painter.drawText(rect, Qt.AlignmentFlag.AlignBottom, description)
        font = QFont(option.font)
        font.setWeight(QFont.Weight.DemiBold)
        painter.setFont(font)
        painter.setPen(QColor(get_theme_color("text" if task_id else "link")))
        alignment = Qt.AlignmentFlag.AlignTop if task_id else Qt.AlignmentFlag.AlignBottom
        painter.drawText(rect, alignment, index.data())
        painter.restore()


class AnalysisPicker(QFrame):
    """The search box keeps the focus: the arrow keys move in the list, and Enter chooses."""

    # With the task's id.
    task_chosen = Signal(str)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        self.setObjectName("analysisPicker")
        self.search = QLineEdit(clearButtonEnabled=True)
        self.search.setPlaceholderText("Search by name or purpose: PCA, Procrustes ANOVA, LDA…")
        self.search.setAccessibleName("Find an analysis")
        self.search.addAction(create_icon("search"), QLineEdit.ActionPosition.LeadingPosition)
        self.question_list, self.task_list = QListWidget(), QListWidget()
        for name, view in (("Questions", self.question_list), ("Analyses", self.task_list)):
            view.setAccessibleName(name)
            view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.question_list.setObjectName("questions")
        self.question_list.addItems(list(QUESTIONS))
        self.task_list.setItemDelegate(_TaskDelegate(self))
        self.task_list.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        layout = create_column(
            self.search, create_row(self.question_list, self.task_list), margin=8
        )
        layout.setSpacing(8)
        self.setLayout(layout)
        # The rows of the tasks by id, and of the headings by question.
        self._rows: dict[str, QListWidgetItem] = {}

        self.search.installEventFilter(self)
        self.search.textChanged.connect(self._list_tasks)
        self.search.returnPressed.connect(lambda: self._choose_row(self.task_list.currentItem()))
        self.task_list.itemClicked.connect(self._choose_row)
        self.task_list.currentItemChanged.connect(self._highlight_question)
        self.question_list.itemPressed.connect(
            lambda row: self._show_task_row(next(iter(QUESTIONS[row.text()])))
        )

    def show_below(self, anchor: QWidget, current_id: str, query: str = "") -> None:
        """Open under the right end of `anchor`, at the task with `current_id` or with `query`."""
        self.ensurePolished()
        self.question_list.doItemsLayout()
        self.question_list.setFixedWidth(self.question_list.sizeHintForColumn(0) + 4 * _PADDING)
        screen = anchor.screen().availableGeometry()
        rect = QRect(QPoint(), _POPUP_SIZE.boundedTo(screen.size()))
        rect.moveTopRight(anchor.mapToGlobal(anchor.rect().bottomRight() + QPoint(0, _PADDING)))
        rect.moveLeft(max(rect.left(), screen.left()))
        rect.moveBottom(min(rect.bottom(), screen.bottom()))
        self.setGeometry(rect)
        self.show()
        self.search.setFocus()
        self._show_task_row(current_id)
        self.search.setText(query)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        is_key_press = isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress
        if isinstance(event, QKeyEvent) and is_key_press and event.key() in _NAVIGATION_KEYS:
            QApplication.sendEvent(self.task_list, event)
            return True
        return False

    def _list_tasks(self) -> None:
        self.task_list.clear()
        self._rows.clear()
        if query := self.search.text().strip():
            task_ids = search_tasks(query)
            for task_id in task_ids:
                self._add_task_row(task_id)
            if not task_ids:
                self._add_heading("No analysis matches. Try another word, or choose a question.")
        else:
            task_ids = list(_QUESTION_BY_TASK_ID)
            for question, ids in QUESTIONS.items():
                self._add_heading(question)
                for task_id in ids:
                    self._add_task_row(task_id)
        if task_ids:
            self.task_list.setCurrentItem(self._rows[task_ids[0]])

    def _add_heading(self, text: str) -> None:
        self._rows[text] = QListWidgetItem(text, self.task_list)
        self._rows[text].setFlags(Qt.ItemFlag.NoItemFlags)

    def _add_task_row(self, task_id: str) -> None:
        task = load_task(task_id)
        row = self._rows[task_id] = QListWidgetItem(task.title, self.task_list)
        row.setData(_TASK_ID_ROLE, task_id)
        row.setData(Qt.ItemDataRole.AccessibleDescriptionRole, task.help)

    def _show_task_row(self, task_id: str) -> None:
        """List every task, and scroll to the question of this one."""
        with QSignalBlocker(self.search):
            self.search.clear()
        self._list_tasks()
        self.task_list.setCurrentItem(self._rows[task_id])
        heading = self._rows[_QUESTION_BY_TASK_ID[task_id]]
        self.task_list.scrollToItem(heading, QAbstractItemView.ScrollHint.PositionAtTop)

    def _highlight_question(self, row: QListWidgetItem | None) -> None:
        question = _QUESTION_BY_TASK_ID.get(row.data(_TASK_ID_ROLE)) if row else None
        self.question_list.setCurrentRow(list(QUESTIONS).index(question) if question else -1)

    def _choose_row(self, row: QListWidgetItem | None) -> None:
        if task_id := row and row.data(_TASK_ID_ROLE):
            self.hide()
            self.task_chosen.emit(task_id)


class AnalysisBox(QComboBox):
    """Shows the current analysis. A click or a typed character requests the picker."""

    # With the text typed so far.
    picker_requested = Signal(str)

    def showPopup(self) -> None:
        self.picker_requested.emit("")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.text().isalnum():
            self.picker_requested.emit(event.text())
        else:
            super().keyPressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()
