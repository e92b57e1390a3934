import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication

import morpho_core as mc
from tests.app.questions import stub_text_dialog
from tests.shared_data import get_data_path

TEETH = mc.Sample(
    names=("a", "b", "c", "d"),
    columns={"Size": ("10.1", "11.9", "9.6", "12.3"), "Jaw": ("One", "One", "Two", "Three")},
)


@pytest.fixture
def grid(user):
    user.add_samples({"Teeth": TEETH})
    return user.window.data.specimens.grid


def test_first_click_after_run_edits_clicked_cell(user):
    user.drop_files(get_data_path("dimorphism/australopithecus_postcrania.csv"))
    item, grid = user.document.item, user.window.data.specimens.grid
    user.run_task()
    user.show_tab("Figure and data")
    user.click_cell(grid, 2, list(item.value.columns).index("FEMHEAD") + 1)
    user.type_in_cell(grid, "34.1")
    edited = user.document.project.get(item.id).value
    expected_cells = list(item.value.columns["FEMHEAD"])
    expected_cells[2] = "34.1"
    assert edited.names == item.value.names
    assert edited.columns == item.value.columns | {"FEMHEAD": tuple(expected_cells)}


def test_selection_from_elsewhere_keeps_column_for_typing_and_paste(user, grid):
    user.click_cell(grid, 0, 1)
    user.select_item("Teeth", specimen="c")
    user.type_in_cell(grid, "7")
    user.select_item("Teeth", specimen="a")
    QGuiApplication.clipboard().setText("8")
    grid.paste_clipboard()
    edited = user.document.project["Teeth"]
    assert edited.names == TEETH.names and edited.columns["Size"] == ("8", "11.9", "7", "12.3")


def test_click_on_deselected_current_cell_selects_specimen(user, grid):
    user.click_cell(grid, 1, 1)
    user.select_item("Teeth")
    user.click_cell(grid, 1, 1)
    assert user.document.selection.specimen == "b" and grid.currentIndex().column() == 1


def test_paste_without_cursor_changes_nothing(user, grid):
    QGuiApplication.clipboard().setText("8")
    grid.paste_clipboard()
    assert "Click the cell" in user.message and user.document.project["Teeth"] is TEETH


@pytest.mark.parametrize(
    ("key", "expected_row"), [(Qt.Key.Key_Return, 2), (Qt.Key.Key_Down, 2), (Qt.Key.Key_Up, 0)]
)
@pytest.mark.parametrize("column", [0, 1])
def test_key_commits_edit_and_moves_one_row(user, grid, column, key, expected_row):
    user.click_cell(grid, 1, column)
    user.type_in_cell(grid, "7.5", key)
    assert grid.model().index(1, column).data() == "7.5"
    assert (grid.currentIndex().row(), grid.currentIndex().column()) == (expected_row, column)
    assert user.document.selection.specimen == TEETH.names[expected_row]


def test_background_validation_does_not_reset_open_editor(user, grid):
    user.click_cell(grid, 0, 1)
    grid.model().setData(grid.model().index(3, 1), "-1")
    user.type_in_cell(grid, "34", final_key=None)
    assert grid.model().problems
    assert grid.indexWidget(grid.currentIndex()).text() == "34"


def test_individual_column_is_set_and_survives_edits(user, grid):
    table = user.window.data.specimens
    user.select_option(table.individual_box, "Jaw")
    assert user.document.project["Teeth"].individuals == ("One", "One", "Two", "Three")
    assert user.window.data.cornerWidget().text() == "4 specimens of 3 individuals"

    stub_text_dialog(user, "Animal")
    grid.horizontalHeader().sectionDoubleClicked.emit(2)
    table.start_typing()
    user.type_in_cell(grid, "11")
    assert user.document.project["Teeth"].individuals == ("One", "One", "Two", "Three", "Row 5")
    assert table.individual_box.currentText() == "Animal"
    user.select_option(table.individual_box, "Nothing")
    assert user.document.project["Teeth"].individual_by == ""
