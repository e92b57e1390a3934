from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt

import morpho_core as mc
from morpho_app.features.scans.panel import ScansPanel
from morpho_app.tasks import load_task
from morpho_app.viewport.tools import Pick

MOLARS = mc.simulated_molars(4, vertices=1000)


def test_scans_tab_lists_topology_and_repairs(user):
    tooth = MOLARS.meshes[0]
    holed = mc.Mesh(tooth.vertices, tooth.faces[(tooth.faces != 40).all(axis=1)], "Holed")
    scans = mc.Sample(meshes=(tooth, holed, mc.Mesh(tooth.vertices, tooth.faces[:0], "Dust")))
    user.add_samples({"Scans": scans})
    panel, tabs = user.window.findChild(ScansPanel), user.window.data
    rows = panel.table.model().table.rows
    assert [row[2] for row in rows] == ["disc", "disc", "beyond repair"]
    assert "1 small hole filled" in rows[1][3]
    assert tabs.tabText(tabs.indexOf(panel)) == "Scans (1 beyond repair)"
    assert user.document.item.value is scans

    prepared = user.run_task("prepare_meshes")
    load_task("prepare_meshes").list_exports(prepared)[0].write(user.directory / "out")
    assert mc.clean_mesh(mc.read_mesh(user.directory / "out" / "Holed.ply")).repairs == ()


def test_axis_tool_sets_viewing_direction_as_axis(user):
    user.add_samples({"Molars": MOLARS.select([0, 1])})
    before, viewport = user.run_task("topography"), user.window.viewport
    for index in range(viewport.view_box.count()):
        user.select_option(viewport.view_box, viewport.view_box.itemText(index))
        assert not user.message
    viewport.set_standard_view("front")
    toward_viewer = viewport.get_view_state().camera.frame[2]
    user.use_tool("Set axis")
    user.click(viewport.canvas.plotter)
    after = user.document.item.value
    assert after.teeth[0].frame[2] == pytest.approx(toward_viewer, abs=1e-3)
    assert after.values("RFI")[0] != pytest.approx(before.values("RFI")[0], rel=0.05)
    assert after.tables() == mc.topography(user.document.project["Molars"]).tables()
    assert not user.document.project.is_out_of_date(user.document.item)
    user.document.undo_stack.undo()
    assert user.document.item.value is before


def test_brushed_region_can_be_completed_and_restored(user):
    user.add_samples({"Molars": MOLARS})
    tooth, viewport = MOLARS.meshes[0], user.window.viewport
    user.trigger_command("view.top")
    user.use_tool("Brush out")
    center = QPointF(viewport.canvas.plotter.rect().center())
    user.drag_in_3d(center - QPointF(25, 0), center + QPointF(25, 0))
    brushed = user.document.project["Molars"].meshes[0]
    assert 0.5 * len(tooth.faces) < len(brushed.faces) < len(tooth.faces)
    assert np.array_equal(brushed.vertices, tooth.vertices)

    selection = user.document.selection
    result = user.run_task("complete_surface")
    assert "filled from Molar 04" in result.headline()
    for export in load_task("complete_surface").list_exports(result):
        export.write(user.directory / f"{export.title}.stl")
    assert mc.clean_mesh(mc.read_mesh(user.directory / "Bone and patch.stl")).topology == "disc"

    user.document.select(selection)
    user.trigger_command("scans.restore_surface")
    assert np.array_equal(user.document.project["Molars"].meshes[0].faces, tooth.faces)


def test_topography_is_out_of_date_only_after_edit_that_it_uses(user):
    user.add_samples({"Molars": MOLARS.select([0, 1])})
    user.run_task("topography")
    project = user.document.project
    source, result = project.items

    def is_out_of_date(sample):
        return project.with_item(replace(source, value=sample)).is_out_of_date(result)

    assert not is_out_of_date(source.value.marked(0, [0], mc.Status.MISSING))
    assert not is_out_of_date(source.value.with_column("Museum", ["A", "B"]))
    assert is_out_of_date(source.value.with_column("occlusal axis", ["0 0 1", ""]))
    assert is_out_of_date(source.value.with_column("Kind", ["A", "B"]))
    assert is_out_of_date(source.value.with_mesh(0, MOLARS.meshes[2]))


def test_scan_colors_are_shown_and_survive_brushing(user):
    tooth, viewport = MOLARS.meshes[0], user.window.viewport
    colors = np.random.default_rng(0).integers((200, 0, 0), (255, 30, 30), tooth.vertices.shape)
    user.add_samples({"Painted": mc.Sample(meshes=(replace(tooth, colors=colors),))})
    plotter = viewport.canvas.plotter

    def is_center_red():
        color = plotter.grabFramebuffer().pixelColor(plotter.rect().center())
        return color.red() > 3 * color.green()

    assert is_center_red()
    user.trigger_command("view.scan_colors")
    assert not is_center_red()
    user.use_tool("Brush out")
    center = QPointF(plotter.rect().center())
    user.drag_in_3d(center, center + QPointF(25, 0))
    brushed = user.document.project["Painted"].meshes[0]
    assert len(brushed.faces) < len(tooth.faces) and np.array_equal(brushed.colors, colors)


def test_line_and_loop_cut_through_scan_and_tool_ends_on_another_item(user):
    user.add_samples({"Other": MOLARS.select(1), "Tooth": MOLARS.select(0)})
    user.select_item("Tooth")
    tooth, viewport = MOLARS.meshes[0], user.window.viewport
    canvas, plotter = viewport.canvas, viewport.canvas.plotter
    user.use_tool("Cut away")
    user.wait_until_idle()
    pixels = canvas.project_points(tooth.vertices[tooth.faces].mean(axis=1))
    left, top = np.quantile(pixels, 0.25, axis=0).astype(int).tolist()
    user.drag_in_3d(QPointF(left, 5), QPointF(left, 105))
    remaining_faces = user.document.project["Tooth"].meshes[0].faces
    np.testing.assert_array_equal(remaining_faces, tooth.faces[pixels[:, 0] > left])

    user.trigger_command("scans.restore_surface")
    corners = [(left, top), (left + 60, top), (left + 60, top + 60), (left, top + 60)]
    assert viewport.tool.handle_press(Pick(pixel=corners[0]))
    for corner in corners[1:]:
        viewport.tool.handle_drag(Pick(pixel=corner))
    viewport.tool.handle_release(Pick(pixel=corners[-1]))
    is_inside = (np.abs(pixels - (left + 30, top + 30)) < 30).all(axis=1)
    remaining_faces = user.document.project["Tooth"].meshes[0].faces
    assert is_inside.any() and np.array_equal(remaining_faces, tooth.faces[~is_inside])

    frame, shift = canvas.get_view_state().camera.frame, Qt.KeyboardModifier.ShiftModifier
    user.qtbot.mousePress(plotter, Qt.MouseButton.LeftButton, shift, QPoint(50, 50))
    user.qtbot.mouseMove(plotter, QPoint(120, 50))
    user.qtbot.mouseRelease(plotter, Qt.MouseButton.LeftButton, pos=QPoint(120, 50))
    assert not np.allclose(canvas.get_view_state().camera.frame, frame, atol=0.05)
    user.select_item("Other")
    assert viewport.tool is None
