from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QDockWidget

import morpho_core as mc
from morpho_app.state.document import Selection
from morpho_core.io.landmarks.templates import read_template
from morpho_core.model.sample import Sample, Status
from morpho_core.surfaces.processing.decimation import decimate
from tests.app.questions import stub_message_boxes


def get_dock_panel(user, title):
    return user.window.findChild(QDockWidget, title).widget()


def get_selected_sample(user):
    return user.document.item.value


def test_digitise_scans_with_template(user):
    crania = mc.simulated_crania()
    expected_points = dict(zip(crania.scheme.names, crania.coordinates[0], strict=True))
    mesh = decimate(crania.meshes[0], 3000)
    scans = Sample(names=("First", "Second"), meshes=(mesh, mesh), unit="mm")
    user.add_samples({"Scans": scans})
    user.use_tool("Digitise")
    digitiser, canvas = get_dock_panel(user, "Digitise"), user.window.viewport.canvas
    user.trigger_menu_entry(digitiser.templates.template_menu, "Face of Neeser")
    assert digitiser.heading.text() == "1 of 13: NA"
    assert digitiser.guide.box.currentText() == "Simulated cranium"

    # A drag that starts on the bone rotates the view, and places nothing.
    start, camera_frame = (
        canvas.project_point(expected_points["Nasion"]),
        canvas.get_view_state().camera.frame,
    )
    user.drag_in_3d(start, start + QPointF(30, 0))
    assert not np.allclose(canvas.get_view_state().camera.frame, camera_frame)
    assert get_selected_sample(user).missing.all()

    user.window.viewport.set_standard_view("front")
    user.click_in_3d(expected_points["Nasion"])
    assert get_selected_sample(user).coordinates[0, 0] == pytest.approx(
        expected_points["Nasion"], abs=2
    )
    assert digitiser.heading.text() == "2 of 13: NSL"
    user.document.undo_stack.undo()
    assert digitiser.heading.text() == "1 of 13: NA"
    user.document.undo_stack.redo()
    user.click(digitiser.next_button)
    user.click(digitiser.missing_button)
    user.click_in_3d(expected_points["Prosthion"])
    assert get_selected_sample(user).missing[0, :4].tolist() == [False, True, False, True]

    # Dragging a landmark moves it, and neither the view nor the selected landmark.
    camera_frame = canvas.get_view_state().camera.frame
    user.drag_in_3d(
        *map(
            canvas.project_point,
            (get_selected_sample(user).coordinates[0, 0], expected_points["Metopion"]),
        )
    )
    assert get_selected_sample(user).coordinates[0, 0] == pytest.approx(
        expected_points["Metopion"], abs=2
    )
    assert canvas.get_view_state().camera.frame == pytest.approx(camera_frame)
    assert digitiser.heading.text() == "4 of 13: FMN left"

    # A click elsewhere never moves a landmark that is already placed.
    user.click_in_3d(get_selected_sample(user).coordinates[0, 2])
    previous_sample = get_selected_sample(user)
    user.click_in_3d(expected_points["Glabella"])
    assert get_selected_sample(user) is previous_sample
    user.click(digitiser.distorted_button)
    assert get_selected_sample(user).status[0, 2] == Status.DISTORTED
    user.click(digitiser.delete_button)
    assert np.isnan(get_selected_sample(user).masked_coordinates).all()
    user.document.undo_stack.undo()
    assert get_selected_sample(user).masked_coordinates[0, 2] == pytest.approx(
        previous_sample.coordinates[0, 2]
    )

    user.click(digitiser.next_specimen_button)
    assert (user.document.selection.specimen, digitiser.heading.text()) == (
        "Second",
        "1 of 13: NA",
    )
    assert digitiser.guide.box.findText(scans.names[0]) > 0


def test_template_editor_deactivates_when_selection_changes(user):
    crania = mc.simulated_crania()
    user.add_samples({"Others": crania.select(range(3)), "Crania": crania})
    user.trigger_command("digitising.edit_template")
    editor = get_dock_panel(user, "Template")
    user.click(editor.link_button)
    assert user.window.viewport.tool is not None
    user.document.select(Selection(user.document.project.items[0].id))
    assert user.window.viewport.tool is None and not editor.link_button.isChecked()
    user.run_task("pca")
    assert not editor.isVisible()


def test_create_save_and_apply_template(user):
    angles = np.random.default_rng(0).normal(np.linspace(0.2, 3, 6), 0.1, (5, 6))
    arcs = np.stack([np.cos(angles), np.sin(angles)], axis=2)
    points = np.concatenate([arcs, np.tile([[-0.5, -0.5], [0.5, -0.5]], (5, 1, 1))], axis=1)
    user.add_samples({"Others": Sample(points[:2] * 2), "Arches": Sample(points)})
    user.trigger_command("digitising.edit_template")
    editor, canvas = get_dock_panel(user, "Template"), user.window.viewport.canvas
    user.click(editor.link_button)
    user.click_in_3d(points[0, 0])
    pixel = canvas.project_point(points[0, 5]).toPoint()
    user.qtbot.mouseClick(canvas.plotter, Qt.LeftButton, Qt.ShiftModifier, pixel)
    user.click(editor.finish_button)
    user.select_option(editor.kind_box, "Pairs")
    for landmark in (6, 7):
        user.click_in_3d(points[0, landmark])
    user.select_option(editor.kind_box, "Wireframe")
    for landmark in (0, 7, 6):
        user.click_in_3d(points[0, landmark])
    user.click(editor.finish_button)
    editor.entry_list.setCurrentRow(0)
    user.click(editor.delete_button)
    user.qtbot.keyClicks(editor.definition_edit, "The <left> foot\r")
    user.click(editor.later_button)

    path = user.stub_save_dialog("Arch.json")
    user.click(editor.save_button)
    scheme = read_template(path).scheme
    assert scheme.names == ("1", "2", "3", "4", "5", "6", "8", "7")
    assert (scheme.curves, scheme.pairs) == ((tuple(range(6)),), ((7, 6),))
    assert (scheme.wireframe, scheme.descriptions[7]) == (((6, 7),), "The <left> foot")

    user.qtbot.keyClicks(editor.name_edit, "Keystone\r")
    assert get_selected_sample(user).scheme.names[8] == "Keystone"
    user.click(editor.remove_button)
    user.trigger_command("task.slide")
    assert user.window.viewport.tool is None
    assert "4 semilandmarks slid" in user.run_task("slide").headline()

    user.document.select(Selection(user.document.project.items[0].id))
    user.trigger_command("digitising.edit_template")
    user.trigger_menu_entry(editor.templates.template_menu, "Arch")
    assert get_selected_sample(user).scheme.curves == scheme.curves
    assert get_selected_sample(user).coordinates[:, 6] == pytest.approx(points[:2, 7] * 2)


@pytest.mark.parametrize("status", [Status.PLACED, Status.ESTIMATED, Status.MIRRORED])
def test_drag_makes_landmark_observed_and_click_does_not(user, status):
    cranium = mc.simulated_crania().select(0)
    nasion, metopion = map(cranium.scheme.names.index, ("Nasion", "Metopion"))
    points = cranium.coordinates[0]
    cranium = cranium.with_mesh(0, decimate(cranium.meshes[0], 3000))
    user.add_samples({"Cranium": replace(cranium, status=np.full_like(cranium.status, status))})
    user.use_tool("Digitise")
    user.window.viewport.set_standard_view("front")
    user.click_in_3d(points[nasion])
    assert user.document.selection.landmark == nasion
    assert (get_selected_sample(user).status == status).all()
    assert "Drag it to make it an observed" in get_dock_panel(user, "Digitise").state.text()

    canvas = user.window.viewport.canvas
    user.drag_in_3d(*map(canvas.project_point, points[[nasion, metopion]]))
    assert np.flatnonzero(get_selected_sample(user).observed_mask).tolist() == [nasion]


def test_relabel_estimated_as_placed_for_specimen_and_sample(user):
    points = np.random.default_rng(0).normal(size=(3, 4, 3))
    statuses = [Status.OBSERVED, Status.ESTIMATED, Status.MIRRORED, Status.ESTIMATED]
    relabelled = [Status.OBSERVED, Status.PLACED, Status.MIRRORED, Status.PLACED]
    user.add_samples({"Teeth": Sample(points, ("a", "b", "c"), status=np.tile(statuses, (3, 1)))})
    user.select_item("Teeth", specimen="b")
    questions = stub_message_boxes(user, "Cancel", "Only b", "The whole sample")
    user.trigger_command("digitising.relabel_as_placed")
    assert "6 estimated landmarks" in questions[0]
    assert (get_selected_sample(user).status == statuses).all()

    user.trigger_command("digitising.relabel_as_placed")
    assert get_selected_sample(user).status.tolist() == [statuses, relabelled, statuses]
    user.trigger_command("digitising.relabel_as_placed")
    assert (get_selected_sample(user).status == relabelled).all()
    assert np.array_equal(get_selected_sample(user).coordinates, points)
    assert not user.window.menus.get_action("digitising.relabel_as_placed").isEnabled()
