"""The five analyses' speed, the accuracy of advice, and the calibration of the PCA's draws.

Run it with `uv run python -m tests.benchmarks.validation`, or name parts: `… validation pca`.
"""

import sys
import time
from collections import defaultdict

import numpy as np

import morpho_core as mc
from tests.shared_data import read_landmark_table


def load_sample(name):
    names, groups, coordinates = read_landmark_table(name)
    return mc.Sample(coordinates, tuple(names), columns={"genus": tuple(groups)}, group_by="genus")


def run_timed(title, function, *inputs, **options):
    start, cpu_start = time.perf_counter(), time.process_time()
    result = function(*inputs, **options)
    wall, cpu = time.perf_counter() - start, time.process_time() - cpu_start
    print(f"{title}: {wall:.1f} s ({cpu:.1f} CPU s)")
    return result


def mask_region(sample, row, rng, fraction=0.3):
    points = sample.coordinates[row]
    nearest = np.linalg.norm(points - rng.choice(points), axis=1).argsort()
    return sample.select(row).marked(0, nearest[: round(fraction * len(points))], mc.Status.MISSING)


def time_reference_size():
    result = run_timed(
        "Analysis II, 431 mice", mc.error_by_reference_size, load_sample("mouse_crania")
    )
    tests, sizes = len(result.trials[0].specimen_names), len(result.trials)
    print(f"  {tests} test specimens, {sizes} sizes, {result.successful_methods}")
    print(f"  {result.headline()} {result.explain_result()}")


def time_other_analyses():
    for name in ("ape_crania", "mouse_crania"):
        sample = load_sample(name)
        fossil = mask_region(sample, 0, np.random.default_rng(0))
        run_timed(f"Analysis I, {name}", mc.error_by_species, sample)
        if name == "ape_crania":
            run_timed(f"Analysis II, {name}", mc.error_by_reference_size, sample)
        run_timed(f"Analysis III, {name}", mc.error_by_damage, sample)
        run_timed(f"Analysis IV, {name}", mc.error_by_landmark, sample)
        run_timed(f"Analysis V, {name}", mc.error_on_fossil, fossil, sample)
        run_timed(f"Advice, {name}", mc.advise, fossil, sample)


def score_advice():
    """Mask a region of every second ape, and follow the advice and the paper's rules."""
    apes, rng = load_sample("ape_crania"), np.random.default_rng(0)
    for known in (True, False):
        errors = defaultdict(list)
        for row in range(0, len(apes), 2):
            fossil, genus = mask_region(apes, row, rng), apes.groups[row]
            reference = apes if known else apes.select(np.array(apes.groups) != genus)
            result = mc.advise(fossil, reference, species=genus if known else "")
            errors["stated"].append(result.recommended_error)
            for title, choice in [("advice", result.recommended), ("paper", result.paper_choice)]:
                rows = reference.group_members.get(choice.group, range(len(reference)))
                fit = mc.reconstruct(fossil, reference.select(rows), choice.method)
                errors[title].append(np.nanmean(fit.true_errors))
        means = ", ".join(f"{title} {np.mean(values):.2f} mm" for title, values in errors.items())
        print(f"Genus {'in' if known else 'absent from'} the reference: {means}")


def score_pca():
    rng = np.random.default_rng(0)
    apes = load_sample("ape_crania")
    for known in (True, False):
        scores, distances = [], []
        for row, genus in enumerate(apes.groups):
            reference = apes if known else apes.select(np.array(apes.groups) != genus)
            truth = mc.place_fossil(apes.select(row), reference).placement.position
            uncertainty = mc.place_fossil(mask_region(apes, row, rng), reference).doubt
            low, high = np.percentile(uncertainty.scores[:, :2], [2.5, 97.5], axis=0)
            scores += list((low <= truth.scores[:2]) & (truth.scores[:2] <= high))
            low, _, high = uncertainty.intervals
            distances += list((low <= truth.distances) & (truth.distances <= high))
        print(
            f"Genus {'in' if known else 'absent from'} the sample: the 95% intervals hold "
            f"{np.mean(scores):.0%} of true scores and {np.mean(distances):.0%} of true distances"
        )


if __name__ == "__main__":
    parts = {
        "reference_size": time_reference_size,
        "others": time_other_analyses,
        "advice": score_advice,
        "pca": score_pca,
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
