from dataclasses import replace

import numpy as np
import pytest
import pyvista as pv

import morpho_core as mc
from morpho_core.assembly import editing
from morpho_core.assembly.cutting import split_mesh
from morpho_core.assembly.transforms import convert_twist
from morpho_core.surfaces.geometry.mesh_geometry import compute_area_vectors, find_boundary_loops


def make_cube(x, name, unit="mm"):
    cube = pv.Cube(center=(x, 0, 0), x_length=10, y_length=10, z_length=10).triangulate()
    return mc.Mesh(cube.points, cube.regular_faces, name, unit)


def make_shift(x):
    return convert_twist(np.array([0, 0, 0, x, 0, 0.0]), np.zeros(3))


@pytest.fixture(scope="module")
def cubes():
    meshes = [make_cube(10 * index, name) for index, name in enumerate("ABC")]
    return mc.assemble_fragments(meshes, method="manual")


@pytest.mark.parametrize(("shift", "gap", "depth"), [(0, 0, 0), (0.5, 0.5, 0), (-2, None, 2)])
def test_gap_and_overlap_of_cubes(cubes, shift, gap, depth):
    gaps = cubes.measure_gaps([2], make_shift(shift))
    assert gaps.max_depth == pytest.approx(depth, abs=0.01)
    if gap is not None:
        assert gaps.median_gap == pytest.approx(gap, abs=0.01)


def test_distant_piece_has_no_gap(cubes):
    description = cubes.measure_gaps([2], make_shift(9)).describe_contact("mm")
    assert description == "It touches no other piece."


def test_group_moves_as_one_unless_a_member_is_locked(cubes):
    grouped = editing.group_pieces(cubes, [1, 2], True)
    moved = editing.move_pieces(grouped, [1], make_shift(3))
    assert moved.transforms[:, 0, 3].tolist() == [0, 3, 3]
    with pytest.raises(mc.MorphoError, match="Locked: C"):
        editing.move_pieces(editing.lock_pieces(grouped, [2], True), [1], make_shift(3))


def test_collinear_point_pairs_are_rejected(cubes):
    points = np.outer([0, 1, 2.0], [1, 1, 0])
    with pytest.raises(mc.MorphoError, match="one line"):
        editing.superimpose_points(cubes, [1], points, points + 1)


def test_pieces_set_aside_touch_nothing(cubes):
    aside = editing.set_aside(cubes, [1, 2])
    assert aside.placed_mask.tolist() == [True, False, False]
    low, high = (
        np.array([function(piece.posed_mesh.vertices, axis=0) for piece in aside.pieces])
        for function in (np.min, np.max)
    )
    assert ((low[:, None] > high) | (high[:, None] < low)).any(axis=2).sum() == 6


def test_split_preserves_area_and_orientation():
    cube = make_cube(0, "A")
    heights = cube.vertices @ (1, 0.3, 0.2) - 1
    below, above = split_mesh(cube, heights)
    assert (below.vertices @ (1, 0.3, 0.2)).max() == pytest.approx(1)
    assert (above.vertices @ (1, 0.3, 0.2)).min() == pytest.approx(1)
    vectors = np.vstack([compute_area_vectors(below), compute_area_vectors(above)])
    assert np.linalg.norm(vectors, axis=1).sum() == pytest.approx(600)
    assert vectors.sum(axis=0) == pytest.approx(0, abs=1e-9)
    assert len(find_boundary_loops(below)) == 1


def test_cut_uses_the_assembly_frame_and_divides_landmarks():
    fragments = mc.Sample([[[-5, 0, 0], [5, 0, 0]]], meshes=[make_cube(0, "A")])
    moved = editing.move_pieces(mc.assemble_fragments(fragments), [0], make_shift(100))
    cut = editing.cut_piece(moved, 0, np.array([102.0, 0, 0]), np.eye(3)[0])
    assert cut.pieces[0].mesh.vertices[:, 0].max() == pytest.approx(2)
    assert np.isnan(cut.pieces[0].landmarks[:, 0]).tolist() == [False, True]
    assert cut.build_specimen().coordinates[0, :, 0] == pytest.approx([95, 105])
    assert "A was cut digitally" in cut.methods_text()
    with pytest.raises(mc.MorphoError, match="does not cross A"):
        editing.cut_piece(moved, 0, np.zeros(3), np.eye(3)[0])


def test_transform_table_maps_scans_to_the_assembly(cubes):
    motion = convert_twist(np.array([0, 0, np.pi / 2, 0, 4, 3]), np.array([20.0, 0, 0]))
    moved = editing.move_pieces(cubes, [2], motion)
    _, _, angle, shift, *entries = moved.tabulate_transforms().rows[2]
    assert (angle, shift) == pytest.approx((90, 5))
    vertices = np.column_stack([cubes.pieces[2].mesh.vertices, np.ones(8)])
    assert vertices @ np.reshape(entries, (3, 4)).T == pytest.approx(moved.joined.vertices[16:])


def test_figure_plots_the_table(cubes):
    moved = editing.move_pieces(cubes, [2], make_shift(0.5), "fracture", 0.25)
    widths = [[bar.get_width() for bar in axes.patches] for axes in mc.plot_assembly(moved).axes]
    assert np.array(widths)[:, 2] == pytest.approx([0.25, 0.5, 0], abs=0.01)


@pytest.mark.parametrize(
    ("meshes", "settings", "expected_message"),
    [
        ([], {}, "needs a scan"),
        ([make_cube(0, "A"), None], {}, "Without one: Specimen 2"),
        ([make_cube(0, "A"), make_cube(10, "B", "cm")], {}, "cm and mm"),
        ([make_cube(0, "A")] * 61, {}, "the limit is 60"),
        ([make_cube(0, "A")], {"use_fractures": False}, "need a reference"),
        ([make_cube(0, "A"), replace(make_cube(0, "B"), faces=np.empty((0, 3)))], {}, "B"),
    ],
)
def test_invalid_input_is_rejected(meshes, settings, expected_message):
    with pytest.raises(mc.MorphoError, match=expected_message):
        mc.assemble_fragments(meshes, **settings)
