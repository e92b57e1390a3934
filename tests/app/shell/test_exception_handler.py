import errno
import logging
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

import morpho_core as mc
from morpho_app import cli
from morpho_app.services.memory import OUT_OF_MEMORY_MESSAGE, is_out_of_memory
from morpho_app.shell.error_dialog import ErrorDialog
from morpho_app.shell.exception_handler import handle_exceptions, log_to_file


def test_uncaught_exception_is_shown_and_logged_and_save_works(user):
    user.add_samples({"Teeth": mc.Sample([[[0, 0], [1, 0], [0, 1]]])})
    with log_to_file() as log, handle_exceptions(user.window.context, log):
        user.window.jobs.start("Dividing", lambda _: 1 / 0)
        user.wait_until_idle()
        dialog = user.window.findChild(ErrorDialog)
        assert dialog.isVisible() and not dialog.isModal()

        thread = threading.Thread(target=lambda: {}["<b>a consequence</b>"])
        thread.start()
        thread.join()
        user.wait_until_idle()
        assert user.window.findChildren(ErrorDialog) == [dialog]

    user.click(dialog.copy_button)
    copied = QApplication.clipboard().text()
    assert mc.__version__ in copied and copied.endswith("ZeroDivisionError: division by zero")
    assert copied in log.read_text() and "a consequence" in log.read_text()
    path = user.stub_save_dialog("rescued.morpho")
    user.click(dialog.save_button)
    assert [item.name for item in mc.open_project(path).items] == ["Teeth"]


def allocate_exabyte(*_):
    return np.empty(1 << 60, np.uint8)


def test_out_of_memory_shows_plain_message_on_every_thread(user, capsys):
    starters = (
        lambda: user.window.jobs.start("Allocating", allocate_exabyte),
        lambda: user.window.jobs.start("Reading", lambda _: None, allocate_exabyte),
        lambda: QTimer.singleShot(0, allocate_exabyte),
        threading.Thread(target=allocate_exabyte).start,
    )
    with handle_exceptions(user.window.context, None):
        for start_allocation in starters:
            user.window.messages.hide()
            start_allocation()
            user.qtbot.waitUntil(lambda: user.message == OUT_OF_MEMORY_MESSAGE)
    assert user.window.findChild(ErrorDialog) is None
    assert "Traceback" not in capsys.readouterr().err


def test_worker_thread_that_cannot_start_reports_out_of_memory(user, monkeypatch):
    monkeypatch.setattr("morpho_app.state.jobs.Worker.start", lambda worker: None)
    user.window.jobs.start("Reading", lambda _: None)
    user.wait_until_idle()
    assert user.message == OUT_OF_MEMORY_MESSAGE


def test_out_of_memory_in_command_prints_plain_message(monkeypatch, capsys):
    monkeypatch.setattr(cli, "load_task", allocate_exabyte)
    assert cli.main(["reconstruct", "--example"]) == 1
    assert capsys.readouterr().err == f"morpho: {OUT_OF_MEMORY_MESSAGE}\n"


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (OSError(errno.ENOMEM, "No memory"), True),
        (RuntimeError("can't start new thread"), True),
        (ImportError("libvtk.so: failed to map segment from shared object"), True),
        (ExceptionGroup("Workers", [ValueError(), MemoryError()]), True),
        (OSError(errno.ENOSPC, "No space left on device"), False),
        (RuntimeError("A bug"), False),
    ],
)
def test_is_out_of_memory(error, expected):
    wrapper = SystemError()
    wrapper.__cause__ = error
    assert is_out_of_memory(error) == is_out_of_memory(wrapper) == expected


def test_large_log_is_rotated(own_home):
    (own_home / "log").mkdir()
    (own_home / "log" / "morpho.log").write_text("old\n" * 300_000)
    with log_to_file() as log:
        logging.getLogger("test").warning("new")
    assert log.read_text().endswith("WARNING new\n") and "old" not in log.read_text()
    assert log.with_name("morpho-earlier.log").exists()


def test_unwritable_log_is_skipped(own_home):
    (own_home / "log").touch()
    with log_to_file() as log:
        assert log is None


@pytest.mark.skipif(sys.platform != "linux", reason="only Mesa can override its OpenGL version")
def test_self_test_passes_with_unsupported_opengl(tmp_path):
    run = subprocess.run(
        [sys.executable, "-m", "morpho_app", "self-test", "reconstruct", "--out", tmp_path],
        env=os.environ | {"MESA_GL_VERSION_OVERRIDE": "2.1"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    assert "The 3D view needs OpenGL 3.2" in run.stdout
    suffixes = {path.suffix for path in (tmp_path / "reconstruct").iterdir()}
    assert suffixes >= {".pdf", ".svg", ".png", ".tiff", ".csv", ".morpho"}
    assert not (tmp_path / "reconstruct" / "3d-view.png").exists()
