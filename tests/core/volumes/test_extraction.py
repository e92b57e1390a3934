import numpy as np
import pytest
from scipy import ndimage

import morpho_core as mc
from morpho_core.examples.ct_scans import AIR, DENTINE, ENDOCRANIAL_VOLUME
from morpho_core.surfaces.geometry.closest_point import find_closest_points
from morpho_core.surfaces.geometry.mesh_geometry import find_edges, find_twins
from morpho_core.volumes import isosurface, morphology, working_grid
from tests.ct_phantoms import compute_radii, render_solid
from tests.shared_data import get_data_path

CENTER = np.array([23.3, 24.1, 22.8])
RADII = compute_radii((48, 48, 48), CENTER)


def create_volume(distances, noise=0.0):
    return mc.Volume.from_array(render_solid(distances, noise), 0.5)


def get_radii(mesh):
    return np.linalg.norm(2 * mesh.vertices - CENTER[::-1], axis=1)


def get_volumes(sample):
    return np.array(sample.columns["Extracted volume (mm³)"], float)


def compute_euler_characteristic(mesh):
    return len(mesh.vertices) - len(find_edges(mesh)) + len(mesh.faces)


def test_sphere_radius_at_automatic_threshold():
    mesh = mc.extract_surface(create_volume(RADII - 18, noise=15))
    assert get_radii(mesh).mean() == pytest.approx(18, abs=0.05)


@pytest.mark.parametrize("is_reversed", [False, True])
def test_faces_point_outward(is_reversed):
    volume = create_volume(RADII - 18)
    sample = mc.extract_specimens(volume.with_reversed_slices() if is_reversed else volume)
    assert get_volumes(sample) == pytest.approx(4 / 3 * np.pi * 9**3, rel=0.01)


@pytest.mark.parametrize("settings", [{}, {"max_hole_size": 1.0}, {"surface": "tissues"}])
def test_slabs_give_same_closed_surface(settings, monkeypatch):
    noise = np.random.default_rng(0).normal(size=(40, 20, 20))
    volume = mc.Volume.from_array(ndimage.gaussian_filter(noise, 1.5), 0.5)
    expected = mc.extract_specimens(volume, 0.02, **settings)
    monkeypatch.setattr(isosurface, "SLAB_VOXELS", 3 * 400)
    actual = mc.extract_specimens(volume, 0.02, **settings)
    assert get_volumes(actual) == pytest.approx(get_volumes(expected), rel=1e-5)
    assert all((find_twins(mesh) >= 0).all() for mesh in actual.meshes)


def test_distances_match_scipy():
    mask, spacing = np.random.default_rng(0).random((9, 12, 15)) < 0.01, np.array([2.5, 0.4, 0.7])
    expected = ndimage.distance_transform_edt(~mask, spacing)
    np.testing.assert_allclose(morphology.compute_distances(mask, spacing), expected, rtol=1e-5)


def test_largest_piece_retains_its_cavity():
    other_ball = compute_radii(RADII.shape, (5, 5, 5)) - 3
    volume = create_volume(np.minimum(np.abs(RADII - 14) - 4, other_ball))
    assert set(get_radii(mc.extract_surface(volume, pieces="largest")).round()) == {10, 18}
    assert set(get_radii(mc.extract_surface(volume, seeds=(0, 5, 5, 5))).round()) == {10, 18}
    assert get_radii(mc.extract_surface(volume, seeds=(1, 5, 5, 5))).min() > 25
    outer = mc.extract_surface(volume, surface="outer", pieces="largest")
    assert set(get_radii(outer).round()) == {18}


def test_crop_and_binning_preserve_coordinates():
    volume = create_volume(RADII - 18)
    mesh = mc.extract_surface(volume, 600, crop=(1, 44, 3, 46, 2, 45), binning=2)
    np.testing.assert_allclose(get_radii(mesh), 18, atol=0.25)
    assert "closed flat" in mc.extract_surface(volume, crop=(0, 20, 0, 47, 0, 47)).notes[0]


def test_hole_in_thin_wall_is_closed():
    axis_distances = compute_radii((1, 48, 48), (0, *CENTER[1:]))
    volume = create_volume(np.maximum(np.abs(RADII - 18) - 0.9, 2 - axis_distances))
    assert compute_euler_characteristic(mc.extract_surface(volume, 600)) == 0
    closed = mc.extract_surface(volume, 600, max_hole_size=2.5)
    assert compute_euler_characteristic(closed) == 4
    assert np.quantile(np.abs(np.abs(get_radii(closed) - 18) - 0.9), 0.95) < 0.2


@pytest.mark.parametrize("max_cell_count", [10**6, 15_000])
def test_seeds_separate_touching_balls(max_cell_count, monkeypatch):
    monkeypatch.setattr(working_grid, "MAX_GRID_CELLS", max_cell_count)
    first, second = (compute_radii((36, 36, 64), (18, 18, x)) for x in (18, 43))
    volume = create_volume(np.minimum(first - 15, second - 12), noise=15)
    sample = mc.extract_specimens(volume, seeds=(1, 7, 18, 18, 2, 38, 18, 18))
    assert get_volumes(sample) == pytest.approx(4 / 3 * np.pi * np.array([7.5, 6]) ** 3, rel=0.04)


def test_seeds_remove_matrix():
    matrix = 0.75 * render_solid(compute_radii(RADII.shape, (24, 24, 30)) - 15, noise=10)
    volume = mc.Volume.from_array(np.maximum(render_solid(RADII - 12, noise=10), matrix), 0.5)
    mesh = mc.extract_surface(volume, 600, seeds=(1, 20, 24, 23, 0, 41, 24, 24))
    assert np.quantile(np.abs(get_radii(mesh) - 12), 0.9) < 1


def test_tray_is_split_in_reading_order_into_tissues():
    volume = mc.simulated_ct("teeth")
    assert mc.suggest_threshold(volume) == pytest.approx((AIR + DENTINE) / 2, abs=30)
    sample = mc.extract_specimens(volume, name="M", pieces="split", surface="tissues")
    assert sample.names[:3] == ("M 1 enamel", "M 1 dentine", "M 2 enamel")
    assert len(set(sample.individuals)) == 6
    # The teeth are one shape, at scales from 0.85 to 1.1.
    unit_volumes = get_volumes(sample).reshape(6, 2) / np.linspace(0.85, 1.1, 6)[:, None] ** 3
    assert unit_volumes / unit_volumes.mean(axis=0) == pytest.approx(1, abs=0.04)
    enamel_top, dentine_top = (mesh.vertices[:, 2].max() for mesh in sample.meshes[-2:])
    assert enamel_top - dentine_top > 0.7


@pytest.mark.parametrize("max_cell_count", [10**7, 120_000])
def test_endocast_volume(max_cell_count, monkeypatch):
    monkeypatch.setattr(working_grid, "MAX_GRID_CELLS", max_cell_count)
    endocast = mc.extract_endocast(mc.simulated_ct())
    assert endocast.volume == pytest.approx(ENDOCRANIAL_VOLUME, rel=0.01)


def test_adjoining_cavity_is_reported():
    first, second = (compute_radii((44, 44, 64), (22, 22, x)) for x in (22, 47))
    cavities = np.minimum(first - 16, second - 10)
    endocast = mc.extract_endocast(create_volume(np.abs(cavities - 1.5) - 1.5), 600)
    assert endocast.volume == pytest.approx(4 / 3 * np.pi * 8**3, rel=0.03)
    assert "An adjoining cavity" in endocast.mesh.notes[0]


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"threshold": 5000}, "reaches the threshold"),
        ({"surface": "endocast"}, "No enclosed cavity"),
        ({"crop": (60, 70, 0, 9, 0, 9)}, "fewer than 2 voxels"),
        ({"seeds": (1, 99, 0, 0)}, "outside"),
        ({"seeds": (0, 24, 24, 24)}, "Paint seeds on what to keep"),
        ({"max_hole_size": 50}, "up to 16 voxels"),
    ],
)
def test_invalid_settings_are_rejected(settings, expected_message):
    with pytest.raises(mc.MorphoError, match=expected_message):
        mc.extract_surface(create_volume(RADII - 18), **settings)


@pytest.mark.parametrize("name", ["A_J_.nrrd", "A_J_converted.mha"])
def test_mouse_matches_reference_surface(name):
    mesh = mc.extract_surface(mc.read_volume(get_data_path(f"ct/mouse/{name}")), 30)
    reference = mc.read_mesh(get_data_path("ct/mouse/A_J_reference.ply"))
    assert (mesh.unit, mesh.frame) == ("mm", "LPS")
    assert np.median(find_closest_points(reference, mesh.vertices[::200]).distances) < 0.02


def test_nifti_landmarks_lie_on_surface():
    mesh = mc.extract_surface(mc.read_volume(get_data_path("ct/mouse/A_J_.nii.gz")))
    landmarks = mc.read_landmarks(get_data_path("ct/mouse/A_J_.mrk.json")).coordinates[0]
    assert np.median(find_closest_points(mesh, landmarks).distances) < 0.07
