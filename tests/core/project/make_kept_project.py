"""Makes the kept project of the current format: every task, run on its simulated example.

    uv run python -m tests.core.project.make_kept_project

Once its format has been released, a kept project is never made again.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import morpho_core as mc
from morpho_app.tasks import load_all_tasks, load_task
from morpho_app.tasks.input_selection import choose_inputs, describe_missing_input
from morpho_app.tasks.project_runs import run_in_project
from morpho_core.project.schema import FORMAT_VERSION
from tests.core.project.kept_attachments import add_attachments

# The most faces and scans in an example. A task that refuses one size gets the next.
SIZES = ((500, 5), (600, 8), (2500, 16), (10**9, 10**9))


@cache
def decimate_mesh(mesh, max_face_count):
    if mesh is None or len(mesh.faces) <= max_face_count:
        return mesh
    return mc.decimate(mesh, max_face_count // 2)


def shrink_sample(sample, max_face_count, max_scan_count):
    if all(sample.meshes) and len(sample) > max_scan_count:
        sample = sample.select(np.linspace(0, len(sample) - 1, max_scan_count).round().astype(int))
    return replace(
        sample, meshes=tuple(decimate_mesh(mesh, max_face_count) for mesh in sample.meshes)
    )


class ProjectBuilder:
    def __init__(self):
        self.project = mc.Project()
        # Items by what they were made from, so that tasks share their data and earlier results.
        self.known = {}

    def run_example(self, task):
        for size in SIZES:
            samples = []
            for name, example in task.create_example().items():
                sample = shrink_sample(example, *size)
                item = mc.Item(name, sample, imported=sample)
                samples.append(self.known.setdefault(sample.fingerprint, item))
            try:
                built = self.run(task, mc.Project(tuple(samples)))
                break
            except mc.MorphoError:
                if size == SIZES[-1]:
                    raise
        for item in built.items:
            self.project = self.project.with_item(item)

    def run(self, task, project):
        for task_input in task.inputs:
            built = [item.task for item in project.items]
            if (
                task_input.source_task
                and not task_input.optional
                and task_input.source_task not in built
            ):
                project = self.run(load_task(task_input.source_task), project)
        choices = choose_inputs(task, project, mc.Ref(""), {})
        if missing_input := describe_missing_input(choices):
            raise mc.MorphoError(f"{task.id}: {missing_input}")
        sources = {choice.input.role: choice.ref for choice in choices if choice.ref}
        key = task.id, *sources.values()
        if key not in self.known:
            item = run_in_project(project, task, sources, task.settings(), mc.Progress())[-1]
            self.known[key] = replace(item, name=task.title)
        return project.with_item(self.known[key])


def create_edited_item():
    """One that uses what no example does: withheld landmarks, exclusion and its imported form."""
    imported = replace(mc.simulated_crania().select(range(4)), meshes=())
    sample = imported.marked(0, [1], mc.Status.DISTORTED).with_column("Âge", ["=1", "2", "", "4"])
    sample = sample.marked(1, [2], mc.Status.PLACED)
    sample = replace(sample, individual_by="Âge")
    return mc.Item("Edited", sample, imported=imported, excluded=frozenset(sample.names[3:]))


if __name__ == "__main__":
    maker, seen = ProjectBuilder(), {}
    for task in load_all_tasks():
        maker.run_example(task)
        before = sum(array.nbytes for array in seen.values())
        for item in maker.project.items:
            seen |= item.value.pack()[1]
        print(f"{task.id}: {(sum(a.nbytes for a in seen.values()) - before) / 1000:,.0f} kB")
    path = Path(__file__).with_name(f"format_{FORMAT_VERSION}.morpho")
    path.unlink(missing_ok=True)
    photographs = mc.Item("Photographs", mc.simulate_photographs(1))
    project = add_attachments(maker.project).with_item(photographs)
    mc.save_project(project.with_item(create_edited_item()), path)
    print(f"{path.name}: {path.stat().st_size / 1e6:.1f} MB")
