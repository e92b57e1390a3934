"""Saving and opening a project with 1 GB of meshes, and 200 kills during saves."""

import os
import statistics
import tempfile
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

import morpho_core as mc
from morpho_core.landmarks.checks.repairs import build_reflection
from morpho_core.project.file import ProjectFile
from tests.interrupted_saves import kill_during_saves

MESHES, VERTICES = 100, 210_000


def measure_time(work, *arguments):
    wall, cpu = time.perf_counter(), time.process_time()
    work(*arguments)
    return time.perf_counter() - wall, time.process_time() - cpu


def print_times(title, *times):
    wall, cpu = (statistics.median(element) for element in zip(*times, strict=True))
    worst = f", slowest {max(times)[0]:.3f} s" if len(times) > 1 else ""
    print(f"{title}: {wall:.3f} s ({cpu:.3f} s CPU{worst})")


def create_large_sample():
    chance = np.random.default_rng(0)
    meshes = [
        mc.Mesh(chance.random((VERTICES, 3)), chance.integers(0, VERTICES, (2 * VERTICES, 3)))
        for _ in range(MESHES)
    ]
    return mc.Sample(chance.random((MESHES, 50, 3)), meshes=meshes)


def write_baseline(sample, path):
    with path.open("wb") as file:
        for mesh in sample.meshes:
            file.write(mesh.vertices)
            file.write(mesh.faces)
        file.flush()
        os.fsync(file.fileno())


EDITS = {
    "marking a landmark missing": lambda sample, row: sample.marked(row, [0], mc.Status.MISSING),
    "mirroring a 10 MB mesh": lambda sample, row: mc.repaired(
        sample, [build_reflection(sample, row)]
    ),
    "removing a specimen": lambda sample, row: sample.select(range(1, len(sample))),
}


def measure_saving(directory):
    path, sample = directory / "large.morpho", create_large_sample()
    print_times(
        "Baseline, the same bytes to a plain file",
        measure_time(write_baseline, sample, directory / "raw"),
    )
    (directory / "raw").unlink()
    print_times(
        "First save", measure_time(mc.save_project, mc.Project((mc.Item("Scans", sample),)), path)
    )
    print(f"File: {path.stat().st_size / 1e9:.2f} GB")
    del sample
    print_times("Opening, with every hash checked", measure_time(mc.open_project, path))
    with closing(ProjectFile(path)) as file:
        (item,) = file.read().items
        for title, edit in EDITS.items():
            times = []
            for row in range(9):
                item = replace(item, value=edit(item.value, row))
                times.append(measure_time(file.save, mc.Project((item,))))
            print_times(f"Saving after {title}", *times)
    item = replace(item, name="Renamed")
    print_times(
        "save_project after renaming", measure_time(mc.save_project, mc.Project((item,)), path)
    )
    path.unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        measure_saving(Path(temporary))
        outcomes = Counter(kill_during_saves(Path(temporary) / "killed.morpho", 200, 200_000))
        print(
            f"200 kills during saves: {outcomes['old']} left the save before, "
            f"{outcomes['new']} the new one, {outcomes['wrong']} anything else"
        )
