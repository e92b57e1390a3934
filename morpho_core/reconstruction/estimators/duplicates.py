"""Recognising copies and repeated digitisations of a specimen from its shape.

Distances are Procrustes distances over the landmarks that both specimens preserve, scaled to the
whole configuration. Two specimens are repeats when their distance is within digitising error, and
is an outlier among the distances to neighbours: both their own, and those typical of the sample.
"""

from collections.abc import Iterator

import numpy as np

from morpho_core.landmarks.duplicates import detect_copies
from morpho_core.landmarks.procrustes import fit_similarity
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray

from .reference import AlignedReference

# The largest Procrustes distance that digitising error explains.
_MAX_DISTANCE = 0.045
# A repeat is nearer than this fraction of the distance to the next specimen.
_MAX_DISTANCE_RATIO = 0.5
# Few specimens give a poor estimate of the typical distance, so the ratio is stricter.
_SMALL_REFERENCE_SIZE = 10
_SMALL_REFERENCE_DISTANCE_RATIO = 0.35
# Where this fraction of the specimens have repeats, repeats are expected, and the ratio is relaxed.
_REPLICATED_FRACTION = 0.2
_MIN_REPLICATED_SPECIMENS = 6
_REPLICATED_DISTANCE_RATIO = 0.75
# With m shape variables, a ratio r arises by chance with probability rᵐ. This bounds it.
_MAX_CHANCE_PROBABILITY = 1e-4
# A larger cluster of similar specimens is more likely a taxon than one individual.
_MAX_REPEATS = 3
# The distance assumed to the next specimen where there is none, and its lower bound.
_DEFAULT_NEIGHBOR_DISTANCE = 0.005
_MIN_NEIGHBOR_DISTANCE = 0.001

# Comparing all pairs is quadratic, so a larger reference has only its first batch compared.
_MAX_EXHAUSTIVE_SPECIMENS = 2000
_ROW_BATCH_SIZE = 256


class RepeatDetector:
    """Finds repeats among the specimens of `reference`, and of other specimens among them."""

    def __init__(self, reference: AlignedReference) -> None:
        self._reference = reference
        self._weights = (~reference.missing_mask).astype(float)
        self._shapes = reference.aligned * self._weights[..., None]
        self.is_exhaustive = len(reference) <= _MAX_EXHAUSTIVE_SPECIMENS
        batches = [_find_neighbors(*batch) for batch in self._compute_pairwise_distances()]
        self._neighbors, self._distances, self._variable_counts = map(
            np.concatenate, zip(*batches, strict=True)
        )
        farthest = np.max(self._distances, axis=1, where=np.isfinite(self._distances), initial=0)
        self._typical_distance = float(np.median(farthest)) if len(reference) > 1 else np.inf
        is_small = len(reference) < _SMALL_REFERENCE_SIZE
        self._max_ratio = _SMALL_REFERENCE_DISTANCE_RATIO if is_small else _MAX_DISTANCE_RATIO
        repeated_count = len(np.unique(self.find_repeated_pairs()[0]))
        if repeated_count >= max(_REPLICATED_FRACTION * len(farthest), _MIN_REPLICATED_SPECIMENS):
            self._max_ratio = _REPLICATED_DISTANCE_RATIO

    def find_repeated_pairs(self) -> tuple[IntArray, IntArray]:
        """Return the first and the second indices of the pairs of references that are repeats."""
        is_repeat = self._distances < self._compute_thresholds(
            self._distances, self._variable_counts
        )
        return np.nonzero(is_repeat)[0], self._neighbors[is_repeat]

    def find_repeats_of(self, points: FloatArray) -> BoolArray:
        """Return which references repeat `points` (..., landmarks, d), at any size, or mirrored."""
        stack = points.reshape(-1, *points.shape[-2:])
        distances, variable_counts = self._compute_distances_to(stack)
        if self._reference.pairs:
            relabelled, relabelled_counts = self._compute_distances_to(
                stack[:, self._reference.partner_indices]
            )
            variable_counts = np.where(relabelled < distances, relabelled_counts, variable_counts)
            distances = np.minimum(distances, relabelled)
        neighbors, neighbor_distances, counts = _find_neighbors(distances, variable_counts)
        is_repeat: BoolArray = distances < _MIN_NEIGHBOR_DISTANCE * self._compute_max_ratios(
            variable_counts
        )
        is_close = neighbor_distances < self._compute_thresholds(neighbor_distances, counts)
        is_repeat[np.nonzero(is_close)[0], neighbors[is_close]] = True
        if len(self._reference) == 1:
            # With no neighbours to compare with, the rounding of the coordinates sets the scale.
            is_repeat |= [detect_copies(row, self._reference.coordinates) for row in stack]
        return is_repeat.reshape(*points.shape[:-2], -1)

    def _compute_thresholds(self, distances: FloatArray, variable_counts: FloatArray) -> FloatArray:
        """Return the distance below which each of the sorted neighbours is a repeat."""
        next_distances = np.full_like(distances, _MIN_NEIGHBOR_DISTANCE)
        next_distances[:, :-1] = distances[:, 1:]
        next_distances[np.isinf(next_distances)] = _DEFAULT_NEIGHBOR_DISTANCE
        scales = np.minimum(next_distances, self._typical_distance).clip(_MIN_NEIGHBOR_DISTANCE)
        thresholds = np.minimum(scales * self._compute_max_ratios(variable_counts), _MAX_DISTANCE)
        # A neighbour that is nearer than a repeat is a repeat too.
        thresholds[distances >= thresholds] = 0
        return np.maximum.accumulate(thresholds[:, ::-1], axis=1)[:, ::-1]

    def _compute_max_ratios(self, variable_counts: FloatArray) -> FloatArray:
        chance_ratios = _MAX_CHANCE_PROBABILITY ** (1 / np.maximum(variable_counts, 1))
        return np.minimum(chance_ratios, self._max_ratio)

    def _compute_distances_to(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Fit each of `points` to each reference by least squares, allowing a reflection."""
        observed = (~np.isnan(points[..., :1])).astype(float)
        own_counts = observed.sum(axis=1)
        source = np.where(observed, points, 0)
        source -= observed * (source.sum(axis=1) / own_counts)[:, None]
        weights, shapes, observed = self._weights, self._shapes, observed[..., 0]
        # The leading axes are (specimens of `points`, references).
        shared_counts = observed @ weights.T
        divisors = np.maximum(shared_counts, 1)
        source_sums, target_sums = weights @ source, (observed @ shapes).swapaxes(0, 1)
        source_squares = np.vecdot(source, source) @ weights.T
        source_squares -= np.vecdot(source_sums, source_sums) / divisors
        target_squares = observed @ np.einsum("nkd,nkd->kn", shapes, shapes)
        target_squares -= np.vecdot(target_sums, target_sums) / divisors
        cross_products = source.mT[:, None] @ shapes
        cross_products -= source_sums[..., None] * (target_sums / divisors[..., None])[:, :, None]
        traces = np.linalg.svdvals(cross_products).sum(axis=2)
        residuals = target_squares - traces**2 / np.maximum(source_squares, np.finfo(float).tiny)
        return self._scale_residuals(residuals, shared_counts, own_counts)

    def _compute_pairwise_distances(self) -> Iterator[tuple[FloatArray, FloatArray]]:
        """Yield batches of rows of the distances and variable counts between aligned references."""
        shapes, weights = self._symmetrize_shapes()
        # Single precision suffices for deviations from the consensus, and is twice as fast.
        deviations = ((shapes - self._reference.consensus) * weights[..., None]).astype(np.float32)
        weights = weights.astype(np.float32)
        squares, flat = np.vecdot(deviations, deviations), deviations.reshape(len(shapes), -1)
        for start in range(0, len(shapes) if self.is_exhaustive else 1, _ROW_BATCH_SIZE):
            rows = slice(start, start + _ROW_BATCH_SIZE)
            residuals = squares[rows] @ weights.T + weights[rows] @ squares.T
            residuals -= 2 * flat[rows] @ flat.T
            own_counts = weights[rows].sum(axis=1, keepdims=True)
            distances, counts = self._scale_residuals(
                residuals, weights[rows] @ weights.T, own_counts
            )
            np.fill_diagonal(distances[:, start:], np.inf)
            yield distances, counts / 2 if self._reference.pairs else counts

    def _symmetrize_shapes(self) -> tuple[FloatArray, FloatArray]:
        """Return the symmetric components, which a mirrored copy shares, and their weights."""
        reference = self._reference
        if not reference.pairs:
            return self._shapes, self._weights
        partners, consensus = reference.partner_indices, reference.consensus
        reflection = fit_similarity(consensus[partners], consensus, allow_reflection=True).rotation
        counts = self._weights + self._weights[:, partners]
        sums = self._shapes + self._shapes[:, partners] @ reflection
        return sums / np.maximum(counts, 1)[..., None], np.minimum(counts, 1)

    def _scale_residuals(
        self, residuals: FloatArray, shared_counts: FloatArray, own_counts: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Convert sums of squares to distances, and return the number of shape variables too.

        The distance is infinite where a specimen shares under half of its `own_counts` landmarks.
        """
        landmark_count, dimensions = self._reference.consensus.shape
        similarity_count = dimensions * (dimensions + 1) // 2 + 1
        variable_counts = np.maximum(dimensions * shared_counts - similarity_count, 0)
        total_count = dimensions * landmark_count - similarity_count
        distances = np.sqrt(np.abs(residuals) * total_count / np.maximum(variable_counts, 1))
        distances[(variable_counts == 0) | (2 * shared_counts < own_counts)] = np.inf
        return distances, variable_counts


def _find_neighbors(
    distances: FloatArray, variable_counts: FloatArray
) -> tuple[IntArray, FloatArray, FloatArray]:
    """Return each row's nearest columns in order, with their distances and variable counts."""
    remaining, rows = distances.copy(), np.arange(len(distances))
    neighbors = np.empty((len(rows), _MAX_REPEATS + 1), np.intp)
    neighbor_distances = np.empty(neighbors.shape)
    # For so few neighbours, repeated minima are several times as fast as partitioning.
    for rank in range(_MAX_REPEATS + 1):
        neighbors[:, rank] = columns = remaining.argmin(axis=1)
        neighbor_distances[:, rank] = remaining[rows, columns]
        remaining[rows, columns] = np.inf
    return neighbors, neighbor_distances, variable_counts[rows[:, None], neighbors].astype(float)
