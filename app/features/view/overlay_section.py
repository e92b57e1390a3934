"""The controls that add other specimens to the view: overlaid, or warped to the landmarks."""

from dataclasses import replace
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFormLayout, QMenu, QToolButton

from morpho_core.model.sample import Sample
from morpho_core.model.view_settings import SpecimenRef, Superimposition
from morpho_core.project.contents import Ref

from ...context.app_context import AppContext
from ...scenes.scene import Scene
from ...widgets.controls import (
    create_combo_box,
    create_label,
    create_row,
    create_tool_button,
    escape_mnemonics,
    format_tooltip,
    set_optional_text,
)
from .section import Section, create_check_box
from .specimen_dialog import SpecimenDialog, list_specimens

MAX_OVERLAY_COUNT = 5
_METHOD_TITLES: dict[Superimposition, str] = {
    "landmarks": "By landmarks",
    "surface": "By surface",
    "none": "Not at all",
}


class OverlaySection(Section):
    def __init__(self, context: AppContext) -> None:
        super().__init__("Other specimens", context)
        self.add_button = create_tool_button(
            "Overlay…", self._add_specimens, "Draw other specimens over this one."
        )
        self.warp_button = create_tool_button("Warp a scan…", self._choose_scan)
        self.remove_button = create_tool_button("Remove", lambda: None)
        self.remove_menu = QMenu(self)
        self.remove_button.setMenu(self.remove_menu)
        self.remove_button.setProperty("role", "menu")
        self.remove_button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.method_box = create_combo_box("Superimposition", 8)
        self.method_box.addItems(list(_METHOD_TITLES.values()))
        self.size_box = create_check_box(
            "Scale to the same size",
            "Scale each overlay to the displayed specimen, whose size is kept.",
            lambda is_checked: self._edit(match_size=is_checked),
        )
        self.distance_box = create_check_box(
            "Distance map",
            "Colour the displayed specimen by its distance to the first overlay.",
            lambda is_checked: self._edit(show_distances=is_checked),
        )
        self.notes = create_label()
        self.notes.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 2, 0, 0)
        self._form.addRow(create_row(self.add_button, self.warp_button, self.remove_button, None))
        self._form.addRow("Superimpose", self.method_box)
        for widget in (self.size_box, self.distance_box, self.notes):
            self._form.addRow(widget)
        self.method_box.activated.connect(
            lambda index: self._edit(superimposition=list(_METHOD_TITLES)[index])
        )
        self.remove_menu.aboutToShow.connect(self._fill_remove_menu)

    def show_scene(self, scene: Scene) -> None:
        self.setVisible(scene.anatomy is not None)
        if scene.anatomy is None:
            return
        style = self._viewport.view_style
        overlay = style.overlay
        self.add_button.setEnabled(len(overlay.specimens) < MAX_OVERLAY_COUNT)
        self.warp_button.setVisible(scene.anatomy.mesh is None)
        self.warp_button.setToolTip(format_tooltip("Show a scan, warped to these landmarks."))
        self.remove_button.setVisible(bool(overlay.specimens or style.warped_scan))
        self.method_box.setCurrentText(_METHOD_TITLES[overlay.superimposition])
        self.size_box.setChecked(overlay.match_size)
        self.size_box.setEnabled(overlay.superimposition != "none")
        self.distance_box.setChecked(overlay.show_distances)
        for widget in (self.method_box, self.size_box, self.distance_box):
            self._form.setRowVisible(widget, bool(overlay.specimens))
        set_optional_text(self.notes, "\n".join(scene.notes))

    def _edit(self, **changes: Any) -> None:
        overlay = replace(self._viewport.view_style.overlay, **changes)
        self._viewport.set_view_style("change overlay", overlay=overlay)

    def _add_specimens(self) -> None:
        overlay, document = self._viewport.view_style.overlay, self._context.document
        excluded = set(overlay.specimens)
        if current := document.get_current_specimen():
            excluded.add(SpecimenRef(current[0].id, current[1].names[current[2]]))
        specimens = {
            title: ref
            for title, ref in list_specimens(document.project).items()
            if ref not in excluded
        }
        if not specimens:
            self._context.messages.show_warning("There is no other specimen. Open one first.")
        elif refs := SpecimenDialog(self, "Overlay specimens", specimens, True).ask_specimens():
            self.add_overlays(refs)

    def add_overlays(self, refs: list[SpecimenRef]) -> None:
        overlay, method = self._viewport.view_style.overlay, None
        specimens = (*overlay.specimens, *refs)
        if len(specimens) > MAX_OVERLAY_COUNT:
            self._context.messages.show_warning(
                f"At most {MAX_OVERLAY_COUNT} specimens can be overlaid, not {len(specimens)}."
            )
            return
        if not overlay.specimens:
            method = self._choose_method(refs[0])
        self._edit(specimens=specimens, superimposition=method or overlay.superimposition)

    def _choose_method(self, ref: SpecimenRef) -> Superimposition:
        """Return "landmarks" if `ref` shares enough of them with the scene, or else "surface"."""
        from morpho_core.registration.rigid.anatomy_pose import fit_landmark_pose, get_anatomy

        sample = self._context.document.project.resolve(Ref(ref.item, specimen=ref.specimen))
        anatomy = self._viewport.get_view_state().scene.anatomy
        assert isinstance(sample, Sample) and anatomy is not None
        return "landmarks" if fit_landmark_pose(get_anatomy(sample, 0), anatomy) else "surface"

    def _choose_scan(self) -> None:
        anatomy = self._viewport.get_view_state().scene.anatomy
        assert anatomy is not None
        landmark_count = len(anatomy.landmarks)
        if not (scans := list_specimens(self._context.document.project, landmark_count)):
            self._context.messages.show_warning(
                f"No scan has these {landmark_count} landmarks. Open one, with its landmark file."
            )
        elif refs := SpecimenDialog(self, "Warp a scan", scans, False).ask_specimens():
            self._viewport.set_view_style("warp a scan", warped_scan=refs[0])

    def _fill_remove_menu(self) -> None:
        style = self._viewport.view_style
        self.remove_menu.clear()
        for ref in style.overlay.specimens:
            others = tuple(other for other in style.overlay.specimens if other != ref)
            action = self.remove_menu.addAction(escape_mnemonics(ref.specimen))
            action.triggered.connect(lambda *_, refs=others: self._edit(specimens=refs))
        if style.warped_scan:
            self.remove_menu.addAction("Warped scan").triggered.connect(
                lambda: self._viewport.set_view_style("remove warped scan", warped_scan=None)
            )
