import numpy as np
import pytest

import morpho_core as mc
from morpho_app.cli import main
from morpho_app.features.data.import_preview import ImportPreview
from tests.shared_data import get_data_path

PARTLY_SCALED = "LM=3\n1 2\n3 4\n5 7\nID=a\nSCALE=0.5\nLM=3\n2 2\n4 4\n6 8\nID=<b>b\n"


def find_preview(user):
    return next(
        (dialog for dialog in user.window.findChildren(ImportPreview) if dialog.isVisible()), None
    )


def change_setting(user, preview, setting, text):
    user.select_option(preview.form.editors[setting].widget, text)
    user.qtbot.waitUntil(preview.confirm_button.isEnabled, timeout=20_000)


def test_mesh_and_landmarks_join_in_either_order(user):
    mesh = get_data_path("landmarks/original/Gor_template_low_res.ply")
    landmarks = get_data_path("landmarks/original/Gorilla_template_LM1.fcsv")
    user.drop_files(get_data_path("landmarks/original/large_apes_manual_LMs.zip"))
    for first, second in ((mesh, landmarks), (landmarks, mesh)):
        user.drop_files(first)
        user.drop_files(second)
        apes, gorilla = (item.value for item in user.document.project.items)
        assert gorilla.landmark_count == 41 and gorilla.has_meshes and not apes.has_meshes
        assert find_preview(user) is None
        user.document.undo_stack.undo()
        user.document.undo_stack.undo()


def test_preview_resolves_ambiguous_file_and_keeps_joined_columns(user, tmp_path):
    (tmp_path / "jaws.tps").write_text(PARTLY_SCALED)
    user.drop_files(tmp_path / "jaws.tps")
    preview = find_preview(user)
    assert "<b>b" in preview.problems.text() and not preview.confirm_button.isEnabled()
    assert not user.document.project.items
    change_setting(user, preview, "scale", "Use the median")
    user.click(preview.confirm_button)
    assert user.document.project["jaws"].coordinates[1, 2].tolist() == [3, 4]

    (tmp_path / "groups.csv").write_text("Specimen;Genus\nA;Pan\n<b>b;Pan\n")
    user.drop_files(tmp_path / "groups.csv")
    assert len(user.document.project.items) == 1 and "joined" in user.message

    user.trigger_command("data.review_import")
    preview = find_preview(user)
    change_setting(user, preview, "unit", "cm")
    user.click(preview.confirm_button)
    jaws = user.document.project["jaws"]
    assert (jaws.unit, jaws.groups) == ("cm", ("Pan", "Pan"))

    path = user.stub_save_dialog("out.xlsx")
    user.trigger_command("export.data")
    exported = mc.read_landmarks(path)
    assert np.array_equal(exported.coordinates, jaws.coordinates) and exported.unit == "cm"

    (tmp_path / "broken.tps").write_text("LM=3\n1 2\n")
    user.drop_files(tmp_path / "broken.tps")
    assert "broken.tps, line 1" in user.message and find_preview(user) is None


def test_convert_names_the_flag_for_ambiguous_file(tmp_path, capsys):
    source, target = tmp_path / "jaws.tps", tmp_path / "jaws.nts"
    source.write_text(PARTLY_SCALED)
    assert main(["convert", str(source), str(target)]) == 1
    assert "--scale ignore|median|omit" in capsys.readouterr().err and not target.exists()
    assert main(["convert", str(source), str(target), "--scale", "omit"]) == 0
    assert mc.read_landmarks(target).coordinates.tolist() == [[[0.5, 1], [1.5, 2], [2.5, 3.5]]]


@pytest.mark.parametrize(
    "arguments", [["a.tps", "b.tps"], ["b.tps", "--out", "b.tps"], [".", "--out", "b.tps"]]
)
def test_convert_never_replaces_input(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    for name in ("a.tps", "b.tps"):
        (tmp_path / name).write_text("LM=2\n1 2\n3 4\n")
    assert main(["convert", *arguments]) == 1
    assert (tmp_path / "b.tps").read_text() == "LM=2\n1 2\n3 4\n"


def test_convert_writes_mesh(tmp_path):
    target = tmp_path / "grippers.obj"
    assert main(["convert", str(get_data_path("formats/mesh/slicer_lps.stl")), str(target)]) == 0
    assert (mc.read_mesh(target).frame, len(mc.read_mesh(target).faces)) == ("LPS", 100)


def test_preview_shows_text_of_ambiguous_file(user, tmp_path):
    path = tmp_path / "bare.csv"
    path.write_text("1,7,3,9,4,2,8,5,6,0,2,11\n")
    user.drop_files(path)
    preview = find_preview(user)
    assert preview.text.isVisible() and preview.text.toPlainText() == path.read_text()
    for setting, text in (("layout", "A row a specimen: x1 y1"), ("dimensions", "3")):
        user.select_option(preview.form.editors[setting].widget, text)
    user.qtbot.waitUntil(preview.confirm_button.isEnabled, timeout=20_000)
    assert preview.specimens.isVisible() and not preview.text.isVisible()


def test_convert_writes_ascii_ply(tmp_path):
    source, target = get_data_path("formats/mesh/slicer_lps.stl"), tmp_path / "out.ply"
    assert main(["convert", str(source), str(target), "--ascii-ply"]) == 0
    assert "format ascii" in target.read_text()


def test_preview_asks_for_orientation_of_r_array(user):
    user.drop_files(get_data_path("faults/files/r_array_rows_are_landmarks.csv"))
    preview = find_preview(user)
    assert "12 specimens of 9 landmarks" in preview.problems.text()
    change_setting(user, preview, "layout", "Specimens side by side")
    user.click(preview.confirm_button)
    (item,) = user.document.project.items
    assert item.value.coordinates.shape == (12, 9, 3)


def test_preview_corrects_individual_column(user, tmp_path):
    path = tmp_path / "teeth.csv"
    path.write_text("id,Individual,Grave,MD\na,1,g1,9.1\nb,1,g2,9.2\nc,2,g2,8.4\n")
    user.drop_files(path)
    assert user.document.project["teeth"].individual_by == "Individual"
    for option, expected_title in (("Grave", "Grave"), ("None", "")):
        user.trigger_command("data.review_import")
        preview = find_preview(user)
        user.qtbot.waitUntil(preview.confirm_button.isEnabled, timeout=20_000)
        change_setting(user, preview, "individual", option)
        user.click(preview.confirm_button)
        assert user.document.project["teeth"].individual_by == expected_title


def test_preview_clears_individuals_inferred_from_repeated_names(user, tmp_path):
    path = tmp_path / "jaws.csv"
    path.write_text("id,x1,y1,x2,y2\nsk1,1,2,3,4\nsk2,1,2,3,6\nsk1,1,2,3,5\n")
    user.drop_files(path)
    assert user.document.project["jaws"].individuals == ("sk1", "sk2", "sk1")
    user.trigger_command("data.review_import")
    preview = find_preview(user)
    change_setting(user, preview, "individual", "None")
    user.click(preview.confirm_button)
    assert not user.document.project["jaws"].individual_by


def test_bad_sheet_is_reported_and_other_sheet_is_imported(user):
    user.drop_files(get_data_path("faults/files/one_bad_sheet.xlsx"))
    assert len(user.document.project["Canines"]) == 10
    assert "sheet “Scratch”" in user.message
