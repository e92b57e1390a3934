from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog

import morpho_core as mc
from morpho_app.features.digitising.photographs.scale_dialog import ScaleDialog
from morpho_app.features.digitising.photographs.screen import PhotographScreen
from tests.app.driver import LEFT_BUTTON
from tests.app.questions import stub_message_boxes
from tests.photograph_files import HEIGHT, create_pixels, write_photographs

Key = Qt.Key
# A click is rounded to a pixel of the screen.
TOLERANCE = 0.2


def get_screen(user):
    (screen,) = (
        screen for screen in user.window.findChildren(PhotographScreen) if screen.isVisible()
    )
    return screen


def click_points(user, *points):
    view = get_screen(user).view
    for point in points:
        user.click(view, view.to_widget(np.array(point, float)))


def press_keys(user, *keys):
    for key in keys:
        user.qtbot.keyClick(get_screen(user).view, key)
        user.wait_until_idle()


def set_scale(user, length_text):
    press_keys(user, Key.Key_S)
    click_points(user, (10, 5), (110, 5))
    dialog = next(dialog for dialog in user.window.findChildren(ScaleDialog) if dialog.isVisible())
    dialog.length_edit.setText(length_text)
    user.click(dialog.ok_button)


@pytest.fixture
def screen(user, tmp_path):
    write_photographs(tmp_path / "Jaws")
    (tmp_path / "Jaws" / "sexes.csv").write_text("specimen,sex\ns0,F\ns1,M\ns2,F\n")
    user.drop_files(tmp_path / "Jaws")
    return get_screen(user)


def test_digitising_scaling_and_undo(user, screen):
    def get_sample():
        return user.get_item("Jaws").value

    assert get_sample().columns["sex"] == ("F", "M", "F")
    # The red square is at the top left, which is a large y.
    red_position = screen.view.to_widget(np.array([10, HEIGHT - 10])).toPoint()
    assert screen.view.grab().toImage().pixelColor(red_position).red() > 200
    screen.messages.show_warning("A click on a message places nothing.")
    user.wait_until_idle()
    user.click(screen.messages)
    screen.messages.hide()
    click_points(user, (10, 70), (100, 70), (50, 20))
    press_keys(user, Key.Key_Return)
    click_points(user, (12, 60))
    press_keys(user, Key.Key_Space)
    click_points(user, (52, 22), (90, 40))
    expected = np.array([[[10, 70], [100, 70], [50, 20]], [[12, 60], [np.nan] * 2, [52, 22]]])
    assert_allclose(get_sample().coordinates[:2], expected, atol=TOLERANCE)

    set_scale(user, "2,5")
    assert get_sample().unit == "mm" and get_sample().missing[0].all()
    assert_allclose(get_sample().coordinates[1], expected[1] / 40, atol=0.01)
    press_keys(user, Key.Key_Left)
    assert "No scale" in screen.scale_label.text()
    screen.view.zoom_by(2)
    start, end = (screen.view.to_widget(np.array(p)).toPoint() for p in ((50, 20), (55, 30)))
    user.qtbot.mousePress(screen.view, LEFT_BUTTON, pos=start)
    user.qtbot.mouseMove(screen.view, end)
    user.qtbot.mouseRelease(screen.view, LEFT_BUTTON, pos=end)
    assert_allclose(mc.get_pixel_positions(get_sample(), 0)[2], (55, 30), atol=TOLERANCE)

    user.click(screen.done_button)
    assert "No scale on 1 digitised photograph: s0" in user.message
    user.use_tool("Digitise")
    screen = get_screen(user)
    for _ in range(3):
        screen.editor.undo()
    assert get_sample().unit == "px"
    assert (screen.editor.specimen_index, screen.editor.landmark_index) == (1, 2)
    while user.document.undo_stack.canUndo():
        user.document.undo_stack.undo()
    assert not screen.isVisible()


def test_curve_of_first_specimen_is_drawn_on_the_next(user, screen):
    click_points(user, (10, 10))
    screen.count_box.setValue(3)
    user.click(next(b for b in screen.mode_buttons.values() if b.text() == "Add a curve"))
    click_points(user, (10, 10), (10, 50), (99, 9))
    press_keys(user, Key.Key_Backspace)
    click_points(user, (50, 50))
    press_keys(user, Key.Key_Return, Key.Key_Return)
    click_points(user, (20, 20), (100, 20))
    press_keys(user, Key.Key_Return)
    sample = user.get_item("Jaws").value
    assert sample.scheme.curves == ((0, 1, 2, 3, 4),)
    expected = [
        [[10, 10], [10, 30], [10, 50], [30, 50], [50, 50]],
        [[x, 20] for x in range(20, 101, 20)],
    ]
    assert_allclose(sample.coordinates[:2], expected, atol=TOLERANCE)


def test_numbered_grey_images_raise_a_question(user, tmp_path):
    for index in range(3):
        Image.fromarray(create_pixels(index)[..., 1]).save(tmp_path / f"x{index}.png")
    questions = stub_message_boxes(user, "Photographs")
    user.drop_files(tmp_path)
    assert "CT scan" in questions[0]
    assert len(get_screen(user).editor.sample) == 3


def test_example_is_simulated_and_exports(user):
    user.monkeypatch.setattr(mc, "simulate_photographs", partial(mc.simulate_photographs, 1))
    user.trigger_command("photographs.example")
    assert get_screen(user).view.has_image
    assert "not real" in user.get_item("Simulated photographs").value.notes[0]
    user.monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(user.directory))
    user.trigger_command("photographs.export")
    (sample,) = mc.read_files(user.directory / "Simulated photographs").samples.values()
    assert sample.photographs[0].has_image
