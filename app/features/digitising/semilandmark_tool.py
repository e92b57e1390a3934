"""The tool that draws curves and patches of semilandmarks on a scan, with its panel."""

from functools import cached_property, partial

import numpy as np
from PySide6.QtWidgets import QCheckBox, QDockWidget, QSpinBox, QWidget

import morpho_core as mc
from morpho_core.figures.common.colors import ORANGE, YELLOW
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import format_count
from morpho_core.model.sample import Sample

from ...context.app_context import AppContext
from ...scenes.scene import Layer, Lines, Points
from ...viewport.tools import Pick, Tool
from ...widgets.controls import (
    create_column,
    create_combo_box,
    create_label,
    create_push_button,
    create_row,
    set_optional_text,
)
from ...widgets.settings_form import add_form_row, create_form_layout
from .tool_dock import create_tool_dock

# By title: the minimum number of clicks, the default number of points, and the instructions.
_SHAPES = {
    "Curve": (2, 10, "Click along the curve. Start and end on landmarks to anchor it to them."),
    "Closed curve": (3, 20, "Click round the curve. Start on a landmark to anchor it."),
    "Patch": (3, 50, "Click round the patch."),
    "Whole surface": (0, 200, "The whole scan is filled, with any inner surface."),
}
_PREVIEW_JOB = "semilandmark preview"


class SemilandmarkPanel(QWidget):
    def __init__(self, tool: SemilandmarkTool) -> None:
        super().__init__()
        self.shape_box = create_combo_box("Draw")
        self.shape_box.addItems(list(_SHAPES))
        self.count_box = QSpinBox(minimum=1, maximum=3000)
        self.count_box.setKeyboardTracking(False)
        self.count_box.setAccessibleName("Semilandmarks")
        self.symmetric_box = QCheckBox("On both sides")
        self.symmetric_box.setToolTip("Adds each point's partner. It needs paired landmarks.")
        self.instructions, self.problem = create_label(), create_label(role="warning")
        self.back_button = create_push_button("Remove last click", tool.remove_last_click)
        self.add_button = create_push_button("Add", tool.add_semilandmarks)
        self.add_button.setProperty("role", "primary")
        form = create_form_layout()
        add_form_row(form, "Draw", self.shape_box)
        add_form_row(form, "Semilandmarks", self.count_box)
        next_steps = create_label(
            "Draw on one specimen. Transfer landmarks then places the points on the others, and "
            "Slide semilandmarks slides them on the bone.",
            "hint",
        )
        parts = form, self.symmetric_box, self.instructions, self.problem, None, next_steps
        self.setLayout(
            create_column(*parts, create_row(self.back_button, self.add_button), margin=6)
        )
        self._show_shape_defaults()
        self.shape_box.activated.connect(self._show_shape_defaults)
        for signal in (
            self.shape_box.activated,
            self.count_box.valueChanged,
            self.symmetric_box.toggled,
        ):
            signal.connect(lambda: tool.update_preview())

    def _show_shape_defaults(self) -> None:
        _, point_count, instructions = _SHAPES[self.shape_box.currentText()]
        self.count_box.setValue(point_count)
        self.instructions.setText(instructions)


class SemilandmarkTool(Tool):
    """Collects clicks, previews the points that they give, and adds those to the sample."""

    title = "Semilandmarks"
    icon = "spline"
    disabled_reason = "Select a specimen that has a 3D scan, to draw curves and patches on it."
    hint = "Click the bone to draw a curve or outline a patch. Drag to turn."

    def __init__(self, context: AppContext) -> None:
        self._context, self._document = context, context.document
        self._clicks: list[FloatArray] = []
        self._subject: object = None
        self._preview: Sample | None = None
        self._document.changed.connect(self._follow_document)
        self._document.selection_changed.connect(self._follow_document)

    @cached_property
    def panel(self) -> SemilandmarkPanel:
        return SemilandmarkPanel(self)

    @cached_property
    def _dock(self) -> QDockWidget:
        return create_tool_dock(self._context, self, self.panel)

    def is_available(self) -> bool:
        current = self._document.get_current_specimen()
        return bool(current and current[1].meshes[current[2]] and current[1].dimensions == 3)

    def handle_activation(self) -> None:
        from morpho_core.reconstruction.semilandmarks.addition import find_specimen_pairs

        if current := self._document.get_current_specimen():
            self.panel.symmetric_box.setChecked(bool(find_specimen_pairs(*current[1:])))
        self._dock.show()
        self._dock.raise_()
        self._subject = None
        self._follow_document()

    def handle_deactivation(self) -> None:
        self._context.jobs.cancel(_PREVIEW_JOB)
        self._clicks = []
        self._show_layers()
        self._dock.hide()

    def handle_click(self, pick: Pick) -> None:
        point, current = pick.point, self._document.get_current_specimen()
        if current and pick.key and (landmark := pick.key.landmark) is not None:
            _, sample, row = current
            point = point if sample.missing[row, landmark] else sample.coordinates[row, landmark]
        if point is not None:
            self._clicks.append(point)
            self.update_preview()

    def remove_last_click(self) -> None:
        self._clicks = self._clicks[:-1]
        self.update_preview()

    def add_semilandmarks(self) -> None:
        if self._preview is not None and (current := self._document.get_current_specimen()):
            item, sample, _ = current
            added = format_count(self._preview.landmark_count - sample.landmark_count, "point")
            self._document.edit_sample(item, self._preview, "add semilandmarks")
            self._context.job_status.show_status(f"Added {added}.")

    def update_preview(self) -> None:
        panel, current = self.panel, self._document.get_current_specimen()
        self._context.jobs.cancel(_PREVIEW_JOB)
        self._show_preview(None)
        shape = panel.shape_box.currentText()
        if self._context.viewport.tool is not self or not current:
            return
        if len(self._clicks) < _SHAPES[shape][0]:
            return
        work = partial(
            _add_shape,
            *current[1:],
            shape,
            np.array(self._clicks),
            panel.count_box.value(),
            panel.symmetric_box.isChecked(),
        )
        self._context.jobs.start(
            "",
            lambda _: work(),
            self._show_preview,
            key=_PREVIEW_JOB,
            failed=partial(set_optional_text, panel.problem),
        )

    def _follow_document(self) -> None:
        """Start afresh on another specimen, or after any edit of the sample."""
        current = self._document.get_current_specimen()
        if self._context.viewport.tool is self and current and current[1:] != self._subject:
            is_first = self._subject is None
            self._subject, self._clicks = current[1:], []
            self._context.jobs.cancel(_PREVIEW_JOB)
            self._show_preview(None)
            if is_first:
                self.update_preview()

    def _show_preview(self, preview: Sample | None) -> None:
        self._preview = preview
        set_optional_text(self.panel.problem, "")
        self.panel.add_button.setEnabled(preview is not None)
        self.panel.back_button.setEnabled(bool(self._clicks))
        layers: list[Layer] = []
        if self._clicks:
            layers.append(Points(np.array(self._clicks), YELLOW, size=0.8))
        if preview is not None and (current := self._document.get_current_specimen()):
            _, sample, row = current
            points = preview.coordinates[row]
            layers.append(Points(points[sample.landmark_count :], ORANGE, size=0.6))
            for curve in map(list, preview.scheme.curves[len(sample.scheme.curves) :]):
                layers.append(
                    Lines(np.stack([points[curve[:-1]], points[curve[1:]]], 1), ORANGE, 3)
                )
        self._show_layers(*layers)

    def _show_layers(self, *layers: Layer) -> None:
        if canvas := self._context.viewport.canvas:
            canvas.show_extra_layers(layers)


def _add_shape(
    sample: Sample, row: int, shape: str, clicks: FloatArray, point_count: int, symmetric: bool
) -> Sample:
    if shape in ("Curve", "Closed curve"):
        return mc.add_curve_semilandmarks(
            sample,
            row,
            clicks,
            point_count=point_count,
            closed=shape != "Curve",
            symmetric=symmetric,
        )
    outline = clicks if shape == "Patch" else None
    return mc.add_surface_semilandmarks(
        sample, row, outline, point_count=point_count, symmetric=symmetric
    )
