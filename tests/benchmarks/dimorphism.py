"""Agreement, speed and error rates of the analyses of dimorphism.

uv run python -m tests.benchmarks.dimorphism [agreement speed figure3 test resampling cold window]

The last part needs a display, or xvfb-run.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import morpho_core as mc
from morpho_core.dimorphism.estimators.calibration import compute_one_group_p, simulate_null
from morpho_core.dimorphism.estimators.joint import standardize_logs
from morpho_core.dimorphism.estimators.likelihood_ratio import compute_likelihood_ratios
from morpho_core.dimorphism.estimators.prior import SexPrior
from morpho_core.dimorphism.populations import SimulationCondition
from morpho_core.project.contents import Project
from tests.core.dimorphism.reference import compute_max_differences, load_real_samples
from tests.shared_data import get_data_path, read_data_rows


def time_call(function):
    """The result, and the seconds of wall and processor time."""
    start = np.array([time.perf_counter(), time.process_time()])
    return function(), np.array([time.perf_counter(), time.process_time()]) - start


def build_table(sizes):
    cells = (["" if np.isnan(size) else f"{size:.3f}" for size in column] for column in sizes.T)
    return mc.Sample(columns={f"V{index}": column for index, column in enumerate(cells)})


def measure_agreement():
    max_differences = {}
    for name in ("expected_pdpeak", "expected_posterior_converged"):
        for row in read_data_rows(f"dimorphism/{name}.csv"):
            route = row.get("route", "quadrature") + (", N = 4" if row["n"] == "4" else "")
            differences = compute_max_differences(
                mc.pdpeak(load_real_samples()[row["sample"]][0]), row
            )
            max_differences[route] = np.maximum(max_differences.get(route, 0), differences)
    for route, (peaks, limits) in max_differences.items():
        print(f"{route}: peaks within {peaks:.1e}, interval limits within {limits:.1e}")


def measure_speed():
    def analyse_sample(sample):
        result = mc.estimate_dimorphism(sample)
        return result.headline(), result.explain_result(), result.tables()

    analyse_sample(mc.simulated_canines())
    generator = np.random.default_rng(0)
    for size, repeats in [(4, 30), (10, 30), (20, 30), (30, 30), (200, 9), (5000, 3)]:
        conditions = [SimulationCondition("none", size, 0.06, ratio) for ratio in (1, 1.15, 1.4)]
        logs = np.concatenate([item.draw_logs(repeats // 3, generator) for item in conditions])
        samples = [build_table(10 * np.exp(row[:, None])) for row in logs]
        times = 1000 * np.array(
            [time_call(lambda s=sample: analyse_sample(s))[1] for sample in samples]
        )
        wall, processor = np.median(times, axis=0)
        print(
            f"From cells to tables, N = {size}: median {wall:.1f} ms, "
            f"processor {processor:.1f} ms (slowest {times[:, 1].max():.1f})"
        )


def measure_figure3():
    mc.pdpeak([1, 2, 4, 5])
    settings = mc.SimulationSettings(design="concordant", intervals=False)
    result, (wall, processor) = time_call(lambda: mc.simulate_dimorphism(settings))
    print(f"132,000 samples: {wall:.1f} s, processor {processor:.1f} s")
    rows = {
        (int(row["n"]), float(row["wsx_cv"]), float(row["true_ratio"])): row
        for row in read_data_rows("dimorphism/concordant_simulation.csv")
    }
    rows = [rows[item.size, item.cv, item.ratio] for item in result.conditions]
    for column, name in enumerate(["pdpeak", "mm", "bdi", "cvm"]):
        mean, sd, low, high = (
            np.array([float(row[f"{name}_{part}"]) for row in rows])
            for part in ("mean", "sd", "p05", "p95")
        )
        scores = (result.means[:, column] - mean) / np.hypot(sd, result.sds[:, column]) * 2000**0.5
        tails = result.fifth_percentiles[:, column], result.ninety_fifth_percentiles[:, column]
        print(
            f"{name}: means differ by {np.sqrt(np.mean(scores**2)):.2f} standard errors (RMS), at "
            f"most {np.abs(scores).max():.1f}; percentiles by at most "
            f"{np.abs(np.subtract(tails, [low, high])).max():.3f}"
        )


def measure_test():
    priors = {f"N = {n}": SexPrior(np.full(n, 0.5)) for n in (4, 7, 11, 18, 30, 75, 300, 1500)}
    priors["N = 15, 70% males"] = SexPrior(np.full(15, 0.5), 0.7)
    priors["N = 15, three sexed"] = SexPrior(np.array([1, 0, 0.8, *[0.5] * 12]))
    for title, prior in priors.items():
        count = 20_000 if len(prior.evidence) < 100 else 5000
        p = compute_one_group_p(simulate_null(prior.compute_probabilities(), count, seed=1), prior)
        print(f"No dimorphism, {title}: claimed in {np.mean(p <= 0.05):.1%} of {count:,}")
    generator = np.random.default_rng(0)
    for size in (10, 15, 30, 100):
        prior, powers = SexPrior(np.full(size, 0.5)), []
        for ratio in (1.1, 1.15, 1.2, 1.3):
            z, _ = standardize_logs(
                SimulationCondition("none", size, 0.05, ratio).draw_logs(2000, generator)
            )
            p = compute_one_group_p(
                compute_likelihood_ratios(z, prior.compute_probabilities()), prior
            )
            powers.append(f"{np.mean(p <= 0.05):.0%} at {ratio}")
        print(f"Power, N = {size}, CV 5%: {', '.join(powers)}")


def measure_resampling():
    fossils = mc.read_table(get_data_path("dimorphism/australopithecus_postcrania.csv"))
    living = mc.read_table(get_data_path("dimorphism/australopithecus_comparative_known_sex.csv"))
    afarensis = fossils.select(fossils.group_members["A. afarensis"])
    for estimator in ("mm", "bdi"):
        settings = mc.ResamplingSettings(estimator=estimator)
        result, times = time_call(lambda s=settings: mc.resampling_test(afarensis, living, s))
        print(
            f"3 species by 1,000 draws, {estimator}: {times[0]:.3f} s, processor {times[1]:.3f} s"
        )
    variables = result.comparisons[0].variables
    missing_mask = np.array(
        [[not cell for cell in afarensis.columns[title]] for title in variables]
    ).T
    generator = np.random.default_rng(0)

    def simulate_skeletons(count):
        builds = SimulationCondition("none", count, 0.05, 1.15).draw_logs(1, generator).T
        return 30 * np.exp(builds + generator.normal(0, 0.03, (count, len(variables))))

    for title, pattern in [
        ("the gaps of A. afarensis", missing_mask),
        ("30 complete", np.zeros((30, 1))),
    ]:
        pairs = [
            (
                build_table(np.where(pattern, np.nan, simulate_skeletons(len(pattern)))),
                build_table(simulate_skeletons(48)),
            )
            for _ in range(1000)
        ]
        for scheme in ("two-stage", "with-replacement", "without-replacement"):
            settings = mc.ResamplingSettings(scheme=scheme, draws=399, suspect_values="keep")
            p = [mc.resampling_test(*pair, settings).comparisons[0].p_two_sided for pair in pairs]
            print(f"One species, {title} against 48, {scheme}: {np.mean(np.array(p) <= 0.05):.1%}")


def measure_cold():
    command = [sys.executable, "-m", "morpho_app", "dimorphism", "--example"]
    with tempfile.TemporaryDirectory() as cache:
        for title in ("first ever, with compilation", "later"):
            wall, before = time.perf_counter(), os.times().children_user
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run(command, env=environment, check=True, capture_output=True)
            wall, processor = time.perf_counter() - wall, os.times().children_user - before
            print(f"morpho dimorphism, {title}: {wall:.1f} s, processor {processor:.1f} s")


def measure_window():
    from morpho_app.shell.launch import get_application
    from morpho_app.shell.self_test import isolate_settings, wait_until_idle
    from morpho_app.shell.window import MainWindow

    with tempfile.TemporaryDirectory() as home:
        os.environ["MORPHO_HOME"] = home
        isolate_settings(Path(home))
        get_application()
        main_window = MainWindow()
        main_window.show()
        wait_until_idle(main_window)
        model = main_window.data.specimens.model

        def edit_cell(value):
            model.setData(model.index(0, 1), f"{value:.2f}")
            wait_until_idle(main_window)

        for count in (30, 5000):
            main_window.document.add_samples({"Teeth": mc.simulated_canines(count)})
            main_window.method.show_job("dimorphism")
            main_window.method.run_task()
            wait_until_idle(main_window)
            times = [
                time_call(lambda v=value: edit_cell(v))[1] for value in np.linspace(10.01, 11.01, 5)
            ]
            assert main_window.results.current_result[1].estimates[0].posterior.values[0] == 11.01
            wall, processor = np.median(times, axis=0)
            print(f"Edit to figure, N = {count}: {wall:.2f} s, processor {processor:.2f} s")
        main_window.document.reset(Project())
        main_window.context.close_guards.clear()
        main_window.close()


if __name__ == "__main__":
    functions = [
        measure_agreement,
        measure_speed,
        measure_figure3,
        measure_test,
        measure_resampling,
        measure_cold,
        measure_window,
    ]
    parts = {function.__name__.removeprefix("measure_"): function for function in functions}
    for name in sys.argv[1:] or parts:
        parts[name]()
