"""Time every analysis by every route, then the limits that hold across them, then the peers.

Run it with `uv run python -m tests.benchmarks`; docs/benchmarks.md has the method.
"""

import argparse
import os
import random
import tempfile
from itertools import product
from pathlib import Path

from pyvirtualdisplay import Display

from morpho_app.tasks import list_task_ids, load_task
from tests.benchmarks.inputs import SIZES
from tests.benchmarks.measuring import run_in_new_process
from tests.benchmarks.records import append_record, format_table, list_gaps, read_records

ROUTES = ("library", "command", "window", "figures")
# By module: the names for which it has a function `benchmark_<name>`, which yields lines.
SUITES = {
    "engine_targets": (
        "spline_estimates",
        "sliding",
        "dense_landmarks",
        "analysis_iii",
        "gpa_and_pca",
        "large_files",
        "ct",
    ),
    "window_targets": ("large_scan", "browser", "wide_table", "launch", "first_view", "memory"),
    "viewing": ("default_orientation", "view_styles"),
    "figure_styles": ("figure_styles",),
    "peers": ("signdne", "morphops", "ktch", "shapes"),
}
# These run only when they are named: they are slow, or need programs that may be absent.
_OPTIONAL_NAMES = ("memory", *SUITES["peers"])


def list_cases(options):
    """Return each selected (task id, route, size). Figures are timed on small inputs only."""
    task_ids = [task_id for task_id in list_task_ids() if task_id in options.only]
    return [
        (task_id, route, size)
        for route, task_id, size in product(options.route, task_ids, SIZES)
        if size in options.size
        and (size == "small" or (route != "figures" and load_task(task_id).inputs))
    ]


def run_cases(options, seed, completed):
    cases = [case for case in list_cases(options) if case not in completed]
    # Each library task gets a new process, for its peak memory. One window serves all tasks.
    batches = {}
    for task_id, route, size in cases:
        key = route, task_id if route == "library" else ""
        batches.setdefault(key, []).append((task_id, route, size))
    for batch in batches.values():
        run_in_new_process("cases", "record_cases", batch, seed, options.timeout, options.results)
    for module, names in SUITES.items():
        for name in names:
            if name in options.only and (case := (name, "suite", "")) not in completed:
                lines = run_in_new_process(module, f"benchmark_{name}", seed)
                print(*lines, sep="\n", flush=True)
                append_record(options.results, case, seed, lines=lines)


def parse_options():
    names = [*list_task_ids(), *(name for names in SUITES.values() for name in names)]
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    default_names = [name for name in names if name not in _OPTIONAL_NAMES]
    parser.add_argument("--only", nargs="+", choices=names, default=default_names, metavar="NAME")
    parser.add_argument("--size", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--route", nargs="*", choices=ROUTES, default=ROUTES[:3])
    parser.add_argument("--seed", type=int, help="by default that of --results, or a new one")
    parser.add_argument("--timeout", type=float, default=60, help="seconds until a run is stopped")
    help = "a file to append to; the cases that succeeded in it are skipped"
    parser.add_argument("--results", type=Path, default=Path("build/benchmarks.jsonl"), help=help)
    parser.add_argument("--rerun", action="store_true", help="skip no selected case")
    parser.add_argument("--report", choices=("wall", "cpu"), help="only print the results")
    return parser.parse_args()


def main():
    options = parse_options()
    options.results.parent.mkdir(parents=True, exist_ok=True)
    records = read_records(options.results)
    if options.report:
        print(format_table(records, list_task_ids(), options.report))
        for record in records.values():
            print(*(f"{line}\n" for line in record.get("lines", ())), sep="", end="")
    else:
        seeds = [record["seed"] for record in records.values()]
        seed = options.seed or (seeds[-1] if seeds else random.randrange(10_000, 100_000))
        print(f"Seed {seed}, {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")
        completed = {case for case, record in records.items() if "error" not in record}
        # An installed program has its bytecode, so commands must not compile it on every run.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        with tempfile.TemporaryDirectory() as directory, Display(size=(1366, 768), color_depth=24):
            os.environ["MORPHO_BENCHMARK_DIRECTORY"] = directory
            run_cases(options, seed, () if options.rerun else completed)
        print(f"Load average {os.getloadavg()[0]:.1f}")
        records = read_records(options.results)
    print(*list_gaps(records), sep="\n")
    return any("error" in record for record in records.values())


if __name__ == "__main__":
    raise SystemExit(main())
