"""Retrodeformation of known distortions, and sliding from perturbed starts, on real specimens."""

import time

import numpy as np

import morpho_core as mc
from morpho_core.landmarks.procrustes import center_points, gpa
from morpho_core.landmarks.symmetry import find_pairs
from morpho_core.reconstruction.adjustment.retrodeformation import retrodeform
from morpho_core.reconstruction.adjustment.sliding import slide
from tests.distortions import (
    DISTORTIONS,
    MIDSAGITTAL_CURVES,
    compute_fitted_distance,
    load_midsagittal_outlines,
    load_molar_pairs,
    orient_upright,
    perturb_curve_points,
    perturb_surface_points,
    shear_points,
)
from tests.shared_data import get_data_path, read_landmark_table


def measure_call(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def report_distortions():
    print("Mean distance from the true landmarks, as % of the cranium's length")
    print(f"{'':34}{'distorted':>10}{'all':>8}{'shear':>8}{'angle':>8}{'CPU ms':>8}")
    for table in ("ape_crania", "human_crania", "mouse_crania"):
        crania = read_landmark_table(table)[2]
        pairs = find_pairs(gpa(crania).consensus)
        true = np.array([orient_upright(points, pairs) for points in crania])
        length = np.ptp(true[..., 1], axis=1).mean()
        for name, distort in DISTORTIONS.items():
            distorted = np.array([distort(points) for points in true])
            full, seconds = measure_call(retrodeform, distorted, pairs=pairs)
            shapes = distorted, full.sample.coordinates
            shapes += (retrodeform(distorted, "shear", pairs=pairs).sample.coordinates,)
            errors = [
                100 * np.mean(list(map(compute_fitted_distance, shape, true, strict=True))) / length
                for shape in shapes
            ]
            print(
                f"{table:14}{name:20}{errors[0]:10.2f}{errors[1]:8.2f}{errors[2]:8.2f}"
                f"{np.nanmean(full.shear):8.1f}{1000 * seconds / len(true):8.1f}",
                *full.warnings[:1],
            )


def report_convergence(title, starts, ends, seconds, warnings):
    separations = [np.linalg.norm(first - second, axis=-1) for first, second in (starts, ends)]
    before, after = (distances[separations[0] > 0] for distances in separations)
    print(
        f"{title}: two starts {before.mean():.3g} apart end {after.mean():.2g} apart "
        f"({after.mean() / before.mean():.1%}; median {np.median(after):.2g}, worst "
        f"{after.max():.2g}); {1000 * seconds:.0f} CPU ms a specimen; {warnings} warnings"
    )


def report_curves(title, curves):
    outlines, rng = load_midsagittal_outlines(), np.random.default_rng(0)
    if len(curves) < len(MIDSAGITTAL_CURVES):
        inner = [i for curve in MIDSAGITTAL_CURVES if curve not in curves for i in curve[1:-1]]
        retained = [index for index in range(outlines.shape[1]) if index not in inner]
        outlines, curves = (
            outlines[:, retained],
            [list(map(retained.index, curve)) for curve in curves],
        )
    starts = [
        np.array([perturb_curve_points(outline, curves, rng) for outline in outlines]) for _ in "ab"
    ]
    for target, reference in (("a reference", outlines), ("their own mean", None)):
        runs = [measure_call(slide, start, reference, curves=curves) for start in starts]
        ends = [run.sample.coordinates for run, _ in runs]
        warnings = sum(len(run.warnings) for run, _ in runs)
        report_convergence(
            f"24 human outlines (mm), {title}, to {target}", starts, ends, runs[1][1] / 24, warnings
        )


def report_surfaces(count, teeth):
    rng = np.random.default_rng(0)
    starts, ends, seconds, warnings = ([], []), ([], []), [], 0
    for mesh, landmarks, reference in load_molar_pairs(count)[:teeth]:
        options = {"surface_points": range(16, 16 + count), "meshes": [mesh]}
        placed = slide(landmarks, reference, missing="unplaced", **options).sample
        for start, end in zip(starts, ends, strict=True):
            start.append(
                perturb_surface_points(placed.coordinates[0], mesh, 0.3 / np.sqrt(count), rng)
            )
            run, elapsed = measure_call(slide, start[-1], reference, **options)
            end.append(run.sample.coordinates[0])
            seconds.append(elapsed)
            warnings += len(run.warnings)
    title = f"{len(seconds) // 2} molars (unit area), {count} surface points"
    report_convergence(title, np.array(starts), np.array(ends), np.mean(seconds), warnings)


def report_gorilla():
    mesh = mc.read_mesh(get_data_path("landmarks/original/Gor_template_low_res.ply"))
    landmarks = mc.read_landmarks(get_data_path("landmarks/original/Gorilla_template_LM1.json"))
    count = landmarks.landmark_count
    true = np.vstack([landmarks.coordinates[0], mesh.vertices])
    frame = np.linalg.lstsq(
        center_points(true[:count]),
        orient_upright(true[:count], find_pairs(true[:count])),
        rcond=None,
    )[0]
    true = true @ frame
    sheared = shear_points(true)
    result, seconds = measure_call(
        retrodeform, sheared[:count], mesh=mc.Mesh(sheared[count:], mesh.faces)
    )
    errors = [
        compute_fitted_distance(x, true[count:])
        for x in (sheared[count:], result.sample.meshes[0].vertices)
    ]
    print(
        f"Gorilla scan sheared 15°, no pairs given: found {result.shear[0]:.1f}°; vertices "
        f"{errors[0]:.2f} mm from true before and {errors[1]:.2f} after; {seconds:.2f} CPU s"
    )


if __name__ == "__main__":
    report_distortions()
    report_gorilla()
    report_curves("outer table", MIDSAGITTAL_CURVES[::2])
    report_curves("both tables", MIDSAGITTAL_CURVES)
    report_surfaces(100, 25)
    report_surfaces(1000, 2)
