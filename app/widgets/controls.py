"""Factories for common widgets, and file dialogs. None interprets users' text as markup."""

import html
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, QSettings, Qt
from PySide6.QtGui import QDropEvent, QWheelEvent
from PySide6.QtWidgets import (
    QAbstractSlider,
    QAbstractSpinBox,
    QBoxLayout,
    QComboBox,
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMessageBox,
    QPushButton,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from .icons import create_icon


def create_label(text: str = "", role: str = "") -> QLabel:
    """Create a wrapping plain-text label. `role` selects a style in window.qss."""
    widget = QLabel(text)
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setWordWrap(True)
    widget.setProperty("role", role)
    return widget


def set_optional_text(widget: QLabel, text: str) -> None:
    """Set the text of `widget`, and hide it if `text` is empty."""
    widget.setText(text)
    widget.setVisible(bool(text))


def format_tooltip(text: str) -> str:
    return f"<qt>{html.escape(text)}</qt>" if text else ""


def escape_mnemonics(text: str) -> str:
    """Escape &, which marks a mnemonic in a menu, tab or button."""
    return text.replace("&", "&&")


def create_tool_button(text: str, on_click: Callable[[], object], help: str = "") -> QToolButton:
    button = QToolButton()
    button.setText(escape_mnemonics(text))
    button.setToolTip(format_tooltip(help))
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.clicked.connect(lambda: on_click())
    return button


def create_icon_button(icon: str, text: str, on_click: Callable[[], object]) -> QToolButton:
    """Create a flat button with the Lucide icon called `icon`. `text` is its tooltip."""
    button = create_tool_button(text, on_click, text)
    button.setIcon(create_icon(icon))
    button.setAutoRaise(True)
    return button


def create_push_button(text: str, on_click: Callable[[], object], help: str = "") -> QPushButton:
    button = QPushButton(text)
    button.setToolTip(format_tooltip(help))
    button.clicked.connect(lambda: on_click())
    return button


def create_toggle_button(
    text: str, help: str = "", on_click: Callable[[], object] = lambda: None
) -> QToolButton:
    button = create_tool_button(text, on_click, help)
    button.setCheckable(True)
    return button


class _ComboBox(QComboBox):
    ignores_wheel = False

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.ignores_wheel:
            event.ignore()
        else:
            super().wheelEvent(event)


def create_combo_box(name: str, min_character_count: int = 12) -> QComboBox:
    """Create a combo box whose width does not depend on its items."""
    box = _ComboBox()
    box.setAccessibleName(name)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(min_character_count)
    box.setMaxVisibleItems(25)
    return box


class _WheelFilter(QObject):
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Wheel and isinstance(watched, QWidget):
            event.ignore()
            return isinstance(watched, QComboBox) or not watched.hasFocus()
        return False


def ignore_unfocused_wheel(editor: QWidget) -> None:
    """Let the wheel scroll the form. It changes only a focused editor, and never a combo box."""
    if editor.focusPolicy() == Qt.FocusPolicy.WheelFocus:
        editor.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    # A filter in Python sees every event, which slows a form down, so few editors get one.
    if isinstance(editor, _ComboBox):
        editor.ignores_wheel = True
    elif isinstance(editor, QAbstractSpinBox | QAbstractSlider | QComboBox):
        editor.installEventFilter(_WheelFilter(editor))


def set_combo_items(box: QComboBox, texts: Iterable[str], current: int | None = None) -> None:
    """Replace the items. `current` defaults to the index of the current text, or else 0."""
    texts = list(texts)
    if current is None:
        current = texts.index(box.currentText()) if box.currentText() in texts else 0
    if texts != [box.itemText(index) for index in range(box.count())]:
        box.clear()
        box.addItems(texts)
        box.view().setMinimumWidth(min(box.view().sizeHintForColumn(0) + 24, 600))
    box.setCurrentIndex(current)


def create_row(*children: QWidget | QLayout | None, margin: int = 0) -> QBoxLayout:
    """Create a horizontal layout. A child of `None` is a stretch."""
    return _populate_layout(QHBoxLayout(), children, margin)


def create_column(*children: QWidget | QLayout | None, margin: int = 0) -> QBoxLayout:
    return _populate_layout(QVBoxLayout(), children, margin)


def _populate_layout(
    layout: QBoxLayout, children: Iterable[QWidget | QLayout | None], margin: int
) -> QBoxLayout:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(4)
    for child in children:
        if child is None:
            layout.addStretch(1)
        elif isinstance(child, QLayout):
            layout.addLayout(child)
        else:
            layout.addWidget(child)
    return layout


def clear_layout(layout: QLayout) -> None:
    while item := layout.takeAt(0):
        if widget := item.widget():
            widget.hide()
            widget.deleteLater()


def get_last_directory() -> Path:
    return Path(str(QSettings().value("folder", str(Path.home()))))


def store_last_directory(path: Path) -> None:
    QSettings().setValue("folder", str(path.parent))


def ask_save_path(
    parent: QWidget, title: str, stem: str, formats: Mapping[str, str]
) -> Path | None:
    """Ask for a path that ends in a key of `formats`, which maps suffixes to format names."""
    filters = {f"{name} (*{suffix})": suffix for suffix, name in formats.items()}
    default_path = get_last_directory() / (re.sub(r'[\\/:*?"<>|]', "_", stem) + next(iter(formats)))
    name, selected_filter = QFileDialog.getSaveFileName(
        parent, title, str(default_path), ";;".join(filters)
    )
    if not name:
        return None
    path, suffix = Path(name), filters.get(selected_filter, next(iter(formats)))
    store_last_directory(path)
    typed_suffix = max(
        (candidate for candidate in formats if name.lower().endswith(candidate)),
        key=len,
        default=None,
    )
    # Some systems' dialogs keep the suggested suffix when another format is chosen.
    if typed_suffix is not None and (typed_suffix != next(iter(formats)) or typed_suffix == suffix):
        return path
    path = Path(name[: len(name) - len(typed_suffix or "")] + suffix)
    return path if confirm_overwrite(parent, path) else None


def confirm_overwrite(parent: QWidget, path: Path) -> bool:
    """Return whether `path` may be written, asking the user if it exists."""
    if not path.exists():
        return True
    question = format_tooltip(f"{path.name} exists already. Replace it?")
    return QMessageBox.question(parent, "Replace", question) == QMessageBox.StandardButton.Yes


def list_dropped_paths(event: QDropEvent) -> list[Path]:
    """Return the local files and directories of a drag or a drop."""
    return [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
