"""Names, labels and individuals: encodings, typing errors, merged cells and repeats."""

from dataclasses import replace

import numpy as np
import pytest
from xlsxwriter import Workbook

import morpho_core as mc
from tests.shared_data import get_data_path


def read_table_text(tmp_path, text, **settings):
    (tmp_path / "a.csv").write_text(text, encoding="utf-8")
    imported = mc.read_files(tmp_path / "a.csv", settings=mc.ReadSettings(**settings))
    return imported.samples["a"]


def write_long_table(path, *specimens):
    rows = [
        f"{name},{label},{index},{index**2}"
        for name, labels in specimens
        for index, label in enumerate(labels.split(","))
    ]
    path.write_text("\n".join(["specimen,landmark,x,y", *rows]))
    return path


@pytest.mark.parametrize("name", ["קפזה 9", "冀厚旧烘冀厚旧", "Předmostí", "جبل", "Денисова", "é"])
@pytest.mark.parametrize("row_count", [1, 30_000])
def test_utf8_name_is_decoded(tmp_path, name, row_count):
    rows = "".join(f"Tooth {index},10.5\n" for index in range(row_count))
    assert read_table_text(tmp_path, f"specimen,canine\n{rows}{name},9\n").names[-1] == name


@pytest.mark.parametrize("typed", ["nasion.", "Nasion ", "na sion", "nasion_"])
def test_punctuation_variant_is_merged(tmp_path, typed):
    labels = "nasion,bregma,inion"
    specimens = [("a", labels.replace("nasion", typed)), ("b", labels), ("c", labels)]
    sample = mc.read_landmarks(write_long_table(tmp_path / "a.csv", *specimens))
    assert sample.scheme.names == ("nasion", "bregma", "inion") and not sample.missing.any()


@pytest.mark.parametrize(
    ("specimens", "expected_message"),
    [
        ([("a", "nasion,br,la"), ("b", "nasoin,br,la")], "nasoin"),
        ([("a", "na,br,la"), ("b", "na,br,la"), ("c", "na,br,xx")], "line 10: landmark “xx”"),
        ([("a", "1,2,3"), ("b", "1,22,3"), ("c", "1,2,3")], "landmark “22”"),
        ([("a", "1,2,3,4"), ("Sts 5", "1,2,3"), ("Stw 5", "4")], "specimen “Stw 5”"),
    ],
)
def test_misspelling_is_named(tmp_path, specimens, expected_message):
    with pytest.raises(mc.MorphoError, match=expected_message):
        mc.read_landmarks(write_long_table(tmp_path / "a.csv", *specimens))


def test_opposite_sides_of_fragments_are_not_misspellings(tmp_path):
    specimens = [("a", "na,br,zygion_L,M1"), ("b", "na,br,zygion_R,M2")]
    assert mc.read_landmarks(write_long_table(tmp_path / "a.csv", *specimens)).landmark_count == 6


def test_merged_labels_in_csv_are_filled_down(tmp_path):
    text = "id,Species,Sex,MD\na,Pan,M,9\nb,,,8\nc,,,7\nd,Homo,F,6\ne,,,5\n"
    table = read_table_text(tmp_path, text)
    assert table.groups == ("Pan", "Pan", "Pan", "Homo", "Homo")
    assert table.columns["Sex"] == ("M", "", "", "F", "")
    unfilled = read_table_text(tmp_path, text, blank_labels="keep")
    assert unfilled.groups == ("Pan", "", "", "Homo", "")
    exported = mc.read_table(mc.write_landmarks(unfilled, tmp_path / "b.csv"))
    assert exported.columns == unfilled.columns


def test_unknown_species_stay_blank(tmp_path):
    table = read_table_text(
        tmp_path, "id,Species,MD\na,Pan,9\nb,Pan,8\nc,,7\nd,Homo,6\ne,,5\nf,,4\n"
    )
    assert table.groups == ("Pan", "Pan", "", "Homo", "", "")


@pytest.mark.parametrize(("first_row", "first_column"), [(0, 0), (3, 2)])
def test_merged_cells_in_workbook_are_filled(tmp_path, first_row, first_column):
    with Workbook(tmp_path / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(first_row, first_column, ["id", "Kind", "MD"])
        sheet.write_column(first_row + 1, first_column, list("abcd"))
        sheet.write_column(first_row + 1, first_column + 2, [9.1, 9.2, 9.3, 9.4])
        column = first_column + 1
        sheet.merge_range(first_row + 1, column, first_row + 3, column, "Pan")
    assert mc.read_table(tmp_path / "a.xlsx").columns["Kind"] == ("Pan", "Pan", "Pan", "")


@pytest.mark.parametrize(
    ("text", "expected_indices"),
    [
        ("id,Individual ID,MD\na,7,9\nb,7,8\nc,8,7\n", [0, 0, 1]),
        ("Individual,Specimen,MD\n7,a,9\n,b,8\n7,c,7\n", [0, 1, 0]),
        ("Specimen,Side,MD\nOH 5,L,9\nOH 5,R,8\nOH 7,L,7\n", [0, 0, 1]),
        ("Specimen,Side,MD\nOH 5,L,9\n,R,8\nOH 7,L,7\n,R,6\n", [0, 0, 1, 1]),
        ("Specimen,Side,MD\nunknown,L,9\nunknown,R,8\nOH 7,L,7\n", [0, 1, 2]),
        ("id,Species,Individual,MD\na,Pan,1,9\nb,Pan,1,8\nc,Homo,1,7\n", [0, 0, 1]),
        ("id,Skeleton,MD\na,yes,9\nb,yes,8\nc,no,7\n", [0, 1, 2]),
        ("id,x1,y1,x2,y2\nsk1,1,2,3,4\nsk2,1,2,3,6\nsk1,1,2,3,5\n", [0, 1, 0]),
    ],
)
def test_individuals_are_recognised(tmp_path, text, expected_indices):
    assert read_table_text(tmp_path, text).individual_indices.tolist() == expected_indices


def test_individual_setting_overrides_detection(tmp_path):
    text = "id,Individual,Grave,MD\na,1,g1,9\nb,1,g2,8\nc,2,g2,7\n"
    assert read_table_text(tmp_path, text, individual="grave").individuals == ("g1", "g2", "g2")
    assert read_table_text(tmp_path, text, individual="none").individuals == ("a", "b", "c")
    with pytest.raises(mc.MorphoError, match="no column “Tomb”"):
        read_table_text(tmp_path, text, individual="Tomb")


@pytest.mark.parametrize(
    ("name", "specimen_count", "individual_count"),
    [
        ("bones/human_femora/landmarks.csv", 380, 19),
        ("statistics/inputs/mosquito_wings.csv", 40, 10),
        ("dimorphism/Goldman.csv", 1538, 1538),
        ("dimorphism/howell.csv", 2524, 2524),
    ],
)
def test_individuals_of_real_tables(name, specimen_count, individual_count):
    (sample,) = mc.read_files(get_data_path(name)).samples.values()
    assert (len(sample), len(set(sample.individuals))) == (specimen_count, individual_count)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_statuses_and_individuals_round_trip(tmp_path, suffix):
    status = np.array([list(mc.Status), list(mc.Status)[::-1]])
    coordinates = np.random.default_rng(0).normal(size=(*status.shape, 3))
    coordinates[np.isin(status, (mc.Status.MISSING, mc.Status.DISTORTED))] = np.nan
    sample = mc.Sample(coordinates, status=status, columns={"Grave": ("g1", "g1")})
    sample = replace(sample, individual_by="Grave")
    actual = mc.read_landmarks(mc.write_landmarks(sample, tmp_path / f"a{suffix}"))
    assert np.array_equal(actual.status, status)
    assert (actual.individual_by, actual.columns) == ("Grave", sample.columns)


def test_long_table_keeps_placed_landmarks(tmp_path):
    text = "specimen,landmark,x,y,status\na,1,1,2,placed\na,2,3,4,missing\na,3,5,7,\n"
    sample = read_table_text(tmp_path, text)
    assert sample.status.tolist() == [[mc.Status.PLACED, mc.Status.MISSING, mc.Status.OBSERVED]]
