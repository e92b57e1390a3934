import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc
from morpho_app.features.export.pdf_layout import open_pdf_layout
from morpho_app.features.export.report_commands import select_report_items
from morpho_core.model.table import Table
from morpho_core.project.contents import Item, Project, Ref
from tests.shared_data import read_landmark_table

HOSTILE = "<b>Sts</b> & $5$"


def extract_text(path):
    if not shutil.which("pdftotext"):
        pytest.skip("needs Poppler's pdftotext")
    command = ["pdftotext", "-layout", "-enc", "UTF-8", path, "-"]
    return subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout


def test_from_advice_to_a_report(user):
    names, groups, coordinates = read_landmark_table("ape_crania")
    apes = mc.Sample(coordinates, tuple(names), columns={"g": tuple(groups)}, group_by="g")
    fossil = replace(apes.select(30), names=(HOSTILE,)).marked(0, range(6), mc.Status.MISSING)
    user.add_samples({"Apes": apes, "Fossil": fossil})
    assert not user.window.menus.get_action("export.report").isEnabled()

    advice = user.run_task("advice", known=True, methods=("ms",))
    assert advice.recommended.group == "Pan"
    user.click(user.window.results.follow_ups.itemAt(0).widget())
    fit = user.window.results.current_result[1]
    assert (fit.settings.method, fit.reference_groups) == ("ms", {"Pan": 10})  # Without its copy.
    assert user.run_task("pca").placement.name == HOSTILE

    path = user.stub_save_dialog("Report.pdf")
    (user.directory / "Report files").mkdir()
    user.trigger_command("export.report")
    directory = user.directory / "Report files (2)"
    assert directory.name in user.window.job_status.status_label.text()
    samples = [mc.read_landmarks(element) for element in directory.glob("geomorph/*/landmarks.tps")]
    assert any(np.array_equal(element.coordinates, fit.coordinates) for element in samples)
    text = " ".join(extract_text(path).split())
    for words in (HOSTILE, advice.headline(), fit.headline(), "Neeser R", "NumPy", "the top"):
        assert words in text


def test_a_report_takes_the_results_about_the_same_subject():
    sample = mc.Sample(np.random.default_rng(0).normal(size=(4, 5, 2)))
    result = mc.place_fossil(sample.select(0), sample)
    sources = {"mine": "a r", "other's": "b r", "reference's": "r", "next": "mine", "tooth": "t"}
    items = [Item(name, sample, name) for name in "abrt"]
    for name, inputs in sources.items():
        refs = {element: Ref(element) for element in inputs.split()}
        items.append(Item(name, result, name, task="pca", sources=refs))
    project = Project(tuple(items))
    names = [item.name for item in select_report_items(project, project.get("next"))]
    assert names == ["next", "mine", "reference's"]
    assert [item.name for item in select_report_items(project, project.get("b"))] == ["other's"]
    assert len(select_report_items(project, None)) == 5


def test_no_cell_of_a_long_wide_table_is_lost(qapp, tmp_path):
    columns = [f"Column{column}" for column in range(14)]
    rows = [[f"r{row}c{column}x" for column in range(14)] for row in range(90)]
    with open_pdf_layout(tmp_path / "table.pdf", "Title", "Maker") as pages:
        pages.add_text("word " * 3000)
        pages.add_table("Caption", Table("", columns, rows))
    words = extract_text(tmp_path / "table.pdf").split()
    assert words.count("word") == 3000
    assert {cell for row in rows for cell in row} <= set(words)
