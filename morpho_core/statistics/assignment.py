"""Assigning unknowns to groups, or to none, from any distances to a grouped reference.

A score is the distance to a group's nearest member, divided by the geometric mean of the two
specimens' usual distances to other groups. That makes scores comparable between distinctive and
ordinary shapes, and between whole and broken ones, so that all groups can be pooled. The score
also grows if the two specimens lie at different distances from the rest of the reference.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.groups import index_groups

DEFAULT_FALSE_ACCEPTANCE = 0.075
MIN_TYPICALITY = 0.05
# Floors that keep a reference with duplicated scans, or with very few pairs, from rejecting all.
_MIN_SCORE = 0.05
_MIN_PROFILE_VARIANCE = 0.05**2
_MIN_LOG_SCORE_SD = 0.15
_MIN_DEGREES_OF_FREEDOM = 3
_MIN_LOG_SIZE_DIFFERENCE = 0.04
_DEFAULT_LOG_SIZE_DIFFERENCE = 0.1
# The typical variance of the log ratio of two specimens' distances to the others, and its exponent.
_PROFILE_VARIANCE = 0.15**2
_PROFILE_EXPONENT = 1 / 8
_MAX_PROFILE_LENGTH = 400
# A difference of this many within-group differences in log size multiplies a score by √2.
_SIZE_TOLERANCE = 3


class ErrorRates(NamedTuple):
    """Leave-out counts of the reference. No specimen's group helped to set its threshold."""

    correct_count: int
    wrong_count: int
    tested_count: int
    falsely_accepted_count: int
    reference_count: int


@dataclass(frozen=True)
class Assignments:
    """`scores` and `typicalities` are (unknowns, `groups`). A lower score is nearer.

    A typicality is the probability that a member of a group scores worse than the unknown does. It
    is NaN if no group of the reference has two individuals.
    """

    groups: tuple[str, ...]
    scores: FloatArray
    typicalities: FloatArray
    accepted_mask: BoolArray

    @property
    def nearest_groups(self) -> tuple[str, ...]:
        return tuple(self.groups[index] for index in self.scores.argmin(axis=1))

    @property
    def assigned_groups(self) -> tuple[str, ...]:
        entries = zip(self.nearest_groups, self.accepted_mask, strict=True)
        return tuple(group if is_accepted else "" for group, is_accepted in entries)


class AssignmentRule:
    """The rule that a reference defines, from its (n, n) `distances` and two or more groups.

    Specimens of one individual are never compared. With `log_sizes`, size counts too.
    """

    def __init__(
        self,
        distances: FloatArray,
        labels: Sequence[str],
        individual_indices: IntArray,
        false_acceptance: float = DEFAULT_FALSE_ACCEPTANCE,
        log_sizes: FloatArray | None = None,
    ) -> None:
        members = index_groups(labels)
        self.groups, self._members = tuple(members), list(members.values())
        self.false_acceptance, self._log_sizes = false_acceptance, log_sizes
        self._own_mask = np.array(labels)[:, None] == np.array(self.groups)
        self._group_indices = self._own_mask.argmax(axis=1)
        self._is_comparable = individual_indices[:, None] != individual_indices
        medians = np.where(self._own_mask, np.nan, self._compute_group_medians(distances))
        self._scales = np.maximum(np.nanmedian(medians, axis=1), 1e-12)
        self._profile_columns = slice(None, None, 1 + len(labels) // _MAX_PROFILE_LENGTH)
        self._profiles = self._compute_profiles(distances, self._is_comparable)
        # Each reference's scores with its individual left out, and with its whole group left out.
        self._present_scores = self._compute_scores(distances, log_sizes, self._is_comparable)
        is_other_group = self._group_indices[:, None] != self._group_indices
        self._absent_scores = self._compute_scores(
            distances, log_sizes, self._is_comparable & is_other_group, self._own_mask
        )

    def _compute_group_medians(self, distances: FloatArray) -> FloatArray:
        return np.column_stack([np.median(distances[:, rows], axis=1) for rows in self._members])

    def _compute_profiles(self, distances: FloatArray, usable_mask: BoolArray | bool) -> FloatArray:
        """Return (3, rows, columns): log distances to the powers 0, 1 and 2; 0 if unusable."""
        mask = (usable_mask & (distances > 0))[:, self._profile_columns]
        logs = np.log(np.where(mask, distances[:, self._profile_columns], 1))
        return np.array([mask, logs, logs**2])

    def _compute_profile_factors(
        self, distances: FloatArray, usable_mask: BoolArray | bool
    ) -> FloatArray:
        ones, logs, squares = self._compute_profiles(distances, usable_mask)
        other_ones, other_logs, other_squares = self._profiles.mT
        counts = np.maximum(ones @ other_ones, 1)
        means = (logs @ other_ones - ones @ other_logs) / counts
        variances = (squares @ other_ones + ones @ other_squares - 2 * logs @ other_logs) / counts
        variances = np.maximum(variances - means**2, _MIN_PROFILE_VARIANCE)
        factors: FloatArray = (variances / _PROFILE_VARIANCE) ** _PROFILE_EXPONENT
        return factors

    @cached_property
    def _size_unit(self) -> float:
        assert self._log_sizes is not None
        is_pair = self._is_comparable & (self._group_indices[:, None] == self._group_indices)
        differences = np.subtract.outer(self._log_sizes, self._log_sizes)[is_pair]
        typical = (
            np.sqrt(np.mean(differences**2)) if is_pair.any() else _DEFAULT_LOG_SIZE_DIFFERENCE
        )
        return _SIZE_TOLERANCE * max(float(typical), _MIN_LOG_SIZE_DIFFERENCE)

    def _compute_scores(
        self,
        distances: FloatArray,
        log_sizes: FloatArray | None,
        usable_mask: BoolArray | bool = True,
        absent_mask: BoolArray | bool = False,
    ) -> FloatArray:
        scales = self._scales[None]
        if len(self.groups) > 2:
            # The nearest group may be the specimen's own, and an absent one sorts last.
            medians = np.where(absent_mask, np.inf, self._compute_group_medians(distances))
            others = np.sort(medians, axis=1)[:, 1 : len(self.groups) - np.any(absent_mask)]
            scales = np.sqrt(scales * np.maximum(np.median(others, axis=1, keepdims=True), 1e-12))
        scores = np.maximum(distances / scales, _MIN_SCORE)
        scores *= self._compute_profile_factors(distances, usable_mask)
        if log_sizes is not None and self._log_sizes is not None:
            scores *= np.hypot(1, np.subtract.outer(log_sizes, self._log_sizes) / self._size_unit)
        scores = np.where(usable_mask, scores, np.inf)
        return np.column_stack([scores[:, rows].min(axis=1) for rows in self._members])

    @cached_property
    def within_scores(self) -> FloatArray:
        """Each reference's score for its own group: infinite if that has no other individual."""
        scores: FloatArray = self._present_scores[self._own_mask]
        return scores

    @cached_property
    def between_scores(self) -> FloatArray:
        """Each reference's best score when its group is left out."""
        scores: FloatArray = self._absent_scores.min(axis=1)
        return scores

    @cached_property
    def threshold(self) -> float:
        """The score below which `false_acceptance` of `between_scores` lie."""
        return self._select_threshold(self.between_scores)

    @property
    def max_accepted_score(self) -> float:
        """The lesser of `threshold` and the score whose typicality is `MIN_TYPICALITY`."""
        return _compute_limit(self.threshold, self.within_scores)

    def _select_threshold(self, between_scores: FloatArray) -> float:
        # A new score falls below this quantile with the stated probability.
        with np.errstate(invalid="ignore"):
            threshold = np.quantile(between_scores, self.false_acceptance, method="weibull")
        return float(np.nan_to_num(threshold, nan=np.inf))

    def assign_unknowns(
        self, distances: FloatArray, log_sizes: FloatArray | None = None
    ) -> Assignments:
        """Assign each row of `distances` (unknowns, references) to a group, or to none."""
        scores = self._compute_scores(distances, log_sizes)
        typicalities = _compute_typicalities(scores, self.within_scores)
        is_accepted = scores.min(axis=1) < self.max_accepted_score
        return Assignments(self.groups, scores, typicalities, is_accepted)

    @cached_property
    def error_rates(self) -> ErrorRates:
        """Test each group of the reference under the threshold and typicalities of the others."""
        present_mask, absent_mask = np.zeros((2, len(self._group_indices)), bool)
        best_scores = self._present_scores.min(axis=1)
        nearest_indices = self._absent_scores.argmin(axis=1)
        second_scores = np.partition(self._absent_scores, 1, axis=1)[:, 1]
        for index, rows in enumerate(self._members):
            is_other = self._group_indices != index
            between = np.where(nearest_indices == index, second_scores, self.between_scores)
            threshold = self._select_threshold(between[is_other])
            limit = _compute_limit(threshold, self.within_scores[is_other])
            present_mask[rows] = best_scores[rows] < limit
            absent_mask[rows] = self.between_scores[rows] < limit
        is_tested = np.isfinite(self.within_scores)
        is_right = self.within_scores <= best_scores
        return ErrorRates(
            int((is_tested & present_mask & is_right).sum()),
            int((is_tested & present_mask & ~is_right).sum()),
            int(is_tested.sum()),
            int(absent_mask.sum()),
            len(absent_mask),
        )

    def describe_rule(self) -> str:
        """Return the methods text of the rule, with its measured error rates."""
        rates = self.error_rates
        divisor = "the member's median distance to the other groups"
        if len(self.groups) > 2:
            divisor = "the geometric mean of the two specimens' median distances to other groups"
        text = (
            "An unknown's score for a group was its distance to the nearest member, divided by "
            f"{divisor}, and multiplied by the fourth root of the standard deviation, over 0.15, "
            "of the log ratios of their distances to the other references"
        )
        if self._log_sizes is not None:
            text += f", and by √(1 + (Δ/{self._size_unit:.2f})²) for their difference Δ in log size"
        text += (
            ". It was assigned to the group of least score if that was below "
            f"{self.threshold:.2f}, a threshold set for {100 * self.false_acceptance:g}% false "
            "acceptance by leaving out each group in turn"
        )
        if rates.tested_count:
            text += (
                f", and if its typicality was at least {MIN_TYPICALITY}. Typicality is the upper "
                "tail of Student's t for the log scores of the references in their own groups, "
                "pooled over groups"
            )
        return f"{text}. {self.describe_error_rates()}"

    def describe_error_rates(self) -> str:
        rates = self.error_rates
        text = (
            f"With their own group left out, {rates.falsely_accepted_count} of "
            f"{rates.reference_count} references were still assigned"
        )
        if rates.tested_count:
            text += (
                f"; with it present, {rates.correct_count} of {rates.tested_count} were assigned "
                f"correctly and {rates.wrong_count} wrongly"
            )
        return f"{text}."


def _fit_log_scores(within_scores: FloatArray) -> tuple[int, float, float]:
    """Return the degrees of freedom, centre and scale of the predictive t of a new log score."""
    logs = np.log(within_scores[np.isfinite(within_scores)])
    if not len(logs):
        return 1, np.nan, np.nan
    scale = max(float(logs.std()), _MIN_LOG_SCORE_SD) * np.sqrt(1 + 1 / len(logs))
    return max(len(logs) - 1, _MIN_DEGREES_OF_FREEDOM), float(logs.mean()), float(scale)


def _compute_typicalities(scores: FloatArray, within_scores: FloatArray) -> FloatArray:
    degrees_of_freedom, center, scale = _fit_log_scores(within_scores)
    typicalities: FloatArray = stdtr(degrees_of_freedom, (center - np.log(scores)) / scale)
    return typicalities


def _compute_limit(threshold: float, within_scores: FloatArray) -> float:
    degrees_of_freedom, center, scale = _fit_log_scores(within_scores)
    atypical_score = np.exp(center - scale * stdtrit(degrees_of_freedom, MIN_TYPICALITY))
    return float(np.fmin(threshold, atypical_score))
