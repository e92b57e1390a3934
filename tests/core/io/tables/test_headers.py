"""Headers of numbers, merged cells or two rows are never read as specimens."""

import pytest

import morpho_core as mc

ROWS = "a,1.5,2,3,4.25,5,7,8.5,1\nb,2.5,3,4,5,6,9.5,9,2.5\n"
EXPECTED = [[[1.5, 2], [3, 4.25], [5, 7], [8.5, 1]], [[2.5, 3], [4, 5], [6, 9.5], [9, 2.5]]]
NUMBERS, NAMES = ("1", "2", "3", "4"), ("na", "br", "la", "ba")
NUMBERED_AXES = "id,x1,y1,x2,y2,x3,y3,x4,y4\n"
NAMED_AXES = "id,Xna,Yna,Xbr,Ybr,Xla,Yla,Xba,Yba\n"


@pytest.mark.parametrize(
    ("header", "expected_labels"),
    [
        ("Taxon,1,,2,,3,,4,\n", NUMBERS),
        ("Taxon,1,,2,,3,,4\n", NUMBERS),
        ("Skulls of 2024\n,1,,2,,3,,4,\n", NUMBERS),
        (",1,1,2,2,3,3,4,4\n", NUMBERS),
        ("id,LM1,,LM2,,LM3,,LM4,\n", NUMBERS),
        ("id,na,,br,,la,,ba,\n", NAMES),
        (NAMED_AXES + NUMBERED_AXES, NAMES),
        (NUMBERED_AXES + NAMED_AXES, NAMES),
        (NUMBERED_AXES + ",na,,br,,la,,ba,\n", NAMES),
        (",na,,br,,la,,ba,\n" + NUMBERED_AXES, NAMES),
        (NAMED_AXES + ",1,2,3,4,5,6,7,8\n", NAMES),
        (NAMED_AXES + "id,1,1,2,2,3,3,4,4\n", NAMES),
        (NAMED_AXES + ",x,y,x,y,x,y,x,y\n", NAMES),
        (NAMED_AXES + ",1,,2,,3,,4,\n", NAMES),
    ],
)
def test_header_variant_gives_same_specimens(tmp_path, header, expected_labels):
    (tmp_path / "a.csv").write_text(header + ROWS)
    sample = mc.read_landmarks(tmp_path / "a.csv")
    assert (sample.names, sample.scheme.names) == (("a", "b"), expected_labels)
    assert sample.coordinates.tolist() == EXPECTED


@pytest.mark.parametrize("header", [",0,1,2,3,4,5,6,7\n", ",1.1,1.2,2.1,2.2,3.1,3.2,4.1,4.2\n"])
def test_column_numbers_are_not_a_specimen(tmp_path, header):
    (tmp_path / "a.csv").write_text(header + ROWS)
    sample = mc.read_landmarks(tmp_path / "a.csv", mc.ReadSettings(layout="interleaved"))
    assert sample.coordinates.tolist() == EXPECTED


def test_labels_centred_over_three_columns_are_a_header(tmp_path):
    (tmp_path / "a.csv").write_text(
        "id,,1,,,2,,,3,\na,1.5,2,3,4,5,6,7,8,0\nb,2.5,2,3,4,5,6,7,8,1\n"
    )
    sample = mc.read_landmarks(tmp_path / "a.csv")
    assert sample.coordinates[0].tolist() == [[1.5, 2, 3], [4, 5, 6], [7, 8, 0]]


@pytest.mark.parametrize(
    "header",
    [
        "Specimen,C,,P3,,P4,,M1,\n,MD,BL,MD,BL,MD,BL,MD,BL\n",
        ",C,,P3,,P4,,M1,\nSpecimen,MD,BL,MD,BL,MD,BL,MD,BL\n",
        "Specimen,C,C,P3,P3,P4,P4,M1,M1\nSpecimen,MD,BL,MD,BL,MD,BL,MD,BL\n",
    ],
)
def test_measurement_titles_combine_two_header_rows(tmp_path, header):
    (tmp_path / "a.csv").write_text(header + ROWS)
    (table,) = mc.read_files(tmp_path / "a.csv").samples.values()
    assert table.names == ("a", "b")
    assert list(table.columns)[:3] == ["C MD", "C BL", "P3 MD"]
    assert table.columns["P3 BL"] == ("4.25", "5")


def test_sparse_first_specimen_is_not_a_header(tmp_path):
    (tmp_path / "a.csv").write_text("id,A,B,C,D,E,F,G,H\nz,10,,12,,13,,15,\n" + ROWS)
    (table,) = mc.read_files(tmp_path / "a.csv").samples.values()
    assert (table.names, table.landmark_count) == (("z", "a", "b"), 0)
