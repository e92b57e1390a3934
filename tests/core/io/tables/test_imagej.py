"""ImageJ's Results tables."""

import pytest

import morpho_core as mc
from tests.shared_data import get_data_path

POINTS = [[[1.5, 2], [3, 4.25], [5, 7]], [[2.5, 3], [4, 5], [6, 9.5]]]
LANDMARKS = ("na", "br", "la")


def write_results(path, header, row_template):
    rows = [
        row_template.format(image="ab"[i], slice=i + 1, landmark=LANDMARKS[j], j=j, x=x, y=y)
        for i, specimen in enumerate(POINTS)
        for j, (x, y) in enumerate(specimen)
    ]
    path.write_text("\n".join([f" ,{header}", *(f"{n},{row}" for n, row in enumerate(rows, 1))]))
    return path


@pytest.mark.parametrize(
    ("header", "row_template", "expected_names"),
    [
        ("Label,X,Y", "{image}.jpg", ("a.jpg", "b.jpg")),
        ("Label,Area,Mean,X,Y", "{image}.jpg,0,1{j}", ("a.jpg", "b.jpg")),
        ("Label,BX,BY,Width,Height,X,Y", "{image}.jpg,{j},{j},0,0", ("a.jpg", "b.jpg")),
        ("Label,BX,BY,XM,YM", "{image}.jpg,{j},{j}", ("a.jpg", "b.jpg")),
        ("Label,X,Y", "{image}.jpg:000{j}-001{slice}", ("a.jpg", "b.jpg")),
        ("LABEL,Notes,X,Y", "{image}.jpg:000{j}-001{slice},checked", ("a.jpg", "b.jpg")),
        ("Specimen,Area,X,Y", "{image},4{slice}.5", ("a", "b")),
        ("Label,X,Y", "{image}.jpg:{landmark}", ("a.jpg", "b.jpg")),
        ("Label,Slice,X,Y", "Stack:000{slice}-000{j}-0010:{image},{slice}", ("a", "b")),
        ("Label,Slice,X,Y", "Stack,{slice}", ("Stack 1", "Stack 2")),
        ("Specimen,XM,YM,X,Y", "{image},{j},{j}", ("a", "b")),
        ("Specimen,Label,Area,X,Y", "{image},{landmark},0", ("a", "b")),
        ("Specimen,x_px,y_px,x,y", "{image},{j},{j}", ("a", "b")),
    ],
)
def test_points_are_read_as_landmarks(tmp_path, header, row_template, expected_names):
    sample = mc.read_landmarks(write_results(tmp_path / "a.csv", header, row_template + ",{x},{y}"))
    assert (sample.names, sample.coordinates.tolist()) == (expected_names, POINTS)
    assert (sample.scheme.names == LANDMARKS) == ("{landmark}" in row_template)


@pytest.mark.parametrize(
    ("header", "row_template"),
    [("Area,X,Y", "8{j}.5,{x},{y}"), ("Label,Feret,X,Y,XM,YM", "{image}.jpg,1{x},{x},{y},{x},{y}")],
)
def test_regions_are_read_as_measurements(tmp_path, header, row_template):
    imported = mc.read_files(write_results(tmp_path / "a.csv", header, row_template))
    assert (len(imported.samples["a"]), imported.samples["a"].landmark_count) == (6, 0)


def test_wide_table_with_landmark_b_is_not_imagej(tmp_path):
    (tmp_path / "a.csv").write_text("id,Area,AX,AY,BX,BY\na,7.5,1,2,3,4\nb,8.5,1,2,3,5\n")
    assert mc.read_landmarks(tmp_path / "a.csv").scheme.names == ("A", "B")


def test_slice_as_depth_is_ambiguous():
    path = get_data_path("faults/files/imagej_stack_slice.csv")
    assert mc.read_files(path).questions == ("dimensions",)
    for dimensions, expected_point in (("3", [121, 177, 88]), ("2", [121, 177])):
        sample = mc.read_landmarks(path, mc.ReadSettings(dimensions=dimensions))
        assert (len(sample), sample.landmark_count) == (1, 7)
        assert sample.coordinates[0, 0].tolist() == expected_point
