"""Known distortions and perturbed starts, for retrodeformation and sliding."""

from functools import cache

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

import morpho_core as mc
from morpho_core.landmarks.procrustes import center_points, fit_similarity
from morpho_core.landmarks.symmetry import compute_midline_normal
from morpho_core.model.scheme import get_partner_indices
from morpho_core.surfaces.geometry.closest_point import find_closest_points
from tests.shared_data import get_data_path, read_data_rows, read_landmark_table

# The outer and inner tables of the parietal, occipital and frontal bones.
MIDSAGITTAL_CURVES = (
    (0, *range(4, 15, 2), 2),
    (1, *range(5, 16, 2), 3),
    (2, *range(17, 28, 2), 16),
    (3, *range(18, 29, 2), 16),
    (72, *range(73, 84, 2), 0),
    (44, *range(74, 85, 2), 1),
)


def orient_upright(points, pairs):
    """Rotate `points` so that x is lateral and y is the longest axis."""
    shape = center_points(points)
    lateral = compute_midline_normal(shape, get_partner_indices(pairs, len(shape)))
    sagittal_projection = shape - np.outer(shape @ lateral, lateral)
    longitudinal = np.linalg.eigh(sagittal_projection.T @ sagittal_projection)[1][:, -1]
    return shape @ np.array([lateral, longitudinal, np.cross(lateral, longitudinal)]).T


def shear_points(points, degrees=15):
    """The top slides to one side."""
    return points + np.tan(np.radians(degrees)) * np.outer(points[:, 2], (1, 0, 0))


def skew_points(points, degrees=15):
    """One side slides forward."""
    return points + np.tan(np.radians(degrees)) * np.outer(points[:, 0], (0, 1, 0))


def bend_points(points, degrees=30):
    x, y, z = points.T
    radius = np.ptp(y) / np.radians(degrees)
    arm, angle = radius + x, y / radius
    return np.column_stack([arm * np.cos(angle) - radius, arm * np.sin(angle), z])


def twist_points(points, degrees=30):
    angles = np.radians(degrees) * points[:, 1] / np.ptp(points[:, 1])
    return Rotation.from_rotvec(np.outer(angles, (0, 1, 0))).apply(points)


DISTORTIONS = {
    "none": lambda points: points,
    "sheared 15°": shear_points,
    "skewed 15°": skew_points,
    "bent 30°": bend_points,
    "twisted 30°": twist_points,
    "squashed 15%": lambda points: points * (1, 1, 0.85),
}


def compute_fitted_distance(points, true):
    """Return the mean distance after a rigid fit."""
    return np.linalg.norm(fit_similarity(points, true, scale=False)(points) - true, axis=1).mean()


def load_midsagittal_outlines():
    rows = read_data_rows("landmarks/tables/human_midsagittal_2d.csv")
    outlines = read_landmark_table("human_midsagittal_2d")[2].copy()
    outlines[[row["mirrored"].lower() in ("1", "true", "yes") for row in rows], :, 0] *= -1
    return outlines


def perturb_curve_points(points, curves, rng):
    """Each inner point moves along its curve by up to 0.4 of the spacing."""
    points = points.copy()
    for curve in map(list, curves):
        chord_lengths = np.append(
            0, np.linalg.norm(np.diff(points[curve], axis=0), axis=1).cumsum()
        )
        positions = np.arange(1, len(curve) - 1) + rng.uniform(-0.4, 0.4, len(curve) - 2)
        spline = CubicSpline(chord_lengths, points[curve])
        points[curve[1:-1]] = spline(np.interp(positions, np.arange(len(curve)), chord_lengths))
    return points


def perturb_surface_points(points, mesh, standard_deviation, rng):
    """A molar's surface points, moved at random on its mesh."""
    return np.vstack(
        [
            points[:16],
            find_closest_points(mesh, rng.normal(points[16:], standard_deviation)).positions,
        ]
    )


@cache
def load_molar_pairs(count):
    """A molar's mesh and landmarks, and a congener's with `count` points spread over its crown."""
    landmarks, genera, pairs = {}, {}, []
    for row in read_data_rows("surfaces/molars58/landmarks.csv"):
        landmarks.setdefault(row["specimen"], []).append([float(row[axis]) for axis in "xyz"])
    for row in read_data_rows("surfaces/molars58/taxa.csv"):
        genera.setdefault(row["genus"], []).append(row["specimen"])
    for names in (names[:2] for genus, names in genera.items() if genus and len(names) > 1):
        mesh, other = (
            mc.read_mesh(get_data_path(f"surfaces/molars58/{name}.ply")) for name in names
        )
        fixed, reference = (np.array(landmarks[name][:16]) for name in names)
        distances = np.linalg.norm(other.vertices[:, None] - reference, axis=2).min(axis=1)
        crown, distances = other.vertices[distances < 0.12], distances[distances < 0.12]
        for _ in range(count):
            reference = np.vstack([reference, crown[distances.argmax()]])
            distances = np.minimum(distances, np.linalg.norm(crown - reference[-1], axis=1))
        pairs.append((mesh, np.vstack([fixed, np.full((count, 3), np.nan)]), reference))
    return pairs
