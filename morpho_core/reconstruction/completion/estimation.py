"""Estimating each damaged specimen of a sample, from a reference without its own individual."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import batched
from typing import NamedTuple

import numpy as np

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample, Status
from morpho_core.reconstruction.estimators.bayes import compute_posterior, compute_posteriors
from morpho_core.reconstruction.estimators.mirroring import find_mirrorable_landmarks
from morpho_core.reconstruction.estimators.reference import AlignedReference
from morpho_core.reconstruction.estimators.reference_set import ReferenceSet
from morpho_core.reconstruction.estimators.registry import ESTIMATORS
from morpho_core.reconstruction.estimators.requirements import (
    ONLY_REFERENCE_MESSAGE,
    find_reflection_suspects,
    require_enough_landmarks,
    require_same_side,
)
from morpho_core.reconstruction.estimators.uncertainty import Uncertainty

# With at least this many specimens and at most this many landmarks, they are estimated in stacks.
_MIN_STACKED_SPECIMENS, _MAX_STACKED_LANDMARKS = 4, 300
_STACKED_METHODS = ("bayes", "tps")
# A stack's size times the square of its landmark count, and times the reference's size.
_MAX_STACK_ENTRIES = 100_000


class SpecimenEstimate(NamedTuple):
    """`points`, `status` and `uncertainty` cover one specimen's missing landmarks."""

    points: FloatArray
    status: IntArray
    uncertainty: Uncertainty
    reference_mask: BoolArray


def estimate_specimens(
    subjects: Sample, reference_set: ReferenceSet, method: str, progress: Progress
) -> tuple[dict[int, SpecimenEstimate], list[str]]:
    """Return the estimates by specimen index, and a message for each specimen that failed."""
    estimator = SpecimenEstimator(subjects, reference_set, method)
    indices = np.flatnonzero(~subjects.complete).tolist()
    estimates: dict[int, SpecimenEstimate] = {}
    failures = []
    for stack in _split_into_stacks(subjects, len(reference_set.records), method):
        progress(len(estimates) / len(indices), f"Reconstructing {subjects.names[stack[0]]}")
        # After an error, each specimen is estimated alone, so that the message can name it.
        with suppress(MorphoError):
            estimates |= estimator.estimate_stack(stack, Progress(cancelled=progress.cancelled))
    remaining_indices = [index for index in indices if index not in estimates]
    for position, index in enumerate(remaining_indices, len(estimates)):
        name = subjects.names[index]
        subprogress = progress.create_subrange(
            position / len(indices), (position + 1) / len(indices)
        )
        subprogress(0, f"Reconstructing {name}")
        try:
            estimates[index] = estimator.estimate_specimen(index, subprogress)
        except MorphoError as error:
            failures.append(f"{name} was not reconstructed. {error}")
    if failures and not estimates:
        others = f" Nor were {len(failures) - 1} others." if len(failures) > 1 else ""
        raise MorphoError(failures[0] + others)
    return estimates, failures


def _split_into_stacks(subjects: Sample, reference_size: int, method: str) -> list[Sequence[int]]:
    """Group the damaged specimens by their number of missing landmarks, where that is faster."""
    missing_counts, landmark_count = subjects.missing.sum(axis=1), subjects.landmark_count
    if (
        method not in _STACKED_METHODS
        or np.count_nonzero(missing_counts) < _MIN_STACKED_SPECIMENS
        or landmark_count > _MAX_STACKED_LANDMARKS
    ):
        return []
    stack_size = _MAX_STACK_ENTRIES // max(landmark_count**2, reference_size) + 1
    return [
        stack
        for count in set(missing_counts.tolist()) - {0}
        for stack in batched(
            np.flatnonzero(missing_counts == count).tolist(), stack_size, strict=False
        )
    ]


class SpecimenEstimator:
    """Estimates `subjects`, each from the references that are not its own individual."""

    def __init__(self, subjects: Sample, reference_set: ReferenceSet, method: str) -> None:
        self._subjects = subjects
        self._reference_set = reference_set
        self._method = method
        self._is_batch = (~subjects.complete).sum() > 1
        self._whole_reference: AlignedReference | None = None

    def estimate_stack(
        self, indices: Sequence[int], progress: Progress
    ) -> dict[int, SpecimenEstimate]:
        """Estimate those of `indices` that use the whole reference and cannot be mirror images."""
        subjects, reference_set, rows = self._subjects, self._reference_set, np.array(indices)
        points, missing_masks = subjects.coordinates[rows], subjects.missing[rows]
        preserved = points[~missing_masks].reshape(len(rows), -1, subjects.dimensions)
        require_enough_landmarks(preserved, self._method)
        is_regular = np.array(
            [
                not reference_set.find_matching_records(subjects, index, repeat_mask).any()
                for index, repeat_mask in zip(
                    indices, reference_set.find_repeats(points), strict=True
                )
            ]
        )
        if not is_regular.any():
            return {}
        reference = self._get_whole_reference(progress)
        is_regular &= ~find_reflection_suspects(points, missing_masks, reference)
        if not is_regular.any():
            return {}
        points, missing_masks = points[is_regular], missing_masks[is_regular]
        posterior = compute_posteriors(points, missing_masks, reference.prior)
        estimates = posterior.estimate
        if self._method != "bayes":
            estimates = ESTIMATORS[self._method](points, missing_masks, reference)
        uncertainty = posterior.compute_uncertainty(estimates)
        status = np.full(estimates.shape[1], Status.ESTIMATED)
        reference_mask = np.ones(len(reference), bool)
        columns = estimates, uncertainty.scale_matrices, uncertainty.degrees_of_freedom
        return {
            index: SpecimenEstimate(estimate, status, Uncertainty(*parameters), reference_mask)
            for index, estimate, *parameters in zip(
                rows[is_regular].tolist(), *columns, strict=True
            )
        }

    def prepare_reference(
        self, index: int, progress: Progress
    ) -> tuple[AlignedReference, BoolArray]:
        """Return the reference for subject `index` and its mask, or raise `MorphoError`."""
        points, missing_mask = self._subjects.coordinates[index], self._subjects.missing[index]
        require_enough_landmarks(points[~missing_mask], self._method)
        reference_mask = ~self._reference_set.find_matches(self._subjects, index)
        reference = self._select_reference(reference_mask, missing_mask, progress)
        require_same_side(points, missing_mask, reference)
        return reference, reference_mask

    def estimate_specimen(self, index: int, progress: Progress) -> SpecimenEstimate:
        points, missing_mask = self._subjects.coordinates[index], self._subjects.missing[index]
        reference, reference_mask = self.prepare_reference(index, progress)
        posterior = compute_posterior(points, missing_mask, reference.prior, progress)
        estimate = posterior.estimate
        if self._method != "bayes":
            estimate = ESTIMATORS[self._method](points, missing_mask, reference)
        status = np.full(len(estimate), Status.ESTIMATED)
        if self._method.startswith("mirror"):
            status[find_mirrorable_landmarks(missing_mask, reference)[missing_mask]] = (
                Status.MIRRORED
            )
        uncertainty = posterior.compute_uncertainty(estimate)
        return SpecimenEstimate(estimate, status, uncertainty, reference_mask)

    def _select_reference(
        self, reference_mask: BoolArray, missing_mask: BoolArray, progress: Progress
    ) -> AlignedReference:
        if not reference_mask.any():
            raise MorphoError(ONLY_REFERENCE_MESSAGE)
        if reference_mask.all():
            return self._get_whole_reference(progress)
        aligned, indices = self._reference_set.aligned, np.flatnonzero(reference_mask)
        # A batch shares one imputation, unless an excluded record holds the landmarks to estimate.
        can_leak = not aligned.missing_mask[~reference_mask][:, missing_mask].all()
        if self._is_batch and not can_leak and aligned.has_every_landmark(indices):
            return self._get_whole_reference(progress).realign_specimens(indices)
        return aligned.select_specimens(indices, progress)

    def _get_whole_reference(self, progress: Progress) -> AlignedReference:
        if self._whole_reference is None:
            reference = self._reference_set.aligned
            if reference.missing_mask.any():
                reference = reference.select_specimens(np.arange(len(reference)), progress)
            self._whole_reference = reference
        return self._whole_reference
