"""The accuracy of surfaces from CT and, with --large, the cost of a volume of 1,500³ voxels.

uv run python -m tests.benchmarks.volumes [--large]
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.special import ndtr

import morpho_core as mc
from morpho_core.examples.ct_scans import ENDOCRANIAL_VOLUME
from morpho_core.model.progress import SILENT
from morpho_core.surfaces.geometry.closest_point import find_closest_points
from morpho_core.volumes.preview import VolumePreview
from morpho_core.volumes.settings import ExtractionSettings
from tests.benchmarks.measuring import measure_cost
from tests.ct_phantoms import compute_radii, extract_tilted_series, render_solid
from tests.shared_data import get_data_path

LARGE_SIDE, LARGE_RADII = 1500, (610, 650)


def compute_median_distance(source, target):
    return np.median(
        find_closest_points(target, source.vertices[:: len(source.vertices) // 20_000]).distances
    )


def report_reference_distances(title, volume, reference_name, threshold, **settings):
    with measure_cost() as cost:
        mesh = mc.extract_surface(volume, threshold, **settings)
    reference = mc.read_mesh(get_data_path(reference_name))
    print(
        f"{title}: median {compute_median_distance(mesh, reference):.4f} mm to the reference, "
        f"{compute_median_distance(reference, mesh):.4f} from it; {cost}; "
        f"automatic threshold {mc.suggest_threshold(volume)}"
    )


def report_accuracy(directory):
    for radius in (10, 20, 40):
        center = radius + np.array([5.3, 5.1, 4.8])
        values = render_solid(compute_radii((2 * radius + 11,) * 3, center) - radius, noise=20)
        mesh = mc.extract_surface(mc.Volume.from_array(values, 1))
        error = np.linalg.norm(mesh.vertices - center[::-1], axis=1).mean() - radius
        print(f"Sphere of radius {radius}: error {error:+.4f} voxel")
    mouse = mc.read_volume(get_data_path("ct/mouse/A_J_.nrrd"))
    report_reference_distances("Mouse", mouse, "ct/mouse/A_J_reference.ply", 30)
    phantom = mc.read_volume(extract_tilted_series(directory))
    for pieces in ("all", "largest"):
        reference_name = "ct/phantom_dicom/reference_from_opposite_tilt.ply"
        report_reference_distances(
            f"Tilted, {pieces}", phantom, reference_name, -150.5, pieces=pieces
        )
    head = mc.read_volume(get_data_path("ct/mouse/A_J_.nii.gz"))
    landmarks = mc.read_landmarks(get_data_path("ct/mouse/A_J_.mrk.json")).coordinates[0]
    distances = find_closest_points(mc.extract_surface(head), landmarks).distances
    print(f"NIfTI landmarks: median {np.median(distances):.3f} mm, most {distances.max():.3f}")
    print(f"Simulated endocranial volume: {ENDOCRANIAL_VOLUME:.0f} mm³")
    for title, volume in {
        "Simulated": mc.simulated_ct(),
        "Mouse": mouse,
        "NIfTI": head,
        "Tilted": phantom,
    }.items():
        with measure_cost() as cost:
            endocast = mc.extract_endocast(volume)
        print(f"{title}: {endocast.volume:.0f} mm³, {endocast.capped_fraction:.0%} caps; {cost}")


def write_large_volume(path):
    """Write a noisy hollow ball as raw NRRD, and evict it from the page cache."""
    radii = np.sqrt(np.arange(3 * 750**2 + 1))
    profile = 1000 + 20_000 * ndtr(np.minimum(radii - LARGE_RADII[0], LARGE_RADII[1] - radii))
    squares = (np.arange(LARGE_SIDE) - 750) ** 2
    noise = np.random.default_rng(0).normal(0, 200, 2 * LARGE_SIDE**2).astype(np.int16)
    profile, plane = profile.astype(np.int16), np.add.outer(squares, squares).ravel()
    with path.open("wb") as file:
        file.write(
            b"NRRD0004\ntype: short\ndimension: 3\nsizes: 1500 1500 1500\nspacings: 0.1 0.1 0.1\n"
            b"endian: little\nencoding: raw\n\n"
        )
        for index, square in enumerate(squares):
            file.write(profile[square:][plane] + noise[997 * index :][: len(plane)])
        file.flush()
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def report_large_volume(path):
    write_large_volume(path)
    with measure_cost() as cost:
        preview = VolumePreview(mc.read_volume(path)).refine_samples(SILENT)
        preview.segment_samples(ExtractionSettings(), preview.profiles, SILENT)
    print(f"Preview: {cost}", flush=True)
    with measure_cost() as cost:
        mesh = mc.extract_surface(preview.volume)
    radii = np.linalg.norm(10 * mesh.vertices[::100] - 750, axis=1)
    error = radii[radii > np.mean(LARGE_RADII)].mean() - LARGE_RADII[1]
    print(f"Surface: {cost}; {len(mesh.faces):,} faces; radius error {error:+.3f} voxel")
    print(mesh.notes[1])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        if "--large" in sys.argv:
            report_large_volume(Path(name) / "large.nrrd")
        else:
            report_accuracy(Path(name))
    print(f"Load average {os.getloadavg()[0]:.1f}")
