"""The Fragments panel: the list of pieces, and the edits of those that are selected."""

from collections.abc import Callable, Sequence

import numpy as np
from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QPushButton,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from morpho_core.assembly import automatic, editing
from morpho_core.assembly.piece import METHOD_LABELS
from morpho_core.assembly.result import Assembly, describe_piece
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.model.table import format_length
from morpho_core.project.contents import Ref
from morpho_core.shape_models.model import ShapeModel

from ...context.app_context import AppContext
from ...widgets.controls import (
    create_column,
    create_combo_box,
    create_label,
    create_push_button,
    create_row,
    format_tooltip,
    set_combo_items,
)
from .editor import AssemblyEditor
from .motion_form import MotionForm
from .tools import CutTool, MoveTool, PointPairTool

_NO_SELECTION = "Click a piece in the list or in the 3D view."
_NOTHING_LOOSE = "Every piece is placed. First set aside those that should be placed again."


class FragmentsPanel(QWidget):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._editor = AssemblyEditor(context, self)
        self._references: list[automatic.Reference] = []
        self._help_texts: dict[QPushButton, str] = {}
        self.piece_list = _create_piece_list()
        self.details, self.contact = create_label(role="hint"), create_label()
        self.motion_form = MotionForm()
        self.candidate_box = create_combo_box("Candidate", 8)
        self.reference_box = create_combo_box("Reference", 8)
        self._create_buttons()
        self._build_layout()
        for tool_type in (MoveTool, PointPairTool, CutTool):
            context.viewport.add_tool(tool_type(self._editor))
        self.piece_list.itemSelectionChanged.connect(self._select_pieces)
        self.motion_form.submitted.connect(self._move_pieces)
        self._editor.changed.connect(self._update_controls)
        self._editor.contact_changed.connect(self.contact.setText)
        self._update_controls()

    def _create_buttons(self) -> None:
        def create_button(text: str, on_click: Callable[[], object], help: str) -> QPushButton:
            button = create_push_button(text, on_click, help)
            button.setMinimumWidth(60)
            self._help_texts[button] = help
            return button

        self.lock_button = create_button("Lock", self._toggle_lock, "Nothing moves a locked piece.")
        self.group_button = create_button(
            "Group", self._toggle_group, "Grouped pieces move as one. Ctrl-click to select several."
        )
        self.mirror_button = create_button(
            "Mirror",
            lambda: self._start_edit("mirror pieces", editing.mirror_pieces),
            "Add a mirrored copy, across the midline if the placed pieces show one.",
        )
        self.aside_button = create_button(
            "Set aside",
            lambda: self._apply_edit("set aside", editing.set_aside),
            "Take it out of the assembly, to place it again.",
        )
        self.remove_button = create_button(
            "Remove",
            lambda: self._apply_edit("remove pieces", editing.remove_pieces),
            "Remove it from this assembly. Its scan stays in the project.",
        )
        self.snap_button = create_button(
            "Close join",
            lambda: self._start_edit("snap piece", automatic.snap_pieces),
            "Close the join between the roughly placed selection and its neighbours.",
        )
        self.match_button = create_button(
            "Join by fracture faces",
            lambda: self._editor.start_edit("match fractures", automatic.match_fractures),
            "Find where the pieces that are not yet placed fit the others' breaks.",
        )
        self.place_button = create_button(
            "Place",
            self._place_by_anatomy,
            "Place the remaining pieces by anatomy, touching or not: on a reference, or on the "
            "mirror image of the placed ones.",
        )
        self.candidate_button = create_button(
            "Move there",
            self._accept_candidate,
            "Move the piece to this candidate. Undo takes it back.",
        )

    def _build_layout(self) -> None:
        # A constant height keeps the buttons still while the text changes.
        description = QWidget()
        description.setLayout(create_column(self.contact, self.details, None))
        description.setMinimumHeight(4 * self.fontMetrics().lineSpacing())
        candidate_row = create_row(self.candidate_box, self.candidate_button)
        reference_row = create_row(self.reference_box, self.place_button)
        for row in (candidate_row, reference_row):
            row.setStretch(0, 1)
        layout = create_column(
            self.piece_list,
            description,
            candidate_row,
            create_row(self.snap_button, self.lock_button, self.group_button),
            create_row(self.mirror_button, self.aside_button, self.remove_button),
            self.motion_form,
            create_label("Place the remaining pieces", "hint"),
            self.match_button,
            reference_row,
            margin=6,
        )
        layout.insertSpacing(6, 8)
        layout.insertSpacing(5, 6)
        layout.setStretch(0, 1)
        self.setLayout(layout)

    def _update_controls(self) -> None:
        if assembly := self._editor.assembly:
            self._show_pieces(assembly)
            self._show_details(assembly)
            self._list_references(assembly)
            self._update_buttons(assembly)
            self.motion_form.set_unit(assembly.unit)

    def _show_pieces(self, assembly: Assembly) -> None:
        tree, selected = self.piece_list, self._editor.selected_indices
        with QSignalBlocker(tree):
            while tree.topLevelItemCount() > len(assembly.pieces):
                tree.takeTopLevelItem(len(assembly.pieces))
            for index, piece in enumerate(assembly.pieces):
                row = tree.topLevelItem(index) or QTreeWidgetItem(tree)
                state = "Locked" if piece.is_locked else METHOD_LABELS[piece.method]
                row.setText(0, piece.name)
                row.setText(1, f"{state} (group {piece.group})" if piece.group else state)
                row.setToolTip(0, format_tooltip(piece.name))
                row.setSizeHint(0, QSize(0, tree.fontMetrics().lineSpacing() + 4))
                row.setSelected(index in selected)

    def _show_details(self, assembly: Assembly) -> None:
        pieces = [assembly.pieces[index] for index in self._editor.selected_indices]
        details, contact = _NO_SELECTION * (not pieces), ""
        supports: list[float] = []
        if len(pieces) == 1:
            details, supports = describe_piece(pieces[0]), pieces[0].supports.tolist()
            if error := pieces[0].expected_error:
                details = f"Expected error {format_length(error, assembly.unit)}. {details}"
        if pieces and self._editor.is_measured:
            gaps = assembly.measure_gaps(self._editor.moving_indices)
            contact = gaps.describe_contact(assembly.unit)
        self.details.setText(details)
        self.contact.setText(contact)
        set_combo_items(
            self.candidate_box,
            (
                f"Candidate {number}: "
                + ("best fit" if number == 1 else f"{support:.0%} of the best fit")
                for number, support in enumerate(supports, 1)
            ),
        )
        self.candidate_box.setVisible(len(supports) > 0)
        self.candidate_button.setVisible(len(supports) > 0)

    def _list_references(self, assembly: Assembly) -> None:
        project, names = self._editor.context.document.project, set(assembly.names)
        names |= {piece.cut_from for piece in assembly.pieces}
        references: dict[str, automatic.Reference] = {}
        for item in project.items:
            value = project.resolve(Ref(item.id))
            if isinstance(value, ShapeModel) or (
                isinstance(value, Sample)
                and not names & set(value.names)
                and (value.has_meshes or value.landmark_count == len(assembly.scheme) > 0)
            ):
                references[f"On {item.name}"] = value
        # The first is the default: a shape model, or else the largest sample.
        references = dict(sorted(references.items(), key=lambda entry: -_rank_reference(entry[1])))
        references["Opposite their counterparts"] = "mirror"
        self._references = list(references.values())
        set_combo_items(self.reference_box, references)

    def _update_buttons(self, assembly: Assembly) -> None:
        pieces = [assembly.pieces[index] for index in self._editor.moving_indices]
        is_locked = any(piece.is_locked for piece in pieces)
        selection_reason = "" if pieces else _NO_SELECTION
        moving_reason = selection_reason or "It is locked." * is_locked
        loose_reason = "" if any(piece.is_loose for piece in assembly.pieces) else _NOTHING_LOOSE
        reasons = {
            self.lock_button: selection_reason,
            self.mirror_button: selection_reason,
            self.group_button: ""
            if len(pieces) > 1
            else "Ctrl-click two or more pieces in the list.",
            self.match_button: loose_reason,
            self.place_button: loose_reason,
        }
        for button, help in self._help_texts.items():
            reason = reasons.get(button, moving_reason)
            button.setEnabled(not reason)
            button.setToolTip(format_tooltip(reason or help))
        self.motion_form.setEnabled(not moving_reason)
        self.motion_form.setToolTip(format_tooltip(moving_reason))
        self.lock_button.setText("Unlock" if is_locked else "Lock")
        self.group_button.setText("Ungroup" if self._is_one_group(assembly) else "Group")

    def _is_one_group(self, assembly: Assembly) -> bool:
        groups = {assembly.pieces[index].group for index in self._editor.selected_indices}
        return len(groups) == 1 and 0 not in groups

    def _select_pieces(self) -> None:
        self._editor.select_pieces([row.text(0) for row in self.piece_list.selectedItems()])

    def _apply_edit(self, text: str, edit: Callable[[Assembly, Sequence[int]], Assembly]) -> None:
        self._editor.apply_edit(text, lambda assembly: edit(assembly, self._editor.moving_indices))

    def _start_edit(
        self, text: str, edit: Callable[[Assembly, Sequence[int], Progress], Assembly]
    ) -> None:
        indices = self._editor.moving_indices
        self._editor.start_edit(text, lambda assembly, progress: edit(assembly, indices, progress))

    def _toggle_lock(self) -> None:
        def toggle_lock(assembly: Assembly, indices: Sequence[int]) -> Assembly:
            is_locked = any(assembly.pieces[index].is_locked for index in indices)
            return editing.lock_pieces(assembly, indices, not is_locked)

        self._apply_edit(self.lock_button.text().lower(), toggle_lock)

    def _toggle_group(self) -> None:
        def toggle_group(assembly: Assembly, indices: Sequence[int]) -> Assembly:
            return editing.group_pieces(assembly, indices, not self._is_one_group(assembly))

        self._apply_edit(self.group_button.text().lower(), toggle_group)

    def _move_pieces(self) -> None:
        motion = self.motion_form.compute_motion(self._editor.sample_moving_vertices().mean(axis=0))
        if not np.array_equal(motion, np.eye(4)):
            self._apply_edit(
                "move piece", lambda value, indices: editing.move_pieces(value, indices, motion)
            )

    def _accept_candidate(self) -> None:
        index, number = self._editor.selected_indices[0], self.candidate_box.currentIndex()
        self._editor.apply_edit(
            "use candidate", lambda assembly: editing.accept_candidate(assembly, index, number)
        )

    def _place_by_anatomy(self) -> None:
        reference = self._references[self.reference_box.currentIndex()]

        def place_pieces(assembly: Assembly, progress: Progress) -> Assembly:
            use_fractures = assembly.settings.use_fractures
            return automatic.place_by_anatomy(assembly, reference, use_fractures, progress)

        self._editor.start_edit("place by anatomy", place_pieces)


def _rank_reference(reference: automatic.Reference) -> float:
    return len(reference) if isinstance(reference, Sample) else np.inf


def _create_piece_list() -> QTreeWidget:
    tree = QTreeWidget()
    tree.setAccessibleName("Pieces")
    tree.setHeaderLabels(["Piece", "Position"])
    tree.setRootIsDecorated(False)
    tree.setTextElideMode(Qt.TextElideMode.ElideMiddle)
    tree.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
    tree.header().setStretchLastSection(False)
    tree.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
    tree.header().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
    return tree
