import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.model.styles import StyleSheet
from morpho_core.project.page_scanner import scan_rows
from morpho_core.project.schema import PAGE_BYTES


@pytest.fixture(scope="module")
def project():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(8, 3)) + 0.05 * rng.normal(size=(6, 8, 3))
    meshes = [mc.Mesh(rng.random((3000, 3)), [[0, 1, 2]]) for _ in range(2)]
    imported = mc.Sample(points, tuple("abcdef"), meshes=(*meshes, *[None] * 4))
    sample = imported.marked(0, [2], mc.Status.DISTORTED)
    crania = mc.Item("Crania", sample, imported=imported, attachments={"style": StyleSheet()})
    fit = mc.reconstruct(crania.get_subset(specimen="a"), sample, method="tps")
    sources = {"damaged": mc.Ref(crania.id, specimen="a"), "reference": mc.Ref(crania.id)}
    photograph = mc.Photograph("p.jpg", rng.integers(0, 255, 40_000, np.uint8), scale=0.5)
    jaws = mc.Sample(rng.random((1, 3, 2)), ("jaw",), photographs=(photograph,))
    items = crania, mc.Item("Fit", fit, task="reconstruct", sources=sources), mc.Item("Jaws", jaws)
    return mc.Project(items)


@pytest.fixture
def path(project, tmp_path):
    mc.save_project(project, tmp_path / "a.morpho")
    return tmp_path / "a.morpho"


def flip_byte(path, marker, offset=0):
    """Invert the byte at `offset` from the first occurrence of `marker`."""
    data = bytearray(path.read_bytes())
    data[data.index(marker) + offset] ^= 0xFF
    path.write_bytes(data)


def recover(path):
    damaged_bytes = path.read_bytes()
    with pytest.raises(mc.MorphoError, match="damaged"):
        mc.open_project(path)
    recovered = mc.recover_project(path)
    assert path.read_bytes() == damaged_bytes
    mc.save_project(recovered.project, path.with_name("new.morpho"))
    return mc.open_project(path.with_name("new.morpho")), recovered.losses


def get_fingerprints(project):
    return {item.name: item.value.fingerprint for item in project.items}


def test_scanner_reads_the_rows_that_sqlite_does():
    path = Path(__file__).with_name("format_1.morpho")
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
        tables = "contents", "records", "arrays", "chunks"
        expected = {row for table in tables for row in database.execute(f"SELECT * FROM {table}")}
    with path.open("rb") as file:
        assert set(scan_rows(file, path.stat().st_size, mc.Progress())) == expected


def test_damaged_result_record_costs_that_result(project, path):
    flip_byte(path, project["Fit"].pack()[0][:60].encode(), 30)
    recovered, losses = recover(path)
    assert losses == ("“Fit” is lost.",)
    assert get_fingerprints(recovered) == get_fingerprints(
        project.without_item(project.items[1].id)
    )


def test_damaged_sample_returns_as_imported_and_outdates_its_result(project, path):
    flip_byte(path, project["Crania"].coordinates.tobytes())
    recovered, losses = recover(path)
    assert losses[0] == "“Crania” has lost every edit made since it was imported."
    assert recovered["Crania (as imported)"].fingerprint == project.items[0].imported.fingerprint
    assert all(recovered.is_out_of_date(item) for item in recovered.items if item.task)


def test_damaged_scan_and_photograph_cost_no_landmarks(project, path):
    flip_byte(path, project["Crania"].meshes[1].vertices.tobytes()[:32])
    flip_byte(path, project["Jaws"].photographs[0].data.tobytes()[:32])
    recovered, losses = recover(path)
    assert losses == ("“Crania” has lost the scan of b.", "“Jaws” has lost the photograph of jaw.")
    assert recovered["Crania"].fingerprint == project["Crania"].with_mesh(1, None).fingerprint
    assert recovered["Jaws"].photographs[0].scale == 0.5
    assert recovered.is_out_of_date(recovered.items[1])


def test_damaged_attachment_does_not_cost_its_item(project, path):
    flip_byte(path, StyleSheet().pack()[0].encode(), 3)
    recovered, losses = recover(path)
    assert losses == ("“Crania” has lost its saved style sheet.",)
    assert get_fingerprints(recovered) == get_fingerprints(project)
    assert not recovered.is_out_of_date(recovered.items[1])


@pytest.mark.parametrize("marker", [b'"software"', b'"excluded"', b'"kind": "sample"', b'"Jaws"'])
def test_damaged_contents_cost_no_data(project, path, marker):
    flip_byte(path, marker, 2 if marker == b'"Jaws"' else 0)
    recovered, losses = recover(path)
    assert "list of contents is damaged" in losses[0]
    assert set(get_fingerprints(recovered).values()) >= set(get_fingerprints(project).values())
    assert recovered["Crania"].fingerprint == project["Crania"].fingerprint


def test_lost_contents_page_leaves_unnamed_items(project, path):
    data = bytearray(path.read_bytes())
    start = data.index(b'"software"') // PAGE_BYTES * PAGE_BYTES
    data[start : start + PAGE_BYTES] = bytes(PAGE_BYTES)
    path.write_bytes(data)
    recovered, losses = recover(path)
    assert recovered["Recovered reconstruction"].fingerprint == project["Fit"].fingerprint
    assert len(recovered.items) == 4
    assert "1 unnamed item or style could not be recovered." in losses


@pytest.mark.parametrize("marker", [b"SQLite format 3", b"MRPH", b"CREATE TABLE records"])
def test_damaged_header_or_schema_costs_nothing(project, path, marker):
    flip_byte(path, marker)
    recovered, losses = recover(path)
    assert (get_fingerprints(recovered), losses) == (get_fingerprints(project), ())


def test_arrays_are_found_without_their_types_and_shapes(project, path):
    project = project.with_item(mc.Item("Table", mc.Sample(columns={"length": ("1", "2")})))
    mc.save_project(project, path)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("DELETE FROM arrays")
    recovered, losses = recover(path)
    assert (get_fingerprints(recovered), losses) == (get_fingerprints(project), ())


@pytest.mark.parametrize("cut_bytes", [100, PAGE_BYTES + 100])
def test_truncated_file_keeps_what_precedes_the_cut(project, path, cut_bytes):
    path.write_bytes(path.read_bytes()[:-cut_bytes])
    recovered, losses = recover(path)
    assert losses and recovered["Crania"].fingerprint == project["Crania"].fingerprint


def test_flipped_page_headers_give_no_wrong_value_and_no_silent_loss(project, path):
    original_bytes, rng = path.read_bytes(), np.random.default_rng(0)
    valid_coordinates = {
        sample.coordinates.tobytes()
        for sample in (project["Crania"], project.items[0].imported, project["Jaws"])
    }
    for start in range(PAGE_BYTES, len(original_bytes), PAGE_BYTES)[:12]:
        data = bytearray(original_bytes)
        data[start + rng.integers(12)] ^= rng.integers(1, 256)
        path.write_bytes(data)
        recovered = mc.recover_project(path)
        for item in recovered.project.items:
            if isinstance(item.value, mc.Sample):
                assert item.value.coordinates.tobytes() in valid_coordinates
        assert recovered.losses or get_fingerprints(recovered.project) == get_fingerprints(project)


def test_other_file_has_nothing_to_recover(tmp_path):
    (tmp_path / "a.morpho").write_bytes(np.random.default_rng(0).bytes(5 * PAGE_BYTES))
    assert not mc.recover_project(tmp_path / "a.morpho").project.items
