"""The tool that marks landmarks as missing."""

from ...state.document import Document
from ...state.landmark_edits import toggle_missing
from ...viewport.tools import Pick, Tool


class MarkMissingTool(Tool):
    title = "Mark missing"
    icon = "circle-off"
    disabled_reason = "Select a specimen that has landmarks."
    hint = "Click a landmark to mark it missing, and again to put it back."

    def __init__(self, document: Document) -> None:
        self._document = document

    def is_available(self) -> bool:
        current = self._document.get_current_specimen()
        return current is not None and current[1].landmark_count > 0

    def handle_click(self, pick: Pick) -> None:
        if pick.key and pick.key.landmark is not None:
            toggle_missing(self._document, pick.key.landmark)
