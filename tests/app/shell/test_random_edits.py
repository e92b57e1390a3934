"""Random sequences of edits, undos and selections, with and without waiting for jobs."""

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QDockWidget

import morpho_core as mc
from morpho_app.state.document import Selection
from morpho_core.project.contents import Item, Project
from tests.app.questions import stub_text_dialog
from tests.simulated import mask_landmarks, simulate_population


class RandomEditor:
    """Each operation takes an arbitrary `number`, from which it picks its target."""

    def __init__(self, user):
        self.user, self.document, self.window = user, user.document, user.window

    @property
    def template_editor(self):
        self.window.menus.get_action("digitising.edit_template").trigger()
        dock = self.window.findChild(QDockWidget, "Template")
        return dock.widget() if dock and self.document.get_current_specimen() else None

    def select_item(self, number):
        if items := self.document.project.items:
            self.document.select(Selection(items[number % len(items)].id))

    def select_cell(self, number):
        table = (self.window.data.landmarks, self.window.data.specimens)[number % 2]
        if self.document.get_current_specimen() and (row_count := table.model.rowCount()):
            table.grid.setCurrentIndex(table.model.index(number // 2 % row_count, 0))

    def apply_template(self, number):
        if editor := self.template_editor:
            menu = editor.templates.template_menu
            menu.aboutToShow.emit()
            actions = [action for action in menu.actions()[:-1] if not action.isSeparator()]
            actions[number % len(actions)].trigger()

    def edit_template(self, number):
        if editor := self.template_editor:
            editor.name_edit.setText(f"New {number}")
            buttons = editor.add_button, editor.remove_button, editor.later_button
            buttons[number % 3].click()

    def edit_landmark_cell(self, number):
        model = self.window.data.landmarks.model
        if self.document.get_current_specimen() and (row_count := model.rowCount()):
            column, value = [(0, f"L{number}"), (2, number // 7 % row_count), (3, "Face")][
                number % 3
            ]
            model.setData(model.index(number % row_count, column), value)

    def edit_specimen_cell(self, number):
        model = self.window.data.specimens.model
        if row_count := model.rowCount():
            index = model.index(number % row_count, number // 7 % model.columnCount())
            model.setData(index, str(number))

    def trigger_command(self, number):
        command_ids = (
            *("digitising.toggle_missing", "digitising.toggle_distorted", "digitising.digitise"),
            *("editing.toggle_exclusion", "editing.rename", "editing.remove"),
        )
        stub_text_dialog(self.user, f"Name {number}")
        self.window.menus.get_action(command_ids[number % len(command_ids)]).trigger()

    def undo_edits(self, number):
        for _ in range(number % 3 + 1):
            self.document.undo_stack.undo()

    def redo_edit(self, number):
        self.document.undo_stack.redo()

    def process_events(self, number):
        if number % 2:
            self.user.wait_until_idle()
        else:
            QApplication.processEvents()


OPERATIONS = (
    RandomEditor.select_item,
    RandomEditor.select_cell,
    RandomEditor.apply_template,
    RandomEditor.edit_template,
    RandomEditor.edit_landmark_cell,
    RandomEditor.edit_specimen_cell,
    RandomEditor.trigger_command,
    RandomEditor.undo_edits,
    RandomEditor.redo_edit,
    RandomEditor.process_events,
)


@pytest.fixture(scope="module")
def project():
    points = simulate_population(np.random.default_rng(0), 6)
    samples = {
        "Apes": mc.Sample(points[1:], columns={"Genus": tuple("aabbb")}, group_by="Genus"),
        "Fossil": mc.Sample(mask_landmarks(points[:1], [0, 13])),
        "Sizes": mc.Sample(columns={"Size": ("1", "2")}),
        "Scans": mc.Sample(meshes=mc.simulated_molars(2, vertices=500).meshes),
    }
    return Project(tuple(Item(name, sample, imported=sample) for name, sample in samples.items()))


def assert_tables_match_document(user):
    if not (current := user.document.get_current_specimen()):
        return
    _, sample, specimen_index = current
    landmarks, specimens = user.window.data.landmarks.model, user.window.data.specimens.model
    assert landmarks.rowCount() == sample.landmark_count
    for row, name in enumerate(sample.scheme.names):
        cells = [landmarks.index(row, column).data() for column in range(landmarks.columnCount())]
        assert cells[:2] == [name, mc.Status(sample.status[specimen_index, row]).name.lower()]
    for row, name in enumerate(sample.names):
        assert specimens.index(row, 0).data(Qt.ItemDataRole.EditRole) == name


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(st.sampled_from(OPERATIONS), st.integers(0, 99)), min_size=8, max_size=25)
)
@example([(RandomEditor.apply_template, 2), (RandomEditor.undo_edits, 0)])
def test_random_edits_raise_nothing_and_undo_restores_project(user, project, steps):
    editor = RandomEditor(user)
    with user.qtbot.captureExceptions() as exceptions:
        user.document.reset(project)
        editor.select_item(3)
        for operation, number in steps:
            operation(editor, number)
            assert_tables_match_document(user)
        user.wait_until_idle()
        assert_tables_match_document(user)
        user.document.undo_stack.setIndex(0)
        user.wait_until_idle()
    assert not exceptions
    assert user.document.project is project
