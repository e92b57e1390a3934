"""Between-group axes and Gaussian classification, with leave-one-out in closed form.

Canonical variates are the between-group axes of variables that have unit covariance within groups.
Leaving out a specimen changes the means and the covariance only in the span of the means and that
specimen, so each fold has at most as many dimensions as there are groups.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy import special
from scipy.spatial.distance import cdist

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.numerics.rotation import find_nearest_rotation

from .cells import average_cells

TypicalityKind = Literal["predictive", "f", "chi_square"]

_RANK_TOLERANCE = 1e-10
# A refitted axis this close to its original is the same axis, and needs only its sign matched.
MIN_AXIS_COSINE = 0.95


@dataclass(frozen=True, eq=False)
class GroupAxes:
    """The principal axes of the group means of centred `values`, weighted by group size.

    `axes` is (axes, variables), and `variances` are those of the means along them.
    """

    values: FloatArray
    codes: IntArray
    axes: FloatArray
    variances: FloatArray

    @classmethod
    def from_values(cls, values: FloatArray, codes: IntArray) -> Self:
        weights = np.bincount(codes) / len(codes)
        weighted_means = average_cells(values, codes) * np.sqrt(weights)[:, None]
        _, singular_values, axes = np.linalg.svd(weighted_means, full_matrices=False)
        is_nonzero = singular_values**2 > _RANK_TOLERANCE**2 * np.vdot(values, values)
        if not is_nonzero.any():
            raise MorphoError("All groups have exactly the same mean, so no axis separates them.")
        axes = axes[is_nonzero][: len(weights) - 1]
        # The first group scores low, so that the same data give the same plot on any computer.
        axes *= np.where(axes @ weighted_means[0] > 0, -1, 1)[:, None]
        return cls(values, codes, axes, singular_values[: len(axes)] ** 2)

    @cached_property
    def scores(self) -> FloatArray:
        return self.values @ self.axes.T

    @cached_property
    def mean_scores(self) -> FloatArray:
        return average_cells(self.scores, self.codes)

    def leave_one_out(self, *, is_whitened: bool) -> Folds:
        """Return each specimen's fold. If `is_whitened`, each fold is whitened again."""
        codes, counts = self.codes, np.bincount(self.codes)
        rows, own_counts = np.arange(len(codes)), counts[codes]
        remainders = np.linalg.norm(self.values - self.scores @ self.axes, axis=1)
        points = np.column_stack([self.scores, remainders])
        full_means = np.pad(self.mean_scores, ((0, 0), (0, 1)))
        residuals = points - full_means[codes]
        offsets = full_means - points[:, None]
        offsets[rows, codes] -= residuals / (own_counts - 1)[:, None]
        if is_whitened:
            degrees_of_freedom = len(codes) - len(counts)
            factors = own_counts / (own_counts - 1) / degrees_of_freedom
            roots = np.sqrt(np.maximum(1 - factors * np.vecdot(residuals, residuals), 1e-12))
            gains = factors / (roots * (1 + roots))
            offsets += (offsets @ residuals[..., None]) * (gains[:, None] * residuals)[:, None]
            offsets *= np.sqrt((degrees_of_freedom - 1) / degrees_of_freedom)
        return Folds(offsets, counts - (codes[:, None] == np.arange(len(counts))))


@dataclass(frozen=True)
class Folds:
    """The `offsets` (specimens, groups, axes + 1) from each left-out specimen to the groups' means.

    `counts` (specimens, groups) are the groups' sizes without it.
    """

    offsets: FloatArray
    counts: IntArray

    @property
    def squared_distances(self) -> FloatArray:
        distances: FloatArray = np.vecdot(self.offsets, self.offsets)
        return distances

    def compute_scores(self, *, match_signs: bool = False) -> tuple[FloatArray, int]:
        """Return each specimen's scores on its fold's axes, and how many folds were rotated.

        The axes are rotated onto the full sample's, since axes of similar variance can change
        places. With `match_signs`, those that stay close only have their signs matched.
        """
        weights = (self.counts / self.counts.sum(axis=1, keepdims=True))[:, None]
        centers = weights @ self.offsets
        means = self.offsets - centers
        axes = np.linalg.eigh(weights * means.mT @ means)[1][..., :0:-1]
        cosines = axes[:, :-1].mT
        diagonals = np.diagonal(cosines, axis1=1, axis2=2)
        is_rotated = (np.abs(diagonals).min(axis=1) < MIN_AXIS_COSINE) | (not match_signs)
        transforms = np.sign(diagonals)[:, None] * np.eye(cosines.shape[1])
        transforms[is_rotated] = find_nearest_rotation(cosines[is_rotated], None)
        return (-centers @ axes @ transforms)[:, 0], int(is_rotated.sum())


def compute_whitening(scores: FloatArray, codes: IntArray) -> FloatArray:
    """Return the matrix that gives uncorrelated `scores` a unit pooled covariance within groups."""
    scales = np.linalg.norm(scores, axis=0)
    residuals = (scores - average_cells(scores, codes)[codes]) / scales
    fractions, vectors = np.linalg.eigh(residuals.T @ residuals)
    if fractions[0] < _RANK_TOLERANCE:
        raise MorphoError(
            "A variable, or a combination of variables, differs between the groups but is "
            "constant within each. Leave out any column that only codes the groups."
        )
    degrees_of_freedom = len(codes) - codes.max() - 1
    whitening: FloatArray = vectors * np.sqrt(degrees_of_freedom / fractions) / scales[:, None]
    return whitening


def compute_squared_distances(points: FloatArray, means: FloatArray) -> FloatArray:
    distances: FloatArray = cdist(points, means, "sqeuclidean")
    return distances


def compute_posteriors(squared_distances: FloatArray, priors: FloatArray) -> FloatArray:
    """Return the probability of each group, given Mahalanobis distances (rows, groups)."""
    posteriors: FloatArray = special.softmax(np.log(priors) - squared_distances / 2, axis=1)
    return posteriors


def compute_typicalities(
    squared_distances: FloatArray, counts: IntArray, variable_count: int, kind: TypicalityKind
) -> FloatArray:
    """Return the probability that a member of each group lies at least as far from its mean.

    `counts` are the groups' sizes. "predictive" is exact for a new normal specimen. "f" (Wilson
    1981) ignores the error of each group's mean, and "chi_square" that of the covariance too.
    """
    q, n = variable_count, counts.sum(axis=-1, keepdims=True)
    if kind == "chi_square":
        return np.asarray(special.chdtrc(q, squared_distances))
    if kind == "f":
        return np.asarray(
            special.fdtrc(q, n - q, squared_distances * n * (n - q) / (q * (n**2 - 1)))
        )
    within = n - counts.shape[-1]
    ratios = squared_distances * counts / (counts + 1) * (within - q + 1) / (within * q)
    return np.asarray(special.fdtrc(q, within - q + 1, ratios))
