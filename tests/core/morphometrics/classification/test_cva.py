from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.stats import kstest

import morpho_core as mc
from morpho_core.model.sample import Status
from morpho_core.morphometrics.common.selection import select_landmarks
from morpho_core.numerics.rotation import fit_rotation
from morpho_core.statistics.discriminant import compute_typicalities
from tests.core.morphometrics.reference_data import (
    assert_column_matches,
    load_expected,
    load_sample,
)

CASES = {
    "ape_crania_2d": {"component_count": 12, "second_group_column": "sex"},
    "ape_crania": {"component_count": 10},
}
each_dataset = pytest.mark.parametrize("dataset", CASES)


@cache
def fit_reference(dataset, **settings):
    return mc.fit_cva(load_sample(dataset), **CASES[dataset] | settings)


def list_groups(result, codes):
    return [result.groups[code].replace(" ", "_") for code in codes]


def get_expected_count(dataset, method):
    return int(
        load_expected("classification_accuracy", dataset=dataset, method=method)[0]["correct_count"]
    )


def create_table(values, groups, **columns):
    columns |= {f"M{index}": [*map(str, column)] for index, column in enumerate(values.T)}
    return mc.Sample(columns={"Group": list(groups), **columns}, group_by="Group")


def simulate_table(seed=0, variable_count=4, separation=3):
    rng, codes = np.random.default_rng(seed), np.repeat([0, 1, 2], 10)
    values = rng.normal(size=(30, variable_count)) + separation * np.eye(variable_count)[codes]
    return values + 20, create_table(values + 20, np.array(list("ABC"))[codes])


@each_dataset
def test_cva_matches_morpho(dataset):
    result, rows = fit_reference(dataset), load_expected("cva_eigenvalues", dataset=dataset)
    assert_column_matches(result.eigenvalues, rows, "eigenvalue")
    assert_column_matches(result.proportions, rows, "proportion")
    rows = load_expected("cva_scores", dataset=dataset)
    for index in range(2):
        assert_column_matches(result.scores[:, index], rows, f"cv{index + 1}", up_to_sign=True)
    groups = [group.replace(" ", "_") for group in result.cross_validated_groups]
    assert groups == [row["leave_one_out_group"] for row in rows]
    fitted_groups = list_groups(result, result.fitted.assigned_codes)
    assert fitted_groups == [row["resubstitution_group"] for row in rows]


@each_dataset
def test_accuracies_match_morpho(dataset):
    result = fit_reference(dataset)
    counts = {
        "cva_resubstitution": (result.fitted.assigned_codes == result.codes).sum(),
        "cva_leave_one_out": result.confusion.trace(),
        "cva_leave_one_out_equal_priors": fit_reference(dataset, priors="equal").confusion.trace(),
    }
    assert counts == {method: get_expected_count(dataset, method) for method in counts}


@each_dataset
def test_probabilities_match_morpho(dataset):
    rows = load_expected("cva_membership", dataset=dataset)
    result = fit_reference(dataset, typicality="chi_square")
    groups = list_groups(result, range(len(result.groups)))
    index = tuple(
        np.array(
            [(result.names.index(r["id"]), groups.index(r["candidate_group"])) for r in rows]
        ).T
    )
    for title, values in {
        "squared_mahalanobis_distance": result.fitted.squared_distances,
        "typicality_chi_square": result.fitted.typicalities,
        "typicality_f": fit_reference(dataset, typicality="f").fitted.typicalities,
        "leave_one_out_typicality_chi_square": result.cross_validated.typicalities,
        "leave_one_out_posterior": result.cross_validated.posteriors,
    }.items():
        assert_column_matches(values[index], rows, title)


@each_dataset
def test_group_distances_match_morpho(dataset):
    rows = load_expected("cva_group_distances", dataset=dataset)
    as_morpho = fit_reference(dataset, pairwise_test="morpho", permutation_count=4999).separation
    for name in ("mahalanobis", "euclidean"):
        for separation in (as_morpho, fit_reference(dataset).separation):
            distances = [test.value for test in getattr(separation, name)]
            assert_column_matches(distances, rows, f"{name}_distance")
        expected = [float(row[f"{name}_p_value"]) for row in rows]
        actual = [test.p_value for test in getattr(as_morpho, name)]
        assert actual == pytest.approx(expected, abs=0.03)


@each_dataset
def test_between_group_pca_matches_morpho(dataset):
    result = mc.fit_between_group_pca(load_sample(dataset), **CASES[dataset])
    rows = load_expected("between_group_pca_eigenvalues", dataset=dataset)
    assert_column_matches(result.eigenvalues, rows, "eigenvalue")
    assert_column_matches(result.proportions, rows, "proportion")
    rows = load_expected("between_group_pca_scores", dataset=dataset)
    for index in range(2):
        title, scores = f"pc{index + 1}", result.cross_validated_scores
        assert_column_matches(result.scores[:, index], rows, title, up_to_sign=True)
        assert_column_matches(scores[:, index], rows, f"leave_one_out_{title}", up_to_sign=True)
    groups = list_groups(result, result.cross_validated_codes)
    assert groups == [row["leave_one_out_group"] for row in rows]
    assert result.confusion.trace() == get_expected_count(
        dataset, "between_group_pca_leave_one_out"
    )


def test_cross_validated_scores_match_refitting():
    sample = simulate_table()[1]
    result = mc.fit_cva(sample)
    for row in (0, 17):
        others = np.arange(30) != row
        fold = mc.fit_cva(sample.select(others), sample.select(row))
        (specimen,) = fold.classifications
        expected = specimen.preserved.squared_distances[0]
        np.testing.assert_allclose(result.cross_validated.squared_distances[row], expected)
        np.testing.assert_allclose(
            result.cross_validated.typicalities[row], specimen.preserved.typicalities[0]
        )
        rotated = specimen.scores[0] @ fit_rotation(fold.scores, result.scores[others], True)
        scores = result.cross_validated_scores[row]
        assert np.linalg.norm(scores) == pytest.approx(np.linalg.norm(rotated))
        np.testing.assert_allclose(scores, rotated, atol=0.1)


@pytest.mark.parametrize("method", ["cva", "between_group_pca"])
def test_noise_separates_only_without_cross_validation(method):
    sample = simulate_table(variable_count=200, separation=0)[1]
    result = mc.fit_cva(sample, method=method, component_count=25)

    def compute_between_fraction(scores):
        return scores.reshape(3, 10, 2).mean(axis=1).var(axis=0).sum() / scores.var(axis=0).sum()

    assert compute_between_fraction(result.scores) > 0.8
    assert compute_between_fraction(result.cross_validated_scores) < 0.3
    assert result.accuracy < 0.55 and result.separation.overall.p_value > 0.05


def test_equidistant_groups_are_not_confused_by_unstable_axes():
    result = mc.fit_between_group_pca(simulate_table(separation=200)[1])
    assert result.accuracy == 1 and result.rotated_fold_count > 0


def test_predictive_typicality_of_new_members_is_uniform():
    values = np.random.default_rng(0).normal(size=(2000, 13, 5))
    groups = values[:, :12].reshape(2000, 3, 4, 5)
    residuals = (groups - groups.mean(axis=2, keepdims=True)).reshape(2000, 12, 5)
    offsets = values[:, 12] - groups[:, 0].mean(axis=1)
    solutions = np.linalg.solve(residuals.mT @ residuals / 9, offsets[..., None])[..., 0]
    distances = np.vecdot(offsets, solutions)[:, None]
    typicalities = compute_typicalities(distances, np.full(3, 4), 5, "predictive")[:, 0]
    assert kstest(typicalities, "uniform").pvalue > 0.01


def test_damaged_fossil_is_classified_on_its_preserved_landmarks():
    apes = load_sample("ape_crania")
    fossil = apes.select(25).marked(0, range(12), Status.MISSING)
    result = mc.fit_cva(apes, fossil, component_count=10)
    (specimen,) = result.classifications
    assert fossil.names[0] not in result.names
    assert specimen.assigned_group == apes.groups[25] and specimen.agreement > 0.85
    assert specimen.draws.posteriors.shape == (50, 3) and specimen.scores[1:].std(axis=0).all()
    preserved = select_landmarks(apes, np.arange(12, 41))
    (expected,) = mc.fit_cva(preserved, preserved.select(25), component_count=10).classifications
    assert specimen.typicality == pytest.approx(expected.typicality)

    wrong = apes.coordinates[25:26].copy()
    wrong[0, :12] += 30
    status = np.where(fossil.missing, Status.ESTIMATED, Status.OBSERVED)
    estimated = replace(fossil, coordinates=wrong, status=status)
    (repeated,) = mc.fit_cva(apes, estimated, component_count=10).classifications
    np.testing.assert_allclose(repeated.scores, specimen.scores)

    figure = mc.plot_canonical_scores(result)
    np.testing.assert_allclose(figure.axes[0].collections[-1].get_offsets(), specimen.scores[:1])
    plotted = np.vstack([points.get_offsets() for points in figure.axes[0].collections[:3]])
    np.testing.assert_allclose(np.sort(plotted, 0), np.sort(result.cross_validated_scores, 0))
    images = [axes.images[0].get_array() for axes in mc.plot_memberships(result).axes]
    np.testing.assert_allclose(images[1], specimen.preserved.typicalities)
    assert "50 of 50" in mc.plot_cross_validation(result).axes[0].get_title("left")


def test_specimen_of_an_absent_genus_is_atypical():
    apes = load_sample("ape_crania")
    result = mc.fit_cva(apes, apes.select(apes.group_members["Pongo"]))
    assert np.mean([s.overall_typicality < 0.1 for s in result.classifications]) > 0.9
    assert len(mc.plot_canonical_scores(result).axes[0].patches) == 2


def test_estimates_in_the_fitted_sample_are_drawn():
    apes = load_sample("ape_crania").marked(3, range(8), Status.ESTIMATED)
    result = mc.fit_cva(apes, draw_count=5, permutation_count=99)
    assert result.fossils.preserved_landmark_count == 33
    assert all(statistic.holds for statistic in result.fossils.ranges)


def test_unusable_specimens_are_named_and_classified():
    sample = simulate_table()[1]
    groups, cells = list(sample.groups), list(sample.columns["M3"])
    groups[0], groups[10], groups[21], cells[20] = "", "Fossil", "c ", ""
    sample = sample.with_column("Group", groups).with_column("M3", cells)
    result = mc.fit_cva(sample, scaling="standardize")
    assert [s.assigned_group.upper() for s in result.classifications] == ["A", "B", "C"]
    assert [s.preserved_count for s in result.classifications] == [4, 4, 3]
    assert [result.cross_validated_groups[row] for row in (0, 10, 20)] == ["", "", ""]
    assert len(result.groups) == 3
    for cause in ("no value of “Group”", "no value of “M3”", "groups of one individual: Fossil"):
        assert cause in " ".join(result.warnings)
    unscaled = mc.fit_cva(sample).classifications
    assert [s.typicality for s in result.classifications] == pytest.approx(
        [s.typicality for s in unscaled]
    )


def test_replicates_are_left_out_together():
    values, sample = simulate_table(separation=1)
    individuals = [f"Ape {row}" for row in range(30)]
    doubled = create_table(np.vstack([values] * 2), sample.groups * 2, Individual=individuals * 2)
    expected = mc.fit_cva(sample).cross_validated_groups
    assert mc.fit_cva(doubled).cross_validated_groups == expected * 2


def test_corresponding_meshes_match_their_vertices_as_landmarks():
    apes = load_sample("ape_crania_2d").select(range(0, 167, 4))
    points = np.pad(apes.coordinates, ((0, 0), (0, 0), (0, 1)))
    points[:, ::2, 2] = 40
    apes = replace(apes, coordinates=points).with_column("group", ("", *apes.groups[1:]))
    meshes = [mc.Mesh(vertices, [[0, 1, 2]]) for vertices in points]
    scans = mc.Sample(names=apes.names, meshes=meshes, columns=apes.columns, group_by="group")
    actual, expected = (mc.fit_cva(sample).classifications[0] for sample in (scans, apes))
    assert actual.typicality == pytest.approx(expected.typicality)


@pytest.mark.parametrize(
    ("column", "cells", "settings", "expected_message"),
    [
        ("Group", "A" * 29 + "B", {}, "has 1 group of two or more individuals"),
        ("M0", "1" * 10 + "2" * 20, {}, "constant within each"),
        ("Note", "n" * 30, {"component_count": 5}, "allow at most 4"),
        ("Note", "n" * 30, {"vertical": 3}, "give 2 axes"),
    ],
)
def test_invalid_input_is_rejected(column, cells, settings, expected_message):
    with pytest.raises(mc.MorphoError, match=expected_message):
        mc.fit_cva(simulate_table()[1].with_column(column, cells), **settings)
