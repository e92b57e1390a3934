import numpy as np
import pytest
from scipy.spatial.distance import cdist

from morpho_core.statistics.classification import classify_by_nearest_neighbour, compute_silhouette
from tests.shared_data import read_data_rows
from tests.surface_sets import make_line_matrix


def test_classification_matches_published_rate():
    rows = read_data_rows("surfaces/expected/molars58_observer_procrustes_distance.csv")
    genus = {row["specimen"]: row["genus"] for row in read_data_rows("surfaces/molars58/taxa.csv")}
    names = [row["specimen"] for row in rows]
    values = np.array([[float(row[name]) for name in names] for row in rows])
    classification = classify_by_nearest_neighbour(values, [genus[name] for name in names])
    assert (classification.correct_count, len(classification.tested_indices)) == (45, 54)


def test_silhouette_matches_definition():
    expected = (1 - 1 / 5 + 1 - 1 / 4 + 0) / 3
    distances = make_line_matrix([0, 1, 5], "aab").values
    assert compute_silhouette(distances, "aab") == pytest.approx(expected)


def test_repeated_individuals_do_not_change_scores():
    points, labels = np.random.default_rng(0).normal(size=(20, 3)), list("ab" * 10)
    distances = cdist(points, points)
    repeated, individuals = np.tile(distances, (2, 2)), np.tile(np.arange(20), 2)
    expected_count = classify_by_nearest_neighbour(distances, labels).correct_count
    assert classify_by_nearest_neighbour(repeated, labels * 2).correct_count == 40
    classification = classify_by_nearest_neighbour(repeated, labels * 2, individuals)
    assert classification.correct_count == 2 * expected_count < 30
    silhouette = compute_silhouette(repeated, labels * 2, individuals)
    assert silhouette == pytest.approx(compute_silhouette(distances, labels))


def test_group_of_one_individual_is_not_tested():
    distances = make_line_matrix([0, 1, 5, 6], "aabb").values
    classification = classify_by_nearest_neighbour(distances, "aabb", np.array([0, 0, 1, 2]))
    assert classification.tested_indices.tolist() == [2, 3]
    assert classify_by_nearest_neighbour(distances, "aabb", np.array([0, 0, 1, 1])) is None
