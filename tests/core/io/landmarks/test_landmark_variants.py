"""Variants of the NTS, TPS, Slicer, Amira and StereoMorph formats."""

import json

import numpy as np
import pytest

import morpho_core as mc

POINTS = np.array([(1.5, 2, 3), (4, 5.5, 6), (7, 8, 9.5)])


@pytest.fixture
def read(tmp_path):
    def read_content(name, content, **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return mc.read_landmarks(tmp_path / name, mc.ReadSettings(**settings))

    return read_content


def format_shapes(points_by_label, tag="landmarks.scaled", unit="cm"):
    rows = "".join(f"\t\t{label}\t{x}\t{y}\n" for label, (x, y) in points_by_label.items())
    return (
        f"<shapes type=list>\n\t<scaling.units type=vector length=1 >{unit}</scaling.units>\n"
        f"\t<{tag} type=matrix rownames=TRUE colnames=FALSE nrow={len(points_by_label)} ncol=2 "
        f"as.numeric=TRUE >\n{rows}\t</{tag}>\n</shapes>\n"
    )


@pytest.mark.parametrize("code", ["9999", "-1", "99", "-999.0"])
def test_declared_code_marks_single_value(read, code):
    text = f"1 1 6 1 {code} DIM=2\n100 200 {code} 300 400 2000\n"
    assert read("a.nts", text).missing.tolist() == [[False, True, False]]
    assert not read("a.nts", text, missing_code="none").missing.any()


def test_undeclared_code_marks_single_value_far_outside_range(read):
    assert read("a.tps", "LM3=2\n1 2 9999\n40 50 60\n").missing.tolist() == [[True, False]]
    assert not read("a.tps", "LM3=2\n1 2 9999\n4000 50 60\n").missing.any()


@pytest.mark.parametrize(
    "text",
    [
        "1 1L 6 0 DIM=2\nA-1.5\n-.5-1.25 0.15E-01-0.2E+01-3.-4.0\n",
        "1 1B 6 0 DIM=2\nA-1.5 -0.50-1.25 0.015-2.00-3.00-4.00\n",
    ],
)
def test_read_nts_splits_fixed_width_numbers(read, text):
    sample = read("a.nts", text)
    assert sample.names == ("A-1.5",)
    assert sample.coordinates.ravel().tolist() == [-0.5, -1.25, 0.015, -2, -3, -4]


@pytest.mark.parametrize("extra_titles", ["", ",positionStatus,autoCreated", ",state", ",a,b,c,d"])
def test_read_fcsv_takes_status_from_field_15(read, extra_titles):
    header = "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
    rows = "".join(f"1,{status},5,6,0,0,0,1,1,1,0,F,,,{status},0\n" for status in (2, 3, 0))
    sample = read("a.fcsv", f"{header}{extra_titles}\n{rows}")
    assert sample.missing.tolist() == [[False, True, True]]


@pytest.mark.parametrize("point", [{}, {"position": ""}, {"position": None}, {"position": []}])
def test_read_markups_takes_point_without_position_as_missing(read, point):
    markup = {"controlPoints": [{"position": [1, 2, 3]}, point | {"positionStatus": "defined"}]}
    assert read("a.json", json.dumps({"markups": [markup]})).missing.tolist() == [[False, True]]


def test_read_markups_closes_only_closed_curves(read):
    points = [{"position": position} for position in POINTS.tolist()]
    markups = [{"type": kind, "controlPoints": points} for kind in ("Curve", "ClosedCurve")]
    sample = read("a.json", json.dumps({"markups": markups}))
    assert sample.scheme.curves == ((0, 1, 2), (3, 4, 5, 3))


def test_read_tps_scales_outlines_and_rejects_unequal_ones(read):
    record = "LM=0\nOUTLINES=1\nPOINTS=3\n2 4\n6 8\n10 2\nSCALE=0.5\n"
    assert read("a.tps", record * 2).coordinates[1].tolist() == [[1, 2], [3, 4], [5, 1]]
    with pytest.raises(mc.MorphoError, match="only outlines, whose numbers of points differ"):
        read("a.tps", record + record.replace("POINTS=3\n2 4", "POINTS=2"))


@pytest.mark.parametrize("key", ["landmarks", "points"])
def test_read_tps_restores_statuses_from_comment(read, key):
    sample = read("a.tps", f"LM=2\n1 2\n3 4\nCOMMENT=estimated {key}: 2; cast\n")
    assert sample.status.tolist() == [[mc.Status.OBSERVED, mc.Status.ESTIMATED]]
    assert sample.columns == {"comment": ("cast",)}


@pytest.mark.parametrize(("format_name", "order"), [("BINARY", ">"), ("BINARY-LITTLE-ENDIAN", "<")])
def test_read_binary_amira_skips_other_blocks(read, format_name, order):
    header = (
        f"# Avizo {format_name} 2.1\ndefine Markers 3\n"
        'Parameters { Units { Coordinates "mm" } }\nMarkers { float[3] Coordinates } @1\n'
        "Markers { int MarkerTypes } @2\nMarkers { float[3] Coordinates2 } @3\n"
    )
    first, second = (points.astype(f"{order}f4").tobytes() for points in (POINTS, 2 * POINTS))
    blocks = [b"\n@1\n", first, b"\n@2\n", b"\n@3\n" * 3, b"\n@3\n", second, b"\n"]
    data = header.encode() + b"".join(blocks)
    sample = read("a.am", data)
    assert np.array_equal(sample.coordinates, [POINTS, 2 * POINTS])
    assert sample.unit == "mm"
    with pytest.raises(mc.MorphoError, match="cut short"):
        read("a.am", data[:-9])


def test_read_stereomorph_reads_3d_landmarks_with_column_names(read):
    rows = "".join(f"\t\tpoint {x}\t{x}\t{y}\t{z}\n" for x, y, z in POINTS)
    sample = read(
        "a.txt",
        "<shapes type=list>\n\t<landmarks type=matrix rownames=TRUE colnames=TRUE nrow=4 ncol=3 >"
        f"\n\t\t\tx\ty\tz\n{rows}\t\ttip\tNA\tNA\tNA\n\t</landmarks>\n</shapes>\n",
    )
    assert sample.scheme.names == ("point 1.5", "point 4.0", "point 7.0", "tip")
    assert np.array_equal(sample.coordinates[0, :3], POINTS)
    assert sample.missing[0, 3]


def test_stereomorph_files_pool_by_landmark_name(tmp_path):
    points = {f"LM{number}": (number, number**2) for number in range(1, 6)}
    for name, absent in (("a", "LM2"), ("b", "LM5")):
        present = {label: point for label, point in points.items() if label != absent}
        (tmp_path / f"{name}.txt").write_text(format_shapes(present))
    (tmp_path / "c.txt").write_text(format_shapes(points, tag="landmarks.pixel"))
    imported = mc.read_files(tmp_path)
    (sample,) = imported.samples.values()
    assert (sample.names, sample.scheme.names, sample.unit) == (("a", "b"), tuple(points), "cm")
    assert np.argwhere(sample.missing).tolist() == [[0, 1], [1, 4]]
    assert sample.coordinates[:, 3].tolist() == [[4, 16], [4, 16]]
    assert "c.txt: has no scale" in imported.problems[0]
