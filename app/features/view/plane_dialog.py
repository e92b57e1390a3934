"""Choosing the three landmarks of an anatomical plane, from lists or by clicking them in 3D."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QFormLayout

from morpho_core.model.errors import MorphoError
from morpho_core.model.orientation import PlaneKind

from ...context.app_context import AppContext
from ...viewport.tools import Pick
from ...widgets.controls import create_combo_box, create_label, set_optional_text
from .orienting import find_orientation, orient_by_landmarks

# Each plane's title, and what its three landmarks are.
_PLANES: dict[PlaneKind, tuple[str, tuple[str, str, str]]] = {
    "horizontal": (
        "Horizontal, such as the Frankfurt plane",
        ("Left (porion)", "Right (porion)", "In front (orbitale)"),
    ),
    "sagittal": ("Sagittal, such as the midline", ("Front", "Back", "Above those two")),
    "coronal": ("Coronal, as for a long bone", ("Top", "Bottom", "Toward the body's left")),
}
_FRANKFURT_NAMES = ("porion left", "porion right", "orbitale left")


class PlaneDialog(QDialog):
    """It is not modal, so that the specimen can be turned and clicked."""

    def __init__(self, context: AppContext) -> None:
        super().__init__(context.window)
        self.setWindowTitle("Orient by three landmarks")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._context, self._next_index = context, 0
        anatomy, canvas = context.viewport.get_view_state().scene.anatomy, context.viewport.canvas
        source = find_orientation(context)
        assert anatomy and canvas and source
        self.plane_box = create_combo_box("Plane", 30)
        self.plane_box.addItems([title for title, _ in _PLANES.values()])
        self.landmark_boxes = [create_combo_box(f"Landmark {number}") for number in (1, 2, 3)]
        self._labels = [create_label() for _ in self.landmark_boxes]
        self.error = create_label(role="error")
        self.error.hide()
        self.buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
        )
        form = QFormLayout(self)
        hint = "Choose each landmark, or click them in this order in the 3D view."
        form.addRow(create_label(hint, "hint"))
        form.addRow("Plane", self.plane_box)
        names: tuple[str, ...] = _FRANKFURT_NAMES
        if source.setting and source.setting.plane_landmarks:
            names = source.setting.plane_landmarks
            self.plane_box.setCurrentIndex(list(_PLANES).index(source.setting.plane_kind))
        for label, box, name in zip(self._labels, self.landmark_boxes, names, strict=True):
            label.setWordWrap(False)
            box.addItems(anatomy.landmark_names)
            box.setCurrentIndex(box.findText(name, Qt.MatchFlag.MatchFixedString))
            form.addRow(label, box)
        form.addRow(self.error)
        form.addRow(self.buttons)
        self._show_titles()
        self.plane_box.currentIndexChanged.connect(self._show_titles)
        self.buttons.accepted.connect(self._apply_plane)
        self.buttons.rejected.connect(self.reject)
        canvas.clicked.connect(self._take_landmark)
        context.viewport.views_changed.connect(self._close_for_other_item)
        self._item_id = context.document.selection.item
        context.viewport.set_tool(None)

    def _show_titles(self) -> None:
        _, titles = list(_PLANES.values())[self.plane_box.currentIndex()]
        for label, title in zip(self._labels, titles, strict=True):
            label.setText(title)

    def _take_landmark(self, pick: Pick) -> None:
        if pick.key and pick.key.landmark is not None:
            self.landmark_boxes[self._next_index].setCurrentIndex(pick.key.landmark)
            self._next_index = (self._next_index + 1) % len(self.landmark_boxes)

    def _close_for_other_item(self) -> None:
        if self._context.document.selection.item != self._item_id:
            self.reject()

    def _apply_plane(self) -> None:
        names = [box.currentText() for box in self.landmark_boxes]
        if len(set(names) - {""}) < len(names):
            set_optional_text(self.error, "Choose three different landmarks.")
            return
        try:
            orient_by_landmarks(self._context, list(_PLANES)[self.plane_box.currentIndex()], names)
        except MorphoError as error:
            set_optional_text(self.error, str(error))
        else:
            self.accept()
