"""The tool that sets a tooth's occlusal axis to the viewing direction."""

from dataclasses import replace

from morpho_core.model.progress import Progress
from morpho_core.model.result import Result
from morpho_core.model.sample import Sample
from morpho_core.project.contents import Item

from ...context.app_context import AppContext
from ...viewport.tools import Pick, Tool


class OcclusalAxisTool(Tool):
    title = "Set axis"
    icon = "axis-3d"
    hint = "Turn the crown until you look straight down on it, then click. Shift-click resets it."

    def __init__(self, context: AppContext) -> None:
        self._context, self._document = context, context.document

    def is_available(self) -> bool:
        item = self._document.item
        if item is None or item.task != "topography" or "scans" not in item.sources:
            return False
        return not self._document.project.is_out_of_date(item)

    def handle_click(self, pick: Pick) -> None:
        from morpho_core.surfaces.dental.measurement import remeasure_tooth, replace_occlusal_axis
        from morpho_core.surfaces.dental.result import Topography

        item, project = self._document.item, self._document.project
        canvas = self._context.viewport.canvas
        camera = canvas.get_view_state().camera if canvas else None
        if not (item and camera and isinstance(result := item.value, Topography)):
            return
        ref, focus = item.sources["scans"], self._document.selection.specimen
        source = project.get(ref.item)
        assert source is not None and isinstance(source.value, Sample)
        name = focus if focus in result.names else result.names[0]
        axis = None if pick.has_modifier else camera.frame[2]
        sample = replace_occlusal_axis(source.value, source.value.index(name), axis)
        edited = replace(source, value=sample)
        scans = edited.get_subset(ref.group, ref.specimen)
        assert isinstance(scans, Sample)

        def remeasure_result(progress: Progress) -> Result:
            return remeasure_tooth(result, scans, name, progress)

        def store_result(measured: Result) -> None:
            dependencies = {
                role: dependency.with_digest_of(scans)
                for role, dependency in item.dependencies.items()
            }
            updated = replace(item, value=measured, dependencies=dependencies)
            self._apply_changes({source: edited, item: updated})

        self._context.jobs.start(
            "Measuring from this axis", remeasure_result, store_result, key="occlusal axis"
        )

    def _apply_changes(self, changes: dict[Item, Item]) -> None:
        """Replace each key by its value in one undo step, unless any key has since changed."""
        project = self._document.project
        if all(project.get(old_item.id) is old_item for old_item in changes):
            for new_item in changes.values():
                project = project.with_item(new_item)
            self._document.apply_edit(project, "set occlusal axis")
