from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.model.progress import SILENT
from morpho_core.model.sample import Status
from morpho_core.morphometrics.common.selection import select_landmarks
from morpho_core.statistics.covariation import compute_covariance_ratios, compute_pls_correlations
from morpho_core.statistics.permutation import draw_permutations
from tests.core.morphometrics.reference_data import (
    assert_column_matches,
    assert_test_matches,
    load_expected,
    load_sample,
)

parametrize_datasets = pytest.mark.parametrize("dataset", ["human_crania", "primate_skulls"])


def split_crania(sample):
    return select_landmarks(sample, np.arange(17)), select_landmarks(sample, np.arange(17, 32))


@parametrize_datasets
@pytest.mark.parametrize("superimposition", ["separate", "joint"])
def test_pls_matches_geomorph(dataset, superimposition):
    (row,) = load_expected("pls", dataset=dataset, superimposition=superimposition)
    result = mc.measure_integration(
        load_sample(dataset),
        blocks=[row["block_a"], row["block_b"]],
        superimposition=superimposition,
        permutation_count=4999,
    )
    (pair,) = result.pairs
    assert_column_matches([result.correlation], [row], "correlation")
    assert_column_matches(pair.proportions[:1], [row], "squared_covariance_proportion_1")
    for index in range(3):
        assert_column_matches([pair.singular_values[index]], [row], f"singular_value_{index + 1}")
    assert_test_matches(result.test, row)
    rows = load_expected("pls_scores", dataset=dataset, superimposition=superimposition)
    points = result.scatters[0].points
    for scores, block in zip(points.T, "ab", strict=True):
        assert_column_matches(scores, rows, f"block_{block}_score_1", up_to_sign=True)


@parametrize_datasets
@pytest.mark.parametrize(
    ("rotation", "orientation", "tolerance"),
    [("none", "principal", 1e-6), ("mean_matched", "mean_matched", 1e-4)],
)
def test_modularity_matches_geomorph(dataset, rotation, orientation, tolerance):
    (row,) = load_expected("modularity", dataset=dataset, rotation=rotation)
    result = mc.measure_modularity(
        load_sample(dataset),
        blocks=[row["block_a"], row["block_b"]],
        superimposition="joint",
        orientation=orientation,
        permutation_count=4999,
    )
    assert_column_matches([result.covariance_ratio], [row], "covariance_ratio", tolerance=tolerance)
    assert_test_matches(result.test, row)
    assert mc.plot_modularity(result).axes[0].lines[0].get_xdata()[0] == result.covariance_ratio


def test_blocks_are_matched_by_name_or_by_order():
    first, second = split_crania(load_sample("human_crania"))
    (row,) = load_expected("pls", dataset="human_crania", superimposition="separate")
    expected = pytest.approx(float(row["correlation"]), abs=1e-6)
    assert mc.fit_pls(first.coordinates, second.coordinates).correlation == expected
    assert mc.fit_pls(first, second.select(range(49, -1, -1))).correlation == expected
    assert first.names[0] in mc.fit_pls(first, second.select(range(1, 50))).warnings[0]


def test_pls_of_two_variables_is_their_correlation():
    values = np.random.default_rng(0).normal(size=(2, 20))
    assert mc.fit_pls(*values).correlation == pytest.approx(abs(np.corrcoef(values)[0, 1]))


def test_permuted_correlations_match_singular_value_decomposition():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(2, 30, 25)) * 0.9 ** np.arange(25)
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    orders, expected = draw_permutations(30, 20, 0), []
    for order in orders:
        left, _, right = np.linalg.svd(first.T @ second[order])
        expected.append(np.corrcoef(first @ left[:, 0], second[order] @ right[0])[0, 1])
    actual = compute_pls_correlations(first, second, orders, SILENT)
    np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_separate_ratio_matches_separate_superimposition(dimensions):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(12, dimensions)) + rng.normal(0, 1e-5, (40, 12, dimensions))
    fit, labels = mc.gpa(points), np.repeat([[0, 1]], 6, axis=1)
    blocks = []
    for part in (slice(6), slice(6, 12)):
        block = mc.gpa(points[:, part])
        rotation = mc.fit_similarity(block.consensus, fit.consensus[part]).rotation
        blocks.append((block.tangent - block.tangent.mean(axis=0)) @ rotation)
    expected = compute_covariance_ratios(np.hstack(blocks), labels, SILENT)
    deviations = fit.tangent - fit.tangent.mean(axis=0)
    actual = compute_covariance_ratios(deviations, labels, SILENT, consensus=fit.consensus)
    np.testing.assert_allclose(actual, expected, rtol=1e-3)


def test_default_ratio_does_not_depend_on_orientation():
    sample = load_sample("human_crania")
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    first, second = (
        mc.measure_modularity(data, blocks=["1-17"], permutation_count=19)
        for data in (sample, replace(sample, coordinates=sample.coordinates @ rotation))
    )
    assert first.covariance_ratio == pytest.approx(second.covariance_ratio)
    assert first.keeps_pairs


def test_pooling_removes_covariation_of_group_means():
    rng, groups = np.random.default_rng(1), np.arange(40) % 2
    points = rng.normal(size=(2, 10, 2))[groups] * 0.1 + rng.normal(0, 0.01, (40, 10, 2))
    sample = mc.Sample(points + rng.normal(size=(10, 2)), columns={"Sex": groups.tolist()})
    assert mc.measure_integration(sample, blocks=["1-5"]).test.p_value == 0.001
    assert mc.measure_integration(sample, blocks=["1-5"], within_groups="Sex").test.p_value > 0.05


def test_estimates_in_both_blocks_are_drawn():
    sample = load_sample("human_crania").marked(0, [1, 2, 20], Status.ESTIMATED)
    settings = {"draw_count": 5, "permutation_count": 19}
    for result in (
        mc.fit_pls(*split_crania(sample), **settings),
        mc.measure_integration(sample, blocks=["1-17"], **settings),
        mc.measure_modularity(sample, blocks=["1-17"], **settings),
    ):
        assert result.fossils.preserved_landmark_count == 29
        assert len(set(result.fossils.ranges[0].values)) == 5


@pytest.mark.parametrize(
    ("blocks", "expected_message"),
    [
        ([], "Define the blocks"),
        (["1-5", "5-9"], "Landmark 5 is in both"),
        (["Face = 1, 2"], "“Face” has 2 landmarks"),
        (["1-40"], "the landmarks are 1 to 10"),
        (["Nasion"], "no landmark or region “Nasion”"),
    ],
)
def test_invalid_blocks_are_rejected(blocks, expected_message):
    sample = mc.Sample(np.random.default_rng(0).normal(size=(5, 10, 2)))
    with pytest.raises(mc.MorphoError, match=expected_message):
        mc.measure_modularity(sample, blocks=blocks)


def test_pls_rejects_a_block_that_contains_the_other_or_is_absent():
    sample = replace(load_sample("human_crania"), columns={}, group_by="")
    with pytest.raises(mc.MorphoError, match="17 landmarks in common"):
        mc.fit_pls(split_crania(sample)[0], sample)
    with pytest.raises(mc.MorphoError, match="Choose a second block"):
        mc.fit_pls(sample)
