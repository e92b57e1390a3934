"""The tool that steps through automatically placed landmarks, least certain first."""

from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, cast

import numpy as np
from PySide6.QtWidgets import QDockWidget, QWidget

from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.review_marks import AcceptedLandmarks
from morpho_core.model.sample import Sample, Status
from morpho_core.model.table import SelectionKey, format_length
from morpho_core.project.contents import Item

from ...context.app_context import AppContext
from ...panels.center import CenterTab
from ...state.document import Selection
from ...widgets.controls import create_column, create_label, create_push_button, create_row
from .placement_tool import PlacementTool
from .tool_dock import create_tool_dock

if TYPE_CHECKING:
    from morpho_core.shapespace.comparison.landmark_transfer import LandmarkTransfer

_CORRECTION_JOB = "review corrections"


class ReviewPanel(QWidget):
    def __init__(self, context: AppContext, tool: ReviewTool) -> None:
        # Imported here, so that the window shows before VTK is loaded.
        from .guide_view import GuideView

        super().__init__()
        self.guide = GuideView(context.document, context.jobs)
        context.closing.connect(self.guide.canvas.close)
        self.heading, self.details = create_label(role="headline"), create_label()
        self.progress = create_label(role="hint")
        self.accept_button = create_push_button(
            "Accept", tool.accept_point, "Keep it where it is, and go to the next."
        )
        self.accept_button.setProperty("role", "primary")
        self.missing_button = create_push_button(
            "Missing", tool.reject_point, "The bone is lost here."
        )
        buttons = create_row(self.missing_button, self.accept_button)
        layout = create_column(
            self.guide, self.heading, self.details, self.progress, buttons, margin=6
        )
        layout.setStretch(0, 1)
        self.setLayout(layout)


class ReviewTool(PlacementTool):
    """Edits a sample made from a transfer. Each correction places the unreviewed points again."""

    title = "Review"
    icon = "list-checks"
    hint = "Accept the marked landmark, or drag it to where it belongs."

    def __init__(self, context: AppContext) -> None:
        self._transfer: LandmarkTransfer | None = None
        self._expected_errors: FloatArray = np.zeros((0, 0))
        self._item_id = ""
        self._reviewed_state = b""
        super().__init__(context)

    @cached_property
    def panel(self) -> ReviewPanel:
        return ReviewPanel(self.context, self)

    @cached_property
    def _dock(self) -> QDockWidget:
        return create_tool_dock(self.context, self, self.panel)

    def is_available(self) -> bool:
        is_active = self.context.viewport.tool is self and bool(self._item_id)
        if is_active and self._document.selection.item != self._item_id:
            return False
        return self._find_transfer() is not None

    def handle_activation(self) -> None:
        transfer, item = self._find_transfer(), self._document.item
        assert transfer and item and transfer.expected_errors is not None
        if item.value is transfer:
            (item,) = self._document.add_samples({"Reviewed landmarks": transfer.sample}, "review")
        self._transfer, self._expected_errors = transfer, transfer.expected_errors
        assert isinstance(item.value, Sample)
        self._item_id, self._reviewed_state = item.id, _get_reviewed_state(item.value)
        self._dock.show()
        self._dock.raise_()
        self.context.data.show_landmark_table()
        self.context.workspace.center.show_tab(CenterTab.VIEW)
        self._update_selection()
        self.select_next_landmark()

    def handle_deactivation(self) -> None:
        self._transfer, self._item_id = None, ""
        self._dock.hide()

    def accept_point(self) -> None:
        current, landmark = self._document.get_current_specimen(), self._document.selection.landmark
        if current and landmark is not None:
            item, sample, row = current
            if np.isfinite(self._get_unreviewed_errors(sample)[row, landmark]):
                accepted, specimen = dict(_get_accepted_names(item)), sample.names[row]
                accepted[specimen] = (*accepted.get(specimen, ()), sample.scheme.names[landmark])
                marks = AcceptedLandmarks(accepted)
                self._document.set_attachment(marks.kind, marks, "accept landmark", item.id)
        self.select_next_landmark()

    def reject_point(self) -> None:
        if (landmark := self._document.selection.landmark) is not None:
            self.set_position(landmark, None, "mark missing")
        self.select_next_landmark()

    def select_next_landmark(self, after: int = -1) -> None:
        if current := self._document.get_current_specimen():
            sample = current[1]
            errors = self._get_unreviewed_errors(sample)
            if np.isnan(errors).all():
                self._document.select(Selection(self._item_id, specimen=sample.names[current[2]]))
            else:
                row, landmark = divmod(int(np.nanargmax(errors)), sample.landmark_count)
                self._document.select_key(SelectionKey(sample.names[row], landmark))
            self._update_panel()
            self._face_selected_point()

    def _find_transfer(self) -> LandmarkTransfer | None:
        """Return the selected transfer, or the newest of the selected sample's scans."""
        selected = self._document.item
        for item in reversed(self._document.project.items if selected else ()):
            transfer = cast("LandmarkTransfer", item.value)
            if item.task != "transfer_landmarks" or transfer.expected_errors is None:
                continue
            assert selected is not None
            if item is selected or (
                isinstance(selected.value, Sample) and _is_made_from(selected.value, transfer)
            ):
                return transfer
        return None

    def _get_unreviewed_errors(self, sample: Sample) -> FloatArray:
        """Return the expected error of each point that awaits review, and NaN for the others."""
        errors = np.where(
            sample.status == Status.PLACED, self._expected_errors[: len(sample)], np.nan
        )
        errors[_get_accepted_mask(self._document.project.get(self._item_id), sample)] = np.nan
        return errors

    def _update_selection(self) -> None:
        current, transfer = self._document.get_current_specimen(), self._transfer
        if transfer is None or current is None or not self.is_available():
            return
        sample = current[1]
        if (state := _get_reviewed_state(sample)) != self._reviewed_state:
            self._reviewed_state = state
            self.context.jobs.start(
                "Applying the corrections",
                lambda _: transfer.apply_corrections(sample),
                partial(self._store_corrections, self._item_id, state),
                key=_CORRECTION_JOB,
            )
        self._update_panel()

    def _store_corrections(self, item_id: str, state: bytes, corrected: LandmarkTransfer) -> None:
        item = self._document.project.get(item_id)
        if not item or not isinstance(sample := item.value, Sample):
            return
        if _get_reviewed_state(sample) != state:
            return
        move_mask = (sample.status == Status.PLACED) & corrected.filled_mask[: len(sample)]
        move_mask &= ~_get_accepted_mask(item, sample)
        coordinates = np.where(
            move_mask[..., None], corrected.sample.coordinates, sample.coordinates
        )
        if item_id == self._item_id and corrected.expected_errors is not None:
            errors = corrected.expected_errors
            self._expected_errors = np.where(np.isnan(errors), self._expected_errors, errors)
        item = replace(item, value=replace(sample, coordinates=coordinates))
        # Part of the correction's own undo step.
        self._document.replace_project(self._document.project.with_item(item))

    def _face_selected_point(self) -> None:
        current, landmark = self._document.get_current_specimen(), self._document.selection.landmark
        if current and landmark is not None:
            self.context.viewport.face_point(current[1].coordinates[current[2], landmark])

    def _update_panel(self) -> None:
        current, landmark = self._document.get_current_specimen(), self._document.selection.landmark
        if current is None:
            return
        (_, sample, row), panel = current, self.panel
        errors = self._get_unreviewed_errors(sample)
        remaining_count = int(np.isfinite(errors).sum())
        panel.progress.setText(
            f"{remaining_count:,} to review, least certain first. Stop when they look right: each "
            "correction also improves the rest."
        )
        panel.accept_button.setEnabled(bool(remaining_count))
        panel.missing_button.setEnabled(landmark is not None)
        if landmark is None:
            panel.heading.setText(sample.names[row] if remaining_count else "All are reviewed")
            panel.details.setText("")
            return
        panel.heading.setText(f"{sample.names[row]}, landmark {sample.scheme.names[landmark]}")
        error = errors[row, landmark]
        is_pending = bool(np.isfinite(error))
        panel.accept_button.setText("Accept" if is_pending else "Next")
        panel.details.setText(
            f"Expected error {format_length(error, sample.unit)}." if is_pending else "Reviewed."
        )


def _get_accepted_names(item: Item | None) -> dict[str, tuple[str, ...]]:
    marks = item.attachments.get(AcceptedLandmarks.kind) if item else None
    return marks.landmarks if isinstance(marks, AcceptedLandmarks) else {}


def _get_accepted_mask(item: Item | None, sample: Sample) -> BoolArray:
    accepted, mask = _get_accepted_names(item), np.zeros(sample.status.shape, bool)
    for row, name in enumerate(sample.names):
        if name in accepted:
            mask[row] = np.isin(sample.scheme.names, accepted[name])
    return mask


def _get_reviewed_state(sample: Sample) -> bytes:
    """Return what corrections change: the statuses, and the observed positions."""
    return sample.status.tobytes() + sample.coordinates[sample.observed_mask].tobytes()


def _is_made_from(sample: Sample, transfer: LandmarkTransfer) -> bool:
    source = transfer.sample
    return (
        sample.names == source.names
        and sample.scheme.names == source.scheme.names
        and bool((sample.status == Status.PLACED).any())
        and all(
            first is second or (first and second and first.fingerprint == second.fingerprint)
            for first, second in zip(sample.meshes, source.meshes, strict=True)
        )
    )
