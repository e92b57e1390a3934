"""Make three plates from real data in the real window, count the clicks, and reopen each.

Run it with `uv run pytest -s tests/benchmarks/plates.py --basetemp DIRECTORY`, which keeps the
plates. A drag counts as one click, and a choice from a menu as one for each level.
"""

import time

import pytest
from PySide6.QtCore import QPointF, Qt

import morpho_core as mc
from morpho_app.state.document import Selection
from tests.app.conftest import own_home, user  # noqa: F401
from tests.app.features import plate_driver
from tests.benchmarks import plate_projects

MAX_CLICK_COUNT = 29


class ClickCounter:
    """Acts through a `WindowDriver`, and counts what the same would take with a mouse."""

    def __init__(self, driver):
        self.user, self.window = driver, driver.window
        self.click_count = 0

    @property
    def editor(self):
        return plate_driver.get_editor(self.user)

    def open_result(self, project, item_id):
        """Open `project` at a result. The count starts here."""
        mc.save_project(project, path := self.user.directory / "study.morpho")
        self.user.drop_files(path)
        self.user.select_item(project.get(item_id).name)

    def click(self, widget, position=None):
        self.click_count += 1
        self.user.click(widget, position)

    def click_tree_row(self, item_id=None):
        """Click the row of a result or, by default, of the plate."""
        tree = self.window.workspace.browser.tree
        flags = Qt.MatchFlag.MatchContains | Qt.MatchFlag.MatchRecursive
        row = next(
            row
            for row in tree.findItems("", flags)
            if (
                getattr(row, "target", None) == Selection(item_id)
                if item_id
                else row.text(0) == "Plate 1"
            )
        )
        self.click(tree.viewport(), tree.visualItemRect(row).center())

    def select_option(self, box, text):
        assert box.isVisible()
        self.click_count += 2
        self.user.select_option(box, text)

    def trigger_command(self, command_id, click_count):
        self.click_count += click_count
        self.user.trigger_command(command_id)

    def add_to_plate(self):
        self.click_count += 1
        plate_driver.click_add_to_plate(self.user)

    def drag_panel(self, *arguments):
        self.click_count += 1
        plate_driver.drag_panel(self.user, *arguments)

    def export_plate(self, name):
        """Click Export, and Save in the file dialog. Returns the image and the caption."""
        path, start = self.user.stub_save_dialog(f"{name}.png"), time.perf_counter()
        self.click(self.editor.export_button)
        self.click_count += 1
        assert not self.user.message and not self.editor.notice.text()
        print(f"{name}: exported in {time.perf_counter() - start:.1f} s")
        return path.read_bytes(), path.with_name(f"{name} caption.txt").read_text("utf-8")


def make_pca_plate(mouse):
    mouse.open_result(plate_projects.create_pca_project(), "pca")
    mouse.add_to_plate()
    form = mouse.editor.panel_form
    mouse.click(form.show_shapes, QPointF(8, form.show_shapes.height() / 2))


def make_skull_plate(mouse):
    mouse.open_result(plate_projects.create_skull_project(), "surface")
    view_box = mouse.window.viewport.view_box
    mouse.trigger_command("view.side", 2)
    mouse.trigger_command("view.orient_side", 3)
    mouse.select_option(view_box, "Bone alone")
    mouse.add_to_plate()
    mouse.click(mouse.editor.panel_form.three_views_button)
    mouse.click_tree_row("surface")
    mouse.select_option(view_box, "Bone and patch")
    mouse.add_to_plate()
    mouse.click(mouse.editor.panel_form.three_views_button)
    mouse.click_tree_row("surface")
    mouse.select_option(view_box, "Expected error")
    mouse.add_to_plate()
    mouse.click_tree_row("landmarks")
    mouse.click_count += 1
    mouse.user.show_tab("Figure")
    mouse.add_to_plate()
    mouse.drag_panel(3, 2, 1)


def make_dimorphism_plate(mouse):
    mouse.open_result(plate_projects.create_dimorphism_project(), "pdpeak")
    chart_box = mouse.window.results.chart_box
    mouse.select_option(chart_box, "Posterior of A. afarensis")
    mouse.add_to_plate()
    mouse.click_tree_row("pdpeak")
    mouse.select_option(chart_box, "Posterior of A. africanus")
    mouse.add_to_plate()
    mouse.drag_panel(1, 0, 1)


@pytest.mark.parametrize("make_plate", [make_pca_plate, make_skull_plate, make_dimorphism_plate])
def test_plate_takes_few_clicks_and_survives_reopening(user, make_plate):  # noqa: F811
    mouse, name = ClickCounter(user), make_plate.__name__.removeprefix("make_")
    make_plate(mouse)
    user.save_screenshot(user.directory / "window.png")
    image, caption = mouse.export_plate(name)
    print(f"{name}: {mouse.click_count} clicks\n{caption}")
    assert mouse.click_count <= MAX_CLICK_COUNT

    user.trigger_command("project.save")
    user.close_window()
    user.open_window()
    user.drop_files(user.directory / "study.morpho")
    mouse = ClickCounter(user)
    mouse.click_tree_row()
    assert mouse.export_plate("reopened") == (image, caption)
