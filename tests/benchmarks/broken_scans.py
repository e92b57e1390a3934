"""Landmark transfer onto intact and broken scans: is a landmark placed only where there is bone?

A break is a hole around a random landmark. A closed fracture flattens the scan onto a plane.
"""

import sys
from dataclasses import replace

import numpy as np

import morpho_core as mc
from morpho_core.surfaces.geometry.closest_point import find_closest_points
from morpho_core.surfaces.geometry.mesh_geometry import compute_face_areas
from tests.benchmarks.comparing import measure_time
from tests.surface_sets import clear_landmarks, cut_hole, load_mouse_skulls, load_rotated_sample

CONDITIONS = ("intact", "hole of 5%", "intact", "hole of 20%", "closed fracture")
# At unit area: a landmark this far from the remaining scan is clearly gone.
MIN_DEPTH = 0.01


def break_scan(mesh, landmarks, condition, generator):
    center = generator.choice(landmarks)
    if condition == "intact":
        return mesh
    if condition == "closed fracture":
        direction = center - landmarks.mean(axis=0)
        direction /= np.linalg.norm(direction)
        heights = mesh.vertices @ direction
        excess = np.maximum(heights - np.quantile(heights, 0.9), 0)
        return replace(mesh, vertices=mesh.vertices - 0.97 * excess[:, None] * direction)
    return cut_hole(mesh, center, 0.05 if "5%" in condition else 0.2)[0]


def measure_transfer(title, sample, source_indices):
    generator, scans = np.random.default_rng(1), sample
    target_indices = np.setdiff1d(np.arange(len(sample)), source_indices)
    conditions = np.resize(CONDITIONS, len(target_indices))
    sizes, depths = [], []
    for index, condition in zip(target_indices, conditions, strict=True):
        mesh, landmarks = sample.meshes[index], sample.coordinates[index]
        broken = break_scan(mesh, landmarks, condition, generator)
        scans = scans.with_mesh(index, broken)
        sizes.append(np.sqrt(compute_face_areas(mesh).sum()))
        before, after = (find_closest_points(scan, landmarks).distances for scan in (mesh, broken))
        depths.append((after - before) / sizes[-1])
    with measure_time(title):
        result = mc.transfer_landmarks(clear_landmarks(scans, target_indices))
    offsets = (result.sample.coordinates - sample.coordinates)[target_indices]
    errors, depths = np.linalg.norm(offsets, axis=2) / np.array(sizes)[:, None], np.array(depths)
    for condition in dict.fromkeys(CONDITIONS):
        is_selected = (conditions == condition)[:, None]
        removed = errors[is_selected & (depths > MIN_DEPTH)]
        preserved = errors[is_selected & (depths < 1e-6)]
        print(
            f"  {condition}: placed {np.isfinite(removed).sum()} of {removed.size} removed and "
            f"{np.isfinite(preserved).sum()} of {preserved.size} preserved, with a mean error of "
            f"{np.nanmean(preserved):.3f}"
        )


if __name__ == "__main__":
    parts = sys.argv[1:] or ("molars", "skulls")
    if "molars" in parts:
        molars = load_rotated_sample("molars58", seed=3)
        measure_transfer("molars58, 10 digitised", molars, range(3, 58, 6))
        measure_transfer("molars58, 1 digitised", molars, [20])
    if "skulls" in parts:
        measure_transfer(
            "mouse skulls, 2 digitised", load_mouse_skulls(31).select(range(14, 31)), [0, 1]
        )
