import shutil
import sqlite3
import threading
from contextlib import closing
from dataclasses import replace

import pytest
from PySide6.QtWidgets import QToolButton

import morpho_core as mc
from morpho_app.features.project import autosaver
from morpho_app.features.project.storage import Storage
from morpho_app.state.landmark_edits import toggle_missing
from morpho_core.project.file import ProjectFile
from tests.app.questions import stub_message_boxes


@pytest.fixture
def path(user, monkeypatch):
    """A project that has just been saved."""
    monkeypatch.setattr(autosaver, "DELAY_MS", 20)
    user.add_samples({"Fossil": replace(mc.simulated_fossil(), meshes=())})
    assert user.window.isWindowModified()
    path = user.stub_save_dialog("Crânes & dents.morpho")
    user.trigger_command("project.save")
    return path


def edit(user):
    sample = user.document.item.value
    toggle_missing(user.document, int(sample.missing[0].argmin()))
    user.wait_until_idle()
    return user.document.item.value.fingerprint


def saved(path):
    return mc.open_project(path)["Fossil"].fingerprint


def test_saving_opening_and_the_mark_of_unsaved_work(user, path):
    window = user.window
    assert window.windowTitle().startswith("Crânes & dents") and not window.isWindowModified()
    edit(user)
    assert window.isWindowModified()
    user.document.undo_stack.undo()
    assert not window.isWindowModified()

    edited = edit(user)
    asked = stub_message_boxes(user, "Cancel", "Save")
    user.trigger_command("project.new")
    assert user.document.project.items
    user.trigger_command("project.new")
    assert len(asked) == 2 and not user.document.project.items
    assert saved(path) == edited

    buttons = window.welcome.findChildren(QToolButton)
    user.click(next(b for b in buttons if b.text() == "Crânes && dents" and b.isVisible()))
    assert user.document.item.value.fingerprint == edited
    assert not window.isWindowModified() and not user.message

    edit(user)
    stub_message_boxes(user, "Don't save")
    user.drop_files(path)
    assert user.document.item.value.fingerprint == edited and not user.message


def test_closing_waits_for_the_save_and_stays_open_if_it_fails(user, path):
    edited = edit(user)
    path.chmod(0o444)
    stub_message_boxes(user, "Save", "Save")
    user.window.close()
    user.wait_until_idle()
    assert user.window.isVisible() and "read-only" in user.message
    path.chmod(0o644)
    user.window.close()
    user.qtbot.waitUntil(user.window.isHidden)
    assert saved(path) == edited
    assert list(autosaver.get_recovery_directory().iterdir()) == []


def test_closing_asks_before_it_stops_a_job(user, path):
    release = threading.Event()
    user.window.jobs.start("Exporting", lambda _: release.wait(30))
    asked = stub_message_boxes(user, "Wait")
    user.window.close()
    release.set()
    assert user.window.isVisible() and asked == ["“Exporting” has not finished. Stop it?"]


def test_projects_that_cannot_be_used_say_why(user, path):
    other = shutil.copy(path, path.with_name("other.morpho"))
    with closing(ProjectFile(other)) as elsewhere:
        elsewhere.acquire_lock()
        user.drop_files(other)
        assert "open in another window" in user.message
        edited = edit(user)
        user.trigger_command("project.save")
        assert "open in another window" in user.message and user.window.isWindowModified()
        third = user.stub_save_dialog("third.morpho")
        user.trigger_command("project.save_as")
    assert saved(third) == edited != saved(other)
    with closing(sqlite3.connect(other)) as database:
        database.execute("PRAGMA user_version = 99")
    user.drop_files(other)
    assert "newer" in user.message and user.window.windowTitle().startswith("third")


def test_a_result_saved_by_a_script_is_shown(user, tmp_path):
    crania = mc.simulated_crania().coordinates[:5]
    fit = mc.reconstruct(mc.simulated_fossil().coordinates, crania, method="tps")
    mc.save_project(mc.Project((mc.Item("Fit", fit),)), tmp_path / "script.morpho")
    user.drop_files(tmp_path / "script.morpho")
    assert user.window.results.headline.text() == fit.headline()


def test_unsaved_work_is_offered_back_after_a_crash(user, path):
    edited = edit(user)
    crashed = user.window.findChild(Storage)
    remains = shutil.copytree(autosaver.get_recovery_directory(), user.directory / "remains")
    stub_message_boxes(user, "Don't save")
    user.window.close()
    assert not crashed.autosaver.copy.is_unsaved
    user.close_window()
    shutil.copytree(remains, autosaver.get_recovery_directory(), dirs_exist_ok=True)

    asked = stub_message_boxes(user, "Restore")
    user.open_window()
    assert "Crânes & dents" in asked[0]
    assert user.document.item.value.fingerprint == edited != saved(path)
    assert user.window.isWindowModified()
    user.trigger_command("project.save")
    assert saved(path) == edited
    assert not list(autosaver.get_recovery_directory().glob("*.json"))


def test_damaged_project_is_recovered_into_a_new_file(user, tmp_path):
    fossil, other = replace(mc.simulated_fossil(), meshes=()), mc.Sample([[[1.5, 2.5, 3.5]]])
    path = user.stub_save_dialog("Study.morpho")
    mc.save_project(mc.Project((mc.Item("Fossil", fossil), mc.Item("Other", other))), path)
    damaged_bytes = path.read_bytes().replace(other.coordinates.tobytes(), bytes(24))
    path.write_bytes(damaged_bytes)
    questions = stub_message_boxes(user, "Cancel", "Recover")
    user.drop_files(path)
    assert "1 sample can be recovered" in questions[0] and "“Other” is lost" in questions[0]
    assert "is damaged" in user.message and not user.document.project.items
    user.drop_files(path)
    assert "“Other” is lost" in user.message and user.window.isWindowModified()
    user.trigger_command("project.save")
    assert "Choose another name" in user.message and path.read_bytes() == damaged_bytes
    new_path = user.stub_save_dialog("New.morpho")
    user.trigger_command("project.save")
    assert saved(new_path) == fossil.fingerprint
