import argparse
from dataclasses import replace

import pytest
from PySide6.QtWidgets import QDialogButtonBox

import morpho_core as mc
from morpho_app.batch import analysis
from morpho_app.features.preferences.dialog import PreferencesDialog
from morpho_app.rendering.outputs import write_result_files
from morpho_app.services.scheduler import SCHEDULER
from morpho_app.tasks import load_task
from morpho_app.tasks.comparison.common import create_backend


def test_run_collection_tasks_through_to_pca(user):
    teeth = mc.simulated_molars(6, vertices=900)
    groups = ("$a$", "<b>/c", "") * 2
    user.add_samples({"Teeth": replace(teeth, columns={"Kind": groups}, group_by="Kind")})
    user.run_task("compare")
    assert "by HBDD" in user.run_task("diffusion", eigenvectors=20).headline()
    next_steps = user.window.results.follow_ups.itemAt(0).widget().menu()
    user.trigger_menu_entry(next_steps, "Use the published time")
    assert user.window.results.current_result[1].diffusion.time_source == "deepest"
    user.click(user.window.results.follow_ups.itemAt(0).widget())
    template = user.window.results.current_result[1]
    write_result_files(load_task("template"), template, user.directory, "")
    assert len([*(user.directory / "mean-shapes").iterdir()]) == 3

    write_result_files(load_task("segment"), user.run_task("segment", count=4), user.directory, "")
    assert len([*(user.directory / "segments-as-meshes").iterdir()]) == 6 * 4
    assert user.run_task("group_difference", first="<b>/c").second.name == "$a$"
    user.run_task("collection_landmarks", count=12)
    user.click(user.window.results.follow_ups.itemAt(0).widget())
    assert user.run_task("pca").sample.landmark_count == 12
    assert not user.message


def test_run_published_methods(user):
    user.add_samples({"Teeth": mc.simulated_molars(4, vertices=500)})
    assert "Möbius search" in user.run_task("compare", distance="cp-conformal").methods_text()
    template = user.run_task("template", method="spectral", vertices=500, repeats=0)
    user.select_option(user.window.results.chart_box, "Diffusion coordinates")
    task = load_task("template")
    assert len(task.list_charts(template, "")[-1].tabulate().rows) == 2 * 256
    assert (
        "segments are on all 4" in user.run_task("segment", method="spectral", count=3).headline()
    )
    assert not user.message


def test_scheduler_preference_validates_persists_and_clears(user, monkeypatch):
    monkeypatch.setattr(SCHEDULER, "address", "")

    def enter_address(text):
        user.trigger_command("preferences.show")
        dialog = user.window.findChildren(PreferencesDialog)[-1]
        dialog.address.setText(text)
        user.click(dialog.buttons.button(QDialogButtonBox.StandardButton.Ok))
        return dialog

    dialog = enter_address("my cluster")
    assert (
        "not a scheduler's address" in dialog.problem.text() and create_backend().executor is None
    )
    dialog.reject()
    enter_address(" 127.0.0.1:8786 ")
    user.close_window()
    SCHEDULER.address = ""
    user.open_window()
    assert create_backend().executor.address == "tcp://127.0.0.1:8786"
    enter_address("")
    assert create_backend().executor is None


@pytest.mark.parametrize(("task", "has_flag"), [("align", True), ("segment", True), ("pca", False)])
def test_only_pairwise_commands_have_scheduler_flag(task, has_flag):
    parser = argparse.ArgumentParser()
    analysis.add_arguments(parser, load_task(task))
    assert ("--scheduler" in parser.format_help()) == has_flag
