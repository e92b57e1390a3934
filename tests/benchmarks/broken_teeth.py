"""Damage detection, classification and group tests on broken teeth, in random poses and sides.

Name the parts to run, or none for all.
"""

import argparse
import time
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np

import morpho_core as mc
from morpho_core.execution.pair_cache import MemoryCache
from morpho_core.registration.pairwise.elastic import ElasticOperand, fit_pair
from morpho_core.registration.pairwise.sampled_surface import sample_surface
from morpho_core.shapespace.damage.detection import inspect_scan
from morpho_core.shapespace.unknowns.reference import PreparedReference
from morpho_core.shapespace.unknowns.result import MIN_PRESERVED_FRACTION
from morpho_core.statistics.assignment import AssignmentRule
from morpho_core.surfaces.geometry.mesh_geometry import compute_area_vectors, normalize_vectors
from tests import simulated_damage
from tests.surface_sets import load_rotated_sample

DAMAGE = {
    "intact": lambda mesh, fraction, rng: mesh,
    "chipped": simulated_damage.chip_scan,
    "cropped": simulated_damage.crop_scan,
    "fractured": simulated_damage.fracture_scan,
    "encrusted": simulated_damage.encrust_scan,
}
pair_cache = MemoryCache()


@cache
def prepare_reference(name):
    return PreparedReference(mc.compare_surfaces(load_rotated_sample(name), cache=pair_cache))


def damage_scan(mesh, kind, fraction, seed):
    rng = np.random.default_rng([1, seed])
    return simulated_damage.randomize_pose(DAMAGE[kind](mesh, fraction, rng), rng)


def inspect_against(prepared, shape, indices):
    """Inspect `shape` as `classify_surfaces` does, with only the references at `indices`."""
    names = {prepared.space.collection.names[index] for index in indices}
    return inspect_scan(shape, [item for item in prepared.intact_references if item.name in names])


def measure_distances(prepared, inspection, indices):
    operand, rotations = (
        ElasticOperand(inspection.shape.samples),
        prepared.space.orientation.rotations,
    )
    return np.array(
        [
            fit_pair(
                operand, prepared.elastic_operands[i], inspection.rotation @ rotations[i].T
            ).elastic
            for i in indices
        ]
    )


def measure_classification(name, kind, fraction, step=1):
    """Classify each tooth with itself left out of the reference, and with its genus left out."""
    prepared, counts = prepare_reference(name), Counter()
    matrix, meshes = prepared.space.matrix, prepared.space.collection.sample.meshes
    groups = np.array(matrix.groups)
    grouped = np.flatnonzero(groups != "")
    for index in grouped[::step].tolist():
        shape = sample_surface(damage_scan(meshes[index], kind, fraction, index))
        counts["teeth"] += 1
        for is_absent in (False, True):
            rows = grouped[groups[grouped] != groups[index] if is_absent else grouped != index]
            inspection = inspect_against(prepared, shape, rows)
            distances = measure_distances(prepared, inspection, [*rows, index])
            rule = AssignmentRule(matrix.values[np.ix_(rows, rows)], groups[rows].tolist(), rows)
            outcome = rule.assign_unknowns(distances[None, :-1])
            is_large = inspection.shape.preserved_fraction >= MIN_PRESERVED_FRACTION
            assigned = outcome.assigned_groups[0] if is_large else ""
            if is_absent:
                counts["assigned with genus absent"] += bool(assigned)
                continue
            counts["nearest own genus"] += outcome.nearest_groups[0] == groups[index]
            counts["assigned correctly"] += assigned == groups[index]
            counts["assigned wrongly"] += assigned not in ("", groups[index])
            counts["nearest whole self"] += distances.argmin() == len(rows)
    print(f"{name}, {fraction:.0%} {kind}:", {key: int(value) for key, value in counts.items()})


def measure_detection(name, kinds=tuple(DAMAGE), fraction=0.1):
    """Inspect the odd-numbered scans, on which no threshold was chosen, against all the others."""
    prepared = prepare_reference(name)
    meshes = prepared.space.collection.sample.meshes
    for kind in kinds:
        fractions = []
        for index in range(1, len(meshes), 2):
            shape = sample_surface(damage_scan(meshes[index], kind, fraction, index))
            others = np.delete(np.arange(len(meshes)), index)
            inspection = inspect_against(prepared, shape, others)
            fractions.append(inspection.shape.preserved_fraction if inspection.damage else np.nan)
        detected = [value for value in fractions if value <= 1]
        median = f", median {np.median(detected):.0%} preserved" if detected else ""
        print(f"{name}, {kind}: damage found on {len(detected)} of {len(fractions)}{median}")


def measure_screening(name):
    """Time the comparison of an intact collection; then from its cache; then with damage sought."""
    sample = load_rotated_sample(name)
    for detect_damage in (False, False, True):
        start = time.process_time()
        space = mc.compare_surfaces(sample, detect_damage=detect_damage, cache=pair_cache)
        print(f"{name}, detect_damage={detect_damage}: {time.process_time() - start:.1f} CPU s")
        print(f"  {space.headline()} {space.summarize_damage()}")


def measure_small_collections():
    """Count the false findings among intact teeth that have few or no relatives with them."""
    sample, rng = load_rotated_sample("molars58"), np.random.default_rng(0)
    for size in (5, 10):
        subsets = rng.permutation(len(sample))[:40].reshape(-1, size)
        counts = [
            len(mc.find_damage(sample.select(rows), cache=pair_cache).collection.damage)
            for rows in subsets
        ]
        print(f"collections of {size}: damage found on {sum(counts)} of {subsets.size}")


def measure_one_unknown():
    reference = load_rotated_sample("molars58")
    reference = reference.with_column("genus", [group or "Indet" for group in reference.groups])
    for index in range(4):
        mesh, start = (
            damage_scan(reference.meshes[index], "chipped", 0.2, index),
            time.process_time(),
        )
        result = mc.classify_surfaces([mesh], reference, cache=pair_cache)
        print(
            f"call {index + 1}: {time.process_time() - start:.2f} CPU s, {result.assigned_groups}"
        )


def crop_half(sample, seed, fraction):
    """Return the sample with a random half of its teeth cropped, and grouped by that."""
    is_cropped = np.random.default_rng(seed).permutation(len(sample)) % 2 == 1
    meshes = [
        damage_scan(mesh, "cropped" if flag else "intact", fraction, seed + index)
        for index, (mesh, flag) in enumerate(zip(sample.meshes, is_cropped, strict=True))
    ]
    states = tuple("cropped" if flag else "whole" for flag in is_cropped)
    return replace(sample, meshes=tuple(meshes), columns={"State": states}, group_by="State")


def select_genus(genus):
    sample = load_rotated_sample("platyrrhine50")
    return sample.select(sample.group_members[genus])


def measure_group_test(genera, split_count, fraction=0.1):
    p_values = []
    for genus in genera:
        sample = select_genus(genus)
        for seed in range(split_count):
            space = mc.compare_surfaces(crop_half(sample, seed, fraction))
            p_values.append(mc.group_difference(mc.build_template(space, vertices=1000)).p_value)
            print(
                f"  {genus}: {len(space.collection.damage)} found damaged, p = {p_values[-1]:.3f}"
            )
    significant_count = np.less(p_values, 0.05).sum()
    print(f"half cropped by {fraction:.0%}: p < 0.05 in {significant_count} of {len(p_values)}")


def measure_common_cropping(genus, fraction=0.1):
    """Compare the RFI of five teeth with that of their cropped copies, after `crop_crowns`."""
    meshes = select_genus(genus).meshes[:5]
    copies = [damage_scan(mesh, "cropped", fraction, seed) for seed, mesh in enumerate(meshes)]
    samples = {"as scanned": mc.Sample(meshes=(*meshes, *copies))}
    for level in ("cervix", "basin"):
        samples[level] = mc.crop_crowns(samples["as scanned"], level).sample
    for title, sample in samples.items():
        whole, cropped = mc.topography(sample, detect_damage=False).values("RFI").reshape(2, -1)
        errors = np.abs(cropped / whole - 1)
        damaged_count = len(mc.find_damage(sample).collection.damage)
        print(
            f"{genus}, {title}: RFI differs by {errors.mean():.1%}, at most {errors.max():.1%}; "
            f"{damaged_count} of 10 taken for damaged"
        )


def measure_projection(copy_step=2, fraction=0.2):
    """Compare chipped copies with their wholes, in a collection of 20 teeth of five genera."""
    sample = load_rotated_sample("platyrrhine50")
    sample = sample.select([row for rows in sample.group_members.values() for row in rows[4:8]])
    wholes = list(range(0, len(sample), copy_step))
    copies = [damage_scan(sample.meshes[row], "chipped", fraction, row) for row in wholes]
    space = mc.compare_surfaces([*sample.meshes, *copies])
    template = mc.build_template(space, vertices=1000)
    scores, inside_count, angles = template.components.scores[:, :2], 0, []
    rotations, shapes = space.orientation.rotations, space.collection.shapes
    for copy, whole in enumerate(wholes, len(sample)):
        error, covariance = scores[copy] - scores[whole], template.projection.covariances[copy]
        inside_count += error @ np.linalg.solve(covariance, error) < 5.99
        axis = mc.occlusal_axis(shapes[whole].mesh) @ rotations[whole] @ rotations[copy].T
        estimates = (
            compute_area_vectors(shapes[copy].mesh).sum(axis=0),
            mc.occlusal_axis(copies[copy - len(sample)]),
        )
        angles.append(np.degrees(np.arccos(normalize_vectors(np.array(estimates)) @ axis)))
    error = np.sqrt(
        ((scores[len(sample) :] - scores[wholes]) ** 2).mean() / scores.var(axis=0).mean()
    )
    print(
        f"PC 1 and 2: error {error:.0%} of their SD; {inside_count} of {len(wholes)} in 95% region"
    )
    print(
        "mean error of the axis in degrees, registered and from the rim:", np.mean(angles, axis=0)
    )


def measure_closed_bones():
    """Look for damage among whole, chipped and fractured tali, on which nothing was tuned."""
    meshes = load_rotated_sample("tali27", slice(1, None, 2)).meshes
    kinds = ["chipped"] * 2 + ["fractured"] * 3 + ["intact"] * (len(meshes) - 5)
    scans = [damage_scan(meshes[index], kind, 0.15, index) for index, kind in enumerate(kinds)]
    fractions = mc.find_damage(scans).preserved_fractions.round(2).tolist()
    print("tali:", list(zip(kinds, fractions, strict=True)))


if __name__ == "__main__":
    PARTS = {
        "screening": lambda: measure_screening("molars58"),
        "classification": lambda: [
            measure_classification("molars58", "chipped", 0.2),
            measure_classification("molars58", "cropped", 0.2),
            measure_classification("platyrrhine50", "chipped", 0.2, 2),
        ],
        "detection": lambda: [measure_detection(name) for name in ("molars58", "platyrrhine50")],
        "small": measure_small_collections,
        "unknown": measure_one_unknown,
        "groups": lambda: measure_group_test(("Saimiri", "Ateles", "Alouatta", "Callicebus"), 5),
        "cropping": lambda: [measure_common_cropping(genus) for genus in ("Saimiri", "Alouatta")],
        "projection": measure_projection,
        "fragments": lambda: measure_classification("molars58", "chipped", 0.4, 3),
        "tali": measure_closed_bones,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS)
    for part in parser.parse_args().parts or PARTS:
        PARTS[part]()
