"""The CT screen: three slices, a 3D preview, the histogram and the settings."""

from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QFrame, QGridLayout, QLineEdit, QScrollArea, QWidget

from morpho_core.io.volumes.volume import Volume, Voxels
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import Progress
from morpho_core.volumes.description import describe_caveats
from morpho_core.volumes.extraction import DEFAULT_NAME, build_sample, extract_segments
from morpho_core.volumes.preview import VolumePreview
from morpho_core.volumes.segmentation import Segment
from morpho_core.volumes.settings import ExtractionSettings
from morpho_core.volumes.thresholds import GreyProfiles

from ...context.app_context import AppContext
from ...rendering.scene_geometry import SceneGeometry, build_geometry
from ...scenes.scene import Scene
from ...state.timers import DelayTimer
from ...viewport.canvas import Canvas
from ...viewport.opengl import describe_opengl_problem
from ...viewport.tools import Pick
from ...widgets.controls import (
    create_column,
    create_label,
    create_push_button,
    create_row,
    create_tool_button,
)
from ...widgets.job_status import JobStatus
from ...widgets.message_bar import MessageBar
from ...widgets.settings_form import SettingsForm
from .histogram import Histogram
from .preview import build_preview_scene, summarize_segments
from .slice_editor import SliceEditor
from .voxel_size_dialog import VoxelSizeDialog

_PREVIEW_DELAY_MS = 120
_PANEL_WIDTH = 290
_MAX_PREVIEW_FACES = 1_000_000
_THRESHOLD_NAMES = "threshold", "enamel_threshold"
_JOB_NAMES = "samples", "slice", "preview", "extraction"


class VolumeScreen(QWidget):
    """A window that adds the extracted surfaces to the project. It holds the volume."""

    def __init__(self, context: AppContext, volume: Volume, name: str) -> None:
        super().__init__(context.window, Qt.WindowType.Window)
        self.setWindowTitle("CT scan")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._context, self._preview = context, VolumePreview(volume)
        self.editor, self.histogram = SliceEditor(self, volume), Histogram()
        self.canvas = None if describe_opengl_problem() else Canvas(self)
        self.messages, self.summary = MessageBar(), create_label("Reading slices…")
        self.name_edit = QLineEdit(name)
        self.name_edit.setAccessibleName("Specimen name")
        self.name_edit.setToolTip("File names are not used, because they may identify a patient.")
        self.form = SettingsForm(ExtractionSettings, {}, None, omitted=("crop", "seeds"))
        self.extract_button = create_push_button("Add to the project", self._start_extraction)
        self.extract_button.setProperty("role", "primary")
        self._grid_label = create_label(volume.describe_grid(), "hint")
        self._grid_label.setWordWrap(False)
        self._preview_timer = DelayTimer(self, _PREVIEW_DELAY_MS)
        self._build_layout()
        self.setGeometry(context.window.geometry())

        self._preview_timer.timeout.connect(self._start_thresholds)
        self.form.edited.connect(self._schedule_preview)
        self.editor.edited.connect(self._schedule_preview)
        self.editor.cursor_moved.connect(self._load_full_slice)
        self.histogram.dragged.connect(self._set_threshold)
        if self.canvas:
            self.canvas.clicked.connect(self._handle_pick)
        context.closing.connect(self.close)
        if volume.warnings:
            self.messages.show_warning("\n".join(volume.warnings))
        self._load_samples()

    def _build_layout(self) -> None:
        grid = QGridLayout()
        for index, panel in enumerate(self.editor.panels):
            grid.addLayout(panel, *divmod(index, 2))
        grid.addWidget(self.canvas or create_label(describe_opengl_problem(), "hint"), 1, 1)
        for index in range(2):
            grid.setRowStretch(index, 1)
            grid.setColumnStretch(index, 1)
        size_button = create_tool_button("Voxel size…", self._ask_voxel_size)
        views = create_column(
            create_row(self.editor.toolbar, None, self._grid_label, size_button), grid
        )
        settings = QWidget()
        name_label = create_label("Specimen name")
        settings.setLayout(
            create_column(name_label, self.name_edit, self.histogram, self.form, None)
        )
        scroll_area = QScrollArea(widgetResizable=True)
        scroll_area.setFrameShape(QFrame.Shape.NoFrame)
        scroll_area.setWidget(settings)
        panel_widget = QWidget()
        panel_widget.setLayout(
            create_column(scroll_area, self.summary, self.extract_button, margin=4)
        )
        panel_widget.setFixedWidth(_PANEL_WIDTH)
        body, status = create_row(views, panel_widget), JobStatus(self._context.jobs)
        layout = create_column(self.messages, body, status, margin=6)
        layout.setStretch(1, 1)
        self.setLayout(layout)

    def _get_job_key(self, name: str) -> str:
        return f"volume {id(self)} {name}"

    def _load_samples(self) -> None:
        """Load a coarse copy of the volume and, if that skips voxels, then a finer one."""
        is_refinement = self.editor.state.samples is not None
        self._context.jobs.start(
            "Reading slices",
            self._preview.refine_samples,
            partial(self._show_samples, is_refinement),
            key=self._get_job_key("samples"),
            failed=self.messages.show_error,
        )

    def _show_samples(self, is_refinement: bool, preview: VolumePreview) -> None:
        state = self.editor.state
        self._preview = replace(preview, volume=state.volume)
        state.samples, state.steps = preview.samples, preview.steps
        if not is_refinement:
            assert preview.profiles is not None
            state.grey_limits = preview.profiles.get_display_limits()
            self.histogram.show_values(preview.profiles.values, state.grey_limits)
            self._start_thresholds()
            if preview.steps.max() > 1:
                self._load_samples()
        self._load_full_slice()
        self.editor.update_views()

    def _load_full_slice(self) -> None:
        state = self.editor.state
        index = int(state.cursor[0])

        def show_slice(values: Voxels) -> None:
            state.full_slice = index, values[0]
            self.editor.views[0].update()

        if state.steps.max() > 1 and not (state.full_slice and state.full_slice[0] == index):
            self._context.jobs.start(
                "",
                lambda _: state.volume.read_slices(index, index + 1),
                show_slice,
                key=self._get_job_key("slice"),
                failed=self.messages.show_error,
            )

    def _build_settings(self) -> ExtractionSettings:
        return ExtractionSettings.from_values(**self.form.get_values(), **self.editor.get_values())

    def _get_threshold_edit(self, index: int) -> QLineEdit:
        edit = self.form.editors[_THRESHOLD_NAMES[index]].widget
        assert isinstance(edit, QLineEdit)
        return edit

    def _set_threshold(self, index: int, value: float) -> None:
        self._get_threshold_edit(index).setText(f"{value:.10g}")
        thresholds = list(self.editor.state.thresholds)
        thresholds[index] = value
        self._show_thresholds(thresholds)
        self._schedule_preview()

    def _show_thresholds(self, thresholds: list[float]) -> None:
        self.editor.state.thresholds = thresholds
        self.histogram.show_thresholds(thresholds)
        self.editor.update_views()

    def _schedule_preview(self) -> None:
        self._context.jobs.cancel(self._get_job_key("preview"))
        self._preview_timer.start()

    def _start_thresholds(self) -> None:
        """Resolve the automatic thresholds, whose contours then show before the 3D preview does."""
        try:
            requested = self._build_settings()
        except MorphoError as error:
            self._show_problem(str(error))
            return
        if self._preview.samples is not None:
            self._context.jobs.start(
                "",
                partial(self._preview.sample_profiles, requested),
                partial(self._start_preview, requested),
                key=self._get_job_key("preview"),
                failed=self._show_problem,
            )

    def _start_preview(
        self, requested: ExtractionSettings, resolved: tuple[GreyProfiles, list[float]]
    ) -> None:
        (profiles, thresholds), preview = resolved, self._preview
        self._show_thresholds(thresholds)
        for index, threshold in enumerate(thresholds):
            is_automatic = getattr(requested, _THRESHOLD_NAMES[index]) is None
            text = f"Automatic: {threshold:.10g}" if is_automatic else "Automatic"
            self._get_threshold_edit(index).setPlaceholderText(text)

        def build_preview(progress: Progress) -> tuple[SceneGeometry, str]:
            segments, is_subsampled = preview.segment_samples(requested, profiles, progress)
            subject = f"{requested.crop} {preview.volume.voxel_size}"
            # A proxy would show false holes in thin bone.
            is_small = sum(len(segment.mesh.faces) for segment in segments) <= _MAX_PREVIEW_FACES
            geometry = build_geometry(build_preview_scene(segments, subject), None, is_small)
            return geometry, summarize_segments(segments, is_subsampled)

        self._context.jobs.start(
            "Preview",
            build_preview,
            lambda result: self._show_preview(*result),
            key=self._get_job_key("preview"),
            failed=self._show_problem,
        )

    def _show_preview(self, geometry: SceneGeometry, summary: str, role: str = "") -> None:
        self.summary.setText(summary)
        self.summary.setProperty("role", role)
        self.summary.style().polish(self.summary)
        if self.canvas:
            self.canvas.show_geometry(geometry)

    def _show_problem(self, message: str) -> None:
        self._show_preview(build_geometry(Scene()), message, "error")

    def _handle_pick(self, pick: Pick) -> None:
        if pick.point is not None:
            self.editor.apply_click(
                np.round(self._preview.volume.to_indices(pick.point)).astype(int)
            )

    def _ask_voxel_size(self) -> None:
        dialog = VoxelSizeDialog(self, self._preview.volume)
        dialog.confirmed.connect(self._replace_volume)
        dialog.open()

    def _replace_volume(self, volume: Volume) -> None:
        self._preview, self.editor.state.volume = replace(self._preview, volume=volume), volume
        self._grid_label.setText(volume.describe_grid())
        self._schedule_preview()

    def _start_extraction(self) -> None:
        try:
            settings = self._build_settings()
        except MorphoError as error:
            self.messages.show_error(str(error))
            return
        name = self.name_edit.text().strip() or DEFAULT_NAME
        self._context.jobs.start(
            "Extracting the surface",
            partial(extract_segments, self._preview.volume, settings, name),
            partial(self._add_segments, name),
            key=self._get_job_key("extraction"),
            failed=self.messages.show_error,
        )

    def _add_segments(self, name: str, segments: list[Segment]) -> None:
        self._context.document.add_samples({name: build_sample(segments)}, "add CT surface")
        has_caveats = any(map(describe_caveats, segments))
        messages = self._context.messages
        (messages.show_warning if has_caveats else messages.show_info)(
            summarize_segments(segments, is_subsampled=False)
        )
        self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        self._preview_timer.stop()
        for name in _JOB_NAMES:
            self._context.jobs.cancel(self._get_job_key(name))
        if self.canvas:
            self.canvas.close()
            self.canvas = None
        super().closeEvent(event)
