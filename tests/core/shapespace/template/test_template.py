from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist

import morpho_core as mc
from morpho_core.model.errors import Cancelled
from morpho_core.model.progress import SILENT, Progress
from morpho_core.shapespace.comparison.fibre_bundle import build_bundle
from morpho_core.shapespace.template.shared_landmarks import select_by_matching_pursuit
from morpho_core.surfaces.geometry import mesh_geometry
from morpho_core.surfaces.geometry.closest_point import find_closest_points


@pytest.fixture(scope="module")
def teeth():
    """The first has no scan, so that users' indices differ from the engine's."""
    sample = mc.simulated_molars(10, vertices=1200)
    return replace(sample, meshes=(None, *sample.meshes[1:]))


@pytest.fixture(scope="module")
def space(teeth):
    return mc.compare_surfaces(teeth)


@pytest.fixture(scope="module")
def template(space):
    return mc.build_template(space, vertices=700)


def compute_size(mesh):
    return np.sqrt(mesh_geometry.compute_face_areas(mesh).sum())


def compute_mean_distance(teeth, target, points, others):
    return np.linalg.norm(points - others, axis=1).mean() / compute_size(teeth.meshes[target])


def compute_cusp_error(teeth, transfer):
    tips, pairs = teeth.coordinates, permutations(range(1, len(teeth)), 2)
    return np.mean(
        [compute_mean_distance(teeth, j, transfer(tips[i], i, j), tips[j]) for i, j in pairs]
    )


def round_trip(result):
    return type(result).unpack(*result.pack())


def test_hbdd_raises_silhouette_and_uses_input_indices(teeth, space):
    result = round_trip(mc.horizontal_diffusion(space, eigenvectors=30))
    assert np.isnan(result.distances[0]).all() and np.isfinite(result.distances[1:, 1:]).all()
    assert result.matrix.silhouette > result.matrices[0].silhouette
    assert result.matrix.classification.correct_count == 9
    images = result.transfer(teeth.coordinates[1], 1, teeth.names[4])
    assert compute_mean_distance(teeth, 4, images, teeth.coordinates[4]) < 0.04
    with pytest.raises(mc.MorphoError, match="set aside"):
        result.transfer(teeth.coordinates[1], 1, 0)


def test_bundle_is_connected_for_extreme_settings(space):
    weights = build_bundle(space.maps, space.maps.lengths, 1, SILENT, base_time=1e-12).weights
    weights.eliminate_zeros()
    assert connected_components(weights)[0] == 1 and abs(weights - weights.T).max() == 0


def test_template_maps_are_accurate_and_transitive(teeth, space, template):
    assert compute_cusp_error(teeth, template.transfer) < 1.1 * compute_cusp_error(
        teeth, space.transfer
    )

    def compute_intransitivity(transfer):
        points = teeth.meshes[1].vertices[::20]
        return compute_mean_distance(
            teeth, 3, transfer(transfer(points, 1, 2), 2, 3), transfer(points, 1, 3)
        )

    assert compute_intransitivity(template.transfer) < min(
        0.003, compute_intransitivity(space.transfer) / 3
    )
    points = teeth.meshes[2].vertices[::50]
    assert compute_mean_distance(teeth, 2, template.transfer(points, 2, 2), points) < 1e-6
    assert np.isnan(template.transfer([np.nan] * 3, 1, 2)).all()
    assert (np.diff(template.disagreement.mean(axis=1)) < 0).all()


def test_template_works_on_sparse_comparison(teeth, space):
    sparse = mc.compare_surfaces(teeth, all_pairs_up_to=2, neighbours=3)
    assert not sparse.all_direct
    for method in ("template", "eop", "tree"):
        result = mc.build_template(sparse, method, vertices=500)
        assert compute_cusp_error(teeth, result.transfer) < 1.5 * compute_cusp_error(
            teeth, space.transfer
        )


def test_corresponding_meshes_lie_on_aligned_scans(template):
    meshes, scans = (
        template.corresponding_meshes().meshes,
        template.to_landmark_sample([0, 1, 2]).meshes,
    )
    for mesh, scan in zip(meshes, scans, strict=True):
        assert find_closest_points(scan, mesh.vertices).distances.max() < 1e-4 * compute_size(scan)
        assert compute_size(mesh) == pytest.approx(compute_size(scan), rel=0.04)
        assert (
            mesh_geometry.compute_area_vectors(mesh).sum(axis=0)
            @ mesh_geometry.compute_area_vectors(scan).sum(axis=0)
            > 0
        )
    assert template.get_mean_shapes().names == ("Template", *template.sample.group_members)
    np.testing.assert_allclose(
        template.shape_along(0, 0).vertices, template.mesh.vertices, atol=0.01
    )


def test_segments_sum_to_totals_and_contain_same_cusps(teeth, template):
    result = round_trip(mc.segment_surfaces(template, 6))
    assert result.presence.tolist() == [1] * 6 and len(result.extract_meshes()) == 9 * 6
    np.testing.assert_allclose(
        result.areas.sum(axis=1), [compute_size(m) ** 2 for m in teeth.meshes[1:]]
    )
    assert result.ariadne[0].sum() == pytest.approx(mc.ariadne(teeth.meshes[1]).total)
    shapes = zip(
        template.space.collection.shapes, result.labels, teeth.coordinates[1:], strict=True
    )
    cusps = np.array(
        [labels[find_closest_points(s.mesh, tips).faces] for s, labels, tips in shapes]
    )
    assert (cusps == np.median(cusps, axis=0)).mean() > 0.85


def test_group_difference_locates_simulated_bump(template):
    mean, rotations = template.mesh, template.space.orientation.rotations
    distances = np.linalg.norm(mean.vertices - mean.vertices[mean.vertices[:, 2].argmax()], axis=1)
    bump = (
        0.03
        * np.exp(-((distances / 0.06) ** 2))[:, None]
        * mesh_geometry.compute_vertex_normals(mean)
    )
    groups = ("",) + ("plain",) * 4 + ("bumpy",) * 5
    shapes = mean.vertices + np.random.default_rng(0).normal(0, 5e-4, template.positions.shape)
    shapes[4:] += bump
    collection = template.space.collection
    sample = replace(collection.input_sample, columns={"Kind": groups}, group_by="Kind")
    space = replace(template.space, collection=replace(collection, input_sample=sample))
    result = mc.group_difference(replace(template, space=space, positions=shapes @ rotations.mT))
    assert (result.first.name, result.second.name, result.sizes) == ("plain", "bumpy", (4, 5))
    assert result.outward[distances.argmin()] == pytest.approx(0.03, rel=0.15)
    assert (
        result.p_values[distances.argmin()] < 0.05
        and (result.p_values[distances > 0.2] > 0.05).all()
    )
    assert result.p_value == pytest.approx(1 / len([*combinations(range(9), 4)]))
    assert "all 126 divisions" in result.methods_text()
    assert "Group: plain; Compared with: bumpy" in result.methods_text()


def test_group_difference_samples_permutations_of_large_groups(template, monkeypatch):
    monkeypatch.setattr("morpho_core.statistics.two_sample.PERMUTATION_COUNT", 15)
    sampled = mc.group_difference(template)
    monkeypatch.undo()
    exact = mc.group_difference(template)
    assert (
        "15 permutations" in sampled.describe_procedure()
        and "all 20 divisions" in exact.describe_procedure()
    )
    assert sampled.distances[0] == pytest.approx(exact.distances[0])
    assert np.abs(sampled.distances[:, None] - exact.distances).min(axis=1).max() < 1e-9


def test_group_difference_reports_unreachable_significance(template):
    result = round_trip(mc.group_difference(template))
    assert result.p_value == pytest.approx(0.1) and result.significant_fraction == 0
    assert "no difference, however large, can reach" in result.explain_result()
    for groups, expected_message in [(["Leaf eater"] * 2, "different"), (["Dodo"], "no group")]:
        with pytest.raises(mc.MorphoError, match=expected_message):
            mc.group_difference(template, *groups)


@pytest.mark.parametrize("method", ["gp", "covariance", "pursuit"])
def test_shared_landmarks_support_pca_and_reconstruction(template, method):
    sample = round_trip(mc.collection_landmarks(template, 20, method)).sample
    assert sample.coordinates.shape == (9, 20, 3) and (sample.status == mc.Status.PLACED).all()
    assert pdist(sample.coordinates[0]).min() > 0.03 * compute_size(sample.meshes[0])
    scores = mc.pca(sample).scores
    nearest = np.argsort(np.linalg.norm(scores[:, None] - scores, axis=2), axis=1)[:, 1]
    assert [sample.groups[row] for row in nearest] == list(sample.groups)
    damaged = sample.coordinates[0].copy()
    damaged[:3] = np.nan
    estimates = mc.reconstruct(damaged, sample.select(range(1, 9))).coordinates.reshape(-1, 3)
    assert np.abs(estimates - sample.coordinates[0]).max() < 0.1 * compute_size(sample.meshes[0])


def test_pursuit_selects_low_energy_and_separated_points():
    points, energies = np.linspace([0, 0, 0], [1, 0, 0], 101), np.ones(101)
    energies[[30, 31, 80]] = 0, 0.01, 0.5
    assert select_by_matching_pursuit(points, energies, 10)[:2].tolist() == [30, 80]


@pytest.mark.parametrize("analysis", [mc.horizontal_diffusion, mc.build_template])
def test_analysis_cancels_and_rejects_wrong_input_type(space, analysis):
    fractions = []
    with pytest.raises(Cancelled):
        progress = Progress(
            lambda fraction, _: fractions.append(fraction), lambda: max([0, *fractions]) > 0.3
        )
        analysis(space, progress=progress)
    with pytest.raises(mc.MorphoError, match="compare_surfaces"):
        analysis(space.distances)


def relabel_template(template, groups, individuals):
    columns = {"Group": ("", *groups), "Individual": ("", *individuals)}
    collection = template.space.collection
    sample = replace(
        collection.input_sample, columns=columns, group_by="Group", individual_by="Individual"
    )
    space = replace(template.space, collection=replace(collection, input_sample=sample))
    return replace(template, space=space)


def test_group_difference_permutes_individuals(template):
    relabelled = relabel_template(template, "AAAABBBBB", "aaabccdde")
    result = round_trip(mc.group_difference(relabelled))
    assert result.sizes == (2, 3) and len(result.distances) == 10 and result.p_value >= 0.1
    expected_mean = (template.aligned[:3].mean(axis=0) + template.aligned[3]) / 2
    np.testing.assert_allclose(result.first.vertices, expected_mean, atol=1e-12)
    assert "all 10 divisions of the individuals" in result.methods_text()
    assert "2 and 3 individuals" in result.explain_result()


def test_group_difference_pairs_individuals_in_both_groups(template):
    result = mc.group_difference(relabel_template(template, "LLLLRRRRR", "abcdabcde"))
    assert (result.sizes, result.paired_count, len(result.distances)) == ((4, 5), 4, 16)
    assert "only within the individual" in result.methods_text()


def test_methods_text_names_substitutes(space, template):
    assert "substitute for that of Faigenbaum-Golovin" in template.methods_text()
    assert f"In {len(template.disagreement) - 1} round" in template.methods_text()
    assert "of the mean shape alone" in mc.collection_landmarks(template, 5, "gp").methods_text()
    text = mc.build_template(space, "tree", vertices=500).methods_text()
    assert "Ravier" not in text and " round" not in text.partition("The analysis was run")[0]
    text = mc.horizontal_diffusion(space, eigenvectors=5, neighbours=30).methods_text()
    assert "no conformal flattening" in text and "up to 8 nearest neighbours" in text
