import pickle
from concurrent.futures import Executor, Future
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.transform import Rotation

import morpho_core as mc
from morpho_core.model.errors import Cancelled
from morpho_core.model.progress import Progress
from morpho_core.registration.pairwise.poses import compute_rotation_angles
from morpho_core.surfaces.geometry.closest_point import find_closest_points
from tests.surface_sets import (
    compute_observer_angles,
    compute_transfer_errors,
    count_correct_sides,
    load_rotated_sample,
    make_folded_strip,
)

NOT_A_SURFACE = mc.Mesh(np.eye(3), np.array([[0, 1, 2]]), name="Scrap")


@pytest.fixture(scope="module")
def molars():
    return mc.simulated_molars(6, vertices=900)


@pytest.fixture(scope="module")
def space(molars):
    return mc.compare_surfaces(molars)


class PicklingExecutor(Executor):
    """Pickles every call, as a cluster does, and counts the pairs submitted."""

    def __init__(self):
        self.pair_count = 0

    def submit(self, function, batch):
        self.pair_count += len(batch.pair_indices)
        function, batch = pickle.loads(pickle.dumps((function, batch)))
        future = Future()
        future.set_result(function(batch))
        return future


def test_compare_matches_observer_landmarks():
    sample = load_rotated_sample("molars58", slice(1, None, 8))
    space = mc.compare_surfaces(sample)
    errors = compute_transfer_errors(space)
    assert errors.mean() < 0.05 and errors.max() < 0.15
    assert compute_observer_angles(sample, space.transforms).max() < 30
    assert count_correct_sides(space.mirrored, sample.columns["mirror_group_computed"]) == len(
        sample
    )


def test_compare_separates_sides_of_tali_and_caches_large_scans(tmp_path, monkeypatch):
    tali, cache = load_rotated_sample("tali27", slice(11, 15)), mc.PairCache(tmp_path / "cache")
    space = mc.compare_surfaces(tali, "cp", cache=cache)
    assert len(set(tali.columns["side_in_name"])) == 2
    assert count_correct_sides(space.mirrored, tali.columns["side_in_name"]) == 4
    assert space.distances.max() < 0.05
    monkeypatch.delattr("morpho_core.shapespace.comparison.collection.sample_surface")
    assert mc.compare_surfaces(tali, "cp", cache=cache).fingerprint == space.fingerprint


def test_compare_recovers_groups_and_sides(molars, space):
    assert space.matrix.classification.correct_count == 6
    assert count_correct_sides(space.mirrored, molars.columns["Side"]) == 6
    assert not space.warnings
    assert compute_transfer_errors(space).max() < 0.05
    assert compute_transfer_errors(space, "tree").max() < 0.06


@pytest.mark.parametrize("distance", ["elastic", "cp", "cp-conformal", "auto3dgm", "cwn"])
def test_distance_is_invariant_to_similarity_and_reflection(molars, distance):
    first, other = molars.meshes[:2]
    rotation = Rotation.from_rotvec([1, 2, 0.5]).as_matrix()
    moved = replace(first, vertices=7 * first.vertices @ rotation + 100)
    mirrored = replace(first, vertices=first.vertices * [1, 1, -1])
    space = mc.compare_surfaces([first, moved, mirrored, other], distance)
    reference_distance = space.distances[0, 3]
    assert np.array_equal(space.distances, space.distances.T)
    assert space.distances[:3, :3].max() < 0.02 * reference_distance
    assert space.distances[1, 3] == pytest.approx(reference_distance, rel=0.01)
    points = first.vertices[::50]
    assert space.transfer(points, 0, 1) == pytest.approx(7 * points @ rotation + 100, abs=0.05)


def test_distance_is_invariant_to_input_order(molars, space):
    reversed_space = mc.compare_surfaces(molars.meshes[::-1])
    assert reversed_space.distances[::-1, ::-1] == pytest.approx(space.distances, abs=1e-6)


def test_transforms_superimpose_scans(molars, space):
    landmarks = np.pad(molars.coordinates, [(0, 0), (0, 0), (0, 1)], constant_values=1)
    aligned = landmarks @ space.transforms.mT
    assert np.abs(aligned - aligned.mean(axis=0)).max() < 0.12
    assert (aligned[..., 2] > 0).mean() > 0.9


def test_only_cwn_is_invariant_to_bending():
    stretched = replace(make_folded_strip(0), vertices=make_folded_strip(0).vertices * [1, 1, 2])
    distances = mc.compare_surfaces(
        [make_folded_strip(0), make_folded_strip(1), stretched], "cwn", detect_damage=False
    ).distances
    assert distances[0, 1] < 1e-4 * distances[0, 2]
    assert mc.compare_surfaces([make_folded_strip(0), make_folded_strip(1)]).distances[0, 1] > 0.02


def test_landmark_distance_equals_procrustes_distance(molars):
    space = mc.compare_surfaces(molars.select([0, 3]), "landmarks")
    first, second = (points - points.mean(axis=0) for points in molars.coordinates[[0, 3]])
    cosine = (
        np.linalg.svd(first.T @ second)[1].sum() / np.linalg.norm(first) / np.linalg.norm(second)
    )
    assert space.distances[0, 1] == pytest.approx(np.sqrt(2 - 2 * cosine))


def test_lazily_fitted_maps_equal_stored_maps(molars, space):
    other = mc.compare_surfaces(molars, "landmarks")
    points = molars.coordinates[1]
    assert other.weights is None
    assert other.transfer(points, 1, 2) == pytest.approx(space.transfer(points, 1, 2))


def test_cache_computes_only_new_pairs(molars, space, tmp_path):
    cache, executor = mc.PairCache(tmp_path / "cache"), PicklingExecutor()
    mc.compare_surfaces(molars.meshes[1:], cache=cache)
    extended = mc.compare_surfaces(molars, cache=cache, executor=executor)
    assert executor.pair_count == 2 * 5
    assert np.array_equal(extended.distances, space.distances)
    assert np.array_equal(extended.weights, space.weights)


def test_cancelled_run_resumes_from_cache(molars, tmp_path):
    cache, executor, messages = mc.PairCache(tmp_path / "cache"), PicklingExecutor(), []
    progress = Progress(lambda _, text: messages.append(text), lambda: "Mapping pairs" in messages)
    with pytest.raises(Cancelled):
        mc.compare_surfaces(molars, cache=cache, progress=progress)
    mc.compare_surfaces(molars, cache=cache, executor=executor)
    assert executor.pair_count <= 15


def test_excluded_scan_preserves_indices(molars, space):
    meshes = molars.meshes
    partial_space = mc.compare_surfaces([meshes[0], NOT_A_SURFACE, meshes[3]])
    assert list(partial_space.set_aside) == ["Scrap"] and "Scrap" in partial_space.warnings[0]
    assert (
        np.isnan(partial_space.distances[1]).all() and np.isnan(partial_space.transforms[1]).all()
    )
    assert partial_space.distances[0, 2] == pytest.approx(space.distances[0, 3])
    points = molars.coordinates[0]
    assert partial_space.transfer(points, 0, 2) == pytest.approx(space.transfer(points, 0, 3))
    with pytest.raises(mc.MorphoError, match="Scrap was set aside"):
        partial_space.transfer(points, 0, 1)
    with pytest.raises(mc.MorphoError, match="two or more usable scans"):
        mc.compare_surfaces([meshes[0], NOT_A_SURFACE])


def test_transfer_validates_points(molars, space):
    points = molars.coordinates[0].copy()
    points[1] = np.nan
    images = space.transfer(points, "Molar 01", "Molar 02")
    assert np.flatnonzero(np.isnan(images).any(axis=1)).tolist() == [1]
    assert space.transfer(points[0], 0, 1).shape == (3,)
    with pytest.raises(mc.MorphoError, match="belong to this scan"):
        space.transfer(points * 1000, 0, 1)
    with pytest.raises(mc.MorphoError, match="no specimen 6"):
        space.transfer(points, 0, 6)


def test_degenerate_shapes_give_finite_distances():
    corners = np.vstack([np.zeros(3), np.eye(3)])
    solid = mc.Mesh(corners, np.array([[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]))
    sheet = replace(make_folded_strip(0), vertices=make_folded_strip(0).vertices * [1, 1, 0])
    needle = replace(solid, vertices=corners * [300, 1, 1])
    space = mc.compare_surfaces([solid, sheet, needle, solid])
    assert np.isfinite(space.distances).all() and space.distances[0, 3] < 0.01
    assert any("mixed with open ones" in warning for warning in space.warnings)


def test_large_collection_uses_path_lengths():
    molars = mc.simulated_molars(12, vertices=700)
    space = mc.compare_surfaces(molars, all_pairs_up_to=5, neighbours=3)
    direct = space.direct
    assert (
        direct.sum() < 12 * 6
        and "path" in space.matrix.title
        and "path" in space.describe_procedure()
    )
    paths = shortest_path(np.where(direct, space.distances, 0))
    assert space.distances[~direct] == pytest.approx(paths[~direct])
    assert space.matrix.classification.correct_count == 12
    assert count_correct_sides(space.mirrored, molars.columns["Side"]) == 12
    assert compute_transfer_errors(space).mean() < 0.05


def test_symmetric_surfaces_are_not_mirrored():
    half = make_folded_strip(0.5).vertices
    meshes = []
    for stretch in (1, 1.1, 1.2):
        x, y = half[:, 0], np.tile(np.arange(-12, 13) / 10, 41)
        z = np.exp(-((np.abs(x) - 0.8) ** 2) * 4 - (y - 0.5) ** 2 * 3) - 0.3 * x**2
        meshes.append(replace(make_folded_strip(0), vertices=np.column_stack([x * stretch, y, z])))
    alignment = mc.align_surfaces(meshes, points=20)
    assert not alignment.mirrored.any() and "nothing was mirrored" in alignment.warnings[-1]


def test_correction_rotates_only_its_specimen(molars, space):
    def compute_angles(**correction):
        rotations = mc.align_surfaces(
            molars, points=20, detect_damage=False, **correction
        ).orientation.rotations
        before = space.orientation.rotations
        return compute_rotation_angles(rotations @ rotations[0].T, before @ before[0].T)

    switched, turned = compute_angles(switched=["Molar 03"]), compute_angles(turned=["Molar 03"])
    assert switched[2] == 180 and turned[2] > 35
    assert np.delete(switched, 2).max() < 1 and np.delete(turned, 2).max() < 1
    with pytest.raises(mc.MorphoError, match="no specimen “Lucy”"):
        mc.align_surfaces(molars.select([0, 1]), turned=["Lucy"])


def test_pseudolandmarks_form_complete_placed_sample(molars):
    sample = mc.align_surfaces(molars, points=100).pseudolandmarks
    assert sample.coordinates.shape == (6, 100, 3) and sample.complete.all()
    assert sample.groups == molars.groups and (sample.status == mc.Status.PLACED).all()
    shapes = mc.gpa(sample).aligned
    assert np.linalg.norm(shapes[0] - shapes[3]) < np.linalg.norm(shapes[0] - shapes[2]) < 0.35
    assert find_closest_points(sample.meshes[1], sample.coordinates[1]).distances.max() < 1e-9


def test_check_maps_measures_distortion_and_landmark_error(molars, space):
    measures = mc.check_maps(space).measures
    assert measures["Landmark error (at unit area)"].mean() == pytest.approx(
        compute_transfer_errors(space).mean()
    )
    assert measures["Folded (% of area)"].max() < 3
    assert measures["Curvature agreement (r)"].min() > 0.5
    assert measures["Distinctness (ratio)"].min() > 1


def test_shape_space_round_trips(molars, space):
    stored = type(space).unpack(*space.pack())
    assert np.array_equal(stored.distances, space.distances)
    points = molars.coordinates[0]
    assert np.array_equal(stored.transfer(points, 0, 4), space.transfer(points, 0, 4))
    assert stored.methods_text() == space.methods_text()


def test_landmark_distance_excludes_estimates_and_reports_placed_points(molars):
    status = molars.status.copy()
    status[0, 1], status[1, :2] = mc.Status.ESTIMATED, mc.Status.PLACED
    space = mc.compare_surfaces(replace(molars, status=status).select([0, 1, 2]), "landmarks")
    assert list(space.set_aside) == ["Molar 01"] and "estimates" in space.set_aside["Molar 01"]
    assert "Of all 10 positions, 2 had been placed automatically" in space.methods_text()
    assert "elastic" not in space.describe_procedure()
    assert "elastic registration" in mc.check_maps(space).methods_text()


def test_repeated_scans_do_not_classify_or_test_each_other(molars):
    scans = molars.select([0, 1, 2, 3])
    duplicated = mc.Sample(
        np.concatenate([scans.coordinates, scans.coordinates]),
        meshes=scans.meshes * 2,
        columns={"Group": list("ABBA" * 2), "Individual": scans.names * 2},
        group_by="Group",
    )
    space = mc.compare_surfaces(replace(duplicated, individual_by="Individual"))
    expected = replace(space.matrix, values=space.distances[:4, :4], names=scans.names)
    expected = replace(expected, groups=tuple("ABBA"), individuals=())
    assert space.matrix.classification.correct_count == 2 * expected.classification.correct_count
    assert space.matrix.silhouette == pytest.approx(expected.silhouette, abs=1e-3)
    assert "all other specimens of its own individual" in space.methods_text()
    assert space.tables()[0].column("Nearest 1")[0].endswith("(same individual)")
    errors = mc.check_maps(space).measures["Landmark error (at unit area)"]
    assert np.isnan(errors).sum() == 8 and np.nanmin(errors) > 0.003


def test_methods_text_states_what_ran(molars, space):
    text = space.methods_text()
    assert "not the published algorithm" in text and "unknown group" not in text
    assert f"Mirroring was applied to {space.mirrored.sum()} surface" in text
    text = mc.compare_surfaces(molars.select([0, 1]), "cp", mirror=False).methods_text()
    assert "Mirroring was not allowed" in text and "no conformal flattening" in text
    text = mc.align_surfaces(molars, points=20, all_pairs_up_to=2, neighbours=3).methods_text()
    assert "its 3 nearest neighbours" in text
