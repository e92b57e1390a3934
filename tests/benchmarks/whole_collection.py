"""Diffusion, segments and transitive maps on real teeth, randomly rotated, on defaults."""

import sys
from itertools import permutations

import numpy as np

import morpho_core as mc
from tests.benchmarks.comparing import measure_time
from tests.surface_sets import load_rotated_sample


def print_diffusion(space):
    with measure_time("  HBDD with 100 eigenvectors, given the maps"):
        result = mc.horizontal_diffusion(space)
    for title, silhouette, correct, tested in result.tabulate_separation().rows:
        print(f"  {title}: silhouette {silhouette:.2f}, {correct} of {tested} by their own genus")


def measure_platyrrhines():
    print("platyrrhine50")
    space = mc.compare_surfaces(load_rotated_sample("platyrrhine50"))
    print_diffusion(space)
    with measure_time("  template"):
        template = mc.build_template(space)
    with measure_time("  segments"):
        print(" ", mc.segment_surfaces(template).headline())


def compute_intransitivity(space, transfer):
    """The mean distance, at unit area, between going straight and by way of a third tooth."""
    landmarks, generator, distances = (
        space.collection.sample.coordinates,
        np.random.default_rng(0),
        [],
    )
    for _ in range(200):
        i, j, k = generator.choice(len(landmarks), 3, replace=False).tolist()
        offsets = transfer(transfer(landmarks[i], i, j), j, k) - transfer(landmarks[i], i, k)
        distances.append(np.linalg.norm(offsets, axis=1).mean() / space.collection.shapes[k].size)
    return np.mean(distances)


def print_maps(title, space, transfer):
    landmarks, shapes = space.collection.sample.coordinates, space.collection.shapes
    errors = [
        np.linalg.norm(transfer(landmarks[i], i, j) - landmarks[j], axis=1).mean() / shapes[j].size
        for i, j in permutations(range(len(shapes)), 2)
    ]
    intransitivity = compute_intransitivity(space, transfer)
    print(f"  {title}: landmark error {np.mean(errors):.4f}, intransitivity {intransitivity:.4f}")


def measure_molars():
    print("molars58")
    space = mc.compare_surfaces(load_rotated_sample("molars58"))
    print_maps("direct", space, space.transfer)
    for method in ("tree", "eop", "template"):
        print_maps(method, space, mc.build_template(space, method).transfer)
    print_diffusion(space)


if __name__ == "__main__":
    # Compiling happens once for each installation.
    mc.segment_surfaces(mc.compare_surfaces(mc.simulated_molars(3)))
    parts = {"molars": measure_molars, "platyrrhines": measure_platyrrhines}
    for name in sys.argv[1:] or parts:
        parts[name]()
