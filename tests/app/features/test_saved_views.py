import numpy as np
import pytest
from PySide6.QtCore import QPointF

import morpho_core as mc
from morpho_app.rendering.view_builder import build_view_state
from morpho_core.model.view_settings import ObjectStyle, ViewPosition


def assert_same_picture(actual, expected):
    actual_camera, expected_camera = actual.get_camera(1.5), expected.get_camera(1.5)
    assert actual_camera.frame == pytest.approx(expected_camera.frame)
    assert actual_camera.center == pytest.approx(expected_camera.center)
    assert actual_camera.half_height == pytest.approx(expected_camera.half_height)
    assert actual.appearance == expected.appearance
    assert actual.scene.legend == expected.scene.legend
    for layer, expected_layer in zip(actual.scene.layers, expected.scene.layers, strict=True):
        for field in ("positions", "opacity"):
            assert np.array_equal(getattr(layer, field, 0), getattr(expected_layer, field, 0))


def test_view_survives_undo_rerun_and_reopening(user):
    user.add_samples({"Crania": mc.Sample(mc.simulated_crania().coordinates)})
    user.run_task("pca")
    viewport, item_id = user.window.viewport, user.document.item.id
    user.show_tab("3D")
    user.select_option(viewport.view_box, "Along PC 2")
    viewport.set_view_style("hide", objects={"Mean": ObjectStyle(is_visible=False)})
    viewport.set_view_style("hide", objects={})
    undo_count = user.document.undo_stack.count()
    viewport.slider.setValue(13)
    user.drag_in_3d(QPointF(20, 20), QPointF(90, 60))
    user.trigger_command("view.perspective")
    assert user.document.undo_stack.count() == undo_count
    camera = viewport.get_view_state().camera
    user.document.undo_stack.undo()
    user.wait_until_idle()
    expected = viewport.get_view_state()
    assert expected.camera.frame == pytest.approx(camera.frame)
    assert "Mean" not in expected.scene.legend
    project = user.document.project
    assert_same_picture(
        build_view_state(project, project.get(item_id), viewport.get_view_position()), expected
    )

    user.window.runner.run_again(user.document.item)
    user.wait_until_idle()
    assert user.document.item.id == item_id
    assert_same_picture(viewport.get_view_state(), expected)

    path = user.stub_save_dialog("views.morpho")
    user.trigger_command("project.save")
    user.drag_in_3d(QPointF(20, 20), QPointF(60, 90))
    assert not user.window.isWindowModified()
    user.trigger_command("project.new")
    user.drop_files(path)
    assert_same_picture(viewport.get_view_state(), expected)
    project = user.document.project
    assert_same_picture(build_view_state(project, project.get(item_id)), expected)
    with pytest.raises(mc.MorphoError, match="no view “Along PC 99”"):
        build_view_state(project, project.get(item_id), ViewPosition("Along PC 99"))
