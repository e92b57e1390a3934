import pytest

import morpho_core as mc
from morpho_app.features.export.image_dialog import ImageDialog
from morpho_app.rendering.staleness import OUT_OF_DATE_NOTICE

TABLE_TEXT = "Specimen,Size\na,10.1\nb,11.9\nc,9.6\nd,12.3\ne,10.8\n"


@pytest.fixture(autouse=True)
def accept_image_dialog(monkeypatch):
    monkeypatch.setattr(ImageDialog, "exec", lambda dialog: True)


def export_result(user, entry_text, file_name):
    path = user.stub_save_dialog(file_name)
    user.trigger_menu_entry(user.window.results.export_button.menu(), entry_text)
    return path


def test_exports_of_out_of_date_result_say_so(user_with_apes):
    user = user_with_apes
    user.run_task("reconstruct", method="tps", error_study=False)
    assert OUT_OF_DATE_NOTICE not in export_result(user, "Methods", "a.txt").read_text("utf-8")
    apes = user.get_item("Apes")
    user.document.edit_sample(apes, apes.value.select(range(6)), "remove")
    user.wait_until_idle()

    assert OUT_OF_DATE_NOTICE in export_result(user, "Methods", "b.txt").read_text("utf-8")
    assert "Out of date" in export_result(user, "Table", "table.csv").read_text("utf-8")
    assert "Out of date" in export_result(user, "Export figure", "figure.svg").read_text("utf-8")
    assert "Out of date" in (user.directory / "figure.csv").read_text("utf-8")
    directory = export_result(user, "Everything", "all")
    assert OUT_OF_DATE_NOTICE in (directory / "methods.txt").read_text("utf-8")


def test_no_export_replaces_input_file(user):
    input_path = user.directory / "teeth.csv"
    input_path.write_text(TABLE_TEXT)
    user.drop_files(input_path)
    user.stub_save_dialog("teeth.csv")
    user.trigger_command("export.data")
    assert "one of the input files" in user.message
    user.run_task("dimorphism")
    # A figure's numbers are written beside it, as teeth.csv.
    for entry_text, file_name in (("Table", "teeth.csv"), ("Export figure", "teeth.png")):
        user.window.messages.hide()
        export_result(user, entry_text, file_name)
        assert "one of the input files" in user.message
    assert input_path.read_text() == TABLE_TEXT
    assert len(mc.read_table(export_result(user, "Table", "other.csv"))) > 0
