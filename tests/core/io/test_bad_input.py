"""Corrupt input raises only `MorphoError`, and oversized input is rejected in little memory."""

import tracemalloc
import zipfile
from contextlib import suppress

import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import morpho_core as mc
from morpho_core.io.common import limits
from tests.core.io.meshes.test_mesh_files import FILES, PLY
from tests.core.io.test_exporting import make_edge_case_sample
from tests.core.io.test_file_variants import LAYOUTS
from tests.shared_data import get_data_path

REAL_FILES = (
    "pp/tamarin.pp",
    "amira/two_sets.am",
    "checkpoint/ant_gaps.ckpt",
    "pts/shark_tooth.pts",
)
INSERTS = [
    b"",
    b"\n",
    b" ",
    b",",
    b'"',
    b"-",
    b"0",
    b"9" * 12,
    b"nan",
    b"1e999",
    b"\0",
    b"\xff",
    b"x",
]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 999),
        st.sampled_from([0, 1, 2, 7, 40, 10**6]),
        st.sampled_from(INSERTS) | st.binary(max_size=4),
    ),
    min_size=1,
    max_size=3,
)


def create_valid_files(directory):
    files = FILES | {f"{name}.txt": text.encode() for name, text in LAYOUTS.items()}
    files |= {
        name.replace("/", "-"): get_data_path(f"formats/{name}").read_bytes() for name in REAL_FILES
    }
    files["a.stl"] = get_data_path("formats/mesh/slicer_lps.stl").read_bytes()
    for suffix in mc.LANDMARK_FORMATS:
        path = mc.write_landmarks(make_edge_case_sample(3).select(0), directory / f"own{suffix}")
        files[path.name] = path.read_bytes()
    with zipfile.ZipFile(directory / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(directory / "own.tps", "a.tps")
    return files | {"a.zip": (directory / "a.zip").read_bytes()}


def corrupt_bytes(data, edits):
    for position, length, insert in edits:
        offset = position * len(data) // 1000
        data = data[:offset] + insert + data[offset + length :]
    return data


def test_corrupt_files_raise_only_morpho_error(tmp_path):
    files = create_valid_files(tmp_path)

    @settings(max_examples=25, derandomize=True, deadline=None, database=None)
    @given(EDITS)
    def check_edits(edits):
        for name, data in files.items():
            (tmp_path / name).write_bytes(corrupt_bytes(data, edits))
            imported = mc.read_files(tmp_path / name)
            assert imported.samples or imported.problems
            with suppress(mc.MorphoError):
                assert len(mc.read_table(tmp_path / name))

    check_edits()


@pytest.mark.parametrize(
    "name",
    [
        "tps/scallops_lm3.tps",
        "nts/rats.nts",
        "pts/shark_tooth.pts",
        "mesh/molar_binary.ply",
        "morphologika/kebara2_pelves.txt",
        "mesh/tooth.off",
        "mesh/slicer_lps.stl",
        "pp/tamarin.pp",
        "table/wide_blocked.csv",
        "amira/two_sets.am",
        "checkpoint/ant_gaps.ckpt",
    ],
)
def test_truncated_file_is_rejected(tmp_path, name):
    data = get_data_path(f"formats/{name}").read_bytes()
    path = tmp_path / name.partition("/")[2]
    path.write_bytes(data[: len(data) * 57 // 100])
    imported = mc.read_files(path)
    assert not imported.samples and path.name in imported.problems[0]


def write_zip_bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.tps", b"0" * 2 * limits.UNCHECKED_ARCHIVE_BYTES)


def write_distant_cell(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)


def make_file(path, content):
    if callable(content):
        content(path)
    else:
        path.write_bytes(content)
    return path


OVERSIZED_FILES = {
    "a.tps": b"LM=4000000000\n1 2\n",
    "a.nts": b"1 900000L 9000000 0 DIM=3\n1 2 3\n",
    "a.txt": b"[individuals]\n90000\n[landmarks]\n90000\n[dimensions]\n3\n[rawpoints]\n1 2 3\n",
    "a.pts": b"Version 1.0\n4000000000\nS0 1 2 3\n",
    "a.am": b"# Avizo ASCII\ndefine Markers 4000000000\n@1\n1 2 3\n",
    "a.ckpt": b"Stratovan Checkpoint\n[Landmarks]\nNumberOfPoints: 4000000000\n[Curves]\n",
    "a.ply": PLY.format("binary_little_endian").replace("vertex 5", "vertex 4000000000").encode(),
    "a.stl": b"\0" * 80 + b"\xff" * 54,
    "a.off": b"OFF\n3 4000000000 0\n0 0 0\n",
    "a.vtk": FILES["old.vtk"].replace(b"POINTS 5", b"POINTS 4000000000"),
    "bomb.zip": write_zip_bomb,
    "bomb.xlsx": write_zip_bomb,
    "far.xlsx": write_distant_cell,
}


@pytest.mark.parametrize("name", OVERSIZED_FILES)
def test_oversized_file_is_rejected_in_little_memory(tmp_path, name):
    make_file(tmp_path / name, OVERSIZED_FILES[name])
    read_files = mc.read_files
    tracemalloc.start()
    imported = read_files(tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not imported.samples and peak < 5e6
    assert any(word in imported.problems[0] for word in ("limit", "bytes", "expand", "stray"))


def test_specimen_limit_applies_to_every_layout(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SPECIMENS", 1)
    for name, text in LAYOUTS.items():
        (tmp_path / "a.txt").write_text(text)
        assert "the limit is 1" in mc.read_files(tmp_path / "a.txt").problems[0], name
