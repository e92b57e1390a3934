"""Linear models and phylogenies in the window."""

from PySide6.QtCore import Qt

import morpho_core as mc
from morpho_core.model.tree import is_tree
from tests.shared_data import get_data_path


def tick_entry(user, setting, text):
    checklist = user.window.method.form.editors[setting].widget
    checklist.findItems(text, Qt.MatchFlag.MatchStartsWith)[0].setCheckState(Qt.CheckState.Checked)


def test_ticked_terms_fit_model(user):
    user.drop_files(get_data_path("landmarks/tables/ape_crania_2d.csv"))
    user.trigger_command("task.linear_model")
    for setting, text in [("factors", "group"), ("factors", "sex"), ("interactions", "Factor ×")]:
        tick_entry(user, setting, text)
    assert user.window.method.form.advice.text() == "Model: group + sex + group × sex"
    assert list(user.run_task().anova) == ["group", "sex", "group:sex", "residual", "total"]


def test_dropped_tree_is_matched_corrected_and_saved(user, tmp_path):
    newick = get_data_path("statistics/inputs/primate_skulls.nwk").read_text()
    (tmp_path / "primates.nwk").write_text(newick.replace("Homo_sapiens", "Homo_sapien"))
    user.drop_files(get_data_path("statistics/inputs/primate_skulls.csv"))
    user.drop_files(tmp_path / "primates.nwk")
    assert "Not in the tree: Homo_sapiens" in user.window.method.form.advice.text()
    assert len(user.run_task().species) == 62
    user.click(user.window.results.follow_ups.itemAt(0).widget())
    result = user.window.results.current_result[1]
    assert len(result.species) == 63 and not result.unmatched
    mc.save_project(user.document.project, tmp_path / "study.morpho")
    items = mc.open_project(tmp_path / "study.morpho").items
    assert is_tree(items[1].value) and items[-1].value.signal == result.signal
