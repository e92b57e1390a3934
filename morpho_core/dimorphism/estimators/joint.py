"""The joint posterior of Sasaki et al. (2021), summed exactly over all assignments of sex.

On standardised logs z, let k be the male mean minus the female mean, σ the within-sex SD, and
t = k/σ². Split j labels the j largest specimens male. It has the difference k_j, the within-sex
sum of squares D_j, and c_j = j(N − j)/N. With the overall mean integrated out,

    p(k, σ) ∝ σ^(1−N) Σ_j r_j(t) exp(−[D_j + c_j (k − k_j)²] / 2σ²),

where r_j(t) sums prior weight × exp(t·(subset sum − top-j sum)) over the subsets of size j. Every
term is positive, so the tails keep their precision. ln r is tabulated on a lattice of asinh t.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import gammainccinv, gammaincinv, logit

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.progress import SILENT, Progress

from .kernels import STENCIL_SIZE, fill_inclusion_sums, fill_log_subset_sums, integrate_over_log_sd
from .prior import SexPrior

# Kernels return after about this many terms, so that a job can be cancelled.
_TERM_BATCH_SIZE = 50_000_000
_PANEL_NODES, _PANEL_WEIGHTS = np.polynomial.legendre.leggauss(10)
_PANEL_WIDTH_IN_SDS = 6


@dataclass(frozen=True)
class QuadratureAccuracy:
    """The lattice's step, the step in ln σ as a multiple of its SD, and the neglected mass."""

    lattice_step: float
    log_sd_step: float
    neglected_mass: float


FULL_ACCURACY = QuadratureAccuracy(lattice_step=0.15, log_sd_step=1.1, neglected_mass=1e-10)


def standardize_logs(logs: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each row scaled to mean 0 and SD 1 (divisor N), and the original SDs."""
    centred = logs - logs.mean(axis=-1, keepdims=True)
    sds = np.sqrt(np.mean(centred**2, axis=-1))
    return centred / sds[..., None], sds


def _accumulate_sums_of_squares(z: FloatArray) -> FloatArray:
    """Return the sum of squares of each prefix, by Welford's numerically stable update."""
    counts = np.arange(1, z.shape[1])
    increments = (z[:, 1:] - np.cumsum(z, axis=1)[:, :-1] / counts) ** 2 * (counts / (counts + 1))
    return np.concatenate([np.zeros((len(z), 1)), np.cumsum(increments, axis=1)], axis=1)


def _tabulate_splits(z: FloatArray, male_counts: IntArray, prior: SexPrior) -> FloatArray:
    """Return D_j, c_j, k_j and the log prior weight, as (samples, 4, splits)."""
    sample_size = z.shape[1]
    female_counts = sample_size - male_counts
    squares = _accumulate_sums_of_squares(z)[:, male_counts - 1]
    squares += _accumulate_sums_of_squares(z[:, ::-1])[:, female_counts - 1]
    balance = male_counts * female_counts / sample_size
    differences = np.cumsum(z, axis=1)[:, male_counts - 1] / balance
    log_weights = prior.compute_log_weights(male_counts.astype(float))
    rows = np.broadcast_arrays(squares, balance, differences, log_weights)
    return np.ascontiguousarray(np.stack(rows, axis=1))


class JointDensity:
    """The unnormalised density p(k, σ) of each row of `z`, (samples, N) standardised logs."""

    def __init__(
        self,
        z: FloatArray,
        prior: SexPrior,
        accuracy: QuadratureAccuracy = FULL_ACCURACY,
        progress: Progress = SILENT,
    ) -> None:
        self.sample_size = z.shape[1]
        self.ranges = np.ptp(z, axis=1)
        self._accuracy, self._progress, self._evidence = accuracy, progress, prior.evidence

        # Known males come first and known females last, so every split keeps their sexes.
        known_males, known_females = prior.evidence == 1, prior.evidence == 0
        order = np.argsort(np.where(known_males, -np.inf, np.where(known_females, np.inf, -z)))
        z = np.take_along_axis(z, order, axis=1)
        start, stop = int(known_males.sum()), self.sample_size - int(known_females.sum())
        self._unsexed_indices, self._z = order[:, start:stop], z[:, start:stop]
        self._log_odds = logit(prior.evidence)[self._unsexed_indices]

        male_counts = np.arange(max(start, 1), min(stop, self.sample_size - 1) + 1)
        columns = male_counts - start
        self._first_column = int(columns[0])
        self._splits = _tabulate_splits(z, male_counts, prior)
        self._lattice = float(self.ranges.max()) / 3, accuracy.lattice_step
        self._table = self._tabulate_log_sums(np.zeros((1, 1)))
        self._log_prior_margin = self._compute_log_prior_margin(columns)

    def _compute_log_prior_margin(self, columns: IntArray) -> float:
        """Bound the log prior of all assignments relative to that of any single split."""
        log_weights = self._splits[:, 3]
        log_total = np.logaddexp.reduce(log_weights[0] + self._table[0, 0, columns])
        split_log_priors = log_weights + _accumulate_from_zero(self._log_odds)[:, columns]
        return float(log_total - split_log_priors.min() - np.log(self._accuracy.neglected_mass))

    def find_best_split(self) -> tuple[FloatArray, FloatArray]:
        """Return each sample's k at its least-squares split, and the minimum peak width there."""
        squares, balance, differences = self._clip_splits()
        best = np.arange(len(differences)), squares.argmin(axis=1)
        return differences[best], np.sqrt(squares[best] / balance[best] / (self.sample_size - 1))

    def get_max_mean_difference(self) -> FloatArray:
        """Return the largest k of any assignment, which bounds the mode."""
        max_differences: FloatArray = self._splits[:, 2].max(axis=1)
        return max_differences

    def compute_difference_limit(self) -> FloatArray:
        """Return the k beyond which the mass is negligible. The tail decays as k^(3−N)."""
        tail_factor = self._accuracy.neglected_mass ** (-1 / (self.sample_size - 3))
        limits: FloatArray = 2 * self.ranges * tail_factor
        return limits

    def compute_log_sd_range(self) -> tuple[float, float]:
        """Return the integration limits of ln σ for the first sample."""
        low, high = self._compute_log_sd_limits((self.sample_size - 3) / 2)
        return low + np.log(self._clip_splits()[0].min()) / 2, high + np.log(self.sample_size) / 2

    def evaluate_log_density(self, differences: FloatArray, log_sds: FloatArray) -> FloatArray:
        """Evaluate ln p(k, σ) for the first sample."""
        differences, log_sds = np.broadcast_arrays(differences, log_sds)
        ones = np.ones(differences.size, np.int64)
        sums = self._sum_density(ones - 1, differences.flatten(), log_sds.flatten(), ones)
        return sums.reshape(differences.shape) - log_sds

    def evaluate_log_difference_density(
        self, differences: FloatArray, sample_indices: IntArray | None = None
    ) -> FloatArray:
        """Evaluate ln p(k) for the samples in `sample_indices`, by default the first."""
        if sample_indices is None:
            sample_indices = np.zeros(len(differences), np.int64)
        sums = self._sum_density(
            sample_indices, differences, *self._compute_log_sd_nodes(sample_indices, differences)
        )
        return sums + float(np.log(self._stride))

    def evaluate_log_sd_density(
        self, log_sds: FloatArray, support: tuple[float, float]
    ) -> FloatArray:
        """Evaluate ln p(σ) for the first sample, integrating k over `support`."""
        squares, balance, differences, _ = self._splits[0]
        sds = np.exp(log_sds)[:, None]
        square_margin = self._clip_splits()[0].min() + 2 * self._log_prior_margin * sds**2 - squares
        radii = np.where(square_margin > 0, np.sqrt(np.abs(square_margin) / balance), -np.inf)
        low, high = (differences - radii).min(axis=1), (differences + radii).max(axis=1)
        min_width = 2 * sds[:, 0] / np.sqrt(self.sample_size)
        low = np.clip(low, support[0], np.maximum(support[0], support[1] - min_width))
        width = np.maximum(np.minimum(high, support[1]) - low, min_width)
        # Gauss-Legendre panels, since a prior can tilt the density at k = 0.
        panels = np.ceil(width / min_width / _PANEL_WIDTH_IN_SDS).astype(np.int64)
        sd_indices, starts = np.repeat(np.arange(len(sds)), panels), np.cumsum(panels) - panels
        step = (width / panels)[sd_indices, None]
        panel_indices = np.arange(len(sd_indices)) - starts[sd_indices]
        panel_positions = panel_indices[:, None] + (_PANEL_NODES + 1) / 2
        terms = self.evaluate_log_density(
            low[sd_indices, None] + step * panel_positions, log_sds[sd_indices, None]
        )
        terms += np.log(step * _PANEL_WEIGHTS)
        density: FloatArray = np.logaddexp.reduceat(terms.ravel(), starts * len(_PANEL_NODES))
        return density

    def compute_male_probabilities(
        self, differences: FloatArray, mass_fractions: FloatArray
    ) -> FloatArray:
        """Average the first sample's P(male) over `differences`, weighted by `mass_fractions`."""
        probabilities, unsexed_count = self._evidence.copy(), self._z.shape[1]
        if unsexed_count == 0:
            return probabilities
        sample_indices = np.zeros(len(differences), np.int64)
        nodes = self._compute_log_sd_nodes(sample_indices, differences)
        divisors = self._sum_density(sample_indices, differences, *nodes) - np.log(mass_fractions)
        table_weights = np.zeros(self._table.shape[1:])
        self._sum_density(sample_indices, differences, *nodes, divisors, table_weights)
        rows = np.flatnonzero(np.abs(table_weights).sum(axis=1) > 1e-6)
        cell_weights = table_weights[rows]

        tilted = self._compute_tilts(rows)[:, None] * self._z[0]
        thresholds = tilted + np.diff(self._table[0, rows])
        log_weights = tilted + self._log_odds[0]
        order = np.argsort(-log_weights, axis=1)
        log_weights = np.take_along_axis(log_weights, order, axis=1)
        # Specimens far from every probable threshold have a probability of 0 or 1.
        probable_counts = np.flatnonzero(np.abs(cell_weights).sum(axis=0) > 1e-12)
        bounds = thresholds[
            :, np.clip([probable_counts[-1], probable_counts[0] - 1], 0, unsexed_count - 1)
        ]
        log_weights = np.clip(log_weights, bounds[:, :1] - 15, bounds[:, 1:] + 15)
        sums = np.empty_like(log_weights)
        for batch in self._iterate_batches(len(rows), unsexed_count**2):
            fill_inclusion_sums(
                log_weights[batch], thresholds[batch], cell_weights[batch], sums[batch]
            )
        totals = np.bincount(order.ravel(), sums.ravel()) / cell_weights.sum()
        probabilities[self._unsexed_indices[0]] = np.clip(totals, 0, 1)
        return probabilities

    def _clip_splits(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return D, c and k with k clipped at 0: known sexes can make it negative."""
        squares, balance, differences, _ = self._splits.transpose(1, 0, 2)
        return (
            squares + balance * np.minimum(differences, 0) ** 2,
            balance,
            np.maximum(differences, 0),
        )

    def _compute_log_sd_limits(self, shape: float) -> tuple[float, float]:
        """The range of ln σ for a sum of squares of 1, where 1/2σ² has a gamma distribution."""
        low, high = (
            inverse(shape, self._accuracy.neglected_mass) for inverse in (gammainccinv, gammaincinv)
        )
        return -np.log(2 * low) / 2, -np.log(2 * high) / 2

    @property
    def _stride(self) -> float:
        return float(self._accuracy.log_sd_step / np.sqrt(2 * self.sample_size + 8))

    def _compute_log_sd_nodes(
        self, sample_indices: IntArray, differences: FloatArray
    ) -> tuple[FloatArray, IntArray]:
        """Return the first quadrature node in ln σ and the node count, for each difference."""
        squares = self._splits[:, 2].T.take(sample_indices, axis=1)
        squares -= differences
        squares *= squares
        squares *= self._splits[0, 1, :, None]
        squares += self._splits[:, 0].T.take(sample_indices, axis=1)
        min_log_squares, shape = np.log(squares.min(axis=0)), self.sample_size / 2 - 1
        max_log_squares = np.minimum(
            min_log_squares + self._log_prior_margin / shape,
            np.log(self.sample_size * (1 + differences / 2) ** 2),
        )
        low, high = self._compute_log_sd_limits(shape)
        node_counts = np.ceil(((max_log_squares - min_log_squares) / 2 + high - low) / self._stride)
        return min_log_squares / 2 + low, node_counts.astype(np.int64)

    def _sum_density(
        self,
        sample_indices: IntArray,
        differences: FloatArray,
        first_log_sds: FloatArray,
        node_counts: IntArray,
        divisors: FloatArray | None = None,
        cell_weights: FloatArray | None = None,
    ) -> FloatArray:
        self._extend_table(float(np.max(differences * np.exp(-2 * first_log_sds))))
        sums = np.empty(len(differences)) if divisors is None else divisors
        cell_weights = np.empty((0, 0)) if cell_weights is None else cell_weights
        width = self._table.shape[2]
        model = self._table, self._lattice, self._splits, self._first_column, 2.0 - self.sample_size
        work = np.empty((3, width + STENCIL_SIZE))
        for batch in self._iterate_batches(len(differences), int(node_counts.max()) * width):
            nodes = (
                sample_indices[batch],
                differences[batch],
                first_log_sds[batch],
                node_counts[batch],
                self._stride,
            )
            arguments = (*model, *nodes, sums[batch], cell_weights, work)
            integrate_over_log_sd(*arguments)
        return sums

    def _iterate_batches(self, item_count: int, terms_per_item: int) -> Iterator[slice]:
        step = max(1, _TERM_BATCH_SIZE // max(terms_per_item, 1))
        for start in range(0, item_count, step):
            self._progress.check_cancelled()
            yield slice(start, start + step)

    def _compute_tilts(self, rows: IntArray) -> FloatArray:
        tilts: FloatArray = np.sinh(rows * self._lattice[1]) / self._lattice[0]
        return tilts

    def _extend_table(self, tilt: float) -> None:
        """Extend the table of ln r so that it can be interpolated at `tilt`."""
        row_count = (
            int(np.arcsinh(tilt * self._lattice[0]) / self._lattice[1]) + STENCIL_SIZE // 2 + 2
        )
        tilts = self._compute_tilts(np.arange(self._table.shape[1], max(row_count, STENCIL_SIZE)))
        if len(tilts):
            batches = self._iterate_batches(len(tilts), self._z.size * self.sample_size // 4)
            new_rows = (self._tabulate_log_sums(tilts[batch, None]) for batch in batches)
            self._table = np.concatenate([self._table, *new_rows], axis=1)

    def _tabulate_log_sums(self, tilts: FloatArray) -> FloatArray:
        """ln r, as (samples, tilts, males among the unsexed), without the sex ratio's weight."""
        log_weights = tilts * self._z[:, None]
        if not self._log_odds.any():
            return _compute_log_subset_sums(log_weights)
        sorted_log_weights = -np.sort(-(log_weights + self._log_odds[:, None]))
        offsets = _accumulate_from_zero(sorted_log_weights - log_weights)
        return _compute_log_subset_sums(sorted_log_weights) + offsets


def _compute_log_subset_sums(log_weights: FloatArray) -> FloatArray:
    sample_count, tilt_count, unsexed_count = log_weights.shape
    sums = np.empty((sample_count * tilt_count, unsexed_count + 1))
    fill_log_subset_sums(
        log_weights.reshape(len(sums), unsexed_count), sums, np.empty((3, unsexed_count + 1))
    )
    return sums.reshape(sample_count, tilt_count, unsexed_count + 1)


def _accumulate_from_zero(steps: FloatArray) -> FloatArray:
    """Running sums along the last axis, beginning with the empty one."""
    return np.cumulative_sum(steps, axis=-1, include_initial=True)
