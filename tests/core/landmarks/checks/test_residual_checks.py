from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.landmarks.checks.shape_distribution import fit_shape_distribution
from tests.landmark_sets import load_landmark_set
from tests.planted_faults import displace_beside_gap, hide_region, shear_specimen
from tests.simulated import simulate_population


def split_apes():
    apes = load_landmark_set("ape_crania").coordinates
    return apes[::3], np.delete(apes, np.s_[::3], axis=0)


def test_displacement_is_residual_of_gaussian_conditioning():
    shapes = mc.gpa(simulate_population(np.random.default_rng(0), 12)).aligned * np.sqrt(17)
    distribution = fit_shape_distribution(shapes[1:], None)
    covariance = np.linalg.inv(distribution.precision)
    residuals = (shapes[0] - distribution.mean).ravel()
    tested, given = np.arange(6, 9), np.arange(9, 51)
    gain = covariance[np.ix_(tested, given)] @ np.linalg.inv(covariance[np.ix_(given, given)])
    marginal = distribution.marginalize_landmarks(np.arange(17) >= 2)
    actual = marginal.estimate_displacements(shapes[:1, 2:]).estimates[0, 0]
    assert actual == pytest.approx(residuals[tested] - gain @ residuals[given], abs=1e-6)


def test_check_finds_landmark_15_mm_out_beside_gap():
    (specimens, reference), rng = split_apes(), np.random.default_rng(0)
    found_count = 0
    for points in specimens:
        damaged, index = hide_region(points, rng)
        assert mc.check_sample(damaged, reference) == []
        findings = mc.check_sample(displace_beside_gap(damaged, index, 15, rng), reference)
        found_count += [finding.landmarks for finding in findings] == [(index,)]
    assert found_count >= 15


@pytest.mark.parametrize("axes", [(0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1)])
def test_check_finds_shear_in_any_plane(axes):
    specimens, reference = split_apes()
    sheared = specimens.copy()
    sheared[..., axes[0]] += 0.3 * sheared[..., axes[1]]
    findings = mc.check_sample(sheared, reference)
    assert {finding.fault for finding in findings} == {"sheared"}
    assert len(findings) >= 15


def test_check_finds_sheared_member_of_sample():
    points = load_landmark_set("human_crania").coordinates.copy()
    true = points[7].copy()
    points[7] = shear_specimen(true, np.random.default_rng(0))
    (finding,) = mc.check_sample(points)
    assert (finding.fault, finding.specimen) == ("sheared", "Specimen 8")
    errors = [
        np.linalg.norm(mc.fit_similarity(shape, true)(shape) - true)
        for shape in (finding.expected, points[7])
    ]
    assert errors[0] < 0.5 * errors[1]


def test_check_finds_shear_without_reference():
    (finding,) = mc.check_sample(mc.simulated_distorted())
    assert finding.fault == "sheared"
    assert "Retrodeform" in finding.message
    assert mc.check_sample(mc.retrodeform(mc.simulated_distorted()).sample) == []


@pytest.mark.parametrize(
    "name", ["human_femora", "lizard_heads", "hummingbirds", "larval_tails", "scallops", "molars"]
)
def test_intact_samples_of_other_kinds_have_few_findings(name):
    sample = load_landmark_set(name)
    flagged = {finding.specimen for finding in mc.check_sample(sample)}
    assert len(flagged) <= 0.06 * len(sample)


def test_outlier_is_found_among_dense_landmarks():
    rng = np.random.default_rng(0)
    mean = rng.normal(size=(300, 3))
    points = mean + mean @ rng.normal(0, 0.025, (30, 3, 3)) + rng.normal(0, 0.01, (30, 300, 3))
    points[4, 77, 0] += 0.35
    (finding,) = mc.check_sample(points)
    assert (finding.specimen, finding.landmarks) == ("Specimen 5", (77,))


def test_estimates_are_not_checked_but_placed_landmarks_are():
    points = simulate_population(np.random.default_rng(0), 12)
    points[0, 3] += points[0].std(axis=0).sum()
    sample = mc.Sample(points)
    assert mc.check_sample(sample.marked(0, [3], mc.Status.ESTIMATED)) == []
    placed = sample.marked(0, [3], mc.Status.PLACED)
    (finding,) = mc.check_sample(placed)
    repaired = mc.repaired(placed, finding.repairs)
    assert repaired.marked(0, [3], mc.Status.OBSERVED).missing[0, 3]


def test_replicates_of_one_individual_do_not_mask_its_outlier():
    rng = np.random.default_rng(0)
    points = load_landmark_set("human_crania").coordinates[:16].copy()
    points[0, 20, 0] += 18
    replicates = np.tile(points, (3, 1, 1)) + rng.normal(0, 0.3, (48, 32, 3))
    sample = mc.Sample(replicates, columns={"id": [str(row % 16) for row in range(48)]})
    findings = mc.check_sample(replace(sample, individual_by="id"))
    expected = {(f"Specimen {number}", (20,)) for number in (1, 17, 33)}
    assert {(finding.specimen, finding.landmarks) for finding in findings} >= expected
    assert len(findings) <= 4
