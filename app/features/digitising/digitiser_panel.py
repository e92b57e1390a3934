"""The panel that steps through a template, one landmark at a time."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from morpho_core.model.sample import Sample, Status
from morpho_core.model.table import SelectionKey

from ...context.app_context import AppContext
from ...state.landmark_edits import toggle_status
from ...widgets.controls import (
    create_column,
    create_label,
    create_push_button,
    create_row,
    set_optional_text,
)
from .guide_view import GuideView
from .placement_tool import PlacementTool
from .template_chooser import TemplateChooser

_STATUS_HINTS = {
    Status.OBSERVED: "Observed. Drag it to move it.",
    Status.PLACED: "Placed automatically. Drag it to make it an observed landmark.",
    Status.MIRRORED: "Mirrored. Drag it to make it an observed landmark.",
    Status.ESTIMATED: "Estimated. Drag it to make it an observed landmark.",
    Status.MISSING: "Marked missing. Analyses do not use this position.",
    Status.DISTORTED: "Marked distorted. Analyses do not use this position.",
}


class DigitiserPanel(QWidget):
    edit_requested = Signal()

    def __init__(self, context: AppContext, tool: PlacementTool) -> None:
        super().__init__()
        self._document, self._tool = context.document, tool
        self.templates = TemplateChooser(context)
        self.guide = GuideView(context.document, context.jobs)
        context.closing.connect(self.guide.canvas.close)
        self.heading, self.definition = create_label(role="headline"), create_label()
        self.state = create_label(role="hint")
        self.back_button = create_push_button(
            "Back", lambda: self._step_selection(-1), "The landmark before."
        )
        self.next_button = create_push_button(
            "Next", lambda: self._step_selection(1), "The landmark after."
        )
        self.delete_button = create_push_button(
            "Delete", self._delete_landmark, "Take it off, to place it again."
        )
        self.missing_button = create_push_button(
            "Missing", lambda: self._mark_landmark(Status.MISSING), "The bone is lost here."
        )
        self.distorted_button = create_push_button(
            "Distorted",
            lambda: self._mark_landmark(Status.DISTORTED),
            "The bone is there, but displaced. The position is kept, and not used.",
        )
        self.missing_button.setCheckable(True)
        self.distorted_button.setCheckable(True)
        self.next_specimen_button = create_push_button("Next specimen", self._select_next_specimen)
        self._build_layout()
        self._document.changed.connect(self._update_controls)
        self._document.selection_changed.connect(self._update_controls)
        self._update_controls()

    def _build_layout(self) -> None:
        edit_button = create_push_button("Edit template", self.edit_requested.emit)
        # The minimum height fits a long definition, so that the buttons do not move.
        description = QWidget()
        description.setLayout(create_column(self.heading, self.definition, self.state, None))
        description.setMinimumHeight(9 * self.fontMetrics().lineSpacing())
        layout = create_column(
            create_row(self.templates, edit_button),
            self.guide,
            description,
            create_row(self.back_button, self.next_button),
            create_row(self.missing_button, self.distorted_button, self.delete_button),
            self.next_specimen_button,
            margin=6,
        )
        layout.setStretch(1, 1)
        self.setLayout(layout)

    def _update_controls(self) -> None:
        if not (current := self._document.get_current_specimen()):
            return
        _, sample, specimen_index = current
        landmark_index = self._document.selection.landmark if sample.landmark_count else None
        has_position = landmark_index is not None and self._tool.has_position(landmark_index)
        status = (
            Status(int(sample.status[specimen_index, landmark_index])) if has_position else None
        )
        heading, definition, state = _describe_landmark(
            sample, specimen_index, landmark_index, status
        )
        self.heading.setText(heading)
        set_optional_text(self.definition, definition)
        set_optional_text(self.state, state)
        self.back_button.setEnabled(sample.landmark_count > 0 and landmark_index != 0)
        self.next_button.setEnabled(landmark_index is not None)
        self.delete_button.setEnabled(has_position)
        self.missing_button.setEnabled(landmark_index is not None)
        self.missing_button.setChecked(status == Status.MISSING)
        self.distorted_button.setEnabled(has_position)
        self.distorted_button.setChecked(status == Status.DISTORTED)
        self.next_specimen_button.setVisible(len(sample) > 1)
        self.next_specimen_button.setEnabled(any(sample.meshes[specimen_index + 1 :]))

    def _step_selection(self, offset: int) -> None:
        if current := self._document.get_current_specimen():
            _, sample, specimen_index = current
            landmark_index, landmark_count = (
                self._document.selection.landmark,
                sample.landmark_count,
            )
            next_index = (landmark_count if landmark_index is None else landmark_index) + offset
            self._document.select_key(
                SelectionKey(
                    sample.names[specimen_index],
                    next_index if next_index < landmark_count else None,
                )
            )

    def _delete_landmark(self) -> None:
        if (landmark_index := self._document.selection.landmark) is not None:
            self._tool.set_position(landmark_index, None, "delete landmark")

    def _mark_landmark(self, status: Status) -> None:
        if (landmark_index := self._document.selection.landmark) is None:
            return
        if self._tool.has_position(landmark_index):
            toggle_status(self._document, landmark_index, status)
        else:
            self._tool.select_next_landmark(landmark_index)

    def _select_next_specimen(self) -> None:
        if current := self._document.get_current_specimen():
            _, sample, specimen_index = current
            next_index = next(
                index for index in range(specimen_index + 1, len(sample)) if sample.meshes[index]
            )
            self._document.select_key(SelectionKey(sample.names[next_index]))


def _describe_landmark(
    sample: Sample, specimen_index: int, landmark_index: int | None, status: Status | None
) -> tuple[str, str, str]:
    """Return the heading, definition and instruction. `status` is `None` without a position."""
    landmark_count, scheme = sample.landmark_count, sample.scheme
    if not landmark_count:
        return "No landmarks yet", "", "Choose Use a template, or Edit template to make your own."
    if sample.meshes[specimen_index] is None:
        return sample.names[specimen_index], "", "It has no scan to place landmarks on."
    if landmark_index is None:
        placed_count = int((~sample.missing[specimen_index]).sum())
        remainder_note = " The rest count as missing." if placed_count < landmark_count else ""
        return (
            f"{placed_count} of {landmark_count} have a position",
            "",
            f"Select a landmark to change it.{remainder_note}",
        )
    name, ordinal = scheme.names[landmark_index], f"{landmark_index + 1} of {landmark_count}"
    return (
        f"Landmark {ordinal}" if name == str(landmark_index + 1) else f"{ordinal}: {name}",
        scheme.descriptions[landmark_index] if scheme.descriptions else "",
        "Click the bone to place it." if status is None else _STATUS_HINTS[status],
    )
