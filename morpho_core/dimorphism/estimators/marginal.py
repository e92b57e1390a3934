"""A density on one axis: its peak, its probabilities and its highest-density intervals."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import make_interp_spline
from scipy.optimize import brentq

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.versioning import stored_as

type Intervals = list[tuple[float, float]]

_INITIAL_NODE_COUNT = 33
_MAX_BISECTIONS = 14
_TOLERANCE = 3e-5
_CELLS_BETWEEN_NODES = 32
# An interval whose log density is this far below the maximum has negligible mass.
_NEGLIGIBLE_LOG_DENSITY = 28


@dataclass(frozen=True, eq=False)
class MarginalDensity:
    """The log density of x, known at `nodes` of a smoother axis u, and splined between them.

    x = centre + scale·sinh(u), or scale·exp(u) when there is no centre.
    """

    nodes: Annotated[FloatArray, stored_as("nodes")]
    log_densities: Annotated[FloatArray, stored_as("log_densities")]
    centre: Annotated[float | None, stored_as("centre")]
    scale: Annotated[float, stored_as("scale")]

    @classmethod
    def from_log_density(
        cls,
        log_density: Callable[[FloatArray], FloatArray],
        bounds: tuple[float, float],
        centre: float | None,
        scale: float,
    ) -> Self:
        """Sample `log_density(u)`, bisecting intervals until the spline predicts midpoints."""
        nodes = np.linspace(*bounds, _INITIAL_NODE_COUNT)
        values = log_density(nodes)
        unresolved = np.arange(len(nodes) - 1)
        for _ in range(_MAX_BISECTIONS):
            midpoints = (nodes[unresolved] + nodes[unresolved + 1]) / 2
            exact = log_density(midpoints)
            errors = np.abs(make_interp_spline(nodes, values, 5)(midpoints) - exact)
            nodes = np.insert(nodes, unresolved + 1, midpoints)
            values = np.insert(values, unresolved + 1, exact)
            new_indices = unresolved + 1 + np.arange(len(unresolved))
            masses = values + _compute_log_jacobian(nodes, centre)
            drop = np.minimum(values.max() - values, masses.max() - masses)
            drop = drop[new_indices + np.array([[-1], [0], [1]])].min(axis=0)
            inaccurate = new_indices[errors > _TOLERANCE * (1 + drop**3)]
            if not len(inaccurate):
                break
            unresolved = np.sort(np.concatenate([inaccurate - 1, inaccurate]))
        masses = values + _compute_log_jacobian(nodes, centre)
        significant = np.flatnonzero(masses > masses.max() - _NEGLIGIBLE_LOG_DENSITY)
        retained = slice(max(significant[0] - 1, 0), significant[-1] + 2)
        return cls(nodes[retained], values[retained] - values.max(), centre, scale)

    @cached_property
    def _curve(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """x, the normalised density and the cumulative probability, on a fine grid."""
        node_count = len(self.nodes)
        positions = np.linspace(0, node_count - 1, (node_count - 1) * _CELLS_BETWEEN_NODES + 1)
        u = np.interp(positions, np.arange(node_count), self.nodes)
        density = np.exp(make_interp_spline(self.nodes, self.log_densities, 5)(u))
        mass = density * np.exp(_compute_log_jacobian(u, self.centre)) * self.scale
        cumulative = np.cumulative_sum(
            np.diff(u) * (mass[1:] + mass[:-1]) / 2, include_initial=True
        )
        return (
            transform_axis(u, self.centre, self.scale),
            density / cumulative[-1],
            cumulative / cumulative[-1],
        )

    @cached_property
    def peak(self) -> float:
        x, density, _ = self._curve
        peak_index = int(density.argmax())
        if peak_index in (0, len(x) - 1):
            return float(x[peak_index])
        (left, right), drops = (
            x[[peak_index - 1, peak_index + 1]] - x[peak_index],
            density[peak_index] - density,
        )
        slopes = drops[peak_index - 1] / left, drops[peak_index + 1] / right
        shift = (slopes[1] * left - slopes[0] * right) / (2 * (slopes[1] - slopes[0]))
        return float(x[peak_index] + shift)

    @property
    def support(self) -> tuple[float, float]:
        return float(self._curve[0][0]), float(self._curve[0][-1])

    def evaluate_pdf(self, x: ArrayLike) -> FloatArray:
        return np.asarray(np.interp(np.asarray(x, float), *self._curve[:2], left=0, right=0))

    def evaluate_cdf(self, x: ArrayLike) -> FloatArray:
        return np.asarray(np.interp(np.asarray(x, float), self._curve[0], self._curve[2]))

    def compute_quantile(self, probability: ArrayLike) -> FloatArray:
        x, _, cumulative = self._curve
        return np.asarray(np.interp(np.asarray(probability, float), cumulative, x))

    def compute_exceedance_probability(self, other: MarginalDensity) -> float:
        """Return the probability that a draw exceeds an independent draw from `other`."""
        x = np.union1d(self._curve[0], other._curve[0])
        return float(np.trapezoid(other.evaluate_cdf(x), self.evaluate_cdf(x)))

    def compute_hdi(self, level: float) -> Intervals:
        """Return the shortest set of intervals with total probability `level`."""
        if not 0 < level < 1:
            raise MorphoError(
                f"An interval's level lies between 0 and 1, as 0.95 does: not {level}."
            )
        if level not in self._hdi_cache:
            max_density = self._curve[1].max()

            def find_limits(z_score: float) -> FloatArray:
                """Find the crossings at the relative density of a normal curve at `z_score`."""
                return self._find_crossings(max_density * np.exp(-(z_score**2) / 2))

            def compute_excess_mass(z_score: float) -> float:
                cumulative = self.evaluate_cdf(find_limits(z_score)).tolist()
                return float(sum(cumulative[1::2]) - sum(cumulative[::2]) - level)

            limits = find_limits(
                brentq(compute_excess_mass, 0, 4 if compute_excess_mass(4) > 0 else 40, xtol=1e-7)
            ).tolist()
            self._hdi_cache[level] = list(zip(limits[::2], limits[1::2], strict=True))
        return list(self._hdi_cache[level])

    @cached_property
    def _hdi_cache(self) -> dict[float, Intervals]:
        return {}

    def _find_crossings(self, height: float) -> FloatArray:
        """Return the x at which the density crosses `height`, alternately up and down."""
        x, density, _ = self._curve
        above_mask = density > height
        cells = np.flatnonzero(above_mask[1:] != above_mask[:-1])
        fractions = (height - density[cells]) / (density[cells + 1] - density[cells])
        crossings = x[cells] + fractions * (x[cells + 1] - x[cells])
        return np.concatenate([x[:1][above_mask[:1]], crossings, x[-1:][above_mask[-1:]]])


def transform_axis(
    u: FloatArray, centre: FloatArray | float | None, scale: FloatArray | float
) -> FloatArray:
    """Convert the spline axis u to x."""
    if centre is None:
        return scale * np.exp(u)
    x: FloatArray = centre + scale * np.sinh(u)
    # The axis starts at a difference of exactly zero, despite rounding error.
    return np.where(x > 1e-12 * centre, x, 0.0)


def _compute_log_jacobian(u: FloatArray, centre: float | None) -> FloatArray:
    return u if centre is None else np.log(np.cosh(u))
