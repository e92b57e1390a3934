"""Reading files: speed, scaling and refusals. `--large` adds the largest real use."""

import multiprocessing
import sys
import tempfile
import time
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np

import morpho_core as mc
from tests.core.io.test_bad_input import OVERSIZED_FILES, make_file
from tests.shared_data import DATA


def measure_cpu_seconds(function, repeats=3):
    """Return the minimum CPU time of a few runs."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def measure_peak_megabytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def write_landmark_file(directory, suffix, specimen_count, landmark_count=100):
    points = np.random.default_rng(0).normal(size=(specimen_count, landmark_count, 3)).round(4) * 64
    path = directory / f"{specimen_count}{suffix}"
    if suffix == ".long.csv":
        numbers = np.indices((specimen_count, landmark_count)).reshape(2, -1).T + 1
        rows = np.column_stack([numbers, points.reshape(-1, 3)])
        np.savetxt(path, rows, "%.10g", ",", header="specimen,landmark,x,y,z", comments="")
    elif suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in mc.write_landmarks(points, path.with_suffix(".fcsv")).iterdir():
                archive.write(file, file.name)
    else:
        mc.write_landmarks(points, path)
    return path


def write_grid_mesh(directory, suffix, face_count):
    side = round((face_count / 2) ** 0.5) + 1
    x, y = np.indices((side, side), np.float32).reshape(2, -1)
    corner = (np.arange(side - 1)[:, None] * side + np.arange(side - 1)).reshape(-1, 1)
    triangles = (corner + np.array([0, side, 1, 1, side, side + 1])).reshape(-1, 3)
    vertices = np.column_stack([x, y, np.sin(x / 9) * np.cos(y / 7)]) / 16
    mc.write_mesh(mc.Mesh(vertices, triangles), directory / f"{face_count}{suffix}")
    return directory / f"{face_count}{suffix}"


def report_scaling(title, small_path, large_path):
    readers = [lambda path=path: mc.read_files(path) for path in (small_path, large_path)]
    # Alternating exposes both sizes to the same load on the machine.
    times = np.min(
        [[measure_cpu_seconds(function, 1) for function in readers] for _ in range(3)], axis=0
    )
    peaks = [measure_peak_megabytes(function) for function in readers]
    print(
        f"{title:10} {times[1]:5.2f} s, {peaks[1]:4.0f} MB: {times[1] / times[0]:4.1f} times the "
        f"time and {peaks[1] / peaks[0]:4.1f} times the memory of a tenth of the data"
    )


def read_once(path):
    import resource

    read = mc.read_files
    cpu_seconds = measure_cpu_seconds(lambda: read(path).samples.popitem(), 1)
    return cpu_seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def report_large_files(directory):
    for title, write_file in {
        "5,000 × 2,000 CSV": lambda: write_landmark_file(directory, ".csv", 5000, 2000),
        "20 million faces, PLY": lambda: write_grid_mesh(directory, ".ply", 20_000_000),
    }.items():
        path = write_file()
        with multiprocessing.get_context("forkserver").Pool(1) as pool:
            print("{}: {:.1f} s, {:.1f} GB".format(title, *pool.apply(read_once, [path])))
        path.unlink()


def main(directory):
    import pyvista

    mice = DATA / "landmarks/original/converted_LMs.zip"
    print(
        f"431 zipped mouse files: {measure_cpu_seconds(lambda: mc.read_landmarks(mice), 5):.2f} s"
    )
    for suffix in (".csv", ".long.csv", ".tps", ".nts", ".txt", ".zip"):
        report_scaling(
            suffix,
            write_landmark_file(directory, suffix, 100),
            write_landmark_file(directory, suffix, 1000),
        )
    table = directory / "1000.csv"
    loadtxt_seconds = measure_cpu_seconds(
        lambda: np.loadtxt(table, delimiter=",", skiprows=1, usecols=range(1, 301))
    )
    print(f"numpy.loadtxt on the same CSV: {loadtxt_seconds:.2f} s")
    for suffix in mc.MESH_FORMATS:
        report_scaling(
            suffix,
            write_grid_mesh(directory, suffix, 50_000),
            write_grid_mesh(directory, suffix, 500_000),
        )
    for suffix in mc.MESH_FORMATS:
        path = write_grid_mesh(directory, suffix, 5_000_000)
        morpho_seconds, vtk_seconds = (
            measure_cpu_seconds(lambda r=r, p=path: r(p), 1) for r in (mc.read_mesh, pyvista.read)
        )
        print(f"5 million faces, {suffix}: {morpho_seconds:.2f} s; VTK {vtk_seconds:.2f} s")
        path.unlink()
    over_limit_files = {
        "many.csv": b"id,x1,y1,x2,y2\n" + b"a,1.5,2.5,3.5,4.5\n" * 2_000_000,
        "many.tps": b"LM=2\n1.5 2.5\n3.5 4.5\n" * 2_000_000,
    }
    paths = [
        make_file(directory / name, content)
        for name, content in (OVERSIZED_FILES | over_limit_files).items()
    ]
    slowest = max(
        measure_cpu_seconds(lambda path=path: mc.read_files(path).problems[0]) for path in paths
    )
    print(f"slowest of {len(paths)} refusals: {slowest:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        (report_large_files if "--large" in sys.argv else main)(Path(name))
