"""A linear discriminant model of the leading principal components."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_count
from morpho_core.model.versioning import stored_as
from morpho_core.morphometrics.common.response import compute_principal_axes
from morpho_core.statistics.cells import average_cells
from morpho_core.statistics.discriminant import (
    Folds,
    GroupAxes,
    compute_posteriors,
    compute_squared_distances,
    compute_typicalities,
    compute_whitening,
)

from .settings import CvaSettings

_MIN_SPECIMENS_PER_COMPONENT = 3
_VARIANCE_FRACTION = 0.95


@dataclass(frozen=True)
class Membership:
    """Squared Mahalanobis distances to each group, and their probabilities: all (rows, groups)."""

    squared_distances: Annotated[FloatArray, stored_as("squared_distances")]
    posteriors: Annotated[FloatArray, stored_as("posteriors")]
    typicalities: Annotated[FloatArray, stored_as("typicalities")]

    @property
    def assigned_codes(self) -> IntArray:
        codes: IntArray = self.posteriors.argmax(axis=1)
        return codes


class DiscriminantModel:
    """Gaussian groups with one covariance, fitted to `values` (individuals, variables).

    With `is_strict`, more components than the data allow are an error, not reduced.
    """

    def __init__(
        self, values: FloatArray, codes: IntArray, settings: CvaSettings, *, is_strict: bool = True
    ) -> None:
        self._settings, self._codes, self._counts = settings, codes, np.bincount(codes)
        self.mean = values.mean(axis=0)
        self._centered = values - self.mean
        principal_axes = compute_principal_axes(self._centered)
        scores = self._centered @ principal_axes.T
        variances = scores.var(axis=0)
        self.component_count = count = self._choose_component_count(variances, is_strict)
        self.variance_fraction = float(variances[:count].sum() / variances.sum())
        self.component_scores = scores[:, :count]
        whitening = compute_whitening(self.component_scores, codes)
        self._transform = principal_axes[:count].T @ whitening
        self.canonical = GroupAxes.from_values(self.component_scores @ whitening, codes)

    def _choose_component_count(self, variances: FloatArray, is_strict: bool) -> int:
        specimen_count, group_count = len(self._codes), len(self._counts)
        if requested := self._settings.component_count:
            max_count = min(len(variances), specimen_count - group_count - 1)
            if requested > max_count and is_strict:
                raise MorphoError(
                    f"{requested} principal components are too many: {specimen_count} individuals "
                    f"in {group_count} groups, varying in "
                    f"{format_count(len(variances), 'dimension')}, allow at most {max_count}."
                )
            return min(requested, max_count)
        max_count = max(1, (specimen_count - group_count) // _MIN_SPECIMENS_PER_COMPONENT)
        if len(variances) <= max_count:
            return len(variances)
        fractions = variances.cumsum() / variances.sum()
        return min(max_count, int(np.searchsorted(fractions, _VARIANCE_FRACTION)) + 1)

    @property
    def coefficients(self) -> FloatArray:
        """(canonical variates, variables): the weights of the centred variables."""
        return self.canonical.axes @ self._transform.T

    @cached_property
    def folds(self) -> Folds:
        return self.canonical.leave_one_out(is_whitened=True)

    @cached_property
    def cross_validated(self) -> Membership:
        return self._build_membership(self.folds.squared_distances, self.folds.counts)

    @property
    def accuracy(self) -> float:
        return float((self.cross_validated.assigned_codes == self._codes).mean())

    def classify_variables(self, variables: FloatArray) -> Membership:
        points = (variables - self.mean) @ self._transform
        means = self.canonical.mean_scores @ self.canonical.axes
        return self._build_membership(compute_squared_distances(points, means), self._counts)

    def compute_overall_typicalities(self, variables: FloatArray) -> FloatArray:
        """Return, for each group, the rank of one specimen's distance among the members' own.

        A specimen can differ from every group in directions that the leading components lack. This
        Mahalanobis distance has all directions, with a ridge, and members are left out in turn.
        """
        means, axes, shrinkages, member_distances = self._ridge_metric
        offsets = variables - self.mean - means
        distances = np.vecdot(offsets, offsets) - (offsets @ axes.T) ** 2 @ shrinkages
        distances *= self._counts / (self._counts + 1)
        counts = (member_distances >= distances[:, None]).sum(axis=1)
        typicalities: FloatArray = (1 + counts) / (1 + len(member_distances))
        return typicalities

    @cached_property
    def _ridge_metric(self) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
        means = average_cells(self._centered, self._codes)
        residuals = self._centered - means[self._codes]
        axes = compute_principal_axes(residuals)
        squares = (residuals @ axes.T) ** 2
        sums = squares.sum(axis=0)
        ridge = np.median(sums)
        leverages = (
            squares @ (1 / (sums + ridge)) * (self._counts / (self._counts - 1))[self._codes]
        )
        return means, axes, sums / (sums + ridge), ridge * leverages / (1 - leverages)

    def _build_membership(self, squared_distances: FloatArray, counts: IntArray) -> Membership:
        is_equal = self._settings.priors == "equal"
        priors = np.ones(len(self._counts)) if is_equal else self._counts / len(self._codes)
        kind, variable_count = self._settings.typicality, self.component_count
        return Membership(
            squared_distances,
            compute_posteriors(squared_distances, priors),
            compute_typicalities(squared_distances, counts, variable_count, kind),
        )
