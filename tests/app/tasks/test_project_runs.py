from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc
from morpho_app.tasks import load_task
from morpho_app.tasks.input_selection import choose_inputs
from morpho_app.tasks.project_runs import link_results_to_tasks, run_in_project


def choose_sources(project, task_id, selected):
    choices = choose_inputs(load_task(task_id), project, selected, {})
    return {choice.input.role: choice.ref for choice in choices if choice.ref}


def run_task(project, task_id, selected, **settings):
    task = load_task(task_id)
    sources = choose_sources(project, task_id, selected)
    for item in run_in_project(project, task, sources, task.settings(**settings), mc.Progress()):
        project = project.with_item(item)
    return project


def edit_sample(project, item_id, edit):
    item = project.get(item_id)
    return project.with_item(replace(item, value=edit(item.value)))


@pytest.fixture(scope="module")
def project():
    rng = np.random.default_rng(0)
    mice = rng.normal(size=(9, 3)) + 0.02 * rng.normal(size=(200, 9, 3))
    samples = {
        "mice": mc.Sample(mice),
        "mouse": mc.Sample(mice[:1] + 0.1, ["Mouse"]).marked(0, [0], mc.Status.MISSING),
        "crania": mc.simulated_crania(),
        "fossil": mc.simulated_fossil(),
    }
    return mc.Project(tuple(mc.Item(name, sample, id=name) for name, sample in samples.items()))


@pytest.fixture(scope="module")
def reconstructed(project):
    return run_task(project, "reconstruct", mc.Ref("fossil"), error_study=False)


@pytest.mark.parametrize(
    ("task_id", "selected", "expected"),
    [
        ("pca", "fossil", ["crania", "fossil"]),
        ("pca", "mouse", ["mice", "mouse"]),
        ("reconstruct", "crania", ["fossil", "crania"]),
        ("reconstruct", "mice", ["mouse", "mice"]),
    ],
)
def test_default_inputs_follow_the_selection(project, task_id, selected, expected):
    sources = choose_sources(project, task_id, mc.Ref(selected))
    assert [ref.item for ref in sources.values()] == expected


def test_selected_result_stands_for_its_data(reconstructed):
    sources = choose_sources(reconstructed, "pca", mc.Ref(reconstructed.items[-1].id))
    assert sources == {"sample": mc.Ref("crania"), "fossil": mc.Ref("fossil")}


def test_selected_group_narrows_the_input_and_a_specimen_does_not(project):
    crania = project["crania"]
    group = mc.Ref("crania", group=crania.groups[0])
    assert choose_sources(project, "pca", group)["sample"] == group
    specimen = mc.Ref("crania", specimen=crania.names[0])
    assert choose_sources(project, "pca", specimen)["sample"] == mc.Ref("crania")


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda sample: sample.with_column("Museum", ["x"] * len(sample)), False),
        (lambda sample: replace(sample, scheme=replace(sample.scheme, wireframe=())), False),
        (lambda sample: replace(sample, notes=("A note.",)), False),
        (lambda sample: replace(sample, coordinates=sample.coordinates + 1e-6), True),
        (lambda sample: replace(sample, scheme=replace(sample.scheme, pairs=())), True),
        (lambda sample: replace(sample, unit="cm"), True),
        (lambda sample: replace(sample, individual_by=sample.group_by), True),
    ],
)
def test_result_is_stale_only_when_a_used_part_changes(reconstructed, tmp_path, edit, expected):
    edited = edit_sample(reconstructed, "crania", edit)
    mc.save_project(edited, tmp_path / "edited.morpho")
    for project in (edited, mc.open_project(tmp_path / "edited.morpho")):
        assert project.is_out_of_date(project.items[-1]) == expected


def test_result_of_an_earlier_release_gains_its_dependencies(reconstructed):
    item = reconstructed.items[-1]
    linked = link_results_to_tasks(reconstructed.with_item(replace(item, task="", dependencies={})))
    assert (linked.items[-1].task, linked.items[-1].dependencies) == (item.task, item.dependencies)


def test_stale_estimates_are_computed_again_before_the_surface(reconstructed):
    estimates_id = reconstructed.items[-1].id
    landmark = int(np.flatnonzero(~reconstructed["fossil"].missing[0])[0])
    edited = edit_sample(
        reconstructed, "fossil", lambda sample: sample.marked(0, [landmark], mc.Status.MISSING)
    )
    project = run_task(edited, "complete_surface", mc.Ref("fossil"))
    assert project.items[-1].sources["estimates"] == mc.Ref(estimates_id)
    assert project.get(estimates_id).value.sample.estimated_mask[0, landmark]
    assert not any(map(project.is_out_of_date, project.items))


def test_stale_source_without_its_data_is_named(reconstructed):
    task = load_task("complete_surface")
    sources = {"damaged": mc.Ref("fossil"), "estimates": mc.Ref(reconstructed.items[-1].id)}
    project = reconstructed.without_item("crania")
    with pytest.raises(mc.MorphoError, match="cannot be run again because its data were removed"):
        run_in_project(project, task, sources, task.settings(), mc.Progress())
