"""The toolbar: buttons for commands and for the 3D tools, and the search for an analysis."""

from collections import defaultdict
from functools import partial

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QToolBar, QWidget

from ..viewport.opengl import describe_opengl_problem
from ..viewport.panel import ViewportPanel
from ..viewport.tools import Tool
from ..widgets.controls import create_row, format_tooltip
from ..widgets.icons import create_icon
from .command import ToolbarGroup

_ICON_SIZE = QSize(20, 20)
_MARGIN = 3


class Toolbar(QToolBar):
    """Actions are in order of registration within their group."""

    def __init__(self, viewport: ViewportPanel) -> None:
        super().__init__("Toolbar", movable=False, iconSize=_ICON_SIZE)
        self.setObjectName("toolbar")
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        self.changeEvent(QEvent(QEvent.Type.StyleChange))
        self.toggleViewAction().setVisible(False)
        self._viewport = viewport
        self.tool_actions: dict[Tool, QAction] = {}
        self._group_actions: defaultdict[ToolbarGroup, list[QAction]] = defaultdict(list)
        # The separator that ends each group.
        self._separators = {group: self.addSeparator() for group in ToolbarGroup}
        self._end_row = create_row(None)
        self._end_row.setContentsMargins(0, 0, _MARGIN, 0)
        end_widget = QWidget()
        end_widget.setLayout(self._end_row)
        self.addWidget(end_widget)
        self.select_action = self._add_tool_action("Select", "mouse-pointer-2", None)
        self.select_action.setToolTip("Click a landmark or specimen to select it. Drag to rotate.")
        viewport.tools_changed.connect(self._update_tool_actions)
        self._update_tool_actions()

    def add_button(self, group: ToolbarGroup, action: QAction, icon: str, title: str = "") -> None:
        """Add a button for `action`. `title` defaults to the text of its menu entry."""
        action.setIcon(create_icon(icon))
        action.setIconVisibleInMenu(False)
        if title:
            action.setIconText(title)
        self.insertAction(self._separators[group], action)
        self._group_actions[group].append(action)
        self._update_separators()

    def add_history_buttons(self, undo_action: QAction, redo_action: QAction) -> None:
        """Add buttons for Qt's own undo and redo actions, which have no disabled reason."""
        for action, verb in ((undo_action, "undo"), (redo_action, "redo")):
            self.add_button(ToolbarGroup.HISTORY, action, f"{verb}-2", verb.title())
            action.changed.connect(partial(_update_history_tooltip, action, verb))
            _update_history_tooltip(action, verb)

    def add_end_widget(self, widget: QWidget) -> None:
        """Add `widget` at the right end."""
        self._end_row.addWidget(widget)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        # Qt resets the margins with every change of theme.
        if event.type() == QEvent.Type.StyleChange and (layout := self.layout()):
            layout.setContentsMargins(_MARGIN, _MARGIN, _MARGIN, _MARGIN)

    def _add_tool_action(self, title: str, icon: str, tool: Tool | None) -> QAction:
        action = QAction(title, self, checkable=True)
        action.triggered.connect(partial(self._toggle_tool, tool))
        is_transient = tool is not None and not tool.disabled_reason
        group = ToolbarGroup.TRANSIENT_TOOLS if is_transient else ToolbarGroup.TOOLS
        self.add_button(group, action, icon)
        return action

    def _update_separators(self) -> None:
        visible_groups = [
            group
            for group in ToolbarGroup
            if any(action.isVisible() for action in self._group_actions[group])
        ]
        for group, separator in self._separators.items():
            separator.setVisible(group in visible_groups[:-1])

    def _toggle_tool(self, tool: Tool | None) -> None:
        self._viewport.set_tool(None if tool is self._viewport.tool else tool)

    def _update_tool_actions(self) -> None:
        viewport = self._viewport
        self.select_action.setChecked(viewport.tool is None)
        for tool in viewport.tools:
            if tool not in self.tool_actions:
                self.tool_actions[tool] = self._add_tool_action(tool.title, tool.icon, tool)
            is_available = tool.is_available()
            reason = describe_opengl_problem() if is_available else tool.disabled_reason
            action = self.tool_actions[tool]
            action.setVisible(is_available or bool(reason))
            action.setEnabled(is_available and not reason)
            action.setChecked(tool is viewport.tool)
            action.setToolTip(format_tooltip(reason or tool.hint))
        self._update_separators()


def _update_history_tooltip(action: QAction, verb: str) -> None:
    text = action.text() if action.isEnabled() else f"There is nothing to {verb}."
    action.setToolTip(format_tooltip(text))
