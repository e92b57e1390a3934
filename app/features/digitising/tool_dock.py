"""The dock of a 3D tool."""

from PySide6.QtWidgets import QDockWidget, QWidget

from ...context.app_context import AppContext
from ...viewport.tools import Tool


def create_tool_dock(context: AppContext, tool: Tool, panel: QWidget) -> QDockWidget:
    """Add a hidden dock for `panel`. Closing it deactivates `tool`."""
    dock = context.workspace.add_panel(tool.title, panel)

    def deactivate_if_closed() -> None:
        if dock.isHidden() and context.viewport.tool is tool:
            context.viewport.set_tool(None)

    dock.toggleViewAction().toggled.connect(deactivate_if_closed)
    return dock
