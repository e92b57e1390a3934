import numpy as np
import pytest

import morpho_core as mc
from morpho_core.surfaces.geometry.closest_point import find_closest_points
from morpho_core.surfaces.geometry.mesh_geometry import (
    build_cotangent_laplacian,
    compute_area_vectors,
    compute_face_areas,
    compute_lengths,
    compute_vertex_areas,
    find_boundary_loops,
    scale_to_unit_area,
)

TOOTH = mc.simulated_molars(1, vertices=400).meshes[0]


def test_closest_points_match_vtk():
    import pyvista as pv

    rng = np.random.default_rng(0)
    points = TOOTH.vertices + rng.normal(size=(400, 3)) * rng.lognormal(-1, 1.5, (400, 1))
    polydata = pv.PolyData.from_regular_faces(np.array(TOOTH.vertices), np.array(TOOTH.faces))
    actual = find_closest_points(TOOTH, points)
    expected = polydata.find_closest_cell(points, return_closest_point=True)[1]
    assert actual.distances == pytest.approx(compute_lengths(expected - points))
    assert actual.barycentric.min() > -1e-12


def test_closest_points_handle_degenerate_faces_and_nan_queries():
    line = mc.Mesh(np.array([[0.0, 0, 0], [2, 0, 0]]), np.array([[0, 1, 1]]))
    distances = find_closest_points(line, [[1, 1, 0], [5, 0, 0], [np.nan] * 3]).distances
    assert distances == pytest.approx([1, 3, np.nan], nan_ok=True)


def test_laplacian_energy_of_positions_is_twice_the_area():
    laplacian, area = (build_cotangent_laplacian(TOOTH), compute_vertex_areas(TOOTH).sum())
    assert np.vdot(TOOTH.vertices, laplacian @ TOOTH.vertices) == pytest.approx(2 * area)
    assert compute_face_areas(scale_to_unit_area(TOOTH)[0]).sum() == pytest.approx(1)


def test_boundary_loop_orientation_satisfies_stokes_theorem():
    (loop,) = find_boundary_loops(TOOTH)
    boundary = TOOTH.vertices[loop]
    enclosed = np.cross(boundary, np.roll(boundary, -1, axis=0)).sum(axis=0) / 2
    assert enclosed == pytest.approx(compute_area_vectors(TOOTH).sum(axis=0))
