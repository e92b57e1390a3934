"""The real data, read in place from a folder beside the checkout."""

import csv
import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("MORPHO_TEST_DATA", ROOT.parent / "shared" / "data"))


def get_data_path(relative_path):
    """The path of a data file. Without the data, CI fails and other runs skip."""
    path = DATA / relative_path
    if not path.exists():
        if os.environ.get("CI"):
            pytest.fail(f"The test data are missing: {path}")
        pytest.skip(f"needs the real data at {path}")
    return path


def read_data_rows(relative_path):
    with get_data_path(relative_path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@cache
def read_landmark_table(name):
    """Names, groups and coordinates, parsed without the product's readers."""
    rows = read_data_rows(f"landmarks/tables/{name}.csv")
    columns = [title for title in rows[0] if title[0] in "xyz" and title[1:].isdigit()]
    values = np.array([[float(row[c].replace("NA", "nan")) for c in columns] for row in rows])
    coordinates = values.reshape(len(rows), -1, 3 if "z1" in columns else 2)
    coordinates.flags.writeable = False
    return [row["id"] for row in rows], [row["group"] for row in rows], coordinates


def iterate_damage_trials(name):
    """Each trial's row, true coordinates, mask of hidden landmarks, and reference coordinates."""
    names, groups, coordinates = read_landmark_table(name)
    for trial in read_data_rows(f"landmarks/trials/{name}.csv"):
        reference_ids = trial["reference_ids"]
        if reference_ids == "all" or reference_ids.startswith("group:"):
            pool = [
                n
                for n, g in zip(names, groups, strict=True)
                if reference_ids in ("all", f"group:{g}")
            ]
        else:
            pool = reference_ids.split()
        rows = [names.index(other) for other in pool if other != trial["test"]]
        assert len(rows) == int(trial["n_reference"])
        hidden = np.zeros(coordinates.shape[1], bool)
        hidden[[int(number) - 1 for number in trial["missing"].split()]] = True
        yield trial, coordinates[names.index(trial["test"])], hidden, coordinates[rows]
