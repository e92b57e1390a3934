"""Recording how each item is viewed. It is saved with the project, but is no undo step."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from morpho_core.model.view_settings import ViewNavigation, Viewpoint

from ..scenes.scene import View
from ..state.document import Document


class NavigationStore:
    def __init__(self, document: Document) -> None:
        self._document = document

    def __getitem__(self, item_id: str) -> ViewNavigation:
        navigation = self._document.get_attachment(ViewNavigation.kind, item_id)
        return navigation if isinstance(navigation, ViewNavigation) else ViewNavigation()

    def record_fields(self, item_id: str, **changes: Any) -> None:
        navigation = replace(self[item_id], **changes)
        self._document.record_attachment(ViewNavigation.kind, navigation, item_id)

    def record_slider(self, item_id: str, view: View, value: float) -> None:
        self.record_fields(item_id, sliders=self[item_id].sliders | {view.key: value})

    def record_viewpoint(self, item_id: str, camera_key: str, viewpoint: Viewpoint) -> None:
        self.record_fields(item_id, viewpoints=self[item_id].viewpoints | {camera_key: viewpoint})

    def record_focus(self, item_id: str, focus: str, views: Sequence[View]) -> None:
        """Record a new `focus`, and return paged `views` to the page that has it."""
        if focus != self[item_id].focus:
            paged_keys = {view.key for view in views if view.slider and view.slider.is_discrete}
            saved_sliders = self[item_id].sliders.items()
            sliders = {key: value for key, value in saved_sliders if key not in paged_keys}
            self.record_fields(item_id, focus=focus, sliders=sliders)
