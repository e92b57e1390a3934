"""Mesh files with wrong counts, optional values, colors, patches and scene graphs."""

import json
import struct

import numpy as np
import pytest

import morpho_core as mc

VERTICES = np.array([(0, 0, 0), (3, 0, 0), (1, 4, 0), (1, 1, 5)], float)
FACES = np.array([(0, 2, 1), (0, 1, 3), (1, 2, 3), (2, 0, 3)])
VOLUME = 10
COLORS = np.array([(255, 0, 0), (0, 51, 0), (0, 0, 102), (204, 153, 51)], np.uint8)
TETRAHEDRON = mc.Mesh(VERTICES, FACES, colors=COLORS)


def format_rows(*blocks, prefix="", suffix=""):
    rows = np.hstack(blocks)
    return "".join(f"{prefix}{' '.join(f'{value:g}' for value in row)}{suffix}\n" for row in rows)


def format_ply_header(format_name="ascii", vertex_properties="", face_count=4, element="face"):
    return (
        f"ply\nformat {format_name} 1.0\nelement vertex 4\nproperty float x\nproperty float y\n"
        f"property float z\n{vertex_properties}element {element} {face_count}\n"
        "property list int int vertex_indices\nend_header\n"
    )


def format_surf(patches, format_name="ASCII"):
    def encode(values, dtype):
        if format_name == "ASCII":
            return format_rows(values).encode()
        return values.astype(dtype).tobytes() + b"\n"

    data = f"# HyperSurface 0.1 {format_name}\n\nVertices 4\n".encode() + encode(VERTICES, ">f4")
    data += f"NBranchingPoints 0\nPatches {len(patches)}\n".encode()
    for inner, outer, faces in patches:
        data += f"{{\nInnerRegion {inner}\nOuterRegion {outer}\nTriangles {len(faces)}\n".encode()
        data += encode(faces + 1, ">i4") + b"}\n"
    return data


def compute_volume(mesh):
    return np.linalg.det(mesh.vertices[mesh.faces]).sum() / 6


@pytest.fixture
def read(tmp_path):
    def read_content(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return mc.read_mesh(tmp_path / name)

    return read_content


VERTEX_ROWS, FACE_ROWS = format_rows(VERTICES), format_rows(FACES, prefix="3 ")
POINT_LIST = f"point [ {format_rows(VERTICES, suffix=',')} ]"
INDEX_LIST = f"coordIndex [ {format_rows(FACES, suffix=' -1,')} ]"
COLOR_LIST = f"[ {format_rows(COLORS / 255, suffix=',')} ]"
FACE_SET = f"IndexedFaceSet {{ coord Coordinate {{ {POINT_LIST} }} {INDEX_LIST} }}"
VTK = "# vtk DataFile Version 3.0\npoints 9 of a title\nascii\ndataset polydata\n"
BINARY_PLY_BODY = (
    VERTICES.astype("<f4").tobytes() + np.insert(FACES, 0, 3, 1).astype("<i4").tobytes()
)

VALID_FILES = {
    "vertex_extras.ply": format_ply_header() + format_rows(VERTICES, suffix=" 7") + FACE_ROWS,
    "one_face_extra.ply": format_ply_header() + VERTEX_ROWS + FACE_ROWS.replace("\n", " 2 1\n", 1),
    "one_line.ply": format_ply_header() + (VERTEX_ROWS + FACE_ROWS).replace("\n", " "),
    "stitched.ply": format_ply_header(face_count=2, element="tristrips")
    + f"{VERTEX_ROWS}4 2 1 0 3\n6 1 1 1 2 3 0\n",
    "carriage_returns.off": f"OFF\n4 4 6\n{VERTEX_ROWS}{FACE_ROWS}".replace("\n", "\r"),
    "first_face_color.off": f"OFF 4 4 0\n{VERTEX_ROWS}" + FACE_ROWS.replace("\n", " .5 0 0 1\n", 1),
    "one_line.off": "OFF\n4 4 0\n" + (VERTEX_ROWS + FACE_ROWS).replace("\n", " "),
    "mixed_case.vtk": f"{VTK}Points 4 Unsigned_Short\n{VERTEX_ROWS}Polygons 4 16\n{FACE_ROWS}",
    "binary_short.vtk": f"{VTK.replace('ascii', 'binary')}points 4 short\n".encode()
    + VERTICES.astype(">i2").tobytes()
    + b"\npolygons 4 16\n"
    + np.insert(FACES, 0, 3, 1).astype(">i4").tobytes(),
    "binary.surf": format_surf([("Bone", "Exterior", FACES)], "BINARY"),
    "patches.surf": format_surf(
        [("Bone", "Exterior", FACES[:1]), ("Exterior", "Bone", FACES[1:, ::-1])]
    ),
    "clockwise.wrl": "#VRML V2.0 utf8\nShape { geometry IndexedFaceSet { ccw FALSE "
    f"coordIndex [ {format_rows(FACES[:, ::-1], suffix=' -1')} ] "
    f"coord Coordinate {{ {POINT_LIST} }} }} }}",
    "mirrored.wrl": '#VRML V2.0 utf8\nWorldInfo { title "a } # b" } # comment {\n'
    f"DEF a1 Transform {{ children [ Shape {{ geometry {FACE_SET} }} ] scale -1e0 1 1 }}",
    "shared_points.wrl": "#VRML V2.0 utf8\nShape { geometry IndexedFaceSet { "
    f"coord DEF P Coordinate {{ {POINT_LIST} }} coordIndex [0 2 1 -1 0 1 3] }} }}\n"
    "Shape { geometry IndexedFaceSet { coord USE P coordIndex [1 2 3 -1 2 0 3 -1] } }",
}
COLORED_FILES = {
    "float.ply": format_ply_header(
        vertex_properties="property float red\nproperty float green\nproperty float blue\n"
    )
    + format_rows(VERTICES, COLORS / 255)
    + FACE_ROWS,
    "bytes.off": f"COFF\n4 4 0\n{format_rows(VERTICES, COLORS, suffix=' 255')}{FACE_ROWS}",
    "normals.off": f"CNOFF\n4 4 0\n{format_rows(VERTICES, VERTICES, COLORS / 255)}{FACE_ROWS}",
    "bytes.obj": format_rows(VERTICES, COLORS, prefix="v ") + format_rows(FACES + 1, prefix="f "),
    "version_2.wrl": "#VRML V2.0 utf8\nShape { geometry "
    f"{FACE_SET[:-1]} color Color {{ color {COLOR_LIST} }} }} }}",
    "version_1.wrl": f"#VRML V1.0 ascii\nSeparator {{ Material {{ diffuseColor {COLOR_LIST} }} "
    f"MaterialBinding {{ value PER_VERTEX_INDEXED }} Coordinate3 {{ {POINT_LIST} }} "
    f"IndexedFaceSet {{ {INDEX_LIST} }} }}",
}
UNDERCOUNTED_FILES = {
    "ascii.ply": format_ply_header(face_count=3) + VERTEX_ROWS + FACE_ROWS,
    "binary.ply": format_ply_header("binary_little_endian", face_count=3).encode()
    + BINARY_PLY_BODY,
    "a.off": f"OFF\n4 3 0\n{VERTEX_ROWS}{FACE_ROWS}",
    "cells.vtk": f"{VTK}POINTS 4 float\n{VERTEX_ROWS}POLYGONS 3 16\n{FACE_ROWS}",
    "values.vtk": f"{VTK}POINTS 4 float\n{VERTEX_ROWS}POLYGONS 3 12\n{FACE_ROWS}",
    "binary.surf": format_surf([("Bone", "Exterior", FACES)], "BINARY").replace(b"les 4", b"les 3"),
    "patches.surf": VALID_FILES["patches.surf"].replace(b"Patches 2", b"Patches 1"),
    "quad.stl": "solid a\n"
    + f"facet normal 0 0 1\nouter loop\n{format_rows(VERTICES, prefix='vertex ')}endloop\n" * 3
    + "endsolid\n",
}


@pytest.mark.parametrize("name", VALID_FILES)
def test_read_mesh_keeps_all_faces_outward(read, name):
    mesh = read(name, VALID_FILES[name])
    assert (len(mesh.vertices), len(mesh.faces), mesh.colors) == (4, 4, None)
    assert compute_volume(mesh) == pytest.approx(VOLUME)


@pytest.mark.parametrize("name", UNDERCOUNTED_FILES)
def test_read_mesh_rejects_undeclared_faces(read, name):
    with pytest.raises(mc.MorphoError, match=r"more data than its header|damaged"):
        read(name, UNDERCOUNTED_FILES[name])


@pytest.mark.parametrize("declared_count", [0, 1, 4])
@pytest.mark.parametrize("trailer", [b"", b"\n", b"\0" * 150, b"Written by a scanner. " * 9])
def test_read_stl_counts_facets_by_size(read, tmp_path, declared_count, trailer):
    mc.write_mesh(TETRAHEDRON, tmp_path / "valid.stl")
    data = (tmp_path / "valid.stl").read_bytes()
    mesh = read("a.stl", data[:80] + struct.pack("<I", declared_count) + data[84:] + trailer)
    assert np.array_equal(mesh.vertices[mesh.faces], VERTICES[FACES])
    assert bool(mesh.notes) == (declared_count != 4)


@pytest.mark.parametrize("name", COLORED_FILES)
def test_read_mesh_keeps_vertex_colors(read, name):
    mesh = read(name, COLORED_FILES[name])
    assert np.array_equal(mesh.vertices, VERTICES)
    assert np.array_equal(mesh.colors, COLORS)


@pytest.mark.parametrize("suffix", [".ply", ".vtk", ".vtp"])
@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("is_active", [True, False])
def test_read_mesh_keeps_colors_written_by_vtk(tmp_path, suffix, binary, is_active):
    import pyvista

    surface = pyvista.PolyData.from_regular_faces(VERTICES, FACES)
    surface.cell_data["tint"] = COLORS[::-1]
    surface.point_data["RGB"] = COLORS
    surface.point_data["h"] = VERTICES[:, 2]
    surface.set_active_scalars("RGB" if is_active else "h")
    options = {"texture": "RGB"} if suffix == ".ply" else {}
    surface.save(tmp_path / f"a{suffix}", binary=binary, **options)
    assert np.array_equal(mc.read_mesh(tmp_path / f"a{suffix}").colors, COLORS)


@pytest.mark.parametrize(
    ("name", "ascii_ply"), [("a.ply", False), ("a.ply", True), ("a.obj", False)]
)
def test_write_mesh_round_trips_colors(tmp_path, name, ascii_ply):
    rng = np.random.default_rng(0)
    colors = rng.permuted(np.tile(np.arange(256)[:, None], 3), axis=0)
    mesh = mc.Mesh(rng.normal(size=(256, 3)), FACES, colors=colors)
    mc.write_mesh(mesh, tmp_path / name, ascii_ply=ascii_ply)
    actual = mc.read_mesh(tmp_path / name)
    assert np.array_equal(actual.vertices, mesh.vertices)
    assert np.array_equal(actual.colors, colors)


def test_ascii_ply_has_layout_that_geomorph_requires(tmp_path):
    mc.write_mesh(TETRAHEDRON, tmp_path / "a.ply", ascii_ply=True)
    lines = (tmp_path / "a.ply").read_text().splitlines()
    assert lines[1] == "format ascii 1.0"
    assert lines[3:6] == [f"property float {axis}" for axis in "xyz"]
    assert lines[lines.index("end_header") + 2] == "3.0 0.0 0.0 0 51 0"
    assert lines[-1] == "3 2 0 3"


def test_read_mesh_drops_colors_of_invalid_vertices(read):
    text = "v nan 0 0 1 1 1\n" + format_rows(VERTICES, COLORS / 255, prefix="v ")
    mesh = read("a.obj", text + format_rows(FACES + 2, prefix="f "))
    assert np.array_equal(mesh.colors, COLORS)


def test_read_surf_names_joined_materials(read):
    data = format_surf([("Enamel", "Exterior", FACES[:3]), ("Enamel", "Dentine", FACES[3:])])
    assert "Dentine and Enamel" in read("a.surf", data).notes[0]


@pytest.mark.parametrize(
    "scene",
    [
        "#VRML V2.0 utf8\nTransform { translation 10 0 0 children Transform { "
        f"rotation 0 0 2 {np.pi / 2} scale 2 2 2 "
        f"children [ Shape {{ geometry {FACE_SET} }} ] }} }}",
        "#VRML V1.0 ascii\nSeparator { Separator { Scale { scaleFactor 9 9 9 } } "
        "Translation { translation 10 0 0 } "
        "MatrixTransform { matrix 0 2 0 0  -2 0 0 0  0 0 2 0  0 0 0 1 } "
        f"Coordinate3 {{ {POINT_LIST} }} IndexedFaceSet {{ {INDEX_LIST} }} }}",
    ],
    ids=["version 2", "version 1"],
)
def test_read_vrml_applies_nested_transforms(read, scene):
    x, y, z = VERTICES.T
    assert np.allclose(read("a.wrl", scene).vertices, np.column_stack([10 - 2 * y, 2 * x, 2 * z]))


def test_read_vrml_rejects_exponential_instancing(read):
    groups = "".join(
        f"DEF G{level + 1} Group {{ children [ USE G{level} USE G{level} ] }}\n"
        for level in range(60)
    )
    with pytest.raises(mc.MorphoError, match="damaged"):
        read("a.wrl", f"#VRML V2.0 utf8\nDEF G0 Group {{ }}\n{groups}")


def format_glb(**overrides):
    """A tetrahedron without indices, so that each face repeats its vertices."""
    colors = np.column_stack([COLORS, [255] * 4]).astype("<u2") * 257
    buffer = VERTICES[FACES].astype("<f4").tobytes() + colors[FACES].tobytes()
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"translation": [10, 0, 0], "children": [1]}, {"mesh": 0, "scale": [-2, 2, 2]}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "COLOR_0": 1}}]}],
        "buffers": [{"byteLength": len(buffer)}],
        "bufferViews": [
            {"buffer": 0, "byteLength": 144},
            {"buffer": 0, "byteOffset": 144, "byteLength": 96},
        ],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "count": 12, "type": "VEC3"},
            {
                "bufferView": 1,
                "componentType": 5123,
                "count": 12,
                "type": "VEC4",
                "normalized": True,
            },
        ],
    }
    text = json.dumps(document | overrides).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text
    chunks += struct.pack("<I4s", len(buffer), b"BIN\0") + buffer
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def test_read_glb_transforms_and_welds_vertices(read):
    mesh = read("a.glb", format_glb())
    order = [0, 2, 1, 3]
    assert np.allclose(mesh.vertices, VERTICES[order] * [-2, 2, 2] + [10, 0, 0])
    assert np.array_equal(mesh.colors, COLORS[order])
    assert compute_volume(mesh) == pytest.approx(8 * VOLUME)


def test_read_glb_rejects_draco_compression(read):
    with pytest.raises(mc.MorphoError, match="KHR_draco_mesh_compression"):
        read("a.glb", format_glb(extensionsRequired=["KHR_draco_mesh_compression"]))


def test_corrupt_meshes_raise_only_morpho_error(read):
    rng = np.random.default_rng(0)
    files = [*VALID_FILES.items(), *COLORED_FILES.items(), ("a.glb", format_glb())]
    rejected_count = 0
    for name, content in files:
        data = content.encode() if isinstance(content, str) else content
        for _ in range(20):
            offset, length = rng.integers(len(data)), rng.choice([0, 1, 5, 10**6])
            insertion = rng.choice([b"", b"9" * 12, b"-", b"}", b" ", b"\xff", b"nan", b"\n"])
            try:
                read(name, data[:offset] + insertion + data[offset + length :])
            except mc.MorphoError:
                rejected_count += 1
    assert rejected_count > len(files)
