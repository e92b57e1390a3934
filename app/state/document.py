"""The open project, what is selected in it, and undo."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from morpho_core.model.sample import Sample
from morpho_core.model.stored import Stored
from morpho_core.model.table import SelectionKey
from morpho_core.project.contents import Item, Project, Ref

_MAX_UNDO_STEPS = 200


@dataclass(frozen=True)
class Selection:
    """An item, and within it perhaps a group, a specimen and a landmark."""

    item: str = ""
    group: str = ""
    specimen: str = ""
    landmark: int | None = None

    @property
    def ref(self) -> Ref:
        return Ref(self.item, self.group, self.specimen)

    def matches(self, key: SelectionKey) -> bool:
        if key.landmark is not None:
            return key.landmark == self.landmark and key.specimen in (None, self.specimen)
        return key.specimen == self.specimen


class _ProjectEdit(QUndoCommand):
    def __init__(self, document: Document, project: Project, text: str) -> None:
        super().__init__(text)
        self._document, self._other = document, project

    def redo(self) -> None:
        project, self._other = self._other, self._document.project
        self._document.replace_project(project)

    undo = redo


class Document(QObject):
    changed = Signal()
    selection_changed = Signal()
    # With the new item's id.
    sample_added = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.project = Project()
        self.selection = Selection()
        # By item id and key. See `record_attachment`.
        self._recorded_attachments: dict[str, dict[str, Stored]] = {}
        self.undo_stack = QUndoStack(self)
        self.undo_stack.setUndoLimit(_MAX_UNDO_STEPS)

    def apply_edit(self, project: Project, text: str) -> None:
        """Make an edit that can be undone. `text` follows the word Undo."""
        self.undo_stack.push(_ProjectEdit(self, project, text))

    def replace_project(self, project: Project) -> None:
        """Change the project with no undo step, as when a live result is updated."""
        self.project, before = project, self.selection
        self.selection = self._validate_selection(before)
        self.changed.emit()
        if self.selection != before:
            self.selection_changed.emit()

    def reset(self, project: Project) -> None:
        """Switch to another project, and clear the undo history."""
        self.undo_stack.clear()
        self._recorded_attachments.clear()
        self.replace_project(project)

    def add_samples(self, samples: Mapping[str, Sample], text: str = "add data") -> list[Item]:
        items = [Item(name, sample, imported=sample) for name, sample in samples.items()]
        if items:
            project = self.project
            for item in items:
                project = project.with_item(item)
            self.apply_edit(project, text)
            self.select(Selection(items[-1].id))
        for item in items:
            self.sample_added.emit(item.id)
        return items

    def edit_sample(self, item: Item, sample: Sample, text: str) -> None:
        self.apply_edit(self.project.with_item(replace(item, value=sample)), text)

    def set_attachment(self, key: str, value: Stored | None, text: str, item_id: str = "") -> None:
        """Set an attachment of the project or of an item. With no `text` there is no undo step."""
        project = self.project.with_attachment(key, value, item_id)
        if text:
            self.apply_edit(project, text)
        else:
            self.replace_project(project)

    def record_attachment(self, key: str, value: Stored, item_id: str) -> None:
        """Set an attachment that is saved but is no edit, such as a camera.

        Only `get_snapshot` has it, so it emits no signal, survives undo and needs no saving.
        """
        self._recorded_attachments.setdefault(item_id, {})[key] = value

    def get_snapshot(self) -> Project:
        """Return the project with the recorded attachments, to save or export it."""
        project = self.project
        for item_id, attachments in self._recorded_attachments.items():
            for key, value in attachments.items() if project.get(item_id) else ():
                project = project.with_attachment(key, value, item_id)
        return project

    def get_attachment(self, key: str, item_id: str) -> Stored | None:
        """Return an item's attachment as `get_snapshot` would have it."""
        item = self.project.get(item_id)
        recorded = self._recorded_attachments.get(item_id, {})
        return recorded.get(key, item.attachments.get(key)) if item else None

    def select(self, selection: Selection) -> None:
        if selection != self.selection:
            self.selection = selection
            self.selection_changed.emit()

    def select_key(self, key: SelectionKey) -> None:
        """Select a specimen or landmark of the selected item."""
        specimen = self.selection.specimen if key.specimen is None else key.specimen
        self.select(Selection(self.selection.item, "", specimen, key.landmark))

    @property
    def item(self) -> Item | None:
        return self.project.get(self.selection.item)

    def get_current_specimen(self) -> tuple[Item, Sample, int] | None:
        """Return the selected sample's item, the sample, and the visible specimen's row."""
        item = self.item
        if item is None or not isinstance(sample := item.value, Sample) or not len(sample):
            return None
        if self.selection.specimen in sample.names:
            return item, sample, sample.index(self.selection.specimen)
        return item, sample, sample.group_members.get(self.selection.group, [0])[0]

    def _validate_selection(self, selection: Selection) -> Selection:
        item = self.project.get(selection.item)
        if item is None:
            return Selection(self.project.items[-1].id if self.project.items else "")
        if isinstance(sample := item.value, Sample) and not (
            selection.specimen in ("", *sample.names)
            and selection.group in ("", *sample.group_members)
            and (selection.landmark is None or selection.landmark < sample.landmark_count)
        ):
            return Selection(item.id)
        return selection
