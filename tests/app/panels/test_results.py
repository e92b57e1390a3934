"""Out-of-date results in the results panel."""

from dataclasses import replace

import numpy as np

import morpho_core as mc
from morpho_core.surfaces.processing.decimation import decimate


def test_result_goes_out_of_date_and_runs_again_in_place(user_with_apes):
    user, results = user_with_apes, user_with_apes.window.results
    first_result = user.run_task()
    result_id, apes = user.document.item.id, user.get_item("Apes")
    user.document.edit_sample(apes, apes.value.select(range(6)), "remove")
    user.wait_until_idle()
    assert results.stale_label.text() == "Out of date. Its data have changed."
    user.trigger_command("editing.undo")
    assert not results.stale_label.isVisible()

    user.trigger_command("editing.redo")
    user.click(results.again_button)
    assert user.document.project.get(result_id).value.reference_sizes.tolist() == [6]
    assert not results.stale_label.isVisible()
    user.trigger_command("editing.undo")
    assert user.document.project.get(result_id).value is first_result


def test_removed_input_is_named_and_not_substituted(user_with_apes):
    user, results = user_with_apes, user_with_apes.window.results
    first_result = user.run_task()
    user.document.apply_edit(user.document.project.without_item(user.get_item("Apes").id), "remove")
    user.wait_until_idle()
    assert "removed or left out: Reference" in results.stale_label.text()
    user.click(results.again_button)
    assert results.current_result[1] is first_result


def test_run_again_reruns_chain_in_reopened_project(user):
    crania, fossil = mc.simulated_crania().select(range(8)), mc.simulated_fossil()
    crania = replace(crania, meshes=(decimate(crania.meshes[0], 1500), *[None for _ in range(7)]))
    user.add_samples(
        {"Crania": crania, "Fossil": fossil.with_mesh(0, decimate(fossil.meshes[0], 1500))}
    )
    user.run_task("reconstruct", method="tps", error_study=False)
    reconstruction_id = user.document.item.id
    user.run_task("complete_surface")
    assert reconstruction_id in [ref.item for ref in user.document.item.sources.values()]
    item = user.get_item("Fossil")
    landmark_index = int(np.flatnonzero(~fossil.missing[0])[0])
    user.document.edit_sample(
        item, item.value.marked(0, [landmark_index], mc.Status.MISSING), "mark"
    )
    path = user.stub_save_dialog("fossil.morpho")
    user.trigger_command("project.save")
    user.trigger_command("project.new")
    user.drop_files(path)

    user.click(user.window.results.again_button)
    project = user.document.project
    assert len(project.items) == 4 and not any(map(project.is_out_of_date, project.items))
    assert project.get(reconstruction_id).value.sample.estimated_mask[0, landmark_index]
