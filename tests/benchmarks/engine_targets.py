"""The engine's targets on real and on large data. Each function yields lines to print."""

import json
from functools import partial

import numpy as np

import morpho_core as mc
from tests.benchmarks.inputs import make_dense_landmarks, remove_quarter
from tests.benchmarks.measuring import create_scratch_directory, measure_cost, measure_median_cost
from tests.shared_data import get_data_path

# The CPU seconds of geomorph 4.1.0 and Morpho 2.13, recorded on another machine.
_GEOMORPH_APE_SECONDS, _MORPHO_MANDIBLE_SECONDS = 0.0116, 0.093


def _read_table(name):
    return mc.read_landmarks(get_data_path(f"landmarks/tables/{name}.csv"))


def _compare_with_recorded(job, work, peer, peer_seconds, repeats=5):
    seconds = measure_median_cost(work, repeats).cpu
    return (
        f"{job}: {1000 * seconds:.1f} CPU ms, {peer_seconds / seconds:.1f} times the speed of "
        f"{peer} ({1000 * peer_seconds:.1f} ms, recorded)"
    )


def benchmark_spline_estimates(seed):
    apes, mandibles = _read_table("ape_crania"), _read_table("human_mandibles_damaged")
    gorillas = apes.coordinates[list(apes.group_members["Gorilla"])]
    work = partial(mc.reconstruct, remove_quarter(gorillas[0]), gorillas[1:], "tps")
    yield _compare_with_recorded("One ape", work, "geomorph", _GEOMORPH_APE_SECONDS, 25)
    damaged, complete = mandibles.select(~mandibles.complete), mandibles.select(mandibles.complete)
    work = partial(mc.reconstruct, damaged, complete, "tps")
    yield _compare_with_recorded("60 mandibles", work, "Morpho", _MORPHO_MANDIBLE_SECONDS)


def benchmark_sliding(seed):
    entries = json.loads(get_data_path("landmarks/sliding/sliders.json").read_text())
    for name, entry in entries.items():
        sample = mc.read_landmarks(get_data_path(f"landmarks/sliding/{name}.csv"))
        work = partial(mc.slide, sample, **{k: entry[k] for k in ("curves", "surface_points")})
        yield _compare_with_recorded(
            f"Sliding {name}", work, "geomorph", entry["geomorph_cpu_seconds"]
        )


def benchmark_dense_landmarks(seed):
    for landmark_count, repeats, target in ((150, 9, 0.05), (1500, 3, 1.5), (5000, 0, 10)):
        symmetric = make_dense_landmarks(61, landmark_count, seed)
        # The same displacement of each landmark in every specimen removes the symmetry.
        shapes = mc.gpa(symmetric).aligned
        asymmetric = shapes + np.random.default_rng(seed).normal(
            0, shapes.std() / 4, shapes[0].shape
        )
        for kind, forms in (("symmetric", symmetric), ("asymmetric", asymmetric)):
            work = partial(mc.reconstruct, remove_quarter(forms[0]), forms[1:])
            if repeats:
                cost = measure_median_cost(work, repeats)
            else:
                with measure_cost() as cost:
                    work()
            yield f"Reconstruction of {landmark_count:,} {kind} points: {cost}; target {target} s"


def benchmark_analysis_iii(seed):
    mice = _read_table("mouse_crania")
    with measure_cost() as cost:
        mc.error_by_damage(mice, seed=seed)
    yield f"Analysis III on 431 mice: {cost}; target 15 s"


def benchmark_gpa_and_pca(seed):
    forms = make_dense_landmarks(5000, 1000, seed)
    cost = measure_median_cost(lambda: mc.pca(forms), 1)
    yield f"GPA and PCA, 5,000 by 1,000 landmarks: {cost}; target 3 s"


def benchmark_large_files(seed):
    path = create_scratch_directory() / "landmarks.csv"
    for landmark_count, title in ((667, "2,000 columns"), (2000, "2,000 landmarks")):
        forms = make_dense_landmarks(50, landmark_count, seed).round(4)
        header, *rows = mc.write_landmarks(mc.Sample(forms), path).read_text().splitlines()
        lines = (f"{index} {row}" for index, row in enumerate(rows * 100))
        path.write_text("\n".join([header, *lines]))
        with measure_cost() as cost:
            mc.read_files([path])
        yield f"A CSV file of 5,000 specimens by {title}: {cost}; target 4 s"
    archive_path = get_data_path("landmarks/original/converted_LMs.zip")
    yield f"431 zipped fcsv files: {measure_median_cost(lambda: mc.read_files([archive_path]), 3)}"


def benchmark_ct(seed):
    path = get_data_path("ct/mouse/A_J_.nrrd")
    cost = measure_median_cost(lambda: mc.extract_surface(mc.read_volume([path])), 1)
    yield f"A mouse skull, from its CT file to a surface: {cost}"
