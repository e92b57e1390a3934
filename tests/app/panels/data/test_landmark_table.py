import numpy as np
from PySide6.QtCore import Qt

import morpho_core as mc
from morpho_app.panels.data.landmark_model import LandmarkColumn
from tests.simulated import simulate_population


def get_column_data(model, column, rows, role=Qt.ItemDataRole.DisplayRole):
    return [model.index(row, column).data(role) for row in rows]


def test_show_and_correct_pairs(user_with_apes):
    user, model = user_with_apes, user_with_apes.window.data.landmarks.model
    assert get_column_data(model, LandmarkColumn.PARTNER, (0, 6, 12)) == ["7", "1", "midline"]
    model.setData(model.index(0, LandmarkColumn.PARTNER), 7)
    user.wait_until_idle()
    partners = get_column_data(model, LandmarkColumn.PARTNER, (0, 1, 6, 7))
    assert partners == ["8", "midline", "midline", "1"]
    user.click(user.window.method.run_button)
    assert "symmetry pairs do not fit" in user.message
    user.document.undo_stack.undo()
    assert len(user.run_task().sample.scheme.pairs) == 6


def test_every_status_has_text_color_and_check_state(user):
    points = np.random.default_rng(0).normal(size=(1, len(mc.Status), 3))
    points[0, [mc.Status.MISSING, mc.Status.DISTORTED]] = np.nan
    user.add_samples({"Jaw": mc.Sample(points, status=np.array([list(mc.Status)]))})
    model, rows, roles = user.window.data.landmarks.model, range(len(mc.Status)), Qt.ItemDataRole
    texts = get_column_data(model, LandmarkColumn.STATUS, rows)
    assert texts == ["observed", "mirrored", "estimated", "missing", "distorted", "placed"]
    colors = get_column_data(model, LandmarkColumn.STATUS, rows, roles.DecorationRole)
    assert len({color.name() for color in colors}) == len(mc.Status)
    assert all(get_column_data(model, LandmarkColumn.STATUS, rows, roles.ToolTipRole))
    states = get_column_data(model, LandmarkColumn.NAME, rows, roles.CheckStateRole)
    assert [state == Qt.CheckState.Checked for state in states] == [1, 1, 1, 0, 0, 1]


def test_first_click_edits_clicked_cell(user_with_apes):
    user, grid = user_with_apes, user_with_apes.window.data.landmarks.grid
    names = user.document.item.value.scheme.names
    user.click_cell(grid, 1, LandmarkColumn.REGION)
    user.type_in_cell(grid, "Face")
    scheme = user.document.item.value.scheme
    assert (scheme.names, scheme.regions[:3]) == (names, ("", "Face", ""))


def test_undo_template_before_pairs_are_inferred(user):
    apes = mc.Sample(simulate_population(np.random.default_rng(0), 5))
    scan = mc.Sample(meshes=mc.simulated_molars(1, vertices=500).meshes)
    user.add_samples({"Apes": apes, "Scan": scan})
    user.document.edit_sample(user.document.item, mc.with_scheme(scan, apes.scheme), "use template")
    user.trigger_command("editing.undo")
    model = user.window.data.landmarks.model
    assert (model.rowCount(), model.pairs) == (0, None)
