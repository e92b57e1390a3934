import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import RBFInterpolator

import morpho_core as mc
from morpho_core.landmarks.handedness import find_reflected_minority
from morpho_core.landmarks.orientation import estimate_anatomical_axes, estimate_lateral_view_axes
from morpho_core.landmarks.symmetry import find_pairs_by_name
from tests.shared_data import get_data_path, read_data_rows, read_landmark_table
from tests.simulated import apply_random_pose, simulate_population

generators = st.integers(0, 2**32).map(np.random.default_rng)
dimensions = st.sampled_from([2, 3])


def test_gpa_agrees_with_geomorph():
    _, _, apes = read_landmark_table("ape_crania")
    fit = mc.gpa(apes)
    rows = read_data_rows("landmarks/expected/ape_gpa_specimens.csv")
    consensus = fit.tangent.mean(axis=0)
    distances = np.linalg.norm(fit.tangent - consensus, axis=(1, 2))
    assert fit.centroid_sizes == pytest.approx(
        [float(row["centroid_size"]) for row in rows], abs=1e-6
    )
    assert distances == pytest.approx(
        [float(row["distance_to_consensus"]) for row in rows], abs=1e-6
    )
    rows = read_data_rows("landmarks/expected/ape_gpa_consensus.csv")
    expected = np.array([[float(row[axis]) for axis in "xyz"] for row in rows])
    rotated = mc.fit_similarity(consensus, expected, scale=False)(consensus)
    assert rotated == pytest.approx(expected, abs=1e-6)


def test_gpa_error_names_incomplete_specimen():
    sample = mc.Sample(simulate_population(np.random.default_rng(0), 3), ("a", "b", "c"))
    with pytest.raises(mc.MorphoError, match="every landmark of b"):
        mc.gpa(sample.marked(1, [0], mc.Status.MISSING))


def test_gpa_consensus_ignores_specimens_with_estimates():
    points = simulate_population(np.random.default_rng(0), 6)
    expected = mc.gpa(points[1:])
    points[0, 2] += 5 * points[0].std()
    fit = mc.gpa(mc.Sample(points).marked(0, [2], mc.Status.ESTIMATED))
    assert fit.consensus == pytest.approx(expected.consensus)
    assert fit.aligned[1:] == pytest.approx(expected.aligned, abs=1e-8)


@given(generators, dimensions)
def test_fit_similarity_recovers_pose_without_reflection(rng, d):
    points = rng.normal(size=(7, d))
    moved = apply_random_pose(points, rng)
    assert mc.fit_similarity(moved, points)(moved) == pytest.approx(points, abs=1e-9)
    image = moved * np.array([-1, 1, 1])[:d]
    assert np.linalg.det(mc.fit_similarity(image, points).rotation) == pytest.approx(1)


@given(generators, dimensions)
def test_spline_agrees_with_scipy_with_repeated_knot(rng, d):
    source, target, query_points = rng.normal(size=(3, 9, d))
    kernel = "linear" if d == 3 else "thin_plate_spline"
    expected = RBFInterpolator(source, target, kernel=kernel, degree=1)(query_points)
    indices = [*range(9), 4]
    warp = mc.ThinPlateSpline(source[indices], target[indices])
    assert warp(query_points) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", ["ape_crania", "human_crania", "mouse_crania"])
def test_find_pairs_on_consensus_and_single_specimens(name):
    rows = read_data_rows(f"landmarks/symmetry/{name}.csv")
    index_sets = [frozenset((int(row["landmark"]) - 1, int(row["partner"]) - 1)) for row in rows]
    coordinates = read_landmark_table(name)[2][:20]
    for shape in (mc.gpa(coordinates).consensus, *coordinates):
        assert set(map(frozenset, mc.find_pairs(shape))) == {
            pair for pair in index_sets if len(pair) == 2
        }


@pytest.mark.parametrize(
    "name", ["ape_crania_2d", "human_mandibles_damaged", "human_midsagittal_2d"]
)
def test_one_sided_data_have_no_pairs(name):
    complete = [points for points in read_landmark_table(name)[2] if not np.isnan(points).any()]
    assert not any(map(mc.find_pairs, complete[:24]))


@pytest.mark.parametrize("dimensions", [2, 3])
def test_find_pairs_on_dense_configurations(dimensions):
    rng = np.random.default_rng(0)
    side = rng.uniform([0.05, -3, -1], [2, 3, 1], (300, 3))[:, :dimensions]
    points = np.vstack([side, side * [-1, 1, 1][:dimensions]])
    points = apply_random_pose(points + rng.normal(0, 0.001, points.shape), rng)
    expected = [[index, index + 300] for index in range(300)]
    assert sorted(map(sorted, mc.find_pairs(points))) == expected
    assert mc.find_pairs(side) == ()


def test_find_pairs_by_name():
    names = ["ZI left", "Nasion", "zi_R", "FMN (L)", "FMN (R)", "RightPorion", "LeftPorion"]
    names += ["asterionL", "asterionR", "Lambda", "Rhinion", "l. M1", "r. M1", "Opisthion left"]
    assert find_pairs_by_name(names) == ((0, 2), (3, 4), (6, 5), (7, 8), (11, 12))


def test_find_pairs_ignores_names_that_contradict_shape():
    consensus = mc.gpa(simulate_population(np.random.default_rng(1), 10)).consensus
    names = ["a left", "a right", *map(str, range(15))]
    pairs = mc.find_pairs(consensus, names)
    assert sorted(map(sorted, pairs)) == [[index, index + 6] for index in range(6)]


def test_find_reflected_minority_on_real_outlines():
    rows = read_data_rows("landmarks/tables/human_midsagittal_2d.csv")
    is_reflected = find_reflected_minority(read_landmark_table("human_midsagittal_2d")[2])
    assert is_reflected.tolist() == [row["mirrored"] == "1" for row in rows]


def test_anatomical_axes_rotate_with_specimen():
    crania = mc.simulated_crania()
    points, mesh = crania.coordinates[0], crania.meshes[0]
    assert np.diag(estimate_anatomical_axes(points, crania.scheme, mesh)) == pytest.approx(
        1, abs=0.02
    )
    unnamed = mc.Scheme.from_count(len(points))
    axes = estimate_anatomical_axes(points, unnamed, mesh)
    assert np.diag(axes) == pytest.approx(1, abs=0.15)
    rotation = np.array([[0.0, 0, -1], [-1, 0, 0], [0, 1, 0]])
    rotated = mc.Mesh(mesh.vertices @ rotation, mesh.faces)
    assert estimate_anatomical_axes(points @ rotation, unnamed, rotated) == pytest.approx(
        axes @ rotation
    )


def test_face_is_upright_and_faces_forward():
    faces = mc.read_landmarks(get_data_path("fossils/homo_faces.csv"))
    index = faces.scheme.names.index
    for points in faces.coordinates[faces.complete][::8]:
        x, y, z = estimate_anatomical_axes(points, faces.scheme, None) @ points.T
        assert z[index("Nasion")] > z[index("Nasospinale")] > z[index("Prosthion")]
        assert y[index("Distal M3 L")] > y[index("Prosthion")] + 3
        assert x[index("Alare L")] > x[index("Alare R")]


@given(generators)
def test_lateral_view_axes_rotate_with_specimen(generator):
    points = generator.normal(size=(20, 3)) * (9, 0.01, 3)
    points[3] = np.nan
    axes = estimate_lateral_view_axes(points)
    assert abs(axes[0, 1]) > 0.99 and np.linalg.det(axes) == pytest.approx(1)
    rotation = np.array([[0.0, 0, -1], [-1, 0, 0], [0, 1, 0]])
    assert estimate_lateral_view_axes(points @ rotation + 5) == pytest.approx(axes @ rotation)


@pytest.mark.parametrize(("dimensions", "kernel"), [(2, "thin_plate_spline"), (3, "linear")])
def test_spline_agrees_with_scipy_on_many_points(dimensions, kernel):
    rng = np.random.default_rng(0)
    source, target, points = (rng.normal(size=(n, dimensions)) for n in (60, 60, 20_001))
    expected = RBFInterpolator(source, target, kernel=kernel, degree=1)(points)
    np.testing.assert_allclose(mc.ThinPlateSpline(source, target)(points), expected, atol=1e-6)
