"""The elastic map between two roughly aligned surfaces, and the distances that it defines.

A smooth field deforms each surface halfway toward the other, and samples are matched there. The
fit is thus symmetric, and gives the maps in both directions.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import eigh
from scipy.spatial.distance import cdist

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.numerics.rotation import fit_rotation

from .matching import SurfaceOperand, compute_features, rotate_features, standardize_curvatures
from .sampled_surface import SAMPLE_COUNT, SurfaceSamples

# Stored maps are weights of these kernels: changing the next three changes the project format.
KNOT_COUNT = 96
_KNOT_WIDTH = 0.12
_LINEAR_KERNEL_WEIGHT = 10.0

_SAMPLE_COUNTS = (256,) * 7 + (512,) * 5 + (SAMPLE_COUNT,) * 2
_WIDTHS = np.geomspace(0.03, 0.013, len(_SAMPLE_COUNTS))
_STIFFNESS = np.geomspace(1e-2, 2e-4, len(_SAMPLE_COUNTS))
_OVERRELAXATION = 1.5
# The Sinkhorn exponent: 0 allows many-to-one matches, and 1 requires equal matched areas.
_BALANCE = 0.7
# The extra mass of high-curvature samples: cusps and notches indicate homology best.
_SALIENCE_WEIGHT = 0.25
_FINAL_WIDTH = 0.015
_DISPLACEMENT_WEIGHT = 0.3
# Keeps the distance finite between two fragments that share nothing.
_MIN_SHARED_WEIGHT = 1e-6


def compute_warp_kernels(points: FloatArray, samples: SurfaceSamples) -> FloatArray:
    """Return the (points, knots) kernel matrix, whose product with weights gives displacements."""
    knots = samples.points[:KNOT_COUNT]
    gaussians = np.exp(cdist(points, knots, "sqeuclidean") / (-2 * _KNOT_WIDTH**2))
    kernels: FloatArray = gaussians + _LINEAR_KERNEL_WEIGHT * (1 + points @ knots.T)
    return kernels


@dataclass(frozen=True)
class ElasticWarp:
    """Maps normalized points on the `source` surface to close to the target surface."""

    source: SurfaceSamples
    rotation: FloatArray
    weights: FloatArray

    def __call__(self, points: FloatArray) -> FloatArray:
        return (points + compute_warp_kernels(points, self.source) @ self.weights) @ self.rotation


@dataclass(frozen=True)
class PairFit:
    """The (2, knots, 3) `weights` of the forward and backward warps, and the two distances."""

    weights: FloatArray
    elastic: float
    cp: float


@dataclass(frozen=True)
class _DeformationModes:
    """An orthonormal basis of smooth fields on a surface, with each field's compliance."""

    at_samples: FloatArray
    kernel_weights: FloatArray
    compliances: FloatArray


class ElasticOperand(SurfaceOperand):
    """The per-surface quantities of the elastic fit, cached for all of the surface's pairs."""

    @cached_property
    def features(self) -> FloatArray:
        return compute_features(self.samples)

    @cached_property
    def cell_indices(self) -> dict[int, IntArray]:
        return {
            sample_count: self.samples.assign_cells(sample_count)
            for sample_count in set(_SAMPLE_COUNTS)
        }

    @cached_property
    def masses(self) -> dict[int, FloatArray]:
        salience = 1 + _SALIENCE_WEIGHT * (standardize_curvatures(self.samples) ** 2).sum(axis=1)
        mass = self.samples.areas * salience / (self.samples.areas @ salience)
        return {
            sample_count: np.bincount(cell_indices, mass, sample_count).astype(np.float32)
            for sample_count, cell_indices in self.cell_indices.items()
        }

    @cached_property
    def modes(self) -> _DeformationModes:
        kernels = compute_warp_kernels(self.samples.points, self.samples)
        bending = kernels[:KNOT_COUNT] + 1e-6 * np.eye(KNOT_COUNT)
        compliances, weights = eigh(kernels.T * self.masses[SAMPLE_COUNT] @ kernels, bending)
        compliances = np.maximum(compliances, 1e-9)
        weights /= np.sqrt(compliances)
        return _DeformationModes(
            np.ascontiguousarray((kernels @ weights).T, np.float32), weights, compliances
        )

    @cached_property
    def self_matches(self) -> list[FloatArray]:
        """The matches of the surface with itself at each step, then its final matches.

        Soft matches are biased away from crests and boundaries; subtracting these cancels the bias.
        """
        solver = _ElasticSolver(self, self, np.eye(3))
        matches = [solver.match_samples(step)[0] for step in range(len(_SAMPLE_COUNTS))]
        return [*matches, solver.compute_final_matches()[0]]


class _ElasticSolver:
    """The state of two surfaces deforming toward each other, in the second one's frame."""

    def __init__(self, first: ElasticOperand, second: ElasticOperand, rotation: FloatArray) -> None:
        self.operands = first, second
        self.rotations = np.array([rotation, np.eye(3)], np.float32)
        self.features = rotate_features(first.features, rotation), second.features
        self.modes = first.modes.at_samples, second.modes.at_samples
        self.compliances = np.array(
            [[first.modes.compliances], [second.modes.compliances]], np.float32
        )
        self.coefficients: FloatArray = np.zeros((2, 3, KNOT_COUNT), np.float32)
        self.log_scalings = np.zeros((2, SAMPLE_COUNT), np.float32)

    def match_samples(self, step: int) -> FloatArray:
        from .matching_kernels import match_at_midpoint

        first, second = self.operands
        sample_count = _SAMPLE_COUNTS[step]
        masses = first.masses[sample_count], second.masses[sample_count]
        cell_indices = first.cell_indices[sample_count], second.cell_indices[sample_count]
        state = self.coefficients, self.log_scalings
        return match_at_midpoint(
            self.features, self.modes, masses, cell_indices, *state, _WIDTHS[step], _BALANCE
        )

    def update_deformation(self, step: int) -> None:
        sample_count = _SAMPLE_COUNTS[step]
        step_size = _OVERRELAXATION if step < len(_SAMPLE_COUNTS) - 1 else 1
        matches = self.match_samples(step)
        for side, operand in enumerate(self.operands):
            residuals = matches[side] - self.rotations[side].T @ operand.self_matches[step]
            residuals *= step_size * operand.masses[sample_count]
            self.coefficients[side] += residuals @ self.modes[side][:, :sample_count].T
        self.coefficients *= self.compliances / (self.compliances + _STIFFNESS[step])

    def compute_final_matches(self) -> list[FloatArray]:
        """Return each side's (12, samples) offsets to its matches.

        Rows 0 to 7 are offsets in deformed features, rows 8 to 10 in undeformed positions, and row
        11 in the indicator of preservation.
        """
        from .matching_kernels import compute_soft_match_sums

        deformed, values, weighted = [], [], []
        for side, operand in enumerate(self.operands):
            features = self.features[side].copy()
            features[:3] += self.coefficients[side] / 2 @ self.modes[side]
            deformed.append(features)
            indicators = operand.samples.preserved_mask, np.ones(SAMPLE_COUNT, bool)
            values.append(np.vstack([features, self.features[side][:3], *indicators]))
            weighted.append(values[side] * operand.masses[SAMPLE_COUNT])
        sums = compute_soft_match_sums(
            (deformed[0], deformed[1]), (weighted[0], weighted[1]), _FINAL_WIDTH
        )
        return [sums[side][:-1] / sums[side][-1] - values[side][:-1] for side in range(2)]


def fit_pair(first: ElasticOperand, second: ElasticOperand, rotation: FloatArray) -> PairFit:
    """Fit the elastic map, given a `rotation` for which `first @ rotation` is near `second`.

    The distances cover only what both surfaces preserve.
    """
    is_partial = any(operand.samples.estimated_mask is not None for operand in (first, second))
    solver = _ElasticSolver(first, second, rotation)
    for step in range(len(_SAMPLE_COUNTS)):
        solver.update_deformation(step)

    final_matches = solver.compute_final_matches()
    mismatch, displacement, weights = 0.0, 0.0, []
    for side, operand in enumerate(solver.operands):
        offsets, bias = final_matches[side], operand.self_matches[-1]
        inverse_rotation, samples = solver.rotations[side].T, operand.samples
        residuals = rotate_features(offsets[:8], inverse_rotation) - bias[:8]
        images = samples.points + offsets[8:11].T @ inverse_rotation - bias[8:11].T
        areas = samples.areas
        if is_partial:
            areas = areas * (samples.preserved_mask * (1 + offsets[11]) + _MIN_SHARED_WEIGHT)
            areas /= areas.sum()
            # The size of a damaged surface is an estimate, so the shared part sets the scale.
            images *= _compute_radius(samples.points, areas) / _compute_radius(images, areas)
        mismatch += float((residuals**2).sum(axis=0) @ areas) / 2
        displacement += compute_procrustes_residual(samples.points, images, areas) / 2
        coefficients = solver.coefficients[side]
        weights.append(operand.modes.kernel_weights @ coefficients.T @ inverse_rotation)
    elastic = np.sqrt(mismatch + _DISPLACEMENT_WEIGHT * displacement)
    return PairFit(np.array(weights), float(elastic), float(np.sqrt(displacement)))


def _compute_radius(points: FloatArray, areas: FloatArray) -> float:
    return float(np.sqrt((areas @ (points - areas @ points) ** 2).sum()))


def compute_procrustes_residual(points: FloatArray, images: FloatArray, areas: FloatArray) -> float:
    """Return the area-weighted mean squared distance after rigid alignment, reflection allowed."""
    points, images = points - areas @ points, images - areas @ images
    residuals = (
        points @ fit_rotation(points * areas[:, None], images, allow_reflection=True) - images
    )
    return float(areas @ (residuals**2).sum(axis=1))
