"""Accuracy, coverage and CPU time over the damage trials, beside geomorph and Morpho.

Run it with `uv run python -m tests.benchmarks.reconstruction`, or name parts: `peers` for
those trials, and `fossils` for specimens that differ from their reference.
"""

import sys
import time
from collections import defaultdict

import numpy as np

import morpho_core as mc
from tests.fossil_trials import list_development_sets, list_held_out_sets, score_trials
from tests.shared_data import iterate_damage_trials, read_data_rows, read_landmark_table

DATA_SETS = ("ape_crania", "human_crania", "mouse_crania", "ape_crania_2d")


def find_best_peer(data_set):
    """Return the name, mean error and CPU time of the best method that ran on every trial."""
    results = defaultdict(list)
    for row in read_data_rows("landmarks/peer_results.csv"):
        if row["dataset"] == data_set:
            results[row["method"]].append(row)
    conditions = max(map(len, results.values()))
    scores = [
        (np.mean([[float(r["mean_residual"]), float(r["cpu_ms"])] for r in rows], axis=0), method)
        for method, rows in results.items()
        if len(rows) == conditions and all(row["failed"] == "0" for row in rows)
    ]
    (error, cpu_ms), method = min(scores, key=lambda score: score[0][0])
    return method, error, cpu_ms


def run_trials(data_set):
    """Yield each trial's reference type, and its errors, counts and CPU milliseconds."""
    for trial, truth, hidden_mask, reference in iterate_damage_trials(data_set):
        damaged = np.where(hidden_mask[:, None], np.nan, truth)
        start = time.process_time()
        fit = mc.reconstruct(damaged, reference)
        cpu_ms = 1000 * (time.process_time() - start)
        error = np.linalg.norm(fit.coordinates - truth, axis=1)[hidden_mask].mean()
        expected = fit.expected_error[hidden_mask].mean()
        inside_count = fit.inside(truth)[hidden_mask].sum()
        yield trial["reference"], (error, expected, inside_count, hidden_mask.sum(), cpu_ms)


def time_error_study():
    _, _, mice = read_landmark_table("mouse_crania")
    damaged = mice[0].copy()
    damaged[::4] = np.nan
    start, cpu_start = time.perf_counter(), time.process_time()
    fit = mc.reconstruct(damaged, mice[1:], error_study=True)
    return fit.study.test_counts[0], time.perf_counter() - start, time.process_time() - cpu_start


def report_fossil_trials():
    for role, sets in [
        ("Development", list_development_sets()),
        ("Held out", list_held_out_sets()),
    ]:
        for title, trials in sets.items():
            error, expected, coverage = score_trials(trials)
            print(f"{role}, {title}:", end=" ")
            print(f"error {error:.3g}, expected {expected:.3g}, inside {coverage:.1%}")


def report_peer_trials():
    next(run_trials(DATA_SETS[0]))
    for data_set in DATA_SETS:
        by_reference = defaultdict(list)
        for kind, numbers in run_trials(data_set):
            by_reference[kind].append(numbers)
        error, expected, inside_count, landmark_count, cpu_ms = np.vstack(
            list(by_reference.values())
        ).mean(axis=0)
        peer, peer_error, peer_ms = find_best_peer(data_set)
        print(
            f"{data_set}: error {error:.3f} = {error / peer_error:.3f} of {peer} "
            f"({peer_error:.3f}); expected {expected:.2f}; "
            f"inside {inside_count / landmark_count:.1%}; "
            f"{cpu_ms:.1f} ms against {peer_ms:.0f}"
        )
        for kind, rows in by_reference.items():
            error, expected, inside_count, landmark_count, _ = np.mean(rows, axis=0)
            print(
                f"  {kind:10} error {error:.2f}, expected {expected:.2f}, "
                f"inside {inside_count / landmark_count:.1%}"
            )
    print(
        "Error study of one mouse, {} references: {:.1f} s ({:.1f} CPU s)".format(
            *time_error_study()
        )
    )


if __name__ == "__main__":
    parts = {"peers": report_peer_trials, "fossils": report_fossil_trials}
    for name in sys.argv[1:] or parts:
        parts[name]()
