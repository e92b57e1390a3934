"""Asymmetry, measurement error and phylogenies: invariants and bad input."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.stats import multivariate_normal

import morpho_core as mc
from morpho_core.model.errors import FileError, MorphoError
from morpho_core.model.tree import Tree
from morpho_core.morphometrics.phylogeny.pagel import estimate_pagel_lambda, scale_covariance

NEWICK = "((A_a:1,'B b':1)90:2,((C:1,D:1):1,E:2):1);"
NEXUS = """#NEXUS
begin trees;
  translate 1 A_a, 2 'B b', 3 C, 4 D, 5 E;
  tree one = [&R] ((1:1,2[&rate=2]:1):2,((3:1,4:1):1,5:2):1);
  tree two = [&R] ((1:1,3:1):2,((2:1,4:1):1,5:2):1);
end;"""


@pytest.fixture(scope="module")
def replicates():
    return mc.simulate_replicates()


def test_matching_symmetry_reflects_one_side(replicates):
    sample = replicates.with_column("Side", "L" * 45 + "R" * 45)
    coordinates = sample.coordinates.copy()
    coordinates[45:, :, 0] *= -1
    reflected = mc.analyze_symmetry(replace(sample, coordinates=coordinates))
    assert reflected.anova == mc.analyze_symmetry(sample).anova
    assert "Side R was reflected" in reflected.methods_text()
    assert "includes measurement error" in reflected.explain_result()
    unpaired = mc.analyze_symmetry(sample.select(np.arange(1, 90)))
    assert unpaired.warnings == (f"Left out, without the other side: {sample.names[45]}.",)


def test_symmetric_sample_has_no_asymmetry(replicates):
    symmetric = mc.analyze_symmetry(replicates.select(np.arange(80))).symmetric_sample
    assert len(symmetric) == 45
    with pytest.raises(MorphoError, match="exact mirror images"):
        mc.analyze_symmetry(symmetric)


def test_symmetry_on_preserved_landmarks_omits_partner_of_estimate(replicates):
    pair = replicates.scheme.pairs[0]
    status = replicates.status.copy()
    status[0, pair[0]] = mc.Status.MIRRORED
    result = mc.analyze_symmetry(
        replace(replicates, status=status), draw_count=5, permutation_count=19
    )
    without_pair = mc.Sample(
        np.delete(replicates.coordinates, pair, axis=1), columns=replicates.columns
    )
    expected = mc.analyze_symmetry(without_pair).anova["side"].f_statistic
    assert result.fossils.ranges[1].preserved_value == pytest.approx(expected)
    assert result.symmetric_sample.estimated_mask.sum() == 2


def test_measurement_error_recovers_digitising_error(replicates):
    result = mc.estimate_measurement_error(replicates)
    assert result.variable_errors.mean() == pytest.approx(0.4 * np.sqrt(3), rel=0.07)
    coordinates = replicates.coordinates.copy()
    coordinates[45:, 7, 2] += 2
    biased = mc.estimate_measurement_error(replace(replicates, coordinates=coordinates))
    assert result.anova["replicate"].p_value > 0.05 > biased.anova["replicate"].p_value
    assert biased.variable_errors.argmax() == 7


def simulate_raters(rng):
    """Return true shapes, and 2 trials by 3 raters with SDs of 0.3 (rater) and 0.1 (trial)."""
    shapes = 20 * rng.normal(size=(30, 3)) + rng.normal(size=(12, 30, 3))
    shapes[:4, :, 0] *= -1
    points = shapes[:, None, None] + 0.3 * rng.normal(size=(12, 3, 1, 30, 3))
    points = (points + 0.1 * rng.normal(size=(12, 3, 2, 30, 3))).reshape(-1, 30, 3)
    labels = np.indices((12, 3, 2)).reshape(3, -1).astype(str).tolist()
    columns = dict(zip(("Individual", "Rater", "Trial"), labels, strict=True))
    return shapes, mc.Sample(points, columns=columns, individual_by="Individual")


def test_raters_are_tested_on_their_means_with_both_sides_mixed():
    rng = np.random.default_rng(0)
    results = [
        mc.estimate_measurement_error(simulate_raters(rng)[1], permutation_count=99)
        for _ in range(20)
    ]
    assert sum(result.anova["replicate"].p_value <= 0.05 for result in results) <= 3
    result = results[0]
    assert "by Rater" in result.headline() and "4 individuals" in result.methods_text()
    assert result.intraobserver_errors.mean() == pytest.approx(0.1 * np.sqrt(3), rel=0.1)
    *parts, total = (row.sum_of_squares for row in result.anova_rows)
    assert sum(parts) == pytest.approx(total)


def test_agreement_of_true_landmarks_matches_theory():
    shapes, raters = simulate_raters(np.random.default_rng(1))
    compared = mc.Sample(shapes[::-1] * [1, -1, 1] + 50, tuple(map(str, range(11, -1, -1))))
    result = mc.estimate_measurement_error(raters, compared, permutation_count=19)
    agreement = type(result).unpack(*result.pack()).agreement
    mean_variance, mean_norm = (0.3**2 + 0.1**2 / 2) / 2, np.sqrt(8 / np.pi * 84 / 90)
    expected = mean_norm * np.sqrt([mean_variance, mean_variance + 0.3**2 + 0.1**2])
    distances = agreement.compared_distances.mean(), agreement.replicate_distances.mean()
    np.testing.assert_allclose(distances, expected, rtol=0.06)
    with pytest.raises(MorphoError, match="same unit"):
        mc.estimate_measurement_error(raters, replace(compared, coordinates=shapes / 10))


def test_measurement_error_needs_replicates():
    with pytest.raises(MorphoError, match="measured more than once"):
        mc.estimate_measurement_error(mc.simulated_crania())


@pytest.mark.parametrize(
    ("name", "text"), [("t.nwk", NEWICK), ("t.txt", f"\ufeff{NEWICK[:-1]}\r\n"), ("t.nex", NEXUS)]
)
def test_read_files_reads_tree(tmp_path, name, text):
    (tmp_path / name).write_text(text, "utf-8")
    (tips,) = mc.read_files(tmp_path / name).samples.values()
    assert tips.names == ("A_a", "B b", "C", "D", "E")
    tree = Tree.from_sample(tips.select([4, 0, 2, 3]))
    expected = [[3, 0, 1, 1], [0, 3, 0, 0], [1, 0, 3, 2], [1, 0, 2, 3]]
    assert tree.compute_shared_lengths()[tree.tip_nodes].tolist() == expected
    assert Tree.from_sample(tips.select([2, 3])).lengths.tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("((A,B),C);", "no length"),
        ("((A:1,B:-1):1,C:1);", "length -1, to B"),
        ("((A:1,A:1):1,C:1);", "occurs twice"),
        ("((A:1,B:1):1,C:1;", "not a valid tree"),
        ("((A:1,:1):1,C:1);", "without a name"),
        ("(A:x,B:1);", "not a valid tree"),
        ("#NEXUS\nbegin taxa; end;", "no tree"),
        ("(" * 3000 + "A:1" + ",B:1):1" * 3000, "too deep"),
    ],
    ids=range(8),
)
def test_read_tree_rejects_invalid_file(tmp_path, text, expected_message):
    (tmp_path / "t.tre").write_text(text)
    with pytest.raises(FileError, match=expected_message):
        mc.read_tree(tmp_path / "t.tre")


def test_unmatched_name_is_suggested_and_correctable():
    sample, tree = mc.simulate_species(), mc.simulate_tree()
    names = ["Simulated specis 01", *(name.upper().replace(" ", "_") for name in sample.names[1:])]
    misspelt = replace(sample, names=names)
    result = mc.analyze_phylogeny(misspelt, tree)
    assert [(e.name, e.suggestion) for e in result.unmatched] == [(names[0], tree.names[0])]
    assert len(result.species) == 23 and names[0] in result.warnings[0]
    corrected = mc.analyze_phylogeny(
        misspelt, tree, name_corrections=[f"{names[0]} = {tree.names[0]}"]
    )
    assert corrected.signal == mc.analyze_phylogeny(sample, tree).signal


def test_pgls_averages_specimens_of_species():
    sample, tree = mc.simulate_species(), mc.simulate_tree()
    columns = {"Taxon": sample.names[::-1] * 2, "Diet": sample.columns["Diet"][::-1] * 2}
    doubled = mc.Sample(np.tile(sample.coordinates[::-1], (2, 1, 1)), columns=columns)
    actual, expected = (mc.fit_pgls(s, tree, "log_size + Diet").anova for s in (doubled, sample))
    assert actual["Diet"].f_statistic == pytest.approx(expected["Diet"].f_statistic)
    with pytest.raises(MorphoError, match="more than one value of “Sex”"):
        mc.fit_pgls(doubled.with_column("Sex", "F" * 24 + "M" * 24), tree, "Sex")


def test_zero_length_sister_branches_are_named(tmp_path):
    (tmp_path / "t.nwk").write_text("((A:0,B:0):1,(C:1,D:1):1);")
    sample = mc.Sample(names=[*"ABCD"], columns={"m": [1, 2, 4, 3]})
    with pytest.raises(MorphoError, match="B is separated from another tip"):
        mc.analyze_phylogeny(sample, mc.read_tree(tmp_path / "t.nwk"))


@pytest.mark.parametrize("true_lambda", [0.0, 0.6, 1.0])
def test_pagel_lambda_maximises_density_of_contrasts(true_lambda):
    tree, generator = Tree.from_sample(mc.simulate_tree()), np.random.default_rng(0)
    covariance = tree.compute_shared_lengths()[tree.tip_nodes]
    design = np.column_stack([np.ones(24), generator.normal(size=24)])
    factor = np.linalg.cholesky(scale_covariance(covariance, true_lambda))
    scores = factor @ generator.normal(size=(24, 40)) + 3 * design[:, 1:]
    contrasts = null_space(design.T)

    def compute_log_density(value):
        scale, residuals = (
            contrasts.T @ scale_covariance(covariance, value) @ contrasts,
            contrasts.T @ scores,
        )
        rate = np.mean(residuals * np.linalg.solve(scale, residuals))
        return multivariate_normal(cov=rate * scale).logpdf(residuals.T).sum()

    estimate = estimate_pagel_lambda(covariance, design, scores)
    assert estimate == pytest.approx(max(np.linspace(0, 1, 51), key=compute_log_density), abs=0.02)
    assert estimate == pytest.approx(true_lambda, abs=0.1)
