import numpy as np
import pytest
from scipy.spatial.distance import cdist

from morpho_core.statistics.assignment import AssignmentRule


def draw_groups(rng, centers, member_count):
    points = centers.repeat(member_count, axis=0)
    labels = [f"G{index}" for index in range(len(centers)) for _ in range(member_count)]
    return points + 0.35 * rng.normal(size=points.shape), labels


def build_rule(points, labels, **options):
    return AssignmentRule(cdist(points, points), labels, np.arange(len(points)), **options)


def test_new_specimens_have_nominal_false_acceptance_and_uniform_typicality():
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(150, 20))
    points, labels = draw_groups(rng, centers, 2)
    members = draw_groups(rng, centers, 1)[0]
    outcome = build_rule(points, labels).assign_unknowns(cdist(members, points))
    assert np.mean(np.array(outcome.assigned_groups) == labels[::2]) > 0.9
    assert 0.01 < np.mean(outcome.typicalities.diagonal() < 0.2) < 0.3

    # Without groups of two, only the threshold applies.
    rule = build_rule(points[::2], labels[::2], false_acceptance=0.2)
    absent = draw_groups(rng, rng.normal(size=(500, 20)), 1)[0]
    outcome = rule.assign_unknowns(cdist(absent, points[::2]))
    assert np.isnan(outcome.typicalities).all()
    assert outcome.accepted_mask.mean() == pytest.approx(0.2, abs=0.1)
    assert rule.error_rates.falsely_accepted_count / 150 == pytest.approx(0.2, abs=0.04)


def test_specimen_between_two_distant_groups_is_not_assigned():
    rng = np.random.default_rng(1)
    points, labels = draw_groups(rng, np.array([[0.0] * 8, [10.0] * 8]), 5)
    unknowns = np.array([[0.0] * 8, [2.5] * 8, [-40.0] * 8])
    outcome = build_rule(points, labels).assign_unknowns(cdist(unknowns, points))
    assert outcome.nearest_groups == ("G0",) * 3
    assert outcome.assigned_groups == ("G0", "", "")


def test_size_separates_groups_of_one_shape():
    rng = np.random.default_rng(2)
    centers = rng.normal(size=(4, 10))[[0, 0, 1, 2, 3]]
    points, labels = draw_groups(rng, centers, 4)
    log_sizes = np.repeat([0.0, 1, 0, 0, 0], 4) + 0.03 * rng.normal(size=20)
    rule = build_rule(points, labels, log_sizes=log_sizes)
    outcome = rule.assign_unknowns(cdist(centers[[0, 0, 0]], points), np.array([0.0, 1, 3]))
    assert outcome.assigned_groups == ("G0", "G1", "")


def test_scans_of_one_individual_do_not_test_each_other():
    points, labels = draw_groups(np.random.default_rng(3), 3 * np.eye(4), 2)
    rule = AssignmentRule(cdist(points, points), labels, np.array([0, 0, 1, 1, 2, 3, 4, 5]))
    assert np.isfinite(rule.within_scores).tolist() == [False] * 4 + [True] * 4
    assert rule.error_rates.tested_count == 4
