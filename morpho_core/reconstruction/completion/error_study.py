"""The error for a specimen's own damage, measured on complete references."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Annotated

import numpy as np

from morpho_core.landmarks.procrustes import compute_centroid_size
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.versioning import stored_as
from morpho_core.reconstruction.estimators.reference import AlignedReference
from morpho_core.reconstruction.estimators.reference_set import ReferenceSet
from morpho_core.reconstruction.estimators.registry import ESTIMATORS
from morpho_core.reconstruction.estimators.regression import MIN_REFERENCES, RidgeRegression

WHOLE_REFERENCE, WITHIN_GROUPS, ACROSS_GROUPS = "Whole reference", "Within groups", "Across groups"
COMPARED_METHODS = ("bayes", "ms", "tps", "rm", "mirror")

# A large study tests evenly spaced references, as many as this budget allows. The unit of work
# is one pattern by every method, on a small configuration.
_WORK_BUDGET = 1500
_MIN_TESTS = 6
_COORDINATES_PER_UNIT_OF_WORK = 200
_IMPUTATIONS_PER_UNIT_OF_WORK = 2

# The indices of test specimens, and of the references from which each is then left out.
type _Split = tuple[IntArray, IntArray]


@dataclass(frozen=True)
class ErrorStudy:
    """`errors` (designs, methods, patterns, landmarks) are means over the tested references.

    `percent_errors` are percentages of each one's centroid size. Both are NaN for preserved
    landmarks and where a method failed. `test_counts` counts the test specimens of each design.
    """

    designs: Annotated[tuple[str, ...], stored_as("designs")]
    methods: Annotated[tuple[str, ...], stored_as("methods")]
    patterns: Annotated[BoolArray, stored_as("patterns")]
    errors: Annotated[FloatArray, stored_as("errors")]
    percent_errors: Annotated[FloatArray, stored_as("percents")]
    test_counts: Annotated[tuple[int, ...], stored_as("tested")]

    def find_pattern_index(self, missing_mask: BoolArray) -> int:
        return int((self.patterns == missing_mask).all(axis=1).argmax())


def run_error_study(
    reference_set: ReferenceSet,
    indices: IntArray,
    patterns: BoolArray,
    methods: Sequence[str] = COMPARED_METHODS,
    progress: Progress = SILENT,
) -> ErrorStudy | None:
    """Mask each of `patterns` (patterns, landmarks) in each complete reference, and estimate it.

    A test specimen is estimated from the other individuals among `indices`: all of them, those of
    its group, and those outside its group. The result is `None` without three complete references.
    """
    aligned = reference_set.aligned
    complete_indices = indices[aligned.complete_mask[indices]]
    if len(complete_indices) < MIN_REFERENCES:
        return None
    imputation_count = len(indices) - len(complete_indices)
    cost = len(patterns) + imputation_count / _IMPUTATIONS_PER_UNIT_OF_WORK
    cost *= max(1, aligned.consensus.size / _COORDINATES_PER_UNIT_OF_WORK) ** 2
    test_count = min(len(complete_indices), max(_MIN_TESTS, int(_WORK_BUDGET / cost)))
    positions = np.linspace(0, len(complete_indices) - 1, test_count).round().astype(int)
    designs = _list_designs(reference_set, indices, complete_indices[positions])

    sizes = compute_centroid_size(aligned.coordinates)
    means, test_counts = [], {}
    for design_index, (design, splits) in enumerate(designs.items()):
        totals, count = np.zeros((2, len(methods), *patterns.shape)), 0
        for split in splits:
            for index, errors in _measure_errors(reference_set, split, patterns, methods, progress):
                totals += errors, 100 * errors / sizes[index]
                count += 1
                fraction = (design_index + count / test_count) / len(designs)
                progress(fraction, "Testing on the reference")
        if count:
            means.append(totals / count)
            test_counts[design] = count
    if not means:
        return None
    errors, percent_errors = np.stack(means, axis=1)
    counts = tuple(test_counts.values())
    return ErrorStudy(tuple(test_counts), tuple(methods), patterns, errors, percent_errors, counts)


def _list_designs(
    reference_set: ReferenceSet, indices: IntArray, test_indices: IntArray
) -> dict[str, list[_Split]]:
    designs = {WHOLE_REFERENCE: [(test_indices, indices)]}
    groups = [
        np.intersect1d(group, indices) for group in reference_set.sample.group_members.values()
    ]
    groups = [group for group in groups if len(group)]
    if len(groups) > 1:
        designs[WITHIN_GROUPS] = [
            (np.intersect1d(test_indices, group), group)
            for group in groups
            if len(group) >= MIN_REFERENCES
        ]
        designs[ACROSS_GROUPS] = [
            (np.intersect1d(test_indices, group), np.setdiff1d(indices, group)) for group in groups
        ]
    return designs


def _measure_errors(
    reference_set: ReferenceSet,
    split: _Split,
    patterns: BoolArray,
    methods: Sequence[str],
    progress: Progress,
) -> Iterator[tuple[int, FloatArray]]:
    """Yield each test specimen's index and its errors (methods, patterns, landmarks)."""
    test_indices, pool_indices = split
    aligned = reference_set.aligned
    is_pool_complete = aligned.complete_mask[pool_indices].all()

    @cache
    def get_pool() -> AlignedReference:
        return aligned.select_specimens(pool_indices, progress)

    @cache
    def get_pool_regression(pattern_index: int) -> RidgeRegression:
        return RidgeRegression(patterns[pattern_index], get_pool())

    for test_index in test_indices.tolist():
        indices = reference_set.exclude_individuals(pool_indices, np.array([test_index]))
        excluded_indices = np.setdiff1d(pool_indices, indices).tolist()
        try:
            reference = (
                aligned.select_specimens(indices, progress) if excluded_indices else get_pool()
            )
        except MorphoError:
            continue
        # A ridge fit is cubic in the reference's size, and one fit gives every fold exactly.
        can_downdate = is_pool_complete and excluded_indices == [test_index]
        can_downdate &= len(reference) >= MIN_REFERENCES
        true_points = aligned.coordinates[test_index]
        errors = np.full((len(methods), *patterns.shape), np.nan)
        for method_index, pattern_index in np.ndindex(len(methods), len(patterns)):
            progress.check_cancelled()
            method, missing_mask = methods[method_index], patterns[pattern_index]
            points = np.where(missing_mask[:, None], np.nan, true_points)
            with suppress(MorphoError):
                if method == "rm" and can_downdate:
                    position = pool_indices.tolist().index(test_index)
                    estimate = get_pool_regression(pattern_index).estimate_left_out(position)
                elif method == "rm" and not excluded_indices:
                    estimate = get_pool_regression(pattern_index).estimate_landmarks(points)
                else:
                    estimate = ESTIMATORS[method](points, missing_mask, reference)
                distances = np.linalg.norm(estimate - true_points[missing_mask], axis=1)
                errors[method_index, pattern_index, missing_mask] = distances
        yield test_index, errors
