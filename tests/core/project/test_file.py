import errno
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.model.stored import hash_text
from morpho_core.project import file as file_module
from morpho_core.project import records, schema
from morpho_core.project.file import ProjectFile
from morpho_core.project.recovery import Autosave, AutosaveOrigin, find_abandoned_autosaves
from tests.interrupted_saves import create_numbered_project, kill_during_saves
from tests.shared_data import ROOT


@pytest.fixture(scope="module")
def project():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(8, 3)) + 0.05 * rng.normal(size=(6, 8, 3))
    imported = mc.Sample(
        points,
        names=("=1+1", "<b>", "Ötzi'; DROP TABLE arrays", "d", "e", "f"),
        meshes=(mc.Mesh(rng.random((3000, 3)), [[0, 1, 2]]), *[None] * 5),
        columns={"sex": tuple("FMFMFM")},
    )
    sample = imported.marked(0, [2], mc.Status.DISTORTED)
    data = mc.Item("Crania", sample, imported=imported, excluded=frozenset("f"))
    fit = mc.reconstruct(data.get_subset(specimen="=1+1"), data.get_subset(), method="tps")
    sources = {"damaged": mc.Ref(data.id, specimen="=1+1"), "reference": mc.Ref(data.id)}
    return mc.Project((data, mc.Item("Fit", fit, task="reconstruct", sources=sources)))


@pytest.fixture
def path(project, tmp_path):
    mc.save_project(project, tmp_path / "crâne #1?.morpho")
    return tmp_path / "crâne #1?.morpho"


def summarize_items(project):
    return [
        {name: getattr(value, "fingerprint", value) for name, value in fields.items()}
        for fields in ({**vars(item), "_subsets": None} for item in project.items)
    ]


def rename_first_item(project, name="Renamed"):
    return project.with_item(replace(project.items[0], name=name))


def run_sql(path, script, *values):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(script, values).fetchall()


def rewrite_contents(path, change):
    contents = json.loads(run_sql(path, "SELECT json FROM contents")[0][0])
    change(contents)
    text = json.dumps(contents)
    run_sql(path, "UPDATE contents SET digest = ?, json = ?", hash_text(text), text)


def assert_rejected_unchanged(path, project, expected_message):
    before = path.read_bytes()
    with pytest.raises(mc.MorphoError, match=expected_message):
        mc.open_project(path)
    assert path.read_bytes() == before


def test_project_round_trips_through_one_file(project, path):
    assert list(path.parent.iterdir()) == [path]
    opened = mc.open_project(shutil.copy(path, path.with_name("moved.morpho")))
    assert summarize_items(opened) == summarize_items(project)
    assert not opened.is_out_of_date(opened.items[1])
    np.testing.assert_array_equal(
        opened["Crania"].masked_coordinates, project["Crania"].masked_coordinates
    )
    assert opened["Crania"].meshes[0].vertices is opened.items[0].imported.meshes[0].vertices


def test_new_process_resolves_result_kinds(project, path):
    script = "import sys, morpho_core as mc; print(mc.open_project(sys.argv[1])['Fit'].kind)"
    output = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    assert output.strip() == project["Fit"].kind


def test_large_arrays_are_split(project, tmp_path, monkeypatch):
    monkeypatch.setattr(records, "CHUNK_BYTES", 1001)
    mc.save_project(project, tmp_path / "a.morpho")
    assert run_sql(tmp_path / "a.morpho", "SELECT max(length(bytes)) FROM chunks") == [(1001,)]
    assert summarize_items(mc.open_project(tmp_path / "a.morpho")) == summarize_items(project)


def test_save_writes_only_new_arrays_and_erases_removed_ones(project, path, monkeypatch):
    written, write = [], records._write_arrays
    monkeypatch.setattr(
        records, "_write_arrays", lambda db, new, p: (written.extend(new), write(db, new, p))
    )
    mc.save_project(rename_first_item(mc.open_project(path)), path)
    assert written == []
    assert mc.open_project(path).items[0].name == "Renamed"
    mc.save_project(mc.Project(), path)
    assert project["Crania"].meshes[0].vertices[1500].tobytes() not in path.read_bytes()
    assert b"DROP TABLE" not in path.read_bytes()


def test_a_project_open_twice_is_read_but_not_overwritten(project, path):
    with closing(ProjectFile(path)) as first, closing(ProjectFile(path)) as second:
        first.read()
        assert first.acquire_lock() == ""
        assert summarize_items(second.read()) == summarize_items(project)
        assert "open in another window" in second.acquire_lock()
        first.save(rename_first_item(project, "First"))
        with pytest.raises(mc.MorphoError, match="open in another window"):
            mc.save_project(project, path)
        first.close()
        with pytest.raises(mc.MorphoError, match="saved by another window"):
            second.save(rename_first_item(project, "Second"))
    assert mc.open_project(path).items[0].name == "First"


def test_save_handles_file_replaced_or_deleted_while_open(project, path):
    other = path.with_name("other.morpho")
    mc.save_project(rename_first_item(project, "From a colleague"), other)
    with closing(ProjectFile(path)) as file:
        file.save(file.read())
        if sys.platform == "win32":
            file.close()
        other.replace(path)
        with pytest.raises(mc.MorphoError, match="saved by another"):
            file.save(project)
        file.close()
        path.unlink()
        file.save(project)
    assert summarize_items(mc.open_project(path)) == summarize_items(project)


def test_a_read_only_project_opens_and_is_not_written(project, path):
    path.chmod(0o444)
    before = path.read_bytes()
    assert summarize_items(mc.open_project(path)) == summarize_items(project)
    with pytest.raises(mc.MorphoError, match="read-only"):
        mc.save_project(rename_first_item(project), path)
    assert path.read_bytes() == before


def test_open_rejects_other_files(project, tmp_path):
    (tmp_path / "text").write_text("LM=3\n" * 100)
    run_sql(tmp_path / "database", "CREATE TABLE other (a)")
    for name in ("text", "database"):
        assert_rejected_unchanged(tmp_path / name, project, "not a Morpho Workbench project")
        with pytest.raises(mc.MorphoError, match="not a Morpho Workbench project"):
            mc.save_project(project, tmp_path / name)
    with pytest.raises(mc.MorphoError, match="does not exist"):
        mc.open_project(tmp_path / "absent")
    with pytest.raises(mc.MorphoError, match="could not be read"):
        mc.open_project(tmp_path)
    with pytest.raises(mc.MorphoError, match="could not be written"):
        mc.save_project(project, tmp_path / "absent" / "a.morpho")
    assert len(list(tmp_path.iterdir())) == 2


def test_corruption_is_rejected_or_harmless(project, path):
    original_bytes = path.read_bytes()
    rng = np.random.default_rng(1)
    used = np.flatnonzero(np.frombuffer(original_bytes, np.uint8))
    structure = used[(used % 16384 < 120) | (used < 16384)]
    refused = 0
    for index in [*rng.choice(used, 60), *rng.choice(structure, 120)]:
        damaged = bytearray(original_bytes)
        damaged[index] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        try:
            assert summarize_items(mc.open_project(path)) == summarize_items(project)
        except mc.MorphoError:
            refused += 1
        assert path.read_bytes() == damaged
    assert refused > 60
    for length in (0, 50, 20000, len(original_bytes) - 16384):
        path.write_bytes(original_bytes[:length])
        assert_rejected_unchanged(path, project, "damaged")


def test_save_rewrites_corrupt_arrays(project, path):
    run_sql(path, "UPDATE chunks SET bytes = zeroblob(length(bytes))")
    assert_rejected_unchanged(path, project, "damaged .“Crania” is not as it was saved")
    mc.save_project(project, path)
    assert summarize_items(mc.open_project(path)) == summarize_items(project)


@pytest.mark.parametrize("column", ["shape = '[1000000, 1000000]'", "dtype = '|O'"])
def test_open_rejects_invalid_array_headers(project, path, column):
    run_sql(path, f"UPDATE arrays SET {column}")
    assert_rejected_unchanged(path, project, "damaged")


def test_a_newer_format_is_neither_opened_nor_overwritten(project, path):
    run_sql(path, "PRAGMA user_version = 99")
    assert_rejected_unchanged(path, project, "newer Morpho Workbench")
    with pytest.raises(mc.MorphoError, match="newer Morpho Workbench"):
        mc.save_project(project, path)


@pytest.mark.parametrize("change", [{"kind": "time travel"}, {"version": 99}])
def test_a_newer_result_is_named(project, path, change):
    rewrite_contents(path, lambda contents: contents["items"][1]["value"].update(change))
    assert_rejected_unchanged(path, project, "newer Morpho Workbench .“Fit”")


def test_file_of_later_release_opens_unless_it_has_unknown_keys(project, path):
    rewrite_contents(path, lambda contents: contents.update(software="99.0.0"))
    assert summarize_items(mc.open_project(path)) == summarize_items(project)
    text = json.dumps({**json.loads(project["Crania"].pack()[0]), "texture": 1})
    digest = hash_text(text)
    run_sql(path, "INSERT INTO records VALUES (?, ?)", digest, text)
    rewrite_contents(path, lambda contents: contents["items"][0]["value"].update(record=digest))
    assert_rejected_unchanged(path, project, "“Crania” needs version 99.0.0")


def test_a_result_is_out_of_date_only_if_it_was_when_saved(project, path):
    fit = project.items[1]
    inputs = dict.fromkeys(fit.value.inputs, "as hashed by another release")
    mc.save_project(project.with_item(replace(fit, value=replace(fit.value, inputs=inputs))), path)
    opened = mc.open_project(path)
    assert opened.is_out_of_date(opened.items[1])
    rewrite_contents(path, lambda contents: contents["items"][1].update(out_of_date=False))
    assert summarize_items(mc.open_project(path)) == summarize_items(project)


def test_an_older_format_is_migrated_in_a_copy_until_it_is_saved(project, path, monkeypatch):
    run_sql(path, "ALTER TABLE records RENAME TO former")
    monkeypatch.setattr(schema, "FORMAT_VERSION", schema.FORMAT_VERSION + 1)
    monkeypatch.setitem(
        schema.MIGRATIONS,
        schema.FORMAT_VERSION - 1,
        lambda database: database.execute("ALTER TABLE former RENAME TO records"),
    )
    before = path.read_bytes()
    with closing(ProjectFile(path)) as file:
        opened = file.read()
        assert path.read_bytes() == before
        file.save(opened)
    assert run_sql(path, "PRAGMA user_version") == [(schema.FORMAT_VERSION,)]
    assert summarize_items(mc.open_project(path)) == summarize_items(project)


@pytest.mark.parametrize("afresh", [False, True])
def test_a_full_disk_leaves_the_last_save(project, path, monkeypatch, afresh):
    connect = file_module._connect_database

    def connect_with_page_limit(path):
        database = connect(path)
        database.execute("PRAGMA max_page_count = 60")
        return database

    if afresh:
        file_module._verified_files.clear()
    larger = create_numbered_project(1, 100_000)
    with closing(ProjectFile(path)) as file:
        with monkeypatch.context() as patch, pytest.raises(mc.MorphoError, match="disk is full"):
            patch.setattr(file_module, "_connect_database", connect_with_page_limit)
            file.save(larger)
        assert list(path.parent.iterdir()) == [path]
        assert summarize_items(mc.open_project(path)) == summarize_items(project)
        file.close()
        file.save(larger)
    assert summarize_items(mc.open_project(path)) == summarize_items(larger)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_write_that_the_system_refuses_leaves_the_last_save(project, path):
    script = (
        "import resource, sys, morpho_core as mc; from tests import interrupted_saves;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)); mc.open_project(sys.argv[1]);"
        "mc.save_project(interrupted_saves.create_numbered_project(1, 100_000), sys.argv[1])"
    )
    run = subprocess.run(
        [sys.executable, "-c", script, path], capture_output=True, text=True, cwd=ROOT
    )
    assert "could not be written" in run.stderr
    assert list(path.parent.iterdir()) == [path]
    assert summarize_items(mc.open_project(path)) == summarize_items(project)


def test_a_cancelled_save_changes_nothing(project, path):
    seen = []
    progress = mc.Progress(lambda done, _: seen.append(done), lambda: max(seen, default=0) > 0.5)
    with suppress(mc.Cancelled):
        mc.save_project(create_numbered_project(1, 100_000), path, progress)
    assert summarize_items(mc.open_project(path)) == summarize_items(project)


def test_killed_save_is_atomic(tmp_path):
    assert set(kill_during_saves(tmp_path / "a.morpho", 6, 60_000)) <= {"old", "new"}


def test_recovery_offers_only_unlocked_unsaved_work(project, tmp_path):
    directory = tmp_path / "recovery"
    assert find_abandoned_autosaves(directory) == []
    running, crashed, saved = (Autosave.create_in(directory) for _ in range(3))
    for copy in (running, crashed, saved):
        copy.save_copy(project, AutosaveOrigin("a.morpho", "abc"))
    saved.mark_saved()
    saved.file.close()
    crashed.file.close()
    (abandoned,) = find_abandoned_autosaves(directory)
    assert (abandoned.file.path, abandoned.origin) == (
        crashed.file.path,
        AutosaveOrigin("a.morpho", "abc"),
    )
    assert summarize_items(abandoned.file.read()) == summarize_items(project)
    abandoned.discard()
    running.discard()
    assert list(directory.iterdir()) == []


def test_disk_without_locks_is_not_reported_as_another_window(project, path, monkeypatch):
    fcntl = pytest.importorskip("fcntl")

    def fail_to_lock(*arguments):
        raise OSError(errno.ENOLCK, "No locks available")

    with closing(ProjectFile(path)) as file:
        # SQLite returns the same code for this lock as for ENOLCK.
        assert file.acquire_lock() == ""
        monkeypatch.setattr(fcntl, "lockf", fail_to_lock)
        with pytest.raises(mc.MorphoError, match="disk without file locks"):
            mc.save_project(project, path)


def test_attachments_round_trip_and_outlive_other_edits(project, path):
    sample, item = mc.simulated_fossil(), project.items[0]
    edited = project.with_attachment("shared", sample).with_attachment("own", sample, item.id)
    mc.save_project(edited.without_item(project.items[-1].id), path)
    opened = mc.open_project(path)
    assert opened.attachments["shared"].fingerprint == sample.fingerprint
    assert list(opened.get(item.id).attachments) == ["own"]
    assert opened.with_attachment("own", None, item.id).get(item.id).attachments == {}
