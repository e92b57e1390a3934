"""The survey's methods as published, beside our own, on real teeth in random poses.

All the scans are intact, so damage detection is off. Name some of the parts (conformal, repair,
collection, others) to run only those.
"""

import sys
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
from scipy.spatial.distance import cdist

import morpho_core as mc
from morpho_core.model.progress import SILENT
from morpho_core.shapespace.comparison.map_repair import repair_maps
from morpho_core.statistics.classification import classify_by_nearest_neighbour
from tests.benchmarks.comparing import format_score, measure_time, print_classification
from tests.benchmarks.whole_collection import print_maps
from tests.surface_sets import (
    compute_transfer_errors,
    load_rotated_sample,
    read_published_distances,
    refit_from_wrong_pose,
)


@cache
def compare_unrepaired(name, distance="elastic"):
    sample = load_rotated_sample(name)
    with measure_time(f"{name}, all pairs by {distance}"):
        return mc.compare_surfaces(sample, distance, repair=False, detect_damage=False)


def repair_space(space):
    with measure_time("  repair"):
        weights, measures, repair = repair_maps(space.maps, space.measures, SILENT)
    print(f"  {len(repair.pair_indices)} repaired, {len(repair.remeasured_indices)} remeasured")
    return replace(space, weights=weights, measures=measures, repair=repair)


def print_errors(title, space):
    errors = compute_transfer_errors(space)
    summary = f"mean {errors.mean():.4f}, worst {errors.max():.3f}"
    print(f"  landmark error {title}: {summary}, over 0.15: {(errors > 0.15).mean():.1%}")


def measure_conformal():
    space = compare_unrepaired("molars58", "cp-conformal")
    upper = np.triu_indices(len(space.names), 1)
    for date in ("2014-08-15", "2014-08-18"):
        actual, expected = space.distances, read_published_distances(date, space.names)
        untuned = np.random.default_rng(0).permutation(len(upper[0]))[300:]
        correlations = [
            np.corrcoef(actual[upper][mask], expected[upper][mask])[0, 1]
            for mask in (slice(None), untuned)
        ]
        print(f"  correlation with {date}, all and untuned pairs: {np.round(correlations, 3)}")
    print_classification(space.matrix)
    print_errors("unrepaired", space)
    print_errors("repaired", repair_space(space))


def measure_repair():
    space = compare_unrepaired("molars58")
    print_errors("unrepaired", space)
    print_errors("repaired", repair_space(space))
    indices = np.random.default_rng(0).choice(len(space.maps.pairs), 60, replace=False)
    corrupted = refit_from_wrong_pose(space, indices, 45)
    repaired = repair_space(corrupted)
    print(f"  of 60 wrong fits, {np.isin(indices, repaired.repair.pair_indices).sum()} found")
    for title, result in (("corrupted", corrupted), ("then repaired", repaired)):
        print_errors(title, result)
        ratios = result.maps.lengths[indices] / space.maps.lengths[indices]
        print(f"    their distances over the true: {ratios.mean():.2f}, at most {ratios.max():.2f}")


def print_segments(template):
    for eigenvector_count in (24, 100):
        with measure_time(f"  segments from {eigenvector_count} eigenvectors"):
            result = mc.segment_surfaces(template, 12, "spectral", eigenvectors=eigenvector_count)
        print("   ", result.headline())


def measure_collection():
    space = repair_space(compare_unrepaired("molars58"))
    for repeats in (0, 1, 3):
        with measure_time(f"  template by eigenvectors, {repeats} repeats"):
            template = mc.build_template(space, "spectral", repeats=repeats)
        print_maps("  by eigenvectors", space, template.transfer)
    template = mc.build_template(space)
    print_maps("refined template", space, template.transfer)
    entries = zip(space.collection.shapes, template.sample.coordinates, strict=True)
    observed = [shape.normalize_points(points) for shape, points in entries]
    for count, method in product((20, 40, 80), ("gp", "covariance")):
        result = mc.collection_landmarks(template, count, method)
        points = mc.gpa(result.sample).aligned.reshape(len(observed), -1)
        score = format_score(
            classify_by_nearest_neighbour(cdist(points, points), result.sample.groups)
        )
        pairs = zip(observed, template.positions[:, result.vertices], strict=True)
        distance = np.mean([cdist(*pair).min(axis=1) for pair in pairs])
        print(f"  {count} by {method}: own genus {score}, {distance:.3f} from the observer's")
        print(f"    disagreement {result.disagreement.mean():.3f}")
    for rule in ("auto", "semigroup"):
        result = mc.diffusion_map(space.get_matrix("cp"), time_rule=rule)
        print(f"  time by {rule}: semigroup error {result.semigroup_error:.2f}")
        print_classification(result.matrix)


def measure_others():
    for name in ("platyrrhine50", "tali27"):
        space = repair_space(compare_unrepaired(name))
        embedding = space.matrix.embedding
        print(f"  stress {embedding.stress:.3f} in {embedding.dimensions} dimensions")
        template = mc.build_template(space, "spectral")
        print(f"  template by eigenvectors: disagreement {template.disagreement.mean(axis=1)}")
        print_segments(template)
    print_classification(compare_unrepaired("platyrrhine50", "cp-conformal").matrix)


if __name__ == "__main__":
    # Compiling happens once for each installation.
    mc.compare_surfaces(mc.simulated_molars(2), "cp-conformal")
    parts = {
        "conformal": measure_conformal,
        "repair": measure_repair,
        "collection": measure_collection,
        "others": measure_others,
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
