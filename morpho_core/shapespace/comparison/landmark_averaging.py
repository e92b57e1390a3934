"""A second opinion on transferred landmarks, from the comparison's maps between similar scans.

Those maps match curvature, which helps on teeth of diverse shapes, but they cannot follow a skull.
They therefore get only the weight that a test between the digitised individuals supports.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from morpho_core.execution.parallel import map_in_parallel
from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.progress import Progress
from morpho_core.model.versioning import stored_as
from morpho_core.numerics.graphs import compute_path_lengths
from morpho_core.shape_models.landmark_prediction import LandmarkPrediction

from .collection import SurfaceCollection
from .maps import SurfaceMaps
from .orientation import Orientation

MAX_SOURCE_COUNT = 5
_MAX_WEIGHT = 0.7
_MIN_WEIGHT = 0.15


@dataclass(frozen=True, eq=False)
class PairwiseEstimates:
    """`points` (specimens, landmarks, 3) or NaN, their `weight`, and the factor on the error."""

    points: Annotated[FloatArray, stored_as("points")]
    weight: Annotated[float, stored_as("weight")]
    error_factor: Annotated[float, stored_as("error_factor")]

    def blend_prediction(self, prediction: LandmarkPrediction) -> LandmarkPrediction:
        offsets = self.points - prediction.points
        factors = np.where(np.isnan(offsets[..., 0]), 1, self.error_factor)
        points = prediction.points + self.weight * np.nan_to_num(offsets)
        return LandmarkPrediction(points, factors * prediction.expected_errors)


def estimate_pairwise(
    collection: SurfaceCollection,
    orientation: Orientation,
    sources: FloatArray,
    prediction: LandmarkPrediction,
    whole_mask: BoolArray,
    progress: Progress,
) -> PairwiseEstimates | None:
    """Map `sources` among the scans in `whole_mask`, if that improves on `prediction`."""
    shapes, individuals = collection.shapes, collection.sample.individual_indices
    lengths = np.sqrt(orientation.residuals)
    maps = SurfaceMaps(shapes, orientation, lengths, None)
    distances = compute_path_lengths(len(collection), orientation.pairs, lengths)
    source_mask = ~np.isnan(sources[..., 0]) & whole_mask[:, None]
    source_rows = np.flatnonzero(source_mask.any(axis=1))

    def map_onto_target(target: int) -> FloatArray:
        sums = np.zeros(sources.shape[1:])
        weights, counts = np.zeros((2, len(sums)))
        for row in source_rows[np.argsort(distances[target, source_rows], kind="stable")].tolist():
            mask = source_mask[row] & (counts < MAX_SOURCE_COUNT)
            if individuals[row] != individuals[target] and mask.any():
                normalized = (sources[row, mask] - shapes[row].center) / shapes[row].size
                weight = distances[target, row] ** -2
                sums[mask] += weight * maps.map_points(normalized, row, target).positions
                weights[mask] += weight
                counts += mask
        return shapes[target].denormalize_points(sums / np.where(counts, weights, np.nan)[:, None])

    points, message = np.full_like(sources, np.nan), "Mapping similar scans"
    test_progress = progress.create_subrange(0, 0.5)
    if len(set(individuals[source_rows])) < 2:
        return None
    points[source_rows] = map_in_parallel(
        map_onto_target, source_rows.tolist(), test_progress, message
    )
    sizes = np.array([shape.size for shape in shapes])[:, None, None]
    errors, changes = (prediction.points - sources) / sizes, (points - prediction.points) / sizes
    is_tested = np.isfinite(errors + changes).all(axis=2)
    errors, changes = errors[is_tested], changes[is_tested]
    weight = min(-np.vdot(errors, changes) / max(np.vdot(changes, changes), 1e-300), _MAX_WEIGHT)
    if weight < _MIN_WEIGHT:
        return None
    if rows := np.flatnonzero(whole_mask & ~source_mask.any(axis=1)).tolist():
        points[rows] = map_in_parallel(
            map_onto_target, rows, progress.create_subrange(0.5, 1), message
        )
    blended, original = (np.linalg.norm(errors + w * changes, axis=1).sum() for w in (weight, 0))
    return PairwiseEstimates(points, float(weight), float(blended / original))
