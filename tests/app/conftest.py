import gc
import os

import numpy as np
import pytest
from PySide6.QtWidgets import QApplication, QMainWindow

import morpho_core as mc
from morpho_app.shell.launch import get_application
from morpho_app.shell.self_test import isolate_settings
from tests.app.driver import WindowDriver
from tests.simulated import mask_landmarks, simulate_population


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("MORPHO_HOME", str(home))
    isolate_settings(home)
    return home


@pytest.fixture
def user(qtbot, monkeypatch, tmp_path):
    """A driver of an open window that fits a screen of 1366×768."""
    if os.environ.get("QT_QPA_PLATFORM") == "offscreen" and not os.environ.get("CI"):
        pytest.skip("needs a display or Xvfb")
    get_application()
    driver = WindowDriver(qtbot, monkeypatch, tmp_path)
    yield driver
    driver.close_window()
    gc.collect(1)
    widgets = QApplication.topLevelWidgets()
    assert not any(isinstance(widget, QMainWindow) and widget.isVisible() for widget in widgets)


@pytest.fixture
def user_with_apes(user):
    """`user`, with the samples "Apes" and "<i>Fossil", which is selected."""
    specimens = simulate_population(np.random.default_rng(0), 9)
    names = [f"{genus}{number}" for genus in ("Pan", "Homo") for number in range(4)]
    fossil = mc.Sample(mask_landmarks(specimens[:1], [0, 13]), ("<b>$x^$&",), unit="mm")
    user.add_samples({"Apes": mc.Sample(specimens[1:], names, unit="mm"), "<i>Fossil": fossil})
    return user
