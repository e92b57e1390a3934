"""Scaling expected errors by breaking a model's own references in the same way."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from morpho_core.execution.parallel import map_in_parallel
from morpho_core.model.arrays import FloatArray
from morpho_core.model.progress import Progress
from morpho_core.registration.nonrigid.oriented_points import OrientedPoints
from morpho_core.shape_models.model import ShapeModel

from ..transforms import measure_separation
from .joint_fit import fit_bodies

# The ratio of true to posterior error where nothing measures it, and its weight in trials.
DEFAULT_ERROR_FACTOR = 2.5
_DEFAULT_WEIGHT = 0.3
_MIN_INDIVIDUAL_COUNT = 4
_MAX_TRIAL_COUNT = 6
# A reference's point belongs to a body within this distance, in the template's unit.
_MAX_DISTANCE = 0.06
_MIN_POINT_COUNT = 30


def estimate_error_factor(
    model: ShapeModel, bodies: Sequence[FloatArray], progress: Progress
) -> float:
    """Return the RMS ratio of true to posterior error, with each of some individuals left out.

    `bodies` hold the positions of the fitted bodies, in the template's frame.
    """
    individuals = model.individual_indices
    rows = np.unique(individuals, return_index=True)[1]
    if len(rows) < _MIN_INDIVIDUAL_COUNT:
        return DEFAULT_ERROR_FACTOR
    tree = KDTree(np.vstack(bodies))
    # The tree reports a point without a neighbour by the index past the last.
    labels = np.repeat(np.arange(len(bodies) + 1), [*map(len, bodies), 1])

    def compute_squared_ratio(row: int) -> float:
        features = model.scan_points[row].astype(np.float64)
        nearest = tree.query(features[:, :3], distance_upper_bound=_MAX_DISTANCE)[1]
        parts = [features[labels[nearest] == body] for body in range(len(bodies))]
        parts = [part for part in parts if len(part) >= _MIN_POINT_COUNT]
        if len(parts) < 2:
            return DEFAULT_ERROR_FACTOR**2
        transforms, expected = fit_bodies(
            model.create_prior(individuals != individuals[row]),
            [OrientedPoints.from_arrays(part[:, :3], part[:, 3:]) for part in parts],
            np.tile(np.eye(4), (len(parts), 1, 1)),
            Progress(cancelled=progress.cancelled),
        )
        errors = [
            measure_separation(transform, np.eye(4), part[:, :3])
            for transform, part in zip(transforms, parts, strict=True)
        ]
        return float(np.mean((errors[1:] / expected[1:]) ** 2))

    rows = np.random.default_rng(0).permutation(rows)[:_MAX_TRIAL_COUNT]
    ratios = map_in_parallel(compute_squared_ratio, rows.tolist(), progress, "Measuring the error")
    weights = np.append(np.ones(len(ratios)), _DEFAULT_WEIGHT)
    return float(np.sqrt(np.average([*ratios, DEFAULT_ERROR_FACTOR**2], weights=weights)))
