"""From files to HBDD, for as many simulated teeth as the argument says."""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import morpho_core as mc

VERTEX_COUNT = 5000


def write_teeth(specimen_count, directory):
    teeth = mc.simulated_molars(specimen_count, seed=7, vertices=VERTEX_COUNT)
    mc.write_meshes(teeth, directory)
    return dict(zip(teeth.names, teeth.groups, strict=True))


def measure_time(title, function):
    wall_seconds, cpu_seconds = time.perf_counter(), time.process_time()
    result = function()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    wall_seconds, cpu_seconds = (
        time.perf_counter() - wall_seconds,
        time.process_time() - cpu_seconds,
    )
    print(
        f"{title:14}{wall_seconds:7.1f} s {cpu_seconds:7.1f} CPU s, peak so far {peak:.2f} GB",
        flush=True,
    )
    return result


def compute_hbdd(directory, groups):
    (teeth,) = measure_time("Read", lambda: mc.read_files([directory])).samples.values()
    labels = tuple(groups[name] for name in teeth.names)
    teeth = replace(teeth, columns={"Kind": labels}, group_by="Kind")
    # Small runs use near neighbours too, so that the sizes can be compared.
    space = measure_time("Compare", lambda: mc.compare_surfaces(teeth, all_pairs_up_to=50))
    return measure_time("HBDD", lambda: mc.horizontal_diffusion(space))


def main(specimen_count):
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory) / "teeth"
        # Another process makes the files, so that its memory is not counted.
        with ProcessPoolExecutor(1) as pool:
            groups = pool.submit(write_teeth, specimen_count, directory).result()
        print(f"{specimen_count} teeth of {VERTEX_COUNT} vertices")
        result = measure_time("Files to HBDD", lambda: compute_hbdd(directory, groups))
    print(f"{len(result.space.maps.pairs)} pairs mapped.", result.headline())
    print(result.tabulate_separation().rows)
    if "--template" in sys.argv:
        measure_time("Template", lambda: result.template)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
