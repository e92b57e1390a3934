import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QFileDialog, QInputDialog, QTableWidgetSelectionRange

import morpho_core as mc
from morpho_app.cli import main
from morpho_app.features.appearance.groups_dialog import COLOR, NAME, GroupsDialog
from morpho_app.features.appearance.panel import SECTIONS, SIZE_ROWS, AppearancePanel
from morpho_app.features.export.image_dialog import ImageDialog
from morpho_app.rendering.charts import draw_chart
from tests.app.driver import LEFT_BUTTON


@pytest.fixture
def panel(user):
    """The visible panel, for the PCA of a sample whose first specimen has no group."""
    sample = mc.Sample(
        mc.simulated_crania().coordinates,
        columns={"Genus": ["", *["gor", "pan", "pon", "pon"] * 11], "Sex": "FMM" * 15},
        group_by="Genus",
    )
    user.add_samples({"Apes": sample})
    user.run_task("components")
    user.window.workspace.appearance_dock.raise_()
    user.wait_until_idle()
    return user.window.findChild(AppearancePanel)


def type_value(user, editor, text):
    editor.selectAll()
    user.qtbot.keyClicks(editor, text)
    user.qtbot.keyClick(editor, Qt.Key.Key_Return)
    user.wait_until_idle()


def draw_current_chart(user):
    return draw_chart(user.document.project, user.document.item, user.window.results.chart)


def test_panel_has_editor_for_every_field():
    rows = [*(row for rows in SECTIONS.values() for row in rows), *SIZE_ROWS]
    assert {name for row in rows for name in row[1:] or row} == set(mc.FigureStyle.model_fields)


def test_edits_are_undoable_and_survive_rerun_and_reopening(user, panel):
    view, editors = user.window.results.figure, panel.form.editors
    plot_box = draw_current_chart(user).axes[0].get_position()
    scale = min(
        (view.width() - 8) / view.drawing.size_mm[0], (view.height() - 8) / view.drawing.size_mm[1]
    )
    assert (plot_box.size * view.drawing.size_mm * scale >= (600, 400)).all()

    type_value(user, editors["y_title"], "Second axis")
    user.select_option(editors["y_axis"], "PC 3")
    assert view.figure_style == mc.FigureStyle(x_axis=1, y_axis=3)
    user.trigger_command("editing.undo")
    assert editors["y_title"].text() == "Second axis" and editors["y_axis"].currentText() == "PC 2"
    type_value(user, editors["x_min"], "left")
    assert "X from" in panel.notes.text() and editors["x_min"].text() == ""

    box = view.label_boxes["0/Specimen 1"]
    start = box.center().toPoint()
    user.qtbot.mousePress(view, LEFT_BUTTON, pos=start)
    user.qtbot.mouseMove(view, start + QPoint(-20, 30))
    user.qtbot.mouseRelease(view, LEFT_BUTTON, pos=start + QPoint(-20, 30))
    user.wait_until_idle()
    shift = view.label_boxes["0/Specimen 1"].center() - box.center()
    assert shift.toTuple() == pytest.approx((-20, 30), abs=1)

    style, first_result = view.figure_style, user.document.item.value
    assert user.run_task() is not first_result and view.figure_style == style
    mc.save_project(user.document.project, user.directory / "a.morpho")
    user.document.reset(mc.open_project(user.directory / "a.morpho"))
    user.wait_until_idle()
    assert view.figure_style == style and view.drawing.style == style

    user.select_option(user.window.results.chart_box, "PC 1: ")
    assert editors["font_size"].isVisible()
    assert not any(editors[name].isVisible() for name in ("color_by", "x_min", "legend"))


def test_double_click_removes_and_adds_labels(user, panel):
    view = user.window.results.figure
    point = next(box for key, box in view.regions if key.specimen == "Specimen 7")
    for box in (point, view.label_boxes["0/Specimen 1"]):
        user.qtbot.mouseDClick(view, LEFT_BUTTON, pos=box.center().toPoint())
        user.wait_until_idle()
    assert set(view.label_boxes) == {"0/Specimen 7"}
    user.click(panel.form.editors["label_overrides"])
    assert set(view.label_boxes) == {"0/Specimen 1"}


def test_window_and_command_export_the_same_figure(user, panel, capsys):
    user.select_option(panel.form.editors["symbol_by"], "Sex")
    user.click(panel.width_buttons[85])
    user.click(panel.groups_button)
    dialog = user.window.findChild(GroupsDialog)
    dialog.table.item(2, NAME).setText("Pongo")
    dialog.create_menu("pon", COLOR).actions()[4].trigger()
    dialog.table.item(0, NAME).setText("Pongo")
    assert "already shown as “Pongo”" in user.message
    dialog.table.selectRow(2)
    user.click(dialog.up_button)
    groups = user.window.results.figure.drawing.groups
    assert [(style.name, style.italic) for style in groups.values()][:3] == [
        ("gor", False),
        ("Pongo", True),
        ("pan", False),
    ]
    assert groups["pon"].color == "#CC79A7"
    assert not user.document.project.is_out_of_date(user.document.item)

    user.monkeypatch.setattr(ImageDialog, "exec", lambda dialog: True)
    window_path = user.stub_save_dialog("window.png")
    user.click(panel.export_button)
    style_path = user.stub_save_dialog("style.json")
    user.trigger_command("appearance.export_style")
    data_path, output_directory = user.directory / "apes.csv", user.directory / "out"
    mc.write_landmarks(user.document.project["Apes"], data_path)
    flags = ["--style", style_path, "--out", output_directory, "--figures", "png", "--no-checks"]
    assert main(["components", *map(str, [data_path, *flags])]) == 0
    with (
        Image.open(window_path) as first,
        Image.open(output_directory / "figure-scores.png") as second,
    ):
        assert first.width == int(85 / 25.4 * 600)
        assert np.mean(np.asarray(first) != np.asarray(second)) < 1e-4

    user.trigger_command("appearance.reset_style")
    assert user.window.results.figure.figure_style == mc.FigureStyle()
    user.monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(style_path), ""))
    user.trigger_command("appearance.import_style")
    assert user.window.results.figure.figure_style == mc.FigureStyle(symbol_by="Sex", width_mm=85)

    dialog.table.selectRow(0)
    dialog.table.setRangeSelected(QTableWidgetSelectionRange(0, 0, 1, 4), True)
    user.monkeypatch.setattr(QInputDialog, "getItem", lambda *_: (" other  apes", True))
    user.click(dialog.merge_button)
    assert set(user.document.project["Apes"].group_members) == {"other apes", "pan"}
    assert user.document.project.is_out_of_date(user.document.item)
