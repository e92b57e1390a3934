"""Remakes docs/images/ from the simulated examples, by following the walk-throughs."""

import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from PIL import Image, ImageQt
from pytestqt.qt_compat import qt_api
from pytestqt.qtbot import QtBot
from pyvirtualdisplay import Display

from morpho_app.shell.launch import get_application
from morpho_app.shell.self_test import isolate_settings
from tests.app.driver import WindowDriver

IMAGES = Path(__file__).resolve().parents[2] / "docs" / "images"


def save_screenshot(user, name, crop_box=None):
    """Save the window as a palette PNG, which is a third of the size."""
    user.wait_until_idle()
    image = ImageQt.fromqpixmap(user.window.grab()).convert("RGB").crop(crop_box)
    image = image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)
    image.save(IMAGES / f"{name}.png", optimize=True)


def capture_reconstruct(user):
    save_screenshot(user, "welcome", (150, 140, 1216, 580))
    user.click(user.window.welcome.example_buttons["reconstruct"])
    save_screenshot(user, "reconstruct-data")
    user.run_task()
    save_screenshot(user, "window")


def capture_compare(user):
    user.click(user.window.welcome.example_buttons["compare"])
    user.run_task()
    save_screenshot(user, "compare-space")
    user.show_tab("3D")
    views = user.window.viewport.view_box
    user.select_option(views, "Gallery")
    save_screenshot(user, "compare-gallery")
    user.select_option(views, "Colour transfer")
    save_screenshot(user, "compare-transfer")


def capture_dimorphism(user):
    user.click(user.window.welcome.example_buttons["dimorphism"])
    user.run_task()
    save_screenshot(user, "dimorphism-result")
    user.click(user.window.results.follow_ups.itemAt(0).widget())
    save_screenshot(user, "dimorphism-trust")


def main(names):
    with ExitStack() as stack:
        if sys.platform == "linux":
            stack.enter_context(Display(size=(1366, 768), color_depth=24))
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        qt_api.set_qt_api("pyside6")
        stack.callback(get_application().shutdown)
        IMAGES.mkdir(exist_ok=True)
        for walkthrough in (capture_reconstruct, capture_compare, capture_dimorphism):
            if not names or walkthrough.__name__.removeprefix("capture_") in names:
                patch.setenv("MORPHO_HOME", str(home / walkthrough.__name__))
                isolate_settings(home / walkthrough.__name__)
                user = WindowDriver(QtBot(None), patch, home)
                walkthrough(user)
                user.close_window()


if __name__ == "__main__":
    main(sys.argv[1:])
