"""Adding figures and views to plates, opening and exporting plates, and exporting animations."""

import uuid
from itertools import count
from pathlib import Path

from morpho_core.model.errors import MorphoError
from morpho_core.model.plate import Panel, Plate, select_plates
from morpho_core.model.progress import Progress
from morpho_core.project.contents import Project

from ...context.app_context import AppContext
from ...context.command import Command, MenuGroup, ToolbarGroup
from ...panels.browser import BrowserSection
from ...panels.center import CenterTab
from ...rendering.plates.animation_options import ANIMATION_FORMATS
from ...rendering.view_state import is_flat
from ...state.document import Selection
from ...widgets.controls import confirm_overwrite
from .animation_dialog import AnimationDialog
from .capture import can_capture_chart, can_capture_view, capture_chart, capture_view
from .editor import PlateEditor

_ICON = "layout-grid"
_PLATE_FORMATS = {".pdf": "PDF", ".svg": "SVG, with editable text", ".tiff": "TIFF", ".png": "PNG"}


class PlateController:
    """Panels are added to the plate that was last open, or else to the project's last."""

    def __init__(self, context: AppContext) -> None:
        self.context = context
        self._editor: PlateEditor | None = None
        context.workspace.page_changed.connect(lambda _: context.menus.schedule_update())

    @property
    def editor(self) -> PlateEditor:
        """It is created on first use, which keeps it out of start-up."""
        if self._editor is None:
            context = self.context
            editor = self._editor = PlateEditor(context.document, context.jobs)
            editor.export_requested.connect(self._export_plate)
            editor.new_plate_requested.connect(self.create_plate)
            editor.source_requested.connect(self._open_source)
            editor.plate_removed.connect(context.workspace.show_item_page)
            context.closing.connect(editor.stop_renderer)
        return self._editor

    def open_plate(self, key: str, panel_index: int = 0) -> None:
        self.editor.show_plate(key, panel_index)
        self.context.show_workspace()
        self.context.workspace.show_page(self.editor)
        self.context.workspace.browser.set_current_entry(key)

    def create_plate(self) -> None:
        key, plate = _create_empty_plate(self.context.document.project)
        self.context.document.set_attachment(key, plate, "new plate")
        self.open_plate(key)

    def add_visible_panels(self) -> None:
        """Add the figure, the 3D view, or both if both are visible."""
        context, project = self.context, self.context.document.project
        plates = select_plates(project.attachments)
        key = self.editor.key if self.editor.key in plates else next(reversed(plates), "")
        key, plate = (key, plates[key]) if key else _create_empty_plate(project)
        panels = [capture_chart(context)] if can_capture_chart(context) else []
        panels += [capture_view(context)[0]] if can_capture_view(context) else []
        if not panels:
            return
        try:
            for panel in panels:
                plate = plate.append_panel(panel)
        except MorphoError as error:
            context.messages.show_error(str(error))
            return
        context.document.set_attachment(key, plate, "add to plate")
        self.open_plate(key, len(plate.panels) - 1)

    def export_animation(self) -> None:
        context = self.context
        project, item = context.document.project, context.document.item
        assert item is not None
        panel, view = capture_view(context)
        slider = None if view.slider is None or view.slider.is_discrete else view.slider
        scene = context.viewport.get_view_state().scene
        is_solid = not (is_flat(scene) or scene.gallery)
        if not (slider or is_solid):
            context.messages.show_error(
                "A gallery, or a view in 2D without a slider, cannot be animated."
            )
            return
        dialog = AnimationDialog(context.window, slider, panel.slider_value or 0.0, is_solid)
        if not (options := dialog.ask_options()):
            return
        stem = f"{item.name} - {view.title}"
        if not (path := context.ask_output_path("Export the animation", stem, ANIMATION_FORMATS)):
            return

        def write_animation(progress: Progress) -> None:
            from ...rendering.plates.animation import export_animation

            export_animation(project, item, panel, options, path, progress)

        context.jobs.start("Animating", write_animation, lambda _: self._report_saved(path))

    def _export_plate(self) -> None:
        context, plate = self.context, self.editor.plate
        assert plate is not None
        if not (path := context.ask_output_path("Export the plate", plate.name, _PLATE_FORMATS)):
            return
        project, caption_path = context.document.project, path.with_name(f"{path.stem} caption.txt")
        if not context.validate_output_path(caption_path):
            return
        include_caption = confirm_overwrite(context.window, caption_path)

        def write_plate(progress: Progress) -> None:
            from ...rendering.plates.export import export_plate

            export_plate(project, plate, path, caption_path if include_caption else None, progress)

        remark = ", and its caption beside it" if include_caption else ""
        context.jobs.start("Exporting", write_plate, lambda _: self._report_saved(path, remark))

    def _report_saved(self, path: Path, remark: str = "") -> None:
        self.context.job_status.show_status(f"Saved {path}{remark}")

    def _open_source(self, panel: Panel) -> None:
        context = self.context
        context.document.select(Selection(panel.item_id, specimen=panel.focus))
        context.workspace.show_item_page()
        if panel.kind == "chart":
            context.results.select_chart(panel.key)
            context.workspace.center.show_tab(CenterTab.FIGURE)
        else:
            context.viewport.select_view(panel.key)
            context.workspace.center.show_3d_view()


def install_plates(context: AppContext) -> None:
    controller = PlateController(context)
    context.menus.add_commands(_COMMANDS, controller)
    context.workspace.browser.add_section(
        BrowserSection("Plates", _ICON, _list_plate_names, controller.open_plate)
    )
    for signal in (context.workspace.center.panes_changed, context.viewport.scene_changed):
        signal.connect(context.menus.schedule_update)


def _list_plate_names(project: Project) -> dict[str, str]:
    return {key: plate.name for key, plate in select_plates(project.attachments).items()}


def _create_empty_plate(project: Project) -> tuple[str, Plate]:
    """Return a new attachment key, and a plate with the first unused number."""
    used_names = _list_plate_names(project).values()
    name = next(name for number in count(1) if (name := f"Plate {number}") not in used_names)
    return f"plate {uuid.uuid4().hex}", Plate(name)


_COMMANDS: list[Command[PlateController]] = [
    Command(
        "plates.add",
        "Add to plate",
        MenuGroup.PLATES,
        PlateController.add_visible_panels,
        shortcut="Ctrl+Shift+A",
        get_disabled_reason=lambda controller: (
            ""
            if can_capture_chart(controller.context) or can_capture_view(controller.context)
            else "Open a figure or a 3D view first."
        ),
        icon=_ICON,
        toolbar_group=ToolbarGroup.OUTPUT,
    ),
    Command(
        "plates.new",
        "New plate",
        MenuGroup.PLATES,
        PlateController.create_plate,
        get_disabled_reason=lambda controller: (
            "" if controller.context.document.project.items else "Add some data first."
        ),
    ),
    Command(
        "plates.export_animation",
        "Export animation…",
        MenuGroup.PLATES,
        PlateController.export_animation,
        get_disabled_reason=lambda controller: (
            "" if can_capture_view(controller.context) else "Open a 3D view first."
        ),
    ),
]
