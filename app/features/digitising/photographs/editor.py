"""The state of digitising one sample of photographs, and its undoable edits."""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from itertools import count

import numpy as np
from PySide6.QtCore import QObject, Signal

from morpho_core.io.photographs.images import orient_photograph
from morpho_core.io.photographs.scales import (
    get_pixel_positions,
    set_photograph_scale,
    set_pixel_positions,
)
from morpho_core.landmarks.editing import insert_landmarks
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.photograph import Photograph
from morpho_core.model.sample import Sample
from morpho_core.reconstruction.semilandmarks.photograph_curves import (
    Segment,
    add_curve,
    anchor_path,
    draw_segment,
    list_curve_segments,
)

from ....state.document import Document, Selection

_MIN_RULER_PIXELS = 5


class Mode(Enum):
    """What a click does. In `PLACE` it places the selected landmark, or draws its curve."""

    PLACE = auto()
    ADD_LANDMARKS = auto()
    ADD_CURVE = auto()
    SCALE = auto()


class PhotographEditor(QObject):
    """Follows one item of the document. All positions are in pixels, with y up."""

    changed = Signal()
    # The item, or its photographs, have left the project.
    removed = Signal()
    failed = Signal(str)
    # Both ends of the ruler are in `path`.
    ruler_drawn = Signal()

    def __init__(self, parent: QObject, document: Document) -> None:
        super().__init__(parent)
        current = document.get_current_specimen()
        assert current is not None
        item, self.sample, self.specimen_index = current
        self._document, self.item_id = document, item.id
        self.mode = Mode.PLACE if self.sample.landmark_count else Mode.ADD_LANDMARKS
        self.semilandmark_count = 10
        self.segments = list_curve_segments(self.sample.scheme)
        # The clicks of an unfinished curve or ruler, each with the landmark that it hit.
        self._clicks: list[tuple[FloatArray, int | None]] = []
        self.landmark_index = self._find_unplaced_landmark()
        document.changed.connect(self._follow_project)
        document.selection_changed.connect(self._follow_selection)

    @property
    def photograph(self) -> Photograph | None:
        return self.sample.photographs[self.specimen_index]

    def get_positions(self, specimen_index: int | None = None) -> FloatArray:
        index = self.specimen_index if specimen_index is None else specimen_index
        if self.sample.photographs[index] is None:
            return np.asarray(self.sample.coordinates[index])
        return get_pixel_positions(self.sample, index)

    def find_segment(self, landmark_index: int | None) -> Segment | None:
        """Return the curve segment on which `landmark_index` is a semilandmark."""
        return next((segment for segment in self.segments if landmark_index in segment[1:-1]), None)

    @property
    def is_awaiting_position(self) -> bool:
        index = self.landmark_index
        return index is not None and bool(np.isnan(self.get_positions()[index, 0]))

    @property
    def pending_segment(self) -> Segment | None:
        """The existing curve segment that the clicks are drawing."""
        is_placing = self.mode is Mode.PLACE and self.is_awaiting_position
        return self.find_segment(self.landmark_index) if is_placing else None

    @property
    def is_drawing(self) -> bool:
        return self.mode in (Mode.ADD_CURVE, Mode.SCALE) or self.pending_segment is not None

    @property
    def path(self) -> FloatArray:
        return np.array([point for point, _ in self._clicks]).reshape(-1, 2)

    def get_preview_path(self) -> FloatArray:
        """Return the clicks so far, from the start of their curve if that has a position."""
        if (segment := self.pending_segment) is None:
            return self.path
        return anchor_path(self.path, np.array([self.get_positions()[segment[0]], [np.nan] * 2]))

    def select_specimen(self, index: int) -> None:
        if 0 <= index < len(self.sample) and index != self.specimen_index:
            self.specimen_index = index
            self.set_mode(Mode.PLACE)

    def select_landmark(self, index: int | None) -> None:
        if self.mode is not Mode.ADD_LANDMARKS or index is None:
            self.mode = Mode.PLACE
        self.landmark_index, self._clicks = index, []
        if self.is_awaiting_position:
            self.mode = Mode.PLACE
        self.publish_selection()

    def set_mode(self, mode: Mode) -> None:
        if mode is Mode.PLACE and not self.sample.landmark_count:
            mode = Mode.ADD_LANDMARKS
        self.mode, self._clicks = mode, []
        self.landmark_index = self._find_unplaced_landmark() if mode is Mode.PLACE else None
        self.publish_selection()

    def publish_selection(self) -> None:
        name = self.sample.names[self.specimen_index]
        self._document.select(Selection(self.item_id, "", name, self.landmark_index))
        self.changed.emit()

    def handle_click(self, point: FloatArray, hit_index: int | None) -> None:
        """Act on a click at `point`, which is on the landmark `hit_index` or on none."""
        if self.is_drawing:
            self._extend_path(point, hit_index)
        elif hit_index is not None:
            self.select_landmark(hit_index)
        elif self.mode is Mode.ADD_LANDMARKS:
            self._append_landmark(point, "add landmark")
        elif self.landmark_index is not None and self.is_awaiting_position:
            index = self.landmark_index
            self._set_positions([index], point, "place landmark")
            self.select_landmark(self._find_unplaced_landmark(after=index))

    def move_landmark(self, index: int, point: FloatArray) -> None:
        self._set_positions([index], point, "move landmark")

    def nudge_landmark(self, offset: tuple[int, int]) -> None:
        if self.landmark_index is not None and not self.is_awaiting_position:
            point = self.get_positions()[self.landmark_index] + offset
            self.move_landmark(self.landmark_index, np.maximum(point, 0))

    def skip_landmark(self) -> None:
        """Leave the selected landmark or curve missing, and select the next one."""
        if (index := self.landmark_index) is None or self.mode is Mode.ADD_LANDMARKS:
            if self.mode is Mode.ADD_LANDMARKS:
                self._append_landmark(np.full(2, np.nan), "add missing landmark")
            return
        indices = self._list_selected_indices()
        self.delete_landmark()
        self.select_landmark(self._find_unplaced_landmark(after=index, excluded=indices))

    def delete_landmark(self) -> None:
        """Remove the last click of a path, or else the selected landmark's or curve's position."""
        if self._clicks:
            self._clicks.pop()
            self.changed.emit()
        elif self.landmark_index is not None and not self.is_awaiting_position:
            self._set_positions(
                self._list_selected_indices(), np.full(2, np.nan), "delete landmark"
            )
            self.select_landmark(self.landmark_index)

    def undo(self) -> None:
        if self._clicks:
            self.delete_landmark()
        else:
            self._document.undo_stack.undo()

    def cancel_path(self) -> None:
        if self._clicks and self.mode is not Mode.SCALE:
            self._clicks = []
            self.changed.emit()
        else:
            self.set_mode(Mode.PLACE)

    def finish_curve(self) -> None:
        sample, segment, path = self.sample, self.pending_segment, self.path
        if self.mode is Mode.ADD_CURVE and self._clicks:
            end_indices = self._clicks[0][1], self._clicks[-1][1]
            sample, segment = add_curve(sample, self.semilandmark_count, *end_indices)
        if segment is None:
            return
        try:
            self._apply_edit(draw_segment(sample, self.specimen_index, segment, path), "draw curve")
        except MorphoError as error:
            self.failed.emit(str(error))
            return
        self.mode = Mode.PLACE
        self.select_landmark(self._find_unplaced_landmark(after=min(segment[1:-1])))

    def rename_landmark(self, index: int, name: str) -> None:
        names = list(self.sample.scheme.names)
        if name in names[:index] + names[index + 1 :]:
            self.failed.emit(f"There is already a landmark {name}. Choose another name.")
        elif name and name != names[index]:
            names[index] = name
            scheme = replace(self.sample.scheme, names=tuple(names))
            self._apply_edit(replace(self.sample, scheme=scheme), "rename landmark")
        self.changed.emit()

    def set_scale(self, specimen_indices: Sequence[int], scale: float, unit: str) -> None:
        """Set a scale, in `unit` for each pixel, and keep the ruler that was drawn for it."""
        ruler = tuple(self.path.ravel().tolist()) if self.mode is Mode.SCALE else ()
        try:
            sample = set_photograph_scale(self.sample, specimen_indices, scale, unit)
        except MorphoError as error:
            self.failed.emit(str(error))
        else:
            if len(ruler) == 4 and (photograph := sample.photographs[self.specimen_index]):
                sample = sample.with_photograph(
                    self.specimen_index, replace(photograph, ruler=ruler)
                )
            self._apply_edit(sample, "set scale")
        if self.mode is Mode.SCALE:
            self.cancel_path()

    def find_previous_scale(self) -> float:
        """Return the scale of the nearest earlier photograph that has one, or 0."""
        earlier = filter(None, reversed(self.sample.photographs[: self.specimen_index]))
        return next((photograph.scale for photograph in earlier if photograph.scale), 0.0)

    def copy_previous_scale(self) -> None:
        if self.mode is Mode.SCALE:
            self.cancel_path()
        self.set_scale([self.specimen_index], self.find_previous_scale(), self.sample.unit)

    def set_orientation(self, orientation: int) -> None:
        if self.photograph:
            oriented = orient_photograph(self.photograph, orientation)
            sample = self.sample.with_photograph(self.specimen_index, oriented)
            self._apply_edit(sample, "rotate photograph")

    def _extend_path(self, point: FloatArray, hit_index: int | None) -> None:
        if self.mode is Mode.SCALE:
            if self._clicks and np.linalg.norm(point - self.path[0]) < _MIN_RULER_PIXELS:
                return
            self._clicks.append((point, None))
            self.changed.emit()
            if len(self._clicks) == 2:
                self.ruler_drawn.emit()
            return
        if hit_index is not None:
            point = self.get_positions()[hit_index]
        self._clicks.append((point, hit_index))
        self.changed.emit()

    def _list_selected_indices(self) -> list[int]:
        segment = self.find_segment(self.landmark_index)
        if segment:
            return list(segment[1:-1])
        return [] if self.landmark_index is None else [self.landmark_index]

    def _find_unplaced_landmark(self, after: int = -1, excluded: Sequence[int] = ()) -> int | None:
        unplaced = np.flatnonzero(np.isnan(self.get_positions()[:, 0])).tolist()
        return next((index for index in unplaced if index > after and index not in excluded), None)

    def _append_landmark(self, point: FloatArray, undo_text: str) -> None:
        index, names = self.sample.landmark_count, self.sample.scheme.names
        name = next(str(number) for number in count(index + 1) if str(number) not in names)
        sample = insert_landmarks(self.sample, [name])
        self.landmark_index = None
        self._apply_edit(
            set_pixel_positions(sample, self.specimen_index, [index], point), undo_text
        )

    def _set_positions(self, indices: Sequence[int], point: FloatArray, undo_text: str) -> None:
        if self.photograph:
            edited = set_pixel_positions(self.sample, self.specimen_index, indices, point)
            self._apply_edit(edited, undo_text)

    def _apply_edit(self, sample: Sample, undo_text: str) -> None:
        if item := self._document.project.get(self.item_id):
            self._set_sample(sample)
            self._document.edit_sample(item, sample, undo_text)
            self.changed.emit()

    def _set_sample(self, sample: Sample) -> None:
        if sample.scheme is not self.sample.scheme:
            self.segments = list_curve_segments(sample.scheme)
        self.sample = sample

    def _follow_project(self) -> None:
        """Adopt an edit made elsewhere, such as an undo, and go to the specimen that it changed."""
        item = self._document.project.get(self.item_id)
        if item is None or not isinstance(sample := item.value, Sample) or not sample.photographs:
            self.removed.emit()
            return
        if sample is self.sample:
            return
        previous, name = self.sample, self.sample.names[self.specimen_index]
        index = min(self.specimen_index, len(sample) - 1)
        changed_indices = _find_changed_specimens(previous, sample)
        if len(changed_indices) == 1:
            index = changed_indices[0]
        elif name in sample.names:
            index = sample.index(name)
        was_missing = np.isnan(self.get_positions(index)[:, 0]) if changed_indices else None
        self._set_sample(sample)
        self.specimen_index, self._clicks = index, []
        is_growing = self.mode is Mode.ADD_LANDMARKS and self._find_unplaced_landmark() is None
        self.mode = Mode.ADD_LANDMARKS if is_growing or not sample.landmark_count else Mode.PLACE
        self.landmark_index = self._find_unplaced_landmark()
        if was_missing is not None:
            removed_indices = np.flatnonzero(np.isnan(self.get_positions()[:, 0]) & ~was_missing)
            self.landmark_index = next(iter(removed_indices.tolist()), self.landmark_index)
        self.changed.emit()

    def _follow_selection(self) -> None:
        selection = self._document.selection
        if selection.item == self.item_id and selection.specimen in self.sample.names:
            self.select_specimen(self.sample.index(selection.specimen))


def _find_changed_specimens(first: Sample, second: Sample) -> list[int]:
    """Return the specimens whose landmarks or photograph differ, if the two are comparable."""
    if first.names != second.names or first.coordinates.shape != second.coordinates.shape:
        return []
    is_same = np.isclose(first.coordinates, second.coordinates, 0, 0, equal_nan=True).all((1, 2))
    pairs = zip(first.photographs, second.photographs, strict=True)
    return [index for index, (a, b) in enumerate(pairs) if a is not b or not is_same[index]]
