"""The jobs that other programs share with ours, on the same inputs. None of them ships.

Each is timed when it is installed: see docs/benchmarks.md.
"""

import shutil
import subprocess
import time
from contextlib import redirect_stdout
from importlib.util import find_spec

import numpy as np
from scipy.spatial.distance import pdist

import morpho_core as mc
from tests.benchmarks.inputs import make_dense_landmarks
from tests.benchmarks.measuring import create_scratch_directory, measure_median_cost

# Specimens and landmarks.
_SAMPLES = ((20, 20), (100, 50), (500, 50))
# Prints the seconds of its second call, leaving out R's start and the reading.
_PROC_GPA = """
options(rgl.useNULL = TRUE)
suppressMessages(library(shapes))
given <- commandArgs(TRUE)
forms <- array(scan(given[1], quiet = TRUE), as.integer(given[2:4]))
cat(replicate(2, system.time(procGPA(forms, distances = FALSE))[["elapsed"]])[2])
"""


def _compare_timings(job, peer, peer_seconds, run_own):
    # The peer's BLAS threads spin for a moment after it ends.
    time.sleep(0.5)
    seconds = measure_median_cost(run_own).wall
    return (
        f"{job}: {peer} {1000 * peer_seconds:,.1f} ms, ours {1000 * seconds:,.1f} ms: "
        f"{peer_seconds / seconds:.1f} times as fast"
    )


def _compare_gpa(peer, align_forms, samples, seed):
    for specimen_count, landmarks in samples:
        forms = make_dense_landmarks(specimen_count, landmarks, seed)
        peer_distances, own_distances = (
            pdist(aligned.mean(axis=0)) for aligned in (align_forms(forms), mc.gpa(forms).aligned)
        )
        np.testing.assert_allclose(
            peer_distances / peer_distances.mean(), own_distances / own_distances.mean(), rtol=0.01
        )
        seconds = measure_median_cost(lambda forms=forms: align_forms(forms), 1).wall
        job = f"GPA, {specimen_count:,} by {landmarks}"
        yield _compare_timings(job, peer, seconds, lambda forms=forms: mc.gpa(forms))


def benchmark_morphops(seed):
    if not find_spec("morphops"):
        yield "morphops is not installed."
        return
    import morphops as peer

    def align_forms(forms):
        with redirect_stdout(None):
            return peer.gpa(forms, no_reflect=True)["aligned"]

    # Its time grows with the square of the specimens, so it gets only the smallest sample.
    yield from _compare_gpa("morphops", align_forms, _SAMPLES[:1], seed)
    source, target = make_dense_landmarks(2, 100, seed)
    points = np.random.default_rng(seed).normal(source.mean(axis=0), 30, (100_000, 3))
    seconds = measure_median_cost(lambda: peer.tps_warp(source, target, points), 3).wall
    job = "Spline of 100 landmarks, on 100,000 points"
    yield _compare_timings(
        job, "morphops", seconds, lambda: mc.ThinPlateSpline(source, target)(points)
    )


def benchmark_ktch(seed):
    if not find_spec("ktch"):
        yield "ktch is not installed."
        return
    from ktch.landmark import GeneralizedProcrustesAnalysis

    def align_forms(forms):
        rows = forms.reshape(len(forms), -1)
        return GeneralizedProcrustesAnalysis(n_dim=3).fit_transform(rows).reshape(forms.shape)

    yield from _compare_gpa("ktch", align_forms, _SAMPLES, seed)


def benchmark_shapes(seed):
    if not shutil.which("Rscript"):
        yield "R is not installed."
        return
    directory = create_scratch_directory()
    (directory / "gpa.R").write_text(_PROC_GPA)
    for specimen_count, landmarks in _SAMPLES:
        forms = make_dense_landmarks(specimen_count, landmarks, seed)
        np.savetxt(directory / "forms.txt", forms.mT.ravel())
        command = ["Rscript", "gpa.R", "forms.txt", str(landmarks), "3", str(specimen_count)]
        seconds = float(subprocess.check_output(command, cwd=directory))
        job = f"GPA and PCA, {specimen_count:,} by {landmarks}"
        yield _compare_timings(job, "shapes", seconds, lambda forms=forms: mc.pca(forms))


def benchmark_signdne(seed):
    if not find_spec("signDNE"):
        yield "signdne is not installed."
        return
    from signDNE import signDNE
    from trimesh import Trimesh

    mesh = mc.simulated_molars(1, seed, vertices=1000).meshes[0]
    seconds = measure_median_cost(
        lambda: signDNE(Trimesh(mesh.vertices.copy(), mesh.faces)), 1
    ).wall
    yield _compare_timings("ariaDNE, 1,000 vertices", "signdne", seconds, lambda: mc.ariadne(mesh))
