"""Error rates of the checks on tables of measurements.

uv run python -m tests.benchmarks.dimorphism_checks [rounding antimeres outliers stops]
"""

import sys
from collections import Counter

import numpy as np

import morpho_core as mc
from morpho_core.dimorphism.estimators import calibration
from morpho_core.dimorphism.estimators.prior import SexPrior
from morpho_core.dimorphism.inputs.columns import find_length_columns
from morpho_core.dimorphism.inputs.measurements import prepare_measurements
from morpho_core.dimorphism.inputs.options import InputOptions
from morpho_core.dimorphism.inputs.outliers import find_outliers
from morpho_core.dimorphism.populations import SimulationCondition
from tests.shared_data import get_data_path

REAL_TABLES = (
    "hominoid_joints_known_sex.csv",
    "hominoid_limbs_known_sex.csv",
    "australopithecus_postcrania.csv",
    "howell.csv",
    "Goldman.csv",
    "lda_comparative_dataset.xlsx",
)


def draw_sizes(sample_count, size, cv, ratio, generator):
    logs = SimulationCondition("none", size, cv, ratio).draw_logs(sample_count, generator)
    return generator.uniform(10, 11, (sample_count, 1)) * np.exp(logs)


def compute_rejection_rate(samples):
    prior = SexPrior(np.full(samples.shape[1], 0.5))
    estimable = [row for row in samples if len(set(row)) > 2]
    return np.mean(
        [calibration.run_one_group_test(row, prior).p_value <= 0.05 for row in estimable]
    )


def measure_rounding():
    # The minimum of 1,000 null samples for each test keeps this to a minute.
    calibration._SIMULATED_VALUE_COUNT = 0
    generator = np.random.default_rng(0)
    for cv, ratio in [(0.035, 1), (0.06, 1), (0.05, 1.25)]:
        for fraction in (0, 0.2, 0.5, 0.9):
            sizes = draw_sizes(200, 20, cv, ratio, generator)
            sizes = np.where(
                generator.random(sizes.shape) < fraction, sizes.round(), sizes.round(1)
            )
            rate = compute_rejection_rate(sizes)
            print(f"N = 20, CV {cv:.1%}, ratio {ratio}, {fraction:.0%} in whole mm: {rate:.1%}")


def measure_antimeres():
    generator = np.random.default_rng(0)
    sizes = draw_sizes(2000, 10, 0.06, 1, generator).repeat(2, axis=1)
    sizes = (sizes * np.exp(generator.normal(0, 0.01, sizes.shape))).round(2)
    labels = {"Specimen": np.arange(10).repeat(2), "Side": ["L", "R"] * 10}
    samples = (mc.Sample(columns={**labels, "MD": row}) for row in sizes)
    options = InputOptions(suspect_values="keep")
    averaged = np.array(
        [prepare_measurements(sample, ["MD"], options).sizes[:, 0] for sample in samples]
    )
    print(f"10 individuals by 2 sides, as 20 values: {compute_rejection_rate(sizes):.1%}")
    print(f"The same, averaged: {compute_rejection_rate(averaged):.1%}")


def measure_outliers():
    generator = np.random.default_rng(0)
    for size in (6, 13, 30):
        for ratio in (1.1, 1.3, 1.7):
            clean = draw_sizes(1000, size, 0.055, ratio, generator)
            rates = []
            for name, factors in [
                ("clean", [1]),
                ("one × 10", [10]),
                ("one × 1.7", [1.7]),
                ("two × 1.7", [1.7, 1.7]),
            ]:
                sizes = clean * np.pad(factors, (0, size - len(factors)), constant_values=1)
                rates.append(f"{name} {np.mean([find_outliers(row).any() for row in sizes]):.1%}")
            print(f"Stopped at N = {size}, ratio {ratio}: {', '.join(rates)}")


def measure_stops():
    """Check each real group and length, and random subsets of groups with all their columns."""
    generator = np.random.default_rng(0)
    for name in REAL_TABLES:
        table = mc.read_table(get_data_path(f"dimorphism/{name}"))
        titles = find_length_columns(table)
        measurements = prepare_measurements(table, titles, InputOptions())
        columns = (
            column for rows in measurements.groups.values() for column in measurements.sizes[rows].T
        )
        flags = [
            find_outliers(column).any() for column in columns if np.isfinite(column).sum() >= 4
        ]
        groups = list(table.group_members.values()) or [range(len(table))]
        outcomes = Counter()
        for _ in range(300):
            rows = generator.permutation(groups[generator.integers(len(groups))])
            subset = table.select(rows[: generator.integers(6, 31)])
            try:
                prepare_measurements(subset, [generator.choice(titles)], InputOptions())
            except mc.MorphoError as error:
                outcomes["outlier" if "typing error" in str(error) else str(error)[:60]] += 1
        print(
            f"{name}: {sum(flags)} of {len(flags)} samples; "
            f"{outcomes.total()} of 300 subsets {dict(outcomes)}"
        )


if __name__ == "__main__":
    functions = measure_rounding, measure_antimeres, measure_outliers, measure_stops
    parts = {function.__name__.removeprefix("measure_"): function for function in functions}
    for name in sys.argv[1:] or parts:
        parts[name]()
