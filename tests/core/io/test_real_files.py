"""Other programs' files, against counts and values taken from them independently."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

import morpho_core as mc
from tests.shared_data import get_data_path, read_data_rows, read_landmark_table

RAS_FILES = ("fcsv/gorilla_template.fcsv", "fcsv/mouse_ras.fcsv")
TRIANGLES = {"mesh/hindlimb_quads.obj": 2 * 918 + 65 + 3 * 17, "mesh/needle_ascii.vtk": 152}


def test_sample_files_match_expected_values():
    for row in read_data_rows("formats/expected.csv"):
        name, path = row["file"], get_data_path(f"formats/{row['file']}")
        first_point = np.array(
            [float(row[f"first_{axis}"]) for axis in "xyz" if row[f"first_{axis}"]]
        )
        if row["vertices"]:
            mesh = mc.read_mesh(path)
            assert len(mesh.vertices) == int(row["vertices"]), name
            assert len(mesh.faces) == TRIANGLES.get(name, int(row["faces"])), name
            assert np.allclose(mesh.vertices[0], first_point), name
        elif row["specimens"] == "0":
            with pytest.raises(mc.MorphoError, match=r"sliders_not_landmarks.*slider table"):
                mc.read_landmarks(path)
        else:
            sample = mc.read_landmarks(path)
            landmarks = int(row["landmarks"]) + int(row["curve_points"] or 0)
            assert sample.coordinates.shape == (
                int(row["specimens"]),
                landmarks,
                len(first_point),
            ), name
            assert sample.missing.sum() == int(row["missing_landmarks"]), name
            first_point *= float(row["scale_factor"] or 1)
            first_point[:2] *= -1 if name in RAS_FILES else 1
            assert np.allclose(np.nan_to_num(sample.coordinates[0, 0]), first_point), name
            identifier = sample.columns.get("ID", sample.names)[0]
            assert row["first_specimen_id"] in ("", identifier), name


def test_zip_archives_match_published_tables():
    apes = mc.read_landmarks(get_data_path("landmarks/original/large_apes_manual_LMs.zip"))
    assert np.array_equal(apes.coordinates, read_landmark_table("ape_crania")[2])
    assert [len(rows) for rows in apes.group_members.values()] == [22, 11, 18]
    assert (apes.unit, apes.frame, apes.scheme.names[2]) == ("mm", "LPS", "3")

    directory = get_data_path("landmarks/original")
    mice = mc.read_landmarks([directory / "converted_LMs.zip", directory / "matched_metadata.csv"])
    names, _, coordinates = read_landmark_table("mouse_crania")
    mice = mice.select([mice.index(name) for name in names])
    assert np.allclose(mice.coordinates, coordinates * [-1, -1, 1])
    sexes = [row["sex"] for row in read_data_rows("landmarks/tables/mouse_crania.csv")]
    assert list(mice.columns["Sex"]) == sexes and not mice.group_by


def test_read_files_joins_scans_landmarks_and_taxa():
    imported = mc.read_files(get_data_path("surfaces/molars58"))
    (teeth,) = imported.samples.values()
    assert teeth.coordinates.shape == (58, 18, 3) and teeth.group_by == "genus"
    for row in read_data_rows("surfaces/molars58/landmarks.csv")[::50]:
        tooth = teeth.index(row["specimen"])
        point = teeth.coordinates[tooth, int(row["landmark"]) - 1]
        nearest = np.linalg.norm(teeth.meshes[tooth].vertices - point, axis=1).argmin()
        assert nearest == int(row["nearest_vertex"])


def test_read_files_deduplicates_specimen_and_attaches_single_mesh():
    files = sorted(get_data_path("landmarks/original").glob("Gor*"))
    (gorilla,) = mc.read_files(files).samples.values()
    assert len(gorilla) == 1 and gorilla.meshes[0].frame == gorilla.frame == "LPS"


def test_pooling_rejects_unequal_landmark_counts():
    files = ["formats/fcsv/mouse_atlas_lps.fcsv", "formats/mrk_json/mouse_atlas.mrk.json"]
    with pytest.raises(mc.MorphoError, match=r"mouse_atlas.mrk.json: has 45 landmarks.* 51"):
        mc.read_landmarks(map(get_data_path, files))
    assert len(mc.read_files(map(get_data_path, files)).samples) == 2


def test_directory_of_single_point_files_is_one_specimen(tmp_path):
    for turtle, numbers in (("a-files", (1, 2, 10)), ("b-files", (1, 10))):
        (tmp_path / turtle).mkdir()
        for number in numbers:
            shutil.copy(
                get_data_path("formats/amira/avizo_no_suffix"), tmp_path / turtle / f"LM_{number}"
            )
    sample = mc.read_landmarks(tmp_path)
    assert sample.names == ("a", "b") and np.argwhere(sample.missing).tolist() == [[1, 1]]


@pytest.mark.parametrize("table", ["ape_crania", "human_crania", "human_midsagittal_2d"])
@pytest.mark.parametrize("blocked", [False, True])
@pytest.mark.parametrize("superimposed", [False, True])
def test_unlabeled_table_is_read_correctly_or_ambiguous(tmp_path, table, blocked, superimposed):
    coordinates = read_landmark_table(table)[2]
    if superimposed:
        coordinates = coordinates - coordinates.mean(axis=1, keepdims=True)
    rows = coordinates.transpose(0, 2, 1) if blocked else coordinates
    np.savetxt(tmp_path / "bare.txt", rows.reshape(len(rows), -1), delimiter="\t")
    imported = mc.read_files(tmp_path / "bare.txt")
    if imported.questions:
        assert not superimposed and not imported.samples
    else:
        assert np.allclose(imported.samples["bare"].coordinates, coordinates)


def test_reading_imports_no_3d_library():
    paths = [str(get_data_path("formats/tps")), str(get_data_path("formats/mesh"))]
    script = f"import sys, morpho_core as mc; mc.read_files({paths}); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not {"vtkmodules", "pyvista", "scipy", "numba"} & set(run.stdout.split())


@pytest.mark.parametrize(
    "name",
    [
        "numbered_header.tsv",
        "two_header_rows.csv",
        "markups_file_per_curve.zip",
        "imagej_extra_xy.csv",
        "imagej_roi_labels.csv",
        "imagej_measurements.csv",
        "one_bad_sheet.xlsx",
        "ordinal_scores.csv",
        "presence_flags.csv",
    ],
)
def test_fault_files_match_expected_values(name):
    row = next(row for row in read_data_rows("faults/files/expected.csv") if row["file"] == name)
    (sample,) = mc.read_files(get_data_path(f"faults/files/{name}")).samples.values()
    assert len(sample) == int(row["specimen_count"])
    assert sample.landmark_count == int(row["landmark_count"] or 0)
    assert not sample.missing.any()
    first_point = [float(row[f"first_{axis}"]) for axis in "xyz" if row[f"first_{axis}"]]
    assert sample.coordinates[0, :1].ravel().tolist() == first_point


def test_fault_results_are_read_correctly():
    directory = get_data_path("faults/results")
    assert mc.read_table(directory / "utf8_hebrew.csv").names[0] == "קפזה 9"
    assert mc.read_table(directory / "utf8_chinese.csv").names[0] == "冀厚旧烘冀厚旧"
    assert mc.read_landmarks(directory / "constant_z.csv").dimensions == 2
    corrected = mc.read_landmarks(directory / "long_table_typo.csv")
    assert corrected.complete.all() and "Read “nasion.” as “nasion”." in corrected.notes
    expected_groups = mc.read_table(directory / "taxa_clean.csv").groups
    for name in ("taxa_merged_cells.csv", "taxa_other_title.csv"):
        assert mc.read_table(directory / name).groups == expected_groups
