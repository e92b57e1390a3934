"""One task through the library or the command line. Each route returns a `Cost`."""

import subprocess
import sys
import time
from itertools import pairwise

from morpho_app.batch.analysis import run_task
from morpho_app.tasks import load_task
from morpho_core.io.landmarks.templates import LandmarkTemplate, write_template
from morpho_core.model.errors import Cancelled, MorphoError
from morpho_core.model.progress import SILENT, Progress
from morpho_core.project.contents import Item, Project
from tests.benchmarks.inputs import make_task_samples, write_samples
from tests.benchmarks.measuring import (
    Cost,
    create_scratch_directory,
    measure_cost,
    reset_cache_directory,
    use_shared_cache_directory,
)

# Runs `morpho` and prints its CPU time and peak memory; rusage would include the parent's peak.
_MORPHO = """
import sys, time
from morpho_app.cli import main
failure = main()
print(time.process_time(), open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
sys.exit(failure)
"""


def _create_project(samples):
    return Project(tuple(Item(name, sample) for name, sample in samples.items()))


def prepare_cache(task, samples):
    """Empty the cache, or, if `task` builds on a comparison, fill it with that comparison."""
    if not any(task_input.source_task and not task_input.optional for task_input in task.inputs):
        reset_cache_directory()
        return
    use_shared_cache_directory()
    compare = load_task("compare")
    run_task(compare, _create_project(samples), compare.settings(), SILENT)


def time_library(task, samples, timeout):
    """Return the cost, with `cancel` as the longest interval between cancellation checks."""
    prepare_cache(task, samples)
    check_times = [time.perf_counter()]

    def is_timed_out():
        check_times.append(time.perf_counter())
        return check_times[-1] - check_times[0] > timeout

    with measure_cost() as cost:
        try:
            progress = Progress(cancelled=is_timed_out)
            run_task(task, _create_project(samples), task.settings(), progress)
        except Cancelled:
            cost.finished = False
    cost.cancel = max(b - a for a, b in pairwise([*check_times, time.perf_counter()]))
    return cost


def warm_up_library(task, seed, timeout):
    """Load the compiled code, which only the command line and the window count."""
    time_library(task, make_task_samples(task, "small", seed + 1000)[1], timeout)


def time_command(task, samples, timeout, figure_format="none"):
    """Time from starting Python to the last file written."""
    directory = create_scratch_directory()
    arguments = write_samples(samples, directory)
    for sample in samples.values():
        if sample.scheme.surface_points or (sample.scheme.pairs and task.job == "reconstruct"):
            template_path = directory / "template.json"
            write_template(LandmarkTemplate("Template", sample.scheme), template_path)
            arguments += ["--landmark-template", template_path]
    if task.id in ("integration", "modularity"):
        # A table has no regions, so the blocks are typed.
        regions = next(iter(samples.values())).scheme.regions
        blocks = (
            ",".join(str(index) for index, name in enumerate(regions, 1) if name == region)
            for region in dict.fromkeys(regions)
        )
        arguments += ["--blocks", ";".join(blocks)]
    arguments += ["--out", directory / "out", "--figures", figure_format]
    prepare_cache(task, samples)
    command = [sys.executable, "-c", _MORPHO, task.id, *arguments]
    start = time.perf_counter()
    try:
        process = subprocess.run(command, capture_output=True, text=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        return Cost(timeout, timeout, finished=False)
    if process.returncode:
        raise MorphoError(process.stderr)
    cpu_seconds, peak_kb = map(float, process.stdout.split()[-2:])
    return Cost(time.perf_counter() - start, cpu_seconds, peak_kb / 1000)


def time_figures(task, samples, timeout):
    return time_command(task, samples, timeout, "pdf")
