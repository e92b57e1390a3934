"""Reading many files at once: segments of one specimen, replicates, sheets and projects."""

import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from xlsxwriter import Workbook

import morpho_core as mc
from morpho_core.io.attaching import attach_sample

SEGMENTS = {"fixed": ("Fiducial", 5), "orbit": ("Curve", 7), "vault": ("Curve", 7)}
NAMES = ("sk1", "sk2", "sk3")


def write_markups(path, points, markup_type):
    path.parent.mkdir(parents=True, exist_ok=True)
    control_points = [{"position": point} for point in points.tolist()]
    path.write_text(
        json.dumps({"markups": [{"type": markup_type, "controlPoints": control_points}]})
    )


def write_segments(directory, path_template, segments=SEGMENTS, names=NAMES, is_one_shape=False):
    """Write a file for each specimen and segment, and return the joined coordinates."""
    rng = np.random.default_rng(0)
    blocks = []
    for index, (segment, (markup_type, point_count)) in enumerate(segments.items()):
        mean_shape = np.random.default_rng(0 if is_one_shape else index).normal(
            size=(point_count, 3)
        )
        blocks.append(30 * mean_shape + rng.normal(size=(len(names), point_count, 3)))
        for name, points in zip(names, blocks[-1], strict=True):
            file_name = path_template.format(name=name, segment=segment)
            write_markups(directory / f"{file_name}.mrk.json", points, markup_type)
    return np.concatenate(blocks, axis=1)


@pytest.mark.parametrize(
    "path_template",
    [
        "{name}_{segment}",
        "{segment}-{name}",
        "{name}/{segment}",
        "{name}/{name}_{segment}",
        "{segment}/{name}",
        "{segment}/{name}_{segment}",
    ],
)
def test_segment_files_are_joined(tmp_path, path_template):
    expected = write_segments(tmp_path, path_template)
    sample = mc.read_landmarks(tmp_path)
    assert sample.names == NAMES and np.array_equal(sample.coordinates, expected)
    assert sample.scheme.curves == (tuple(range(5, 12)), tuple(range(12, 19)))


@pytest.mark.parametrize(
    ("names", "segments"),
    [
        (("A_J", "KNM_ER_1470", "Sts5"), {"F": ("Fiducial", 5), "orbit_left": ("Curve", 7)}),
        (("Homo_1", "Homo_2", "Pan_1", "Pan_2"), SEGMENTS),
        (("sk1",), SEGMENTS),
        (NAMES, {"orbit": ("Curve", 7), "vault": ("Curve", 7)}),
        (NAMES, {"F": ("Fiducial", 7), **{f"OC_{n}": ("Curve", 7) for n in range(1, 6)}}),
        (NAMES, {"curve": ("Fiducial", 9), "fixed": ("Fiducial", 5)}),
    ],
)
def test_specimen_and_segment_names_are_separated(tmp_path, names, segments):
    expected = write_segments(tmp_path, "{name}_{segment}", segments, names)
    sample = mc.read_landmarks(tmp_path)
    assert sample.names == names and np.array_equal(sample.coordinates, expected)


def test_absent_or_mismatched_segment_is_missing(tmp_path):
    write_segments(tmp_path, "{name}_{segment}", names=(*NAMES, "sk4"))
    (tmp_path / "sk1_orbit.mrk.json").unlink()
    write_markups(tmp_path / "sk2_vault.mrk.json", np.arange(24.0).reshape(8, 3) ** 2, "Curve")
    imported = mc.read_files(tmp_path)
    (sample,) = imported.samples.values()
    assert sample.missing.sum(axis=1).tolist() == [7, 7, 0, 0] and sample.missing[0, 5:12].all()
    assert "sk2_vault.mrk.json: has 8 landmarks" in imported.problems[0]


@pytest.mark.parametrize(
    ("path_template", "segments"),
    [
        ("{name}_{segment}", {"rep1": ("Curve", 7), "rep2": ("Curve", 7)}),
        ("{name}_{segment}", {"left": ("Fiducial", 7), "right": ("Fiducial", 7)}),
        ("{name}_{segment}", {"cranium": ("Fiducial", 9), "mandible": ("Fiducial", 7)}),
        ("{segment}/{name}", {"Homo": ("Curve", 7), "Pan": ("Curve", 7)}),
    ],
)
def test_replicates_sides_bones_and_groups_are_not_joined(tmp_path, path_template, segments):
    write_segments(tmp_path, path_template, segments, is_one_shape=True)
    imported = mc.read_files(tmp_path)
    assert not imported.problems and sum(map(len, imported.samples.values())) == 6


def test_similar_curves_are_ambiguous(tmp_path):
    segments = {"left": ("Curve", 7), "right": ("Curve", 7)}
    write_segments(tmp_path, "{name}_{segment}", segments, is_one_shape=True)
    assert mc.read_files(tmp_path).questions == ("specimen_files",)
    for choice, expected_shape in (("join", (3, 14, 3)), ("separate", (6, 7, 3))):
        sample = mc.read_landmarks(tmp_path, mc.ReadSettings(specimen_files=choice))
        assert sample.coordinates.shape == expected_shape


@pytest.mark.parametrize("is_replicate", [True, False])
def test_equal_names_in_two_files_are_one_individual_if_shapes_agree(tmp_path, is_replicate):
    rng = np.random.default_rng(0)
    first, second = 30 * rng.normal(size=(12, 3)) + rng.normal(size=(2, 5, 12, 3))
    if is_replicate:
        second = first + rng.normal(size=first.shape) / 5
    mc.write_landmarks(first, tmp_path / "first.csv")
    mc.write_landmarks(second, tmp_path / "second.csv")
    assert len(set(mc.read_landmarks(tmp_path).individuals)) == (5 if is_replicate else 10)


@pytest.mark.parametrize("suffix", [".csv", ".tps", ".mrk.json"])
@pytest.mark.parametrize("axis", [0, 2])
def test_constant_axis_is_dropped(tmp_path, suffix, axis):
    expected = np.random.default_rng(0).normal(size=(3, 6, 2))
    expected[0, 1] = np.nan
    path = mc.write_landmarks(np.insert(expected, axis, 5.0, axis=2), tmp_path / f"a{suffix}")
    assert np.array_equal(mc.read_landmarks(path).coordinates, expected, equal_nan=True)
    assert mc.read_landmarks(path, mc.ReadSettings(dimensions="3")).dimensions == 3


def test_fossil_with_only_its_midline_stays_3d(tmp_path):
    fossil = np.random.default_rng(0).normal(size=(1, 8, 3)) * [0, 1, 1]
    fossil[0, 5:] = np.nan
    assert mc.read_landmarks(mc.write_landmarks(fossil, tmp_path / "a.csv")).dimensions == 3


def test_bad_sheets_lose_only_themselves(tmp_path):
    with Workbook(tmp_path / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet("Sparse")
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)
        for name, value in (("Good", 4), ("Typo", "4o")):
            sheet = workbook.add_worksheet(name)
            sheet.write_row(0, 0, ["id", "x1", "y1", "x2", "y2"])
            sheet.write_row(1, 0, [name, 1, 2, 3, value])
    imported = mc.read_files(tmp_path / "a.xlsx")
    assert list(imported.samples) == ["Good"] and not imported.fatal_problems
    assert "sheet “Sparse”" in imported.problems[0] and "“Typo”, line 2" in imported.problems[1]
    assert mc.read_landmarks(tmp_path / "a.xlsx").names == ("Good",)


def test_source_paths_list_every_opened_file(tmp_path):
    (tmp_path / "data/inner").mkdir(parents=True)
    expected = {tmp_path / name for name in ("data/inner/a.tps", "data/bad.tps", "b.zip")}
    (tmp_path / "data/inner/a.tps").write_text("LM=2\n1 2\n3 4\n")
    (tmp_path / "data/bad.tps").write_text("LM=2\n")
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("b.tps", "LM=2\n1 2\n3 5\n")
    assert set(mc.read_files([tmp_path / "data", tmp_path / "b.zip"]).source_paths) == expected


def test_reading_directory_keeps_project_lock(tmp_path):
    fcntl = pytest.importorskip("fcntl")
    project_path = tmp_path / "study.morpho"
    (tmp_path / "a.tps").write_text("LM=2\n1 2\n3 4\n")
    (tmp_path / "study.morpho-journal").write_text("LM=2\n1 2\n3 5\n")
    (tmp_path / "link.csv").symlink_to(project_path)
    probe = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'a'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    with project_path.open("wb") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        imported = mc.read_files([tmp_path, project_path])
        process = subprocess.run([sys.executable, "-c", probe, project_path], capture_output=True)
    assert b"BlockingIOError" in process.stderr
    assert [len(sample) for sample in imported.samples.values()] == [1]
    assert "is a project" in imported.problems[0]


def test_each_digitization_gets_the_mesh_of_its_individual(tmp_path):
    corners = np.vstack([np.zeros(3), 10 * np.eye(3)])
    faces = np.array([[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]])
    lines = ["id,rater,landmark,x,y,z"]
    for scale, name in enumerate(["a1", "b2"], 1):
        mc.write_mesh(mc.Mesh(corners * scale, faces), tmp_path / f"{name}.ply")
        # The third rater's landmarks are not on this mesh.
        for rater, offset in enumerate([0.1, 0.2, 50]):
            for number, (x, y, z) in enumerate(corners * scale + offset):
                lines.append(f"{name},{rater},{number},{x},{y},{z}")
    (tmp_path / "landmarks.csv").write_text("\n".join(lines))
    digitized, scans = mc.read_files(tmp_path).samples.values()
    expected_names = ["a1", "a1", None, "b2", "b2", None]
    assert [mesh and mesh.name for mesh in digitized.meshes] == expected_names
    assert scans.names == ("a1", "b2")

    attached, remainder = attach_sample(mc.read_landmarks(tmp_path / "landmarks.csv"), scans)
    assert [mesh and mesh.name for mesh in attached.meshes] == expected_names
    assert remainder.names == scans.names


@pytest.mark.parametrize(
    ("title", "cells", "is_grouped"),
    [
        ("SpeciesExpanded", "A A B B", True),
        ("Assigned taxon", "A A B B", True),
        ("Gruppe", "A A B B", True),
        ("Species mean", "1.5 1.5 2.5 2.5", False),
    ],
)
def test_qualified_title_gives_groups(tmp_path, title, cells, is_grouped):
    rows = (f"s{index},{cell},1{index}.5" for index, cell in enumerate(cells.split()))
    (tmp_path / "table.csv").write_text("\n".join([f"id,{title},length", *rows]))
    assert mc.read_table(tmp_path / "table.csv").group_by == (title if is_grouped else "")


def test_numbered_segment_before_specimen_name_is_not_another_specimen(tmp_path):
    segments = {"F": ("Fiducial", 5), "OC": ("Curve", 7), "OC_1": ("Curve", 7)}
    write_segments(tmp_path, "{segment}_{name}", segments)
    sample = mc.read_landmarks(tmp_path)
    assert (sample.names, sample.landmark_count) == (NAMES, 19)
