"""The fast path for wide tables gives what the general reader gives."""

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.io.tables import wide

HEADER = ["id", *(f"{axis}{number}" for number in range(1, 71) for axis in "xyz"), "sex"]


def read_outcome(path):
    try:
        sample = mc.read_landmarks(path)
    except mc.MorphoError as error:
        return str(error)
    return sample.names, sample.coordinates.tobytes(), dict(sample.columns), sample.notes


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize(
    ("row", "columns", "text", "is_plain"),
    [
        (0, [0], '"Quoted name"', True),
        (2, [0], "'=1+1", True),
        (2, [1, 2, 3], "NA", True),
        (2, [208, 209, 210], "", True),
        (2, [7], "1e-3", True),
        (0, [0], '"Two\nlines"', False),
        (2, [0], '"a,b;c\td"', False),
        (4, [0], "Mean", False),
        (2, [7], "true", False),
        (2, [7], "1.2.3", False),
        (2, [7], "1e999", False),
        (2, [7], "[1]", False),
        (2, [7], "1,5", False),
        (2, [7], ".5", False),
    ],
)
def test_fast_path_matches_general_reader(
    tmp_path, monkeypatch, delimiter, row, columns, text, is_plain
):
    values = np.random.default_rng(0).normal(0, 50, (5, 210)).tolist()
    rows = [[f"S{index}", *map(str, cells), "F"] for index, cells in enumerate(values)]
    for column in columns:
        rows[row][column] = text
    path = tmp_path / "wide.csv"
    path.write_text("\n\n".join(map(delimiter.join, [HEADER, *rows])))
    results, read_plain_rows = [], wide.read_plain_rows

    def record_result(*arguments):
        results.append(read_plain_rows(*arguments))
        return results[-1]

    monkeypatch.setattr(wide, "read_plain_rows", record_result)
    actual = read_outcome(path)
    monkeypatch.setattr(wide, "read_plain_rows", lambda *arguments: None)

    assert actual == read_outcome(path)
    assert any(results) == is_plain
