"""Dense registration, shape models and completion on real bones, in random poses and on defaults.

Name the parts to run, or none for all. The constants were chosen on every third mouse skull, so
the figures are for the others.
"""

import resource
import sys
import time
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

import morpho_core as mc
from morpho_core.registration.nonrigid.dense import sample_scan
from morpho_core.registration.nonrigid.pose_selection import find_partial_poses
from morpho_core.registration.nonrigid.template import compute_enclosed_volume, prepare_surface
from morpho_core.surfaces.geometry import mesh_geometry
from morpho_core.surfaces.geometry.mesh_geometry import compute_lengths
from tests.benchmarks.comparing import measure_time
from tests.damaged_scans import DamagedScan
from tests.shared_data import get_data_path
from tests.surface_sets import load_femora, load_mouse_skulls

HELD_OUT_ROWS = [row for row in range(31) if row % 3]
MAX_POSE_DEGREES = 15


@cache
def load_bones(kind):
    sample = load_mouse_skulls(31) if kind == "skulls" else load_femora()
    rotations = Rotation.random(len(sample), rng=1).as_matrix()
    meshes = [
        replace(mesh, vertices=mesh.vertices @ rotation)
        for mesh, rotation in zip(sample.meshes, rotations, strict=True)
    ]
    return replace(sample, coordinates=sample.coordinates @ rotations, meshes=tuple(meshes))


@cache
def build_model(kind):
    sample = load_bones(kind)
    with measure_time(f"A model of {len(sample)} {kind}"):
        model = mc.build_shape_model(sample)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"  peak memory {megabytes:.0f} MB; {model.template_name}; excluded {model.exclusions}")
    return model


def generate_cuts(kind, removed_fraction, seed):
    """Yield held-out bones with the part nearest a random landmark cut away."""
    sample, rng = load_bones(kind), np.random.default_rng(seed)
    for row in HELD_OUT_ROWS if kind == "skulls" else range(len(sample)):
        mesh, landmarks = sample.meshes[row], sample.coordinates[row]
        center = rng.choice(landmarks)
        radius = np.quantile(compute_lengths(mesh.vertices - center), removed_fraction)
        other = sample.select((row + rng.integers(1, len(sample))) % len(sample))
        if sample.names[row] != build_model(kind).template_name:
            yield DamagedScan.from_sphere(mesh, landmarks, center, radius), landmarks, other


def compute_rmse(errors):
    return np.sqrt(np.mean(np.square(errors), axis=-1))


def print_ratios(title, ratios):
    ratios = np.array(ratios)
    inside_count = ((ratios > 0.67) & (ratios < 1.5)).sum()
    print(
        f"  {title}: median {np.median(ratios):.2f}, {ratios.min():.2f} to {ratios.max():.2f}; "
        f"within 0.67 to 1.5 in {inside_count} of {len(ratios)}"
    )


def report_landmarks():
    skulls = load_bones("skulls")
    with measure_time("Landmarks of 31 skulls, each from the other 30"):
        result = mc.transfer_landmarks(skulls)
    errors, expected = result.errors[HELD_OUT_ROWS], result.expected_errors[HELD_OUT_ROWS]
    print(f"  RMSE {compute_rmse(errors).mean():.3f}; all {compute_rmse(result.errors).mean():.3f}")
    print(f"  mean error {errors.mean():.3f}, expected {expected.mean():.3f}")
    targets = skulls.select(HELD_OUT_ROWS)
    with measure_time(f"Landmarks of {len(targets)} skulls from B6C3F1"):
        result = mc.transfer_landmarks(targets.meshes, skulls.select(skulls.index("B6C3F1")))
    errors = compute_lengths(result.sample.coordinates - targets.coordinates)
    print(
        f"  RMSE {np.sqrt(np.nanmean(errors**2, axis=1)).mean():.3f}; "
        f"{np.isnan(errors).sum()} missing"
    )
    print(
        f"  mean error {np.nanmean(errors):.3f}, expected {np.nanmean(result.expected_errors):.3f}"
    )
    with measure_time("Landmarks of 19 femora, each from the other 18"):
        result = mc.transfer_landmarks(load_bones("femora"))
    print(f"  median {np.median(result.errors):.2f}, worst {result.errors.max():.1f}")


def report_completion(kind):
    model, rows, inside, covered, errors = build_model(kind), [], [], [], []
    for damage, landmarks, other in generate_cuts(kind, 0.3, seed=2):
        start = time.process_time()
        fit = mc.fit_shape_model(model, damage.bone)
        seconds, missing = time.process_time() - start, np.isnan(damage.landmarks[:, 0])
        reference = other.meshes[0], other.coordinates[0]
        if other.names[0].endswith(("_L", "_R")) and other.names[0][-1] != damage.whole.name[-1]:
            reference = replace(reference[0], vertices=-reference[0].vertices), -reference[1]
        rows.append(
            (
                damage.compute_error(fit.patch),
                damage.compute_spline_error(*reference),
                fit.expected_patch_error,
                (mesh_geometry.find_twins(fit.joined) == mesh_geometry.NO_TWIN).sum(),
                (mesh_geometry.find_twins(fit.joined) == mesh_geometry.NON_MANIFOLD).sum(),
                len(fit.completion.fracture_faces),
                seconds,
            )
        )
        inside += fit.inside(landmarks)[missing].tolist()
        area = mesh_geometry.compute_face_areas(damage.whole).sum()
        measures = (area, fit.area), (compute_enclosed_volume(damage.whole), fit.volume)
        covered.append([low < actual < high for actual, (_, low, high) in measures])
        to_template = fit.pose_matrix[:3, :3].T
        bayes = mc.reconstruct(damage.landmarks @ to_template, fit.model.landmarks).coordinates
        estimates = [fit.landmarks, bayes @ np.linalg.inv(to_template), np.nan]
        if kind == "skulls" and len(rows) % 3 == 1:
            estimates[2] = mc.fit_shape_model(model, damage.bone, damage.landmarks).landmarks
        errors.append([compute_lengths(points - landmarks)[missing].mean() for points in estimates])
    actual, spline, expected, open_counts, bad_counts, fracture_counts, seconds = np.array(rows).T
    print(f"30% cut from {len(rows)} {kind}, no landmarks: {np.median(seconds):.1f} CPU s each")
    print(
        f"  patch {actual.mean():.3f}, spline {spline.mean():.3f}: "
        f"{actual.sum() / spline.sum():.2f}"
    )
    print_ratios("error ÷ expected", actual / expected)
    print(f"  open edges {open_counts.sum():.0f}; non-manifold {bad_counts.sum():.0f}")
    print(f"  faces taken for breaks {fracture_counts.sum():.0f}")
    print(f"  {np.mean(inside):.1%} of {len(inside)} missing landmarks in their ellipsoids")
    print(f"  area and volume in their intervals: {np.sum(covered, axis=0)}")
    scan, bayes, both = np.array(errors).T
    print(f"  missing landmarks: scan {scan.mean():.3f}, Bayesian {bayes.mean():.3f}")
    if (has_both := ~np.isnan(both)).any():
        ratio = both[has_both].sum() / bayes[has_both].sum()
        print(f"  with both, on {has_both.sum()}: {ratio:.2f} of the Bayesian method's")


def report_one_reference():
    rows = []
    for damage, _, other in list(generate_cuts("skulls", 0.3, seed=3))[::2]:
        reference = other.meshes[0], other.coordinates[0]
        result = mc.complete_surface(damage.bone, damage.landmarks, *reference)
        errors = damage.compute_error(result.patch), damage.compute_spline_error(*reference)
        rows.append((*errors, result.expected_patch_error))
    actual, spline, expected = np.array(rows).T
    print(f"One reference and landmarks, {len(rows)} skulls: {actual.sum() / spline.sum():.2f}")
    print_ratios("error ÷ expected", actual / expected)


def report_poses(kind):
    model, angles, costs = build_model(kind), [], []
    with measure_time(f"Poses of {kind} with 40% preserved"):
        for damage, landmarks, _ in generate_cuts(kind, 0.6, seed=4):
            prior = model.create_prior(np.array(model.names) != damage.whole.name)
            points = sample_scan(prepare_surface(damage.bone)[0])
            pose = find_partial_poses(prior, points, model.expected_scale)[0]
            expected = mc.fit_similarity(landmarks, model.mean_landmarks, allow_reflection=True)
            difference = pose.transform.rotation.T @ expected.rotation
            cosine = (np.trace(difference) - 1) / 2 if np.linalg.det(difference) > 0 else -1
            angles.append(np.degrees(np.arccos(min(cosine, 1))))
            costs.append(pose.cost)
    right_count = (np.array(angles) < MAX_POSE_DEGREES).sum()
    print(
        f"  within {MAX_POSE_DEGREES}°: {right_count} of {len(angles)}; costs to {max(costs):.2f}"
    )
    print(f"  angles {np.round(angles)}")


def report_raters():
    """Transfer from the first femur, and compare the others with their five raters' landmarks."""
    samples = mc.read_files([get_data_path("bones/human_femora")]).samples
    digitizations, scans = samples["human_femora"], samples["human_femora scans"]
    for source in ("z001_L", "z001_L, rater 1, trial 1"):
        transfer = mc.transfer_landmarks(scans, digitizations, sources=[source])
        error = mc.estimate_measurement_error(digitizations, transfer.aligned_sample)
        print(f"From {source}: {transfer.headline()}\n  {error.headline()}")


PARTS = {
    "skulls": lambda: (
        report_completion("skulls"),
        report_poses("skulls"),
        report_one_reference(),
    ),
    "femora": lambda: (report_completion("femora"), report_poses("femora")),
    "landmarks": report_landmarks,
    "raters": report_raters,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
