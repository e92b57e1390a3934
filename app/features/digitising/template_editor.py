"""Editing the selected sample's template: its landmarks, pairs, curves and wireframe."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QModelIndex, Qt, Signal
from PySide6.QtWidgets import QApplication, QLineEdit, QListWidget, QSpinBox, QWidget

from morpho_core.landmarks.editing import insert_landmarks, select_landmarks
from morpho_core.model.errors import MorphoError
from morpho_core.model.sample import Sample
from morpho_core.model.scheme import Scheme

from ...context.app_context import AppContext
from ...scenes.specimen import get_display_positions
from ...widgets.controls import (
    create_column,
    create_combo_box,
    create_label,
    create_push_button,
    create_row,
)
from .linking_tool import LINK_KINDS, LinkingTool
from .template_chooser import TemplateChooser

_MAX_NEW_LANDMARKS = 500


class TemplateEditor(QWidget):
    close_requested = Signal()

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context, self._document = context, context.document
        self._tool = LinkingTool(context.document, self._update_controls)
        self._scheme_key: tuple[str | None, tuple[str, ...]] = (None, ())
        self._has_overlay = False
        self._landmark_index: int | None = None
        self.templates = TemplateChooser(context)
        self._create_landmark_controls()
        self._create_link_controls()
        self._build_layout()
        self._connect_signals()

    def _create_landmark_controls(self) -> None:
        self.save_button = create_push_button("Save template…", self.templates.save_template)

        self.name_edit, self.count_box, self.definition_edit = QLineEdit(), QSpinBox(), QLineEdit()
        for field, text in (
            (self.name_edit, "New landmark's name"),
            (self.definition_edit, "Definition"),
        ):
            field.setPlaceholderText(text)
            field.setAccessibleName(text)
        self.count_box.setRange(1, _MAX_NEW_LANDMARKS)
        self.count_box.setPrefix("× ")
        self.count_box.setAccessibleName("How many")
        self.add_button = create_push_button(
            "Add", self._add_landmarks, "After the selected landmark, or at the end."
        )
        self._selection_label = create_label()
        self._selection_label.setContentsMargins(0, 6, 0, 0)
        self.earlier_button = create_push_button("Earlier", lambda: self._move_landmark(-1))
        self.later_button = create_push_button("Later", lambda: self._move_landmark(1))
        self.remove_button = create_push_button(
            "Remove", self._remove_landmark, "From every specimen of this sample."
        )

    def _create_link_controls(self) -> None:
        self.kind_box, self.entry_list = create_combo_box("What to edit"), QListWidget()
        self.kind_box.addItems([title for title, _ in LINK_KINDS.values()])
        self.kind_box.setCurrentIndex(list(LINK_KINDS).index(self._tool.kind))
        self.entry_list.setAccessibleName("Pairs, curves, points or lines")
        self.entry_list.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.entry_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.link_button = create_push_button(
            "Add by clicking", self._toggle_tool, "In 3D, or in the table."
        )
        self.link_button.setCheckable(True)
        self.finish_button = create_push_button("Finish", self._tool.finish_chain)
        self.delete_button = create_push_button(
            "Delete", self._delete_entries, "The entries selected in the list."
        )
        self._instructions = create_label(role="hint")

    def _build_layout(self) -> None:
        close_button = create_push_button("Close", self.close_requested.emit, "Close this panel.")
        layout = create_column(
            create_row(self.templates, self.save_button),
            create_label("Landmarks", "headline"),
            create_row(self.name_edit, self.count_box),
            self.add_button,
            self._selection_label,
            self.definition_edit,
            create_row(self.earlier_button, self.later_button, self.remove_button),
            create_label("How they are linked", "headline"),
            create_row(self.kind_box, self.link_button),
            self._instructions,
            self.entry_list,
            create_row(self.finish_button, self.delete_button, close_button),
            margin=6,
        )
        for heading_index in (7, 1):
            layout.insertSpacing(heading_index, 8)
        self.setLayout(layout)

    def _connect_signals(self) -> None:
        self.name_edit.returnPressed.connect(self._add_landmarks)
        self.definition_edit.editingFinished.connect(self._store_definition)
        self.kind_box.activated.connect(self._select_kind)
        self.entry_list.itemSelectionChanged.connect(self._show_links)
        self._context.data.landmarks.grid.clicked.connect(self._link_row)
        self._context.viewport.scene_changed.connect(self._show_links)
        self._document.changed.connect(self._update_controls)
        self._document.selection_changed.connect(self._update_controls)

    def handle_visibility_change(self, is_visible: bool) -> None:
        """Deactivate the linking tool when the panel is hidden, so that clicks stop editing."""
        if not is_visible and self._is_linking:
            self._context.viewport.set_tool(None)
        self.entry_list.clearSelection()
        self._update_controls()

    @property
    def _is_linking(self) -> bool:
        return self._context.viewport.tool is self._tool

    def _update_controls(self) -> None:
        current = self._document.get_current_specimen()
        scheme = current[1].scheme if current else Scheme()
        if (subject := (current[0].id if current else None, scheme.names)) != self._scheme_key:
            is_new_sample = subject[0] != self._scheme_key[0]
            self._scheme_key, self._tool.chain = subject, []
            if is_new_sample and self._is_linking:
                self._context.viewport.set_tool(None)
            if current is None:
                self.close_requested.emit()
        self.setEnabled(current is not None)
        landmark_index = self._landmark_index = (
            self._document.selection.landmark if len(scheme) else None
        )
        has_selection = landmark_index is not None
        self._selection_label.setText(
            "Select a landmark to change it."
            if landmark_index is None
            else f"Selected: {scheme.names[landmark_index]}"
        )
        self.definition_edit.setText(
            scheme.descriptions[landmark_index]
            if landmark_index is not None and scheme.descriptions
            else ""
        )
        self.definition_edit.setCursorPosition(0)
        for widget, enabled in (
            (self.save_button, len(scheme) > 0),
            (self.link_button, len(scheme) > 1),
            (self.definition_edit, has_selection),
            (self.remove_button, has_selection),
            (self.earlier_button, has_selection and landmark_index != 0),
            (self.later_button, has_selection and landmark_index != len(scheme) - 1),
            (self.finish_button, len(self._tool.chain) > 1),
        ):
            widget.setEnabled(enabled)
        self.link_button.setChecked(self._is_linking)
        self._instructions.setText(LINK_KINDS[self._tool.kind][1])
        texts = [_format_entry(scheme, entry) for entry in self._list_entries(scheme)]
        if texts != [
            self.entry_list.item(index).text() for index in range(self.entry_list.count())
        ]:
            self.entry_list.clear()
            self.entry_list.addItems(texts)
        self._show_links()

    def _list_entries(self, scheme: Scheme) -> list[tuple[int, ...]]:
        entries = getattr(scheme, self._tool.kind) or ()
        return [entry if isinstance(entry, tuple) else (entry,) for entry in entries]

    def _show_links(self) -> None:
        rows = [index.row() for index in self.entry_list.selectedIndexes()]
        self.delete_button.setEnabled(bool(rows))
        current, canvas = self._document.get_current_specimen(), self._context.viewport.canvas
        layers = []
        if current and (self._is_linking or rows):
            _, sample, specimen = current
            entries = dict(enumerate(self._list_entries(sample.scheme)))
            highlighted = list(entries.get(rows[-1], ())) if rows else []
            layers = self._tool.build_layers(
                sample.scheme, get_display_positions(sample, specimen), highlighted
            )
        if canvas and (layers or self._has_overlay):
            canvas.show_extra_layers(layers)
        self._has_overlay = bool(layers)

    def _toggle_tool(self) -> None:
        self._context.viewport.set_tool(None if self._is_linking else self._tool)

    def _select_kind(self, index: int) -> None:
        self._tool.finish_chain()
        self._tool.kind = list(LINK_KINDS)[index]
        self._update_controls()

    def _link_row(self, index: QModelIndex) -> None:
        if self._is_linking:
            shift = QApplication.keyboardModifiers() & Qt.KeyboardModifier.ShiftModifier
            self._tool.add_landmark(index.row(), bool(shift))

    def _delete_entries(self) -> None:
        rows, kind = {index.row() for index in self.entry_list.selectedIndexes()}, self._tool.kind

        def delete_rows(scheme: Scheme) -> Scheme:
            retained: Any = tuple(
                entry for index, entry in enumerate(getattr(scheme, kind)) if index not in rows
            )
            return replace(scheme, **{kind: retained})

        self._tool.edit_scheme(delete_rows, f"change {LINK_KINDS[kind][0].lower()}")

    def _store_definition(self) -> None:
        landmark_index, text = self._landmark_index, self.definition_edit.text().strip()

        def set_description(scheme: Scheme) -> Scheme:
            texts = scheme.descriptions or ("",) * len(scheme)
            texts = tuple(
                text if index == landmark_index else old for index, old in enumerate(texts)
            )
            return replace(scheme, descriptions=texts)

        if self.definition_edit.isModified():
            self.definition_edit.setModified(False)
            self._tool.edit_scheme(set_description, "define landmark")

    def _add_landmarks(self) -> None:
        if not (name := self.name_edit.text().strip()):
            self.name_edit.setFocus()
            return
        added_count, after = self.count_box.value(), self._landmark_index
        names = (
            [name]
            if added_count == 1
            else [f"{name} {number + 1}" for number in range(added_count)]
        )
        last_index = None if after is None else after + added_count
        if self._apply_edit(
            lambda sample: insert_landmarks(sample, names, after), "add landmarks", last_index
        ):
            self.name_edit.clear()
            self._context.data.show_landmark_table()
            self.count_box.setValue(1)

    def _move_landmark(self, offset: int) -> None:
        if (landmark_index := self._landmark_index) is not None:

            def reorder_landmarks(sample: Sample) -> Sample:
                order = list(range(sample.landmark_count))
                order.insert(landmark_index + offset, order.pop(landmark_index))
                return select_landmarks(sample, order)

            self._apply_edit(reorder_landmarks, "reorder landmarks", landmark_index + offset)

    def _remove_landmark(self) -> None:
        def remove_landmark(sample: Sample) -> Sample:
            retained = [
                index for index in range(sample.landmark_count) if index != self._landmark_index
            ]
            return select_landmarks(sample, retained)

        self._apply_edit(remove_landmark, "remove landmark", None)

    def _apply_edit(
        self, edit: Callable[[Sample], Sample], text: str, selected_index: int | None
    ) -> bool:
        if not (current := self._document.get_current_specimen()):
            return False
        try:
            self._document.edit_sample(current[0], edit(current[1]), text)
        except MorphoError as error:
            self._context.messages.show_error(str(error))
            return False
        specimen = current[1].names[current[2]]
        self._document.select(
            replace(self._document.selection, specimen=specimen, landmark=selected_index)
        )
        return True


def _format_entry(scheme: Scheme, entry: tuple[int, ...]) -> str:
    names = [scheme.names[index] for index in entry]
    if len(names) > 2:
        return f"{names[0]} to {names[-1]}, {len(names) - 2} sliding"
    return " – ".join(names)
