"""The options of a plate, and of its selected panel."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import (
    QAbstractSpinBox,
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFormLayout,
    QLineEdit,
    QSpinBox,
    QWidget,
)

from morpho_core.model.plate import (
    MAX_PLATE_DPI,
    MAX_PLATE_WIDTH_MM,
    MIN_PLATE_DPI,
    MIN_PLATE_WIDTH_MM,
    Panel,
    Plate,
)
from morpho_core.model.sample import Sample
from morpho_core.model.styles import JOURNAL_WIDTHS_MM
from morpho_core.project.contents import Project

from ...rendering.plates.contents import PanelOptions
from ...widgets.controls import (
    create_combo_box,
    create_label,
    create_push_button,
    create_row,
    create_toggle_button,
    format_tooltip,
)

THREE_STANDARD_VIEWS = ("front", "side", "top")
_DIRECTIONS = (*THREE_STANDARD_VIEWS, "base")
_LETTER_STYLES = {"A": "A, B, C", "a": "a, b, c", "(a)": "(a), (b), (c)", "none": "None"}
_SHAPE_STYLES = {
    "surface": "Warped scan",
    "wireframe": "Wireframes",
    "grid": "Deformation grids",
    "lollipops": "Lollipops",
}
_ORIENTATION_HINT = "The views get their anatomical names once you set the sample's orientation."
_MAX_LISTED_SCANS = 200


class _Form(QWidget):
    """Controls that are bound to the fields of a frozen dataclass."""

    # With the new values by field name.
    edited = Signal(dict)

    def __init__(self) -> None:
        super().__init__()
        self._form = QFormLayout(self, verticalSpacing=5)
        self._form.setContentsMargins(0, 0, 0, 0)
        self._setters: dict[str, tuple[QWidget, Callable[[Any], object]]] = {}

    def _emit_value(self, field: str, value: object) -> None:
        self.edited.emit({field: value})

    def _bind_text(self, field: str, placeholder: str = "") -> QLineEdit:
        edit = QLineEdit(placeholderText=placeholder, maxLength=200)

        def commit_text() -> None:
            if edit.isModified():
                edit.setModified(False)
                self._emit_value(field, edit.text().strip())

        edit.editingFinished.connect(commit_text)
        # A preview that arrives during typing must not discard the text.
        self._setters[field] = edit, lambda text: None if edit.isModified() else edit.setText(text)
        return edit

    def _bind_check_box(self, field: str, title: str, help: str = "") -> QCheckBox:
        box = QCheckBox(title)
        box.setToolTip(format_tooltip(help))
        box.toggled.connect(partial(self._emit_value, field))
        self._setters[field] = box, box.setChecked
        return box

    def _bind_spin_box[T: (QSpinBox, QDoubleSpinBox)](self, field: str, box: T) -> T:
        box.setKeyboardTracking(False)
        box.valueChanged.connect(partial(self._emit_value, field))
        self._setters[field] = box, box.setValue
        return box

    def _bind_combo_box(self, field: str, name: str, titles: Mapping[str, str]) -> QComboBox:
        box = create_combo_box(name, 8)
        _set_choices(box, titles)
        box.activated.connect(lambda: self._emit_value(field, box.currentData()))
        self._setters[field] = box, lambda value: box.setCurrentIndex(max(box.findData(value), 0))
        return box

    def _show_values(self, source: object) -> None:
        for field, (widget, set_value) in self._setters.items():
            with QSignalBlocker(widget):
                set_value(getattr(source, field))


class PlateForm(_Form):
    def __init__(self) -> None:
        super().__init__()
        self.name = self._bind_text("name")
        self.width_buttons = {
            width: create_toggle_button(
                str(width), help.capitalize(), partial(self._emit_value, "width_mm", float(width))
            )
            for width, help in JOURNAL_WIDTHS_MM.items()
        }
        self.width_box = self._bind_spin_box(
            "width_mm",
            QDoubleSpinBox(
                minimum=MIN_PLATE_WIDTH_MM, maximum=MAX_PLATE_WIDTH_MM, decimals=0, suffix=" mm"
            ),
        )
        self.width_box.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
        self.width_box.setAccessibleName("Width")
        self.letters = self._bind_combo_box("letter_style", "Letters", _LETTER_STYLES)
        self.dpi = self._bind_spin_box(
            "dpi",
            QSpinBox(minimum=MIN_PLATE_DPI, maximum=MAX_PLATE_DPI, singleStep=100, suffix=" dpi"),
        )
        self.dpi.setToolTip("Of a TIFF or PNG, and of the 3D views in a PDF or SVG.")
        self.share_scales = self._bind_check_box(
            "share_scales",
            "Share scales and legends",
            "Views of like size in one unit get one scale, maps of one quantity one colour bar, "
            "and a row of charts one legend.",
        )
        self._form.addRow("Name", self.name)
        self._form.addRow("Width", create_row(*self.width_buttons.values(), self.width_box))
        self._form.addRow("Letters", self.letters)
        self._form.addRow("Resolution", self.dpi)
        self._form.addRow(self.share_scales)

    def show_plate(self, plate: Plate) -> None:
        self._show_values(plate)
        for width, button in self.width_buttons.items():
            button.setChecked(width == plate.width_mm)


class PanelForm(_Form):
    def __init__(self) -> None:
        super().__init__()
        self.title = self._bind_text("title", "None")
        self.three_views_button = create_push_button(
            "Three standard views",
            partial(self._emit_value, "directions", THREE_STANDARD_VIEWS),
            "Show it from the front, the side and the top, at one scale.",
        )
        help = "With none pressed, the view is as you added it."
        self.direction_buttons = {
            direction: create_toggle_button(direction.title(), help, self._emit_directions)
            for direction in _DIRECTIONS
        }
        self._orientation_hint = create_label(_ORIENTATION_HINT, "hint")
        self._direction_row = create_row(*self.direction_buttons.values())
        self.slider_value = self._bind_spin_box("slider_value", QDoubleSpinBox(singleStep=0.5))
        self.scale_bar = self._bind_check_box("show_scale_bar", "Scale bar")
        self.legend = self._bind_check_box("show_legend", "Legend")
        self.landmarks = self._bind_check_box("show_landmarks", "Landmarks")
        self._toggle_row = create_row(self.scale_bar, self.legend, self.landmarks, None)
        self.show_shapes = QCheckBox("Shapes at the ends of the axes")
        self.show_shapes.clicked.connect(
            lambda is_checked: self._emit_value("axis_shapes", "auto" if is_checked else "none")
        )
        self.shape_style = self._bind_combo_box("axis_shapes", "Drawn as", {})
        self.scan = create_combo_box("Scan to warp", 8)
        self.scan.activated.connect(self._emit_scan)
        self.shape_direction = self._bind_combo_box(
            "shape_direction", "Seen from", {name: name.title() for name in _DIRECTIONS}
        )
        self.magnification = self._bind_spin_box(
            "magnification", QDoubleSpinBox(minimum=0.1, maximum=100, decimals=1, prefix="×")
        )
        self._form.addRow("Title", self.title)
        self._form.addRow(self.three_views_button)
        self._form.addRow(self._direction_row)
        self._form.addRow(self._orientation_hint)
        self._form.addRow("Slider", self.slider_value)
        self._form.addRow(self._toggle_row)
        self._form.addRow(self.show_shapes)
        self._form.addRow("Drawn as", self.shape_style)
        self._form.addRow("Scan", self.scan)
        self._form.addRow("Seen from", self.shape_direction)
        self._form.addRow("Magnified", self.magnification)

    def show_panel(self, panel: Panel, options: PanelOptions, project: Project) -> None:
        form, slider = self._form, options.slider
        has_shapes = bool(options.shape_styles) and panel.axis_shapes != "none"
        _set_choices(self.shape_style, {name: _SHAPE_STYLES[name] for name in options.shape_styles})
        scans = _list_scans(project, options.scan_landmark_count) if has_shapes else {}
        _set_choices(self.scan, {json.dumps(["", ""]): "Automatic", **scans})
        scan_key = json.dumps([panel.scan_item_id, panel.scan_specimen])
        self.scan.setCurrentIndex(max(self.scan.findData(scan_key), 0))
        if slider:
            with QSignalBlocker(self.slider_value):
                self.slider_value.setRange(slider.low, slider.high)
            form.labelForField(self.slider_value).setProperty("text", slider.title)
        start = slider.start if slider else 0.0
        self._show_values(
            replace(panel, slider_value=start) if panel.slider_value is None else panel
        )
        self.show_shapes.setChecked(has_shapes)
        for direction, button in self.direction_buttons.items():
            button.setChecked(direction in panel.directions)
        is_solid_view = options.has_directions and panel.kind == "view"
        form.setRowVisible(self.three_views_button, is_solid_view)
        form.setRowVisible(self._direction_row, is_solid_view)
        form.setRowVisible(self.slider_value, slider is not None)
        self.scale_bar.setVisible(panel.kind == "view")
        needs_orientation = is_solid_view and bool(panel.directions) and not options.is_anatomical
        form.setRowVisible(self._orientation_hint, needs_orientation)
        self.landmarks.setVisible(options.has_landmarks_on_surface)
        form.setRowVisible(self.show_shapes, bool(options.shape_styles))
        form.setRowVisible(self.shape_style, has_shapes)
        form.setRowVisible(self.scan, bool(scans) or (has_shapes and bool(panel.scan_item_id)))
        form.setRowVisible(self.shape_direction, has_shapes and options.has_directions)
        form.setRowVisible(self.magnification, has_shapes)

    def _emit_directions(self) -> None:
        buttons = self.direction_buttons
        self._emit_value("directions", tuple(name for name in buttons if buttons[name].isChecked()))

    def _emit_scan(self) -> None:
        item_id, specimen = json.loads(self.scan.currentData())
        self.edited.emit(
            {"scan_item_id": item_id, "scan_specimen": specimen, "axis_shapes": "auto"}
        )


def _set_choices(box: QComboBox, titles: Mapping[str, str]) -> None:
    if [(box.itemData(row), box.itemText(row)) for row in range(box.count())] != [*titles.items()]:
        box.clear()
        for value, title in titles.items():
            box.addItem(title, value)


def _list_scans(project: Project, landmark_count: int) -> dict[str, str]:
    """Return the names of the scans with `landmark_count` landmarks, by JSON [item id, name]."""
    scans = [
        (json.dumps([item.id, name]), name)
        for item in project.items
        if isinstance(sample := item.value, Sample) and sample.landmark_count == landmark_count > 0
        for name, mesh in zip(sample.names, sample.meshes, strict=True)
        if mesh is not None
    ]
    return dict(scans[:_MAX_LISTED_SCANS])
