"""The inputs and tolerances of the reference values from geomorph, RRPP and Morpho."""

from functools import cache

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.numerics.rotation import fit_rotation
from tests.shared_data import get_data_path, read_data_rows

_STATISTICS_INPUTS = ("lizard_heads", "mosquito_wings", "primate_skulls")


def _read_coordinates(rows):
    titles = [title for title in rows[0] if title[0] in "xyz" and title[1:].isdigit()]
    values = np.array([[float(row[title]) for title in titles] for row in rows])
    return titles, values.reshape(len(rows), -1, 3 if "z1" in titles else 2)


@cache
def load_sample(dataset):
    """Return a data set with all its columns, parsed without the product's readers."""
    directory = "statistics/inputs" if dataset in _STATISTICS_INPUTS else "landmarks/tables"
    rows = read_data_rows(f"{directory}/{dataset}.csv")
    titles, coordinates = _read_coordinates(rows)
    columns = {
        title: [row[title] for row in rows] for title in rows[0] if title not in ("id", *titles)
    }
    group_by = "group" if "group" in columns else ""
    return mc.Sample(coordinates, [row["id"] for row in rows], columns=columns, group_by=group_by)


def load_expected(table, **filters):
    rows = read_data_rows(f"statistics/expected/{table}.csv")
    matches = [row for row in rows if filters.items() <= row.items()]
    assert matches
    return matches


def rotate_onto_reference(vectors, consensus, dataset):
    """Rotate (..., variables) from the frame of `consensus` into that of geomorph's alignment."""
    get_data_path(f"statistics/aligned/{dataset}.csv")
    target = _read_coordinates(read_data_rows(f"statistics/aligned/{dataset}.csv"))[1].mean(axis=0)
    points = vectors.reshape(*vectors.shape[:-1], *consensus.shape)
    return (points @ fit_rotation(consensus, target, True)).reshape(vectors.shape)


def assert_column_matches(actual, rows, title, *, tolerance=1e-6, up_to_sign=False):
    """Compare within `tolerance` of the column's largest magnitude."""
    expected, actual = np.array([float(row[title]) for row in rows]), np.asarray(actual)
    if up_to_sign:
        actual = actual * np.sign(actual @ expected)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def assert_test_matches(test, row, prefix=""):
    """Compare the `p_value` and `z_score` of `test` with those of `row`."""
    assert test.p_value == pytest.approx(float(row[f"{prefix}p_value"]), abs=0.03)
    assert test.z_score == pytest.approx(float(row[f"{prefix}z_score"]), abs=0.3, rel=0.1)
