"""Recent projects, in the File menu and on the welcome page."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QSettings, Signal
from PySide6.QtWidgets import QMenu, QWidget

from ...widgets.controls import (
    clear_layout,
    create_label,
    create_row,
    create_tool_button,
    escape_mnemonics,
    format_tooltip,
)

_MAX_STORED_PATHS, _MAX_BUTTONS, _MAX_NAME_LENGTH = 10, 4, 28


def _load_recent_paths() -> list[Path]:
    names = QSettings().value("recent", [], list)
    return [Path(name) for name in names] if isinstance(names, list) else []


class RecentProjects(QWidget):
    path_selected = Signal(Path)
    open_requested = Signal()

    def __init__(self, menu: QMenu) -> None:
        super().__init__()
        self._menu, self._buttons = menu, create_row()
        self._title = create_label("Recent:", "hint")
        open_button = create_tool_button("Open a project…", self.open_requested.emit)
        layout = create_row(None, open_button, self._title, self._buttons, None)
        layout.setSpacing(10)
        self.setLayout(layout)
        self._update_entries()

    def add_path(self, path: Path) -> None:
        paths = list(dict.fromkeys([path, *_load_recent_paths()]))[:_MAX_STORED_PATHS]
        QSettings().setValue("recent", list(map(str, paths)))
        self._update_entries()

    def _update_entries(self) -> None:
        # Existence is not checked: that can block for a minute on an unreachable network disk.
        paths = _load_recent_paths()
        self._menu.clear()
        self._menu.setEnabled(bool(paths))
        self._title.setVisible(bool(paths))
        clear_layout(self._buttons)
        for index, path in enumerate(paths):
            emit_path = partial(self.path_selected.emit, path)
            action = self._menu.addAction(
                escape_mnemonics(f"{path.stem}  ({path.parent.name})"), emit_path
            )
            action.setToolTip(format_tooltip(str(path)))
            if index < _MAX_BUTTONS:
                name = path.stem
                if len(name) > _MAX_NAME_LENGTH:
                    name = f"{name[:_MAX_NAME_LENGTH]}…"
                self._buttons.addWidget(create_tool_button(name, emit_path, str(path)))
