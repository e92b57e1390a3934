import subprocess
import sys
import threading
import time

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QLabel, QPushButton

from morpho_app.tasks import load_all_tasks


def start_endless_job(user, on_done=lambda _: None):
    started = threading.Event()

    def report_forever(progress):
        while True:
            progress(0.5, "Working")
            started.set()
            time.sleep(0.005)

    user.window.jobs.start("Waiting", report_forever, on_done)
    user.qtbot.waitUntil(started.is_set)


def test_startup_imports_no_heavy_library():
    code = (
        "import sys, morpho_app.shell.launch;"
        "print(*{'scipy', 'matplotlib', 'vtkmodules', 'numba', 'pyvista'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_labels_show_names_as_plain_text(user_with_apes):
    window = user_with_apes.window
    user_with_apes.run_task()
    user_with_apes.show_tab("Figure")
    assert window.results.figure.is_drawn
    labels = [label for label in window.findChildren(QLabel) if "<" in label.text()]
    assert {label.textFormat() for label in labels} == {Qt.TextFormat.PlainText}


def test_cancel_stops_job_and_discards_result(user):
    results = []
    start_endless_job(user, results.append)
    user.click(user.window.job_status.cancel_button)
    assert user.window.jobs.is_idle
    assert not results
    assert not user.message


def test_close_during_job_saves_dock_layout(user_with_apes):
    user, workspace = user_with_apes, user_with_apes.window.workspace
    workspace.method_dock.close()
    workspace.resizeDocks([workspace.browser_dock], [333], Qt.Horizontal)
    user.wait_until_idle()
    width = workspace.browser_dock.width()
    assert width > 300
    start_endless_job(user)
    user.close_window()
    user.open_window()
    user.window.show_workspace()
    user.wait_until_idle()
    assert user.window.workspace.method_dock.isHidden()
    assert user.window.workspace.browser_dock.width() == width


def test_every_form_fits_small_screen_and_builds_default_settings(user_with_apes):
    window = user_with_apes.window
    user_with_apes.run_task()
    for task in load_all_tasks():
        window.method.show_task(task)
        assert window.method.form.build_settings() == task.settings()
        min_size = window.minimumSizeHint()
        assert min_size.width() <= 1366 and min_size.height() <= 700


def test_compare_card_asks_for_directory(user, monkeypatch):
    dialogs = []
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: dialogs.append("directory"))
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([], ""))
    user.click(user.window.welcome.cards["compare"].findChild(QPushButton))
    assert dialogs == ["directory"]
