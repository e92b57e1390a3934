"""Reconstructing a broken scan in the window, from dropped files."""

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.numerics.farthest_points import sample_farthest_points
from morpho_core.surfaces.geometry.closest_point import find_closest_points
from morpho_core.surfaces.geometry.mesh_geometry import compute_vertex_normals
from tests.damaged_scans import DamagedScan


def test_dropped_scans_reconstruct_broken_scan(user, tmp_path):
    molars, directory = mc.simulated_molars(4, vertices=900), tmp_path / "Reference"
    directory.mkdir()
    for name, mesh in zip(molars.names[1:], molars.meshes[1:], strict=True):
        mc.write_mesh(mesh, directory / f"{name}.ply")
    mc.write_landmarks(molars.select(1), directory / f"{molars.names[1]}.mrk.json")
    cusps = molars.coordinates[0]
    damage = DamagedScan.from_nearest_fifth(molars.meshes[0], cusps, cusps[1])
    mc.write_mesh(damage.bone, tmp_path / "Fossil.ply")
    user.drop_files(directory)
    user.drop_files(tmp_path / "Fossil.ply")
    assert user.window.method.task.id == "reconstruct_scan"
    fit = user.run_task()
    assert fit.sample.names == ("Fossil",) and len(fit.model.names) == 3
    assert damage.compute_error(fit.patch) < 0.15
    assert fit.sample.status[0, 1] == mc.Status.ESTIMATED
    assert np.linalg.norm(fit.landmarks - cusps, axis=1).max() < 1
    for title in ("Plausible completions", "Pose"):
        user.select_option(user.window.viewport.view_box, title)
        assert not user.message

    mc.write_shape_model(fit.model, tmp_path / "Shared.morphomodel")
    user.drop_files(tmp_path / "Shared.morphomodel")
    item = user.get_item("Shared")
    assert item.value.names == fit.model.names and not user.document.project.is_out_of_date(item)
    user.select_item("Fossil")
    again = user.run_task("reconstruct_scan")
    assert again.inputs.keys() == {"damaged", "model"}
    np.testing.assert_allclose(again.landmarks, fit.landmarks, atol=1e-6)


def test_three_pairs_of_clicks_set_the_pose(user):
    molars = mc.simulated_molars(2, vertices=900)
    cusps = molars.coordinates[0]
    damage = DamagedScan.from_nearest_fifth(molars.meshes[0], cusps, cusps[1])
    user.add_samples(
        {
            "Reference": mc.Sample(meshes=molars.meshes[1:]),
            "Fossil": mc.Sample(meshes=(damage.bone,)),
        }
    )
    first_fit = user.run_task("reconstruct_scan")
    user.use_tool("Match points")
    mean = user.window.viewport.get_view_state().scene.layers[1]
    toward_viewer = user.window.viewport.get_view_state().camera.frame[2]
    facing_points = damage.bone.vertices[compute_vertex_normals(damage.bone) @ toward_viewer > 0.7]
    scan_points = facing_points[sample_farthest_points(facing_points, 3)]
    scan_points = 0.8 * scan_points + 0.2 * scan_points.mean(axis=0)
    offset = mean.vertices.mean(axis=0) - first_fit.joined.vertices.mean(axis=0)
    user.click_in_3d(scan_points[0] + offset)
    assert user.message == "The next point belongs on the fossil."
    for point in scan_points:
        user.click_in_3d(point)
        user.click_in_3d(point + offset)
    fit = user.document.item.value
    assert "3 points matched to the mean shape" in fit.methods_text()
    clicked_points = np.reshape(fit.settings.point_pairs, (3, 2, 3))[:, 0]
    assert find_closest_points(damage.bone, clicked_points).distances.max() < 0.01
    assert damage.compute_error(fit.patch) < 0.3


@pytest.mark.parametrize("is_digitised", [True, False])
def test_scan_stays_damaged_input_when_references_are_added_later(user, is_digitised):
    molars, method = mc.simulated_molars(4, vertices=300), user.window.method
    user.add_samples({"Fossil": mc.Sample(meshes=molars.meshes[:1])})
    assert method.task.id == "reconstruct_scan"
    reference = molars.select([1, 2, 3])
    user.add_samples({"Whole": reference if is_digitised else mc.Sample(meshes=reference.meshes)})
    labels = [method.input_boxes[role].currentText() for role in ("damaged", "reference")]
    assert method.task.id == "reconstruct_scan" and labels == ["Fossil", "Whole (3)"]
