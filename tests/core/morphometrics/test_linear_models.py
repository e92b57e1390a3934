"""Linear models: formulas, brute force, error strata, bad input and estimated landmarks."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import morpho_core as mc
from morpho_core.model.errors import MorphoError
from morpho_core.morphometrics.linear.formula import parse_formula
from morpho_core.statistics.permutation import draw_permutations

RNG_SEED = 4


def make_table(values, individual_by="", **columns):
    values = np.reshape(values, (len(values), -1))
    measurements = {f"m{index}": column for index, column in enumerate(values.T)}
    columns = {title: list(cells) for title, cells in (measurements | columns).items()}
    return mc.Sample(columns=columns, individual_by=individual_by)


def draw_normal(*shape):
    return np.random.default_rng(RNG_SEED).normal(size=shape)


@pytest.fixture(scope="module")
def crania():
    return mc.simulated_crania()


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("shape ~ a * b", "a b a:b"),
        ("a:b + c + a", "c a a:b"),
        ("a / b / c", "a a:b a:b:c"),
        ("(a + b) * c + b:a", "a b c a:c b:c a:b"),
        ("log(mass) + `Age(y)` + 1", "log(mass) Age(y)"),
    ],
)
def test_parse_formula_expands_terms(formula, expected):
    assert [":".join(term) for term in parse_formula(formula)] == expected.split()


@pytest.mark.parametrize("formula", ["a +", "(a + b", "a ** b", "Mass (kg)", "`a", "(" * 99])
def test_parse_formula_rejects_invalid_syntax(formula):
    with pytest.raises(MorphoError, match="formula"):
        parse_formula(formula)


@pytest.mark.parametrize("variable_count", [2, 40])
def test_p_values_match_brute_force(variable_count):
    values, x, a = draw_normal(14, variable_count), np.arange(14.0) ** 2, np.arange(14) % 2
    sample = make_table(values, x=x, a=np.array(["p", "q"])[a])
    anova = mc.fit_linear_model(sample, "x * a", permutation_count=99).anova
    design = np.column_stack([np.ones(14), x, a, x * a])

    def compute_residuals(response, column_count):
        columns = design[:, :column_count]
        return response - columns @ np.linalg.lstsq(columns, response)[0]

    for count, term in enumerate(["x", "a", "x:a"], 1):
        residuals, ratios = compute_residuals(values, count), []
        for order in draw_permutations(14, 99, 1):
            response = values - residuals + residuals[np.argsort(order)]
            reduced, extended, full = (
                (compute_residuals(response, n) ** 2).sum() for n in (count, count + 1, 4)
            )
            ratios.append((reduced - extended) / (full / 10))
        assert anova[term].f_statistic == pytest.approx(ratios[0])
        assert anova[term].p_value == np.mean(np.array(ratios) >= ratios[0] - 1e-9)


def test_ticked_terms_match_formula(crania):
    ticked = mc.fit_linear_model(
        crania, factors=("Group", "Sex"), covariates=("Centroid size",), interactions=("factors",)
    )
    assert ticked.anova == mc.fit_linear_model(crania, "log_size + Group * Sex").anova


def test_corresponding_meshes_match_their_vertices_as_landmarks(crania):
    meshes = [
        mc.Mesh(points, [[0, 1, 2]], name)
        for points, name in zip(crania.coordinates, crania.names, strict=True)
    ]
    scans = mc.Sample(meshes=meshes, columns=crania.columns, group_by="Group")
    assert mc.fit_linear_model(scans).anova == mc.fit_linear_model(crania).anova
    corrected = mc.fit_allometry(scans).corrected_sample
    expected = mc.fit_allometry(crania).corrected_sample.coordinates[3]
    np.testing.assert_allclose(corrected.meshes[3].vertices, expected)


def test_labels_ignore_case_and_spacing(crania):
    messy = crania.with_column(
        "Sex", [f" {s.lower()}" if i % 3 else s for i, s in enumerate(crania.columns["Sex"])]
    )
    assert mc.fit_linear_model(messy, "sex").anova == mc.fit_linear_model(crania, "sex").anova


def test_replicates_are_averaged():
    values, groups = draw_normal(12, 3), "aabbcc" * 2
    noise = 0.01 * draw_normal(3, 12).T
    replicated = make_table(
        np.vstack([values + noise, values - noise]), "who", who=[*"ABCDEFGHIJKL"] * 2, g=groups * 2
    )
    model = mc.fit_linear_model(replicated, "g")
    expected = mc.fit_linear_model(make_table(values, g=groups), "g").anova["g"]
    assert model.anova["residual"].degrees_of_freedom == 9
    assert model.anova["g"].f_statistic == pytest.approx(expected.f_statistic)
    assert "Replicates were averaged" in model.methods_text()


def test_split_plot_matches_t_tests():
    values = draw_normal(10, 2) + 3 * draw_normal(20)[10:, None]
    sample = make_table(
        values.ravel(),
        "who",
        who=np.repeat([*"ABCDEFGHIJ"], 2),
        side="LR" * 10,
        g="a" * 8 + "b" * 12,
    )
    model = mc.fit_linear_model(sample, "g + side")
    means = values.mean(axis=1)
    assert model.anova["g"].f_statistic == pytest.approx(
        stats.ttest_ind(means[:4], means[4:])[0] ** 2
    )
    assert model.anova["side"].f_statistic == pytest.approx(stats.ttest_rel(*values.T)[0] ** 2)
    assert model.anova["side"].error_term == "within who"
    distance = next(pair.value for pair in model.comparisons if pair.term == "side")
    assert distance == pytest.approx(abs(np.diff(values.mean(axis=0))[0]))


@pytest.mark.parametrize(("formula", "sites"), [("g / site", "123123"), ("site + g", "uvwxyz")])
def test_nested_factor_is_fixed_or_random(formula, sites):
    values = draw_normal(6, 4)
    sample = make_table(
        values.ravel(), g="a" * 12 + "b" * 12, site=[f"s{s}" for s in np.repeat([*sites], 4)]
    )
    fixed = mc.fit_linear_model(sample, formula, sum_of_squares_type=3)
    assert [row.degrees_of_freedom for row in fixed.anova_rows] == [1, 4, 18, 23]
    means = values.mean(axis=1)
    assert fixed.comparisons[0].value == pytest.approx(abs(means[:3].mean() - means[3:].mean()))
    random = mc.fit_linear_model(sample, formula, random_factor="site").anova["g"]
    assert random.f_statistic == pytest.approx(stats.f_oneway(means[:3], means[3:])[0])
    assert random.sum_of_squares == pytest.approx(fixed.anova["g"].sum_of_squares)


def test_left_out_specimens_are_named(crania):
    sample = crania.with_column("Sex", ["?", *crania.columns["Sex"][1:]])
    model = mc.fit_linear_model(sample.marked(1, [0], mc.Status.MISSING), "Sex")
    assert model.anova["total"].degrees_of_freedom == 42
    assert all(name in " ".join(model.warnings) for name in crania.names[:2])


def test_empty_design_cell_is_named():
    sample = make_table(draw_normal(15, 2), g="aabbc" * 3, s="FMFMF" * 3)
    model = mc.fit_linear_model(sample, "g * s")
    assert model.anova["g:s"].degrees_of_freedom == 1
    assert "no specimen of c × M" in model.warnings[0]
    assert [(pair.first, pair.second) for pair in model.comparisons] == [("a", "b")]
    with pytest.raises(MorphoError, match="no specimen of c × M"):
        mc.fit_linear_model(sample, "g * s", sum_of_squares_type=3)


def test_group_of_one_is_named(crania):
    sample = crania.with_column("Group", ["Fossil", *crania.groups[1:]])
    assert "only one specimen of Fossil" in mc.fit_linear_model(sample).warnings[0]
    assert mc.fit_allometry(sample).anova["log_size:Group"].degrees_of_freedom == 2
    disparity = mc.compute_disparity(sample)
    assert "Fossil" in disparity.warnings[0] and "Fossil" not in disparity.variances


@pytest.mark.parametrize(
    ("formula", "expected_message"),
    [
        ("g + copy", "“copy” cannot be tested: it is confounded with “g”"),
        ("x + twice", "confounded with “x”"),
        ("same", "Every specimen has “k”"),
        ("name", "fits exactly"),
        ("absent", "no column “absent”"),
        ("typo", "“typo” of Specimen 2 is “2o”"),
        ("log(x)", "above 0"),
        ("log_size", "needs landmarks"),
    ],
)
def test_invalid_model_names_cause(formula, expected_message):
    sample = make_table(
        draw_normal(6, 2),
        g="aaabbb",
        copy="uuuvvv",
        x=range(6),
        twice=range(0, 12, 2),
        same="k" * 6,
        name="ABCDEF",
        typo=["1", "2o", "3", "4", "5", "6"],
    )
    with pytest.raises(MorphoError, match=expected_message):
        mc.fit_linear_model(sample, formula, measurements=("m0", "m1"))


def test_mirror_image_is_refused(crania):
    coordinates = crania.coordinates.copy()
    coordinates[5, :, 0] *= -1
    with pytest.raises(MorphoError, match=f"mirror images: {crania.names[5]}"):
        mc.fit_linear_model(replace(crania, coordinates=coordinates))


def mark_estimated(sample, rows, landmarks):
    status = sample.status.copy()
    status[rows, landmarks] = mc.Status.ESTIMATED
    return replace(sample, status=status)


def test_stored_estimates_are_never_analyzed(crania):
    sample = mark_estimated(crania, slice(3), slice(9))
    coordinates = sample.coordinates.copy()
    coordinates[:3, :9] += 3
    first, second = (
        mc.fit_linear_model(s, "Group", draw_count=5, permutation_count=99)
        for s in (sample, replace(sample, coordinates=coordinates))
    )
    assert first.anova == second.anova
    statistic = first.fossils.ranges[0]
    preserved = mc.Sample(crania.coordinates[:, 9:], columns=crania.columns)
    expected = mc.fit_linear_model(preserved, "Group").anova["Group"].f_statistic
    assert statistic.preserved_value == pytest.approx(expected)
    assert len(set(statistic.values)) == 5 and first.anova["Group"].f_statistic in statistic.values
    assert statistic.holds and "Every conclusion holds" in first.explain_result()
    assert type(first).unpack(*first.pack()).fossils == first.fossils


def test_conclusion_fails_without_support_from_preserved_landmarks():
    coordinates = 10 * draw_normal(8, 3) + 0.1 * draw_normal(30, 8, 3)
    coordinates[15:, 0] += 1
    sample = mark_estimated(mc.Sample(coordinates, columns={"g": [*"a" * 15, *"b" * 15]}), 0, 0)
    model = mc.fit_linear_model(sample, "g", draw_count=5, pairwise=False)
    assert not model.fossils.ranges[0].holds
    assert "preserved landmarks alone" in model.explain_result()


def test_only_preserved_landmarks_are_analyzed_without_complete_specimens(crania):
    model = mc.fit_linear_model(mark_estimated(crania, slice(None), 0), "Group")
    assert model.space.consensus.shape == (41, 3)
    assert "Only the 41 landmarks" in model.warnings[0]


def test_size_correction_removes_pooled_allometry(crania):
    corrected = mc.fit_allometry(crania).corrected_sample
    before, after = (
        mc.fit_linear_model(sample, "Group + log_size").anova["log_size"].sum_of_squares
        for sample in (crania, corrected)
    )
    assert after < 1e-4 * before
    sizes = [mc.compute_centroid_size(sample.coordinates) for sample in (crania, corrected)]
    np.testing.assert_allclose(*sizes)


def test_default_disparity_is_sample_variance():
    values = draw_normal(12, 3)
    variances = mc.compute_disparity(make_table(values, g="aaab" * 3), group_column="g").variances
    assert variances["b"] == pytest.approx(values[3::4].var(axis=0, ddof=1).sum())


@pytest.mark.parametrize("individual_by", ["", "who"])
def test_trajectory_follows_point_order(individual_by):
    values = draw_normal(8, 3, 4)
    sample = make_table(
        values.reshape(24, 4),
        individual_by,
        who=np.repeat([*"ABCDEFGH"], 3),
        g="a" * 12 + "b" * 12,
        age=["infant", "juvenile", "adult"] * 8,
    )
    order = ("Infant", "juvenile", "adult")
    result = mc.analyze_trajectories(sample, group_column="g", point_order=order)
    steps = np.diff(values[4:].mean(axis=0), axis=0)
    assert result.path_lengths["b"] == pytest.approx(np.linalg.norm(steps, axis=1).sum())
    assert "alphabetical" in mc.analyze_trajectories(sample, group_column="g").warnings[-1]
    with pytest.raises(MorphoError, match="no specimen of a × adult"):
        mc.analyze_trajectories(
            sample.select(np.r_[0, 1, 12:24]), group_column="g", point_column="age"
        )


def test_directions_of_absent_effects_are_not_tested():
    sample = make_table(np.repeat(draw_normal(12, 3), 2, axis=0), g="aabb" * 6, x=[0, 1] * 12)
    model = mc.fit_linear_model(sample, "x * g")
    assert "slope_angle_degrees" not in {pair.statistic for pair in model.comparisons}
    assert "directions are noise" in model.warnings[0]


def test_undeclared_replicates_are_reported(crania):
    replicates = mc.simulate_replicates()
    anonymous = mc.Sample(replicates.coordinates, columns={"Sex": replicates.columns["Sex"]})
    assert "Specimen 1 and Specimen 46" in mc.fit_linear_model(anonymous, "Sex").warnings[0]
    assert not mc.fit_linear_model(replicates, "Sex").warnings
    assert not mc.fit_linear_model(crania, "Sex").warnings


def test_individuals_as_factor_are_the_error_of_groups():
    sample = mc.simulate_replicates()
    nested, averaged = (
        mc.fit_linear_model(sample, f).anova for f in ("Group + Individual", "Group")
    )
    assert nested["Group"].f_statistic == pytest.approx(averaged["Group"].f_statistic)
    assert nested["Individual"].degrees_of_freedom == 42
    assert nested["residual"].degrees_of_freedom == 45


def test_factor_with_too_many_levels_is_refused():
    sample = make_table(draw_normal(1200), g=[f"g{row // 2}" for row in range(1200)])
    with pytest.raises(MorphoError, match="more than 500 coefficients"):
        mc.fit_linear_model(sample, "g")
