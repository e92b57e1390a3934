import json

import pytest

import morpho_core as mc
from morpho_app.cli import main
from morpho_app.rendering.manifest import MANIFEST_NAME
from morpho_app.rendering.outputs import write_result_files
from morpho_app.rendering.staleness import mark_stale_figure
from morpho_app.tasks import load_task


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def run_command(*arguments):
    return main([*map(str, arguments), "--figures", "none"])


@pytest.fixture(scope="module")
def dimorphism():
    return load_task("dimorphism"), mc.estimate_dimorphism(mc.simulated_canines())


def test_file_read_from_a_directory_is_never_replaced(tmp_path, capsys):
    data_directory = tmp_path / "data"
    data_directory.mkdir()
    mc.write_landmarks(mc.simulated_crania(), data_directory / "coordinates.csv")
    fossil_path = mc.write_landmarks(mc.simulated_fossil(), tmp_path / "fossil.csv")
    files_before = read_files(data_directory)
    arguments = fossil_path, "--reference", data_directory, "--out", data_directory
    assert run_command("reconstruct", *arguments, "--no-error-study", "--no-checks") == 1
    assert "coordinates.csv: is one of the input files" in capsys.readouterr().err
    assert read_files(data_directory) == files_before


def test_second_run_removes_only_unchanged_files_of_the_first(tmp_path):
    output_directory, fresh_directory = tmp_path / "out", tmp_path / "fresh"
    assert run_command("pca", "--example", "--out", output_directory) == 0
    edited_path = sorted(output_directory.glob("table-*.csv"))[0]
    edited_path.write_text("edited")
    (output_directory / "table-notes.csv").write_text("notes")
    for directory in (output_directory, fresh_directory):
        assert run_command("dimorphism", "--example", "--out", directory) == 0
    assert read_files(output_directory) == read_files(fresh_directory) | {
        edited_path.name: b"edited",
        "table-notes.csv": b"notes",
    }


def test_manifest_cannot_remove_a_file_outside_its_directory(tmp_path, dimorphism):
    for name in ("first", "second"):
        write_result_files(*dimorphism, tmp_path / name, "")
    manifest_path = tmp_path / "second" / MANIFEST_NAME
    digests = json.loads(manifest_path.read_text())
    manifest_path.write_text(json.dumps(digests | {"../first/methods.txt": digests["methods.txt"]}))
    write_result_files(*dimorphism, tmp_path / "second", "")
    assert (tmp_path / "first" / "methods.txt").exists()


def test_window_export_refuses_to_replace_an_unlisted_file(tmp_path, dimorphism):
    (tmp_path / "methods.txt").write_text("notes")
    with pytest.raises(mc.MorphoError, match=r"methods\.txt: exists"):
        write_result_files(*dimorphism, tmp_path, "")
    assert read_files(tmp_path) == {"methods.txt": b"notes"}


def test_every_file_of_a_stale_result_says_so(tmp_path, dimorphism):
    write_result_files(*dimorphism, tmp_path, ".svg", is_out_of_date=True)
    contents = read_files(tmp_path)
    del contents[MANIFEST_NAME]
    assert {name.rpartition(".")[2] for name in contents} == {"txt", "csv", "svg"}
    assert [name for name, content in contents.items() if b"Out of date" not in content] == []


def test_out_of_date_mark_covers_no_legend_or_axes():
    figure = mark_stale_figure(mc.topography_figure(mc.topography(mc.simulated_molars(3, 0, 400))))
    figure.canvas.draw()
    boxes = [artist.get_window_extent() for artist in (*figure.legends, *figure.axes)]
    assert not figure.texts[0].get_window_extent().count_overlaps(boxes)
