"""Accuracy and speed of alignment, distances and maps, on defaults and in random poses.

Name some of the parts (molars, distances, others, preparations, large) to run only those.
"""

import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import morpho_core as mc
from morpho_core.statistics.classification import classify_by_nearest_neighbour
from morpho_core.surfaces.geometry.mesh_geometry import compute_face_centers, extract_submesh
from tests.shared_data import get_data_path
from tests.surface_sets import (
    compute_observer_angles,
    compute_transfer_errors,
    count_correct_sides,
    load_rotated_sample,
    make_folded_strip,
)


@contextmanager
def measure_time(title):
    cpu_seconds, wall_seconds = time.process_time(), time.perf_counter()
    yield
    cpu_seconds, wall_seconds = (
        time.process_time() - cpu_seconds,
        time.perf_counter() - wall_seconds,
    )
    print(f"{title}: {cpu_seconds:.1f} CPU s in {wall_seconds:.1f} s")


def format_score(classification):
    return f"{classification.correct_count} of {len(classification.tested_indices)}"


def print_classification(matrix):
    score = format_score(matrix.classification)
    print(f"  {matrix.title}: own genus nearest for {score}, silhouette {matrix.silhouette:.2f}")


def measure_molars():
    sample = load_rotated_sample("molars58")
    with TemporaryDirectory() as directory:
        paths = [Path(directory) / f"{name}.ply" for name in sample.names]
        for mesh, path in zip(sample.meshes, paths, strict=True):
            mc.write_mesh(mesh, path)
        cache = mc.PairCache(Path(directory) / "pairs.sqlite")
        with measure_time("molars58, from files to distances"):
            sample = replace(sample, meshes=[mc.read_mesh(path) for path in paths])
            space = mc.compare_surfaces(sample, cache=cache)
            space.distances  # noqa: B018
        with measure_time("  again, from the cache"):
            mc.compare_surfaces(sample, cache=cache)
    print_classification(space.matrix)
    print_classification(space.get_matrix("cp"))
    for route in ("direct", "tree"):
        errors = compute_transfer_errors(space, route)
        print(f"  landmark error, {route}: mean {errors.mean():.4f}, worst {errors.max():.3f}")
        if route == "direct":
            # Only every second tooth was used to tune the maps.
            source, target = np.nonzero(~np.eye(len(sample), dtype=bool))
            untuned = errors[(source % 2 == 1) & (target % 2 == 1)]
            print(f"    among the 29 teeth that the maps were not tuned on: {untuned.mean():.4f}")
    print(f"  stored: {sum(array.nbytes for array in space.pack()[1].values()) / 1e6:.0f} MB")
    with measure_time("  checking the maps"):
        report = mc.check_maps(space)
    for title, values in report.measures.items():
        print(f"    {title}: median {np.median(values):.3f}, greatest {values.max():.3f}")
    transfer = mc.transfer_landmarks(sample)
    print(f"  landmarks from the five most similar: mean error {transfer.errors.mean():.4f}")


def measure_distances():
    sample = load_rotated_sample("molars58", seed=1)
    with measure_time("molars58, Auto3DGM alignment and pseudolandmarks"):
        alignment = mc.align_surfaces(sample)
    angles = compute_observer_angles(sample, alignment.transforms)
    print(f"  from the observer's: median {np.median(angles):.1f}°, worst {angles.max():.1f}°")
    points = mc.gpa(alignment.pseudolandmarks).aligned.reshape(len(sample), -1)
    classification = classify_by_nearest_neighbour(
        np.linalg.norm(points[:, None] - points, axis=2), sample.groups
    )
    print(f"  pseudolandmarks: own genus nearest for {format_score(classification)}")
    for distance in ("auto3dgm", "cwn", "landmarks"):
        with measure_time(f"molars58, all 1,653 pairs by {distance}"):
            space = mc.compare_surfaces(sample, distance)
        print_classification(space.matrix)
    with measure_time("one pair by cwn, with all its preparation"):
        distance = mc.compare_surfaces(sample.select([0, 1]), "cwn").distances[0, 1]
    bent_distance = mc.compare_surfaces(
        [make_folded_strip(0), make_folded_strip(1)], "cwn", detect_damage=False
    ).distances[0, 1]
    print(
        f"  cWn of a surface and its bent copy: {bent_distance:.1e}; of two teeth: {distance:.1e}"
    )


def measure_others():
    with measure_time("platyrrhine50"):
        space = mc.compare_surfaces(load_rotated_sample("platyrrhine50"))
    print_classification(space.matrix)
    print_classification(space.get_matrix("cp"))
    tali = load_rotated_sample("tali27")
    with measure_time("tali27"):
        space = mc.compare_surfaces(tali)
    sides = count_correct_sides(space.mirrored, tali.columns["side_in_name"])
    print(f"  sorted by side: {sides} of {len(tali)}; {mc.check_maps(space).headline()}")


def measure_preparations():
    names = ("normal", "low", "high", "smooth", "noise1", "noise2")
    meshes = [
        mc.read_mesh(get_data_path(f"surfaces/one_molar_variants/{name}.ply")) for name in names
    ]
    space = mc.compare_surfaces(meshes)
    for distance in ("elastic", "cp"):
        values = space.get_matrix(distance).values[0, 1:]
        summary = ", ".join(
            f"{name} {value:.4f}" for name, value in zip(names[1:], values, strict=True)
        )
        print(f"one molar from its other preparations, {distance}: {summary}")

    tooth = mc.read_mesh(get_data_path("surfaces/molars58/Q10.ply"))
    heights = compute_face_centers(tooth) @ np.linalg.eigh(np.cov(tooth.vertices.T))[1][:, -1]
    pieces = [
        extract_submesh(tooth, heights < np.quantile(heights, fraction))[0]
        for fraction in (0.95, 0.85)
    ]
    congener = mc.read_mesh(get_data_path("surfaces/molars58/Q11.ply"))
    distances = mc.compare_surfaces([tooth, *pieces, congener]).distances[0, 1:].round(3)
    print(f"one molar from itself less 5% and 15%, and from another of its genus: {distances}")
    with measure_time("two simulated molars of 300,000 vertices"):
        mc.compare_surfaces(mc.simulated_molars(2, vertices=300_000))


def measure_large():
    sample = load_rotated_sample("molars58", seed=2)
    with measure_time("molars58 as a large collection, with 8 neighbours"):
        space = mc.compare_surfaces(sample, all_pairs_up_to=2, neighbours=8)
    print_classification(space.matrix)
    mean_error = compute_transfer_errors(space).mean()
    print(f"  {len(space.maps.pairs)} pairs; landmark error {mean_error:.4f}")
    print(f"  worst alignment: {compute_observer_angles(sample, space.transforms).max():.1f}°")


if __name__ == "__main__":
    # Compiling happens once for each installation.
    mc.compare_surfaces(mc.simulated_molars(2), "cwn").transfer(np.empty((0, 3)), 0, 1)
    parts = {
        "molars": measure_molars,
        "distances": measure_distances,
        "others": measure_others,
        "preparations": measure_preparations,
        "large": measure_large,
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
