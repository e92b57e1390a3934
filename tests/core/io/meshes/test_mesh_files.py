import struct

import numpy as np
import pytest

import morpho_core as mc

# An arrowhead of area 1, whose fan from the first corner folds over, and a triangle of area 2.
POINTS = [(0, 0, 0), (1, 1, 0), (2, 0, 0), (1, 2, 0), (1, 0, 2)]
FACES = [(0, 1, 2, 3), (0, 2, 4)]
ROWS = "".join(f"{x} {y} {z}\n" for x, y, z in POINTS)
PLY = (
    "ply\nformat {} 1.0\ncomment SPACE=RAS\nelement vertex 5\nproperty float x\nproperty float y\n"
    "property float z\nelement face 2\nproperty list uchar int vertex_index\nproperty uchar red\n"
    "end_header\n"
)
FILES = {
    "text.ply": (PLY.format("ascii") + ROWS + "4 0 1 2 3 9\n3 0 2 4 9\n").encode(),
    "big.ply": PLY.format("binary_big_endian").encode()
    + np.array(POINTS, ">f4").tobytes()
    + b"".join(struct.pack(f">B{len(face)}iB", len(face), *face, 9) for face in FACES),
    "colours.obj": (
        "".join(f"v {row} 1 0 0\r\n" for row in ROWS.splitlines())
        + "vn 0 0 1\nf 1//1 2//1 3//1 4//1 # quad\nf -5/1 -3/1 -1/1\n"
    ).encode(),
    "colours.off": f"OFF\n# made here\n5 2 0\n{ROWS}4 0 1 2 3 9 9 9\n3 0 2 4 9 9 9\n".encode(),
    "old.vtk": (
        "# vtk DataFile Version 3.0\nSPACE=RAS\nASCII\nDATASET POLYDATA\nPOINTS 5 float\n"
        f"{ROWS}POLYGONS 1 5\n4 0 1 2 3\nTRIANGLE_STRIPS 1 4\n3 0 2 4\n"
    ).encode(),
}


def compute_area(mesh):
    a, b, c = np.moveaxis(mesh.vertices[mesh.faces], 1, 0)
    return np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2


@pytest.mark.parametrize("name", FILES)
def test_read_mesh_triangulates_and_converts_frame(tmp_path, name):
    path = tmp_path / name.partition(".")[0]
    path.write_bytes(FILES[name])
    mesh = mc.read_mesh(path)
    has_frame_tag = b"SPACE" in FILES[name]
    assert np.array_equal(mesh.vertices, np.array(POINTS) * ([-1, -1, 1] if has_frame_tag else 1))
    assert (compute_area(mesh), mesh.frame) == (3, "LPS" if has_frame_tag else "")


@pytest.mark.parametrize("suffix", [".ply", ".stl", ".vtk", ".obj"])
@pytest.mark.parametrize("binary", [True, False])
def test_read_mesh_matches_vtk_writers(tmp_path, suffix, binary):
    import pyvista

    sphere = pyvista.Sphere()
    sphere.save(tmp_path / f"a{suffix}", binary=binary)
    mesh = mc.read_mesh(tmp_path / f"a{suffix}")
    assert len(mesh.vertices) == sphere.n_points
    assert np.allclose(mesh.vertices[mesh.faces], sphere.points[sphere.regular_faces], atol=1e-5)


@pytest.mark.parametrize("data_mode", ["Ascii", "Binary", "Appended", "raw"])
@pytest.mark.parametrize("is_compressed", [True, False])
def test_read_vtp_decodes_each_data_mode(tmp_path, data_mode, is_compressed):
    import pyvista
    from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

    sphere, writer, path = pyvista.Sphere(), vtkXMLPolyDataWriter(), tmp_path / "a"
    sphere.field_data["SPACE"] = ["RAS"]
    writer.SetInputData(sphere)
    writer.SetFileName(str(path))
    getattr(writer, f"SetDataModeTo{data_mode.replace('raw', 'Appended')}")()
    writer.SetEncodeAppendedData(data_mode != "raw")
    writer.SetCompressorType(int(is_compressed))
    writer.Write()
    mesh = mc.read_mesh(path)
    assert np.allclose(mesh.vertices, sphere.points * [-1, -1, 1]) and mesh.frame == "LPS"
    assert np.array_equal(mesh.faces, sphere.regular_faces)
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(mc.MorphoError, match="cut short"):
        mc.read_mesh(path)


@pytest.mark.parametrize("suffix", mc.MESH_FORMATS)
def test_write_mesh_round_trips_and_opens_in_vtk(tmp_path, suffix):
    import pyvista

    vertices = np.random.default_rng(0).normal(size=(4, 3))
    mesh = mc.Mesh(vertices, [[0, 1, 2], [0, 2, 3]], "a", "um", "LPS")
    output_directory = mc.write_meshes(mc.Sample(meshes=(mesh,)), tmp_path / "scans", suffix)
    actual = mc.read_mesh(output_directory / f"a{suffix}")
    assert np.allclose(actual.vertices, vertices, rtol=1e-7 if suffix == ".stl" else 0, atol=0)
    assert (actual.faces.tolist(), actual.unit, actual.frame) == (mesh.faces.tolist(), "um", "LPS")
    assert pyvista.read(output_directory / f"a{suffix}").area == pytest.approx(
        compute_area(mesh), rel=1e-5
    )
