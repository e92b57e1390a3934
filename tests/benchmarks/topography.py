"""Topography against the published programs, and the speed of it and of cleaning.

The peer is GPL, so it is not in the lock file:
uv run --with signdne python -m tests.benchmarks.topography
"""

import time
import tracemalloc
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
from scipy.spatial.transform import Rotation

import morpho_core as mc
from tests.shared_data import get_data_path, read_data_rows


def read_scan(path):
    return mc.read_mesh(get_data_path(f"surfaces/{path}"))


def time_cleaning(mesh):
    """Clean a copy, since the result for `mesh` itself is cached."""
    return time_call(mc.clean_mesh, mc.Mesh(mesh.vertices, mesh.faces))[1]


def time_call(function, *arguments, **settings):
    start = time.process_time()
    return function(*arguments, **settings), time.process_time() - start


def rotate_randomly(mesh, seed=0):
    pose = Rotation.from_quat(np.random.default_rng(seed).normal(size=4)).as_matrix()
    return replace(mesh, vertices=mesh.vertices @ pose), pose[2]


def report_agreement():
    max_differences = {}
    for row in read_data_rows("surfaces/expected/ariadne.csv"):
        distance = "euclidean" if row["distance"] == "euclidean" else "surface"
        actual = mc.ariadne(rotate_randomly(read_scan(row["mesh"]))[0], distance=distance)
        parts = {"ariadne": actual.total, "positive": actual.positive, "negative": actual.negative}
        for part, value in parts.items():
            if row[part]:
                key = f"{part}, {distance}, against {row['implementation']}"
                max_differences[key] = max(
                    max_differences.get(key, 0), abs(value / float(row[part]) - 1)
                )
    for key, difference in sorted(max_differences.items()):
        print(f"{key}: within {difference:.1e}")
    for row in read_data_rows("surfaces/expected/topography.csv"):
        mesh = read_scan(row["mesh"])
        rotated, z = rotate_randomly(mesh)
        tilt = np.degrees(np.arccos(abs(mc.occlusal_axis(rotated) @ z)))
        print(mesh.name, f"(rotated, the axis found is {tilt:.1f}° from the published one)")
        original_result, rotated_result = mc.topography(mesh), mc.topography(rotated)
        columns = {"DNE": "dne_outliers_by_density", "OPCR": "opcr_min5", "RFI": "rfi_exact"}
        for measure, column in columns.items():
            actual, rotated_value = (
                original_result.values(measure)[0],
                rotated_result.values(measure)[0],
            )
            print(
                f"  {measure}: expected {row[column]}, ours {actual:.4f}, "
                f"rotated {rotated_value:.4f}"
            )


def compare_with_signdne():
    if not find_spec("signDNE"):
        print("signdne is not installed, so it was not timed.")
        return
    import trimesh
    from signDNE import signDNE

    for path in ("one_molar_variants/normal.ply", "molars58/a16.ply"):
        mesh = read_scan(path)
        peer_result, peer_seconds = time_call(
            signDNE, trimesh.Trimesh(mesh.vertices.copy(), mesh.faces.copy())
        )
        actual, own_seconds = time_call(mc.ariadne, mesh)
        print(
            f"{path}: signdne {peer_result[2]:.7f} in {peer_seconds:.1f} CPU s, "
            f"ours {actual.total:.7f} in {own_seconds:.3f}: "
            f"{peer_seconds / own_seconds:.0f} times as fast"
        )


def report_scaling():
    for vertices in (50_000, 100_000, 200_000):
        mesh = mc.simulated_molars(1, vertices=vertices).meshes[0]
        seconds = time_call(mc.ariadne, mesh)[1]
        tracemalloc.start()
        mc.ariadne(mesh)
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(f"ariaDNE of {vertices:,} vertices: {seconds:.1f} CPU s, {megabytes:.0f} MB")
    print(f"All four measures of it: {time_call(mc.topography, mesh)[1]:.1f} CPU s")
    print(f"Cleaning it: {time_cleaning(mesh):.2f} CPU s")
    print(f"Decimating it to 5,000: {time_call(mc.decimate, mesh, 5000)[1]:.1f} CPU s")


def report_collection():
    teeth = [
        mc.read_mesh(path) for path in sorted(get_data_path("surfaces/molars58").glob("*.ply"))
    ]
    print(
        f"All four measures of {len(teeth)} molars: {time_call(mc.topography, teeth)[1]:.1f} CPU s"
    )
    cleaning = np.median([time_cleaning(tooth) for tooth in teeth])
    print(f"Cleaning one: {1000 * cleaning:.0f} ms")
    print(f"Remeshing one to 5,000: {time_call(mc.remesh, teeth[0], 5000)[1]:.1f} CPU s")
    geodesic_seconds = time_call(mc.ariadne, teeth[0], distance="surface")[1]
    print(f"ariaDNE of one along the surface: {geodesic_seconds:.1f} CPU s")


if __name__ == "__main__":
    report_agreement()
    compare_with_signdne()
    report_scaling()
    report_collection()
