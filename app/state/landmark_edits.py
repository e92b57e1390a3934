"""Undoable edits of the status of the current specimen's landmarks."""

from morpho_core.model.sample import Status

from .document import Document


def toggle_status(document: Document, landmark_index: int, status: Status) -> None:
    """Mark the landmark with `status` (missing or distorted), or restore it if it has that mark."""
    if not (current := document.get_current_specimen()):
        return
    item, sample, specimen_index = current
    old_status = sample.status[specimen_index, landmark_index]
    is_restoring = old_status == status
    edited = sample.marked(
        specimen_index, [landmark_index], Status.OBSERVED if is_restoring else status
    )
    if edited.status[specimen_index, landmark_index] != old_status:
        undo_text = "put landmark back" if is_restoring else f"mark {status.name.lower()}"
        document.edit_sample(item, edited, undo_text)


def toggle_missing(document: Document, landmark_index: int) -> None:
    """Mark the landmark as missing, or restore it if it is marked missing or distorted."""
    if current := document.get_current_specimen():
        _, sample, specimen_index = current
        is_distorted = sample.status[specimen_index, landmark_index] == Status.DISTORTED
        toggle_status(
            document, landmark_index, Status.DISTORTED if is_distorted else Status.MISSING
        )
