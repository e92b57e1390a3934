import numpy as np
import pytest
from PySide6.QtWidgets import QInputDialog

import morpho_core as mc
from morpho_app.scenes.scene import Labels, Surface
from morpho_app.tasks import load_task
from morpho_core.model.progress import SILENT
from morpho_core.model.table import SelectionKey
from tests.surface_sets import clear_landmarks, cut_hole


@pytest.fixture(scope="module")
def molars():
    return mc.simulated_molars(4, vertices=500)


def test_compare_directory_and_correct_side(user, molars, tmp_path):
    user.drop_files(mc.write_meshes(molars, tmp_path / "teeth"))
    space = user.run_task("compare")
    assert space.names == molars.names

    user.document.select_key(SelectionKey("Molar 02"))
    user.wait_until_idle()
    layers = user.window.viewport.get_view_state().scene.layers
    assert next(layer for layer in layers if isinstance(layer, Surface)).key == SelectionKey(
        "Molar 02"
    )

    steps = load_task("compare").list_follow_ups(space, "Molar 02")
    user.window.results.run_follow_up(next(step for step in steps if "Swap" in step.title))
    user.wait_until_idle()
    corrected = user.window.results.current_result[1]
    assert corrected.orientation.corrected.tolist() == [False, True, False, False]
    assert corrected.distances[0, 1] > space.distances[0, 1]
    assert corrected.distances[0, 2] == space.distances[0, 2]


@pytest.mark.parametrize(
    "task_id", ["compare", "align", "transfer_landmarks", "surface_landmarks", "register"]
)
def test_views_charts_and_exports_build(task_id, molars, tmp_path):
    task = load_task(task_id)
    inputs = {
        task_input.role: molars.select(index) if task_input.one_specimen else molars
        for index, task_input in enumerate(task.inputs)
    }
    result = task.run(inputs, task.settings(), SILENT)
    for view in task.list_views(result, "Molar 02"):
        surfaces = [layer for layer in view.build(1).layers if isinstance(layer, Surface)]
        assert surfaces or view.title == "Shape space in 3D"
        assert all(np.isfinite(surface.vertices).all() for surface in surfaces)
    for index, export in enumerate(task.list_exports(result)):
        export.write(path := tmp_path / f"{index}{next(iter(export.formats))}")
        assert path.exists()
    for chart in task.list_charts(result, "Molar 02"):
        assert chart.tabulate().rows and chart.draw().axes


def test_combine_and_classify_unknown_scan(user, monkeypatch, tmp_path):
    teeth = mc.simulated_molars(7, vertices=500)
    user.add_samples({"Teeth": teeth.select(range(6))})
    mc.write_mesh(teeth.meshes[6], tmp_path / "Unknown.ply")
    user.drop_files(tmp_path / "Unknown.ply")
    assert user.window.method.task.id == "classify"
    monkeypatch.setattr(QInputDialog, "getItem", lambda *arguments: (arguments[3][0], True))
    user.trigger_command("editing.combine")
    space = user.run_task("compare")
    layers = user.window.viewport.get_view_state().scene.layers
    texts = [layer.texts for layer in layers if isinstance(layer, Labels)]
    assert space.names[-1] == "Unknown"
    assert texts[0] == [f"{teeth.groups[6]}?", "Unknown"] and texts[1][0] == teeth.groups[6]


def test_landmark_edit_outdates_only_results_that_read_landmarks(user, molars):
    user.add_samples({"Teeth": molars})
    user.run_task("compare", distance="landmarks")
    user.run_task("align", points=20)
    user.run_task("compare", distance="elastic", keep_earlier=True)
    before = user.run_task("map_quality").measures["Landmark error (at unit area)"]
    item = user.document.project.items[0]
    user.document.edit_sample(item, clear_landmarks(molars, 0), "clear landmarks")
    project = user.document.project
    states = [project.is_out_of_date(result) for result in project.items[1:]]
    assert states == [True, False, False, True]
    after = user.run_task("map_quality").measures["Landmark error (at unit area)"]
    assert np.isfinite(before).sum() == 12 and np.isfinite(after).sum() == 6


def test_map_check_ignores_landmarks_of_moved_scans(molars):
    space, task = mc.compare_surfaces(molars), load_task("map_quality")
    score_candidate = task.inputs[1].score_candidate
    assert score_candidate(molars, {"space": space}) == 1
    assert score_candidate(space.align_scans(molars), {"space": space}) == 0
    report = task.run({"space": space, "landmarks": None}, task.settings(), SILENT)
    assert len(report.measures) == 4 and list(report.inputs) == ["space"]


def test_register_needs_two_different_scans(user, molars):
    user.add_samples({"Tooth": molars.select(0)})
    user.window.method.show_task(load_task("register"))
    assert "a second scan" in user.window.method.disabled_reason


def test_transfer_onto_broken_scan_gives_placed_and_missing_landmarks(user):
    teeth = mc.simulated_molars(4, vertices=1500).select([0, 3])
    broken_mesh, _ = cut_hole(teeth.meshes[1], teeth.coordinates[1, 0], 0.08)
    user.add_samples({"Teeth": clear_landmarks(teeth, 1).with_mesh(1, broken_mesh)})
    result = user.run_task("transfer_landmarks")
    assert result.headline().startswith("4 landmarks placed on 1 specimen; 1 left missing; exp")
    user.window.results.run_follow_up(
        load_task("transfer_landmarks").list_follow_ups(result, "")[0]
    )
    user.wait_until_idle()
    sample = user.document.project.items[-1].value
    assert sample.status[1].tolist() == [mc.Status.MISSING] + [mc.Status.PLACED] * 4
