"""Exports against the parsing rules of geomorph, Morpho and Slicer's schema 1.0.3."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc

NAMES = (
    "O'Brien",
    "[names]",
    "[rawpoints]",
    "SCALE bar LM=2",
    "A.L. 288/1",
    "CON.1",
    'the "landmarks" DIM=3; unit: 5%41',
)
LABELS = ("nasion #1", "porion, L", "a=b", "inion", "basion", "apex")
TEXT_SUFFIXES = (".tps", ".nts", ".txt", ".mrk.json", ".fcsv")


def make_sample(**changes):
    coordinates = np.random.default_rng(0).normal(size=(len(NAMES), len(LABELS), 3)) * 50
    coordinates[0, 1] = np.nan
    status = np.zeros(coordinates.shape[:2], np.uint8)
    status[0, 2:5] = mc.Status.ESTIMATED, mc.Status.MIRRORED, mc.Status.PLACED
    scheme = mc.Scheme(LABELS, curves=((0, 3, 1), (2, 4, 0, 2)), surface_points=(5,))
    columns = {"label": ("groups",) * len(NAMES)}
    sample = mc.Sample(coordinates, NAMES, scheme, status, columns=columns, unit="mm", frame="LPS")
    return replace(sample, **changes)


def export_lines(sample, path):
    return mc.write_landmarks(sample, path).read_text("utf-8").splitlines()


def export_markups(sample, path):
    return json.loads(mc.write_landmarks(sample.select(0), path).read_text("utf-8"))["markups"]


@pytest.mark.parametrize("suffix", TEXT_SUFFIXES)
def test_export_round_trips_names_statuses_and_semilandmarks(tmp_path, suffix):
    expected = make_sample()
    actual = mc.read_landmarks(mc.write_landmarks(expected, tmp_path / f"a{suffix}"))
    actual = actual.select([actual.index(name) for name in NAMES])
    assert np.array_equal(actual.coordinates, expected.coordinates, equal_nan=True)
    assert np.array_equal(actual.status, expected.status)
    assert actual.scheme.curves == expected.scheme.curves
    assert (actual.scheme.surface_points, actual.unit) == ((5,), "mm")
    if suffix in (".mrk.json", ".fcsv"):
        assert actual.scheme.names == LABELS
    if suffix == ".txt":
        assert actual.columns == expected.columns


def test_markups_are_one_list_with_orientations_and_schema_statuses(tmp_path):
    (markup,) = export_markups(make_sample(), tmp_path / "a.mrk.json")
    points = markup["controlPoints"]
    assert [len(point["orientation"]) for point in points] == [9] * 6
    assert [point["positionStatus"] for point in points[:3]] == ["defined", "undefined", "defined"]
    assert "position" not in points[1]


@pytest.mark.parametrize(
    ("curve", "expected_type"), [((*range(6),), "Curve"), ((*range(6), 0), "ClosedCurve")]
)
def test_single_curve_is_exported_as_slicer_curve(tmp_path, curve, expected_type):
    sample = make_sample(scheme=mc.Scheme(LABELS, curves=(curve,)))
    assert export_markups(sample, tmp_path / "a.mrk.json")[0]["type"] == expected_type
    assert mc.read_landmarks(tmp_path / "a.mrk.json").scheme.curves == (curve,)


@pytest.mark.parametrize(
    ("unit", "scale", "expected_unit"), [("um", 0.001, "mm"), ("px", 1, "px"), ("", 1, "")]
)
def test_markups_declare_no_unit_but_millimetres(tmp_path, unit, scale, expected_unit):
    sample = make_sample(unit=unit)
    (markup,) = export_markups(sample, tmp_path / "a.mrk.json")
    assert markup.get("coordinateUnits", "mm") == "mm"
    assert np.allclose(markup["controlPoints"][0]["position"], sample.coordinates[0, 0] * scale)
    assert mc.read_landmarks(tmp_path / "a.mrk.json").unit == expected_unit


def test_slicer_file_names_avoid_windows_devices(tmp_path):
    names = ("CON.1", "nul", "Com1 .a", "LPT9.x.y", "aux", "console", "a/b")
    directory = mc.write_landmarks(make_sample(names=names), tmp_path / "a.fcsv")
    expected = {"CON_.1", "nul_", "Com1_ .a", "LPT9_.x.y", "aux_", "console", "a_b"}
    assert {path.stem for path in directory.iterdir()} == expected


def test_fcsv_rows_split_plainly_with_nan_for_missing(tmp_path):
    lines = export_lines(make_sample().select(0), tmp_path / "a.fcsv")
    # geomorph skips as many lines as contain a number sign; Morpho splits at every comma.
    rows = [line.split(",") for line in lines[sum("#" in line for line in lines) :]]
    assert [len(row) for row in rows] == [16] * 6
    assert (rows[1][1:4], rows[1][14]) == (["NaN"] * 3, "3")


def test_morphologika_has_each_keyword_once_and_no_code(tmp_path):
    lines = [
        line.partition('"')[0].lower() for line in export_lines(make_sample(), tmp_path / "a.txt")
    ]
    for keyword in ("individuals", "landmarks", "dimensions", "rawpoints", "names", "labels"):
        assert [line for line in lines if keyword in line] == [f"[{keyword}]"]
    assert not any("groups" in line for line in lines)
    assert lines[lines.index("[rawpoints]") + 3] == "na na na"


def test_tps_records_have_one_count_and_numeric_first_scale(tmp_path):
    lines = [
        line for line in export_lines(make_sample(), tmp_path / "a.tps") if "COMMENT=" not in line
    ]
    records = "\n".join(lines).split("LM3=6\n")[1:]
    assert not any("LM=" in line for line in lines)
    assert [re.search(".*SCALE.*", record)[0] for record in records] == ["SCALE=1"] * len(NAMES)


def test_nts_header_declares_code_even_for_complete_data(tmp_path):
    lines = export_lines(make_sample().select([1, 2, 6]), tmp_path / "a.nts")
    assert [line for line in lines if "DIM=" in line] == ["1 3L 18 1 9999 DIM=3"]


def test_nts_has_no_apostrophe_and_no_value_containing_code(tmp_path):
    sample = make_sample()
    coordinates = sample.coordinates.copy()
    coordinates[1, 0] = 19999.5, 9999, -99999.5
    lines = export_lines(replace(sample, coordinates=coordinates), tmp_path / "a.nts")
    assert not any("'" in line for line in lines)
    assert "1 7L 18 1 -999999 DIM=3" in lines and "NA NA NA" in lines
    actual = mc.read_landmarks(tmp_path / "a.nts", mc.ReadSettings(missing_code="-999999"))
    assert np.array_equal(actual.coordinates, coordinates, equal_nan=True)
