"""The digitising tool and its docks, which are created on first use."""

from functools import cached_property

from PySide6.QtWidgets import QDockWidget

from .photographs.commands import has_photographs, open_screen
from .placement_tool import PlacementTool
from .tool_dock import create_tool_dock


class DigitiseTool(PlacementTool):
    """A placement tool whose panel is visible while the tool is active.

    For photographs, it opens their screen and is deactivated at once.
    """

    disabled_reason = "Select a specimen that has a scan or a photograph, to place its landmarks."

    @cached_property
    def dock(self) -> QDockWidget:
        from .digitiser_panel import DigitiserPanel

        panel = DigitiserPanel(self.context, self)
        panel.edit_requested.connect(self.show_template_editor)
        return create_tool_dock(self.context, self, panel)

    @cached_property
    def template_dock(self) -> QDockWidget:
        from .template_editor import TemplateEditor

        editor = TemplateEditor(self.context)
        dock = self.context.workspace.add_panel("Template", editor)
        dock.visibilityChanged.connect(editor.handle_visibility_change)
        editor.close_requested.connect(dock.hide)
        return dock

    def show_template_editor(self) -> None:
        self.template_dock.show()
        self.template_dock.raise_()
        self.context.data.show_landmark_table()

    def is_available(self) -> bool:
        if has_photographs(self.context):
            return self.context.viewport.tool is not self
        return super().is_available()

    def handle_activation(self) -> None:
        if has_photographs(self.context):
            self.context.viewport.set_tool(None)
            open_screen(self.context)
            return
        self.dock.show()
        self.dock.raise_()
        super().handle_activation()

    def handle_deactivation(self) -> None:
        super().handle_deactivation()
        if "dock" in vars(self):
            self.dock.hide()

    def select_next_landmark(self, after: int = -1) -> None:
        super().select_next_landmark(after)
        if self.context.document.selection.landmark is not None:
            self.context.data.show_landmark_table()
