import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt

import morpho_core as mc
from morpho_app.features.assembly.panel import FragmentsPanel
from morpho_app.scenes.scene import Lines
from morpho_core.assembly.transforms import measure_rotation_angle, measure_separation
from morpho_core.examples.broken_vault import break_vault


@pytest.fixture(scope="module")
def pieces():
    meshes = break_vault(3, np.random.default_rng(0))
    return mc.Sample(names=("<b>A", "B", "C"), meshes=meshes, unit="mm")


@pytest.fixture
def panel(user, pieces):
    """The Fragments panel, on three pieces that lie in their true positions."""
    user.add_samples({"Vault": pieces})
    user.run_task("assemble", method="manual")
    return user.window.findChild(FragmentsPanel)


def get_assembly(user):
    return user.document.item.value


def click_piece(user, panel, index, modifier=Qt.KeyboardModifier.NoModifier):
    tree = panel.piece_list
    position = tree.visualItemRect(tree.topLevelItem(index)).center()
    user.qtbot.mouseClick(tree.viewport(), Qt.MouseButton.LeftButton, modifier, position)
    user.wait_until_idle()


def type_shift(user, panel, axis_index, text):
    box = panel.motion_form.shift_boxes[axis_index]
    box.selectAll()
    user.qtbot.keyClicks(box, text)
    user.qtbot.keyClick(box, Qt.Key.Key_Return)
    user.wait_until_idle()


def test_typed_move_snaps_back_and_is_undone_and_saved(user, panel, pieces, tmp_path):
    click_piece(user, panel, 1)
    type_shift(user, panel, 2, "5")
    moved = get_assembly(user)
    assert moved.transforms[1, :3, 3] == pytest.approx([0, 0, 5])
    assert "Overlap up to" in panel.contact.text()
    user.click(panel.snap_button)
    vertices = pieces.meshes[1].vertices
    assert measure_separation(get_assembly(user).transforms[1], np.eye(4), vertices) < 0.5
    assert "No overlap" in panel.contact.text()
    user.document.undo_stack.undo()
    assert get_assembly(user) is moved
    assert user.get_item("Vault").value is pieces

    # An edit of the scans must not offer a new run in place of the work done by hand.
    user.document.edit_sample(user.get_item("Vault"), pieces.select([0, 1]), "remove")
    assert not user.document.project.is_out_of_date(user.document.item)
    mc.save_project(user.document.project, tmp_path / "vault.morpho")
    reopened = mc.open_project(tmp_path / "vault.morpho").items[-1].value
    assert reopened.fingerprint == moved.fingerprint
    assert "B was placed by hand" in reopened.methods_text()

    user.wait_until_idle()
    user.click(user.window.results.follow_ups.itemAt(0).widget())
    assert np.array_equal(user.document.item.value.meshes[0].vertices, moved.joined.vertices)
    assert not panel.isVisible()


def test_handle_drags(user, panel):
    click_piece(user, panel, 1)
    user.use_tool("Move")
    viewport = user.window.viewport
    viewport.set_standard_view("front")
    user.wait_until_idle()
    canvas, handle = viewport.canvas, viewport.tool._create_handle()
    start = handle.center + 1.3 * handle.radius * np.array([0, 0, 1])
    user.drag_in_3d(canvas.project_point(start), canvas.project_point(start + np.array([9, 0, 12])))
    transform = get_assembly(user).transforms[1]
    assert transform[:3, :3] == pytest.approx(np.eye(3))
    assert transform[:3, 3] == pytest.approx([0, 0, 12], abs=1)
    assert transform[0, 3] == pytest.approx(0)

    handle = viewport.tool._create_handle()
    offsets = handle.radius * np.sqrt(0.5) * np.array([[1, 0, 1], [-1, 0, 1]])
    user.drag_in_3d(*map(canvas.project_point, handle.center + offsets))
    transform = get_assembly(user).transforms[1]
    assert measure_rotation_angle(transform) == pytest.approx(90, abs=3)
    assert transform[1, 1] == pytest.approx(1)
    assert user.document.undo_stack.undoText() == "move piece"
    user.document.undo_stack.setIndex(user.document.undo_stack.index() - 2)
    user.wait_until_idle()

    # Gaps follow a drag, and leaving the tool abandons it.
    tool, canvas = user.window.viewport.tool, user.window.viewport.canvas
    start, before = canvas.project_point(tool._create_handle().center), panel.contact.text()
    assert tool.handle_press(canvas.pick_at(start))
    tool.handle_drag(canvas.pick_at(start + QPointF(8, 8)))
    assert panel.contact.text() != before
    lines = [part.layer for part in canvas._extra_parts if isinstance(part.layer, Lines)]
    assert len(lines) > 6
    user.use_tool("Move")
    assert (get_assembly(user).transforms == np.eye(4)).all()


def test_point_pairs_group_lock_and_cut(user, panel):
    click_piece(user, panel, 1)
    user.click(panel.aside_button)
    user.window.viewport.set_standard_view("top")
    user.use_tool("Point pairs")
    assembly, canvas = get_assembly(user), user.window.viewport.canvas
    centers = [piece.posed_mesh.vertices.mean(axis=0) for piece in assembly.pieces]
    clicked = []
    for offset in ((10, 0, 0), (-8, 10, 0), (-8, -10, 0)):
        for center in (centers[1], centers[0]):
            pixel = canvas.project_point(center + offset)
            clicked.append(canvas.pick_at(QPointF(pixel.toPoint())).point)
            user.click(canvas.plotter, pixel)
    motion = get_assembly(user).transforms[1] @ np.linalg.inv(assembly.transforms[1])
    expected = mc.fit_similarity(clicked[::2], clicked[1::2], scale=False)
    assert motion[:3, 3] == pytest.approx(expected.translation)
    assert get_assembly(user).pieces[1].method == "points"

    # The same window goes on to groups, locks and cuts.
    user.document.undo_stack.setIndex(user.document.undo_stack.index() - 2)
    click_piece(user, panel, 1)
    click_piece(user, panel, 2, Qt.KeyboardModifier.ControlModifier)
    user.click(panel.group_button)
    click_piece(user, panel, 2)
    type_shift(user, panel, 0, "30")
    assert get_assembly(user).transforms[:, 0, 3] == pytest.approx([0, 30, 30])
    user.click(panel.lock_button)
    assert not panel.motion_form.isEnabled()
    assert "locked" in panel.snap_button.toolTip()

    click_piece(user, panel, 0)
    user.use_tool("Cut")
    center = get_assembly(user).pieces[0].mesh.vertices.mean(axis=0)
    pixel = user.window.viewport.canvas.project_point(center)
    user.drag_in_3d(pixel - QPointF(0, 40), pixel + QPointF(0, 40))
    assert get_assembly(user).names == ("<b>A a", "<b>A b", "B", "C")
    assert panel.piece_list.topLevelItemCount() == 4


def test_pieces_their_landmarks_and_a_movable_piece_are_preselected(user, pieces):
    points = np.vstack([mesh.vertices[:: len(mesh.vertices) // 4] for mesh in pieces.meshes])
    user.add_samples({"Vault": pieces})
    assert user.window.method.task.id != "assemble"
    user.add_samples({"Points": mc.Sample([points + 30, points], ("elsewhere", "on pieces"))})
    assert user.window.method.task.id == "assemble"
    assembly = user.run_task("assemble", method="manual")
    assert user.document.item.sources["landmarks"].specimen == "on pieces"
    assert "reference" not in user.document.item.sources
    assert assembly.pieces[assembly.names.index(user.document.selection.specimen)].is_loose
    assert user.window.findChild(FragmentsPanel).snap_button.isEnabled()


def test_added_scan_is_reference_for_pieces_and_then_for_their_completion(user, pieces):
    def get_input_labels(*roles):
        return [user.window.method.input_boxes[role].currentText() for role in roles]

    names = tuple(f"part{number}" for number in range(len(pieces)))
    user.add_samples({"Vault": mc.Sample(names=names, meshes=pieces.meshes)})
    user.add_samples({"Whole": mc.Sample(meshes=mc.simulated_molars(1, vertices=300).meshes)})
    assert get_input_labels("fragments", "reference") == [f"Vault ({len(pieces)})", "Whole"]
    assembly = user.run_task(method="manual")
    user.add_samples({"Assembled": assembly.build_specimen()})
    assert get_input_labels("damaged", "reference") == ["Assembled", "Whole"]
    assert not user.window.workspace.method_dock.visibleRegion().isEmpty()
