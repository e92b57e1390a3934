"""Kills a process while it saves, and sees what the project file holds afterwards."""

import multiprocessing
import random
import time
from contextlib import closing
from pathlib import Path

import numpy as np

import morpho_core as mc
from morpho_core.project.file import ProjectFile


def create_numbered_project(step, vertex_count):
    """Each step changes the landmarks and one of three meshes, whose size varies."""

    def mesh(seed):
        points = np.random.default_rng(seed).random((vertex_count * (1 + seed % 2), 3))
        return mc.Mesh(points, [[0, 1, 2]])

    sample = mc.Sample(np.full((3, 4, 3), step), meshes=[mesh(step + i) for i in range(3)])
    return mc.Project((mc.Item(str(step), sample),))


def _save_repeatedly(path, step, vertex_count, started, finished):
    file = ProjectFile(path)
    file.read()
    while True:
        step += 1
        project = create_numbered_project(step, vertex_count)
        if step % 4 == 0:
            # As after Save as: the whole file is written anew.
            file.close()
            Path(path).touch()
        started.value = step
        file.save(project)
        finished.value = step


def kill_during_saves(path, kill_count, vertex_count):
    """For each kill inside a save: "old" or "new" for the state found, or else "wrong"."""
    methods = multiprocessing.get_all_start_methods()
    context = multiprocessing.get_context("forkserver" if "forkserver" in methods else "spawn")
    context.set_forkserver_preload([__name__])
    chance = random.Random(0)
    began = time.perf_counter()
    mc.save_project(create_numbered_project(0, vertex_count), path)
    span = 3 * min(time.perf_counter() - began, 0.1)
    step, outcomes = 0, []
    while len(outcomes) < kill_count:
        started, finished = context.RawValue("i", step), context.RawValue("i", step)
        process = context.Process(
            target=_save_repeatedly, args=(path, step, vertex_count, started, finished)
        )
        process.start()
        while started.value == step and process.is_alive():
            time.sleep(0.001)
        time.sleep(chance.uniform(0, span))
        assert process.is_alive()
        process.kill()
        process.join()
        with closing(ProjectFile(path)) as file:
            (item,) = file.read().items
            assert file.acquire_lock() == ""
        step = int(item.name)
        whole = (
            item.value.fingerprint
            == create_numbered_project(step, vertex_count).items[0].value.fingerprint
        )
        if not whole or step not in (finished.value, started.value):
            outcomes.append("wrong")
        elif started.value > finished.value:
            outcomes.append("old" if step == finished.value else "new")
    return outcomes
