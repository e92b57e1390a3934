"""Real landmark samples of many kinds, each with all of its specimens on one side."""

import csv
from functools import cache

import numpy as np

import morpho_core as mc
from morpho_core.landmarks.handedness import find_reflected_minority
from tests.shared_data import get_data_path

_TABLES = {
    "ape_crania": "landmarks/tables/ape_crania.csv",
    "human_crania": "landmarks/tables/human_crania.csv",
    "mouse_crania": "landmarks/tables/mouse_crania.csv",
    "human_mandibles_damaged": "landmarks/tables/human_mandibles_damaged.csv",
    "ape_crania_2d": "landmarks/tables/ape_crania_2d.csv",
    "human_midsagittal_2d": "landmarks/tables/human_midsagittal_2d.csv",
    "homo_faces": "fossils/homo_faces.csv",
    "primate_skulls": "statistics/inputs/primate_skulls.csv",
    "lizard_heads": "statistics/inputs/lizard_heads.csv",
    "mosquito_wings": "statistics/inputs/mosquito_wings.csv",
    "hummingbirds": "landmarks/sliding/hummingbirds.csv",
    "larval_tails": "landmarks/sliding/larval_tails.csv",
    "scallops": "landmarks/sliding/scallops.csv",
}
LANDMARK_SETS = (*_TABLES, "human_femora", "mouse_skulls", "molars")


@cache
def load_landmark_set(name):
    if name in _TABLES:
        names, groups, points = _read_wide_table(_TABLES[name])
    else:
        specimens = _read_specimens(name)
        names, points = list(specimens), np.array(list(specimens.values()))
        groups = [""] * len(names)
    if not np.isnan(points).any():
        points[find_reflected_minority(points), :, 0] *= -1
    return mc.Sample(points, names, columns={"group": groups}, group_by="group")


def _read_rows(relative_path):
    with get_data_path(relative_path).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def _read_wide_table(relative_path):
    rows = _read_rows(relative_path)
    titles = [
        title
        for title in rows[0]
        if (title[0] in "xyz" and title[1:].isdigit()) or title.endswith(("_X", "_Y", "_Z"))
    ]
    dimensions = 3 if titles[2] == "z1" or titles[2].endswith("_Z") else 2
    values = [[float(row[title].replace("NA", "nan")) for title in titles] for row in rows]
    names = [next(iter(row.values())) for row in rows]
    groups = [row.get("group", "") for row in rows]
    return names, groups, np.reshape(values, (len(rows), -1, dimensions))


def _read_specimens(name):
    if name == "mouse_skulls":
        paths = sorted(get_data_path("bones/mouse_skulls").glob("*.mrk.json"))
        return {path.name: mc.read_landmarks(path).coordinates[0] for path in paths}
    if name == "molars":
        rows = _read_rows("surfaces/molars58/landmarks.csv")
        rows = [row for row in rows if int(row["landmark"]) <= 16]
    else:
        rows = _read_rows("bones/human_femora/landmarks.csv")
        rows = [row for row in rows if row["rater"] == row["trial"] == "1"]
    specimens = {}
    for row in rows:
        point = [float(row[axis]) for axis in "xyz"]
        specimens.setdefault(next(iter(row.values())), []).append(point)
    return specimens
