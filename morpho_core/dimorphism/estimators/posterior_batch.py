"""pdPeak for thousands of simulated samples at once, to the four decimals that a study needs."""

import numpy as np
from scipy.interpolate import make_interp_spline

from morpho_core.model.arrays import FloatArray, IntArray

from .joint import JointDensity, QuadratureAccuracy, standardize_logs
from .marginal import transform_axis
from .prior import SexPrior

_SEARCH_NODES = 11
_BISECTION_COUNT = 3
_CURVE_NODES, _CURVE_CELLS = 28, 600


class PosteriorBatch:
    """`logs` is (samples, N), and each specimen is male with probability one half."""

    def __init__(self, logs: FloatArray) -> None:
        z, self._log_sds = standardize_logs(logs)
        sample_size = z.shape[1]
        # ln r grows with N, and so does the error of reading it from a lattice.
        accuracy = QuadratureAccuracy(
            0.3 if sample_size <= 30 else 0.18, log_sd_step=1.4, neglected_mass=1e-4
        )
        self._joint = JointDensity(z, SexPrior(np.full(sample_size, 0.5)), accuracy)
        self._centres, self._widths = self._joint.find_best_split()
        self._sample_indices = np.arange(len(z))

    def compute_peak_ratios(self) -> FloatArray:
        """Every local maximum on a coarse grid is refined, since the highest can be narrow."""
        nodes = self._build_grid(
            self._joint.get_max_mean_difference() + self._widths / 2, _SEARCH_NODES
        )
        values = self._evaluate_log_density(self._sample_indices, nodes)
        padded = np.pad(values, ((0, 0), (1, 1)), mode="reflect")
        sample_indices, node_indices = np.nonzero(
            (values >= padded[:, :-2]) & (values >= padded[:, 2:])
        )
        u, step = nodes[sample_indices, node_indices], (nodes[:, 1] - nodes[:, 0])[sample_indices]
        offsets = np.arange(3)
        triples = padded[sample_indices[:, None], node_indices[:, None] + offsets]
        for _ in range(_BISECTION_COUNT):
            step /= 2
            midpoint_values = self._evaluate_log_density(
                sample_indices, u[:, None] + step[:, None] * [-1, 1]
            )
            refined_values = np.insert(triples, [1, 2], midpoint_values, axis=1)
            best = refined_values[:, 1:4].argmax(axis=1)
            u += (best - 1) * step
            triples = np.take_along_axis(refined_values, best[:, None] + offsets, axis=1)
        left, middle, right = triples.T
        shift = np.clip((right - left) / np.maximum(2 * (2 * middle - left - right), 1e-12), -1, 1)
        ranked = np.lexsort((middle + shift * (right - left) / 4, sample_indices))
        best_indices = ranked[np.cumsum(np.bincount(sample_indices)) - 1]
        differences = self._compute_differences(
            self._sample_indices, (u + shift * step)[best_indices, None]
        )
        return np.exp(differences[:, 0] * self._log_sds)

    def compute_covering_levels(self, ratio: float) -> FloatArray:
        """For each sample, the level of the smallest highest-density interval that holds it."""
        nodes = self._build_grid(self._joint.compute_difference_limit(), _CURVE_NODES)
        values = self._evaluate_log_density(self._sample_indices, nodes)
        cell_centres = (np.arange(_CURVE_CELLS) + 0.5) / _CURVE_CELLS
        spline = make_interp_spline(np.linspace(0, 1, nodes.shape[1]), np.eye(nodes.shape[1]), 5)
        curves = values @ spline(cell_centres).T
        first, span = nodes[:, :1], nodes[:, -1:] - nodes[:, :1]
        target_positions = np.clip(
            (self._transform_differences(np.log(ratio) / self._log_sds)[:, None] - first) / span,
            0,
            1,
        )
        heights = np.vecdot(values, spline(target_positions[:, 0]))
        mass = np.exp(curves - values.max(axis=1, keepdims=True)) * np.cosh(
            first + span * cell_centres
        )
        levels: FloatArray = np.vecdot(mass, curves > heights[:, None]) / mass.sum(axis=1)
        return levels

    def _transform_differences(self, differences: FloatArray | float) -> FloatArray:
        return np.arcsinh((differences - self._centres) / self._widths)

    def _build_grid(self, max_differences: FloatArray, node_count: int) -> FloatArray:
        node_count += min(self._joint.sample_size // 16, 20)
        return np.linspace(
            self._transform_differences(0),
            self._transform_differences(max_differences),
            node_count,
            axis=1,
        )

    def _compute_differences(self, sample_indices: IntArray, u: FloatArray) -> FloatArray:
        return transform_axis(
            u, self._centres[sample_indices, None], self._widths[sample_indices, None]
        )

    def _evaluate_log_density(self, sample_indices: IntArray, u: FloatArray) -> FloatArray:
        repeated_indices = np.repeat(sample_indices, u.shape[1])
        return self._joint.evaluate_log_difference_density(
            self._compute_differences(sample_indices, u).ravel(), repeated_indices
        ).reshape(u.shape)
