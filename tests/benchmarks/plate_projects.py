"""Projects of real data, with the results from which three reference plates are made."""

from dataclasses import replace

import numpy as np

import morpho_core as mc
from morpho_app.tasks import load_task
from morpho_app.tasks.project_runs import run_in_project
from morpho_core.landmarks.orientation import estimate_anatomical_axes
from morpho_core.model.progress import SILENT
from morpho_core.project.contents import Item, Project, Ref
from tests.shared_data import get_data_path, read_landmark_table


def add_sample(project, name, sample):
    return project.with_item(Item(name, sample, id=name, imported=sample))


def add_result(project, name, task_id, sources, **settings):
    task = load_task(task_id)
    refs = {role: Ref(item_id) for role, item_id in sources.items()}
    (item,) = run_in_project(project, task, refs, task.settings.from_values(**settings), SILENT)
    return project.with_item(replace(item, id=name))


def read_apes():
    names, groups, coordinates = read_landmark_table("ape_crania")
    return mc.Sample(coordinates, names, columns={"Genus": groups}, group_by="Genus", unit="mm")


def read_gorilla(name):
    landmarks = mc.read_landmarks(get_data_path("landmarks/original/Gorilla_template_LM1.json"))
    mesh = mc.read_mesh(get_data_path("landmarks/original/Gor_template_low_res.ply"))
    return mc.Sample(landmarks.coordinates, (name,), meshes=(replace(mesh, unit="mm"),), unit="mm")


def create_pca_project():
    """The fossil is an orangutan without its 22 most anterior landmarks, left out of the sample."""
    apes = read_apes()
    index = apes.group_members["Pongo"][0]
    fossil = mc.Sample(apes.coordinates[[index]], ("Fossil",), unit="mm")
    lost_indices = np.argsort(fossil.coordinates[0, :, 1])[:22]
    project = add_sample(Project(), "Apes", apes.select(np.arange(len(apes)) != index))
    project = add_sample(project, "Fossil", fossil.marked(0, lost_indices, mc.Status.MISSING))
    project = add_sample(project, "Gorilla scan", read_gorilla("Gorilla template"))
    return add_result(project, "pca", "pca", {"sample": "Apes", "fossil": "Fossil"})


def create_skull_project():
    """A gorilla's cranium, without the bone and landmarks around its left orbit."""
    gorilla = read_gorilla("Broken gorilla")
    points, mesh = gorilla.coordinates[0], gorilla.meshes[0]
    axes = estimate_anatomical_axes(points, gorilla.scheme, mesh)
    center, radius = points[np.argmax(points @ (axes[0] - 0.3 * axes[1] + 0.7 * axes[2]))], 52
    is_lost = np.linalg.norm(mesh.vertices - center, axis=1) < radius
    used_indices, faces = np.unique(
        mesh.faces[~is_lost[mesh.faces].any(axis=1)], return_inverse=True
    )
    broken_mesh = mc.Mesh(mesh.vertices[used_indices], faces.reshape(-1, 3), unit="mm")
    lost_indices = np.flatnonzero(np.linalg.norm(points - center, axis=1) < radius)
    broken = gorilla.with_mesh(0, broken_mesh).marked(0, lost_indices, mc.Status.MISSING)
    project = add_sample(add_sample(Project(), "Apes", read_apes()), "Broken gorilla", broken)
    sources = {"damaged": "Broken gorilla", "reference": "Apes"}
    project = add_result(project, "landmarks", "reconstruct", sources)
    sources = {"damaged": "Broken gorilla", "estimates": "landmarks"}
    return add_result(project, "surface", "complete_surface", sources)


def create_dimorphism_project():
    project = Project()
    for name, file_name in (
        ("Australopithecus", "australopithecus_postcrania.csv"),
        ("Living hominids", "australopithecus_comparative_known_sex.csv"),
    ):
        sample = mc.read_table(get_data_path(f"dimorphism/{file_name}"))
        project = add_sample(project, name, replace(sample, group_by="Taxon"))
    sources = {"measurements": "Australopithecus", "reference": "Living hominids"}
    return add_result(project, "pdpeak", "dimorphism", sources, variable="FEMHEAD")
