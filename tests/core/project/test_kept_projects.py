"""A saved project opens, whole, in every later release."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import morpho_core as mc
from morpho_app.rendering.plates.composition import _build_content
from morpho_app.tasks import load_task
from morpho_core.project.catalog import ATTACHMENT_CLASSES
from morpho_core.project.schema import FORMAT_VERSION


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def path(request, tmp_path):
    return Path(shutil.copy(Path(__file__).with_name(f"format_{request.param}.morpho"), tmp_path))


def read_stored_contents(path):
    """Read the contents with their records in place of the hashes, without the product's reader."""
    with closing(sqlite3.connect(path)) as database:
        records = dict(database.execute("SELECT digest, json FROM records"))
        contents = json.loads(database.execute("SELECT json FROM contents").fetchone()[0])
    del contents["software"]
    for owner in (contents, *contents["items"]):
        for entry in owner.get("attachments", {}).values():
            entry["record"] = json.loads(records[entry["record"]])
    for item in contents["items"]:
        for entry in filter(None, [item["value"], item["imported"]]):
            entry["record"] = json.loads(records[entry["record"]])
            # A result's input hashes follow the inputs' current records; `out_of_date` checks them.
            if item["task"]:
                entry["record"]["inputs"] = sorted(entry["record"]["inputs"])
        for dependency in item.get("dependencies", {}).values():
            del dependency["digest"]
    return contents


def read_stored_arrays(path):
    with closing(sqlite3.connect(path)) as database:
        return set(database.execute("SELECT * FROM arrays JOIN chunks USING (digest)"))


def assert_contains(actual, expected, location):
    """Compare JSON values. `actual` may have keys that later releases added."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, f"{location}/{key} is lost"
            assert_contains(actual[key], value, f"{location}/{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), location
        for index, value in enumerate(expected):
            assert_contains(actual[index], value, f"{location}/{index}")
    else:
        assert json.dumps(actual) == json.dumps(expected), location


def test_every_stored_value_survives_opening_and_saving(path, tmp_path):
    original_bytes = path.read_bytes()
    saved_path = tmp_path / "saved.morpho"
    mc.save_project(mc.open_project(path), saved_path)
    assert path.read_bytes() == original_bytes
    assert_contains(read_stored_contents(saved_path), read_stored_contents(path), "contents")
    assert read_stored_arrays(saved_path) >= read_stored_arrays(path)


def test_every_result_is_current_and_can_be_described(path):
    project = mc.open_project(path)
    items = [item for item in project.items if item.task]
    assert len({item.task for item in items}) >= 29
    for item in items:
        result = item.value
        assert result.headline() and result.methods_text(), item.name
        assert isinstance(result.settings, load_task(item.task).settings), item.name
        assert not project.is_out_of_date(item), item.name
        assert result.tables(), item.name
        for table in result.tables():
            assert {len(row) for row in table.rows} <= {len(table.columns)}, item.name


def test_edited_sample_keeps_its_edits(path):
    edited = mc.open_project(path).items[-1]
    assert edited.value.columns["Âge"] == ("=1", "2", "", "4")
    assert edited.value.status[0, 1] == mc.Status.DISTORTED
    assert len(edited.value.scheme.wireframe) == 50
    assert len(edited.get_subset()) == 3
    np.testing.assert_array_equal(
        edited.value.masked_coordinates[0, 1], edited.imported.coordinates[0, 1]
    )


@pytest.mark.parametrize("path", [FORMAT_VERSION], indirect=True)
def test_kept_plate_finds_its_panels(path):
    project = mc.open_project(path)
    owners = project, *project.items
    kinds = {value.kind for owner in owners for value in owner.attachments.values()}
    assert kinds == ATTACHMENT_CLASSES.keys()
    for panel in project.attachments["plate 1"].panels:
        content = _build_content(project, panel)
        assert not content.problem and not content.is_out_of_date
