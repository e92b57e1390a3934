from dataclasses import replace

import numpy as np
import pytest
import pyvista as pv
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import ConvexHull

import morpho_core as mc
from morpho_core.surfaces.geometry.closest_point import find_closest_points
from morpho_core.surfaces.geometry.mesh_geometry import (
    compute_area_vectors,
    compute_edge_lengths,
    compute_face_areas,
    compute_face_centers,
    compute_face_normals,
    compute_lengths,
    compute_vertex_normals,
    extract_submesh,
    find_boundary_mask,
    find_edges,
    find_twins,
    get_half_edges,
    label_face_components,
    normalize_vectors,
)
from tests.shared_data import get_data_path

TOOTH = mc.simulated_molars(1, vertices=600).meshes[0]
VERTICES, FACES = TOOTH.vertices, TOOTH.faces
INTERIOR_FACE = int(np.flatnonzero((FACES == 40).any(axis=1))[0])


def make_sphere(vertex_count=300):
    points = normalize_vectors(np.random.default_rng(0).normal(size=(vertex_count, 3)))
    return mc.clean_mesh(mc.Mesh(points, ConvexHull(points).simplices)).mesh


def make_ring(steps=24, twisted=False):
    """A torus, or a Möbius band."""
    row_count = 4 if twisted else 12
    u, v = np.meshgrid(np.arange(steps) * 2 * np.pi / steps, np.arange(row_count), indexing="ij")
    angle, width = (u / 2, (v - 1.5) / 4) if twisted else (v * 2 * np.pi / row_count, 0.4)
    radius = 1 + width * np.cos(angle)
    points = np.stack([radius * np.cos(u), radius * np.sin(u), width * np.sin(angle)], axis=-1)
    grid = np.arange(u.size).reshape(u.shape)
    grid = np.vstack([grid, grid[0, ::-1] if twisted else grid[0]])
    grid = grid if twisted else np.column_stack([grid, grid[:, 0]])
    a, b, c, d = (x.ravel() for x in (grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]))
    faces = np.vstack([np.column_stack([a, b, c]), np.column_stack([a, c, d])])
    return mc.Mesh(points.reshape(-1, 3), faces)


def assert_manifold(mesh):
    """By brute force: no half-edge twice, no vertex unused, and one fan at each vertex."""
    directed = list(zip(*(side.tolist() for side in get_half_edges(mesh)), strict=True))
    assert len(set(directed)) == len(directed)
    assert len(np.unique(mesh.faces)) == len(mesh.vertices)
    open_starts = [a for a, b in set(directed) - {(b, a) for a, b in directed}]
    assert len(set(open_starts)) == len(open_starts)
    assert label_face_components(find_twins(mesh)).max() == 0
    assert np.isfinite(mesh.vertices).all()


def move_vertex(vertex, position):
    return np.where(np.arange(len(VERTICES))[:, None] == vertex, position, VERTICES)


def insert_degenerate_face():
    """One face is split at the middle of an edge, and a face without area closes the crack."""
    (a, b, c), new = FACES[INTERIOR_FACE], len(VERTICES)
    faces = np.vstack([np.delete(FACES, INTERIOR_FACE, 0), [[a, new, c], [new, b, c], [a, b, new]]])
    return np.vstack([VERTICES, (VERTICES[a] + VERTICES[b]) / 2]), faces


DEFECTS = {
    "duplicate vertices": (VERTICES[FACES].reshape(-1, 3), np.arange(FACES.size).reshape(-1, 3)),
    "1 unused vertex": (np.vstack([VERTICES, [[1e3, 0, 0]]]), FACES),
    "1 face without area": (VERTICES, np.vstack([FACES, [[5, 5, 6]]])),
    "face without area": insert_degenerate_face(),
    "1 repeated face": (VERTICES, np.vstack([FACES, FACES[INTERIOR_FACE, ::-1]])),
    "flipped faces": (
        VERTICES,
        np.where(np.arange(len(FACES))[:, None] % 3, FACES, FACES[:, ::-1]),
    ),
    "inside-out": (VERTICES, FACES[:, ::-1]),
    "non-manifold": (
        np.vstack([VERTICES, VERTICES[40] + 1]),
        np.vstack([FACES, [[*FACES[INTERIOR_FACE, :2], len(VERTICES)]]]),
    ),
    "1 stray piece": (
        np.vstack([VERTICES, VERTICES[FACES[0]] + 30]),
        np.vstack([FACES, len(VERTICES) + np.arange(3)]),
    ),
    "1 spike": (move_vertex(40, VERTICES[40] + 5 * compute_vertex_normals(TOOTH)[40]), FACES),
    "1 small hole": (VERTICES, FACES[~(FACES == 40).any(axis=1)]),
    "without coordinates": (move_vertex(40, np.nan), FACES),
}


@pytest.mark.parametrize("defect", DEFECTS)
def test_clean_mesh_repairs_and_reports_defect(defect):
    cleaned = mc.clean_mesh(mc.Mesh(*DEFECTS[defect]))
    assert defect in "; ".join(cleaned.repairs)
    assert cleaned.topology == "disc"
    assert_manifold(cleaned.mesh)
    assert compute_face_areas(cleaned.mesh).min() > 1e-4
    actual, original = (compute_area_vectors(mesh) for mesh in (cleaned.mesh, TOOTH))
    assert actual.sum(axis=0) == pytest.approx(original.sum(axis=0))
    assert find_closest_points(TOOTH, cleaned.mesh.vertices).distances.max() < 0.1
    assert mc.clean_mesh(cleaned.mesh).mesh is cleaned.mesh


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.integers(0, 60), st.booleans())
def test_clean_mesh_returns_manifold_for_random_defects(seed, defect_count, closed):
    rng, mesh = np.random.default_rng(seed), make_sphere() if closed else TOOTH
    faces = mesh.faces[rng.permutation(len(mesh.faces))[defect_count:]]
    faces[:defect_count] = faces[:defect_count, ::-1]
    fins = np.column_stack(
        [faces[defect_count : 2 * defect_count, :2], rng.choice(faces[:, 0], defect_count)]
    )
    assert_manifold(
        mc.clean_mesh(replace(mesh, faces=np.vstack([faces, fins[: defect_count // 6]]))).mesh
    )


def test_clean_mesh_classifies_topology():
    sphere = make_sphere()
    tube = extract_submesh(sphere, np.abs(compute_face_centers(sphere)[:, 2]) < 0.6)[0]
    assert mc.clean_mesh(sphere).describe_topology() == "sphere"
    assert np.vdot(compute_vertex_normals(sphere), sphere.vertices) > 0
    assert mc.clean_mesh(tube).describe_topology() == "neither (2 openings, 0 tunnels)"
    assert mc.clean_mesh(make_ring()).describe_topology() == "neither (0 openings, 1 tunnel)"
    assert_manifold(mc.clean_mesh(make_ring(twisted=True)).mesh)


def test_clean_mesh_drops_cavity_and_rejects_second_tooth():
    sphere = make_sphere()
    faces = np.vstack([sphere.faces, sphere.faces + len(sphere.vertices)])
    hollow = mc.clean_mesh(mc.Mesh(np.vstack([sphere.vertices, 0.9 * sphere.vertices]), faces))
    assert np.array_equal(hollow.mesh.vertices, sphere.vertices)
    with pytest.raises(mc.MorphoError, match="Pair is in 2 separate pieces"):
        mc.clean_mesh(mc.Mesh(np.vstack([sphere.vertices, sphere.vertices + 3]), faces, "Pair"))


@pytest.mark.parametrize(
    "arrays",
    [
        (VERTICES, FACES[:0]),
        (VERTICES * 0, FACES),
        (VERTICES * np.nan, FACES),
        (VERTICES * [1, 0, 0], FACES),
    ],
)
def test_clean_mesh_rejects_mesh_without_surface(arrays):
    with pytest.raises(mc.MorphoError, match="Dust has no usable surface"):
        mc.clean_mesh(mc.Mesh(*arrays, name="Dust"))


def test_clean_mesh_accepts_every_real_scan():
    paths = sorted(get_data_path("surfaces").glob("*/*.ply"))
    assert len(paths) == 145
    for path in paths:
        expected = "sphere" if "talus" in path.name else "disc"
        assert mc.clean_mesh(mc.read_mesh(path)).topology == expected, path.name


def test_prepare_meshes_excludes_invalid_scan_and_keeps_originals():
    scans = mc.Sample(
        meshes=(
            TOOTH,
            mc.Mesh(VERTICES, FACES[:0], "Dust"),
            mc.Mesh(VERTICES, FACES[:, ::-1], "Inverted"),
        )
    )
    result = mc.prepare_meshes(scans, resample="decimate", vertices=200, smoothing=2)
    assert result.sample.names == ("Molar 01", "Inverted")
    assert result.warnings[0].startswith("Set aside: Dust has no usable surface")
    assert result.headline() == "2 scans ready: 2 discs. 1 needed repair."
    assert np.array_equal(result.scans[1].original.faces, FACES[:, ::-1])
    assert type(result).unpack(*result.pack()).tables() == result.tables()


@pytest.mark.parametrize(
    ("mesh", "vertices"), [(TOOTH, 300), (make_sphere(), 700), (make_ring(), 400)]
)
def test_remesh_preserves_surface_and_equalizes_edges(mesh, vertices):
    remeshed = mc.remesh(mesh, vertices)
    assert_manifold(remeshed)
    assert len(remeshed.vertices) == pytest.approx(vertices, rel=0.1)
    assert mc.clean_mesh(remeshed).describe_topology() == mc.clean_mesh(mesh).describe_topology()
    assert find_closest_points(mesh, remeshed.vertices).distances.max() < 1e-9
    edges = compute_edge_lengths(remeshed, find_edges(remeshed))
    assert edges.std() < 0.16 * edges.mean()


def test_smooth_removes_noise_without_shrinking():
    sphere = mc.remesh(make_sphere(), 1000)
    radii = np.random.default_rng(0).normal(1, 0.02, (len(sphere.vertices), 1))
    noisy = replace(sphere, vertices=normalize_vectors(sphere.vertices) * radii)
    smoothed = compute_lengths(mc.smooth(noisy).vertices)
    assert smoothed.std() < 0.01
    assert smoothed.mean() == pytest.approx(1, abs=0.01)
    boundary_mask = find_boundary_mask(TOOTH)
    assert np.array_equal(mc.smooth(TOOTH).vertices[boundary_mask], VERTICES[boundary_mask])


@pytest.mark.parametrize("mesh", [TOOTH, make_sphere(), make_ring()])
def test_decimate_preserves_topology_with_error_close_to_vtk(mesh):
    vertex_count = max(50, len(mesh.vertices) // 4)
    actual = mc.decimate(mesh, vertex_count)
    assert_manifold(actual)
    assert len(actual.vertices) == vertex_count
    assert mc.clean_mesh(actual).describe_topology() == mc.clean_mesh(mesh).describe_topology()
    surface = pv.PolyData.from_regular_faces(np.array(mesh.vertices), np.array(mesh.faces))
    vtk_result = surface.decimate(1 - len(actual.faces) / len(mesh.faces))
    errors = [
        find_closest_points(candidate, mesh.vertices).distances.mean()
        for candidate in (actual, mc.Mesh(vtk_result.points, vtk_result.regular_faces))
    ]
    assert errors[0] < 1.2 * errors[1]


def test_decimate_preserves_outline_and_normals_of_plane():
    sheet = pv.Plane(i_resolution=30, j_resolution=30).triangulate()
    decimated = mc.decimate(mc.Mesh(sheet.points, sheet.regular_faces), 60)
    assert compute_face_areas(decimated).sum() == pytest.approx(1, abs=1e-3)
    assert np.allclose(compute_face_normals(decimated), [0, 0, 1])


def test_mesh_functions_accept_plain_arrays():
    arrays = np.array(VERTICES), np.array(FACES)
    assert mc.clean_mesh((VERTICES.tolist(), FACES.tolist())).topology == "disc"
    assert mc.rfi(arrays).ratio == mc.rfi(TOOTH).ratio
    assert len(mc.prepare_meshes(arrays).sample) == 1
    assert len(mc.prepare_meshes([arrays, arrays]).sample) == 2
    with pytest.raises(mc.MorphoError, match="pair; got ndarray"):
        mc.clean_mesh(VERTICES)
