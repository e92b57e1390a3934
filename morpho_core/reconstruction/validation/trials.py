"""Masking known landmarks, and measuring each method's error on them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle
from typing import Annotated

import numpy as np

from morpho_core.landmarks.procrustes import compute_centroid_size
from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import Progress
from morpho_core.model.versioning import stored_as
from morpho_core.reconstruction.estimators.bayes import compute_posteriors
from morpho_core.reconstruction.estimators.reference import AlignedReference
from morpho_core.reconstruction.estimators.registry import ESTIMATORS
from morpho_core.reconstruction.estimators.requirements import require_enough_landmarks


@dataclass(frozen=True)
class Trial:
    """One test sample against one reference. `errors` is (methods, specimens, patterns of damage).

    An error is NaN where the method failed.
    """

    test_group: Annotated[str, stored_as("tested")]
    reference_name: Annotated[str, stored_as("reference")]
    reference_size: Annotated[int, stored_as("reference_size")]
    specimen_names: Annotated[tuple[str, ...], stored_as("specimens")]
    centroid_sizes: Annotated[FloatArray, stored_as("sizes")]
    errors: Annotated[FloatArray, stored_as("errors")]
    damage: Annotated[str, stored_as("damage")] = ""
    missing_count: Annotated[int, stored_as("missing")] = 1

    def average_errors(
        self, percent: bool = False, patterns: BoolArray | None = None
    ) -> FloatArray:
        """Return means over `patterns`: (methods, specimens), NaN if the method ever failed."""
        means: FloatArray = self.errors[..., slice(None) if patterns is None else patterns].mean(2)
        return 100 * means / self.centroid_sizes if percent else means


def estimate_centroid_size(points: FloatArray, reference: AlignedReference) -> float:
    """Return the centroid size of the specimen after Bayesian completion."""
    missing_mask, completed = np.isnan(points[:, 0]), points.copy()
    if missing_mask.any():
        completed[missing_mask] = ESTIMATORS["bayes"](points, missing_mask, reference)
    return float(compute_centroid_size(completed))


def measure_masked_errors(
    reference: AlignedReference,
    true_coordinates: FloatArray,
    hidden_mask: BoolArray,
    methods: Sequence[str],
    progress: Progress,
    *,
    is_reference_reused: bool = True,
) -> FloatArray:
    """Return the mean error over the `hidden_mask` landmarks: (methods, specimens).

    The specimens may lack other landmarks too, if all lack the same. `is_reference_reused` says
    whether `reference` meets many patterns of damage, and affects only the speed.
    """
    missing_mask = hidden_mask | np.isnan(true_coordinates[0, :, 0])
    damaged = np.where(missing_mask[:, None], np.nan, true_coordinates)
    errors = np.full((len(methods), len(true_coordinates)), np.nan)
    for method_index, method in enumerate(methods):
        progress.check_cancelled()
        with suppress(MorphoError):
            require_enough_landmarks(damaged[0, ~missing_mask], method)
            if method == "bayes" and is_reference_reused:
                estimates = compute_posteriors(damaged, missing_mask, reference.prior).estimate
            else:
                estimates = _estimate_landmarks(method, damaged, missing_mask, reference, progress)
            offsets = estimates[:, hidden_mask[missing_mask]] - true_coordinates[:, hidden_mask]
            errors[method_index] = np.linalg.norm(offsets, axis=2).mean(axis=1)
    return errors


def _estimate_landmarks(
    method: str,
    damaged: FloatArray,
    missing_mask: BoolArray,
    reference: AlignedReference,
    progress: Progress,
) -> FloatArray:
    """Return (specimens, missing, d), fitting each model once for all specimens."""
    cancellation = Progress(cancelled=progress.cancelled)
    if method in ("bayes", "ms", "tps", "rm", "mirror"):
        return ESTIMATORS[method](damaged, missing_mask, reference)
    return np.array(
        [
            ESTIMATORS[method](points, missing_mask, reference)
            for points in cancellation.track_items(damaged)
        ]
    )


def measure_single_landmark_errors(
    references: Sequence[AlignedReference],
    true_coordinates: FloatArray,
    methods: Sequence[str],
    progress: Progress,
    message: str = "",
) -> FloatArray:
    """Mask each preserved landmark in turn, cycling through `references`.

    The errors are (methods, specimens, preserved landmarks).
    """
    preserved_indices = np.flatnonzero(~np.isnan(true_coordinates[0, :, 0]))
    errors = []
    for index, reference in zip(
        progress.track_items(preserved_indices, message), cycle(references)
    ):
        hidden_mask = np.arange(true_coordinates.shape[1]) == index
        errors.append(
            measure_masked_errors(reference, true_coordinates, hidden_mask, methods, progress)
        )
    return np.stack(errors, axis=2)
