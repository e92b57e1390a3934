"""The sample checks: findings in the real samples, planted faults, and time against size.

Name sections on the command line to run only those, such as `subtle`.
"""

import sys
import time
from collections import Counter

import numpy as np

import morpho_core as mc
from tests.landmark_sets import LANDMARK_SETS, load_landmark_set
from tests.planted_faults import (
    FAULTS,
    displace_beside_gap,
    hide_region,
    plant_and_check,
    shear_specimen,
)
from tests.shared_data import read_data_rows, read_landmark_table

SYMMETRIC = ("ape_crania", "human_crania", "mouse_crania")
SAMPLES = (*SYMMETRIC, "human_mandibles_damaged", "ape_crania_2d", "human_midsagittal_2d")
# 15 mm in an ape cranium of average size.
DISPLACEMENT_FRACTION = 0.235


def report_published():
    for name in LANDMARK_SETS:
        sample = load_landmark_set(name)
        findings = mc.check_sample(sample)
        counts = Counter(finding.fault for finding in findings)
        print(f"{name}, {len(sample)} specimens:", dict(counts))
        for finding in findings:
            print(f"    {finding.specimen}: {finding.message}")


def load_intact(name, max_count=100):
    """Return the specimens that have no finding."""
    sample = load_landmark_set(name)
    flagged = {finding.specimen for finding in mc.check_sample(sample)}
    points = sample.coordinates[[specimen not in flagged for specimen in sample.names]]
    return points[:: len(points) // (max_count + 1) + 1]


def create_side_swap(table):
    rows = read_data_rows(f"landmarks/symmetry/{table}.csv")
    pairs = [
        [int(row["landmark"]) - 1, int(row["partner"]) - 1] for row in rows if row["side"] == "A"
    ]

    def swap_sides(points, rng):
        pair = pairs[rng.integers(len(pairs))]
        points[pair] = points[pair[::-1]]

    return swap_sides


def report_planted():
    print("\nPlanted faults, 40 of each: % reported / % corrected exactly by the first repair")
    for table in SAMPLES:
        intact, rng, cells = load_intact(table), np.random.default_rng(0), []
        faults = FAULTS | ({create_side_swap(table): "order"} if table in SYMMETRIC else {})
        count = 4 if len(intact) > 30 else 2
        for plant, fault in faults.items():
            trials = [plant_and_check(intact, plant, fault, rng, count) for _ in range(40 // count)]
            reported, corrected = 100 * np.concatenate(trials).mean(axis=0)
            cells.append(f"{plant.__name__} {reported:.0f}/{corrected:.0f}")
        print(f"{table}: {', '.join(cells)}")


def measure_subtle(specimens, reference, distance, rng):
    """Return whether each trial is reported: undisturbed, with an outlier, and sheared."""
    intact, displaced, sheared, indices = [], [], [], []
    for points in specimens:
        damaged, neighbor = hide_region(points, rng)
        radius = np.sqrt(np.nanvar(points, axis=0).sum())
        step = distance or DISPLACEMENT_FRACTION * radius
        intact.append(damaged)
        displaced.append(displace_beside_gap(damaged, neighbor, step, rng))
        sheared.append(shear_specimen(damaged, rng))
        indices.append(neighbor)
    sample = mc.Sample(np.array(intact + displaced + sheared))
    outcomes = np.zeros((3, len(indices)), bool)
    for finding in mc.check_sample(sample, reference):
        kind, index = divmod(sample.index(finding.specimen), len(indices))
        is_expected = (
            finding.fault != "duplicate",
            indices[index] in finding.landmarks,
            finding.fault == "sheared",
        )
        outcomes[kind, index] |= is_expected[kind]
    return outcomes


def report_subtle():
    print("\nA quarter hidden: % reported if undisturbed, with an outlier by the gap, if sheared")
    for name in LANDMARK_SETS:
        sample, rng = load_landmark_set(name), np.random.default_rng(0)
        points = load_intact(name) if name == "mouse_crania" else sample.coordinates
        groups = np.array(sample.groups)
        folds = np.arange(len(points)) // 4 % 5 if len(points) > 20 else np.arange(len(points)) % 5
        splits = {"the rest": [(folds == fold, folds != fold) for fold in range(5)]}
        if name == "ape_crania":
            genera = sorted(set(groups))
            splits["its genus"] = [
                (tested & (groups == genus), others & (groups == genus))
                for genus in genera
                for tested, others in splits["the rest"]
            ]
            splits["another genus"] = [(groups != genus, groups == genus) for genus in genera]
        distance = 15 if name == "ape_crania" else None
        for label, masks in splits.items():
            outcomes = [
                measure_subtle(points[tested].repeat(3, axis=0), points[others], distance, rng)
                for tested, others in masks
                if tested.any()
            ]
            percentages = 100 * np.hstack(outcomes).mean(axis=1)
            print(f"{name:24} against {label:14}", *(f"{value:5.1f}" for value in percentages))


def report_false_positives():
    print("\nIntact specimens reported, in 20 random small samples each (whole; 40% missing)")
    for table in SAMPLES:
        intact, rng, cells = load_intact(table), np.random.default_rng(1), []
        for size in (2, 3, 5, 10):
            rates = []
            for missing_fraction in (0, 0.4):
                reported_count = 0
                for _ in range(20):
                    points = rng.permutation(intact)[:size]
                    points[rng.random(points.shape[:2]) < missing_fraction] = np.nan
                    reported_count += len({finding.specimen for finding in mc.check_sample(points)})
                rates.append(f"{reported_count / (20 * size):.1%}")
            cells.append(f"n={size} {'; '.join(rates)}")
        print(f"{table}: {', '.join(cells)}")
    for table in ("ape_crania", "ape_crania_2d"):
        _, groups, points = read_landmark_table(table)
        groups, faults = np.array(groups), []
        for genus in sorted(set(groups)):
            findings = mc.check_sample(points[groups != genus], points[groups == genus])
            faults += [finding.fault for finding in findings]
        print(f"{table}, {2 * len(points)} checks against another genus:", dict(Counter(faults)))


def report_times():
    print("\nCPU time")
    rng = np.random.default_rng(2)
    for count, landmark_count in ((50, 50), (500, 50), (5000, 50), (500, 2000), (5000, 2000)):
        mean = rng.normal(size=(landmark_count, 3))
        sample = mc.Sample(mean + rng.normal(0, 0.02, (count, landmark_count, 3)))
        start = time.process_time()
        findings = mc.check_sample(sample)
        seconds = time.process_time() - start
        print(f"{count} × {landmark_count}: {seconds:.2f} s, {len(findings)} findings")


SECTIONS = {
    "published": report_published,
    "planted": report_planted,
    "subtle": report_subtle,
    "false-positives": report_false_positives,
    "times": report_times,
}

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
