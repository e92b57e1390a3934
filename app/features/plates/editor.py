"""The plate editor: a preview, the caption, and the options beside them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QApplication, QFrame, QPlainTextEdit, QScrollArea, QWidget

from morpho_core.figures.plates.layout import PAGE_HEIGHT_MM
from morpho_core.model.plate import Panel, Plate, select_plates
from morpho_core.model.sample import make_names_unique

from ...rendering.plates.contents import PanelOptions
from ...state.document import Document
from ...state.jobs import Jobs
from ...state.timers import DelayTimer
from ...widgets.controls import (
    create_column,
    create_icon_button,
    create_label,
    create_push_button,
    create_row,
    create_toggle_button,
    create_tool_button,
    set_optional_text,
)
from .arrangement import Arrangement
from .canvas import PlateCanvas
from .forms import PanelForm, PlateForm
from .preview import Preview, PreviewRenderer

_JOB_KEY = "plate"
_SIDE_PANEL_WIDTH = 290
_CAPTION_LINE_COUNT = 4
_RESIZE_DEBOUNCE_MS = 120
# The render process ends when the editor has been hidden for this long.
_IDLE_TIMEOUT_MS = 120_000
_HINT = "Drag a panel to move it, or a gap to resize."
_EMPTY_MESSAGE = "This plate is empty. Open a figure or a 3D view, and press Add to plate."


class PlateEditor(QFrame):
    """Edits the project attachment `key`. Every edit is an undo step of the document."""

    export_requested = Signal()
    new_plate_requested = Signal()
    source_requested = Signal(Panel)
    plate_removed = Signal()

    def __init__(self, document: Document, jobs: Jobs) -> None:
        super().__init__()
        self._document, self._jobs = document, jobs
        self.key = ""
        self._preview: Preview | None = None
        self._renderer = PreviewRenderer()
        self._timer = DelayTimer(self)
        self._idle_timer = QTimer(self, singleShot=True, interval=_IDLE_TIMEOUT_MS)
        self.canvas, self.plate_form, self.panel_form = PlateCanvas(), PlateForm(), PanelForm()
        self.notice, self._status = create_label(role="warning"), create_label(role="hint")
        self._panel_heading = create_label(role="headline")
        self._source_title = create_label(role="hint")
        self.caption = QPlainTextEdit(tabChangesFocus=True)
        self.caption.setAccessibleName("Caption")
        self.caption.setFixedHeight(_CAPTION_LINE_COUNT * self.fontMetrics().lineSpacing() + 12)
        self.zoom_button = create_toggle_button("Zoom in", "Fill the width, and scroll.")
        self.restore_button = create_tool_button(
            "Restore the draft", partial(self._edit_plate, {"caption": "", "edited_draft": ""})
        )
        self.source_button = create_push_button(
            "Go to source", self._open_source, "Change its colours and labels there."
        )
        self.remove_button = create_push_button("Remove panel", self._remove_panel)
        self.delete_button = create_icon_button("trash", "Delete this plate", self._delete_plate)
        self.new_button = create_icon_button("plus", "New plate", self.new_plate_requested.emit)
        self.export_button = create_push_button("Export…", self._request_export)
        self.export_button.setProperty("role", "primary")
        self._panel_group = QWidget()
        self._build_layout()
        self._connect_signals()

    def _build_layout(self) -> None:
        copy_button = create_tool_button(
            "Copy caption", lambda: QApplication.clipboard().setText(self.caption.toPlainText())
        )
        button_row = create_row(self._status, self.zoom_button, self.restore_button, copy_button)
        button_row.setStretch(0, 1)
        canvas_area = _create_scroll_area(self.canvas)
        center = create_column(self.notice, canvas_area, button_row, self.caption)
        center.setStretchFactor(canvas_area, 1)
        panel_buttons = create_row(self.source_button, self.remove_button)
        self._panel_group.setLayout(
            create_column(self._panel_heading, self._source_title, self.panel_form, panel_buttons)
        )
        options = QWidget()
        heading = create_row(
            create_label("Plate", "headline"), None, self.new_button, self.delete_button
        )
        column = create_column(heading, self.plate_form, self._panel_group, None, margin=2)
        column.insertSpacing(2, 10)
        options.setLayout(column)
        scroll_area = _create_scroll_area(options)
        scroll_area.setFixedWidth(_SIDE_PANEL_WIDTH)
        side = create_column(scroll_area, self.export_button)
        layout = create_row(center, side, margin=6)
        layout.setSpacing(10)
        layout.setStretch(0, 1)
        self.setLayout(layout)

    def _connect_signals(self) -> None:
        self._timer.timeout.connect(self._start_preview)
        self._idle_timer.timeout.connect(self.stop_renderer)
        self.zoom_button.toggled.connect(self.canvas.set_zoomed)
        self._document.changed.connect(self._handle_project_change)
        self.canvas.resized.connect(lambda: self._timer.start(_RESIZE_DEBOUNCE_MS))
        self.canvas.panel_selected.connect(self._select_panel)
        self.canvas.plate_edited.connect(self._store_plate)
        self.canvas.panel_opened.connect(self._open_source)
        self.canvas.removal_requested.connect(self._remove_panel)
        self.plate_form.edited.connect(self._edit_plate)
        self.panel_form.edited.connect(self._edit_panel)
        self.caption.installEventFilter(self)

    @property
    def plate(self) -> Plate | None:
        return select_plates(self._document.project.attachments).get(self.key)

    def show_plate(self, key: str, panel_index: int = 0) -> None:
        self.commit_text()
        if key != self.key or not self.isVisible():
            self._preview = None
            self.canvas.show_message("Drawing…")
        self.key, self.canvas.selected_index = key, panel_index
        self._handle_project_change()

    def commit_text(self) -> None:
        """Store any text that is being typed."""
        self.plate_form.name.editingFinished.emit()
        self.panel_form.title.editingFinished.emit()
        if self.caption.document().isModified() and self._preview:
            self.caption.document().setModified(False)
            text, draft = self.caption.toPlainText().strip(), self._preview.draft_caption
            is_draft = text in ("", draft)
            values = {"caption": text, "edited_draft": draft}
            self._edit_plate(dict.fromkeys(values, "") if is_draft else values)

    def stop_renderer(self) -> None:
        self._jobs.cancel(_JOB_KEY)
        self._renderer.close()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusOut:
            self.commit_text()
        return False

    def showEvent(self, event: QShowEvent) -> None:
        self._idle_timer.stop()
        self._timer.start(0)

    def hideEvent(self, event: QHideEvent) -> None:
        self.commit_text()
        self._idle_timer.start()

    def _store_plate(self, plate: Plate, undo_text: str, panel_index: int | None = None) -> None:
        if panel_index is not None:
            self.canvas.selected_index = panel_index
        if self.plate and plate.fingerprint != self.plate.fingerprint:
            self._document.set_attachment(self.key, plate, undo_text)
        else:
            self._show_controls()

    def _edit_plate(self, values: Mapping[str, Any]) -> None:
        if plate := self.plate:
            plates = select_plates(self._document.project.attachments)
            edited = replace(plate, **values)
            other_names = [other.name for key, other in plates.items() if key != self.key]
            name = make_names_unique([*other_names, edited.name or plate.name])[-1]
            self._store_plate(replace(edited, name=name), "edit plate")

    def _edit_panel(self, values: Mapping[str, Any]) -> None:
        if (plate := self.plate) and plate.panels:
            index = self.canvas.selected_index
            panel = replace(plate.panels[index], **values)
            self._store_plate(plate.replace_panel(index, panel), "edit panel")

    def _remove_panel(self) -> None:
        self.commit_text()
        if (plate := self.plate) and plate.panels:
            self._store_plate(plate.remove_panel(self.canvas.selected_index), "remove panel")

    def _delete_plate(self) -> None:
        self.commit_text()
        self._document.set_attachment(self.key, None, "delete plate")

    def _request_export(self) -> None:
        self.commit_text()
        self.export_requested.emit()

    def _open_source(self) -> None:
        if (plate := self.plate) and self.source_button.isEnabled():
            self.source_requested.emit(plate.panels[self.canvas.selected_index])

    def _select_panel(self, index: int) -> None:
        self.commit_text()
        self.canvas.selected_index = index
        self._show_controls()

    def _handle_project_change(self) -> None:
        if self.plate is None:
            if self.key:
                self.key = ""
                self.stop_renderer()
                self.plate_removed.emit()
            return
        self.canvas.is_current = False
        self._jobs.cancel(_JOB_KEY)
        self._show_controls()
        self._timer.start(0)

    def _start_preview(self) -> None:
        if (plate := self.plate) is None or not self.isVisible():
            return
        if not plate.panels:
            self._show_message(_EMPTY_MESSAGE)
            return
        size, pixel_ratio = (self.canvas.width(), self.canvas.height()), self.devicePixelRatioF()
        work = partial(
            self._renderer.render_preview, self._document.project, plate, size, pixel_ratio
        )
        self._jobs.start("", work, self._show_preview, key=_JOB_KEY, failed=self._show_message)

    def _show_preview(self, preview: Preview) -> None:
        self._preview = preview
        self.canvas.show_preview(preview.arrangement, preview.image)
        self._show_controls()

    def _show_message(self, message: str) -> None:
        self._preview = None
        self.canvas.show_message(message)
        self._show_controls()

    def _show_controls(self) -> None:
        if (plate := self.plate) is None:
            return
        preview, canvas = self._preview, self.canvas
        canvas.selected_index = max(min(canvas.selected_index, len(plate.panels) - 1), 0)
        canvas.update()
        self.plate_form.show_plate(plate)
        self.export_button.setEnabled(bool(plate.panels))
        self._panel_group.setVisible(bool(plate.panels))
        if plate.panels:
            self._show_panel_controls(plate, canvas.selected_index)
        caption = plate.caption or (preview.draft_caption if preview else "")
        if not self.caption.document().isModified() and caption != self.caption.toPlainText():
            self.caption.setPlainText(caption)
            self.caption.document().setModified(False)
        self.caption.setReadOnly(preview is None)
        self.restore_button.setVisible(bool(plate.caption))
        set_optional_text(self.notice, " ".join(preview.notices[:3]) if preview else "")
        self._status.setText(_describe_size(preview.arrangement) if preview else "")

    def _show_panel_controls(self, plate: Plate, index: int) -> None:
        panel, project = plate.panels[index], self._document.project
        item = project.get(panel.item_id)
        self._panel_heading.setText(f"Panel {plate.format_letter(index)}")
        self._source_title.setText(f"{panel.source_title}, of {item.name}" if item else "")
        self.source_button.setEnabled(item is not None)
        options = PanelOptions()
        # While a preview is pending, a panel keeps the options that its source had in the last one.
        if preview := self._preview:
            panels = preview.arrangement.plate.panels
            pairs = list(zip(panels, preview.options, strict=True))
            for other, other_options in pairs[index : index + 1] + pairs:
                if (other.item_id, other.kind, other.key) == (panel.item_id, panel.kind, panel.key):
                    options = other_options
                    break
        self.panel_form.show_panel(panel, options, project)


def _create_scroll_area(widget: QWidget) -> QScrollArea:
    scroll_area = QScrollArea(widgetResizable=True)
    scroll_area.setFrameShape(QFrame.Shape.NoFrame)
    scroll_area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    scroll_area.setWidget(widget)
    return scroll_area


def _describe_size(arrangement: Arrangement) -> str:
    layout = arrangement.layout
    remark = ", higher than most journals' pages" if layout.height > PAGE_HEIGHT_MM else ""
    return f"{layout.width:g} × {layout.height:.0f} mm{remark}. {_HINT}"
