import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QGuiApplication, QWheelEvent
from PySide6.QtWidgets import QApplication, QInputDialog, QPushButton

import morpho_core as mc
from morpho_app.cli import main
from morpho_app.panels.data.specimen_edits import parse_pasted_table, paste_block
from morpho_app.tasks import load_task
from morpho_app.tasks.input_selection import choose_inputs
from morpho_core.project.contents import Item, Project, Ref
from tests.shared_data import get_data_path

TEETH = [10.1, 11.9, 9.6, 12.3, 10.8]


def get_current_posterior(user):
    return user.window.results.current_result[1].estimates[0].posterior


def type_cell(user, text):
    """Into the current cell: the first key opens its editor."""
    grid = user.window.data.specimens.grid
    user.qtbot.keyClicks(grid, text[0])
    editor = grid.indexWidget(grid.currentIndex())
    user.qtbot.keyClicks(editor, text[1:])
    user.qtbot.keyClick(editor, Qt.Key.Key_Return)
    QApplication.processEvents()
    user.wait_until_idle()


def test_result_updates_after_typing_ticking_and_pasting(user, monkeypatch):
    window, table = user.window, user.window.data.specimens
    buttons = window.welcome.findChildren(QPushButton)
    user.click(next(button for button in buttons if button.text().startswith("Type")))
    for value in TEETH[:3]:
        type_cell(user, str(value))
    user.click(window.method.run_button)
    assert "3 values, and at least four" in user.message
    type_cell(user, "12,3")
    assert user.run_task().estimates[0].posterior.ratio == mc.pdpeak(TEETH[:4]).ratio

    table.start_typing()
    type_cell(user, "10.8")
    assert get_current_posterior(user).ratio == mc.pdpeak(TEETH).ratio
    type_cell(user, "(11.2)")
    flagged = table.model.index(5, 1)
    assert flagged.data(Qt.ItemDataRole.BackgroundRole) is not None
    assert "“(11.2)” (Row 6) is not a plain number" in window.results.stale_label.text()
    table.model.setData(flagged.siblingAtColumn(0), 0, Qt.ItemDataRole.CheckStateRole)
    user.wait_until_idle()
    assert not window.results.stale_label.isVisible()

    QGuiApplication.clipboard().setText("9.9\r\n\r\n12.0\r\n")
    table.start_typing()
    user.qtbot.keyClick(table.grid, Qt.Key.Key_V, Qt.KeyboardModifier.ControlModifier)
    user.wait_until_idle()
    assert list(get_current_posterior(user).values) == [*TEETH, 9.9, 12]
    assert "1 empty cell" in window.results.current_result[1].explain_result()
    user.document.undo_stack.undo()
    user.wait_until_idle()
    assert list(get_current_posterior(user).values) == TEETH

    monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: ("Canine", True))
    table.grid.horizontalHeader().sectionDoubleClicked.emit(1)
    user.wait_until_idle()
    assert "ratio of Canine" in window.results.headline.text()

    user.click(window.results.follow_ups.itemAt(0).widget())
    assert window.results.current_result[1].settings.sizes == (5,)


def test_resampling_follow_up_uses_living_table(user):
    user.drop_files(get_data_path("dimorphism/australopithecus_comparative_known_sex.csv"))
    user.drop_files(get_data_path("dimorphism/australopithecus_postcrania.csv"))
    result = user.run_task("dimorphism_multivariate")
    assert result.ratios["A. afarensis"] == pytest.approx(1.280895762)
    user.click(user.window.results.follow_ups.itemAt(0).widget())
    assert user.window.results.headline.text().startswith(
        "Each of A. afarensis and A. africanus is more"
    )


def test_partial_skeletons_example_runs(user):
    user.trigger_command("examples.skeletons")
    assert user.run_task().groups == ("Fossil X", "Fossil Y")


@pytest.mark.parametrize(
    ("text", "title", "cells"),
    [
        ("10,1\r\n11,9\r\n", "Size", ("10,1", "11,9")),
        ("MD (mm)\n10.1\n\n9.6", "MD (mm)", ("10.1", "", "9.6")),
        ("(11.2)\n10.1", "Size", ("(11.2)", "10.1")),
        ("ca. 11\n10.1", "Size", ("ca. 11", "10.1")),
        ("NA\n10.1", "Size", ("NA", "10.1")),
        ("10.1, 11.9 9.6", "Size", ("10.1", "11.9", "9.6")),
        ("10.1,11.9,9.6", "Size", ("10.1", "11.9", "9.6")),
        ("10.1\t11.9\n", "Size", ("10.1", "11.9")),
        ("ID\tMD\nA.L. 1\t10,1\nA.L. 2\t11,9", "MD", ("10,1", "11,9")),
        ("ID;MD\nA.L. 1;10,1\nA.L. 2;11,9", "MD", ("10,1", "11,9")),
    ],
)
def test_parse_pasted_table_accepts_common_layouts(text, title, cells):
    assert parse_pasted_table(text).columns == {title: cells}


def test_pasting_beside_landmarks_adds_columns_but_no_specimens():
    sample = mc.Sample([[[0, 0], [1, 1]]] * 2)
    assert paste_block(sample, [["Age"], ["3"], ["4"]], 0, 1).columns == {"Age": ("3", "4")}
    with pytest.raises(mc.MorphoError, match="there are 2 specimens"):
        paste_block(sample, [["3"], ["4"]], 1, 1)


def test_command_prints_estimate_and_writes_tables(tmp_path, capsys):
    path = tmp_path / "teeth.csv"
    rows = (f"T{number};{value}\n" for number, value in enumerate(TEETH))
    path.write_text("Specimen;MD\n" + "".join(rows).replace(".", ","))
    main(["dimorphism", str(path), "--out", str(tmp_path), "--figures", "none"])
    assert "cannot bound the male/female ratio of MD (N = 5)" in capsys.readouterr().out
    ratios = mc.read_table(tmp_path / "table-pdpeak.csv").columns["Ratio"]
    assert float(ratios[0]) == pytest.approx(mc.pdpeak(TEETH).ratio)
    assert len(mc.read_table(tmp_path / "table-specimens.csv")) == 5


def test_outlier_is_marked_and_decided_in_the_form(user):
    user.drop_files(get_data_path("faults/results/mixed_units.csv"))
    model = user.window.data.specimens.model
    assert sorted(model.problems) == [(17, "canine"), (18, "canine"), (19, "canine")]
    user.click(user.window.method.run_button)
    assert "“1.28” (S17)" in user.message and "Suspect values" in user.message
    user.select_option(user.window.method.form.editors["suspect_values"].widget, "Leave them out")
    user.click(user.window.method.run_button)
    assert get_current_posterior(user).n == 17


@pytest.mark.parametrize("has_fossils", [True, False])
def test_living_species_are_never_the_default_fossils(has_fossils):
    names = ["hominoid_limbs_known_sex", "australopithecus_comparative_known_sex"]
    if has_fossils:
        names.insert(0, "australopithecus_postcrania")
    items = tuple(
        Item(name, mc.read_table(get_data_path(f"dimorphism/{name}.csv"))) for name in names
    )
    task = load_task("dimorphism_resampling")
    for selected in items:
        fossils, living = choose_inputs(task, Project(items), Ref(selected.id), {})
        assert fossils.ref == (Ref(items[0].id) if has_fossils else None)
        assert Ref(items[-1].id) in fossils.options
        if has_fossils and selected is not items[0]:
            assert living.ref == Ref(selected.id)


def test_command_stops_for_outlier_until_flag_decides(capsys):
    arguments = [
        "dimorphism-resampling",
        str(get_data_path("faults/results/skeletons_outlier.csv")),
    ]
    arguments += ["--living", str(get_data_path("faults/results/skeletons_living.csv"))]
    assert main(arguments) == 1
    assert "“343” (Simulated Y09)" in capsys.readouterr().err
    assert main([*arguments, "--suspect-values", "exclude"]) == 0
    assert "343 in Humeral head of Simulated Y09" in capsys.readouterr().out


@pytest.mark.parametrize("command", ["dimorphism", "dimorphism-multivariate"])
def test_command_explains_ordinal_scores(command, capsys):
    assert main([command, str(get_data_path("faults/files/ordinal_scores.csv"))]) == 1
    assert "“Sciatic notch” holds ordinal scores" in capsys.readouterr().err


def test_group_checklist_filters_the_result_and_the_wheel_changes_no_setting(user):
    sizes = [str(size * factor) for factor in (1, 1.5) for size in TEETH]
    columns = {"Species": ["Pan"] * 5 + ["Gorilla"] * 5, "Length": sizes}
    user.add_samples({"Teeth": mc.Sample(names=tuple("abcdefghij"), columns=columns)})
    form = user.window.method.form
    assert form.editors["selected_elements"].widget.isHidden()
    box, position = form.editors["group"].widget, QPointF(5, 5)
    buttons = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
    phase = Qt.ScrollPhase.NoScrollPhase
    QApplication.sendEvent(
        box, QWheelEvent(position, position, QPoint(), QPoint(0, -120), *buttons, phase, False)
    )
    assert box.currentIndex() == 0
    checklist = form.editors["selected_groups"].widget
    row_center = checklist.visualItemRect(checklist.item(0)).center()
    user.qtbot.mouseClick(checklist.viewport(), Qt.MouseButton.LeftButton, pos=row_center)
    assert [estimate.name for estimate in user.run_task().estimates] == ["Gorilla"]
