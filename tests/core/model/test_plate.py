import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from morpho_core.model.errors import MorphoError
from morpho_core.model.plate import MAX_PANEL_COUNT, Panel, PanelRow, Plate
from morpho_core.model.view_settings import Viewpoint


def create_plate(*rows):
    """Each row is a string with a character for each panel's key."""
    panel_rows = (PanelRow(tuple(Panel("item", "chart", key) for key in row)) for row in rows)
    return Plate("Plate", tuple(panel_rows))


def list_rows(plate):
    return ["".join(panel.key for panel in row.panels) for row in plate.rows]


@pytest.mark.parametrize(
    ("index", "row_index", "column_index", "expected_rows"),
    [
        (0, 0, 2, ["bac", "d"]),
        (2, 0, 0, ["cab", "d"]),
        (3, 0, 3, ["abcd"]),
        (1, 2, None, ["ac", "d", "b"]),
        (3, 0, None, ["d", "abc"]),
        (3, 1, 1, ["abc", "d"]),
    ],
)
def test_move_panel(index, row_index, column_index, expected_rows):
    moved = create_plate("abc", "d").move_panel(index, row_index, column_index)
    assert list_rows(moved) == expected_rows


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.data())
def test_moves_keep_every_panel_and_leave_no_empty_row(data):
    plate = create_plate("ab", "c", "def")
    for _ in range(4):
        row_index = data.draw(st.integers(0, len(plate.rows) - 1))
        column_index = data.draw(st.none() | st.integers(0, len(plate.rows[row_index].panels)))
        plate = plate.move_panel(data.draw(st.integers(0, 5)), row_index, column_index)
    assert sorted("".join(list_rows(plate))) == list("abcdef")
    assert all(list_rows(plate))


def test_append_panel_rejects_more_panels_than_letters():
    with pytest.raises(MorphoError, match="26 panels"):
        create_plate("x" * MAX_PANEL_COUNT).append_panel(Panel("item", "chart", "y"))


def test_rename_specimens_changes_only_references_to_that_sample():
    panels = (
        Panel("apes", "view", "", "old", viewpoint=Viewpoint("top")),
        Panel("pca", "chart", "", "old", scan_item_id="apes", scan_specimen="old"),
    )
    renamed = Plate("Plate", (PanelRow(panels),)).rename_specimens("apes", {"old": "new"})
    assert [(p.focus, p.scan_specimen) for p in renamed.panels] == [("new", ""), ("old", "new")]
    assert Plate.unpack(*renamed.pack()).rows == renamed.rows
