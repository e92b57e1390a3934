"""The commands that mark and digitise landmarks, and edit their template."""

from morpho_core.model.sample import Status

from ...context.app_context import AppContext
from ...context.command import Command, MenuGroup
from ...state.document import Document
from ...state.landmark_edits import toggle_missing, toggle_status
from ...viewport.opengl import describe_opengl_problem
from .block_tool import BlockTool
from .digitise_tool import DigitiseTool
from .marking_tool import MarkMissingTool
from .photographs.commands import has_photographs, install_photographs
from .relabelling import get_relabel_disabled_reason, relabel_landmarks
from .review_tool import ReviewTool
from .semilandmark_tool import SemilandmarkTool


def install_digitising(context: AppContext) -> None:
    tool = DigitiseTool(context)
    context.viewport.add_tool(tool)
    for other_tool in (SemilandmarkTool(context), ReviewTool(context), BlockTool(context)):
        context.viewport.add_tool(other_tool)
    context.viewport.add_tool(MarkMissingTool(context.document))
    context.menus.add_commands(_STATUS_COMMANDS, context.document)
    context.menus.add_commands([_RELABEL_COMMAND], context)
    context.menus.add_commands(_TOOL_COMMANDS, tool)
    install_photographs(context)


def _toggle_selected_missing(document: Document) -> None:
    if (landmark_index := document.selection.landmark) is not None:
        toggle_missing(document, landmark_index)


def _toggle_selected_distorted(document: Document) -> None:
    if (landmark_index := document.selection.landmark) is not None:
        toggle_status(document, landmark_index, Status.DISTORTED)


def _get_marking_disabled_reason(document: Document) -> str:
    if document.get_current_specimen() and document.selection.landmark is not None:
        return ""
    return "Select a landmark of a specimen first."


def _get_digitise_disabled_reason(tool: DigitiseTool) -> str:
    if has_photographs(tool.context):
        return ""
    if not tool.is_available():
        return "Select a specimen that has a scan or a photograph first."
    return describe_opengl_problem()


def _get_template_disabled_reason(tool: DigitiseTool) -> str:
    if current := tool.context.document.get_current_specimen():
        _, sample, _ = current
        if sample.landmark_count or sample.has_meshes or sample.photographs:
            return ""
    return "Select a sample of landmarks or scans first."


_STATUS_COMMANDS: list[Command[Document]] = [
    Command(
        "digitising.toggle_missing",
        "Mark missing, or put back",
        MenuGroup.LANDMARKS,
        _toggle_selected_missing,
        shortcut="Ctrl+K",
        get_disabled_reason=_get_marking_disabled_reason,
    ),
    Command(
        "digitising.toggle_distorted",
        "Mark distorted, or put back",
        MenuGroup.LANDMARKS,
        _toggle_selected_distorted,
        get_disabled_reason=_get_marking_disabled_reason,
    ),
]
_RELABEL_COMMAND = Command(
    "digitising.relabel_as_placed",
    "Relabel estimated landmarks as placed…",
    MenuGroup.LANDMARKS,
    relabel_landmarks,
    get_disabled_reason=get_relabel_disabled_reason,
    in_browser_menu=True,
)
_TOOL_COMMANDS: list[Command[DigitiseTool]] = [
    Command(
        "digitising.digitise",
        "Digitise landmarks",
        MenuGroup.LANDMARKS,
        lambda tool: tool.context.viewport.set_tool(tool),
        shortcut="Ctrl+D",
        get_disabled_reason=_get_digitise_disabled_reason,
        in_browser_menu=True,
    ),
    Command(
        "digitising.edit_template",
        "Landmark template",
        MenuGroup.LANDMARKS,
        DigitiseTool.show_template_editor,
        get_disabled_reason=_get_template_disabled_reason,
    ),
]
