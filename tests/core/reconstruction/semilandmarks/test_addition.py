import numpy as np
import pytest
import pyvista as pv
from scipy.spatial import KDTree

import morpho_core as mc
from morpho_core.model.scheme import get_partner_indices
from morpho_core.surfaces.geometry.closest_point import find_closest_points
from tests.shared_data import get_data_path

ANGLES = np.linspace(0, 2 * np.pi, 8, endpoint=False)


@pytest.fixture(scope="module")
def spheres():
    sphere = pv.Icosphere(nsub=4)
    mesh = mc.Mesh(np.array(sphere.points), sphere.regular_faces)
    return mc.Sample(meshes=(mesh, mesh))


@pytest.fixture(scope="module")
def skull():
    paths = [get_data_path(f"bones/mouse_skulls/A_J.{suffix}") for suffix in ("ply", "mrk.json")]
    return mc.read_landmarks(paths[1]).with_mesh(0, mc.read_mesh(paths[0]))


def create_circle(height):
    radius = np.sqrt(1 - height**2)
    return np.column_stack([radius * np.cos(ANGLES), radius * np.sin(ANGLES), np.full(8, height)])


def test_curve_follows_the_great_circle_at_equal_steps(spheres):
    start, end = np.array([[2, 1, 2], [-2, 2, 1]]) / 3
    sample = mc.add_curve_semilandmarks(spheres, 0, [start, end], point_count=8)
    points = sample.coordinates[0]
    assert sample.scheme.curves == (tuple(range(10)),)
    assert np.abs(points @ np.cross(start, end)).max() < 0.02
    steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    assert steps == pytest.approx(np.arccos(start @ end) / 9, rel=0.02)
    assert sample.observed_mask[0].all() and sample.missing[1].all()


def test_curves_share_an_existing_end_and_can_be_closed(spheres):
    circle = create_circle(0.5)
    sample = mc.add_curve_semilandmarks(spheres, 0, circle, point_count=5, closed=True)
    sample = mc.add_curve_semilandmarks(sample, 0, [[0, 0, 1], circle[0]], point_count=2)
    assert sample.scheme.curves == ((0, 1, 2, 3, 4, 5, 0), (6, 7, 8, 0))
    assert sample.scheme.names[6:8] == ("Curve 2.start", "Curve 2.1")


@pytest.mark.parametrize(("outline", "min_height"), [(create_circle(0.5), 0.5), (None, -1)])
def test_patch_is_filled_evenly(spheres, outline, min_height):
    sample = mc.add_surface_semilandmarks(spheres, 0, outline, point_count=60)
    points = sample.coordinates[0]
    assert sample.scheme.surface_points == tuple(range(60))
    assert points[:, 2].min() > min_height
    # A sphere's area is uniform in height.
    assert points[:, 2].mean() == pytest.approx((1 + min_height) / 2, abs=0.04)
    spacings = KDTree(points).query(points, 2)[0][:, 1]
    assert spacings.std() < 0.12 * spacings.mean()


def test_patch_does_not_leak_through_a_foramen():
    # A torus stands for a plate whose two tables meet at a foramen and at its edge.
    torus = (
        pv.ParametricTorus(ringradius=1, crosssectionradius=0.6).triangulate().clean(tolerance=1e-6)
    )
    sample = mc.Sample(meshes=(mc.Mesh(np.array(torus.points), torus.regular_faces),))
    outline = create_circle(0) * 1.3 + (0, 0, 0.52)
    points = mc.add_surface_semilandmarks(sample, 0, outline, point_count=40).coordinates[0]
    assert points[:, 2].min() > -0.1 and np.hypot(*points[:, :2].T).max() < 1.35


def test_symmetric_points_on_a_real_skull_are_paired_and_on_the_bone(skull):
    sample = mc.add_surface_semilandmarks(skull, 0, point_count=80, symmetric=True)
    points = sample.coordinates[0]
    assert find_closest_points(skull.meshes[0], points[51:]).distances.max() < 1e-6
    partners = get_partner_indices(sample.scheme.pairs, len(points))
    assert partners[51:91].tolist() == list(range(91, 131))
    reflected = mc.fit_similarity(points[partners], points, allow_reflection=True)(points[partners])
    assert np.median(np.linalg.norm(reflected - points, axis=1)[51:]) < 0.3


def test_invalid_drawings_are_rejected(spheres):
    with pytest.raises(mc.MorphoError, match="at least 2 different points"):
        mc.add_curve_semilandmarks(spheres, 0, [[0, 0, 1], [0, 0, 1]])
    with pytest.raises(mc.MorphoError, match="Both sides need"):
        mc.add_surface_semilandmarks(spheres, 0, symmetric=True)
    with pytest.raises(mc.MorphoError, match="expected 1 to 3,000"):
        mc.add_surface_semilandmarks(spheres, 0, point_count=10**6)
