"""Time and memory measurement for the benchmark command. Linux only."""

import multiprocessing
import os
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from morpho_app.tasks import load_all_tasks


@dataclass
class Cost:
    """Times are in seconds. Only some routes fill in the fields after `peak_mb`.

    `stall_without_frames` leaves out the time in which the 3D view is drawn.
    """

    wall: float = 0.0
    cpu: float = 0.0
    peak_mb: float = 0.0
    stall: float = 0.0
    stall_without_frames: float = 0.0
    cancel: float = 0.0
    finished: bool = True

    def __str__(self):
        parts = [
            f"{'' if self.finished else 'stopped after '}{self.wall:.3f} s ({self.cpu:.3f} CPU)",
            f"{self.peak_mb:,.0f} MB",
        ]
        if self.stall:
            stalls = 1000 * self.stall, 1000 * self.stall_without_frames
            parts.append("stall {:.0f} ms ({:.0f} without frames)".format(*stalls))
        if self.cancel:
            parts.append(f"Cancel {self.cancel:.2f} s")
        return ", ".join(parts)


def read_memory_mb(field="VmRSS"):
    """Return this process's resident size, or its peak if `field` is "VmHWM"."""
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


@contextmanager
def measure_cost():
    # Reset the peak resident size to the current one.
    Path("/proc/self/clear_refs").write_text("5")
    cost, start, cpu_start = Cost(), time.perf_counter(), time.process_time()
    yield cost
    cost.wall, cost.cpu = time.perf_counter() - start, time.process_time() - cpu_start
    cost.peak_mb = read_memory_mb("VmHWM")


def measure_median_cost(work, repeats=5):
    """Return the cost of the median run by wall time, after one warm-up run."""
    costs = []
    for _ in range(repeats + 1):
        with measure_cost() as cost:
            work()
        costs.append(cost)
    return sorted(costs[1:], key=lambda cost: cost.wall)[repeats // 2]


def get_benchmark_directory():
    """Return the benchmark command's temporary directory."""
    return Path(os.environ["MORPHO_BENCHMARK_DIRECTORY"])


def create_scratch_directory():
    return Path(tempfile.mkdtemp(dir=get_benchmark_directory()))


def reset_cache_directory():
    """Use an empty cache, so that surface comparisons are recomputed."""
    os.environ["MORPHO_HOME"] = str(create_scratch_directory())


def use_shared_cache_directory():
    """Use the cache in which the comparisons that other tasks build on are kept."""
    os.environ["MORPHO_HOME"] = str(get_benchmark_directory() / "shared-cache")


def _collect_results(module, function, *arguments):
    return list(getattr(import_module(f"tests.benchmarks.{module}"), function)(*arguments))


def run_in_new_process(*call):
    """Run `call` with fresh memory and caches, and with the tasks already imported."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([type(task).__module__ for task in load_all_tasks()])
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(_collect_results, *call).result()
