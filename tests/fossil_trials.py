"""Reconstruction trials on real specimens that differ from their reference.

A trial is (true points, mask of the landmarks to hide, reference coordinates). The true points may
have landmarks that are really missing.
"""

import json
import re

import numpy as np

import morpho_core as mc
from tests.shared_data import get_data_path, read_data_rows, read_landmark_table

OLD_WORLD_MONKEYS = (
    "Allenopithecus",
    "Cerco",
    "Chlorocebus",
    "Colobus",
    "Erythrocebus",
    "Macaca",
    "Mandrillus",
    "Miopithecus",
    "Nasalis",
    "Papio",
    "Presbytis",
    "Procolobus",
    "Pygathrix",
    "Rhinopithecus",
    "Semnopithecus",
    "Theropithecus",
    "Trachypithecus",
)
WILD_DERIVED_STRAINS = ("MOLF", "PERC", "PWD", "SF.", "SKIVE", "SPRET")


def load_table(relative_path):
    """Return a CSV file's rows and coordinates, parsed without the product's readers."""
    rows = read_data_rows(relative_path)
    columns = [title for title in rows[0] if re.fullmatch(r"[xyz]\d+|.*_[XYZ]", title)]
    values = [[float(row[title].replace("NA", "nan")) for title in columns] for row in rows]
    dimensions = 3 if columns[2][0] == "z" or columns[2][-1] == "Z" else 2
    return rows, np.reshape(values, (len(rows), -1, dimensions))


def load_homo_faces():
    """Return the fossils and the recent humans, in mm."""
    rows, coordinates = load_table("fossils/homo_faces.csv")
    is_recent = np.array([row["SpeciesExpanded"] == "H. sapiens" for row in rows])
    return 10 * coordinates[~is_recent], 10 * coordinates[is_recent]


def draw_region_mask(points, rng, fraction=0.3):
    """Return the mask of the preserved landmarks nearest to a random one."""
    indices = np.flatnonzero(~np.isnan(points[:, 0]))
    order = np.linalg.norm(points[indices] - points[rng.choice(indices)], axis=1).argsort()
    return np.isin(np.arange(len(points)), indices[order[: round(fraction * len(indices))]])


def generate_trials(specimens, reference, repeat_count, seed=0):
    """Yield trials. `reference` is an array, or a function of the test specimen's index."""
    rng = np.random.default_rng(seed)
    for index, points in enumerate(specimens):
        coordinates = reference(index) if callable(reference) else reference
        for _ in range(repeat_count):
            yield points, draw_region_mask(points, rng), coordinates


def score_trials(trials):
    """Return the mean error, the mean expected error and the coverage of the 95% ellipsoids."""
    errors, expected_errors, inside_flags = [], [], []
    for points, hidden_mask, reference in trials:
        fit = mc.reconstruct(np.where(hidden_mask[:, None], np.nan, points), reference)
        errors.append(np.linalg.norm(fit.coordinates - points, axis=1)[hidden_mask].mean())
        expected_errors.append(fit.expected_error[hidden_mask].mean())
        inside_flags += fit.inside(points)[hidden_mask].tolist()
    return np.mean(errors), np.mean(expected_errors), np.mean(inside_flags)


def list_development_sets():
    """Return the trials that the model's constants were chosen on, by title."""
    fossils, recent = load_homo_faces()
    rows, primates = load_table("statistics/inputs/primate_skulls.csv")
    is_monkey = np.array([row["id"].startswith(OLD_WORLD_MONKEYS) for row in rows])

    def select_others(index):
        return np.concatenate([np.delete(fossils, index, axis=0), recent])

    def select_complete_others(index):
        others = select_others(index)
        return others[np.isfinite(others).all(axis=(1, 2))]

    return {
        "Fossil Homo from recent humans": generate_trials(fossils, recent, 10),
        "Fossil Homo from all complete others": generate_trials(fossils, select_complete_others, 4),
        "Fossil Homo from all others": generate_trials(fossils, select_others, 4),
        "Other primates from Old World monkeys": generate_trials(
            primates[~is_monkey], primates[is_monkey], 6
        ),
    }


def list_held_out_sets():
    """Return trials that had no part in choosing the model, by title."""
    _, genera, apes = read_landmark_table("ape_crania")
    is_pan = np.array(genera) == "Pan"
    rng = np.random.default_rng(0)
    deformations = np.eye(3) + rng.normal(0, 0.05, (sum(~is_pan), 3, 3))
    distorted_apes = apes[~is_pan] @ deformations + rng.normal(0, 1, apes[~is_pan].shape)

    paths = sorted(get_data_path("bones/mouse_skulls").glob("*.mrk.json"))
    markups = [json.loads(path.read_text(encoding="utf-8"))["markups"][0] for path in paths]
    mice = np.array(
        [[point["position"] for point in markup["controlPoints"]] for markup in markups]
    )
    is_outlier = np.array([path.name.startswith(WILD_DERIVED_STRAINS) for path in paths])
    lizards = load_table("statistics/inputs/lizard_heads.csv")[1][::2]
    bills = load_table("landmarks/sliding/hummingbirds.csv")[1]
    return {
        "Artificially distorted apes from Pan": generate_trials(distorted_apes, apes[is_pan], 4),
        "Wild-derived mice from laboratory strains": generate_trials(
            mice[is_outlier], mice[~is_outlier], 20
        ),
        "Lizard heads": generate_trials(lizards[20:], lizards[:20], 5),
        "Hummingbird bills": generate_trials(bills[20:], bills[:20], 8),
    }
