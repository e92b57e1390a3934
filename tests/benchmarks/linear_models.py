"""Linear models, symmetry and phylogeny: speed against geomorph, and rejection of true nulls.

Run it with `uv run python -m tests.benchmarks.linear_models [speed] [large] [null]`.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np

import morpho_core as mc
from morpho_core.execution.parallel import limit_blas_threads
from morpho_core.model.tree import Tree
from morpho_core.morphometrics.linear.fitting import ModelFit
from tests.benchmarks.measuring import measure_cost, measure_median_cost
from tests.core.morphometrics.reference_data import load_sample
from tests.shared_data import get_data_path, read_data_rows

TENFOLD_ANALYSES = ("linear_model", "pairwise", "symmetry", "trajectory")
# With 99 permutations, P is at most 0.05 in exactly 5% of samples if the test is exact.
NULL_SETTINGS = {"permutation_count": 99}


def create_timed_call(analysis, sample, case, tree):
    """Return the call that does at least the work of a row of the peer's timings, or `None`."""
    first_word = case.split()[0]
    slopes = "log_size * group" if first_word == "slopes" else "log_size + group"
    points = "sex" if first_word == "group" else "group"
    return {
        "linear_model": partial(mc.fit_linear_model, sample, case.split(" (")[0], pairwise=False),
        "pairwise": partial(mc.fit_linear_model, sample, slopes),
        "disparity": partial(mc.compute_disparity, sample),
        "trajectory": partial(
            mc.analyze_trajectories, sample, group_column=first_word, point_column=points
        ),
        "symmetry": partial(mc.analyze_symmetry, sample),
        "measurement_error": partial(mc.estimate_measurement_error, sample),
        "phylogenetic_signal": partial(mc.analyze_phylogeny, sample, tree),
        "pgls": partial(mc.fit_pgls, sample, tree, case, pairwise=False),
        "phylogenetic_pca": partial(mc.analyze_phylogeny, sample, tree),
    }.get(analysis)


def report_speed():
    print("CPU ms at 999 permutations. Ours includes the superimposition, and geomorph's does not.")
    tree = mc.read_tree(get_data_path("statistics/inputs/primate_skulls.nwk"))
    for row in read_data_rows("statistics/expected/cpu_seconds.csv"):
        analysis, dataset, peer = row["analysis"], row["dataset"], float(row["cpu_seconds"])
        if call := create_timed_call(analysis, load_sample(dataset), row["case"], tree):
            seconds = measure_median_cost(call).cpu
            target = 10 if analysis in TENFOLD_ANALYSES else 2
            print(
                f"{analysis:20}{dataset:16}{row['case'][:24]:26}{1000 * seconds:6.0f}"
                f"{1000 * peer:7.0f}{peer / seconds:6.0f} times (target {target})"
            )


def report_large_model():
    rng = np.random.default_rng(0)
    coordinates = rng.normal(size=(1000, 3)) + rng.normal(0, 0.05, (2000, 1000, 3))
    coordinates *= rng.lognormal(0, 0.1, (2000, 1, 1))
    sample = mc.Sample(coordinates, columns={"group": rng.choice([*"abc"], 2000).tolist()})
    for pairwise in (False, True):
        with measure_cost() as cost:
            mc.fit_linear_model(sample, "log_size * group", pairwise=pairwise)
        print(f"2,000 by 1,000, pairwise={pairwise}: {cost.cpu:.1f} CPU s, {cost.peak_mb:.0f} MB")


class NullSimulation:
    """Samples of eight 2D landmarks with correlated variation, in which the tested effect is 0."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        half = np.array([[1.0, 0], [1.5, 1], [0.8, 2]])
        self.mean = np.vstack([half, half * (-1, 1), [[0, -1], [0, 3]]])
        self.scheme = mc.Scheme(tuple("abcdefgh"), pairs=((0, 3), (1, 4), (2, 5)))
        self.loadings = 0.02 * self.rng.normal(size=(16, 16)) / np.arange(1, 17)[:, None] ** 0.5
        self.tips = mc.simulate_tree(seed, 20)
        tree = Tree.from_sample(self.tips)
        covariance = tree.compute_shared_lengths()[tree.tip_nodes]
        self.evolution = np.linalg.cholesky(covariance / covariance.max())

    def draw_deviations(self, count):
        return (self.rng.normal(size=(count, 16)) @ self.loadings).reshape(count, 8, 2)

    def create_sample(self, deviations, **columns):
        sizes = self.rng.lognormal(0, 0.1, (len(deviations), 1, 1))
        return mc.Sample((self.mean + deviations) * sizes, scheme=self.scheme, columns=columns)

    def test_independent_specimens(self):
        groups, sexes = "a" * 6 + "b" * 10 + "c" * 20, np.array([*"FM" * 18])
        sample = self.create_sample(self.draw_deviations(36), group=groups, sex=sexes)
        model = mc.fit_linear_model(
            sample, "log_size * group", sum_of_squares_type=2, **NULL_SETTINGS
        )
        yield from (pair for pair in list_p_values("linear model", model) if "angle" not in pair[0])
        log_sizes = np.log(mc.compute_centroid_size(sample.coordinates))
        slope = 30 * self.draw_deviations(1)
        deviations = (
            self.draw_deviations(36) + (log_sizes - log_sizes.mean())[:, None, None] * slope
        )
        shapes = mc.gpa(self.mean + deviations).aligned
        allometric = replace(sample, coordinates=shapes * np.exp(log_sizes)[:, None, None])
        model = mc.fit_linear_model(allometric, "log_size * group", **NULL_SETTINGS)
        yield from (pair for pair in list_p_values("allometric", model) if "angle" in pair[0])
        disparity = mc.compute_disparity(sample, group_column="group", **NULL_SETTINGS)
        yield "disparity, 6 against 20", disparity.comparisons[1].p_value

    def test_trajectories(self):
        ages = np.tile([0, 1, 2], 12)
        deviations = self.draw_deviations(36) + 2 * self.draw_deviations(3)[ages]
        deviations[15:] += self.draw_deviations(1)
        sample = self.create_sample(deviations, group="a" * 15 + "b" * 21, age=ages)
        result = mc.analyze_trajectories(
            sample, group_column="group", point_column="age", **NULL_SETTINGS
        )
        yield from ((f"trajectories: {c.statistic}", c.p_value) for c in result.comparisons)

    def test_repeated_individuals(self):
        """Individuals differ, and each has two sides with two replicates that do not."""
        individuals = np.repeat(np.arange(14), 4)
        deviations = self.draw_deviations(56) + 2 * self.draw_deviations(14)[individuals]
        sample = self.create_sample(
            deviations,
            individual=individuals,
            side="LLRR" * 14,
            replicate="12" * 28,
            group="a" * 20 + "b" * 36,
        )
        model = mc.fit_linear_model(sample, "group + side", pairwise=False, **NULL_SETTINGS)
        yield from list_p_values("repeated measures", model)
        yield from list_p_values("error", mc.estimate_measurement_error(sample, **NULL_SETTINGS))
        alike = replace(sample, coordinates=self.mean + self.draw_deviations(56))
        yield from list_p_values("matching symmetry", mc.analyze_symmetry(alike, **NULL_SETTINGS))

    def test_object_symmetry(self):
        individuals = self.draw_deviations(14)
        individuals += individuals[:, [3, 4, 5, 0, 1, 2, 6, 7]] * (-1, 1)
        deviations = np.repeat(individuals, 2, axis=0) + self.draw_deviations(28)
        sample = self.create_sample(deviations, individual=np.repeat(np.arange(14), 2))
        result = mc.analyze_symmetry(sample, **NULL_SETTINGS)
        yield from list_p_values("object symmetry", result, "individual")

    def test_phylogeny(self):
        """Signal is tested on independent species, and PGLS on a clade with and without noise."""
        deviations = self.draw_deviations(20)
        sample = replace(self.create_sample(deviations), names=self.tips.names)
        yield "signal", mc.analyze_phylogeny(sample, self.tips, **NULL_SETTINGS).signal.p_value
        evolved = np.tensordot(self.evolution, deviations, 1)
        noise = self.draw_deviations(20) * evolved.std() / deviations.std()
        for title, values in {"Brownian": evolved, "half noise": evolved + noise}.items():
            sample = self.create_sample(values, clade="a" * 8 + "b" * 12)
            sample = replace(sample, names=self.tips.names)
            fit = partial(mc.fit_pgls, sample, self.tips, "log_size + clade", pairwise=False)
            yield from list_p_values(f"PGLS, {title}", fit(**NULL_SETTINGS))
        yield from list_p_values(
            f"Brownian PGLS, {title}", fit(evolution="brownian", **NULL_SETTINGS)
        )


def list_p_values(title, result, omitted_term=""):
    """Return the P of each term, and of the comparisons of the smallest and largest groups."""
    rows = [row for row in result.anova_rows if row.p_value and row.term != omitted_term]
    pairs = [pair for pair in result.comparisons if (pair.first, pair.second) == ("a", "c")]
    p_values = [(f"{title}: {row.term}", row.p_value) for row in rows]
    return p_values + [(f"pairwise: {pair.statistic}", pair.p_value) for pair in pairs]


# Z and the figures' data take a third of the time, and do not affect P.
@patch("morpho_core.statistics.permutation._compute_z_scores", lambda values: 0 * values[:, 0])
@patch.multiple(ModelFit, build_scatters=lambda fit: (), build_contrasts=lambda fit: ())
def report_null_rates(sample_count, scenarios):
    p_values = defaultdict(list)
    for index in range(sample_count):
        # Every 50 samples have their own covariance and tree, and each its own permutations.
        if index % 50 == 0:
            simulation = NullSimulation(index)
        NULL_SETTINGS["seed"] = index
        for scenario in scenarios:
            for title, p_value in getattr(simulation, f"test_{scenario}")():
                p_values[title].append(p_value)
    print(f"Rejections at 0.05 in {sample_count:,} null samples (target 3.5% to 6.5%)")
    for title, values in p_values.items():
        print(f"{title:45}{np.mean(np.array(values) <= 0.05):6.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "large", "null"])
    parser.add_argument("--samples", type=int, default=5000)
    scenarios = [name[5:] for name in vars(NullSimulation) if name.startswith("test_")]
    parser.add_argument("--scenarios", nargs="+", choices=scenarios, default=scenarios)
    options = parser.parse_args()
    reports = {
        "speed": report_speed,
        "large": report_large_model,
        "null": partial(report_null_rates, options.samples, options.scenarios),
    }
    with limit_blas_threads():
        for part in options.parts:
            reports[part]()
