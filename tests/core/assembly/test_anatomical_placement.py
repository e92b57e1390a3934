from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.assembly.cutting import split_mesh
from morpho_core.assembly.editing import mirror_pieces
from morpho_core.assembly.transforms import transform_points
from morpho_core.surfaces.geometry.proxy_mesh import ProxyMesh
from tests import broken_bones
from tests.surface_sets import load_mouse_skulls


def split_landmarks(points, masks, rng):
    """Return the scrambled pieces that hold the landmarks of each mask."""
    hulls = [broken_bones.build_hull(points[mask]) for mask in masks]
    scrambled, scrambles = broken_bones.scramble_pieces(hulls, rng)
    coordinates = np.where(np.array(masks)[..., None], transform_points(scrambles, points), np.nan)
    return mc.Sample(coordinates, meshes=scrambled), hulls, scrambles


@pytest.fixture(scope="module")
def crania():
    return replace(mc.simulated_crania(), meshes=())


@pytest.fixture(scope="module")
def skulls():
    return load_mouse_skulls(2).meshes


@pytest.mark.parametrize("factors", [(1, 1, 1), (0.1, 0.1, 0.1), (-1, 1, 1)])
def test_landmark_errors_match_their_expectation(crania, factors):
    rng, ratios = np.random.default_rng(0), []
    for points in mc.simulated_crania(1).coordinates[::8] * factors:
        is_front = points[:, 1] < np.median(points[:, 1])
        fragments, hulls, scrambles = split_landmarks(points, [is_front, ~is_front], rng)
        assembly = mc.assemble_fragments(fragments, crania, use_fractures=False)
        errors = broken_bones.measure_errors(assembly, hulls, scrambles)
        assert errors.max() < 8 * abs(factors[0])
        ratios.append(errors.max() / assembly.expected_errors.max())
    assert 0.4 < np.sqrt(np.mean(np.square(ratios))) < 1.6


def test_piece_with_two_landmarks_is_left_unplaced(crania):
    points = mc.simulated_crania(1).coordinates[0]
    is_front = points[:, 1] < np.median(points[:, 1])
    fragments = split_landmarks(points, [is_front, ~is_front], np.random.default_rng(0))[0]
    fragments = fragments.marked(1, np.flatnonzero(~is_front)[2:], mc.Status.ESTIMATED)
    assembly = mc.assemble_fragments(fragments, crania, use_fractures=False)
    assert assembly.placed_mask.tolist() == [True, False]
    assert (assembly.build_specimen().missing[0] == ~is_front).all()


def test_real_face_beats_the_median_manual_placement():
    meshes, configurations, face_mask, reference = broken_bones.load_disarticulated_cranium()
    points = configurations["disarticulated"]
    assembly = mc.assemble_fragments(meshes, reference, landmarks=points, use_fractures=False)
    placed = assembly.build_specimen().coordinates[0]
    assert broken_bones.measure_face_error(placed, configurations["original"], face_mask) < 9
    assert "50 reference specimens" in assembly.methods_text()
    with pytest.raises(mc.MorphoError, match="none of the pieces"):
        mc.assemble_fragments(meshes, reference, landmarks=points * (-1, -1, 1))


def test_reference_scan_places_pieces_that_do_not_touch(skulls):
    rng = np.random.default_rng(0)
    pieces = broken_bones.cut_in_four(skulls[0], rng, kerf=1)[1:3]
    scrambled, scrambles = broken_bones.scramble_pieces(pieces, rng)
    assembly = mc.assemble_fragments(scrambled, skulls[1], use_fractures=False)
    error = broken_bones.measure_errors(assembly, pieces, scrambles).max()
    assert error < min(2 * assembly.expected_errors.max(), 1)
    assert f"the scan of {skulls[1].name}" in assembly.methods_text()


def test_mirror_image_places_a_lateral_piece(skulls):
    rng = np.random.default_rng(0)
    pieces = broken_bones.detach_lateral_piece(skulls[0], 1, 0.5, rng)
    scrambled, scrambles = broken_bones.scramble_pieces(pieces, rng)
    assembly = mc.assemble_fragments(scrambled, method="mirror", use_fractures=False)
    assert broken_bones.measure_errors(assembly, pieces, scrambles).max() < 0.25


def test_mirrored_copy_crosses_the_midline_and_is_not_bone():
    skull = mc.simulated_crania().meshes[0]
    proxy = ProxyMesh.from_mesh(skull.vertices, skull.faces, 12_000)
    skull = mc.Mesh(skull.vertices[proxy.vertex_indices], proxy.faces)
    assembly = mc.assemble_fragments(split_mesh(skull, skull.vertices[:, 0] - 45), method="manual")
    mirrored = mirror_pieces(assembly, [1])
    assert mirrored.transforms[2][:3, :3] == pytest.approx(np.diag([-1, 1, 1]), abs=0.04)
    assert len(mirrored.build_specimen().meshes[0].faces) == len(assembly.joined.faces)
    assert "made by mirroring" in mirrored.methods_text()
