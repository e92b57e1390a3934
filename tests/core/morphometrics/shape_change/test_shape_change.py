from dataclasses import replace

import numpy as np
import pytest
from matplotlib.collections import LineCollection

import morpho_core as mc
from morpho_app.scenes.scene import Lines
from morpho_app.scenes.shape_change import build_shape_change_scene
from morpho_core.figures.common.surface import ShadedTriangles
from morpho_core.model.sample import Status
from tests.core.morphometrics.reference_data import load_sample

_TETRAHEDRON_FACES = [[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]


def simulate_sample(dimensions=3):
    """Return two groups of six. The second is stretched along x."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(9, dimensions)) * 10 + rng.normal(0, 0.05, (12, 9, dimensions))
    points[6:, :, 0] *= 1.05
    columns = {"Group": ["A"] * 6 + ["B"] * 6, "Age": [str(age) for age in range(12)]}
    return mc.Sample(points, columns=columns, group_by="Group", unit="mm")


def create_scan(points):
    """Return a specimen whose mesh has its landmarks as vertices."""
    return mc.Sample(points[None], ["Scan"], meshes=[mc.Mesh(points, _TETRAHEDRON_FACES)])


def test_ends_are_the_group_means():
    sample = simulate_sample()
    result, fit = mc.compare_shapes(sample), mc.gpa(sample)
    size, change = np.exp(np.log(fit.centroid_sizes).mean()), result.shape_changes[0]
    means = fit.tangent.reshape(2, 6, 9, 3).mean(axis=1)
    np.testing.assert_allclose(change.compute_landmarks(-1), size * means[0], atol=1e-9)
    np.testing.assert_allclose(change.compute_landmarks(1), size * means[1], atol=1e-9)
    assert change.labels == ("A", "B")
    assert result.distance == pytest.approx(np.linalg.norm(means[1] - means[0]))


def test_regression_spans_the_covariate():
    sample = simulate_sample()
    result = mc.compare_shapes(sample, between="covariate", covariate="age")
    slope = np.polyfit(np.arange(12), mc.gpa(sample).tangent.reshape(12, -1), 1)[0]
    assert result.distance == pytest.approx(11 * np.linalg.norm(slope))


@pytest.mark.parametrize("handedness", [1, -1])
def test_external_scan_is_warped_and_leaves_the_result_unchanged(handedness):
    sample = simulate_sample()
    scan = create_scan(sample.coordinates[0] * (2 * handedness, 2.2, 2) + 100)
    result = mc.compare_shapes(sample, scan=scan)
    change = result.shape_changes[0]
    assert result.distance == mc.compare_shapes(sample).distance
    np.testing.assert_allclose(change.warp_mesh(3).vertices, change.compute_landmarks(3), atol=1e-5)
    assert (change.warp_mesh(1).faces == np.array(_TETRAHEDRON_FACES)[:, ::handedness]).all()
    expected_distances = np.linalg.norm(change.high - change.low, axis=1)
    np.testing.assert_allclose(change.surface_distances, expected_distances, atol=1e-5)


def test_scan_may_lack_some_landmarks():
    sample = simulate_sample()
    scan = create_scan(sample.coordinates[0]).marked(0, [7, 8], Status.MISSING)
    change = mc.compare_shapes(sample, scan=scan).shape_changes[0]
    np.testing.assert_allclose(change.warp_mesh(1).vertices[:7], change.high[:7], atol=1e-5)


def test_corresponding_meshes_are_their_own_surface():
    sample = simulate_sample()
    meshes = [mc.Mesh(points, _TETRAHEDRON_FACES) for points in sample.coordinates]
    result = mc.compare_shapes(mc.Sample(meshes=meshes, columns=sample.columns, group_by="Group"))
    change = result.shape_changes[0]
    np.testing.assert_allclose(change.warp_mesh(-1).vertices, change.low)
    assert change.list_styles() == ["surface", "lollipops", "grid"]


def test_grid_of_an_affine_change_is_affine():
    change = mc.compare_shapes(simulate_sample(2)).shape_changes[0]
    shear = np.array([[0, 0.1], [0, 0]])
    offsets = change.center @ shear
    sheared = replace(change, low=change.center - offsets, high=change.center + offsets)
    square, deformed = (np.vstack(sheared.compute_grid_lines(np.eye(2), m)) for m in (0, 2))
    np.testing.assert_allclose(deformed, square + 2 * square @ shear, atol=1e-6)


def test_lollipops_have_the_stated_magnification():
    change = mc.compare_shapes(simulate_sample(2)).shape_changes[0]
    figure = mc.plot_shape_change(change, "lollipops", 4)
    assert "×4" in figure.get_supxlabel()
    for axes, sign in zip(figure.axes, (-1, 1), strict=True):
        lines = [artist for artist in axes.collections if isinstance(artist, LineCollection)][-1]
        vectors = np.diff(lines.get_segments(), axis=1)[:, 0]
        np.testing.assert_allclose(vectors, sign * 2 * (change.high - change.low), atol=1e-9)


def test_surface_figure_draws_the_warped_mesh(tmp_path):
    sample = simulate_sample()
    change = mc.compare_shapes(sample, scan=create_scan(sample.coordinates[0])).shape_changes[0]
    figure = mc.plot_shape_change(change, magnification=2)
    (triangles,) = figure.axes[1].findobj(ShadedTriangles)
    expected = change.compute_landmarks(2)[:4] @ change.list_view_frames()[0][:2].T
    actual = np.unique(triangles.corners.reshape(-1, 2), axis=0)
    np.testing.assert_allclose(actual, np.unique(expected, axis=0), atol=1e-5)
    mc.save_figure(figure, tmp_path / "surface.pdf")


def test_lollipops_of_the_mice_are_longer_than_their_spheres():
    from morpho_app.rendering.scene_geometry import build_geometry

    change = mc.compare_shapes(load_sample("mouse_crania"), between="covariate").shape_changes[0]
    scene = build_shape_change_scene(change, "lollipops", "", change.default_magnification)
    lollipops = [layer for layer in scene.layers if isinstance(layer, Lines)][-1]
    lengths = np.linalg.norm(np.diff(lollipops.segments, axis=1), axis=2)
    radius = build_geometry(scene).landmark_radius * scene.layers[-2].size
    assert np.median(lengths) > 3 * radius


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"first_group": "C"}, "No usable specimen is in group “C”"),
        ({"first_group": "A", "second_group": "a"}, "Both groups are “A”"),
        ({"between": "specimens", "second_specimen": "X"}, "no specimen “X”"),
        ({"scan": create_scan(np.eye(4, 3))}, "has 4 landmarks in 3D; expected the sample's 9"),
    ],
)
def test_invalid_comparison_is_rejected(settings, expected_message):
    with pytest.raises(mc.MorphoError, match=expected_message):
        mc.compare_shapes(simulate_sample(), **settings)
