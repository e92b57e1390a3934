"""Landmark and mesh files that release 0.1.0 misread, against their expected values."""

import numpy as np
import pytest

import morpho_core as mc
from tests.shared_data import get_data_path, read_data_rows

LANDMARK_FILES = (
    "closed_curve.mrk.json",
    "declared_code_in_one_axis.nts",
    "fixed_width_numbers.nts",
    "status_column_named.fcsv",
    "point_without_position.mrk.json",
    "stereomorph_shapes.txt",
    "outlines_only.tps",
    "amira_binary.landmarkBin",
)
MESH_FILES = (
    "count_too_low.stl",
    "count_zero.stl",
    "undeclared_face_value.ply",
    "lower_case_keywords.vtk",
    "integer_points.vtk",
    "some_faces_coloured.off",
    "triangle_strips.ply",
    "amira_surface.surf",
    "surface.wrl",
    "surface.glb",
)


def load_expected(name):
    row = next(row for row in read_data_rows("faults/files/expected.csv") if row["file"] == name)
    return row, [float(row[f"first_{axis}"]) for axis in "xyz" if row[f"first_{axis}"]]


@pytest.mark.parametrize("name", LANDMARK_FILES)
def test_read_landmarks_returns_expected_values(name):
    row, first_point = load_expected(name)
    sample = mc.read_landmarks(get_data_path(f"faults/files/{name}"))
    shape = tuple(int(row[f"{axis}_count"]) for axis in ("specimen", "landmark", "dimension"))
    assert sample.coordinates.shape == shape
    assert sample.missing.sum() == int(row["missing_count"])
    assert np.allclose(sample.coordinates[0, 0], first_point)


@pytest.mark.parametrize("name", ["closed_curve.mrk.json", "outlines_only.tps"])
def test_closed_curve_ends_on_first_index(name):
    assert mc.read_landmarks(get_data_path(f"faults/files/{name}")).scheme.curves == (
        (*range(8), 0),
    )


@pytest.mark.parametrize("name", MESH_FILES)
def test_read_files_returns_whole_outward_tetrahedron(name):
    _, first_point = load_expected(name)
    (sample,) = mc.read_files(get_data_path(f"faults/files/{name}")).samples.values()
    mesh = sample.meshes[0]
    assert (len(mesh.vertices), len(mesh.faces)) == (4, 4)
    assert np.allclose(mesh.vertices[0], first_point)
    signed_volume = np.linalg.det(mesh.vertices[mesh.faces]).sum() / 6
    assert signed_volume == pytest.approx(640 if name == "integer_points.vtk" else 10)
