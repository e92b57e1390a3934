"""Small files, each with a convention of some program or user."""

import json
import zipfile

import numpy as np
import pytest

import morpho_core as mc

NAN = float("nan")
TWO_SPECIMENS = [[[1.5, 2], [3, 4.25], [5, 7]], [[2.5, 3], [4, 5], [6, 9.5]]]
ONE_MISSING = [[[1, 2, 3], [NAN] * 3, [4, 5, 7]]]
FCSV = "# Markups fiducial file version = 5.2\n# CoordinateSystem = {}\n"


@pytest.fixture
def read_text(tmp_path):
    def read_text(text, name="data.txt", encoding="utf-8", **settings):
        path = tmp_path / "Crânes d'été" / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return mc.read_landmarks(path, mc.ReadSettings(**settings))

    return read_text


def format_markups(points, **fields):
    return json.dumps({"markups": [{"type": "Fiducial", "controlPoints": points, **fields}]})


LAYOUTS = {
    "wide": "id,x1,y1,x2,y2,x3,y3\na,1.5,2,3,4.25,5,7\nb,2.5,3,4,5,6,9.5\n",
    "blocked": "Name,Age,X.1,X.2,X.3,Y.1,Y.2,Y.3\na,4,1.5,3,5,2,4.25,7\nb,7,2.5,4,6,3,5,9.5\n",
    "shuffled": "y3,x3,x1,y1,x2,y2,specimen\n7,5,1.5,2,3,4.25,a\n9.5,6,2.5,3,4,5,b\n",
    "R": '"X1.X" "X1.Y" "X2.X" "X2.Y" "X3.X" "X3.Y"\n"a" 1.5 2 3 4.25 5 7\n"b" 2.5 3 4 5 6 9.5\n',
    "European": "Skulls, 2024\n\nid;x1;y1;x2;y2;x3;y3\na;1,5;2;3;4,25;5;7\n;;\nb;2,5;3;4;5;6;9,5\n",
    "R, decimal commas": '"x1" "y1" "x2" "y2" "x3" "y3"\n"a" 1,5 2,0 3,0 4,25 5,0 7,0\n'
    '"b" 2,5 3,0 4,0 5,0 6,0 9,5\n',
    "two headers": ",na,,br,,la,\nid,x,y,x,y,x,y\na,1.5,2,3,4.25,5,7\nb,2.5,3,4,5,6,9.5\n",
    "axes first": "id,x,y,x,y,x,y\n,1,1,2,2,3,3\na,1.5,2,3,4.25,5,7\nb,2.5,3,4,5,6,9.5\n",
    "units and total": "id,x1,y1,x2,y2,x3,y3\n,mm,mm,mm,mm,mm,mm\na,1.5,2,3,4.25,5,7\n"
    "b,2.5,3,4,5,6,9.5\nTotal,4,5,7,9.25,11,16.5\n",
    "long": "specimen,lm,x,y\na,1,1.5,2\nb,1,2.5,3\na,3,5,7\nb,3,6,9.5\na,2,3,4.25\nb,2,4,5\n",
    "long, unnumbered": "id,x,y\na,1.5,2\na,3,4.25\na,5,7\nb,2.5,3\nb,4,5\nb,6,9.5\n",
    "long, named once": "specimen,x,y\na,1.5,2\n,3,4.25\n,5,7\nb,2.5,3\n,4,5\n,6,9.5\n",
    "long, bare": "a 1 1.5 2\na 2 3 4.25\na 3 5 7\nb 1 2.5 3\nb 2 4 5\nb 3 6 9.5\n",
    "long, from R": "X,id,lm,x,y\n1,a,1,1.5,2\n2,a,2,3,4.25\n3,a,3,5,7\n4,b,1,2.5,3\n5,b,2,4,5\n"
    "6,b,3,6,9.5\n",
    "long, in two cases": "specimen,lm,x,y\na,Na,1.5,2\na,Br,3,4.25\na,La,5,7\nb,la,6,9.5\n"
    "B,na,2.5,3\nb,br,4,5\n",
    "long, numbered on": "id,lm,x,y\na,1,1.5,2\na,2,3,4.25\na,3,5,7\nb,4,2.5,3\n"
    "b,5,4,5\nb,6,6,9.5\n",
    "ImageJ stack": " ,X,Y,Slice\n1,1.5,2,a\n2,3,4.25,a\n3,5,7,a\n4,2.5,3,b\n5,4,5,b\n6,6,9.5,b\n",
    "side by side": ",a,,b,\nLandmark,x,y,x,y\nna,1.5,2,2.5,3\nbr,3,4.25,4,5\nla,5,7,6,9.5\n",
    "TPS, names first": "ID=a\nLM=3\n1.5 2\n3 4.25\n5 7\nID=b\nLM=3\n2.5 3\n4 5\n6 9.5\n",
    "transposed": "Name,a,b\nX n,1.5,2.5\nY n,2,3\nX b,3,4\nY b,4.25,5\nX l,5,6\nY l,7,9.5\n",
    "TPS": "lm=3\n1,5 2\n3 4,25\n5 7\nid=a\nCOMMENT=x=1\n\nLM = 3\n 2.5\t3\n4 5\n6 9.5\nID=b\n",
    "NTS": '"teeth\n1 2L 6 0 DIM=2\na b\n1.5 2 3\n4.25 5 7 2.5\n3 4 5 6 9.5\n',
    "NTS, labels in rows": "1 2B 6 0 DIM=2\na 1.5 2 3 4.25 5 7\nb 2.5 3 4 5 6 9.5\n",
    "Morphologika": "[RawPoints]\n'a\n1.5 2\n3 4.25\n5 7\n'b\n2.5 3\n4 5\n6 9.5\n[names]\na\nb\n"
    "[dimensions]\n2\n[landmarks]\n3\n[individuals]\n2\n",
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8-sig", "\n"), ("utf-16", "\r\n"), ("cp1252", "\r")]
)
def test_read_landmarks_gives_same_sample_for_every_layout(read_text, layout, encoding, line_end):
    sample = read_text(LAYOUTS[layout].replace("\n", line_end), encoding=encoding)
    assert sample.names == ("a", "b") and sample.coordinates.tolist() == TWO_SPECIMENS


@pytest.mark.parametrize(
    "text",
    [
        "LM3=3\n1 2 3\n-999 -999 -999\n4 5 7\n",
        "LM3=3\n1 2 3\nNA NA NA\n4 5 7\n",
        "LM3=3\n1 2 3\n99 99 99\n4 5 7\n",
        "LM3=3\n1 2 3\n3.40282e+038 3.40282e+038 3.40282e+038\n4 5 7\n",
        "1 1 9 1 -7 DIM=3\n1 2 3 -7.0 -7 -7e0 4 5 7\n",
        "Version 1.0\n3\nS0 1 2 3\nS1 9.999e+003 9999 9999.0\nS2 4 5 7\n",
        "x,y,z\n1,2,3\n8,,9\n4,5,7\n",
        "label,l,p,s,defined\na,1,2,3,1\nb,8,8,9,0\nc,4,5,7,1\n",
        FCSV.format(1)
        + "".join(
            f"1,{p},0,0,0,1,1,1,0,,,,{s},0\n" for p, s in [("1,2,3", 2), ("6,6,1", 3), ("4,5,7", 2)]
        ),
        FCSV.format("RAS") + "a,-1,-2,3\nb,NA,NA,NA\nc,-4,-5,7\n",
        format_markups(
            [
                {"position": [1, 2, 3]},
                {"position": "", "positionStatus": "undefined"},
                {"position": [4, 5, 7]},
            ]
        ),
    ],
)
def test_read_landmarks_detects_missing_landmark(read_text, text):
    assert np.array_equal(read_text(text).coordinates, ONE_MISSING, equal_nan=True)


@pytest.mark.parametrize(
    "text",
    [
        "x,y,z\nNA,NA,NA\n1,2,3\n4,5,7\n",
        "NA NA NA\n1.5 2 3\n4 5 7\n",
        "a,1.5,,\nb,1.5,2,3\nc,4,5,7\n",
    ],
)
def test_missing_first_landmark_is_not_read_as_header(read_text, text):
    assert read_text(text).missing.tolist() == [[True, False, False]]


def test_missing_codes_are_detected_before_scaling(read_text):
    assert read_text("LM=3\n-1 -1\n4 6\n8 2\nSCALE=0,5\n").coordinates[0, 1:].tolist() == [
        [2, 3],
        [4, 1],
    ]
    assert read_text("LM=3\n-1 -1\n4 6\n8 2\nSCALE=0,5\n").missing.tolist() == [
        [True, False, False]
    ]
    assert not read_text("LM=4\n-1 -1\n-4 6\n8 -2\n0 0\n").missing.any()
    assert not read_text("LM=3\n999 999\n1400 6\n9999 2\n").missing.any()
    assert not read_text("LM=2\n9999 9999\n4 6\n", missing_code="none").missing.any()
    assert read_text("LM=3\n0 0\n0 0\n4 6\n", missing_code="0").missing.sum() == 2


def test_undigitised_specimen_is_retained_without_scale(read_text):
    sample = read_text("LM=2\n2 4\n6 8\nSCALE=2\nLM=2\n0 0\n0 0\nSCALE=0\nLM=0\nIMAGE=c.jpg\n")
    assert sample.missing.all(axis=1).tolist() == [False, True, True]
    assert sample.coordinates[0].tolist() == [[4, 8], [12, 16]]


@pytest.mark.parametrize(
    ("text", "setting", "answer", "expected_last_point"),
    [
        ("LM=1\n2 4\nSCALE=2\nLM=1\n6 8\nSCALE=\n", "scale", "ignore", [6, 8]),
        ("LM=1\n2 4\nSCALE=2\nLM=1\n6 8\nSCALE=0\n", "scale", "median", [12, 16]),
        ("LM=1\n2 4\nSCALE=2\nLM=1\n6 8\n", "scale", "omit", [4, 8]),
        ("LM=3\n0 0\n0 0\n6 8\n", "missing_code", "none", [6, 8]),
        ("a b\t1\t9\t3\t4\t2\t6\t8\t7\n", "layout", "blocked", [4, 7]),
        ("x;y\n12;900\n1,250;700\n", "decimal", "point", [1250, 700]),
        ("x;y\n12.5;9.1\n1,250;7.2\n", "decimal", "comma", [1.25, 7.2]),
        ("A\n1.5 2\n3 4\n5 7\n\n2.5 3\n4 5\n6 9\n", "landmarks", 3, [6, 9]),
        ("10,20.5,30.5\n41,55.5,61.5\n12,70.5,12.5\n", "dimensions", "3", [12, 70.5, 12.5]),
        ("1,5,6\n5,6,7\n6,7,2\n", "layout", "long", [6, 7, 2]),
        (FCSV.format("IJK") + "a,1,2,3\n", "frame", "RAS", [-1, -2, 3]),
    ],
)
def test_ambiguous_file_names_the_resolving_setting(
    read_text, text, setting, answer, expected_last_point
):
    with pytest.raises(mc.MorphoError) as error_info:
        read_text(text)
    assert error_info.value.setting == setting
    assert read_text(text, **{setting: answer}).coordinates[-1, -1].tolist() == expected_last_point


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("LM=2\n1 2\n3 4\nLM=2\n1 2\nID=b\n", "line 4: specimen 2 declares LM=2"),
        ("LM=1\n1 2\nLM=1\n1 3\nLM=2\n1 2\n3 4\nID=odd\n", "line 5: specimen odd has 2 landmarks"),
        ("LM=2\n1 2\n3 4o\n", "line 3: “4o”"),
        ("id,x1,y1,x2,y2\na,1,2,3,4\nb,1,5,2,3,4\n", "line 3: the row has 6 cells"),
        ("id,x1,y1,x2,y2\na,1,2,3,4\nb,1,2\n", "line 3: the row has 3 cells"),
        ("id,x1,y1,z1,x2,y2,z2,x3,y3\na,1,2,3,4,5,6,7,8\n", "landmark 3 lacks"),
        ("specimen,lm,x,y\na,1,1,2\na,2,3,4\na,1,5,6\n", "line 4: .* line 2"),
        ("id x1 y1 x2 y2 age\na 1 2 3 4 5\nb 1 3 4 5\n", "line 3: the row has 5 cells"),
        ("specimen,length,width\na,1.5,2.5\nb,3.5,4.5\n", "No landmarks"),
    ],
)
def test_error_message_names_line_and_value(read_text, text, message):
    with pytest.raises(mc.MorphoError, match=message):
        read_text(text)


def test_read_landmarks_reads_morphoj_export(read_text):
    rng = np.random.default_rng(0)
    coordinates = (
        rng.normal(size=(8, 3)) + rng.normal(size=(5, 1, 3)) + rng.normal(size=(5, 8, 3)) / 30
    )
    rows = [f"Pan {n};" + ";".join(map(str, c.ravel())) for n, c in enumerate(coordinates)]
    header = "Id;" + ";".join(f"RawCoord{n + 1}" for n in range(24))
    for lines in (rows, [header, *rows]):
        sample = read_text("\n".join(lines))
        assert np.array_equal(sample.coordinates, coordinates) and sample.names[1] == "Pan 1"


def test_r_array_orientation_is_inferred_from_shapes(read_text):
    rng = np.random.default_rng(0)
    shapes = rng.normal(size=(8, 3)) + rng.normal(size=(5, 8, 3)) / 30
    for file_array in (shapes, shapes.swapaxes(0, 1)):
        lines = [",".join(f"{axis}.s{n}" for n in range(file_array.shape[1]) for axis in "XYZ")]
        lines += [",".join(map(str, row.ravel())) for row in file_array]
        assert np.array_equal(read_text("\n".join(lines)).coordinates, shapes)


def test_unscaled_tps_file_among_scaled_files_is_ambiguous(tmp_path):
    for name, scale in [("a", "SCALE=0.1"), ("b", "SCALE=0.1"), ("c", "")]:
        (tmp_path / f"{name}.tps").write_text(f"LM=2\n10 20\n300 400\n{scale}")
    assert mc.read_files(tmp_path).questions == ("scale",)
    assert mc.read_landmarks(tmp_path, mc.ReadSettings(scale="omit")).names == ("a", "b")
    median = mc.read_landmarks(tmp_path, mc.ReadSettings(scale="median"))
    assert median.coordinates[2].tolist() == [[1, 2], [30, 40]]


def test_pooling_rejects_different_landmark_names(tmp_path):
    for name, labels in [("a", "na br la"), ("b", "na br la"), ("c", "br la in")]:
        points = [{"label": label, "position": [1, 2, 3]} for label in labels.split()]
        (tmp_path / f"{name}.json").write_text(format_markups(points))
    with pytest.raises(mc.MorphoError, match=r"c\.json: has in, but the others have na"):
        mc.read_landmarks(tmp_path)


def test_read_landmarks_reads_names_groups_units_and_semilandmarks(read_text):
    assert read_text("LM=1\n1 2\nID=Zoë, 1,5\n", encoding="cp1252").names == ("Zoë, 1,5",)
    groups = read_text(LAYOUTS["Morphologika"] + "[groups]\nPan 1 Homo sapiens 1\n").groups
    assert groups == ("Pan", "Homo sapiens")
    table = "id,Genus,x1 (cm),y1 (cm),x2 (cm),y2 (cm)\n" + "".join(
        f"{n},{genus},1,2,3,4\n" for n, genus in enumerate(["Pan", "Pan", "pan ", "NA", "Homo"])
    )
    assert (read_text(table).groups, read_text(table).unit) == (
        ("Pan", "Pan", "Pan", "", "Homo"),
        "cm",
    )
    points = [{"position": [1, 2, 3]}, {"position": [4, 5, 7], "description": "Semi"}]
    sample = read_text(format_markups(points, coordinateUnits="um"))
    assert (sample.scheme.surface_points, sample.unit) == ((1,), "um")


def test_pooling_converts_units_reorders_and_reports_bad_file(tmp_path):
    def make_points(labels, scale):
        return [{"label": n, "position": [scale * len(n), 0, scale]} for n in labels]

    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr("Pan/s10.json", format_markups(make_points(["nasion", "inion"], 1)))
        archive.writestr("Pan/s2.json", format_markups(make_points(["nasion", "inion"], 1)))
        archive.writestr(
            "Homo/s3.json",
            format_markups(make_points(["inion", "nasion"], 1000), coordinateUnits="um"),
        )
        archive.writestr("Homo/torn.mrk.json", '{"markups": [')
        archive.writestr("__MACOSX/._s3.json", "\0\5")
        archive.writestr("photo.jpg", "\1\2\3")
        archive.writestr("README.txt", "Digitised twice, by two people.")
    imported = mc.read_files(tmp_path / "set.zip")
    (problem,), (sample,) = imported.problems, imported.samples.values()
    assert (
        "torn.mrk.json" in problem and "torn" in mc.read_landmarks(tmp_path / "set.zip").notes[-2]
    )
    assert (sample.names, sample.groups) == (("s3", "s2", "s10"), ("Homo", "Pan", "Pan"))
    assert sample.unit == "mm" and (sample.coordinates == [[6, 0, 1], [5, 0, 1]]).all()


@pytest.mark.parametrize(
    ("cells", "values", "unreadable"),
    [
        (["33,1", "", "NA", "1,234", "−2,5"], [33.1, NAN, NAN, 1.234, -2.5], []),
        (["1,234", "980"], [NAN, 980], [0]),
        (["31,250", "28.6"], [NAN, 28.6], [0]),
        (["1,234", "2,345.5", "1 200"], [1234, 2345.5, 1200], []),
        (["1.234", "12,5", "12.5"], [NAN, 12.5, 12.5], [0]),
        (["(33.1)", "inf", "1_0", "3e999", "7.9e+002"], [NAN] * 4 + [790], [0, 1, 2, 3]),
    ],
)
def test_parse_numbers_handles_locales(cells, values, unreadable):
    parsed = mc.parse_numbers(cells)
    assert np.array_equal(parsed.values, values, equal_nan=True)
    assert np.flatnonzero(parsed.unreadable).tolist() == unreadable


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("MD\n(11.2)\n10.1\n9.9\n", ["(11.2)", "10.1", "9.9"]),
        ("Canines\nMD\nNA\n10.1\n9.9\n", ["NA", "10.1", "9.9"]),
        ("MD\nabout 11.2\n10.1\n9.9\n", ["about 11.2", "10.1", "9.9"]),
        ("MD\n(mm)\n10.1\n9.9\n", ["10.1", "9.9"]),
        ("Canines, upper\nid,MD\na,10.1\nb,9.9\n", ["10.1", "9.9"]),
        ("id,MD\na,1\nb,2\nn,3\nc,4\nN,4\nMean,2.5\nStd Dev,1.3\nMin,1\n", ["1", "2", "3", "4"]),
        ("Taxon,id,MD\nPan,a,1\nPan,b,2\nPan,Mean,1.5\nHomo,c,3\nHomo mean,,3\n", ["1", "2", "3"]),
        ("Specimen,1,MD,8\na,180,9,140\nb,175,8,138\n", ["9", "8"]),
        ("Name    MD      BL\nA.L. 288    10.1     9.2\nSts 5                9.1\n", ["10.1", ""]),
        (
            "Name    MD      BL\nSts 5       10.1     9.2\nSts 7        9.9     9.1\n",
            ["10.1", "9.9"],
        ),
        ("id  MD  BL\na  10.1 9.2\nlonger  9.9 9.1\n", ["10.1", "9.9"]),
    ],
)
def test_read_table_skips_non_specimen_rows(tmp_path, text, cells):
    (tmp_path / "m.txt").write_text(text)
    table = mc.read_table(tmp_path / "m.txt")
    assert list(table.columns["MD"]) == cells
    assert ("left out" in str(table.notes)) == ("Mean" in text)


def test_samples_are_named_after_sheets(tmp_path):
    from xlsxwriter import Workbook

    with Workbook(tmp_path / "teeth.xlsx") as workbook:
        for name in ("Pan", "Homo"):
            workbook.add_worksheet(name).write_column(0, 0, ["MD", 10.1, 9.9])
    assert list(mc.read_files(tmp_path / "teeth.xlsx").samples) == ["Pan", "Homo"]


def test_read_table_preserves_cell_text(tmp_path):
    (tmp_path / "m.csv").write_text("Femora\n\nSpecimen;Head\n007;33,10\nA.L. 288;(28,6)\n")
    table = mc.read_table(tmp_path / "m.csv")
    assert (table.names, table.columns) == (("007", "A.L. 288"), {"Head": ("33,10", "(28,6)")})
    assert mc.parse_table("Id;MD\nT10,1;10,1\nT9,6;9,6\n")[1] == ["T10,1", "10,1"]
    assert mc.parse_table("10,1;10,1\n9,6;9,6\n")[1] == ["9,6", "9,6"]
    assert mc.parse_table("Id;MD\nA, left;10,1\nB, left;9,6\n")[1] == ["A, left", "10,1"]
    assert mc.parse_table("Id,Note\nA,x;y\nB,x;z\n")[1] == ["A", "x;y"]
    assert mc.parse_table("33,1\r\n28,6\r\n") == [["33,1"], ["28,6"]]
    assert mc.parse_table("A 1\t2,5\n\nB 2\t\n") == [["A 1", "2,5"], ["B 2", ""]]


def test_groups_named_x_and_y_are_not_read_as_axes(tmp_path):
    fragments = mc.simulated_fragments()
    path = mc.write_landmarks(fragments, tmp_path / "fragments.csv")
    (actual,) = mc.read_files([path]).samples.values()
    assert (actual.landmark_count, actual.columns) == (0, fragments.columns)
