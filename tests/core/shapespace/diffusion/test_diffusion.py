import numpy as np
import pytest
from scipy.spatial.distance import cdist

import morpho_core as mc
from morpho_core.shapespace.comparison.distance_matrix import DistanceMatrix, validate_distances
from morpho_core.shapespace.diffusion import semigroup
from morpho_core.shapespace.diffusion.distance_table import parse_distance_table
from morpho_core.shapespace.diffusion.horizontal import compute_gram_distances
from tests.shared_data import get_data_path


def make_random_distances(point_count, seed=0):
    points = np.random.default_rng(seed).normal(size=(point_count, 3))
    return cdist(points, points)


def build_random_walk(distances, time):
    kernel = np.exp(-(distances**2) / (4 * time))
    return kernel / kernel.sum(axis=1, keepdims=True), kernel.sum(axis=1) / kernel.sum()


def test_diffusion_distance_matches_random_walk_definition():
    distances = make_random_distances(15)
    steps, stationary = build_random_walk(distances, 0.4)
    distributions = np.linalg.matrix_power(steps, 3) / np.sqrt(stationary)
    result = mc.diffusion_map(distances, time=0.4, steps=3, coordinates=14)
    np.testing.assert_allclose(result.distances, cdist(distributions, distributions), atol=1e-9)


def test_diffusion_map_is_invariant_to_unit_and_order():
    distances, order = make_random_distances(20), np.random.default_rng(1).permutation(20)
    other = mc.diffusion_map(1000 * distances[np.ix_(order, order)]).distances
    expected = mc.diffusion_map(distances).distances[np.ix_(order, order)]
    np.testing.assert_allclose(other, expected, atol=1e-7)


def test_diffusion_map_parametrises_curve_at_semigroup_minimum():
    angles = np.linspace(0, 1.7 * np.pi, 120)
    points = np.column_stack([np.cos(angles), np.sin(angles)])
    result = mc.diffusion_map(cdist(points, points))
    assert result.time_source == "semigroup"
    assert abs(np.corrcoef(result.coordinates[:, 0], angles)[0, 1]) > 0.98


def test_published_matrix_uses_neighbour_time():
    table = mc.read_table(get_data_path("surfaces/expected/platyrrhine50_cp_mst_distance.csv"))
    result = mc.diffusion_map(parse_distance_table(table))
    assert (result.time_source, result.names) == ("neighbours", table.names)


def test_semigroup_rule_takes_shallow_minimum():
    table = mc.read_table(get_data_path("surfaces/expected/molars58_cp_distance_2014-08-15.csv"))
    matrix = parse_distance_table(table)
    default, result = mc.diffusion_map(matrix), mc.diffusion_map(matrix, time_rule="semigroup")
    assert result.time == default.published_time and not result.warnings
    assert result.semigroup_error < default.semigroup_error
    distances = validate_distances(matrix)
    shorter, chosen, longer = (
        semigroup.compute_semigroup_error(distances, result.time * factor)
        for factor in (0.75, 1, 1.33)
    )
    assert shorter > chosen < longer and chosen == pytest.approx(result.semigroup_error)
    assert "substitute" in default.methods_text() and "substitute" not in result.methods_text()


def test_semigroup_rule_warns_without_minimum(monkeypatch):
    monkeypatch.setattr(semigroup, "compute_semigroup_error", lambda distances, time: 1 / time)
    result = mc.diffusion_map(make_random_distances(6), time_rule="semigroup")
    assert result.time_source == "neighbours" and "no local minimum" in result.warnings[0]


def test_iterative_semigroup_error_equals_operator_norm():
    distances = make_random_distances(210)
    single, double = (
        semigroup.build_diffusion_operator(distances, time)[0] for time in (0.05, 0.1)
    )
    expected = np.linalg.norm(single @ single - double, 2)
    assert semigroup.compute_semigroup_error(distances, 0.05) == pytest.approx(expected, rel=1e-3)


def test_disconnected_clusters_stay_separate():
    points = np.random.default_rng(0).normal(size=(18, 2)) + 1e3 * (np.arange(18) % 3)[:, None]
    result = mc.diffusion_map(cdist(points, points), time=5).distances
    is_same_cluster = np.arange(18) % 3 == np.arange(18)[:, None] % 3
    assert result[is_same_cluster].max() < 0.01 * result[~is_same_cluster].min()
    assert "separate clusters" in mc.diffusion_map(make_random_distances(30), time=1e-6).warnings[0]


@pytest.mark.parametrize(
    ("values", "expected_message"),
    [
        (np.ones((4, 5)), "square"),
        (make_random_distances(3), "from 4"),
        (np.zeros((5, 5)), "are zero"),
        (-make_random_distances(5), "negative"),
        (np.exp(-make_random_distances(5)), "similarities"),
        (np.triu(make_random_distances(5)), "the distance back is 0"),
        (
            np.where(np.eye(5, k=2), np.nan, make_random_distances(5)),
            "Specimen 1 to Specimen 3 is missing",
        ),
    ],
)
def test_diffusion_map_rejects_invalid_distance_matrix(values, expected_message):
    with pytest.raises(mc.MorphoError, match=expected_message):
        mc.diffusion_map(values)


def test_distance_table_accepts_triangle_with_decimal_commas():
    columns = {"c": ("", "", ""), "a": ("", "1,5", "2"), "b": ("", "", "3")}
    result = parse_distance_table(mc.Sample(names=("a", "b", "c"), columns=columns)).values
    assert result.tolist() == [[0, 1.5, 2], [1.5, 0, 3], [2, 3, 0]]


def test_gram_distances_match_definition():
    embedding = np.random.default_rng(0).normal(size=(4, 9, 5))
    grams = (embedding.mT @ embedding).reshape(4, -1)
    grams /= np.linalg.norm(grams, axis=1, keepdims=True)
    np.testing.assert_allclose(compute_gram_distances(embedding), cdist(grams, grams), atol=1e-9)


def test_read_files_recognises_distance_table():
    path = get_data_path("surfaces/expected/molars58_cp_mst_distance.csv")
    (table,) = mc.read_files([path]).samples.values()
    assert parse_distance_table(table).values.shape == (58, 58)


def test_repeated_scans_do_not_shorten_diffusion_time():
    points = np.random.default_rng(0).normal(size=(12, 3))
    repeated = np.vstack([points, points + 0.005])
    names, individuals = tuple(map(str, range(24))), tuple(map(str, range(12))) * 2
    matrix = DistanceMatrix("Distance", cdist(repeated, repeated), names, ("",) * 24, individuals)
    result = mc.diffusion_map(matrix)
    assert result.time == pytest.approx(mc.diffusion_map(cdist(points, points)).time, rel=0.05)
    assert type(result).unpack(*result.pack()).matrix.individuals == individuals


def test_methods_text_states_symmetrisation_and_time_source():
    distances = make_random_distances(6)
    text = mc.diffusion_map(distances, time=1).methods_text()
    assert "transpose" not in text and "Shan" not in text
    assert "transpose" in mc.diffusion_map(distances + 0.01 * np.eye(6, k=1)).methods_text()
