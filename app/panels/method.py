"""The method panel: which analysis, on which data, with which settings."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QFrame, QPushButton, QScrollArea, QWidget

from morpho_core.model.errors import MorphoError
from morpho_core.model.result import Result
from morpho_core.model.sample import Sample
from morpho_core.model.settings import Settings
from morpho_core.model.tree import is_tree
from morpho_core.project.contents import Item, Ref

from ..state.document import Document
from ..state.runner import Runner
from ..state.timers import DelayTimer
from ..tasks import load_main_task, load_task
from ..tasks.base import AnyTask, RunNext
from ..tasks.input_selection import (
    InputChoice,
    choose_inputs,
    describe_missing_input,
    get_input_values,
    is_single_scan,
    suggest_job,
    suggests_scan_reconstruction,
)
from ..tasks.questions import QUESTIONS
from ..tasks.setting_values import list_setting_options
from ..widgets.controls import (
    clear_layout,
    create_column,
    create_combo_box,
    create_label,
    format_tooltip,
    set_combo_items,
    set_optional_text,
)
from ..widgets.settings_form import SettingsForm, add_form_row, create_form_layout
from .analysis_picker import AnalysisBox, AnalysisPicker

_LIVE_UPDATE_DEBOUNCE_MS = 120
# New data are painted before a task is chosen for them, which halves the stall.
_SUGGESTION_DELAY_MS = 15


class MethodPanel(QWidget):
    started = Signal()
    # The user chose a task by name, in the picker or a menu.
    task_chosen = Signal()
    disabled_reason_changed = Signal()

    def __init__(self, document: Document, runner: Runner) -> None:
        super().__init__()
        self._document, self._runner = document, runner
        self.task: AnyTask | None = None
        self.form: SettingsForm | None = None
        self.input_boxes: dict[str, QComboBox] = {}
        # Why Run is disabled, or "".
        self.disabled_reason = "The methods are still loading."
        self._initial_job = "reconstruct"
        self._chosen_job = ""
        self._choices: list[InputChoice] = []
        self._requested_sources: dict[str, Ref | None] = {}
        # The roles that the user has set in their boxes, not by selecting a result.
        self._manual_roles: set[str] = set()
        self._values: dict[str, dict[str, Any]] = {}
        # By task id, the ids of the items that its `per_dataset` values apply to.
        self._input_item_ids: dict[str, set[str]] = {}
        self._form_options: object = None
        self._selected_ref = Ref("")
        self._new_item_ids: list[str] = []
        # The settings of the selected result when it was last shown, and of the last run.
        self._result_settings: Settings | None = None
        self._submitted_settings: Settings | None = None

        self.task_box = AnalysisBox()
        self.task_box.setObjectName("analysisBox")
        self.task_box.setAccessibleName("Analysis")
        self.task_box.setMinimumWidth(1)
        self._help = create_label(role="hint")
        self._disabled_reason_label = create_label(role="warning")
        self._inputs, self._form_layout = create_form_layout(), create_column()
        # With `autoDefault`, Enter clicks it while it has the focus.
        self.run_button = QPushButton("Run", autoDefault=True)
        self.run_button.setProperty("role", "primary")
        self.keep_box = QCheckBox("Keep the earlier result too")
        self.keep_box.hide()
        contents = QWidget()
        contents.setLayout(create_column(self._help, self._inputs, self._form_layout, None))
        scroll = QScrollArea(widgetResizable=True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroll.setWidget(contents)
        self.setLayout(
            create_column(
                self.task_box,
                scroll,
                self._disabled_reason_label,
                self.keep_box,
                self.run_button,
                margin=6,
            )
        )
        self.setMinimumWidth(220)

        self._live_timer = DelayTimer(self, _LIVE_UPDATE_DEBOUNCE_MS)
        self._live_timer.timeout.connect(self._update_live_result)
        self._suggestion_timer = DelayTimer(self, _SUGGESTION_DELAY_MS)
        self._suggestion_timer.timeout.connect(self._suggest_next_task)
        # This one fires after painting, so the delay does not elapse during it.
        self._painted_timer = DelayTimer(self)
        self._painted_timer.timeout.connect(self._suggestion_timer.start)
        self.run_button.clicked.connect(self.run_task)
        self.keep_box.toggled.connect(self._validate_form)
        self.task_box.activated.connect(
            lambda: self.show_task(load_task(self.task_box.currentData()))
        )
        self.task_box.picker_requested.connect(lambda text: self.show_picker(self.task_box, text))
        document.changed.connect(self._handle_project_change)
        document.selection_changed.connect(self._handle_selection_change)
        document.sample_added.connect(self._handle_new_sample)

    @cached_property
    def picker(self) -> AnalysisPicker:
        picker = AnalysisPicker(self.window())
        picker.task_chosen.connect(self.choose_task)
        return picker

    def load_tasks(self) -> None:
        for task_ids in QUESTIONS.values():
            for task_id in task_ids:
                self.task_box.addItem(load_task(task_id).title, task_id)
        self.show_task(load_main_task(self._initial_job))

    def show_picker(self, anchor: QWidget, query: str = "") -> None:
        if self.task:
            self.picker.show_below(anchor, self.task.id, query)

    def choose_task(self, task_id: str) -> None:
        """Show the task that the user asked for. "PCA" of a table is `components`."""
        item = self._document.item
        sample = item.value if item and isinstance(item.value, Sample) else None
        if task_id == "pca" and sample and not (sample.landmark_count or sample.has_meshes):
            task_id = "components"
        self.show_task(load_task(task_id))
        self.task_chosen.emit()

    def show_job(self, job: str) -> None:
        self._initial_job = self._chosen_job = job
        if self.task:
            self.show_task(load_main_task(job))

    def show_task(
        self,
        task: AnyTask,
        sources: Mapping[str, Ref | None] | None = None,
        values: Mapping[str, object] | None = None,
    ) -> None:
        """Show `task`. Roles not in `sources` take defaults; `values` replaces its settings."""
        self._live_timer.stop()
        self._new_item_ids = []
        self.task, self._requested_sources, self._form_options = task, dict(sources or {}), None
        self._manual_roles.clear()
        with QSignalBlocker(self.keep_box):
            self.keep_box.setChecked(False)
        if values is not None:
            self._values[task.id] = dict(values)
            self._input_item_ids.pop(task.id, None)
        self.task_box.setCurrentIndex(self.task_box.findData(task.id))
        self._help.setText(task.help)
        while self._inputs.rowCount():
            self._inputs.removeRow(0)
        self.input_boxes = {}
        for task_input in task.inputs:
            box = self.input_boxes[task_input.role] = create_combo_box(task_input.title, 8)
            box.setToolTip(format_tooltip(task_input.help))
            box.activated.connect(
                lambda index, role=task_input.role: self._select_input(role, index)
            )
            add_form_row(self._inputs, task_input.title, box)
        self._update_inputs()

    def run_task(self) -> None:
        """Run the task, replacing its earlier result on the same inputs unless both are kept."""
        self._start_run(None if self.keep_box.isChecked() else self._find_earlier_run())

    def run_next(self, item: Item, step: RunNext) -> None:
        """Run the follow-up `step` of the result in `item`."""
        assert isinstance(item.value, Result)
        available_refs = {**item.sources, "result": Ref(item.id)}
        sources = {
            role: available_refs.get(source_role) for role, source_role in step.inputs.items()
        }
        for role, group in step.groups.items():
            if ref := sources.get(role):
                sources[role] = replace(ref, group=group)
        values = dict(item.value.settings) if step.task == item.task else {}
        self.show_task(load_task(step.task), sources, values | dict(step.settings))
        # If a requested input no longer exists, the form shows a substitute and does not run.
        if any(self._get_sources().get(role) != ref for role, ref in sources.items()):
            return
        if step.task == item.task:
            self._start_run(item)
        elif (earlier := self._find_earlier_run()) and self.form and not self.disabled_reason:
            # The user had no choice to keep both, so only an identical run is replaced.
            assert isinstance(earlier.value, Result)
            self._start_run(
                earlier if earlier.value.settings == self.form.build_settings() else None
            )
        else:
            self._start_run(None)

    def _start_run(self, replaced: Item | None) -> None:
        if self.task and self.form and not self.disabled_reason:
            self.started.emit()
            self._submitted_settings = settings = self.form.build_settings()
            self._runner.run(
                self.task, self._get_sources(), settings, replaced.id if replaced else ""
            )

    def _find_earlier_run(self) -> Item | None:
        if self.task is None or self.form is None:
            return None
        settings = None if self.disabled_reason else self.form.build_settings()
        return self._runner.find_earlier_run(self.task, self._get_sources(), settings)

    def _get_sources(self) -> dict[str, Ref]:
        return {choice.input.role: choice.ref for choice in self._choices if choice.ref}

    def _handle_project_change(self) -> None:
        if self.task and self._selected_ref.item and not self._document.project.items:
            # A new project starts with the default task and settings.
            self._selected_ref, self._values = Ref(""), {}
            self.show_task(load_main_task("reconstruct"))
        item = self._document.item
        if item and item.id == self._selected_ref.item and isinstance(item.value, Result):
            previous, self._result_settings = self._result_settings, item.value.settings
            if item.value.settings != previous:
                submitted, self._submitted_settings = self._submitted_settings, None
                # A rerun was undone or redone. A live result follows the form instead.
                is_shown = self.task and self.task.id == item.task and not self.task.live
                if is_shown and item.value.settings != submitted:
                    self._show_result(item)
        self._update_inputs()

    def _show_result(self, item: Item) -> None:
        assert isinstance(item.value, Result)
        task, self._result_settings = load_task(item.task), item.value.settings
        sources = {task_input.role: item.sources.get(task_input.role) for task_input in task.inputs}
        self.show_task(task, sources, dict(item.value.settings))

    def _handle_selection_change(self) -> None:
        item, selected = self._document.item, self._document.selection.ref
        if item and selected != self._selected_ref:
            is_new_item = item.id != self._selected_ref.item
            self._selected_ref = selected
            if isinstance(item.value, Sample):
                self._release_sources(selected, is_new_item)
            elif is_new_item and item.task:
                self._show_result(item)
                return
        self._update_inputs()

    def _release_sources(self, selected: Ref, is_new_item: bool) -> None:
        """Discard the requested sources, except manual ones that leave room for `selected`."""
        if self.task is None:
            return
        retained: dict[str, Ref | None] = {}
        for index, task_input in enumerate(self.task.inputs):
            if task_input.role not in self._manual_roles or (is_new_item and index == 0):
                continue
            ref = self._requested_sources[task_input.role]
            selects_subset = selected.specimen if task_input.one_specimen else selected.group
            if not (selects_subset and ref and ref.item == selected.item):
                retained[task_input.role] = ref
        if retained and is_new_item and not self._is_used(selected, retained):
            retained = {} if self._is_used(selected, {}) else retained
        self._requested_sources, self._manual_roles = retained, set(retained)

    def _is_used(self, selected: Ref, requested: Mapping[str, Ref | None]) -> bool:
        """Return whether the item of `selected` would fill an input, given `requested`."""
        assert self.task is not None
        choices = choose_inputs(self.task, self._document.project, selected, requested)
        return any(choice.ref and choice.ref.item == selected.item for choice in choices)

    def _handle_new_sample(self, item_id: str) -> None:
        self._new_item_ids.append(item_id)
        self._painted_timer.start()

    def _suggest_next_task(self) -> None:
        """Handle one new sample, unless `show_task` has been called since it was added."""
        if self._new_item_ids:
            item_id, *remaining_ids = self._new_item_ids
            self._suggest_task(item_id)
            self._new_item_ids = remaining_ids
            self._painted_timer.start()

    def _suggest_task(self, item_id: str) -> None:
        item = self._document.project.get(item_id)
        if self.task and item and isinstance(item.value, Sample):
            if is_tree(item.value):
                takes_tree = "tree" in self.input_boxes
                self.show_task(self.task if takes_tree else load_task("phylogenetic_signal"))
                return
            project, task_id = self._document.project, self.task.id
            if suggests_scan_reconstruction(project, item.value, task_id, self._chosen_job):
                self.show_task(load_task("reconstruct_scan"))
                return
            job = suggest_job(item.value)
            options = self._choices[0].options if self._choices else {}
            is_usable = any(ref.item == item_id for ref in options)
            # A single scan added to a collection is an unknown specimen to classify.
            is_usable |= self.task.job == "compare" and is_single_scan(item.value) and bool(options)
            is_same_job = job == self.task.job
            is_same_job &= task_id != "reconstruct_scan" or not item.value.landmark_count
            self.show_task(self.task if is_usable or is_same_job else load_main_task(job))

    def _select_input(self, role: str, index: int) -> None:
        choice = next(choice for choice in self._choices if choice.input.role == role)
        self._manual_roles.add(role)
        self._requested_sources[role] = list(_list_entries(choice))[index]
        self._update_inputs()
        self._live_timer.start()

    def _update_inputs(self) -> None:
        if self.task is None:
            return
        project, selected = self._document.project, self._document.selection.ref
        self._choices = choose_inputs(self.task, project, selected, self._requested_sources)
        for choice in self._choices:
            box, entries = self.input_boxes[choice.input.role], _list_entries(choice)
            set_combo_items(box, entries.values(), list(entries).index(choice.ref))
            box.setEnabled(bool(choice.options))
        self._reset_per_dataset_values(self.task)
        self._build_form(self.task)
        self._validate_form()

    def _reset_per_dataset_values(self, task: AnyTask) -> None:
        """Restore the defaults of the `per_dataset` settings if an input is another item."""
        item_ids = {ref.item for ref in self._get_sources().values()}
        if item_ids - self._input_item_ids.get(task.id, item_ids):
            values = self._values.get(task.id, {})
            for spec in task.settings.list_specs():
                if spec.per_dataset and values.pop(spec.name, spec.default) != spec.default:
                    self._form_options = None
        if item_ids:
            self._input_item_ids[task.id] = item_ids

    def _build_form(self, task: AnyTask) -> None:
        first_input = self._choices[0].value if self._choices else None
        data = getattr(first_input, "sample", first_input)
        data = data if isinstance(data, Sample) else None
        values = self._values.get(task.id, {})
        names = task.list_option_names(get_input_values(self._choices), values)
        options = [
            list_setting_options(spec, data, names.get(spec.name))
            for spec in task.settings.list_specs()
        ]
        if options != self._form_options:
            self._form_options = options
            is_expanded = self.form is not None and self.form.advanced_button.isChecked()
            clear_layout(self._form_layout)
            self.form = SettingsForm(task.settings, values, data, option_names=names)
            self.form.advanced_button.setChecked(
                is_expanded and not self.form.advanced_button.isHidden()
            )
            self.form.edited.connect(self._store_values)
            self._form_layout.addWidget(self.form)

    def _store_values(self) -> None:
        assert self.task and self.form
        self._values[self.task.id] = self.form.get_values()
        self._build_form(self.task)
        self._validate_form()
        self._live_timer.start()

    def _validate_form(self) -> None:
        assert self.task and self.form
        disabled_reason, advice = describe_missing_input(self._choices), ""
        try:
            settings = self.form.build_settings()
            advice = (
                ""
                if disabled_reason
                else self.task.get_advice(get_input_values(self._choices), settings)
            )
        except MorphoError as error:
            disabled_reason = str(error)
        set_optional_text(self.form.advice, advice)
        set_optional_text(self._disabled_reason_label, disabled_reason)
        self.run_button.setEnabled(not disabled_reason)
        if disabled_reason != self.disabled_reason:
            self.disabled_reason = disabled_reason
            self.disabled_reason_changed.emit()
        self._update_run_controls()

    def _update_run_controls(self) -> None:
        earlier = self._find_earlier_run()
        self.keep_box.setVisible(earlier is not None)
        replaced = None if self.keep_box.isChecked() else earlier
        self.run_button.setText("Run and replace" if replaced else "Run")
        tooltip = f"Replaces “{replaced.name}”. Undo brings it back." if replaced else ""
        self.run_button.setToolTip(format_tooltip(self.disabled_reason or tooltip))

    def _update_live_result(self) -> None:
        item, task = self._document.item, self.task
        if not (item and task and self.form and task.live and item.task == task.id):
            return
        if self.keep_box.isChecked():
            return
        # A result is named after its first input, so other data make a new one.
        first_role = task.inputs[0].role
        sources = self._get_sources()
        if not self.disabled_reason and sources.get(first_role) == item.sources.get(first_role):
            self._runner.update(item, sources, self.form.build_settings())


def _list_entries(choice: InputChoice) -> dict[Ref | None, str]:
    entries: dict[Ref | None, str] = {}
    if choice.input.optional or not choice.options:
        entries[None] = "None" if choice.input.optional else "Nothing suitable yet"
    elif choice.ref is None:
        entries[None] = "Choose…"
    entries.update(choice.options.items())
    return entries
