from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.reconstruction.surface.completion import complete_specimen
from morpho_core.reconstruction.surface.result import SurfaceCompletionSettings
from morpho_core.surfaces.geometry import mesh_geometry
from morpho_core.surfaces.geometry.closest_point import find_closest_points
from tests.damaged_scans import DamagedScan, generate_molar_trials, load_gorilla

MOLARS = mc.simulated_molars(6)
TOOTH, CUSPS = MOLARS.meshes[1], MOLARS.coordinates[1]
REFERENCE = MOLARS.meshes[4], MOLARS.coordinates[4]
DAMAGE = DamagedScan.from_nearest_fifth(TOOTH, CUSPS, CUSPS[1])


@pytest.fixture(scope="module")
def result():
    return mc.complete_surface(DAMAGE.bone, DAMAGE.landmarks, *REFERENCE)


def test_patch_error_is_below_spline_error_on_real_molars():
    patch_errors, spline = [], []
    for damage, _, reference in generate_molar_trials(seed=2, step=14):
        patch = mc.complete_surface(damage.bone, damage.landmarks, *reference).patch
        patch_errors.append(damage.compute_error(patch))
        spline.append(damage.compute_spline_error(*reference))
        assert damage.compute_fraction_over_bone(patch) < 0.05
    assert np.mean(patch_errors) < 0.75 * np.mean(spline)


def test_gorilla_is_completed_from_mirror_image():
    mesh, landmarks = load_gorilla()
    damage = DamagedScan.from_sphere(mesh, landmarks, landmarks[39], 20)
    filled = mc.complete_surface(replace(mesh, faces=mesh.faces[~damage.cut]), damage.landmarks)
    assert "its own mirror image" in filled.headline()
    assert damage.compute_error(filled.patch) < 1.5 * filled.expected_patch_error < 1
    assert mesh_geometry.compute_lengths(filled.patch.vertices - landmarks[39]).max() < 32


def test_patch_is_stitched_to_unchanged_bone(result):
    bone, joined = DAMAGE.bone, result.joined
    assert np.array_equal(joined.vertices[: len(bone.vertices)], bone.vertices)
    assert np.array_equal(joined.faces[: len(bone.faces)], bone.faces)
    cleaned = mc.clean_mesh(joined, fill_holes=False)
    assert cleaned.topology == "disc"
    assert "flipped" not in str(cleaned.repairs)
    assert DAMAGE.compute_error(result.patch) < 0.15
    assert type(result).unpack(*result.pack()).methods_text() == result.methods_text()


def test_reference_may_have_any_side_size_and_winding(result):
    mesh, cusps = REFERENCE
    change = np.array([[0, 0.01, 0], [0.01, 0, 0], [0, 0, 0.01]])
    other = mc.complete_surface(
        DAMAGE.bone,
        DAMAGE.landmarks,
        replace(mesh, vertices=mesh.vertices @ change),
        cusps @ change,
    )
    assert result.reflected == (MOLARS.columns["Side"][1] != MOLARS.columns["Side"][4])
    assert other.reflected != result.reflected
    assert ("reflected" in other.headline()) == other.reflected
    assert DAMAGE.compute_error(other.patch) == pytest.approx(
        DAMAGE.compute_error(result.patch), rel=0.2
    )


def test_intact_tooth_gets_no_patch_from_taller_crown():
    heights = mesh_geometry.compute_face_centers(TOOTH) @ mc.occlusal_axis(TOOTH)
    truncated = mesh_geometry.extract_submesh(TOOTH, heights > np.quantile(heights, 0.04))[0]
    whole = mc.complete_surface(truncated, CUSPS, *REFERENCE)
    assert len(whole.patch.faces) == 0
    assert whole.headline().startswith("No gap was found")
    assert np.array_equal(whole.joined.faces, truncated.faces)


def test_closed_fracture_is_found_under_missing_landmark():
    up = mc.occlusal_axis(TOOTH)
    excess = np.maximum((TOOTH.vertices - CUSPS[1]) @ up + 1.2, 0)
    excess *= mesh_geometry.compute_lengths(TOOTH.vertices - CUSPS[1]) < 2.2
    ground = replace(TOOTH, vertices=TOOTH.vertices - excess[:, None] * up)
    landmarks = np.where(np.arange(5)[:, None] == 1, np.nan, CUSPS)
    filled = mc.complete_surface(ground, landmarks, *REFERENCE)
    assert mesh_geometry.compute_lengths(filled.patch.vertices - CUSPS[1]).min() < 0.6
    assert "face of the break" in filled.warnings[-1]
    assert mc.clean_mesh(filled.joined, fill_holes=False).topology == "disc"


def test_estimated_landmarks_guide_the_patch():
    damaged = replace(MOLARS.select(1), coordinates=DAMAGE.landmarks[None], meshes=(DAMAGE.bone,))
    relative = mc.Sample(CUSPS[None] + np.random.default_rng(0).normal(0, 0.05, (1, 5, 3)))
    estimates, reference = mc.reconstruct(damaged, relative, "ms"), MOLARS.select(3)
    alone, guided = (
        complete_specimen(damaged, reference, SurfaceCompletionSettings(), estimates=candidate)
        for candidate in (None, estimates)
    )
    assert (alone.landmarks_used, guided.landmarks_used) == (3, 5)
    distances = [
        find_closest_points(completion.patch, estimates.coordinates[0, 1]).distances[0]
        for completion in (alone, guided)
    ]
    assert distances[1] < 0.1 * distances[0]
    assert "5 landmarks (2 of them estimated" in guided.methods_text()
    with pytest.raises(mc.MorphoError, match="not those of Molar 02"):
        complete_specimen(MOLARS.select(1), reference, alone.settings, estimates=estimates)


def test_joined_surface_keeps_vertex_colors():
    bone = replace(DAMAGE.bone, colors=np.full(DAMAGE.bone.vertices.shape, 7, np.uint8))
    colors = mc.complete_surface(bone, DAMAGE.landmarks, *REFERENCE).joined.colors
    assert (colors[: len(bone.vertices)] == 7).all()
    assert np.unique(colors[len(bone.vertices) :], axis=0).tolist() == [[230, 159, 0]]


def test_placed_landmarks_count_as_observed(result):
    landmarks = mc.Sample(DAMAGE.landmarks[None], status=np.full((1, 5), mc.Status.PLACED))
    placed = mc.complete_surface(DAMAGE.bone, landmarks, *REFERENCE)
    assert placed.patch.vertices == pytest.approx(result.patch.vertices)
    assert "estimated" not in placed.methods_text()


def test_estimates_of_reference_are_ignored():
    mesh, cusps = REFERENCE
    is_estimated = (np.arange(5) == 0)[:, None]
    estimated = mc.Sample((cusps + 3 * is_estimated)[None]).marked(0, [0], mc.Status.ESTIMATED)
    actual, expected = (
        mc.complete_surface(DAMAGE.bone, [*CUSPS[:1], [np.nan] * 3, *CUSPS[2:]], mesh, landmarks)
        for landmarks in (estimated, np.where(is_estimated, np.nan, cusps))
    )
    assert actual.landmarks_used == 3
    assert actual.patch.vertices == pytest.approx(expected.patch.vertices)


def test_complete_surface_rejects_wrong_landmark_order():
    damage, _, (mesh, landmarks) = next(generate_molar_trials(seed=3))
    with pytest.raises(mc.MorphoError, match="same order"):
        mc.complete_surface(damage.bone, damage.landmarks, mesh, landmarks[np.arange(16) * 7 % 16])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((CUSPS * [-1, -1, 1], *REFERENCE), "do not lie on its scan"),
        ((CUSPS[:4], *REFERENCE), "has 4 landmarks, but Molar 05 has 5"),
        ((CUSPS * [[1], [1], [np.nan], [np.nan], [np.nan]], *REFERENCE), "shares 2 landmarks"),
        ((CUSPS, REFERENCE[0]), "mesh and its landmarks"),
        ((CUSPS,), "cannot be mirrored"),
        ((CUSPS[:, :2], *REFERENCE), "3D landmarks"),
    ],
)
def test_complete_surface_rejects_invalid_input(arguments, message):
    with pytest.raises(mc.MorphoError, match=message):
        mc.complete_surface(TOOTH, *arguments)
