from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pickle import dumps, loads
from types import SimpleNamespace

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.registration.nonrigid.oriented_points import OrientedPoints
from morpho_core.shape_models.model_quality import compute_model_quality
from morpho_core.shape_models.scan_fit import measure_residuals
from morpho_core.surfaces.geometry import mesh_geometry
from morpho_core.surfaces.geometry.closest_point import find_closest_points
from tests.damaged_scans import DamagedScan
from tests.surface_sets import clear_landmarks, load_femora

MOLARS = mc.simulated_molars(6, vertices=900)
CUSPS = MOLARS.coordinates[0]
DAMAGE = DamagedScan.from_nearest_fifth(MOLARS.meshes[0], CUSPS, CUSPS[1])


class PicklingExecutor(ThreadPoolExecutor):
    def submit(self, function, item):
        return super().submit(lambda: loads(dumps(loads(dumps(function))(loads(dumps(item))))))


@pytest.fixture(scope="module")
def model():
    return mc.build_shape_model(clear_landmarks(MOLARS, 5), executor=PicklingExecutor(1))


@pytest.fixture(scope="module")
def fit(model):
    return mc.fit_shape_model(model, DAMAGE.bone)


@pytest.fixture(scope="module")
def femora():
    return load_femora(2)


@pytest.fixture(scope="module")
def femur_model(femora):
    return mc.build_shape_model(femora.select(0))


def test_model_reflects_other_side_and_round_trips(model, tmp_path):
    sides = np.array(MOLARS.columns["Side"])
    expected_mask = sides != sides[MOLARS.index(model.template_name)]
    np.testing.assert_array_equal(model.reflected_mask, expected_mask)
    assert model.components.shape == (5, *model.mean_mesh.vertices.shape)
    mc.write_shape_model(model, tmp_path / "molars.morphomodel")
    assert mc.read_shape_model(tmp_path / "molars.morphomodel").fingerprint == model.fingerprint
    plotted = [axes.lines[0].get_ydata() for axes in mc.plot_model_quality(model).axes]
    expected = [100 * model.compactness, model.generalisation, model.specificity]
    np.testing.assert_allclose(plotted, expected)


def test_quality_matches_brute_force_and_leaves_out_individuals():
    points = np.random.default_rng(0).normal(size=(5, 9, 3))
    quality = compute_model_quality(points.repeat(2, axis=0), np.arange(5).repeat(2))
    flat, errors = points.reshape(5, -1), []
    variances = np.linalg.svd(flat - flat.mean(axis=0))[1][:4] ** 2
    np.testing.assert_allclose(quality.compactness, variances.cumsum() / variances.sum())
    for row in range(5):
        others = np.delete(flat, row, axis=0)
        basis = np.linalg.svd(others - others.mean(axis=0))[2][:2]
        residual = (flat[row] - others.mean(axis=0)) @ (np.eye(27) - basis.T @ basis)
        errors.append(np.linalg.norm(residual.reshape(-1, 3), axis=1).mean())
    assert quality.generalisation[1] == pytest.approx(np.mean(errors))


def test_fit_finds_gap_without_own_reference(fit):
    assert fit.model.names == MOLARS.names[1:] and len(fit.trial_names) == 4
    np.testing.assert_array_equal(fit.preserved_mask, ~np.isnan(DAMAGE.landmarks[:, 0]))
    assert np.linalg.norm(fit.landmarks - CUSPS, axis=1).max() < 0.6
    assert fit.inside(CUSPS, 0.99).all() and not fit.inside(CUSPS + 3).any()
    assert 0.4 < DAMAGE.compute_error(fit.patch) / fit.expected_patch_error < 2
    assert find_closest_points(fit.joined, fit.landmarks).distances.max() < 1e-9
    assert type(fit).unpack(*fit.pack()).methods_text() == fit.methods_text()


def test_completion_keeps_bone_and_cervix(fit):
    bone, joined, on_seam = DAMAGE.bone, fit.joined, fit.completion.scan_indices >= 0
    np.testing.assert_array_equal(joined.vertices[: len(bone.vertices)], bone.vertices)
    assert mc.clean_mesh(joined, fill_holes=False).topology == "disc"
    assert np.isnan(fit.volume).all()
    assert fit.area[0] == pytest.approx(mesh_geometry.compute_face_areas(joined).sum())
    assert fit.area[1] < mesh_geometry.compute_face_areas(DAMAGE.whole).sum() < fit.area[2]
    changes = fit.plausible_patches[0].vertices - fit.patch.vertices
    assert changes[~on_seam].any() and not changes[on_seam].any()


def test_figures_plot_expected_and_measured_errors(fit):
    heights = [bar.get_height() for bar in mc.plot_fit_errors(fit).axes[0].patches]
    assert sorted(heights) == pytest.approx(sorted(fit.expected_error))
    axes = mc.plot_patch_trials(fit).axes[0]
    assert [bar.get_height() for bar in axes.patches] == pytest.approx(fit.trial_errors)
    assert axes.lines[0].get_ydata()[0] == fit.expected_patch_error


def test_three_landmarks_pose_scan_of_other_unit_and_winding(model, fit):
    bone = replace(
        DAMAGE.bone, vertices=DAMAGE.bone.vertices / 10, faces=DAMAGE.bone.faces[:, ::-1]
    )
    posed = mc.fit_shape_model(model, bone, DAMAGE.landmarks / 10)
    observed_mask = posed.sample.observed_mask[0]
    assert posed.used_landmark_count == observed_mask.sum() == 3
    assert not posed.expected_error[observed_mask].any()
    assert np.linalg.norm(10 * posed.landmarks - CUSPS, axis=1).max() < 0.6
    assert "flipped" not in str(mc.clean_mesh(posed.joined).repairs)
    assert "Check its unit" in posed.warnings[-1]
    with pytest.raises(mc.MorphoError, match="4 landmarks, but the references have 5"):
        mc.fit_shape_model(model, DAMAGE.bone, CUSPS[:4])


def test_real_femur_of_other_side_with_closed_break_becomes_watertight(femora, femur_model):
    whole, landmarks = femora.meshes[1], femora.coordinates[1]
    damage = DamagedScan.from_sphere(whole, landmarks, landmarks[0], 60)
    closed = damage.close_break()
    fit = mc.fit_shape_model(femur_model, closed)
    assert fit.reflected and (mesh_geometry.find_twins(fit.joined) >= 0).all()
    assert fit.completion.fracture_faces.max() >= len(damage.bone.faces)
    assert damage.compute_error(fit.patch) < 4
    assert not fit.preserved_mask[:6].any() and fit.preserved_mask[-9:].all()


def test_other_bone_is_refused_and_excluded(femora, femur_model):
    with pytest.raises(mc.MorphoError, match="Molar 01 looks like another bone"):
        mc.fit_shape_model(femur_model, MOLARS.meshes[0])
    model = mc.build_shape_model([*MOLARS.meshes[:2], femora.meshes[0]], template="Molar 01")
    assert list(model.exclusions) == ["z001_L"] and "z001_L was left out" in model.warnings[0]


def test_build_rejects_missing_scans_and_misplaced_landmarks():
    with pytest.raises(mc.MorphoError, match="has no scans"):
        mc.build_shape_model(replace(MOLARS, meshes=()))
    with pytest.raises(mc.MorphoError, match="landmarks of Molar 01 do not lie on its scan"):
        mc.build_shape_model(replace(MOLARS.select(0), coordinates=10 * CUSPS[None]))


def test_mislabelled_landmark_is_named(femora, femur_model):
    landmarks = np.full_like(femora.coordinates[1], np.nan)
    landmarks[[0, 5, 12, 13]] = femora.coordinates[1, [0, 5, 12, 13]]
    landmarks[10] = femora.coordinates[1, 11]
    with pytest.raises(mc.MorphoError, match=f"far from where.*{femora.scheme.names[10]}"):
        mc.fit_shape_model(femur_model, femora.meshes[1], landmarks)


def test_lump_of_matrix_is_left_out_of_volume(femora, femur_model):
    whole, landmarks = femora.meshes[1], femora.coordinates[1]
    offsets = whole.vertices - whole.vertices.mean(axis=0)
    center_index = np.linalg.norm(offsets, axis=1).argmin()
    distances = np.linalg.norm(offsets - offsets[center_index], axis=1)
    normals = mesh_geometry.compute_vertex_normals(whole)
    heights = np.sqrt(np.clip(30**2 - distances**2, 0, None))
    heights *= np.clip(2 * normals @ normals[center_index], 0, 1)
    lumpy = replace(whole, vertices=whole.vertices + heights[:, None] * normals[center_index])
    clean_volume, lumpy_volume = (
        mc.fit_shape_model(
            femur_model, DamagedScan.from_sphere(mesh, landmarks, landmarks[0], 35).bone
        ).volume[0]
        for mesh in (whole, lumpy)
    )
    whole_volume, whole_lumpy_volume = (
        np.linalg.det(mesh.vertices[mesh.faces]).sum() / 6 for mesh in (whole, lumpy)
    )
    assert abs(lumpy_volume - clean_volume) < 0.4 * (whole_lumpy_volume - whole_volume)


def test_error_of_missing_end_allows_for_unknown_length(femora, femur_model):
    whole, landmarks = femora.meshes[1], femora.coordinates[1]
    radius = np.quantile(np.linalg.norm(whole.vertices - landmarks[0], axis=1), 0.3)
    bone = DamagedScan.from_sphere(whole, landmarks, landmarks[0], radius).bone
    fit = mc.fit_shape_model(femur_model, bone)
    assert fit.inside(landmarks)[~fit.preserved_mask].mean() > 0.8


@pytest.mark.parametrize(
    ("point_pairs", "expected_message"),
    [
        ((1.0, 2.0), "six for each pair"),
        ((0.0,) * 18, "in a line"),
        (np.arange(18.0) ** 2, "lie on"),
    ],
)
def test_invalid_point_pairs_are_refused(model, point_pairs, expected_message):
    with pytest.raises(mc.MorphoError, match=expected_message):
        mc.fit_shape_model(model, DAMAGE.bone, point_pairs=tuple(point_pairs))


def test_own_reference_is_recognised_by_surface_at_another_threshold(model, fit):
    bone = DAMAGE.bone
    vertices = bone.vertices - 0.03 * mesh_geometry.compute_vertex_normals(bone)
    renamed = mc.fit_shape_model(model, replace(bone, vertices=vertices, name="CT scan"))
    assert renamed.model.names == MOLARS.names[1:] and not fit.repeated_names
    assert "same surface as Molar 01" in renamed.warnings[0]
    assert "excluded Molar 01" in renamed.methods_text()
    assert renamed.expected_patch_error == pytest.approx(fit.expected_patch_error, rel=0.3)


def test_residuals_are_positive_inside_fitted_surface(model):
    surface = model.template.points
    inner = OrientedPoints.from_arrays(surface.positions - 0.002 * surface.normals, surface.normals)
    residuals = measure_residuals(SimpleNamespace(evaluate_points=lambda: surface), inner)
    assert np.median(residuals) == pytest.approx(0.002)
