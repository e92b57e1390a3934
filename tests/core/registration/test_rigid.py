from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import morpho_core as mc
from morpho_core.landmarks.wireframe import find_wireframe
from morpho_core.model.orientation import AnatomicalOrientation, Anatomy
from morpho_core.registration.rigid.anatomy_pose import get_anatomy
from morpho_core.registration.rigid.orientation import (
    estimate_orientation,
    find_anatomical_axes,
    orient_by_plane,
)
from morpho_core.registration.rigid.superimposition import (
    measure_surface_distances,
    superimpose_specimens,
)
from morpho_core.surfaces.geometry.mesh_geometry import compute_face_centers, extract_submesh
from tests.shared_data import get_data_path, read_landmark_table
from tests.surface_sets import load_femora, load_mouse_skulls

ROTATION = Rotation.random(rng=3).as_matrix()


@pytest.fixture(scope="module")
def crania():
    return mc.simulated_crania().select([0, 1])


def transform_anatomy(anatomy, matrix, translation=(30, -20, 5)):
    mesh = anatomy.mesh and mc.Mesh(
        anatomy.mesh.vertices @ matrix + translation, anatomy.mesh.faces
    )
    return Anatomy(anatomy.landmarks @ matrix + translation, anatomy.landmark_names, mesh)


def find_default_axes(sample, index):
    return find_anatomical_axes(get_anatomy(sample, index), estimate_orientation(sample), sample)


@pytest.mark.parametrize("parts", ["both", "landmarks", "meshes"])
def test_mouse_skulls_have_incisors_in_front_and_below(parts):
    skulls = load_mouse_skulls(2)
    sample = mc.Sample(
        skulls.coordinates if parts != "meshes" else (),
        meshes=skulls.meshes if parts != "landmarks" else (),
    )
    for index, mesh in enumerate(skulls.meshes):
        widths, positions, heights = find_default_axes(sample, index) @ mesh.vertices.T
        # The incisors hang below the narrow snout.
        snout_mask = positions < positions.min() + np.ptp(positions) / 4
        assert np.ptp(widths[snout_mask]) < 0.65 * np.ptp(widths)
        assert (
            np.median(heights[snout_mask])
            > (heights[snout_mask].max() + heights[snout_mask].min()) / 2
        )


def test_ape_landmarks_are_oriented_like_the_gorilla_scan():
    directory = get_data_path("landmarks/original")
    gorilla = replace(
        mc.read_landmarks(directory / "Gorilla_template_LM1.json"),
        meshes=[mc.read_mesh(directory / "Gor_template_low_res.ply")],
    )
    apes = mc.Sample(read_landmark_table("ape_crania")[2])
    axes = find_anatomical_axes(get_anatomy(gorilla, 0), estimate_orientation(apes), apes)
    assert np.vecdot(axes, find_default_axes(gorilla, 0)).min() > 0.85


def test_femora_of_both_sides_have_the_head_on_top():
    femora = load_femora(3)
    scans = mc.Sample(meshes=femora.meshes)
    for index, landmarks in enumerate(femora.coordinates):
        heights = landmarks @ find_default_axes(scans, index)[2]
        assert heights[0] > heights.max() - 10


@pytest.mark.parametrize("kind", ["horizontal", "sagittal", "coronal"])
def test_plane_landmarks_orient_each_specimen(crania, kind):
    indices = [2, 9, 20]
    names = [crania.scheme.names[index] for index in indices]
    orientation = orient_by_plane(get_anatomy(crania, 0), kind, names)
    other = transform_anatomy(get_anatomy(crania, 1), ROTATION)
    axes = find_anatomical_axes(other, orientation, crania)
    normal_index = {"horizontal": 2, "sagittal": 0, "coronal": 1}[kind]
    assert np.ptp(other.landmarks[indices] @ axes[normal_index]) == pytest.approx(0, abs=1e-9)
    assert np.linalg.det(axes) == pytest.approx(1)
    assert np.vecdot(axes, orientation.axes @ ROTATION).min() > 0.9


def test_plane_rejects_missing_and_collinear_landmarks():
    points = np.array([[0, 0, 0], [1, 1, 1], [3, 3, 3], [np.nan] * 3])
    anatomy = Anatomy(points, tuple("abcd"))
    with pytest.raises(mc.MorphoError, match="a, b and c define no plane"):
        orient_by_plane(anatomy, "horizontal", "abc")
    with pytest.raises(mc.MorphoError, match="lacks d"):
        orient_by_plane(anatomy, "horizontal", "abd")


def test_orientation_set_before_digitising_applies_to_landmarks(crania):
    orientation = AnatomicalOrientation(Anatomy(np.empty((0, 3)), (), crania.meshes[0]), ROTATION)
    landmarks = Anatomy(crania.coordinates[0] @ ROTATION.T, crania.scheme.names)
    assert find_anatomical_axes(landmarks, orientation, crania) == pytest.approx(
        np.eye(3), abs=1e-9
    )


@pytest.mark.parametrize("method", ["landmarks", "surface"])
@pytest.mark.parametrize(("scale", "side"), [(1, 1), (1.6, 1), (1, -1)])
def test_superimposition_recovers_transform(method, scale, side):
    target = get_anatomy(mc.simulated_molars(2, vertices=500), 0)
    source = transform_anatomy(target, scale * side * ROTATION)
    transform = superimpose_specimens(source, target, method, match_size=scale != 1)
    error = np.abs(transform(source.mesh.vertices) - target.mesh.vertices).max()
    assert error < 1e-4 * np.ptp(target.mesh.vertices)


def test_surface_superimposition_places_whole_skull_on_fragment():
    whole = get_anatomy(load_mouse_skulls(1), 0)
    centers = compute_face_centers(whole.mesh)
    part, indices = extract_submesh(whole.mesh, centers[:, 1] < np.median(centers[:, 1]))
    fragment = transform_anatomy(Anatomy(np.empty((0, 3)), (), part), ROTATION)
    transform = superimpose_specimens(whole, fragment, "surface", match_size=False)
    assert transform(whole.mesh.vertices[indices]) == pytest.approx(
        fragment.mesh.vertices, abs=0.01
    )


def test_distance_summary_is_weighted_by_area():
    faces = np.array([[0, 1, 2], [3, 4, 5]])
    small, large = [[0, 0, 1], [1, 0, 1], [0, 1, 1]], [[0, 0, -4], [3, 0, -4], [0, 3, -4]]
    plane = mc.Mesh([[-9.0, -9, 0], [30, -9, 0], [-9, 30, 0]], faces[:1])
    (distances,), summary = measure_surface_distances([mc.Mesh([*small, *large], faces)], plane)
    assert distances == pytest.approx([1, 1, 1, 4, 4, 4])
    assert (summary.mean, summary.root_mean_square) == pytest.approx((3.7, np.sqrt(14.5)))


def test_automatic_wireframe_links_every_landmark_that_any_specimen_has():
    coordinates = np.random.default_rng(0).normal(size=(3, 12, 3))
    coordinates[0, 4] = coordinates[:, 7] = np.nan
    edges = find_wireframe(coordinates, mc.Scheme.from_count(12))
    assert set(edges.ravel()) == set(range(12)) - {7}
