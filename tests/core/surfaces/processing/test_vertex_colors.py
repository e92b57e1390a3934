"""Each color is an affine function of position, so the expected color is known everywhere."""

from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.registration.pairwise.poses import rotate_mesh
from morpho_core.surfaces.geometry.mesh_geometry import extract_submesh

TOOTH = mc.simulated_molars(1, vertices=900).meshes[0]
VERTICES, FACES = TOOTH.vertices, TOOTH.faces


def compute_colors(vertices):
    fractions = (vertices - VERTICES.min(axis=0)) / np.ptp(VERTICES, axis=0)
    return np.rint(255 * np.clip(fractions, 0, 1)).astype(np.uint8)


def make_colored_mesh(vertices=VERTICES, faces=FACES):
    return mc.Mesh(vertices, faces, unit="mm", colors=compute_colors(vertices))


def assert_colors_match_positions(mesh, tolerance):
    assert mesh.unit == "mm" and mesh.colors.dtype == np.uint8
    assert np.abs(mesh.colors.astype(int) - compute_colors(mesh.vertices)).max() <= tolerance


def make_pinched_faces():
    """Remove two opposite faces of one vertex's fan, which leaves two fans."""
    fan = np.flatnonzero((FACES == 40).any(axis=1))
    opposite = next(face for face in fan if len(np.intersect1d(FACES[face], FACES[fan[0]])) == 1)
    return np.delete(FACES, [fan[0], opposite], axis=0)


DEFECTS = {
    "duplicate": (VERTICES[FACES].reshape(-1, 3), np.arange(FACES.size).reshape(-1, 3)),
    "unused": (np.vstack([VERTICES[:3] + 1, VERTICES]), FACES + 3),
    "stray": (np.vstack([VERTICES[:3] + 30, VERTICES]), np.vstack([[0, 1, 2], FACES + 3])),
    "hole": (VERTICES, FACES[~(FACES == 40).any(axis=1)]),
    "pinched": (VERTICES, make_pinched_faces()),
}


@pytest.mark.parametrize("defect", DEFECTS)
def test_clean_mesh_preserves_colors(defect):
    cleaned = mc.clean_mesh(make_colored_mesh(*DEFECTS[defect]))
    assert defect in " ".join(cleaned.repairs)
    assert_colors_match_positions(cleaned.mesh, 1)


@pytest.mark.parametrize(
    ("resample", "vertex_count", "tolerance"),
    [(mc.decimate, 400, 3), (mc.remesh, 400, 1), (mc.remesh, 1500, 1)],
)
def test_resampling_interpolates_colors(resample, vertex_count, tolerance):
    resampled = resample(make_colored_mesh(), vertex_count)
    assert_colors_match_positions(resampled, tolerance)
    assert np.array_equal(resampled.vertices, resample(TOOTH, vertex_count).vertices)


def test_smoothing_and_mirroring_keep_each_vertex_color():
    mesh = make_colored_mesh()
    assert np.array_equal(mc.smooth(mesh).colors, mesh.colors)
    assert np.array_equal(rotate_mesh(mesh, np.diag([-1.0, 1, 1]), "Mirror").colors, mesh.colors)


def test_extract_submesh_preserves_colors():
    assert_colors_match_positions(extract_submesh(make_colored_mesh(), np.arange(500, 900))[0], 0)


def test_prepared_colors_survive_storage():
    result = mc.prepare_meshes(make_colored_mesh(), resample="remesh", vertices=400, smoothing=1)
    assert_colors_match_positions(type(result).unpack(*result.pack()).meshes[0], 8)


def test_colors_do_not_change_topography():
    colored = replace(TOOTH, colors=compute_colors(VERTICES))
    assert mc.topography(colored, faces=800).tables() == mc.topography(TOOTH, faces=800).tables()
