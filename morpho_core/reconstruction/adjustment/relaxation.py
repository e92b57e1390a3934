"""Minimising the bending energy of constrained landmarks, relative to a target."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import inv
from scipy.linalg.lapack import dposv

from morpho_core.landmarks.procrustes import (
    center_points,
    count_spanned_dimensions,
    normalize_shapes,
)
from morpho_core.landmarks.spline import build_spline_system
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import Progress

from .sliding_constraints import LocalGeometry, SlidingConstraint

_MAX_ITERATIONS = 300
# Fractions of the RMS radius.
_MAX_STEP_LENGTH = 0.05
FINAL_TOLERANCE = 1e-4
PRELIMINARY_TOLERANCE = 1e-3
# The number of matrix entries that fit in the processor's cache.
_CACHE_ENTRY_COUNT = 1 << 15
# Keeps the system regular when two of the target's landmarks coincide.
_NUGGET = 1e-9


class BendingEnergy:
    """The energy of the thin plate spline from `target`. `matrix` is that of Bookstein (1991)."""

    def __init__(self, target: FloatArray) -> None:
        landmark_count, dimensions = target.shape
        if count_spanned_dimensions(target) < dimensions:
            raise MorphoError(
                "These landmarks lie flat, so they have no bending energy in "
                f"{dimensions}D. Add a landmark away from the others."
            )
        self.target = normalize_shapes(target)
        system = build_spline_system(self.target)
        system[np.diag_indices(landmark_count)] += _NUGGET
        self.matrix: FloatArray = inv(system)[:landmark_count, :landmark_count]

    def __call__(self, points: FloatArray) -> FloatArray:
        """Return the energy of one configuration, or of each of a stack, at unit centroid size."""
        shapes = normalize_shapes(points)
        return np.asarray(np.maximum(0, (shapes * (self.matrix @ shapes)).sum(axis=(-2, -1))))

    def fill_missing(self, points: FloatArray, missing: BoolArray) -> FloatArray:
        """Return `points` with the `missing` ones on the spline, where they add no energy."""
        if not missing.any():
            return points
        filled, center = points.copy(), points[~missing].mean(axis=0)
        right_hand_side = self.matrix[np.ix_(missing, ~missing)] @ (points[~missing] - center)
        filled[missing] = center - np.linalg.solve(
            self.matrix[np.ix_(missing, missing)], right_hand_side
        )
        return filled


def minimize_bending_energy(
    points: FloatArray,
    constraints: Sequence[SlidingConstraint],
    energy: BendingEnergy,
    tolerance: float,
    progress: Progress,
) -> tuple[FloatArray, BoolArray]:
    """Return the slid (specimens, landmarks, d) `points`, and whether each specimen converged.

    Newton's method runs on the constraints themselves, which makes the result independent of the
    start. A point that oscillates or is blocked is damped. `tolerance` is a fraction of the RMS
    radius.
    """
    result, active = points.copy(), np.arange(len(points))
    tolerances = tolerance * np.sqrt(points.var(axis=1).sum(axis=1))[:, None]
    states = [constraint.initial_state for constraint in constraints]
    rows, geometry = _apply_constraints(points, constraints, states, active)
    points = geometry.positions
    coupling, gradient_rows = energy.matrix[np.ix_(rows, rows)], energy.matrix[rows]
    damping: FloatArray = np.zeros(points.shape[:2])
    previous = np.zeros_like(points)
    previous_lengths = np.zeros_like(damping)
    for _ in range(_MAX_ITERATIONS):
        progress.check_cancelled()
        gradients = gradient_rows @ center_points(points)
        step = _solve_step(gradients, geometry, coupling, damping, rows)
        step_lengths = _compute_lengths(step)
        max_lengths = tolerances * (_MAX_STEP_LENGTH / tolerance)
        scales = np.minimum(1, max_lengths / (step_lengths.max(axis=1, keepdims=True) + 1e-300))
        step *= scales[..., None]
        step_lengths *= scales

        states = [
            constraint.apply_step(state, step.take(constraint.rows, 1).reshape(-1, step.shape[2]))
            for constraint, state in zip(constraints, states, strict=True)
        ]
        _, geometry = _apply_constraints(points, constraints, states, active)
        displacement, points = geometry.positions - points, geometry.positions
        is_reversed = _compute_dot_products(displacement, previous) < -0.3 * previous_lengths**2
        is_blocked = _compute_lengths(displacement - step) > 0.5 * step_lengths
        is_damped = (step_lengths > tolerances) & (is_reversed | is_blocked)
        damping = np.where(is_damped, 4 * damping + 0.2, 0.7 * damping)
        previous, previous_lengths = displacement, _compute_lengths(displacement)
        result[active] = points
        if (is_moving := (previous_lengths >= tolerances).any(axis=1)).all():
            continue
        active, tolerances, damping = active[is_moving], tolerances[is_moving], damping[is_moving]
        if not len(active):
            break
        previous, previous_lengths = previous[is_moving], previous_lengths[is_moving]
        states = [state[is_moving] for state in states]
        _, geometry = _apply_constraints(points[is_moving], constraints, states, active)
        points = geometry.positions
    return result, ~np.isin(np.arange(len(result)), active)


def _solve_step(
    gradients: FloatArray,
    geometry: LocalGeometry,
    coupling: FloatArray,
    damping: FloatArray,
    rows: IntArray,
) -> FloatArray:
    """Return each landmark's displacement along its tangents that minimises the energy."""
    _, directions, curvatures = geometry
    diagonals = np.diag(coupling) * (1 + 1e-9 + damping.take(rows, axis=1))
    corrections = _compute_dot_products(gradients, curvatures)
    forces = -_compute_dot_products(gradients, directions)
    amounts = np.empty_like(forces)
    transposed = np.ascontiguousarray(directions.mT)
    batch_size = _CACHE_ENTRY_COUNT // coupling.size + 1
    for start in range(0, len(forces), batch_size):
        batch = slice(start, start + batch_size)
        stiffness = directions[batch] @ transposed[batch]
        stiffness *= coupling
        stiffness.reshape(len(stiffness), -1)[:, :: len(rows) + 1] = (
            diagonals[batch] + corrections[batch]
        )
        for index, matrix in enumerate(stiffness, start):
            # LAPACK's Cholesky solver, without checks that would cost more than a small system.
            _, amounts[index], status = dposv(matrix.T, forces[index], lower=True, overwrite_a=True)
            if status:
                # Far from a minimum, curvature can make the system indefinite.
                matrix[:] = directions[index] @ transposed[index] * coupling
                np.fill_diagonal(matrix, diagonals[index])
                _, amounts[index], status = dposv(matrix.T, forces[index], lower=True)
            if status:
                raise MorphoError("These landmarks cannot slide: too few of them are fixed.")
    step = np.zeros((*damping.shape, directions.shape[2]))
    # Each landmark's degrees of freedom are adjacent.
    starts = np.flatnonzero(np.diff(rows, prepend=-1))
    step[:, rows[starts]] = np.add.reduceat(amounts[..., None] * directions, starts, axis=1)
    return step


def _compute_dot_products(first: FloatArray, second: FloatArray) -> FloatArray:
    # A matrix product is several times as fast as a sum along a short last axis.
    products = (first * second).reshape(-1, first.shape[2]) @ np.ones(first.shape[2])
    return products.reshape(first.shape[:2])


def _compute_lengths(vectors: FloatArray) -> FloatArray:
    return np.sqrt(_compute_dot_products(vectors, vectors))


def _apply_constraints(
    points: FloatArray,
    constraints: Sequence[SlidingConstraint],
    states: Sequence[FloatArray],
    specimens: IntArray,
) -> tuple[IntArray, LocalGeometry]:
    """Return each degree of freedom's landmark, and the geometry with specimens as first axis."""
    points, shape = points.copy(), (len(points), -1, points.shape[2])
    rows, directions, curvatures = [], [], []
    for constraint, state in zip(constraints, states, strict=True):
        positions, tangents, derivatives = constraint.evaluate_state(state, specimens)
        points[:, constraint.rows] = positions.reshape(shape)
        rows.append(constraint.rows.repeat(tangents.shape[1]))
        directions.append(tangents.reshape(shape))
        curvatures.append(np.broadcast_to(derivatives, tangents.shape).reshape(shape))
    geometry = LocalGeometry(points, np.hstack(directions), np.hstack(curvatures))
    return np.concatenate(rows), geometry
