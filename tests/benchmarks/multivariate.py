"""Null rejection rates and CPU times of PLS, integration, modularity, CVA and between-group PCA.

uv run python -m tests.benchmarks.multivariate [SAMPLE_COUNT]
"""

import sys
import time
from functools import partial

import numpy as np

import morpho_core as mc
from tests.core.morphometrics.reference_data import load_expected, load_sample


def measure_cpu_seconds(function):
    function()
    start = time.process_time()
    function()
    return time.process_time() - start


def report_times():
    for row in load_expected("pls", superimposition="separate"):
        sample, blocks = load_sample(row["dataset"]), [row["block_a"], row["block_b"]]
        for function in (mc.measure_integration, mc.measure_modularity):
            seconds = measure_cpu_seconds(partial(function, sample, blocks=blocks))
            print(f"{function.__name__}, {row['dataset']}: {seconds:.3f} CPU s")
    for function in (mc.fit_cva, mc.fit_between_group_pca):
        seconds = measure_cpu_seconds(partial(function, load_sample("ape_crania")))
        print(f"{function.__name__}, ape_crania: {seconds:.3f} CPU s")


def report_null_rates(sample_count):
    """Each sample is isotropic noise round a random shape, in three arbitrary groups."""
    rng, outcomes = np.random.default_rng(0), {}
    for seed in range(sample_count):
        points = rng.normal(size=(12, 3)) + rng.normal(0, 0.02, (24, 12, 3))
        sample = mc.Sample(points, columns={"Group": list("abc" * 8)}, group_by="Group")
        settings = {"permutation_count": 99, "seed": seed}
        for function in (mc.measure_integration, mc.measure_modularity):
            p_value = function(sample, blocks=["1-6"], **settings).test.p_value
            outcomes.setdefault(f"{function.__name__} rejects", []).append(p_value <= 0.05)
        for function in (mc.fit_cva, mc.fit_between_group_pca):
            result = function(sample, **settings)
            separation = result.separation
            for title, value in {
                "accuracy": np.mean(np.array(result.cross_validated_groups) == sample.groups),
                "rejects overall": separation.overall.p_value <= 0.05,
                "rejects one pair": (separation.mahalanobis or separation.euclidean)[0].p_value
                <= 0.05,
            }.items():
                outcomes.setdefault(f"{function.__name__} {title}", []).append(value)
    for title, values in outcomes.items():
        print(f"{title}: {np.mean(values):.1%} of {len(values):,} samples")


if __name__ == "__main__":
    report_times()
    report_null_rates(int(sys.argv[1]) if sys.argv[1:] else 5000)
