"""Assembling broken bones: `python -m tests.benchmarks.assembly [name...]`."""

import sys
import time

import numpy as np

import morpho_core as mc
from morpho_core.assembly.automatic import snap_pieces
from morpho_core.assembly.editing import move_pieces
from morpho_core.assembly.result import concatenate_meshes
from morpho_core.assembly.transforms import measure_separation, transform_points
from morpho_core.surfaces.geometry.closest_point import SurfaceLocator
from tests import broken_bones
from tests.shared_data import get_data_path
from tests.surface_sets import load_mouse_skulls

# As a fraction of the head's length: points this near another piece form a join.
JOIN_DISTANCE = 0.01


def run_trials(title, trials, tolerance, rng):
    """Scramble and assemble each (pieces, reference, settings), and print the errors."""
    errors, expected, seconds = [], [], []
    for meshes, reference, settings in trials:
        scrambled, scrambles = broken_bones.scramble_pieces(meshes, rng)
        start = time.process_time()
        assembly = mc.assemble_fragments(scrambled, reference, **settings)
        seconds.append(time.process_time() - start)
        moved_mask = np.array([piece.method != "fixed" for piece in assembly.pieces])
        errors += broken_bones.measure_errors(assembly, meshes, scrambles)[moved_mask].tolist()
        expected += assembly.expected_errors[moved_mask].tolist()
    errors, expected = np.array(errors), np.array(expected)
    print(
        f"{title}: {np.sum(errors < tolerance)} of {len(errors)} within {tolerance:g}, "
        f"{np.isnan(errors).sum()} unplaced; median {np.nanmedian(errors):.3f}, worst "
        f"{np.nanmax(errors):.3f}, median expected {np.nanmedian(expected):.3f}, "
        f"{np.sum(errors > 2 * expected + tolerance / 100)} above twice the expected; "
        f"median {np.median(seconds):.1f} and at most {max(seconds):.1f} CPU s",
        flush=True,
    )


def measure_mice(step=5):
    skulls, rng = load_mouse_skulls(31), np.random.default_rng(1)
    model = mc.build_shape_model(skulls)

    def generate_trials(indices, kerf, use_model=True, **settings):
        for index in indices:
            others = model.select_references(np.array(model.names) != skulls.names[index])
            pieces = broken_bones.cut_in_four(skulls.meshes[index], rng, kerf)
            yield pieces, others if use_model else skulls.meshes[index - 1], settings

    run_trials("Mice, cut in four", generate_trials(range(0, 31, step), 0), 0.2, rng)
    trials = generate_trials(range(2, 31, step), 1)
    run_trials("Mice, with 1 mm lost at each cut", trials, 0.2, rng)
    trials = generate_trials(range(4, 31, 2 * step), 1, use_model=False, use_fractures=False)
    run_trials("The same, on one other skull", trials, 0.2, rng)


def measure_femora():
    rng = np.random.default_rng(2)
    femora = [
        mc.read_mesh(path) for path in sorted(get_data_path("bones/human_femora").glob("*.ply"))
    ]
    broken = [broken_bones.break_bone(femur, 1.2, 5, rng, 7) for femur in femora[1:5]]
    run_trials("Femora, broken in five", ((pieces, None, {}) for pieces in broken), 1, rng)
    trials = ((pieces[:2] + pieces[3:], None, {}) for pieces in broken)
    run_trials("The same, with one piece lost", trials, 1, rng)
    model = mc.build_shape_model(femora[7:])
    trials = ((broken_bones.cut_in_four(femur, rng, 10), model, {}) for femur in femora[:6])
    run_trials("Femora, cut in four with 10 mm lost, on a model of 12", trials, 10, rng)


def measure_mirror_image():
    rng, trials = np.random.default_rng(3), []
    for index, mesh in enumerate(load_mouse_skulls(6).meshes):
        pieces = broken_bones.detach_lateral_piece(mesh, 1 - 2 * (index % 2), 0.5, rng)
        trials.append((pieces, None, {"method": "mirror", "use_fractures": False}))
    run_trials("Mice, one side piece on the mirror image", trials, 0.2, rng)


def measure_cranium():
    meshes, configurations, face_mask, reference = broken_bones.load_disarticulated_cranium()

    def place_face(meshes, points, reference):
        assembly = mc.assemble_fragments(meshes, reference, landmarks=points)
        return assembly.build_specimen().coordinates[0], assembly.expected_errors[1]

    points, expected = place_face(meshes, configurations["disarticulated"], reference)
    error = broken_bones.measure_face_error(points, configurations["original"], face_mask)
    print(f"The disarticulated face: {error:.1f} mm, expected {expected:.1f}")
    rows = []
    for index, original in enumerate(reference.coordinates):
        pieces = [broken_bones.build_hull(original[mask]) for mask in (~face_mask, face_mask)]
        coordinates = [
            np.where(mask[:, None], original, np.nan) for mask in (~face_mask, face_mask)
        ]
        others = reference.select(np.arange(len(reference)) != index)
        fragments = mc.Sample(np.array(coordinates), meshes=pieces)
        assembly = mc.assemble_fragments(fragments, others, use_fractures=False)
        points = assembly.build_specimen().coordinates[0]
        error = broken_bones.measure_face_error(points, original, face_mask)
        rows.append((error, assembly.expected_errors.max()))
    errors, expected = np.transpose(rows)
    print(
        f"Each reference's face, left out: mean {errors.mean():.1f} mm, {np.sum(errors < 6)} of "
        f"{len(errors)} within 6; mean expected {expected.mean():.1f}"
    )


def measure_snapping():
    meshes, rng = broken_bones.load_vienna_head(), np.random.default_rng(4)
    length = np.ptp(concatenate_meshes(meshes).vertices, axis=0).max()
    stored = mc.assemble_fragments(meshes, method="manual")
    for index, mesh in enumerate(meshes):
        others = concatenate_meshes(meshes[:index] + meshes[index + 1 :])
        locator, points = SurfaceLocator(others), stored.surfaces[index].points[:, :3]
        points = points[locator(points).distances < JOIN_DISTANCE * length]
        motion = broken_bones.displace_piece(mesh, 10, 0.03 * length, rng)
        start = time.process_time()
        transform = snap_pieces(move_pieces(stored, [index], motion), [index]).transforms[index]
        seconds = time.process_time() - start
        before, after = (
            np.median(locator(transform_points(pose, points)).distances)
            for pose in (np.eye(4), transform)
        )
        shift = measure_separation(transform, np.eye(4), mesh.vertices)
        print(
            f"Piece {index + 1}: median distance in its joins {before:.4f} as stored, {after:.4f} "
            f"snapped, {shift:.3f} from the stored pose; {seconds:.1f} CPU s"
        )


def measure_scramble(seeds=(6,)):
    meshes = broken_bones.load_vienna_head()
    for seed in seeds:
        run_trials("The head, scrambled", [(meshes, None, {})], 0.1, np.random.default_rng(seed))


MEASUREMENTS = {
    "mice": measure_mice,
    "femora": measure_femora,
    "mirror": measure_mirror_image,
    "cranium": measure_cranium,
    "snapping": measure_snapping,
    "scramble": measure_scramble,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or MEASUREMENTS:
        MEASUREMENTS[name]()
