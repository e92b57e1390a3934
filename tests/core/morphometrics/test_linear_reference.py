"""Linear models, and the analyses built on them, against geomorph and RRPP."""

from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc
from tests.core.morphometrics.reference_data import (
    assert_column_matches,
    assert_test_matches,
    load_expected,
    load_sample,
    rotate_onto_reference,
)
from tests.shared_data import get_data_path, read_data_rows

PERMUTATION_COUNT = 4999
APES = ("ape_crania_2d", "ape_crania")
# The tolerances of P and Z in the three rows that can miss those of the reference.
WIDER_TOLERANCES = {
    # A Z of 10.6 is far outside the permuted values, and varies from 9.7 to 12.5 with the seed.
    ("mouse_crania", "log_size"): (0.03, 2.5),
    # geomorph permutes single rows, where these tests keep an individual's sides together.
    ("lizard_heads", "individual:side"): (0.03, 3.5),
    ("mosquito_wings", "side"): (0.05, 0.3),
}


def list_cases(rows, *titles):
    return list(dict.fromkeys(tuple(row[title] for title in titles) for row in rows))


def assert_anova_matches(anova, rows):
    assert list(anova) == [row["term"] for row in rows]
    for title in (
        "degrees_of_freedom",
        "sum_of_squares",
        "mean_square",
        "r_squared",
        "f_statistic",
    ):
        filled = [row for row in rows if row[title] != "NA"]
        assert_column_matches([getattr(anova[row["term"]], title) for row in filled], filled, title)
    for row in rows:
        if row["p_value"] != "NA":
            test = anova[row["term"]]
            if tolerances := WIDER_TOLERANCES.get((row["dataset"], row["term"])):
                assert test.p_value == pytest.approx(float(row["p_value"]), abs=tolerances[0])
                assert test.z_score == pytest.approx(float(row["z_score"]), abs=tolerances[1])
            else:
                assert_test_matches(test, row)


def assert_coefficients_match(model, rows):
    rotated = rotate_onto_reference(model.coefficients, model.space.consensus, rows[0]["dataset"])
    assert list(model.coefficient_names) == [name for (name,) in list_cases(rows, "coefficient")]
    assert_column_matches(rotated.ravel(), rows, "value")


def find_comparison(result, statistic, first, second):
    key = statistic, first, second
    return next(c for c in result.comparisons if (c.statistic, c.first, c.second) == key)


@pytest.mark.parametrize("dataset", [*APES, "mouse_crania"])
def test_anova_matches_reference(dataset):
    titles = "model", "sum_of_squares_type", "contrast_coding"
    for case in list_cases(load_expected("linear_model_anova", dataset=dataset), *titles):
        formula, numeral, coding = case
        model = mc.fit_linear_model(
            load_sample(dataset),
            formula,
            sum_of_squares_type=len(numeral),
            contrast_coding=coding,
            pairwise=False,
            permutation_count=PERMUTATION_COUNT,
        )
        filters = dict(zip(titles, case, strict=True))
        assert_anova_matches(
            model.anova, load_expected("linear_model_anova", dataset=dataset, **filters)
        )


def test_coefficients_match_reference():
    table = "linear_model_coefficients"
    for dataset, formula in list_cases(load_expected(table), "dataset", "model"):
        model = mc.fit_linear_model(load_sample(dataset), formula, permutation_count=19)
        assert_coefficients_match(model, load_expected(table, dataset=dataset, model=formula))


@pytest.mark.parametrize("dataset", APES)
@pytest.mark.parametrize("formula", ["log_size + group", "log_size * group"])
def test_pairwise_comparisons_match_reference(dataset, formula):
    model = mc.fit_linear_model(
        load_sample(dataset), formula, unbiased=False, permutation_count=PERMUTATION_COUNT
    )
    for row in load_expected("pairwise", dataset=dataset, model=formula):
        comparison = find_comparison(model, row["statistic"], row["group_a"], row["group_b"])
        assert comparison.value == pytest.approx(float(row["value"]), rel=1e-6, abs=1e-7)
        assert_test_matches(comparison, row)


@pytest.mark.parametrize("dataset", APES)
def test_allometry_scores_match_reference(dataset):
    result = mc.fit_allometry(load_sample(dataset), permutation_count=19)
    rows = load_expected("allometry_scores", dataset=dataset)
    for title, scores in result.scores.items():
        assert_column_matches(scores, rows, title, up_to_sign=title.endswith("1"))


@pytest.mark.parametrize("dataset", APES)
@pytest.mark.parametrize("formula", ["1", "group", "log_size + group"])
def test_disparity_matches_reference(dataset, formula):
    result = mc.compute_disparity(
        load_sample(dataset),
        center="overall" if formula == "1" else "group",
        remove_allometry="log_size" in formula,
        unbiased=False,
        permutation_count=PERMUTATION_COUNT,
    )
    rows = load_expected("disparity", dataset=dataset, model=formula)
    for side in "ab":
        variances = [result.variances[row[f"group_{side}"]] for row in rows]
        assert_column_matches(variances, rows, f"variance_{side}")
    assert_column_matches([pair.value for pair in result.comparisons], rows, "absolute_difference")
    expected = [float(row["p_value"]) for row in rows]
    assert [pair.p_value for pair in result.comparisons] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(("groups", "points"), [("group", "sex"), ("sex", "group")])
def test_trajectories_match_reference(groups, points):
    result = mc.analyze_trajectories(
        load_sample("ape_crania_2d"),
        group_column=groups,
        point_column=points,
        permutation_count=9999,
    )
    for row in load_expected("trajectory", trajectory_factor=groups):
        comparison = find_comparison(result, row["statistic"], row["level_a"], row["level_b"])
        tolerance = 1e-4 if row["statistic"] == "shape_distance" else 1e-8
        assert comparison.value == pytest.approx(float(row["value"]), rel=1e-6, abs=tolerance)
        assert result.path_lengths[row["level_a"]] == pytest.approx(float(row["path_length_a"]))
        assert_test_matches(comparison, row)


def load_paired_sample(dataset):
    sample = load_sample(dataset)
    if dataset != "lizard_heads":
        return sample
    rows = read_data_rows("statistics/inputs/lizard_heads_pairs.csv")
    pairs = [(int(row["landmark"]) - 1, int(row["partner"]) - 1) for row in rows]
    return replace(sample, scheme=replace(sample.scheme, pairs=pairs))


@pytest.mark.parametrize("dataset", ["ape_crania", "lizard_heads", "mosquito_wings"])
def test_symmetry_matches_reference(dataset):
    result = mc.analyze_symmetry(load_paired_sample(dataset), permutation_count=PERMUTATION_COUNT)
    expected = {r["individual"]: r for r in load_expected("symmetry_components", dataset=dataset)}
    rows = [expected[individual] for individual in result.symmetric_sample.individuals]
    for title, norms in zip(list(rows[0])[2:], result.component_norms.T, strict=True):
        assert_column_matches(norms, rows, title)
    assert_anova_matches(result.anova, load_expected("symmetry_anova", dataset=dataset))


@pytest.mark.parametrize("dataset", ["lizard_heads", "mosquito_wings"])
def test_measurement_error_matches_reference(dataset):
    result = mc.estimate_measurement_error(load_sample(dataset), permutation_count=9999)
    (row,) = load_expected("measurement_error", dataset=dataset)
    actual = {
        "subject_sum_of_squares": result.anova["subject"].sum_of_squares,
        "systematic_sum_of_squares": result.anova["replicate"].sum_of_squares,
        "random_sum_of_squares": result.anova["residual"].sum_of_squares,
        "systematic_signal_to_noise": result.signal_to_noise,
        "among_mean_square": result.among_mean_square,
        "within_mean_square": result.within_mean_square,
        "repeatability": result.repeatability,
    }
    assert actual == pytest.approx({title: float(row[title]) for title in actual}, rel=1e-6)
    assert_test_matches(result.anova["replicate"], row, "systematic_")


@pytest.fixture(scope="module")
def primate_tree():
    return mc.read_tree(get_data_path("statistics/inputs/primate_skulls.nwk"))


@pytest.mark.parametrize(("response", "title"), [("shape", "shape"), ("size", "log_size")])
def test_phylogenetic_signal_matches_reference(primate_tree, response, title):
    signal = mc.analyze_phylogeny(
        load_sample("primate_skulls"),
        primate_tree,
        response=response,
        permutation_count=PERMUTATION_COUNT,
    ).signal
    (row,) = load_expected("phylogenetic_signal", response=title)
    assert signal.value == pytest.approx(float(row["k_statistic"]), rel=1e-6)
    assert_test_matches(signal, row)


@pytest.mark.parametrize("formula", ["log_size", "log_size * activity"])
def test_pgls_matches_reference(primate_tree, formula):
    sample = load_sample("primate_skulls")
    model = mc.fit_pgls(
        sample, primate_tree, formula, evolution="brownian", permutation_count=PERMUTATION_COUNT
    )
    assert_coefficients_match(model, load_expected("pgls_coefficients", model=formula))
    assert_anova_matches(model.anova, load_expected("pgls_anova", model=formula))


def test_phylogenetic_ordinations_match_reference(primate_tree):
    result = mc.analyze_phylogeny(load_sample("primate_skulls"), primate_tree, permutation_count=19)
    methods = list_cases(load_expected("phylogenetic_pca_scores"), "method")
    for (method,), pca in zip(methods, (result.ordinary_pca, result.phylogenetic_pca), strict=True):
        rows = load_expected("phylogenetic_pca_eigenvalues", method=method)
        assert_column_matches(pca.variances[: len(rows)], rows, "eigenvalue")
        assert_column_matches(pca.proportions[: len(rows)], rows, "proportion")
        rows = load_expected("phylogenetic_pca_scores", method=method)
        scores = pca.scores[[result.species.index(row["id"]) for row in rows]]
        for index in range(3):
            assert_column_matches(scores[:, index], rows, f"pc{index + 1}", up_to_sign=True)


def test_ancestral_states_match_reference(primate_tree):
    result = mc.analyze_phylogeny(load_sample("primate_skulls"), primate_tree, permutation_count=19)
    (lineages,) = primate_tree.columns.values()

    def find_ancestor(*tips):
        first, second = (set(lineages[primate_tree.index(tip)].split("/")) for tip in tips)
        return frozenset(first & second)

    nodes = [find_ancestor(*tips) for tips in result.ancestors]
    rows = load_expected("ancestral_states")
    order = [nodes.index(find_ancestor(row["tip_a"], row["tip_b"])) for row in rows]
    for index in range(3):
        scores = result.ordinary_pca.ancestor_scores[order, index]
        assert_column_matches(scores, rows, f"pc{index + 1}", up_to_sign=True)
    states = rotate_onto_reference(
        result.ancestral_states, result.space.consensus, "primate_skulls"
    )
    titles = result.space.list_variable_names()
    expected = [[float(row[title]) for title in titles] for row in rows]
    np.testing.assert_allclose(states[order], expected, atol=1e-7)
