"""When the message bar is cleared."""

import threading

import pytest

import morpho_core as mc

TABLE = mc.Sample(columns={"Size": ("10.1", "11.9")})


def raise_error(progress):
    raise mc.MorphoError("The disk is full.")


def save_project(user):
    user.stub_save_dialog("teeth.morpho")
    user.trigger_command("project.save")


def export_data(user):
    user.stub_save_dialog("teeth.csv")
    user.trigger_command("export.data")


def edit_cell(user):
    user.click_cell(user.window.data.specimens.grid, 0, 1)
    user.type_in_cell(user.window.data.specimens.grid, "9")


def undo_edit(user):
    user.trigger_command("editing.undo")


def test_invalid_file_shows_error_and_adds_nothing(user):
    path = user.directory / "skull.tps"
    path.write_text("LM=3\n1 2\n3 four\n5 6\n")
    user.drop_files(path)
    assert "skull.tps" in user.message
    assert not user.document.project.items


@pytest.mark.parametrize("succeed", [save_project, export_data, edit_cell, undo_edit])
def test_success_clears_failed_save_message(user, succeed):
    user.add_samples({"Teeth": TABLE})
    (user.directory / "file").touch()
    user.stub_save_dialog("file/teeth.morpho")
    user.trigger_command("project.save")
    assert "teeth.morpho" in user.message
    succeed(user)
    assert not user.message


def test_job_started_before_failure_does_not_clear_it(user):
    release = threading.Event()
    jobs = user.window.jobs
    jobs.start(
        "Reading", lambda _: release.wait(30), lambda _: user.document.add_samples({"T": TABLE})
    )
    jobs.start("Saving", raise_error)
    user.qtbot.waitUntil(lambda: bool(user.message))
    release.set()
    user.wait_until_idle()
    assert user.document.project.items and user.message == "The disk is full."


def test_background_job_clears_only_its_own_failure(user):
    user.window.jobs.start("", raise_error, key="drawing")
    user.wait_until_idle()
    user.window.jobs.start("", lambda _: None, key="other")
    user.wait_until_idle()
    assert user.message
    user.window.jobs.start("", lambda _: None, key="drawing")
    user.wait_until_idle()
    assert not user.message
