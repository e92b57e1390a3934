"""Tables whose specimens could be taken for landmarks, or whose headings for specimens."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import morpho_core as mc


def simulate_shapes(specimen_count, landmark_count, is_rotated=True):
    rng = np.random.default_rng(0)
    shapes = rng.normal(0, 30, (landmark_count, 3)) + rng.normal(
        size=(specimen_count, landmark_count, 3)
    )
    if is_rotated:
        shapes = shapes @ Rotation.random(specimen_count, rng=rng).as_matrix()
    return (shapes + rng.normal(0, 40, (specimen_count, 1, 3))).round(2)


def read_rows(tmp_path, rows):
    path = tmp_path / "table.csv"
    path.write_text("\n".join(",".join(map(str, row)) for row in rows), encoding="utf-8")
    return mc.read_landmarks(path)


def read_long_rows(tmp_path, titles, shapes, index_pairs):
    rows = ([f"S{i}", f"P{j}", *shapes[i, j]] for i, j in index_pairs)
    return read_rows(tmp_path, [[*titles, "x", "y", "z"], *rows])


def test_long_table_of_unknown_titles_may_be_sorted_by_landmark(tmp_path):
    shapes = simulate_shapes(6, 9)
    index_pairs = [(i, j) for j in range(9) for i in range(6)]
    sample = read_long_rows(tmp_path, ["Череп", "Точка"], shapes, index_pairs)
    np.testing.assert_array_equal(sample.coordinates, shapes)
    with pytest.raises(mc.MorphoError, match="names the specimens"):
        read_long_rows(tmp_path, ["Череп", "Точка"], simulate_shapes(6, 9, False), index_pairs)


@pytest.mark.parametrize("specimen_title", ["specimen", "Череп"])
def test_landmarks_under_unknown_title_match_by_label(tmp_path, specimen_title):
    shapes = simulate_shapes(6, 9)
    index_pairs = [(i, (j + i) % 9) for i in range(6) for j in range(9)]
    sample = read_long_rows(tmp_path, [specimen_title, "Точка"], shapes, index_pairs)
    np.testing.assert_array_equal(sample.coordinates, shapes)


def test_r_array_of_three_specimens_is_not_transposed(tmp_path):
    shapes = simulate_shapes(3, 40, False)[..., :2]
    header = ["", *(f"{axis}.{name}" for name in "abc" for axis in "XY")]
    with pytest.raises(mc.MorphoError, match="3 specimens of 40 landmarks"):
        read_rows(tmp_path, [header, *([j + 1, *shapes[:, j].ravel()] for j in range(40))])


def test_headings_in_wide_table_are_not_specimens(tmp_path):
    shapes = simulate_shapes(4, 5)
    header = ["specimen", *(f"{axis}{j + 1}" for j in range(5) for axis in "xyz")]
    rows = [[f"S{index}", *shape.ravel()] for index, shape in enumerate(shapes)]
    sample = read_rows(tmp_path, [header, ["Pan", *[""] * 15], *rows[:2], ["Homo"], *rows[2:]])
    np.testing.assert_array_equal(sample.coordinates, shapes)
    assert sample.columns["section"] == ("Pan", "Pan", "Homo", "Homo")
