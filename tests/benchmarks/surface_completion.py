"""The accuracy and speed of surface completion, on real molars and the gorilla template."""

import time
from dataclasses import replace

import numpy as np

import morpho_core as mc
from morpho_core.landmarks.symmetry import find_pairs
from morpho_core.surfaces.geometry.closest_point import find_closest_points
from morpho_core.surfaces.geometry.mesh_geometry import (
    compute_face_areas,
    compute_face_centers,
    compute_lengths,
)
from tests.damaged_scans import DamagedScan, generate_molar_trials, load_gorilla

# The method's constants were chosen on every third tooth, with other cuts and references.
SEED = 1
GORILLA_CUT_MM = 25


def report_cut_molars():
    rows = []
    for damage, _, reference in generate_molar_trials(SEED):
        start = time.process_time()
        result = mc.complete_surface(damage.bone, damage.landmarks, *reference)
        seconds = time.process_time() - start
        errors = damage.compute_error(result.patch), damage.compute_spline_error(*reference)
        disc = mc.clean_mesh(result.joined).topology == "disc"
        expected = result.expected_patch_error
        rows.append(
            (*errors, damage.compute_fraction_over_bone(result.patch), expected, disc, seconds)
        )
    patch_errors, spline_errors, over, expected, disc, seconds = np.array(rows).T
    print(f"A fifth cut from {len(rows)} molars (unit area):")
    patch_mean, spline_mean = patch_errors.mean(), spline_errors.mean()
    print(f"  patch {patch_mean:.4f}, spline {spline_mean:.4f}: {patch_mean / spline_mean:.2f}")
    ratios = patch_errors / spline_errors
    print(f"  better than the spline in {(ratios < 1).sum()}; worst {ratios.max():.2f}")
    print(f"  over preserved bone: {over.mean():.1%} of the patch, at worst {over.max():.1%}")
    low, middle, high = np.quantile(patch_errors / expected, [0.05, 0.5, 0.95])
    print(f"  error ÷ expected error: median {middle:.2f}, 5% to 95% {low:.2f} to {high:.2f}")
    print(f"  joined surface is one disc in {disc.sum():.0f}; {np.median(seconds):.2f} CPU s each")


def report_openings():
    """Nothing is lost, but each tooth has a cervix, and a hole at the same landmark."""
    fractions = []
    for damage, landmarks, (reference, reference_landmarks) in generate_molar_trials(SEED, step=2):
        source = DamagedScan.from_sphere(damage.whole, landmarks, landmarks[8], 0.07)
        target = DamagedScan.from_sphere(
            reference, reference_landmarks, reference_landmarks[8], 0.07
        )
        fractions.append(
            mc.complete_surface(
                source.bone, landmarks, target.bone, reference_landmarks
            ).filled_fraction
        )
    print(
        f"Whole molars with a natural opening: a patch on {np.count_nonzero(fractions)} of", end=" "
    )
    print(f"{len(fractions)}, at most {max(fractions):.1%} of the surface")


def report_closed_breaks():
    """The highest cusp is ground flat, so the scan has no hole."""
    detected = []
    for damage, landmarks, reference in generate_molar_trials(SEED, step=2):
        mesh, up = damage.whole, mc.occlusal_axis(damage.whole)
        tip = landmarks[(landmarks @ up).argmax()]
        excess = np.maximum((mesh.vertices - tip) @ up + 0.1, 0)
        excess *= compute_lengths(mesh.vertices - tip) < 0.2
        ground = replace(mesh, vertices=mesh.vertices - excess[:, None] * up)
        missing = find_closest_points(ground, landmarks).distances[:, None] > 0.015
        result = mc.complete_surface(ground, np.where(missing, np.nan, landmarks), *reference)
        detected.append(len(result.patch.faces) > 0)
    print(f"A closed break, not brushed out: found in {sum(detected)} of {len(detected)}")


def report_mirrored_gorilla():
    mesh, landmarks = load_gorilla()
    fraction = mc.complete_surface(mesh, landmarks).filled_fraction
    print(f"Gorilla template, whole: {fraction:.2%} filled")
    for landmark, partner in find_pairs(landmarks):
        radius = GORILLA_CUT_MM
        # A cut across the midline has no other side to be filled from.
        if compute_lengths(landmarks[landmark] - landmarks[partner]) < 2.2 * radius:
            continue
        damage = DamagedScan.from_sphere(mesh, landmarks, landmarks[landmark], radius)
        bone = replace(mesh, faces=mesh.faces[~damage.cut])
        start = time.process_time()
        result = mc.complete_surface(bone, damage.landmarks)
        seconds, patch = time.process_time() - start, result.patch
        is_outside = compute_lengths(compute_face_centers(patch) - landmarks[landmark]) > radius + 5
        area_ratio = compute_face_areas(patch).sum() / compute_face_areas(mesh)[damage.cut].sum()
        print(
            f"  {radius} mm round landmark {landmark + 1}: "
            f"error {damage.compute_error(patch):.2f} mm "
            f"(expected {result.expected_patch_error:.2f}), "
            f"{area_ratio:.0%} of the lost area, "
            f"{np.average(is_outside, weights=compute_face_areas(patch)):.1%} outside the cut, "
            f"{seconds:.1f} CPU s, {len(result.warnings)} warnings"
        )


if __name__ == "__main__":
    report_mirrored_gorilla()
    report_cut_molars()
    report_openings()
    report_closed_breaks()
