from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc
from morpho_app.tasks import load_task
from morpho_app.tasks.project_runs import run_in_project
from morpho_app.tasks.result_names import (
    find_parent,
    format_nested_name,
    rename_with_results,
    store_result,
)
from tests.simulated import simulate_population


@pytest.fixture(scope="module")
def project():
    sample = mc.Sample(
        simulate_population(np.random.default_rng(0), 8),
        columns={"Genus": ("Pan",) * 4 + ("Homo",) * 4},
        group_by="Genus",
    )
    return mc.Project((mc.Item("Apes", sample, id="apes"),))


def run_pca(project, group="", **settings):
    task, sources = load_task("pca"), {"sample": mc.Ref("apes", group)}
    return run_in_project(project, task, sources, task.settings(**settings), mc.Progress())[-1]


def test_nested_name_omits_the_sample_but_not_a_group(project):
    assert format_nested_name(project, run_pca(project)) == "PCA of shape"
    assert format_nested_name(project, run_pca(project, "Pan")) == "Pan, PCA of shape"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Apes, PCA of shape (Draws: 100)", "Apes, PCA of form"),
        ("Adults, PCA of shape", "Adults, PCA of form"),
        ("Apes, ordination of shape", "Apes, PCA of form"),
        ("Figure 2", "Figure 2"),
    ],
)
def test_replacement_updates_only_a_generated_name(project, name, expected):
    earlier = replace(run_pca(project), name=name)
    updated = store_result(project.with_item(earlier), run_pca(project, space="form"), earlier)
    assert [item.name for item in updated.items] == ["Apes", expected]


def test_renaming_a_sample_renames_its_results(project):
    project = store_result(project, run_pca(project))
    renamed = rename_with_results(project, project.get("apes"), "Hominids")
    assert [item.name for item in renamed.items] == ["Hominids", "Hominids, PCA of shape"]


def test_parent_is_the_input_that_was_computed_from_the_first(project):
    first = run_pca(project)
    second = replace(first, id="second", sources={"a": mc.Ref("apes"), "b": mc.Ref(first.id)})
    assert find_parent(project.with_item(first), second) is first
    assert find_parent(mc.Project(), first) is None
