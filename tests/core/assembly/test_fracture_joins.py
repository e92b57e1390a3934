import numpy as np
import pytest

import morpho_core as mc
from morpho_core.assembly.automatic import snap_pieces
from morpho_core.assembly.editing import accept_candidate, move_pieces
from morpho_core.assembly.transforms import create_transform, measure_separation
from morpho_core.examples.broken_vault import break_vault
from tests import broken_bones


@pytest.fixture(scope="module")
def vault():
    return break_vault(3, np.random.default_rng(1))


def test_scrambled_pieces_join_within_their_expected_error(vault):
    scrambled, scrambles = broken_bones.scramble_pieces(vault, np.random.default_rng(0))
    assembly = mc.assemble_fragments(scrambled)
    errors = broken_bones.measure_errors(assembly, vault, scrambles)
    assert (errors <= np.minimum(3 * assembly.expected_errors, 0.5) + 1e-9).all()
    rotations = assembly.transforms[:, :3, :3]
    assert rotations @ rotations.mT == pytest.approx(np.tile(np.eye(3), (3, 1, 1)))
    assert np.linalg.det(rotations) == pytest.approx(1)
    assert "joined along fracture faces" in assembly.methods_text()


def test_piece_of_another_break_is_left_unplaced(vault):
    foreign = min(break_vault(5, np.random.default_rng(2)), key=lambda mesh: len(mesh.faces))
    assembly = mc.assemble_fragments([vault[0], foreign])
    assert assembly.placed_mask.tolist() == [True, False]
    assert (assembly.transforms == np.eye(4)).all()
    assert len(assembly.joined.faces) == len(vault[0].faces)
    chosen = accept_candidate(assembly, 1, 0)
    assert chosen.transforms[1] == pytest.approx(assembly.candidates[1][0])
    assert np.isnan(chosen.expected_errors[1])


def test_snap_refuses_a_distant_piece(vault):
    assembly = mc.assemble_fragments(vault, method="manual")
    distant = move_pieces(assembly, [1], create_transform(np.eye(3), np.zeros(3), np.full(3, 300)))
    with pytest.raises(mc.MorphoError, match="Move it closer"):
        snap_pieces(distant, [1])


def test_real_piece_snaps_back():
    meshes = [broken_bones.load_vienna_head()[index] for index in (2, 3)]
    motion = broken_bones.displace_piece(meshes[1], 10, 0.135, np.random.default_rng(0))
    displaced = move_pieces(mc.assemble_fragments(meshes, method="manual"), [1], motion)
    transform = snap_pieces(displaced, [1]).transforms[1]
    assert measure_separation(transform, np.eye(4), meshes[1].vertices) < 0.04
