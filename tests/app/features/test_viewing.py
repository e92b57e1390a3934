from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QColorDialog
from scipy.spatial.transform import Rotation

import morpho_core as mc
from morpho_app.features.view.plane_dialog import PlaneDialog
from morpho_app.features.view.specimen_dialog import SpecimenDialog
from morpho_app.features.view.view_page import ViewPage
from morpho_app.rendering.view_builder import build_view_state, list_item_views
from morpho_app.rendering.view_styling import list_objects
from morpho_app.scenes.scene import Labels
from morpho_core.model.view_settings import (
    OverlaySettings,
    SpecimenRef,
    Viewpoint,
    ViewPosition,
    ViewStyle,
)
from morpho_core.project.contents import Item, Project

MOLARS = replace(mc.simulated_molars(3, vertices=500), unit="mm")


@pytest.fixture(scope="module")
def landmarks():
    crania = mc.simulated_crania()
    rotations = Rotation.random(len(crania), rng=0).as_matrix()
    return replace(crania, coordinates=crania.coordinates @ rotations, meshes=())


def open_view_page(user, sample):
    user.add_samples({"Sample": sample})
    user.window.workspace.appearance_dock.raise_()
    user.wait_until_idle()
    return user.window.findChild(ViewPage)


def build_styled_scene(sample, other, **style):
    item = Item("Sample", sample, attachments={ViewStyle.kind: ViewStyle(**style)})
    return build_view_state(Project((item, Item("Other", other, id="other"))), item).scene


def test_orientation_applies_to_other_specimens_and_results(user, landmarks):
    open_view_page(user, landmarks)
    user.run_task("pca")
    result_item, viewport = user.document.item, user.window.viewport
    user.select_item("Sample")
    user.drag_in_3d(QPointF(20, 20), QPointF(120, 70))
    frame = viewport.get_view_state().camera.frame
    user.trigger_command("view.orient_top")
    assert viewport.get_view_state().camera.frame == pytest.approx(frame)
    assert viewport.canvas.get_viewpoint() == Viewpoint("top")
    expected = landmarks.coordinates[0] @ frame.T

    project = user.document.project
    assert project["Sample"] is landmarks and not project.is_out_of_date(result_item)
    user.select_item("Sample", specimen=landmarks.names[1])
    position = ViewPosition(slider=0, viewpoint=Viewpoint("top"))
    for state in (viewport.get_view_state(), build_view_state(project, result_item, position)):
        actual = state.scene.anatomy.landmarks @ state.get_camera(1).frame.T
        assert mc.fit_similarity(actual, expected).rotation == pytest.approx(np.eye(3), abs=1e-6)

    user.trigger_command("view.orient_by_landmarks")
    dialog = user.window.findChild(PlaneDialog)
    names = [box.currentText() for box in dialog.landmark_boxes]
    dialog.landmark_boxes[1].setCurrentText(names[0])
    dialog.buttons.accepted.emit()
    assert "three different" in dialog.error.text()
    points = landmarks.coordinates[1, [landmarks.scheme.names.index(name) for name in names]]
    for point in points:
        user.click_in_3d(point)
    dialog.buttons.accepted.emit()
    user.wait_until_idle()
    up = viewport.get_view_state().camera.frame[1]
    assert np.ptp(points @ up) == pytest.approx(0, abs=1e-6)


def test_camera_is_kept_while_landmarks_change_the_estimated_axes(user):
    cranium = mc.simulated_crania().select(0)
    user.add_samples(
        {"Scan": replace(cranium, coordinates=np.full_like(cranium.coordinates, np.nan))}
    )
    before = user.window.viewport.get_view_state()
    user.document.edit_sample(user.document.item, cranium, "place landmarks")
    user.wait_until_idle()
    user.show_tab("3D")
    after = user.window.viewport.get_view_state()
    assert not np.allclose(after.scene.axes, before.scene.axes, atol=0.02)
    assert after.camera.frame == pytest.approx(before.camera.frame)


def test_objects_clipping_ruler_and_overlay(user, monkeypatch):
    page, viewport = open_view_page(user, MOLARS), user.window.viewport
    canvas, undo_stack = viewport.canvas, user.document.undo_stack
    user.trigger_command("view.top")
    center = QPointF(canvas.rect().center())
    monkeypatch.setattr(QColorDialog, "getColor", lambda *_: QColor("red"))
    user.click(page.objects.color_button)
    color = canvas.plotter.grabFramebuffer().pixelColor(center.toPoint())
    assert color.red() > 3 * color.green()

    slider, undo_count = page.objects.opacity_slider, undo_stack.count()
    slider.setSliderDown(True)
    for value in (90, 80):
        slider.setValue(value)
        user.wait_until_idle()
        assert list_objects(canvas.scene_geometry.scene)["Bone"].opacity == value / 100
    slider.setSliderDown(False)
    assert undo_stack.count() == undo_count + 1
    page.objects.list.item(0).setCheckState(Qt.CheckState.Unchecked)
    user.wait_until_idle()
    assert canvas.pick_at(center).point is None
    user.click(page.objects.reset_button)

    user.select_option(page.clipping.plane_box, "Sagittal")
    offsets = QPointF(60, 0), QPointF(-60, 0)
    assert sum(canvas.pick_at(center + offset).point is None for offset in offsets) == 1
    user.select_option(page.clipping.plane_box, "None")

    user.trigger_command("view.perspective")
    user.use_tool("Measure")
    start, end = MOLARS.coordinates[0, :2]
    user.click_in_3d(start)
    user.click_in_3d(end)
    texts = [
        text
        for _, text in canvas.scene_geometry.list_visible_labels(
            viewport.get_view_state().camera, viewport.appearance
        )
    ]
    assert texts == [f"{np.linalg.norm(end - start):.4g} mm"]

    monkeypatch.setattr(SpecimenDialog, "exec", lambda _: True)
    user.click(page.overlay.add_button)
    assert "Molar 02" in list_objects(canvas.scene_geometry.scene)
    user.click(page.overlay.distance_box, QPointF(8, 8))
    assert "closest point of Molar 02, weighted by area (mm): mean" in page.overlay.notes.text()


def test_overlay_is_converted_to_the_unit_of_the_scene(landmarks):
    sample = replace(landmarks, unit="mm")
    other = replace(sample, coordinates=(sample.coordinates + np.array([0, 3, 4])) / 10, unit="cm")
    refs = SpecimenRef("other", other.names[0]), SpecimenRef("other", "Absent")
    overlay = OverlaySettings(refs, "none", show_distances=True)
    (summary,) = build_styled_scene(sample, other, overlay=overlay).notes
    assert "(mm): mean 5.0, RMS 5.0" in summary
    (problem,) = build_styled_scene(sample, other, overlay=OverlaySettings(refs, "none")).notes
    assert problem == "Absent is not shown. It has been removed or renamed."


def test_scan_is_warped_to_landmarks():
    sample, ref = replace(MOLARS, meshes=()).select(1), SpecimenRef("other", MOLARS.names[0])
    scan = MOLARS.meshes[0]
    scan = mc.Mesh(np.vstack([scan.vertices, MOLARS.coordinates[0]]), scan.faces)
    assert "Wireframe" in list_objects(build_styled_scene(sample, MOLARS))
    scene = build_styled_scene(sample, MOLARS.with_mesh(0, scan), warped_scan=ref)
    vertices = list_objects(scene)["Warped scan"].vertices
    assert vertices[-sample.landmark_count :] == pytest.approx(sample.coordinates[0], abs=1e-4)


@pytest.mark.parametrize("direction", ["side", "top"])
def test_gallery_pages_label_every_specimen_with_unknowns_first(landmarks, direction):
    sample = landmarks.with_column(landmarks.group_by, [*landmarks.groups[:-1], ""])
    item, names = Item("Sample", sample), []
    slider = list_item_views(item, "")[1].slider
    for page in range(1, slider.high + 1):
        position = ViewPosition("Gallery", slider=page, viewpoint=Viewpoint(direction))
        state = build_view_state(Project((item,)), item, position)
        labels = [layer for layer in state.scene.layers if isinstance(layer, Labels)][:-1]
        assert len(labels) == len(state.scene.gallery.items) <= 20
        names += [entry.mesh.name for entry in state.scene.gallery.items]
        depths = np.array([layer.positions for layer in labels]) @ state.get_camera(1).frame[2]
        assert np.ptp(depths) == pytest.approx(0, abs=1e-9)
        first, second = (entry.mesh.vertices for entry in state.scene.gallery.items[:2])
        assert mc.fit_similarity(first, second).rotation == pytest.approx(np.eye(3), abs=0.1)
    assert names[0] == sample.names[-1] and sorted(names) == sorted(sample.names)


def test_overlay_avoids_colors_of_legend(landmarks):
    placed = landmarks.marked(0, [0], mc.Status.PLACED)
    overlay = OverlaySettings((SpecimenRef("other", landmarks.names[1]),))
    legend = build_styled_scene(placed, landmarks, overlay=overlay).legend
    assert len(set(legend.values())) == len(legend) == 3
