"""The conformal Wasserstein neighbourhood distance, cWn (Lipman and Daubechies 2011).

The integral of the conformal factor over a patch of the disc is the surface's area there. So a
neighbourhood's descriptor is a polar histogram of area, and needs no derivatives.
"""

from dataclasses import dataclass

import numpy as np

from morpho_core.model.arrays import FloatArray, hash_array
from morpho_core.model.mesh import Mesh
from morpho_core.surfaces.geometry.flattening import (
    ComplexArray,
    apply_mobius_transform,
    flatten_disc,
)
from morpho_core.surfaces.geometry.geodesic import sample_farthest_vertices
from morpho_core.surfaces.geometry.mesh_geometry import compute_face_areas, sum_at_vertices

NEIGHBORHOOD_RADIUS = 0.5
_POINT_COUNT = 200
_RING_COUNT, _SECTOR_COUNT = 4, 24
# Vertices that ill-shaped triangles map onto or outside the unit circle are not sampled.
_MAX_DISC_RADIUS = 1 - 1e-6


@dataclass(frozen=True)
class ConformalDescriptor:
    """The cell `areas` of evenly distributed points, and their (points, rings, sectors) bins."""

    areas: FloatArray
    histograms: FloatArray

    @property
    def digest(self) -> str:
        return hash_array(self.histograms) + hash_array(self.areas)


def compute_conformal_descriptor(disc: Mesh) -> ConformalDescriptor:
    """Return the descriptor of a clean surface with disc topology."""
    positions, areas = flatten_disc(disc), compute_face_areas(disc)
    areas /= areas.sum()
    sample_indices, cell_indices = sample_farthest_vertices(
        disc, _POINT_COUNT, np.abs(positions) < _MAX_DISC_RADIUS
    )
    cell_areas = np.bincount(cell_indices, sum_at_vertices(disc, areas) / 3)
    centers = positions[disc.faces].mean(axis=1)
    histograms = [
        _compute_polar_histogram(apply_mobius_transform(centers, positions[vertex]), areas)
        for vertex in sample_indices
    ]
    return ConformalDescriptor(cell_areas / cell_areas.sum(), np.array(histograms, np.float32))


def _compute_polar_histogram(positions: ComplexArray, areas: FloatArray) -> FloatArray:
    """Bin `areas` bilinearly by polar position, so that the result varies continuously."""
    rings = np.abs(positions) * (_RING_COUNT / NEIGHBORHOOD_RADIUS) - 0.5
    inside_mask = rings < _RING_COUNT
    positions, areas, rings = (
        positions[inside_mask],
        areas[inside_mask],
        np.maximum(rings[inside_mask], 0),
    )
    # Sectors start at the direction of the centroid, so similar neighborhoods bin alike.
    start_angle = np.angle((areas * (_RING_COUNT - rings)) @ positions)
    sectors = (np.angle(positions) - start_angle) * (_SECTOR_COUNT / 2 / np.pi)
    ring, sector = np.floor(rings).astype(int), np.floor(sectors).astype(int)
    histogram = np.zeros((_RING_COUNT + 1) * _SECTOR_COUNT)
    for ring_step, sector_step in ((0, 0), (0, 1), (1, 0), (1, 1)):
        fractions = (1 - np.abs(rings - ring - ring_step)) * (
            1 - np.abs(sectors - sector - sector_step)
        )
        bins = (ring + ring_step) * _SECTOR_COUNT + (sector + sector_step) % _SECTOR_COUNT
        histogram += np.bincount(bins, fractions * areas, len(histogram))
    return histogram.reshape(-1, _SECTOR_COUNT)[:_RING_COUNT]


def compute_wasserstein_distance(
    first: ConformalDescriptor, second: ConformalDescriptor, mirrored: bool
) -> float:
    """Return the cWn distance; if `mirrored`, to the mirror image of `second`."""
    import ot

    from .matching_kernels import compute_min_l1_distances

    target = second.histograms[..., ::-1] if mirrored else second.histograms
    rotated = np.stack([np.roll(target, step, axis=2) for step in range(_SECTOR_COUNT)], axis=1)
    source = first.histograms.reshape(len(first.areas), -1)
    costs = np.empty((len(source), len(target)), np.float32)
    compute_min_l1_distances(
        source, np.ascontiguousarray(rotated).reshape(len(target), _SECTOR_COUNT, -1), costs
    )
    return float(ot.emd2(first.areas, second.areas, costs.astype(np.float64), numItermax=10**7))
