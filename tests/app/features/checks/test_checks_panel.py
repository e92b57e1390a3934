from dataclasses import replace

import numpy as np
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QPushButton

import morpho_core as mc
from morpho_app.features.checks.panel import ChecksPanel
from morpho_app.state.document import Selection
from tests.app.questions import stub_message_boxes


def select_finding(user, index):
    table = user.window.findChild(ChecksPanel).table
    user.click(table.viewport(), table.visualRect(table.model().index(index, 0)).center())


def click_button(user, text):
    buttons = user.window.findChild(ChecksPanel).findChildren(QPushButton)
    user.click(next(button for button in buttons if button.text() == text and button.isVisible()))


def create_crania():
    return replace(mc.simulated_crania().select(range(12)), meshes=())


def test_findings_are_announced_shown_repaired_and_undone(user):
    intact = create_crania()
    points = intact.coordinates.copy()
    points[[1, 2]] *= 10
    points[4] = points[3]
    points[5, 7] += 40
    user.add_samples({"Crania": replace(intact, coordinates=points)})
    panel = user.window.findChild(ChecksPanel)
    assert "4 specimens in “Crania” may need repair" in user.message and panel.isVisible()

    select_finding(user, 3)
    assert user.document.selection == Selection(user.document.item.id, "", intact.names[5], 7)
    assert {"In doubt", "Expected"} <= set(user.window.viewport.get_view_state().scene.legend)
    click_button(user, "Mark missing")
    assert user.document.item.value.missing[5, 7]
    select_finding(user, 0)
    actions = {action.text(): action for action in panel.findChildren(QAction)}
    action = actions["Divide by 10 (all 2)"]
    action.trigger()
    user.wait_until_idle()
    np.testing.assert_allclose(user.document.item.value.coordinates[:3], intact.coordinates[:3])
    select_finding(user, 0)
    click_button(user, "Exclude specimen")
    assert user.document.item.excluded == {intact.names[4]}
    assert panel.message_label.text() == "Nothing looks wrong."

    user.document.undo_stack.undo()
    user.wait_until_idle()
    assert [finding.fault for finding in panel.findings] == ["duplicate"]
    user.document.select(Selection(user.document.item.id, specimen=intact.names[1]))
    stub_message_boxes(user, f"Only {intact.names[1]}", "The whole sample")
    user.trigger_command("checks.revert")
    np.testing.assert_allclose(
        user.document.item.value.coordinates[1:3], [points[1], intact.coordinates[2]]
    )
    user.trigger_command("checks.revert")
    assert len(panel.findings) == 4


def test_fossil_is_checked_against_later_sample_and_mirrored(user):
    fossil = mc.simulated_fossil()
    user.add_samples(
        {"Fossil": replace(fossil, coordinates=fossil.coordinates * [-1, 1, 1], meshes=())}
    )
    item = user.document.item
    assert not user.message
    user.add_samples({"Crania": create_crania()})
    assert "1 specimen in “Fossil”" in user.message
    user.document.select(Selection(item.id))
    questions = stub_message_boxes(user, None, None)
    for _ in range(2):
        user.trigger_command("checks.mirror")
        assert mc.check_sample(user.document.item.value, create_crania()) == []
    assert "now a mirror image of “Crania”" in questions[0] and "now agrees" in questions[1]
    assert (user.document.item.value.missing != fossil.missing).any()


def test_dismissed_findings_are_saved_and_can_be_restored(user):
    points = create_crania().coordinates.copy()
    points[[1, 2]] *= 10
    points[5, 7] += 40
    user.add_samples({"Crania": replace(create_crania(), coordinates=points)})
    panel = user.window.findChild(ChecksPanel)
    select_finding(user, 0)
    click_button(user, "Dismiss all 2")
    assert [finding.fault for finding in panel.findings] == ["wild"]
    np.testing.assert_array_equal(user.document.item.value.coordinates, points)
    select_finding(user, 0)
    click_button(user, "Mark missing")
    assert not panel.findings
    path = user.stub_save_dialog("a.morpho")
    user.trigger_command("project.save")
    user.trigger_command("project.new")
    user.drop_files(path)
    assert not panel.findings
    user.window.data.setCurrentWidget(panel)
    click_button(user, "Show 2 dismissed")
    assert [finding.fault for finding in panel.findings] == ["scale", "scale"]
    user.document.undo_stack.undo()
    assert not panel.findings


def test_sheared_specimen_is_reported_and_leads_to_retrodeformation(user):
    user.add_samples({"Crania": create_crania()})
    user.add_samples({"Fossil": mc.simulated_distorted()})
    assert "1 specimen in “Fossil”" in user.message
    select_finding(user, 0)
    assert "Without the shear" in user.window.viewport.get_view_state().scene.legend
    click_button(user, "Retrodeform…")
    result = user.run_task()
    assert result.sample.names == mc.simulated_distorted().names
    assert result.reference_asymmetry is not None
