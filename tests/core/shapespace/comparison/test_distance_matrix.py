import numpy as np

from morpho_core.shapespace.comparison.distance_matrix import DistanceMatrix
from tests.surface_sets import make_line_matrix


def test_ungrouped_specimens_are_assigned_but_not_tested():
    matrix = make_line_matrix([0, 1, 10, 12, 11.5, 30], ["a", "a", "b", "b", "", "c"])
    assert matrix.classification.tested_indices.tolist() == [0, 1, 2, 3]
    assert matrix.tabulate_nearest().column("Assigned to")[4] == "b"
    assert make_line_matrix([0, 1], "aa").classification is None


def test_newick_quotes_names():
    matrix = make_line_matrix([0, 2, 9], "aab", ["Pan_1", "O'Hara (2)", "KNM-ER.1"])
    assert matrix.newick() == "(KNM-ER.1:4,('Pan_1':1,'O''Hara (2)':1):3);"


def test_spanning_tree_joins_identical_specimens():
    assert sorted(make_line_matrix([0, 0, 5], "aab").spanning_tree.tolist())[0] == [0, 1]


def test_nearest_table_leaves_distant_specimen_unassigned():
    positions = np.array([0, 1, 2, 10, 11, 12, 10.5, 20])
    groups = ("Pan",) * 3 + ("Homo",) * 3 + ("", "")
    matrix = DistanceMatrix(
        "Distance", abs(positions[:, None] - positions), tuple("abcdefgh"), groups
    )
    assigned = matrix.tabulate_nearest().column("Assigned to")
    assert assigned[-2:] == ["Homo", "none; the nearest is Homo"]


def test_assignments_exclude_distant_specimen():
    matrix = make_line_matrix([0, 1, 10, 11, 9.5, 40], ["A", "A", "B", "B", "", ""])
    assert (matrix.assignments, matrix.unassigned_indices) == ({"s4": "B"}, [5])
