"""The window in which landmarks, curves and scales are digitised on photographs."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import (
    QCloseEvent,
    QDragEnterEvent,
    QDropEvent,
    QKeyEvent,
    QKeySequence,
    QShortcut,
)
from PySide6.QtWidgets import QCheckBox, QPushButton, QSpinBox, QWidget

from morpho_core.io.photographs.scales import describe_withheld_specimens

from ....context.app_context import AppContext
from ....widgets.controls import (
    create_column,
    create_icon_button,
    create_label,
    create_push_button,
    create_row,
    list_dropped_paths,
)
from ....widgets.job_status import JobStatus
from ....widgets.message_bar import MessageBar
from ..template_chooser import TemplateChooser
from .editor import Mode, PhotographEditor
from .image_loader import DecodedImage, ImageLoader
from .image_view import ImageView, Overlay
from .importing import append_to_sample, choose_photographs
from .instructions import describe_next_step, describe_scale
from .lists import LandmarkList, SpecimenList
from .scale_dialog import ScaleDialog

_SPECIMEN_PANEL_WIDTH, _LANDMARK_PANEL_WIDTH = 230, 270
_KEY_ZOOM_FACTOR = 1.5
_MAX_SEMILANDMARKS = 500
_Key = Qt.Key
_NUDGE_OFFSETS = {
    _Key.Key_Left: (-1, 0),
    _Key.Key_Right: (1, 0),
    _Key.Key_Up: (0, 1),
    _Key.Key_Down: (0, -1),
}


class PhotographScreen(QWidget):
    """Edits the selected sample in the project itself, so there is nothing to confirm."""

    def __init__(self, context: AppContext) -> None:
        super().__init__(context.window, Qt.WindowType.Window)
        self.setWindowTitle("Digitise photographs")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setAcceptDrops(True)
        self._context = context
        self.editor = PhotographEditor(self, context.document)
        self._loader = ImageLoader(self, context.jobs)
        self._image: DecodedImage | None = None
        self.view, self.messages = ImageView(), MessageBar()
        self.specimens, self.landmarks = SpecimenList(self.editor), LandmarkList(self.editor)
        self._create_controls()
        self._build_layout()
        self._connect_signals()
        self.setGeometry(context.window.geometry())
        self._update_controls()
        self.view.setFocus()

    def _create_controls(self) -> None:
        editor = self.editor
        self.heading, self.instruction = create_label(role="headline"), create_label()
        self.instruction.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.instruction.setMinimumHeight(5 * self.fontMetrics().lineSpacing())
        self.scale_label = create_label(role="hint")
        self.scale_label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.scale_label.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        self.templates = TemplateChooser(self._context, self.messages)
        self.mode_buttons = {
            mode: create_push_button(title, partial(self._toggle_mode, mode), help_text)
            for mode, title, help_text in (
                (Mode.ADD_LANDMARKS, "Add landmarks", "Each click adds one to every specimen."),
                (Mode.ADD_CURVE, "Add a curve", "It is resampled to equally spaced points."),
                (Mode.SCALE, "Set the scale", "Click two points, and type their distance. (S)"),
            )
        }
        for button in self.mode_buttons.values():
            button.setCheckable(True)
        self.count_box = QSpinBox(minimum=1, maximum=_MAX_SEMILANDMARKS, suffix=" points")
        self.count_box.setValue(editor.semilandmark_count)
        self.count_box.setAccessibleName("Semilandmarks")
        self.count_box.setToolTip("The number of semilandmarks between the ends of a new curve.")
        self.skip_button = create_push_button(
            "Missing", editor.skip_landmark, "Leave it without a position, and go on. (Space)"
        )
        self.delete_button = create_push_button(
            "Delete", editor.delete_landmark, "Take it off, to place it again. (Delete)"
        )
        self.finish_button = create_push_button("Finish", editor.finish_curve, "(Enter)")
        self.copy_scale_button = create_push_button(
            "As previous",
            editor.copy_previous_scale,
            "Use the scale of the last photograph that has one.",
        )
        self.previous_button = create_push_button(
            "Previous", partial(self._step_specimen, -1), "(Left arrow or Page Up)"
        )
        self.next_button = create_push_button(
            "Next", partial(self._step_specimen, 1), "(Right arrow or Page Down)"
        )
        self.orientation_box = QCheckBox("Apply the camera's rotation")
        self.orientation_box.setToolTip("Rotates the image. Its landmarks keep their coordinates.")
        self.done_button = create_push_button(
            "Done", self.close, "Everything is already in the project."
        )
        self.done_button.setProperty("role", "primary")

    def _build_layout(self) -> None:
        left_panel, right_panel = QWidget(), QWidget()
        add_button = create_push_button("Add photographs…", self._choose_photographs)
        steps = create_row(self.previous_button, self.next_button)
        left_panel.setLayout(create_column(self.specimens, steps, add_button))
        left_panel.setFixedWidth(_SPECIMEN_PANEL_WIDTH)
        right_layout = create_column(
            self.heading,
            self.instruction,
            create_row(self.skip_button, self.delete_button, self.finish_button),
            self.landmarks,
            create_row(self.mode_buttons[Mode.ADD_LANDMARKS], self.templates),
            create_row(self.mode_buttons[Mode.ADD_CURVE], self.count_box),
            create_row(self.mode_buttons[Mode.SCALE], self.copy_scale_button),
            self.scale_label,
            self.done_button,
        )
        right_layout.setStretchFactor(self.landmarks, 1)
        right_panel.setLayout(right_layout)
        right_panel.setFixedWidth(_LANDMARK_PANEL_WIDTH)
        hint = create_label("Scroll to zoom, and drag to pan.", "hint")
        hint.setWordWrap(False)
        toolbar = create_row(
            create_icon_button("undo-2", "Undo", self.editor.undo),
            create_icon_button("redo-2", "Redo", self._context.document.undo_stack.redo),
            create_icon_button(
                "zoom-in", "Zoom in (+)", partial(self.view.zoom_by, _KEY_ZOOM_FACTOR)
            ),
            create_icon_button(
                "zoom-out", "Zoom out (-)", partial(self.view.zoom_by, 1 / _KEY_ZOOM_FACTOR)
            ),
            create_icon_button("maximize", "Show the whole photograph (0)", self.view.fit_image),
            self.orientation_box,
            None,
            hint,
        )
        center = create_column(toolbar, self.view)
        center.setStretch(1, 1)
        body = create_row(left_panel, center, right_panel)
        body.setSpacing(8)
        # Messages cover the photograph, which would otherwise move under the pointer as one ends.
        self.view.setLayout(create_column(self.messages, None, margin=6))
        self.messages.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.messages.setCursor(Qt.CursorShape.ArrowCursor)
        layout = create_column(body, JobStatus(self._context.jobs), margin=6)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        # A click on a control leaves the keyboard with the photograph.
        for control in (*self.findChildren(QPushButton), self.orientation_box):
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    def _connect_signals(self) -> None:
        editor, view = self.editor, self.view
        editor.changed.connect(self._update_controls)
        editor.removed.connect(self.close)
        editor.failed.connect(self.messages.show_error)
        editor.ruler_drawn.connect(lambda: ScaleDialog(self, editor).open())
        self._loader.loaded.connect(self._update_controls)
        view.clicked.connect(self.messages.clear_error)
        view.clicked.connect(editor.handle_click)
        view.double_clicked.connect(self._finish_path)
        view.point_moved.connect(editor.move_landmark)
        self.templates.template_menu.aboutToShow.connect(editor.publish_selection)
        self.count_box.valueChanged.connect(partial(setattr, editor, "semilandmark_count"))
        self.orientation_box.clicked.connect(self._apply_orientation)
        self._context.closing.connect(self.close)
        keys = QKeySequence.StandardKey
        QShortcut(keys.Undo, self, editor.undo)
        QShortcut(keys.Redo, self, self._context.document.undo_stack.redo)
        QShortcut(keys.Save, self, self._context.menus.get_action("project.save").trigger)
        QShortcut(keys.Close, self, self.close)

    def _update_controls(self) -> None:
        editor = self.editor
        self._update_image()
        self.view.show_overlay(_build_overlay(editor))
        self.specimens.update_rows()
        self.landmarks.update_rows()
        heading, instruction = describe_next_step(editor)
        self.heading.setText(heading)
        self.instruction.setText(instruction)
        self.scale_label.setText(describe_scale(editor))
        for mode, button in self.mode_buttons.items():
            button.setChecked(mode is editor.mode)
            button.setEnabled(self.view.has_image)
        has_selection, has_path = editor.landmark_index is not None, len(editor.path) > 0
        self.skip_button.setEnabled(has_selection or editor.mode is Mode.ADD_LANDMARKS)
        self.delete_button.setEnabled(
            has_path or (has_selection and not editor.is_awaiting_position)
        )
        self.finish_button.setEnabled(has_path and editor.mode is not Mode.SCALE)
        scale = editor.photograph.scale if editor.photograph else 0
        self.copy_scale_button.setEnabled(
            self.view.has_image and editor.find_previous_scale() not in (0, scale)
        )
        self.previous_button.setEnabled(editor.specimen_index > 0)
        self.next_button.setEnabled(editor.specimen_index < len(editor.sample) - 1)

    def _update_image(self) -> None:
        photograph, index = self.editor.photograph, self.editor.specimen_index
        image, text = None, "This specimen has no photograph."
        if photograph and photograph.has_image:
            following = self.editor.sample.photographs[index + 1 : index + 2]
            image = self._loader.request_image(photograph, next(iter(following), None))
            text = image.error_message if image else "Loading…"
        elif photograph and photograph.file_name:
            text = f"{photograph.file_name} was not found. Drop it here."
        if image is not self._image or image is None:
            self.view.show_image(image.levels if image else (), text)
        self._image = image
        self.orientation_box.setVisible(bool(image and image.file_orientation != 1))
        self.orientation_box.setChecked(bool(photograph and photograph.orientation != 1))

    def _toggle_mode(self, mode: Mode) -> None:
        self.editor.set_mode(Mode.PLACE if self.editor.mode is mode else mode)
        self.view.setFocus()

    def _step_specimen(self, offset: int) -> None:
        self.editor.select_specimen(self.editor.specimen_index + offset)

    def _finish_path(self) -> None:
        if len(self.editor.path):
            self.editor.finish_curve()

    def _confirm_step(self) -> None:
        if len(self.editor.path) or self.editor.is_drawing:
            self._finish_path()
        elif not self.editor.is_awaiting_position:
            self._step_specimen(1)

    def _apply_orientation(self, is_applied: bool) -> None:
        if self._image:
            self.editor.set_orientation(self._image.file_orientation if is_applied else 1)

    def _choose_photographs(self) -> None:
        self._append_photographs(choose_photographs(self))

    def _append_photographs(self, paths: Sequence[Path]) -> None:
        if paths:
            append_to_sample(self._context, self.editor.item_id, paths, self.messages)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        editor, key = self.editor, _Key(event.key())
        actions: dict[tuple[Qt.Key, ...], Callable[[], object]] = {
            (_Key.Key_Right, _Key.Key_PageDown): partial(self._step_specimen, 1),
            (_Key.Key_Left, _Key.Key_PageUp): partial(self._step_specimen, -1),
            (_Key.Key_Down,): partial(self.landmarks.step_selection, 1),
            (_Key.Key_Up,): partial(self.landmarks.step_selection, -1),
            (_Key.Key_Return, _Key.Key_Enter): self._confirm_step,
            (_Key.Key_Space,): self.skip_button.click,
            (_Key.Key_Delete, _Key.Key_Backspace): editor.delete_landmark,
            (_Key.Key_Escape,): editor.cancel_path,
            (_Key.Key_S,): self.mode_buttons[Mode.SCALE].click,
            (_Key.Key_Plus, _Key.Key_Equal): partial(self.view.zoom_by, _KEY_ZOOM_FACTOR),
            (_Key.Key_Minus,): partial(self.view.zoom_by, 1 / _KEY_ZOOM_FACTOR),
            (_Key.Key_0,): self.view.fit_image,
        }
        if self.focusWidget() is not self.view:
            # Enter in a text field ends the editing, and nothing more.
            if key in (_Key.Key_Return, _Key.Key_Enter, _Key.Key_Escape):
                self.view.setFocus()
        elif key in _NUDGE_OFFSETS and event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            editor.nudge_landmark(_NUDGE_OFFSETS[key])
        elif action := next((action for keys, action in actions.items() if key in keys), None):
            action()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if list_dropped_paths(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        paths = list_dropped_paths(event)
        event.acceptProposedAction()
        QTimer.singleShot(0, self, partial(self._append_photographs, paths))

    def closeEvent(self, event: QCloseEvent) -> None:
        self._loader.cancel()
        if self._context.document.project.get(self.editor.item_id) and (
            warning := describe_withheld_specimens(self.editor.sample)
        ):
            self._context.messages.show_warning(warning)
        super().closeEvent(event)


def _build_overlay(editor: PhotographEditor) -> Overlay:
    sample, photograph = editor.sample, editor.photograph
    semilandmarks = {index for segment in editor.segments for index in segment[1:-1]}
    ruler, ruler_label = np.empty((0, 2)), ""
    if photograph and photograph.ruler and editor.mode is not Mode.SCALE:
        ruler = np.reshape(photograph.ruler, (2, 2))
        length = float(np.linalg.norm(ruler[1] - ruler[0])) * photograph.scale
        ruler_label = f"{length:.4g} {sample.unit}"
    return Overlay(
        editor.get_positions(),
        ["" if index in semilandmarks else name for index, name in enumerate(sample.scheme.names)],
        [*sample.scheme.curves, *sample.scheme.wireframe],
        editor.landmark_index,
        ruler,
        ruler_label,
        editor.get_preview_path() if editor.is_drawing else None,
    )
