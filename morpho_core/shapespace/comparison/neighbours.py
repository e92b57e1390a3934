"""Selecting the pairs of a large collection to compare, from random Fourier descriptors.

A descriptor is the area-weighted mean of random Fourier features over a surface, so the distance
between two descriptors approximates a kernel distance between the surfaces.
"""

from collections.abc import Sequence

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.progress import Progress
from morpho_core.numerics.graphs import deduplicate_pairs, find_neighbour_pairs
from morpho_core.registration.pairwise.matching import compute_features, rotate_features
from morpho_core.registration.pairwise.sampled_surface import SurfaceSamples

_FOURIER_FREQUENCIES = np.random.default_rng(0).normal(size=(256, 8)).astype(np.float32)
_INVARIANT_BANDWIDTH = 0.05
_ALIGNED_BANDWIDTH = 0.08
_INVARIANT_NEIGHBOUR_COUNT = 6
_PROGRESS_MESSAGE = "Finding similar specimens"


def select_unaligned_pairs(surfaces: Sequence[SurfaceSamples], progress: Progress) -> IntArray:
    """Return pairs that are similar in any pose, plus a pseudorandom cycle that joins clusters."""
    descriptors = []
    for samples in progress.track_items(surfaces, _PROGRESS_MESSAGE):
        features = compute_features(samples)
        axial = np.abs(samples.points @ samples.moments[1]).T
        support = (features[:3] * samples.normals.T).sum(axis=0)
        invariants = np.vstack([axial[:1], np.hypot(*axial[1:]), support, features[6:]])
        descriptors.append(_compute_descriptor(invariants / _INVARIANT_BANDWIDTH, samples))
    hash_order = np.argsort([samples.digest for samples in surfaces])
    cycle_pairs = np.column_stack([hash_order, np.roll(hash_order, 1)])
    distances = _compute_descriptor_distances(descriptors)
    similar_pairs = find_neighbour_pairs(distances, _INVARIANT_NEIGHBOUR_COUNT)
    return deduplicate_pairs(np.vstack([similar_pairs, cycle_pairs]))


def select_aligned_pairs(
    surfaces: Sequence[SurfaceSamples],
    rotations: FloatArray,
    neighbour_count: int,
    progress: Progress,
) -> IntArray:
    """Return the nearest-neighbour and spanning-tree pairs of the rotated surfaces."""
    descriptors = []
    for index, samples in enumerate(progress.track_items(surfaces, _PROGRESS_MESSAGE)):
        features = rotate_features(compute_features(samples), rotations[index])
        descriptors.append(_compute_descriptor(features / _ALIGNED_BANDWIDTH, samples))
    return find_neighbour_pairs(_compute_descriptor_distances(descriptors), neighbour_count)


def _compute_descriptor(features: FloatArray, samples: SurfaceSamples) -> FloatArray:
    phases = _FOURIER_FREQUENCIES[:, : len(features)] @ features.astype(np.float32)
    return np.concatenate([np.cos(phases) @ samples.areas, np.sin(phases) @ samples.areas])


def _compute_descriptor_distances(descriptors: list[FloatArray]) -> FloatArray:
    gram = np.array(descriptors) @ np.array(descriptors).T
    squares = gram.diagonal()
    distances: FloatArray = np.sqrt(np.maximum(squares[:, None] + squares - 2 * gram, 0))
    return distances
