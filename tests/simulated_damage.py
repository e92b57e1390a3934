"""Simulated damage to scans. Each function takes the fraction of the area to affect."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from morpho_core.surfaces.geometry import mesh_geometry
from tests.surface_sets import cut_hole


def _compute_area_quantile(mesh, face_values, fraction):
    weights = mesh_geometry.compute_face_areas(mesh)
    return np.quantile(face_values, fraction, weights=weights, method="inverted_cdf")


def _get_crown_axis(mesh):
    return mesh_geometry.normalize_vectors(mesh_geometry.compute_area_vectors(mesh).sum(axis=0))


def _draw_exposed_direction(mesh, rng):
    """A direction toward the cusps or the sides of a crown; any direction for a closed bone."""
    direction = mesh_geometry.normalize_vectors(rng.normal(size=3))
    return direction if direction @ _get_crown_axis(mesh) >= 0 else -direction


def _cut_below(mesh, direction, fraction):
    heights = mesh_geometry.compute_face_centers(mesh) @ direction
    is_retained = heights > _compute_area_quantile(mesh, heights, fraction)
    return mesh_geometry.extract_submesh(mesh, is_retained)[0]


def chip_scan(mesh, fraction, rng):
    """Remove the surface nearest to a random vertex."""
    return cut_hole(mesh, rng.choice(mesh.vertices), fraction)[0]


def crop_scan(mesh, fraction, rng=None):
    """Remove the lowest part of a crown."""
    return _cut_below(mesh, _get_crown_axis(mesh), fraction)


def fracture_scan(mesh, fraction, rng):
    """Flatten the surface beyond a random plane onto it, as a scanned fracture face."""
    direction = _draw_exposed_direction(mesh, rng)
    heights = mesh.vertices @ direction
    level = _compute_area_quantile(mesh, heights[mesh.faces].mean(axis=1), 1 - fraction)
    excess = np.maximum(heights - level, 0)
    return replace(mesh, vertices=mesh.vertices - 0.97 * excess[:, None] * direction)


def encrust_scan(mesh, fraction, rng):
    """Raise a dome of matrix over the surface nearest to an exposed vertex."""
    direction = _draw_exposed_direction(mesh, rng)
    center = mesh.vertices[(mesh.vertices @ direction).argmax()]
    distances = np.linalg.norm(mesh.vertices - center, axis=1)
    radius = _compute_area_quantile(mesh, distances[mesh.faces].mean(axis=1), fraction)
    heights = radius * np.maximum(1 - (distances / radius) ** 2, 0)
    return replace(mesh, vertices=mesh.vertices + heights[:, None] * direction)


def randomize_pose(mesh, rng, scale_range=(0.5, 2)):
    """Rotate, translate and scale a scan at random, and mirror it half of the time."""
    rotation, faces = Rotation.random(rng=rng).as_matrix(), mesh.faces
    if rng.random() < 0.5:
        rotation, faces = -rotation, faces[:, ::-1]
    vertices = rng.uniform(*scale_range) * mesh.vertices @ rotation + rng.normal(size=3)
    return replace(mesh, vertices=vertices, faces=faces)
